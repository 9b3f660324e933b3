"""Contexts and streams, for programs that use no framework."""

import importlib
from typing import Any

from .. import devices
from . import _driver


class Stream(int):
    """A stream's handle, where the package cuda-bindings is not there to wrap it."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


def as_stream(handle: int) -> Any:
    try:
        return importlib.import_module("cuda.bindings.driver").CUstream(handle)
    except ImportError:
        return Stream(handle)


def initialize_cuda_context(device_id: int = 0) -> None:
    """Makes that GPU the current one. Without a GPU, the simulator needs nothing."""
    if devices.has_gpu():
        _driver.enter_context(device_id)
    elif device_id:
        raise ValueError(f"there is no cuda:{device_id}: kernels run on the simulator")


def default_stream() -> Any:
    return as_stream(devices.default_stream())


def stream_sync(stream: object) -> None:
    """Waits for the stream's kernels, raises their failure, and flushes what they printed."""
    devices.synchronize(stream)
