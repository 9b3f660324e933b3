"""Triton's add and matmuls, as peers for the host's costs. Compiling them needs no GPU."""

from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

HOPPER = GPUTarget("cuda", 90, 32)
ALIGNED = [["tt.divisibility", 16]]


@triton.jit  # type: ignore[untyped-decorator]
def _add(a: tl.tensor, b: tl.tensor, c: tl.tensor, count: tl.tensor, block: tl.constexpr) -> None:
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    inside = offsets < count
    tl.store(c + offsets, tl.load(a + offsets, inside) + tl.load(b + offsets, inside), inside)


@triton.jit  # type: ignore[untyped-decorator]
def _matmul(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    d: tl.tensor_descriptor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
) -> None:
    """Persistent, with the tile and the order of tiles of gemm_sm90."""
    rows, columns = tl.cdiv(m, 128), tl.cdiv(n, 256)
    for tile in tl.range(tl.program_id(0), rows * columns, tl.num_programs(0), flatten=True):
        first = tile // (16 * columns) * 16
        height = min(rows - first, 16)
        place = tile % (16 * columns)
        row, column = (first + place % height) * 128, place // height * 256
        total = tl.zeros((128, 256), tl.float32)
        for step in range(tl.cdiv(k, 64)):
            total = tl.dot(a.load([row, step * 64]), b.load([column, step * 64]).T, total)
        d.store([row, column], total.to(tl.float16))


@triton.jit  # type: ignore[untyped-decorator]
def _mma_matmul(a: tl.tensor, b: tl.tensor, d: tl.tensor, size: tl.constexpr) -> None:
    """With the tile of examples/traced/mma_gemm.py."""
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    for step in range(size // 64):
        depths = step * 64 + tl.arange(0, 64)
        x = tl.load(a + rows[:, None] * size + depths[None, :])
        total = tl.dot(x, tl.load(b + columns[None, :] * size + depths[:, None]), total)
    tl.store(d + rows[:, None] * size + columns[None, :], total.to(tl.float16))


def launch_add(a: Any, b: Any, c: Any) -> None:
    """Of torch tensors with 4,096 elements."""
    _add[(4,)](a, b, c, 4096, 1024)


def compile_add() -> bytes:
    signature = {"a": "*fp32", "b": "*fp32", "c": "*fp32", "count": "i32", "block": "constexpr"}
    source = ASTSource(_add, signature, {"block": 1024}, {(i,): ALIGNED for i in range(4)})
    return bytes(triton.compile(source, HOPPER).asm["cubin"])


def compile_matmul() -> bytes:
    boxes = {"a": [128, 64], "b": [256, 64], "d": [128, 256]}
    signature = {name: f"tensordesc<fp16{box}>" for name, box in boxes.items()}
    signature |= dict.fromkeys("mnk", "i32")
    source = ASTSource(_matmul, signature, {}, {(i,): ALIGNED for i in range(3, 6)})
    return bytes(triton.compile(source, HOPPER, {"num_warps": 8, "num_stages": 3}).asm["cubin"])


def compile_mma_matmul() -> bytes:
    """For sm_80, where it uses mma.sync."""
    signature = dict.fromkeys("abd", "*fp16") | {"size": "constexpr"}
    source = ASTSource(_mma_matmul, signature, {"size": 8192}, {(i,): ALIGNED for i in range(3)})
    return bytes(triton.compile(source, GPUTarget("cuda", 80, 32), {"num_stages": 3}).asm["cubin"])


def ptxas() -> str:
    return str(triton.knobs.nvidia.ptxas.path)
