"""tcgen05's MMA, whose sums are in tensor memory. A whole warp calls, and one thread issues."""

import enum
from dataclasses import dataclass
from typing import Any, ClassVar

from .....elements import AddressSpace
from .....tracing import DSLRuntimeError, Numeric, Value, apply, apply_raw
from .....tracing.numeric import (
    BFloat16,
    Boolean,
    Float4E2M1FN,
    Float8E4M3FN,
    Float8E5M2,
    Float8E8M0FNU,
    Float16,
    Float32,
    Int8,
    Int32,
    Uint8,
    Uint16,
)
from ...._support import api, missing_names, unsupported
from ....dtypes import TFloat32
from ...algebra import coalesce, recast_layout, tile_to_shape, tiled_divide
from ...arch import elect_one
from ...layout import make_layout
from ...pointer import make_ptr
from ...tensor import Tensor, make_tensor
from ...tuples import prepend, product_each, rank, select, size
from ..common import CtaGroup as CtaGroup
from ..common import OperandMajorMode as OperandMajorMode
from ..warpgroup import SmemLayoutAtomKind as SmemLayoutAtomKind

__getattr__ = missing_names(__name__)

OperandSource = enum.Enum("OperandSource", "TMEM SMEM")


class Field(enum.Enum):
    ACCUMULATE = "accumulate"
    NEGATE_A = "negate_a"
    NEGATE_B = "negate_b"
    SFA = "scale_a"
    SFB = "scale_b"


_SWITCHES = dict.fromkeys((Field.ACCUMULATE, Field.NEGATE_A, Field.NEGATE_B), Boolean(False))
_FP8 = Float8E4M3FN, Float8E5M2


class _Descriptors(Tensor):
    """A partition of shared memory that shows the layout of its descriptors.

    Programs add that layout's offsets, which count 16 bytes, to descriptors in their own PTX.
    """

    @property
    def layout(self) -> Any:
        units = recast_layout(128, self.element_type.width, super().layout)
        return prepend(select(units, [*range(1, rank(self))]), make_layout(1))

    @property
    def shape(self) -> Any:
        return self.layout.shape

    @property
    def stride(self) -> Any:
        return self.layout.stride

    @property
    def iterator(self) -> Any:
        unsupported("the iterator of a fragment of descriptors; move the tensor that it is made of")

    def __getitem__(self, coord: Any) -> Any:
        part = super().__getitem__(coord)
        return _Descriptors(part.value) if isinstance(part, Tensor) and rank(part) > 1 else part


class _Tcgen05Op:
    """The major modes are for helpers to read: `gemm` finds them in its tensors' layouts."""

    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    shape_mnk: tuple[int, int, int]
    cta_group: CtaGroup
    a_src: OperandSource
    operand_types: ClassVar[tuple[type[Numeric], ...]]
    fields: ClassVar[dict[Field, Any]] = _SWITCHES
    shared_fragment: ClassVar = _Descriptors

    def _verify(self) -> None:
        for dtype in (self.a_dtype, self.b_dtype):
            if dtype not in self.operand_types:
                choices = " or ".join(map(str, self.operand_types))
                raise DSLRuntimeError(f"{type(self).__name__} takes {choices}, not {dtype}")
        for name, kind in ("cta_group", CtaGroup), ("a_src", OperandSource):
            if not isinstance(given := getattr(self, name), kind):
                raise DSLRuntimeError(f"{name} is a tcgen05.{kind.__name__}, not {given!r}")

    def __post_init__(self) -> None:
        self._verify()

    @property
    def shared_operands(self) -> str:
        return "AB" if self.a_src is OperandSource.SMEM else "B"

    def make_atom(self, **named: Any) -> Value:
        name = "tcgen05" if self.a_src is OperandSource.SMEM else "tcgen05_ts"
        named.update(b_type=self.b_dtype, shape=self.shape_mnk, blocks=self.cta_group)
        return apply_raw("make_mma_atom", name, self.a_dtype, self.acc_dtype, **named)

    def make_fragment(self, atom: Any, operand: str, shape: Any, dtype: type[Numeric]) -> Any:
        """It starts at address 0. Programs put its layout where their allocation is."""
        layout = apply("make_tmem_layout", atom, operand.lower(), shape)
        return make_tensor(make_ptr(dtype, 0, AddressSpace.tmem), layout)

    def gemm(self, atom: Any, a: Any, b: Any, c: Any, **operands: Any) -> None:
        with elect_one():
            apply("gemm", atom, a, b, c, **operands)


@dataclass(frozen=True)
class MmaOp(_Tcgen05Op):
    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    shape_mnk: tuple[int, int, int]
    cta_group: CtaGroup
    a_src: OperandSource
    a_major_mode: OperandMajorMode
    b_major_mode: OperandMajorMode


def _with_shape(named: dict[str, Any]) -> dict[str, Any]:
    return {"shape_mnk" if key == "instruction_shape" else key: named[key] for key in named}


class _OneTypeOp(MmaOp):
    def __init__(self, ab_dtype: type[Numeric], *rest: Any, **named: Any) -> None:
        super().__init__(ab_dtype, ab_dtype, *rest, **_with_shape(named))


class MmaF16BF16Op(_OneTypeOp):
    operand_types = (Float16, BFloat16)


class MmaFP8Op(_OneTypeOp):
    operand_types = _FP8


class MmaF8F6F4Op(MmaOp):
    operand_types = _FP8


class MmaTF32Op(MmaOp):
    operand_types = (TFloat32,)

    def __init__(self, *rest: Any, **named: Any) -> None:
        super().__init__(TFloat32, TFloat32, Float32, *rest, **_with_shape(named))


class MmaI8Op(MmaOp):
    operand_types = (Int8, Uint8)
    fields: ClassVar = {Field.ACCUMULATE: Boolean(False)}

    def __init__(self, ab_dtype: type[Numeric], *rest: Any, **named: Any) -> None:
        super().__init__(ab_dtype, ab_dtype, Int32, *rest, **_with_shape(named))


@dataclass(frozen=True)
class BlockScaledMmaOp(_Tcgen05Op):
    """Its fields of scales hold addresses, since run-time control flow must keep their type."""

    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    sf_dtype: type[Numeric]
    sf_vec_size: int
    shape_mnk: tuple[int, int, int]
    cta_group: CtaGroup
    a_src: OperandSource
    a_major_mode: OperandMajorMode = OperandMajorMode.K
    b_major_mode: OperandMajorMode = OperandMajorMode.K
    operand_types: ClassVar[tuple[type[Numeric], ...]] = (*_FP8, Float4E2M1FN)
    fields: ClassVar = _SWITCHES | dict.fromkeys((Field.SFA, Field.SFB), Int32(0))

    def make_atom(self, **named: Any) -> Value:
        return super().make_atom(scale_type=self.sf_dtype, scale_block=self.sf_vec_size)

    def gemm(self, atom: Any, a: Any, b: Any, c: Any, **operands: Any) -> None:
        per_atom = self.shape_mnk[2] // self.sf_vec_size
        for name in ("scale_a", "scale_b"):
            if isinstance(address := operands[name], Numeric):
                operands[name] = make_ptr(
                    self.sf_dtype, address, AddressSpace.tmem, assumed_align=per_atom
                )
        super().gemm(atom, a, b, c, **operands)


class MmaMXF8F6F4Op(BlockScaledMmaOp):
    operand_types = _FP8

    def __init__(
        self, a_dtype: type[Numeric], b_dtype: type[Numeric], *rest: Any, **named: Any
    ) -> None:
        super().__init__(a_dtype, b_dtype, Float32, Float8E8M0FNU, 32, *rest, **_with_shape(named))


class MmaMXF8Op(MmaMXF8F6F4Op):
    def __init__(self, ab_dtype: type[Numeric], *rest: Any, **named: Any) -> None:
        super().__init__(ab_dtype, ab_dtype, *rest, **named)


class MmaMXF4Op(BlockScaledMmaOp):
    def __init__(self, *rest: Any, **named: Any) -> None:
        types = Float4E2M1FN, Float4E2M1FN, Float32, Float8E8M0FNU
        super().__init__(*types, 32, *rest, **_with_shape(named))


class MmaMXF4NVF4Op(BlockScaledMmaOp):
    def __init__(self, sf_dtype: type[Numeric], *rest: Any, **named: Any) -> None:
        types = Float4E2M1FN, Float4E2M1FN, Float32, sf_dtype
        super().__init__(*types, 16, *rest, **_with_shape(named))


@api
def commit(mbar_ptr: Any, mask: Any = None, cta_group: CtaGroup = CtaGroup.ONE) -> None:
    """For the thread that `elect_one` picks, which is the one that issued the work."""
    multicast = None if mask is None else Uint16(mask).ir_value()
    apply("tcgen05_commit", mbar_ptr, cta_group, multicast)


@api
def tile_to_mma_shape(atom: Any, mma_tile_shape: Any, order: Any = None) -> Any:
    """Repeats a layout to the shape of a partition: (one MMA's operand, M or N, K, ...)."""
    one, along_mn, along_k, *rest = mma_tile_shape
    rows, depth = product_each(one)
    whole = (rows * size(along_mn), depth * size(along_k), *rest)
    tile = coalesce(tile_to_shape(atom, whole, order), target_profile=(1,) * len(whole))
    return tiled_divide(tile, (rows, depth))
