"""The row kernels for training, forward and backward, against float64 and under the checker."""

import re
import shutil

import numpy as np
import pytest
from harness import ROOT, Tensor, poisoned
from ml_dtypes import bfloat16

f16, f32 = np.float16, np.float32
ROUNDING = {f32: 0, f16: 2**-11, bfloat16: 2**-8}
EPS = 0.03
IGNORED = -100


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def assert_close(actual, expected):
    """Allows the result's rounding, and the error of f32 beside the largest value."""
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, ROUNDING[actual.dtype.type], 3e-6 * largest + 6e-8
    )


def exact(*arrays):
    return [array.astype(np.float64) for array in arrays]


class Case:
    """Makes the operands of one shape and type, and runs a kernel on them."""

    def __init__(self, run, rng, shape, dtype, options="", flags=(), view=None):
        self.runner, self.rng, self.shape, self.dtype = run, rng, shape, dtype
        self.options, self.flags, self.view = options, flags, view
        self.rows, self.columns = int(np.prod(shape[:-1])), shape[-1]

    def like_x(self, values):
        if not self.view:
            return values
        array = self.view(np.zeros((2 * self.shape[0], 2 * self.columns), self.dtype), *self.shape)
        array[...] = values
        return array

    def random(self, mean=0):
        return self.like_x((mean + 2 * self.rng.standard_normal(self.shape)).astype(self.dtype))

    def output(self):
        return self.like_x(poisoned(self.shape, self.dtype))

    def run(self, kernel, **arguments):
        arguments = {
            name: Tensor(value, self.options) if isinstance(value, np.ndarray) else value
            for name, value in arguments.items()
        }
        return self.runner(f"{kernel}.mlir", "--check", *self.flags, **arguments)


def check_norm(case, centered, residual, w_type=None, groups=None, **constants):
    # Few groups take several rounds, but unaligned rows move in vectors only among eight.
    groups = groups or (8 if case.columns % 8 else 3)
    w, bias = case.rng.standard_normal((2, case.columns)).astype(w_type or case.dtype)
    x, dy, extra = case.random(mean=3), case.random(), case.random()
    forward = {"x": x, "y": case.output(), "w": w, "rstd": poisoned(case.rows, f32)}
    if centered:
        forward |= {"bias": bias, "mean": poisoned(case.rows, f32)}
    if residual:
        forward |= {"residual": extra, "total": case.output()}
        x = (x.astype(f32) + extra.astype(f32)).astype(case.dtype)
    got = case.run("norm", eps=EPS, centered=centered, **forward)
    x64, dy64, extra64, w64, bias64 = exact(x, dy, extra, w, bias)
    mean = x64.mean(-1, keepdims=True) * centered
    rstd = 1 / np.sqrt(((x64 - mean) ** 2).mean(-1, keepdims=True) + EPS)
    normal = (x64 - mean) * rstd
    assert_close(got["y"], normal * w64 + bias64 * centered)
    assert_close(got["rstd"], rstd.ravel())

    backward = {"dy": dy, "x": x, "rstd": got["rstd"], "dx": case.output(), "w": w}
    backward |= {"dw": poisoned(w.shape, w.dtype), "partials": poisoned((2, groups, w.size), f32)}
    if centered:
        assert_close(got["mean"], mean.ravel())
        backward |= {"mean": got["mean"], "dbias": poisoned(w.shape, w.dtype)}
    if residual:
        np.testing.assert_array_equal(got["total"], x)
        backward["dtotal"] = extra
    got = case.run("norm_backward", **backward, **constants)
    weighted = dy64 * w64
    dx = weighted - normal * (weighted * normal).mean(-1, keepdims=True)
    dx -= weighted.mean(-1, keepdims=True) * centered
    assert_close(got["dx"], dx * rstd + extra64 * residual)
    assert_close(got["dw"], (dy64 * normal).reshape(-1, case.columns).sum(0))
    if centered:
        assert_close(got["dbias"], dy64.reshape(-1, case.columns).sum(0))


def check_rmsnorm(case):
    check_norm(case, centered=False, residual=False)


def check_layernorm(case):
    check_norm(case, centered=True, residual=True)


def log_sum_exp(x):
    top = x.max(-1, keepdims=True)
    return top + np.log(np.exp(x - top).sum(-1, keepdims=True))


def check_softmax(case):
    x, dy = case.random(), case.random()
    y = case.run("softmax", x=x, y=case.output())["y"]
    x64, y64, dy64 = exact(x, y, dy)
    assert_close(y, np.exp(x64 - log_sum_exp(x64)))
    dx = case.run("softmax_backward", y=y, dy=dy, dx=case.output())["dx"]
    assert_close(dx, y64 * (dy64 - (y64 * dy64).sum(-1, keepdims=True)))


def check_cross_entropy(case, labels=None, x=None, ignored=IGNORED):
    x = case.random() if x is None else x
    if labels is None:
        labels = case.rng.integers(0, case.columns, case.rows)
        labels[:1], labels[2::3] = case.columns - 1, ignored
    dloss = case.rng.standard_normal(case.rows).astype(f32)
    common = {"x": x, "labels": labels, "ignore_index": ignored}
    got = case.run("cross_entropy", loss=poisoned(case.rows, f32), lse=dloss * 0, **common)
    x64 = x.astype(np.float64).reshape(-1, case.columns)
    lse = log_sum_exp(x64)
    is_label = np.arange(case.columns) == labels[:, None]
    poison = np.where(is_label.any(-1), 0, np.nan)
    loss = lse[:, 0] - np.where(is_label, x64, 0).sum(-1) + poison
    assert_close(got["lse"], lse[:, 0])
    assert_close(got["loss"], np.where(labels == ignored, 0, loss))
    if case.rows % 2:
        common["addend"] = case.random()
    got = case.run(
        "cross_entropy_backward", lse=got["lse"], dloss=dloss, dx=case.output(), **common
    )
    dx = (np.exp(x64 - lse) - is_label) * (dloss + poison)[:, None]
    dx = np.where((labels == ignored)[:, None], 0, dx).reshape(case.shape)
    assert_close(got["dx"], dx + common.get("addend", 0))


CHECKS = [check_rmsnorm, check_layernorm, check_softmax, check_cross_entropy]
each_kernel = pytest.mark.parametrize("check", CHECKS)


@each_kernel
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((2, 25, 1000), f16),  # a warp for each row, and two rounds in one stage
        ((3, 16391), bfloat16),  # a cluster, and rows that are not aligned
        long((3, 20008), bfloat16),
        long((19, 101), f16),
        long((70, 128), bfloat16),  # one vector for each thread
        long((1,), f32),
        long((300, 67), f16),  # several teams with different skews, and several rounds
        long((35, 16389), f16),  # the same in a cluster
        long((700, 24), bfloat16),  # several rows in a warp, and several rounds
        long((23, 5120), f16),  # several teams of warps in a block
        long((9, 4100), f32),
        long((9, 1027), f32),  # rows that start anywhere in a vector
        long((17, 15359), f32),  # the same, with room for one stage
        long((2, 50257), bfloat16),
    ],
)
def test_static_shapes(run, rng, check, shape, dtype):
    check(Case(run, rng, shape, dtype))


@each_kernel
@pytest.mark.parametrize(
    ("shape", "dtype"), [long((37, 3), f32), long((9, 3000), bfloat16), long((3, 33001), f16)]
)
def test_dynamic_shapes(run, rng, check, shape, dtype):
    check(Case(run, rng, shape, dtype, ":dynamic"))


@pytest.mark.simulator
@pytest.mark.parametrize("check", [check_softmax, long(check_layernorm), long(check_cross_entropy)])
def test_rows_that_exceed_a_block_without_clusters(run, rng, check):
    check(Case(run, rng, (4, 26000), f32, flags=["--target=sm_86"]))


VIEWS = {
    "one_column_in": lambda a, rows, columns: a[:rows, 1 : columns + 1],
    "backwards": lambda a, rows, columns: a[::-2, ::-2],
}


@pytest.mark.long
@each_kernel
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views(run, rng, check, view):
    check(Case(run, rng, (9, 104), f16, view=view))


@pytest.mark.parametrize(("dtype", "w_type"), [(bfloat16, f32), long(f32, f16)])
@pytest.mark.parametrize("columns", [264, long(267)])
def test_weights_of_another_type(run, rng, dtype, w_type, columns):
    check_norm(Case(run, rng, (9, columns), dtype), centered=True, residual=False, w_type=w_type)


@pytest.mark.parametrize("groups", [20, long(150)])
def test_several_threads_add_a_column_s_partial_sums(run, rng, monkeypatch, groups):
    monkeypatch.setenv("CUTE_SIM_SMS", str(groups))
    case = Case(run, rng, (16 * groups, 520), f16)
    check_norm(case, centered=True, residual=False, groups=groups)


@pytest.mark.parametrize(
    ("shape", "multiprocessors"),
    [
        ((11, 1301), 14),
        long((61, 1302), 23),  # heads of four lengths
        long((3, 1301), 40),  # walks without a row
        long((45, 7001), 37),  # sums that do not fit in registers
    ],
)
def test_large_clusters_share_unaligned_rows_by_head(run, rng, monkeypatch, shape, multiprocessors):
    monkeypatch.setenv("CUTE_SIM_SMS", str(multiprocessors))
    case = Case(run, rng, shape, f16)
    check_norm(case, True, False, groups=12, threads=32, thread_values=8)


@pytest.mark.parametrize("columns", [24, long(520), long(523)])
def test_blocks_keep_pace_over_many_rounds(run, rng, monkeypatch, columns):
    monkeypatch.setenv("CUTE_SIM_SMS", "8")
    check_norm(Case(run, rng, (500, columns), f16), True, False, groups=9, threads=32)


@pytest.mark.long
@pytest.mark.parametrize("columns", [30520, 30521])
def test_layernorm_looks_ahead_among_many_long_rows(run, rng, columns):
    case = Case(run, rng, (72, columns), f16)
    x = case.random()
    y = case.run("norm", x=x, y=case.output(), eps=0.0, centered=True)["y"]
    (x,) = exact(x)
    assert_close(y, ((x.T - x.mean(1)) / x.std(1)).T)


@pytest.mark.parametrize("columns", [701, long(700), long(21), long(20001)])
def test_layernorm_keeps_a_small_variance_beside_a_large_mean(run, rng, columns):
    x = (1000 + rng.standard_normal((5, columns))).astype(f32)
    x[4, 0] = 1e5
    got = run("norm.mlir", x=x, y=x, eps=0.0, centered=True, rstd=poisoned(5, f32))
    x = x.astype(np.float64)
    np.testing.assert_allclose(got["rstd"], 1 / x.std(1), 3e-6)
    np.testing.assert_allclose(got["y"], ((x.T - x.mean(1)) / x.std(1)).T, 3e-6, 1e-4)


@pytest.mark.parametrize("dtype", [np.int64, long(np.int32)])
def test_bad_labels_give_nan_and_touch_nothing(run, rng, dtype):
    limits = np.iinfo(dtype)
    wraps_to_1 = 2**32 + 1 if dtype == np.int64 else -2
    labels = np.array([3, -1, 40, limits.max, limits.min, wraps_to_1, 5, IGNORED], dtype)
    case = Case(run, rng, (8, 40), f32)
    x = case.random()
    x[0, 4:], x[6] = -np.inf, np.nan
    check_cross_entropy(case, labels, x, ignored=5)


def test_masked_rows_are_as_in_torch(run, rng):
    case = Case(run, rng, (3, 77), f32)
    x = case.random()
    x[0], x[1, :-1], x[2] = -np.inf, -np.inf, np.finfo(f32).min
    y = case.run("softmax", x=x, y=case.output())["y"]
    assert_close(y, np.array([np.full(77, np.nan), np.arange(77) == 76, np.full(77, 1 / 77)]))
    check_cross_entropy(case, np.full(3, IGNORED), x[[1, 1, 2]])


@pytest.mark.long
@each_kernel
def test_no_rows(run, rng, check):
    check(Case(run, rng, (0, 77), f16))


def test_no_rows_give_gradients_of_zero(run):
    x, rstd, dw = np.zeros((0, 8), f32), np.zeros(0, f32), poisoned(8, f32)
    partials = poisoned((2, 1, 8), f32)
    got = run("norm_backward.mlir", dy=x, x=x, rstd=rstd, dx=x, dw=dw, partials=partials)
    np.testing.assert_array_equal(got["dw"], 0)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    "columns",
    ["4096", *map(long, ["128", "301", "5120", "262144", "4099", "50257", "400000", "?"])],
)
@pytest.mark.parametrize("dtype", ["bf16", long("f32")])
def test_no_kernel_spills(run, columns, dtype):
    x, w, stats = f"?x{columns}x{dtype}:align=16", f"{columns}x{dtype}:align=16", "?xf32"
    norm = {"x": x, "w": w, "mean": stats, "rstd": stats}
    sums = {"dw": w, "dbias": w, "partials": f"2x?x{columns}xf32:align=16"}
    loss = {"x": x, "labels": "?xi64", "lse": stats, "ignore_index": IGNORED}
    kernels = {
        "norm": norm
        | {"y": x, "eps": 0.1, "bias": w, "residual": x, "total": x, "centered": "true"},
        "norm_backward": norm | sums | {"dy": x, "dx": x},
        "softmax": {"x": x, "y": x},
        "softmax_backward": {"y": x, "dy": x, "dx": x},
        "cross_entropy": loss | {"loss": stats},
        "cross_entropy_backward": loss | {"dloss": stats, "dx": x, "addend": x},
    }
    flags = ["--emit", "cubin", "-o", run.folder / "kernel.cubin"]
    for kernel, arguments in kernels.items():
        assert run.compile(f"{kernel}.mlir", *flags, **arguments).stderr == ""


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(
    ("target", "threads"), [("sm_80", 512), ("sm_120", 512), ("sm_90a", 512), ("sm_90a", 128)]
)
def test_layer_norm_of_a_huge_row_does_not_spill(run, target, threads):
    x, w = "?x208000xf32:align=16", "208000xf32:align=16"
    flags = ["--target", target, "--emit", "cubin", "-o", run.folder / "kernel.cubin"]
    arguments = {"x": x, "y": x, "w": w, "bias": w, "eps": 0.1, "centered": "true"}
    assert run.compile("norm.mlir", *flags, **arguments, threads=threads).stderr == ""


X = "4x8xf32"


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("norm", f"{X} {X} 0.1 w=7xf32", "'w' has 7 elements, but 'x' has 8 columns"),
        ("norm", f"{X} {X} 0.1 rstd=4xf16", "'rstd' must hold f32, but holds f16"),
        ("norm", f"{X} {X} 0.1 mean=4xf32", "'mean' is found only if 'centered' is true"),
        ("norm", f"{X} y={X} 0.1 total=%y", "the output 'total' overlaps 'y'"),
        ("norm_backward", f"{X} {X} 4xf32 {X} dw=8xf32", "'dw' and 'dbias' need 'partials'"),
        ("norm_backward", f"{X} {X} 4xf32 {X} partials=1x3x8xf32", "'partials' must be (2,P,8)"),
        ("softmax_backward", f"{X} 4x9xf32 {X}", "'y' has extent 8 in mode 1, but 'dy' has 9"),
        ("cross_entropy", f"{X} 4xf32 4xf32 4xf32 0", "'labels' must hold i32 or i64"),
        (
            "cross_entropy",
            f"{X} 5xi32 4xf32 4xf32 0",
            "'labels' has 5 elements, but 'x' has 4 rows",
        ),
    ],
)
def test_bad_arguments(run, kernel, arguments, message):
    flags = [word for value in arguments.split() for word in ("--arg", value)]
    assert message in run.fails(f"{kernel}.mlir", *flags)


@pytest.mark.simulator
def test_the_manual_s_example(capsys):
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/rows.md").read_text())
    exec(code, {})
    assert capsys.readouterr().out == "1.000\n"
