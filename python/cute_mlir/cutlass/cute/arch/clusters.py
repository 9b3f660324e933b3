"""Clusters of blocks, and their distributed shared memory."""

from typing import Any

from ....tracing import apply, apply_raw
from ....tracing.numeric import Int32
from ..._support import api
from ..pointer import Pointer
from ..tuples import as_coord
from .threads import _three_registers, grid_dim

cluster_idx = _three_registers("cluster_idx")
block_in_cluster_idx = _three_registers("block_in_cluster")
block_in_cluster_dim = _three_registers("cluster_dim")


@api
def cluster_dim() -> Any:
    """The clusters of the grid, as PTX's %nclusterid."""
    return tuple(n // size for n, size in zip(grid_dim(), block_in_cluster_dim(), strict=True))


@api
def cluster_size() -> Any:
    x, y, z = block_in_cluster_dim()
    return x * y * z


@api
def block_idx_in_cluster() -> Any:
    """The block's rank."""
    return Int32(apply("block_rank"))


@api
def cluster_arrive() -> None:
    apply("cluster_arrive")


@api
def cluster_arrive_relaxed() -> None:
    apply("cluster_arrive", True)


@api
def cluster_wait() -> None:
    apply("cluster_wait")


@api
def fence_acq_rel_cluster() -> None:
    apply("fence", scope="cluster")


class ClusterPointer(Pointer):
    """The place `local`, in the block of rank `block`. Loads and stores see a generic pointer."""

    def __init__(self, local: Pointer, block: Any) -> None:
        super().__init__(apply_raw("map_to_block", local, as_coord(block)))
        self.local, self.block = local, block

    @api
    def toint(self) -> Any:
        """The address in the window `shared::cluster`."""
        rank = Int32(self.block).ir_value()
        return apply(
            "ptx", "mapa.shared::cluster.u32 $0, $1, $2;", Int32, self.local.llvm_ptr, rank
        )

    def __add__(self, offset: Any) -> Any:
        return ClusterPointer(self.local + offset, self.block)

    def __sub__(self, offset: Any) -> Any:
        return ClusterPointer(self.local - offset, self.block)


@api
def map_dsmem_ptr(smem_ptr: Pointer, cta_rank_in_cluster: Any) -> ClusterPointer:
    return ClusterPointer(smem_ptr, cta_rank_in_cluster)
