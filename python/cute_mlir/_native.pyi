"""The C extension. Element types cross this boundary by their names in MLIR."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, Self, TypeAlias, TypeVar

_Symbol = TypeVar("_Symbol", bound=Value)
_Modes: TypeAlias = tuple[int | Value, ...] | None

version: str

def set_helpers(helpers: ModuleType, /) -> None: ...
def device_count() -> int: ...
def forbid_calls(hook: Callable[[], Exception] | None, /) -> None: ...
def cuda_is_initialized() -> bool: ...
def cache_directory() -> str: ...
def synchronize(device: int, stream: int, /) -> None: ...
def retype(capsule: object, dtype: str, /) -> object: ...
def type_of(argument: object, /) -> str: ...
def type_key(argument: object, /) -> object:
    """Faster than `type_of`. Arguments with equal keys have equal types."""

def is_unchanged(
    items: list[tuple[Any, Any, object]],
    attributes: list[tuple[Any, str, object]],
    lengths: list[tuple[Any, int]],
    missing: object,
    /,
) -> bool:
    """Whether each owner has that very item or attribute, none for `missing`, and that length."""

class Value:
    @classmethod
    def _from_capsule(cls, capsule: object, alignment: int, exchange_api: int, /) -> Self: ...
    @classmethod
    def _fake(
        cls, dtype: str, shape: _Modes, stride: _Modes, order: _Modes, space: int, alignment: int, /
    ) -> Self: ...
    @classmethod
    def _of_address(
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
        """The arguments of `_of_address`, also for a tensor."""
    def _symbol_facts(self) -> tuple[int, int, int]:
        """Width, divisibility, identity."""
    def _to_capsule(self, versioned: bool, /) -> object: ...

class Ptx:
    @classmethod
    def _load(cls, path: bytes, text: str | bytes | None, entry: str | None, /) -> Self: ...
    def _facts(self) -> tuple[str, str, list[Any]]:
        """Entry, target, parameters."""
    def _launch(
        self,
        values: tuple[object, ...],
        names_and_bytes: tuple[tuple[str | None, bytes | None], ...],
        grid: tuple[int, ...],
        block: tuple[int, ...],
        cluster: tuple[int, ...],
        smem: int,
        device: tuple[int, int],
        stream: int | None,
        check: bool,
        schedules: int,
        seed: int,
        /,
    ) -> bool:
        """Whether it went to a GPU."""
    @staticmethod
    def _encode_tensor_map(array: object, box: tuple[int, ...], swizzle: int, /) -> bytes: ...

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
    @classmethod
    def _read_object(cls, path: bytes, /) -> list[tuple[Self, str, str]]:
        """Each function with its name and notes."""
    def _write_object(
        self, path: bytes, header: bytes, name: str, roles: bytes, notes: str, /
    ) -> None:
        """It gets either a header, or if that is empty a function for TVM-FFI with these roles."""
    def __call__(self, *args: object, **keywords: object) -> None: ...
    def _run(self, args: tuple[object, ...], device: int, stream: int | None, /) -> None: ...
    def _set_schedules(self, count: int, seed: int, /) -> None: ...
    def _excuse_unwritten(self) -> None: ...
    def _set_roles(self, roles: bytes | None, /) -> None:
        """What the arguments of a plain call are: a value (v), the stream (s), ignored (i), or None
        and left out (n). With None, every call goes to `_call`."""
    def _facts(self) -> tuple[str, str, bool, bool, list[Any], list[Any]]:
        """Entry, target, whether simulated, whether cached, parameters, kernels."""
    def _code(self) -> tuple[str, bytes | None]: ...
    def _tvm_ffi_parts(self) -> tuple[int, int, int]:
        """What TVMFFIFunctionCreate takes: a new handle, its call and its deleter."""

_Numbers: TypeAlias = tuple[int, ...]
_Names: TypeAlias = tuple[str | None, ...] | None
# The values, their names, and the hook that they are for or 0.
_Results: TypeAlias = tuple[_Numbers, _Names, int]
# The variables, the counter or 0, and whether the body is needed again.
_Loop: TypeAlias = tuple[_Numbers, int, bool]

class Builder:
    """<cute/builder.h>, with values as numbers. A failure is raised, and then forgotten."""

    def __new__(cls, settings: tuple[object, ...], /) -> Self: ...
    def locate(self, file: bytes, line: int, column: int, caller: int, /) -> int: ...
    def constant(self, constant: object, /) -> int: ...
    def type_text(self, value: int, /) -> str: ...
    def describe(self, value: int, /) -> tuple[Any, ...]:
        """The fields of cute_mlir.tracing.values.Type."""
    def apply(
        self,
        name: str,
        operands: _Numbers,
        names: _Names,
        parameters: _Numbers,
        type: str | None,
        callee: int = 0,
        clauses: _Numbers = (),
        clause_names: _Names = None,
        /,
    ) -> _Results: ...
    def find(self, path: bytes, name: str, /) -> int: ...
    def hook(self, name: str, /) -> int: ...
    def end_hook(self, values: _Numbers, /) -> _Results: ...
    def abandon(self) -> None: ...
    def begin_function(
        self, name: str, arguments: dict[str, object], for_kernels: bool = False, /
    ) -> _Numbers: ...
    def end_function(self, results: _Numbers, /) -> None: ...
    def begin_kernel(self, name: str, /) -> None: ...
    def end_kernel(self) -> int: ...
    def begin_if(self, condition: int, /) -> None: ...
    def enter_branch(self, truth: bool, /) -> None: ...
    def end_if(self, if_true: _Numbers, if_false: _Numbers, names: _Names, /) -> _Numbers: ...
    def begin_loop(self, variables: _Numbers, names: _Names, unroll: int, /, *bounds: int) -> _Loop:
        """A `for` has three bounds, and a `while` none."""
    def begin_do(self, variables: _Numbers, condition: int, /) -> _Loop: ...
    def end_loop(self, variables: _Numbers, /) -> _Loop: ...
    def print(self) -> str: ...

# A problem is the arguments of cute_gemm_from_arguments, or "attention" and those of
# cute_attention_from_arguments. An operator is an address, valid while its catalogue lives.
_Problem: TypeAlias = tuple[object, ...]

def operator_tvm_ffi_call() -> int: ...
def reorder_tvm_ffi(parts: tuple[int, int, int], sources: bytes, /) -> tuple[int, int, int]:
    """Takes over the parts of a function. In the new one, its argument i is given at sources[i]."""

def int4_shape(k: int, n: int, group: int, /) -> tuple[int, int, int]: ...
def int4_pack(tensors: tuple[object, ...], group: int, /) -> None: ...
def check_problem(problem: _Problem, /) -> None: ...
def default_target() -> str: ...
def default_target_supports(target: str, /) -> bool: ...
def operator_metadata(operator: int, /) -> tuple[Any, ...]: ...
def operator_workspace_size(operator: int, problem: _Problem, /) -> int: ...
def operator_compile(
    operator: int, problem: _Problem, device: int, /
) -> tuple[str, bytes | None]: ...
def operator_run(operator: int, problem: _Problem, stream: int | None, /) -> None: ...

class Catalogue:
    def _set_flag(self, flag: int, on: bool, /) -> None: ...
    def _add(self, *variant: object) -> None: ...
    def _variant(self, index: int, /) -> tuple[Any, ...] | None: ...
    def _select(
        self, problem: _Problem, target: str | None, /
    ) -> list[tuple[str, int, float, str, bool]]:
        """Each variant's name, operator or 0, estimate, rejection, and whether it is untried."""
    def _best(self, problem: _Problem, target: str | None, /) -> int: ...
    def _precompile(
        self, values: tuple[object, ...], target: str | None, device: int, /
    ) -> int: ...
    def _tune(
        self, problem: _Problem, operators: tuple[int, ...], report: Callable[[int, float], None], /
    ) -> int: ...
