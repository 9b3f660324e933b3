"""Compiling, and the functions that come of it."""

import os
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

from . import _native, devices, tvm
from .elements import Scalar
from .options import Settings, parse_options
from .paths import LIBRARY
from .user_warnings import warn


class CompileWarning(UserWarning):
    """A located warning of the compiler."""


class Parameter(NamedTuple):
    name: str
    type: str
    constant: bool  # fixed by the compile: calls leave it out
    written: bool


class Kernel(NamedTuple):
    """A size is -1 where the launch decides it. The last three are 0 without ptxas."""

    symbol: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    cluster: tuple[int, int, int]
    shared_bytes: int
    registers: int
    stack_bytes: int
    spill_bytes: int


class _Request(NamedTuple):
    path: bytes
    source: str | bytes | None
    entry: str | None
    args: tuple[object, ...]
    constants: dict[str, object]
    settings: Settings


class Function(_native.Function):
    """Compiled code. Call it with the parameters that are not constant, by position or by name.

    A call also takes `device=` and `stream=`. Any number of threads may call one function.
    """

    entry: str
    target: str
    device: str  # "cpu" if its kernels are simulated, else "cuda"
    cached: bool
    parameters: tuple[Parameter, ...]
    kernels: tuple[Kernel, ...]

    # The parameters that the compile's positional arguments went to.
    _positional: tuple[Parameter, ...] = ()
    # Numbers that the compile's keywords gave to run-time parameters. A call may leave them out.
    _defaults: tuple[tuple[str, object], ...] = ()
    # Kept if it has no data and named no device, so that the code can follow a call's arguments.
    _request: _Request | None = None

    @classmethod
    def _from_request(cls, request: _Request) -> Self:
        messages: list[str] = []
        function, saw_data = cls._compile(
            request.path,
            request.source,
            request.entry,
            request.args,
            request.constants,
            request.settings,
            messages,
        )
        function._read_facts()
        unnamed = [p for p in function.parameters if p.name not in request.constants]
        function._positional = tuple(unnamed[: len(request.args)])
        function._defaults = tuple(
            (name, value)
            for name, value in request.constants.items()
            if name in function._names and isinstance(value, (Real, Scalar))
        )
        if not saw_data and request.settings.device[0] == devices.ANY:
            function._request = request._replace(path=os.path.abspath(request.path))
        for message in messages:
            warn(message, CompileWarning)
        return function

    def _read_facts(self) -> None:
        self.entry, self.target, simulated, self.cached, parameters, kernels = self._facts()
        self.device = "cpu" if simulated else "cuda"
        self.parameters = tuple(map(Parameter._make, parameters))
        self.kernels = tuple(map(Kernel._make, kernels))
        self._names = [p.name for p in self.parameters if not p.constant]

    @property
    def ptx(self) -> str:
        """Empty for the simulator."""
        return self._code()[0]

    @property
    def cubin(self) -> bytes | None:
        return self._code()[1]

    @cached_property
    def tvm_ffi(self) -> Any:
        """The same code as a tvm_ffi.Function."""
        return tvm.create_function(*self._tvm_ffi_parts())

    def __tvm_ffi_object__(self) -> Any:
        return self.tvm_ffi

    def __repr__(self) -> str:
        parameters = ", ".join(f"{p.name}: {p.type}" for p in self.parameters)
        return f"<cute_mlir.Function {self.entry}({parameters}) for {self.device}>"

    @cached_property
    def _twin(self) -> Self | None:
        """The same code for the simulator, or if this is that, for the GPU."""
        if not self._request:
            return None
        device = (devices.CUDA, devices.AUTO) if self.device == "cpu" else (devices.CPU, 0)
        settings = self._request.settings._replace(device=device)
        twin = self._from_request(self._request._replace(settings=settings))
        if [p.type for p in twin.parameters] != [p.type for p in self.parameters]:
            raise RuntimeError(
                f"the source or arguments of '{self.entry}' changed since its compile"
            )
        return twin

    def _for_other_device(self) -> Self | None:
        """Asked when a call's tensors are not where the kernels run."""
        return self._twin if any("gmem" in p.type for p in self.parameters) else None

    def _current_stream(self, device: int) -> int:
        """Asked when neither the call nor a framework's tensor names a stream."""
        return devices.current_stream(device)

    def _finish_alone(self, device: int) -> None:
        """Ends a call that has no memory and no stream, and so nothing for a caller to wait on."""
        if not devices.torch_cuda():
            _native.synchronize(device, devices.default_stream())

    def _open_names(self, count: int, named: dict[str, object]) -> list[str]:
        """The parameters that `count` positional arguments go to. The last defaults step aside."""
        optional = [n for n in self._names if n in dict(self._defaults) and n not in named]
        missing = len(set(self._names) - set(named)) - count
        skipped = optional[::-1][: max(missing, 0)]
        return [name for name in self._names if name not in skipped]

    def _arrange(self, args: tuple[object, ...], named: dict[str, object]) -> tuple[object, ...]:
        """The run-time arguments in order. Constants may be given again, as they were compiled."""
        if len(args) != len(self._positional) or len(args) + len(named) <= len(self._names):
            given = dict(zip(self._open_names(len(args), named), args, strict=False))
        else:
            given = {p.name: value for p, value in zip(self._positional, args, strict=True)}
        if len(given) < len(args):
            count = len(self._names)
            raise ValueError(f"'{self.entry}' takes {count} arguments at run time, not {len(args)}")
        for name in named:
            if name in given or name not in (p.name for p in self.parameters):
                raise ValueError(f"'{self.entry}' has no parameter '{name}' that is still open")
        given = dict(self._defaults) | given | named
        for p in self.parameters:
            if not p.constant and p.name not in given:
                raise ValueError(f"'{self.entry}' needs the argument '{p.name}'")
            if p.constant and p.name in given:
                got = _native.type_of(given[p.name]).removeprefix("!cute.")
                if got != p.type:
                    raise ValueError(f"argument '{p.name}' was compiled as {p.type}, but is {got}")
        return tuple(given[name] for name in self._names)

    def _call(
        self, /, *args: object, device: object = None, stream: object = None, **named: object
    ) -> None:
        """Any call but the plain one."""
        if named or len(args) != len(self._names):
            args = self._arrange(args, named)
        function: Function | None = self
        kind, number = devices.ANY, devices.AUTO
        if device is not None:
            kind, number = devices.parse_device(device)
        if kind != devices.ANY and (kind == devices.CPU) != (self.device == "cpu"):
            function = self._twin
        if not function:
            raise ValueError(f"'{self.entry}' was compiled for {self.device}, not for {device}")
        function._launch(args, number, None if stream is None else devices.stream_handle(stream))

    def _launch(self, args: tuple[object, ...], device: int, stream: int | None) -> None:
        self._run(args, device, stream)


class TvmFfiFunction(Function):
    """A Function whose calls go through TVM-FFI."""

    __call__ = Function._call

    @cached_property
    def _outputs(self) -> list[str | None]:
        passed = (p for p in self.parameters if not p.constant)
        return [p.name if p.written else None for p in passed]

    def _launch(self, args: tuple[object, ...], device: int, stream: int | None) -> None:
        gpu = device if self.device == "cuda" else None
        try:
            tvm.call(self.tvm_ffi, args, gpu, stream, self._outputs)
        except tvm.UnwritableField:
            self._run(args, device, stream)


def _locate(path_or_source: str | bytes | os.PathLike[str]) -> tuple[bytes, str | bytes | None]:
    """The path, or else the source."""
    if isinstance(path_or_source, bytes):
        return b"", path_or_source
    if isinstance(path_or_source, str) and ("\n" in path_or_source or "{" in path_or_source):
        return b"", path_or_source
    path, shipped = os.fspath(path_or_source), os.path.join(LIBRARY, path_or_source)
    in_library = not os.path.exists(path) and os.path.isfile(shipped)
    return os.fsencode(shipped if in_library else path), None


def compile(
    path_or_source: str | bytes | os.PathLike[str],
    /,
    *args: object,
    entry: str | None = None,
    target: str | None = None,
    device: object = None,
    options: str | Sequence[str] | None = None,
    **constants: object,
) -> Function:
    """Compiles an entry for the types of these arguments. It keeps none of their data."""
    settings, calls = parse_options(options, device, target)
    request = _Request(*_locate(path_or_source), entry, args, constants, settings)
    if calls.through_tvm_ffi:
        tvm.require_module()
    function = (TvmFfiFunction if calls.through_tvm_ffi else Function)._from_request(request)
    if calls.schedules or calls.seed:
        function._set_schedules(calls.schedules, calls.seed)
    return function


def load(path: str | os.PathLike[str]) -> Function:
    """Loads a library that `cute-compile --emit lib` wrote, which runs its code."""
    function = Function._load(os.fsencode(path))
    function._read_facts()
    return function
