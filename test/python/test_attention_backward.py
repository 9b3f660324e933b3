"""The backward pass of the attention operator, against NumPy in float64."""

import shutil
import warnings
from functools import partial

import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from attention_runs import (
    BF16,
    attend,
    block_mask,
    final_scores,
    normal,
    qkv,
    rotating,
    run,
    sequence,
    softmax,
    starts,
)
from harness import poisoned

LONG = pytest.mark.long
KERNELS = "fused", "passes", "sm80"
all_kernels = pytest.mark.parametrize("kernel", KERNELS)


class Reference:
    """The forward pass of one batch, its gradients, and bounds on their errors."""

    def __init__(self, do, q, k, v, **options):
        scores = final_scores(q, k, **options)
        p, logs = softmax(scores)
        dtype, sharing = q.dtype, q.shape[1] // k.shape[1]
        scale, cap = options.get("scale", q.shape[3] ** -0.5), options.get("softcap")
        do, q = do.astype(float), q.astype(float)
        k, v = (np.repeat(x.astype(float), sharing, axis=1) for x in (k, v))
        self.o, self.lse = (p @ v).astype(dtype), logs.astype(np.float32)

        def by_keys(weights, x):
            each = weights.swapaxes(2, 3) @ x
            return each.reshape(len(x), x.shape[1] // sharing, sharing, *each.shape[2:]).sum(2)

        slopes = 1 - np.tanh(q @ k.swapaxes(2, 3) * scale / cap) ** 2 if cap else 1
        excess = do @ v.swapaxes(2, 3) - (do * self.o.astype(float)).sum(3, keepdims=True)
        ds = p * excess * slopes * scale
        self.gradients = ds @ k, by_keys(ds, q), by_keys(p, do)
        # p and ds are rounded once, and so is each result. A cap's tanh is within 2^-11.
        self.step = float(ml_dtypes.finfo(dtype).eps) / 2
        relative = self.step + 2.0**-14 + ((cap + 2) * 2.0**-11 if cap else 0)
        tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal) * (p > 0)
        ds_error = (p * (relative * np.abs(excess) + 2.0**-14) + tiny) * abs(scale)
        self.bounds = (
            ds_error @ np.abs(k),
            by_keys(ds_error, np.abs(q)),
            by_keys(relative * p + tiny, np.abs(do)),
        )

    def check(self, gradients):
        for name, got, want, bound in zip(
            "qkv", gradients, self.gradients, self.bounds, strict=True
        ):
            allowed = bound + self.step * np.abs(want) + 2.0**-24 * (bound > 0)
            assert (np.abs(got.astype(float) - want) <= allowed).all(), f"d{name}"


def run_kernel(kernel, q, k, v, o, lse, **options):
    """`kernel` is one of KERNELS, or a part of a variant's name."""
    fused = "sm90_128x128x64_2" if q.shape[-1] <= 64 else "sm90_128x64x128_3"
    variant = {"fused": fused, "passes": "sm90"}.get(kernel, kernel)
    run(variant, q, k, v, o, lse, deterministic=kernel == "passes", **options)


def differentiate(kernel, do, q, k, v, o, lse, **options):
    dq, dk, dv = (poisoned(x.shape, x.dtype) for x in (q, k, v))
    run_kernel(kernel, q, k, v, o, lse, do=do, dq=dq, dk=dk, dv=dv, **options)
    return dq, dk, dv


def check(rng, kernel, q, k, v, **options):
    do = normal(rng, *q.shape, dtype=q.dtype)
    reference = Reference(do, q, k, v, **options)
    reference.check(differentiate(kernel, do, q, k, v, reference.o, reference.lse, **options))


@pytest.mark.parametrize("kernel", ["fused", pytest.param("passes", marks=LONG), "sm80"])
def test_windows_over_ragged_lengths(rng, kernel):
    """One compile serves them all."""
    for queries, keys, window, align in [
        (1, 1, (0, 0), "top_left"),
        (150, 290, (100, 3), "bottom_right"),
        (200, 70, (9, 0), "bottom_right"),
        (9, 600, (5, 20), "top_left"),
        *[(3, 0, (1, 1), "top_left"), (0, 5, (1, 1), "top_left")] * (kernel == "sm80"),
    ]:
        check(rng, kernel, *qkv(rng, queries, keys, 24), window=window, align=align, scale=0.3)


@LONG
@all_kernels
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": True, "align": "bottom_right", "window": (50, 7), "softcap": 2.0},
        {"window": (20, None)},
        {"scale": -0.2, "causal": True},
        {"scale": 0.0, "softcap": 30},
    ],
)
def test_options(rng, kernel, options):
    check(rng, kernel, *qkv(rng, 140, 270, heads=(4, 2), batch=2, dtype=np.float16), **options)


def arguments(width, rows=1, **options):
    q, k, v, o, do, dq, dk, dv = np.empty((8, 1, 1, rows, width), BF16)
    lse = np.empty((1, 1, rows), np.float32)
    return ops.AttentionArguments(q, k, v, o, lse, do=do, dq=dq, dk=dk, dv=dv, **options)


def every_variant():
    """Each with one D for each multiple of 32 that it rounds up to."""
    return [
        (op.metadata.variant_name, width)
        for width in (8, 64, 88, 128, 136, 192, 216, 256)
        for op in ops.get_operators(arguments(width), "90a")
    ]


@LONG
@pytest.mark.parametrize(("variant", "width"), every_variant())
def test_every_variant(rng, variant, width):
    check(rng, variant, *qkv(rng, 270, 140, width, heads=(2, 2)), causal=width % 64 == 0)


@LONG
@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize("width", [64, 96, 128, 192, 256])
def test_assembles_with_no_warning_of_serialised_wgmma(width):
    args = arguments(width, 8192, causal=True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ops.get_operators(args, "90a")[0].compile(args, "cuda").cubin


@LONG
@pytest.mark.simulator
@pytest.mark.parametrize(("target", "width"), [("80", 128), ("86", 256), ("120", 136)])
def test_targets_without_wgmma(rng, target, width):
    q, k, v = qkv(rng, 70, 90, width)
    reference = Reference(q, q, k, v)
    reference.check(differentiate("", q, q, k, v, reference.o, reference.lse, target=target))


BIASES = [((2, 1, 70, 90), bool), ((90,), BF16), ((2, 70, 90), np.float32)]


@LONG
@all_kernels
@pytest.mark.parametrize(("shape", "dtype"), BIASES)
def test_bias(rng, kernel, shape, dtype):
    bias = rng.random(shape) < 0.5 if dtype is bool else normal(rng, *shape, dtype=dtype)
    bias.reshape(-1, 90)[0, :-1] = False if dtype is bool else -np.inf
    check(rng, kernel, *qkv(rng, 70, 90, 32, batch=2), bias=bias, softcap=3.0, causal=True)


@pytest.mark.parametrize(
    ("kernel", "lines", "options"),
    rotating([(k, *m) for k in KERNELS for m in [((2, 1), {}), ((4,), {"window": (200, 100)})]]),
)
def test_blocks_that_a_mask_hides_are_skipped(rng, kernel, lines, options):
    """A block that was computed would spread the NaN of its keys or queries."""
    q, k, v = qkv(rng, 400, 420, 32, heads=(4, 2), batch=2)
    do, mask = normal(rng, *q.shape), block_mask(rng, *lines, 400, 420)
    mask[..., 128:256, :] = mask[..., 128:256] = False
    reference = Reference(do, q, k, v, bias=mask, **options)
    for x in do, v:
        x[:, :, 128:256] = np.nan
    reference.check(
        differentiate(kernel, do, q, k, v, reference.o, reference.lse, bias=mask, **options)
    )


@LONG
@all_kernels
def test_a_bias_that_is_one_number_in_each_block(rng, kernel):
    bias = np.float32([[0, 2, -1e9], [-3, -np.inf, -1.5]]).repeat(128, 0).repeat(128, 1)
    check(rng, kernel, *qkv(rng, 200, 300, 40), bias=bias[:200, :300], window=(300, 300))


@LONG
@all_kernels
def test_scores_far_below_zero_stay_finite(rng, kernel):
    """Keys past the end have a score of 0, whose weight would overflow."""
    q, k, v = qkv(rng, 20, 30, 32)
    q[..., 0], k[..., 0] = 16, -40
    check(rng, kernel, q, k, v)


@LONG
@all_kernels
@pytest.mark.parametrize("width", [40, 256])
def test_rows_whose_bias_is_too_great_for_lse(rng, kernel, width):
    """Their scores are small multiples of 1/4, or vanish beside the bias even in float64."""
    if (kernel, width) == ("fused", 256):
        pytest.skip("no such kernel")
    q, k, v = qkv(rng, 70, 90, width)
    q, k = np.sign(q), (np.sign(k) * (np.arange(width) % 8 == 7)).astype(BF16)
    shifts = rng.choice(np.float32([0, -1e4, 2**20, -(2**21), -1e30, -3e38, 3e38]), (2, 70, 1))
    bias = np.where(rng.random(90) < 0.8, shifts, np.finfo(np.float32).min)
    do, options = normal(rng, *q.shape), {"bias": bias, "scale": 0.25, "window": (30, 25)}
    do[:, :, ::5] = 0
    _, lse = attend("", q, k, v, **options)
    reference = Reference(do, q, k, v, **options | {"bias": bias.clip(-2e38, 2e38)})
    reference.check(differentiate(kernel, do, q, k, v, reference.o, lse, **options))


PACKED = [({"causal": True, "align": "bottom_right"}, 32), ({}, 256), ({"window": (30, 4)}, 96)]


@pytest.mark.parametrize(
    ("kernel", "options", "width"),
    rotating([(k, *p) for k in KERNELS for p in PACKED if (k, p[1]) != ("fused", 256)]),
)
def test_packed_sequences_touch_nothing_around_them(rng, kernel, options, width):
    q_starts, k_starts = starts(1, 0, 200, 5, 17, 0), starts(140, 3, 150, 0, 17, 0)
    q, do, o, dq = normal(rng, 4, q_starts[-1] + 3, 2, width)
    k, v, dk, dv = normal(rng, 4, k_starts[-1] + 3, 1, width)
    lse = poisoned((2, len(q)), np.float32)
    for x in q, k, v, do, o:
        x[:2] = x[-3:] = np.nan
    for x in dq, dk, dv:
        x[:] = 7
    references = []
    for i in range(6):
        queries = (sequence(x, q_starts, i) for x in (do, q))
        references.append(
            Reference(*queries, *(sequence(x, k_starts, i) for x in (k, v)), **options)
        )
        sequence(o, q_starts, i)[...] = references[i].o
        sequence(lse.T, q_starts, i)[...] = references[i].lse
    given = {"do": do, "dq": dq, "dk": dk, "dv": dv, "q_starts": q_starts, "k_starts": k_starts}
    run_kernel(kernel, q, k, v, o, lse, **given, **options)
    for i, reference in enumerate(references):
        reference.check([sequence(dq, q_starts, i), *(sequence(x, k_starts, i) for x in (dk, dv))])
    assert all((x[:2] == 7).all() and (x[-3:] == 7).all() for x in (dq, dk, dv))


@LONG
@all_kernels
@pytest.mark.parametrize("offsets", [[0, 9, 5], [-1, 3, 9], [0, 3, 2**31 - 1]])
@pytest.mark.parametrize("name", ["q_starts", "k_starts"])
@pytest.mark.simulator
def test_bad_offsets_are_reported(rng, kernel, name, offsets):
    q, lse = normal(rng, 9, 4, 32), np.zeros((4, 9), np.float32)
    given = dict.fromkeys(["q_starts", "k_starts"], np.array([0, 4, 9], np.int32))
    given[name] = np.array(offsets, np.int32)
    with pytest.raises(RuntimeError, match=f"'{name}' puts sequence . at .* must rise within"):
        differentiate(kernel, q, q, q, q, q, lse, **given)


def test_deterministic_rules_out_sums_in_the_workspace():
    def fused(**options):
        args = arguments(128, 4096, **options)
        return [op.workspace_size(args) > 4 * args.q.size for op in ops.get_operators(args, "90a")]

    assert fused()[0]
    assert not any(fused(deterministic=True))


@LONG
@pytest.mark.simulator
def test_the_functions_take_any_strides_and_make_their_outputs(rng):
    q, k, v = (x[..., 1:] for x in qkv(rng, 40, 50, 33))
    do = np.broadcast_to(np.ones(1, BF16), q.shape)
    reference = Reference(do, q, k, v)
    tensors = do, q, k, v, reference.o
    reference.check(ops.attention_backward(*tensors, reference.lse))
    offsets = np.int32([0, 40]), np.int32([0, 50])
    rows = (x[0].swapaxes(0, 1) for x in tensors)
    packed = ops.attention_varlen_backward(*rows, reference.lse[0], *offsets)
    reference.check([x.swapaxes(0, 1)[None] for x in packed])


@pytest.mark.gpu
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("length", "width"), [(777, 64), (2001, 128), (1500, 256)])
def test_the_error_is_at_most_twice_that_of_flash(deterministic, dtype, length, width):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    do, *inputs = torch.randn(4, 2, 8, length, width, device="cuda").to(getattr(torch, dtype))

    def peer(dtype):
        leaves = [x.to(dtype).detach().requires_grad_() for x in inputs]
        o = torch.nn.functional.scaled_dot_product_attention(*leaves, is_causal=True)
        return torch.autograd.grad(o, leaves, do.to(dtype))

    exact = peer(torch.float64)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
        flash = peer(do.dtype)
    forward = ops.attention(*inputs, causal=True, return_lse=True)
    backward = partial(ops.attention_backward, do, *inputs, *forward, causal=True)
    gradients = backward(deterministic=deterministic)
    for ours, theirs, want in zip(gradients, flash, exact, strict=True):
        assert (ours - want).abs().max() <= 2 * (theirs - want).abs().max()
        assert (ours - want).abs().mean() <= 2 * (theirs - want).abs().mean()
    for _ in range(5 * deterministic):
        assert all(map(torch.equal, gradients, backward(deterministic=True)))
