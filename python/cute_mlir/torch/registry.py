"""What the ops of `torch.ops.cute_mlir` share: their registration, checks and autocast."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

HALVES = (torch.float16, torch.bfloat16)
ROW_TYPES = (*HALVES, torch.float32)
PRODUCT_TYPES = (*ROW_TYPES, torch.float64)

_DEVICES = "CPU", "CUDA"

_library = torch.library.Library("cute_mlir", "FRAGMENT")

# For an op, the one that also adds a tensor to its first output. That is its last argument, which
# is contiguous, and has that output's type and count of elements.
WITH_ADDEND: dict[Any, Any] = {}


def _autograd_kernel(
    op: Any, run: Callable[..., Any], backward: Any, save: Any
) -> Callable[..., Any]:
    """It does as that of `register_autograd`, in half the time: Python is entered only once."""
    name = op._opname
    # For each set of dispatch keys, whether no mode, subclass or transform comes after autograd.
    is_direct: dict[int, bool] = {}

    def below(keys: Any, *args: Any) -> Any:
        if is_direct.get(keys.raw_repr()):
            return run(*args)
        rest = keys & torch._C._after_autograd_keyset
        is_direct[keys.raw_repr()] = rest.highestPriorityTypeId().name in _DEVICES
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(rest, *args)

    def forward(ctx: Any, *args: Any) -> Any:
        output = below(args[-1], *args[:-1])
        if save:
            save(ctx, args[:-1], output)
        return output

    def differentiate(ctx: Any, *gradients: Any) -> Any:
        if not backward:
            raise RuntimeError(f"cute_mlir's {name} has no gradient")
        return *backward(ctx, *gradients), None

    members = {"forward": staticmethod(forward), "backward": staticmethod(differentiate)}
    function: Any = type(f"cute_mlir_{name}", (torch.autograd.Function,), members)

    def kernel(keys: Any, *args: Any) -> Any:
        if forward_ad._current_level >= 0:  # where torch would take the tangent to be zero
            raise RuntimeError(f"cute_mlir's {name} has no forward-mode derivative")
        if torch.is_grad_enabled() and torch._C._any_requires_grad(*args):
            return function.apply(*args, keys)
        return below(keys, *args)

    return kernel


def define(
    schema: str,
    run: Callable[..., Any],
    allocate: Callable[..., Any],
    backward: Callable[..., tuple[Tensor | None, ...]] | None = None,
    save: Callable[..., None] | None = None,
    takes_addend: bool = False,
) -> Any:
    """Registers an op. `allocate` makes its outputs, and so is its fake implementation."""
    name = _library.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    op = getattr(torch.ops.cute_mlir, name).default

    def fake(*args: Any) -> Any:
        # Inductor traces an op before it compiles it. Loading it ourselves would take a second.
        if "torch._inductor.compile_fx" in sys.modules:
            importlib.import_module(".inductor", __package__)
        # One operand on "meta" is enough to lead here, and the result would be unwritten memory.
        if len(devices := {str(x.device) for x in args if isinstance(x, Tensor)}) > 1:
            raise ValueError(f"the operands of {name} are on {' and '.join(sorted(devices))}")
        return allocate(*args)

    for device in _DEVICES:
        _library.impl(name, torch._disable_dynamo(run), device)
    autograd = torch._disable_dynamo(_autograd_kernel(op, run, backward, save))
    _library.impl(name, autograd, "Autograd", with_keyset=True)
    torch.library.register_fake(op, fake, lib=_library)
    if takes_addend:
        head, tail = schema.removeprefix(name).split(") -> ")
        WITH_ADDEND[op] = define(f"{name}_plus{head}, Tensor addend) -> {tail}", run, allocate)
    return op


def keep_statistics(ctx: Any, *statistics: Tensor) -> None:
    """Marks outputs that only the backward pass reads, so that no zeros are made for them."""
    ctx.mark_non_differentiable(*statistics)
    ctx.set_materialize_grads(False)


def refuse_unless(is_default: bool, name: str, value: object) -> None:
    if not is_default:
        shown = "" if isinstance(value, Tensor) else f" of {value}"
        raise ValueError(f"cute_mlir does not support a '{name}'{shown}")


def require_types(types: tuple[torch.dtype, ...], **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and tensor.dtype not in types:
            allowed = " or ".join([str(dtype) for dtype in types])
            raise ValueError(f"'{name}' must hold {allowed}, not {tensor.dtype}")


def is_autocast(tensor: Tensor) -> bool:
    return bool(torch.is_autocast_enabled("cuda" if tensor.is_cuda else "cpu"))


def autocast(tensor: Any) -> Any:
    """The operand of a product, in the type that torch's own would get."""
    if tensor is None or not is_autocast(tensor) or tensor.dtype not in ROW_TYPES:
        return tensor
    return tensor.to(torch.get_autocast_dtype(tensor.device.type))


def as_rows(tensor: Tensor, modes: int = 1) -> Tensor:
    """A matrix whose rows are the last `modes` modes. It may be empty."""
    if modes > 1:
        tensor = tensor.flatten(-modes)
    rank = tensor.dim()
    return tensor if rank == 2 else tensor.flatten(0, -2) if rank > 2 else tensor[None]


@functools.cache
def multiprocessors(device: torch.device) -> int:
    if device.type == "cpu":  # the simulator
        return 4
    return int(torch.cuda.get_device_properties(device).multi_processor_count)
