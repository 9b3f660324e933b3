"""Blackwell's tensor core, pipelines and schedulers in Python kernels, on the simulator."""

import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Float16, Float32, Int32, cute, pipeline, utils
from cute_mlir.cutlass.cute import arch, nvgpu
from cute_mlir.cutlass.cute.nvgpu import OperandMajorMode, cpasync, tcgen05
from cute_mlir.cutlass.cute.nvgpu.tcgen05 import CtaGroup, Field, OperandSource
from cute_mlir.cutlass.cute.runtime import from_dlpack, make_ptr
from cute_mlir.cutlass.utils import LayoutEnum, blockscaled_layout, sm100

pytestmark = pytest.mark.simulator
long = pytest.mark.long
K_MAJOR, GMEM = OperandMajorMode.K, cute.AddressSpace.gmem


def call(host, *arrays, target="sm_100a"):
    tensors = [from_dlpack(array, assumed_align=16) for array in arrays]
    cute.compile(host, *tensors, options=f"--device cpu --check --target {target}")(*tensors)


def small(rng, *shape, order="C"):
    return np.asarray(rng.integers(-2, 3, shape), np.float16, order=order)


def threads(count=1):
    return pipeline.CooperativeGroup(pipeline.Agent.Thread, count)


def shared(dtype, layout):
    if isinstance(layout, cute.ComposedLayout):
        return utils.SmemAllocator().allocate_tensor(dtype, layout.outer, 128, layout.inner)
    return utils.SmemAllocator().allocate_tensor(dtype, layout, 128)


def parts(tma, stages, tiles, rank=0, blocks=1):
    grouped = (cute.group_modes(tensor, 0, 3) for tensor in (stages, tiles))
    return cpasync.tma_partition(tma.atom, rank, cute.make_layout(blocks), *grouped)


@dataclass
class Gemm:
    """Warps 0 to 3 store, 4 loads, 5 multiplies, and 6 of the first block asks for tiles."""

    tile: tuple
    cluster: tuple = (1, 1, 1)
    use_2cta_instrs: bool = False
    stores_by_tma: bool = True
    acc_dtype: type = Float32
    copies_blocks: bool = False  # by block_copy, in a cluster that has nothing to multicast
    c_dtype, num_c_stage, epilogue_warp_id, epilog_sync_bar_id = Float16, 2, range(4), 1

    @cute.jit
    def __call__(self, a, b, c):
        modes = (LayoutEnum.from_tensor(operand).mma_major_mode() for operand in (a, b))
        group, self.c_layout = CtaGroup(1 + self.use_2cta_instrs), LayoutEnum.from_tensor(c)
        mma = sm100.make_trivial_tiled_mma(Float16, *modes, self.acc_dtype, group, self.tile[:2])
        blocks = cute.tiled_divide(cute.make_layout(self.cluster), (mma.thr_id,))
        self.cta_tile_shape_mnk = mine = (self.tile[0] // group, *self.tile[1:])
        same = self.tile, mma, blocks.shape
        op = sm100.cluster_shape_to_tma_atom_A(self.cluster, mma.thr_id)
        layout = sm100.make_smem_layout_a(mma, self.tile, Float16, 2)
        tma_a = nvgpu.make_tiled_tma_atom_A(op, a, layout, *same)
        op = sm100.cluster_shape_to_tma_atom_B(self.cluster, mma.thr_id)
        layout = sm100.make_smem_layout_b(mma, self.tile, Float16, 2)
        tma_b = nvgpu.make_tiled_tma_atom_B(op, b, layout, *same)
        piece = sm100.compute_epilogue_tile_shape(mine, group == 2, self.c_layout, Float16)
        layout = sm100.make_smem_layout_epi(Float16, self.c_layout, piece, self.num_c_stage)
        tma_c = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileS2GOp(), c, layout, piece)
        tiles = (*cute.ceil_div(c.shape, mine[:2]), 1)
        order = utils.ClcDynamicPersistentTileSchedulerParams(tiles, self.cluster, 2, False)
        self.kernel(mma, blocks, tma_a, tma_b, tma_c, c, piece, order).launch(
            grid=order.get_grid_shape(), block=224, cluster=self.cluster
        )

    @cute.kernel
    def kernel(self, mma, blocks, tma_a, tma_b, tma_c, c, piece, order):
        warp, rank = arch.warp_idx(), arch.block_idx_in_cluster()
        pair, rows, columns, _ = cute.product_each(blocks.shape)
        v, m, n, _ = place = blocks.get_flat_coord(rank)
        sA, sB, sC = (shared(Float16, tma.smem_layout) for tma in (tma_a, tma_b, tma_c))
        ring = {"producer_group": threads(), "cta_layout_vmnk": blocks}
        loaded, operands = pipeline.PipelineTmaUmma.create(
            num_stages=2,
            consumer_group=threads(rows + columns - 1),
            tx_count=pair * (cute.size(sA) + cute.size(sB)),  # half the stages, of two bytes
            **ring,
        ).make_participants()
        sums = pipeline.PipelineUmmaAsync.create(
            num_stages=2, consumer_group=threads(4 * pair), **ring
        )
        asker, answers = pipeline.PipelineClcFetchAsync.create(
            num_stages=1, consumer_group=threads(224 * cute.size(blocks)), tx_count=16, **ring
        ).make_participants()
        tmem = utils.TmemAllocator(None, pipeline.NamedBarrier(2, 224), is_two_cta=pair == 2)
        stages = mma.make_fragment_C((*mma.partition_shape_C(self.tile[:2]), 2))
        tmem.allocate(utils.get_num_tmem_alloc_cols(stages))
        tmem.wait_for_alloc()
        stages = cute.make_tensor(tmem.retrieve_ptr(self.acc_dtype), stages.layout)

        def tiles(tensor, modes):
            return cute.local_tile(tensor, cute.select(self.tile, modes), (None, None))

        mine = mma.get_slice(v)
        gA, gB = (
            mine.partition_A(tiles(tma_a[1], [0, 2])),
            mine.partition_B(tiles(tma_b[1], [1, 2])),
        )
        to_a, from_a = parts(tma_a, sA, gA, n, columns)
        to_b, from_b = parts(tma_b, sB, gB, m, rows)
        if cutlass.const_expr(self.copies_blocks):
            to_a, from_a, to_b, from_b = (cute.group_modes(x, 0, 3) for x in (sA, gA, sB, gB))
        gC = mine.partition_C(tiles(tma_c[1] if self.stores_by_tma else c, [0, 1]))
        places = mine.partition_C(tiles(cute.make_identity_tensor(c.shape), [0, 1]))
        mask_b, mask_a = (cpasync.create_tma_multicast_mask(blocks, place, i) for i in (1, 2))
        stores = pipeline.PipelineTmaStore.create(num_stages=2, producer_group=threads(128))
        summed = sums.make_producer()
        read = pipeline.make_pipeline_state(pipeline.PipelineUserType.Consumer, 2)
        answer = utils.SmemAllocator().allocate(16, 16)
        scheduler = utils.ClcDynamicPersistentTileScheduler.create(
            order, arch.block_idx(), arch.grid_dim(), answer
        )
        work = scheduler.initial_work_tile_info()
        while work.is_valid_tile:
            row, column = tile = work.tile_idx[0] // pair, work.tile_idx[1]
            if warp == 4:
                for k in range(cute.size(from_a, [2])):
                    stage = loaded.acquire_and_advance()
                    for tma, src, dst, mask in (
                        (tma_a, from_a[None, row, k], to_a[None, stage.index], mask_a),
                        (tma_b, from_b[None, column, k], to_b[None, stage.index], mask_b),
                    ):
                        full = {"tma_bar_ptr": stage.barrier}
                        if cutlass.const_expr(self.copies_blocks):
                            hint = {"use_2cta_mma_inst": pair == 2}
                            utils.block_copy(tma.atom, src, dst, tma_multicast=hint, **full)
                        else:
                            cute.copy(tma.atom, src, dst, mcast_mask=mask, **full)
            elif warp == 5 and v == 0:
                target = summed.acquire_and_advance()
                total = stages[None, None, None, target.index]
                for k in range(cute.size(from_a, [2])):
                    stage = operands.wait_and_advance()
                    a, b = (tensor[None, None, None, stage.index] for tensor in (sA, sB))
                    mma.set(Field.ACCUMULATE, k > 0)
                    cute.gemm(mma, total, mma.make_fragment_A(a), mma.make_fragment_B(b), total)
                    stage.release()
                target.commit()
            elif warp == 6 and rank == 0:
                scheduler.advance_to_next_work(asker.acquire_and_advance().barrier)
            elif warp < 4:
                t, done = arch.thread_idx()[0], scheduler.num_tiles_executed
                rest = lambda x: x + 1, tile, read, sums
                if cutlass.const_expr(self.stores_by_tma):
                    first = self, t, warp, tma_c.atom, stages, sC, gC, piece, done
                    read = utils.gemm.sm100.epilogue_tma_store(*first, *rest, stores)
                else:
                    read = utils.gemm.sm100.epilogue(self, t, stages, gC, piece, *rest, places, c)
            held = answers.wait_and_advance()
            work = scheduler.get_current_work()
            held.release()
        if warp == 4:
            loaded.tail()
        elif warp == 5:
            summed.tail()
        elif warp == 6 and rank == 0:
            asker.tail()
        arch.sync_threads()
        tmem.relinquish_alloc_permit()
        tmem.free(stages.iterator)


@pytest.mark.parametrize(
    ("gemm", "orders"),
    [
        (Gemm((128, 64, 32), (2, 2, 1), use_2cta_instrs=True), "CCC"),
        (Gemm((256, 64, 32), (2, 1, 1), use_2cta_instrs=True, copies_blocks=True), "CCC"),
        pytest.param(Gemm((64, 32, 32), stores_by_tma=False), "CFC", marks=long),
        pytest.param(Gemm((256, 32, 32), (4, 1, 1), use_2cta_instrs=True), "FFF", marks=long),
        pytest.param(Gemm((64, 32, 32), (1, 2, 1), acc_dtype=Float16), "FCC", marks=long),
    ],
)
def test_persistent_gemm(rng, gemm, orders):
    a, b = small(rng, 264, 72, order=orders[0]), small(rng, 136, 72, order=orders[1])
    c = np.full((264, 136), np.nan, np.float16, order=orders[2])
    call(gemm, a, b, c)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.T + 1)
    if shutil.which("ptxas") and gemm.cluster == (4, 1, 1):
        tensors = (from_dlpack(array, assumed_align=16) for array in (a, b, c))
        assert cute.compile(gemm, *tensors, options="--device cuda --target sm_100f").cubin


def allocated(columns):
    slot = utils.SmemAllocator().allocate(Int32)
    with cutlass.utils.tma.in_warp(0):
        arch.alloc_tmem(columns, slot)
        arch.relinquish_tmem_alloc_permit()
    arch.sync_threads()
    return arch.retrieve_tmem_ptr(Float32, 16, slot)


@cute.jit
def store_and_free(sums, d, columns):
    atom = cute.make_copy_atom(tcgen05.Ld32x32bOp(tcgen05.Repetition.x16), Float32)
    load = tcgen05.make_tmem_copy(atom, sums).get_slice(arch.thread_idx()[0])
    values = cute.make_rmem_tensor(load.partition_D(d).shape, Float32)
    cute.copy(load, load.partition_S(sums), values)
    cute.autovec_copy(values, load.partition_D(d))
    arch.sync_threads()
    if arch.warp_idx() == 0:
        arch.dealloc_tmem(sums.iterator, columns)


def test_threads_and_tma_feed_one_product(rng):
    """A goes through registers to tensor memory, and B is also read by threads."""
    tile = (128, 32, 32)

    @cute.kernel
    def kernel(mma, a, tma, d, corners):
        t, start = arch.thread_idx()[0], allocated(64)
        sB = shared(Float16, tma.smem_layout)
        loads = pipeline.PipelineTmaMultiConsumersAsync.create(
            num_stages=1,
            producer_group=threads(),
            consumer_group_umma=threads(),
            consumer_group_async=threads(128),
            tx_count=cute.size_in_bytes(Float16, tma.smem_layout),
        )
        loaded, tiles = loads.make_participants()
        stored, operands = pipeline.PipelineAsyncUmma.create(
            num_stages=1, producer_group=threads(128), consumer_group=threads()
        ).make_participants()
        sums = cute.make_tensor(start, mma.make_fragment_C(mma.partition_shape_C(tile[:2])).layout)
        gA = mma.get_slice(0).partition_A(a)
        free = cute.recast_ptr(start + tcgen05.find_tmem_tensor_col_offset(sums), dtype=Float16)
        tA = cute.make_tensor(free, mma.make_fragment_A(gA.shape).layout)
        atom = cute.make_copy_atom(tcgen05.St16x256bOp(tcgen05.Repetition(2)), Float16)
        store = tcgen05.make_tmem_copy(atom, tA).get_slice(t)
        values = cute.make_fragment_like(store.partition_S(gA))
        cute.autovec_copy(store.partition_S(gA), values)
        stage = stored.acquire_and_advance()
        cute.copy(store, values, store.partition_D(tA))
        arch.fence_view_async_tmem_store()
        stage.commit()
        if t < 32:
            dst, src = parts(tma, sB, mma.get_slice(0).partition_B(tma.tma_tensor))
            cute.copy(tma.atom, src, dst[None, 0], tma_bar_ptr=loaded.acquire_and_advance().barrier)
        held = tiles.wait()
        corners[t] = sB[0]
        loads.consumer_release(held.state, pipeline.PipelineOp.AsyncThread)
        if t < 32:
            operand = operands.wait()
            mma.set(Field.NEGATE_A, True)
            cute.gemm(mma, sums, tA, sB[None, None, None, 0], sums)
            operand.release()
            loads.consumer_release(held.state, pipeline.PipelineOp.TCGen05Mma)
            loaded.tail()
        stored.tail()
        store_and_free(sums, mma.get_slice(0).partition_C(d), 64)

    @cute.jit
    def host(a, b, d, corners):
        how = CtaGroup.ONE, OperandSource.TMEM, K_MAJOR, K_MAJOR
        mma = cute.make_tiled_mma(tcgen05.MmaF16BF16Op(Float16, Float32, (128, 32, 16), *how))
        layout = sm100.make_smem_layout_b(mma, tile, Float16, 1)
        tma = nvgpu.make_tiled_tma_atom_B(cpasync.CopyBulkTensorTileG2SOp(), b, layout, tile, mma)
        kernel(mma, a, tma, d, corners).launch(grid=1, block=128)

    a, b = small(rng, 128, 32), small(rng, 32, 32)
    d, corners = np.full((128, 32), np.nan, np.float32), np.full(128, np.nan, np.float16)
    call(host, a, b, d, corners)
    np.testing.assert_array_equal(d, -a @ b.T)
    np.testing.assert_array_equal(corners, b[0, 0])


@pytest.mark.parametrize("by_fields", [True, pytest.param(False, marks=long)])
def test_block_scales(rng, by_fields):
    """MXFP8. Scales reach the MMA as its fields, or beside its operands."""
    tile, fp8, power = (128, 32, 256), cutlass.Float8E4M3FN, cutlass.Float8E8M0FNU

    @cute.jit
    def staged(source, dtype, layout):
        tensor = shared(dtype, layout)[None, None, None, 0]
        if arch.thread_idx()[0] == 0:
            for i in range(cute.size(source)):
                tensor[i] = source[i]
        return tensor

    @cute.kernel
    def kernel(a, b, sfa, sfb, d):
        mma = sm100.make_blockscaled_trivial_tiled_mma(
            fp8, K_MAJOR, K_MAJOR, power, 32, CtaGroup.ONE, tile[:2]
        )
        mine, start = mma.get_slice(0), allocated(64)
        sA = staged(mine.partition_A(a), fp8, sm100.make_smem_layout_a(mma, tile, fp8, 1))
        sB = staged(mine.partition_B(b), fp8, sm100.make_smem_layout_b(mma, tile, fp8, 1))
        sums = cute.make_tensor(start, mma.make_fragment_C(mine.partition_C(d).shape).layout)
        fills, scales = [], []
        for source, name, column in (sfa, "sfa", 32), (sfb, "sfb", 48):
            layout = getattr(blockscaled_layout, f"make_smem_layout_{name}")(mma, tile, 32, 1)
            layout_of_all = blockscaled_layout.tile_atom_to_shape_SF((128, tile[2]), 32)
            chunks = cute.make_tensor(cute.recast_ptr(source.iterator, dtype=power), layout_of_all)
            src = staged(mine.partition_A(chunks), power, layout)
            layout = getattr(blockscaled_layout, f"make_tmem_layout_{name}")(mma, tile, 32, src)
            scales.append(cute.make_tensor(cute.recast_ptr(start + column, dtype=power), layout))
            fills.append((cute.filter_zeros(src), cute.filter_zeros(scales[-1])))
        arch.fence_view_async_shared()
        summed, results = pipeline.PipelineUmmaAsync.create(
            num_stages=1, producer_group=threads(), consumer_group=threads(128)
        ).make_participants()
        if arch.warp_idx() == 0:
            atom = cute.make_copy_atom(tcgen05.Cp4x32x128bOp(), power)
            for src, dst in fills:
                fill = tcgen05.make_s2t_copy(atom, dst).get_slice(0)
                src = tcgen05.get_s2t_smem_desc_tensor(fill, fill.partition_S(src))
                cute.copy(fill, src, fill.partition_D(dst))
            if cutlass.const_expr(by_fields):
                for k in range(cute.size(sA, [2])):
                    mma.set(Field.SFA, scales[0][None, None, k].iterator)
                    mma.set(Field.SFB, scales[1][None, None, k].iterator)
                    cute.gemm(mma, sums, sA[None, None, k], sB[None, None, k], sums)
                    mma.set(Field.ACCUMULATE, True)
            else:
                cute.gemm(mma, sums, [sA, scales[0]], [sB, scales[1]], sums)
            summed.commit()
        results.wait()
        store_and_free(sums, mine.partition_C(d), 64)

    @cute.jit
    def host(a, b, sfa, sfb, d):
        kernel(a, b, sfa, sfb, d).launch(grid=1, block=128)

    a, b = small(rng, 128, 256), small(rng, 32, 256)
    exponents = rng.integers(-2, 3, (2, 128, 8))
    chunks = (exponents + 127).astype(np.uint8).reshape(2, 4, 32, 2, 4).transpose(0, 3, 2, 1, 4)
    d = np.full((128, 32), np.nan, np.float32)
    call(host, a, b, *(chunk.flatten() for chunk in chunks), d)
    factors = np.repeat(2.0**exponents, 32, axis=2)
    np.testing.assert_array_equal(d, (a * factors[0]) @ (b * factors[1, :32]).T)


@pytest.mark.parametrize("by_fields", [True, False])
def test_block_scales_in_registers(rng, by_fields):
    """On sm_120. One instruction of each warp leaves gaps between the columns."""
    tile, fp8, power = (32, 32, 128), cutlass.Float8E4M3FN, cutlass.Float8E8M0FNU

    @cute.kernel
    def kernel(a, b, sfa, sfb, d):
        op, t = nvgpu.warp.MmaMXF8Op(fp8, Float32, power), arch.thread_idx()[0]
        mma = cute.make_tiled_mma(op, (1, 2, 1), sm100.get_permutation_mnk(tile, 32, True))
        mine, operands = mma.get_slice(t), []
        layout = blockscaled_layout.sm120_make_smem_layout_sfa(mma, tile, 32, 1)
        for name, values, bytes in ("A", a, sfa), ("B", b, sfb):
            part = getattr(mine, f"partition_{name}")(values)
            fragment = cute.make_fragment_like(part, fp8)
            fragment.store(part.load().to(fp8))
            scales = cute.make_tensor(cute.recast_ptr(bytes.iterator, dtype=power), layout)
            scales = cute.local_tile(scales[None, None, 0], (32, 128), (0, 0))
            registers = getattr(sm100, f"partition_fragment_SF{name}")(scales, mine, t)
            atom = cute.make_copy_atom(nvgpu.CopyUniversalOp(), power)
            owners = getattr(sm100, f"get_layoutSF{name}_TV")(mma)
            load = cute.make_tiled_copy(atom, owners, (32, 32)).get_slice(t)
            cute.copy(
                load, *map(cute.filter_zeros, (load.partition_S(scales), load.retile(registers)))
            )
            operands.append([fragment, registers])
        sums = mma.make_fragment_C(mine.partition_C(d))
        sums.fill(0)
        if cutlass.const_expr(by_fields):
            (rA, rSFA), (rB, rSFB), one = *operands, cute.make_mma_atom(op)
            for m, n, k in np.ndindex(2, 2, 4):
                one.set(nvgpu.warp.mma.Field.SFA, rSFA[None, m, k].iterator)
                one.set(nvgpu.warp.mma.Field.SFB, rSFB[None, n, k].iterator)
                cute.gemm(one, sums[None, m, n], rA[None, m, k], rB[None, n, k], sums[None, m, n])
        else:
            cute.gemm(mma, sums, *operands, sums)
        atom = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Float32, num_bits_per_copy=64)
        piece = cute.make_tiled_copy_C_atom(
            sm100.sm120_get_smem_store_op(LayoutEnum.ROW_MAJOR, Float16, Float32), mma
        )
        store = cute.make_tiled_copy_S(atom, piece).get_slice(t)
        cute.copy(store, store.retile(sums), store.partition_D(d))

    @cute.jit
    def host(a, b, sfa, sfb, d):
        kernel(a, b, sfa, sfb, d).launch(block=64)

    a, b, exponents = small(rng, 32, 128), small(rng, 32, 128), rng.integers(-2, 3, (2, 32, 16))
    d = np.full((32, 32), np.nan, np.float32)
    call(host, a, b, *(exponents + 127).astype(np.uint8).reshape(2, 512), d, target="sm_120a")
    factors = np.repeat(2.0 ** exponents[..., :4], 32, axis=2)
    np.testing.assert_array_equal(d, (a * factors[0]) @ (b * factors[1]).T)


@pytest.mark.parametrize(("preferred", "blocks"), [((2, 2, 1), 4), ((4, 4, 1), 2)])
def test_a_kernel_knows_which_of_two_clusters_it_got(preferred, blocks):
    @cute.kernel
    def kernel(out):
        x, y, _ = arch.block_idx()
        if arch.block_in_cluster_dim()[1] > 1:
            utils.SmemAllocator().allocate(200_000)
            out[x, y] = arch.cluster_size()
        else:
            utils.SmemAllocator().allocate(200_000)
            out[x, y] = arch.cluster_size()
        assert arch.block_idx_in_cluster() == x % 2 + 2 * (y % (blocks // 2))

    @cute.jit
    def host(out):
        kernel(out).launch(
            grid=(4, 4), cluster=preferred, fallback_cluster=(2, 1), smem_merge_branch_allocs=True
        )

    out = np.zeros((4, 4), np.int32)
    call(host, out)
    np.testing.assert_array_equal(out, blocks)


@pytest.mark.parametrize("reads", [False, True])
def test_a_commit_after_a_grid_wait_orders_stores_but_no_loads(reads):
    @cute.kernel
    def kernel(x):
        done, t = utils.SmemAllocator().allocate_array(cutlass.Int64, 1), arch.thread_idx()[0]
        if t == 0:
            arch.mbarrier_init(done, 1)
        arch.sync_threads()
        if t == 32:
            arch.griddepcontrol_wait()
            tcgen05.commit(done)
        elif t == 0:
            arch.mbarrier_wait(done, 0)
            x[0] = x[0] + 1 if cutlass.const_expr(reads) else 1

    @cute.jit
    def host(x):
        kernel(x).launch(grid=1, block=64, use_pdl=True)

    x = np.zeros(4, np.int32)
    if reads:
        with pytest.raises(RuntimeError, match=r"this reads .* before any grid_wait"):
            call(host, x)
    else:
        call(host, x)
        assert x[0] == 1


def test_a_store_to_another_block_counts_at_its_barrier():
    @cute.kernel
    def kernel(out):
        rank, smem = arch.block_idx_in_cluster(), utils.SmemAllocator()
        barrier, box = smem.allocate(cutlass.Int64), smem.allocate_tensor(Float32, 2)
        arch.mbarrier_init(barrier, 1)
        pipeline.pipeline_init_arrive()
        pipeline.pipeline_init_wait()
        arch.mbarrier_arrive_and_expect_tx(barrier, 8)
        mine = cute.make_rmem_tensor(2, Float32)
        mine[0], mine[1] = rank + 10, rank + 20
        there, counter = (arch.map_dsmem_ptr(p, rank ^ 1) for p in (box.iterator, barrier))
        atom = cute.make_copy_atom(cpasync.CopyDsmemStoreOp(), Float32)
        cute.copy(atom, mine, cute.make_tensor(there, 2), mbar_ptr=counter)
        arch.mbarrier_wait(barrier, 0)
        cute.autovec_copy(box, out[rank, None])
        pipeline.agent_sync(pipeline.Agent.ThreadBlockCluster)

    @cute.jit
    def host(out):
        kernel(out).launch(grid=2, cluster=2)

    out = np.zeros((2, 2), np.float32)
    call(host, out)
    np.testing.assert_array_equal(out, [[11, 21], [10, 20]])


def test_the_largest_float_of_a_warp_and_of_memory(rng):
    @cute.kernel
    def kernel(x, out):
        t = arch.thread_idx()[0]
        arch.atomic_fmax(out.iterator, arch.warp_redux_sync(x[t], "fmax", abs=True))
        arch.atomic_fmax(out.iterator + 1, arch.warp_redux_sync(x[t], "fmin", nan=True))

    @cute.jit
    def host(x, out):
        kernel(x, out).launch(block=64)

    x, out = rng.normal(size=64).astype(np.float32), np.full(2, -np.inf, np.float32)
    call(host, x, out)
    np.testing.assert_array_equal(out, [abs(x).max(), x.reshape(2, 32).min(1).max()])


def test_host_code_reaches_its_own_memory_under_the_name_gmem():
    @cute.jit
    def reverse(source, target):
        for i in range(4):
            cute.make_tensor(target, 4)[i] = cute.make_tensor(source, 4)[3 - i]

    x, y = np.arange(4, dtype=np.int32), np.zeros(4, np.int32)
    reverse(*(make_ptr(Int32, array.ctypes.data, GMEM, 4) for array in (x, y)))
    np.testing.assert_array_equal(y, x[::-1])
    with pytest.raises(RuntimeError, match="host code cannot read or write gmem"):
        cute.compile(reverse, *[make_ptr(Int32, 0, GMEM)] * 2, options="--target sm_100a")


def test_what_programs_read_to_write_their_own_instructions():
    seen = []

    @cute.kernel
    def kernel():
        mma = mma_of(64)
        sB = shared(Float16, sm100.make_smem_layout_b(mma, (128, 64, 64), Float16, 2))
        descriptors = mma.make_fragment_B(sB)
        seen.extend([descriptors.layout((0, 0, 1, 1)), descriptors[None, 0, None, 1].shape])
        seen.append(sB.iterator.alignment)  # which the swizzle keeps
        atom = cute.make_copy_atom(tcgen05.Ld32x32bOp(tcgen05.Repetition.x4), Float32)
        cells = cute.make_layout(((32, 4), (4, 32)), stride=((0, 32), (128, 1)))
        copy = cute.make_tiled_copy(atom, cells, (128, 4))
        seen.append(copy.get_slice(70).partition_D(cute.make_identity_tensor((128, 8)))[3, 0, 1])

    @cute.jit
    def host():
        kernel().launch(block=128)

    cute.compile(host, options="--device cpu --target sm_100a")
    assert seen == [(32 + 64 * 128) // 16, (1, 4), 16, (70, 7)]


def mma_of(n, dtype=Float16):
    return sm100.make_trivial_tiled_mma(dtype, K_MAJOR, K_MAJOR, Float32, CtaGroup.ONE, (128, n))


def sums_of(n, stages):
    return mma_of(n).make_fragment_C(((128, n), 1, 1, stages))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: mma_of(260), "256"),
        (lambda: mma_of(64, Int32), "a tcgen05 MMA of Int32 and Int32"),
        (lambda: sums_of(256, 3), "512 columns.*fewer stages"),
        (lambda: utils.get_num_tmem_alloc_cols([sums_of(192, 1)] * 3), "need 576 columns"),
        (lambda: mma_of(64).set(Field.SFA, 0), "MmaF16BF16Op has no field Field.SFA"),
        (lambda: arch.get_max_tmem_alloc_cols("sm_120"), "'sm_120' has no tensor memory"),
        (lambda: tcgen05.MmaTF32Op((64, 8, 8), 1, "smem", K_MAJOR, K_MAJOR), "a tcgen05.CtaGroup"),
        (lambda: tcgen05.Cp4x256bOp(), "does not support '.*Cp4x256bOp'"),
    ],
)
def test_mistakes(mistake, message):
    @cute.jit
    def host():
        mistake()

    with pytest.raises(cutlass.DSLRuntimeError, match=message):
        cute.compile(host, options="--target sm_100a")
