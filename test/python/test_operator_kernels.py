"""The operators' kernels and the tile schedulers, against NumPy in float64."""

import math
import shutil
from concurrent.futures import ThreadPoolExecutor

import cute_mlir
import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, poisoned
from operator_runs import CHECKED, assert_exact, choose, integers, multiply, operands, product, root
from sampling import sample

pytestmark = pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
WIDE, NARROW = "sm90_128x256x64_2x1_static", "sm90_64x64x64_1x1_static"
SPLIT, AMPERE, FMA = f"{NARROW}_split", "sm80_64x64x64_1x1_static", "fma_64x64x16_1x1_static"
TURNED, PING_PONG = "sm90_16x64x128_1x1_static", "sm90_128x128x64_2x1_static_ping_pong"
SHORT = "sm90_16x40x128_1x1_static"
every_kernel = pytest.mark.parametrize(
    "variant", [NARROW, SPLIT, TURNED, f"{TURNED}_split", SHORT, AMPERE, FMA]
)
on_simulator = pytest.mark.simulator
long_on_simulator = pytest.mark.long if DEVICE == "cpu" else pytest.mark.gpu

# ---- Schedulers


@pytest.mark.parametrize("tvm_ffi", [False, True])
@pytest.mark.parametrize(
    "shape", [(256, 512, 1024, 1), (256, 512, 64, 1), (256, 512, 64, 2)], ids=str
)
@pytest.mark.parametrize(
    ("target", "scheduler"),
    [
        pytest.param("100f", "clc", marks=on_simulator),
        pytest.param("100f", "static", marks=on_simulator),
        ("90a", "static"),
        ("90a", "atomic"),
    ],
)
def test_exact_with_each_scheduler(rng, target, scheduler, shape, tvm_ffi):
    if tvm_ffi:
        pytest.importorskip("tvm_ffi")
    a, b, d = operands(rng, *shape)
    multiply(f"_{scheduler}", a, b, d, target=target, accumulator_type=np.float32, tvm_ffi=tvm_ffi)
    assert_exact(d, product(a, b))


# Each warp, or with roles each follower, counts its visits. The last element counts the clusters.
WALK = """
cute.import "lib/pipeline.mlir"
cute.import "lib/schedulers.mlir"

cute.func private @walk(%start, %visits, %next, %counts) {
  %end = cute.while carry(%walk = %start) { cute.yield @has_tile(%walk) } do {
    cute.if %counts {
      %before = cute.atomic(%visits, %walk[tile], 1)
    }
    cute.yield %next(%walk)
  }
}

cute.kernel @kernel(%schedule, %visits, %blocks, %roles) {
  %start = cute.call @start_walk(%schedule, %blocks, where(%roles, 3, none))
  cute.call @publish_barriers(%blocks)
  cute.grid_wait
  cute.if and(eq(thread_idx(), 0), eq(rem(block_idx(), %blocks), 0)) {
    %before = cute.atomic(%visits, size(%visits) - 1, 1)
  }
  cute.if not(%roles) {
    cute.call @walk(%start, %visits, @next_tile, eq(lane_idx(), 0))
  } else if eq(thread_idx(), 0) {
    cute.call @walk(%start, %visits, @lead_to_next_tile, true)
  } else if ge(thread_idx(), 32) {
    cute.call @walk(%start, %visits, @follow_to_next_tile, eq(lane_idx(), 0))
  }
}

cute.func @main(%visits, %counter, %scheduler = none, %blocks = 1, %roles = false) {
  %schedule = cute.call %scheduler(@narrow(size(%visits) - 1), 6, %counter)
  cute.launch @kernel(%schedule, %visits, %blocks, %roles)
      grid(%schedule[clusters] * %blocks) block(96) cluster(%blocks) smem(200000)
}"""


@pytest.mark.parametrize("tiles", [1, 3, 101])
@pytest.mark.parametrize(("blocks", "roles"), [(1, False), (1, True), (2, True)])
@pytest.mark.parametrize("name", ["static", "atomic", pytest.param("clc", marks=on_simulator)])
def test_each_tile_is_handed_out_once(run, name, blocks, roles, tiles):
    flags = ["--check", "--target", "sm_100f"] if DEVICE == "cpu" else []
    tensors = {"visits": np.zeros(tiles + 1, np.int32), "counter": poisoned(1, np.int32)}
    constants = {"scheduler": f"@{name}_scheduler", "blocks": blocks, "roles": roles}
    *visits, clusters = run(WALK, *flags, **tensors, **constants)["visits"]
    assert visits == [3 * blocks] * tiles
    # The simulator's four SMs hold a block each, so clc has cancelled all later clusters.
    assert clusters == min(tiles, 4 // blocks if name == "clc" else 6)


@pytest.mark.parametrize(
    ("variant", "target"),
    [
        ("sm90_128x256x64_2x1_atomic", "90a"),
        pytest.param("sm80_64x64x64_1x1_clc", "100f", marks=on_simulator),
        pytest.param("sm80_128x128x32_1x1_clc", "100f", marks=on_simulator),
        pytest.param("fma_64x64x16_1x1_clc", "100f", marks=on_simulator),
    ],
)
def test_many_tiles_for_each_block_pass_the_checker(rng, variant, target):
    a, b, d = operands(rng, *((520, 264, 72, 2) if DEVICE == "cpu" else (4000, 4008, 72, 2)))
    assert_exact(multiply(variant, a, b, d, target=target, catalogue=CHECKED), product(a, b))


# ---- Every valid GEMM


@every_kernel
@pytest.mark.parametrize("majors", ["one element in", "strided"])
def test_unaligned_views_leave_their_surroundings_alone(rng, variant, majors):
    step = 2 if majors == "strided" else 1
    a = integers(rng, (2, 34, 66 * step), np.float16)[:, 1:, step::step]
    b = integers(rng, (2, 18, 66 * step), np.float16)[:, 1:, step::step].swapaxes(1, 2)
    d = poisoned((2, 34, 18 * step), np.float16)[:, 1:, step::step]
    assert (a.shape[1], d.shape[2], a.shape[2]) == (33, 17, 65)
    assert_exact(multiply(variant, a, b, d, catalogue=CHECKED), product(a, b))
    assert (root(d).view(np.int16) == -1).sum() == root(d).size - d.size


@every_kernel
def test_a_broadcast_batch_and_a_column_major_output(rng, variant):
    a, b = integers(rng, (3, 72, 136), BF16), integers(rng, (136, 40), BF16)
    d = poisoned((3, 40, 72), np.float32).swapaxes(1, 2)
    bias = integers(rng, 40, np.float32, 9)
    assert_exact(multiply(variant, a, b, d, bias=bias), product(a, b) + bias)


def test_a_transposed_tile_stores_unaligned_rows_of_f32(rng):
    a, b, d = operands(rng, 40, 66, 16, output=np.float32)
    assert_exact(multiply("sm90_32x64x128_1x1_static", a, b, d), product(a, b))


def test_a_broadcast_batch_is_packed_once(rng):
    a, b, d = operands(rng, 16, 16, 65, 3)
    one = np.broadcast_to(a[0], a.shape)
    assert_exact(multiply(NARROW, one, b, d, catalogue=CHECKED), product(one, b))
    operator = choose(ops.get_operators(ops.GemmArguments(a, b, d), "90a"), NARROW)
    whole, less = (operator.workspace_size(ops.GemmArguments(x, b, d)) for x in (a, one))
    assert (whole - less, less) == (whole / 3, whole * 2 / 3)


@pytest.mark.parametrize(
    ("variant", "m", "n"),
    [
        (WIDE, 152, 328),
        ("sm90_128x96x64_2x2_static", 264, 200),
        ("sm90_192x128x64_1x2_static", 200, 136),
        ("sm90_96x64x64_1x4_static", 104, 328),
        ("sm90_48x64x128_1x1_static", 75, 100),
        ("sm90_104x128x64_1x1_static", 109, 136),
        (NARROW, 81, 99),
        (PING_PONG, 264, 136),
        (SHORT, 21, 100),
    ],
)
def test_a_last_tile_that_moves_back_adds_to_no_element_twice(rng, variant, m, n):
    a, b, d = operands(rng, m, n, 64, 2)
    d[...] = integers(rng, d.shape, d.dtype, 9)
    bias = integers(rng, (m, 1), np.float32, 9)
    expected = product(a, b) + d + bias
    assert_exact(multiply(variant, a, b, d, c=d, bias=bias, catalogue=CHECKED), expected)


@pytest.mark.parametrize(("m", "n"), [(1100, 136), (136, 1100), (1100, 600)])
def test_tiles_go_along_either_side(rng, m, n):
    a, b, d = operands(rng, m, n, 8, 2)
    assert_exact(multiply(NARROW, a, b, d), product(a, b))


def test_rows_of_an_input_may_overlap(rng):
    line = integers(rng, 1024, np.float16)
    a = np.broadcast_to(line[:128], (72, 128))
    b = np.ndarray((128, 80), np.float16, line, strides=(2, 16))
    assert_exact(multiply(NARROW, a, b, poisoned((72, 80), np.float16)), product(a, b))


@on_simulator
def test_negative_strides(rng):
    a, b, d = (x[:, ::-1, ::-1] for x in operands(rng, 24, 40, 72, 2))
    assert_exact(multiply(NARROW, a, b, d), product(a, b))


@every_kernel
@pytest.mark.parametrize(
    "shape", [(8, 16, 0, 2), (0, 16, 8, 1), (8, 0, 8, 1), (8, 8, 8, 0), (1, 1, 1, 1)], ids=str
)
def test_empty_and_single_modes(rng, variant, shape):
    a, b, d = operands(rng, *shape)
    assert_exact(multiply(variant, a, b, d, bias=np.array(3, np.float32)), product(a, b) + 3)


@pytest.mark.parametrize(
    ("dtype", "output", "high"),
    [(np.float32, np.float32, 300), (np.float64, np.float64, 10**6), (np.int8, np.int32, 127)],
)
def test_other_types_keep_their_precision(rng, dtype, output, high):
    a, b = integers(rng, (70, 90), dtype, high), integers(rng, (90, 66), dtype, high)
    assert_exact(multiply("", a, b, poisoned((70, 66), output)), product(a, b))


def test_split_k_gives_the_same_bits_each_time(rng):
    a, b = (rng.standard_normal((64, 4096)).astype(np.float16) for _ in range(2))
    first, second = (multiply(SPLIT, a, b.T, poisoned((64, 64), np.float32)) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, product(a, b.T), atol=1e-3)


def all_variants(args, target):
    return [op.metadata.variant_name for op in ops.get_operators(args, target)]


@pytest.mark.parametrize(
    "count",
    [
        pytest.param(2, id="sample", marks=on_simulator),
        pytest.param(None, id="all", marks=long_on_simulator),
    ],
)
@pytest.mark.parametrize(("dtype", "along_k"), [(np.float16, True), (BF16, False), (E4M3, True)])
def test_variants(rng, dtype, along_k, count):
    a, b, d = operands(rng, 264, 520, 272, 2, dtype, np.float16)
    a, b = (a, b) if along_k else (a.swapaxes(1, 2).copy().swapaxes(1, 2), b.copy())
    expected = product(a, b)

    def check(variant):
        assert_exact(
            multiply(variant, a, b, poisoned(d.shape, d.dtype), fast_accumulation=True), expected
        )

    variants = all_variants(ops.GemmArguments(a, b, d, fast_accumulation=True), None)
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, sample(variants, count) if count else variants))


# ---- Epilogues and FP8


@pytest.mark.parametrize(
    "variant",
    [
        WIDE,
        "sm90_256x128x64_1x2_static",
        "sm90_80x128x64_2x1_static",
        PING_PONG,
        SPLIT,
        AMPERE,
        FMA,
    ],
)
def test_everything_fused(rng, variant):
    m, n = 300, 200
    a, b, d = operands(rng, m, n, 136, 2, output=np.float32)
    c, bias = integers(rng, d.shape, np.float16, 9), integers(rng, (2, 1, n), BF16, 9)
    rows, columns = integers(rng, m, np.float32, 3), integers(rng, n, np.float32, 3)
    fused = {"alpha": 0.5, "beta": -2, "c": c, "bias": bias, "scale_a": rows, "scale_b": columns}
    sums = 0.5 * rows[:, None] * columns * product(a, b) - 2 * c + bias.astype(np.float64)
    assert_exact(multiply(variant, a, b, d, **fused, activation="relu"), np.maximum(sums, 0))


# The steps along K are fewer than a tile's pieces, as many, and enough to space them out.
@pytest.mark.parametrize("k", [64, 200, pytest.param(1032, marks=long_on_simulator)])
@pytest.mark.parametrize("variant", [WIDE, "sm90_80x128x64_2x1_static"])
def test_results_that_are_stored_behind_the_next_tile(rng, variant, k):
    m, n = (300, 600) if DEVICE == "cpu" else (3000, 6008)
    a, b, d = operands(rng, m, n, k)
    bias = integers(rng, n, np.float16, 9)
    assert_exact(multiply(variant, a, b, d, bias=bias), product(a, b) + bias)


@pytest.mark.parametrize(
    ("variant", "output"), [(WIDE, np.float32), ("sm90_192x192x64_1x1_static", np.float16)]
)
def test_results_of_which_only_a_part_is_held(rng, variant, output):
    a, b, d = operands(rng, *((400, 520) if DEVICE == "cpu" else (3000, 6008)), 72, output=output)
    assert_exact(multiply(variant, a, b, d, catalogue=CHECKED), product(a, b))


# Each has tiles that move back along both sides. With 100 columns, an edge cuts a vector.
@pytest.mark.parametrize(
    ("variant", "m", "n", "majors"),
    [
        (SHORT, 40, 208, "mn"),
        ("sm90_32x40x128_1x1_static", 40, 136, "kk"),
        ("sm90_192x112x64_2x1_static", 216, 136, "mk"),
        ("sm90_104x128x64_2x1_static", 115, 280, "kn"),
        ("sm90_104x128x64_2x1_static", 115, 100, "kk"),
        ("sm90_168x256x64_1x2_static", 184, 280, "kk"),
        ("sm90_104x128x64_2x1_static_stream_k", 115, 136, "kk"),
    ],
)
def test_a_last_tile_that_goes_through_the_stages(rng, variant, m, n, majors):
    a, b, _ = operands(rng, m, n, 1096 if "stream_k" in variant else 200)
    a = a if majors[0] == "k" else a.swapaxes(1, 2).copy().swapaxes(1, 2)
    b = b if majors[1] == "k" else b.copy()
    d = poisoned((1, m + 1, -(-n // 8) * 8 + 8), np.float16)[:, :m, :n]
    bias, rows = integers(rng, n, np.float16, 9), integers(rng, m, np.float32, 2)
    multiply(variant, a, b, d, bias=bias, scale_a=rows, catalogue=CHECKED)
    assert_exact(d, rows[:, None] * product(a, b) + bias)
    assert (root(d).view(np.int16) == -1).sum() == root(d).size - d.size


@pytest.mark.parametrize(
    ("tile", "promote", "size"),
    [
        ((128, 112, 64), False, (128, 112, 64)),  # stages that no load has written
        ((128, 96, 32), False, (128, 96, 200)),  # stages that are too short for results
        ((128, 224, 64), True, (128, 224, 200)),  # two atoms along N
        ((48, 176, 64), False, (144, 352, 200)),  # a short tile, large enough to hold results
    ],
)
def test_tiles_of_the_users(run, rng, tile, promote, size):
    a, b, d = operands(rng, *size)
    design = {"tile": tile, "cluster": (1, 1), "promote": promote}
    assert_exact(run("operator_sm90.mlir", "--check", a=a, b=b, d=d, **design)["d"], product(a, b))


def test_a_short_tile_rounds_to_the_nearest_tf32(run):
    a = np.eye(16, 32, dtype=np.float32)[None] * np.float32(1 - 2**-13)
    b, d = np.eye(32, dtype=np.float32).T[None], poisoned(a.shape, a.dtype)
    result = run("operator_sm90.mlir", a=a, b=b, d=d, tile=(16, 40, 32), cluster=(1, 1))
    assert_exact(result["d"], np.eye(16, 32))


def test_a_short_tile_refuses_stream_k(run, rng):
    a, b, d = operands(rng, 16, 40, 2048)
    room = {f"workspace.{name}": None for name in ("a", "b", "partials")}
    design = {"tile": (16, 40, 64), "cluster": (1, 1), "stream_k": True}
    design |= room | {"workspace.counter": "1x4x672xi32"}
    result = run("operator_sm90.mlir", a=a, b=b, d=d, **design, status=1)
    assert "no cluster, ping_pong or stream_k" in result.stderr


@pytest.mark.parametrize("variant", ["sm90_192x96x64_2x1_static", "sm90_104x192x64_2x1_static"])
def test_results_of_32_bits_take_the_room_of_a_stage(rng, variant):
    a, b, d = operands(rng, 200, 104, 456, 1, np.float16, np.float32)
    assert_exact(multiply(variant, a, b, d), product(a, b))


def test_a_long_product_takes_several_launches(rng):
    a, b, d = operands(rng, *((64, 64 * 9) if DEVICE == "cpu" else (1024, 64 * 19)), 64 * 810)
    assert_exact(multiply(NARROW, a, b, d), product(a, b))


# On the simulator, the blocks have one tile, one or two, and two or three.
@pytest.mark.parametrize("n", [136, 328, 584])
def test_ping_pong_with_tiles_left_for_either_warpgroup(rng, n):
    a, b, d = operands(rng, 200 if DEVICE == "cpu" else 8200, n, 136)
    assert_exact(multiply(PING_PONG, a, b, d, catalogue=CHECKED), product(a, b))


@pytest.mark.parametrize("variant", [NARROW, pytest.param(WIDE, marks=long_on_simulator)])
def test_waves_that_take_a_long_k_backwards(rng, variant):
    a, b, d = operands(rng, *((136, 520) if DEVICE == "cpu" else (3000, 6008)), 2120)
    assert_exact(multiply(variant, a, b, d, catalogue=CHECKED), product(a, b))


def test_c_may_be_d_and_is_not_read_without_beta(rng):
    a, b, d = operands(rng, 72, 80, 64)
    multiply(NARROW, a, b, d, c=d, beta=0)
    assert_exact(multiply(NARROW, a, b, d, c=d, catalogue=CHECKED), 2 * product(a, b))


ACTIVATIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
}


@pytest.mark.parametrize(
    ("name", "output", "relative", "absolute"),
    [(name, np.float32, 3e-6, 3e-6) for name in ACTIVATIONS]
    + [(name, np.float16, 2.0**-10, 1e-4) for name in ("gelu", "gelu_tanh")],
)
def test_activations(name, output, relative, absolute):
    x = np.concatenate([np.linspace(-12, 12, 4090), [-300, -60, -30, 30, 60, 300]]).astype(
        np.float32
    )
    zeros, d = np.zeros((64, 8), np.float16), poisoned((64, 64), output)
    multiply(NARROW, zeros, zeros.T, d, bias=x.reshape(64, 64), activation=name)
    np.testing.assert_allclose(
        d.ravel(), ACTIVATIONS[name](x.astype(np.float64)), relative, absolute
    )


def test_an_activation_of_the_users(rng, tmp_path):
    a, b, d = operands(rng, 72, 80, 64)
    source = "cute.func @gate(%x, %y) {\n  cute.return abs(%x) * %y\n}"
    (tmp_path / "gate.mlir").write_text(source)
    for given, aux in (
        (source, integers(rng, (72, 80), np.float16, 3)),
        (tmp_path / "gate.mlir", np.array(2, np.float32)),
    ):
        multiply(NARROW, a, b, d, aux=aux, activation=ops.Epilogue("gate", given))
        assert_exact(d, abs(product(a, b)) * aux)
    with pytest.raises(RuntimeError, match="<activation>:2:"):
        multiply(
            NARROW, a, b, d, activation=ops.Epilogue("f", "cute.func @f(%x) {\n  cute.return %y\n}")
        )


@pytest.mark.parametrize(
    ("variant", "along_k"),
    [
        ("sm90_128x256x128_2x1_static_fp8", True),
        ("sm90_128x256x128_2x1_static_fp8_fast", True),
        ("sm90_64x64x128_1x1_static_split_fp8", False),
        ("sm90_16x64x256_1x1_static_fp8", True),
        (AMPERE, False),
    ],
)
def test_fp8_with_scales(rng, variant, along_k):
    a, b, d = operands(rng, 136, 272, 400, 1, E4M3, BF16)
    b = b.astype(E5M2, order="K" if along_k else "C")
    scales = {
        "scale_a": np.array(0.25, np.float32),
        "scale_b": integers(rng, (1, 272), np.float32, 4),
    }
    multiply(variant, a, b, d, **scales, fast_accumulation="fast" in variant)
    assert_exact(d, product(a, b) / 4 * scales["scale_b"])


@pytest.mark.gpu
def test_promoted_sums_are_more_exact_than_fast_ones(rng):
    a, b = (rng.random((256, 8192)).astype(E4M3) for _ in range(2))
    name, errors = "sm90_128x256x128_2x1_static_fp8", []
    for variant in name, f"{name}_fast":
        d = multiply(variant, a, b.T, poisoned((256, 256), np.float32), fast_accumulation=True)
        errors.append(abs(d / product(a, b.T) - 1).max())
    assert errors[0] < min(1e-3, errors[1] / 4)


# ---- ptxas, whose spills and notes would be warnings


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    ("variant", "target", "dtype", "n", "instruction"),
    [
        ("sm80_128x128x32_1x1_clc", "100f", np.float16, 64, "clusterlaunchcontrol.try_cancel"),
        ("sm80_64x64x64_1x1_static_split", "80", BF16, 64, "mma.sync"),
        ("sm90_128x256x64_2x1_atomic", "90a", BF16, 63, "atom."),
        ("sm90_128x256x128_2x1_static_fp8", "90a", E4M3, 64, "e4m3.e4m3"),
    ],
)
def test_assembles_cleanly(rng, variant, target, dtype, n, instruction):
    args = ops.GemmArguments(
        *operands(rng, 64, n, 64, 1, dtype), bias=np.zeros(n, BF16), activation="gelu"
    )
    [operator] = ops.get_operators(args, target, lambda meta: meta.variant_name == variant)
    program = operator.compile(args, "cuda")
    assert program.cubin
    assert instruction in program.ptx


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@long_on_simulator
@pytest.mark.parametrize("dtype", [BF16, E4M3])
@pytest.mark.parametrize("form", ["plain", "fused", "to f32", "with c", "unaligned", "across K"])
def test_every_variant_assembles_cleanly(rng, dtype, form):
    output = np.float32 if form in ("to f32", "with c") else BF16
    a, b, d = operands(rng, 64, 63 if form == "unaligned" else 64, 64, 1, dtype, output)
    a, b = (a.swapaxes(1, 2), b.swapaxes(1, 2)) if form == "across K" else (a, b)
    fused = {"fused": {"bias": d[0, 0].copy(), "activation": "gelu"}, "with c": {"c": d}}
    args = ops.GemmArguments(a, b, d, fast_accumulation=True, **fused.get(form, {}))

    def complaint(operator):
        try:
            operator.compile(args, "cuda")
        except (cute_mlir.CompileWarning, RuntimeError) as error:
            return f"{operator.metadata.variant_name}: {str(error).splitlines()[0]}"
        return None

    with ThreadPoolExecutor() as pool:
        assert not list(filter(None, pool.map(complaint, ops.get_operators(args, "90a"))))
