"""Where a thread is in its launch. Every index is an Int32."""

from collections.abc import Callable
from typing import Any

from ....tracing import apply
from ....tracing.numeric import Int32
from ..._support import api


def _three_registers(op: str) -> Callable[..., Any]:
    return api(lambda: tuple(Int32(apply(op, axis)) for axis in range(3)))


thread_idx = _three_registers("thread_idx")
block_idx = _three_registers("block_idx")
block_dim = _three_registers("block_dim")
grid_dim = _three_registers("grid_dim")


@api
def lane_idx() -> Any:
    return Int32(apply("lane_idx"))


@api
def warp_idx() -> Any:
    """It needs no other lane, so it works in any branch; `make_warp_uniform` may follow."""
    (x, y, z), (width, height, _) = thread_idx(), block_dim()
    return (x + width * (y + height * z)) >> 5
