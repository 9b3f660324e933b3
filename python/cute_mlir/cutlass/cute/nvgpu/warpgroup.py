"""wgmma: the asynchronous MMA of a warpgroup, on sm_90a."""

import enum
from dataclasses import dataclass
from typing import Any, ClassVar

from ....tracing import DSLRuntimeError, Numeric, Value, apply, apply_raw
from ....tracing.numeric import (
    BFloat16,
    Boolean,
    Float8E4M3FN,
    Float8E5M2,
    Float16,
    Float32,
    Int8,
    Uint8,
)
from ..._lazy import modules_on_demand
from ..._support import api
from ...dtypes import TFloat32
from ..layout import make_composed_layout, make_layout, make_swizzle
from .common import OperandMajorMode as OperandMajorMode

__getattr__ = modules_on_demand(__name__)

OperandSource = enum.Enum("OperandSource", "RMEM SMEM")


class Field(enum.Enum):
    ACCUMULATE = "accumulate"


@dataclass(frozen=True)
class MmaOp:
    """The major modes are for helpers to read: `gemm` finds them in its tensors' layouts."""

    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    instruction_shape: tuple[int, int, int]
    a_src: OperandSource
    a_major_mode: OperandMajorMode
    b_major_mode: OperandMajorMode
    operand_types: ClassVar[tuple[type[Numeric], ...]]
    fields: ClassVar = {Field.ACCUMULATE: Boolean(False)}

    def __post_init__(self) -> None:
        name = type(self).__name__
        for dtype in (self.a_dtype, self.b_dtype):
            if dtype not in self.operand_types:
                choices = " or ".join(map(str, self.operand_types))
                raise DSLRuntimeError(f"{name} takes {choices}, not {dtype}")
        if not isinstance(self.a_src, OperandSource):
            raise DSLRuntimeError(f"a_src is an OperandSource, not {self.a_src!r}")
        for mode in (self.a_major_mode, self.b_major_mode):
            if OperandMajorMode(mode) is OperandMajorMode.MN and self.a_dtype.width != 16:
                raise DSLRuntimeError(f"{name} needs K-major operands; only 16-bit ones may be MN")

    @property
    def shape_mnk(self) -> tuple[int, int, int]:
        return self.instruction_shape

    @property
    def shared_operands(self) -> str:
        return "AB" if self.a_src is OperandSource.SMEM else "B"

    def make_atom(self) -> Value:
        name = "wgmma" if self.a_src is OperandSource.SMEM else "wgmma_rs"
        types = self.a_dtype, self.acc_dtype
        return apply_raw("make_mma_atom", name, *types, b_type=self.b_dtype, shape=self.shape_mnk)


class MmaF16BF16Op(MmaOp):
    operand_types = (Float16, BFloat16)

    def __init__(self, ab_dtype: type[Numeric], *rest: Any, **named: Any) -> None:
        super().__init__(ab_dtype, ab_dtype, *rest, **named)


class MmaTF32Op(MmaOp):
    operand_types = (TFloat32, Float32)


class MmaF8Op(MmaOp):
    operand_types = (Float8E4M3FN, Float8E5M2)


class MmaI8Op(MmaOp):
    operand_types = (Int8, Uint8)


class SmemLayoutAtomKind(enum.Enum):
    """The contiguous mode, and the bytes of a line along it. INTER has no swizzle."""

    MN_INTER = OperandMajorMode.MN, 16
    MN_SW32 = OperandMajorMode.MN, 32
    MN_SW64 = OperandMajorMode.MN, 64
    MN_SW128 = OperandMajorMode.MN, 128
    MN_SW128_32B = OperandMajorMode.MN, 128, "tcgen05's, for tf32"
    K_INTER = OperandMajorMode.K, 16
    K_SW32 = OperandMajorMode.K, 32
    K_SW64 = OperandMajorMode.K, 64
    K_SW128 = OperandMajorMode.K, 128


@api
def make_smem_layout_atom(kind: SmemLayoutAtomKind, element_type: type[Numeric]) -> Any:
    """The layout counts elements; the swizzle is for a pointer, and counts bytes."""
    mode, line_bytes = kind.value[:2]
    line = 8 * line_bytes // element_type.width
    if kind is SmemLayoutAtomKind.MN_SW128_32B:
        return make_composed_layout(make_swizzle(2, 5, 2), 0, make_layout((line, 4)))
    if mode is OperandMajorMode.K:
        lines = make_layout((8, line), stride=(line, 1))
    else:
        lines = make_layout((line, 8), stride=(1, line))
    return make_composed_layout(make_swizzle((line_bytes // 32).bit_length(), 4, 3), 0, lines)


@api
def fence() -> None:
    apply("wgmma_fence")


@api
def commit_group() -> None:
    apply("wgmma_commit")


@api
def wait_group(group: int) -> None:
    apply("wgmma_wait", int(group))
