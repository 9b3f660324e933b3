"""torch's CUDA tensors, on the host.

Each is an ordinary CPU tensor whose storage bears a mark, which its views therefore share. A
function mode answers for it as for a tensor of cuda:0, and marks what is computed from it. torch
leaves a mode while it serves a call, so torch's own code only ever sees the CPU.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device
from torch.utils._python_dispatch import TorchDispatchMode

from .. import adapters, devices, dlpack
from . import torch_products
from .device import ALIGNMENT
from .torch_scaled import scaled_mm

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
_MARK = "_on_simulated_gpu"
_CUDA_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
_TORCH_NAMESPACES = {"aten", "prim", "prims", "profiler", "c10d", "_c10d_functional"}


def is_gpu(device: object) -> bool:
    """Refuses a GPU that is not there."""
    if isinstance(device, int):
        device = torch.device("cuda", device)
    parsed = torch.device(device)
    if parsed.type == "cuda" and parsed.index:
        raise RuntimeError(f"there is no {parsed}: the simulator stands in for one GPU, cuda:0")
    return bool(parsed.type == "cuda")


def _storage(tensor: Any) -> Any:
    """None for a tensor that has no memory on the host."""
    with torch._C.DisableTorchFunction():
        is_plain = torch._C._has_storage(tensor) and tensor.is_cpu
        return tensor.untyped_storage() if is_plain else None


def is_on_gpu(tensor: Any) -> bool:
    if isinstance(tensor, FakeTensor):
        return bool(tensor.fake_device.type == "cuda")
    return getattr(_storage(tensor), _MARK, False)


def mark(tensor: Any, on_gpu: bool = True) -> None:
    if isinstance(tensor, FakeTensor):
        tensor.fake_device = GPU if on_gpu else CPU
    elif (storage := _storage(tensor)) is not None:
        setattr(storage, _MARK, on_gpu)


def _align(tensor: Any, keep_values: bool) -> None:
    """Moves a new tensor to memory that is aligned as a GPU's is. torch gives 64 bytes."""
    old = None if isinstance(tensor, FakeTensor) else _storage(tensor)
    if old is None or tensor._base is not None or old.data_ptr() % ALIGNMENT == 0:
        return
    room = torch.UntypedStorage(old.nbytes() + ALIGNMENT)
    start = -room.data_ptr() % ALIGNMENT
    new = room[start : start + old.nbytes()]
    if keep_values:
        new.copy_(old)
    place = new, tensor.storage_offset(), tensor.shape, tensor.stride()
    tensor.data = torch.empty(0, dtype=tensor.dtype, device=CPU).set_(*place)


def _tensors(value: object) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors(item)


def _new_tensors(result: object, inputs: list[Any]) -> list[Any]:
    old = [_storage(tensor) for tensor in inputs]
    return [t for t in _tensors(result) if all(_storage(t) is not s or s is None for s in old)]


class _Transfer(torch.autograd.Function):  # type: ignore[misc]
    """A copy to the other side, whose gradient comes back."""

    @staticmethod
    def forward(context: Any, tensor: Any, to_gpu: bool) -> Any:
        context.to_gpu = to_gpu
        with torch._C.DisableTorchFunction():
            copy = tensor.clone()
            _align(copy, True)
        mark(copy, to_gpu)
        return copy

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None]:
        return _Transfer.apply(gradient, not context.to_gpu), None


def _move(tensor: Any, to_gpu: bool) -> Any:
    is_there = is_on_gpu(tensor) == to_gpu or tensor.is_meta
    return tensor if is_there else _Transfer.apply(tensor, to_gpu)


def _describe(tensor: Any, **options: Any) -> str:
    with Placement():
        return str(torch._tensor_str._str(tensor, **options))


def _cuda(tensor: Any, device: object = None, non_blocking: bool = False, **options: Any) -> Any:
    return _compute(torch.Tensor.to, (tensor, GPU if device is None else device), options)


def _cpu(tensor: Any, **options: Any) -> Any:
    return _compute(torch.Tensor.to, (tensor, CPU), options)


# The latest storages whose address a program has taken, in that order.
_exposed: dict[int, Any] = {}
_MOST_EXPOSED = 1024


def _data_ptr(tensor: Any) -> int:
    """torch's allocator keeps a freed CUDA tensor's memory mapped, and programs rely on that."""
    storage = _storage(tensor)
    _exposed[storage.data_ptr()] = _exposed.pop(storage.data_ptr(), storage)
    if len(_exposed) > _MOST_EXPOSED:
        del _exposed[next(iter(_exposed))]
    return int(tensor.data_ptr())


# What a marked tensor answers.
_OF_GPU_TENSORS: dict[object, Callable[..., object]] = {
    torch.Tensor.device.__get__: lambda _: GPU,
    torch.Tensor.is_cuda.__get__: lambda _: True,
    torch.Tensor.is_cpu.__get__: lambda _: False,
    torch.Tensor.get_device: lambda _: 0,
    torch.Tensor.data_ptr: _data_ptr,
    torch.Tensor.__repr__: _describe,
}
_OF_ALL_TENSORS: dict[object, Callable[..., object]] = {
    torch.Tensor.cuda: _cuda,
    torch.Tensor.cpu: _cpu,
    torch.Tensor.type_as: lambda tensor, other: _compute(torch.Tensor.to, (tensor, other), {}),
    torch.Tensor.pin_memory: lambda tensor, *_: tensor.clone(),
}
# These name a device, and put nothing there.
_ONLY_PARSE = {torch.device, torch._C._nn._parse_to}
# These may give their argument's own memory.
_MAY_SHARE = {torch.Tensor.to, torch.as_tensor, torch.asarray}


def _destination(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> object:
    """The device that a call asks for, or None."""
    if function is torch.Tensor.to and len(args) > 1 and not isinstance(args[1], torch.dtype):
        if isinstance(args[1], torch.Tensor):
            return GPU if is_on_gpu(args[1]) else args[1].device
        return args[1]
    if options.get("device") is None and function in default_device._device_constructors():
        return default_device.CURRENT_DEVICE
    return options.get("device")


def _compute(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Runs a function on the CPU, and puts its results where they would be with a GPU."""
    inputs = list(_tensors((args, options)))
    from_gpu = any(map(is_on_gpu, inputs))
    destination = _destination(function, args, options)
    to_gpu = from_gpu if destination is None else is_gpu(destination)
    if destination is not None and to_gpu:
        if function is not torch.Tensor.to or "device" in options:
            options = options | {"device": CPU}
        elif not isinstance(args[1], torch.Tensor):
            args = (args[0], CPU, *args[2:])
    if options.get("pin_memory"):
        options = options | {"pin_memory": False}

    is_product = function in torch_products.FUNCTIONS and any(map(_has_marked_memory, inputs))
    with torch_products.InOrder() if is_product else contextlib.nullcontext():
        result = (scaled_mm if function is torch._scaled_mm else function)(*args, **options)
    if function in _MAY_SHARE and destination is not None:
        if not isinstance(result, FakeTensor):
            mark(result, bool(inputs) and is_on_gpu(inputs[0]))
        return _move(result, to_gpu)
    if to_gpu:
        for tensor in _new_tensors(result, inputs):
            if not is_on_gpu(tensor) and not tensor.requires_grad:
                _align(tensor, "empty" not in function.__name__)
            mark(tensor)
    return result


def _is_custom_op(function: object) -> bool:
    if isinstance(function, torch._ops.OpOverloadPacket):
        return function._qualified_op_name.partition("::")[0] not in _TORCH_NAMESPACES
    return isinstance(function, torch._ops.OpOverload) and _is_custom_op(function.overloadpacket)


class Placement(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: object, args: tuple[Any, ...] = (), options: Any = None
    ) -> Any:
        options = options or {}
        if function in _OF_GPU_TENSORS and _has_marked_memory(args[0]):
            return _OF_GPU_TENSORS[function](*args, **options)
        if function in _OF_ALL_TENSORS:
            return _OF_ALL_TENSORS[function](*args, **options)
        if function is torch.device and args and isinstance(args[0], int):
            args = ("cuda", *args)
        if function in _ONLY_PARSE:
            return function(*args, **options)
        if not _is_custom_op(function):
            return _compute(function, args, options)
        if isinstance(function, torch._ops.OpOverloadPacket):
            overload = torch._C._jit_resolve_packet(function._qualified_op_name, *args, **options)
            function = getattr(function, overload)
        # Its kernels are the user's code again. Unlike a plain call, this does not come back here.
        with Placement(), Dispatch():
            return torch._C._dispatch_call_boxed(function._handle, *args, **options)


def _has_marked_memory(tensor: Any) -> bool:
    """A fake tensor knows its device itself."""
    return not isinstance(tensor, FakeTensor) and is_on_gpu(tensor)


class Dispatch(TorchDispatchMode):  # type: ignore[misc]
    """Sees what the function mode does not: the choice of a kernel, and the backward pass."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(
        self, op: Any, types: object, args: tuple[Any, ...] = (), options: Any = None
    ) -> Any:
        options = options or {}
        inputs = list(_tensors((args, options)))
        on_gpu = any(map(_has_marked_memory, inputs))
        if _is_custom_op(op):
            if on_gpu:
                return op.redispatch(_CUDA_KEY, *args, **options)
            return torch._C._dispatch_call_boxed(op._handle, *args, **options)
        with torch._C.DisableTorchFunction():
            result = op(*args, **options)
        for tensor in _new_tensors(result, inputs) if on_gpu else ():
            mark(tensor)
        return result


def _run_backward(run: Callable[..., Any]) -> Callable[..., Any]:
    def run_backward(outputs: Any, gradients: Any, *args: object, **options: object) -> Any:
        gradients = tuple(
            _move(gradient, True) if gradient is not None and _any_on_gpu(output) else gradient
            for output, gradient in zip(outputs, gradients, strict=True)
        )
        with Placement(), Dispatch():
            return run(outputs, gradients, *args, **options)

    return run_backward


def _any_on_gpu(value: object) -> bool:
    return any(map(_has_marked_memory, _tensors(value)))


def _export(export: Callable[..., Any]) -> Callable[..., Any]:
    def __dlpack__(tensor: Any, **options: Any) -> Any:
        if not _has_marked_memory(tensor):
            return export(tensor, **options)
        with torch._C.DisableTorchFunction():
            capsule = export(tensor, **options | {"stream": None})
        dlpack.device_of(capsule)[:] = list(devices.SIMULATED)
        return capsule

    return __dlpack__


def _import(from_dlpack: Callable[..., Any]) -> Callable[..., Any]:
    def import_tensor(source: Any, **options: Any) -> Any:
        if dlpack.is_capsule(source):
            on_gpu = tuple(dlpack.device_of(source)) == devices.SIMULATED
        else:
            on_gpu = _any_on_gpu(source) or source.__dlpack_device__() == devices.SIMULATED
        tensor = from_dlpack(source, **options)
        mark(tensor, on_gpu)
        return tensor

    return import_tensor


def _start_in_mode(start: Callable[[Any], None]) -> Any:
    """A mode holds only for the thread that enters it."""

    def start_in_mode(thread: Any) -> None:
        work = thread.run

        def run() -> None:
            with Placement():
                work()

        thread.run = run
        start(thread)

    return start_in_mode


def install() -> None:
    torch.autograd._engine_run_backward = _run_backward(torch.autograd._engine_run_backward)
    torch.Tensor.__dlpack__ = _export(torch.Tensor.__dlpack__)
    torch.from_dlpack = torch.utils.dlpack.from_dlpack = _import(torch.from_dlpack)
    # This way to a tensor's memory would not see its mark. TVM-FFI must not build its own.
    if hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        del torch.Tensor.__dlpack_c_exchange_api__
    os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"
    adapters.routes.clear()
    threading.Thread.start = _start_in_mode(threading.Thread.start)  # type: ignore[method-assign]
    Placement().__enter__()
