"""Waiting for other threads."""

from typing import Any

from ....tracing import apply
from ....tracing.numeric import Int32
from ..._support import api
from ..tuples import as_coord
from .threads import block_dim


@api
def sync_threads() -> None:
    apply("sync_threads")


@api
def barrier(*, barrier_id: Any = None, number_of_threads: Any = None) -> None:
    """By default barrier 0, for the whole block."""
    if barrier_id is None and number_of_threads is None:
        sync_threads()
        return
    if number_of_threads is None:
        x, y, z = block_dim()
        number_of_threads = (x * y * z + 31) & -32
    barrier_id = 0 if barrier_id is None else barrier_id
    apply("barrier_sync", as_coord(barrier_id), as_coord(number_of_threads))


@api
def barrier_arrive(*, barrier_id: Any = 0, number_of_threads: Any) -> None:
    apply("barrier_arrive", as_coord(barrier_id), as_coord(number_of_threads))


@api
def nanosleep(sleep_time: Any) -> None:
    apply("ptx", "nanosleep.u32 $0;", Int32(sleep_time).ir_value())


@api
def griddepcontrol_wait() -> None:
    """Waits for the stream's earlier kernels, which a launch with `use_pdl` does not."""
    apply("grid_wait")


@api
def griddepcontrol_launch_dependents() -> None:
    apply("grid_release")
