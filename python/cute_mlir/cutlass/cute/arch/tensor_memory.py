"""The allocation of tensor memory, and the waits for its loads and stores. All are for a warp."""

import re
from typing import Any

from ....elements import AddressSpace
from ....tracing import DSLRuntimeError, Numeric, apply
from ....tracing.numeric import Int32
from ..._support import api
from ..pointer import Pointer, make_ptr, recast_ptr
from ..tuples import as_coord


def _require_tensor_memory(arch: str) -> None:
    if not re.fullmatch(r"sm_1[01]\d[af]?", arch):
        raise DSLRuntimeError(f"{arch!r} has no tensor memory, which sm_100 to sm_110 have")


def get_max_tmem_alloc_cols(compute_capability: str) -> int:
    _require_tensor_memory(compute_capability)
    return 512


def get_min_tmem_alloc_cols(compute_capability: str) -> int:
    _require_tensor_memory(compute_capability)
    return 32


@api
def alloc_tmem(
    num_columns: Any, smem_ptr_to_write_address: Pointer, is_two_cta: bool = False
) -> None:
    apply("tmem_alloc", smem_ptr_to_write_address, as_coord(num_columns), 1 + bool(is_two_cta))


@api
def retrieve_tmem_ptr(
    element_type: type[Numeric], alignment: int, ptr_to_buffer_holding_addr: Pointer
) -> Any:
    address = recast_ptr(ptr_to_buffer_holding_addr, dtype=Int32).load()
    return make_ptr(element_type, address, AddressSpace.tmem, assumed_align=alignment)


@api
def relinquish_tmem_alloc_permit(is_two_cta: bool = False) -> None:
    apply("tmem_relinquish", 1 + bool(is_two_cta))


@api
def dealloc_tmem(tmem_ptr: Pointer, num_columns: Any, is_two_cta: bool = False) -> None:
    apply("tmem_free", tmem_ptr, as_coord(num_columns), 1 + bool(is_two_cta))


@api
def fence_view_async_tmem_load() -> None:
    apply("tmem_wait", "loads")


@api
def fence_view_async_tmem_store() -> None:
    apply("tmem_wait", "stores")
