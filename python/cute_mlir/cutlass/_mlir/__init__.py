"""The few names of MLIR's own bindings that programs use, written over the builder."""

from . import dialects, ir
