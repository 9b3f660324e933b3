"""The static persistent tile scheduler: each cluster takes every n-th cluster of output tiles."""

import copy
from collections.abc import Sequence
from typing import Any, Self

from ...tracing import DSLRuntimeError
from ...tracing.numeric import Boolean, Int32
from .. import cute
from .._support import api
from ..cutlass_dsl import extract_mlir_values, max, min, new_from_mlir_values


class ByValue:
    """Its run-time values are those of its attributes, for programs that take objects apart."""

    def __extract_mlir_values__(self) -> list[Any]:
        return extract_mlir_values(list(vars(self).values()))

    def __new_from_mlir_values__(self, values: Sequence[Any]) -> Self:
        made = copy.copy(self)
        parts = new_from_mlir_values(list(vars(self).values()), values)
        vars(made).update(zip(vars(self), parts, strict=True))
        return made


class WorkTileInfo(ByValue):
    """A block's tile, as (m, n, l), and whether there is one."""

    def __init__(self, tile_idx: Any, is_valid_tile: Any) -> None:
        self._tile_idx = tile_idx
        self._is_valid_tile = Boolean(is_valid_tile)

    @property
    def tile_idx(self) -> Any:
        return self._tile_idx

    @property
    def is_valid_tile(self) -> Any:
        return self._is_valid_tile


def _divisor(number: Any) -> Any:
    """A number that `divmod` is quick for. It is 1 for an empty problem, which has no work."""
    return max(number, 1) if isinstance(number, int) else cute.FastDivmodDivisor(max(number, 1))


class PersistentTileSchedulerParams(ByValue):
    """The order of the clusters of tiles, which host code works out once.

    It goes along M or N first, in bands of `swizzle_size` clusters of the other mode. The last band
    may be narrower, so that every tile that is given out lies in the problem's clusters.
    """

    @api
    def __init__(
        self,
        problem_shape_ntile_mnl: Any,
        cluster_shape_mnk: Any,
        swizzle_size: int = 1,
        raster_along_m: bool = True,
    ) -> None:
        if cluster_shape_mnk[2] != 1:
            raise DSLRuntimeError(f"a cluster of tiles has one block along K: {cluster_shape_mnk}")
        if swizzle_size < 1:
            raise DSLRuntimeError(f"swizzle_size must be at least 1, but is {swizzle_size}")
        self.problem_shape_ntile_mnl = problem_shape_ntile_mnl
        self._cluster_shape_mnk = cluster_shape_mnk
        self.cluster_shape_mn = tuple(cluster_shape_mnk[:2])
        self.swizzle_size = swizzle_size
        self._raster_along_m = raster_along_m
        tiles = tuple(cute.size(mode) for mode in problem_shape_ntile_mnl)
        m, n, batches = cute.ceil_div(tiles, (*self.cluster_shape_mn, 1))
        self.problem_layout_ncluster_mnl = cute.make_layout((m, n, batches))
        along, across = (m, n) if raster_along_m else (n, m)
        self._count = Int32(m * n * batches)
        self._batch = _divisor(m * n)
        self._band = _divisor(along * swizzle_size)
        self._full_bands = across // swizzle_size
        self._last_width = _divisor(across % swizzle_size) if swizzle_size > 1 else 1

    @property
    def raster_along_m(self) -> bool:
        return self._raster_along_m

    def _cluster(self, index: Any) -> tuple[Any, Any, Any]:
        batch, index = divmod(index, self._batch)
        across, along = divmod(index, self._band)
        if self.swizzle_size > 1:
            is_full = across < self._full_bands
            full, last = divmod(along, self.swizzle_size), divmod(along, self._last_width)
            along = cute.where(is_full, full[0], last[0])
            across = across * self.swizzle_size + cute.where(is_full, full[1], last[1])
        return (along, across, batch) if self._raster_along_m else (across, along, batch)

    @api
    def get_grid_shape(self, max_active_clusters: Any) -> tuple[Any, Any, Any]:
        return (*self.cluster_shape_mn, min(self._count, max_active_clusters))


class StaticPersistentTileScheduler(ByValue):
    """For a grid from `get_grid_shape`, whose third mode counts clusters."""

    def __init__(
        self,
        params: PersistentTileSchedulerParams,
        num_persistent_clusters: Any,
        current_work_linear_idx: Any,
        cta_id_in_cluster: Any,
        num_tiles_executed: Any,
    ) -> None:
        self.params = params
        self.num_persistent_clusters = num_persistent_clusters
        self._current_work_linear_idx = current_work_linear_idx
        self.cta_id_in_cluster = cta_id_in_cluster
        self._num_tiles_executed = num_tiles_executed

    @staticmethod
    @api
    def create(
        params: PersistentTileSchedulerParams, block_idx: Any, grid_dim: Any
    ) -> "StaticPersistentTileScheduler":
        m, n = params.cluster_shape_mn
        clusters = Int32(cute.size(grid_dim) // (m * n))
        place = (Int32(block_idx[0] % m), Int32(block_idx[1] % n), Int32(0))
        return StaticPersistentTileScheduler(params, clusters, Int32(block_idx[2]), place, Int32(0))

    @staticmethod
    @api
    def get_grid_shape(params: PersistentTileSchedulerParams, max_active_clusters: Any) -> Any:
        return params.get_grid_shape(max_active_clusters)

    @api
    def get_current_work(self) -> WorkTileInfo:
        index, params = self._current_work_linear_idx, self.params
        m, n, batch = params._cluster(index)
        tile = (
            Int32(m * params.cluster_shape_mn[0] + self.cta_id_in_cluster[0]),
            Int32(n * params.cluster_shape_mn[1] + self.cta_id_in_cluster[1]),
            Int32(batch),
        )
        return WorkTileInfo(tile, index < params._count)

    @api
    def initial_work_tile_info(self) -> WorkTileInfo:
        return self.get_current_work()

    @api
    def advance_to_next_work(self, *, advance_count: Any = 1) -> None:
        self._current_work_linear_idx += Int32(advance_count) * self.num_persistent_clusters
        self._num_tiles_executed += 1

    @property
    def num_tiles_executed(self) -> Any:
        return self._num_tiles_executed
