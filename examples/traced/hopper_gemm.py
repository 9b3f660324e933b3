"""d = a * b.T on Hopper, in f16 with sums in f32, for row-major (M,K), (N,K) and (M,N).

The grid is persistent: each cluster of two blocks walks over pairs of tiles of d, one above the
other. In a block, one warp fills a ring of stages by TMA, and two warpgroups multiply. Each block
loads half of B's tile, and multicasts it. TMA clips at the edges, so nothing has a predicate.
"""

from collections.abc import Sequence
from typing import Any

from cute_mlir import cutlass
from cute_mlir.cutlass import Float16, Float32, cute, pipeline, utils
from cute_mlir.cutlass.cute import arch
from cute_mlir.cutlass.cute.nvgpu import OperandMajorMode, cpasync, warp, warpgroup

TILE = M, N, K = 128, 256, 64
STAGES, BLOCKS, WARPS = 4, 2, 8  # of the ring; of a cluster; that multiply
PIECE = (16, 64)  # what a warp stores at once
BAND = 8  # rows of pairs that are walked together, so that L2 keeps their operands
ROWS = utils.LayoutEnum.ROW_MAJOR
A_LAYOUT = utils.sm90.make_smem_layout_a(ROWS, TILE, Float16, STAGES)
B_LAYOUT = utils.sm90.make_smem_layout_b(ROWS, TILE, Float16, STAGES)
D_LAYOUT = utils.sm90.make_smem_layout_epi(Float16, ROWS, PIECE, 2 * WARPS)


def tile_at(index: Any, pairs: Sequence[cutlass.Int32]) -> tuple[Any, Any]:
    band, in_band = divmod(index, BAND * pairs[1])
    column, row = divmod(in_band, cutlass.min(BAND, pairs[0] - band * BAND))
    return (band * BAND + row) * BLOCKS + arch.block_idx_in_cluster(), column


def partition(tma: Any, shared: cute.Tensor, part: Any = 0, parts: int = 1) -> Any:
    """The stages, and the tiles of the matrix, as TMA takes them."""
    atom, matrix = tma
    tiles = cute.zipped_divide(matrix, cute.product_each(shared.shape[:2]))
    stages = cute.group_modes(shared, 0, 2)
    return atom, *cpasync.tma_partition(atom, part, cute.make_layout(parts), stages, tiles)


@cute.jit
def store_rows(
    sums: cute.Tensor, tma: Any, sD: cute.Tensor, me: Any, row: Any, column: Any
) -> None:
    """Warp `me` fills one of its two buffers while TMA reads the other."""
    atom, buffers, pieces = partition(tma, sD)
    # Within a warp, wgmma's sums lie as those of mma.sync do.
    like = cute.make_tiled_mma(warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
    fill = cute.make_tiled_copy_C(
        cute.make_copy_atom(warp.StMatrix8x8x16bOp(False, 4), Float16), like
    )
    places = fill.get_slice(arch.lane_idx()).partition_D(sD)
    halves = cute.make_rmem_tensor(places.shape[:3], Float16)
    values = cute.logical_divide(cute.coalesce(sums), cute.size(halves))
    for i in cutlass.range_constexpr(N // PIECE[1]):
        buffer, place = 2 * me + i % 2, (row * WARPS + me, column * N // PIECE[1] + i)
        halves.store(values[None, i].load().to(Float16).reshape(halves.shape))
        arch.cp_async_bulk_wait_group(1, read=True)
        arch.sync_warp()
        cute.copy(fill, halves, places[None, None, None, buffer])
        arch.fence_view_async_shared()
        arch.sync_warp()
        cute.copy(atom, buffers[None, buffer], pieces[None, place])
        arch.cp_async_bulk_commit_group()


@cute.kernel
def gemm_kernel(mma: cute.TiledMma, a: Any, b: Any, d: Any, pairs: Any, steps: Any) -> None:
    sA, sB, sD = (
        utils.SmemAllocator().allocate_tensor(Float16, layout.outer, 1024, layout.inner)
        for layout in (A_LAYOUT, B_LAYOUT, D_LAYOUT)
    )
    producer, consumer = pipeline.PipelineTmaAsync.create(
        num_stages=STAGES,
        producer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread),
        consumer_group=pipeline.CooperativeGroup(pipeline.Agent.Thread, WARPS * BLOCKS),
        tx_count=(M + N) * K * Float16.width // 8,
        cta_layout_vmnk=cute.make_layout((1, BLOCKS, 1, 1)),
    ).make_participants()
    # All that came before may overlap the end of the stream's previous kernel.
    arch.griddepcontrol_wait()
    arch.griddepcontrol_launch_dependents()
    me = arch.make_warp_uniform(arch.warp_idx()) - 4
    first, stride = arch.cluster_idx()[0], arch.cluster_dim()[0]
    if me < 0:
        arch.setmaxregister_decrease(40)
        if me == -4:
            a_atom, a_stages, a_tiles = partition(a, sA)
            b_atom, b_stages, b_tiles = partition(b, sB, arch.block_idx_in_cluster(), BLOCKS)
            for index in range(first, pairs[0] * pairs[1], stride):
                row, column = tile_at(index, pairs)
                for k in cutlass.range(steps, unroll=1):
                    stage = producer.acquire_and_advance()
                    tile, into = a_tiles[None, (row, k)], a_stages[None, stage.index]
                    cute.copy(a_atom, tile, into, tma_bar_ptr=stage.barrier)
                    tile, into = b_tiles[None, (column, k)], b_stages[None, stage.index]
                    cute.copy(b_atom, tile, into, tma_bar_ptr=stage.barrier, mcast_mask=0b11)
            producer.tail()
    else:
        arch.setmaxregister_increase(232)
        mine = mma.get_slice(me * arch.WARP_SIZE)
        rA, rB = (
            mma.make_fragment_A(mine.partition_A(sA)),
            mma.make_fragment_B(mine.partition_B(sB)),
        )
        sums = mma.make_fragment_C(mma.partition_shape_C((M, N)))
        sums.fill(0)
        for index in range(first, pairs[0] * pairs[1], stride):
            # One group of MMAs stays in flight, so a stage is released one step late.
            behind = consumer.clone()
            for k in cutlass.range(max(steps, 1), unroll=1):
                at = (None, None, None, consumer.wait_and_advance().index)
                mma.set(warpgroup.Field.ACCUMULATE, k > 0)
                warpgroup.fence()
                cute.gemm(mma, sums, rA[at], rB[at], sums)
                warpgroup.commit_group()
                warpgroup.wait_group(1)
                if k > 0:
                    behind.release()
                    behind.advance()
            row, column = tile_at(index, pairs)
            warpgroup.wait_group(0)
            behind.release()
            store_rows(sums, d, sD, me, row, column)
        arch.cp_async_bulk_wait_group(0, read=True)


@cute.jit
def hopper_gemm(a: cute.Tensor, b: cute.Tensor, d: cute.Tensor) -> None:
    (m, k), (n, _) = a.shape, b.shape
    assert b.shape == (n, k) and d.shape == (m, n) and k > 0
    major = OperandMajorMode.K
    mma = utils.sm90.make_trivial_tiled_mma(
        Float16, Float16, major, major, Float32, (2, 1, 1), (64, N)
    )
    tma, stage = cpasync.make_tiled_tma_atom, (None, None, 0)
    load, share = cpasync.CopyBulkTensorTileG2SOp(), cpasync.CopyBulkTensorTileG2SMulticastOp()
    pairs = cutlass.Int32(cute.ceil_div(m, M * BLOCKS)), cutlass.Int32(cute.ceil_div(n, N))
    clusters = min(pairs[0] * pairs[1], utils.HardwareInfo().get_max_active_clusters(BLOCKS))
    gemm_kernel(
        mma,
        tma(load, a, cute.slice_(A_LAYOUT, stage), (M, K)),
        tma(share, b, cute.slice_(B_LAYOUT, stage), (N, K), BLOCKS),
        tma(cpasync.CopyBulkTensorTileS2GOp(), d, cute.slice_(D_LAYOUT, stage), PIECE),
        pairs,
        cutlass.Int32(cute.ceil_div(k, K)),
    ).launch(grid=clusters * BLOCKS, block=384, cluster=BLOCKS, min_blocks_per_mp=1, use_pdl=True)
