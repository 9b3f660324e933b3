"""Cluster launch control as a scheduler: clusters take the tiles of those that have not started."""

from typing import Any

from ...tracing.arithmetic import maximum
from ...tracing.numeric import Int32
from .. import cute
from .._support import api
from .tile_schedulers import ByValue, PersistentTileSchedulerParams, WorkTileInfo


class ClcDynamicPersistentTileSchedulerParams(PersistentTileSchedulerParams):
    @api
    def get_grid_shape(self) -> tuple[Any, Any, Any]:  # type: ignore[override]
        """A block for each tile, in whole clusters."""
        m, n, batches = self.problem_layout_ncluster_mnl.shape
        return m * self.cluster_shape_mn[0], n * self.cluster_shape_mn[1], batches

    def _tile(self, block: Any) -> tuple[Any, Any, Any]:
        """Clusters start in the order of the grid, so the n-th gets the n-th cluster of tiles."""
        x, y, z = map(Int32, block)
        if self.swizzle_size == 1 and self.raster_along_m:
            return x, y, z
        rows, columns = self.cluster_shape_mn
        m, n, _ = self._cluster(Int32(x // rows + y // columns * self.get_grid_shape()[0] // rows))
        return Int32(m * rows + x % rows), Int32(n * columns + y % columns), z


class ClcDynamicPersistentTileScheduler(ByValue):
    """A `PipelineClcFetchAsync` guards the answer between the two methods that use it."""

    def __init__(
        self, params: ClcDynamicPersistentTileSchedulerParams, block_idx: Any, clc_response_ptr: Any
    ) -> None:
        self.params, self._block_idx, self._clc_response_ptr = params, block_idx, clc_response_ptr
        self._num_tiles_executed = Int32(0)

    @staticmethod
    @api
    def create(
        params: ClcDynamicPersistentTileSchedulerParams,
        block_idx: Any,
        grid_dim: Any,
        clc_response_ptr: Any,
    ) -> "ClcDynamicPersistentTileScheduler":
        return ClcDynamicPersistentTileScheduler(params, tuple(block_idx), clc_response_ptr)

    @staticmethod
    @api
    def get_grid_shape(params: ClcDynamicPersistentTileSchedulerParams) -> Any:
        return params.get_grid_shape()

    @api
    def initial_work_tile_info(self) -> WorkTileInfo:
        return WorkTileInfo(self.params._tile(self._block_idx), True)

    @api
    def advance_to_next_work(self, mbarrier_addr: Any) -> None:
        """For one warp of the cluster."""
        with cute.arch.elect_one():
            cute.arch.issue_clc_query(mbarrier_addr, self._clc_response_ptr)

    @api
    def get_current_work(self) -> WorkTileInfo:
        *first, is_valid = cute.arch.clc_response(self._clc_response_ptr)
        x, y, z = (maximum(index, 0) for index in first)
        cute.arch.fence_view_async_shared()  # before the next answer overwrites this one
        rows, columns = self.params.cluster_shape_mn
        block = x + self._block_idx[0] % rows, y + self._block_idx[1] % columns, z
        self._num_tiles_executed += 1
        return WorkTileInfo(self.params._tile(block), is_valid)

    @property
    def num_tiles_executed(self) -> Any:
        return self._num_tiles_executed
