"""cute.recast of reversed tensors, against NumPy's views."""

import cute_mlir as cute
import numpy as np
import pytest

pytestmark = pytest.mark.simulator
SOURCE = "cute.func @main(%x, %y) { cute.copy(recast(%x, element_type(%y)), %y) }"


def recast(x, y):
    cute.compile(SOURCE, cute.from_dlpack(x), cute.from_dlpack(y))(x, y)
    return y


@pytest.mark.parametrize(("old", "new"), [("i1", "i4"), ("i4", "i1"), ("i2", "i8"), ("i8", "i4")])
@pytest.mark.parametrize("rows", [1, -1])
def test_a_reversed_mode_stays_reversed(rng, old, new, rows):
    memory = rng.integers(-128, 128, (3, 16), np.int8)
    want = memory.view(new)[::rows, ::-1]
    got = recast(memory.view(old)[::rows, ::-1], np.zeros(want.shape, new))
    np.testing.assert_array_equal(got, want)


def test_wider_elements_must_be_aligned():
    with pytest.raises(RuntimeError, match="must start on 4 bytes"):
        recast(np.zeros(16, np.int8)[8:0:-1], np.zeros(2, np.int32))
