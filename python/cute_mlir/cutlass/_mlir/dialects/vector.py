"""Vectors, which are the values of TensorSSAs."""

from collections.abc import Sequence
from typing import Any

from ....tracing import Value, as_numeric, numeric_type
from ..._lazy import modules_on_demand
from ..._support import api
from ...cute.ssa import TensorSSA, full
from ..ir import VectorType
from . import llvm

__getattr__ = modules_on_demand(__name__)


def _position(dynamic_position: Sequence[Any], static_position: Sequence[int]) -> Any:
    (position,) = map(as_numeric, dynamic_position) if dynamic_position else static_position
    return position


@api
def extract(source: Any, dynamic_position: Sequence[Any], static_position: Sequence[int]) -> Any:
    return TensorSSA(source)[_position(dynamic_position, static_position)].ir_value()


@api
def insert(
    value_to_store: Any, dest: Any, dynamic_position: Sequence[Any], static_position: Sequence[int]
) -> Value:
    position = _position(dynamic_position, static_position)
    return TensorSSA(dest).with_element(position, value_to_store).value


@api
def from_elements(result: VectorType, elements: Sequence[Any]) -> Value:
    vector = TensorSSA.from_elements(elements, numeric_type(result.element_type))
    return vector.reshape(result.size).value


@api
def broadcast(vector: VectorType, source: Any) -> Value:
    return full(vector.size, source, numeric_type(vector.element_type)).value


bitcast = llvm.bitcast
