"""The checks of kernels/lib/overlap.mlir against enumeration, and their use by each kernel."""

import cute_mlir as cute
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

MEMORY = np.arange(4096, dtype=np.int16)  # each element holds its own place


def compile_check(call):
    source = f"""
    cute.import "lib/overlap.mlir"
    cute.func @main(%x, %y) {{
      cute.call {call}
    }}"""
    example = np.zeros((4, 4, 4), MEMORY.dtype)[::2, ::2, ::2]
    check = cute.compile(source, example, example)

    def refuses(x, y):
        try:
            check(x, y)
        except RuntimeError as error:
            if "the output 'x'" not in str(error) or "overlaps" not in str(error):
                raise
            return True
        return False

    return refuses


def view(rng, family):
    shape = rng.choice(5, 3, p=[0.02, 0.2, 0.26, 0.26, 0.26])
    if family == "dense":
        strides = np.cumprod([1, *shape[:2]])
    else:
        strides = rng.choice([0, 1, 2, 6, 12, 48] if family == "dividing" else 30, 3)
    strides, order = strides * rng.choice([-1, 1], 3), rng.permutation(3)
    start = 2048 + rng.integers(30)
    return as_strided(MEMORY[start:], shape[order], strides[order] * MEMORY.itemsize)


@pytest.mark.parametrize("family", ["dense", "dividing", "any"])
def test_exactly_the_shared_elements_are_refused(rng, family):
    apart = compile_check('@require_apart(%x, "x", %y, "y")')
    itself = compile_check('@require_no_self_overlap(%x, "x")')
    for _ in range(2000):
        x, y = view(rng, family), view(rng, family)
        for refused, shares in [
            (apart(x, y), np.intersect1d(x, y).size > 0),
            (itself(x, y), np.unique(x).size < x.size),
        ]:
            assert refused == shares


def test_in_place_means_the_same_view():
    refuses = compile_check('@require_apart(%x, "x", %y, "y", in_place = true)')
    x = MEMORY[:16].reshape(1, 4, 4)
    assert not refuses(x, x)
    assert not refuses(x, as_strided(x, strides=(2, 8, 2)))
    assert refuses(x, x.swapaxes(1, 2))
    assert refuses(x, MEMORY[1:17].reshape(x.shape))


def test_elements_of_different_widths_overlap_by_their_bytes(rng):
    memory, owners = np.zeros(256, np.uint8), np.arange(256)
    source = 'cute.func @main(%x, %y) { cute.assert(not(overlaps(%x, %y)), "shared") }'
    check = cute.compile(source, memory[::2], memory.view(np.int64)[::2])
    for _ in range(500):
        first, step, word, skip = (int(n) for n in rng.integers([0, 2, 0, 2], [200, 20, 20, 4]))
        x, y = np.s_[first::step], np.s_[word::skip]
        if np.intersect1d(owners[x][:3], owners.reshape(-1, 8)[y][:3]).size:
            with pytest.raises(RuntimeError, match="shared"):
                check(memory[x][:3], memory.view(np.int64)[y][:3])
        else:
            check(memory[x][:3], memory.view(np.int64)[y][:3])


def test_huge_views_that_interleave_are_told_apart():
    refuses = compile_check('@require_apart(%x, "x", %y, "y")')

    def never_read(start, stride):
        return as_strided(MEMORY[start:], (1, 1, 1 << 30), (2, 2, 2 * stride))

    assert not refuses(never_read(0, 6), never_read(1, 10))
    assert refuses(never_read(0, 6), never_read(2, 10))


SQUARE = np.zeros((128, 64), np.float16)
TOP, BOTTOM, MIDDLE, OTHER = SQUARE[:64], SQUARE[64:], SQUARE[32:96], np.zeros((64, 64), np.float16)
FOLDED = as_strided(OTHER, strides=(16, 2))


def call(kernel, *arguments):
    tensors = [cute.from_dlpack(x, assumed_align=16) for x in arguments]
    cute.compile(f"{kernel}.mlir", *tensors)(*arguments)


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("add", (TOP, TOP.T, TOP), "'c' overlaps 'b'"),
        ("add", (MIDDLE, OTHER, TOP), "'c' overlaps 'a'"),
        ("add", (TOP, TOP, FOLDED), "'c' overlaps itself"),
        ("copy", (TOP, MIDDLE), "'dst' overlaps 'src'"),
        ("transpose", (TOP, MIDDLE), "'dst' overlaps 'src'"),
        ("softmax", (MIDDLE, TOP), "'y' overlaps 'x'"),
        ("rmsnorm", (TOP, TOP[5], TOP), "'y' overlaps 'w'"),
        ("gemm_sm80", (TOP, OTHER, TOP), "'d' overlaps 'a'"),
        ("gemm_sm90", (OTHER, MIDDLE, TOP), "'d' overlaps 'b'"),
        ("operator_fma", (TOP[None], OTHER[None], MIDDLE[None]), "'d' overlaps 'a'"),
    ],
)
def test_each_kernel_refuses_an_output_that_overlaps(kernel, arguments, message):
    with pytest.raises(RuntimeError, match=f"the output {message}"):
        call(kernel, *arguments)


@pytest.mark.simulator
def test_an_output_may_be_an_input_or_lie_between_its_elements(rng):
    x = rng.integers(-9, 9, (16, 32)).astype(np.float32)
    even, odd = x[:, ::2], x[:, 1::2]
    want = even + odd
    cute.compile("add.mlir", even, odd, even)(even, odd, even)
    np.testing.assert_array_equal(even, want)
    cute.compile("transpose.mlir", even, odd)(even, odd)
    np.testing.assert_array_equal(odd, want.T)
    cute.compile("transpose.mlir", odd, odd.T)(odd, odd.T)
    np.testing.assert_array_equal(odd, want.T)
