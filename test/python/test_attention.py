"""The attention kernel, against NumPy in float64."""

import shutil

import cute_mlir as cute
import ml_dtypes
import numpy as np
import pytest
from harness import Tensor, poisoned

KERNEL = "attention.mlir"
BF16 = ml_dtypes.bfloat16
both_masks = pytest.mark.parametrize("causal", [0, 1])


def operands(rng, queries, keys, width=128, heads=(1, 1), batch=1, dtype=np.float16, spread=1.0):
    shapes = (heads[0], queries), (heads[1], keys), (heads[1], keys)
    q, k, v = (rng.standard_normal((batch, *shape, width)) for shape in shapes)
    return (q * spread).astype(dtype), k.astype(dtype), v.astype(dtype)


def assert_attends(run, q, k, v, causal, *flags, o=None, options="", **constants):
    o = poisoned(q.shape, q.dtype) if o is None else o
    tensors = {name: Tensor(x, options) for name, x in zip("qkvo", (q, k, v, o), strict=True)}
    result = run(KERNEL, *flags, **tensors, causal=causal, **constants)["o"].astype(np.float64)

    step = float(ml_dtypes.finfo(q.dtype).eps) / 2
    k, v = (np.repeat(x.astype(np.float64), q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    scores = q.astype(np.float64) @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    if causal:
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    weights /= weights.sum(axis=3, keepdims=True)
    # The weights are rounded once, and so is the result. The scores are sums in f32.
    score_error = 2.0**-20 * np.abs(scores[np.isfinite(scores)]).max()
    bound = (step + score_error) * (weights @ np.abs(v)) + step * np.abs(weights @ v) + 2.0**-22
    assert (np.abs(result - weights @ v) <= bound).all()


@both_masks
@pytest.mark.parametrize("length", [1, 127, 129, 400])
def test_ragged_lengths_known_at_run_time(run, rng, length, causal):
    assert_attends(run, *operands(rng, length, length), causal, options=":dynamic")


@both_masks
@pytest.mark.parametrize(("dtype", "width"), [(np.float16, 64), (BF16, 64), (BF16, 128)])
def test_types_and_widths_are_clean_under_check(run, rng, dtype, width, causal):
    q, k, v = operands(rng, 270, 270, width, heads=(2, 1), dtype=dtype)
    assert_attends(run, q, k, v, causal, "--check")


@both_masks
def test_groups_of_heads_share_keys_and_blocks_take_many_tiles(run, rng, causal):
    q, k, v = operands(rng, 260, 260, 64, heads=(6, 2), batch=2)
    assert_attends(run, q, k, v, causal, options=":dynamic")


@pytest.mark.parametrize("heads", [(3, 3), (9, 3)])
def test_clusters_whose_tiles_lie_in_two_heads_or_past_the_last(run, rng, heads):
    assert_attends(run, *operands(rng, 100, 300, heads=heads), 0, "--check")


@both_masks
@pytest.mark.parametrize(("queries", "keys"), [(3, 300), (300, 1), (300, 140)])
def test_queries_and_keys_may_differ_in_length(run, rng, queries, keys, causal):
    assert_attends(run, *operands(rng, queries, keys), causal, options=":dynamic")


@both_masks
def test_attention_over_no_keys_is_zero(run, rng, causal):
    q, k, v = operands(rng, 5, 0, heads=(4, 2))
    result = run(KERNEL, "--check", q=q, k=k, v=v, o=poisoned(q.shape, q.dtype), causal=causal)
    np.testing.assert_array_equal(result["o"], 0)


@pytest.mark.parametrize(
    "offsets",
    [200, np.linspace(-400, -100, 520), np.linspace(400, 100, 520)],
    ids=["high", "rising", "falling"],
)
def test_scores_far_beyond_the_range_of_exp(run, rng, offsets):
    q, k, v = operands(rng, 40, 520, spread=8.0)
    q[..., 0], k[..., 0] = 16, offsets
    assert_attends(run, q, k, v, 0)


@pytest.mark.parametrize(("dtype", "size"), [(np.float16, 30000), (BF16, 1e6), (BF16, 1.5e18)])
def test_one_key_gives_its_value_whatever_the_score(run, rng, dtype, size):
    q, k, v = operands(rng, 64, 1, dtype=dtype)
    q[...], k[...] = np.linspace(-size, size, 64)[:, None], size
    o = run(KERNEL, q=q, k=k, v=v, o=poisoned(q.shape, dtype))["o"]
    np.testing.assert_allclose(o.astype(float), np.broadcast_to(v, o.shape).astype(float), 2**-10)


@both_masks
@pytest.mark.parametrize("dtype", [np.float16, BF16])
def test_huge_scores_pick_the_best_keys_and_leave_other_rows_alone(run, rng, dtype, causal):
    q, k, v = operands(rng, 300, 300, 64, dtype=dtype)
    q[..., :48], k[..., :48] = 0, 1000 * rng.integers(1, 60, (300, 1))
    usual = run(KERNEL, q=q, k=k, v=v, o=poisoned(q.shape, dtype), causal=causal)["o"][0, 0]
    q[0, 0, ::3] = 0
    q[0, 0, ::3, :48] = (rng.choice([-1, 1], 100) * np.geomspace(1, 60000, 100))[:, None]
    o = run(KERNEL, q=q, k=k, v=v, o=poisoned(q.shape, dtype), causal=causal)["o"][0, 0]

    others = np.arange(300) % 3 != 0
    np.testing.assert_array_equal(o[others].view(np.int16), usual[others].view(np.int16))
    q, k, v, o = (x.astype(float) for x in (q[0, 0], k[0, 0], v[0, 0], o))
    scores = np.where(np.tri(300, dtype=bool) | (not causal), q @ k.T, -np.inf)
    best = scores == scores.max(axis=1, keepdims=True)
    error = np.abs(o - best @ v / best.sum(axis=1, keepdims=True))
    assert (error[::3] <= float(ml_dtypes.finfo(dtype).eps) * np.abs(v).max()).all()


@pytest.mark.parametrize("slack", [8, 15])
def test_a_huge_top_rises_by_its_last_bit(run, rng, slack):
    """Each block of keys scores one ulp more than the one before."""
    q, k, v = operands(rng, 1, 3 * 112, 64)
    q[...], k[...] = 0, 0
    q[..., :2], k[..., 0], k[..., 1] = (32768, 1), 32768, 128 * (np.arange(3 * 112) // 112)
    v[:, :, -112:] = 1
    o = run(KERNEL, q=q, k=k, v=v, o=poisoned(q.shape, q.dtype), slack=slack)["o"]
    np.testing.assert_array_equal(o, 1)


@pytest.mark.parametrize(("dtype", "lost"), [(np.float16, 2.0**-25), (BF16, 0)])
def test_only_f16_loses_tiny_weights(run, rng, dtype, lost):
    q, k, v = (np.zeros_like(x) for x in operands(rng, 1, 8192, 64, dtype=dtype))
    q[..., 0], k[:, :, 0, 0], v[:, :, 1:] = 8, 17.5, 100
    o = run(KERNEL, q=q, k=k, v=v, o=poisoned(q.shape, dtype))["o"].astype(float)
    exact = 100 * 8191 / (8191 + np.exp(17.5))
    assert (
        np.abs(o - exact) <= float(ml_dtypes.finfo(dtype).eps) * exact + 8192 * lost * 100
    ).all()


@pytest.mark.parametrize("causal", [False, True])
def test_causal_may_be_a_truth_value(run, rng, causal):
    assert_attends(run, *operands(rng, 20, 20), causal)


def test_a_nan_stays_in_its_row(run, rng):
    q, k, v = operands(rng, 130, 130, 64, heads=(12, 1))
    q[0, 0, 5, 7] = np.nan
    o = run(KERNEL, q=q, k=k, v=v, o=np.zeros_like(q))["o"]
    assert np.isnan(o[0, 0, 5]).all()
    assert np.isnan(o).sum() == 64


def test_views_of_a_packed_projection(run, rng):
    packed = rng.standard_normal((2, 150, 3, 2, 64)).astype(np.float16)
    q, k, v = (packed[:, :, i].swapaxes(1, 2) for i in range(3))
    assert_attends(run, q, k, v, 1, o=poisoned((2, 150, 2, 64), np.float16).swapaxes(1, 2))


@pytest.mark.simulator
def test_the_output_may_be_q_or_interleave_but_not_overlap(rng):
    packed = rng.standard_normal((1, 41, 4, 2, 64)).astype(np.float16)
    q, k, v, o = (packed[:, :40, i].swapaxes(1, 2) for i in range(4))
    attend = cute.compile(KERNEL, q, k, v, o, causal=True)
    expected = poisoned(q.shape, q.dtype)
    attend(q, k, v, expected)
    later_q, later_k = (packed[:, 1:, i].swapaxes(1, 2) for i in range(2))
    for output, message in [
        (k, "the output 'o' overlaps 'k'"),
        (v, "the output 'o' overlaps 'v'"),
        (later_k, "the output 'o' overlaps 'k'"),
        (later_q, "the output 'o' overlaps 'q', but is not the same view"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            attend(q, k, v, output)
    for output in o, q:
        attend(q, k, v, output)
        np.testing.assert_array_equal(output, expected)


@pytest.mark.simulator
def test_inputs_may_be_read_only(rng):
    q, k, v = (np.broadcast_to(x, (2, 1, 8, 64)) for x in operands(rng, 8, 8, 64))
    o = poisoned(q.shape, q.dtype)
    cute.compile(KERNEL, q, k, v, o)(q, k, v, o)
    np.testing.assert_array_equal(o[0].view(np.int16), o[1].view(np.int16))
    assert np.isfinite(o).all()


@pytest.mark.long
@both_masks
@pytest.mark.parametrize(
    "constants", [{"tile": "(192,64)", "stages": 3, "slack": 0}, {"stages": 1}]
)
def test_other_tilings(run, rng, constants, causal):
    assert_attends(run, *operands(rng, 400, 400), causal, **constants)


@pytest.mark.parametrize("shape", ["0x2x8x64", "1x0x8x64", "1x2x0x64"])
def test_nothing_to_do(run, shape):
    assert run(KERNEL, **dict.fromkeys("qkvo", f"{shape}xf16")).stderr == ""


@pytest.mark.gpu
@both_masks
@pytest.mark.parametrize("width", [64, 128])
def test_many_tiles_for_each_multiprocessor(run, rng, width, causal):
    q, k, v = operands(rng, 1100, 1100, width, heads=(20, 5), batch=2, dtype=BF16, spread=3.0)
    assert_attends(run, q, k, v, causal, options=":dynamic")


@pytest.mark.parametrize(
    ("names", "value", "message"),
    [
        ("qkvo", "1x4x8x96xf16", "D must be 64 or 128, but is 96 in 'q'"),
        ("qkvo", "1x4x8x96xf16:dynamic", "D must be 64 or 128, but is 96 in 'q'"),
        ("qkvo", "1x4x8x64xf32", "'q' must hold f16 or bf16, but holds f32"),
        ("kv", "1x4x8x128xf16", "D is 64 in 'q', but 128 in 'k'"),
        ("kv", "2x4x8x64xf16", "B is 1 in 'q', but 2 in 'k'"),
        ("kv", "1x3x8x64xf16", "the 4 heads of 'q' are no multiple of the 3 heads of 'k'"),
        ("v", "1x4x9x64xf16", "'k' has extent 8 in mode 2, but 'v' has 9"),
        ("v", "1x4x8x64xbf16", "'q' holds f16, but 'v' holds bf16"),
        ("o", "1x4x7x64xf16", "'q' has extent 8 in mode 2, but 'o' has 7"),
        ("o", "1x4x8x64xf16:strides=(0,0,64,1)", "the output 'o' has stride 0 in mode 1"),
        ("o", "1x4x8x64xf16:strides=(0,512,8,1)", "the output 'o' overlaps itself along mode 2"),
        ("o", "%k", "the output 'o' overlaps 'k'"),
        ("k", "4x8x64xf16", "'k' must have the modes (B,H,S,D), but has the shape (4,8,64)"),
        ("k", "1x4x8x64xf16:strides=(2048,512,1,8)", "'k' must be contiguous along D"),
        ("k", "1x4x8x64xf16:strides=(0,512,-64,1)", "'k' has the negative stride -64 in mode 2"),
        ("k", "1x4x8x64xf16:offset=4", "'k' must start on 16 bytes"),
    ],
)
def test_bad_operands_are_named(run, names, value, message):
    tensors = dict.fromkeys("qkvo", "1x4x8x64xf16") | dict.fromkeys(names, value)
    assert message in run.fails(KERNEL, **tensors)


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"tile": "(64,128)"}, "a tile has 128 or 192 queries, not 64"),
        ({"tile": "(128,72)"}, "a tile's 72 keys are no multiple of 16"),
        ({"tile": 128}, "'tile' must be (queries, keys), not 128"),
        ({"tile": "(128,64,3)"}, "'tile' must be (queries, keys), not (128,64,3)"),
        ({"tile": "(128,0)"}, "'tile' must have 16 to 256 keys, not 0"),
        ({"tile": "(128,272)"}, "'tile' must have 16 to 256 keys, not 272"),
        ({"stages": 0}, "'stages' must be a positive integer, not 0"),
        ({"stages": 2.5}, "'stages' must be a positive integer, not 2.5"),
        ({"causal": None}, "'causal' must be true, false or a number"),
        ({"slack": True}, "'slack' must be from 0 to 15, not true"),
        ({"slack": 16}, "'slack' must be from 0 to 15, not 16"),
    ],
)
def test_bad_constants_are_named(run, constants, message):
    assert message in run.fails(KERNEL, **dict.fromkeys("qkvo", "1x4x8x64xf16"), **constants)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@both_masks
def test_assembles_with_no_spill_and_no_serialised_wgmma(run, tmp_path, causal):
    """Either would be a warning. With D unknown, this compiles the kernels for both widths."""
    flags = "--target", "sm_90a", "--emit", "cubin", "-o", tmp_path / "attention.cubin"
    tensors = dict.fromkeys("qkvo", "?x?x?x?xbf16")
    assert run.compile(KERNEL, *flags, **tensors, causal=causal).stderr == ""
