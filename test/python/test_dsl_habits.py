"""What programs for the CuTe DSL count on, although its manual does not promise it."""

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Float32, Int32, cute, utils
from dsl_runs import launch
from harness import DEVICE

needs_reports = pytest.mark.skipif(DEVICE != "cpu", reason="a failed check ends a GPU's context")


def overrunning(use):
    @cute.kernel
    def kernel(out):
        pair = cute.make_rmem_tensor(2, Int32)
        pair.fill(7)
        for i in cutlass.range(4, unroll_full=True):
            use(out, i, pair[i])

    return kernel


def assign(out, i, value):
    out[i] = value


def test_an_assignment_between_two_missing_elements_is_left_out():
    memory = np.zeros(2, np.int32)
    with pytest.warns(UserWarning, match="an assignment is left out"):
        launch(overrunning(assign), memory)
    assert list(memory) == [7, 7]


@pytest.mark.parametrize(
    "use",
    [
        lambda out, i, value: assign(out, 0, value),
        lambda out, i, value: assign(out, i, value + 1),
        lambda out, i, value: Float32(value),
        lambda out, i, value: None,
    ],
)
def test_any_other_read_past_registers_is_an_error(use):
    with pytest.raises(cutlass.DSLRuntimeError, match=r"index [23] is outside a mode of extent 2"):
        launch(overrunning(use), np.zeros(2, np.int32))


@cute.kernel
def number_from_the_second_tile(out):
    thread, _, _ = cute.arch.thread_idx()
    cute.local_tile(out, (4,), (1,))[thread] = thread + 1


def test_a_tile_of_a_vector_goes_on():
    out = np.zeros(10, np.int32)
    launch(number_from_the_second_tile, out, threads=6)
    assert list(out) == [0, 0, 0, 0, 1, 2, 3, 4, 5, 6]


@needs_reports
def test_a_tile_of_a_vector_ends_with_it():
    with pytest.raises(RuntimeError, match="the index 6 is outside a mode of extent 6"):
        launch(number_from_the_second_tile, np.zeros(10, np.int32), threads=7)


@pytest.mark.parametrize("mode", [0, 1])
def test_a_slice_of_a_swizzled_layout_has_plain_strides(mode):
    @cute.kernel
    def kernel(out):
        thread, _, _ = cute.arch.thread_idx()
        start = utils.SmemAllocator().allocate_array(Int32, 16 * 32)
        rows = cute.make_layout((16, 32), stride=(32, 1))
        whole = cute.make_tensor(
            start, cute.make_composed_layout(cute.make_swizzle(3, 2, 3), 0, rows)
        )
        part = whole[(thread, None) if mode else (None, thread)]
        assert isinstance(whole.layout, cute.ComposedLayout)
        assert isinstance(part.layout, cute.Layout)
        for i in range(16):
            out[thread, i] = (part.iterator.toint() - start.toint()) // 4 + part.layout(i)

    out = np.zeros((16, 16), np.int32)
    launch(kernel, out, threads=16)
    thread, i = np.indices(out.shape)
    offset = 32 * thread + i if mode else 32 * i + thread
    assert (out == offset ^ (offset >> 3 & 0b11100)).all()


def test_a_pointers_type_shows_its_swizzle():
    @cute.kernel
    def kernel(out):
        tile = utils.SmemAllocator().allocate_tensor(Int32, 256, 1024, cute.make_swizzle(2, 4, 3))
        swizzle = tile.iterator.type.swizzle_type
        out[0], out[1], out[2] = swizzle.num_bits, swizzle.num_base, swizzle.num_shift

    out = np.zeros(3, np.int32)
    launch(kernel, out)
    assert list(out) == [2, 4, 3]


def test_only_a_fast_function_rounds_its_operand_once():
    @cute.kernel
    def kernel(x, out):
        a, c = x[0], x[1]
        vector = cute.full(2, a, Float32)
        out[0] = cute.math.sqrt(a * a - c)
        out[1] = cute.math.sqrt(a * a - c, fastmath=True)
        out[2] = cute.math.sqrt(-c + vector * a, fastmath=True)[1]
        out[3] = cute.math.sqrt(-c - a * -a, fastmath=True)

    # The square is c + 2^-26, which rounds to c.
    x, out = np.float32([1 + 2**-13, 1 + 2**-12]), np.ones(4, np.float32)
    launch(kernel, x, out)
    np.testing.assert_allclose(out, [0, 2**-13, 2**-13, 2**-13], rtol=1e-6)


def test_a_scheduler_of_one_tile_leaves_no_loop():
    class Tile:
        def __init__(self, is_valid):
            self.is_valid = cutlass.Boolean(is_valid)

    @cute.kernel
    def kernel(out):
        tile, rounds = Tile(out[0] == 0), 0
        while tile.is_valid:
            cute.arch.sync_threads()
            tile, rounds = Tile(False), rounds + 1
        else:
            out[1] = 10 + rounds

    @cute.jit
    def host(out):
        kernel(out).launch()

    for first in (0, 1):
        out = np.int32([first, 0])
        launch(kernel, out)
        assert out[1] == 11 - first
    fake = cute.runtime.make_fake_compact_tensor(Int32, (2,))
    assert cute.compile(host, fake, options="--device cuda --target sm_90a").ptx.count("bra") == 1
