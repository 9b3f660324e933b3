"""`accelerate` on tiny models of transformers, against the same models left alone."""

import copy
import functools
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, DEVICE, ROOT

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
ours = pytest.importorskip("cute_mlir.torch")
nn = torch.nn
pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("error:torch computes")]
long = functools.partial(pytest.param, marks=pytest.mark.long)

SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
TOKENS = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": None, "initializer_range": 0.2}
DECODER = {"intermediate_size": 32, "num_key_value_heads": 1}
CONFIGS = {
    "llama": DECODER,
    "qwen2": DECODER,
    "mistral": DECODER | {"sliding_window": 4},
    "gpt2": {"attn_pdrop": 0, "resid_pdrop": 0, "embd_pdrop": 0},
    "bert": {"intermediate_size": 32, "attention_probs_dropout_prob": 0, "hidden_dropout_prob": 0},
    "gemma": DECODER | {"head_dim": 16},
    "gemma2": DECODER
    | {"head_dim": 16, "query_pre_attn_scalar": 16, "attn_logit_softcapping": 1.0},
    "deepseek_v32": {
        "intermediate_size": 32,
        "num_key_value_heads": 2,
        "index_topk": 3,
        "q_lora_rank": 32,
        "kv_lora_rank": 32,
    },
}
DECODERS = ["llama", long("qwen2"), long("mistral"), long("gpt2")]
# Ops that must not run in an accelerated model.
THEIRS = {"linear", "addmm", "rsqrt", "layer_norm", "scaled_dot_product_attention", "softmax"}


def build(kind, dtype=torch.float16, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | TOKENS | CONFIGS[kind] | changes)
    head = "AutoModelForMaskedLM" if kind == "bert" else "AutoModelForCausalLM"
    return getattr(transformers, head).from_config(config).to(DEVICE, dtype)


def pair(kind, **changes):
    """A model that is accelerated whole, and the same in f32."""
    model = build(kind, **changes)
    stock = copy.deepcopy(model).float()
    assert not ours.accelerate(model).left
    return model, stock


def batch(padding):
    ids = torch.randint(1, 64, (2, 6), generator=torch.Generator().manual_seed(1)).to(DEVICE)
    mask = torch.ones_like(ids)
    mask[0, padding] = 0
    return {"input_ids": ids, "attention_mask": mask}


def assert_near(got, expected, bound=1e-2):
    limit = bound * expected.abs().max().item() + 1e-4
    torch.testing.assert_close(got.float(), expected.float(), rtol=0, atol=limit)


class Recorder(torch.overrides.TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_function__(self, function, types, args=(), named=None):
        self.names.add(function.__name__)
        return function(*args, **named or {})


@pytest.mark.parametrize("kind", [*DECODERS, long("bert")])
@pytest.mark.parametrize("padding", [slice(0), long(slice(4, None))])
def test_a_training_step(kind, padding):
    model, stock = pair(kind)
    inputs = batch(padding)
    inputs["labels"] = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
    with Recorder() as calls:
        loss = model(**inputs).loss
    assert "scaled_dot_product_attention.default" in calls.names
    assert not calls.names & THEIRS
    expected = stock(**inputs).loss
    assert_near(loss, expected, 2e-3)
    (loss + expected).backward()
    assert model.state_dict().keys() == stock.state_dict().keys()
    for mine, theirs in zip(model.parameters(), stock.parameters(), strict=True):
        assert_near(mine.grad, theirs.grad, 2e-2)


@pytest.mark.long
@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("cache", ["dynamic", "static"])
@pytest.mark.parametrize("padding", [slice(0), slice(2)])
def test_generate(kind, cache, padding):
    options = {"max_new_tokens": 3, "do_sample": False, "cache_implementation": cache}
    options |= {"return_dict_in_generate": True, "output_logits": True, "disable_compile": True}
    with Recorder() as calls:
        got, expected = (m.eval().generate(**batch(padding), **options) for m in pair(kind))
    sees_padding = padding.stop and kind != "mistral"  # whose window has passed it
    assert ("cached_attention.default" in calls.names) == (cache == "static" and not sees_padding)
    assert_near(torch.stack(got.logits), torch.stack(expected.logits))
    assert torch.equal(got.sequences, expected.sequences)


@pytest.mark.long
@pytest.mark.parametrize("is_masked", [False, True])
@torch.no_grad()
def test_a_compiled_step_reads_the_length_of_a_static_cache(is_masked):
    model, stock = pair("llama", num_attention_heads=4, num_key_value_heads=2)
    ids, graphs = batch(slice(0))["input_ids"].repeat(1, 2), []
    cache = transformers.StaticCache(model.config, max_cache_len=11)
    model(ids[:, :7], past_key_values=cache)
    step = torch.compile(model, fullgraph=True, backend=lambda g, _: graphs.append(g) or g.forward)
    inputs = {"past_key_values": cache, "attention_mask": ids[:, :11] > 0 if is_masked else None}
    logits = [step(ids[:, i : i + 1].clone(), **inputs).logits for i in range(7, 10)]
    assert_near(torch.cat(logits, 1), stock(ids).logits[:, 7:10])
    assert ["cached_attention" in graph.code for graph in graphs] == [not is_masked]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["llama", "gpt2", "bert"])
def test_compiled_training_under_autocast(kind):
    model = build(kind, torch.float32)
    stock, inputs = copy.deepcopy(model), batch(slice(4, None))
    inputs["labels"] = inputs["input_ids"]
    ours.accelerate(model)
    if kind == "bert":
        model.gradient_checkpointing_enable()
        inputs["use_cache"] = False
    torch.compiler.reset()
    with torch.autocast(DEVICE, torch.float16):
        loss = torch.compile(model, fullgraph=True, backend="aot_eager")(**inputs).loss
    (loss + stock(**inputs).loss).backward()
    for mine, theirs in zip(model.parameters(), stock.parameters(), strict=True):
        assert_near(mine.grad, theirs.grad, 2e-2)


@pytest.mark.long
def test_packed_sequences_do_not_see_each_other():
    inputs = {"input_ids": batch(slice(0))["input_ids"], "use_cache": False}
    inputs["position_ids"] = torch.arange(6, device=DEVICE)[None] % 3
    assert_near(*(model(**inputs).logits for model in pair("llama")))


def test_dropout_is_left_to_torch_and_said():
    model, inputs = build("llama", attention_dropout=0.5), batch(slice(4, None))
    stock = copy.deepcopy(model)
    reason = "cute_mlir does not support a 'dropout_p' of 0.5"
    assert ours.accelerate(model).left == {"model.layers.0.self_attn": reason}
    torch.manual_seed(0)
    with pytest.warns(UserWarning, match=reason):
        got = model(**inputs).logits
    torch.manual_seed(0)
    assert_near(got, stock(**inputs).logits)
    assert not ours.accelerate(model.eval()).left


@pytest.mark.parametrize(("kind", "weights"), [("llama", True), ("gemma2", False)])
@pytest.mark.parametrize("padding", [slice(0), slice(4, None)])
def test_weights_and_a_cap_are_left_to_eager_attention(kind, weights, padding):
    model = build(kind, torch.float32, attn_implementation="eager")
    inputs = batch(padding) | {"output_attentions": weights, "use_cache": False}
    expected = model(**inputs)
    ours.accelerate(model)
    with pytest.warns(UserWarning, match="torch computes"):
        got = model(**inputs)
    assert_near(got.logits, expected.logits)
    if weights:
        assert_near(got.attentions[0], expected.attentions[0])


@pytest.mark.parametrize(
    ("kind", "changes"),
    [("deepseek_v32", {}), ("llama", {"attn_implementation": "eager", "output_attentions": True})],
)
def test_attention_that_must_stay(kind, changes):
    model = build(kind, **changes)
    chosen = model.config._attn_implementation
    assert "does not let" in ours.accelerate(model).left["model.layers.0.self_attn"]
    assert model.config._attn_implementation == chosen


def test_a_mask_of_integers_is_refused():
    inputs = batch(slice(0)) | {"attention_mask": torch.ones(2, 1, 6, 6).to(DEVICE, torch.uint8)}
    with pytest.raises(ValueError, match="'attention_mask'"):
        pair("llama")[0](**inputs)


def test_the_report_says_what_was_left():
    report = ours.accelerate(build("gemma", torch.float32))
    assert str(report).splitlines()[-2:] == [
        "left model.layers.0.self_attn: cute_mlir does not support a 'query' of torch.float32, "
        "only of torch.float16 or torch.bfloat16",
        "left model.layers.0.input_layernorm and 2 more: a GemmaRMSNorm has a forward of its own",
    ]
    assert "loss_function" in ours.accelerate(build("llama", torch.float64)).left
    t5 = transformers.T5Config(vocab_size=8, d_model=16, d_kv=8, d_ff=8, num_layers=1, num_heads=2)
    left = ours.accelerate(transformers.T5EncoderModel(t5).half().eval()).left
    assert left["encoder.block.0.layer.0.SelfAttention"].endswith("a bias that is learned")
    model = nn.Sequential(nn.MultiheadAttention(8, 1), nn.LayerNorm(8).double(), nn.RMSNorm(8))
    report = ours.accelerate(model)
    assert (list(report.left), report.swapped) == (["0", "0.out_proj", "1"], {"2": "rms_norm"})


def test_swapped_layers_keep_parameters_and_hooks_and_can_be_copied():
    model = nn.Sequential(nn.Linear(16, 24)).to(DEVICE, torch.float16)
    x, weight = torch.randn(6, 16).to(DEVICE, torch.float16), model[0].weight
    expected = model(x)
    hook = model[0].register_forward_hook(lambda layer, args, y: -y)
    assert ours.accelerate(model).swapped == {"0": "linear"}
    assert model[0].weight is weight and "cute_mlir.Linear" in repr(model)
    assert_near(model(x), -expected)
    hook.remove()
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert type(twin[0]) is type(model[0]) and torch.equal(twin(x), model(x))


@pytest.mark.long
@pytest.mark.simulator
def test_a_pickled_model_runs_in_a_new_process(tmp_path):
    torch.save((pair("bert")[0], batch(slice(0))), tmp_path / "model")
    code = "import sys, torch; m, inputs = torch.load(sys.argv[1], weights_only=False); m(**inputs)"
    subprocess.check_call(
        [sys.executable, "-c", code, tmp_path / "model"], cwd=BIN.parent / "python"
    )


@pytest.mark.long
@pytest.mark.simulator
def test_two_processes_train_with_one_cache(tmp_path):
    cache = tmp_path / "cache"
    environment = os.environ | {"PYTHONPATH": str(BIN.parent / "python")}
    environment |= {"CUTE_CACHE_DIR": str(cache), "GLOO_SOCKET_IFNAME": "lo"}
    script = Path(__file__).with_name("distributed_training.py")
    ranks = [
        subprocess.Popen([sys.executable, script, rank, tmp_path], env=environment) for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    assert any(cache.iterdir())


@pytest.mark.long
@torch.no_grad()
def test_distilgpt2_picks_the_same_tokens():
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float16).to(DEVICE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = tokenizer("The capital of France is the city of", return_tensors="pt").input_ids
    expected = model(ids.to(DEVICE)).logits
    assert not ours.accelerate(model).left
    assert torch.equal(model(ids.to(DEVICE)).logits.argmax(-1), expected.argmax(-1))


@pytest.mark.long
@pytest.mark.simulator
def test_the_page_runs():
    pytest.importorskip("jax_tvm_ffi")
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/pytorch.md").read_text()))
    promised = re.findall(r"(?m)^print\(.*\)  # (.*)$", code)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=BIN.parent / "python")
    assert printed.decode().splitlines() == promised
