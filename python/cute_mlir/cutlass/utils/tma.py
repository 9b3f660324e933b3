"""Helpers for TMA: tensor maps that a kernel changes, and copies of whole tiles."""

import enum
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ...elements import AddressSpace
from ...tracing.conditions import only_if
from ...tracing.numeric import Int64
from .. import cute
from .._support import api, unsupported
from ..cute.nvgpu import cpasync

TensorMapUpdateMode = enum.Enum("TensorMapUpdateMode", "GMEM SMEM")


def in_warp(warp_id: Any) -> AbstractContextManager[None]:
    return only_if(cute.arch.make_warp_uniform(cute.arch.warp_idx()) == warp_id)


@dataclass(frozen=True)
class TensorMapManager:
    """A map is changed where it lies in global memory, or in shared memory and then copied there.

    Any warps may call a method that takes a `warp_id`, and that warp does the work.
    """

    tensormap_update_mode: TensorMapUpdateMode
    bytes_per_tensormap: int

    @api
    def get_tensormap_ptr(self, ptr: Any, address_space: AddressSpace = AddressSpace.gmem) -> Any:
        if address_space not in (AddressSpace.gmem, AddressSpace.generic):
            unsupported(f"a tensor map's pointer in {address_space}")
        return cute.make_ptr(Int64, ptr, address_space, assumed_align=64)

    @api
    def init_tensormap_from_atom(self, copy_atom: Any, dst_ptr: Any, warp_id: Any) -> None:
        with in_warp(warp_id), cute.arch.elect_one():
            cpasync.copy_tensormap(copy_atom, dst_ptr)
        cute.arch.sync_warp()

    @api
    def fence_tensormap_initialization(self) -> None:
        if self.tensormap_update_mode is TensorMapUpdateMode.GMEM:
            cute.arch.fence_acq_rel_cta()

    @api
    def fence_tensormap_update(self, tensormap_ptr: Any) -> None:
        cpasync.fence_tma_desc_acquire(tensormap_ptr)

    @api
    def update_tensormap(
        self,
        tensor_gmem: Sequence[Any],
        tma_copy_atom: Sequence[Any],
        tensormap_gmem_ptr: Sequence[Any],
        warp_id: Any,
        tensormap_smem_ptr: Sequence[Any],
    ) -> None:
        """The maps in global memory change only once the warp's stores have read their tiles."""

        def update(maps: Sequence[Any]) -> None:
            for atom, tensor, pointer in zip(tma_copy_atom, tensor_gmem, maps, strict=True):
                cpasync.update_tma_descriptor(atom, tensor, pointer)

        in_smem = self.tensormap_update_mode is TensorMapUpdateMode.SMEM
        with in_warp(warp_id):
            if in_smem:
                update(tensormap_smem_ptr)
            with cute.arch.elect_one():
                cute.arch.cp_async_bulk_commit_group()
                cute.arch.cp_async_bulk_wait_group(0, read=True)
            cute.arch.sync_warp()
            if in_smem:
                for to, draft in zip(tensormap_gmem_ptr, tensormap_smem_ptr, strict=True):
                    cpasync.cp_fence_tma_desc_release(to, draft)
            else:
                update(tensormap_gmem_ptr)
                cute.arch.sync_warp()
                cpasync.fence_tma_desc_release()


@api
def block_copy(
    atom: Any, src: Any, dst: Any, *, tma_multicast: dict[str, Any] | None = None, **options: Any
) -> None:
    """Partitions two tiles for TMA, and copies them. The multicast is a hint: each block loads."""
    loads = dst.has_memory
    tiles = [cute.group_modes(t, 0, cute.rank(t)) for t in ((dst, src) if loads else (src, dst))]
    shared, coordinates = cpasync.tma_partition(atom, 0, cute.make_layout(1), *tiles)
    cute.copy(atom, *((coordinates, shared) if loads else (shared, coordinates)), **options)
