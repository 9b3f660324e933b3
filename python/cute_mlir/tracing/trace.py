"""One run of the builder: its open regions, its constants, and where in the source it is."""

import os
import re
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, TypeVar

from .. import _native
from ..options import Settings
from . import options
from .errors import DSLRuntimeError, entry_points, from_builder, is_ours
from .values import Value, intern_type, known_types

T = TypeVar("T")

_MOST_CALCULATIONS = 20_000  # by one builder outside a function, which frees nothing


class Region:
    """Where run-time values live: a function, a kernel, a branch or a loop's body."""

    __slots__ = ("depth", "is_open", "trace", "what")

    def __init__(self, trace: "Trace", what: str) -> None:
        self.trace, self.what, self.is_open = trace, what, True
        self.depth = len(trace.regions)


@lru_cache(maxsize=1024)
def _positions(code: CodeType, file: str) -> tuple[bytes, list[tuple[int | None, ...]]]:
    """Equal code may come from different files."""
    return os.fsencode(file), list(code.co_positions())


class Trace:
    def __init__(self, settings: Settings) -> None:
        self.builder = _native.Builder(settings)
        self.regions: list[Region] = []
        self.in_kernel = False
        self.kernel_code: CodeType | None = None  # as it runs
        self.running: list[CodeType] = []  # the `__call__` methods that are being traced
        self.is_quiet = False  # while a loop's body is traced again
        self.is_repeatable = True  # unless it has read a file
        self.unbound: dict[str, str] = {}  # why control flow has left each variable without a value
        self.copies: dict[int, object] = {}  # that stand for one of two objects, by id
        self.checks: list[Callable[[], None]] = []  # for the end
        self.refusal: DSLRuntimeError | None = None  # the first, in case it is caught
        self.calculations = self.calls = 0
        # What other modules keep for the whole trace, or for a kernel, each under its own key.
        self.notes: dict[object, Any] = {}
        self.kernel_notes: dict[object, Any] = {}
        self._constants: dict[object, int] = {}
        self._callers: dict[FrameType, int] = {}
        self._place: tuple[FrameType | None, int] = (None, 0)

    def call(self, method: Callable[..., T], *arguments: object) -> T:
        """Calls the builder at the user's current line."""
        self.locate()
        self.calls += 1
        try:
            return method(*arguments)
        except (RuntimeError, ValueError) as error:
            failure = from_builder(error)
        raise failure

    def release(self) -> None:
        """Lets go of the builder and of the user's frames. Values may outlive this."""
        while self.regions:
            self.close_region()
        vars(self).clear()

    def why_unbound(self, error: NameError) -> str | None:
        """The reason, if run-time control flow has left the error's variable without a value."""
        found = re.search(r"variable '(\w+)'", str(error))
        return self.unbound.get(found[1]) if found else None

    # ---- Regions

    def open_region(self, what: str) -> Region:
        self.regions.append(Region(self, what))
        return self.regions[-1]

    def close_region(self) -> None:
        self.regions.pop().is_open = False

    def require_innermost(self, region: Region) -> None:
        if self.regions[-1] is not region:
            what = self.regions[-1].what
            raise DSLRuntimeError(f"an exception left {what} while it was traced, and was caught")

    # ---- Values

    def value(self, number: int) -> Value:
        text = self.builder.type_text(number)
        type = known_types.get(text) or intern_type(self.builder.describe(number))
        if not type.is_static:
            return Value(type, number, self.regions[-1])
        self._constants[text] = number
        return Value(type)

    def number(self, value: Value) -> int:
        region = value.region
        if region is None:
            text = value.type.text
            return self._constants.get(text) or self.constant(text, f"!cute.{text}")
        if region.trace is not self:
            raise DSLRuntimeError(f"a run-time {value.type} is used outside the trace that made it")
        if not region.is_open:
            raise refusal(f"a run-time {value.type} escapes {region.what} that made it")
        return value.number

    def constant(self, key: object, argument: object) -> int:
        """Equal keys stand for equal arguments."""
        number = self._constants.get(key)
        if not number:
            number = self._constants[key] = self.call(self.builder.constant, argument)
        return number

    # ---- Locations

    def line(self) -> int:
        frame = _user_frame(sys._getframe(1))
        return frame.f_lineno if frame else 0

    def locate(self) -> None:
        if not self.regions:
            return
        frame = _user_frame(sys._getframe(2))
        if frame and self._place != (frame, frame.f_lasti):
            self.locate_frame(frame)

    def locate_frame(self, frame: FrameType) -> int:
        caller = self._callers.get(frame)
        if caller is None:
            outer = _user_frame(frame.f_back)
            caller = self._callers[frame] = self.locate_frame(outer) if outer else 0
        self._place = (frame, frame.f_lasti)
        file, positions = _positions(frame.f_code, frame.f_code.co_filename)
        line, _, column, _ = positions[frame.f_lasti // 2]
        return self.builder.locate(file, line or 0, (column or 0) + 1, caller)

    def locate_definition(self, code: CodeType) -> None:
        self._place = (None, 0)
        self.builder.locate(os.fsencode(code.co_filename), code.co_firstlineno, 1, 0)


def _user_frame(frame: FrameType | None) -> FrameType | None:
    while frame and is_ours(frame.f_code):
        frame = None if frame.f_code in entry_points else frame.f_back
    return frame


class _Thread(threading.local):
    trace: Trace | None = None  # of the function that is being traced
    calculator: Trace | None = None


thread = _Thread()


def current() -> Trace:
    """The running trace, or else one that serves for layout algebra."""
    return thread.trace or _calculator()


def _calculator() -> Trace:
    if not thread.calculator or thread.calculator.calculations > _MOST_CALCULATIONS:
        thread.calculator = Trace(options.resolve().settings)
    thread.calculator.calculations += 1
    return thread.calculator


def refusal(message: str) -> DSLRuntimeError:
    """An error where CPython has none. Catching it would change the program, so the trace fails."""
    error = DSLRuntimeError(message)
    if thread.trace and not thread.trace.refusal:
        thread.trace.refusal = error
    return error


def is_tracing() -> bool:
    return thread.trace is not None


def in_kernel() -> bool:
    return thread.trace is not None and thread.trace.in_kernel
