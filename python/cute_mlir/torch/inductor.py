"""Registers our passes with Inductor. This one fuses a sum into the op that makes one of its terms.

Inductor cannot see into our ops, so each residual connection, and each sum of gradients, would
otherwise be one more pass over memory.
"""

import operator
from typing import Any

import torch
from torch import Tensor
from torch._inductor.exc import OperatorIssue
from torch._inductor.fx_passes.post_grad import pass_patterns
from torch._inductor.pattern_matcher import CallFunctionVarArgs, Match, register_graph_pattern
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from . import few_rows, rotations
from .registry import WITH_ADDEND

_RESHAPES = (torch.ops.aten.view.default, torch.ops.aten.reshape.default)


def _maker(term: Any) -> Node | None:
    """The op whose first output this is, if it can take an addend and nothing else reads that."""
    while len(term.users) == 1:
        if term.target in WITH_ADDEND:
            return term  # type: ignore[no-any-return,unused-ignore]
        if term.target is operator.getitem and term.args[1] == 0:
            op: Node = term.args[0]
            readers = [user for user in op.users if user.args[1:] == (0,)]
            return op if op.target in WITH_ADDEND and readers == [term] else None
        if term.target not in _RESHAPES:
            break
        term = term.args[0]
    return None


def _is_like(term: object, total: object) -> bool:
    """Whether it needs no broadcast, conversion or copy. Not every node has a value."""
    value = term.meta.get("val") if isinstance(term, Node) else None
    return (
        isinstance(value, Tensor)
        and isinstance(total, Tensor)
        and (value.dtype, value.device) == (total.dtype, total.device)
        and statically_known_true(sym_eq(value.shape, total.shape))
        and torch._prims_common.is_contiguous_or_false(value)
    )


def _fuse_sum(match: Match, *terms: Node, alpha: object = 1) -> None:
    total = match.output_node()
    if alpha != 1 or len(terms) != 2 or not all(_is_like(t, total.meta.get("val")) for t in terms):
        return
    addend, term = sorted(terms)  # in the graph's order
    if (op := _maker(term)) and addend < op and few_rows.is_unchanged(op, total):
        op.target, op.args = WITH_ADDEND[op.target], (*op.args, addend)
        if examples := op.meta.get("eager_input_vals"):  # whose strides Inductor keeps
            op.meta["eager_input_vals"] = (*examples[0], addend.meta["val"]), examples[1]
        total.replace_all_uses_with(term)
        match.graph.erase_node(total)


few_rows.register()
rotations.register()
# Among the last, as is torch's own fusion of a sum into a product.
register_graph_pattern(CallFunctionVarArgs(torch.ops.aten.add.Tensor), pass_dict=pass_patterns[2])(
    _fuse_sum
)

# These versions spell out the arguments of each new kind of op for a log, even one that is off. The
# text has every path back through ops like ours, so it doubles with each fused residual connection.
if torch.__version__ < "2.13":
    OperatorIssue.operator_str = staticmethod(lambda target, args, kwargs: f"  target: {target}")
