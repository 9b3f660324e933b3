"""Makes the name `cutlass` ours, for this process and its Python children."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _native, devices, options
from .imports import alias_package

# A child finds the options in this variable, by the sitecustomize.py of this folder.
_VARIABLE = "CUTE_LAUNCH_OPTIONS"
_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def install_as_cutlass(
    *,
    device: object = None,
    target: str | None = None,
    check: bool = False,
    line_info: bool = False,
    no_cache: bool = False,
    enable_tvm_ffi: bool = False,
    schedules: int = 0,
    seed: int = 0,
    import_dirs: Iterable[str | os.PathLike[str]] = (),
) -> None:
    """From now on `import cutlass` gives cute_mlir.cutlass, here and in Python children.

    The keywords are the options of `python -m cute_mlir`, and apply to every later compile. They
    add to those that the process has already.
    """
    folders = [import_dirs] if isinstance(import_dirs, str | os.PathLike) else import_dirs
    flags = {
        "device": f"cuda:{device}" if type(device) is int else device,
        "target": target,
        "check": bool(check),
        "line_info": bool(line_info),
        "no_cache": bool(no_cache),
        "enable_tvm_ffi": bool(enable_tvm_ffi),
        "schedules": schedules,
        "seed": seed,
        "I": folders,
    }
    install(_spell(flags))


def _spell(flags: dict[str, Any]) -> list[str]:
    """As a command line, which means the same in any working directory."""
    words = [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in flags.items()
        if value and name != "I"
    ]
    return words + [f"-I{os.path.abspath(folder)}" for folder in flags["I"]]


def install(words: Sequence[str]) -> None:
    """The same, for options as a command line spells them."""
    flags = options.parse_flags(words)
    devices.parse_device(flags.device)  # refuses what is no device
    on_simulator = flags.device == "cpu"
    if devices.simulator_stands_in and not on_simulator:
        raise ValueError("the simulator already stands in for this process's GPU")
    # The stand-in's kernels, its properties and the operators must agree on one target.
    target = flags.target or (os.environ.get("CUTE_TARGET") if on_simulator else None)
    if target:
        _native.default_target_supports(target)  # refuses what is no target
    alias_package("cutlass", "cute_mlir.cutlass")

    if target:
        flags.target = os.environ["CUTE_TARGET"] = "sm_" + target.removeprefix("sm_")
    options.process_options = tuple(_spell(vars(flags)))
    _hand_to_children()
    if operators := sys.modules.get("cute_mlir.operators"):
        operators.default_catalogue._configure()
    if on_simulator and not devices.simulator_stands_in:
        from .. import standin

        standin.install()


def _hand_to_children() -> None:
    os.environ[_VARIABLE] = shlex.join(options.process_options)
    folders = [f for f in os.environ.get("PYTHONPATH", "").split(os.pathsep) if f != _SITE]
    os.environ["PYTHONPATH"] = os.pathsep.join([_SITE, *folders] if any(folders) else [_SITE])


def install_in_child() -> None:
    if _VARIABLE in os.environ:
        install(shlex.split(os.environ[_VARIABLE]))
