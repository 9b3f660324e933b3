"""Instructions on single numbers."""

from typing import Any

from ....tracing import apply, as_numeric
from ....tracing.numeric import Float32, Int32
from ..._support import api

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
