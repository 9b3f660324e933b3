"""Shared memory, copies, MMAs and single instructions of cute_mlir.cutlass, against NumPy."""

import runpy

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import DSLRuntimeError, Float16, Float32, Int32, cute, pipeline, utils
from cute_mlir.cutlass._mlir.dialects import llvm
from cute_mlir.cutlass.cute import arch, nvgpu
from cute_mlir.cutlass.cutlass_dsl import T
from dsl_runs import call, launch
from harness import ROOT

L = cute.make_layout
UNIVERSAL = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Float32, num_bits_per_copy=128)


@cute.struct
class Pair:
    flag: cutlass.Int8
    weight: "cutlass.Float64"


@cute.struct
class Storage:
    count: Int32
    pair: Pair
    values: cute.struct.Align[cute.struct.MemRange[Float16, 5], 64]


def test_a_struct_is_laid_out_as_c_would():
    @cute.kernel
    def kernel(out):
        smem = utils.SmemAllocator()
        first = smem.allocate(3)
        storage = smem.allocate(Storage)
        last = smem.allocate_array(Int32, 2)
        assert (first.alignment, last.alignment) == (1024, 64)
        places = storage.count.ptr, storage.pair.weight.ptr, storage.values.data_ptr(), last
        for i, place in enumerate(places):
            out[i] = place.toint() - first.toint()
        storage.pair.weight = 2.5
        storage.values[4] = 3
        out[4] = storage.pair.weight.load() * storage.values.get_tensor(L((5,)))[4] * 2
        out[5] = arch.dynamic_smem_size()

    out = np.zeros(6, np.int32)
    launch(kernel, out)
    assert (Pair.size_in_bytes(), Storage.size_in_bytes(), Storage.__alignof__()) == (16, 128, 64)
    assert out.tolist() == [64, 80, 128, 192, 15, 200]
    assert utils.get_smem_capacity_in_bytes("sm_80") == 163 * 1024


def test_a_composed_layout_swizzles_offsets_and_a_pointer_addresses():
    swizzled = cute.make_composed_layout(cute.make_swizzle(2, 0, 2), 0, L((4, 4), stride=(4, 1)))

    @cute.kernel
    def kernel(x, out):
        smem = utils.SmemAllocator()
        by_address = smem.allocate_tensor(Int32, swizzled.outer, swizzle=cute.make_swizzle(2, 2, 2))
        smem.allocate(Int32)
        by_offset = smem.allocate_tensor(Int32, swizzled)
        assert by_offset.layout == swizzled and by_offset.iterator.alignment == 4
        for i, tensor in enumerate((by_address, by_offset)):
            cute.autovec_copy(x, tensor)
            out[i, None] = cute.make_tensor(cute.recast_ptr(tensor.iterator), 16).load()

    out = np.zeros((2, 16), np.int32)
    launch(kernel, np.arange(16, dtype=np.int32).reshape(4, 4), out)
    assert out.tolist() == [[i ^ (i >> 2) for i in range(16)]] * 2


def test_an_asynchronous_copy_writes_zeros_outside_its_predicate():
    @cute.kernel
    def kernel(x, out):
        thread, _, _ = arch.thread_idx()
        atom = cute.make_copy_atom(nvgpu.cpasync.CopyG2SOp(), Float32, num_bits_per_copy=64)
        mine = cute.make_tiled_copy_tv(atom, L((4, 2), stride=(2, 1)), L((1, 4))).get_slice(thread)
        shared = utils.SmemAllocator().allocate_tensor(Float32, L((8, 8), stride=(8, 1)))
        places = mine.partition_S(cute.make_identity_tensor((8, 8)))
        assert places.shape == ((2, 2), 2, 1)
        inside = cute.make_rmem_tensor((2, 2, 1), cutlass.Boolean)
        for i in cutlass.range_constexpr(4):
            inside[i] = cute.elem_less(places[2 * i], (7, 6))
        source = mine.partition_S(cute.local_tile(x, (8, 8), (0, 0)))
        cute.copy(mine, source, mine.partition_D(shared), pred=inside)
        arch.cp_async_commit_group()
        arch.cp_async_wait_group(0)
        pipeline.sync()
        priority = nvgpu.CacheEvictionPriority.NO_ALLOCATE
        cute.autovec_copy(shared[thread, None], out[thread, None], l1c_evict_priority=priority)

    x, out = np.arange(42, dtype=np.float32).reshape(7, 6), np.ones((8, 8), np.float32)
    launch(kernel, x, out, threads=8)
    np.testing.assert_array_equal(out, np.pad(x, ((0, 1), (0, 2))))


def test_a_block_may_have_more_threads_than_its_copy():
    @cute.kernel
    def kernel(x, out):
        thread, _, _ = arch.thread_idx()
        mine = cute.make_tiled_copy(UNIVERSAL, L((2, 4), stride=(4, 1)), (L(8),)).get_slice(thread)
        source, target = mine.partition_S(x), mine.partition_D(out)
        if thread < cute.size(mine):
            cute.copy(mine, source, target)

    x, out = np.arange(16, dtype=np.float32), np.zeros(16, np.float32)
    launch(kernel, x, out, threads=32)
    np.testing.assert_array_equal(out, x)


def test_scalar_mmas_with_a_permutation(rng):
    @cute.kernel
    def kernel(a, b, c, d):
        thread, _, _ = arch.thread_idx()
        rows = L((2, 4), stride=(4, 1))
        mma = cute.make_tiled_mma(nvgpu.MmaUniversalOp(Float32), (2, 3, 1), (rows, None, None))
        assert cute.size(mma) == 6 and mma.thr_layout_vmnk.shape == (1, 2, 3, 1)
        mine = mma.get_slice(thread + 6)
        addend, sums = (mma.make_fragment_C(mine.partition_C(c)) for _ in range(2))
        cute.basic_copy(mine.partition_C(c), addend)
        cute.gemm(mma, sums, mine.partition_A(a), mine.partition_B(b), addend)
        mine.partition_C(d).store(sums.load() + addend.load())

    a, b, c, d = (
        rng.integers(-4, 5, shape).astype(np.float32) for shape in ((8, 5), (6, 5), (8, 6), (8, 6))
    )
    launch(kernel, a, b, c, d, threads=6)
    np.testing.assert_array_equal(d, a @ b.T + 2 * c)


def test_matrix_copies_feed_and_drain_the_tensor_cores(rng):
    @cute.kernel
    def kernel(a, b, d):
        thread, _, _ = arch.thread_idx()
        mma = cute.make_tiled_mma(nvgpu.warp.MmaF16BF16Op(Float16, Float32, (16, 8, 16)))
        mine, smem = mma.get_slice(thread), utils.SmemAllocator()
        sb = smem.allocate_tensor(Float16, L((16, 16)))
        if thread < 16:
            sb[None, thread] = b[None, thread].load()
        arch.sync_warp()
        ra, rb = mma.make_fragment_A(mine.partition_A(a)), mma.make_fragment_B(mine.partition_B(sb))
        cute.autovec_copy(mine.partition_A(a), ra)
        atom = cute.make_copy_atom(nvgpu.warp.LdMatrix8x8x16bOp(True, 2), Float16)
        loads = cute.make_tiled_copy_B(atom, mma).get_slice(thread)
        assert loads.retile(rb).shape == ((4, 1), 2, 1)
        cute.copy(atom, loads.partition_S(sb), loads.retile(rb))
        sums = mma.make_fragment_C(mma.partition_shape_C((16, 16)))
        sums.fill(0)
        cute.gemm(mma, sums, ra, rb, sums)
        plain = cute.make_copy_atom(nvgpu.CopyUniversalOp(), Float32)
        stores = cute.make_tiled_copy_S(plain, cute.make_tiled_copy_C(plain, mma)).get_slice(thread)
        cute.copy(stores, stores.retile(sums), stores.partition_D(d))

    a, b = rng.integers(-4, 5, (2, 16, 16)).astype(np.float16)
    d = np.zeros((16, 16), np.float32)
    launch(kernel, a, b, d, threads=32)
    np.testing.assert_array_equal(d, a @ b.T)


def test_the_lanes_of_a_warp():
    lane = np.arange(32)
    cases = [
        (lambda i: arch.shuffle_sync(i, 37), 5),
        (lambda i: arch.shuffle_sync(i, 1, mask_and_clamp=28 << 8 | 31), lane // 4 * 4 + 1),
        (lambda i: arch.shuffle_sync_up(i, 2), np.where(lane < 2, lane, lane - 2)),
        (lambda i: arch.shuffle_sync_down(i, 30, mask=-1), np.where(lane < 2, lane + 30, lane)),
        (lambda i: arch.shuffle_sync_bfly(Float16(i), offset=3), lane ^ 3),
        (lambda i: arch.make_warp_uniform(arch.warp_idx()) + arch.lane_idx(), lane),
        (lambda i: arch.vote_ballot_sync(i < 4), 15),
        (lambda i: arch.vote_any_sync(i == 9) + 2 * arch.vote_all_sync(i > 0), 1),
        (lambda i: arch.vote_uni_sync(i < 0) + 2 * arch.vote_uni_sync(i < 1), 1),
        (lambda i: arch.warp_reduction_sum(i, threads_in_group=2), lane // 2 * 4 + 1),
        (lambda i: arch.warp_reduction_max(Float32(i)), 31),
        (lambda i: arch.warp_redux_sync(i - 1, "umax"), -1),
        (lambda i: arch.fmax(Float32.nan, i) + arch.fmin(i, 2), lane + np.minimum(lane, 2)),
        (lambda i: arch.popc(i) + arch.clz(Int32(1)), [i.bit_count() + 31 for i in range(32)]),
        (lambda i: arch.prmt(i, 0x100, 0x6605), lane * 256 + 1),
    ]

    @cute.kernel
    def kernel(out):
        thread, _, _ = arch.thread_idx()
        for row, (function, _) in enumerate(cases):
            out[row, thread] = function(thread)

    out = np.zeros((len(cases), 32), np.int32)
    launch(kernel, out, threads=32)
    np.testing.assert_array_equal(out, [np.broadcast_to(expected, 32) for _, expected in cases])


def test_atomics_and_named_barriers():
    @cute.kernel
    def kernel(out):
        thread, _, _ = arch.thread_idx()
        counted = pipeline.NamedBarrier(barrier_id=2, num_threads=64)
        if thread >= 32:
            arch.atomic_add(out.iterator.llvm_ptr, Int32(1), sem="relaxed", scope="cta")
            arch.atomic_max(out.iterator + 1, thread)
            arch.nanosleep(10)
            counted.arrive()
        else:
            counted.arrive_and_wait()
            if thread == 0:
                arch.fence_acq_rel_gpu()
                count = arch.load(out.iterator, Int32, sem="acquire", scope="gpu")
                arch.store(out.iterator + 2, count + arch.atomic_cas(out.iterator + 1, 63, 7))

    out = np.zeros(3, np.int32)
    launch(kernel, out, threads=64)
    assert out.tolist() == [32, 7, 95]


def test_inline_ptx_follows_its_constraints():
    @cute.kernel
    def kernel(x, out):
        a, pure = x[0].ir_value(), {"asm_dialect": llvm.AsmDialect.AD_ATT}
        out[0] = llvm.inline_asm(T.i32(), [a, a], "mad.lo.s32 $0, $1, $1, ${2};", "=r,r,0", **pure)
        both = llvm.inline_asm(
            llvm.StructType.get_literal([T.bool(), T.f32()]),
            [(x[0] > 0).ir_value(), x.iterator.llvm_ptr, Int32(4).ir_value()],
            "xor.b32 $0, $2, 1; ld.global.b32 $1, [$3 + $4];",
            "=r,=f,r,l,n",
            has_side_effects=True,
        )
        llvm.inline_asm(None, [Int32(1).ir_value()], "cp.async.wait_group $0;", "n")
        out[1] = cutlass.Boolean(llvm.extractvalue(T.bool(), both, [0]))
        out[2] = llvm.bitcast(T.i32(), llvm.extractvalue(T.f32(), both, [1]))

    out = np.ones(3, np.int32)
    launch(kernel, np.array([5, 9], np.int32), out)
    assert out.tolist() == [30, 0, 9]


def test_fast_division(rng):
    @cute.kernel
    def kernel(numbers, out):
        thread, _, _ = arch.thread_idx()
        by = cute.fast_divmod_create_divisor(numbers[thread])
        by = cutlass.new_from_mlir_values(by, cutlass.extract_mlir_values(by))
        for i in range(cute.size(numbers)):
            out[thread, i, 0], out[thread, i, 1] = divmod(numbers[i] - i % 2, by)

    edges = [1, 2, 3, 7, 2**16, 2**16 + 1, 2**30, 2**30 + 1, 2**31 - 1, 2**31 - 1]
    numbers = np.array([1, *edges, *2 ** rng.uniform(0, 31, 53)], np.int32)
    out = np.zeros((64, 64, 2), np.int32)
    launch(kernel, numbers, out, threads=64)
    expected = divmod(numbers - np.arange(64) % 2, numbers[:, None])
    np.testing.assert_array_equal(out, np.stack(expected, -1))


def test_the_examples(rng):
    add, gemm = (runpy.run_path(ROOT / f"examples/traced/{n}.py")[n] for n in ("add", "mma_gemm"))
    a, b, c = rng.normal(size=(3, 3, 520)).astype(np.float32)
    call(add, a, b, c)
    np.testing.assert_array_equal(c, a + b)
    a, b = rng.integers(-2, 3, (2, 128, 256)).astype(np.float16)
    d = np.zeros((128, 128), np.float16)
    call(gemm, a, b, d)
    np.testing.assert_array_equal(d, a @ b.T)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (lambda x: cute.copy(UNIVERSAL, x[None, 0], x[None, 1]), "a 128-bit copy needs runs"),
        (lambda x: cute.copy(UNIVERSAL, x, x, mcast_mask=1), "the option 'mcast_mask' of copy"),
        (lambda x: cute.copy(x, x, x), "takes an atom or a tiled copy first"),
        (lambda x: nvgpu.warp.MmaF16BF16Op(Float32, Float32, (16, 8, 8)), "Float16 or BFloat16"),
        (lambda x: arch.shuffle_sync_bfly(1, 1, mask_and_clamp=7), "cuts a group short"),
        (lambda x: arch.load(x.iterator, Float32, cop="cv"), "the cache operator 'cv'"),
        (lambda x: utils.SmemAllocator().allocate(float), "a member is a numeric type"),
        (lambda x: llvm.inline_asm(None, [x[0]], "", "h"), "Float32 does not fit the constraint"),
        (lambda x: utils.LayoutEnum.from_tensor(x[None, 0]), "neither mode 0 nor mode 1"),
    ],
)
def test_bad_input_names_its_cause(body, text):
    with pytest.raises(DSLRuntimeError, match=text):
        launch(cute.kernel(lambda x: body(x), preprocess=False), np.zeros((4, 4), np.float32))
