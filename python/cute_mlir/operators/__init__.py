"""Give it tensors, and get the library's kernels for their GEMM or attention, best first.

args = ops.GemmArguments(a, b, d, np.float32)
ops.get_operators(args)[0].run(args)
"""

from .arguments import GemmArguments, GroupedGemmArguments
from .attending import AttentionArguments, Gradients, ScoreFunction
from .catalogue import (
    Catalogue,
    Operator,
    Program,
    device_or_env_supports,
    device_or_env_target_sm,
)
from .epilogue import Epilogue
from .int4 import Int4Weights, pack_int4
from .metadata import Design, Metadata, Operand, Variant

# The catalogue behind the functions of this module.
default_catalogue = Catalogue()

add_kernel = default_catalogue.add_kernel
attention = default_catalogue.attention
attention_backward = default_catalogue.attention_backward
attention_paged = default_catalogue.attention_paged
attention_varlen = default_catalogue.attention_varlen
attention_varlen_backward = default_catalogue.attention_varlen_backward
autotune = default_catalogue.autotune
explain = default_catalogue.explain
gemm = default_catalogue.gemm
gemm_int4 = default_catalogue.gemm_int4
get_operators = default_catalogue.get_operators
grouped_gemm = default_catalogue.grouped_gemm
precompile = default_catalogue.precompile
variants = default_catalogue.variants

__all__ = [
    "AttentionArguments",
    "Catalogue",
    "Design",
    "Epilogue",
    "GemmArguments",
    "Gradients",
    "GroupedGemmArguments",
    "Int4Weights",
    "Metadata",
    "Operand",
    "Operator",
    "Program",
    "ScoreFunction",
    "Variant",
    "add_kernel",
    "attention",
    "attention_backward",
    "attention_paged",
    "attention_varlen",
    "attention_varlen_backward",
    "autotune",
    "default_catalogue",
    "device_or_env_supports",
    "device_or_env_target_sm",
    "explain",
    "gemm",
    "gemm_int4",
    "get_operators",
    "grouped_gemm",
    "pack_int4",
    "precompile",
    "variants",
]
