"""python -m cute_mlir: runs a program for which `import cutlass` gives cute_mlir.cutlass."""

import argparse
import builtins
import os
import runpy
import sys
import types
from importlib.machinery import SourceFileLoader

from . import __version__, launcher, options

_USAGE = "python -m cute_mlir [OPTIONS] (FILE | -m MODULE) [ARGS]"


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m cute_mlir",
        usage=_USAGE,
        description="Runs a Python program, in which `import cutlass` gives cute_mlir.cutlass. The "
        "options apply to every compile, also in the program's Python children. Under --device cpu "
        "the simulator stands in for the GPU, in torch and cuda.bindings too.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"cute-mlir {__version__}")
    options.add_options(parser)
    parser.add_argument("-m", action="store_true", help="run a module instead of a file")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if not flags.command:
        parser.error("give a FILE, or -m MODULE")
    if not flags.m and not os.path.isfile(flags.command[0]):
        parser.error(f"there is no file '{flags.command[0]}'")
    try:
        launcher.install([word for word in sys.argv[1 : -len(flags.command)] if word != "-m"])
    except ValueError as error:
        parser.error(str(error))
    return flags


def _run_file(path: str, main: types.ModuleType) -> None:
    path = os.path.abspath(path)
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __cached__=None)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def _report(error: Exception) -> None:
    """As Python reports what a program does not catch, without the frames that started it."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    while frames and frames.tb_frame.f_globals is vars(runpy):
        frames = frames.tb_next
    if isinstance(error, ImportError) and "cutlass" in (error.name or "").split("."):
        error.add_note("cute-mlir lacks this part of the CuTe DSL: see its docs/cute-dsl.md")
    sys.excepthook(type(error), error.with_traceback(frames), frames)


def main() -> int:
    flags = _parse()
    sys.argv = flags.command
    # runpy's public functions would take this module away again when its last line has run, while
    # threads and exit handlers may still pickle what it defines.
    program = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    try:
        if flags.m:
            runpy._run_module_as_main(sys.argv[0])  # type: ignore[attr-defined]
        else:
            _run_file(sys.argv[0], program)
    except Exception as error:
        _report(error)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
