"""The norms, `softmax` and `cross_entropy`. Their ops take matrices, and work along the rows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..paths import KERNELS
from .kernels import Kernel
from .registry import (
    ROW_TYPES,
    as_rows,
    define,
    is_autocast,
    keep_statistics,
    multiprocessors,
    refuse_unless,
    require_types,
)

_WHOLE_ROWS = ("x", "y", "dx", "dy", "w", "bias", "dw", "dbias", "partials", "dtotal", "addend")

# It does in torch 2.13, and does not in 2.11.
_AUTOCAST_WIDENS_RMS_NORM = torch._C._dispatch_has_kernel_for_dispatch_key(
    "aten::rms_norm", "AutocastCUDA"
)


def _kernel(name: str, **constants: Any) -> Kernel:
    """Compiled for the length of a row, and for any count of rows."""
    return Kernel(KERNELS / f"{name}.mlir", static=dict.fromkeys(_WHOLE_ROWS, (-1,)), **constants)


_RMS_NORM, _LAYER_NORM = _kernel("norm"), _kernel("norm", centered=True)
_NORM_BACKWARD = _kernel("norm_backward")
_SOFTMAX, _SOFTMAX_BACKWARD = _kernel("softmax"), _kernel("softmax_backward")
_LOSS, _LOSS_BACKWARD = _kernel("cross_entropy"), _kernel("cross_entropy_backward")


def _like(x: Tensor, *_: object, dtype: torch.dtype | None = None) -> Tensor:
    return torch.empty_like(x, dtype=dtype, memory_format=torch.contiguous_format)


def _per_row(x: Tensor) -> Tensor:
    return x.new_empty(x.shape[0], dtype=torch.float32)


def _allocate_rms_norm(x: Tensor, w: object, eps: float, dtype: torch.dtype) -> tuple[Tensor, ...]:
    return _like(x, dtype=dtype), _per_row(x)


def _run_rms_norm(x: Tensor, w: Tensor | None, eps: float, dtype: torch.dtype) -> Any:
    y, rstd = _allocate_rms_norm(x, w, eps, dtype)
    _RMS_NORM(x=x, y=y, eps=eps, w=w, rstd=rstd)
    return y, rstd


def _allocate_layer_norm(x: Tensor, w: object, bias: object, *rest: Any) -> tuple[Tensor, ...]:
    return *_allocate_rms_norm(x, w, *rest), _per_row(x)


def _run_layer_norm(x: Tensor, w: Any, bias: Any, eps: float, dtype: torch.dtype) -> Any:
    y, rstd, mean = _allocate_layer_norm(x, w, bias, eps, dtype)
    _LAYER_NORM(x=x, y=y, eps=eps, w=w, bias=bias, mean=mean, rstd=rstd)
    return y, rstd, mean


def _allocate_norm_gradients(dy: Tensor, x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """A gradient whose type is None is not wanted, and is empty."""
    return _like(x), *(x.new_empty(x.shape[1] if dtype else 0, dtype=dtype) for dtype in rest[3:5])


def _run_norm_backward(dy: Tensor, x: Tensor, w: Any, rstd: Any, mean: Any, *rest: Any) -> Any:
    gradients, types = _allocate_norm_gradients(dy, x, w, rstd, mean, *rest), rest[:2]
    sums = {name: g for name, g, t in zip(("dw", "dbias"), gradients[1:], types, strict=True) if t}
    if sums:
        shape = 2, multiprocessors(x.device), x.shape[1]
        sums["partials"] = x.new_empty(shape, dtype=torch.float32)
    dtotal = rest[2].reshape_as(x) if rest[2:] else None
    _NORM_BACKWARD(dy=dy, x=x, rstd=rstd, dx=gradients[0], w=w, mean=mean, dtotal=dtotal, **sums)
    return gradients


def _save_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, *parameters, _, _ = inputs
    ctx.types = [p.dtype if ctx.needs_input_grad[i] else None for i, p in enumerate(parameters, 1)]
    ctx.save_for_backward(x, parameters[0], *(*output[1:], None)[:2])
    keep_statistics(ctx, *output[1:])


def _differentiate_norm(ctx: Any, dy: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if dy is None:
        return (None,) * (3 + len(ctx.types))
    dx, *sums = _norm_backward(dy, *ctx.saved_tensors, *(*ctx.types, None)[:2])
    return (
        dx,
        *(g if dtype else None for g, dtype in zip(sums, ctx.types, strict=False)),
        None,
        None,
    )


_norm_backward = define(
    "norm_backward(Tensor dout, Tensor input, Tensor? weight, Tensor rstd, Tensor? mean, "
    "ScalarType? dweight, ScalarType? dbias) -> (Tensor, Tensor, Tensor)",
    _run_norm_backward,
    _allocate_norm_gradients,
    takes_addend=True,
)
_rms_norm = define(
    "rms_norm(Tensor input, Tensor? weight, float eps, ScalarType dtype) -> (Tensor, Tensor)",
    _run_rms_norm,
    _allocate_rms_norm,
    _differentiate_norm,
    _save_norm,
)
_layer_norm = define(
    "layer_norm(Tensor input, Tensor? weight, Tensor? bias, float eps, ScalarType dtype) "
    "-> (Tensor, Tensor, Tensor)",
    _run_layer_norm,
    _allocate_layer_norm,
    _differentiate_norm,
    _save_norm,
)


def _result_type(x: Tensor) -> torch.dtype:
    """On a GPU, autocast gives norms and softmax in f32."""
    return torch.float32 if x.is_cuda and is_autocast(x) else x.dtype


def _norm_operands(x: Tensor, shape: Sequence[int] | int, **parameters: Tensor | None) -> list[Any]:
    """The matrix of x, and each parameter as a vector."""
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    require_types(ROW_TYPES, input=x, **parameters)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"'input' must end in the 'normalized_shape' {shape}, but is {x.shape}")
    for name, p in parameters.items():
        if p is not None and p.shape != shape:
            raise ValueError(f"'{name}' must have the 'normalized_shape' {shape}, not {p.shape}")
    return [as_rows(x, len(shape)), *[p if p is None else p.flatten() for p in parameters.values()]]


def rms_norm_as(
    dtype: torch.dtype, x: Tensor, shape: Sequence[int], weight: Tensor | None, eps: float
) -> Tensor:
    return _rms_norm(*_norm_operands(x, shape, weight=weight), eps, dtype)[0].view(x.shape)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """As `torch.nn.functional.rms_norm`."""
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    dtype = _result_type(input) if _AUTOCAST_WIDENS_RMS_NORM else input.dtype
    return rms_norm_as(dtype, input, normalized_shape, weight, eps)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As `torch.nn.functional.layer_norm`."""
    operands = _norm_operands(input, normalized_shape, weight=weight, bias=bias)
    return _layer_norm(*operands, eps, _result_type(input))[0].view(input.shape)


def _run_softmax(x: Tensor) -> Tensor:
    _SOFTMAX(x=x, y=(y := _like(x)))
    return y


def _run_softmax_backward(y: Tensor, dy: Tensor) -> Tensor:
    _SOFTMAX_BACKWARD(y=y, dy=dy, dx=(dx := _like(y)))
    return dx


_softmax_backward = define(
    "softmax_backward(Tensor out, Tensor dout) -> Tensor", _run_softmax_backward, _like
)
_softmax = define(
    "softmax(Tensor input) -> Tensor",
    _run_softmax,
    _like,
    lambda ctx, dy: (_softmax_backward(*ctx.saved_tensors, dy),),
    lambda ctx, inputs, output: ctx.save_for_backward(output),
)


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """As `torch.nn.functional.softmax`, but `dim` must be given."""
    refuse_unless(dim is not None, "dim", dim)
    x = input.to(dtype or _result_type(input))
    require_types(ROW_TYPES, input=x)
    x = x.movedim(dim, -1)
    return _softmax(as_rows(torch.atleast_1d(x))).view(x.shape).movedim(-1, dim).contiguous()


def _allocate_losses(x: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return _per_row(x), _per_row(x)


def _run_losses(x: Tensor, labels: Tensor, ignore_index: int) -> tuple[Tensor, Tensor]:
    loss, lse = _allocate_losses(x)
    _LOSS(x=x, labels=labels, loss=loss, lse=lse, ignore_index=ignore_index)
    return loss, lse


def _run_loss_backward(
    x: Tensor, labels: Tensor, lse: Tensor, dloss: Tensor, ignored: int, addend: Any = None
) -> Tensor:
    dx, more = _like(x), None if addend is None else addend.reshape_as(x)
    _LOSS_BACKWARD(
        x=x, labels=labels, lse=lse, dloss=dloss, dx=dx, ignore_index=ignored, addend=more
    )
    return dx


def _save_losses(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, labels, ctx.ignore_index = inputs
    ctx.save_for_backward(x, labels, output[1])
    keep_statistics(ctx, output[1])


def _differentiate_losses(ctx: Any, dloss: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    dx = None if dloss is None else _loss_backward(*ctx.saved_tensors, dloss, ctx.ignore_index)
    return dx, None, None


_loss_backward = define(
    "cross_entropy_backward(Tensor input, Tensor target, Tensor lse, Tensor dloss, "
    "int ignore_index) -> Tensor",
    _run_loss_backward,
    _like,
    takes_addend=True,
)
_losses = define(
    "cross_entropy(Tensor input, Tensor target, int ignore_index) -> (Tensor, Tensor)",
    _run_losses,
    _allocate_losses,
    _differentiate_losses,
    _save_losses,
)


def loss_in_f32(logits: Tensor, target: Tensor, ignore_index: int, reduction: str) -> Tensor:
    """The cross-entropy of logits whose last mode has the classes. They are not widened."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f'\'reduction\' is "none", "mean" or "sum", not {reduction!r}')
    require_types(ROW_TYPES, input=logits)
    target = target.int() if target.dtype == torch.uint8 else target
    require_types((torch.int64, torch.int32), target=target)
    if target.shape != logits.shape[:-1]:
        raise ValueError(f"'target' must be {logits.shape[:-1]}, not {target.shape}")
    losses = _losses(as_rows(logits), target.flatten(), ignore_index)[0]
    if reduction == "none":
        return losses.view(target.shape)
    return losses.sum() if reduction == "sum" else losses.sum() / (target != ignore_index).sum()


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.cross_entropy`, for a `target` of class indices."""
    refuse_unless(weight is None, "weight", weight)
    refuse_unless(size_average is None, "size_average", size_average)
    refuse_unless(reduce is None, "reduce", reduce)
    refuse_unless(not label_smoothing, "label_smoothing", label_smoothing)
    logits = input.movedim(1, -1) if input.dim() > 2 else input
    loss = loss_in_f32(logits, target, ignore_index, reduction)
    return loss if is_autocast(input) else loss.to(input.dtype)
