"""What programs import to define ops of their own."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeVar

from ..devices import CudaError as DSLCudaRuntimeError  # noqa: F401
from ..tracing import DSLRuntimeError, Value
from ..tracing.arguments import Constexpr as Constexpr
from ..tracing.arithmetic import maximum as max  # noqa: F401
from ..tracing.arithmetic import minimum as min  # noqa: F401
from ..tracing.arithmetic import select
from ..tracing.intrinsics import const_expr as const_expr
from ..tracing.numeric import *  # noqa: F403
from ..tracing.numeric import Boolean
from ._generators import if_generate as if_generate
from ._generators import while_generate as while_generate
from ._generators import yield_out as yield_out
from ._lazy import modules_on_demand
from ._mlir.ir import T as T
from ._support import api

__getattr__ = modules_on_demand(__name__)

F = TypeVar("F", bound=Callable[..., object])


def dsl_user_op(function: F) -> F:
    """Every op already has the place of its call, so `loc` and `ip` stay None."""
    return function


def dynamic_expr(condition: Any) -> Any:
    """A condition is tested at run time whenever only the run knows it."""
    return condition


# ---- Logic that evaluates all its operands, and so needs no branch

select_ = api(select)


@api
def not_(a: Any) -> Any:
    return not a if isinstance(a, int | float) else ~Boolean(a)


@api
def and_(*operands: Any) -> Any:
    return reduce(lambda a, b: select(a, b, a), operands)


@api
def or_(*operands: Any) -> Any:
    return reduce(lambda a, b: select(a, a, b), operands)


# ---- Taking objects apart, for those that implement the same protocol


def extract_mlir_values(item: Any) -> list[Any]:
    if isinstance(item, tuple | list):
        return [value for part in item for value in extract_mlir_values(part)]
    if isinstance(item, Value):
        return [item]
    is_static = isinstance(item, type) or not hasattr(item, "__extract_mlir_values__")
    return [] if is_static else list(item.__extract_mlir_values__())


def new_from_mlir_values(item: Any, values: Sequence[Any]) -> Any:
    """An object like `item`, whose run-time parts are `values`."""
    count = len(extract_mlir_values(item))
    if count != len(values):
        raise DSLRuntimeError(f"{item!r} has {count} values, but got {len(values)}")
    return _rebuild(item, iter(values))


def _rebuild(item: Any, values: Iterator[Any]) -> Any:
    if isinstance(item, tuple | list):
        return getattr(item, "_make", type(item))([_rebuild(part, values) for part in item])
    own = [next(values) for _ in extract_mlir_values(item)]
    if isinstance(item, Value):
        return own[0]
    return item.__new_from_mlir_values__(own) if own else item
