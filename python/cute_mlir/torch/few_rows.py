"""Moves linear layers with few rows, as in a model that generates, to `projections.mlir`.

This works on Inductor's graphs. They hold what really runs, so a hook or an adapter between two
layers merely keeps those apart.
"""

import operator
from typing import Any

import torch
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import (
    CallFunction,
    CallFunctionVarArgs,
    KeywordArg,
    Match,
    get_mutation_region_id,
    register_graph_pattern,
)
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import is_concrete_int
from torch.utils._pytree import tree_leaves

from .projections import SUFFIXES, projection, projections
from .registry import HALVES

_ATEN, _CONVERT = torch.ops.aten, torch.ops.prims.convert_element_type.default
_LINEAR, _RMS_NORM = torch.ops.cute_mlir.linear.default, torch.ops.cute_mlir.rms_norm.default
# Each block reads all of the input, so a GEMM is as good for more.
_MOST_ROWS, _MOST_ELEMENTS = 8, 32768


def _has_few_rows(node: object) -> bool:
    """Whether it is a linear layer that the kernel suits."""
    if not isinstance(node, Node) or node.target is not _LINEAR:
        return False
    x, weight = _value(node.args[0]), _value(node.args[1])
    if not all(is_concrete_int(n) for n in (*x.shape, *weight.shape, *weight.stride())):
        return False
    columns, depth = weight.shape
    is_small = columns > 0 and 0 < x.numel() <= min(_MOST_ROWS * depth, _MOST_ELEMENTS)
    has_vectors = weight.stride(1) == 1 and depth % 8 == weight.stride(0) % 8 == 0
    has_shared_memory = not x.is_cuda or torch.cuda.get_device_capability(x.device)[0] in (9, 10)
    return bool(x.dtype in HALVES and is_small and has_vectors and has_shared_memory)


def _value(node: Any) -> Any:
    return node.meta["val"]


def _call(op: Any, layer: Node, *parameters: object) -> Node:
    """A call on the input of a linear layer, without a norm."""
    return layer.graph.call_function(op, (layer.args[0], None, 0.0, *parameters))


def _silu() -> CallFunction:
    """As Inductor spells it, in f32."""
    x = CallFunction(_CONVERT, KeywordArg("gate"), torch.float32, _users=2)
    power = CallFunction(_ATEN.exp.default, CallFunction(_ATEN.neg.default, x))
    quotient = CallFunction(_ATEN.div.Tensor, x, CallFunction(_ATEN.add.Tensor, power, 1))
    return CallFunction(_CONVERT, quotient, KeywordArg("dtype"))


def scales_a_term(match: Match) -> bool:
    """Whether one of its sums has an `alpha`, which a pattern overlooks."""
    return any(node.kwargs.get("alpha", 1) != 1 for node in match.nodes)


def _fuse_gate(match: Match, gate: Node, up: Node, dtype: torch.dtype) -> None:
    if scales_a_term(match):
        return
    if not all(_has_few_rows(layer) and len(layer.users) == 1 for layer in (gate, up)):
        return
    value = _value(up)
    is_alike = (_value(gate).shape, dtype) == (value.shape, value.dtype)
    if is_alike and gate.args[0] is up.args[0] and is_unchanged(gate, up, match.output_node()):
        fused = _call(projection, up, *up.args[1:], *gate.args[1:])
        fused.meta["val"] = value
        match.output_node().replace_all_uses_with(fused)
        match.erase_nodes()
        for layer in gate, up:
            match.graph.erase_node(layer)


def is_unchanged(*nodes: Node) -> bool:
    """Whether no op writes in place between them."""
    return len({get_mutation_region_id(node.graph, node) for node in nodes}) == 1


def _can_join(layer: Node, first: Node) -> bool:
    """Whether it can run at the time of the first."""
    return is_unchanged(first, layer) and all(node < first for node in layer.all_input_nodes)


def _join(layers: list[Node]) -> None:
    first, graph = layers[0], layers[0].graph
    with graph.inserting_before(first):
        if len(layers) == 1:
            outputs = [_call(projection, first, *first.args[1:], None, None)]
        else:
            joined = _call(projections, first, *([n.args[i] for n in layers] for i in (1, 2)))
            joined.meta["val"] = [_value(layer) for layer in layers]
            outputs = [
                graph.call_function(operator.getitem, (joined, i)) for i in range(len(layers))
            ]
    for layer, output in zip(layers, outputs, strict=True):
        output.meta["val"] = _value(layer)
        layer.replace_all_uses_with(output)
        graph.erase_node(layer)


def _move_layers(_: Match, x: Node, *_parameters: object) -> None:
    while layers := sorted(user for user in x.users if _has_few_rows(user) and user.args[0] is x):
        _join([layer for layer in layers if _can_join(layer, layers[0])][: len(SUFFIXES)])


def _fuse_norm(match: Match, x: Node, *others: object) -> None:
    """A call takes the place of an RMSNorm whose rows are its input, and serve nothing else."""
    output: Any = x.args[0] if x.target is _ATEN.reshape.default else x
    if output.target is not operator.getitem or output.args[0].target is not _RMS_NORM:
        return
    call, norm = match.output_node(), output.args[0]
    rows, weight, eps, _ = norm.args
    given, normal = _value(rows), _value(x)
    is_alike = (given.dtype, given.shape[-1]) == (normal.dtype, normal.shape[-1])
    is_private = x not in tree_leaves(others) and all(len(n.users) == 1 for n in (norm, output, x))
    if weight and is_alike and is_private and given.is_contiguous() and is_unchanged(norm, call):
        output.replace_all_uses_with(rows)
        call.args = call.args[0], weight, eps, *call.args[3:]
        for node in output, norm:
            match.graph.erase_node(node)


def register() -> None:
    for factors in (_silu(), KeywordArg("up")), (KeywordArg("up"), _silu()):
        gated = CallFunction(_ATEN.mul.Tensor, *factors)
        register_graph_pattern(gated, pass_dict=pass_patterns[0])(_fuse_gate)
    register_graph_pattern(CallFunctionVarArgs(_LINEAR), pass_dict=pass_patterns[1])(_move_layers)
    calls = CallFunctionVarArgs([projection, projections])
    register_graph_pattern(calls, pass_dict=pass_patterns[2])(_fuse_norm)
