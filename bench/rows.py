"""transpose, rmsnorm and softmax against torch and the driver's copy.

    python bench/rows.py

Each figure is the peer's time over ours. The goals are for kernels compiled for their shapes; one
that is compiled for any shape is shown beside it. The exit status is 3 if a goal is missed.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import cute_mlir as cute
import torch
from figures import MISSED, record
from timing import Work, compare, input_sets

Tensors = list[torch.Tensor]


def transpose(x: torch.Tensor) -> torch.Tensor:
    return x.t().contiguous()


def rmsnorm(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, w.shape, w, 1e-6)


def softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, -1)


@dataclass
class Case:
    function: Callable[..., torch.Tensor]
    shape: tuple[int, int]
    dtype: torch.dtype
    peers: tuple[str, ...]  # the goal is a share of the fastest of these
    goal: float

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        return f"{self.function.__name__} {self.shape[0]}x{self.shape[1]} {dtype}"

    def operands(self) -> Tensors:
        """Random inputs, then a poisoned output."""
        x = torch.randn(self.shape, device="cuda", dtype=self.dtype)
        weights = [torch.randn_like(x[0])] if self.function is rmsnorm else []
        shape = self.shape[::-1] if self.function is transpose else self.shape
        return [x, *weights, x.new_full(shape, torch.nan)]


TORCH = ("eager", "torch.compile")
CASES = [
    Case(transpose, (8192, 8192), torch.float32, ("torch.compile",), 1.00),
    Case(rmsnorm, (16384, 4096), torch.bfloat16, ("torch.compile",), 0.97),
    Case(rmsnorm, (4096, 32768), torch.bfloat16, ("torch.compile",), 0.97),
    Case(softmax, (16384, 4096), torch.bfloat16, ("copy",), 0.93),
    Case(softmax, (4096, 32768), torch.bfloat16, ("copy",), 0.93),
    *(
        Case(function, (4099, 4099), dtype, TORCH, 0.90)
        for function in (transpose, rmsnorm, softmax)
        for dtype in (torch.float32, torch.bfloat16)
    ),
]


def ours(case: Case, kernel: Callable[..., object], sets: list[Tensors]) -> Work:
    """Checks the kernel against torch in f32 first."""
    *inputs, output = sets[0]
    output.fill_(torch.nan)
    kernel(*sets[0])
    expected = case.function(*(tensor.float() for tensor in inputs))
    tolerance = 0 if case.function is transpose else max(torch.finfo(case.dtype).eps, 1e-5)
    torch.testing.assert_close(output.float(), expected, rtol=tolerance, atol=0)
    return lambda call: kernel(*sets[call % len(sets)])


def theirs(function: Callable[..., torch.Tensor], sets: list[Tensors]) -> Work:
    """Keeps the latest results, so that torch's outputs rotate as ours do."""
    results: dict[int, torch.Tensor] = {}

    def work(call: int) -> None:
        results[call % len(sets)] = function(*sets[call % len(sets)][:-1])

    work(0)
    return work


def device_copy(sets: list[Tensors]) -> Work:
    pairs = [(tensors[-1].view(-1), tensors[0].view(-1)) for tensors in sets]
    return lambda call: torch.Tensor.copy_(*pairs[call % len(pairs)])


def measure(case: Case) -> bool:
    moved = 2 * case.shape[0] * case.shape[1] * case.dtype.itemsize
    sets = [case.operands() for _ in range(input_sets(moved))]
    source = f"{case.function.__name__}.mlir"
    static = cute.compile(source, *(cute.from_dlpack(t, assumed_align=16) for t in sets[0]))
    times = compare(
        {
            "static": ours(case, static, sets),
            "dynamic": ours(case, cute.compile(source, *sets[0]), sets),
            "copy": device_copy(sets),
            "eager": theirs(case.function, sets),
            "torch.compile": theirs(torch.compile(case.function, dynamic=False), sets),
        }
    )
    peer = min(case.peers, key=times.__getitem__)
    ratio = times[peer] / times["static"]
    rates = ", ".join(f"{name} {moved / time / 1e9:.0f}" for name, time in times.items())
    print(
        f"{case}: {ratio:.3f} of {peer} (goal {case.goal:.2f}), "
        f"dynamic {times[peer] / times['dynamic']:.3f}; GB/s: {rates}",
        flush=True,
    )
    dynamic = times[peer] / times["dynamic"]
    detail = f"{moved / times['static'] / 1e9:.0f} GB/s; for any shape {dynamic:.3f}"
    record(
        str(case),
        {"copy": "the driver's copy", "eager": "torch"}.get(peer, peer),
        ratio,
        case.goal,
        detail,
    )
    return ratio >= case.goal


def main() -> int:
    print(torch.cuda.get_device_name())
    met = [measure(case) for case in CASES]
    return 0 if all(met) else MISSED


if __name__ == "__main__":
    sys.exit(main())
