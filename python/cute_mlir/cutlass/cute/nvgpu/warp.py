"""The instructions of a whole warp: mma.sync, ldmatrix and stmatrix."""

from dataclasses import dataclass
from typing import ClassVar

from ....tracing import DSLRuntimeError, Numeric, Value, apply_raw
from ....tracing.numeric import BFloat16, Float8E4M3FN, Float8E5M2, Float16
from ..._lazy import modules_on_demand
from ..._support import missing, missing_module, unsupported

__getattr__ = modules_on_demand(__name__)


@dataclass(frozen=True)
class _MmaSyncOp:
    ab_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    shape_mnk: tuple[int, int, int]
    operand_types: ClassVar[tuple[type[Numeric], ...]]

    def __post_init__(self) -> None:
        if self.ab_dtype not in self.operand_types:
            choices = " or ".join(map(str, self.operand_types))
            raise DSLRuntimeError(f"{type(self).__name__} takes {choices}, not {self.ab_dtype}")

    @property
    def a_dtype(self) -> type[Numeric]:
        return self.ab_dtype

    b_dtype = a_dtype

    def make_atom(self) -> Value:
        types = self.ab_dtype, self.acc_dtype
        return apply_raw("make_mma_atom", "mma_sync", *types, shape=self.shape_mnk)


class MmaF16BF16Op(_MmaSyncOp):
    operand_types = (Float16, BFloat16)


class MmaFP8Op(_MmaSyncOp):
    operand_types = (Float8E4M3FN, Float8E5M2)


@dataclass(frozen=True)
class _MatrixCopyOp:
    transpose: bool = False
    num_matrices: int = 1
    unpack_bits: int | None = None
    instruction: ClassVar[str]
    turns: ClassVar[int] = 16  # the bits of what it transposes
    bits: ClassVar[int] = 32  # that a thread holds of a matrix

    def make_atom(self, dtype: type[Numeric]) -> Value:
        if self.num_matrices not in (1, 2, 4):
            raise DSLRuntimeError(f"num_matrices is 1, 2 or 4, not {self.num_matrices}")
        if self.unpack_bits is not None:
            unsupported(f"unpack_bits of {type(self).__name__}")
        if (self.transpose and dtype.width != self.turns) or (
            self.turns == 8 and not self.transpose
        ):
            raise DSLRuntimeError(f"{self} cannot move {dtype}: it transposes {self.turns} bits")
        name = self.instruction + "_trans" * bool(self.transpose)
        return apply_raw("make_copy_atom", name, dtype, self.bits * self.num_matrices)


class LdMatrix8x8x16bOp(_MatrixCopyOp):
    instruction = "ldmatrix"


class LdMatrix8x16x8bOp(_MatrixCopyOp):
    """The same rows of 16 bytes, as 8-bit elements."""

    instruction = "ldmatrix"


class StMatrix8x8x16bOp(_MatrixCopyOp):
    instruction = "stmatrix"


class LdMatrix16x16x8bOp(_MatrixCopyOp):
    instruction, turns, bits = "ldmatrix", 8, 64


class StMatrix16x8x8bOp(_MatrixCopyOp):
    instruction, turns = "stmatrix", 8


# Blackwell's, which programs for sm_90 import too.
MmaMXF4Op, MmaMXF4NVF4Op = missing("MmaMXF4Op"), missing("MmaMXF4NVF4Op")
MmaMXF8Op, MmaMXF8F6F4Op = missing("MmaMXF8Op"), missing("MmaMXF8F6F4Op")

__path__: list[str] = []
mma = missing_module(f"{__name__}.mma", MmaF16BF16Op=MmaF16BF16Op, MmaFP8Op=MmaFP8Op)
