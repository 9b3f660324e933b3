"""Stands in for the functions and classes of torch.cuda."""

import contextlib
import re
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import fake_tensor

from ..user_warnings import warn
from . import device, torch_tensors
from .device import NoStandIn, new_handle, refuser
from .torch_tensors import GPU, is_gpu


def _check_device(which: object = None) -> None:
    if which is not None and which != -1 and not is_gpu(which):
        raise ValueError(f"expected a CUDA device, but got {which}")


def _answer(find: Callable[[], object]) -> Callable[..., object]:
    """A function whose one optional argument is the device."""

    def answer(device: object = None) -> object:
        _check_device(device)
        return find()

    return answer


def _constant(value: object = None) -> Callable[..., object]:
    return lambda *args, **options: value


class Event:
    def __init__(self, enable_timing: bool = False, *flags: bool, **named_flags: bool) -> None:
        self.device, self.cuda_event = GPU, new_handle()
        self._is_timed = enable_timing
        self._clock = device.clocks[self.cuda_event] = device.Clock()

    def __del__(self) -> None:
        device.clocks.pop(self.cuda_event, None)

    def record(self, stream: object = None) -> None:
        self._clock.record()

    def elapsed_time(self, end_event: "Event") -> float:
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("both events must be created with enable_timing=True")
        time = self._clock.milliseconds_to(end_event._clock)
        if time is None:
            raise ValueError("both events must be recorded before their time is asked")
        return time

    wait = synchronize = _constant()
    query = _constant(True)


class _Current(threading.local):
    handle = 0


_current = _Current()


class Stream:
    device, device_index = GPU, 0

    def __init__(self, device: object = None, priority: int = 0) -> None:
        _check_device(device)
        self.priority, self.cuda_stream = priority, new_handle()
        self._outer: list[int] = []

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return hash(self.cuda_stream)

    def __repr__(self) -> str:
        return f"<torch.cuda.Stream device={GPU} cuda_stream={self.cuda_stream:#x}>"

    def __enter__(self) -> "Stream":
        self._outer.append(_current.handle)
        set_stream(self)
        return self

    def __exit__(self, *error: object) -> None:
        _current.handle = self._outer.pop()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    wait_event = wait_stream = synchronize = _constant()
    query, is_capturing = _constant(True), _constant(False)


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: object = None) -> None:
        super().__init__(device)
        self.cuda_stream = stream_ptr


def set_stream(stream: Stream) -> None:
    _current.handle = stream.cuda_stream


def _stream_context(stream: Stream | None) -> contextlib.AbstractContextManager[object]:
    return ExternalStream(stream.cuda_stream) if stream else contextlib.nullcontext()


class _DeviceContext(contextlib.nullcontext[None]):
    def __init__(self, device: object) -> None:
        super().__init__()
        _check_device(device)


def _synchronize(device: object = None) -> None:
    """Programs also pass a stream."""
    _check_device(device.device if isinstance(device, Stream) else device)


class CUDAGraph:
    __init__ = refuser("CUDA graph capture")


class _GeneratorType(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)

    def __call__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator("cpu" if is_gpu(device) else device)


class Generator(torch._C.Generator, metaclass=_GeneratorType):  # type: ignore[misc]
    """Every generator is the CPU's."""


def _compile(model: Any = None, **options: object) -> Any:
    warn("under --device cpu, torch.compile leaves functions as they are")
    return (lambda function: function) if model is None else model


def _autocast(enter: Callable[[Any], object]) -> Callable[[Any], object]:
    def __enter__(context: Any) -> object:
        if context.device == "cuda" and context._enabled:
            raise NoStandIn("torch.autocast for CUDA")
        return enter(context)

    return __enter__


def _capability() -> tuple[int, int]:
    return device.properties().major, device.properties().minor


_SHARED_WITH_ACCELERATOR = {
    "is_available": _constant(True),
    "device_count": _constant(1),
    "synchronize": _synchronize,
    "current_stream": _answer(lambda: ExternalStream(_current.handle)),
    "set_stream": set_stream,
    "empty_cache": _constant(),
}
_CUDA = _SHARED_WITH_ACCELERATOR | {
    "init": _constant(),
    "is_initialized": _constant(True),
    "current_device": _constant(0),
    "set_device": _check_device,
    "device": _DeviceContext,
    "device_of": lambda tensor: contextlib.nullcontext(),
    "get_device_properties": _answer(device.properties),
    "get_device_name": _answer(lambda: device.properties().name),
    "get_device_capability": _answer(_capability),
    "is_bf16_supported": _constant(True),
    "mem_get_info": _answer(lambda: (device.properties().total_memory,) * 2),
    "Stream": Stream,
    "ExternalStream": ExternalStream,
    "Event": Event,
    "default_stream": _answer(lambda: ExternalStream(0)),
    "stream": _stream_context,
    "_sleep": _constant(),
    # The CPU's generator makes all random numbers.
    "manual_seed": torch.default_generator.manual_seed,
    "manual_seed_all": torch.default_generator.manual_seed,
    "get_rng_state": _answer(torch.default_generator.get_state),
    "set_rng_state": lambda state, device=None: torch.default_generator.set_state(state),
    "is_current_stream_capturing": _constant(False),
    "CUDAGraph": CUDAGraph,
    **dict.fromkeys(
        ["graph", "graph_pool_handle", "make_graphed_callables"], refuser("CUDA graph capture")
    ),
    **{
        name: refuser(f"torch.cuda.{name}")
        for name in torch.cuda.memory.__all__
        if re.search("memory_(allocated|reserved|stats|summary)", name)
    },
    # All else that would touch a GPU begins with this.
    "_lazy_init": refuser("this use of torch's CUDA support"),
}


def _without_gpu(start: Callable[..., None]) -> Callable[..., None]:
    """A profile shows torch's work on the CPU, which here is all of it."""

    def start_profile(self: object, *, activities: object = None, **options: object) -> None:
        start(self, activities=[torch.profiler.ProfilerActivity.CPU], **options)

    return start_profile


def install() -> None:
    torch.profiler.profile.__init__ = _without_gpu(torch.profiler.profile.__init__)
    vars(torch.cuda).update(_CUDA)
    vars(torch.cuda.streams).update(Stream=Stream, ExternalStream=ExternalStream, Event=Event)
    torch._C._cuda_getCurrentRawStream = lambda number: _current.handle
    vars(torch.cuda.nvtx).update(dict.fromkeys(["range_push", "range_pop", "mark"], _constant()))
    vars(torch.accelerator).update(
        _SHARED_WITH_ACCELERATOR,
        current_accelerator=_constant(torch.device("cuda")),
        current_device_index=_constant(0),
    )
    torch.Generator, torch.compile = Generator, _compile
    torch.Tensor.record_stream = _constant()
    torch.autocast.__enter__ = _autocast(torch.autocast.__enter__)
    # Fake tensors are to behave as they do without a GPU.
    fake_tensor.init_gpu_context = _constant()
    fake_tensor.FakeTensorMode.avoid_device_init = True
    torch_tensors.install()
