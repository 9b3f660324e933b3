"""Timing, tuning and converting, for the tests and benchmarks of kernels."""

from .assertions import assert_
from .conversion import convert
from .options import add_tensor_init_args, validate_tensor_init_args
from .timing import JitArguments, benchmark, get_workspace_count
from .tuning import CantImplementError, autotune_jit, tune

__all__ = [
    "CantImplementError",
    "JitArguments",
    "add_tensor_init_args",
    "assert_",
    "autotune_jit",
    "benchmark",
    "convert",
    "get_workspace_count",
    "tune",
    "validate_tensor_init_args",
]
