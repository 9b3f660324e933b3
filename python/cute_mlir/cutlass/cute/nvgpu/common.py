"""The copy and the MMA that every target has."""

import enum
from dataclasses import dataclass

from ....tracing import Numeric, Value, apply_raw
from ..._support import unsupported

CacheEvictionPriority = enum.Enum(
    "CacheEvictionPriority", "EVICT_NORMAL EVICT_FIRST EVICT_LAST EVICT_UNCHANGED NO_ALLOCATE"
)
LoadCacheMode = enum.Enum("LoadCacheMode", "ALWAYS GLOBAL STREAMING LAST_USE NONE")
MemoryOrder = enum.Enum(
    "MemoryOrder", "WEAK RELAXED ACQUIRE RELEASE ACQ_REL SC MMIO CONSTANT VOLATILE"
)
MemoryScope = enum.Enum("MemoryScope", "CTA CLUSTER GPU SYS")
OperandMajorMode = enum.Enum("OperandMajorMode", {"MN": "mn", "K": "k"})
CtaGroup = enum.IntEnum("CtaGroup", "ONE TWO")


@dataclass(frozen=True)
class CopyUniversalOp:
    """Plain loads and stores. Without a number of bits, they are as wide as is provably safe."""

    def make_atom(
        self,
        dtype: type[Numeric],
        num_bits_per_copy: int = 0,
        l1c_evict_priority: CacheEvictionPriority | None = None,
        memory_order: MemoryOrder = MemoryOrder.WEAK,
        memory_scope: MemoryScope = MemoryScope.CTA,
        invariant: bool = False,
    ) -> Value:
        """A weak access has no scope, and `invariant` is a hint."""
        if memory_order is not MemoryOrder.WEAK:
            unsupported(f"a copy with {memory_order}; cute.arch.load and store take an order")
        is_normal = l1c_evict_priority in (None, CacheEvictionPriority.EVICT_NORMAL)
        cache = None if is_normal else str(l1c_evict_priority).partition(".")[2].lower()
        return apply_raw("make_copy_atom", "universal", dtype, num_bits_per_copy, cache)


class CopyG2ROp(CopyUniversalOp):
    """From global memory to registers."""


class CopyR2GOp(CopyUniversalOp):
    """From registers to global memory."""


@dataclass(frozen=True)
class MmaUniversalOp:
    """One thread's fused multiply-add."""

    abacc_dtype: type[Numeric]
    shape_mnk = (1, 1, 1)

    @property
    def acc_dtype(self) -> type[Numeric]:
        return self.abacc_dtype

    a_dtype = b_dtype = acc_dtype

    def make_atom(self) -> Value:
        return apply_raw("make_mma_atom", "fma", self.abacc_dtype, self.abacc_dtype)
