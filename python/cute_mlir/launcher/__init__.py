"""Makes the name `cutlass` ours, for this process and its Python children."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from .. import _native, devices, options
from .imports import alias_package

# A child finds the options in this variable, by the sitecustomize.py of this folder.
_VARIABLE = "CUTE_LAUNCH_OPTIONS"
_SITE = str(Path(__file__).absolute().parent / "site")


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
    switches = {
        "check": check,
        "line-info": line_info,
        "no-cache": no_cache,
        "enable-tvm-ffi": enable_tvm_ffi,
    }
    values = {
        "device": f"cuda:{device}" if isinstance(device, int) else device,
        "target": target,
        "schedules": schedules,
        "seed": seed,
    }
    install(
        [f"--{name}" for name, is_on in switches.items() if is_on]
        + [f"--{name}={value}" for name, value in values.items() if value]
        + [f"-I{os.fspath(folder)}" for folder in folders]
    )


def install(words: Sequence[str]) -> None:
    """The same, for options as a command line spells them."""
    settings, _ = options.parse_options(words, None, None)
    on_simulator = settings.device[0] == devices.CPU
    if devices.simulator_stands_in and not on_simulator:
        raise ValueError("the simulator already stands in for this process's GPU")
    # The stand-in's kernels, its properties and the operators must agree on one target.
    target = settings.target or (os.environ.get("CUTE_TARGET") if on_simulator else None)
    if target:
        _native.default_target_supports(target)  # refuses what is no target
    alias_package("cutlass", "cute_mlir.cutlass")

    # A child may have another working directory.
    words = [*words, *(f"-I{os.path.abspath(os.fsdecode(f))}" for f in settings.import_folders)]
    if target:
        words.append(f"--target=sm_{target.removeprefix('sm_')}")
        os.environ["CUTE_TARGET"] = target
    options.process_options += tuple(words)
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
