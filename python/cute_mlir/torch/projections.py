"""The ops of `projections.mlir`: linear layers on few rows. Only compiled graphs call them."""

from typing import Any

import torch
from torch import Tensor

from ..paths import KERNELS
from .kernels import Kernel
from .registry import as_rows, define

SUFFIXES = "", "2", "3"
_KERNEL = Kernel(KERNELS / "projections.mlir", static=True)
_INPUT = "Tensor input, Tensor? norm, float eps"


def _aligned(weight: Tensor) -> Tensor:
    """A graph does not fix where its inputs start."""
    if weight.stride(1) == 1 and not (weight.data_ptr() | 2 * weight.stride(0)) % 16:
        return weight
    return weight.clone(memory_format=torch.contiguous_format)


def _allocate(x: Tensor, norm: object, eps: float, weight: Tensor, *_: object) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


def _run(x: Tensor, norm: Any, eps: float, w: Tensor, bias: Any, gate: Any, *rest: Any) -> Tensor:
    y, (gate_bias, *addends) = _allocate(x, norm, eps, w), rest
    operands = {"w": _aligned(w), "y": as_rows(y), "bias": bias, "gate_bias": gate_bias}
    if gate is not None:
        operands["gate"] = _aligned(gate)
    if addends:
        operands["residual"] = addends[0].reshape(-1, len(w))
    _KERNEL(x=as_rows(x), norm=norm, eps=eps, **operands)
    return y


def _allocate_all(x: Tensor, norm: object, eps: float, weights: Any, _: object) -> list[Tensor]:
    return [_allocate(x, norm, eps, weight) for weight in weights]


def _run_all(x: Tensor, norm: Any, eps: float, weights: Any, biases: Any) -> list[Tensor]:
    outputs = _allocate_all(x, norm, eps, weights, biases)
    operands: dict[str, Any] = {}
    for n, w, y, bias in zip(SUFFIXES[: len(weights)], weights, outputs, biases, strict=True):
        operands |= {f"w{n}": _aligned(w), f"y{n}": as_rows(y), f"bias{n}": bias}
    _KERNEL(x=as_rows(x), norm=norm, eps=eps, **operands)
    return outputs


projection = define(
    f"projection({_INPUT}, Tensor weight, Tensor? bias, Tensor? gate, Tensor? gate_bias) -> Tensor",
    _run,
    _allocate,
    takes_addend=True,
)
projections = define(
    f"projections({_INPUT}, Tensor[] weights, Tensor?[] biases) -> Tensor[]",
    _run_all,
    _allocate_all,
)
