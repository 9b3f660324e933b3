#!/usr/bin/env python3
"""The host's time for a checked call from Python with three torch tensors, against torch.add."""

import statistics
import time
from collections.abc import Callable

import cute_mlir as cute
import torch
from figures import record_cost

# A batch is short enough that the driver's queue never fills.
BATCH, ROUNDS = 200, 201


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(BATCH):
        call()
    return (time.perf_counter() - start) / BATCH * 1e6


def main() -> None:
    a, b, c = torch.rand((3, 8, 128), device="cuda")
    add = cute.compile("add.mlir", a, b, c)
    add(a, b, c)
    if not torch.equal(c, a + b):
        raise SystemExit("the sum is wrong")
    x, y, z = map(cute.from_dlpack, (a, b, c))
    stream = cute.current_stream()
    contenders: dict[str, Callable[[], object]] = {
        "torch.add(a, b, out=c)": lambda: torch.add(a, b, out=c),
        "add(a, b, c)": lambda: add(a, b, c),
        "the same on cute.Tensor": lambda: add(x, y, z),
        "add(a, b, c, stream=s)": lambda: add(a, b, c, stream=stream),
    }
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            samples[name].append(microseconds(call))
    medians = {name: statistics.median(times) for name, times in samples.items()}
    peer = next(iter(medians.values()))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for name, median in medians.items():
        print(f"{name:26}{median:6.2f} us{median / peer:6.2f}")
    ours = medians["add(a, b, c)"]
    detail = f"{ours:.2f} and {peer:.2f} us"
    record_cost("checked call from Python, torch tensors", "torch.add", ours / peer, 1.0, detail)


if __name__ == "__main__":
    main()
