"""Finds the fastest among sets of constants, and stores it."""

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .. import _native
from ..functions import CompileWarning
from ..user_warnings import warn

# Takes the values of a call's arguments.
Launch: TypeAlias = Callable[[tuple[Any, ...]], object]

_FORMAT = "cute-mlir candidates 1"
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
    compile: Callable[[int], Launch],
    values: tuple[Any, ...],
) -> int:
    """The number of the best candidate for these arguments, whose memory stays as it was.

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

    times: dict[int, float] = {}
    for number, constants in enumerate(candidates):
        try:
            times[number] = measure(compile(number))
        except (RuntimeError, ValueError) as error:
            if number == len(candidates) - 1 and not times:
                raise
            warn(f"skipped the candidate {dict(constants)}: {error}", CompileWarning)
    return min(times, key=times.__getitem__)


class StoredChoice:
    """A file of three lines in the cache's folder: the format, a digest of the question, and the
    number of a candidate. One that cannot be read or written only costs another timing."""

    def __init__(self, question: str) -> None:
        digest = hashlib.sha256(question.encode(errors="backslashreplace")).hexdigest()
        folder = _native.cache_directory()
        # An address would be another in each process.
        is_lasting = folder and " at 0x" not in question
        self._path = Path(folder, f"{digest[:16]}.cute-candidate") if is_lasting else None
        self._head = f"{_FORMAT}\n{digest}\n"

    def read(self, count: int) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            if self._path:
                return [f"{self._head}{n}\n" for n in range(count)].index(self._path.read_text())
        return None

    def write(self, number: int) -> None:
        if self._path:
            # The cache removes files of such a name that a killed process left.
            draft = self._path.with_name(f".cute-{os.getpid()}-{threading.get_ident()}.tmp")
            with contextlib.suppress(OSError):
                draft.write_text(f"{self._head}{number}\n")
                draft.replace(self._path)
