"""cuda.bindings under `python -m cute_mlir --device cpu --target sm_86`."""

import cuda.bindings.driver as cuda
import cute_mlir as cute
import numpy as np
import pytest
from cuda.bindings import runtime


def results(reply):
    assert reply[0] == 0, cuda.cuGetErrorName(reply[0])
    return reply[1] if len(reply) > 1 else None


def test_the_device():
    results(cuda.cuInit(0))
    assert results(cuda.cuDeviceGetCount()) == results(runtime.cudaGetDeviceCount()) == 1
    minor = cuda.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
    assert results(cuda.cuDeviceGetAttribute(minor, results(cuda.cuDeviceGet(0)))) == 6
    shared = runtime.cudaDeviceAttr.cudaDevAttrMaxSharedMemoryPerBlockOptin
    assert results(runtime.cudaDeviceGetAttribute(shared, 0)) == 99 << 10
    assert results(runtime.cudaGetDeviceProperties(0)).multiProcessorCount == 4
    assert cuda.cuDeviceGet(1)[0] is cuda.CUresult.CUDA_ERROR_INVALID_DEVICE
    assert runtime.cudaSetDevice(1) == (runtime.cudaError_t.cudaErrorInvalidDevice,)


def test_a_kernel_on_allocated_memory_between_events():
    source = """
    cute.kernel @double(%x) { cute.store(%x, thread_idx(), %x[thread_idx()] * 2) }
    cute.func @main(%p) { cute.launch @double(make_tensor(%p, make_layout(8))) grid(1) block(8) }"""
    values, stream = np.arange(8, dtype=np.int32), results(cuda.cuStreamCreate(0))
    start, end = results(cuda.cuEventCreate(0)), results(runtime.cudaEventCreate())
    address = results(runtime.cudaMalloc(32))
    pointer = cute.make_ptr(cute.Int32, address, cute.AddressSpace.gmem, 256)
    results(cuda.cuMemcpyHtoDAsync(address, values, 32, stream))
    results(cuda.cuMemsetD32(address, 7, 2))
    results(cuda.cuEventRecord(start, stream))
    assert cuda.cuEventElapsedTime(start, end)[0] is cuda.CUresult.CUDA_ERROR_INVALID_HANDLE
    cute.compile(source, pointer)(pointer, stream=stream)
    results(runtime.cudaEventRecord(end, stream))
    results(cuda.cuStreamSynchronize(stream))
    back = runtime.cudaMemcpyKind.cudaMemcpyDeviceToHost
    results(runtime.cudaMemcpy(values.ctypes.data, address, 32, back))
    assert values.tolist() == [14, 14, 4, 6, 8, 10, 12, 14]
    with pytest.warns(UserWarning, match="means nothing"):
        assert results(cuda.cuEventElapsedTime(start, end)) > 0
    results(runtime.cudaFree(address))
    assert cuda.cuMemFree(address) == (cuda.CUresult.CUDA_ERROR_INVALID_VALUE,)


def test_what_has_no_stand_in_says_so():
    mode = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
    with pytest.raises(RuntimeError, match="cuStreamBeginCapture has no stand-in"):
        cuda.cuStreamBeginCapture(cuda.CUstream(0), mode)
