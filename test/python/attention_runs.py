"""Runs the attention operator on NumPy's arrays, and compares it with float64."""

from itertools import product

import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import poisoned
from operator_runs import CHECKED, to_device
from sampling import sample

BF16 = ml_dtypes.bfloat16


def rotating(cases, count=1):
    chosen = sample(cases, count)
    return [pytest.param(*case, marks=() if case in chosen else pytest.mark.long) for case in cases]


def starts(*lengths):
    return np.cumsum([2, *lengths], dtype=np.int32)


def sequence(x, offsets, index):
    return x[None, offsets[index] : offsets[index + 1]].swapaxes(1, 2)


def normal(rng, *shape, dtype=BF16):
    return rng.standard_normal(shape).astype(dtype)


def qkv(rng, queries, keys, width=64, heads=(2, 1), batch=1, dtype=BF16):
    shapes = (heads[0], queries), (heads[1], keys), (heads[1], keys)
    return [normal(rng, batch, *shape, width, dtype=dtype) for shape in shapes]


def block_mask(rng, *shape):
    """Each square of 128 is all false, all true, or one of those but for a single element."""
    mask = np.empty(shape, bool)
    for line in np.ndindex(shape[:-2]):
        for row, column in product(range(0, shape[-2], 128), range(0, shape[-1], 128)):
            square = mask[line][row : row + 128, column : column + 128]
            square[...] = rng.random() < 0.6
            square[tuple(rng.integers(square.shape))] = rng.random() < 0.5
    return mask


def run(variant, *tensors, catalogue=CHECKED, target=None, **options):
    """Runs the best operator whose variant has that in its name. Outputs are written in place."""
    memories = {}
    args = ops.AttentionArguments(
        *(to_device(x, memories) for x in tensors),
        **{name: to_device(x, memories) for name, x in options.items()},
    )
    catalogue.get_operators(args, target, lambda meta: variant in meta.variant_name)[0].run(args)
    for raw, memory in memories.values():
        raw[...] = memory.cpu().numpy()


def attend(variant, q, k, v, **options):
    o = poisoned(q.shape, q.dtype)
    lse = poisoned(q.shape[1::-1] if q.ndim == 3 else q.shape[:3], np.float32)
    run(variant, q, k, v, o, lse, **options)
    return o, lse


def final_scores(
    q, k, scale=None, softcap=None, bias=None, window=None, causal=False, align="", hook=None
):
    k = np.repeat(k.astype(float), q.shape[1] // k.shape[1], axis=1)
    scores = q.astype(float) @ k.swapaxes(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if bias is not None:
        scores = scores + (np.where(bias, 0, -np.inf) if bias.dtype == bool else bias.astype(float))
    if hook:
        scores = hook(scores, *np.indices(scores.shape))
    queries, keys = scores.shape[2:]
    ahead = np.arange(keys) - np.arange(queries)[:, None]
    ahead -= keys - queries if align == "bottom_right" else 0
    left, right = (np.inf if side is None else side for side in window or (None, None))
    return np.where((-left <= ahead) & (ahead <= (0 if causal else right)), scores, -np.inf)


def softmax(scores):
    """The weights, and the log-sum-exp of each row."""
    tops = scores.max(3, keepdims=True, initial=np.finfo(float).min)
    powers = np.exp(scores - tops)
    sums = powers.sum(3, keepdims=True)
    with np.errstate(divide="ignore"):
        return powers / np.maximum(sums, 1), (tops + np.log(sums))[..., 0]


def assert_attention(o, lse, q, k, v, **options):
    scores = final_scores(q, k, **options)
    weights, logs = softmax(scores)
    v = np.repeat(v.astype(float), q.shape[1] // v.shape[1], axis=1)
    # The weights are rounded once, and so is the result. A cap's tanh is within 2^-11.
    step = float(ml_dtypes.finfo(q.dtype).eps) / 2
    largest = np.abs(scores[np.isfinite(scores)]).max(initial=1)
    score_error = largest * (2.0**-11 if options.get("softcap") else 2.0**-20)
    bound = (step + 2 * score_error) * (weights @ np.abs(v)) + step * np.abs(weights @ v)
    assert (np.abs(o.astype(float) - weights @ v) <= bound + 2.0**-22 * (bound > 0)).all()
    np.testing.assert_allclose(lse, logs, rtol=0, atol=score_error + 1e-5)
