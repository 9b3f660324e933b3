"""The backward pass of attention in bf16, against the faster of torch's cuDNN and flash back ends.

    python bench/attention_backward.py [--deterministic] [--lengths S...] [--widths D...]

Each figure is the peer's time over ours. A problem has 16,384 queries in each of 2048 / D heads.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import cute_mlir.operators as ops
import torch
from figures import record
from timing import Work, compare, geometric_mean
from torch.nn.attention import SDPBackend, sdpa_kernel

TOKENS, MODEL_WIDTH = 16384, 2048
PEERS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}


def peer(backend: SDPBackend, causal: bool, do: torch.Tensor, inputs: list[torch.Tensor]) -> Work:
    """Calls autograd's node directly, which runs it on the stream that is being captured."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    with sdpa_kernel(backend):
        o: Any = torch.nn.functional.scaled_dot_product_attention(*leaves, is_causal=causal)

    def work(_: int) -> object:
        with torch.no_grad():
            return o.grad_fn(do)

    return work


def contenders(length: int, width: int, causal: bool, deterministic: bool) -> dict[str, Work]:
    """The operands of one problem are several times the size of the L2 cache."""
    shape = max(1, TOKENS // length), MODEL_WIDTH // width, length, width
    do, q, k, v = (torch.randn(shape, device="cuda", dtype=torch.bfloat16) for _ in range(4))
    o, lse = ops.attention(q, k, v, causal=causal, return_lse=True)
    options: dict[str, Any] = {"causal": causal, "deterministic": deterministic}
    work = {name: peer(backend, causal, do, [q, k, v]) for name, backend in PEERS.items()}
    work["ours"] = lambda _: ops.attention_backward(do, q, k, v, o, lse, **options)
    ours: Any = work["ours"](0)
    theirs: Any = work["flash"](0)
    for name, x, y in zip("qkv", ours, theirs, strict=False):
        error = (x - y).float().norm() / y.float().norm()
        if not error < torch.finfo(x.dtype).eps:
            raise SystemExit(f"d{name} of {shape} is wrong: its relative error is {error}")
    return work


def compile_kernels(width: int, causal: bool, deterministic: bool) -> None:
    q = torch.randn(1, 1, 256, width, device="cuda", dtype=torch.bfloat16)
    o, lse = ops.attention(q, q, q, causal=causal, return_lse=True)
    ops.attention_backward(q, q, q, q, o, lse, causal=causal, deterministic=deterministic)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--deterministic", action="store_true")
    parser.add_argument("--lengths", type=int, nargs="+", default=[256, 1024, 4096, 16384])
    parser.add_argument("--widths", type=int, nargs="+", default=[64, 96, 128, 256])
    options = parser.parse_args()

    kinds = list(product(options.widths, (False, True)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda kind: compile_kernels(kind[0], kind[1], options.deterministic), kinds))
    print(torch.cuda.get_device_name())
    ratios = []
    for (width, causal), length in product(kinds, options.lengths):
        times = compare(contenders(length, width, causal, options.deterministic), rounds=5)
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
