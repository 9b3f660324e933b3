"""Moves the rotary embeddings around our attention, and their gradients, to `rotary.mlir`.

Inductor would compute the sine and cosine again for each element of each head, in every layer.
"""

import functools
import sys
from typing import Any

import torch
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import (
    MULTIPLE,
    CallFunction,
    Ignored,
    KeywordArg,
    Match,
    register_graph_pattern,
)
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from .few_rows import scales_a_term
from .registry import ROW_TYPES
from .rotary import rotary

_ATEN, _OURS = torch.ops.aten, torch.ops.cute_mlir
_ATTENTIONS = _OURS.scaled_dot_product_attention, _OURS.scaled_dot_product_attention_backward
# With fewer, the launch takes the time, and Inductor's kernel may do a neighbour's work too.
_LEAST_ELEMENTS = 2**19

_X, _COS, _SIN, _HALF = map(KeywordArg, ("x", "cos", "sin", "half"))
_add = functools.partial(CallFunction, _ATEN.add.Tensor)
_mul = functools.partial(CallFunction, _ATEN.mul.Tensor)
_neg = functools.partial(CallFunction, _ATEN.neg.default)


def _slice(x: object, start: object, end: object) -> CallFunction:
    return CallFunction(_ATEN.slice.Tensor, x, 3, start, end)


def _embedding() -> CallFunction:
    halves = [_neg(_slice(_X, _HALF, KeywordArg("end"))), _slice(_X, 0, _HALF)]
    return _add(_mul(_X, _COS), _mul(CallFunction(_ATEN.cat.default, halves, -1), _SIN))


def _gradient() -> CallFunction:
    zeros = CallFunction(_ATEN.full.default, Ignored(), 0, _users=MULTIPLE)
    scatter = functools.partial(CallFunction, _ATEN.slice_scatter.default, zeros)
    product = _mul(_X, _SIN, _users=2)
    second = scatter(_neg(_slice(product, 0, _HALF)), 3, _HALF, sys.maxsize)
    first = scatter(_slice(product, _HALF, KeywordArg("end")), 3, 0, _HALF)
    return _add(_add(second, first), _mul(_X, _COS))


def _suits(result: Any, operands: list[Any], half: object, end: object) -> bool:
    """Whether the halves are such, and no conversion is needed, nor a broadcast of the first."""
    if not all(isinstance(t, torch.Tensor) for t in (result, *operands)):
        return False
    if not isinstance(half, int) or not isinstance(end, int) or end < 2 * half:
        return False
    return (
        all((t.dtype, t.device, t.dim()) == (result.dtype, result.device, 4) for t in operands)
        and all(statically_known_true(t.shape[3] == 2 * half) for t in operands)
        and statically_known_true(sym_eq(operands[0].shape, result.shape))
        and result.dtype in ROW_TYPES
        and not statically_known_true(result.numel() < _LEAST_ELEMENTS)
    )


def _memory_order(tensor: Any) -> list[int]:
    """Its modes, outermost first. Symbolic strides count as in the example that was traced."""
    strides = [s if isinstance(s, int) else s.node.hint or 0 for s in tensor.stride()]
    return sorted(range(4), key=lambda mode: -strides[mode])


def _only_user(node: Node | None, target: object) -> Node | None:
    users = [*node.users] if node else []
    return users[0] if len(users) == 1 and users[0].target is target else None


def _move(match: Match, transposed: bool, half: object, end: object, **named: Any) -> None:
    graph, total = match.graph, match.output_node()
    operands = [named[name] for name in ("x", "cos", "sin")]
    values: Any = [getattr(node, "meta", {}).get("val") for node in (total, *operands)]
    if (
        not any(graph.find_nodes(op="call_function", target=op.default) for op in _ATTENTIONS)
        or not _suits(values[0], values[1:], half, end)
        or scales_a_term(match)
    ):
        return
    # A gradient is next copied into the order of its projection, which the kernel can write itself.
    view: Any = _only_user(total, _ATEN.permute.default)
    copy = _only_user(view, _ATEN.clone.default)
    if copy and copy.kwargs.get("memory_format") is not torch.contiguous_format:
        copy = None
    *order, last = [mode % 4 for mode in view.args[1]] if copy else _memory_order(values[0])
    if last != 3:
        return
    call = graph.call_function(rotary, (*operands, transposed, order))
    with values[0].fake_mode:
        call.meta["val"] = rotary(*values[1:], transposed, order)
    total.replace_all_uses_with(call)
    match.erase_nodes()
    if copy:
        view.meta["val"] = copy.meta["val"]
        copy.replace_all_uses_with(view)
        graph.erase_node(copy)


def register() -> None:
    for pattern, transposed in (_embedding(), False), (_gradient(), True):
        handler = functools.partial(_move, transposed=transposed)
        register_graph_pattern(pattern, pass_dict=pass_patterns[0])(handler)
