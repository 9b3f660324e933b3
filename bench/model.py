"""A Llama of 1.2 billion parameters in bf16, on our kernels and on torch's.

    python bench/model.py [--eager] [loss] [step] [token] [start]

`loss` trains both on the bytes of docs/, from the same weights. `step` times a forward and backward
pass, `token` one token after a prompt, replayed from a CUDA graph, and `start` a new process up to
its first token. In `step` and `token` each side is under torch.compile, unless `--eager` is given.
"""

import argparse
import copy
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from figures import record, record_cost
from torch.nn.attention import SDPBackend, sdpa_kernel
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


def new_model() -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        config = transformers.LlamaConfig(**CONFIG)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def accelerated(model: Any) -> Any:
    import cute_mlir.torch as ours

    if (report := ours.accelerate(model)).left:
        sys.exit(str(report))
    return model


def random_tokens(*shape: int) -> torch.Tensor:
    return torch.randint(CONFIG["vocab_size"], shape, device="cuda")


def seconds(work: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def medians(contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """They take turns, after one round that warms them up."""
    samples = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(s[name] for s in samples[1:]) for name in contenders}


def train(model: Any, batches: torch.Tensor) -> torch.Tensor:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    warm_up = torch.optim.lr_scheduler.LinearLR(optimizer, 0.01, total_iters=len(batches))
    losses = []
    for ids in batches:
        loss = model(ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        warm_up.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def loss(stock: Any, _: bool) -> None:
    pages = sorted((Path(__file__).resolve().parents[1] / "docs").glob("*.md"))
    text = torch.tensor(list(b"".join(page.read_bytes() for page in pages)), device="cuda")
    starts = torch.randint(len(text) - TRAINING[2], (*TRAINING[:2], 1), device="cuda")
    batches = text[starts + torch.arange(TRAINING[2], device="cuda")]
    mine, theirs = (train(f(copy.deepcopy(stock)), batches) for f in (accelerated, lambda m: m))
    percent = 100 * (mine / theirs - 1).abs()
    detail = f"from {mine[0]:.2f} to {mine[-1]:.2f}; {percent.mean():.3f}% apart on average"
    print(f"loss: at most {percent.max():.3f}% from torch's, {detail}", flush=True)
    work = f"Llama, greatest difference from torch's loss in {len(batches)} steps"
    record_cost(work, "percent", percent.max().item(), 1, detail)


def cudnn_attention(*args: Any, **options: Any) -> Any:
    """No function for masks is registered under its name, so it gets none."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return sdpa_attention_forward(*args, **options)


def step(stock: Any, eager: bool) -> None:
    transformers.AttentionInterface.register("cudnn", cudnn_attention)
    with_cudnn = copy.deepcopy(stock)
    with_cudnn.set_attn_implementation("cudnn")
    ids = random_tokens(4, PROMPT)

    def one_step(model: Any) -> float:
        taken = seconds(lambda: model(ids, labels=ids).loss.backward())
        model.zero_grad()
        return taken

    models = {"ours": accelerated(copy.deepcopy(stock)), "stock": stock, "cuDNN": with_cudnn}
    compiled = {name: torch.compile(m, disable=eager) for name, m in models.items()}
    times = medians({name: partial(one_step, m) for name, m in compiled.items()}, 3)
    work = f"Llama, training step of 4x{PROMPT}" + ", eager" * eager
    for name, peer, goal in ("stock", "torch", 1.35), ("cuDNN", "torch, cuDNN and no mask", 1.05):
        detail = f"{times['ours'] * 1e3:.0f} and {times[name] * 1e3:.0f} ms"
        print(f"{work}, against {peer}: {detail}", flush=True)
        record(work, peer, times[name] / times["ours"], None if eager else goal, detail)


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


def token(stock: Any, eager: bool) -> None:
    models = {"ours": accelerated(copy.deepcopy(stock)), "stock": stock}
    config = stock.config
    keys = PROMPT * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
    for batch, goal in (1, 1.6), (32, 1.4):
        with torch.no_grad():
            times = medians({name: decoder(m, batch, eager) for name, m in models.items()}, 3)
        least = 2 * (stock.num_parameters() + 2 * batch * keys) / BYTES_PER_SECOND
        detail = f"{times['ours'] * 1e3:.2f} and {times['stock'] * 1e3:.2f} ms"
        work = f"Llama, one token after {PROMPT}, batch {batch}" + ", eager" * eager
        print(f"{work}: {detail}; reading takes {least * 1e3:.2f}", flush=True)
        record(work, "torch", times["stock"] / times["ours"], None, detail)
        peer = "reading weights and cache at 3,000 GB/s"
        record_cost(work, peer, times["ours"] / least, None if eager else goal)


def first_token(is_ours: bool) -> None:
    model = accelerated(new_model()) if is_ours else new_model()
    model.generate(random_tokens(1, 128), max_new_tokens=2, do_sample=False).cpu()


def start(*_: object) -> None:
    def process(is_ours: bool) -> float:
        command = [sys.executable, "-c", f"import model; model.first_token({is_ours})"]
        return seconds(lambda: subprocess.run(command, cwd=Path(__file__).parent, check=True))

    times = medians({"ours": partial(process, True), "stock": partial(process, False)}, 3)
    detail = f"{times['ours']:.2f} and {times['stock']:.2f} s"
    print(f"start-up: {detail}", flush=True)
    extra = times["ours"] - times["stock"]
    record_cost("Llama, extra start-up with a warm cache", "seconds", extra, 1, detail)


def main() -> None:
    parts: dict[str, Callable[[Any, bool], None]] = {
        "loss": loss,
        "step": step,
        "token": token,
        "start": start,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    stock = new_model()
    for name in args.parts or parts:
        parts[name](stock, args.eager)
        torch.compiler.reset()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
