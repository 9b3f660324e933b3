"""The `options` of a compile, which are spelled as cute-compile's flags."""

import argparse
import os
import shlex
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from .devices import parse_device


class Settings(NamedTuple):
    """The extension reads these by position."""

    device: tuple[int, int]
    target: str | None
    check: bool
    line_info: bool
    cache: bool
    import_folders: tuple[bytes, ...]


class CallOptions(NamedTuple):
    through_tvm_ffi: bool
    schedules: int
    seed: int


def _natural(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"takes a number from 0 to {2**31 - 1}, not '{text}'")
    return int(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        usage = " ".join(self.format_usage().removeprefix("usage:").split())
        raise ValueError(f"{message}; the options are {usage}")


_parser = _Parser(prog="", add_help=False, allow_abbrev=False)
for _flag in ("--check", "--line-info", "--no-cache", "--enable-tvm-ffi"):
    _parser.add_argument(_flag, action="store_true")
_parser.add_argument("--device")
_parser.add_argument("--target")
_parser.add_argument("--schedules", type=_natural, default=0, metavar="N")
_parser.add_argument("--seed", type=_natural, default=0, metavar="S")
_parser.add_argument("-I", action="append", default=[], metavar="DIR")


def parse_options(
    options: str | Sequence[str] | None, device: object, target: str | None
) -> tuple[Settings, CallOptions]:
    flags = _parser.parse_args(shlex.split(options) if isinstance(options, str) else options or [])
    if flags.schedules or flags.seed:
        flags.device = flags.device or "cpu"
    settings = Settings(
        parse_device(flags.device if device is None else device),
        target or flags.target,
        flags.check,
        flags.line_info,
        not flags.no_cache,
        tuple(map(os.fsencode, flags.I)),
    )
    return settings, CallOptions(flags.enable_tvm_ffi, flags.schedules, flags.seed)
