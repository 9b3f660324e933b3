"""The kernels of examples/traced in Python, against the same kernels in .mlir."""

import runpy
from pathlib import Path

import cute_mlir
import torch
from cute_mlir.cutlass import cute
from figures import record
from timing import compare

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/traced"
ROUNDS = 40  # an even number, so that each goes first equally often


def measure(title: str, name: str, tensors: list[torch.Tensor], expected: torch.Tensor) -> None:
    typed = [cute.runtime.from_dlpack(tensor, assumed_align=16) for tensor in tensors]
    traced = cute.compile(runpy.run_path(str(EXAMPLES / f"{name}.py"))[name], *typed)
    source = cute_mlir.compile(EXAMPLES / f"{name}.mlir", *typed)
    for function in (traced, source):
        tensors[-1].fill_(torch.nan)
        function(*tensors)
        if not torch.equal(tensors[-1], expected):
            raise SystemExit(f"{title} is wrong")
    work = {"traced": lambda _: traced(*tensors), "source": lambda _: source(*tensors)}
    times = compare(work, rounds=ROUNDS)
    ratio = times["source"] / times["traced"]
    detail = f"{times['traced'] * 1e6:.0f} and {times['source'] * 1e6:.0f} us"
    print(f"{title}: {ratio:.3f}; {detail}", flush=True)
    record(title, "the same kernel in .mlir", ratio, 0.98, detail)


def main() -> None:
    a, b, c = torch.randn(3, 8192, 8192, device="cuda", dtype=torch.float16)
    measure("Python's add 8192x8192 f16", "add", [a, b, c], a + b)
    # Small integers, so that every sum is exact.
    a, b, d = torch.randint(-2, 3, (3, 4096, 4096), device="cuda").half()
    measure(
        "Python's mma.sync GEMM 4096^3 f16", "mma_gemm", [a, b, d], (a.float() @ b.float().T).half()
    )


if __name__ == "__main__":
    main()
