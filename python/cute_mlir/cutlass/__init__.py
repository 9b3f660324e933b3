"""Kernels in Python, with the names of NVIDIA's CuTe DSL. This project is not NVIDIA's."""

from .. import _native
from ..elements import AddressSpace
from ..tracing.arguments import Constexpr, register_jit_arg_adapter
from ..tracing.arithmetic import maximum as max
from ..tracing.arithmetic import minimum as min
from ..tracing.errors import DSLRuntimeError
from ..tracing.intrinsics import const_expr
from ..tracing.loops import Range as range
from ..tracing.loops import range_constexpr
from ..tracing.numeric import (
    BFloat16,
    Boolean,
    Float,
    Float4E2M1FN,
    Float8E4M3FN,
    Float8E5M2,
    Float8E8M0FNU,
    Float16,
    Float32,
    Float64,
    Int4,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    Numeric,
    Uint4,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
)
from . import _private, cute
from ._array import Array, inttoptr
from ._lazy import modules_on_demand
from .cute import Layout, Pointer
from .cute import TensorSSA as Vector
from .cutlass_dsl import (
    and_,
    dsl_user_op,
    dynamic_expr,
    extract_mlir_values,
    if_generate,
    new_from_mlir_values,
    not_,
    or_,
    select_,
    while_generate,
    yield_out,
)
from .dtypes import Float6E2M3FN, Float6E3M2FN, Float8E4M3, TFloat32, dtype

_private.install()

# Programs compare this with the releases of the DSL. Ours follows, since their caches go by it.
__version__ = f"4.4.0+cute.mlir.{_native.version}"

__getattr__ = modules_on_demand(
    __name__,
    "cuda",
    "experimental",
    "operators",
    "pipeline",
    "runtime",
    "testing",
    "torch",
    "utils",
)
