"""The ops of MLIR's dialects that programs use. Each is written as ops of ours."""

from ..._lazy import modules_on_demand
from ..._support import missing
from . import llvm

cute, cute_nvgpu = missing("_mlir.dialects.cute"), missing("_mlir.dialects.cute_nvgpu")

__getattr__ = modules_on_demand(__name__, "arith", "math", "nvvm", "vector")
