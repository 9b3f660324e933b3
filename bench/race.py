"""Finds the times of many short contenders quickly.

timing.compare takes a fifth of a second for each contender, and this about a millisecond. A kernel
notes the time within each graph, so what it costs to launch one does not count, and the host can
prepare the next race meanwhile. Graphs come from the driver, as torch's take long to make.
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

    def start(
        self, contenders: Sequence[Work], warm: int, calls: int, rest: float, rounds: int = 3
    ) -> Callable[[], list[float]]:
        """Queues a race, in which each contender rests for `rest` nanoseconds before its calls.

        The result waits for its end, and gives the nanoseconds of each contender's call.
        """

        def lap(index: int) -> None:
            for call in range(warm + calls):
                if call == warm:
                    self._note(2 * index)
                contenders[index](call)
            self._note(2 * index + 1)

        graphs = [self._capture(functools.partial(lap, i)) for i in range(len(contenders))]
        pause = self._pauses[min(round(math.log2(1 + 1.9 * rest)), len(self._pauses) - 1)]
        notes = []
        for _ in range(rounds):
            for graph in random.sample(graphs, len(graphs)):
                for part in pause, self._flush, graph:
                    checked(driver.cuGraphLaunch(part, self._stream))
            notes.append(self._times[: 2 * len(graphs)].clone())
        times = torch.stack(notes).to("cpu", non_blocking=True)
        end = self._owner.record_event()

        def finish() -> list[float]:
            end.synchronize()
            for graph in graphs:
                checked(driver.cuGraphExecDestroy(graph))
            laps = (times[:, 1::2] - times[:, ::2]).T.tolist()
            return [statistics.median(samples) / calls for samples in laps]

        return finish
