"""The backward pass of attention in bf16, against the faster of torch's cuDNN and flash back ends.

    python bench/attention_backward.py [--deterministic] [--lengths S...] [--widths D...]

Each figure is the peer's time over ours. A problem has 16,384 queries in each of 2048 / D heads.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import product
from typing import Any

import cute_mlir.operators as ops
import torch
from figures import record
from timing import Work, compare, geometric_mean

TOKENS, MODEL_WIDTH = 16384, 2048
# The ops behind scaled_dot_product_attention, whose choice of a back end holds for all threads.
PEERS = {
    "cuDNN": partial(
        torch.ops.aten._scaled_dot_product_cudnn_attention, attn_bias=None, compute_log_sumexp=True
    ),
    "flash": torch.ops.aten._scaled_dot_product_flash_attention,
}


def peer(forward: Any, causal: bool, do: torch.Tensor, inputs: list[torch.Tensor]) -> Work:
    """Calls autograd's node directly, which runs it on the stream that is being captured."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    o = forward(*leaves, is_causal=causal)[0]

    def work(_: int) -> object:
        with torch.no_grad():
            return o.grad_fn(do)

    return work


def contenders(
    data: torch.Tensor, deterministic: bool, width: int, causal: bool, length: int
) -> dict[str, Work]:
    """Runs each once. The operands of a problem are several times the size of the L2 cache."""
    shape = max(1, TOKENS // length), MODEL_WIDTH // width, length, width
    do, q, k, v = (row[: torch.Size(shape).numel()].view(shape) for row in data)
    o, lse = ops.attention(q, k, v, causal=causal, return_lse=True)
    options: dict[str, Any] = {"causal": causal, "deterministic": deterministic}
    work = {name: peer(forward, causal, do, [q, k, v]) for name, forward in PEERS.items()}
    work["ours"] = lambda _: ops.attention_backward(do, q, k, v, o, lse, **options)
    ours: Any = work["ours"](0)
    theirs: Any = work["flash"](0)
    work["cuDNN"](0)
    for name, x, y in zip("qkv", ours, theirs, strict=False):
        error = (x - y).float().norm() / y.float().norm()
        if not error < torch.finfo(x.dtype).eps:
            raise SystemExit(f"d{name} of {shape} is wrong: its relative error is {error}")
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--deterministic", action="store_true")
    parser.add_argument("--lengths", type=int, nargs="+", default=[256, 1024, 4096, 16384])
    parser.add_argument("--widths", type=int, nargs="+", default=[64, 96, 128, 256])
    options = parser.parse_args()

    size = max(TOKENS, *options.lengths) * MODEL_WIDTH
    data = torch.randn(4, size, device="cuda", dtype=torch.bfloat16)
    # All compile at once. torch keeps cuDNN's plans for each thread, so a case keeps its thread.
    cases = product(options.widths, (False, True), options.lengths)
    threads = {case: ThreadPoolExecutor(1) for case in cases}
    works = {
        case: thread.submit(contenders, data, options.deterministic, *case)
        for case, thread in threads.items()
    }
    wait(works.values())
    print(torch.cuda.get_device_name())
    ratios = []
    for case, thread in threads.items():
        width, causal, length = case
        times = thread.submit(compare, works.pop(case).result(), rounds=5).result()
        # Returns the pools of the graphs, which would otherwise fill the GPU.
        torch.cuda.empty_cache()
        best = min(PEERS, key=times.__getitem__)
        ratios.append(times[best] / times["ours"])
        queries = max(1, TOKENS // length) * length * (MODEL_WIDTH // width)
        speed = (5 if causal else 10) * queries * length * width / times["ours"] / 1e12
        title = f"attention backward, S {length}, D {width}{', causal' * causal}"
        record(title, best, ratios[-1], 0.92, f"{speed:.0f} TFLOP/s")
        print(f"{title:48} {speed:4.0f} TFLOP/s, {ratios[-1]:.3f} of {best}", flush=True)
    record("attention backward, geometric mean", "cuDNN or flash", geometric_mean(ratios), 1.03)
    print(f"geometric mean {geometric_mean(ratios):.3f}, least {min(ratios):.3f}")


if __name__ == "__main__":
    main()
