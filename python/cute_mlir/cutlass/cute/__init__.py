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
