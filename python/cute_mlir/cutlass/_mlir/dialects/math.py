"""The functions of cute.math, on values."""

from typing import Any

from ....tracing import as_numeric
from ..._support import api
from ...cute import math
from ...cute.ssa import TensorSSA, is_vector


def _operand(value: Any) -> Any:
    return TensorSSA(value) if is_vector(value) else as_numeric(value)


def __getattr__(name: str) -> Any:
    function = getattr(math, name if name[0] != "_" else "")
    return api(lambda *operands: function(*map(_operand, operands)).ir_value())
