"""The instructions of a whole warp: mma.sync, ldmatrix and stmatrix."""

import enum
from dataclasses import dataclass
from typing import Any, ClassVar

from ....tracing import DSLRuntimeError, Numeric, Value, apply, apply_raw, trace
from ....tracing.numeric import BFloat16, Float8E4M3FN, Float8E5M2, Float16
from ..._lazy import modules_on_demand
from ..._support import missing_module, unsupported
from ..layout import make_layout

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


class Field(enum.Enum):
    SFA = "scale_a"
    SFB = "scale_b"


@dataclass(frozen=True)
class MmaMXF8F6F4Op:
    """With block scales, on sm_120. Its fields name registers, so no branch carries them."""

    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    sf_type: type[Numeric]
    sf_vec_size: ClassVar[int] = 32
    shape_mnk: ClassVar[tuple[int, int, int]] = (16, 8, 32)

    def make_atom(self) -> Value:
        named: dict[str, Any] = {"b_type": self.b_dtype, "shape": self.shape_mnk}
        named.update(scale_type=self.sf_type, scale_block=self.sf_vec_size)
        return apply_raw("make_mma_atom", "mma_sync", self.a_dtype, self.acc_dtype, **named)

    def set(self, atom: Any, field: Field, scales: Any) -> None:
        running = trace.current()
        running.kernel_notes[id(atom), Field(field)] = atom, running.regions[-1], scales

    def gemm(self, atom: Any, *tensors: Any, **named: Any) -> None:
        running, blocks = trace.current(), self.shape_mnk[2] // self.sf_vec_size
        for field in (field for field in Field if field.value not in named):
            _, region, scales = running.kernel_notes.get((id(atom), field), (None,) * 3)
            if region is not running.regions[-1]:
                raise DSLRuntimeError(f"set {field} in the same branch or loop as this gemm")
            layout = make_layout(((self.sf_vec_size, blocks), 1, 1), stride=((0, 1), 0, 0))
            named[field.value] = apply("make_tensor", scales, layout)
        apply("gemm", atom, *tensors, **named)


class MmaMXF8Op(MmaMXF8F6F4Op):
    def __init__(self, ab_dtype: type[Numeric], *rest: Any, **named: Any) -> None:
        super().__init__(ab_dtype, ab_dtype, *rest, **named)


class MmaMXF4Op(MmaMXF8Op):
    shape_mnk = (16, 8, 64)


class MmaMXF4NVF4Op(MmaMXF4Op):
    sf_vec_size = 16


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


# Programs import these also from `warp.mma`.
__path__: list[str] = []
_MMA_NAMES = {name: item for name, item in globals().items() if name.startswith(("Mma", "Field"))}
mma = missing_module(f"{__name__}.mma", MXF8F6F4_SUPPORTED_PAIRS=frozenset(), **_MMA_NAMES)
