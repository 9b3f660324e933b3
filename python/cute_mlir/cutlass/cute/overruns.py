"""`a[i] = b[j]`, where both indices are known to be outside their modes, and `b` is in registers.

Programs have such assignments in unrolled loops that count too far. Where nothing checks them, the
read is undefined and so the write is removed. Here it is left out with a warning, and any other use
of that read is an error.
"""

from typing import Any

from ...tracing import DSLRuntimeError, Numeric, trace
from ...tracing.merges import Escaped
from ...user_warnings import warn
from .tuples import size


def is_surely_outside(coord: Any, shape: Any) -> bool:
    if isinstance(coord, tuple):
        is_alike = isinstance(shape, tuple) and len(shape) == len(coord)
        return is_alike and any(map(is_surely_outside, coord, shape))
    index = coord.value if isinstance(coord, Numeric) else coord
    return isinstance(index, int) and isinstance(extent := size(shape), int) and index >= extent


class ElementPastTheEnd(Escaped):
    def __init__(self, error: DSLRuntimeError) -> None:
        super().__init__(str(error).partition("\n")[0])
        self._error: DSLRuntimeError | None = error
        trace.current().checks.append(self._require_dropped)

    def _require_dropped(self) -> None:
        if self._error:
            raise self._error

    def store_at(self, coord: Any, shape: Any) -> None:
        if not is_surely_outside(coord, shape):
            self._refuse()
        self._error = None
        warn("an assignment is left out, since both of its elements lie past their tensors' ends")
