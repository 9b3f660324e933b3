"""Promotion, and the operators of the numeric types, which mean what Python's do."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from .errors import DSLRuntimeError
from .numeric import (
    Boolean,
    Float32,
    Float64,
    Int32,
    Int64,
    Integer,
    Numeric,
    as_numeric,
    type_of_literal,
)
from .operations import apply_raw
from .values import Value

# Takes the promoted type and two numbers of it.
Rule = Callable[[type[Numeric], Any, Any], Any]


def _type_beside(item: Any, other: Any) -> type[Numeric]:
    """The type of an operand. A Python number takes that of its partner where nothing is lost."""
    if isinstance(item, Numeric):
        return type(item)
    if isinstance(item, int) and not isinstance(item, bool) and isinstance(other, Numeric):
        fits = isinstance(other, Integer) and other.width >= 32 and other.min <= item <= other.max
        if fits or other.is_float:
            return type(other)
    return type_of_literal(item)


def promote(a: Any, b: Any) -> type[Numeric]:
    """The type in which two numbers meet, each a Numeric or Python's own."""
    x, y = _type_beside(a, b), _type_beside(b, a)
    if x is y:
        return x
    if x.is_float != y.is_float:
        real, whole = (x, y) if x.is_float else (y, x)
        return real if real.width >= min(whole.width, 32) else Float32
    if x.width != y.width:
        return x if x.width > y.width else y
    if x.is_float:
        return Float32
    return y if x.signed else x


_ON_LEAVES = {"and", "shr", "div", "rem", "min", "max"}  # which cannot overflow


def _emit(op: str, result: type[Numeric], a: Numeric, b: Numeric) -> Any:
    """Int32 and Int64 compute as leaves, which know their divisors."""
    if type(a) in (Int32, Int64) and op in ("add", "sub", "mul"):
        return result(apply_raw("wrapping", op, a.value, b.value))
    if type(a) in (Int32, Int64) and op in _ON_LEAVES:
        return result(apply_raw(op, a.value, b.value))
    is_plain = b.is_constant and not (b.is_integer and b.value >= 2**63)
    value = apply_raw(op, a.ir_value(), b.value if is_plain else b.ir_value())
    value.terms = (op, a, b) if result.is_float else ()
    return result(value)


def _simple(op: str, fold: Callable[[Any, Any], Any]) -> Rule:
    def rule(kind: type[Numeric], a: Numeric, b: Numeric) -> Any:
        if a.is_constant and b.is_constant:
            return kind(fold(a.value, b.value))
        return _emit(op, kind, a, b)

    return rule


def _comparison(op: str) -> Callable[[Any, Any], Any]:
    fold = getattr(operator, op)

    def rule(kind: type[Numeric], a: Numeric, b: Numeric) -> Any:
        if a.is_constant and b.is_constant:
            return Boolean(fold(a.value, b.value))
        return _emit(op, Boolean, a, b)

    def compare(a: Numeric, b: Any) -> Any:
        """A negative number is less than any unsigned one, whatever promotion makes of it."""
        result = _combine(rule, a, b, keeps_truth=op in ("eq", "ne"))
        if result is NotImplemented or promote(a, b := _operand(b)).signed:
            return result
        if a.signed:
            return select(a < 0, fold(-1, 0), result)
        return select(b < 0, fold(0, -1), result) if getattr(b, "signed", True) else result

    return compare


def _shift(op: str, fold: Callable[[int, int], int], reflected: bool) -> Callable[[Any, Any], Any]:
    within = _bitwise(op, fold)

    def rule(kind: type[Numeric], a: Any, b: Any) -> Any:
        """A count may exceed the width, which the op's may not."""
        if kind.is_float or (b.is_constant and b.value < kind.width):
            return within(kind, a, b)
        shifted = within(kind, a, minimum(b, kind(kind.width - 1)))
        return shifted if op == "shr" and kind.signed else select(b < kind.width, shifted, kind(0))

    def shift(a: Any, b: Any) -> Any:
        """An unsigned count does not make the number unsigned."""
        number, count = (b, a) if reflected else (a, b)
        if isinstance(count, Integer) and not count.signed:
            count = Int64(count) if count.width == 64 else Int32(count)
        if isinstance(number, Integer) and isinstance(count, Integer) and not number.signed:
            count = type(number)(count) if number.width >= 32 else count
        return _combine(rule, number, count, keeps_truth=False)

    return shift


def _bitwise(op: str, fold: Callable[[int, int], int]) -> Rule:
    simple = _simple(op, fold)

    def rule(kind: type[Numeric], a: Numeric, b: Numeric) -> Any:
        if kind.is_float:
            raise DSLRuntimeError(f"'{op}' takes integers, not {kind}")
        return simple(kind, a, b)

    return rule


def _divide_floats(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _true_divide(kind: type[Numeric], a: Numeric, b: Numeric) -> Any:
    if kind.is_integer:
        kind = Float64 if kind.width == 64 else Float32
    return _simple("div", _divide_floats)(kind, kind(a), kind(b))


def select(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the condition holds, else `b`, in their promoted type."""
    kind, condition = promote(a, b), Boolean(condition)
    if condition.is_constant:
        return kind(a if condition.value else b)
    return kind(apply_raw("where", condition, kind(a).ir_value(), kind(b).ir_value()))


def _floor_divmod(kind: type[Numeric], a: Any, b: Any, wants_quotient: bool) -> Any:
    if a.is_constant and b.is_constant:
        return kind(divmod(a.value, b.value)[not wants_quotient])
    if kind.is_integer and b.is_constant and b.value > 1 and a.divisibility % b.value == 0:
        return _emit("div", kind, a, b) if wants_quotient else kind(0)
    if kind.is_integer and b.is_constant and b.value > 0 and b.value.bit_count() == 1:
        return a >> (b.value.bit_length() - 1) if wants_quotient else a & (b - 1)
    if not kind.signed:
        return _emit("div" if wants_quotient else "rem", kind, a, b)
    rest = _emit("rem", kind, a, b)
    is_past = rest < 0 if b.is_constant and b.value > 0 else (rest != 0) & ((rest < 0) ^ (b < 0))
    if not wants_quotient:
        return select(is_past, rest + b, rest)
    if kind.is_integer:
        return _emit("div", kind, a, b) - kind(is_past)
    return kind(apply_raw("floor", (a - rest) / b - kind(is_past) + kind(0.5)))


_quotient: Rule = functools.partial(_floor_divmod, wants_quotient=True)
_remainder: Rule = functools.partial(_floor_divmod, wants_quotient=False)


def _power(kind: type[Numeric], a: Any, b: Any) -> Any:
    if kind.is_float:
        return a * a if b.is_constant and b.value == 2 else _simple("pow", math.pow)(kind, a, b)
    if not b.is_constant or b.value < 0:
        raise DSLRuntimeError("an integer's exponent must be a constant, and not negative")
    if b.value == 0:
        return kind(1)
    root = _power(kind, a, kind(b.value // 2))
    return root * root * a if b.value % 2 else root * root


def _extreme(op: str, fold: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    rule = _simple(op, lambda a, b: math.nan if a != a or b != b else fold(a, b))

    def extreme(a: Any, b: Any) -> Any:
        if (result := _combine(rule, a, b, keeps_truth=True)) is NotImplemented:
            kinds = f"a {type(a).__name__} and a {type(b).__name__}"
            raise DSLRuntimeError(
                f"{op} takes numbers, not {kinds}; cute.math.{op} takes TensorSSAs"
            )
        return result

    return extreme


def _operand(item: Any) -> Any:
    """A Numeric or a Python number; else None."""
    if isinstance(item, Numeric | int | float):
        return item
    if isinstance(item, Value):
        return as_numeric(item) if item.type.kind == "scalar" or item.type.is_leaf else None
    return item.item() if type(item).__module__ == "numpy" and not item.shape else None


class NoStages(int):
    """The 0 stages of a pipeline that a kernel lacks. Libraries still advance its unused state."""


def _combine(rule: Rule, a: Any, b: Any, keeps_truth: bool) -> Any:
    a, b = _operand(a), _operand(b)
    if a is None or b is None:
        return NotImplemented
    if type(b) is NoStages and rule in (_quotient, _remainder):
        return a * 0
    kind = promote(a, b)
    if kind is Boolean and not keeps_truth:
        kind = Int32
    return rule(kind, a if type(a) is kind else kind(a), b if type(b) is kind else kind(b))


def _define(name: str, rule: Rule, keeps_truth: bool = False) -> None:
    setattr(Numeric, f"__{name}__", lambda a, b: _combine(rule, a, b, keeps_truth))
    setattr(Numeric, f"__r{name}__", lambda a, b: _combine(rule, b, a, keeps_truth))


for _name in ("add", "sub", "mul"):
    _define(_name, _simple(_name, getattr(operator, _name)))
for _name in ("and", "or", "xor"):
    _define(_name, _bitwise(_name, getattr(operator, f"__{_name}__")), keeps_truth=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Numeric, f"__{_name}__", _comparison(_name))
for _name, _op in (("lshift", "shl"), ("rshift", "shr")):
    setattr(Numeric, f"__{_name}__", _shift(_op, getattr(operator, _name), reflected=False))
    setattr(Numeric, f"__r{_name}__", _shift(_op, getattr(operator, _name), reflected=True))
_define("truediv", _true_divide)
_define("floordiv", _quotient)
_define("mod", _remainder)
_define("pow", _power)

# Programs compute with what an escape hatch gives, as if it were a number.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Value, _method, getattr(Numeric, _method))

# As the ops of these names: NaN if either is.
minimum = _extreme("min", min)
maximum = _extreme("max", max)
