"""Barriers between groups of threads."""

from dataclasses import dataclass
from typing import Any

from ._lazy import modules_on_demand
from ._support import api
from .cute import arch

__getattr__ = modules_on_demand(__name__)


@dataclass
class NamedBarrier:
    """One of a block's 16 barriers, for a number of its threads. Barrier 0 is `sync_threads`."""

    barrier_id: Any
    num_threads: Any

    @api
    def arrive(self) -> None:
        arch.barrier_arrive(barrier_id=self.barrier_id, number_of_threads=self.num_threads)

    @api
    def arrive_and_wait(self) -> None:
        arch.barrier(barrier_id=self.barrier_id, number_of_threads=self.num_threads)

    # The hardware has no wait without an arrival.
    sync = wait = arrive_and_wait


@api
def sync(barrier_id: int = 0) -> None:
    """Waits for the whole block."""
    arch.barrier(barrier_id=barrier_id or None)
