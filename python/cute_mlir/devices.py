"""Devices and streams, with torch or without it."""

import re
import sys
from typing import Any

from . import _native

# DLPack's device types. A device is a type and a number.
ANY, CPU, CUDA, CUDA_MANAGED = 0, 1, 2, 13
AUTO = -1
SIMULATED = CPU, 0x53494D  # CUTE_DEVICE_SIMULATED: host memory whose space is gmem

# Whether the simulator takes the place of every GPU, as under `python -m cute_mlir --device cpu`.
simulator_stands_in = False


class CudaError(RuntimeError):
    """A failure of CUDA, or one that the simulator foresees. `error_code` is its CUresult."""

    error_code: int


def run_error(message: str) -> RuntimeError:
    """The runtime ends what it quotes of the driver with the result's name and number."""
    found = re.search(r"\(CUDA_ERROR_\w+, (\d+)\)", message)
    if not found:
        return RuntimeError(message)
    error = CudaError(message)
    error.error_code = int(found[1])
    return error


def parse_device(device: object) -> tuple[int, int]:
    """Takes None, "auto", "cpu", "cuda", "cuda:N", a GPU's number or a torch.device."""
    text = f"cuda:{device}" if isinstance(device, int) else str(device)
    if device is None or text == "auto":
        return ANY, AUTO
    if text == "cpu":
        return CPU, 0
    if found := re.fullmatch(r"cuda(?::(\d{1,9}))?", text):
        return (CPU, 0) if simulator_stands_in else (CUDA, int(found[1] or AUTO))
    raise ValueError(f"a device is auto, cpu, cuda or cuda:N, not {device!r}")


def stream_handle(stream: Any) -> int:
    """The CUstream of an integer, or of a stream of torch, CuPy or cuda-python."""
    if hasattr(stream, "cuda_stream"):
        stream = stream.cuda_stream
    elif hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    elif hasattr(stream, "ptr"):
        stream = stream.ptr
    if isinstance(stream, float) or not hasattr(stream, "__int__") or not 0 <= int(stream) < 2**64:
        raise ValueError(f"{stream!r} is no CUDA stream")
    return int(stream)


def torch_cuda() -> Any:
    """torch.cuda if the program uses it, else None."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and cuda.is_initialized() else None


def has_gpu() -> bool:
    """Whether kernels run on a GPU unless they are told otherwise. Asking initialises CUDA."""
    return not simulator_stands_in and _native.device_count() > 0


def default_stream() -> int:
    """The handle of CUDA's default stream."""
    return 0


def current_stream(device: int = AUTO) -> int:
    """The stream that a call takes if it is given none: torch's, or else the default one."""
    cuda = torch_cuda()
    if not cuda:
        return default_stream()
    return int(cuda.current_stream(None if device == AUTO else device).cuda_stream)


def flush_output() -> None:
    """Keeps what Python printed ahead of what compiled code will print."""
    if sys.stdout and not getattr(sys.stdout, "closed", False):
        sys.stdout.flush()


def synchronize(stream: object = None, device: object = None) -> None:
    """Waits for the stream's kernels, raises their failure, and flushes what they printed."""
    kind, number = parse_device(device)
    if kind == CUDA or (kind == ANY and _native.cuda_is_initialized() and has_gpu()):
        flush_output()
        handle = current_stream(number) if stream is None else stream_handle(stream)
        _native.synchronize(number, handle)
