"""Prints what a linker needs for an exported object file."""

import argparse
from pathlib import Path

from ..runtime import find_runtime_libraries

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    wanted = parser.add_mutually_exclusive_group(required=True)
    for flag in ("libdir", "ldflags", "libs"):
        wanted.add_argument(f"--{flag}", dest="wanted", action="store_const", const=flag)
    parser.add_argument("--with-tvm-ffi", action="store_true")
    flags = parser.parse_args()
    paths = list(map(Path, find_runtime_libraries(flags.with_tvm_ffi)))
    answers = {
        "libdir": ":".join(str(path.parent) for path in paths),
        "ldflags": " ".join(f"-L{path.parent}" for path in paths),
        "libs": " ".join(f"-l:{path.name}" for path in paths),
    }
    print(answers[flags.wanted])
