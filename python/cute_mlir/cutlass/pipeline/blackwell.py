"""The pipelines of sm_100, after CUTLASS's sm100_pipeline.hpp.

The tensor core's side signals with a commit, which a mask sends to several blocks. Only the even
block of a pair issues MMAs, so the other side signals that one.
"""

from dataclasses import dataclass
from typing import Any

from ...tracing.numeric import Boolean, Int32
from .._support import api, unsupported
from ..cute import Pointer, arch, size
from ..cute.nvgpu.common import CtaGroup
from ..cute.nvgpu.cpasync import create_tma_multicast_mask
from .barriers import Agent, CooperativeGroup, PipelineOp, when
from .hopper import PipelineAsync, Ring, make_ring, publish, wait_unless
from .state import PipelineState


class _Cluster:
    """This block's place in a layout of (block of a pair, M, N, K), or alone."""

    def __init__(self, layout_vmnk: Any) -> None:
        self.layout = layout_vmnk
        self.blocks = 1 if layout_vmnk is None else size(layout_vmnk)
        self.group = CtaGroup(1 if layout_vmnk is None else size(layout_vmnk, [0]))
        self.is_pair = self.group is CtaGroup.TWO

    def mask(self, mode: int) -> Any:
        """The pairs, or single blocks, that differ from this one only in that mode."""
        _, *coord = self.layout.get_flat_coord(arch.block_idx_in_cluster())
        return create_tma_multicast_mask(self.layout, (None, *coord), mode)

    def pair_mask(self) -> Any:
        return self.mask(0) if self.is_pair else None

    def loaders_mask(self, mcast_mode_mn: tuple[int, int]) -> Any:
        """The blocks that load for this pair."""
        if self.blocks == 1:
            return None
        row, column = mcast_mode_mn
        return self.mask(2 if row else 0) | self.mask(1 if column else 0)

    def leader(self) -> Any:
        return arch.block_idx_in_cluster() & -2 if self.is_pair else None

    def ring(self, storage: Any, stages: int, *sides: Any, defer_sync: bool) -> Ring:
        ring = make_ring(storage, stages, *sides)
        publish(self.blocks, defer_sync)
        return ring


def _is_leader(group: CtaGroup) -> Any:
    return Boolean(group is CtaGroup.ONE or arch.block_idx_in_cluster() & 1 == 0)


@dataclass(frozen=True)
class PipelineTmaUmma(PipelineAsync):
    """TMA produces, and the tensor core consumes. A pair's bytes all count in its even block."""

    is_leader_cta: Any
    cta_group: CtaGroup

    @staticmethod
    @api
    def create(  # type: ignore[override]
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        tx_count: Any,
        barrier_storage: Pointer | None = None,
        cta_layout_vmnk: Any = None,
        mcast_mode_mn: tuple[int, int] = (1, 1),
        defer_sync: bool = False,
    ) -> "PipelineTmaUmma":
        cluster = _Cluster(cta_layout_vmnk)
        sides = (PipelineOp.TmaLoad, producer_group), (PipelineOp.TCGen05Mma, consumer_group)
        ring = cluster.ring(barrier_storage, num_stages, *sides, tx_count, defer_sync=defer_sync)
        mask = cluster.loaders_mask(mcast_mode_mn)
        return PipelineTmaUmma(*ring, mask, mask, _is_leader(cluster.group), cluster.group)

    @api
    def producer_acquire(self, state: PipelineState, try_acquire_token: Any = None) -> None:
        """For a whole warp. It also tells the full barrier how many bytes are due."""
        wait_unless(self.sync_object_empty, state, try_acquire_token)
        when(self.is_leader_cta, lambda: self.sync_object_full.arrive(state.index))

    @api
    def producer_commit(self, state: PipelineState) -> None:
        """The copies complete the stage themselves."""

    @api
    def consumer_release(self, state: PipelineState) -> None:
        self.sync_object_empty.arrive(state.index, self.consumer_mask, self.cta_group)


@dataclass(frozen=True)
class PipelineTmaMultiConsumersAsync(PipelineTmaUmma):
    """TMA produces for one block, where both the tensor core and threads consume."""

    @staticmethod
    @api
    def create(  # type: ignore[override]
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group_umma: CooperativeGroup,
        consumer_group_async: CooperativeGroup,
        tx_count: Any,
        barrier_storage: Pointer | None = None,
        cta_layout_vmnk: Any = None,
        defer_sync: bool = False,
    ) -> "PipelineTmaMultiConsumersAsync":
        cluster = _Cluster(cta_layout_vmnk)
        groups = consumer_group_umma, consumer_group_async
        if cluster.blocks != 1 or any(group.agent is not Agent.Thread for group in groups):
            unsupported("two kinds of consumer, unless they are threads of a single block")
        both = CooperativeGroup(Agent.Thread, sum(group.size for group in groups))
        sides = (PipelineOp.TmaLoad, producer_group), (PipelineOp.TCGen05Mma, both)
        ring = cluster.ring(barrier_storage, num_stages, *sides, tx_count, defer_sync=defer_sync)
        return PipelineTmaMultiConsumersAsync(*ring, None, None, True, CtaGroup.ONE)

    @api
    def consumer_release(self, state: PipelineState, op_type: PipelineOp) -> None:  # type: ignore[override]
        match op_type:
            case PipelineOp.TCGen05Mma:
                PipelineTmaUmma.consumer_release(self, state)
            case PipelineOp.AsyncThread:
                arch.mbarrier_arrive(self.consumer_get_barrier(state))
            case _:
                unsupported(f"a release by {op_type}")


@dataclass(frozen=True)
class PipelineUmmaAsync(PipelineAsync):
    """The tensor core produces sums, and threads consume them."""

    cta_group: CtaGroup

    @staticmethod
    @api
    def create(  # type: ignore[override]
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        barrier_storage: Pointer | None = None,
        cta_layout_vmnk: Any = None,
        defer_sync: bool = False,
    ) -> "PipelineUmmaAsync":
        cluster = _Cluster(cta_layout_vmnk)
        sides = (PipelineOp.TCGen05Mma, producer_group), (PipelineOp.AsyncThread, consumer_group)
        ring = cluster.ring(barrier_storage, num_stages, *sides, defer_sync=defer_sync)
        return PipelineUmmaAsync(*ring, cluster.pair_mask(), cluster.leader(), cluster.group)

    @api
    def producer_commit(self, state: PipelineState) -> None:
        self.sync_object_full.arrive(state.index, self.producer_mask, self.cta_group)

    @api
    def producer_tail(self, state: PipelineState) -> None:
        when(_is_leader(self.cta_group), lambda: PipelineAsync.producer_tail(self, state))


@dataclass(frozen=True)
class PipelineAsyncUmma(PipelineAsync):
    """Threads produce an operand, and the tensor core consumes it."""

    cta_group: CtaGroup

    @staticmethod
    @api
    def create(  # type: ignore[override]
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        barrier_storage: Pointer | None = None,
        cta_layout_vmnk: Any = None,
        defer_sync: bool = False,
    ) -> "PipelineAsyncUmma":
        cluster = _Cluster(cta_layout_vmnk)
        sides = (PipelineOp.AsyncThread, producer_group), (PipelineOp.TCGen05Mma, consumer_group)
        ring = cluster.ring(barrier_storage, num_stages, *sides, defer_sync=defer_sync)
        return PipelineAsyncUmma(*ring, cluster.leader(), cluster.pair_mask(), cluster.group)

    @api
    def consumer_release(self, state: PipelineState) -> None:
        self.sync_object_empty.arrive(state.index, self.consumer_mask, self.cta_group)


@dataclass(frozen=True)
class PipelineClcFetchAsync(PipelineAsync):
    """A warp of the first block asks for work, and threads of all blocks read the answer."""

    is_signalling_thread: Any

    @staticmethod
    @api
    def create(  # type: ignore[override]
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        tx_count: Any,
        barrier_storage: Pointer | None = None,
        cta_layout_vmnk: Any = None,
        defer_sync: bool = False,
    ) -> "PipelineClcFetchAsync":
        cluster = _Cluster(cta_layout_vmnk)
        sides = (PipelineOp.ClcLoad, producer_group), (PipelineOp.AsyncThread, consumer_group)
        ring = cluster.ring(barrier_storage, num_stages, *sides, tx_count, defer_sync=defer_sync)
        lane = arch.lane_idx()
        return PipelineClcFetchAsync(*ring, lane, Int32(0), lane < cluster.blocks)

    @api
    def producer_acquire(self, state: PipelineState, try_acquire_token: Any = None) -> None:
        """Lane `i` also tells block `i` how many bytes are due."""
        wait_unless(self.sync_object_empty, state, try_acquire_token)
        full = self.sync_object_full
        when(self.is_signalling_thread, lambda: full.arrive(state.index, self.producer_mask))

    @api
    def producer_commit(self, state: PipelineState) -> None:
        """The answer completes the stage itself."""
