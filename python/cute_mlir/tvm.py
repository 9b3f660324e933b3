"""Calls through the package apache-tvm-ffi, which is loaded only when it is asked for."""

import ctypes
import os
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from . import _native, adapters, devices, dlpack
from .elements import Scalar
from .tensors import Pointer, Tensor


class UnwritableField(Exception):
    """A struct that is written holds a tensor that must not be. TVM-FFI would drop that flag."""


# Stands for the name of a struct among the outputs: only the runtime knows which fields it writes.
FIELDS = "<fields>"


def require_module() -> Any:
    try:
        import tvm_ffi
    except ImportError as error:
        raise RuntimeError("calls through TVM-FFI need the package apache-tvm-ffi") from error
    return tvm_ffi


def create_function(handle: int, call: int, deleter: int) -> Any:
    """A tvm_ffi.Function that owns the handle. The registry carries it from C to Python."""
    tvm_ffi = require_module()
    library, function = ctypes.CDLL(tvm_ffi.libinfo.find_libtvm_ffi()), ctypes.c_void_p()
    name = f"cute_mlir.{os.urandom(16).hex()}"
    text = ctypes.create_string_buffer(name.encode())
    byte_array = (ctypes.c_size_t * 2)(ctypes.addressof(text), len(name))
    parts = map(ctypes.c_void_p, (handle, call, deleter))
    if library.TVMFFIFunctionCreate(*parts, ctypes.byref(function)):
        raise RuntimeError("TVM-FFI could not create a function")
    library.TVMFFIFunctionSetGlobal(byte_array, function, 0)
    library.TVMFFIObjectDecRef(function)
    created = tvm_ffi.get_global_func(name)
    tvm_ffi.remove_global_func(name)
    return created


def _lower(value: Any, stream: int | None, gpus: list[int], output: str | None = None) -> object:
    """The argument in a form that TVM-FFI takes. `gpus` gets the GPUs of its tensors. `output`
    names it if it is written: TVM-FFI drops the read-only flag."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (tuple, dict):
        items = value.values() if kind is dict else value
        return [_lower(item, stream, gpus, output and FIELDS) for item in items]
    if isinstance(value, Scalar):
        return value.value
    if isinstance(value, Pointer):
        return ctypes.c_void_p(value.data_ptr)
    if isinstance(value, Tensor) or dlpack.is_capsule(value):
        capsule = value._to_capsule(True) if isinstance(value, Tensor) else value
        if output and (reason := dlpack.why_unwritable(capsule)):
            if output == FIELDS:
                raise UnwritableField
            raise ValueError(f"argument '{output}' is {reason}, and the function writes to it")
        tensor = require_module().from_dlpack(capsule)
    elif isinstance(value, _native.Value):
        raise ValueError(f"{value!r} cannot be passed through TVM-FFI")
    elif callable(route := adapters.routes.get(kind) or adapters.find_route(kind)):
        return _lower(route(value, stream), stream, gpus, output)
    elif route[1] and route[1](value):
        return _lower(dlpack.export(value, stream), stream, gpus, output)
    else:
        tensor = require_module().from_dlpack(value)
    device_type, number = tensor.__dlpack_device__()
    if device_type == devices.CUDA:
        gpus.append(number)
    return tensor


def current_stream(device: int) -> int:
    """TVM-FFI's, if it has one."""
    tvm_ffi = require_module()
    own = tvm_ffi.get_raw_stream(tvm_ffi.device("cuda", max(device, 0)))
    return int(own or devices.current_stream(device))


def call(
    function: Any,
    args: tuple[object, ...],
    device: int | None,
    stream: int | None,
    outputs: Sequence[str | None] = (),
) -> None:
    """`device` is None for the simulator. The stream is chosen as for a direct call, unless
    TVM-FFI has a current one. `outputs` has a name for each argument that is written."""
    tvm_ffi = require_module()
    gpus: list[int] = []
    lowered = [
        _lower(value, stream, gpus, output)
        for value, output in zip_longest(args, outputs[: len(args)])
    ]
    if device is None:
        devices.flush_output()
        function(*lowered)
        ctypes.CDLL(None).fflush(None)
        return
    torch_cuda = devices.torch_cuda()
    number = gpus[0] if gpus else torch_cuda.current_device() if torch_cuda else 0
    if device not in (devices.AUTO, number):
        raise ValueError(f"through TVM-FFI this call runs on cuda:{number}, not on cuda:{device}")
    gpu = tvm_ffi.device("cuda", number)
    if stream is None:
        stream = current_stream(number)
    with tvm_ffi.use_raw_stream(gpu, stream):
        function(*lowered)
