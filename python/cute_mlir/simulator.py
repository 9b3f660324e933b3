"""What kind of GPU the simulator is."""

import ctypes
import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from . import functions, options
from .elements import Int64
from .tensors import make_ptr

_QUERY = """
cute.func @main(%facts) {
  %into = cute.make_tensor(%facts, make_layout(3))
  cute.store(%into, 0, target_sm())
  cute.store(%into, 1, sm_count())
  cute.store(%into, 2, target_smem())
}"""


class SimulatedGpu(NamedTuple):
    target: str
    capability: int
    sm_count: int
    shared_bytes: int  # the most that a block can have


@functools.cache
def _query(*what_it_depends_on: object) -> SimulatedGpu:
    facts = (ctypes.c_int64 * 3)()
    pointer = make_ptr(Int64, facts)
    query = functions.compile(_QUERY, pointer, device="cpu")
    # A thread that is tracing may call no compiled function.
    with ThreadPoolExecutor(1) as other:
        other.submit(query, pointer).result()
    return SimulatedGpu(query.target, *facts)


def simulated_gpu() -> SimulatedGpu:
    return _query(options.process_options, os.environ.get("CUTE_SIM_SMS"))
