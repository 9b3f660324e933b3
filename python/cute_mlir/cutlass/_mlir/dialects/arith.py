"""Arithmetic on values. As in MLIR, the op says whether its integers have a sign."""

import operator
from collections.abc import Callable
from typing import Any

from ....tracing import Numeric, Value, as_numeric, numeric_type
from ....tracing.arithmetic import maximum, minimum
from ....tracing.arithmetic import select as _select
from ..._lazy import modules_on_demand
from ..._support import api
from ...cute import arch
from . import llvm

__getattr__ = modules_on_demand(__name__)


def _signed(item: Any) -> Numeric:
    number = as_numeric(item)
    return numeric_type(f"i{number.width}")(number)


def _unsigned(item: Any) -> Numeric:
    number = as_numeric(item)
    return number if number.width == 1 else numeric_type(f"ui{number.width}")(number)


def _binary(rule: Callable[[Any, Any], Any], read: Callable[[Any], Numeric] = as_numeric) -> Any:
    return api(lambda lhs, rhs: type(as_numeric(lhs))(rule(read(lhs), read(rhs))).ir_value())


def _cast(read: Callable[[Any], Numeric] = as_numeric) -> Any:
    return api(lambda out, in_: numeric_type(out)(read(in_)).ir_value())


@api
def constant(result: str, value: float) -> Value:
    return numeric_type(result)(value).ir_value()


@api
def select(condition: Any, true_value: Any, false_value: Any) -> Any:
    return _select(*map(as_numeric, (condition, true_value, false_value))).ir_value()


addi = addf = _binary(operator.add)
subi = subf = _binary(operator.sub)
muli = mulf = _binary(operator.mul)
divf = _binary(operator.truediv)
andi, ori, xori = map(_binary, (operator.and_, operator.or_, operator.xor))
shli = _binary(operator.lshift)
shrsi, shrui = _binary(operator.rshift, _signed), _binary(operator.rshift, _unsigned)
maximumf, minimumf = _binary(maximum), _binary(minimum)
maxnumf, minnumf = _binary(arch.fmax), _binary(arch.fmin)
extf = truncf = trunci = fptosi = _cast()
extsi = sitofp = _cast(_signed)
extui = uitofp = _cast(_unsigned)
bitcast = llvm.bitcast
