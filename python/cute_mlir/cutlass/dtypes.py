"""Numeric types by name, and those that programs name but no op computes with."""

from typing import NoReturn

from ..tracing import numeric
from ..tracing.numeric import Float, Float32, Numeric
from ._support import unsupported


class TFloat32(Float32):
    """Memory holds it as a Float32, of which tensor cores read the first 19 bits."""

    __slots__ = ()


class _Unsupported(Float):
    """A program may compare types with it."""

    __slots__ = ()

    def __init__(self, x: object, *, loc: object = None, ip: object = None) -> NoReturn:
        unsupported(f"the type {type(self)}")


class Float8E4M3(_Unsupported):
    mlir_type, width = "f8E4M3", 8


class Float6E2M3FN(_Unsupported):
    mlir_type, width = "f6E2M3FN", 6


class Float6E3M2FN(_Unsupported):
    mlir_type, width = "f6E3M2FN", 6


def dtype(name: str) -> type[Numeric]:
    """The type of that name, such as "Float16"."""
    found = globals().get(name) or vars(numeric).get(name)
    if isinstance(found, type) and issubclass(found, Numeric) and hasattr(found, "width"):
        return found
    raise TypeError(f"there is no numeric type {name!r}")
