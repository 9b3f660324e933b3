"""Give it tensors, and get the library's kernels that can multiply them, best first.

args = ops.GemmArguments(a, b, d, np.float32)
ops.get_operators(args)[0].run(args)
"""

from .arguments import GemmArguments
from .catalogue import (
    Catalogue,
    Operator,
    Program,
    device_or_env_supports,
    device_or_env_target_sm,
)
from .epilogue import Epilogue
from .metadata import Design, Metadata, Operand, Variant

# The catalogue behind the functions of this module.
default_catalogue = Catalogue()

add_kernel = default_catalogue.add_kernel
autotune = default_catalogue.autotune
explain = default_catalogue.explain
gemm = default_catalogue.gemm
get_operators = default_catalogue.get_operators
variants = default_catalogue.variants

__all__ = [
    "Catalogue",
    "Design",
    "Epilogue",
    "GemmArguments",
    "Metadata",
    "Operand",
    "Operator",
    "Program",
    "Variant",
    "add_kernel",
    "autotune",
    "default_catalogue",
    "device_or_env_supports",
    "device_or_env_target_sm",
    "explain",
    "gemm",
    "get_operators",
    "variants",
]
