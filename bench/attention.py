"""The forward pass of attention in bf16. Each figure is the peer's time over ours.

    python bench/attention.py [--sustained] [--rounds N] [PART]...

The peer is the faster of torch's cuDNN and flash back ends, unless the figure names another.
"""

import argparse
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import cute_mlir as cute
import cute_mlir.operators as ops
import torch
from figures import record
from timing import Work, compare, geometric_mean, input_sets
from torch import Tensor
from torch.nn.attention import SDPBackend, flex_attention, sdpa_kernel

PEERS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
# Each forward shape has this many tokens, and these heads for its D.
TOKENS, HEADS = 16384, {64: 32, 96: 16, 128: 16, 256: 8}
LENGTHS = 256, 1024, 4096, 16384
WINDOW, CAP, PAGE = 4096, 50.0, 16

Timer = Callable[[Mapping[str, Work]], dict[str, float]]
Attention = Callable[..., Any]


class Inputs(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def draw(q_shape: tuple[int, ...], k_shape: tuple[int, ...] = ()) -> list[Inputs]:
    shapes = q_shape, k_shape or q_shape, k_shape or q_shape
    count = input_sets(sum(2 * torch.Size(shape).numel() for shape in shapes))
    return [Inputs(*(normal(*shape) for shape in shapes)) for _ in range(count)]


def rotating(attend: Attention, sets: list[Inputs]) -> Work:
    return lambda call: attend(*sets[call % len(sets)])


def peers(sets: list[Inputs], causal: bool = False) -> dict[str, Work]:
    def attend(back_end: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(back_end):
            return torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
            )

    return {name: rotating(partial(attend, back_end), sets) for name, back_end in PEERS.items()}


def check(o: Tensor, inputs: Inputs, causal: bool = False, windowed: bool = False) -> None:
    """Compares some rows of the last head with float64."""
    q, k, v = (x[-1, -1].double() for x in inputs)
    rows, keys = torch.arange(0, len(q), 61, device="cuda"), torch.arange(len(k), device="cuda")
    scores = q[rows] @ k.T / q.shape[1] ** 0.5
    if windowed:
        scores = CAP * torch.tanh(scores / CAP)
        scores.masked_fill_(keys < rows[:, None] - WINDOW, -torch.inf)
    if causal:
        scores.masked_fill_(keys > rows[:, None], -torch.inf)
    reference = scores.softmax(-1) @ v
    error = ((o[-1, -1, rows] - reference).norm(dim=-1) / reference.norm(dim=-1)).max()
    if not (error < torch.finfo(o.dtype).eps and o.isfinite().all()):
        raise SystemExit(f"attention is wrong for {tuple(o.shape)}: a row's error is {error}")


def report(work: str, times: dict[str, float], goal: float, detail: str, ours: str = "") -> float:
    peer = min((name for name in times if name not in ("", "paged")), key=times.__getitem__)
    ratio = times[peer] / times[ours]
    record(work, peer, ratio, goal, detail)
    print(f"{work:58} {ratio:.3f} of {peer}, {detail}", flush=True)
    return ratio


def title(shape: tuple[int, ...], causal: bool) -> str:
    return "x".join(map(str, shape)) + ", causal" * causal


def teraflops(shape: tuple[int, ...], causal: bool, seconds: float) -> str:
    operations = (2 if causal else 4) * torch.Size(shape).numel() * shape[2]
    return f"{operations / seconds / 1e12:.0f} TFLOP/s"


def forward(timer: Timer) -> None:
    cases = [
        ((TOKENS // length, heads, length, width), causal)
        for width, heads in HEADS.items()
        for causal in (False, True)
        for length in LENGTHS
    ]

    def prepare(case: tuple[tuple[int, ...], bool]) -> None:
        q = torch.empty(case[0], device="cuda", dtype=torch.bfloat16)
        args = ops.AttentionArguments(q, q, q, torch.empty_like(q), causal=case[1])
        ops.get_operators(args)[0].compile(args)

    with ThreadPoolExecutor() as pool:
        list(pool.map(prepare, cases))
    ratios = []
    for shape, causal in cases:
        sets, ours = draw(shape), partial(ops.attention, causal=causal)
        check(ours(*sets[0]), sets[0], causal)
        times = timer({"": rotating(ours, sets), **peers(sets, causal)})
        detail = teraflops(shape, causal, times[""])
        ratios.append(report(f"attention {title(shape, causal)}", times, 0.97, detail))
    mean = geometric_mean(ratios)
    record("attention, geometric mean of these", "the faster", mean, 1.08)
    print(f"geometric mean {mean:.3f}, least {min(ratios):.3f}")


def kernel(timer: Timer) -> None:
    """kernels/attention.mlir, without the operator."""
    shape = 4, 16, 4096, 128
    sets, o = draw(shape), normal(*shape)
    types = [cute.from_dlpack(o, assumed_align=16).mark_compact_shape_dynamic(mode=2)] * 4
    for causal in False, True:
        ours = partial(cute.compile("attention.mlir", *types, causal=causal), o=o)
        ours(*sets[0])
        check(o, sets[0], causal)
        times = timer({"": rotating(ours, sets), **peers(sets, causal)})
        report(
            f"attention.mlir {title(shape, causal)}",
            times,
            0.9,
            teraflops(shape, causal, times[""]),
        )


def decode(timer: Timer) -> None:
    for batch, keys in (1, 32768), (4, 16384), (16, 8192), (64, 2048), (128, 2048):
        sets = draw((batch, 32, 1, 128), (batch, 8, keys, 128))
        table = torch.randperm(batch * keys // PAGE, device="cuda").view(batch, -1)
        lengths = torch.full((batch,), keys, device="cuda", dtype=torch.int32)
        order = table.flatten().argsort()
        pages = [
            Inputs(
                q, *(x.transpose(1, 2).reshape(-1, PAGE, 8, 128)[order].contiguous() for x in kv)
            )
            for q, *kv in sets
        ]
        paged = partial(ops.attention_paged, page_table=table.int(), lengths=lengths)
        check(ops.attention(*sets[0]), sets[0])
        check(paged(*pages[0]), sets[0])
        times = timer(
            {"": rotating(ops.attention, sets), "paged": rotating(paged, pages), **peers(sets)}
        )
        for name, goal in ("", 1.0), ("paged", 0.97):
            work = f"decoding {batch}x{keys} keys" + f", pages of {PAGE}" * bool(name)
            report(work, times, goal, f"{2 * sets[0].k.nbytes / times[name] / 1e9:.0f} GB/s", name)


def window(timer: Timer) -> None:
    def sees(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (key >= query - WINDOW)

    def capped(
        score: Tensor, _batch: Tensor, _head: Tensor, _query: Tensor, _key: Tensor
    ) -> Tensor:
        return CAP * torch.tanh(score / CAP)

    shape = 2, 16, 8192, 128
    sets = draw(shape)
    mask = flex_attention.create_block_mask(sees, None, None, shape[2], shape[2])
    flex = partial(torch.compile(flex_attention.flex_attention), score_mod=capped, block_mask=mask)
    ours = partial(ops.attention, causal=True, window=(WINDOW, 0), softcap=CAP)
    for attend in ours, flex:
        check(attend(*sets[0]), sets[0], causal=True, windowed=True)
    times = timer({"": rotating(ours, sets), "compiled flex_attention": rotating(flex, sets)})
    work = f"window of {WINDOW} with a cap, {title(shape, True)}"
    report(work, times, 2.5, f"{times[''] * 1e6:.0f} us")


def packed(timer: Timer) -> None:
    """The peer is our own call on as many sequences, whose one length gives the same work."""
    for count, most in (32, 4096), (128, 1024):
        lengths = torch.randint(1, most + 1, (count,), generator=torch.Generator().manual_seed(0))
        starts = torch.cat([torch.zeros(1), lengths.cumsum(0)]).int().cuda()
        sets = draw((int(lengths.sum()), 16, 128))
        equal = draw((count, 16, round(float(lengths.square().double().mean()) ** 0.5), 128))
        for causal in False, True:
            ours = partial(ops.attention_varlen, q_starts=starts, k_starts=starts, causal=causal)
            o, *last = (x[None, -lengths[-1] :].transpose(1, 2) for x in (ours(*sets[0]), *sets[0]))
            check(o, Inputs(*last), causal)
            peer = rotating(partial(ops.attention, causal=causal), equal)
            times = timer({"": rotating(ours, sets), "equal lengths": peer})
            work = f"packed, {count} lengths up to {most}" + ", causal" * causal
            report(work, times, 0.9, teraflops(equal[0].q.shape, causal, times[""]))


def main() -> None:
    parts = {part.__name__: part for part in (forward, kernel, decode, packed, window)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--sustained", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    print(torch.cuda.get_device_name(), "sustained" if options.sustained else "burst")
    for name in options.parts or parts:
        parts[name](partial(compare, sustained=options.sustained, rounds=options.rounds))


if __name__ == "__main__":
    main()
