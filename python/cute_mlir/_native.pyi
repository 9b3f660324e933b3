"""The C extension. Element types cross this boundary by their names in MLIR."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Self, TypeAlias, TypeVar

_Symbol = TypeVar("_Symbol", bound=Value)
_Modes: TypeAlias = tuple[int | Value, ...] | None

version: str

def set_helpers(helpers: ModuleType, /) -> None: ...
def device_count() -> int: ...
def synchronize(device: int, stream: int, /) -> None: ...
def retype(capsule: object, dtype: str, /) -> object: ...
def type_of(argument: object, /) -> str: ...

class Value:
    @classmethod
    def _from_capsule(cls, capsule: object, alignment: int, exchange_api: int, /) -> Self: ...
    @classmethod
    def _fake(
        cls, dtype: str, shape: _Modes, stride: _Modes, order: _Modes, space: int, alignment: int, /
    ) -> Self: ...
    @classmethod
    def _pointer(
        cls, dtype: str, address: int, space: int, alignment: int, read_only: bool, /
    ) -> Self: ...
    @classmethod
    def _symbol(cls, width: int, divisibility: int, /) -> Self: ...
    @classmethod
    def _number(cls, value: float, dtype: str | None, /) -> Self:
        """A run-time scalar; without a type, a constant."""
    def _mark_layout(self, leading: int, /) -> Self: ...
    def _mark_compact(self, mode: int, order: _Modes, divisibility: int, /) -> Self: ...
    def _set_element_type(self, dtype: str, /) -> Self: ...
    def _tensor_facts(
        self, symbol: type[_Symbol], /
    ) -> tuple[
        tuple[int | _Symbol, ...], tuple[int | _Symbol, ...], str, int, int, tuple[int, int]
    ]:
        """Shape, stride, layout, size in bytes, leading mode, device."""
    def _pointer_facts(self) -> tuple[str, int, int, int, bool]:
        """The arguments of `_pointer`, also for a tensor."""
    def _symbol_facts(self) -> tuple[int, int, int]:
        """Width, divisibility, identity."""
    def _to_capsule(self, versioned: bool, /) -> object: ...

class Function:
    """A subclass supplies `_call`, `_for_other_device` and `_finish_alone`."""

    @classmethod
    def _compile(
        cls,
        path: bytes,
        source: str | bytes | None,
        entry: str | None,
        unnamed: tuple[object, ...],
        named: dict[str, object],
        settings: tuple[object, ...],
        warnings: list[str],
        /,
    ) -> tuple[Self, bool]:
        """The function, and whether an argument was a pointer or a real tensor."""
    @classmethod
    def _load(cls, path: bytes, /) -> Self: ...
    def __call__(self, *args: object, **keywords: object) -> None: ...
    def _run(self, args: tuple[object, ...], device: int, stream: int | None, /) -> None: ...
    def _facts(self) -> tuple[str, str, bool, bool, list[Any], list[Any]]:
        """Entry, target, whether simulated, whether cached, parameters, kernels."""
    def _code(self) -> tuple[str, bytes | None]: ...
    def _tvm_ffi_parts(self) -> tuple[int, int, int]:
        """What TVMFFIFunctionCreate takes: a new handle, its call and its deleter."""

# A GEMM is the arguments of cute_gemm_from_arguments. An operator is an address, which is valid for
# as long as its catalogue lives.
_Gemm: TypeAlias = tuple[object, ...]

def operator_tvm_ffi_call() -> int: ...
def check_gemm(gemm: _Gemm, /) -> None: ...
def default_target() -> str: ...
def default_target_supports(target: str, /) -> bool: ...
def operator_metadata(operator: int, /) -> tuple[Any, ...]: ...
def operator_workspace_size(operator: int, gemm: _Gemm, /) -> int: ...
def operator_compile(operator: int, gemm: _Gemm, device: int, /) -> tuple[str, bytes | None, int]:
    """PTX, cubin, spilled bytes."""

def operator_run(operator: int, gemm: _Gemm, stream: int | None, /) -> None: ...

class Catalogue:
    def _set_flag(self, flag: int, on: bool, /) -> None: ...
    def _add(self, *variant: object) -> None: ...
    def _select(self, gemm: _Gemm, target: str | None, /) -> list[tuple[str, int, float, str]]:
        """Each variant's name, operator or 0, estimate and rejection."""
    def _best(self, gemm: _Gemm, target: str | None, /) -> int: ...
    def _tune(
        self, gemm: _Gemm, operators: tuple[int, ...], report: Callable[[int, float], None], /
    ) -> int: ...
