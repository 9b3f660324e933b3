"""Triton's add and TMA matmul, as compile_time.py's peers. Compiling them needs no GPU."""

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


def ptxas() -> str:
    return str(triton.knobs.nvidia.ptxas.path)
