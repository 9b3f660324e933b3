"""The op of `rotary.mlir`. Only compiled graphs call it."""

import torch
from torch import Tensor

from ..paths import KERNELS
from .kernels import Kernel
from .registry import define

_KERNEL = Kernel(KERNELS / "rotary.mlir", static=dict.fromkeys(range(4), (-1,)))


def _allocate(x: Tensor, cos: Tensor, sin: Tensor, transposed: bool, order: list[int]) -> Tensor:
    return torch.empty_permuted(x.shape, [*order, 3], dtype=x.dtype, device=x.device)


def _run(x: Tensor, cos: Tensor, sin: Tensor, transposed: bool, order: list[int]) -> Tensor:
    y = _allocate(x, cos, sin, transposed, order)
    operands = x, cos.expand_as(x), sin.expand_as(x), y
    _KERNEL(*(t.permute(*order, 3) for t in operands), transposed=transposed)
    return y


# `order` has the first three modes as they lie in the result's memory, outermost first.
rotary = define(
    "rotary(Tensor input, Tensor cos, Tensor sin, bool transposed, int[] order) -> Tensor",
    _run,
    _allocate,
)
