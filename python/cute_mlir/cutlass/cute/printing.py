"""Printing at run time, in the formats of the CuTe DSL."""

import re
from collections.abc import Callable
from typing import Any

from ...elements import AddressSpace
from ...tracing import DSLRuntimeError, Numeric, apply, as_numeric
from ...tracing.jit import jit
from .._support import api
from .layout import TracedLayout
from .pointer import Pointer
from .ssa import TensorSSA
from .tensor import Tensor, make_rmem_tensor_like
from .tuples import rank, size

_FIELD = re.compile(r"\{\{|\}\}|%%|\{\}|%[-+ #.*0-9hlzjt]*[a-zA-Z]")
_INDENT = " " * len("tensor(")


class _Printout:
    """Gathers text for one printf, so that the lines of two threads do not mix."""

    def __init__(self) -> None:
        self.format = ""
        self.values: list[object] = []

    def put(self, format: str, *values: object) -> None:
        self.format += format
        self.values += values

    def put_value(self, item: Any, flags: str = "") -> None:
        if isinstance(item, Numeric | int | float):
            number = item if isinstance(item, float) else as_numeric(item)
            is_float = isinstance(number, float) or number.is_float
            self.put(f"%{flags}{'f' if is_float else 'd'}", number)
        elif isinstance(item, tuple | list):
            self.put("(")
            for i, mode in enumerate(item):
                self.put("," if i else "")
                self.put_value(mode)
            self.put(")")
        elif isinstance(item, Pointer):
            facts = f"{item.type.element}, {item.memspace}, align<{item.alignment}>"
            self.put(f"raw_ptr(0x%016x: {facts})", item.toint())
        elif isinstance(item, Tensor | TensorSSA):
            self.put_elements(_in_memory(item))
        elif item is None or isinstance(item, type | TracedLayout):
            self.put("%s", "_" if item is None else repr(item))
        else:
            self.put("{}", item)

    def put_view(self, tensor: Tensor) -> None:
        self.put_value(tensor.iterator)
        self.put(" o {}", tensor.layout)

    def put_elements(self, tensor: Tensor) -> None:
        self.put_view(tensor)
        self.put(" = \n  ( ")
        self.flush()
        _repeat(tensor, size(tensor), ", ", lambda i: _print("", tensor[i], ""))
        self.put(" )")

    def flush(self) -> None:
        if self.format:
            apply("printf", self.format, *self.values)
        self.format, self.values = "", []


def _print(before: str, item: object, after: str, flags: str = "") -> None:
    out = _Printout()
    out.put(before)
    out.put_value(item, flags)
    out.put(after)
    out.flush()


def _in_memory(tensor: Tensor | TensorSSA) -> Any:
    if isinstance(tensor, Tensor):
        return tensor
    registers = make_rmem_tensor_like(tensor)
    registers.store(tensor)
    return registers


@jit
def _loop(count: Any, separator: str, body: Callable[[Any], None]) -> None:
    for i in range(count):
        if i > 0:
            apply("printf", separator)
        body(i)


def _repeat(tensor: Tensor, count: Any, separator: str, body: Callable[[Any], None]) -> None:
    """A run-time index would move a fragment out of its registers."""
    in_registers = tensor.has_memory and tensor.memspace == AddressSpace.rmem
    if not in_registers or not isinstance(count, int):
        _loop(count, separator, body)
        return
    for i in range(count):
        apply("printf", separator if i else "")
        body(i)


@api
def printf(*args: Any) -> None:
    """Prints a line. In a format, `{}` takes any value, and C's conversions work too."""
    has_format = bool(args) and isinstance(args[0], str)
    format = args[0] if has_format else ", ".join(["{}"] * len(args))
    values = list(args[has_format:])
    fields = [m for m in _FIELD.finditer(format) if m[0] not in ("{{", "}}", "%%")]
    wanted = sum(1 + field[0].count("*") for field in fields)
    if wanted != len(values):
        raise DSLRuntimeError(f"the format {format!r} takes {wanted} values, but got {len(values)}")
    out, done = _Printout(), 0
    for field in fields:
        out.put(format[done : field.start()])
        done = field.end()
        if field[0] == "{}":
            out.put_value(values.pop(0))
        else:
            out.put(field[0], *[values.pop(0) for _ in range(1 + field[0].count("*"))])
    out.put(format[done:] + ("" if format.endswith("\n") else "\n"))
    out.flush()


def _print_block(tensor: Tensor, outer: tuple[Any, ...]) -> None:
    """The matrices of the first two modes, where `outer` has the indices of the last modes."""
    mode = rank(tensor) - len(outer) - 1
    indent = _INDENT + " " * len(outer)

    def print_row(row: Any) -> None:
        apply("printf", "[")
        if mode == 0:
            _print("", tensor[row], ", ", " ")
        else:
            columns = size(tensor, [1])
            _repeat(tensor, columns, "", lambda j: _print("", tensor[(row, j, *outer)], ", ", " "))
        apply("printf", "]")

    if mode == 0:
        _repeat(tensor, size(tensor), f",\n{indent}", print_row)
        return
    apply("printf", "[")
    if mode == 1:
        _repeat(tensor, size(tensor, [0]), f",\n{indent} ", print_row)
    else:
        count = size(tensor, [mode])
        _repeat(tensor, count, f",\n\n{indent} ", lambda i: _print_block(tensor, (i, *outer)))
    apply("printf", "]")


def _print_lines(tensor: Tensor, coord: tuple[Any, ...]) -> None:
    if len(coord) < rank(tensor):
        _repeat(tensor, size(tensor, [len(coord)]), "", lambda i: _print_lines(tensor, (*coord, i)))
        return
    _print("\t", coord, "= ")
    _print("", tensor[coord if len(coord) > 1 else coord[0]], "\n")


@api
def print_tensor(tensor: Tensor | TensorSSA, *, verbose: bool = False) -> None:
    """Prints every element: in rows, or with `verbose` each with its coordinate."""
    if not isinstance(tensor, Tensor | TensorSSA):
        raise DSLRuntimeError(f"print_tensor takes a tensor, not a {type(tensor).__name__}")
    memory = _in_memory(tensor)
    out = _Printout()
    out.put("tensor(")
    out.put_view(memory)
    out.put(", data= (\n" if verbose else f", data=\n{_INDENT}")
    out.flush()
    (_print_lines if verbose else _print_block)(memory, ())
    apply("printf", ")\n")
