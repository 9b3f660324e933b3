"""A Llama of 1.2 billion parameters in bf16, on our kernels and on torch's.

    python bench/model.py [--eager] [loss] [step] [token] [start]

`loss` trains both on the bytes of docs/, from the same weights. `token` times one token after a
prompt, replayed from a CUDA graph, `step` a forward and backward pass, and `start` a new process
from its model's being on the GPU to its second token. In `token` and `step` each side is under
torch.compile, unless `--eager` is given. Each has its own process, so that all compile at once.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from contenders import Contender, Reply, answers
from figures import record, record_cost
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM
from transformers.integrations.sdpa_attention import sdpa_attention_forward

CONFIG = {
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "tie_word_embeddings": True,
    "max_position_embeddings": 8192,
}
PROMPT = 4096
TOKENS = 64  # timed after the prompt
BYTES_PER_SECOND = 3000e9
TRAINING = 100, 4, 512  # steps, sequences, tokens
ROUNDS = 3  # after one that warms up
SIDES = "ours", "stock"


def accelerate(model: Any) -> None:
    import cute_mlir.torch as ours

    if (report := ours.accelerate(model)).left:
        sys.exit(str(report))


def cudnn_attention(*args: Any, **options: Any) -> Any:
    """No function for masks is registered under its name, so it gets none."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return sdpa_attention_forward(*args, **options)


def new_model(side: str) -> Any:
    """Every side gets the same weights, and after them the same random numbers."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**CONFIG), dtype=torch.bfloat16)
    if side == "ours":
        accelerate(model)
    if side == "cuDNN":
        transformers.AttentionInterface.register("cudnn", cudnn_attention)
        model.set_attn_implementation("cudnn")
    return model


def random_tokens(*shape: int) -> torch.Tensor:
    return torch.randint(CONFIG["vocab_size"], shape, device="cuda")


def seconds(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def train(reply: Reply, side: str) -> None:
    model = new_model(side)
    pages = sorted((Path(__file__).resolve().parents[1] / "docs").glob("*.md"))
    text = torch.tensor(list(b"".join(page.read_bytes() for page in pages)), device="cuda")
    starts = torch.randint(len(text) - TRAINING[2], (*TRAINING[:2], 1), device="cuda")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    warm_up = torch.optim.lr_scheduler.LinearLR(optimizer, 0.01, total_iters=len(starts))
    batches, losses = text[starts + torch.arange(TRAINING[2], device="cuda")], []
    model(batches[0], labels=batches[0]).loss.backward()  # which compiles
    model.zero_grad()
    torch.cuda.empty_cache()
    reply(None)
    for ids in batches:
        losses.append(model(ids, labels=ids).loss)
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
        warm_up.step()
    reply(torch.stack(losses).tolist())


def loss(_: bool) -> Iterator[None]:
    sides = {side: Contender(train, side) for side in SIDES}
    yield
    mine, theirs = (torch.tensor(losses) for (losses,) in answers(sides, 1).values())
    percent = 100 * (mine / theirs - 1).abs()
    detail = f"from {mine[0]:.2f} to {mine[-1]:.2f}; {percent.mean():.3f}% apart on average"
    print(f"loss: at most {percent.max():.3f}% from torch's, {detail}", flush=True)
    work = f"Llama, greatest difference from torch's loss in {len(mine)} steps"
    record_cost(work, "percent", percent.max().item(), 1, detail)


def time_steps(reply: Reply, side: str, eager: bool) -> None:
    """Its first answer samples each gradient. The GPU has room for one side's step at a time."""

    def inductor(graph: Any, inputs: Any) -> Any:
        with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
            compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)
        reply(None)
        return compiled

    model, ids = new_model(side), random_tokens(4, PROMPT)
    forward = torch.compile(model, backend=inductor, fullgraph=True, disable=eager)

    def one_step() -> None:
        model.zero_grad()
        forward(ids, labels=ids).loss.backward()

    if eager:
        reply(None)
    one_step()
    answer: object = [p.grad.flatten()[:: p.numel() // 2047].tolist() for p in model.parameters()]
    while True:
        model.zero_grad()
        torch.cuda.empty_cache()
        reply(answer)
        # The first steps take their memory again, and run before the power limit sets in.
        answer = statistics.mean([seconds(one_step) for _ in range(7)][3:])


def step(eager: bool) -> Iterator[None]:
    sides = {side: Contender(time_steps, side, eager) for side in (*SIDES, "cuDNN")}
    yield
    got = answers(sides, 1 + ROUNDS)
    times = {side: statistics.median(got[side][1:]) for side in got}
    for side in "ours", "cuDNN":
        pairs = (map(torch.tensor, two) for two in zip(got[side][0], got["stock"][0], strict=True))
        error = torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max()
        print(f"step: the gradients of {side} are within {error:.3f} of the stock model's")
        if not error < 0.1:  # in bf16, torch's own are 0.05 apart with and without torch.compile
            sys.exit("that is more than rounding explains")
    peers = [("stock", "", "torch", 1.35), ("cuDNN", ", no mask", "torch with cuDNN", 1.05)]
    for side, form, peer, goal in peers:
        work = f"Llama, training step of 4x{PROMPT}{form}" + ", eager" * eager
        detail = f"{times['ours'] * 1e3:.0f} and {times[side] * 1e3:.0f} ms"
        print(f"{work}, against {peer}: {detail}", flush=True)
        record(work, peer, times[side] / times["ours"], None if eager else goal, detail)


def decoder(model: Any, batch: int, eager: bool) -> Callable[[], float]:
    """Gives the seconds for each token. The prompt is run once, and its cache given to each row."""
    prompt = model.model(random_tokens(1, PROMPT), use_cache=True).past_key_values
    cache = transformers.StaticCache(model.config, max_cache_len=PROMPT + TOKENS)
    for number, layer in enumerate(prompt.layers):
        cache.update(*(x.expand(batch, -1, -1, -1) for x in (layer.keys, layer.values)), number)
    forward, ids = torch.compile(model, disable=eager, dynamic=False), random_tokens(batch, 1)

    def next_token() -> None:
        ids.copy_(forward(ids, past_key_values=cache).logits.argmax(-1))

    next_token()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        next_token()

    def run(_kept: object = next_token) -> float:
        for layer in cache.layers:
            layer.cumulative_length.fill_(PROMPT)
        return seconds(lambda: [graph.replay() for _ in range(TOKENS)]) / TOKENS

    return run


def time_tokens(reply: Reply, side: str, batch: int, eager: bool) -> None:
    with torch.no_grad():
        run = decoder(new_model(side), batch, eager)
    torch.cuda.empty_cache()
    reply(None)
    while True:
        reply(run())


def token(eager: bool) -> Iterator[None]:
    goals = {1: 1.6, 32: 1.4}
    sides = {(side, n): Contender(time_tokens, side, n, eager) for n in goals for side in SIDES}
    yield
    times = {key: statistics.median(got[1:]) for key, got in answers(sides, 1 + ROUNDS).items()}
    config = LlamaConfig(**CONFIG)
    with torch.device("meta"):
        weights = LlamaForCausalLM(config).num_parameters()
    keys = PROMPT * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
    for batch, goal in goals.items():
        ours, stock = (times[side, batch] for side in SIDES)
        least = 2 * (weights + 2 * batch * keys) / BYTES_PER_SECOND
        detail = f"{ours * 1e3:.2f} and {stock * 1e3:.2f} ms"
        work = f"Llama, one token after {PROMPT}, batch {batch}" + ", eager" * eager
        print(f"{work}: {detail}; reading takes {least * 1e3:.2f}", flush=True)
        record(work, "torch", stock / ours, None, detail)
        peer = "reading weights and cache at 3,000 GB/s"
        record_cost(work, peer, ours / least, None if eager else goal)


def time_start(reply: Reply, side: str) -> None:
    """Until the clock starts, both sides run the same code, and neither has imported ours."""
    prompt = random_tokens(1, 128)
    reply(None)
    model = new_model("stock")

    def first_tokens() -> None:
        if side == "ours":
            accelerate(model)
        model.generate(prompt, max_new_tokens=2, do_sample=False)

    reply(seconds(first_tokens))


def start(_: bool) -> Iterator[None]:
    sides = {(side, n): Contender(time_start, side) for n in range(1 + ROUNDS) for side in SIDES}
    yield
    got = answers(sides, 1)
    ours, stock = (statistics.median(got[s, 1 + n][0] for n in range(ROUNDS)) for s in SIDES)
    detail = f"{ours:.2f} and {stock:.2f} s"
    print(f"start-up: {detail}", flush=True)
    record_cost("Llama, extra start-up with a warm cache", "seconds", ours - stock, 1, detail)


def main() -> None:
    # Each starts its processes, yields, and then measures.
    parts = {"loss": loss, "token": token, "step": step, "start": start}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    chosen = [parts[name](args.eager) for name in args.parts or parts]
    for part in chosen * 2:
        next(part, None)


if __name__ == "__main__":
    main()
