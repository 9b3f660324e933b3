"""What an object file notes of a traced function, to call it as before once it is loaded."""

import inspect
import json
import os
from typing import Any

from .. import devices
from .arguments import Constexpr, Form, Stream, is_constexpr
from .compiled import TracedFunction, TvmFfiTraced, is_pointer
from .entry import Argument, Result, Traced
from .numeric import Numeric, numeric_type
from .options import resolve

_PLAIN = (type(None), bool, int, float, str)


class _Forgotten:
    """A detail that JSON cannot hold. For such a constant, calls may give anything."""

    def __eq__(self, other: object) -> bool:
        return True

    __hash__ = object.__hash__


def _note_form(form: Form) -> list[Any]:
    detail = [form.detail] * (is_pointer(form) or type(form.detail) in _PLAIN)
    return [form.role, detail, [(key, _note_form(part)) for key, part in form.parts]]


def _read_form(role: str, detail: list[Any], parts: list[Any]) -> Form:
    forms = tuple((key, _read_form(*part)) for key, part in parts)
    return Form(role, detail[0] if detail else _Forgotten(), forms)


def _note_argument(a: Argument) -> list[Any]:
    default = a.default.value if isinstance(a.default, Numeric) else a.default
    is_implicit = isinstance(a.item, Stream) and a.item.is_implicit
    defaults = [default] * (type(default) in _PLAIN)
    return [a.name, is_constexpr(a.annotation), defaults, is_implicit, _note_form(a.form)]


def _read_argument(
    name: str, is_fixed: bool, defaults: list[Any], is_implicit: bool, form: list[Any]
) -> Argument:
    default = defaults[0] if defaults else inspect.Parameter.empty
    annotation, item = Constexpr if is_fixed else None, Stream(True) if is_implicit else None
    return Argument(name, annotation, default, False, item, _read_form(*form), [])


def _note_result(item: Any) -> object:
    if type(item) is tuple:
        return list(map(_note_result, item))
    if type(item) not in (*_PLAIN, Result):
        raise ValueError(f"an exported function can return numbers and tuples, but not {item!r}")
    return {"stored": item.stored.mlir_type} if isinstance(item, Result) else item


def _read_result(item: Any) -> object:
    if isinstance(item, list):
        return tuple(map(_read_result, item))
    return Result(numeric_type(item["stored"])) if isinstance(item, dict) else item


def notes(function: TracedFunction) -> str:
    traced = function._traced
    if traced.fixed_stream:
        raise ValueError("its launches name a stream of this process; make that an argument")
    return json.dumps(
        {
            "arguments": list(map(_note_argument, function._given)),
            "returned": _note_result(traced.returned),
            "streams": (traced.stream, traced.fixed_stream),
            "roles": function._roles if function._roles is None else function._roles.decode(),
            "checked": function._is_checked,
            "stood_in": devices.simulator_stands_in,
            "tvm_ffi": isinstance(function, TvmFfiTraced),
        }
    )


def _require_options(function: TracedFunction, path: object, stood_in: bool) -> None:
    """A program's own cache does not know of this process's options."""
    settings, calls, _ = resolve()
    if stood_in != devices.simulator_stands_in:
        state = "under" if stood_in else "without"
        raise RuntimeError(f"'{path}' was compiled {state} --device cpu, unlike this process")
    if settings.check and not function._is_checked:
        raise RuntimeError(f"'{path}' was compiled without --check, which this process has")
    if stood_in and settings.target and settings.target != function.target:
        raise RuntimeError(f"'{path}' was compiled for {function.target}, not {settings.target}")
    function._set_simulation(calls)


class Module:
    """The functions of an object file, or of a library that such files were linked into."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        for function, name, text in TracedFunction._read_object(os.fsencode(path)):
            noted = json.loads(text)
            function.__class__ = TvmFfiTraced if noted["tvm_ffi"] else TracedFunction
            function._read_facts()
            function._given = [_read_argument(*a) for a in noted["arguments"]]
            stream, fixed = noted["streams"]
            function._traced = Traced("", {}, _read_result(noted["returned"]), stream, fixed, True)
            function._roles = noted["roles"] if noted["roles"] is None else noted["roles"].encode()
            function._is_checked = noted["checked"]
            function._set_roles(function._roles)
            _require_options(function, path, noted["stood_in"])
            setattr(self, name, function)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]
