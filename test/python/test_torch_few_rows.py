"""What Inductor makes of linear layers with few rows."""

import collections
import copy

import pytest
from harness import DEVICE
from test_torch_models import assert_near, batch, build, ours, torch, transformers

pytestmark = [pytest.mark.torch, pytest.mark.long]
F = torch.nn.functional


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, options={"fx_graph_cache": False})


def count_products(function, *args, **named):
    """Its result, and how often it runs each of our products, norms and rotations."""
    with torch.profiler.profile(acc_events=True) as profile:
        result = function(*args, **named)
    names = (event.name.partition("cute_mlir::")[2] for event in profile.events())
    return result, collections.Counter(
        n for n in names if n.startswith(("linear", "projection", "rms", "rotary"))
    )


@torch.no_grad()
def test_a_step_fuses_all_but_what_a_hook_changes():
    model = build("qwen2", num_hidden_layers=2).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_()
    stock = copy.deepcopy(model).float()
    ours.accelerate(model)
    for layer in model.model.layers[1], stock.model.layers[1]:
        layer.mlp.gate_proj.register_forward_hook(lambda module, args, y: -y)
    ids, cache = batch(slice(0))["input_ids"], transformers.StaticCache(model.config, 7)
    model(ids[:, :4], past_key_values=cache)
    step = compiled(model)
    step(ids[:, 4:5].clone(), past_key_values=cache)
    result, counts = count_products(step, ids[:, 5:].clone(), past_key_values=cache)
    assert counts == {"projections": 3, "projection": 2, "projection_plus": 4}
    assert_near(result.logits, stock(ids).logits[:, 5:])


def awkward_layers(linear, x, other, *w):
    """A gate that is kept, one that broadcasts, one on another input, and a weight that is late."""
    kept = linear(x, w[0])
    y = F.silu(kept) * linear(x, w[1]) + F.silu(linear(x, w[2][:1])) * linear(x, w[3])
    y = y + F.silu(linear(other, w[0])) * linear(x, w[2], w[0][:, 0])
    return kept, y, linear(x, w[1] * y.mean()), linear(other, w[0].t().contiguous().t())


@torch.no_grad()
def test_a_gate_that_only_resembles_silu():
    def gated(linear, x, w, v):
        gate = linear(x, w).float()
        return (gate / torch.add(torch.exp(-gate), 1, alpha=3)).to(x.dtype) * linear(x, v)

    torch.manual_seed(0)
    args = torch.randn(3, 8, 32).to(DEVICE, torch.float16).unbind()
    got = compiled(lambda *args: gated(ours.linear, *args))(*args)
    assert_near(got, gated(F.linear, *(x.float() for x in args)))


@pytest.mark.parametrize("rows", [3, 9])
@torch.no_grad()
def test_layers_that_must_stay_apart(rows):
    torch.manual_seed(0)
    w, inputs = torch.randn(4, 24, 40) / 4, torch.randn(2, rows, 41)
    w, inputs = w.to(DEVICE, torch.float16), inputs.to(DEVICE, torch.float16)
    args = inputs[0, :, 1:], inputs[1, :, :40], *w
    function = compiled(lambda *args: awkward_layers(ours.linear, *args))
    function(*args)
    results, counts = count_products(function, *args)
    assert ("projections" in counts) == (rows == 3)
    expected = awkward_layers(F.linear, *(x.float() for x in args))
    for got, wanted in zip(results, expected, strict=True):
        assert_near(got, wanted)


def layers_among_writes(ops, x, residual, norm, w, square):
    """Operands are written after their layers, and values meet themselves or other types."""
    normal = ops.rms_norm(x, [40], norm, 1e-3)
    gate, up = ops.linear(normal, w), ops.linear(normal, square[:24])
    x.mul_(2)
    w.add_(1 / 64)
    total = ops.linear(x, w)
    total += residual.neg_()
    twice, normal = ops.linear(x, square), ops.rms_norm(x, [40], norm, 1e-3)
    others = twice + twice, ops.linear(normal, square) + normal
    return F.silu(gate) * up, total, *others, ops.linear(x, w * 2) + residual.float(), x, w


@torch.no_grad()
def test_writes_in_place_keep_their_order():
    torch.manual_seed(0)
    shapes = (3, 40), (3, 24), (40,), (24, 40), (40, 40)
    args = [torch.randn(shape).to(DEVICE, torch.float16) / 3 for shape in shapes]
    expected = layers_among_writes(F, *(x.float() for x in args))
    function = compiled(lambda *args: layers_among_writes(ours, *args))
    function(*(x.clone() for x in args))
    results, counts = count_products(function, *args)
    assert counts["rms_norm"] == 1 and "linear" not in counts
    for got, wanted in zip(results, expected, strict=True):
        assert_near(got, wanted)
