"""The `options` of a compile, which are spelled as cute-compile's flags."""

import functools
import os
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from .devices import parse_device

if TYPE_CHECKING:  # it takes long to import, so that waits for the first compile
    import argparse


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
    import argparse

    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"takes a number from 0 to {2**31 - 1}, not '{text}'")
    return int(text)


def add_options(parser: "argparse.ArgumentParser") -> None:
    add = parser.add_argument
    add("--device", help="auto, cuda or cuda:N; or cpu, which is the simulator")
    add("--target", metavar="SM", help="the GPU architecture, such as sm_90a")
    add("--check", action="store_true", help="report races and bad addresses")
    add("--line-info", action="store_true", help="record source lines for profilers")
    add("--no-cache", action="store_true", help="neither read nor write the disk cache")
    add("--enable-tvm-ffi", action="store_true", help="call through TVM-FFI")
    add("--schedules", type=_natural, default=0, metavar="N", help="simulate in N more orders")
    add("--seed", type=_natural, default=0, metavar="S", help="the seed of those orders")
    add("-I", action="append", default=[], metavar="DIR", help="a folder to search for imports")


@functools.cache
def _parser() -> "argparse.ArgumentParser":
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            usage = " ".join(self.format_usage().removeprefix("usage:").split())
            raise ValueError(f"{message}; the options are {usage}")

    parser = Parser(prog="", add_help=False, allow_abbrev=False)
    add_options(parser)
    return parser


# What the launcher gives to every compile, ahead of the compile's own options.
process_options: tuple[str, ...] = ()


def parse_flags(words: Sequence[str]) -> "argparse.Namespace":
    return _parser().parse_args([*process_options, *words])


def parse_options(
    options: str | Sequence[str] | None, device: object, target: str | None
) -> tuple[Settings, CallOptions]:
    flags = parse_flags(shlex.split(options) if isinstance(options, str) else options or [])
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
