"""kernels/copy.mlir and kernels/add.mlir against NumPy."""

import re

import ml_dtypes
import numpy as np
import pytest
from harness import Tensor, poisoned, tool

NUMBERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS += ["float16", ml_dtypes.bfloat16, "float32", "float64"]
STORED = ["bool", ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn]


def name_of(dtype):
    return np.dtype(dtype).name


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def sample(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    return np.asarray(
        rng.random(shape) < 0.5 if dtype.kind == "b" else rng.normal(size=shape), dtype
    )


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    bits = f"u{expected.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), np.asarray(expected).view(bits))


def check_add(run, a, b, c, options="", flags=()):
    result = run(
        "add.mlir", *flags, a=Tensor(a, options), b=Tensor(b, options), c=Tensor(c, options)
    )
    assert_same_bits(result["c"], np.asarray(a + b))


def check_copy(run, src, dst, options="", flags=()):
    result = run("copy.mlir", *flags, src=Tensor(src, options), dst=Tensor(dst, options))
    assert_same_bits(result["dst"], src)


@pytest.mark.parametrize("dtype", NUMBERS, ids=name_of)
def test_add_of_each_type(run, rng, dtype):
    a, b = sample(rng, (37, 61), dtype), sample(rng, (37, 61), dtype)
    check_add(run, a, b, poisoned(a.shape, dtype))


@pytest.mark.parametrize("dtype", [*NUMBERS, *STORED], ids=name_of)
def test_copy_of_each_type(run, rng, dtype):
    src = sample(rng, (37, 61), dtype)
    check_copy(run, src, poisoned(src.shape, dtype))


@pytest.mark.parametrize("dtype", STORED, ids=name_of)
def test_transposing_copy_of_small_types(run, rng, dtype):
    src = sample(rng, (21, 35), dtype).T
    check_copy(run, src, poisoned(src.shape, dtype))


def test_copy_keeps_the_bits_of_nans(run, rng):
    src = (rng.integers(1, 1024, 300, np.uint16) | 0x7C00).view(np.float16)
    check_copy(run, src, np.zeros_like(src))


SHAPES = [(), (1,), (4099,), (64, 128), (3, 5, 7), (2, 1, 9, 8), (2, 3, 2, 3, 5)]


@pytest.mark.parametrize("options", ["", ":dynamic"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_ranks(run, rng, shape, options):
    a, b = sample(rng, shape, "f4"), sample(rng, shape, "f4")
    check_add(run, a, b, poisoned(shape, "f4"), options)


def test_rank_zero_that_promises_no_alignment(run, rng):
    a, b = sample(rng, (), "f4"), sample(rng, (), "f4")
    check_add(run, a, b, poisoned((), "f4"), ":align=4")


# Each makes a view of that shape, over a base from `new`.
VIEWS = {
    "dense": lambda new, s: new(s),
    "transposed": lambda new, s: new(s[::-1]).T,
    "reversed": lambda new, s: new(s)[..., ::-1],
    "upside down": lambda new, s: new(s)[::-1],
    "padded": lambda new, s: new((*s[:-1], s[-1] // 16 * 16 + 16))[..., : s[-1]],
    "one column in": lambda new, s: new((*s[:-1], s[-1] + 1))[..., 1:],
    "every other": lambda new, s: new((*s[:-1], 2 * s[-1]))[..., ::2],
    "one row": lambda new, s: np.broadcast_to(new(s[-1:]), s),
    "one column": lambda new, s: np.broadcast_to(new((*s[:-1], 1)), s),
    "one number": lambda new, s: np.broadcast_to(new((1,)), s),
}


def views(rng, shape, dtype, *names):
    inputs = [VIEWS[name](lambda s: sample(rng, s, dtype), shape) for name in names[:-1]]
    return *inputs, VIEWS[names[-1]](lambda s: poisoned(s, dtype), shape)


@pytest.mark.parametrize("options", ["", ":dynamic"])
@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ((45, 70), ("transposed", "dense", "dense")),
        ((45, 70), ("dense", "reversed", "transposed")),
        ((45, 70), ("upside down", "padded", "reversed")),
        ((45, 70), ("padded", "padded", "padded")),
        ((9, 300), ("one column in", "one column in", "one column in")),
        ((45, 70), ("one row", "one column", "dense")),
        ((3, 5, 22), ("one number", "transposed", "every other")),
        ((2, 3, 2, 3, 5), ("transposed", "upside down", "padded")),
        ((777,), ("reversed", "every other", "one column in")),
    ],
    ids=lambda value: ",".join(map(str, value)),
)
def test_add_of_views(run, rng, shape, names, options):
    check_add(run, *views(rng, shape, "f2", *names), options, ["--check"])


@pytest.mark.parametrize("options", ["", slow(":dynamic")])
@pytest.mark.parametrize("name", ["reversed", "one column in", "one row"])
def test_copy_of_views(run, rng, name, options):
    check_copy(run, *views(rng, (5, 6, 19), "u1", name, "padded"), options, ["--check"])


@pytest.mark.long
@pytest.mark.parametrize("seed", range(200))
def test_random_views(run, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(map(int, rng.choice([1, 1, 2, 3, 8, 17, 32], rng.integers(1, 5))))
    names = [*rng.choice(list(VIEWS), 2), rng.choice(list(VIEWS)[:-3])]
    options = rng.choice(["", ":dynamic"])
    check_add(run, *views(rng, shape, NUMBERS[seed % len(NUMBERS)], *names), options, ["--check"])


# A thread that took an element of another would add b twice.
@pytest.mark.parametrize("options", ["", ":dynamic"])
@pytest.mark.parametrize(
    ("shape", "name"),
    [((), "dense"), ((5,), "dense"), ((1, 9), "reversed"), ((9, 1), "padded"), ((7, 30), "padded")],
    ids=str,
)
def test_add_in_place(run, rng, shape, name, options):
    a = VIEWS[name](lambda s: sample(rng, s, "i4"), shape)
    b = sample(rng, shape, "i4")
    result = run("add.mlir", "--check", a=Tensor(a, options), b=Tensor(b, options), c=a)
    assert_same_bits(result["c"], np.asarray(a + b))


@pytest.mark.parametrize("rows", ["3", "%n"])
def test_nested_modes(run, rng, rows):
    source = f"""cute.import "add.mlir"
    cute.func @main(%a, %c, %n) {{
      %x = cute.make_tensor(get_iterator(%a), (({rows}, 5), 7):((35, 1), 5))
      %z = cute.make_tensor(get_iterator(%c), (({rows}, 5), 7):((1, 4), 20))
      cute.call @add(%x, %x, %z)
    }}"""
    a, expected = sample(rng, (3, 7, 5), "i4"), poisoned((7, 5, 4), "i4")
    result = run(source, "--check", a=a, c=expected, n=3)
    expected[..., :3] = (a + a).transpose(1, 2, 0)
    np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.long
def test_more_elements_than_32_bits_count(run):
    source = """cute.import "add.mlir"
    cute.kernel @show(%c) { cute.printf("{} {} {}", %c[0, 0], %c[4194303, 511], %c[4194304, 511]) }
    cute.func @main(%row, %c) {
      %rows = cute.make_tensor(get_iterator(%row), get_shape(%c):(0, 1))
      cute.call @add(%rows, %rows, %c)
      cute.launch @show(%c) grid(1) block(1)
    }"""
    row = np.arange(1, 513, dtype="f2")
    assert run(source, row=row, c="4194305x512xf16").stdout == "2 1024 1024"


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0, 2)], ids=str)
def test_empty_tensors(run, shape):
    check_add(run, *(np.zeros(shape, "f4") for _ in range(3)))


@pytest.mark.parametrize("options", ["", ":dynamic"])
def test_add_refuses_different_extents(run, options):
    a, b, c = (f"{shape}xf32{options}" for shape in ("4x6", "6x4", "4x6"))
    assert "'b' has extent 6 in mode 0, but 'c' has 4" in run.fails("add.mlir", a=a, b=b, c=c)


@pytest.mark.parametrize(
    ("a", "c", "message"),
    [
        ("24xf32", "4x6xf32", "'a' has rank 1, but 'c' has 2"),
        ("4x6xf16", "4x6xf32", "'a' holds f16, but 'c' holds f32"),
        ("4x6xf32", "4x6xf32:strides=(0,1)", "the output 'c' has stride 0 in mode 0"),
        ("4xbool", "4xbool", "is not defined for i1"),
        ("4xf8e4m3", "4xf8e4m3", "is for storage"),
        ("3", "4xf32", "'a' must be a tensor"),
    ],
)
def test_add_refuses(run, a, c, message):
    assert message in run.fails("add.mlir", a=a, b=c, c=c)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("element", ["f32", "f16"])
def test_aligned_add_moves_128_bits_at_a_time(run, target, element):
    tensor = f"8192x8192x{element}"
    ptx = run.compile("add.mlir", "--target", target, a=tensor, b=tensor, c=tensor).stdout
    accesses = re.findall(r"\b(ld|st)\.global\S*?(?:\.v(\d))?\.[bfu](\d+)\s", ptx)
    assert {(kind, int(lanes or 1) * int(bits)) for kind, lanes, bits in accesses} == {
        ("ld", 128),
        ("st", 128),
    }
    assert ".local" not in ptx


def test_output_is_the_same_each_time(run):
    tensors = dict.fromkeys("abc", "?x?xf16")
    assert len({run.compile("add.mlir", "--no-cache", **tensors).stdout for _ in range(3)}) == 1


STAGES = "import specialize allocate-smem expand-copies fold-static expand-ops to-base"
STAGES += " lower-checks to-nvvm"


@pytest.mark.parametrize("stage", STAGES.split())
def test_output_of_each_stage_runs(run, rng, tmp_path, stage):
    options = f"until={stage} args=" + ";".join(["?x7xi16"] * 3)
    printed = tmp_path / "printed.mlir"
    tool("cute-opt", run.path("add.mlir"), f"--cute-pipeline={options}", "-o", printed)
    a, b = sample(rng, (90, 7), "i2"), sample(rng, (90, 7), "i2")
    assert_same_bits(run(printed, a=a, b=b, c=poisoned(a.shape, "i2"))["c"], a + b)
