"""What the modules of this package share: the keywords `loc` and `ip`, and refusals."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

from ..tracing import DSLRuntimeError
from ..tracing.errors import user_traceback

F = TypeVar("F", bound=Callable[..., Any])


def api(function: F) -> F:
    """Lets a function take `loc` and `ip`. An op always goes at the end, at the user's line."""

    @functools.wraps(function)
    def call(*args: object, loc: object = None, ip: object = None, **named: object) -> object:
        try:
            return function(*args, **named)
        except Exception as error:
            error.__traceback__ = user_traceback(error.__traceback__)
            raise

    return cast(F, call)


def unsupported(what: str) -> NoReturn:
    raise DSLRuntimeError(f"cute-mlir does not support {what}")
