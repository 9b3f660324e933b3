"""Where the installed tree is, and the entry of its tools as scripts of the wheel."""

import os
import sys
from typing import TYPE_CHECKING

_PACKAGE = os.path.dirname(os.path.abspath(__file__))

# A wheel's package holds the tree. Elsewhere the tree holds the package, in python/.
_IS_WHEEL = os.path.isdir(os.path.join(_PACKAGE, "lib"))
TREE = _PACKAGE if _IS_WHEEL else os.path.dirname(os.path.dirname(_PACKAGE))
LIBRARY = os.path.join(TREE, "share/cute-mlir/kernels")

if TYPE_CHECKING:
    from pathlib import Path

    PREFIX: Path
    KERNELS: Path


def __getattr__(name: str) -> "Path":
    """Those two as paths, on demand: pathlib is slow to import."""
    if name not in ("PREFIX", "KERNELS"):
        raise AttributeError(f"cute_mlir has no attribute '{name}'", name=name)
    from pathlib import Path

    return Path(TREE if name == "PREFIX" else LIBRARY)


def run_tool() -> None:
    """Becomes the tool that has this script's name."""
    tool = os.path.join(TREE, "bin", os.path.basename(sys.argv[0]))
    os.execv(tool, [tool, *sys.argv[1:]])
