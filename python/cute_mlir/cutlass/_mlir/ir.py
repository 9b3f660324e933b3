"""Values and types. The type of a number is its name in MLIR, and that of a struct a tuple."""

import re
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from ...tracing import Value as Value
from ...tracing import apply
from .._lazy import modules_on_demand
from .._support import api, unsupported

__getattr__ = modules_on_demand(__name__)

_NUMBERS = ("i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "bf16", "f32", "f64")


class VectorType:
    """A vector is the value of a TensorSSA."""

    def __init__(self, size: Any, element_type: str = "") -> None:
        """It also takes the `type` of such a value alone."""
        if not element_type:
            element_type = size.part("iterator").element
            size = apply("size", Value(size.part("layout")))
        self.size, self.shape, self.element_type = size, [size], element_type

    @staticmethod
    @api
    def get(shape: Sequence[int], element_type: str) -> "VectorType":
        if len(shape) != 1:
            unsupported(f"a vector of shape {shape}; it has one dimension")
        return VectorType(shape[0], element_type)


class IntegerType:
    @staticmethod
    def get_signless(width: int) -> str:
        return f"i{width}"


class Type(str):
    @staticmethod
    def parse(text: str) -> object:
        """A number, a vector, or an LLVM struct of those."""
        text = text.strip()
        if struct := re.fullmatch(r"!llvm\.struct<\((.*)\)>", text):
            return tuple(map(Type.parse, struct[1].split(",")))
        if vector := re.fullmatch(r"vector<(\d+)x(\w+)>", text):
            return VectorType(int(vector[1]), vector[2])
        return text if text in ("i1", *_NUMBERS) else unsupported(f"the MLIR type '{text}'")


class Location:
    """For annotations: the tracer finds the place of each op by itself."""


class InsertionPoint:
    """For annotations: each op follows the last."""


def _constant(name: str) -> Callable[[], str]:
    return lambda: name


T = SimpleNamespace(
    bool=_constant("i1"), vector=VectorType, **{name: _constant(name) for name in _NUMBERS}
)
