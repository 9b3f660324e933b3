"""Two parts of the DSL that programs patch, and that do nothing here.

A patch is tried on an example. It is accepted only if all that it adds there is native here.
"""

import ast
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

from ...tracing import DSLRuntimeError
from ...tracing.arguments import Constexpr
from ...tracing.numeric import Int32


def _refuse(name: str, native: str) -> NoReturn:
    raise DSLRuntimeError(
        f"this patch of '{name}' would have no effect, since cute-mlir has no such part; it "
        f"accepts only one that adds {native}, which works without it"
    )


def _passes(probe: Callable[[Any], bool], patch: object) -> bool:
    try:
        return probe(patch)
    except Exception:
        return False


# ---- The preprocessor

_UNMIXED = (
    "if a: x",
    "if not a: x\nelif b: y",
    "if const_expr(a): x\nelse: y",
    "if a and b: x\nelse: y",
    "if a or b: x\nelse: y",
)
_IFS = {text: text for text in _UNMIXED} | {
    "if const_expr(a) and b: x\nelse: y": "if const_expr(a):\n if b: x\n else: y\nelse: y",
}


def _splits_mixed_conditions(visit: Callable[[object, ast.stmt], ast.stmt]) -> bool:
    def tree(text: str) -> ast.stmt:
        return ast.parse(text).body[0]

    return all(
        ast.dump(visit(DSLPreprocessor(), tree(given))) == ast.dump(tree(wanted))
        for given, wanted in _IFS.items()
    )


class _Sealed(type):
    def __setattr__(cls, name: str, value: object) -> None:
        """A patch may keep notes under private names: a flag, and the method that it replaces."""
        is_note = name[0] == "_" and (not callable(value) or value is vars(cls)["visit_If"])
        if not is_note and not (name == "visit_If" and _passes(_splits_mixed_conditions, value)):
            _refuse(f"DSLPreprocessor.{name}", "'if const_expr(a) and b'")
        super().__setattr__(name, value)


class DSLPreprocessor(metaclass=_Sealed):
    def visit_If(self, node: ast.If) -> ast.If:
        return node


class Preprocessing(ModuleType):
    DSLPreprocessor = DSLPreprocessor

    def __setattr__(self, name: str, value: object) -> None:
        if name[:2] != "__":
            _refuse(f"ast_preprocessor.{name}", "'if const_expr(a) and b'")
        super().__setattr__(name, value)


# ---- The converter of TVM-FFI's arguments


class ConstNone(NamedTuple):
    """An argument that is fixed, for which calls pass None."""

    name: str


def _fixes_constexpr_fields(convert: Callable[..., object]) -> bool:
    fixed, passed = (convert(1, "x", kind, None) for kind in (Constexpr[int], Int32))
    return isinstance(fixed, ConstNone) and passed == (1, "x", Int32, None)


class ArgumentConverter(ModuleType):
    @staticmethod
    def _convert_single_arg(*arguments: object) -> object:
        return arguments

    def __setattr__(self, name: str, value: object) -> None:
        is_native = name == "_convert_single_arg" and _passes(_fixes_constexpr_fields, value)
        if not is_native and name[:2] != "__":
            _refuse(f"_tvm_ffi_args_spec_converter.{name}", "fields that are Constexpr")
        super().__setattr__(name, value)
