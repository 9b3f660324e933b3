"""The arguments of a host function: which parts are passed at run time, and what the trace gets.

An argument is split into a form, which holds all that is static, and leaves for the runtime.
"""

import copy
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar, get_origin

from .. import _native, adapters
from ..elements import Scalar, element_type
from . import numeric
from .errors import DSLRuntimeError
from .numeric import Numeric, as_numeric
from .operations import Wrapper, apply_raw, unwrap, wrap
from .values import Value

T = TypeVar("T")


class Constexpr(Generic[T]):
    """Marks a parameter or a field as fixed at compile time."""


class Stream:
    """A CUDA stream that only a call knows. With `is_implicit`, calls leave it out."""

    def __init__(self, is_implicit: bool = False) -> None:
        self.is_implicit = is_implicit

    def __repr__(self) -> str:
        return "Stream"


def is_stream(item: object) -> bool:
    kind = type(item)
    return (
        isinstance(item, Stream)
        or hasattr(kind, "__cuda_stream__")
        or hasattr(kind, "cuda_stream")
        or kind.__name__ in ("CUstream", "cudaStream_t")
    )


def is_constexpr(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return re.match(r"['\"]?(\w+\.)*Constexpr\b", annotation) is not None
    return Constexpr in (annotation, get_origin(annotation)) or adapters.is_constant(annotation)


_TYPE_NAME = re.compile(r"(?:(?:\w+\.)*Optional\[)?(?:\w+\.)*(\w+)(?:\]| \| None)?")


def declared_type(annotation: Any) -> type[Numeric] | None:
    """The numeric type that an annotation names, also as text or as optional."""
    choices = list(getattr(annotation, "__args__", ()))
    if isinstance(annotation, str):
        found = _TYPE_NAME.fullmatch(annotation)
        annotation = getattr(numeric, found[1], None) if found else None
    elif type(None) in choices and len(choices) == 2:
        annotation = choices[choices[0] is type(None)]
    is_numeric = isinstance(annotation, type) and issubclass(annotation, Numeric)
    return annotation if is_numeric and hasattr(annotation, "width") else None


def typed_number(item: Any, annotation: Any, name: str) -> Numeric:
    """A number as a parameter takes it. An integer must keep its value."""
    kind = declared_type(annotation) or (numeric.Float32 if annotation is float else None)
    typed = kind(item) if kind else as_numeric(item)
    given = item.value if isinstance(item, Numeric) else item
    if typed.is_integer and typed.is_constant and typed.value != given:
        raise DSLRuntimeError(f"argument '{name}' is {item!r}, which is no {kind}")
    return typed


class Form(NamedTuple):
    """What is static of an argument."""

    role: str  # "constant", "leaf", "stream", "sequence", "record" or "protocol"
    detail: Any = None  # a constant; a number's type; else the class
    parts: tuple[tuple[Any, "Form"], ...] = ()  # by index or name


_LEAF, _STREAM = Form("leaf"), Form("stream")
_adapters: dict[type, Callable[[Any], object]] = {}


def register_jit_arg_adapter(kind: type) -> Callable[[T], T]:
    """Decorates a class or function whose results stand for arguments of this class."""

    def decorate(adapter: Any) -> Any:
        _adapters[kind] = adapter
        return adapter

    return decorate


def _adapted(item: Any) -> Any:
    for base in type(item).__mro__ if _adapters else ():
        if base in _adapters:
            return _adapters[base](item)
    return item


def _scalar(number: Numeric) -> Scalar:
    if not number.is_constant:
        raise DSLRuntimeError(f"a run-time {type(number)} is used outside the trace that made it")
    return Scalar.create(number.value, element_type(type(number)))


adapters.register_adapter(Numeric, _scalar)


def _fields(item: Any) -> dict[str, Any] | None:
    """The names and annotations of a record."""
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        annotations = getattr(type(item), "__annotations__", {})
        return {name: annotations.get(name) for name in item._fields}
    if dataclasses.is_dataclass(item):
        return {field.name: field.type for field in dataclasses.fields(item)}
    return None


def split(item: Any, annotation: Any, name: str, leaves: list[Any]) -> Form:
    """Appends the argument's run-time parts, streams among them, to `leaves`."""
    kind = type(item)
    if item is None or isinstance(item, type | str | Wrapper) or is_constexpr(annotation):
        return Form("constant", item)
    item = _adapted(item)
    if kind.__module__ == "numpy" and not hasattr(kind, "__dlpack__") and hasattr(item, "item"):
        item = numeric.numeric_type(element_type(item.dtype).mlir_type)(item)
    if kind in (int, float, bool) or isinstance(item, Numeric):
        number = typed_number(item, annotation, name)
        leaves.append(_scalar(number))
        return Form("leaf", type(number))
    if isinstance(item, _native.Value) or hasattr(kind, "__dlpack__") or adapters.has_adapter(kind):
        leaves.append(item)
        return _LEAF
    if is_stream(item):
        leaves.append(item)
        return _STREAM
    if hasattr(item, "__c_pointers__"):
        pointers = enumerate(item.__c_pointers__())
        return Form("protocol", type(item), _split_all(pointers, {}, name, leaves))
    if (fields := _fields(item)) is not None:
        named = ((field, getattr(item, field)) for field in fields)
        return Form("record", kind, _split_all(named, fields, name, leaves))
    if kind in (tuple, list, dict):
        items = item.items() if kind is dict else enumerate(item)
        return Form("sequence", kind, _split_all(items, {}, name, leaves))
    return Form("constant", item)


def _split_all(
    items: Any, annotations: dict[str, Any], name: str, leaves: list[Any]
) -> tuple[tuple[Any, Form], ...]:
    return tuple(
        (key, split(item, annotations.get(key), f"{name}.{key}", leaves)) for key, item in items
    )


def nest(form: Form, leaves: Iterator[Any], streams: list[Any]) -> Any:
    """The argument for the runtime: a leaf, a struct, or None if all of it is static."""
    if form.role == "stream":
        streams.append(next(leaves))
    elif form.role == "leaf":
        return next(leaves)
    fields = {_field_name(key): nest(part, leaves, streams) for key, part in form.parts}
    return {name: field for name, field in fields.items() if field is not None} or None


def _field_name(key: object) -> str:
    return key if isinstance(key, str) and key.isidentifier() else f"_{key}"


def has_leaves(form: Form) -> bool:
    return form.role == "leaf" or any(has_leaves(part) for _, part in form.parts)


def rebuild(form: Form, item: Any, value: Value | None, streams: list[Stream]) -> Any:
    """What the traced function gets for `item`, whose run-time parts are `value`."""
    if form.role == "constant":
        return item
    if form.role == "stream":
        streams.append(Stream())
        return streams[-1]
    if form.role == "leaf":
        return value and wrap(value)
    item = _adapted(item)
    source = item.__c_pointers__() if form.role == "protocol" else item
    parts = {}
    for key, part in form.parts:
        field = apply_raw("at", value, _field_name(key)) if has_leaves(part) else None
        old = getattr(source, key) if form.role == "record" else source[key]
        parts[key] = rebuild(part, old, field, streams)
    if form.role == "protocol":
        return item.__new_from_mlir_values__([unwrap(part) for part in parts.values()])
    if isinstance(item, tuple | list):
        return getattr(form.detail, "_make", form.detail)(parts.values())
    if isinstance(item, dict):
        return parts
    record = copy.copy(item)
    for key, part in parts.items():
        object.__setattr__(record, key, part)
    return record
