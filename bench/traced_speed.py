"""The kernels of examples/traced in Python, against the same kernels in .mlir."""

import runpy
from pathlib import Path

import cute_mlir
import torch
from cute_mlir.cutlass import cute
from figures import record
from timing import Work, compare

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples/traced"
ROUNDS = 40  # an even number, so that each goes first equally often


def typed(tensors: list[torch.Tensor]) -> list[object]:
    return [cute.runtime.from_dlpack(tensor, assumed_align=16) for tensor in tensors]


def measure(
    title: str,
    name: str,
    tensors: list[torch.Tensor],
    expected: torch.Tensor,
    peer: tuple[Path, list[torch.Tensor]] | None = None,
) -> None:
    """The peer is a source and its arguments; by default the example's twin, with the same."""
    path, views = peer or (EXAMPLES / f"{name}.mlir", tensors)
    traced = cute.compile(runpy.run_path(str(EXAMPLES / f"{name}.py"))[name], *typed(tensors))
    source = cute_mlir.compile(path, *typed(views))
    work: dict[str, Work] = {
        "traced": lambda _: traced(*tensors),
        "source": lambda _: source(*views),
    }
    for call in work.values():
        tensors[-1].fill_(torch.nan)
        call(0)
        if not torch.equal(tensors[-1], expected):
            raise SystemExit(f"{title} is wrong")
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
    product = (a.float() @ b.float().T).half()
    measure("Python's mma.sync GEMM 4096^3 f16", "mma_gemm", [a, b, d], product)
    peer = (ROOT / "kernels/gemm_sm90.mlir", [a, b.T, d])
    measure("Python's Hopper GEMM 4096^3 f16", "hopper_gemm", [a, b, d], product, peer)


if __name__ == "__main__":
    main()
