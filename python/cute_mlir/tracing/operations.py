"""Applies ops to Python objects. Values become objects by their kind, and objects values again."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self, TypeVar

from .errors import DSLRuntimeError
from .trace import Trace, current
from .values import Type, Value

F = TypeVar("F", bound=Callable[[Value], object])

_TUPLE_KINDS = frozenset({"int_tuple", "shape", "stride", "coord"})
_wrappers: dict[str, Callable[[Value], object]] = {}


def register(*kinds: str) -> Callable[[F], F]:
    """Names the class or function that makes objects of values of these kinds.

    Beside the builder's kinds there are "basis", for a stride's leaf such as 4@1, and "leaf".
    """

    def decorate(make: F) -> F:
        _wrappers.update(dict.fromkeys(kinds, make))
        return make

    return decorate


class Wrapper:
    """An object that stands for one value.

    Run-time control flow carries it attribute by attribute, without calling `__init__`. So it must
    not cache what it derives from a run-time value: that may have been made in a branch.
    """

    # Whether methods assign to attributes, which run-time control flow must then watch.
    is_mutable: ClassVar[bool] = False
    # Whether its registers are never written again, so that a copy of them is as good.
    by_value: ClassVar[bool] = False

    def __init__(self, value: Value) -> None:
        self.value = value

    @property
    def type(self) -> Type:
        return self.value.type

    def __cute_operand__(self) -> object:
        """What stands for this object as an operand. Any class may have this method."""
        return self.value

    def ir_value(self, *, loc: object = None, ip: object = None) -> Value:
        return self.value

    def __extract_mlir_values__(self) -> list[Value]:
        return [self.value]

    def __new_from_mlir_values__(self, values: Sequence[Value]) -> Self:
        made = object.__new__(self.__class__)
        vars(made).update(vars(self), value=unwrap(values[0]))
        return made


# ---- From values to objects


def wrap(value: Value) -> Any:
    """Static leaves become ints, `_` None, lists tuples, and numbers Numerics or Python's own."""
    type = value.type
    kind = type.kind
    if kind in _TUPLE_KINDS or (kind == "tile" and type.is_static):
        return _wrap_tree(type, value)
    if make := _wrappers.get(kind):
        return make(value)
    if kind == "bool":
        return bool(type.integer)
    if kind == "float":
        return type.number
    if kind == "string":
        return type.string
    return None if kind == "none" else value


def _wrap_tree(type: Type, whole: Value, path: tuple[int, ...] = ()) -> object:
    if type.is_underscore:
        return None
    if not type.is_leaf:
        return tuple([_wrap_tree(part, whole, (*path, i)) for i, part in enumerate(type.parts)])
    if type.kind == "tile":
        return wrap(literal(type.literal))
    if type.is_static:
        return _wrappers["basis"](Value(type)) if type.basis else type.integer
    leaf = apply_raw("at", whole, path) if path else whole
    if type.basis:
        return _wrappers["basis"](leaf)
    if leaf.type.kind != "int_tuple":
        leaf = apply_raw("cast", leaf, type=f'int_tuple<"{type.literal}">')
    return _wrappers["leaf"](leaf)


# ---- From objects to values


def number_of(trace: Trace, item: Any) -> int:
    """The builder's number for an object."""
    kind = item.__class__
    if kind is Value:
        return trace.number(item)
    if kind is int:
        return trace.constant(item, item)
    if kind is tuple or kind is list:
        if (text := _literal(item)) is not None:
            return trace.constant(text, text)
        modes = tuple([number_of(trace, _UNDERSCORE if m is None else m) for m in item])
        return trace.call(trace.builder.apply, "tuple", modes, None, (), None)[0][0]
    if item is None or kind is bool or kind is float:
        return trace.constant((repr(item),), item)
    if isinstance(item, type) and hasattr(item, "mlir_type"):
        return trace.constant(item.mlir_type, item.mlir_type)
    if simplify := getattr(kind, "__cute_operand__", None):
        return number_of(trace, simplify(item))
    if kind is _Text:
        return trace.constant(item, str(item))
    if isinstance(item, str):
        return trace.constant((None, item), _quoted(item))
    return number_of(trace, _plain(item))


class _Text(str):
    """A literal of the language."""


_UNDERSCORE = _Text("_")


def literal(text: str) -> Value:
    """A static value from its text, such as "(4,8):(1,4)" or "S<3,4,3>"."""
    return unwrap(_Text(text))


def _quoted(text: str) -> str:
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return f'!cute.const<"{"".join(escaped)}">'


def _literal(item: Any) -> str | None:
    """The text of a tuple that holds only ints and None."""
    kind = item.__class__
    if kind is int:
        return str(item)
    if kind is not tuple and kind is not list:
        return "_" if item is None else None
    modes = []
    for mode in item:
        if (text := _literal(mode)) is None:
            return None
        modes.append(text)
    return f"({','.join(modes)})"


def _plain(item: Any) -> object:
    if isinstance(item, tuple | list):
        return tuple(item)
    if isinstance(item, float):
        return float(item)
    if isinstance(item, int):
        return int(item)
    if type(item).__module__ == "numpy" and not item.shape:
        return item.item()
    raise DSLRuntimeError(
        f"a {type(item).__name__} is no value of a kernel; a tensor must come in as an argument"
        if hasattr(item, "__dlpack__")
        else f"a {type(item).__name__} is no value of a kernel"
    )


def unwrap(item: object) -> Value:
    if item.__class__ is Value:
        return item
    trace = current()
    if isinstance(item, Wrapper) and (value := item.__cute_operand__()).__class__ is Value:
        return value
    return trace.value(number_of(trace, item))


# ---- Ops


def _apply(
    name: str,
    operands: tuple[object, ...],
    parameters: Sequence[int],
    type: str | None,
    named: dict[str, object],
) -> list[Value]:
    trace = current()
    names = None
    if named:
        names = (None,) * len(operands) + tuple(named)
        operands += tuple(named.values())
    numbers = tuple([number_of(trace, operand) for operand in operands])
    results = trace.call(trace.builder.apply, name, numbers, names, tuple(parameters), type)[0]
    return [trace.value(number) for number in results]


def apply(
    name: str,
    /,
    *operands: object,
    parameters: Sequence[int] = (),
    type: str | None = None,
    **named: object,
) -> Any:
    """Applies an op of docs/ops at the user's line. Gives None, its result, or a tuple of several.

    `parameters` are those of size<[0, 1]>, and `type` is what the result is cast to. In a tuple
    None is `_`; alone it is `none`. A str is a string, and a Numeric class an element type.
    """
    results = _apply(name, operands, parameters, type, named)
    return wrap(results[0]) if len(results) == 1 else tuple(map(wrap, results)) or None


def apply_raw(
    name: str,
    /,
    *operands: object,
    parameters: Sequence[int] = (),
    type: str | None = None,
    **named: object,
) -> Value:
    """The same for an op with one result, which stays a Value."""
    return _apply(name, operands, parameters, type, named)[0]
