"""The core of cute_mlir.cutlass, which runs Python functions to drive the builder.

The rest of that package needs only the names here. See docs/architecture.md.
"""

from .arithmetic import promote
from .errors import DSLRuntimeError
from .numeric import Numeric, as_numeric, numeric_type
from .operations import Wrapper, apply, apply_raw, literal, register, unwrap, wrap
from .trace import in_kernel, is_tracing
from .values import Type, Value

__all__ = [
    "DSLRuntimeError",
    "Numeric",
    "Type",
    "Value",
    "Wrapper",
    "apply",
    "apply_raw",
    "as_numeric",
    "in_kernel",
    "is_tracing",
    "literal",
    "numeric_type",
    "promote",
    "register",
    "unwrap",
    "wrap",
]
