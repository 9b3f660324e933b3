"""The forward pass of the attention operator, against NumPy in float64."""

import re
import shutil
import warnings
from functools import partial

import cute_mlir.operators as ops
import numpy as np
import pytest
from attention_runs import (
    BF16,
    assert_attention,
    attend,
    block_mask,
    normal,
    qkv,
    rotating,
    run,
    sequence,
    starts,
)
from harness import ROOT, poisoned
from operator_runs import CHECKED
from test_python_examples import python

LONG = pytest.mark.long
# One variant of each kernel for a small D, so that tests share their compiles.
SMALL = "sm90_128x64x64", "sm80_64x64x128"
both_kernels = pytest.mark.parametrize("kernel", ["sm90", "sm80"])


def check(kernel, q, k, v, **options):
    assert_attention(*attend(kernel, q, k, v, **options), q, k, v, **options)


@pytest.mark.parametrize("kernel", SMALL)
def test_windows_over_ragged_lengths(rng, kernel):
    """One compile serves them all."""
    for queries, keys, window, align in [
        (1, 1, (0, 0), "top_left"),
        (150, 290, (140, 3), "bottom_right"),
        (200, 70, (9, 0), "bottom_right"),
        (200, 9, (5, 2**40), "top_left"),
        (3, 0, (1, 1), "top_left"),
        (0, 5, (1, 1), "top_left"),
    ]:
        check(kernel, *qkv(rng, queries, keys, 24), window=window, align=align, scale=0.3)


@pytest.mark.parametrize("kernel", SMALL)
def test_the_greatest_scale_picks_the_best_key(rng, kernel):
    q, k, v = qkv(rng, 20, 150, 24)
    o, _ = attend(kernel, q, k, v, window=(200, 200), align="top_left", scale=1e26)
    best = (q.astype(np.float64) @ k.astype(np.float64).swapaxes(2, 3)).argmax(3)
    np.testing.assert_array_equal(o, v[0, 0][best])


OPTIONS = [
    {},
    {"causal": True},
    {"causal": True, "align": "bottom_right", "window": (50, 7), "softcap": 2.0},
    {"window": (20, None)},
    {"scale": -0.2, "causal": True},
    {"scale": 0.0, "softcap": 30},
]


@LONG
@both_kernels
@pytest.mark.parametrize("options", OPTIONS)
def test_options(rng, kernel, options):
    check(kernel, *qkv(rng, 140, 270, heads=(6, 2), batch=2, dtype=np.float16), **options)


def every_variant():
    """Each with the least and the greatest D that it takes."""
    widths = {}
    for width in range(8, 257, 8):
        q = np.empty((1, 1, 1, width), BF16)
        for op in ops.get_operators(ops.AttentionArguments(q, q, q, q.copy()), "90a"):
            widths.setdefault(op.metadata.variant_name, []).append(width)
    return [(name, width) for name, all_ in widths.items() for width in (all_[0], all_[-1])]


@pytest.mark.parametrize(("variant", "width"), rotating(every_variant()))
def test_every_variant(rng, variant, width):
    check(variant, *qkv(rng, 270, 300, width, heads=(3, 1)))


@LONG
@both_kernels
@pytest.mark.parametrize("width", range(8, 257, 8))
def test_every_width(rng, kernel, width):
    check(kernel, *qkv(rng, 70, 150, width), causal=True, align="bottom_right")


@pytest.mark.simulator
@pytest.mark.parametrize(("target", "width"), [("80", 128), ("86", 256), ("120", 136)])
@LONG
def test_targets_without_wgmma(rng, target, width):
    q, k, v = qkv(rng, 70, 90, width)
    assert_attention(*attend("", q, k, v, target=target, causal=True), q, k, v, causal=True)


BIASES = [((2, 1, 70, 90), bool), ((90,), BF16), ((2, 70, 1), np.float32), ((70, 90), np.float64)]


@pytest.mark.parametrize(
    ("kernel", "shape", "dtype"), rotating([(k, *b) for k in SMALL for b in BIASES])
)
def test_bias(rng, kernel, shape, dtype):
    bias = rng.random(shape) < 0.5 if dtype is bool else normal(rng, *shape, dtype=dtype)
    bias.reshape(-1, shape[-1])[0, : max(1, shape[-1] - 1)] = False if dtype is bool else -np.inf
    check(kernel, *qkv(rng, 70, 90, 32, batch=2), bias=bias, softcap=3.0, causal=True)


MASKS = [
    ((2, 1, 270), bool, {}),
    ((4, 270), BF16, {"window": (300, 50), "align": "bottom_right"}),
    ((2, 1, 1), bool, {"causal": True, "align": "bottom_right"}),
]


@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "options"),
    rotating([(k, *m) for k in (*SMALL, "sm80_16x") for m in MASKS]),
)
def test_blocks_that_a_bias_hides_are_skipped(rng, kernel, shape, dtype, options):
    """A block that was computed would spread the NaN of its values."""
    q, k, v = qkv(rng, 270, 700, 32, heads=(4, 2), batch=2)
    mask = block_mask(rng, *shape, 700)
    mask[..., 250:520] = False
    bias = mask if dtype is bool else np.where(mask, np.arange(700) // 256, -np.inf).astype(dtype)
    spoilt = v.copy()
    spoilt[:, :, 380:390] = np.nan
    o, lse = attend(kernel, q, k, spoilt, bias=bias, **options)
    assert_attention(o, lse, q, k, v, bias=bias, **options)


@LONG
@both_kernels
def test_a_score_function_sees_what_a_mask_hides(rng, kernel):
    q, k, v = qkv(rng, 20, 300, 32)
    floor = "cute.func @floor(%score, %at) {\n  cute.return max(%score, -1.0)\n}"
    mask = np.arange(300) < 100
    o, lse = attend(kernel, q, k, v, bias=mask, score=ops.ScoreFunction("floor", floor))
    assert_attention(o, lse, q, k, v, bias=mask, hook=lambda score, *_: np.maximum(score, -1))


@LONG
@both_kernels
def test_the_lowest_and_greatest_finite_biases_are_numbers(rng, kernel):
    q, k, v = qkv(rng, 3, 40, 32)
    bias = np.full((3, 40), np.finfo(np.float32).min, np.float32)
    bias[1:, 7] = 0
    bias[2, 9] = np.finfo(np.float32).max
    o, _ = attend(kernel, q, k, v, bias=bias)
    np.testing.assert_allclose(o[0, 0, 0].astype(float), v[0, 0].astype(float).mean(0), 2**-7, 1e-6)
    np.testing.assert_array_equal(o[0, 0, 1:].astype(float), v[0, 0, [7, 9]].astype(float))


ALIBI = """
cute.func @alibi(%score, %at) {
  %slope = cute.let(%at[options][aux][%at[batch], %at[head]])
  %distance = cute.let(%at[query] - %at[key])
  cute.return where(eq(%distance, 3), -inf, %score - %slope * abs(convert(%distance, f32)))
}
"""


def alibi(score, batch, head, query, key, slopes):
    if query - key == 3:
        score = -np.inf
    else:
        score -= slopes[batch, head] * abs(query - key)
    return score


HOOKS = {"mlir": ops.ScoreFunction("alibi", ALIBI), "python": alibi}


@pytest.mark.parametrize(
    ("kernel", "language"),
    [pytest.param(k, h, marks=LONG if k == SMALL[0] else ()) for k in SMALL for h in HOOKS],
)
def test_a_score_function_of_the_user(rng, kernel, language):
    q, k, v = qkv(rng, 70, 150, 32, heads=(4, 2), batch=2)
    slopes = rng.random((2, 4), np.float32) / 8

    def hook(score, batch, head, query, key):
        return np.where(query - key == 3, -np.inf, score - slopes[batch, head] * abs(query - key))

    o, lse = attend(kernel, q, k, v, score=HOOKS[language], aux=slopes)
    assert_attention(o, lse, q, k, v, hook=hook)


def test_a_mask_is_not_taken_for_a_score(rng):
    with pytest.raises(TypeError, match="must return a score, not a truth value"):
        attend("", *qkv(rng, 1, 1), score=lambda score, batch, head, query, key: query >= key)


@pytest.mark.simulator
@LONG
def test_any_strides(rng):
    q = normal(rng, 1, 2, 40, 35)[..., 3:]
    k = normal(rng, 1, 1, 50, 32)[:, :, ::-1]
    v = np.broadcast_to(normal(rng, 1, 1, 32, 50).swapaxes(2, 3), k.shape)
    o, lse = poisoned((1, 2, 40, 33), BF16), poisoned((40, 2, 1), np.float32).T
    run("", q, k, v, o[..., 1:], lse)
    assert_attention(o[..., 1:], lse, q, k, v)
    assert np.isnan(o[..., 0].astype(float)).all()


# ---- Packed sequences


PACKED = [({"causal": True, "align": "bottom_right"}, 32), ({}, 256), ({"window": (30, 4)}, 96)]


@pytest.mark.parametrize(
    ("kernel", "options", "width"),
    [
        pytest.param(k, *p, marks=() if p == PACKED[0] else LONG)
        for k in ("sm90", "sm80")
        for p in PACKED
    ],
)
def test_packed_sequences_touch_nothing_around_them(rng, kernel, options, width):
    q_starts, k_starts = starts(1, 0, 200, 5, 17, 0), starts(140, 3, 150, 0, 17, 0)
    q = normal(rng, q_starts[-1] + 3, 4, width)
    k, v = normal(rng, 2, k_starts[-1] + 3, 2, width)
    for x in q, k, v:
        x[:2] = x[-3:] = np.nan
    k[142:145] = v[142:145] = np.nan
    o, lse = poisoned(q.shape, BF16), poisoned((4, len(q)), np.float32)
    o[:2] = o[-3:] = lse[:, :2] = lse[:, -3:] = 7
    run(kernel, q, k, v, o, lse, q_starts=q_starts, k_starts=k_starts, **options)
    for i in 0, 2, 3, 4:
        outputs = sequence(o, q_starts, i), sequence(lse.T, q_starts, i)
        inputs = sequence(q, q_starts, i), sequence(k, k_starts, i), sequence(v, k_starts, i)
        assert_attention(*outputs, *inputs, **options)
    assert all((x == 7).all() for x in (o[:2], o[-3:], lse[:, :2], lse[:, -3:]))


@pytest.mark.gpu
def test_packed_sequences_at_the_start_of_large_allocations():
    """Nothing is mapped before them. Blocks also take many tiles, of which some are ragged."""
    torch = pytest.importorskip("torch")
    q, k, v = (torch.randn(8192, 16, 128, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    offsets = torch.tensor([0, 1, 1, 3000, 8192], dtype=torch.int32).cuda()
    o = ops.attention_varlen(q, k, v, offsets, offsets)
    alone = ops.attention(*(x[None, 1:3000].transpose(1, 2) for x in (q, k, v)))
    torch.testing.assert_close(o[1:3000], alone[0].transpose(0, 1), rtol=2**-7, atol=2**-10)
    assert torch.equal(o[0], v[0])


@pytest.mark.simulator
@pytest.mark.parametrize("kernel", [pytest.param("sm90", marks=LONG), SMALL[1]])
@pytest.mark.parametrize("offsets", [[0, 9, 5], [-1, 3, 9], [0, 3, 10]])
def test_bad_offsets_are_reported(rng, kernel, offsets):
    q, good = normal(rng, 9, 4, 32), np.array([0, 4, 9], np.int32)
    with pytest.raises(
        RuntimeError, match=r"'k_starts' puts sequence . at .* must rise within 0 to 9"
    ):
        attend(kernel, q, q, q, q_starts=good, k_starts=np.array(offsets, np.int32), **PACKED[0][0])


# ---- Decoding


def paged(rng, lengths, size, heads=2, width=32):
    """Pages and their table, with NaN and bad pages wherever nothing is used; and each k and v."""
    most = max(lengths) // size + 2
    order = rng.permutation(len(lengths) * most).astype(np.int32).reshape(-1, most)
    pages = np.full((2, order.size, size, heads, width), np.nan, BF16)
    dense = [normal(rng, 2, 1, heads, length, width) for length in lengths]
    for row, kv, length in zip(order, dense, lengths, strict=True):
        keys = np.arange(length)
        pages[:, row[keys // size], keys % size] = kv[:, 0].swapaxes(1, 2)
        row[-(-length // size) :] = -1
    return pages, order, dense


DECODING = {"causal": True, "align": "bottom_right"}


@pytest.mark.parametrize(("size", "queries"), [(8, 1), (16, 3), (256, 1)])
def test_paged_caches(rng, size, queries):
    lengths = np.array([600, 0, 1, 33], np.int32)
    pages, table, dense = paged(rng, lengths, size)
    q = normal(rng, 4, 6, queries, 32)
    o, lse = attend("16x32", q, *pages, page_table=table, lengths=lengths, **DECODING)
    for i, kv in enumerate(dense):
        assert_attention(o[i, None], lse[i, None], q[i, None], *kv, **DECODING)


@pytest.mark.parametrize(("queries", "is_masked"), [(1, False), pytest.param(70, True, marks=LONG)])
def test_a_cache_with_room_to_spare(rng, queries, is_masked):
    lengths = np.array([601, 0, 1, 133], np.int32)
    q, (k, v) = normal(rng, 4, 6, queries, 32), normal(rng, 2, 4, 2, 603, 32)
    for i, length in enumerate(lengths):
        k[i, :, length:] = v[i, :, length:] = np.nan
    mask = np.arange(603) >= 70
    options = DECODING | ({"bias": mask} if is_masked else {})
    o, lse = CHECKED.attention(q, k, v, lengths=lengths, return_lse=True, **options)
    for i, length in enumerate(lengths):
        options |= {"bias": mask[:length]} if is_masked else {}
        keys = k[i, None, :, :length], v[i, None, :, :length]
        assert_attention(o[i, None], lse[i, None], q[i, None], *keys, **options)


@pytest.mark.parametrize(
    ("size", "queries", "width"),
    rotating([(8, 150, 32), (16, 3, 88), (256, 70, 128), (32, 9, 256)]),
)
def test_wgmma_reads_pages(rng, size, queries, width):
    lengths = np.array([605, 0, 1, 128], np.int32)
    pages, table, dense = paged(rng, lengths, size, width=width)
    q, k = normal(rng, 4, 2, queries, width), pages.swapaxes(0, 1).copy()[:, 0]
    o, lse = attend("sm90", q, k, pages[1], page_table=table, lengths=lengths, **DECODING)
    for i, kv in enumerate(dense):
        assert_attention(o[i, None], lse[i, None], q[i, None], *kv, **DECODING)


@LONG
@pytest.mark.parametrize("keys", [300, 9000, 40000])
def test_packed_keys_are_split(rng, keys):
    q_starts, k_starts = starts(1, 0, 2, 1), starts(keys, 3, 70, 0)
    q, (k, v) = normal(rng, 7, 2, 32), normal(rng, 2, k_starts[-1], 1, 32)
    o, lse = np.full_like(q, 7), np.full((2, 7), 7, np.float32)
    given = {"q_starts": q_starts, "k_starts": k_starts, **DECODING}
    assert (best(q.shape, k.shape, **given)[1] > 0) == (keys > 300)
    run("", q, k, v, o, lse, **given)
    for i in 0, 2, 3:
        outputs = sequence(o, q_starts, i), sequence(lse.T, q_starts, i)
        inputs = sequence(q, q_starts, i), sequence(k, k_starts, i), sequence(v, k_starts, i)
        assert_attention(*outputs, *inputs, **DECODING)
    assert all((x[[0, 1, 6]] == 7).all() for x in (o, lse.T))


@LONG
@pytest.mark.parametrize("shift", [-1e9, np.finfo(np.float32).min, 2**22])
def test_split_keys_keep_their_sums_beside_a_huge_bias(rng, shift):
    """Scores are 0, and the parts see different counts of keys."""
    q, k, v = qkv(rng, 1, 9000, 32)
    q[...] = 0
    is_seen = rng.random(9000) < np.linspace(-0.2, 1, 9000)
    bias = np.where(is_seen, np.float32(shift), -np.inf)
    assert best(q.shape, k.shape, bias=bias)[1] > 2000
    o, lse = attend("", q, k, v, bias=bias)
    mean = v[0, 0, is_seen].astype(float).mean(0)
    np.testing.assert_allclose(o[0, :, 0].astype(float), [mean, mean], 2**-8, 1e-6)
    np.testing.assert_allclose(lse, max(shift, -2e38) + np.log(is_seen.sum()), 2**-22)


@LONG
@pytest.mark.parametrize(("kernel", "left"), [("sm80", 400), ("sm90", None)])
def test_a_mask_over_a_paged_cache(rng, kernel, left):
    lengths = np.array([600, 0, 330], np.int32)
    pages, table, dense = paged(rng, lengths, 8)
    q, mask = normal(rng, 3, 6, 2, 32), block_mask(rng, 2, 8 * table.shape[1])
    table[0, : (600 - 2 - left) // 8 if left else 0] = -1
    options = {"window": (left, 0), **DECODING}
    o, lse = attend(kernel, q, *pages, page_table=table, lengths=lengths, bias=mask, **options)
    for i, kv in enumerate(dense):
        bias = mask[:, : lengths[i]]
        assert_attention(o[i, None], lse[i, None], q[i, None], *kv, bias=bias, **options)


@LONG
@pytest.mark.parametrize(("queries", "width"), [(2, 256), (90, 72)])
def test_a_window_reads_no_page_before_it(rng, queries, width):
    lengths = np.array([500], np.int32)
    pages, table, [kv] = paged(rng, lengths, 8, width=width)
    table[0, : (500 - queries - 300) // 8] = -1
    q, options = normal(rng, 1, 4, queries, width), {"window": (300, 0), "softcap": 5.0, **DECODING}
    o, lse = attend("", q, *pages, page_table=table, lengths=lengths, **options)
    assert_attention(o, lse, q, *kv, **options)


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("length", "page", "message"),
    [
        (33, 0, "'lengths' has 33 for sequence 0, whose pages hold 0 to 32 keys"),
        (-1, 0, "'lengths' has -1"),
        (20, 4, r"'page_table' has 4 at \(0,1\), but there are 4 pages"),
    ],
)
def test_bad_lengths_and_pages_are_reported(rng, length, page, message):
    pages, table, _ = paged(rng, [20], 8)
    table[0, 1] = page
    with pytest.raises(RuntimeError, match=message):
        attend(
            "16x32",
            normal(rng, 1, 2, 1, 32),
            *pages,
            page_table=table,
            lengths=np.array([length], np.int32),
            **DECODING,
        )


def best(q_shape, k_shape, **options):
    q, k = np.empty(q_shape, BF16), np.empty(k_shape, BF16)
    args = ops.AttentionArguments(q, k, k, q, **options)
    operator = ops.get_operators(args, "90a")[0]
    return operator.metadata, operator.workspace_size(args)


def test_few_queries_split_the_keys_and_many_take_wgmma():
    meta, workspace = best((1, 32, 1, 128), (1, 8, 32768, 128))
    assert (meta.design.tile[0], workspace > 0) == (16, True)
    meta, workspace = best((2, 32, 4096, 128), (2, 8, 4096, 128), causal=True)
    assert ("sm90" in meta.variant_name, workspace) == (True, 0)


@pytest.mark.gpu
def test_one_graph_serves_a_growing_cache(rng):
    torch = pytest.importorskip("torch")
    pages, table, [kv] = paged(rng, [3000], 16)
    q = normal(rng, 1, 8, 1, 32)
    tensors = [torch.tensor(x.astype(np.float32)).cuda().bfloat16() for x in (q, *pages)]
    tensors += [torch.tensor(table).cuda(), torch.zeros(1, dtype=torch.int32).cuda()]
    ops.attention_paged(*tensors, return_lse=True)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = ops.attention_paged(*tensors, return_lse=True)
    for length in 0, 1, 17, 3000:
        tensors[-1].fill_(length)
        graph.replay()
        assert_attention(*(x.float().cpu().numpy() for x in results), q, *kv[:, :, :, :length])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    ("queries", "keys", "width"), [(1, 3001, 128), (777, 777, 64), (1500, 1500, 256)]
)
def test_the_error_is_at_most_twice_that_of_flash(dtype, queries, keys, width):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    q, k, v = (
        torch.randn(2, 8, s, width, device="cuda").to(getattr(torch, dtype))
        for s in (queries, keys, keys)
    )
    peer = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=queries > 1)
    exact = peer(q.double(), k.double(), v.double())
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
        theirs = (peer(q, k, v) - exact).abs()
    ours = (ops.attention(q, k, v, causal=queries > 1) - exact).abs()
    assert ours.max() <= 2 * theirs.max()
    assert ours.mean() <= 2 * theirs.mean()


# ---- The functions, and bad input


@LONG
@pytest.mark.simulator
def test_the_page_runs(tmp_path):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/attention.md").read_text())
    (tmp_path / "page.py").write_text("\n".join(blocks))
    assert python(tmp_path / "page.py").stderr == ""


@pytest.mark.simulator
def test_the_functions_make_their_outputs(rng):
    q, k, v = qkv(rng, 1, 40, 32)
    o, lse = CHECKED.attention(q, k, v, return_lse=True, **DECODING)
    assert_attention(o, lse, q, k, v, **DECODING)
    rows = [x[0].swapaxes(0, 1) for x in (q, k, v)]
    offsets = np.array([[0, 1], [0, 40]], np.int32)
    o, lse = CHECKED.attention_varlen(*rows, *offsets, return_lse=True, **DECODING)
    assert_attention(o.swapaxes(0, 1)[None], lse[None], q, k, v)
    pages = [x.reshape(5, 8, 1, 32) for x in (k, v)]
    table, lengths = np.arange(5, dtype=np.int32)[None], offsets[1, 1:]
    assert_attention(*CHECKED.attention_paged(q, *pages, table, lengths, return_lse=True), q, k, v)


@pytest.mark.simulator
@LONG
def test_tuning_leaves_the_outputs_and_is_remembered(rng):
    catalogue = ops.Catalogue(cache=False)
    q, k, v = qkv(rng, 1, 40, 32)
    args = ops.AttentionArguments(q, k, v, np.zeros_like(q), np.zeros((1, 2, 1), np.float32))
    second = catalogue.get_operators(args)[1]
    assert catalogue.autotune(args, [second], progress=False) is second
    assert catalogue.get_operators(args)[0] is second
    assert not args.o.astype(float).any()
    assert not args.lse.any()


def test_an_operator_keeps_to_its_family():
    q, a = np.empty((1, 1, 8, 8), BF16), np.empty((8, 8), BF16)
    attention, gemm = ops.AttentionArguments(q, q, q, q.copy()), ops.GemmArguments(a, a, a.copy())
    with pytest.raises(ValueError, match="is for attention, not for GEMM"):
        ops.get_operators(attention)[0].run(gemm)
    assert not ops.get_operators(gemm)[0].supports(attention)


def empty(*shape, dtype=BF16):
    return np.empty(shape, dtype)


def i32(*shape):
    return np.zeros(shape, np.int32)


SHARED = empty(2, 4, 9, 64)
PAGES = {
    "k": empty(3, 8, 2, 64),
    "v": empty(3, 8, 2, 64),
    "page_table": i32(2, 1),
    "lengths": i32(2),
}
ROWS = {name: empty(9, 2, 64) for name in "qkvo"} | {"q_starts": i32(3), "k_starts": i32(3)}
BACKWARD = {
    "lse": empty(2, 4, 8, dtype=np.float32),
    "do": empty(2, 4, 8, 64),
    "dq": empty(2, 4, 8, 64),
    "dk": empty(2, 2, 5, 64),
    "dv": empty(2, 2, 5, 64),
}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": empty(2, 4, 8, 60)}, "D must be a multiple of 8 up to 256, but is 60 in 'q'"),
        ({"q": empty(2, 4, 8, 264)}, "but is 264 in 'q'"),
        ({"q": empty(4, 8, 64)}, "'q' must have the modes (B,H,S,D), but has 3"),
        ({"q": empty(2, 4, 8, 64, dtype=np.float32)}, "'q' must hold f16 or bf16, but holds f32"),
        ({"k": None}, "this attention needs 'k'"),
        ({"k": 3}, "'k' must be a tensor"),
        ({"k": empty(2, 2, 5, 32)}, "D is 64 in 'q', but 32 in 'k'"),
        ({"k": empty(1, 2, 5, 64)}, "B is 2 in 'q', but 1 in 'k'"),
        ({"k": empty(2, 3, 5, 64)}, "the 4 heads of 'q' are no multiple of the 3 heads of 'k'"),
        ({"q": empty(2, 0, 8, 64)}, "'k' has heads, but 'q' has none"),
        ({"v": empty(2, 2, 6, 64)}, "'v' has the shape (2,2,6,64), which does not match 'k'"),
        ({"v": empty(2, 2, 5, 64, dtype=np.float16)}, "'q' holds bf16, but 'v' holds f16"),
        ({"o": SHARED[:, :, 1:], "q": SHARED[:, :, :8]}, "the output 'o' overlaps 'q'"),
        ({"o": SHARED[:, :, 1:], "v": SHARED[:, :2, :5]}, "the output 'o' overlaps 'v'"),
        (
            {"o": np.lib.stride_tricks.as_strided(SHARED, (2, 4, 8, 64), (0, 0, 0, 2))},
            "'o' overlaps itself",
        ),
        ({"o": np.broadcast_to(SHARED[:, :, :8], (2, 4, 8, 64))}, "'o' is written, but"),
        ({"lse": empty(2, 4, 8)}, "'lse' must hold f32, but holds bf16"),
        ({"lse": empty(2, 8, 4, dtype=np.float32)}, "'lse' has the shape (2,8,4)"),
        ({"bias": empty(8, 6)}, "'bias' of (8,6) cannot be broadcast to the scores of (2,4,8,5)"),
        ({"bias": i32(5)}, "'bias' must hold truth values, or floats"),
        ({"scale": np.inf}, "'scale' must be a finite number"),
        ({"scale": 1e38}, "'scale' must be a finite number of at most 1e+26"),
        (BACKWARD | {"scale": -1e6}, "'scale' must be a finite number of at most 1000 in size"),
        ({"scale": np.nan}, "'scale' cannot be nan"),
        ({"softcap": -1}, "'softcap' must be a positive number"),
        ({"softcap": 0}, "'softcap' cannot be 0"),
        ({"window": (-1, 0)}, "a side of 'window' cannot be -1; None leaves it open"),
        ({"window": 4}, "'window' is (left, right)"),
        ({"align": "top"}, "'align' is"),
        ({"aux": i32(1)}, "'aux' needs a score function"),
        ({"score": "alibi"}, "'score' must be a ScoreFunction"),
        (PAGES | {"k": empty(3, 12, 2, 64), "v": empty(3, 12, 2, 64)}, "but 12 in 'k_pages'"),
        ({"lengths": i32(3)}, "B is 2 in 'q', but 3 in 'lengths'"),
        (BACKWARD | {"lengths": i32(2)}, "a cache with 'lengths' has no backward pass"),
        (PAGES | {"lengths": i32(3)}, "B is 2 in 'q', but 3 in 'lengths'"),
        (
            PAGES | {"page_table": np.zeros((2, 1), int)},
            "'page_table' must hold int32, but holds i64",
        ),
        (
            ROWS | {"k_starts": i32(4)},
            "'k_starts' has the shape (4), which does not match 'q_starts'",
        ),
        (ROWS | {"q_starts": i32(0)}, "'q_starts' must have B + 1 offsets"),
        (BACKWARD | {"lse": None}, "this attention needs 'lse'"),
        (BACKWARD | {"do": SHARED}, "'do' has the shape (2,4,9,64)"),
        (BACKWARD | {"dv": BACKWARD["dk"]}, "the output 'dk' overlaps 'dv'"),
        (BACKWARD | {"score": ops.ScoreFunction("alibi", ALIBI)}, "takes no score function"),
    ],
)
def test_bad_input_is_named(changes, message):
    tensors = {"q": empty(2, 4, 8, 64), "k": empty(2, 2, 5, 64), "v": empty(2, 2, 5, 64)}
    with pytest.raises(ValueError) as error:
        ops.AttentionArguments(**{**tensors, "o": empty(2, 4, 8, 64), **changes})
    assert message in str(error.value)


@LONG
@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.parametrize(("variant", "width"), every_variant()[1::2])
def test_assembles_with_no_spill_and_no_serialised_wgmma(variant, width):
    q, lse = empty(1, 1, 1, width), empty(1, 1, 1, dtype=np.float32)
    for causal in False, True:
        args = ops.AttentionArguments(q, q.copy(), q.copy(), q, lse, causal=causal)
        for op in ops.get_operators(args, "90a", lambda meta: meta.variant_name == variant):
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                assert op.compile(args, "cuda").cubin
