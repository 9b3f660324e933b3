"""The ops of cute_mlir.torch against torch's own in float64."""

import functools
import gc
import subprocess
import sys
import weakref

import pytest
from harness import BIN, DEVICE

torch = pytest.importorskip("torch")
ours = pytest.importorskip("cute_mlir.torch")
F = torch.nn.functional
pytestmark = pytest.mark.torch

long = functools.partial(pytest.param, marks=pytest.mark.long)
f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
TOLERANCE = {f16: 2e-3, bf16: 1.6e-2, f32: 1e-5, f64: 1e-12}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def random(*shape, dtype=f16):
    return torch.randn(shape).to(DEVICE, dtype).requires_grad_()


def tensor(values, dtype=None):
    return torch.tensor(values, dtype=dtype, device=DEVICE)


def widen(x):
    is_float = isinstance(x, torch.Tensor) and x.is_floating_point()
    return x.detach().double().requires_grad_(x.requires_grad) if is_float else x


def with_gradients(function, args, options, dy=None):
    y = function(*args, **options)
    dy = torch.randn_like(y) if dy is None else dy.to(y.dtype)
    leaves = [x for x in args if getattr(x, "requires_grad", False)]
    return dy, [y, *torch.autograd.grad(y, leaves, dy)]


def check(function, *args, reference=None, **options):
    """The result and every gradient, within a few roundings of the greatest element."""
    reference = reference or getattr(F, function.__name__)
    dy, got = with_gradients(function, args, options)
    _, expected = with_gradients(reference, [widen(x) for x in args], options, dy)
    assert got[0].dtype == args[0].dtype
    for mine, exact in zip(got, expected, strict=True):
        bound = TOLERANCE[args[0].dtype] * (exact.abs().max().item() if exact.numel() else 0)
        torch.testing.assert_close(mine.double(), exact, rtol=0, atol=bound)


def test_the_package_does_not_load_torch():
    program = "import cute_mlir.operators, sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], cwd=BIN.parent / "python", check=True)


@pytest.mark.parametrize(
    ("rows", "n", "k", "dtype"),
    [
        ((2, 3), 24, 16, f16),
        long((67,), 131, 45, bf16),
        long((), 7, 9, f32),
        long((3, 1, 2), 1, 5, f64),
        long((0,), 8, 8, f16),
        long((3,), 8, 0, f16),
    ],
)
def test_linear(rows, n, k, dtype):
    check(ours.linear, *(random(*shape, dtype=dtype) for shape in [(*rows, k), (n, k), (n,)]))


@pytest.mark.long
def test_linear_of_views():
    check(ours.linear, random(16, 5, 3).permute(2, 1, 0), random(16, 24).t())
    check(ours.linear, random(5, 16), random(16))
    check(ours.linear, random(5, 16), random(8, 16).detach(), random())


def by_groups(a, b, offs=None):
    if offs is None:
        return a @ b
    spans = [slice(*pair) for pair in zip([0, *offs.tolist()], offs.tolist(), strict=False)]
    if a.dim() == b.dim():
        return torch.stack([a[:, span] @ b[span] for span in spans])
    if a.dim() == 3:
        return by_groups(b.mT, a.mT, offs).mT
    rows = torch.cat([a[span] @ matrix for span, matrix in zip(spans, b, strict=True)])
    return F.pad(rows, (0, 0, 0, len(a) - len(rows)))


@pytest.mark.long
@pytest.mark.parametrize(
    ("a", "b"),
    [((21, 16), (3, 16, 24)), ((16, 21), (21, 9)), ((3, 8, 16), (16, 21)), ((3, 5, 8), (3, 8, 7))],
)
def test_grouped_mm(a, b):
    offs = tensor([5, 5, 19], torch.int32) if len(a + b) < 6 else None
    check(ours.grouped_mm, random(*a), random(*b), offs=offs, reference=by_groups)


@pytest.mark.parametrize(
    ("q", "k", "options"),
    [
        ((1, 4, 9, 16), (1, 2, 9, 16), {"is_causal": True, "enable_gqa": True}),
        long((2, 2, 70, 64), (2, 2, 131, 64), {"scale": 0.2}),
        long((5, 16), (7, 16), {}),
        long((1, 5, 16), (2, 7, 16), {}),
        long((2, 2, 2, 5, 16), (1, 1, 7, 16), {}),
    ],
)
def test_attention(q, k, options):
    check(ours.scaled_dot_product_attention, random(*q), random(*k), random(*k), **options)


@pytest.mark.parametrize(("key_heads", "causal"), [(1, False), long(2, False), long(2, True)])
def test_attention_with_too_few_key_heads_to_fill_a_gpu(key_heads, causal):
    q = random(1, 1031, 8 * key_heads, 8).transpose(1, 2)
    k, v = (random(1, 21, key_heads, 8).transpose(1, 2) for _ in range(2))
    assert ours.attention._copies_of_key_heads(q, k, causal) > 1
    check(ours.scaled_dot_product_attention, q, k, v, is_causal=causal, enable_gqa=True)


@pytest.mark.long
@pytest.mark.parametrize("is_bool", [True, False])
def test_attention_with_a_mask(is_bool):
    q, k, v = (random(2, 9, 2, 16, dtype=bf16).transpose(1, 2) for _ in range(3))
    mask = random(2, 1, 9, 9, dtype=bf16).detach()
    check(ours.scaled_dot_product_attention, q, k, v, mask > -1 if is_bool else mask)


@pytest.mark.long
def test_attention_with_a_causal_bias():
    from torch.nn.attention.bias import causal_lower_right

    q, k, v = (random(1, 2, length, 16) for length in (5, 7, 7))
    check(
        ours.scaled_dot_product_attention,
        q,
        k,
        v,
        causal_lower_right(5, 7),
        reference=lambda *args: F.scaled_dot_product_attention(
            *args[:3], q.new_ones(5, 7).tril(2) > 0
        ),
    )


@pytest.mark.parametrize(
    ("shape", "modes", "dtype"),
    [((2, 3, 40), 1, f16), long((37, 3, 7), 2, f32), long((1031,), 1, bf16), long((0, 8), 1, f16)],
)
def test_norms(shape, modes, dtype):
    x, w, bias = (random(*s, dtype=dtype) for s in (shape, shape[-modes:], shape[-modes:]))
    check(ours.rms_norm, x, w.shape, w, 1e-2)
    check(ours.layer_norm, x, w.shape, w, bias, 1e-2)


@pytest.mark.long
def test_norms_without_parameters():
    x = random(5, 41)[:, 1:]
    check(ours.layer_norm, x, [40])
    check(ours.layer_norm, x, [40], random(40).detach(), random(40))
    small = x.detach() / 1000
    torch.testing.assert_close(ours.rms_norm(small, [40]), F.rms_norm(small, [40]))


@pytest.mark.parametrize(
    ("shape", "dim"), [((5, 33), -1), long((3, 7, 2), 1), long((9,), 0), long((), 0)]
)
def test_softmax(shape, dim):
    check(ours.softmax, random(*shape, dtype=f32), dim)


@pytest.mark.parametrize("reduction", ["mean", long("sum"), long("none")])
def test_cross_entropy(reduction):
    check(ours.cross_entropy, random(4, 37), tensor([3, -100, 36, 0]), reduction=reduction)


@pytest.mark.long
def test_cross_entropy_of_other_ranks():
    check(ours.cross_entropy, random(2, 5, 2, dtype=f32), tensor([[1, 2], [4, 2]]), ignore_index=2)
    check(ours.cross_entropy, random(5, dtype=f32), tensor(3))
    check(ours.cross_entropy, random(2, 200, dtype=f32), tensor([156, 4], torch.uint8))


SAMPLES = {
    "linear": lambda: (random(2, 3, 16), random(24, 16), random(24)),
    "grouped_mm": lambda: (random(21, 16), random(3, 16, 24), tensor([5, 5, 19]).int(), f16),
    "scaled_dot_product_attention": lambda: (
        *(random(1, 9, heads, 16).detach().transpose(1, 2).requires_grad_() for heads in (4, 2, 2)),
        *(None, True, None, None),
    ),
    "rms_norm": lambda: (random(6, 40), random(40), 1e-2, f16),
    "layer_norm": lambda: (random(6, 40), random(40), random(40), 1e-2, f16),
    "softmax": lambda: (random(5, 33, dtype=f32),),
    "cross_entropy": lambda: (random(4, 37), tensor([3, -100, 36, 0]), -100),
}


@pytest.mark.long
@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(name):
    torch.library.opcheck(getattr(torch.ops.cute_mlir, name).default, SAMPLES[name]())


def block(ops, x, w, norm, labels):
    """Every op but grouped_mm, from those of `ops`."""
    h = ops.linear(ops.rms_norm(x, [16], norm, 1e-2), w)
    heads = h.view(1, -1, 2, 16).transpose(1, 2)
    h = ops.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
    h = ops.layer_norm(h.transpose(1, 2).flatten(2), [32])
    return ops.cross_entropy(ops.softmax(h, -1)[0] * 8, labels)


def block_operands(dtype=f16, rows=6):
    x, w, norm = (random(*shape, dtype=dtype) for shape in [(rows, 16), (32, 16), (16,)])
    return x, (w / 4).detach().requires_grad_(), norm, torch.arange(rows, device=DEVICE)


def assert_same(function, expected, args, bound=0.0):
    dy, got = with_gradients(function, args, {})
    for mine, theirs in zip(got, with_gradients(expected, args, {}, dy)[1], strict=True):
        torch.testing.assert_close(mine, theirs, rtol=0, atol=bound * theirs.abs().max().item())


our_block = functools.partial(block, ours)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [{"backend": "aot_eager"}, pytest.param({"mode": "reduce-overhead"}, marks=pytest.mark.gpu)],
)
def test_compile(options):
    compiled = torch.compile(lambda *args: block(ours, *args), fullgraph=True, **options)
    for rows in (
        6,
        6,
        6,
        7,
    ):  # the third replays a CUDA graph, and the last has dynamic shapes
        assert_same(compiled, our_block, block_operands(rows=rows), 1e-2)


def residual_block(ops, x, w, norm, labels):
    """Its sums take three of our ops. The others broadcast, scale, or have a term that is kept."""
    h = x + ops.linear(ops.rms_norm(x, [16], norm, 1e-2), w[:16])
    h = torch.add(h, ops.linear(h, w[16:]), alpha=0.5)
    h = h[:1] + ops.linear(h, w[:16])
    kept = ops.linear(h, w[16:])
    logits = ops.linear((h + kept) * kept / 16, w)
    return ops.cross_entropy(logits, labels) + (logits * logits).mean()


@pytest.mark.long
def test_inductor_fuses_sums():
    function = functools.partial(residual_block, ours)
    compiled = torch.compile(function, fullgraph=True, options={"fx_graph_cache": False})
    for rows in 6, 7:
        args = block_operands(f32, rows)
        with torch.profiler.profile(acc_events=True) as profile:
            assert_same(compiled, functools.partial(residual_block, F), args, 1e-4)
        fused = {event.name for event in profile.events() if event.name.endswith("_plus")}
        names = "linear", "norm_backward", "cross_entropy_backward"
        assert fused == {f"cute_mlir::{name}_plus" for name in names}


@pytest.mark.long
def test_inductor_compiles_a_deep_chain_of_sums():
    """Its time must not grow with the count of paths that lead to the last op."""

    @torch.library.custom_op("test::last", mutates_args=())
    def last(x: torch.Tensor) -> torch.Tensor:
        return x.clone()

    def chain(x, w):
        for _ in range(40):
            x = x + ours.linear(x, w)
        return last(x)

    last.register_fake(torch.empty_like)
    x, w = random(2, 40, 16, dtype=f32).detach()
    compiled = torch.compile(chain, fullgraph=True, options={"fx_graph_cache": False})
    torch.testing.assert_close(compiled(x, w[:16] / 64), chain(x, w[:16] / 64))


@pytest.mark.long
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    from torch.utils.checkpoint import checkpoint

    args = block_operands()
    checkpoint(our_block, *args, use_reentrant=reentrant).backward()
    for x, expected in zip(args, torch.autograd.grad(our_block(*args), args[:3]), strict=False):
        assert torch.equal(x.grad, expected)


@pytest.mark.long
def test_autocast():
    under_autocast = torch.autocast(DEVICE, f16)
    ours_, theirs = (under_autocast(functools.partial(block, ops)) for ops in (ours, F))
    assert_same(ours_, theirs, block_operands(f32), 2e-2)
    x = random(6, 32)
    with under_autocast:
        norms = dict.fromkeys(["rms_norm", "layer_norm"], ([32],))
        for name, args in (norms | {"softmax": [-1], "linear": [x.float()]}).items():
            assert getattr(ours, name)(x, *args).dtype == getattr(F, name)(x, *args).dtype


@pytest.mark.gpu
def test_cuda_graph():
    args, graph = block_operands(), torch.cuda.CUDAGraph()

    def step():
        return torch.autograd.grad(our_block(*args), args[:3])

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
    with torch.cuda.graph(graph):
        captured = step()
    args[0].detach().normal_()
    graph.replay()
    assert all(map(torch.equal, captured, step()))


def test_a_step_leaves_no_tensor_alive():
    operands = block_operands()
    block(ours, *operands).backward()
    references = [weakref.ref(x) for x in operands]
    del operands
    gc.collect()
    assert not any(reference() is not None for reference in references)


def test_a_dispatch_mode_sees_each_op():
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watcher(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **kwargs)

    seen, x = [], random(5, 33, dtype=f32)
    for operand in [x, x.detach()] * 2:
        ours.softmax(operand, -1)
        with Watcher():
            ours.softmax(operand, -1)
    assert seen.count(torch.ops.cute_mlir.softmax.default) == 4


def test_flops_are_counted_as_torch_counts_its_own():
    from torch.utils import flop_counter

    def count(function, *shapes, **options):
        args = [torch.empty(shape, dtype=f16, device="meta").requires_grad_() for shape in shapes]
        with flop_counter.FlopCounterMode(display=False) as counter:
            with_gradients(function, args, options)
        return counter.get_total_flops()

    shapes = (2, 3, 16), (24, 16), (24,)
    assert count(ours.linear, *shapes) == count(F.linear, *shapes) > 0
    ends = torch.empty(3, dtype=torch.int32, device="meta")
    dense = count(torch.mm, (21, 16), (16, 24))
    assert count(ours.grouped_mm, (21, 16), (3, 16, 24), offs=ends) == dense
    q, k = (2, 4, 9, 16), (2, 4, 7, 16)
    forward = flop_counter.sdpa_flop_count(q, k, k)
    backward = flop_counter.sdpa_backward_flop_count(q, q, k, k)
    assert count(ours.scaled_dot_product_attention, q, k, k) == forward + backward


def test_what_is_not_supported_is_named():
    x, labels, q = random(4, 8), tensor([0, 1, 2, 3]), random(1, 2, 4, 8)
    attention = ours.scaled_dot_product_attention
    for message, call in {
        "'dropout_p' of 0.1": lambda: attention(q, q, q, dropout_p=0.1),
        "'query' of torch.float32": lambda: attention(*[q.float()] * 3),
        "'query' with heads of 4": lambda: attention(*[q[..., :4]] * 3),
        "'value' with heads of 16": lambda: attention(q, q, q.repeat(1, 1, 1, 2)),
        "'attn_mask'": lambda: attention(q, q, q, random(4, 4)),
        "'attn_mask' of .* broadcast": lambda: attention(q, q, q, x > 0),
        "'enable_gqa'": lambda: attention(q.repeat(1, 2, 1, 1), q, q),
        "'label_smoothing'": lambda: ours.cross_entropy(x, labels, label_smoothing=0.1),
        "'weight'": lambda: ours.cross_entropy(x, labels, x[0]),
        "'target' must hold": lambda: ours.cross_entropy(x, x),
        "'target' must be": lambda: ours.cross_entropy(x, labels[1:]),
        "'reduction'": lambda: ours.cross_entropy(x, labels, reduction="max"),
        "'dim'": lambda: ours.softmax(x),
        "not torch.float64": lambda: ours.layer_norm(x.double(), [8]),
        "'normalized_shape'": lambda: ours.rms_norm(x, [4]),
        "'weight' must hold": lambda: ours.linear(x, x.float()),
        r"'weight' \(N, K\)": lambda: ours.linear(x, x.t()),
        "'bias' must be": lambda: ours.linear(x, x, x[0]),
        "on cpu and meta": lambda: ours.linear(x.cpu(), x.to("meta")),
        "'offs' is needed": lambda: ours.grouped_mm(x, x.t()),
        r"'offs' must be \(1,\)": lambda: ours.grouped_mm(x, x.t()[None], offs=labels.int()),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_no_derivative_is_silently_zero():
    x = random(5, 33, dtype=f32)
    (dx,) = torch.autograd.grad(ours.softmax(x, -1), x, torch.ones_like(x), create_graph=True)
    with pytest.raises(RuntimeError, match="softmax_backward has no gradient"):
        dx.sum().backward()
    with pytest.raises(RuntimeError, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: ours.softmax(x, -1), (x.detach(),), (x.detach(),))
