"""Functions of numbers and of TensorSSAs.

`fastmath=True` allows the GPU's approximate instructions, for the functions that have one. An
operand of theirs that was written as `a * b + c`, or with `-`, is then rounded only once.
"""

import math as _math
from collections.abc import Callable
from typing import Any

from ...tracing import DSLRuntimeError
from ...tracing.numeric import Float32, Numeric
from .._lazy import modules_on_demand
from .._support import api
from .ssa import TensorSSA, common_type, elementwise

__getattr__ = modules_on_demand(__name__)

_HAVE_FAST_FORMS = [
    "cos",
    "div",
    "erf",
    "exp",
    "exp2",
    "log",
    "log2",
    "pow",
    "rcp",
    "rsqrt",
    "sin",
    "sqrt",
    "tanh",
]


def _terms(x: Any, *ops: str) -> tuple[Any, ...]:
    """The op and its operands, if one of `ops` made `x`."""
    terms = getattr(getattr(x, "value", None), "terms", ())
    return terms if terms and terms[0] in ops else ()


def _contracted(x: Any) -> Any:
    """The sum again, as one fma. LLVM removes the first, unless something else uses it."""
    match _terms(x, "add", "sub"):
        case op, left, c if product := _terms(left, "mul"):
            return elementwise("fma", *product[1:], c if op == "add" else -c)
        case op, c, right if product := _terms(right, "mul"):
            return elementwise("fma", product[1] if op == "add" else -product[1], product[2], c)
    return x


def _function(op: str, arity: int = 1, takes_integers: bool = False) -> Callable[..., Any]:
    def function(
        *operands: Any, fastmath: bool = False, approx: bool = False, ftz: bool = False
    ) -> Any:
        fastmath |= approx
        if len(operands) != arity:
            raise TypeError(f"{op} takes {arity} operands, but got {len(operands)}")
        if not all(isinstance(x, TensorSSA | Numeric | int | float) for x in operands):
            kinds = ", ".join(type(x).__name__ for x in operands)
            raise DSLRuntimeError(f"{op} takes numbers and TensorSSAs, but got {kinds}")
        kind = common_type(*operands)
        kind = kind if kind.is_float or takes_integers else Float32
        fast: Any = {"fast": True} if fastmath and op in _HAVE_FAST_FORMS else {}
        operands = tuple(map(_contracted, operands)) if fast else operands
        return elementwise(op, *operands, kind=kind, **fast)

    function.__name__ = function.__qualname__ = op
    return api(function)


ceil = _function("ceil")
cos = _function("cos")
erf = _function("erf")
exp = _function("exp")
exp2 = _function("exp2")
expm1 = _function("expm1")
floor = _function("floor")
log = _function("log")
log1p = _function("log1p")
log2 = _function("log2")
rcp = _function("rcp")
roundeven = _function("round")
rsqrt = _function("rsqrt")
sin = _function("sin")
sqrt = _function("sqrt")
tan = _function("tan")
tanh = _function("tanh")
trunc = _function("trunc")

atan2 = _function("atan2", 2)
copysign = _function("copysign", 2)
div = _function("div", 2)
pow = _function("pow", 2)
fma = _function("fma", 3)

abs = absf = _function("abs", takes_integers=True)
max = _function("max", 2, takes_integers=True)
min = _function("min", 2, takes_integers=True)


@api
def log10(a: Any, fastmath: bool = False) -> Any:
    logarithm = log2(a, fastmath=fastmath)
    return logarithm * logarithm.dtype(_math.log10(2))


@api
def atan(a: Any, fastmath: bool = False) -> Any:
    return atan2(a, 1)


def _other_side(a: Any) -> Any:
    """Of a right triangle whose longest side is 1."""
    return sqrt((1 - a) * (1 + a))


@api
def asin(a: Any, fastmath: bool = False) -> Any:
    return atan2(a, _other_side(a))


@api
def acos(a: Any, fastmath: bool = False) -> Any:
    return atan2(_other_side(a), a)
