"""Timing, tuning and converting, for the tests and benchmarks of kernels."""

from .assertions import assert_
from .conversion import convert
from .timing import JitArguments, benchmark, get_workspace_count
from .tuning import CantImplementError, autotune_jit, tune

__all__ = [
    "CantImplementError",
    "JitArguments",
    "assert_",
    "autotune_jit",
    "benchmark",
    "convert",
    "get_workspace_count",
    "tune",
]
