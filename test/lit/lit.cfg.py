"""The lit configuration for .mlir tests: this project's, and those of your own kernels.

RUN lines find cute-opt, cute-run, cute-compile, cute-layout, FileCheck, not and split-file.
%device is $CUTE_DEVICE or cpu, %kernels is the kernel library, %plugin is the plugin for mlir-opt,
and %python is lit's Python.
The tools come from $CUTE_BIN, or else from the tree that holds this file.
"""

import os
import shutil
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
installed = here.parent.name == "cute-mlir" and here.parents[1].name == "share"
default_tools = here.parents[2] / "bin" if installed else here.parents[1] / "build" / "bin"
tools = Path(os.environ.get("CUTE_BIN") or default_tools).resolve()
if not (tools / "cute-opt").exists():
    lit_config.fatal(f"there is no cute-opt in {tools}; build it, or set CUTE_BIN")

search = os.pathsep.join(
    [os.environ.get("CUTE_LLVM_BIN", "/usr/lib/llvm-22/bin"), os.environ.get("PATH", os.defpath)]
)
if not shutil.which("FileCheck", path=search):
    lit_config.fatal("there is no FileCheck; install llvm-22-tools, or set CUTE_LLVM_BIN")

config.name = "cute"
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_format = lit.formats.ShTest(execute_external=False)
if not installed:
    config.test_exec_root = str(tools.parent / "test" / "lit")
    config.environment["CUTE_CACHE_DIR"] = str(tools.parent / "test" / "cache")

passed_on = ("CUTE_", "CUDA_", "ASAN_", "UBSAN_", "LSAN_", "HOME", "XDG_")
config.environment.update({k: v for k, v in os.environ.items() if k.startswith(passed_on)})
config.environment["PATH"] = f"{tools}{os.pathsep}{search}"

device = os.environ.get("CUTE_DEVICE", "cpu")
plugin = tools.parent / "lib" / "libcute_plugin.so"
config.substitutions += [
    ("%device", device),
    ("%kernels", str(tools.parent / "share" / "cute-mlir" / "kernels")),
    ("%plugin", str(plugin)),
    ("%python", sys.executable),
]

# For REQUIRES lines.
config.available_features.add(device.partition(":")[0])
if plugin.exists() and shutil.which("mlir-opt", path=search):
    config.available_features.add("plugin")
if shutil.which("ptxas"):
    config.available_features.add("ptxas")
toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
if any(root and Path(root, "nvvm/libdevice/libdevice.10.bc").exists() for root in toolkits):
    config.available_features.add("libdevice")
if os.environ.get("CUTE_LONG") == "1":
    config.available_features.add("long")
