"""The pipelines of sm_90, after CUTLASS's sm90_pipeline.hpp.

Each stage has a barrier that completes when it is full, and one when it is empty. Programs derive
frozen dataclasses from these, so the fields and their order are part of the interface.
"""

from dataclasses import dataclass
from typing import Any

from ...tracing import trace
from ...tracing.numeric import Boolean, Int32
from .._support import api
from ..cute import Pointer, arch, size
from .barriers import (
    CooperativeGroup,
    MbarrierArray,
    PipelineOp,
    alloc_reserved_mbarrier,
    pipeline_init_arrive,
    pipeline_init_wait,
    when,
)
from .participants import PipelineConsumer, PipelineProducer
from .state import PipelineState, PipelineUserType, make_pipeline_state

Side = tuple[PipelineOp, CooperativeGroup]
Ring = tuple[MbarrierArray, MbarrierArray, int]


def make_ring(
    storage: Pointer | None, stages: int, producer: Side, consumer: Side, tx_count: Any = 0
) -> Ring:
    """The first fields of a pipeline. Its storage holds the full barriers, then the empty ones."""
    storage = alloc_reserved_mbarrier(stages) if storage is None else storage
    full = MbarrierArray(storage, stages, producer, tx_count)
    return full, MbarrierArray(storage + stages, stages, consumer), stages


def publish(cluster_shape: Any, defer_sync: bool) -> None:
    if not defer_sync:
        pipeline_init_arrive(cluster_shape, is_relaxed=True)
        pipeline_init_wait(cluster_shape)


def wait_unless(barriers: MbarrierArray, state: PipelineState, has_completed: Any) -> None:
    must_wait = has_completed is None or ~Boolean(has_completed)
    when(must_wait, lambda: barriers.wait(state.index, state.phase))


@dataclass(frozen=True)
class PipelineAsync:
    """Threads produce and threads consume. A mask is the rank of the block that they signal."""

    sync_object_full: MbarrierArray
    sync_object_empty: MbarrierArray
    num_stages: int
    producer_mask: Any
    consumer_mask: Any

    _make_sync_object = MbarrierArray

    @staticmethod
    @api
    def create(
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        barrier_storage: Pointer | None = None,
        producer_mask: Any = None,
        consumer_mask: Any = None,
        defer_sync: bool = False,
    ) -> "PipelineAsync":
        thread = PipelineOp.AsyncThread
        ring = make_ring(
            barrier_storage, num_stages, (thread, producer_group), (thread, consumer_group)
        )
        publish(1 if producer_mask is None and consumer_mask is None else None, defer_sync)
        return PipelineAsync(*ring, producer_mask, consumer_mask)

    @api
    def producer_try_acquire(self, state: PipelineState) -> Any:
        return self.sync_object_empty.try_wait(state.index, state.phase)

    @api
    def producer_acquire(self, state: PipelineState, try_acquire_token: Any = None) -> None:
        wait_unless(self.sync_object_empty, state, try_acquire_token)

    @api
    def producer_commit(self, state: PipelineState) -> None:
        self.sync_object_full.arrive(state.index, self.producer_mask)

    @api
    def producer_get_barrier(self, state: PipelineState) -> Any:
        return self.sync_object_full.get_barrier(state.index)

    @api
    def producer_tail(self, state: PipelineState) -> None:
        """Waits until every stage is released, since other blocks may signal this one's memory."""
        state = state.clone()
        for _ in range(self.num_stages):
            wait_unless(self.sync_object_empty, state, None)
            state.advance()

    @api
    def consumer_try_wait(self, state: PipelineState) -> Any:
        return self.sync_object_full.try_wait(state.index, state.phase)

    @api
    def consumer_wait(self, state: PipelineState, try_wait_token: Any = None) -> None:
        wait_unless(self.sync_object_full, state, try_wait_token)

    @api
    def consumer_release(self, state: PipelineState) -> None:
        self.sync_object_empty.arrive(state.index, self.consumer_mask)

    @api
    def consumer_get_barrier(self, state: PipelineState) -> Any:
        return self.sync_object_empty.get_barrier(state.index)

    @api
    def make_producer(self) -> PipelineProducer:
        state = make_pipeline_state(PipelineUserType.Producer, self.num_stages)
        return PipelineProducer(self, state)

    @api
    def make_consumer(self) -> PipelineConsumer:
        state = make_pipeline_state(PipelineUserType.Consumer, self.num_stages)
        return PipelineConsumer(self, state)

    @api
    def make_participants(self) -> tuple[PipelineProducer, PipelineConsumer]:
        return self.make_producer(), self.make_consumer()


@dataclass(frozen=True)
class PipelineCpAsync(PipelineAsync):
    """A producer's commit takes effect when its `cp.async`s have landed."""

    @staticmethod
    @api
    def create(  # type: ignore[override]
        *,
        num_stages: int,
        producer_group: CooperativeGroup,
        consumer_group: CooperativeGroup,
        barrier_storage: Pointer | None = None,
        defer_sync: bool = False,
    ) -> "PipelineCpAsync":
        producer = (PipelineOp.AsyncLoad, producer_group)
        consumer = (PipelineOp.AsyncThread, consumer_group)
        ring = make_ring(barrier_storage, num_stages, producer, consumer)
        publish(1, defer_sync)
        return PipelineCpAsync(*ring, None, None)


def _shares_loads(layout_vmnk: Any, other: Any, mcast_mode_mn: tuple[int, int]) -> Any:
    """Whether the block of rank `other` is in this one's row or column, as the modes ask."""
    here, there = map(layout_vmnk.get_hier_coord, (arch.block_idx_in_cluster(), other))
    v, m, n, k = (Boolean(a == b) for a, b in zip(here, there, strict=True))
    row, column = map(Boolean, mcast_mode_mn)
    return (other < size(layout_vmnk)) & v & k & (m & n | m & row | n & column)


@dataclass(frozen=True)
class PipelineTmaAsync(PipelineAsync):
    """TMA produces, and warps consume. Lane `i` of each tells block `i`, if that loads for it."""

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
        tidx: Any = None,
        mcast_mode_mn: tuple[int, int] = (1, 1),
        defer_sync: bool = False,
    ) -> "PipelineTmaAsync":
        producer = (PipelineOp.TmaLoad, producer_group)
        consumer = (PipelineOp.AsyncThread, consumer_group)
        ring = make_ring(barrier_storage, num_stages, producer, consumer, tx_count)
        blocks = 1 if cta_layout_vmnk is None else size(cta_layout_vmnk)
        publish(blocks, defer_sync)
        lane = arch.lane_idx() if tidx is None else Int32(tidx) % arch.WARP_SIZE
        if blocks == 1:
            return PipelineTmaAsync(*ring, None, None, lane == 0)
        signals = _shares_loads(cta_layout_vmnk, lane, mcast_mode_mn)
        return PipelineTmaAsync(*ring, None, lane, signals)

    @api
    def producer_acquire(self, state: PipelineState, try_acquire_token: Any = None) -> None:
        """For a whole warp. It also tells the full barrier how many bytes are due."""
        wait_unless(self.sync_object_empty, state, try_acquire_token)
        self.sync_object_full.arrive(state.index, self.producer_mask)

    @api
    def producer_commit(self, state: PipelineState) -> None:
        """The copies complete the stage themselves."""

    @api
    def consumer_release(self, state: PipelineState) -> None:
        when(self.is_signalling_thread, lambda: PipelineAsync.consumer_release(self, state))


@dataclass(frozen=True)
class PipelineTmaStore:
    """Stages that TMA stores empty. It needs no barriers: the producer counts its groups."""

    num_stages: int

    @staticmethod
    @api
    def create(*, num_stages: int, producer_group: CooperativeGroup) -> "PipelineTmaStore":
        stores, running = PipelineTmaStore(num_stages), trace.current()
        # Shared memory must outlive the stores' reads, so a kernel that has no tail gets one.
        running.checks.append(
            lambda: None if PipelineTmaStore in running.kernel_notes else stores.producer_tail()
        )
        return stores

    @api
    def producer_acquire(self) -> None:
        arch.cp_async_bulk_wait_group(self.num_stages - 1, read=True)

    @api
    def producer_commit(self) -> None:
        arch.cp_async_bulk_commit_group()

    @api
    def producer_tail(self) -> None:
        trace.current().kernel_notes[PipelineTmaStore] = True
        arch.cp_async_bulk_wait_group(0, read=True)


@dataclass(frozen=True)
class PipelineOrder:
    """Makes `length` groups take turns, from group 0, through `depth` phases of their work."""

    sync_object_full: MbarrierArray
    depth: int
    length: int
    group_id: Any
    state: PipelineState

    @staticmethod
    @api
    def create(
        *,
        depth: int,
        length: int,
        group_id: Any,
        producer_group: CooperativeGroup,
        barrier_storage: Pointer | None = None,
        defer_sync: bool = False,
    ) -> "PipelineOrder":
        count = depth * length
        if barrier_storage is None:
            barrier_storage = alloc_reserved_mbarrier((count + 1) // 2)
        barriers = MbarrierArray(barrier_storage, count, (PipelineOp.AsyncThread, producer_group))
        publish(1, defer_sync)
        state = PipelineState(depth, 0, 0, group_id == 0)
        return PipelineOrder(barriers, depth, length, group_id, state)

    @api
    def wait(self, state: PipelineState | None = None) -> None:
        """By default at its own state."""
        state = state or self.state
        self.sync_object_full.wait(state.index * self.length + self.group_id, state.phase)

    @api
    def arrive(self, state: PipelineState | None = None) -> PipelineState:
        """Advances the state, and gives it."""
        state, following = state or self.state, (self.group_id + 1) % self.length
        self.sync_object_full.arrive(state.index * self.length + following)
        state.advance()
        return state
