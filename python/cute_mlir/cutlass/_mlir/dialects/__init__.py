"""The ops of MLIR's dialects that programs use. Each is written as ops of ours."""

from ..._lazy import modules_on_demand
from ..._support import missing_module
from . import llvm

cute = missing_module(f"{__name__}.cute")
cute_nvgpu = missing_module(f"{__name__}.cute_nvgpu")

__getattr__ = modules_on_demand(__name__, "arith", "math", "nvvm", "vector")
