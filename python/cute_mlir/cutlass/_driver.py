"""The few calls of the CUDA driver that timing and questions about a GPU need."""

import ctypes
import functools
import os
from typing import Any

from .. import _native


@functools.cache
def _library() -> ctypes.CDLL:
    _native.device_count()  # initialises CUDA
    return ctypes.CDLL(os.environ.get("CUTE_CUDA_DRIVER") or "libcuda.so.1")


def call(name: str, *args: object) -> None:
    if status := getattr(_library(), name)(*args):
        text = ctypes.c_char_p()
        _library().cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeError(f"{name} failed: {(text.value or b'unknown error').decode()}")


def create(name: str, *args: object, kind: Any = ctypes.c_void_p) -> Any:
    """Calls a function whose first parameter is its result."""
    result = kind()
    call(name, ctypes.byref(result), *args)
    return result


def attribute(number: int, gpu: int) -> int:
    return int(create("cuDeviceGetAttribute", number, gpu, kind=ctypes.c_int).value)


def enter_context(gpu: int | None = None) -> int:
    """Makes a GPU's primary context current, or else keeps the thread's. Gives its GPU."""
    if gpu is not None or not create("cuCtxGetCurrent"):
        call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", gpu or 0))
    return int(create("cuCtxGetDevice", kind=ctypes.c_int).value)
