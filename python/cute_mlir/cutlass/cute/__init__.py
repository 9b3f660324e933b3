"""Layouts, tensors, copies and MMAs, and the decorators that trace functions of them."""

from ...tracing.jit import compile, jit, kernel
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
from . import runtime

__getattr__ = modules_on_demand(__name__, "testing")
