"""The ops with which programs build TMA atoms and tensor maps' pointers themselves."""

from types import SimpleNamespace
from typing import Any

from ...tracing import Value, unwrap, wrap
from .._mlir import dialects
from .._support import api, unsupported


@api
def _make_load(gmem: Any, smem_layout: Any, cta_v_map: Any, kind: Any, num_multicast: int) -> Any:
    from ..cute.nvgpu.cpasync import make_tiled_tma_atom

    return tuple(make_tiled_tma_atom(kind, gmem, smem_layout, cta_v_map, num_multicast))


_MAP_POINTER = object()  # a type: here a tensor map's pointer may have any elements


@api
def _recast_iter(type: object, pointer: Value) -> Any:
    if type is not _MAP_POINTER:
        unsupported("recast_iter to anything but a tensor map; cute.recast_ptr does that")
    return wrap(unwrap(pointer))


def install() -> None:
    vars(dialects.cute_nvgpu).update(
        atom_make_non_exec_tiled_tma_load=_make_load,
        TmaDescriptorTiledType=SimpleNamespace(get=lambda: _MAP_POINTER),
    )
    vars(dialects.cute).update(
        PtrType=SimpleNamespace(get=lambda element, *rest: element), recast_iter=_recast_iter
    )
