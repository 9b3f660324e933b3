"""Gets DLPack capsules, and the table of C functions that some frameworks offer instead."""

import ctypes
import sys
from typing import Any

from . import _native, devices
from .elements import element_type

VERSION = (1, 3)
LEGACY_STREAM = 1  # how DLPack names the default stream


class _ExchangeApi(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("older", ctypes.c_void_p),
        ("owning_functions", ctypes.c_void_p * 3),
        ("view", ctypes.c_void_p),
        ("current_stream", ctypes.c_void_p),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_VERSIONED = b"dltensor_versioned"


def is_capsule(value: object) -> bool:
    return type(value).__name__ == "PyCapsule"


def why_unwritable(capsule: object) -> str | None:
    """Only a versioned capsule can say so, in the lowest two bits of its fourth word."""
    if _capsule_name(capsule) != _VERSIONED:
        return None
    flags = (ctypes.c_uint64 * 4).from_address(_capsule_pointer(capsule, _VERSIONED))[3]
    if flags & 2:
        return "a copy that its DLPack producer made (IS_COPIED)"
    return "read-only" if flags & 1 else None


def device_of(capsule: object) -> "ctypes.Array[ctypes.c_int32]":
    """The type and the number of its device, in the capsule's own memory."""
    name = _capsule_name(capsule)
    tensor = _capsule_pointer(capsule, name) + (32 if name == _VERSIONED else 0)
    return (ctypes.c_int32 * 2).from_address(tensor + 8)


def exchange_api(kind: type) -> int:
    """The address of the class's DLPackExchangeAPI; 0 if it has none that we can use."""
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    address = _capsule_pointer(capsule, b"dlpack_exchange_api") if is_capsule(capsule) else 0
    while address:
        api = _ExchangeApi.from_address(address)
        if api.major == VERSION[0]:
            return int(address) if api.view and api.current_stream else 0
        address = api.older
    return 0


def _call_dlpack(array: Any, stream: int | None) -> object:
    options = {}
    kind, number = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (0, 0)
    if kind in (devices.CUDA, devices.CUDA_MANAGED):
        handle = devices.current_stream(number) if stream is None else stream
        options["stream"] = handle or LEGACY_STREAM
    try:
        return array.__dlpack__(max_version=VERSION, **options)
    except TypeError:
        return array.__dlpack__(**options)


def _export_torch(torch: Any, tensor: Any, stream: int | None) -> object:
    if tensor.is_neg():
        raise BufferError("its memory holds the negated values; resolve_neg() gives a plain tensor")
    if not tensor.is_cuda:
        return _call_dlpack(tensor.detach(), stream)
    # torch exports only from the current GPU.
    with torch.cuda.device(tensor.device):
        return _call_dlpack(tensor.detach(), stream)


def export(array: Any, stream: int | None = None) -> object:
    """A capsule of the array, whose data is ready for work on the stream."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if not hasattr(array, "__dlpack__"):
        raise ValueError(f"a {type(array).__name__} is no tensor: it has no __dlpack__")
    try:
        if torch and isinstance(array, torch.Tensor):
            return _export_torch(torch, array, stream)
        # NumPy exports none of the types of ml_dtypes.
        if numpy and isinstance(array, numpy.ndarray) and array.dtype.isbuiltin == 2:
            dtype = element_type(array.dtype)
            if dtype.width < 8:
                raise ValueError(f"an array of {array.dtype} is padded to bytes; it must be packed")
            bits = _call_dlpack(array.view(f"u{array.itemsize}"), stream)
            return _native.retype(bits, dtype.mlir_type)
        return _call_dlpack(array, stream)
    except BufferError as error:
        raise ValueError(f"cannot use the {type(array).__name__}: {error}") from error
