"""Compiles CuTe kernels, and calls them on arrays.

import cute_mlir as cute

add = cute.compile("add.mlir", a, b, c)
add(a, b, c)
"""

from typing import TYPE_CHECKING

from . import _native
from ._native import device_count, type_of
from .adapters import Constexpr, register_adapter
from .devices import current_stream, default_stream, synchronize
from .elements import (
    AddressSpace,
    BFloat16,
    Boolean,
    ElementType,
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
    Scalar,
    Uint4,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
)
from .functions import CompileWarning, Function, Kernel, Parameter, compile, load
from .launcher import install_as_cutlass
from .ptx import PtxKernel, PtxParameter, TensorMap, load_ptx
from .tensors import (
    Pointer,
    SymInt,
    Tensor,
    from_dlpack,
    make_fake_compact_tensor,
    make_fake_tensor,
    make_ptr,
    sym_int32,
    sym_int64,
)

if TYPE_CHECKING:
    from .paths import KERNELS, PREFIX
else:
    from .paths import __getattr__ as __getattr__

__version__ = _native.version

__all__ = [
    "KERNELS",
    "PREFIX",
    "AddressSpace",
    "BFloat16",
    "Boolean",
    "CompileWarning",
    "Constexpr",
    "ElementType",
    "Float4E2M1FN",
    "Float8E4M3FN",
    "Float8E5M2",
    "Float8E8M0FNU",
    "Float16",
    "Float32",
    "Float64",
    "Function",
    "Int4",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "Kernel",
    "Parameter",
    "Pointer",
    "PtxKernel",
    "PtxParameter",
    "Scalar",
    "SymInt",
    "Tensor",
    "TensorMap",
    "Uint4",
    "Uint8",
    "Uint16",
    "Uint32",
    "Uint64",
    "compile",
    "current_stream",
    "default_stream",
    "device_count",
    "from_dlpack",
    "install_as_cutlass",
    "load",
    "load_ptx",
    "make_fake_compact_tensor",
    "make_fake_tensor",
    "make_ptr",
    "register_adapter",
    "sym_int32",
    "sym_int64",
    "synchronize",
    "type_of",
]
