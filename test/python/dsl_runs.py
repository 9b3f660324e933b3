"""Runs a Python kernel on NumPy arrays, under --check, on the device that is being tested."""

import numpy as np
from cute_mlir.cutlass import cute
from cute_mlir.cutlass.cute.runtime import from_dlpack
from harness import DEVICE


def call(host, *arrays, dynamic=False, as_list=False):
    """Calls a jit function, and leaves its results in the arrays."""
    memories = arrays
    if DEVICE != "cpu":
        import torch

        memories = [torch.from_numpy(array).to(DEVICE) for array in arrays]
    tensors = [from_dlpack(memory, assumed_align=16) for memory in memories]
    if dynamic:
        tensors = [tensor.mark_layout_dynamic() for tensor in tensors]
    tensors = [tensors] if as_list else tensors
    function = cute.compile(host, *tensors, options="--check")
    function(*tensors)
    for array, memory in zip(arrays, memories, strict=True):
        if DEVICE != "cpu":
            np.copyto(array, memory.cpu().numpy())
    return function


def launch(kernel, *arrays, threads=1, dynamic=False):
    """One block."""

    @cute.jit
    def host(tensors):
        kernel(*tensors).launch(grid=1, block=threads)

    return call(host, *arrays, dynamic=dynamic, as_list=True)


def on_host(function, *arrays):
    cute.compile(function, *map(from_dlpack, arrays), options="--device cpu")(
        *map(from_dlpack, arrays)
    )
