"""Pipelines, mbarriers and clusters in Python kernels."""

from dataclasses import dataclass

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Int32, Int64, cute, pipeline, utils
from cute_mlir.cutlass.cute import arch
from cute_mlir.cutlass.pipeline import Agent, CooperativeGroup, PipelineUserType
from dsl_runs import call, launch

STAGES = 3


def threads(count):
    return CooperativeGroup(Agent.Thread, count)


def launch_cluster(kernel, out, shape, block=32):
    @cute.jit
    def host(out):
        kernel(out).launch(grid=(2 * shape[0], shape[1], 1), block=block, cluster=(*shape, 1))

    call(host, out)


@pytest.mark.parametrize("kind", [pipeline.PipelineAsync, pipeline.PipelineCpAsync])
def test_participants_pass_rows_through_a_ring(kind):
    @cute.kernel
    def kernel(src, dst):
        ring = utils.SmemAllocator().allocate_tensor(Int32, (32, STAGES))
        producer, consumer = kind.create(
            num_stages=STAGES, producer_group=threads(32), consumer_group=threads(32)
        ).make_participants()
        assert isinstance(producer, pipeline.PipelineProducer)
        assert isinstance(consumer, pipeline.PipelineConsumer)
        lane = arch.lane_idx()
        if arch.warp_idx() == 0:
            for row in range(10):
                handle = producer.acquire_and_advance(producer.try_acquire())
                if cutlass.const_expr(kind is pipeline.PipelineAsync):
                    ring[lane, handle.index] = src[handle.count, lane]
                else:
                    atom = cute.make_copy_atom(
                        cute.nvgpu.cpasync.CopyG2SOp(), Int32, num_bits_per_copy=32
                    )
                    source = cute.local_tile(src[row, None], (1,), (lane,))
                    cute.copy(
                        atom, source, cute.local_tile(ring[None, handle.index], (1,), (lane,))
                    )
                handle.commit()
            producer.tail()
        else:
            for row in range(10):
                handle = consumer.wait_and_advance(consumer.try_wait())
                dst[row, lane] = ring[31 - lane, handle.index]
                handle.release()

    src = np.arange(320, dtype=np.int32).reshape(10, 32)
    dst = np.zeros_like(src)
    launch(kernel, src, dst, threads=64)
    assert (dst == src[:, ::-1]).all()


def test_a_stage_that_is_released_early_is_a_race():
    @cute.kernel
    def kernel(dst):
        slot = utils.SmemAllocator().allocate_tensor(Int32, 32)
        producer, consumer = pipeline.PipelineAsync.create(
            num_stages=1, producer_group=threads(32), consumer_group=threads(32)
        ).make_participants()
        for row in range(4):
            if arch.warp_idx() == 0:
                handle = producer.acquire_and_advance()
                slot[arch.lane_idx()] = row
                handle.commit()
            else:
                consumer.wait_and_advance().release()
                dst[arch.lane_idx()] = slot[arch.lane_idx()]

    @cute.jit
    def host(dst):
        kernel(dst).launch(grid=1, block=64)

    dst = cute.runtime.from_dlpack(np.zeros(32, np.int32))
    with pytest.raises(RuntimeError, match="race"):
        cute.compile(host, dst, options="--check --device cpu")(dst)


@pytest.mark.parametrize(("modes", "peers"), [((1, 1), 3), ((1, 0), 2), ((0, 1), 2)])
def test_a_warp_releases_a_stage_in_the_blocks_that_load_for_it(modes, peers):
    @dataclass(frozen=True)
    class Derived(pipeline.PipelineTmaAsync):
        extra: int = 0

    @cute.kernel
    def kernel(out):
        layout = cute.make_layout((1, 2, 2, 1))
        pipe = pipeline.PipelineTmaAsync.create(
            num_stages=2,
            producer_group=threads(1),
            consumer_group=threads(peers),
            tx_count=0,
            cta_layout_vmnk=layout,
            mcast_mode_mn=modes,
            defer_sync=True,
        )
        object.__setattr__(pipe, "__class__", Derived)
        pipeline.pipeline_init_arrive(layout, is_relaxed=True)
        pipeline.pipeline_init_wait(layout)
        write = pipeline.make_pipeline_state(PipelineUserType.Producer, 2)
        read = pipeline.make_pipeline_state(PipelineUserType.Consumer, 2)
        for _ in range(5):
            pipe.producer_acquire(write)
            pipe.producer_commit(write)
            write.advance()
            pipe.consumer_wait(read)
            pipe.consumer_release(read)
            read.advance()
        pipe.producer_tail(write)
        if arch.cluster_idx()[0] == 0:
            out[arch.block_idx_in_cluster(), arch.lane_idx()] = pipe.is_signalling_thread

    out = np.zeros((4, 32), np.int32)
    launch_cluster(kernel, out, (2, 2))
    for here, there in np.ndindex(4, 32):
        same_m, same_n = here % 2 == there % 2, here // 2 == there // 2
        shares = (same_m and modes[0]) or (same_n and modes[1])
        assert out[here, there] == (there < 4 and shares)


def test_groups_take_turns():
    @cute.kernel
    def kernel(log):
        length = utils.SmemAllocator().allocate_tensor(Int32, 1)
        if arch.thread_idx()[0] == 0:
            length[0] = 0
        order = pipeline.PipelineOrder.create(
            depth=1, length=3, group_id=arch.warp_idx(), producer_group=threads(32)
        )
        for _ in range(3):
            order.wait()
            with arch.elect_one(), arch.elect_one():
                log[length[0]] = arch.warp_idx()
                length[0] += 1
            order.arrive()

    log = np.zeros(9, np.int32)
    launch(kernel, log, threads=96)
    assert list(log) == [0, 1, 2] * 3


def test_a_state_walks_round_its_ring():
    @cute.kernel
    def kernel(out):
        state = pipeline.make_pipeline_state(PipelineUserType.Producer, STAGES)
        for i in range(8):
            out[i, 0], out[i, 1], out[i, 2] = state.count, state.index, state.phase
            state.advance()
            state.advance()
            state.reverse()

    out = np.zeros((8, 3), np.int32)
    launch(kernel, out)
    assert out.tolist() == [[i, i % STAGES, 1 - i // STAGES % 2] for i in range(8)]


def test_blocks_reach_each_others_shared_memory():
    def arrive_once(barrier, peer):  # not rewritten
        with arch.elect_one():
            arch.mbarrier_arrive(barrier, peer)

    @cute.kernel
    def kernel(out):
        smem = utils.SmemAllocator()
        barrier, ranks = smem.allocate_array(Int64), smem.allocate_array(Int32, 2)
        rank = arch.block_idx_in_cluster()
        with arch.elect_one():
            arch.mbarrier_init(barrier, 1)
            ranks[1] = 10 + rank
        arch.mbarrier_init_fence()
        arch.cluster_arrive()
        arch.cluster_wait()
        arrive_once(barrier, 1 - rank)
        arch.mbarrier_wait(barrier, 2)
        row = out[arch.block_idx()[0], None]
        with arch.elect_one():
            row[0] = (arch.map_dsmem_ptr(ranks, 1 - rank) + 1).load()
            row[1], row[2] = arch.cluster_idx()[0], arch.cluster_dim()[0]
            row[3], row[4] = arch.block_in_cluster_idx()[0], arch.block_in_cluster_dim()[0]
        pipeline.agent_sync(Agent.ThreadBlockCluster)

    out = np.zeros((4, 5), np.int32)
    launch_cluster(kernel, out, (2, 1))
    assert out.tolist() == [[11 - i % 2, i // 2, 2, i % 2, 2] for i in range(4)]


def test_fences_groups_and_registers_become_their_instructions():
    @cute.kernel
    def kernel(out):
        if arch.warp_idx() < 4:
            arch.setmaxregister_decrease(40)
        else:
            arch.setmaxregister_increase(216)
        arch.fence_proxy("async.shared", space="cluster")
        arch.fence_proxy("async.global")
        arch.fence_view_async_shared()
        arch.fence_acq_rel_cluster()
        stores = pipeline.PipelineTmaStore.create(num_stages=4, producer_group=threads(1))
        stores.producer_commit()
        stores.producer_acquire()
        arch.cp_async_bulk_wait_group(1)

    @cute.jit
    def host(out):
        kernel(out).launch(grid=1, block=384, min_blocks_per_mp=1)

    tensor = cute.runtime.make_fake_compact_tensor(Int32, (4,))
    ptx = cute.compile(host, tensor, options="--target sm_90a --device cuda").ptx
    for text in (
        "setmaxnreg.dec.sync.aligned.u32 40",
        "setmaxnreg.inc.sync.aligned.u32 216",
        "fence.proxy.async.shared::cluster",
        "fence.proxy.async.global",
        "fence.proxy.async.shared::cta",
        "fence.acq_rel.cluster",
        "cp.async.bulk.commit_group",
        "cp.async.bulk.wait_group.read 3",
        "cp.async.bulk.wait_group 1",
        "cp.async.bulk.wait_group.read 0",  # the tail that the kernel lacks
    ):
        assert text in ptx
