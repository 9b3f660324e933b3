"""Runs the entries of smem_size.mlir with no framework: on the GPU if there is one."""

from pathlib import Path

import cute_mlir as cute

SOURCE = Path(__file__).parents[1] / "smem_size.mlir"

for entry in ("no_smem", "auto_size", "too_small"):
    function = cute.compile(SOURCE, entry=entry)
    function(stream=cute.default_stream())
    cute.synchronize()
