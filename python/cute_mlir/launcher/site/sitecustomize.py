"""Python runs this as it starts, in each child of a process that has called install_as_cutlass().

The child may be any Python, whose path need not lead to the package.
"""

import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_OLDEST_PYTHON = (3, 11)


def _load(name: str, folders: "list[str]") -> None:
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if sys.version_info >= _OLDEST_PYTHON:
    _load("cute_mlir", [os.path.normpath(os.path.join(_HERE, "../../.."))])
    sys.modules["cute_mlir.launcher"].install_in_child()

# This file hides the one that the user or the distribution may have. Another copy of the package
# may be on the path too.
_load(
    "sitecustomize",
    [f for f in sys.path if not f.endswith(os.path.join("cute_mlir", "launcher", "site"))],
)
