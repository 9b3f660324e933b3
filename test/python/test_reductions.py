"""The reductions, argmax and scan of kernels/lib/, against NumPy and under the checker."""

import shutil
from itertools import accumulate

import numpy as np
import pytest
from harness import KERNELS, poisoned

THREADS = 96

# Maps x -> a x + b, as a << 16 | b modulo 2^16. Composing them is not commutative.
OPERATIONS = """
cute.func private @compose(%f, %g) {
  %a = cute.shr(%g, 16)
  cute.return or(shl(%a * shr(%f, 16), 16), and(%a * and(%f, 65535) + %g, 65535))
}
cute.func private @by_first(%a, %b) {
  cute.return where(gt(%a[0], %b[0]), %a, %b)
}
"""


def source(body, blocks=1, library=KERNELS, block=THREADS):
    names = ("reduce", "argmax", "scan")
    imports = "".join(f'cute.import "{library}/lib/{name}.mlir"\n' for name in names)
    return f"""{imports}{OPERATIONS}
    cute.kernel @kernel(%x, %y) {{
      %t = cute.let(block_idx() * {THREADS} + thread_idx())
      {body}
    }}
    cute.func @main(%x, %y) {{
      cute.launch @kernel(%x, %y) grid({blocks}) block({block}) cluster({blocks})
    }}"""


@pytest.mark.parametrize(("function", "blocks"), [("block_reduce", 1), ("cluster_reduce", 3)])
def test_fragments_are_reduced_by_name_and_by_function(run, rng, function, blocks):
    body = f"""%own = cute.make_fragment((2, 2), f32)
      cute.copy(%x[%t, _, _], %own)
      cute.copy(@{function}(%own, add, 0), %y[0, %t, _, _])
      cute.copy(@{function}(%own, @by_first, -inf), %y[1, %t, _, _])"""
    x = rng.permutation(blocks * THREADS * 4).reshape(-1, 2, 2).astype(np.float32) - 2000
    y = run(source(body, blocks), "--check", x=x, y=poisoned((2, *x.shape), x.dtype))["y"]
    np.testing.assert_array_equal(y[0], np.broadcast_to(x.sum(0), x.shape))
    np.testing.assert_array_equal(y[1], np.broadcast_to(x[x[:, 0, 0].argmax()], x.shape))


def test_a_cluster_reduces_in_a_loop(run, rng):
    body = f"""%team = cute.call @open_team(%x[0, 0], {THREADS}, 4)
      cute.for %i = 0 to 7 {{
        cute.store(%y, (%i, %t), @reduce_in_team(%team, %x[%i, %t], min, 1000, %i))
      }}"""
    x = rng.integers(1, 1000, (7, 4 * THREADS))
    y = run(source(body, 4), "--check", x=x, y=poisoned(x.shape, x.dtype))["y"]
    np.testing.assert_array_equal(y, np.broadcast_to(x.min(1, keepdims=True), x.shape))


def test_argmax(run, rng):
    body = f"""cute.for %i = 0 to size<[0]>(%x) {{
        %own = cute.make_fragment(3, f16)
        cute.copy(local_partition(%x[%i, _], {THREADS}, %t), %own)
        %value, %index = cute.call @block_argmax(%own, make_tensor(%t, 3:{THREADS}))
        cute.store(%y, (0, %i, %t), %value)
        cute.store(%y, (1, %i, %t), convert(%index, f32))
      }}"""
    x = rng.standard_normal((6, 3 * THREADS)).astype(np.float16)
    x[1] = -np.abs(x[1])
    x[2] = -np.inf
    x[3, [250, 77, 100]] = 9
    x[4, [5, 200, 140]] = np.inf, np.nan, -np.nan
    x[5], x[5, 40], x[5, 50] = -1, -0.0, 0.0
    y = run(source(body), "--check", x=x, y=poisoned((2, 6, THREADS), np.float32))["y"]
    expected = np.stack([x.max(1), x.argmax(1)])[..., None]
    np.testing.assert_array_equal(y, np.broadcast_to(expected, y.shape))


def compose(f, g):
    return ((g >> 16) * (f >> 16) % 65536) << 16 | ((g >> 16) * (f & 65535) + g) % 65536


def scan_body(op, neutral):
    return f"""%last = cute.for %i = 0 to 3 carry(%before = convert({neutral}, ui32)) {{
        %own = cute.make_fragment(5, ui32)
        cute.copy(%x[%i, %t, _], %own)
        %prefixes, %total = cute.call @block_scan(%own, {op}, {neutral}, %before)
        cute.copy(%prefixes, %y[%i, %t, _])
        cute.yield %total
      }}"""


@pytest.mark.parametrize(
    ("op", "neutral", "join"),
    [("add", 0, lambda a, b: (a + b) % 2**32), ("@compose", 65536, compose)],
)
def test_scan(run, rng, op, neutral, join):
    x = rng.integers(0, 2**32, (3, THREADS, 5), np.uint32) | np.uint32(65536)
    y = run(source(scan_body(op, neutral)), "--check", x=x, y=poisoned(x.shape, x.dtype))["y"]
    assert y.ravel().tolist() == list(accumulate(x.ravel().tolist(), join))


@pytest.mark.simulator
@pytest.mark.parametrize("block", ["(32, 2)", "48"])
@pytest.mark.parametrize(
    "names",
    [
        "%a = cute.call @block_reduce",
        "%a = cute.call @cluster_reduce",
        "%a, %b = cute.call @block_scan",
    ],
)
def test_another_shape_of_block_is_refused(run, block, names):
    x = np.ones(4, np.float32)
    kernel = source(f"{names}(@as_fragment(%x[0]), add, 0)", block=block)
    assert "must be whole warps along x" in run.fails(kernel, x=x, y=x)


@pytest.mark.simulator
@pytest.mark.parametrize("barrier", ["\n  cute.sync_threads", "\n    cute.sync_threads"])
def test_a_scan_needs_each_barrier(run, tmp_path, barrier):
    library = shutil.copytree(KERNELS, tmp_path / "kernels")
    scan = library / "lib/scan.mlir"
    scan.write_text(scan.read_text().replace(barrier, ""))
    x, y = np.ones((2, 3, THREADS, 5), np.uint32)
    message = run.fails(source(scan_body("add", 0), library=library), "--check", x=x, y=y)
    assert "error: race" in message or "error: uninitialized" in message
