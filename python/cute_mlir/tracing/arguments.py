"""The arguments of a host function: which parts are passed at run time, and what the trace gets.

An argument is split into a form, which holds all that is static, and leaves for the runtime.
"""

import copy
import dataclasses
import functools
import re
from collections.abc import Callable, Iterator
from types import UnionType
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar, Union, get_args, get_origin

from .. import _native, adapters
from ..elements import Scalar, element_type
from ..tensors import Pointer, SymInt
from . import numeric
from .errors import DSLRuntimeError
from .numeric import Numeric, as_numeric
from .operations import Wrapper, apply, apply_raw, unwrap, wrap
from .stores import Store, store_of
from .trace import current
from .values import Value

T = TypeVar("T")
IntTuple: TypeAlias = int | numeric.Integer | tuple[Any, ...]
_STREAM_CLASSES = ("CUstream", "cudaStream_t")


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
        or kind.__name__ in _STREAM_CLASSES
    )


def _name_of(annotation: Any) -> str:
    text = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    return text.rpartition(".")[2]


def is_constexpr(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return re.search(r"\bConstexpr\b", annotation) is not None
    if get_origin(annotation) in (Union, UnionType):
        return any(map(is_constexpr, annotation.__args__))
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


def is_static_shape(item: object, annotation: Any) -> bool:
    """Whether it is a tuple of Python's ints, for a parameter that is a Shape or its kin."""

    def is_static(mode: object) -> bool:
        return all(map(is_static, mode)) if type(mode) is tuple else type(mode) is int

    is_named = _name_of(annotation) in ("Shape", "Stride", "IntTuple")
    return type(item) is tuple and (is_named or annotation == IntTuple) and is_static(item)


def typed_number(item: Any, annotation: Any, name: str) -> Numeric:
    """A number as a parameter takes it. An integer must keep its value."""
    kind = declared_type(annotation) or (numeric.Float32 if annotation is float else None)
    typed = kind(item) if kind else as_numeric(item)
    if not typed.is_integer or type(typed) is type(item):
        return typed
    given = item.value if isinstance(item, Numeric) else item
    if as_numeric(item).is_float or (typed.is_constant and typed.value != given):
        raise DSLRuntimeError(f"argument '{name}' is {item!r}, which is no {kind}")
    if not typed.is_constant:
        apply("assert", typed == item, f"argument '{name}' is {{}}, which is no {kind}", item)
    return typed


class Form(NamedTuple):
    """What is static of an argument."""

    role: str  # "constant", "leaf", "stream", "sequence", "record" or "protocol"
    # A constant; a number's type; a pointer's element and space; a class; for a protocol, a unique
    # object.
    detail: Any = None
    parts: tuple[tuple[Any, "Form"], ...] = ()  # by index or name


_LEAF, _STREAM = Form("leaf"), Form("stream")
_adapters: dict[type, Callable[[Any], object]] = {}


def register_jit_arg_adapter(kind: type) -> Callable[[T], T]:
    """Decorates a class or function whose results stand for arguments of this class."""

    def decorate(adapter: Any) -> Any:
        _adapters[kind] = adapter
        return adapter

    return decorate


def adapted(item: Any) -> Any:
    for base in type(item).__mro__ if _adapters else ():
        if base in _adapters:
            return _adapters[base](item)
    return item


def _scalar(number: Numeric) -> Scalar:
    if not number.is_constant:
        raise DSLRuntimeError(f"a run-time {type(number)} is used outside the trace that made it")
    return Scalar.create(number.value, element_type(type(number)))


adapters.register_adapter(Numeric, _scalar)


def _follows_protocol(item: Any) -> bool:
    """A named tuple is passed field by field even if it does, as TVM-FFI's callers expect."""
    return hasattr(item, "__c_pointers__") and not hasattr(item, "_fields")


def parts_of(item: Any) -> dict[Any, Any] | None:
    """Of an argument that has any, by index or name."""
    if _follows_protocol(item):
        return dict(enumerate(item.__c_pointers__()))
    if isinstance(item, tuple) and hasattr(item, "_fields"):
        return dict(zip(item._fields, item, strict=True))
    if dataclasses.is_dataclass(item):
        fields = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return fields | getattr(item, "__dict__", {})
    if isinstance(item, tuple | list):
        return dict(enumerate(item))
    return item if type(item) is dict else None


def _annotations(item: Any, annotation: Any) -> dict[Any, Any]:
    """Of its parts. Python's own numbers are fixed in a dataclass, and under a protocol."""
    if get_origin(annotation) in (tuple, list) and type(item) in (tuple, list):
        kinds = [kind for kind in get_args(annotation) if kind is not ...]
        return dict(enumerate(kinds * len(item) if len(kinds) == 1 else kinds))
    if dataclasses.is_dataclass(item):
        fields = {field.name: field.type for field in dataclasses.fields(item)}
    else:
        fields = getattr(type(item), "__annotations__", {}) if hasattr(item, "_fields") else {}
        if not hasattr(item, "_fields") or not hasattr(item, "__c_pointers__"):
            return fields
    return {
        name: Constexpr
        if type(value) in (int, float, bool) and not declared_type(fields.get(name))
        else fields.get(name)
        for name, value in (parts_of(item) or {}).items()
    }


def _require_kind(item: object, annotation: Any, name: str) -> None:
    """Checks the annotations that name a tensor, a pointer or a numeric type."""
    is_number = isinstance(item, int | float | Numeric | SymInt | Scalar)
    is_memory = _name_of(annotation) in ("Tensor", "Pointer")
    if (is_memory and is_number) or (declared_type(annotation) and not is_number):
        wanted = declared_type(annotation) or _name_of(annotation)
        raise DSLRuntimeError(f"argument '{name}' has the type {type(item).__name__}, not {wanted}")


def split(item: Any, annotation: Any, name: str, leaves: list[Any]) -> Form:
    """Appends the argument's run-time parts, streams among them, to `leaves`."""
    if item is None or isinstance(item, type | Wrapper) or is_constexpr(annotation):
        return Form("constant", item)
    item = adapted(item)
    kind = type(item)
    if kind.__module__ == "numpy" and not hasattr(kind, "__dlpack__") and hasattr(item, "item"):
        item = numeric.numeric_type(element_type(item.dtype).mlir_type)(item)
    _require_kind(item, annotation, name)
    if kind is int and _name_of(annotation) in _STREAM_CLASSES:  # a stream's handle
        leaves.append(item)
        return _STREAM
    if kind in (int, float, bool) or isinstance(item, Numeric):
        number = typed_number(item, annotation, name)
        leaves.append(_scalar(number))
        return Form("leaf", type(number))
    if isinstance(item, Pointer):
        leaves.append(item)
        return Form("leaf", (element_type(item.element_type).mlir_type, int(item.memspace)))
    if isinstance(item, _native.Value) or hasattr(kind, "__dlpack__") or adapters.has_adapter(kind):
        leaves.append(item)
        return _LEAF
    if is_stream(item):
        leaves.append(item)
        return _STREAM
    if (parts := parts_of(item)) is None:
        return Form("constant", item)
    annotations = _annotations(item, annotation)
    forms = tuple(
        (k, split(p, annotations.get(k), f"{name}.{k}", leaves)) for k, p in parts.items()
    )
    if _follows_protocol(item):
        return Form("protocol", object(), forms)
    return Form(
        "record" if dataclasses.is_dataclass(item) or hasattr(item, "_fields") else "sequence",
        kind,
        forms,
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


def outline(form: Form) -> object:
    """The form without its details."""
    return form.role, *((key, outline(part)) for key, part in form.parts)


def is_fixed(form: Form) -> bool:
    is_passed = form.role in ("leaf", "stream", "protocol")
    return not is_passed and all(is_fixed(part) for _, part in form.parts)


def has_leaves(form: Form) -> bool:
    return form.role == "leaf" or any(has_leaves(part) for _, part in form.parts)


def rebuild(form: Form, item: Any, value: Value | None, streams: list[Stream]) -> Any:
    """What the traced function gets for `item`, whose run-time parts are `value`."""
    if is_fixed(form):
        return item
    if form.role == "stream":
        streams.append(Stream())
        return streams[-1]
    if form.role == "leaf":
        return value and wrap(value)
    item = adapted(item)
    parts = dict(parts_of(item) or {})
    for key, part in form.parts:
        field = apply_raw("at", value, _field_name(key)) if has_leaves(part) else None
        parts[key] = rebuild(part, parts[key], field, streams)
    if form.role == "protocol":
        return item.__new_from_mlir_values__([unwrap(part) for part in parts.values()])
    made = _with_parts(item, parts)
    if not isinstance(made, tuple):
        current().checks.append(functools.partial(_require_unchanged, store_of(made, "")))
    return made


def _require_unchanged(store: Store) -> None:
    if store.changed() is not None:
        kind = type(store.owner).__name__
        raise DSLRuntimeError(f"a host function cannot change its caller's {kind}: it gets a copy")


def _with_parts(item: Any, parts: dict[Any, Any]) -> Any:
    if isinstance(item, tuple | list):
        return getattr(type(item), "_make", type(item))(parts.values())
    if isinstance(item, dict):
        return parts
    record = copy.copy(item)
    for key, part in parts.items():
        object.__setattr__(record, key, part)
    return record
