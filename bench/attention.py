"""The attention kernel against cuDNN, through torch. Each figure is cuDNN's time over ours.

    python bench/attention.py [--sustained] [--width 64] [NAME=VALUE[:NAME=VALUE]...]...

Each argument is one more contender, with these compile-time parameters.
"""

import argparse
import ast
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cute_mlir as cute
import torch
from figures import record
from timing import Work, compare, geometric_mean, input_sets
from torch.nn.attention import SDPBackend, sdpa_kernel

BATCH, HEADS = 4, 16
LENGTHS = 2048, 4096, 8192
# q, k, v and o.
Operands = list[torch.Tensor]
Attention = Callable[[Operands], torch.Tensor]


def operands(length: int, width: int) -> Operands:
    shape = BATCH, HEADS, length, width
    return [torch.randn(shape, device="cuda", dtype=torch.bfloat16) for _ in range(4)]


def cudnn(causal: bool, tensors: Operands) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(*tensors[:3], is_causal=causal)


def compile_kernel(causal: bool, example: Operands, spelling: str) -> Attention:
    """One kernel serves every length."""
    settings = (setting.split("=") for setting in spelling.split(":") if setting)
    constants = {name: ast.literal_eval(value) for name, value in settings}
    types = [
        cute.from_dlpack(t, assumed_align=16).mark_compact_shape_dynamic(mode=2) for t in example
    ]
    kernel = cute.compile("attention.mlir", *types, causal=int(causal), **constants)

    def attend(tensors: Operands) -> torch.Tensor:
        kernel(*tensors)
        return tensors[3]

    return attend


def checked(name: str, attend: Attention, causal: bool, sets: list[Operands]) -> Work:
    """The work of a contender that has first given the right result, on some rows of each head."""
    q, k, v, o = sets[0]
    o.fill_(torch.nan)
    result = attend(sets[0])
    keys = torch.arange(k.shape[2], device="cuda")
    rows = keys[::61]
    scores = q[:, :, rows].double() @ k.double().mT / q.shape[3] ** 0.5
    if causal:
        scores.masked_fill_(keys > rows[:, None], -torch.inf)
    reference = scores.softmax(-1) @ v.double()
    error = ((result[:, :, rows] - reference).norm(dim=-1) / reference.norm(dim=-1)).max()
    if not (error < torch.finfo(o.dtype).eps and result.isfinite().all()):
        raise SystemExit(f"{name or 'attention'} is wrong: a row's relative error is {error}")
    return lambda call: attend(sets[call % len(sets)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("variants", nargs="*")
    parser.add_argument("--sustained", action="store_true")
    parser.add_argument("--width", type=int, default=128, help="D")
    options = parser.parse_args()

    print(torch.cuda.get_device_name(), "sustained" if options.sustained else "burst")
    ratios: dict[str, list[float]] = {variant: [] for variant in ["", *options.variants]}
    for causal in (False, True):
        example = operands(128, options.width)
        with ThreadPoolExecutor() as pool:
            compiled = pool.map(partial(compile_kernel, causal, example), ratios)
        contenders: dict[str, Attention] = {"cuDNN": partial(cudnn, causal)}
        contenders.update(zip(ratios, compiled, strict=True))
        for length in LENGTHS:
            size = BATCH * HEADS * length * options.width
            sets = [operands(length, options.width) for _ in range(input_sets(8 * size))]
            work = {name: checked(name, f, causal, sets) for name, f in contenders.items()}
            times = compare(work, sustained=options.sustained)
            for variant, figures in ratios.items():
                figures.append(times["cuDNN"] / times[variant])
            tflop = (2 if causal else 4) * size * length / 1e12
            title = f"attention {BATCH}x{HEADS}x{length}x{options.width}{', causal' * causal}"
            record(title, "cuDNN", ratios[""][-1], 0.9, f"{tflop / times['']:.0f} TFLOP/s")
            print(
                f"{BATCH}x{HEADS}x{length}x{options.width} {'causal' if causal else 'full  '}",
                f"cuDNN {tflop / times['cuDNN']:4.0f}, ours {tflop / times['']:4.0f} TFLOP/s ",
                *(f"{figures[-1]:.3f}" for figures in ratios.values()),
                flush=True,
            )
    for variant, figures in ratios.items():
        mean = geometric_mean(figures)
        print(f"{variant or 'attention'}: geometric mean {mean:.3f}, least {min(figures):.3f}")


if __name__ == "__main__":
    main()
