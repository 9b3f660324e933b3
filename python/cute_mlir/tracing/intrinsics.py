"""Python's built-in functions and operators, for traced code, whose numbers may not be known."""

import builtins
import enum
import functools
import sys
from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any

from . import arithmetic
from .branches import truth
from .errors import DSLRuntimeError
from .loops import Range
from .merges import require_bound
from .numeric import Boolean, Float32, Int32, Int64, Numeric
from .operations import Wrapper, apply, number_of
from .reach import Reach
from .stores import MISSING
from .trace import current, refusal
from .values import Value


def is_dynamic(item: object) -> bool:
    """Whether it is a run-time value, or a tuple or list with one."""
    if isinstance(item, tuple | list):
        return any(map(is_dynamic, item))
    value = item.value if isinstance(item, Numeric | Wrapper) else item
    return isinstance(value, Value) and not value.type.is_static


def const_expr(item: Any) -> Any:
    """The item, which must be known at compile time."""
    if isinstance(item, Numeric | Value) and is_dynamic(item):
        raise DSLRuntimeError("const_expr needs a constant, but this is known only at run time")
    return item.value if isinstance(item, Numeric) else item


def negate(item: object) -> Any:
    condition = truth(item)
    return not condition if isinstance(condition, bool) else ~condition


def holds(item: object, message: str) -> bool:
    """For `assert`. A run-time condition becomes a run-time check."""
    condition = truth(item)
    if not isinstance(condition, bool):
        apply("assert", condition, message.replace("{", "(").replace("}", ")"))
    return condition is not False


def check_caught() -> None:
    """Begins each `except`. Whether a variable is bound may be known only at run time."""
    error = sys.exception()
    if isinstance(error, NameError) and (reason := current().why_unbound(error)):
        raise refusal(reason) from None


def known_subject(item: object) -> object:
    """For a `match` that asks for True or False, which it does by identity."""
    if is_dynamic(item):
        raise refusal("'match' cannot ask for True or False at run time; 'if' can")
    return item


def _decide(items: Iterable[object], deciding: bool) -> Any:
    result: Any = not deciding
    for item in items:
        condition = truth(item)
        if condition is deciding:
            return deciding
        if not isinstance(condition, bool):
            result = result | condition if deciding else result & condition
    return result


def _decide_lazily(items: Iterable[object], deciding: bool) -> Any:
    """For `any` and `all`. What a generator computes after a run-time item is in a branch."""
    if not isinstance(items, GeneratorType):
        return _decide(items, deciding)
    for item in items:
        condition = truth(item)
        if condition is deciding:
            return deciding
        if not isinstance(condition, bool):
            return _decide_rest(condition, items, deciding)
    return not deciding


def _decide_rest(condition: Boolean, rest: Any, deciding: bool) -> Any:
    trace, reach = current(), Reach()
    for name, item in rest.gi_frame.f_locals.items():
        reach.add(item if name.isidentifier() else None, name)  # not its own iterator
    reach.add_code(rest.gi_code, rest.gi_frame.f_globals)
    stores = reach.watch()
    trace.call(trace.builder.begin_if, number_of(trace, ~condition if deciding else condition))
    trace.open_region("the generator")
    result = number_of(trace, _decide_lazily(rest, deciding))
    trace.close_region()
    if any(store.changed() is not None for store in stores):
        raise refusal("a generator that 'any' or 'all' may stop cannot change anything")
    [result] = trace.call(trace.builder.end_if, (result,), (number_of(trace, deciding),), None)
    return truth(trace.value(result))


def is_(a: object, b: object) -> Any:
    """A Boolean stands for True or False, but a copy not for the object that a path has chosen."""
    if {type(a), type(b)} in ({Boolean}, {Boolean, bool}):
        return truth(a == b)
    for number, member in (a, b), (b, a):  # a member that was chosen at run time is its number
        if isinstance(number, Int32) and is_dynamic(number) and isinstance(member, enum.IntEnum):
            return number == member
    copies = current().copies
    if a is not b and type(a) is type(b) and (id(a) in copies or id(b) in copies):
        raise refusal("'is' cannot tell which object was chosen at run time")
    return a is b


def is_not(a: object, b: object) -> Any:
    return negate(is_(a, b))


def _are_sequences(a: object, b: object) -> bool:
    return any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))


def equal(a: Any, b: Any) -> Any:
    if _are_sequences(a, b) and (is_dynamic(a) or is_dynamic(b)):
        return len(a) == len(b) and _decide(map(equal, a, b), False)
    return a == b


def unequal(a: Any, b: Any) -> Any:
    return negate(equal(a, b)) if _are_sequences(a, b) else a != b


def is_in(item: Any, items: Any) -> Any:
    is_plain = isinstance(items, tuple | list | set | frozenset | dict | range)
    if is_plain and (is_dynamic(item) or is_dynamic(items)):
        return _decide((equal(item, other) for other in items), True)
    return item in items


def is_not_in(item: Any, items: Any) -> Any:
    return negate(is_in(item, items))


def _extreme(builtin: Callable[..., Any], of_two: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def pick(a: Any, b: Any) -> Any:
        """Python keeps the first unless the second beats it, which decides for a NaN."""
        if not isinstance(a, Numeric) and not isinstance(b, Numeric):
            return builtin(a, b)
        if arithmetic.promote(a, b).is_integer:
            return of_two(a, b)
        return arithmetic.select(b < a if builtin is min else b > a, b, a)

    def extreme(*items: Any, **options: Any) -> Any:
        if options or not items:
            return builtin(*items, **options)
        items = tuple(items[0]) if len(items) == 1 else items
        return functools.reduce(pick, items) if items else builtin(items)

    return extreme


def _int(*arguments: Any, **options: Any) -> Any:
    number = arguments[0] if len(arguments) == 1 else None
    if not isinstance(number, Numeric) or number.is_constant:
        return int(*arguments, **options)
    if number.is_integer and number.width >= 32:
        return number
    return Int64(number) if number.width == 64 else Int32(number)


def _float(number: Any = 0.0) -> Any:
    if not isinstance(number, Numeric) or number.is_constant:
        return float(number)
    return number if number.is_float and number.width >= 32 else Float32(number)


def _hasattr(item: object, name: str) -> bool:
    return require_bound(getattr(item, name, MISSING)) is not MISSING


def _print(*items: object, **options: Any) -> None:
    """A loop's body may be traced again, but prints once."""
    if not current().is_quiet:
        print(*items, **options)


_REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "all": lambda items: _decide_lazily(items, False),
    "any": lambda items: _decide_lazily(items, True),
    "bool": truth,
    "float": _float,
    "hasattr": _hasattr,
    "int": _int,
    "max": _extreme(max, arithmetic.maximum),
    "min": _extreme(min, arithmetic.minimum),
    "print": _print,
    "range": lambda *bounds: Range(*bounds) if is_dynamic(bounds) else range(*bounds),
}
REPLACED = frozenset(_REPLACEMENTS)


def loop_range(function: object) -> object:
    """What `for ... in range(...)` calls."""
    return Range if function is range else function


def replacement(name: str, function: object) -> object:
    """What to call for a name that is a built-in's, unless the program has rebound it."""
    return _REPLACEMENTS[name] if function is getattr(builtins, name) else function
