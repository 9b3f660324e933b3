"""Stands in for cuda.bindings.driver. A function gives its status, and then its results."""

import ctypes
import enum
from typing import Any, TypeAlias

from . import device

CUDA_VERSION = device.CUDA_VERSION


class CUresult(enum.IntEnum):
    CUDA_SUCCESS = 0
    CUDA_ERROR_INVALID_VALUE = 1
    CUDA_ERROR_OUT_OF_MEMORY = 2
    CUDA_ERROR_INVALID_DEVICE = 101
    CUDA_ERROR_INVALID_HANDLE = 400
    CUDA_ERROR_NOT_READY = 600


class CUstream_flags(enum.IntEnum):
    CU_STREAM_DEFAULT = 0
    CU_STREAM_NON_BLOCKING = 1


class CUevent_flags(enum.IntEnum):
    CU_EVENT_DEFAULT = 0
    CU_EVENT_BLOCKING_SYNC = 1
    CU_EVENT_DISABLE_TIMING = 2


class CUstreamCaptureStatus(enum.IntEnum):
    CU_STREAM_CAPTURE_STATUS_NONE = 0
    CU_STREAM_CAPTURE_STATUS_ACTIVE = 1


# CUDA's number for each attribute, its names in the driver and in the runtime, and our property.
ATTRIBUTES = {
    1: ("MAX_THREADS_PER_BLOCK", "MaxThreadsPerBlock", "max_threads_per_block"),
    8: ("MAX_SHARED_MEMORY_PER_BLOCK", "MaxSharedMemoryPerBlock", "shared_memory_per_block"),
    10: ("WARP_SIZE", "WarpSize", "warp_size"),
    16: ("MULTIPROCESSOR_COUNT", "MultiProcessorCount", "multi_processor_count"),
    38: ("L2_CACHE_SIZE", "L2CacheSize", "L2_cache_size"),
    39: (
        "MAX_THREADS_PER_MULTIPROCESSOR",
        "MaxThreadsPerMultiProcessor",
        "max_threads_per_multi_processor",
    ),
    75: ("COMPUTE_CAPABILITY_MAJOR", "ComputeCapabilityMajor", "major"),
    76: ("COMPUTE_CAPABILITY_MINOR", "ComputeCapabilityMinor", "minor"),
    81: (
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
        "MaxSharedMemoryPerMultiprocessor",
        "shared_memory_per_multiprocessor",
    ),
    82: (
        "MAX_REGISTERS_PER_MULTIPROCESSOR",
        "MaxRegistersPerMultiprocessor",
        "regs_per_multiprocessor",
    ),
    97: (
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
        "MaxSharedMemoryPerBlockOptin",
        "shared_memory_per_block_optin",
    ),
}
CUdevice_attribute = enum.IntEnum(  # type: ignore[misc]
    "CUdevice_attribute", {f"CU_DEVICE_ATTRIBUTE_{row[0]}": n for n, row in ATTRIBUTES.items()}
)


class _Handle:
    def __init__(self, value: Any = 0) -> None:
        self._value = int(value)

    def __int__(self) -> int:
        return self._value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and int(other) == int(self)

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._value:#x}>"


class CUstream(_Handle):
    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


class CUevent(_Handle):
    pass


class CUcontext(_Handle):
    pass


class CUdevice(_Handle):
    pass


class CUdeviceptr(_Handle):
    pass


_Reply: TypeAlias = tuple[Any, ...]
_OK = CUresult.CUDA_SUCCESS
_CONTEXT = CUcontext(1)


def _succeed(*_: object) -> _Reply:
    return (_OK,)


def cuGetErrorName(status: int) -> _Reply:
    return _OK, CUresult(status).name.encode()


def cuGetErrorString(status: int) -> _Reply:
    return _OK, CUresult(status).name.removeprefix("CUDA_").replace("_", " ").lower().encode()


# ---- The device and its context

cuInit = cuCtxSetCurrent = cuCtxPushCurrent = cuCtxSynchronize = _succeed
cuCtxDestroy = cuDevicePrimaryCtxRelease = _succeed


def _of_device(number: Any, result: object) -> _Reply:
    return (_OK, result) if int(number) == 0 else (CUresult.CUDA_ERROR_INVALID_DEVICE, None)


def cuDriverGetVersion() -> _Reply:
    return _OK, CUDA_VERSION


def cuDeviceGetCount() -> _Reply:
    return _OK, 1


def cuDeviceGet(ordinal: int) -> _Reply:
    return _of_device(ordinal, CUdevice(0))


def cuDeviceGetName(length: int, dev: object) -> _Reply:
    return _of_device(dev, device.properties().name.encode()[:length])


def cuDeviceTotalMem(dev: object) -> _Reply:
    return _of_device(dev, device.properties().total_memory)


def cuDeviceGetAttribute(attrib: int, dev: object) -> _Reply:
    if attrib not in ATTRIBUTES:
        raise device.NoStandIn(f"the device attribute {attrib!r}")
    return _of_device(dev, getattr(device.properties(), ATTRIBUTES[attrib][2]))


def cuDevicePrimaryCtxRetain(dev: object) -> _Reply:
    return _of_device(dev, _CONTEXT)


def cuCtxCreate(*args: object) -> _Reply:
    """The device is the last argument in every release."""
    return _of_device(args[-1], _CONTEXT)


def cuCtxGetCurrent() -> _Reply:
    return _OK, _CONTEXT


cuCtxPopCurrent = cuCtxGetCurrent


def cuCtxGetDevice() -> _Reply:
    return _OK, CUdevice(0)


# ---- Streams and events

cuStreamDestroy = cuStreamSynchronize = cuStreamQuery = cuStreamWaitEvent = _succeed
cuEventSynchronize = cuEventQuery = _succeed


def cuStreamCreate(flags: int) -> _Reply:
    return _OK, CUstream(device.new_handle())


def cuStreamCreateWithPriority(flags: int, priority: int) -> _Reply:
    return cuStreamCreate(flags)


def cuStreamIsCapturing(stream: object) -> _Reply:
    return _OK, CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE


def cuEventCreate(flags: int) -> _Reply:
    handle = device.new_handle()
    device.clocks[handle] = device.Clock()
    return _OK, CUevent(handle)


def cuEventDestroy(event: Any) -> _Reply:
    return (_OK if device.clocks.pop(int(event), None) else CUresult.CUDA_ERROR_INVALID_HANDLE,)


def cuEventRecord(event: Any, stream: object) -> _Reply:
    if int(event) not in device.clocks:
        return (CUresult.CUDA_ERROR_INVALID_HANDLE,)
    device.clocks[int(event)].record()
    return (_OK,)


def cuEventElapsedTime(start: Any, end: Any) -> _Reply:
    first, last = (device.clocks.get(int(event), device.Clock()) for event in (start, end))
    time = first.milliseconds_to(last)
    return CUresult.CUDA_ERROR_INVALID_HANDLE if time is None else _OK, time


# ---- Memory

_allocations: dict[int, object] = {}


def _address(memory: Any) -> int:
    """Of a pointer, or of the host's buffer."""
    if isinstance(memory, int | CUdeviceptr):
        return int(memory)
    if isinstance(memory, ctypes.c_void_p):
        return memory.value or 0
    if hasattr(memory, "__array_interface__"):
        return int(memory.__array_interface__["data"][0])
    buffer = memory if isinstance(memory, bytes) else (ctypes.c_char * 0).from_buffer(memory)
    return ctypes.cast(buffer, ctypes.c_void_p).value or 0  # type: ignore[arg-type]


def cuMemAlloc(size: int, stream: object = None) -> _Reply:
    try:
        buffer = ctypes.create_string_buffer(size + device.ALIGNMENT)
    except MemoryError:
        return CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
    address = ctypes.addressof(buffer) + -ctypes.addressof(buffer) % device.ALIGNMENT
    _allocations[address] = buffer
    return _OK, CUdeviceptr(address)


def cuMemFree(pointer: Any, stream: object = None) -> _Reply:
    is_known = _allocations.pop(int(pointer), None) is not None or int(pointer) == 0
    return (_OK if is_known else CUresult.CUDA_ERROR_INVALID_VALUE,)


def cuMemcpy(to: object, source: object, size: int, stream: object = None) -> _Reply:
    ctypes.memmove(_address(to), _address(source), size)
    return (_OK,)


def cuMemsetD8(to: object, value: int, count: int, stream: object = None) -> _Reply:
    ctypes.memset(_address(to), value, count)
    return (_OK,)


def cuMemsetD32(to: object, value: int, count: int, stream: object = None) -> _Reply:
    return cuMemcpy(to, bytes(ctypes.c_uint32(value)) * count, 4 * count)


cuMemAllocAsync, cuMemFreeAsync = cuMemAlloc, cuMemFree
cuMemsetD8Async, cuMemsetD32Async = cuMemsetD8, cuMemsetD32
cuMemcpyHtoD = cuMemcpyDtoH = cuMemcpyDtoD = cuMemcpy
cuMemcpyAsync = cuMemcpyHtoDAsync = cuMemcpyDtoHAsync = cuMemcpyDtoDAsync = cuMemcpy


def __getattr__(name: str) -> Any:
    return device.missing_binding("driver", name)
