"""The checks of kernels/lib/overlap.mlir, against enumeration."""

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
            if "the output 'x' overlaps" not in str(error):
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
def test_only_shared_elements_are_refused_and_with_usual_strides_all(rng, family):
    apart = compile_check('@require_apart(%x, "x", %y, "y")')
    itself = compile_check('@require_no_self_overlap(%x, "x")')
    for _ in range(2000):
        x, y = view(rng, family), view(rng, family)
        for refused, shares in [
            (apart(x, y), np.intersect1d(x, y).size > 0),
            (itself(x, y), np.unique(x).size < x.size),
        ]:
            assert refused <= shares if family == "any" else refused == shares


def test_in_place_means_the_same_view():
    refuses = compile_check('@require_apart(%x, "x", %y, "y", in_place = true)')
    x = MEMORY[:16].reshape(1, 4, 4)
    assert not refuses(x, x)
    assert not refuses(x, as_strided(x, strides=(2, 8, 2)))
    assert refuses(x, x.swapaxes(1, 2))
    assert refuses(x, MEMORY[1:17].reshape(x.shape))
