"""The two ways in which programs index past a tensor's shape, and count on it to work."""

from typing import Any

from ...elements import AddressSpace
from ...tracing import DSLRuntimeError, Numeric, apply, trace
from ...tracing.merges import Escaped
from ...tracing.numeric import Int64
from ...user_warnings import warn
from .layout import make_layout
from .tuples import size


def _only_leaf(modes: Any) -> Any:
    """None if there are several."""
    while isinstance(modes, tuple):
        modes = modes[0] if len(modes) == 1 else None
    return modes


def with_following_tiles(tensor: Any, coord: Any) -> Any:
    """A tile of a vector in global memory goes on to the vector's end, as its layout does."""
    match tensor.value.terms:
        case "local_tile", vector, number if tensor.has_memory and not isinstance(coord, int):
            extent, length, number = map(_only_leaf, (tensor.shape, vector.shape, number))
            is_plain = all(leaf is not None for leaf in (extent, length, number))
            if is_plain and tensor.memspace in (AddressSpace.gmem, AddressSpace.generic):
                rest = apply("max", extent, Int64(length) - Int64(number) * extent)
                layout = make_layout((rest,), stride=(_only_leaf(tensor.stride),))
                return apply("make_tensor", tensor.iterator, layout)
    return tensor


def is_surely_outside(coord: Any, shape: Any) -> bool:
    if isinstance(coord, tuple):
        is_alike = isinstance(shape, tuple) and len(shape) == len(coord)
        return is_alike and any(map(is_surely_outside, coord, shape))
    index = coord.value if isinstance(coord, Numeric) else coord
    return isinstance(index, int) and isinstance(extent := size(shape), int) and index >= extent


class ElementPastTheEnd(Escaped):
    """What reading past the end of registers gives. It is only good for `store_at`.

    An unrolled loop that counts too far may assign it to a place past another tensor's end. Where
    nothing checks that, the read is undefined, and so the write is removed.
    """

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
