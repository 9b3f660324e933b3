"""The row kernels for training, against a copy of the same bytes and against torch.compile.

    python bench/training_rows.py [--no-torch]

Each kernel is compiled for its row length and any number of rows, and checked against torch in f32.
torch.compile gets the same formula and the same saved statistics, with static shapes. The exit
status is 3 if a goal is missed.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cute_mlir as cute
import torch
from figures import MISSED, record
from timing import Work, compare, geometric_mean, input_sets
from torch import Tensor

Operands = dict[str, Any]

ELEMENTS = 2**27
LENGTHS = (128, 768, 4096, 32768, 131072, 262144)
EPS = 1e-5
IGNORED = -100


def rms_norm(x: Tensor, w: Tensor) -> Operands:
    rstd = (x.square().mean(-1) + EPS).rsqrt()
    return {"y": x * rstd[:, None] * w, "rstd": rstd}


def layer_norm(x: Tensor, w: Tensor, bias: Tensor) -> Operands:
    mean = x.mean(-1)
    scaled = rms_norm(x - mean[:, None], w)
    return {"y": scaled["y"] + bias, "rstd": scaled["rstd"], "mean": mean}


def softmax(x: Tensor) -> Operands:
    return {"y": x.softmax(-1)}


def cross_entropy(x: Tensor, labels: Tensor) -> Operands:
    lse = x.logsumexp(-1)
    return {"loss": lse - x.gather(1, labels[:, None])[:, 0], "lse": lse}


def rms_norm_backward(dy: Tensor, x: Tensor, rstd: Tensor, w: Tensor) -> Operands:
    normal = x * rstd[:, None]
    dx = (dy * w - normal * (dy * w * normal).mean(-1, keepdim=True)) * rstd[:, None]
    return {"dx": dx, "dw": (dy * normal).sum(0)}


def layer_norm_backward(dy: Tensor, x: Tensor, rstd: Tensor, w: Tensor, mean: Tensor) -> Operands:
    scaled = rms_norm_backward(dy, x - mean[:, None], rstd, w)
    dx = scaled["dx"] - (dy * w).mean(-1, keepdim=True) * rstd[:, None]
    return {"dx": dx, "dw": scaled["dw"], "dbias": dy.sum(0)}


def softmax_backward(y: Tensor, dy: Tensor) -> Operands:
    return {"dx": y * (dy - (y * dy).sum(-1, keepdim=True))}


def cross_entropy_backward(x: Tensor, labels: Tensor, lse: Tensor, dloss: Tensor) -> Operands:
    is_label = torch.arange(x.shape[1], device=x.device) == labels[:, None]
    return {"dx": ((x - lse[:, None]).exp() - is_label.float()) * dloss[:, None]}


@dataclass
class Kernel:
    formula: Callable[..., Operands]
    source: str
    inputs: str
    outputs: str
    numbers: Operands = field(default_factory=dict)

    @property
    def is_backward(self) -> bool:
        return self.source.endswith("_backward")


LABELLED = {"ignore_index": IGNORED}
SOFTMAX = Kernel(softmax, "softmax", "x", "y")
KERNELS = [
    Kernel(rms_norm, "norm", "x w", "y rstd", {"eps": EPS}),
    Kernel(layer_norm, "norm", "x w bias", "y rstd mean", {"eps": EPS, "centered": True}),
    SOFTMAX,
    Kernel(cross_entropy, "cross_entropy", "x labels", "loss lse", LABELLED),
    Kernel(rms_norm_backward, "norm_backward", "dy x rstd w", "dx dw partials"),
    Kernel(layer_norm_backward, "norm_backward", "dy x rstd w mean", "dx dw dbias partials"),
    Kernel(softmax_backward, "softmax_backward", "y dy", "dx"),
    Kernel(cross_entropy_backward, "cross_entropy_backward", "x labels lse dloss", "dx", LABELLED),
]


@dataclass
class Case:
    kernel: Kernel
    rows: int
    columns: int
    dtype: torch.dtype = torch.bfloat16

    def __str__(self) -> str:
        return f"{self.kernel.formula.__name__} {self.rows}x{self.columns}"

    def describe(self, name: str, rows: Any, groups: Any) -> tuple[tuple[Any, ...], torch.dtype]:
        if name in ("x", "y", "dx", "dy"):
            return (rows, self.columns), self.dtype
        if name in ("w", "bias", "dw", "dbias"):
            return (self.columns,), self.dtype
        if name == "partials":
            return (2, groups, self.columns), torch.float32
        return (rows,), torch.int64 if name == "labels" else torch.float32

    def operands(self) -> Operands:
        """Random inputs and poisoned outputs."""
        groups = torch.cuda.get_device_properties(0).multi_processor_count
        tensors = {}
        for name in f"{self.kernel.inputs} {self.kernel.outputs}".split():
            shape, dtype = self.describe(name, self.rows, groups)
            tensors[name] = tensor = torch.empty(shape, dtype=dtype, device="cuda")
            if name in self.kernel.outputs.split():
                tensor.fill_(torch.nan)
            elif name == "labels":
                tensor.random_(self.columns)
            else:
                tensor.normal_()
        return tensors

    def compile(self, **constants: Any) -> Callable[..., object]:
        types: Operands = {}
        for name in f"{self.kernel.inputs} {self.kernel.outputs}".split():
            shape, dtype = self.describe(name, cute.sym_int64(), cute.sym_int64())
            order = tuple(reversed(range(len(shape))))
            types[name] = cute.make_fake_compact_tensor(
                dtype, shape, stride_order=order, assumed_align=16
            )
        arguments: Operands = types | self.kernel.numbers | constants
        return cute.compile(f"{self.kernel.source}.mlir", **arguments)

    def expect(self, operands: Operands) -> Operands:
        """The formula in f32, rounded as the outputs are."""
        inputs = (operands[name] for name in self.kernel.inputs.split())
        results = self.kernel.formula(*(t.float() if t.is_floating_point() else t for t in inputs))
        return {name: result.to(operands[name].dtype) for name, result in results.items()}

    def check(self, kernel: Callable[..., object], operands: Operands) -> None:
        kernel(**operands)
        for name, expected in self.expect(operands).items():
            size = expected.float().abs()
            bound = 2 * torch.finfo(expected.dtype).eps * size + 2e-5 * size.max()
            if not ((operands[name] - expected).abs() <= bound).all():
                raise AssertionError(f"{self}: '{name}' is wrong")


def moved_bytes(operands: Operands) -> int:
    return sum(tensor.nbytes for name, tensor in operands.items() if name != "partials")


def device_copy(moved: int) -> Work:
    """The size is rounded down to 64 KiB, since the driver copies odd sizes a fifth slower."""
    buffers = torch.randn(input_sets(moved), 2, moved // 2**17 * 2**14, device="cuda")
    pairs = [tuple(pair) for pair in buffers]
    return lambda call: torch.Tensor.copy_(*pairs[call % len(pairs)])


def compiled_by_torch(case: Case, sets: list[Operands]) -> Work:
    torch.compiler.reset()
    function = torch.compile(case.expect, dynamic=False, fullgraph=True)
    return lambda call: function(sets[call % len(sets)])


def measure(case: Case, with_torch: bool = False) -> dict[str, float]:
    """Each peer's time over ours."""
    sets = [case.operands()]
    moved = moved_bytes(sets[0])
    sets += [case.operands() for _ in range(input_sets(moved) - 1)]
    kernel = case.compile()
    case.check(kernel, sets[0])
    work = {"ours": lambda call: kernel(**sets[call % len(sets)]), "copy": device_copy(moved)}
    if with_torch:
        work["torch.compile"] = compiled_by_torch(case, sets)
    times = compare(work, rounds=5)
    ours = times.pop("ours")
    ratios = ", ".join(f"{time / ours:.3f} of {peer}" for peer, time in times.items())
    print(f"{case}: {ours * 1e6:.1f} us, {moved / ours / 1e9:.0f} GB/s, {ratios}", flush=True)
    return {peer: time / ours for peer, time in times.items()}


def record_worst(kernel: Kernel, peer: str, ratios: dict[int, float], goal: float) -> bool:
    worst = min(ratios, key=ratios.__getitem__)
    work = f"rows of {min(ratios)} to {max(ratios)}, {kernel.formula.__name__}, worst"
    detail = f"rows of {worst}; mean {geometric_mean(ratios.values()):.3f}"
    record(work, peer, ratios[worst], goal, detail)
    return ratios[worst] >= goal


def main() -> int:
    print(torch.cuda.get_device_name())
    few = Case(SOFTMAX, 8, 151936)
    ratio = measure(few)["copy"]
    record(str(few), "the driver's copy", ratio, 0.50)
    met = [ratio >= 0.50]
    for kernel in KERNELS:
        with_torch = kernel.is_backward and "--no-torch" not in sys.argv
        ratios = {n: measure(Case(kernel, ELEMENTS // n, n), with_torch) for n in LENGTHS}
        goals = [("copy", "the driver's copy", 0.90 if kernel.is_backward else 0.93)]
        goals += [("torch.compile", "torch.compile", 1.00)] * with_torch
        for key, peer, goal in goals:
            met.append(record_worst(kernel, peer, {n: r[key] for n, r in ratios.items()}, goal))
    return 0 if all(met) else MISSED


if __name__ == "__main__":
    sys.exit(main())
