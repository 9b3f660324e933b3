"""The operators whose blocks share a tile's K: stream-K, and the parts of a cluster."""

import cute_mlir as cute
import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, poisoned
from operator_runs import (
    CHECKED,
    assert_exact,
    choose,
    integers,
    multiply,
    operands,
    product,
    to_device,
)

pytestmark = pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")

STREAM, WIDE_STREAM = "sm90_128x128x64_2x1_static_stream_k", "sm90_128x256x64_1x1_static_stream_k"
PARTS, TURNED_PARTS = "sm90_64x32x128_1x1x4_static", "sm90_8x64x128_1x1x3_static"
PAIRED_PARTS = "sm90_32x64x128_2x1x2_static"
long_on_simulator = pytest.mark.long if DEVICE == "cpu" else pytest.mark.gpu

# Each block adds 1 to the steps that it computes, and hands over their count. An owner notes the
# total that it gathers, and each block its own work.
WALK = """
cute.import "lib/stream_k.mlir"

cute.kernel @kernel(%schedule, %visits, %totals, %loads) {
  cute.grid_wait
  %end = cute.while carry(%walk = @start_stream(@start_walk(%schedule))) {
    cute.yield @has_tile(%walk)
  } do {
    %span = cute.call @stream_span(%walk)
    cute.assert(gt(%span[steps], 0), "an empty span")
    cute.for %step = %span[first] + lane_idx() to %span[first] + %span[steps] step 32 {
      %before = cute.atomic(%visits, (%walk[tile], %step), 1)
    }
    %sums = cute.make_fragment(4, i32)
    cute.fill(%sums, convert(%span[steps], i32))
    cute.if %span[owns] {
      cute.call @gather_sums(%walk, %sums, 0)
    } else {
      cute.call @hand_over_sums(%walk, %sums, 0)
    }
    cute.if eq(lane_idx(), 31) {
      %before = cute.atomic(%totals, %walk[tile], where(%span[owns], %sums[3], 0))
      cute.store(%loads, block_idx(), %loads[block_idx()] + convert(%span[steps], i32))
    }
    cute.yield @follow_to_next_tile(%walk)
  }
}

cute.func @main(%visits, %totals, %loads, %room) {
  %schedule = cute.call @stream_k_schedule(@narrow(size(%totals)), size(%loads), %room,
                                           size<[1]>(%visits), 1, 128)
  cute.launch @kernel(%schedule, %visits, %totals, %loads) grid(%schedule[clusters]) block(32)
}"""


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    path = tmp_path_factory.mktemp("walk") / "walk.mlir"
    path.write_text(WALK)
    tiles, steps, clusters = (cute.sym_int32() for _ in range(3))
    shapes = [(tiles, steps), (tiles,), (clusters,), (1, 132, 160)]
    fakes = [
        cute.make_fake_compact_tensor(
            cute.Int32, shape, stride_order=tuple(reversed(range(len(shape))))
        )
        for shape in shapes
    ]
    kernel = cute.compile(path, *fakes, device="cpu")

    def run(tiles, steps, clusters):
        tensors = [np.zeros(shape, np.int32) for shape in ((tiles, steps), tiles, clusters)]
        kernel(*tensors, np.ones((1, 132, 160), np.int32))
        return tensors

    return run


@pytest.mark.simulator
def test_each_step_is_computed_once_and_reaches_its_owner(rng, walk):
    for _ in range(150):
        clusters, steps = (int(np.exp(rng.uniform(0, np.log(most)))) for most in (133, 400))
        tiles = int(rng.integers(1, 3 * clusters + 1))
        visits, totals, _ = walk(tiles, steps, clusters)
        assert (visits == 1).all() and (totals == steps).all(), (tiles, steps, clusters)


@pytest.mark.simulator
@pytest.mark.parametrize("tiles", [20, 45, 67, 100, 133 + 20, 131 + 132])
def test_the_work_is_even(walk, tiles):
    *_, loads = walk(tiles, 300, 132)
    assert loads.max() < tiles * 300 / 132 + 16


def test_a_room_that_is_too_small_is_refused(tmp_path):
    (tmp_path / "walk.mlir").write_text(WALK)
    tensors = [np.zeros(shape, np.int32) for shape in ((1, 1), 1, 1, (1, 4, 128))]
    with pytest.raises((RuntimeError, ValueError), match="needs at least 1 slots of 160 words"):
        cute.compile(tmp_path / "walk.mlir", *tensors)(*tensors)


# On the simulator's 4 SMs, stream-K has two parts; those and whole tiles; and a helper.
@pytest.mark.parametrize(
    ("variant", "shape"),
    [
        (STREAM, (136, 72, 1100)),
        pytest.param(STREAM, (200, 296, 2600), marks=long_on_simulator),
        pytest.param(WIDE_STREAM, (264, 248, 3600), marks=long_on_simulator),
        (PARTS, (72, 133, 600)),
        (PARTS, (8, 8, 8)),
        (TURNED_PARTS, (19, 72, 900, 2)),
        (PAIRED_PARTS, (75, 72, 2200)),
        pytest.param("sm90_128x128x64_1x1x4_static", (136, 200, 600), marks=long_on_simulator),
    ],
    ids=str,
)
def test_exact_and_clean(rng, variant, shape):
    a, b, d = operands(rng, *shape)
    assert_exact(multiply(variant, a, b, d, catalogue=CHECKED), product(a, b))


@pytest.mark.parametrize("variant", [STREAM, PARTS, TURNED_PARTS, PAIRED_PARTS])
def test_an_epilogue_in_place_sees_the_whole_sum_once(rng, variant):
    a, b, _ = operands(rng, 136, 72, 1100, dtype=ml_dtypes.bfloat16)
    d, bias = integers(rng, (1, 136, 72), np.float32, 9), integers(rng, 72, np.float32, 9)
    expected = np.maximum(2 * product(a, b) + d + bias, 0)
    assert_exact(multiply(variant, a, b, d, alpha=2, c=d, bias=bias, activation="relu"), expected)


@pytest.mark.parametrize("variant", [STREAM, PARTS])
def test_a_k_of_0(rng, variant):
    assert_exact(multiply(variant, *operands(rng, 72, 136, 0)), np.zeros(()))


def test_a_workspace_full_of_raised_flags(rng):
    a, b, d = (to_device(x, {}) for x in operands(rng, 136, 72, 1100))
    args = ops.GemmArguments(a, b, d)
    operator = choose(ops.get_operators(args), STREAM)
    operator.run(
        args, workspace=to_device(np.ones(operator.workspace_size(args) // 4, np.int32), {})
    )
    assert bool((d == a @ b).all())


@pytest.mark.gpu
@pytest.mark.parametrize("variant", [STREAM, WIDE_STREAM, PARTS, TURNED_PARTS, PAIRED_PARTS])
@pytest.mark.parametrize(
    "shape", [(320, 3592, 4104), (1500, 3000, 8200), (130, 260, 20000)], ids=str
)
def test_the_same_bits_in_each_run(rng, variant, shape):
    m, n, k = shape
    a, b = (rng.standard_normal((rows, k), np.float32).astype(np.float16) for rows in (m, n))
    first, *others = (multiply(variant, a, b.T, poisoned((m, n), np.float32)) for _ in range(4))
    np.testing.assert_allclose(first, a.astype(np.float32) @ b.T.astype(np.float32), atol=0.05)
    assert all((first == other).all() for other in others)
