"""Times a function's kernels with CUDA events."""

import contextlib
import ctypes
import functools
import time
from collections.abc import Callable, Sequence

from ... import devices
from ...tracing.arguments import is_stream
from ...user_warnings import warn
from .. import _driver
from ..utils.hardware_info import HardwareInfo

_THREAD_LOCAL_CAPTURE = 1


class JitArguments:
    """The arguments of one call."""

    def __init__(self, /, *args: object, **kwargs: object) -> None:
        self.args, self.kwargs = args, kwargs
        self.references: list[object] = []

    def add_to_scope(self, references: Sequence[object]) -> None:
        """Keeps these alive with the arguments, such as the owners of pointers."""
        self.references.extend(references)


def choose_stream(stream: object, arguments: JitArguments) -> int:
    """Events that are recorded on another stream than the kernels' would time nothing."""
    given = (*arguments.args, *arguments.kwargs.values())
    own = [devices.stream_handle(item) for item in given if is_stream(item)]
    if stream is None:
        return own[0] if own else devices.current_stream()
    if own and devices.stream_handle(stream) not in own:
        raise ValueError(f"'stream' is {stream}, but the arguments name another")
    return devices.stream_handle(stream)


def _capture(
    run: Callable[[], None], stream: ctypes.c_void_p, cleanup: contextlib.ExitStack
) -> Callable[[], None]:
    """A function that replays what `run` launches."""
    graph, nodes = ctypes.c_void_p(), ctypes.c_size_t()
    _driver.call("cuStreamBeginCapture_v2", stream, _THREAD_LOCAL_CAPTURE)
    try:
        run()
    finally:
        _driver.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        cleanup.callback(_driver.call, "cuGraphDestroy", graph)
    _driver.call("cuGraphGetNodes", graph, None, ctypes.byref(nodes))
    if not nodes.value:
        raise ValueError("the function launched nothing on the stream that was captured")
    program = _driver.create("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
    cleanup.callback(_driver.call, "cuGraphExecDestroy", program)
    _driver.call("cuGraphUpload", program, stream)
    return lambda: _driver.call("cuGraphLaunch", program, stream)


def measure(
    calls: Sequence[Callable[[], object]], warmup: int, count: int, handle: int, in_graph: bool
) -> float:
    """The microseconds of one call, of those that take turns. The simulator makes only one."""
    if count < 1 or warmup < 0:
        raise ValueError(f"cannot time {count} iterations after {warmup} to warm up")
    if not devices.has_gpu():
        begin = time.perf_counter()
        calls[0]()
        return (time.perf_counter() - begin) * 1e6

    def repeat(turns: range) -> None:
        for turn in turns:
            calls[turn % len(calls)]()

    _driver.enter_context()
    stream = ctypes.c_void_p(handle)
    repeat(range(max(warmup, 1)))  # the first call may compile, and loads the code
    run: Callable[[], None] = functools.partial(repeat, range(warmup, warmup + count))
    with contextlib.ExitStack() as cleanup:
        if in_graph:
            run = _capture(run, stream, cleanup)
        start, end = (_driver.create("cuEventCreate", 0) for _ in range(2))
        for event in start, end:
            cleanup.callback(_driver.call, "cuEventDestroy_v2", event)
        _driver.call("cuEventRecord", start, stream)
        run()
        _driver.call("cuEventRecord", end, stream)
        devices.synchronize(handle)
        milliseconds = _driver.create("cuEventElapsedTime", start, end, kind=ctypes.c_float)
    return float(milliseconds.value) * 1e3 / count


def benchmark(
    callable: Callable[..., object],
    *,
    warmup_iterations: int = 10,
    iterations: int = 100,
    stream: object = None,
    kernel_arguments: JitArguments | None = None,
    workspace_generator: Callable[[], JitArguments] | None = None,
    workspace_count: int = 1,
    use_cuda_graphs: bool = False,
) -> float:
    """The mean time of a call in microseconds. Calls take `workspace_count` arguments in turn."""
    on_gpu = devices.has_gpu()
    if workspace_count < 1 or (workspace_count > 1 and not workspace_generator):
        raise ValueError(f"'workspace_count' is 1, or more with a generator; not {workspace_count}")
    if workspace_generator:
        workspaces = [workspace_generator() for _ in range(workspace_count if on_gpu else 1)]
    else:
        workspaces = [kernel_arguments or JitArguments()]
    if not all(isinstance(arguments, JitArguments) for arguments in workspaces):
        raise TypeError("the arguments of a benchmark must be JitArguments")
    handle = choose_stream(stream, workspaces[0])
    if use_cuda_graphs and not handle:
        raise ValueError("'use_cuda_graphs' needs a stream other than the default one")
    if not on_gpu:
        warn("the simulator launches once, and this time means nothing")
    calls = [functools.partial(callable, *w.args, **w.kwargs) for w in workspaces]
    return measure(calls, warmup_iterations, iterations, handle, use_cuda_graphs)


def get_workspace_count(one_workspace_bytes: int, warmup_iterations: int, iterations: int) -> int:
    """How many sets of arguments must take turns for each to have left the L2 cache."""
    enough = 3 * HardwareInfo().get_l2_cache_size_in_bytes() // max(one_workspace_bytes, 1) + 1
    return max(1, min(enough, warmup_iterations + iterations))
