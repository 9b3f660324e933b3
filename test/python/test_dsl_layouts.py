"""Layouts and tuples of cute_mlir.cutlass, in plain Python and with run-time leaves."""

import itertools

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import DSLRuntimeError, Int32, cute
from dsl_runs import on_host

L = cute.make_layout
MATRIX = L((8, 6), stride=(6, 1))
NESTED = L((4, (2, 3)), stride=(6, (1, 2)))
SWIZZLED = cute.make_composed_layout(cute.make_swizzle(2, 0, 2), 0, L((4, 4), stride=(4, 1)))

RESULTS = {
    "make_ordered_layout((2, 3, 4), order=(2, 0, 1))": "(2,3,4):(12,1,3)",
    "make_identity_layout((2, 3))": "(2,3):(1@0,1@1)",
    "make_layout((2, 3), stride=(4 * E(1), E(0)))": "(2,3):(4@1,1@0)",
    "make_layout_like(L((2, 3), stride=(50, 7)))": "(2,3):(3,1)",
    "make_fragment_like(L((2, 3, 4), stride=(0, 40, 1)))": "(2,3,4):(0,4,1)",
    "size(NESTED, mode=[1])": "6",
    "size(((2, 3), 4), mode=[0])": "6",
    "cosize(L((4, 3), stride=(1, 10)))": "24",
    "size_in_bytes(cutlass.Float16, SWIZZLED)": "32",
    "size_in_bytes(cutlass.Int4, L(3))": "2",
    "(rank(NESTED), rank(NESTED, [1]), rank(5), depth(NESTED), depth(SWIZZLED))": "(2, 2, 1, 2, 1)",
    "shape((L(4), (2, NESTED)))": "(4, (2, (4, (2, 3))))",
    "get(NESTED, mode=[1, 0])": "2:1",
    "(NESTED[-1], list(MATRIX))": "((2,3):(1,2), [8:6, 6:1])",
    "select(MATRIX, mode=[1, 0])": "(6,8):(1,6)",
    "select(('a', 'b', None), [2, 0])": "(None, 'a')",
    "group_modes(L((2, 3, 4)), 1)": "(2,(3,4)):(1,(2,6))",
    "group_modes((2, 3, 4), 0, -1)": "((2, 3), 4)",
    "(flatten(NESTED), flatten((1, (2, (3,)))))": "((4,2,3):(6,1,2), (1, 2, 3))",
    "unflatten([1, 2, 3], (0, (0, 0)))": "(1, (2, 3))",
    "append(MATRIX, L(2, stride=48))": "(8,6,2):(6,1,48)",
    "prepend((2, 3), 1, up_to_rank=4)": "(1, 1, 2, 3)",
    "append_ones(L(4), up_to_rank=3)": "(4,1,1):(1,0,0)",
    "repeat_like(None, NESTED)": "(None, (None, None))",
    "(is_congruent(NESTED, (1, (1, 1))), is_weakly_congruent((1, 1), NESTED))": "(True, True)",
    "(product((2, (3, 4))), product_each((2, (3, 4))))": "(24, (2, 12))",
    "(ceil_div((100, 70), (32, 32)), round_up((5, 9), (4,)))": "((4, 3), (8, 9))",
    "(elem_less((1, (2, 3)), (2, (3, 4))), elem_less((1, 5), (2, 5)))": "(True, False)",
    "shape_div((4, 6), 8)": "(1, 3)",
    "(slice_(NESTED, (None, (1, None))), slice_((2, 3, 4), (None, 0, None)))": (
        "((4,3):(6,2), (2, 4))"
    ),
    "dice(L((2, 3, 4)), (1, None, 1))": "(2,4):(1,6)",
    "(crd2idx((1, 2), MATRIX), crd2idx((1, 2), (8, 6)), idx2crd(17, (8, 6)))": "(8, 17, (1, 2))",
    "coalesce(L((2, (3, 4))), target_profile=(1, 1))": "(2,12):(1,2)",
    "composition(MATRIX, (None, L(3, stride=2)))": "(8,3):(6,2)",
    "complement(L(4, stride=2), 24)": "(2,3):(1,8)",
    "(left_inverse(MATRIX), right_inverse(MATRIX))": "((6,8):(8,1), (6,8):(8,1))",
    "logical_divide(MATRIX, (None, 2))": "(8,(2,3)):(6,(1,2))",
    "zipped_divide(MATRIX, tiler=(4, 2))": "((4,2),(2,3)):((6,1),(24,2))",
    "tiled_divide(MATRIX, (4, 2))": "((4,2),2,3):((6,1),24,2)",
    "flat_divide(MATRIX, (4, 2))": "(4,2,2,3):(6,1,24,2)",
    "tiled_product(L(2), L((3, 4)))": "(2,3,4):(1,2,6)",
    "tile_to_shape(SWIZZLED, (4, 8), (0, 1))": "S<2,0,2> o 0 o ((4,1),(4,2)):((4,0),(1,16))",
    "recast_layout(32, 8, L((32, 4), stride=(1, 64)))": "(8,4):(1,16)",
    "filter_zeros(L((4, 2), stride=(0, 1)))": "(1,2):(0,1)",
    "filter(L((4, 2, 3), stride=(0, 1, 2)))": "6:1",
    "max_common_vector(L((4, 8)), L((4, 8), stride=(1, 16)))": "4",
    "(L((16, 4), stride=(1, 24)).max_alignment, SWIZZLED.max_alignment)": "(8, 1)",
    "(SWIZZLED.inner, SWIZZLED.offset, SWIZZLED.outer, SWIZZLED.inner.num_shift)": (
        "(S<2,0,2>, 0, (4,4):(4,1), 2)"
    ),
    "make_layout_tv(L((2, 4), stride=(4, 1)), L((1, 2)))": "((2, 8), ((4,2),2):((4,1),2))",
    "(MATRIX == L((8, 6), stride=(6, 1)), MATRIX != NESTED, MATRIX == 3)": "(True, True, False)",
}


@pytest.mark.parametrize("expression", RESULTS)
def test_algebra_needs_no_jit_function(expression):
    assert str(eval(expression, {**vars(cute), **globals()})) == RESULTS[expression]


def test_a_layout_finds_the_coordinate_of_each_offset():
    for coord in itertools.product(range(4), range(6)):
        assert NESTED.get_flat_coord(NESTED(coord)) == coord
        assert NESTED(NESTED.get_hier_coord(NESTED(coord))) == NESTED(coord)


def test_run_time_leaves_keep_their_divisors_and_values():
    seen = []

    @cute.jit
    def main(out):
        layout = L((cute.assume(Int32(out[0]), divby=4), 3))
        tiles = cute.zipped_divide(layout, (2, 1))
        seen.extend([str(layout), cute.is_static(layout), cute.is_static(tiles.shape[0])])
        out[0], out[1] = cute.size(tiles, [1]), tiles(((1, 0), (3, 2)))
        out[2] = layout.get_hier_coord(29)[1]

    out = np.array([12, 0, 0], np.int32)
    on_host(main, out)
    assert seen == ["(?{div=4},3):(1,?{div=4})", False, True]
    assert out.tolist() == [18, 1 + 3 * 2 + 2 * 12, 2]


def test_a_function_as_the_inner_part_is_traced_at_each_use():
    @cute.jit
    def main(table, out):
        gather = cute.make_composed_layout(lambda i: table[i], 1, L((2, 3)))
        column = cute.slice_(cute.logical_divide(gather, (2, 1)), (None, (0, 2)))
        for i in range(cute.size(gather)):
            out[i] = gather(i)
        out[6] = column(1)

    table, out = np.arange(7, dtype=np.int32) ** 2, np.zeros(7, np.int32)
    on_host(main, table, out)
    assert out.tolist() == [1, 4, 9, 16, 25, 36, 36]


@pytest.mark.parametrize(
    ("attempt", "error", "text"),
    [
        (lambda: cute.composition(L((4, 8), (1, 10)), L(4, 3)), DSLRuntimeError, "cannot compose"),
        (lambda: cute.get((1, 2), [2]), DSLRuntimeError, r"\(1, 2\) has no mode 2"),
        (lambda: cute.cosize(cute.make_composed_layout(abs, 0, L(4))), DSLRuntimeError, "function"),
        (lambda: cute.nvgpu.tcgen06, AttributeError, "cute-mlir has no .*nvgpu.tcgen06"),
        (lambda: cutlass.Float6E2M3FN(1), DSLRuntimeError, "does not support the type"),
        (lambda: cutlass.dtype("Float17"), TypeError, "no numeric type 'Float17'"),
    ],
)
def test_bad_input_names_its_cause(attempt, error, text):
    with pytest.raises(error, match=text):
        attempt()
