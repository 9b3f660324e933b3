"""How objects become arguments.

The extension itself takes None, bool, int, float, str, tuple, dict (a struct), DLPack capsules and
its own Values. For any other class it asks here once, and remembers the route.
"""

import dataclasses
import operator
import re
import sys
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar

from . import _native
from .devices import current_stream, flush_output, run_error, stream_handle
from .dlpack import exchange_api, export
from .elements import ElementType, Scalar, element_type
from .excerpts import with_excerpts
from .tensors import Tensor, from_dlpack, is_torch_fake, make_fake_tensor, sym_int64

# The extension uses all of these but Constexpr and register_adapter.
__all__ = [
    "Constexpr",
    "current_stream",
    "export",
    "find_route",
    "flush_output",
    "register_adapter",
    "routes",
    "run_error",
    "stream_handle",
    "with_excerpts",
]

T = TypeVar("T")
_CONSTANT = "cute_mlir.Constexpr"
# Marks a field of a struct as fixed at compile time: `threads: Constexpr[int]`.
Constexpr: TypeAlias = Annotated[T, _CONSTANT]

# Takes the object and the call's stream, and gives something simpler.
Simplify: TypeAlias = Callable[[Any, int | None], object]

# Or a route is the address of a DLPackExchangeAPI, and perhaps a test for the tensors that it would
# describe wrongly.
Route: TypeAlias = Simplify | tuple[int, Callable[[Any], bool] | None]

routes: dict[type, Route] = {}
_MOST_ROUTES = 1024  # so that classes made at run time do not pile up
_adapters: dict[type, Callable[[Any], object]] = {}


def register_adapter(kind: type, adapter: Callable[[Any], object] | None = None) -> Any:
    """Lets instances of a class be arguments: `adapter(instance)` stands for each.

    Without an adapter this is a decorator.
    """
    if adapter is None:
        return lambda function: register_adapter(kind, function)
    if kind in (type(None), bool, int, float, str, tuple, dict) or issubclass(kind, _native.Value):
        raise ValueError(f"{kind.__name__} has a meaning of its own, and takes no adapter")
    _adapters[kind] = adapter
    routes.clear()
    return adapter


def has_adapter(kind: type) -> bool:
    return any(base in _adapters for base in kind.__mro__)


def is_constant(annotation: Any) -> bool:
    text = getattr(annotation, "__forward_arg__", annotation)
    if isinstance(text, str):
        return re.match(r"(\w+\.)*Constexpr\b", text) is not None
    return _CONSTANT in getattr(annotation, "__metadata__", ())


def _constant(value: Any) -> object:
    """Anything but a number is fixed anyway."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, int | float):
        return Scalar.create(value if isinstance(value, bool) else value + 0, None)
    return value


def _struct_route(annotations: dict[str, Any]) -> Simplify:
    fields = [(name, is_constant(annotation)) for name, annotation in annotations.items()]
    return lambda struct, _: {
        name: _constant(getattr(struct, name)) if fixed else getattr(struct, name)
        for name, fixed in fields
    }


def _bare_fake(array: Any, _: int | None) -> Tensor:
    tensor = from_dlpack(array)
    try:
        return tensor.mark_layout_dynamic()
    except ValueError:  # no mode leads
        shape = [sym_int64() for _ in tensor.shape]
        stride = [0 if step == 0 else sym_int64() for step in tensor.stride]
        return make_fake_tensor(tensor.element_type, shape, stride, memspace=tensor.memspace)


def _is_a(kind: type, module: str, name: str) -> bool:
    """Whether it derives from a class of a module that may not be loaded."""
    return issubclass(kind, getattr(sys.modules.get(module), name, ()))


def _new_route(kind: type) -> Route:
    for base in kind.__mro__:
        if adapter := _adapters.get(base):
            return lambda value, _: adapter(value)
    if is_torch_fake(kind):
        return _bare_fake
    if (
        kind in (ElementType, type)
        or _is_a(kind, "numpy", "dtype")
        or _is_a(kind, "torch", "dtype")
    ):
        return lambda dtype, _: element_type(dtype).mlir_type
    if _is_a(kind, "numpy", "int64") or _is_a(kind, "numpy", "bool_"):
        return lambda number, _: number.item()
    if _is_a(kind, "numpy", "generic"):
        return lambda number, _: element_type(number.dtype)(number.item())
    if hasattr(kind, "__dlpack__"):
        api = exchange_api(kind)
        return (api, getattr(kind, "is_neg", None)) if api else export
    if dataclasses.is_dataclass(kind):
        if not kind.__dataclass_params__.frozen:  # type: ignore[attr-defined]
            raise ValueError(f"the dataclass {kind.__name__} must be frozen to be a struct")
        return _struct_route({field.name: field.type for field in dataclasses.fields(kind)})
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return _struct_route({name: kind.__annotations__.get(name) for name in kind._fields})
    if issubclass(kind, tuple | list):
        return lambda items, _: tuple(items)
    if hasattr(kind, "__index__"):
        return lambda number, _: int(operator.index(number))
    raise ValueError(f"a {kind.__name__} cannot be an argument; register_adapter can make it one")


def find_route(kind: type) -> Route:
    if len(routes) >= _MOST_ROUTES:
        routes.clear()
    route = routes[kind] = _new_route(kind)
    return route


_native.set_helpers(sys.modules[__name__])
