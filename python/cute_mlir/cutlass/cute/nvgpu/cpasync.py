"""Asynchronous copies: cp.async, and TMA's with and without a tensor map."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from ....elements import AddressSpace
from ....tracing import DSLRuntimeError, Numeric, Value, apply, apply_raw, in_kernel, unwrap
from ....tracing.numeric import Int16, Int64, Uint16
from ....user_warnings import warn
from ..._lazy import modules_on_demand
from ..._support import api, missing_module
from ...dtypes import TFloat32
from ..arch import ClusterPointer, elect_one
from ..ssa import ReductionOp
from ..tuples import as_coord, size
from .common import CtaGroup
from .common import LoadCacheMode as LoadCacheMode

if TYPE_CHECKING:
    from ..copies import CopyAtom

__getattr__ = modules_on_demand(__name__)

ReductionKind = enum.Enum("ReductionKind", "ADD MIN MAX AND OR XOR")


@dataclass(frozen=True)
class CopyG2SOp:
    """cp.async. Where its predicate is false, it writes zeros."""

    cache_mode: LoadCacheMode = LoadCacheMode.ALWAYS

    def make_atom(self, dtype: type[Numeric], num_bits_per_copy: int = 128) -> Value:
        cache = self.cache_mode.name.lower()
        return apply_raw("make_copy_atom", "cp_async_zfill", dtype, num_bits_per_copy, cache)


class _EngineOp:
    """An instruction of TMA. Whether it is a multicast is its choice, and not the mask's."""

    is_multicast: ClassVar[bool] = False
    loads: ClassVar[bool] = False
    reduction_kind: ReductionKind | ReductionOp | None = None

    def _shared_side(self, src: Any, dst: Any) -> Any:
        tile, name = (dst, "destination") if self.loads else (src, "source")
        if not tile.has_memory or tile.memspace != AddressSpace.smem:
            raise DSLRuntimeError(
                f"the {name} of {type(self).__name__} is in shared memory, but got {tile}"
            )
        return tile

    def _options(self, mcast_mask: Any, cache_policy: Any) -> dict[str, Any]:
        if self.is_multicast and mcast_mask is None:
            raise DSLRuntimeError(f"a copy with {type(self).__name__} needs mcast_mask")
        return {
            "multicast": Uint16(mcast_mask).ir_value() if self.is_multicast else None,
            "reduce": self.reduction_kind and self.reduction_kind.name.lower(),
            "cache": _policy(cache_policy),
        }


def _policy(cache_policy: Any) -> Any:
    return None if cache_policy is None else Int64(cache_policy).ir_value()


# ---- With a tensor map


class TmaCopyOp(_EngineOp):
    """A whole warp starts such a copy, and one of its threads is chosen to do it."""

    def _to_ir(self) -> "TmaCopyOp":
        """For the op in `_private/tma.py`."""
        return self

    def make_atom(self, dtype: type[Numeric], **options: Any) -> Value:
        raise DSLRuntimeError(f"an atom of {type(self).__name__} comes from make_tiled_tma_atom")

    def copy(
        self,
        atom: "CopyAtom",
        src: Any,
        dst: Any,
        *,
        tma_bar_ptr: Any = None,
        mcast_mask: Any = None,
        tma_desc_ptr: Any = None,
        cache_policy: Any = None,
    ) -> None:
        held, moved = self._shared_side(src, dst).element_type, atom.value_type
        if held is not moved and held.width == moved.width:
            warn(f"TMA does not convert: the tensor holds {moved}, and its tile {held}")
        options = self._options(mcast_mask, cache_policy)
        with elect_one():
            apply("tma_copy", atom, src, dst, tma_bar_ptr, map=tma_desc_ptr, **options)

    def prefetch(
        self, atom: "CopyAtom", src: Any, *, tma_desc_ptr: Any = None, cache_policy: Any = None
    ) -> None:
        with elect_one():
            apply("tma_prefetch_part", atom, src, tma_desc_ptr, _policy(cache_policy))


@dataclass(frozen=True)
class CopyBulkTensorTileG2SOp(TmaCopyOp):
    """For a pair, the bytes count at the barrier of its even block."""

    cta_group: CtaGroup = CtaGroup.ONE
    loads = True

    def _options(self, mcast_mask: Any, cache_policy: Any) -> dict[str, Any]:
        return super()._options(mcast_mask, cache_policy) | {"pair": self.cta_group == CtaGroup.TWO}


CopyBulkTensorTileG2SNonExecTrait = unwrap  # an atom's value is all there is to its trait


class CopyBulkTensorTileG2SMulticastOp(CopyBulkTensorTileG2SOp):
    is_multicast = True


@dataclass(frozen=True)
class CopyBulkTensorTileS2GOp(TmaCopyOp):
    pass


@dataclass(frozen=True)
class CopyReduceBulkTensorTileS2GOp(TmaCopyOp):
    reduction_kind: ReductionKind | ReductionOp = ReductionOp.ADD


@dataclass(frozen=True)
class _MapRecipe:
    """What a kernel gets for an atom that it makes itself."""

    operands: tuple[Any, ...]

    def __cute_operand__(self) -> NoReturn:
        raise DSLRuntimeError("a TMA atom that a kernel makes serves only copy_tensormap")


@dataclass
class TmaInfo:
    """It unpacks as the atom and its tensor of coordinates."""

    atom: Any
    tma_tensor: Any
    smem_layout: Any = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.atom, self.tma_tensor))

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]


@api
def make_tiled_tma_atom(
    op: TmaCopyOp,
    gmem_tensor: Any,
    smem_layout: Any,
    cta_tiler: Any,
    num_multicast: int = 1,
    *,
    internal_type: type[Numeric] | None = None,
) -> TmaInfo:
    if not isinstance(op, TmaCopyOp):
        raise DSLRuntimeError(f"make_tiled_tma_atom takes an op of TMA first, not {op!r}")
    if num_multicast != 1 and not op.is_multicast:
        raise DSLRuntimeError(f"{type(op).__name__} cannot multicast to {num_multicast} blocks")
    rounds = internal_type is TFloat32 and op.loads
    operands = gmem_tensor, smem_layout, cta_tiler, num_multicast, internal_type, rounds
    if in_kernel():
        return TmaInfo(_MapRecipe(operands), None, smem_layout)
    atom, coordinates = apply("make_tiled_tma_atom", *operands)
    atom.op = op
    return TmaInfo(atom, coordinates, smem_layout)


@api
def tma_partition(
    atom: "CopyAtom", cta_coord: Any, cta_layout: Any, smem_tensor: Any, gmem_tensor: Any
) -> Any:
    return apply("tma_partition", atom, smem_tensor, gmem_tensor, as_coord(cta_coord), cta_layout)


@api
def create_tma_multicast_mask(cta_layout_vmnk: Any, cta_coord_vmnk: Any, mcast_mode: int) -> Any:
    """The blocks that differ from this one only in that mode."""
    coord = list(cta_coord_vmnk)
    coord[mcast_mode] = None
    return Int16(apply("multicast_mask", cta_layout_vmnk, as_coord(tuple(coord))))


@api
def prefetch_descriptor(tma_atom: "CopyAtom") -> None:
    apply("tma_prefetch", tma_atom)


# ---- Tensor maps that a kernel changes


@api
def copy_tensormap(tma_atom: Any, tensormap_ptr: Any) -> None:
    """One thread calls it."""
    if isinstance(tma_atom, _MapRecipe):
        apply("tensor_map_make", tensormap_ptr, *tma_atom.operands)
    else:
        apply("tensor_map_copy", tma_atom, tensormap_ptr)


@api
def update_tma_descriptor(tma_atom: "CopyAtom", gmem_tensor: Any, tma_desc_ptr: Any) -> None:
    """A whole warp calls it."""
    with elect_one():
        apply("tensor_map_update", tma_atom, gmem_tensor, tma_desc_ptr)


@api
def cp_fence_tma_desc_release(tma_desc_global_ptr: Any, tma_desc_shared_ptr: Any) -> None:
    apply("tensor_map_publish", tma_desc_shared_ptr, tma_desc_global_ptr)


@api
def fence_tma_desc_release() -> None:
    apply("tensor_map_release")


@api
def fence_tma_desc_acquire(tma_desc_ptr: Any) -> None:
    apply("tensor_map_acquire", tma_desc_ptr)


# ---- Without a tensor map


@dataclass(frozen=True)
class _BulkOp(_EngineOp):
    """One thread starts such a copy. It moves the longest runs that the tensors allow."""

    def make_atom(self, dtype: type[Numeric], num_bits_per_copy: int = 0) -> Value:
        return apply_raw("make_copy_atom", "universal", dtype, 0)

    def copy(
        self,
        atom: "CopyAtom",
        src: Any,
        dst: Any,
        *,
        mbar_ptr: Any = None,
        mcast_mask: Any = None,
        cache_policy: Any = None,
    ) -> None:
        self._shared_side(src, dst)
        apply("bulk_copy", src, dst, mbar_ptr, **self._options(mcast_mask, cache_policy))

    def prefetch(self, atom: "CopyAtom", src: Any, *, cache_policy: Any = None) -> None:
        apply("bulk_prefetch", src, _policy(cache_policy))


class CopyBulkG2SOp(_BulkOp):
    loads = True


class CopyBulkG2SMulticastOp(_BulkOp):
    is_multicast = loads = True


class CopyBulkS2GOp(_BulkOp):
    pass


@dataclass(frozen=True)
class CopyReduceBulkS2GOp(_BulkOp):
    reduction_kind: ReductionKind | ReductionOp = ReductionOp.ADD


@dataclass(frozen=True)
class CopyDsmemStoreOp:
    """st.async: numbers go to another block, whose barrier counts their bytes."""

    def make_atom(self, dtype: type[Numeric]) -> Value:
        if dtype.width not in (32, 64):
            raise DSLRuntimeError(f"st.async stores numbers of 32 or 64 bits, not {dtype}")
        return apply_raw("make_copy_atom", "universal", dtype, dtype.width)

    def copy(self, atom: "CopyAtom", src: Any, dst: Any, *, mbar_ptr: Any) -> None:
        if not isinstance(mbar_ptr, ClusterPointer) or dst.memspace != mbar_ptr.memspace:
            raise DSLRuntimeError("st.async needs a destination and a barrier from map_dsmem_ptr")
        dtype = atom.value_type
        text = f"st.async.weak.mbarrier::complete_tx::bytes.b{dtype.width} [$0], $1, [$2];"
        for i in range(size(src)):
            apply("ptx", text, dst.iterator + dst.layout(i), dtype(src[i]).ir_value(), mbar_ptr)


# Programs import these names also from `cpasync.copy` and `cpasync.helpers`.
__path__: list[str] = []
_NAMES = {name: item for name, item in globals().items() if name[0] != "_"}
copy, helpers = (missing_module(f"{__name__}.{name}", **_NAMES) for name in ("copy", "helpers"))
