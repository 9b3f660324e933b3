"""Finds the fastest among sets of constants."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..functions import CompileWarning
from ..user_warnings import warn

Launch = TypeVar("Launch", bound=Callable[[tuple[Any, ...]], object])

_CALLS = 10
_ROUNDS = 3
_QUEUEING_CYCLES = 2_000_000


def _simulated_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def _gpu_seconds(run: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(_QUEUEING_CYCLES)  # so that the host's time does not count
    start.record()
    for _ in range(_CALLS):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / _CALLS


def fastest(
    candidates: Sequence[Mapping[str, object]],
    compile: Callable[[Mapping[str, object]], Launch],
    values: tuple[Any, ...],
) -> tuple[Mapping[str, object], Launch]:
    """Times each candidate on these arguments, and leaves their memory as it was.

    One that does not compile or launch is skipped with a CompileWarning, unless all are such.
    """
    tensors = [x for x in values if isinstance(x, Tensor)]
    gpu = next((x.device for x in tensors if x.is_cuda), None)
    if gpu and torch.cuda.is_current_stream_capturing():
        raise RuntimeError("candidates cannot be timed in a CUDA graph; call it once beforehand")
    seconds = _gpu_seconds if gpu else _simulated_seconds
    saved = [(x.untyped_storage(), x.untyped_storage().clone()) for x in tensors]

    def measure(launch: Launch) -> float:
        try:
            with torch.cuda.device(gpu or -1):
                return min(seconds(lambda: launch(values)) for _ in range(_ROUNDS))
        finally:
            for storage, contents in saved:
                storage.copy_(contents)

    timed: list[tuple[float, Mapping[str, object], Launch]] = []
    for number, constants in enumerate(candidates, 1):
        try:
            launch = compile(constants)
            timed.append((measure(launch), constants, launch))
        except (RuntimeError, ValueError) as error:
            if number == len(candidates) and not timed:
                raise
            warn(f"skipped the candidate {dict(constants)}: {error}", CompileWarning)
    return min(timed, key=lambda entry: entry[0])[1:]
