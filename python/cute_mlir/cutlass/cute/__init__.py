"""Layouts, tensors, copies and MMAs, and the decorators that trace functions of them."""

from ...elements import AddressSpace
from ...tracing.jit import compile, jit, kernel
from ...tracing.library import Library
from ...tracing.numeric import (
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
    Uint8,
    Uint16,
    Uint32,
    Uint64,
)
from ...tracing.options import (
    EnableAssertions,
    EnableTVMFFI,
    GenerateLineInfo,
    GPUArch,
    KeepCUBIN,
    KeepPTX,
    OptLevel,
)
from .._lazy import modules_on_demand
from ..runtime import SymInt, sym_int, sym_int32, sym_int64
from . import arch, math, runtime
from .algebra import *
from .copies import *
from .division import FastDivmodDivisor, fast_divmod_create_divisor
from .layout import *
from .math import (
    absf,
    acos,
    asin,
    atan,
    atan2,
    ceil,
    copysign,
    cos,
    erf,
    exp,
    exp2,
    floor,
    log,
    log2,
    log10,
    rsqrt,
    sin,
    sqrt,
    tan,
    tanh,
)
from .mma import *
from .pointer import Pointer, make_ptr, recast_ptr
from .printing import print_tensor, printf
from .ssa import (
    ReductionOp,
    TensorSSA,
    all_,
    any_,
    empty_like,
    full,
    full_like,
    ones_like,
    where,
    zeros_like,
)
from .structs import struct, union
from .tensor import *
from .tuples import *
from .typing import Coord, Int, IntTuple, Shape, Stride, Tile, Tiler, XTuple

__getattr__ = modules_on_demand(__name__, "experimental", "nvgpu", "testing")
