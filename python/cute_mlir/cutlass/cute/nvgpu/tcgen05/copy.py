"""The copies of tensor memory: loads and stores by a warp, and fills from shared memory."""

import enum
from dataclasses import dataclass
from typing import Any, ClassVar

from .....tracing import DSLRuntimeError, Numeric, Value, apply, apply_raw
from ...._support import api, missing_names
from ...arch import elect_one
from ...copies import CopyAtom, TiledCopy
from ...tensor import Tensor
from ..common import CtaGroup

__getattr__ = missing_names(__name__)

Repetition = enum.Enum(
    "Repetition", {"x1": 1, "x2": 2, "x4": 4, "x8": 8, "x16": 16, "x32": 32, "x64": 64, "x128": 128}
)
Pack = enum.Enum("Pack", "NONE PACK_16b_IN_32b")
Unpack = enum.Enum("Unpack", "NONE UNPACK_32b_IN_16b")
TmemLoadRedOp = enum.Enum("TmemLoadRedOp", "MAX MIN")


@dataclass(frozen=True)
class _RegisterOp:
    repeat: Repetition = Repetition.x1
    shape: ClassVar[str]

    def _atom(self, name: str, dtype: type[Numeric], is_packed: bool) -> Value:
        repeats = Repetition(self.repeat).value
        return apply_raw("make_tmem_atom", name, self.shape, dtype, repeats, is_packed)


@dataclass(frozen=True)
class _LdBase(_RegisterOp):
    pack: Pack = Pack.NONE

    def make_atom(self, dtype: type[Numeric]) -> Value:
        return self._atom("tmem_load", dtype, Pack(self.pack) is not Pack.NONE)


@dataclass(frozen=True)
class _StBase(_RegisterOp):
    unpack: Unpack = Unpack.NONE

    def make_atom(self, dtype: type[Numeric]) -> Value:
        return self._atom("tmem_store", dtype, Unpack(self.unpack) is not Unpack.NONE)


def _load_and_store(shape: str) -> tuple[Any, Any]:
    members = {"shape": shape, "__module__": __name__}
    return type(f"Ld{shape}Op", (_LdBase,), members), type(f"St{shape}Op", (_StBase,), members)


Ld32x32bOp, St32x32bOp = _load_and_store("32x32b")
Ld16x64bOp, St16x64bOp = _load_and_store("16x64b")
Ld16x128bOp, St16x128bOp = _load_and_store("16x128b")
Ld16x256bOp, St16x256bOp = _load_and_store("16x256b")
Ld16x32bx2Op, St16x32bx2Op = _load_and_store("16x32bx2")


@dataclass(frozen=True)
class LdRed32x32bOp(_LdBase):
    """A load whose second destination gets the extreme of what each instruction gave."""

    redOp: TmemLoadRedOp = TmemLoadRedOp.MAX
    shape = "32x32b"

    def copy(self, atom: CopyAtom, src: Tensor, dst: Any) -> None:
        apply("tmem_load_reduce", atom, src, *dst, self.redOp.name.lower())


@dataclass(frozen=True)
class _FillOp:
    """A whole warp starts such a copy, and one of its threads is chosen to do it."""

    cta_group: CtaGroup = CtaGroup.ONE
    shape: ClassVar[str]

    def make_atom(self, dtype: type[Numeric]) -> Value:
        return apply_raw("make_tmem_atom", "tmem_fill", self.shape, dtype, blocks=self.cta_group)

    def copy(self, atom: CopyAtom, src: Tensor, dst: Tensor) -> None:
        with elect_one():
            apply("copy", atom, src, dst)


class Cp128x256bOp(_FillOp):
    shape = "128x256b"


class Cp128x128bOp(_FillOp):
    shape = "128x128b"


class Cp2x64x128b0213Op(_FillOp):
    shape = "64x128b.warpx2::02_13"


class Cp2x64x128b0123Op(_FillOp):
    shape = "64x128b.warpx2::01_23"


class Cp4x32x128bOp(_FillOp):
    shape = "32x128b.warpx4"


@api
def make_tmem_copy(atom: CopyAtom, tmem_tensor: Tensor) -> TiledCopy:
    return TiledCopy(apply_raw("make_tmem_copy", atom, tmem_tensor), atom.op)


make_s2t_copy = make_tmem_copy


@api
def get_s2t_smem_desc_tensor(atom: CopyAtom, smem_tensor: Tensor) -> Tensor:
    """The partition itself: `copy` derives the descriptors."""
    return smem_tensor


@api
def find_tmem_tensor_col_offset(tmem_tensor: Tensor) -> int:
    """The columns that the tensor spans."""
    return int(apply("tmem_columns", tmem_tensor))


def is_tmem_load(atom: CopyAtom) -> bool:
    return isinstance(atom.op, _LdBase)


def is_tmem_store(atom: CopyAtom) -> bool:
    return isinstance(atom.op, _StBase)


@api
def get_tmem_copy_properties(atom: CopyAtom) -> tuple[int, int, int, Pack | Unpack]:
    """The lanes and the bits of its shape, its repeats, and its packing."""
    op = atom.op
    if not isinstance(op, _LdBase | _StBase):
        raise DSLRuntimeError(f"{type(op).__name__} is no load or store of tensor memory")
    lanes, bits = map(int, op.shape.partition("b")[0].split("x"))
    packing = op.pack if isinstance(op, _LdBase) else op.unpack
    return lanes, bits, Repetition(op.repeat).value, packing
