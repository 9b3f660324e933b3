"""Checks a Triton kernel on NumPy arrays, with no GPU. It needs Triton 3.6.

    check(softmax)[(rows,)](x, y, columns, BLOCK=256)

takes the place of `softmax[(rows,)](...)`. Copy this file to use `check` on kernels of your own.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cute_mlir as cute
import numpy as np
import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature
from triton.tools.tensor_descriptor import TensorDescriptor


class Array:
    """A NumPy array, with as much of a torch tensor as Triton looks at."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.dtype, self.shape = array, array.dtype, array.shape

    def data_ptr(self) -> int:
        return self.array.ctypes.data

    def stride(self) -> list[int]:
        return [stride // self.array.itemsize for stride in self.array.strides]


def descriptor(array: np.ndarray, block_shape: list[int]) -> TensorDescriptor:
    """TensorDescriptor.from_tensor for a NumPy array."""
    return TensorDescriptor.from_tensor(Array(array), block_shape)


def compile_to_ptx(source: ASTSource, backend: Any, options: Any) -> tuple[str, dict[str, Any]]:
    """triton.compile, stopped before ptxas. The dict has what a launch needs."""
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(options), backend.get_module_map()
    code = source.make_ir(backend.target, options, *helpers, context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    metadata = dict(options.__dict__)
    for name, stage in stages.items():
        if name != "cubin":
            code = stage(code, metadata)
    return code, metadata


def flatten(name: str, value: Any, kind: Any, maps: list[Any]) -> Iterator[tuple[str, Any]]:
    """The parameters that Triton makes of one argument."""
    if isinstance(value, TensorDescriptor):
        array, sizes = value.base.array, [*value.shape, *value.strides]
        if maps:
            if value.padding != "zero" or sizes != [*array.shape, *value.base.stride()]:
                raise ValueError(f"'{name}' must describe its whole array, padded with zeros")
            tiling = maps.pop(0)
            swizzle = (0, 32, 64, 128)[tiling["swizzle"]]
            parts = [cute.TensorMap(array, tiling["block_size"], swizzle), *sizes]
        else:
            parts = [array, *sizes, value.padding == "nan", *sizes]
        yield from ((name, part) for part in parts)
    elif isinstance(kind, tuple):
        for index, item in enumerate(value):
            yield from flatten(f"{name}[{index}]", item, kind[index], maps)
    elif kind != "constexpr":
        yield name, value.array if isinstance(value, Array) else value


@dataclass
class Launch:
    ptx: str
    arguments: list[Any]
    options: dict[str, Any]


def prepare(kernel: Any, grid: Any, *args: Any, capability: int = 90, **keywords: Any) -> Launch:
    """Compiles the kernel as Triton would for a GPU of that capability."""

    def wrap(value: Any) -> Any:
        return Array(value) if isinstance(value, np.ndarray) else value

    backend = make_backend(GPUTarget("cuda", capability, 32))
    keywords = {name: wrap(value) for name, value in keywords.items()}
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, kinds, options = bind(*map(wrap, args), **keywords)
    options, signature, *constants = kernel._pack_args(backend, keywords, bound, kinds, options)
    ptx, metadata = compile_to_ptx(ASTSource(kernel, signature, *constants), backend, options)

    maps = list(metadata["tensordesc_meta"] or [])
    named = [pair for name in bound for pair in flatten(name, bound[name], signature[name], maps)]
    first, *rest = grid(bound) if callable(grid) else grid
    blocks = (first * metadata["num_ctas"], *rest)
    scratch = np.zeros(math.prod(blocks) * metadata["global_scratch_size"] + 128, np.uint8)
    named += [("scratch", scratch[-scratch.ctypes.data % 128 :]), ("profile", None)]
    names, arguments = zip(*named, strict=True)
    sizes = {"grid": blocks, "cluster": metadata["num_ctas"], "smem": metadata["shared"]}
    return Launch(ptx, list(arguments), {"names": names, **sizes})


class check:
    """Runs a @triton.jit kernel on the simulator, and raises what the checker finds."""

    def __init__(self, kernel: Any, capability: int = 90, schedules: int = 0) -> None:
        self.kernel, self.capability, self.schedules = kernel, capability, schedules

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def run(*args: Any, **keywords: Any) -> None:
            launch = prepare(self.kernel, grid, *args, capability=self.capability, **keywords)
            kernel = cute.load_ptx(launch.ptx)
            kernel(*launch.arguments, **launch.options, check=True, schedules=self.schedules)

        return run


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x, y, columns, BLOCK: tl.constexpr, MASKED: tl.constexpr = True):  # type: ignore[no-untyped-def]
    column = tl.arange(0, BLOCK)
    offset = tl.program_id(0) * columns + column
    row = tl.load(x + offset, column < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(y + offset, weights / tl.sum(weights), column < columns if MASKED else None)


def main() -> None:
    x = np.random.default_rng(0).standard_normal((5, 200), np.float32)
    y = np.empty_like(x)
    check(softmax)[(5,)](x, y, 200, BLOCK=256)
    print("it matches NumPy:", np.allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True)))
    try:
        check(softmax)[(5,)](x, y, 200, BLOCK=256, MASKED=False)
    except RuntimeError as error:
        print("without the store's mask:", error, sep="\n")


if __name__ == "__main__":
    main()
