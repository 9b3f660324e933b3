"""Where the installed tree is, and the entry of its tools as scripts of the wheel."""

import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).absolute().parent

# A wheel's package holds the tree. Elsewhere the tree holds the package, in python/.
PREFIX = _PACKAGE if (_PACKAGE / "lib").is_dir() else _PACKAGE.parents[1]
KERNELS = PREFIX / "share/cute-mlir/kernels"


def run_tool() -> None:
    """Becomes the tool that has this script's name."""
    tool = PREFIX / "bin" / Path(sys.argv[0]).name
    os.execv(tool, [str(tool), *sys.argv[1:]])
