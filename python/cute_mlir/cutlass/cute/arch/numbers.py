"""Instructions on single numbers."""

from collections.abc import Callable
from typing import Any

from ....tracing import apply, as_numeric, numeric_type, promote
from ....tracing.numeric import Float32, Int32
from ..._support import api, unsupported

_PURE = (1,)


def _instruction(text: str, kind: Any, *operands: Any) -> Any:
    return apply("ptx", text, kind, *(kind(x).ir_value() for x in operands), parameters=_PURE)


@api
def fmax(a: Any, b: Any, *, nan: bool = False) -> Any:
    """In Float32. Unless `nan` is set, a NaN gives way to a number."""
    return _instruction(f"max{'.NaN' * nan}.f32 $0, $1, $2;", Float32, a, b)


@api
def fmin(a: Any, b: Any, *, nan: bool = False) -> Any:
    return _instruction(f"min{'.NaN' * nan}.f32 $0, $1, $2;", Float32, a, b)


@api
def rcp_approx(a: Any) -> Any:
    return apply("rcp", Float32(a), fast=True)


@api
def exp2(a: Any) -> Any:
    return apply("exp2", Float32(a), fast=True)


@api
def popc(value: Any) -> Any:
    return apply("popcount", as_numeric(value).ir_value())


@api
def clz(value: Any) -> Any:
    return apply("leading_zeros", as_numeric(value).ir_value())


@api
def prmt(src: Any, src_reg_shifted: Any, prmt_indices: Any) -> Any:
    return _instruction("prmt.b32 $0, $1, $2, $3;", Int32, src, src_reg_shifted, prmt_indices)


@api
def lop3(a: Any, b: Any, c: Any, lut: int) -> Any:
    """`lut` is the function's value for 0xF0, 0xCC and 0xAA."""
    return _instruction(f"lop3.b32 $0, $1, $2, $3, {lut};", type(as_numeric(a)), a, b, c)


@api
def mul_wide(a: Any, b: Any) -> Any:
    """The whole product of integers of 16 or 32 bits."""
    kind = promote(a, b)
    if kind.is_float or kind.width not in (16, 32):
        unsupported(f"a wide product of {kind}")
    wide = numeric_type(f"{'i' if kind.signed else 'ui'}{2 * kind.width}")
    return wide(kind(a)) * wide(kind(b))


@api
def mul_hi(a: Any, b: Any) -> Any:
    """Its upper half."""
    kind = promote(a, b)
    return kind(mul_wide(a, b) >> kind.width)


def _packed(op: str) -> Callable[..., Any]:
    def packed(*pairs: Any, rnd: str = "rn", ftz: bool = False) -> tuple[Any, ...]:
        """On pairs of Float32, as two instructions."""
        operands = ", ".join(f"${i}" for i in range(len(pairs) + 1))
        text = f"{op}.{rnd}{'.ftz' * ftz}.f32 {operands};"
        return tuple(_instruction(text, Float32, *lane) for lane in zip(*pairs, strict=True))

    return api(packed)


add_packed_f32x2, sub_packed_f32x2 = _packed("add"), _packed("sub")
mul_packed_f32x2, fma_packed_f32x2 = _packed("mul"), _packed("fma")
