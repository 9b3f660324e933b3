"""What the modules of this package share: the keywords `loc` and `ip`, and refusals."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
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


class _Missing(type):
    def __call__(cls, /, *args: object, **named: object) -> NoReturn:
        unsupported(f"'{cls.__qualname__}'")

    def __getattr__(cls, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        setattr(cls, name, missing(f"{cls.__qualname__}.{name}"))
        return getattr(cls, name)


def missing(name: str) -> Any:
    """A name that programs import, subclass or annotate with. It raises when it is called."""
    return _Missing(name, (), {})


def missing_names(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module whose other names are all missing."""
    names = missing(module.removeprefix("cute_mlir."))
    return lambda name: getattr(names, name)


def missing_module(name: str, **members: object) -> ModuleType:
    """Such a module, which can be imported from now on."""
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[], __getattr__=missing_names(name))
    return module
