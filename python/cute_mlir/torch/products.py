"""`linear` and `grouped_mm`. Their gradients are the same ops, on transposed views."""

from typing import Any

import torch
from torch import Tensor

from .. import _native, operators
from .registry import (
    PRODUCT_TYPES,
    as_rows,
    autocast,
    define,
    is_autocast,
    refuse_unless,
    require_types,
)


def _precision(a: Tensor) -> dict[str, Any]:
    """f32 is multiplied as tf32 where torch would."""
    may_round = a.dtype is torch.float32 and a.is_cuda
    return (
        {"tf32": True} if may_round and torch.backends.cuda.matmul.fp32_precision == "tf32" else {}
    )


def _allocate_linear(x: Tensor, weight: Tensor, *_: object) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


def _run_linear(x: Tensor, weight: Tensor, bias: Any, addend: Tensor | None = None) -> Tensor:
    y = _allocate_linear(x, weight)
    a, b, d = as_rows(x), weight.t(), as_rows(y)
    c = None if addend is None else addend.reshape_as(d)
    if options := _precision(x):
        operators.gemm(a, b, d, c=c, bias=bias, **options)
    else:  # as that does, but a GemmArguments would take as long as all the rest
        values = a, b, d, None, None, c, bias
        _native.operator_run(operators.default_catalogue._best(values, None), values, None)
    return y


def _save_linear(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, _ = inputs
    needs_dx, needs_dweight = ctx.needs_input_grad[:2]
    ctx.save_for_backward(x if needs_dweight else None, weight if needs_dx else None)
    ctx.is_transposed = weight.stride(0) == 1


def _linear_backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    x, weight = ctx.saved_tensors
    dx = dweight = dbias = None
    if weight is not None:
        dx = _linear(dy, weight.t(), None)
    if x is not None:
        # In the weight's own order, which autograd would otherwise copy it into.
        pair = as_rows(dy).t(), as_rows(x).t()
        dweight = _linear(*pair[::-1], None).t() if ctx.is_transposed else _linear(*pair, None)
    if ctx.needs_input_grad[2]:
        dbias = as_rows(dy).sum(0, dtype=dy.dtype)
    return dx, dweight, dbias


_linear = define(
    "linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor",
    _run_linear,
    _allocate_linear,
    _linear_backward,
    _save_linear,
    takes_addend=True,
)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`: input @ weight.T + bias."""
    # A model has many of these, and torch.compile traces each call of a helper in every process.
    if is_autocast(input):
        input, weight, bias = autocast(input), autocast(weight), autocast(bias)
    dtype = input.dtype
    if dtype not in PRODUCT_TYPES or weight.dtype != dtype or bias is not None:
        require_types(PRODUCT_TYPES, input=input)
        require_types((dtype,), weight=weight, bias=bias)
    if weight.dim() == 1:
        return linear(input, weight.unsqueeze(0), bias).squeeze(-1)
    if weight.dim() != 2 or input.dim() == 0 or input.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"'input' must be (..., K) and 'weight' (N, K), not {input.shape} and {weight.shape}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        if bias.dim() > 1 or bias.numel() != 1:
            raise ValueError(f"'bias' must be ({weight.shape[0]},), not {bias.shape}")
        bias = bias.expand(weight.shape[0])
    return _linear(input, weight, bias)


def _allocate_grouped(a: Tensor, b: Tensor, ends: Tensor | None, dtype: torch.dtype) -> Tensor:
    groups = a.shape[:1] if ends is None else ends.shape if b.dim() == 2 else ()
    return a.new_empty((*groups, a.shape[-2], b.shape[-1]), dtype=dtype)


def _run_grouped(a: Tensor, b: Tensor, ends: Tensor | None, dtype: torch.dtype) -> Tensor:
    d = _allocate_grouped(a, b, ends, dtype)
    if ends is None:
        return operators.gemm(a, b, d, **_precision(a))
    if b.dim() == 3:
        d.zero_()  # for the rows after the last group
    return operators.grouped_gemm(a, b, ends, d, **_precision(a))


def _save_grouped(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])


def _grouped_backward(ctx: Any, dd: Tensor) -> tuple[Tensor | None, ...]:
    a, b, ends = ctx.saved_tensors
    dd = dd.to(a.dtype)
    da = _multiply_groups(dd, b.mT, ends, a.dtype) if ctx.needs_input_grad[0] else None
    db = _multiply_groups(a.mT, dd, ends, a.dtype) if ctx.needs_input_grad[1] else None
    return da, db, None, None


_grouped = define(
    "grouped_mm(Tensor mat_a, Tensor mat_b, Tensor? offs, ScalarType out_dtype) -> Tensor",
    _run_grouped,
    _allocate_grouped,
    _grouped_backward,
    _save_grouped,
)


def _multiply_groups(a: Tensor, b: Tensor, ends: Tensor | None, dtype: torch.dtype) -> Tensor:
    """Groups of columns are the transpose of groups of rows."""
    if a.dim() == 3 and b.dim() == 2:
        return _grouped(b.mT, a.mT, ends, dtype).mT
    return _grouped(a, b, ends, dtype)


def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """As `torch.nn.functional.grouped_mm`: a product for each group, which ends at its `offs`."""
    refuse_unless(bias is None, "bias", bias)
    a, b = autocast(mat_a), autocast(mat_b)
    require_types(PRODUCT_TYPES, mat_a=a)
    require_types((a.dtype,), mat_b=b)
    require_types((torch.int32,), offs=offs)
    if a.dim() not in (2, 3) or b.dim() not in (2, 3) or a.shape[-1] != b.shape[-2]:
        raise ValueError(f"'mat_a' of {a.shape} and 'mat_b' of {b.shape} cannot be multiplied")
    if (offs is None) != (a.dim() == b.dim() == 3):
        raise ValueError("'offs' is needed if an operand has two modes, and only then")
    if offs is not None:
        groups = [x.shape[0] for x in (a, b) if x.dim() == 3]
        if offs.dim() != 1 or (groups and offs.shape[0] != groups[0]):
            wanted = groups[0] if groups else "G"
            raise ValueError(f"'offs' must be ({wanted},), an end for each group, not {offs.shape}")
    elif a.shape[0] != b.shape[0]:
        raise ValueError(f"'mat_a' has {a.shape[0]} groups, but 'mat_b' has {b.shape[0]}")
    return _multiply_groups(a, b, offs, out_dtype or a.dtype)
