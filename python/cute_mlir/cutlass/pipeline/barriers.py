"""Barriers between groups of threads."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...tracing import as_numeric
from ...tracing.conditions import only_if
from ...tracing.numeric import Boolean, Int64
from .._support import api, unsupported
from ..cute import Pointer, arch, size
from ..cute.nvgpu import tcgen05
from ..cute.nvgpu.common import CtaGroup
from ..utils.smem_allocator import SmemAllocator


class Agent(enum.Enum):
    Thread = enum.auto()
    Warp = enum.auto()
    ThreadBlock = enum.auto()
    ThreadBlockCluster = enum.auto()


@dataclass(frozen=True)
class CooperativeGroup:
    """Those who arrive at a barrier in each phase. `alignment` is a hint."""

    agent: Agent
    size: Any = 1
    alignment: int | None = None


class PipelineOp(enum.Enum):
    """What completes a stage, and so how its barrier is signalled."""

    AsyncThread = enum.auto()
    AsyncLoad = enum.auto()
    TmaLoad = enum.auto()
    TmaStore = enum.auto()
    TCGen05Mma = enum.auto()
    ClcLoad = enum.auto()


def when(condition: Any, effect: Callable[[], object]) -> None:
    if not as_numeric(condition).is_constant:
        with only_if(Boolean(condition)):
            effect()
    elif condition:
        effect()


class MbarrierArray:
    """An mbarrier for each stage. The whole block makes it, and must then publish it."""

    def __init__(
        self,
        barrier_storage: Pointer,
        num_stages: int,
        agent: tuple[PipelineOp, CooperativeGroup],
        tx_count: Any = 0,
    ) -> None:
        self.barrier_storage, self.num_stages, self.tx_count = barrier_storage, num_stages, tx_count
        self.op_type, self.cg = agent
        self.arrive_count = self.cg.size
        if self.cg.agent is not Agent.Thread:
            unsupported(f"a group of {self.cg.agent} here; count its arrivals with Agent.Thread")
        if num_stages < 1:
            raise ValueError(f"a pipeline has at least one stage, but got {num_stages}")
        x, y, z = arch.thread_idx()
        with only_if(x | y | z == 0):
            for stage in range(num_stages):
                arch.mbarrier_init(self.get_barrier(stage), self.arrive_count)

    @api
    def get_barrier(self, index: Any) -> Any:
        return self.barrier_storage + index

    @api
    def arrive(self, index: Any, dst: Any = None, cta_group: CtaGroup = CtaGroup.ONE) -> None:
        """Signals as the array's agent does, at `dst`: a block's rank, or for an MMA a mask."""
        match self.op_type:
            case PipelineOp.AsyncThread:
                arch.mbarrier_arrive(self.get_barrier(index), dst)
            case PipelineOp.AsyncLoad:
                self.arrive_cp_async_mbarrier(index)
            case PipelineOp.TmaLoad:
                self.arrive_and_expect_tx(index, self.tx_count)
            case PipelineOp.ClcLoad:
                arch.mbarrier_arrive_and_expect_tx(self.get_barrier(index), self.tx_count, dst)
            case PipelineOp.TCGen05Mma:
                with arch.elect_one():
                    tcgen05.commit(self.get_barrier(index), dst, cta_group)
            case _:
                unsupported(f"the arrival of {self.op_type} at an mbarrier")

    @api
    def arrive_cp_async_mbarrier(self, index: Any) -> None:
        arch.cp_async_mbarrier_arrive_noinc(self.get_barrier(index))

    @api
    def arrive_and_expect_tx(self, index: Any, tx_count: Any) -> None:
        """One arrival for the whole warp."""
        with arch.elect_one():
            arch.mbarrier_arrive_and_expect_tx(self.get_barrier(index), tx_count)

    @api
    def try_wait(self, index: Any, phase: Any) -> Any:
        return arch.mbarrier_try_wait(self.get_barrier(index), phase)

    @api
    def wait(self, index: Any, phase: Any) -> None:
        arch.mbarrier_wait(self.get_barrier(index), phase)


@api
def alloc_reserved_mbarrier(num_stages: int) -> Any:
    """Storage for a pipeline: a full and an empty barrier for each stage."""
    return SmemAllocator().allocate_array(Int64, 2 * num_stages)


# ---- Publishing new mbarriers


def _is_one_block(cluster_shape: Any) -> bool:
    return cluster_shape is not None and size(cluster_shape) == 1


@api
def pipeline_init_arrive(cluster_shape_mn: Any = None, is_relaxed: bool = False) -> None:
    """The shape may be a layout. Without one, the cluster is whatever the launch makes it."""
    arch.mbarrier_init_fence()
    if not _is_one_block(cluster_shape_mn):
        (arch.cluster_arrive_relaxed if is_relaxed else arch.cluster_arrive)()


@api
def pipeline_init_wait(cluster_shape_mn: Any = None) -> None:
    (arch.sync_threads if _is_one_block(cluster_shape_mn) else arch.cluster_wait)()


@api
def agent_sync(group: Agent, is_relaxed: bool = False) -> None:
    match group:
        case Agent.Warp:
            arch.sync_warp()
        case Agent.ThreadBlock:
            arch.sync_threads()
        case Agent.ThreadBlockCluster:
            (arch.cluster_arrive_relaxed if is_relaxed else arch.cluster_arrive)()
            arch.cluster_wait()
        case _:
            unsupported(f"agent_sync of {group}")


# ---- Named barriers


@api
def arrive(barrier_id: Any, num_threads: Any) -> None:
    arch.barrier_arrive(barrier_id=barrier_id, number_of_threads=num_threads)


@api
def arrive_and_wait(barrier_id: Any, num_threads: Any) -> None:
    arch.barrier(barrier_id=barrier_id, number_of_threads=num_threads)


@api
def sync(barrier_id: int = 0) -> None:
    """Waits for the whole block."""
    arch.barrier(barrier_id=barrier_id or None)


@dataclass(frozen=True)
class NamedBarrier:
    """One of a block's 16 barriers, for a number of its threads. Barrier 0 is `sync_threads`."""

    barrier_id: Any
    num_threads: Any

    @api
    def arrive(self) -> None:
        arrive(self.barrier_id, self.num_threads)

    @api
    def arrive_and_wait(self) -> None:
        arrive_and_wait(self.barrier_id, self.num_threads)

    # The hardware has no wait without an arrival.
    sync = wait = arrive_and_wait
