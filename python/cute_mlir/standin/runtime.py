"""Stands in for cuda.bindings.runtime, over the stand-in for the driver."""

import enum
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

from . import device, driver

CUDART_VERSION = device.CUDA_VERSION
cudaStreamDefault, cudaStreamNonBlocking = 0, 1
cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming = 0, 1, 2

cudaStream_t, cudaEvent_t = driver.CUstream, driver.CUevent


class cudaError_t(enum.IntEnum):
    """The numbers are the driver's."""

    cudaSuccess = 0
    cudaErrorInvalidValue = 1
    cudaErrorMemoryAllocation = 2
    cudaErrorInvalidDevice = 101
    cudaErrorInvalidResourceHandle = 400
    cudaErrorNotReady = 600
    cudaErrorCooperativeLaunchTooLarge = 720


class cudaMemcpyKind(enum.IntEnum):
    cudaMemcpyHostToHost = 0
    cudaMemcpyHostToDevice = 1
    cudaMemcpyDeviceToHost = 2
    cudaMemcpyDeviceToDevice = 3
    cudaMemcpyDefault = 4


cudaDeviceAttr = enum.IntEnum(  # type: ignore[misc]
    "cudaDeviceAttr", {f"cudaDevAttr{row[1]}": n for n, row in driver.ATTRIBUTES.items()}
)

_Reply: TypeAlias = tuple[Any, ...]


def _like(function: Callable[..., _Reply], *first: object) -> Callable[..., _Reply]:
    """The driver's function, with the runtime's status, and with integers for addresses."""

    def call(*args: object) -> _Reply:
        status, *results = function(*first, *args)
        plain = (
            int(r) if isinstance(r, driver.CUdeviceptr | driver.CUdevice) else r for r in results
        )
        return cudaError_t(status), *plain

    return call


def cudaGetErrorName(status: int) -> _Reply:
    return cudaError_t.cudaSuccess, cudaError_t(status).name.encode()


def cudaSetDevice(number: int) -> _Reply:
    return _like(driver.cuDeviceGet)(number)[:1]


def cudaGetDeviceProperties(number: int) -> _Reply:
    known = device.properties()
    return *cudaSetDevice(number), SimpleNamespace(
        name=known.name.encode(),
        major=known.major,
        minor=known.minor,
        multiProcessorCount=known.multi_processor_count,
        sharedMemPerBlock=known.shared_memory_per_block,
        sharedMemPerBlockOptin=known.shared_memory_per_block_optin,
        sharedMemPerMultiprocessor=known.shared_memory_per_multiprocessor,
        totalGlobalMem=known.total_memory,
        maxThreadsPerBlock=known.max_threads_per_block,
        warpSize=known.warp_size,
        l2CacheSize=known.L2_cache_size,
    )


def cudaMemcpy(to: object, source: object, size: int, kind: int, stream: object = None) -> _Reply:
    return _like(driver.cuMemcpy)(to, source, size)


cudaGetErrorString = _like(driver.cuGetErrorString)
cudaGetLastError = cudaPeekAtLastError = cudaDeviceSynchronize = _like(driver.cuCtxSynchronize)
cudaDriverGetVersion = cudaRuntimeGetVersion = _like(driver.cuDriverGetVersion)
cudaGetDeviceCount = _like(driver.cuDeviceGetCount)
cudaGetDevice = _like(driver.cuCtxGetDevice)
cudaDeviceGetAttribute = _like(driver.cuDeviceGetAttribute)

cudaStreamCreate = _like(driver.cuStreamCreate, cudaStreamDefault)
cudaStreamCreateWithFlags = _like(driver.cuStreamCreate)
cudaStreamCreateWithPriority = _like(driver.cuStreamCreateWithPriority)
cudaStreamDestroy = _like(driver.cuStreamDestroy)
cudaStreamSynchronize = cudaStreamQuery = _like(driver.cuStreamSynchronize)
cudaStreamWaitEvent = _like(driver.cuStreamWaitEvent)

cudaEventCreate = _like(driver.cuEventCreate, cudaEventDefault)
cudaEventCreateWithFlags = _like(driver.cuEventCreate)
cudaEventDestroy = _like(driver.cuEventDestroy)
cudaEventRecord = _like(driver.cuEventRecord)
cudaEventSynchronize = cudaEventQuery = _like(driver.cuEventSynchronize)
cudaEventElapsedTime = _like(driver.cuEventElapsedTime)

cudaMalloc = cudaMallocAsync = _like(driver.cuMemAlloc)
cudaFree = cudaFreeAsync = _like(driver.cuMemFree)
cudaMemset = cudaMemsetAsync = _like(driver.cuMemsetD8)
cudaMemcpyAsync = cudaMemcpy


def __getattr__(name: str) -> Any:
    return device.missing_binding("runtime", name)
