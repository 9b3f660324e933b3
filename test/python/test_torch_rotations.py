"""What Inductor makes of rotary embeddings."""

import importlib

import pytest
from harness import DEVICE
from test_torch_few_rows import F, compiled, count_products
from test_torch_models import assert_near, batch, ours, pair, torch

pytestmark = [pytest.mark.torch, pytest.mark.long]


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(importlib.import_module("cute_mlir.torch.rotations"), "_LEAST_ELEMENTS", 0)


def test_a_training_step_rotates_in_both_passes():
    model, stock = pair("llama", num_attention_heads=4, num_key_value_heads=2)
    step, whole = compiled(model), batch(slice(0))["input_ids"]
    for ids in whole, whole[:, :5].clone():  # the second has a symbolic length
        step(ids, labels=ids).loss.backward()
        model.zero_grad()
        stock.zero_grad()
        _, counts = count_products(lambda ids: step(ids, labels=ids).loss.backward(), ids)
        assert counts["rotary"] == 4
        stock(ids, labels=ids).loss.backward()
        for mine, theirs in zip(model.parameters(), stock.parameters(), strict=True):
            assert_near(mine.grad, theirs.grad, 2e-2)


def rotate(x, cos, sin, cut=8, alpha=1):
    return torch.add(x * cos, torch.cat((-x[..., cut:], x[..., :cut]), -1) * sin, alpha=alpha)


def near_misses(ops, x, cos, sin):
    """Only the first is a rotation that the kernel can take."""
    q = rotate(x, cos, sin)
    others = rotate(x + 1, cos, sin, cut=4), rotate(x + 2, cos, sin, alpha=2)
    broadcasts = rotate(x[:1] + 3, cos, sin), rotate(x + 4, cos[..., :1], sin)
    wide = rotate(x + 5, cos.float(), sin)
    return q, ops.scaled_dot_product_attention(q, q, x), *others, *broadcasts, wide


@pytest.mark.parametrize(("ops", "count"), [(ours, 1), (F, 0)])
@torch.no_grad()
def test_only_true_rotations_beside_our_attention_move(ops, count):
    torch.manual_seed(0)
    x, cos, sin = torch.randn(3, 2, 5, 2, 16).to(DEVICE, torch.float16).transpose(2, 3)
    args = x, cos[:, :1], sin[:1]
    function = compiled(lambda *args: near_misses(ops, *args))
    function(*args)
    results, counts = count_products(function, *args)
    assert counts["rotary"] == count
    for got, wanted in zip(results, near_misses(F, *(t.float() for t in args)), strict=True):
        assert_near(got, wanted)
        assert got.stride() == wanted.stride() or got is results[1]


@torch.no_grad()
def test_a_permutation_may_count_modes_from_the_end():
    def turned(ops, x, cos, sin):
        q = rotate(x, cos, sin).permute(0, -2, 1, -1).contiguous()
        return q, ops.scaled_dot_product_attention(x, x, x)

    torch.manual_seed(0)
    args = torch.randn(3, 2, 3, 5, 16).to(DEVICE, torch.float16).unbind()
    function = compiled(lambda *args: turned(ours, *args))
    function(*args)
    (q, _), counts = count_products(function, *args)
    assert counts["rotary"] == 1 and q.is_contiguous()
    assert_near(q, turned(F, *(t.float() for t in args))[0])
