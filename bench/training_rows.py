"""The row kernels for training, against a copy of the same bytes and against torch.compile.

    python bench/training_rows.py [--no-torch]

Each kernel is compiled for its row length and any number of rows, and checked against torch in f32.
torch.compile gets the same formula and the same saved statistics, with static shapes. The exit
status is 3 if a goal is missed.
"""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import cute_mlir as cute
import torch
from figures import MISSED, record
from timing import Work, compare, geometric_mean, input_sets
from torch import Tensor

Operands = dict[str, Any]

BYTES = 2**28
# torch.compile takes long to compile, and so gets only the first of these.
COMPILED_LENGTHS = (128, 768, 4096, 32768, 131072, 262144)
MORE_LENGTHS = (1000, 5120, 14336, 20000, 128256, 151936)
LENGTHS = (*COMPILED_LENGTHS, *MORE_LENGTHS)
OTHER_ROWS = {
    "unaligned rows": (torch.bfloat16, (301, 4099, 50257)),
    "f16 rows": (torch.float16, (11008,)),
    "f32 rows": (torch.float32, (768, 262144)),
}
COPY, COMPILED = "the driver's copy", "torch.compile"
EPS = 1e-5
IGNORED = -100


def rms_norm(x: Tensor, w: Tensor) -> Operands:
    rstd = (x.square().mean(-1) + EPS).rsqrt()
    return {"y": x * rstd[:, None] * w, "rstd": rstd}


def layer_norm(x: Tensor, w: Tensor, bias: Tensor) -> Operands:
    mean = x.mean(-1)
    scaled = rms_norm(x - mean[:, None], w)
    return {"y": scaled["y"] + bias, "rstd": scaled["rstd"], "mean": mean}


def rms_norm_with_residual(x: Tensor, residual: Tensor, w: Tensor) -> Operands:
    return rms_norm(x + residual, w) | {"total": x + residual}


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


def rms_norm_with_residual_backward(dtotal: Tensor, *rest: Tensor) -> Operands:
    gradients = rms_norm_backward(*rest)
    return gradients | {"dx": gradients["dx"] + dtotal}


def softmax_backward(y: Tensor, dy: Tensor) -> Operands:
    return {"dx": y * (dy - (y * dy).sum(-1, keepdim=True))}


def cross_entropy_backward(x: Tensor, labels: Tensor, lse: Tensor, dloss: Tensor) -> Operands:
    is_label = torch.arange(x.shape[1], device=x.device) == labels[:, None]
    return {"dx": ((x - lse[:, None]).exp() - is_label.float()) * dloss[:, None]}


@dataclass(eq=False)
class Kernel:
    formula: Callable[..., Operands]
    source: str
    inputs: str
    outputs: str
    numbers: Operands = field(default_factory=dict)

    @property
    def is_backward(self) -> bool:
        return self.source.endswith("_backward")

    def count_rows(self, row_bytes: int) -> int:
        """Four matrices are smaller, since the driver may copy 512 MiB a fifth slower."""
        return (BYTES * 3 // 4 if "total" in self.inputs + self.outputs else BYTES) // row_bytes


LABELLED = {"ignore_index": IGNORED}
SOFTMAX = Kernel(softmax, "softmax", "x", "y")
KERNELS = [
    Kernel(rms_norm, "norm", "x w", "y rstd", {"eps": EPS}),
    Kernel(layer_norm, "norm", "x w bias", "y rstd mean", {"eps": EPS, "centered": True}),
    Kernel(rms_norm_with_residual, "norm", "x residual w", "y total rstd", {"eps": EPS}),
    SOFTMAX,
    Kernel(cross_entropy, "cross_entropy", "x labels", "loss lse", LABELLED),
    Kernel(rms_norm_backward, "norm_backward", "dy x rstd w", "dx dw partials"),
    Kernel(layer_norm_backward, "norm_backward", "dy x rstd w mean", "dx dw dbias partials"),
    Kernel(
        rms_norm_with_residual_backward, "norm_backward", "dtotal dy x rstd w", "dx dw partials"
    ),
    Kernel(softmax_backward, "softmax_backward", "y dy", "dx"),
    Kernel(cross_entropy_backward, "cross_entropy_backward", "x labels lse dloss", "dx", LABELLED),
]


@dataclass(frozen=True)
class Case:
    kernel: Kernel
    rows: int
    columns: int
    dtype: torch.dtype = torch.bfloat16

    def __str__(self) -> str:
        return f"{self.kernel.formula.__name__} {self.rows}x{self.columns}"

    def describe(self, name: str, rows: Any, groups: Any) -> tuple[tuple[Any, ...], torch.dtype]:
        if name in ("x", "y", "residual", "total", "dx", "dy", "dtotal"):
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
        if "residual" in tensors:
            # Multiples of 1/16 add exactly, so the formula need not round the total.
            for name in ("x", "residual"):
                tensors[name].mul_(16).round_().div_(16)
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
            limits = torch.finfo(expected.dtype)
            bound = 2 * limits.eps * size.clamp(min=limits.smallest_normal) + 2e-5 * size.max()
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
    work = {"ours": lambda call: kernel(**sets[call % len(sets)]), COPY: device_copy(moved)}
    if with_torch:
        work[COMPILED] = compiled_by_torch(case, sets)
    times = compare(work, rounds=3)
    ours = times.pop("ours")
    ratios = ", ".join(f"{time / ours:.3f} of {peer}" for peer, time in times.items())
    rate = moved / ours / 1e9
    print(f"{case} {case.dtype}: {ours * 1e6:.1f} us, {rate:.0f} GB/s, {ratios}", flush=True)
    return {peer: time / ours for peer, time in times.items()}


def suites() -> dict[str, list[Case]]:
    """The cases of each figure, all forward or all backward."""

    def cases(kernels: list[Kernel], dtype: torch.dtype, lengths: Iterable[int]) -> list[Case]:
        return [
            Case(k, k.count_rows(n * dtype.itemsize), n, dtype) for k in kernels for n in lengths
        ]

    span = f"rows of {min(LENGTHS)} to {max(LENGTHS)}"
    found = {f"{span}, {k.formula.__name__}": cases([k], torch.bfloat16, LENGTHS) for k in KERNELS}
    for name, (dtype, lengths) in OTHER_ROWS.items():
        for way in "forward", "backward":
            kernels = [k for k in KERNELS if k.is_backward == (way == "backward")]
            found[f"{name}, {way}"] = cases(kernels, dtype, lengths)
    return found


def has_torch(case: Case) -> bool:
    is_chosen = case.dtype == torch.bfloat16 and case.columns in COMPILED_LENGTHS
    return is_chosen and case.kernel.is_backward and "--no-torch" not in sys.argv


def record_worst(work: str, peer: str, ratios: dict[Case, float], goal: float) -> bool:
    worst = min(ratios, key=ratios.__getitem__)
    detail = f"{worst}; mean {geometric_mean(ratios.values()):.3f}"
    record(f"{work}, worst", peer, ratios[worst], goal, detail)
    return ratios[worst] >= goal


def main() -> int:
    print(torch.cuda.get_device_name())
    few = Case(SOFTMAX, 8, 151936)
    ratio = measure(few)[COPY]
    record(str(few), COPY, ratio, 0.50)
    met = [ratio >= 0.50]
    for work, cases in suites().items():
        measured = {case: measure(case, has_torch(case)) for case in cases}
        goals = {COPY: 0.90 if cases[0].kernel.is_backward else 0.93, COMPILED: 1.00}
        for peer, goal in goals.items():
            if ratios := {case: each[peer] for case, each in measured.items() if peer in each}:
                name = work if peer == COPY else work.replace("rows", "six lengths", 1)
                met.append(record_worst(name, peer, ratios, goal))
    return 0 if all(met) else MISSED


if __name__ == "__main__":
    sys.exit(main())
