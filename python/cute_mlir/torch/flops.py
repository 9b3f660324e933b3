"""What `FlopCounterMode` counts for our ops. As for torch's own, only products count, whole."""

from math import prod
from typing import Any

import torch
from torch.utils.flop_counter import register_flop_formula

Shape = tuple[int, ...]


def _linear(x: Shape, weight: Shape, *_: object, **__: object) -> int:
    return 2 * prod(x) * weight[0]


def _grouped(a: Shape, b: Shape, *_: object, **__: object) -> int:
    return 2 * prod(a) * b[-1]


def _attention(q: Shape, k: Shape, *_: object, **__: object) -> int:
    return 4 * prod(q) * k[2]


def _attention_backward(do: Shape, q: Shape, k: Shape, *_: object, **__: object) -> int:
    """The scores again, and four gradients."""
    return 10 * prod(q) * k[2]


def register() -> None:
    """The ops that only Inductor makes are left out: a counter does not see into its graphs."""
    formulas: dict[str, Any] = {
        "linear": _linear,
        "grouped_mm": _grouped,
        "scaled_dot_product_attention": _attention,
        "scaled_dot_product_attention_backward": _attention_backward,
        "cached_attention": _attention,
    }
    for name, formula in formulas.items():
        register_flop_formula(getattr(torch.ops.cute_mlir, name))(formula)
