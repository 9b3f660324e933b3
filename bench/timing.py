"""Times GPU work beside its peers, in one process.

Each contender is captured in a CUDA graph, and the graphs are replayed in turn between CUDA events.
A figure is the median. A burst is about 2 ms of work after a pause; sustained work runs back to
back, where the power limit lowers the clock. The two must never be compared with each other.
"""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping

import torch

# Gets the number of the call, so that it can rotate among sets of inputs.
Work = Callable[[int], object]

BURST_SECONDS = 0.002
PAUSE_SECONDS = 0.02
SUSTAINED_SECONDS = 0.12


def input_sets(bytes_each: int) -> int:
    """How many sets of inputs to rotate among, so that none is found in the L2 cache."""
    cache = int(torch.cuda.get_device_properties(0).L2_cache_size)
    return min(64, max(1, -(-3 * cache // max(1, bytes_each))))


def geometric_mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(list(ratios))


def capture(work: Work, calls: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        work(0)
        graph.capture_begin()
        for call in range(calls):
            work(call)
        graph.capture_end()
    torch.cuda.synchronize()
    return graph


def replay(graph: torch.cuda.CUDAGraph, replays: int, warm_up: int = 0) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # Keeps the GPU waiting until the host has queued what is timed.
    torch.cuda._sleep(200_000)
    for _ in range(warm_up):
        graph.replay()
    start.record()
    for _ in range(replays):
        graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / replays


def compare(
    contenders: Mapping[str, Work], *, sustained: bool = False, rounds: int = 0
) -> dict[str, float]:
    """The seconds that one call of each contender takes."""
    once = min(replay(capture(work, 2), 1) / 2 for work in contenders.values())
    calls = min(256, max(1, round(BURST_SECONDS / once)))
    graphs = {name: capture(work, calls) for name, work in contenders.items()}
    replays = max(2, round(SUSTAINED_SECONDS / (once * calls))) if sustained else 1
    samples: dict[str, list[float]] = {name: [] for name in graphs}
    for turn in range(rounds or (6 if sustained else 9)):
        # What ran just before sways the clock, so the order alternates.
        for name, graph in list(graphs.items())[:: -1 if turn % 2 else 1]:
            if not sustained:
                time.sleep(PAUSE_SECONDS)
            samples[name].append(replay(graph, replays, warm_up=replays // 2) / calls)
    return {name: statistics.median(times) for name, times in samples.items()}
