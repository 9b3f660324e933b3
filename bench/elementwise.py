"""copy and add against the driver's copy and torch.add. Each figure is the peer's time over ours.

    python bench/elementwise.py [THREADS,THREAD_BYTES]...

Without arguments the kernels keep their own tiling.
"""

import sys
from collections.abc import Callable
from typing import Any

import cute_mlir as cute
import torch
from figures import record
from timing import Work, compare

Tensors = list[torch.Tensor]


def static(tensor: torch.Tensor) -> object:
    """The tensor's own layout and alignment, as compile-time facts."""
    address = tensor.data_ptr()
    return cute.from_dlpack(tensor, assumed_align=min(16, address & -address))


def measure(
    title: str, name: str, peer: Callable[..., object], tensors: Tensors, goal: float
) -> None:
    *_, output = tensors
    peer(*tensors)
    expected = output.clone()
    work: dict[str, Work] = {"peer": lambda _: peer(*tensors)}
    for tiling in sys.argv[1:] or [""]:
        constants: dict[str, Any] = dict(
            zip(
                ("threads", "thread_bytes"), map(int, filter(None, tiling.split(","))), strict=False
            )
        )
        for form, examples in (("static", map(static, tensors)), ("dynamic", tensors)):
            kernel = cute.compile(name, *examples, **constants)
            output.fill_(torch.nan)
            kernel(*tensors)
            if not torch.equal(output, expected):
                raise SystemExit(f"{title} is wrong")
            work[f"{form} {tiling}".strip()] = lambda _, kernel=kernel: kernel(*tensors)  # type: ignore[misc]
    times = compare(work, rounds=5)
    peer_time = times.pop("peer")
    rate = sum(t.numel() * t.element_size() for t in tensors) / peer_time / 1e9
    ratios = ", ".join(f"{form} {peer_time / time:.3f}" for form, time in times.items())
    print(f"{title}: peer {rate:.0f} GB/s; {ratios}", flush=True)
    if "static" in times:
        against = "torch.add" if peer is add else "the driver's copy"
        detail = f"peer {rate:.0f} GB/s; for any shape {peer_time / times['dynamic']:.3f}"
        record(title, against, peer_time / times["static"], goal, detail)


def normal(count: int, extent: int, dtype: torch.dtype) -> Tensors:
    return [torch.randn(extent, extent, device="cuda", dtype=dtype) for _ in range(count)]


def add(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    torch.add(a, b, out=c)


def main() -> None:
    print(torch.cuda.get_device_name())
    # Between dense tensors, copy_ is the driver's cuMemcpyDtoDAsync.
    measure(
        "copy 256 MiB",
        "copy.mlir",
        lambda src, dst: dst.copy_(src),
        normal(2, 8192, torch.float32),
        0.97,
    )
    for name, dtype in (("f32", torch.float32), ("f16", torch.float16)):
        measure(f"add 8192x8192 {name}", "add.mlir", add, normal(3, 8192, dtype), 0.97)
        measure(f"add 8191x8191 {name}", "add.mlir", add, normal(3, 8191, dtype), 0.9)
        views = [tensor[:, 1:] for tensor in normal(3, 8192, dtype)]
        measure(f"add one column in, {name}", "add.mlir", add, views, 0.9)


if __name__ == "__main__":
    main()
