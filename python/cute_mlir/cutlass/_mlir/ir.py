"""Values and types. The type of a number is its name in MLIR, and that of a struct a tuple."""

from collections.abc import Callable
from types import SimpleNamespace

from ...tracing import Value as Value
from .._lazy import modules_on_demand

__getattr__ = modules_on_demand(__name__)

Type = str


class Location:
    """For annotations: the tracer finds the place of each op by itself."""


class InsertionPoint:
    """For annotations: each op follows the last."""


def _constant(name: str) -> Callable[[], str]:
    return lambda: name


_NUMBERS = ("i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "bf16", "f32", "f64")
T = SimpleNamespace(bool=_constant("i1"), **{name: _constant(name) for name in _NUMBERS})
