"""The DSL's private names that programs import, learned from those programs alone.

`install` makes a module of each row of a table, so that none of them needs a file.
"""

import sys
from types import ModuleType
from typing import Any

from ...devices import CudaError
from ...tracing import Type, Value, numeric, wrap
from ...tracing.compiled import TracedFunction
from .. import cutlass_dsl
from .._lazy import modules_on_demand
from .._mlir import ir
from .._mlir.dialects import llvm
from .._support import missing
from ..cute import algebra, copies, layout, mma, pointer, ssa, tensor, tuples
from ..cute import math as cute_math
from ..cute import typing as cute_typing
from . import patches, tma
from .target import CUDA_VERSION, Arch, BaseDSL, target_version

_ROOT = __name__.rpartition(".")[0]


def _public(*modules: ModuleType) -> dict[str, object]:
    return {k: v for module in modules for k, v in vars(module).items() if k[0] != "_"}


def _modules() -> dict[str, dict[str, object]]:
    protocol = {"get_c_pointers": get_c_pointers, "get_mlir_types": get_mlir_types}
    return {
        "base_dsl": {"BaseDSL": BaseDSL, "Arch": Arch},
        "base_dsl.arch": {"Arch": Arch},
        "base_dsl.dsl": {"BaseDSL": BaseDSL},
        "base_dsl.enums": {"Arch": Arch},
        "base_dsl.runtime.cuda": {
            "checkCudaErrors": check_reply,
            "load_cubin_module_data": missing("load_cubin_module_data"),
        },
        "base_dsl.tvm_ffi_builder.spec": {"ConstNone": patches.ConstNone},
        "base_dsl.typing": _public(numeric) | protocol | {"Vector": ssa.TensorSSA},
        "_mlir._mlir_libs._cutlass_ir._mlir.ir": _public(ir),
        "_mlir.extras.types": vars(ir.T),
        "_mlir_helpers.arith": {"bitcast": lambda src, res, **_: llvm.bitcast(res, src)},
        "_mlir_helpers.math": _public(cute_math),
        "cute.atom": _public(copies, mma),
        "cute.core": _public(algebra, layout, pointer, tuples)
        | {"_ComposedLayout": layout.ComposedLayout},
    }


def get_c_pointers(item: object) -> list[object]:
    """What a call passes for an argument. Here that is the argument itself."""
    return [item]


def get_mlir_types(item: object) -> list[object]:
    """One for each of `get_c_pointers`; in traced code, for each of `extract_mlir_values`."""
    values = cutlass_dsl.extract_mlir_values(item)
    return [getattr(value, "type", type(value)) for value in values]


def check_reply(reply: tuple[Any, ...]) -> object:
    """Raises the status of a call of cuda.bindings, or gives its results."""
    status, *results = reply
    if status:
        error = CudaError(f"CUDA failed with {status!r}")
        error.error_code = status
        raise error
    return results[0] if len(results) == 1 else tuple(results) or None


def _swizzle_of(pointer: Type) -> object:
    return wrap(Value(pointer.part("swizzle"))) if pointer.parts else layout.make_swizzle(0, 4, 3)


def _add_module(name: str, module: ModuleType) -> None:
    parent, _, last = f"{_ROOT}.{name}".rpartition(".")
    if parent not in sys.modules:
        _add_module(name.rpartition(".")[0], ModuleType(parent))
    vars(module).update(__name__=f"{parent}.{last}", __path__=[])
    vars(module).setdefault("__getattr__", modules_on_demand(module.__name__))
    vars(sys.modules[parent]).setdefault("__path__", [])
    sys.modules[module.__name__] = module
    setattr(sys.modules[parent], last, module)


def install() -> None:
    tma.install()
    for name, members in _modules().items():
        module = ModuleType(name)
        vars(module).update(members)
        _add_module(name, module)
    _add_module("base_dsl.ast_preprocessor", patches.Preprocessing("preprocessor"))
    _add_module("cute._tvm_ffi_args_spec_converter", patches.ArgumentConverter("converter"))
    vars(tensor).update(_Tensor=tensor.Tensor, rank=tuples.rank)
    tensor.Tensor._dtype = tensor.Tensor.element_type  # type: ignore[attr-defined]
    Type.swizzle_type = property(_swizzle_of)  # type: ignore[attr-defined]
    vars(cute_typing).update(T=ir.T)
    facts = {"CUDA_VERSION": CUDA_VERSION, "target_version": target_version}
    vars(sys.modules[_ROOT]).update(facts)
    vars(cutlass_dsl).update(
        facts, Arch=Arch, BaseDSL=BaseDSL, CuTeDSL=BaseDSL, JitCompiledFunction=TracedFunction
    )
