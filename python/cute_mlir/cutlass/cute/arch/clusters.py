"""Clusters of blocks, and their distributed shared memory."""

from typing import Any

from ....tracing import apply, apply_raw, trace
from ....tracing.numeric import Int32
from ..._support import api
from ..pointer import Pointer
from ..tuples import as_coord
from .threads import _three_registers, grid_dim

cluster_idx = _three_registers("cluster_idx")
block_in_cluster_idx = _three_registers("block_in_cluster")


@api
def block_in_cluster_dim() -> Any:
    chosen = trace.current().kernel_notes.get("cluster")
    return tuple(map(Int32, chosen)) if chosen else _three_registers("cluster_dim")()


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
    trace.current().kernel_notes.pop(cluster_wait, None)
    apply("cluster_arrive")


@api
def cluster_arrive_relaxed() -> None:
    trace.current().kernel_notes.pop(cluster_wait, None)
    apply("cluster_arrive", True)


@api
def cluster_wait() -> None:
    apply("cluster_wait")
    running = trace.current()
    running.kernel_notes[cluster_wait] = running.regions[-1]


def cluster_has_met() -> bool:
    """Whether this region has had a cluster barrier, and no other is half done."""
    running = trace.current()
    return running.kernel_notes.get(cluster_wait) is running.regions[-1]


@api
def fence_acq_rel_cluster() -> None:
    apply("fence", scope="cluster")


@api
def issue_clc_query(mbar_ptr: Pointer, clc_response_ptr: Pointer, multicast: bool = True) -> None:
    """One thread asks for the work of a cluster that has not started."""
    apply("try_cancel", apply("assume_aligned", clc_response_ptr, 16), mbar_ptr, bool(multicast))


@api
def clc_response(result_addr: Pointer) -> tuple[Any, Any, Any, Any]:
    """The index of that cluster's first block, and 1; or else 0 last."""
    answer = apply("assume_aligned", result_addr, 16)
    x, y, z = (apply("cancelled_block", answer, axis) for axis in range(3))
    return x, y, z, Int32(x >= 0)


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
