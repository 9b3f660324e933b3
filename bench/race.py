"""Finds the times of many short contenders quickly, and most exactly those of the fastest.

timing.compare takes a fifth of a second for each contender, and this about a millisecond. A kernel
notes the time within each graph, so what it costs to launch one does not count, and the host waits
only once in a round. Graphs come from the driver, as torch's take longer to make than to run.
"""

import functools
import math
import random
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import cute_mlir as cute
import torch
from cuda.bindings import driver
from timing import Work

MOST_CONTENDERS = 128
# Who is further behind the leader than this after a round drops out.
MARGINS = (1.12, 1.07)
NOTE_TIME = """
cute.kernel @kernel(%times, %index) {
  cute.grid_release
  cute.grid_wait
  cute.store(%times, %index, ptx("mov.u64 $0, %globaltimer;", i64))
}

cute.func @main(%times, %index) {
  cute.launch @kernel(%times, %index) grid(1) block(1)
}"""


def checked(result: tuple[Any, ...]) -> Any:
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"the driver failed with {result[0]}")
    return result[-1]


class Track:
    """It makes a stream of its own torch's current one."""

    def __init__(self) -> None:
        self._owner = torch.cuda.Stream()
        torch.cuda.set_stream(self._owner)
        self._stream = driver.CUstream(self._owner.cuda_stream)
        self._times = torch.zeros(2 * MOST_CONTENDERS, dtype=torch.int64, device="cuda")
        self._note = functools.partial(cute.compile(NOTE_TIME, self._times, 0), self._times)
        self._note(0)
        cache = torch.cuda.get_device_properties(0).L2_cache_size
        self._junk = torch.ones(2 * cache // 8192, 2048, device="cuda")
        self._sums = self._junk.sum(1)
        self._flush = self._capture(lambda: torch.sum(self._junk, 1, out=self._sums))
        torch.cuda._sleep(1)
        self._pauses = [
            self._capture(functools.partial(torch.cuda._sleep, 2**i)) for i in range(26)
        ]

    def _capture(self, body: Callable[[], object]) -> object:
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        checked(driver.cuStreamBeginCapture(self._stream, mode))
        body()
        graph = checked(driver.cuStreamEndCapture(self._stream))
        executable = checked(driver.cuGraphInstantiate(graph, 0))
        checked(driver.cuGraphDestroy(graph))
        checked(driver.cuGraphUpload(executable, self._stream))
        return executable

    def race(self, contenders: Sequence[Work], warm: int, calls: int, rest: float) -> list[float]:
        """The nanoseconds of a call. Before its calls, each contender rests for that many."""

        def lap(index: int) -> None:
            for call in range(warm + calls):
                if call == warm:
                    self._note(2 * index)
                contenders[index](call)
            self._note(2 * index + 1)

        running = list(range(len(contenders)))
        graphs = [self._capture(functools.partial(lap, index)) for index in running]
        pause = self._pauses[min(round(math.log2(1 + 1.9 * rest)), len(self._pauses) - 1)]
        samples: list[list[float]] = [[] for _ in graphs]
        for margin in (*MARGINS, 0):
            random.shuffle(running)
            for index in running:
                for graph in pause, self._flush, graphs[index]:
                    checked(driver.cuGraphLaunch(graph, self._stream))
            times = self._times.tolist()
            for index in running:
                samples[index].append((times[2 * index + 1] - times[2 * index]) / calls)
            leader = min(map(min, samples))
            running = [index for index in running if min(samples[index]) < leader * margin]
        for graph in graphs:
            checked(driver.cuGraphExecDestroy(graph))
        return [statistics.median_low(times) for times in samples]
