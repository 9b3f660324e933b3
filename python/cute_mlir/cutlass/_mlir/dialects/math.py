"""The functions of cute.math, on values."""

from typing import Any

from ....tracing import as_numeric
from ..._support import api
from ...cute import math


def __getattr__(name: str) -> Any:
    function = getattr(math, name if name[0] != "_" else "")
    return api(lambda *operands: function(*map(as_numeric, operands)).ir_value())
