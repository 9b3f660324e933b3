"""Compiles a traced host function into a Function, and calls it with Python's arguments."""

import ctypes
import inspect
import os
from typing import Any

from .. import devices, tvm
from ..elements import AddressSpace
from ..functions import Function, _Request
from ..options import CallOptions
from ..tensors import make_ptr
from . import arguments
from .arguments import Form, Stream
from .entry import Argument, Result, Traced, map_results
from .errors import user_traceback
from .options import Options
from .reuse import constant_key

_C_TYPES: dict[str, Any] = {
    "i1": ctypes.c_bool,
    "f32": ctypes.c_float,
    "f64": ctypes.c_double,
    **{f"i{n}": getattr(ctypes, f"c_int{n}") for n in (8, 16, 32, 64)},
    **{f"ui{n}": getattr(ctypes, f"c_uint{n}") for n in (8, 16, 32, 64)},
}


def is_pointer(form: Form) -> bool:
    return form.role == "leaf" and isinstance(form.detail, tuple | list)


def _gather(form: Form, item: Any, name: str, leaves: list[Any]) -> None:
    """Appends the run-time parts of a call's argument. The rest must be as it was compiled."""
    if is_pointer(form) and type(item) is int:  # an address, as TVM-FFI's callers give it
        leaves.append(make_ptr(form.detail[0], item, AddressSpace(form.detail[1])))
    elif form.role in ("leaf", "stream"):
        leaves.append(item if form.role == "stream" else arguments.adapted(item))
    elif form.role == "constant":
        if constant_key(item) != constant_key(form.detail) and (item == form.detail) is not True:
            raise ValueError(f"argument '{name}' was compiled as {form.detail!r}, but is {item!r}")
    else:
        parts = arguments.parts_of(arguments.adapted(item))
        if form.role == "record" and type(item) in (tuple, list) and len(item) == len(form.parts):
            parts = {key: part for (key, _), part in zip(form.parts, item, strict=True)}
        if parts is None or parts.keys() != dict(form.parts).keys():
            raise ValueError(f"argument '{name}' does not have the parts that it was compiled with")
        for key, part in form.parts:
            # TVM-FFI's callers pass None for what is fixed.
            if part.role != "constant" or parts[key] is not None:
                _gather(part, parts[key], f"{name}.{key}", leaves)


def is_passed(argument: Argument) -> bool:
    """Calls pass what is not fixed, and None."""
    is_fixed = argument.form.role == "constant" and argument.form.detail is not None
    return not is_fixed and not arguments.is_constexpr(argument.annotation)


def role_letters(traced: Traced, given: list[Argument]) -> bytes:
    """Of a call's arguments, as CuteExport spells them."""
    roles, streams = "", 0
    for argument in filter(is_passed, given):
        if argument.form.role == "stream":
            is_implicit = isinstance(argument.item, Stream) and argument.item.is_implicit
            roles += "" if is_implicit else "s" if streams == traced.stream else "i"
            streams += 1
        else:
            is_none = argument.form.role == "constant"
            roles += "v" if arguments.has_leaves(argument.form) else "n" if is_none else "i"
    return roles.encode()


def roles_of(traced: Traced, given: list[Argument]) -> bytes | None:
    """For Function._set_roles, if the extension can take a call's arguments as they are."""
    is_plain = all(
        a.form.role in ("stream", "constant")
        or (a.form.role == "leaf" and arguments.adapted(a.item) is a.item)
        for a in filter(is_passed, given)
    )
    is_plain &= traced.returned is None and traced.fixed_stream is None
    return role_letters(traced, given) if is_plain else None


class TracedFunction(Function):
    """A compiled Python function. Calls leave out the arguments that are Constexpr."""

    mlir: str  # source for cute-opt, cute-run and cute-compile
    _given: list[Argument]  # without their data
    _traced: Traced
    _roles: bytes | None
    _is_checked: bool

    @classmethod
    def create(cls, traced: Traced, given: list[Argument], options: Options) -> "TracedFunction":
        calls = options.calls
        if calls.through_tvm_ffi:
            tvm.require_module()
        request = _Request(b"", traced.source, None, (), traced.natives, options.settings)
        function = (TvmFfiTraced if calls.through_tvm_ffi else cls)._from_request(request)
        function._set_simulation(calls)
        takes_addresses = calls.through_tvm_ffi and any(is_pointer(a.form) for a in given)
        function._roles = None if takes_addresses else roles_of(traced, given)
        function._is_checked = options.settings.check
        function._set_roles(function._roles)
        function.mlir, function._traced = traced.source, traced._replace(natives={})
        function._given = [
            a._replace(item=a.item if isinstance(a.item, Stream) else None, leaves=[])
            for a in given
        ]
        for suffix in options.keep:
            folder = os.environ.get("CUTE_DSL_DUMP_DIR", ".")
            with open(os.path.join(folder, f"{function.entry}.{suffix}"), "wb") as file:
                file.write(function.ptx.encode() if suffix == "ptx" else function.cubin or b"")
        return function

    def _set_simulation(self, calls: CallOptions) -> None:
        self._excuse_unwritten()  # in the DSL's programs, spare threads compute on such memory
        if calls.schedules or calls.seed:
            self._set_schedules(calls.schedules, calls.seed)

    __ptx__ = Function.ptx
    __cubin__ = Function.cubin

    @property
    def __mlir__(self) -> str:
        return self.mlir

    def export_to_c(
        self, file_path: str | os.PathLike[str], file_name: str, function_prefix: str = ""
    ) -> None:
        """Writes `file_name`.o and its C header into a folder. `load_module` reads the first."""
        stem = os.path.join(file_path, file_name)
        self._export(f"{stem}.o", f"{stem}.h", function_prefix or file_name)

    def _export(self, path: str | os.PathLike[str], header: str, name: str) -> None:
        from . import exports

        roles = role_letters(self._traced, self._given)
        self._write_object(os.fsencode(path), os.fsencode(header), name, roles, exports.notes(self))

    def _call(self, /, *args: object, **named: object) -> Any:
        try:
            return self._arrange_and_run(args, named)
        except Exception as error:
            error.__traceback__ = user_traceback(error.__traceback__)
            raise

    def _arrange_and_run(self, args: tuple[object, ...], named: dict[str, object]) -> Any:
        """The arguments that are fixed may be given again, as they were compiled."""
        names = {a.name for a in self._given}
        device, stream = (None if n in names else named.pop(n, None) for n in ("device", "stream"))
        if unknown := named.keys() - names:
            raise TypeError(f"'{self.entry}' has no parameter '{min(unknown)}'")
        visible = [
            a
            for a in self._given
            if a.name not in ("self", "cls") and not getattr(a.item, "is_implicit", False)
        ]
        failures = []
        for choice in (
            filter(is_passed, visible),
            (a for a in visible if not arguments.is_constexpr(a.annotation)),
            (a for a in visible if a.form.role != "constant"),
            visible,
        ):
            try:
                leaves = self._leaves([a.name for a in choice], args, named)
            except (TypeError, ValueError) as failure:
                failures.append(failure)
            else:
                return self.run(leaves, self._traced.returned, device, stream)
        raise next((f for f in failures if isinstance(f, ValueError)), failures[0])

    def _leaves(
        self, names: list[str], args: tuple[object, ...], named: dict[str, object]
    ) -> list[list[Any]]:
        if len(args) > len(names) or not named.keys().isdisjoint(names[: len(args)]):
            raise TypeError(f"'{self.entry}' takes ({', '.join(names)}), not {len(args)} arguments")
        items = dict(zip(names, args, strict=False)) | named
        leaves: list[list[Any]] = []
        for a in self._given:
            leaves.append([])
            if a.name in items:
                _gather(a.form, items[a.name], a.name, leaves[-1])
            elif a.form.role == "stream" and a.item and a.item.is_implicit:
                leaves[-1].append(None)
            elif a.form.role != "constant" and a.default is inspect.Parameter.empty:
                raise TypeError(f"'{self.entry}' needs the argument '{a.name}'")
            elif a.form.role != "constant":
                _gather(a.form, a.default, a.name, leaves[-1])
        return leaves

    def run(
        self, leaves: list[list[Any]], returned: Any, device: object = None, stream: object = None
    ) -> Any:
        """Takes the leaves of each argument, and gives `returned` with its run-time numbers."""
        streams: list[Any] = []
        pairs = zip(self._given, leaves, strict=True)
        nested = [arguments.nest(a.form, iter(its_leaves), streams) for a, its_leaves in pairs]
        natives = [native for native in nested if native is not None]
        if stream is None:
            which = self._traced.stream
            stream = self._traced.fixed_stream if which is None else streams[which]
        places = []

        def reserve(item: Any) -> None:
            if isinstance(item, Result):
                places.append((_C_TYPES[item.stored.mlir_type] * 1)())
                natives.append(make_ptr(item.stored, places[-1], AddressSpace.generic))

        map_results(returned, reserve)
        if device is None:
            self._launch(
                tuple(natives),
                devices.AUTO,
                None if stream is None else devices.stream_handle(stream),
            )
        else:
            Function._call(self, *natives, device=device, stream=stream)
        values = iter(places)
        return map_results(returned, lambda i: next(values)[0] if isinstance(i, Result) else i)


class TvmFfiTraced(TracedFunction):
    """Its own calls go the short way, and need only TVM-FFI's choice of a stream."""

    def _current_stream(self, device: int) -> int:
        return tvm.current_stream(device)

    def export_to_c(  # type: ignore[override]
        self, object_file_path: str | os.PathLike[str], function_name: str | None = None
    ) -> None:
        """Writes an object file that defines `__tvm_ffi_<function_name>`."""
        self._export(object_file_path, "", function_name or self.entry)
