"""Tile schedulers for a group of GEMMs, whose sizes only the kernel knows.

The third mode of the static scheduler counts the clusters of tiles of all groups, in their order.
Within a group they go along M first.
"""

from dataclasses import dataclass
from typing import Any

from ...tracing.jit import jit
from ...tracing.numeric import Int32
from .. import cute
from .._support import api
from .tile_schedulers import (
    ByValue,
    PersistentTileSchedulerParams,
    StaticPersistentTileScheduler,
    WorkTileInfo,
)


@dataclass
class GroupSearchResult(ByValue):
    group_idx: Any
    cta_tile_idx_m: Any
    cta_tile_idx_n: Any
    problem_shape_m: Any
    problem_shape_n: Any
    problem_shape_k: Any
    cta_tile_count_k: Any


@dataclass
class GroupedGemmGroupSearchState(ByValue):
    """The group that was found last, and the range of its clusters."""

    start_group_idx: Any
    tile_count_prev_group: Any
    tile_count_searched: Any


@api
def create_initial_search_state() -> GroupedGemmGroupSearchState:
    return GroupedGemmGroupSearchState(Int32(-1), Int32(0), Int32(0))


def _sum_up_to_lane(count: Any, lane: Any) -> Any:
    for distance in (1, 2, 4, 8, 16):
        count += cute.where(lane >= distance, cute.arch.shuffle_sync_up(count, distance), 0)
    return count


class GroupedGemmTileSchedulerHelper(ByValue):
    """Finds the group of a tile. A whole warp calls it, and looks at 32 groups at a time."""

    def __init__(
        self,
        group_count: Any,
        tile_sched_params: PersistentTileSchedulerParams,
        cluster_tile_shape_mnk: Any,
        search_state: GroupedGemmGroupSearchState,
    ) -> None:
        self.group_count = group_count
        self.tile_sched_params = tile_sched_params
        self.cluster_tile_shape_mnk = cluster_tile_shape_mnk
        self.search_state = search_state

    def _clusters(self, sizes: Any, group: Any, mode: int) -> Any:
        return Int32(cute.ceil_div(Int32(sizes[group, mode]), self.cluster_tile_shape_mnk[mode]))

    @jit
    def _search(self, index: Any, sizes: Any) -> GroupedGemmGroupSearchState:
        """It goes on from the last group, or starts anew for an earlier tile."""
        state, lane = self.search_state, cute.arch.lane_idx()
        group, begin = state.start_group_idx, state.tile_count_prev_group
        end = state.tile_count_searched
        if index < begin:
            group, begin, end = Int32(-1), Int32(0), Int32(0)
        while index >= end and group + 1 < self.group_count:
            own, count = group + 1 + lane, Int32(0)
            if own < self.group_count:
                count = self._clusters(sizes, own, 0) * self._clusters(sizes, own, 1)
            ends = end + _sum_up_to_lane(count, lane)
            passed = cute.arch.popc(cute.arch.vote_ballot_sync(ends <= index))
            found = min(passed, cute.arch.WARP_SIZE - 1, self.group_count - group - 2)
            group += 1 + found
            begin = cute.arch.shuffle_sync(ends - count, found)
            end = cute.arch.shuffle_sync(ends, found)
        return GroupedGemmGroupSearchState(group, begin, end)

    @api
    def delinearize_z(self, cta_tile_coord: Any, problem_shape_mnkl: Any) -> GroupSearchResult:
        """A tile past the last group counts as one of that group."""
        sizes, index = problem_shape_mnkl, Int32(cta_tile_coord[2])
        state = self.search_state = self._search(index, sizes)
        group = state.start_group_idx
        rows = self._clusters(sizes, group, 0)
        n, m = divmod(index - state.tile_count_prev_group, cute.where(rows > 0, rows, 1))
        blocks_m, blocks_n = self.tile_sched_params.cluster_shape_mn
        return GroupSearchResult(
            group,
            m * blocks_m + cta_tile_coord[0],
            n * blocks_n + cta_tile_coord[1],
            Int32(sizes[group, 0]),
            Int32(sizes[group, 1]),
            Int32(sizes[group, 2]),
            self._clusters(sizes, group, 2),
        )


class GroupedWorkTileInfo(WorkTileInfo):
    def __init__(self, tile_idx: Any, is_valid_tile: Any, group_search_result: Any) -> None:
        super().__init__(tile_idx, is_valid_tile)
        self.group_search_result = group_search_result


class StaticPersistentGroupTileScheduler(ByValue):
    """Its work is valid while the groups have more tiles. The parameters only size the grid."""

    get_grid_shape = staticmethod(StaticPersistentTileScheduler.get_grid_shape)

    def __init__(
        self,
        tiles: StaticPersistentTileScheduler,
        groups: GroupedGemmTileSchedulerHelper,
        problem_shape_mnkl: Any,
    ) -> None:
        self._tiles, self._groups, self._sizes = tiles, groups, problem_shape_mnkl

    @staticmethod
    @api
    def create(
        params: PersistentTileSchedulerParams,
        block_idx: Any,
        grid_dim: Any,
        cluster_tile_shape_mnk: Any,
        initial_search_state: GroupedGemmGroupSearchState,
        group_count: Any,
        problem_shape_mnkl: Any,
    ) -> "StaticPersistentGroupTileScheduler":
        groups = GroupedGemmTileSchedulerHelper(
            group_count, params, cluster_tile_shape_mnk, initial_search_state
        )
        tiles = StaticPersistentTileScheduler.create(params, block_idx, grid_dim)
        return StaticPersistentGroupTileScheduler(tiles, groups, problem_shape_mnkl)

    @api
    def get_current_work(self) -> GroupedWorkTileInfo:
        work = self._tiles.get_current_work()
        found = self._groups.delinearize_z(work.tile_idx, self._sizes)
        exists = work.tile_idx[2] < self._groups.search_state.tile_count_searched
        return GroupedWorkTileInfo(work.tile_idx, exists, found)

    initial_work_tile_info = get_current_work

    @api
    def advance_to_next_work(self, *, advance_count: Any = 1) -> None:
        self._tiles.advance_to_next_work(advance_count=advance_count)

    @property
    def num_tiles_executed(self) -> Any:
        return self._tiles.num_tiles_executed
