"""Lets the simulator stand in for a GPU, in programs that say device="cuda".

The launcher calls `install` under `--device cpu`. Nothing else knows of this folder.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec

from .. import devices
from ..launcher.imports import after_import


def install() -> None:
    devices.simulator_stands_in = True
    _replace_bindings()
    after_import("torch", lambda: importlib.import_module(".torch_cuda", __name__).install())


def _replace_bindings() -> None:
    """Whether or not cuda-bindings is installed. Other packages under `cuda` stay as they are."""
    from . import driver, runtime

    if "cuda" not in sys.modules:
        spec = importlib.util.find_spec("cuda")
        if not spec or spec.submodule_search_locations is None:
            spec = ModuleSpec("cuda", None, is_package=True)
        sys.modules["cuda"] = importlib.util.module_from_spec(spec)
    bindings = importlib.util.module_from_spec(ModuleSpec("cuda.bindings", None, is_package=True))
    vars(bindings)["__version__"] = "13.0.0"
    for name, module in {
        "cuda.bindings": bindings,
        "cuda.bindings.driver": driver,
        "cuda.bindings.runtime": runtime,
        # Their names before release 12.6.
        "cuda.cuda": driver,
        "cuda.cudart": runtime,
    }.items():
        parent, _, child = name.rpartition(".")
        sys.modules[name] = module
        setattr(sys.modules[parent], child, module)
