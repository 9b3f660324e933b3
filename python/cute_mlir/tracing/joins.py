"""Joins the Python objects of two paths: what differs becomes values that the builder carries."""

import dataclasses
import enum
from collections.abc import Callable, Collection, Sequence
from types import BuiltinFunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from .numeric import Boolean, Float32, Int32, Int64, Integer, Numeric, type_of_literal
from .operations import Wrapper, apply, apply_raw, unwrap
from .reach import Transparent
from .stores import MISSING, attributes_of, set_attribute
from .values import Type, Value

# Stands for what a path need not supply, since nothing reads it after that path.
UNUSED: Any = object()
_REGISTERS = 3
_BY_EQUALITY = (int, str, bytes, range, frozenset, enum.Enum, MethodType, BuiltinFunctionType, Type)

# Makes the joined object from the carried values. The dict keeps shared objects shared.
Plan = Callable[[Sequence[Any], dict[int, Any]], Any]


class Mismatch(Exception):
    """Its text says what a variable holds on the two paths."""


class Carried(NamedTuple):
    name: str
    kind: type[Numeric] | None  # None for any other Value
    items: tuple[Any, Any]

    def operand(self, path: int, as_leaf: bool) -> object:
        """Leaves keep their divisors through a join."""
        item, other = self.items[path], self.items[1 - path]
        if not self.kind:
            return _placeholder(other.type) if item is UNUSED else item
        number = self.kind(0 if item is UNUSED else item)
        if not as_leaf or self.kind not in (Int32, Int64):
            return number.ir_value()
        is_scalar = not number.is_constant and not number.value.type.is_leaf
        return apply_raw("make_int_tuple", number.value) if is_scalar else number.value

    def result(self, value: Value) -> object:
        return self.kind(value) if self.kind else value


def _in_registers(type: Type) -> bool:
    return type.space == _REGISTERS or any(map(_in_registers, type.parts))


def _placeholder(type: Type) -> Value:
    if not _in_registers(type):
        return apply_raw("placeholder", type=type.text)
    shape = Value(type.part("layout").part("shape"))
    element = apply_raw("static", type=f"const<{type.part('iterator').element}>")
    fragment = apply_raw("make_fragment", shape, element)
    apply("fill", fragment, 0)
    return fragment


def is_number(item: object) -> bool:
    return isinstance(item, Numeric) or type(item) in (int, float, bool)


def _is_joined_as_number(item: object) -> bool:
    return is_number(item) or isinstance(item, enum.IntEnum)


def is_same(a: Any, b: Any) -> bool:
    """Whether two objects without parts are one to the program."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Numeric):
        return is_same(a.value, b.value)
    if isinstance(a, Value):
        return bool(a.type == b.type and a.number == b.number)
    return repr(a) == repr(b) if isinstance(a, float) else isinstance(a, _BY_EQUALITY) and a == b


def is_in_order(a: dict[Any, Any], b: dict[Any, Any]) -> bool:
    """Whether the keys that they share follow each other alike."""
    return [key for key in a if key in b] == [key for key in b if key in a]


def _holds(kind: type[Numeric], other: Any) -> bool:
    """Whether a variable of this type can stand for that number."""
    if not isinstance(other, Numeric):
        return kind.is_float or (not isinstance(other, float) and kind(other).value == other)
    if issubclass(kind, Integer) and isinstance(other, Integer):
        return kind.min <= other.min and other.max <= kind.max
    return type(other) is kind


def _common_kind(a: Any, b: Any) -> type[Numeric] | None:
    """Python's own numbers adapt, and an integer type may give way to a wider one."""
    typed = [type(x) for x in (a, b) if isinstance(x, Numeric)]
    kinds = typed + [type_of_literal(x) for x in (a, b) if not isinstance(x, Numeric)]
    if Boolean in typed and Float32 in kinds:
        return None
    return next((kind for kind in kinds if _holds(kind, a) and _holds(kind, b)), None)


def describe(item: object) -> str:
    if isinstance(item, tuple | list | dict):
        return f"a {type(item).__name__} of {len(item)}"
    if isinstance(item, str | type) or item is None:
        return repr(item)
    name = type(item).__name__
    return f"{'an' if name[0] in 'AEIOaeio' else 'a'} {name}"


def _is_record(item: object) -> bool:
    if type(item) is SimpleNamespace:
        return True
    is_code = (
        isinstance(item, type | Transparent | enum.Enum) or type(item).__module__ == "builtins"
    )
    return not is_code and not hasattr(item, "__dlpack__") and type(item).__new__ is object.__new__


def is_mutable(item: object) -> bool:
    if isinstance(item, Wrapper):
        return item.is_mutable
    if dataclasses.is_dataclass(item):
        return not item.__dataclass_params__.frozen  # type: ignore[union-attr]
    return not isinstance(item, tuple)


def _keep(item: object) -> Plan:
    return lambda values, made: item


class Joiner:
    """Joins any number of pairs, and gathers what they carry.

    `contents` has for each path what watched objects held at its end, by their ids; None where that
    is what they hold now. Values from `depth` regions down must be carried out.
    """

    def __init__(self, contents: Sequence[dict[int, Any]], depth: int) -> None:
        self.carried: list[Carried] = []
        self.copies: list[tuple[str, Plan, Any, Any]] = []  # of mutable objects, with the two
        self._contents, self._depth = contents, depth
        self._kept: Collection[str] = ()
        self._plans: dict[tuple[int, int], Plan | None] = {}

    def join(self, a: Any, b: Any, name: str, kept: Collection[str] = ()) -> Plan:
        """The parts that `kept` names are carried even if equal. A Mismatch leaves nothing."""
        self._kept = kept
        carried, copies, plans = len(self.carried), len(self.copies), dict(self._plans)
        try:
            return self._join(a, b, name, False)
        except Mismatch:
            del self.carried[carried:], self.copies[copies:]
            self._plans = plans
            raise

    def loosen(self, item: Any, name: str) -> Plan | None:
        """Carries what a loop will probably change, so that its body is traced only once."""
        if is_number(item):
            return self._carry(name, _common_kind(item, item), item, item)
        if isinstance(item, Wrapper) and item.by_value:
            parts = attributes_of(item)
            plans = {key: _keep(part) for key, part in parts.items()}
            plans["value"] = self._carry(f"{name}.value", None, item.value, item.value)
            return _rebuilder(item, plans, in_place=False)
        return None

    def _carry(self, name: str, kind: type[Numeric] | None, a: Any, b: Any) -> Plan:
        index = len(self.carried)
        self.carried.append(Carried(name, kind, (a, b)))
        return lambda values, made: values[index]

    def _is_inside(self, item: Any) -> bool:
        value = item.value if isinstance(item, Numeric) else item
        region = value.region if isinstance(value, Value) else None
        return bool(region and region.is_open and region.depth >= self._depth)

    def _parts(self, item: Any, path: int) -> dict[Any, Any] | None:
        if (held := self._contents[path].get(id(item))) is not None:
            return held  # type: ignore[no-any-return]
        if isinstance(item, tuple | list):
            return dict(enumerate(item))
        if isinstance(item, dict):
            return dict(item)
        return attributes_of(item) if _is_record(item) else None

    def _join(self, a: Any, b: Any, name: str, by_value: bool) -> Plan:
        one = b if a is UNUSED else a
        is_single = a is UNUSED or b is UNUSED
        is_kept = any(k == name or k.startswith((f"{name}.", f"{name}[")) for k in self._kept)
        if is_same(a, b) and not is_kept:
            return _keep(a)
        if is_single and isinstance(one, Numeric | Value) and not self._is_inside(one):
            return _keep(one)
        if is_single and isinstance(one, Numeric):
            return self._carry(name, type(one), a, b)
        if all(map(_is_joined_as_number, (a, b))) and (kind := _common_kind(a, b)):
            return self._carry(name, kind, a, b)
        if isinstance(one, Value) and (is_single or isinstance(b, Value)):
            if not by_value and any(x is not UNUSED and _in_registers(x.type) for x in (a, b)):
                raise Mismatch(
                    f"'{name.removesuffix('.value')}' would choose between registers at run time; "
                    "store into one register tensor, or carry what load() gives"
                )
            return self._carry(name, None, a, b)
        if is_single and (id(one) in self._contents[0] or self._parts(one, 0) is None):
            return _keep(one)
        pair = (id(a), id(b))
        if pair not in self._plans:
            self._plans[pair] = _keep(one) if is_single else None
            self._plans[pair] = self._join_objects(a, b, name)
        if plan := self._plans[pair]:
            return plan
        raise Mismatch(f"'{name}' contains itself")

    def _join_objects(self, a: Any, b: Any, name: str) -> Plan:
        count, copies = len(self.carried), len(self.copies)
        try:
            return self._join_parts(a, b, name)
        except Mismatch:
            if type(a) is not type(b) or not _has_protocol(a) or isinstance(a, Wrapper):
                raise
        del self.carried[count:], self.copies[copies:]
        lists = self._join_parts(a.__extract_mlir_values__(), b.__extract_mlir_values__(), name)
        del self.copies[copies:]
        return lambda values, made: a.__new_from_mlir_values__(list(map(unwrap, lists(values, {}))))

    def _join_parts(self, a: Any, b: Any, name: str) -> Plan:
        one = b if a is UNUSED else a
        is_single = a is UNUSED or b is UNUSED
        first, second = (
            dict.fromkeys(self._parts(one, 1 - path) or (), UNUSED)
            if item is UNUSED
            else None
            if isinstance(item, Numeric | Value)
            else self._parts(item, path)
            for path, item in enumerate((a, b))
        )
        is_alike = is_single or type(a) is type(b)
        if first is None or second is None or not is_alike or first.keys() != second.keys():
            one_way, other_way = describe(a), describe(b)
            other_way = "a different one" if one_way == other_way else other_way
            raise Mismatch(f"'{name}' is {one_way} on one path and {other_way} on the other")
        if isinstance(one, dict) and not is_in_order(first, second):
            raise Mismatch(f"'{name}' has its keys in another order on each path")
        count = len(self.carried)
        spell = "{}[{!r}]" if isinstance(one, tuple | list | dict) else "{}.{}"
        by_value = isinstance(one, Wrapper) and one.by_value
        plans = {
            key: self._join(part, second[key], spell.format(name, key), by_value)
            for key, part in first.items()
        }
        is_fixed = isinstance(one, Wrapper) and not one.is_mutable
        if len(self.carried) == count and (is_single or is_fixed):
            return _keep(one)
        plan = _rebuilder(one, plans, in_place=is_single and is_mutable(one))
        if not is_single and is_mutable(one) and not _has_protocol(one):
            self.copies.append((name, plan, a, b))
        return plan


def _has_protocol(item: object) -> bool:
    """Such an object is passed by value."""
    return hasattr(item, "__extract_mlir_values__") and hasattr(item, "__new_from_mlir_values__")


def _rebuilder(model: Any, plans: dict[Any, Plan], in_place: bool) -> Plan:
    def rebuild(values: Sequence[Any], made: dict[int, Any]) -> Any:
        if id(plans) not in made:
            parts = {key: plan(values, made) for key, plan in plans.items()}
            made[id(plans)] = _with_parts(model, parts, in_place)
        return made[id(plans)]

    return rebuild


def _with_parts(model: Any, parts: dict[Any, Any], in_place: bool) -> Any:
    if isinstance(model, tuple):
        return tuple.__new__(type(model), parts.values())
    if isinstance(model, list | dict):
        result = model if in_place else model.copy()
        result.clear()
        result.extend(parts.values()) if isinstance(result, list) else result.update(parts)
        return result
    record = model if in_place else model.__new__(model.__class__)
    for key, part in parts.items():
        if part is not MISSING:
            set_attribute(record, key, part)
    return record
