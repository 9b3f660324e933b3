"""The options of a compile: ours, and the CuTe DSL's spellings of them."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ..options import CallOptions, Settings, parse_options

_SYNONYMS = {
    "--generate-line-info": "--line-info",
    "--gpu-arch": "--target",
    "--enable-assertions": "--check",
}


class Options(NamedTuple):
    settings: Settings
    calls: CallOptions
    keep: frozenset[str]  # which of "ptx" and "cubin" to write to files


def resolve(flags: str | Sequence[str] | None = None) -> Options:
    flags = shlex.split(flags) if isinstance(flags, str) else flags or ()
    ours, keep = [], set()
    words = iter(flags)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in ("--keep-ptx", "--keep-cubin") and not equals:
            keep.add(flag.removeprefix("--keep-"))
        elif flag == "--opt-level":  # a hint: all code is optimised
            level = value if equals else next(words, "")
            if level not in ("0", "1", "2", "3"):
                raise ValueError(f"--opt-level is 0 to 3, not {level!r}")
        else:
            ours.append(_SYNONYMS.get(flag, flag) + equals + value)
    return Options(*parse_options(ours, None, None), frozenset(keep))


class CompileOption:
    """An option as a type, for `cute.compile[OptLevel(2), KeepPTX]`."""

    flag: str

    def __init__(self, value: object = True) -> None:
        self.value = value

    def words(self) -> list[str]:
        if isinstance(self.value, bool):
            return [self.flag] * self.value
        return [f"{self.flag}={self.value}"]


def _option(name: str, flag: str) -> type[CompileOption]:
    return type(name, (CompileOption,), {"flag": flag, "__module__": __name__})


EnableAssertions = _option("EnableAssertions", "--enable-assertions")
EnableTVMFFI = _option("EnableTVMFFI", "--enable-tvm-ffi")
GenerateLineInfo = _option("GenerateLineInfo", "--generate-line-info")
GPUArch = _option("GPUArch", "--gpu-arch")
KeepCUBIN = _option("KeepCUBIN", "--keep-cubin")
KeepPTX = _option("KeepPTX", "--keep-ptx")
OptLevel = _option("OptLevel", "--opt-level")
