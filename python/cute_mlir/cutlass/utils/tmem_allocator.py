"""A block's allocation of tensor memory."""

from collections.abc import Sequence
from typing import Any

from ...tracing import DSLRuntimeError, Numeric
from ...tracing.numeric import Float32, Int32, Int64
from .. import cute
from .._support import api
from ..cute import Pointer, Tensor
from ..cute.nvgpu.tcgen05 import find_tmem_tensor_col_offset
from .smem_allocator import SmemAllocator
from .tile_schedulers import ByValue
from .tma import in_warp


@api
def get_num_tmem_alloc_cols(
    tmem_tensors: Tensor | Sequence[Tensor], rounding: bool = True, *, arch: str = "sm_100"
) -> int:
    """The columns of all the tensors, by default rounded up to what can be allocated."""
    tensors = [tmem_tensors] if isinstance(tmem_tensors, Tensor) else tmem_tensors
    columns = sum(map(find_tmem_tensor_col_offset, tensors))
    if columns > (most := cute.arch.get_max_tmem_alloc_cols(arch)):
        raise DSLRuntimeError(f"these tensors need {columns} columns, but there are {most}")
    rounded = max(1 << (columns - 1).bit_length(), cute.arch.get_min_tmem_alloc_cols(arch))
    return rounded if rounding else columns


class TmemAllocator(ByValue):
    """Any warps may call its methods, and the allocator's warp does the work.

    That of a pair has an mbarrier, which is published with those of the pipelines. If they already
    have been, the cluster meets once more.
    """

    @api
    def __init__(
        self,
        alloc_result_dst_smem_ptr: Pointer | None = None,
        barrier_for_retrieve: Any = None,
        allocator_warp_id: Any = 0,
        is_two_cta: bool = False,
        num_allocated_columns: Any = 0,
        two_cta_tmem_dealloc_mbar_ptr: Pointer | None = None,
        *,
        arch: str = "sm_100",
    ) -> None:
        cute.arch.get_max_tmem_alloc_cols(arch)
        self._slot = alloc_result_dst_smem_ptr or SmemAllocator().allocate(Int32)
        self._barrier, self._warp = barrier_for_retrieve, allocator_warp_id
        self._is_pair, self._columns = is_two_cta, Int32(num_allocated_columns)
        if is_two_cta:
            self._peer_is_done = two_cta_tmem_dealloc_mbar_ptr or SmemAllocator().allocate(Int64)
            with in_warp(self._warp), cute.arch.elect_one():
                cute.arch.mbarrier_init(self._peer_is_done, cute.arch.WARP_SIZE)
            cute.arch.mbarrier_init_fence()
            if cute.arch.cluster_has_met():
                cute.arch.cluster_arrive_relaxed()
                cute.arch.cluster_wait()

    @api
    def allocate(self, num_columns: Any) -> None:
        self._columns += num_columns
        with in_warp(self._warp):
            cute.arch.alloc_tmem(num_columns, self._slot, self._is_pair)

    @api
    def wait_for_alloc(self) -> None:
        if self._barrier is None:
            raise DSLRuntimeError("this TmemAllocator was given no barrier_for_retrieve")
        self._barrier.arrive_and_wait()

    @api
    def retrieve_ptr(self, dtype: type[Numeric] = Float32) -> Any:
        return cute.arch.retrieve_tmem_ptr(dtype, 16, self._slot)

    @api
    def relinquish_alloc_permit(self) -> None:
        with in_warp(self._warp):
            cute.arch.relinquish_tmem_alloc_permit(self._is_pair)

    @api
    def free(self, tmem_ptr: Pointer, num_columns: Any = 0) -> None:
        """By default all that it has allocated. A pair waits until both blocks get here."""
        columns = self._columns if isinstance(num_columns, int) and not num_columns else num_columns
        with in_warp(self._warp):
            if self._is_pair:
                cute.arch.mbarrier_arrive(self._peer_is_done, cute.arch.block_idx_in_cluster() ^ 1)
                cute.arch.mbarrier_wait(self._peer_is_done, 0)
            cute.arch.dealloc_tmem(tmem_ptr, columns, self._is_pair)
        self._columns -= columns
