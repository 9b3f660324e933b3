"""The one simulated GPU. Its work is done when a call returns, so nothing ever has to wait."""

import itertools
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from ..simulator import simulated_gpu
from ..user_warnings import warn

CUDA_VERSION = 13000
ALIGNMENT = 256  # of an allocation


class NoStandIn(RuntimeError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} has no stand-in under --device cpu: it needs a real GPU")


def refuser(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **keywords: object) -> NoReturn:
        raise NoStandIn(what)

    return refuse


class Properties(NamedTuple):
    """By torch's names."""

    name: str
    major: int
    minor: int
    multi_processor_count: int
    shared_memory_per_block_optin: int
    shared_memory_per_multiprocessor: int
    total_memory: int
    shared_memory_per_block: int = 48 << 10
    max_threads_per_block: int = 1024
    max_threads_per_multi_processor: int = 2048
    regs_per_multiprocessor: int = 65536
    warp_size: int = 32
    L2_cache_size: int = 1 << 20  # there is none, but programs divide by it
    is_integrated: int = 0
    is_multi_gpu_board: int = 0


def properties() -> Properties:
    """Those of the target, as the simulator has them."""
    target, capability, sm_count, shared_bytes = simulated_gpu()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    name = f"cute-mlir simulator ({target})"
    return Properties(
        name, *divmod(capability, 10), sm_count, shared_bytes, shared_bytes + 1024, memory
    )


# Of streams and events. CUDA keeps the first few for its default streams.
new_handle = itertools.count(16).__next__


class Clock:
    """What an event holds."""

    recorded: float | None = None

    def record(self) -> None:
        self.recorded = time.perf_counter()

    def milliseconds_to(self, end: "Clock") -> float | None:
        if self.recorded is None or end.recorded is None:
            return None
        warn("kernels are simulated, so this time means nothing")
        return (end.recorded - self.recorded) * 1e3


clocks: dict[int, Clock] = {}  # by the handles of their events


class _Missing(type):
    """A name of the bindings that a program may import and annotate with, but not use."""

    def __call__(cls, *args: object, **keywords: object) -> NoReturn:
        raise NoStandIn(cls.__name__)

    def __getattr__(cls, name: str) -> Any:
        if not name.lower().startswith("cu"):
            raise AttributeError(name)
        return _Missing(f"{cls.__name__}.{name}", (), {})


def missing_binding(module: str, name: str) -> type:
    if not name.lower().startswith("cu"):
        raise AttributeError(f"module 'cuda.bindings.{module}' has no attribute '{name}'")
    return _Missing(f"cuda.bindings.{module}.{name}", (), {})
