"""What programs import to define ops of their own."""

from collections.abc import Callable
from typing import TypeVar

from ..tracing.arithmetic import maximum as max  # noqa: F401
from ..tracing.arithmetic import minimum as min  # noqa: F401
from ..tracing.intrinsics import const_expr as const_expr
from ..tracing.numeric import *  # noqa: F403
from ._lazy import modules_on_demand
from ._mlir.ir import T as T

__getattr__ = modules_on_demand(__name__)

F = TypeVar("F", bound=Callable[..., object])


def dsl_user_op(function: F) -> F:
    """Every op already has the place of its call, so `loc` and `ip` stay None."""
    return function
