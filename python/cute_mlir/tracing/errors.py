"""Errors that point into the user's source, and leave out this package's frames."""

import linecache
import os
import re
import sys
from collections.abc import Iterable
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(_PACKAGE)


class Place(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()
        return f"{self.file}:{self.line}, in {self.function}" + (text and f"\n    {text}")


def place_of(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


# The functions that begin a trace. The chain of calls ends at the first of them.
entry_points: set[CodeType] = set()


def call_chain(outside: bool = True) -> list[Place]:
    """The user's frames in the trace, innermost first. If it has none, one from `outside` it."""
    places: list[Place] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and not ((places or not outside) and frame.f_code in entry_points):
        if not is_ours(frame.f_code):
            places.append(place_of(frame))
        frame = frame.f_back
    return places if frame else places[:1]


def places_of(error: BaseException) -> list[Place]:
    """The user's frames that it has passed through, innermost first."""
    places, entry = [], user_traceback(error.__traceback__)
    while entry:
        places.append(place_of(entry.tb_frame)._replace(line=entry.tb_lineno))
        entry = entry.tb_next
    return places[::-1]


def current_expression() -> str:
    """The source of what the user's code is evaluating, if that is on one line; else ""."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_ours(frame.f_code):
        frame = frame.f_back
    if not frame:
        return ""
    line, last, start, end = list(frame.f_code.co_positions())[frame.f_lasti // 2]
    text = linecache.getline(frame.f_code.co_filename, line or 0)
    return text.encode()[start:end].decode(errors="replace").strip() if line == last else ""


class DSLRuntimeError(RuntimeError):
    """A program that cannot be traced. Its text ends with the place and the chain of calls."""

    def __init__(self, message: str, places: Iterable[Place] | None = None) -> None:
        super().__init__(message)
        self.places = call_chain() if places is None else list(places)

    def place_at_definition(self, code: CodeType) -> None:
        """For a failure before or after the function's body."""
        if not is_ours(code) and not any(place.function == code.co_name for place in self.places):
            self.places.insert(
                max(len(self.places) - 1, 0),
                Place(code.co_filename, code.co_firstlineno, code.co_name),
            )

    def __str__(self) -> str:
        calls = (f"\n  {'called from' if i else 'at'} {p}" for i, p in enumerate(self.places))
        return f"{self.args[0]}{''.join(calls)}"


def from_builder(error: Exception) -> DSLRuntimeError:
    """The builder's failure. One in a .mlir file keeps its own chain of calls."""
    text = str(error).strip()
    first = re.match(r"(?:(.*?):\d+:\d+: |<builder>: )?error: (.*)", text)
    in_source = first and first[1] and first[1].endswith(".mlir")
    return DSLRuntimeError(text, ()) if in_source else DSLRuntimeError(first[2] if first else text)


def user_traceback(chain: TracebackType | None) -> TracebackType | None:
    """The same without this package's frames, unless $CUTE_FULL_TRACEBACK is set."""
    if os.environ.get("CUTE_FULL_TRACEBACK"):
        return chain
    entries = []
    while chain:
        if not is_ours(chain.tb_frame.f_code):
            entries.append(chain)
        chain = chain.tb_next
    for entry in reversed(entries):
        chain = TracebackType(chain, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return chain
