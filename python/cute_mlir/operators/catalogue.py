"""Finding, tuning and running operators."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from .. import _native, devices, tvm
from ..elements import element_type
from ..functions import CompileWarning
from ..options import parse_options
from ..user_warnings import warn
from .arguments import GemmArguments, GroupedGemmArguments
from .attending import AttentionArguments, AttentionCatalogue
from .int4 import Int4Weights
from .metadata import Design, Metadata, Variant, read_metadata, read_variant
from .outputs import new_grouped_output, new_output, type_of

Arguments: TypeAlias = GemmArguments | AttentionArguments
Filter: TypeAlias = Callable[[Metadata], bool]
# Gets how many operators are done, how many there are, the last one, and its time in seconds,
# which is infinite if it does not compile.
Progress: TypeAlias = Callable[[int, int, "Operator", float], object]

_CHECK, _LINE_INFO, _CACHE = range(3)  # CuteFlag
_OUTPUTS = (None, None, "d", *[None] * 11, "workspace")  # among the values of a run


def device_or_env_target_sm() -> str:
    """Such as "90a": that of $CUTE_TARGET, or else of the current GPU, or else the simulator's."""
    return _native.default_target().removeprefix("sm_")


def device_or_env_supports(target_sm: str | int) -> bool:
    """Whether a GPU of that target runs code for `target_sm`."""
    return _native.default_target_supports(str(target_sm))


def _values(args: Arguments) -> tuple[object, ...]:
    if not isinstance(args, Arguments):
        kind = type(args).__name__
        raise TypeError(f"'args' must be a GemmArguments, not a {kind}; or an AttentionArguments")
    return args.values


class Program(NamedTuple):
    """What a compile made. The simulator has neither PTX nor a cubin."""

    ptx: str
    cubin: bytes | None


class Operator:
    """A kernel for one target, and for a GEMM one form of a, b and d. It serves any shapes."""

    _always_through_tvm_ffi = False

    def __init__(self, catalogue: "Catalogue", address: int) -> None:
        self._catalogue = catalogue  # which owns what is at the address
        self._address = address

    @cached_property
    def metadata(self) -> Metadata:
        return read_metadata(_native.operator_metadata(self._address))

    def __repr__(self) -> str:
        return f"<cute_mlir.operators.Operator {self.metadata.operator_name}>"

    def run(
        self,
        args: Arguments,
        *,
        stream: object = None,
        workspace: object = None,
        tvm_ffi: bool = False,
    ) -> None:
        """Queues the work on the stream, by default torch's current one."""
        try:  # which costs a run nothing, unlike a test
            values = args.values
        except AttributeError:
            values = _values(args)
        if workspace is not None and isinstance(args, GemmArguments):
            values = args._with_workspace(workspace)
        elif workspace is not None:
            values = (*values, workspace)
        handle = None
        if stream is not None:
            handle = devices.stream_handle(stream)
            if isinstance(args, GemmArguments) and args._made:
                args._lend_to(handle)
        if not (tvm_ffi or self._always_through_tvm_ffi):
            _native.operator_run(self._address, values, handle)
            return
        if not isinstance(args, GemmArguments):
            raise ValueError("only a GEMM runs through TVM-FFI")
        on_cpu = args.d.__dlpack_device__()[0] == devices.CPU
        try:
            tvm.call(self._tvm_ffi, values, None if on_cpu else devices.AUTO, handle, _OUTPUTS)
        except ValueError:
            _native.check_problem(values)  # names a value that is no tensor
            raise

    def supports(self, args: Arguments) -> bool:
        """Whether the arguments fit. If they do not, `run` raises the reason."""
        try:
            self.workspace_size(args)
        except ValueError:
            return False
        return True

    def workspace_size(self, args: Arguments) -> int:
        """In bytes. A run that is given no workspace allocates its own."""
        return _native.operator_workspace_size(self._address, _values(args))

    def compile(self, args: Arguments, device: object = None) -> Program:
        """Compiles ahead of the first run: for the tensors' device, or for "cuda" or "cpu"."""
        kind, _ = devices.parse_device(device)
        return Program(*_native.operator_compile(self._address, _values(args), kind))

    @cached_property
    def _tvm_ffi(self) -> Any:
        return tvm.create_function(self._address, _native.operator_tvm_ffi_call(), 0)


def _show_progress(done: int, count: int, operator: Operator, seconds: float) -> None:
    bar = "#" * (20 * done // count)
    name = operator.metadata.variant_name
    end = "\r" if done < count and sys.stderr.isatty() else "\n"
    line = f"tuning [{bar:20}] {done}/{count} {seconds * 1e6:10.1f} us  {name:44}"
    print(line, end=end, file=sys.stderr, flush=True)


def _literal(value: object) -> str:
    if isinstance(value, tuple | list):
        return f"({','.join(map(_literal, value))})"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        with contextlib.suppress(ValueError):
            return element_type(value).mlir_type
    return str(value)


def _type_list(name: str, types: object) -> str | None:
    if types is None:
        return None
    listed = types if isinstance(types, Iterable) and not isinstance(types, str) else [types]
    return " ".join(type_of(name, t).mlir_type for t in listed)


def _target(target_sm: str | int | None) -> str | None:
    return None if target_sm is None else str(target_sm)


class Catalogue(AttentionCatalogue):
    """The library's variants and those that were added. It keeps what its operators compile."""

    def __init__(self, *, check: bool = False, line_info: bool = False, cache: bool = True) -> None:
        self._operators: dict[int, Operator] = {}
        self._configure(check, line_info, cache)

    def _configure(self, check: bool = False, line_info: bool = False, cache: bool = True) -> None:
        """The launcher's options count too."""
        process, _ = parse_options(None, None, None)
        self._set_flag(_CHECK, check or process.check)
        self._set_flag(_LINE_INFO, line_info or process.line_info)
        self._set_flag(_CACHE, cache and process.cache)

    def _warn(self, text: str) -> None:
        warn(text, CompileWarning)

    def _operator(self, address: int) -> Operator:
        return self._operators.setdefault(address, Operator(self, address))

    def variants(self) -> list[Variant]:
        found: list[Variant] = []
        while fields := self._variant(len(found)):
            found.append(read_variant(fields))
        return found

    def get_operators(
        self,
        args: Arguments,
        target_sm: str | int | None = None,
        metadata_filter: Filter | None = None,
    ) -> list[Operator]:
        """Those that can compute it, best first. It compiles nothing."""
        candidates = self._select(_values(args), _target(target_sm))
        found = [self._operator(address) for _, address, *_ in candidates if address]
        return [op for op in found if not metadata_filter or metadata_filter(op.metadata)]

    def explain(
        self,
        args: Arguments,
        target_sm: str | int | None = None,
        metadata_filter: Filter | None = None,
    ) -> dict[str, str]:
        """Why `get_operators` leaves out each variant that it does, by the variant's name."""
        reasons = {}
        for name, address, _, rejection, _ in self._select(_values(args), _target(target_sm)):
            if not address:
                reasons[name] = rejection
            elif metadata_filter and not metadata_filter(self._operator(address).metadata):
                reasons[name] = "the metadata filter refuses it"
        return reasons

    def gemm(
        self,
        a: Any,
        b: Any,
        out: Any = None,
        *,
        out_dtype: Any = None,
        stream: object = None,
        **options: Any,
    ) -> Any:
        """Returns a @ b, from the best operator. The options are those of GemmArguments."""
        if out is not None and out_dtype is not None:
            raise ValueError("give 'out' or 'out_dtype', not both")
        d = new_output(a, b, out_dtype) if out is None else out
        args = GemmArguments(a, b, d, **options) if options or type(b) is Int4Weights else None
        values = args.values if args else (a, b, d)
        handle = None if stream is None else devices.stream_handle(stream)
        if handle is not None and args and args._made:
            args._lend_to(handle)
        _native.operator_run(self._best(values, None), values, handle)
        return d

    def gemm_int4(self, a: Any, w: Int4Weights, out: Any = None, **options: Any) -> Any:
        """Returns a @ w, for weights from `pack_int4`. The options are those of `gemm`."""
        if not isinstance(w, Int4Weights):
            raise ValueError(f"'w' must come from pack_int4, but is a {type(w).__name__}")
        return self.gemm(a, w, out, **options)

    def grouped_gemm(
        self,
        a: Any,
        b: Any,
        ends: Any,
        out: Any = None,
        *,
        out_dtype: Any = None,
        stream: object = None,
        **options: Any,
    ) -> Any:
        """Returns the product of each group, as GroupedGemmArguments describes it."""
        if out is not None and out_dtype is not None:
            raise ValueError("give 'out' or 'out_dtype', not both")
        d = new_grouped_output(a, b, ends, out_dtype) if out is None else out
        args = GroupedGemmArguments(a, b, d, offsets=ends, **options)
        self._operator(self._best(args.values, None)).run(args, stream=stream)
        return d

    def precompile(
        self, args: GemmArguments, target_sm: str | int | None = None, device: object = None
    ) -> int:
        """Compiles in parallel what `gemm` would for these tensors with any count of rows up to
        theirs. They may be fake. It returns how many kernels that takes."""
        if not isinstance(args, GemmArguments):
            raise TypeError(f"'args' must be a GemmArguments, not a {type(args).__name__}")
        return self._precompile(args.values, _target(target_sm), devices.parse_device(device)[0])

    def _worth_tuning(self, args: Arguments) -> list[Operator]:
        """An operator that no GPU has run is timed unasked only if there is no other."""
        found = [row for row in self._select(_values(args), None) if row[1]]
        return [self._operator(row[1]) for row in [r for r in found if not r[4]] or found]

    def autotune(
        self,
        args: Arguments,
        operators: Sequence[Operator] | None = None,
        *,
        progress: bool | Progress = True,
    ) -> Operator:
        """Times the operators, by default the first twelve, and returns the fastest.

        It is stored, and comes first from then on for this problem on this kind of device. One
        that does not compile is skipped, with a CompileWarning.
        """
        tried = list(self._worth_tuning(args)[:12] if operators is None else operators)

        def prepare(operator: Operator) -> None:
            # The tuner meets the same failure, and reports it.
            with contextlib.suppress(RuntimeError, ValueError):
                operator.compile(args)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(prepare, tried))

        def report(done: int, seconds: float) -> None:
            if progress:
                show = progress if callable(progress) else _show_progress
                show(done, len(tried), tried[done - 1], seconds)

        addresses = tuple(op._address for op in tried)
        return tried[addresses.index(self._tune(_values(args), addresses, report))]

    def add_kernel(
        self,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        parameters: Mapping[str, object] | None = None,
        target_sm: str | int = 80,
        input_types: Iterable[object] | None = None,
        output_types: Iterable[object] | None = None,
        aligned: bool = False,
        fuses: bool = False,
        design: Design | None = None,
    ) -> None:
        """Adds a file whose function `gemm` takes a, b and d, with compile-time parameters."""
        self._add(
            name or Path(path).stem,
            os.fsencode(path),
            ";".join(f"{key}={_literal(value)}" for key, value in (parameters or {}).items()),
            str(target_sm),
            _type_list("input_types", input_types),
            _type_list("output_types", output_types),
            aligned,
            fuses,
            design or Design((64, 64, 16)),
        )
