"""Finding, ranking, tuning and running operators, and what they say about bad input."""

import itertools
import re
import shutil
import subprocess
import sys

import cute_mlir as cute
import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, ROOT, poisoned
from operator_runs import CHECKED, assert_exact, multiply, operands, product, to_device
from test_python_examples import python

NARROW = "sm90_64x64x64_1x1_static"


def arguments(m, n, k, dtype=np.float16, **options):
    """Its memory is never touched."""
    a, b, d = np.empty((m, k), dtype), np.empty((n, k), dtype), np.empty((m, n), np.float16)
    return ops.GemmArguments(a, b.T, d, **options)


def named(name, args, catalogue=ops.default_catalogue):
    [operator] = catalogue.get_operators(args, "90a", lambda meta: meta.variant_name == name)
    return operator


def on_device(*arrays):
    memories = {}
    return [to_device(array, memories) for array in arrays]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


# ---- The catalogue


def test_listing_compiles_nothing_and_a_run_compiles_once(rng, cache):
    catalogue = ops.Catalogue()
    assert len(catalogue.get_operators(arguments(256, 512, 64), "90a")) > 20
    assert not list(cache.glob("*"))
    for shape in (72, 80, 64, 1), (8, 200, 136, 3):
        a, b, d = operands(rng, *shape)
        assert_exact(multiply(NARROW, a, b, d, catalogue=catalogue), product(a, b))
    assert len(list(cache.glob("*"))) == 1


def test_metadata():
    args = arguments(256, 512, 65, accumulator_type=cute.Float32)
    meta = named("sm90_128x256x64_2x1_atomic", args).metadata
    assert meta.design == ops.Design((128, 256, 64), (2, 1), 4, "atomic")
    assert meta.a == ops.Operand(cute.Float16, "k", 2, packed=True)
    assert meta.d == ops.Operand(cute.Float16, "n", 16, packed=False)
    assert str(meta).startswith("gemm_sm90_128x256x64_2x1_atomic.f16k1_f16k1_f16n.sm_90a\n")
    assert re.search(r"design +tile 128x256x64, cluster 2x1, 4 stages, atomic scheduler", str(meta))


def test_a_filter_may_spell_types_as_numpy_does():
    args = arguments(8, 8, 8)
    for spelling in np.float16, np.dtype("f2"), cute.Float16:
        assert ops.get_operators(args, None, lambda meta, t=spelling: meta.a.dtype == t)
        assert spelling == cute.Float16
    assert cute.BFloat16 == ml_dtypes.bfloat16
    for other in np.float32, np.dtype(">f2"), np.floating, cute.BFloat16, None, 16:
        assert cute.Float16 != other


@pytest.mark.parametrize(
    ("target", "schedulers", "first"),
    [
        (80, {"static", "atomic"}, "sm80"),
        ("90", {"static", "atomic"}, "sm80"),
        ("sm_90a", {"static", "atomic"}, "sm90"),
        ("100", {"static", "atomic", "clc"}, "sm80"),
        ("100f", {"static", "atomic", "clc"}, "sm100"),
    ],
)
def test_what_each_target_has(target, schedulers, first):
    found = [op.metadata for op in ops.get_operators(arguments(256, 512, 64), target)]
    assert {meta.design.tile_scheduler for meta in found} == schedulers
    assert found[0].variant_name.startswith(first)


@pytest.mark.parametrize(
    ("own", "supported"),
    [
        ("90a", "80 90 90a"),
        ("sm_100", "80 90 100 100f 100a"),
        ("103a", "80 90 100 100f 103f"),
        ("120f", "80 90 100 120f"),
    ],
)
def test_the_environments_target(monkeypatch, own, supported):
    monkeypatch.setenv("CUTE_TARGET", own)
    assert ops.device_or_env_target_sm() == own.removeprefix("sm_")
    assert ops.get_operators(arguments(8, 8, 8))[0].metadata.target_sm == own.removeprefix("sm_")
    targets = ["80", "90", "90a", "100", "100f", "100a", "103f", "120f"]
    assert " ".join(filter(ops.device_or_env_supports, targets)) == supported
    monkeypatch.setenv("CUTE_TARGET", "hopper")
    with pytest.raises(ValueError, match="CUTE_TARGET is 'hopper'"):
        ops.device_or_env_target_sm()


def test_the_ranking_follows_the_shape():
    def best(*shape):
        return ops.get_operators(arguments(*shape), "90a")[0].metadata.design

    large, small, deep = best(6144, 6144, 6144), best(192, 192, 192), best(128, 128, 40000)
    assert large.tile[0] * large.tile[1] >= 128 * 192
    assert small.tile[0] * small.tile[1] <= 64 * 64
    assert [design.split_k for design in (large, small, deep)] == [False, False, True]


def test_each_rejection_has_a_reason():
    args = arguments(64, 64, 64, ml_dtypes.float8_e4m3fn)

    def wanted(meta):
        return meta.design.tile_scheduler == "clc"

    assert not ops.get_operators(args, "90a", wanted)
    reasons = ops.explain(args, "90a", wanted)
    assert reasons["sm80_64x64x64_1x1_clc"] == "it needs sm_100 or later, but the target is sm_90a"
    assert reasons[NARROW] == "'a' holds f8E4M3FN, but it takes f16 bf16"
    assert "fast accumulation is off" in reasons["sm90_64x64x128_1x1_static_fp8_fast"]
    assert reasons["sm90_64x64x128_1x1_static_fp8"] == "the metadata filter refuses it"


def test_a_kernel_of_the_users(rng):
    catalogue = ops.Catalogue()
    description = {
        "name": "mine",
        "parameters": {"tile": (64, 64, 32), "stages": 2},
        "input_types": [np.float16],
        "aligned": True,
        "design": ops.Design((64, 64, 32), stages=2),
    }
    catalogue.add_kernel(cute.KERNELS / "gemm_sm80.mlir", **description)
    *own, mine = catalogue.variants()
    assert own == ops.variants()
    assert mine[2:] == ("80", (cute.Float16,), None, description["design"])
    a, b, d = operands(rng, 72, 80, 64)
    assert_exact(multiply("mine", a, b, d, catalogue=catalogue), product(a, b))
    assert catalogue.explain(arguments(8, 8, 8, alpha=2))["mine"] == "it has no fused epilogue"
    assert "'a' is not contiguous" in catalogue.explain(arguments(9, 9, 9))["mine"]
    with pytest.raises(ValueError, match="already has a variant 'mine'"):
        catalogue.add_kernel(cute.KERNELS / "gemm_sm80.mlir", **description)
    with pytest.raises(RuntimeError, match=r"cannot find 'missing\.mlir'"):
        catalogue.add_kernel("missing.mlir")


def test_the_autotuners_choice_is_stored(rng, cache, capsys):
    a, b, d = on_device(*operands(rng, 64, 64, 64))
    args, other = ops.GemmArguments(a, b, d), ops.GemmArguments(a[:, :32], b, d[:, :32])
    untuned = ops.get_operators(args)[0].metadata
    tried, times = (
        [named(name, args) for name in (f"{NARROW}_split", "fma_64x64x16_1x1_static")],
        {},
    )
    best = ops.autotune(args, tried, progress=lambda _, __, op, time: times.update({op: time}))
    assert list(times) == tried
    assert best is min(times, key=times.get)
    assert (d != d).all()
    assert ops.Catalogue().get_operators(args)[0].metadata == best.metadata != untuned
    assert ops.get_operators(other)[0] not in tried

    assert ops.autotune(args, tried[:1]) is tried[0]
    assert re.match(r"tuning \[#{20}\] 1/1 +[\d.]+ us", capsys.readouterr().err)
    [record] = cache.glob("*.cute-tuning")
    assert record.read_text().startswith("cute-mlir tuning 1\n")
    for damaged in record.read_text().replace("tuning 1", "tuning 2"), "", "\0":
        record.write_text(damaged)
        assert ops.get_operators(args)[0].metadata == untuned


# ---- Running


@pytest.mark.simulator
def test_gemm_makes_its_output(rng):
    a, b, _ = operands(rng, 72, 80, 64, 2)
    assert_exact(ops.gemm(a[0], b), product(a[0], b))
    d = ops.gemm(a[0], b[0], out_dtype=np.float32, scale_a=2, alpha=3)
    assert (d.shape, d.dtype) == ((72, 80), np.float32)
    assert_exact(d, 6 * product(a[0], b[0]))


@pytest.mark.simulator
def test_the_callers_workspace(rng):
    a, b, d = operands(rng, 64, 64, 512)
    args = ops.GemmArguments(a, b, d)
    operator = named(f"{NARROW}_split", args)
    size = operator.workspace_size(args)
    workspace = poisoned(size + 64, np.uint8)
    operator.run(args, workspace=workspace)
    assert_exact(d, product(a, b))
    assert (workspace[:size] != 255).any()
    assert (workspace[size:] == 255).all()
    assert named(NARROW, args).workspace_size(args) == 0
    for bad, message in [
        (workspace[: size - 1], f"has {size - 1} bytes, but this GEMM needs {size}"),
        (workspace[:0], f"has 0 bytes, but this GEMM needs {size}"),
        (bytearray(size), "'workspace': a bytearray"),
        (workspace[1:], "must start on 16 bytes"),
        (workspace[::2], "must be compact"),
    ]:
        with pytest.raises(ValueError, match=message):
            operator.run(args, workspace=bad)
    inside = workspace[: 2 * d.size].view(np.float16).reshape(d.shape)
    with pytest.raises(ValueError, match="the workspace overlaps 'd'"):
        operator.run(ops.GemmArguments(a, b, inside), workspace=workspace)


@pytest.mark.simulator
@pytest.mark.parametrize(
    "two", [2, np.float32(2), ml_dtypes.bfloat16(2), cute.Float32(2)], ids=repr
)
def test_operands_may_be_numbers(two):
    ones = np.ones((8, 8), np.float16)
    assert_exact(ops.gemm(ones, ones, alpha=two, scale_a=two, c=two, beta=two, bias=two), 38)


@pytest.mark.parametrize("variant", [NARROW, "sm80_64x64x64_1x1_static", "fma_64x64x16_1x1_static"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 8), (8, 1)], ids=str)
def test_c_and_aux_may_be_a_d_of_one_row_or_column(rng, variant, shape):
    a, b, d = operands(rng, *shape, 8, 2)
    d[...] = 3
    gate = ops.Epilogue("gate", "cute.func @gate(%x, %y) { cute.return %x * %y }")
    multiply(variant, a, b, d, c=d, aux=d, activation=gate, catalogue=CHECKED)
    assert_exact(d, (product(a, b) + 3) * 3)


@pytest.mark.parametrize("as_text", [False, True])
def test_an_edited_epilogue_runs_its_new_code(rng, tmp_path, as_text):
    outer, inner = tmp_path / "outer.mlir", tmp_path / "inner.mlir"
    epilogue = ops.Epilogue("f", f'cute.import "{outer}" // {{' if as_text else outer)
    a, b, d = operands(rng, 8, 8, 8)
    for factor, added in (2, 1), (3, 1), (3, 5):
        outer.write_text(
            f'cute.import "inner.mlir"\ncute.func @f(%x) {{ cute.return @g(%x * {factor}) }}'
        )
        inner.write_text(f"cute.func @g(%x) {{ cute.return %x + {added} }}")
        multiply(NARROW, a, b, d, activation=epilogue)
        assert_exact(d, product(a, b) * factor + added)


def test_a_name_that_is_no_variants_runs_nothing(rng):
    with pytest.raises(AssertionError, match="no operator is"):
        multiply(NARROW.removesuffix("_static"), *operands(rng, 8, 8, 8))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
@pytest.mark.filterwarnings("error::cute_mlir.CompileWarning")
def test_a_wide_epilogue_does_not_spill_on_ampere():
    a, d = zeros(256, 256), zeros(256, 256, dtype=np.float32)
    args = ops.GemmArguments(a, a.T, d, bias=zeros(256), activation="gelu")
    wide = "sm80_128x128x32_1x1_static"
    [operator] = ops.get_operators(args, 80, lambda meta: meta.variant_name == wide)
    assert operator.compile(args, "cuda").cubin


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_header_is_clean_cpp():
    folders = [
        f"-I{ROOT / part}/include"
        for part in ("operators", "capi", "runtime", "third_party/dlpack")
    ]
    source = "#include <cute/operators.h>\nCuteGemm f(DLTensor *t) { return CUTE_GEMM(t, t, t); }"
    command = ["c++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *folders, "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_an_operator_says_what_does_not_fit():
    operator = named(NARROW, arguments(64, 64, 64))
    assert operator.supports(arguments(1, 8, 4096))
    for args, message in [
        (arguments(64, 64, 64, ml_dtypes.bfloat16), "'a' holds bf16, but it takes f16"),
        (arguments(64, 64, 65), r"'a' .* strides \(0,65,1\), but .* along K, .* 16 bytes"),
        (arguments(64, 64, 64, accumulator_type=np.float64), "accumulates in f32, not in f64"),
    ]:
        assert not operator.supports(args)
        with pytest.raises(ValueError, match=f"gemm_{NARROW}.* cannot run this GEMM: .*{message}"):
            operator.run(args)


def zeros(*shape, dtype=np.float16):
    return np.zeros(shape, dtype)


SQUARE = zeros(8, 8)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"b": zeros(9, 8)}, "K is 8 in 'a', but 9 in 'b'"),
        ({"d": zeros(7, 8)}, "M is 8 in 'a', but 7 in 'd'"),
        ({"d": zeros(8, 7)}, "N is 8 in 'b', but 7 in 'd'"),
        ({"a": zeros(2, 8, 8)}, "L is 2 in 'a', but 1 in 'd'"),
        ({"a": zeros(8)}, "'a' must have 2 to 3 modes, but has 1"),
        ({"a": None}, "a GEMM needs 'a'"),
        ({"b": 3}, "'b' must be a tensor"),
        ({"b": zeros(8, 8, dtype=np.float32)}, "'a' holds f16, but 'b' holds f32"),
        ({"d": zeros(8, 8, dtype=bool)}, "'d' holds i1"),
        ({"accumulator_type": np.int32}, "'a' and 'b' hold f16, .* accumulated in i32"),
        ({"bias": zeros(7)}, r"'bias' of \(7\) cannot be broadcast to 'd' of \(8,8\)"),
        ({"b": object()}, "'b': a object cannot be an argument"),
        ({"b": zeros(8, 8, dtype=np.complex64)}, "'b' holds an unknown type"),
        ({"c": zeros(8, 8, dtype=">f4")}, "'c': cannot use the ndarray"),
        ({"scale_a": zeros(8, dtype=ml_dtypes.float8_e4m3fnuz)}, "'scale_a': .* no element type"),
        ({"alpha": zeros(8)}, "'alpha' must be one number"),
        ({"accumulator_type": 3}, "'accumulator_type': 3 is no element type"),
        ({"activation": 3}, "'activation' must be a name, an Epilogue or"),
        ({"activation": ops.Epilogue("gemm", "{}")}, "activation cannot be called 'gemm'"),
        ({"beta": 2}, "beta is 2, but there is no 'c'"),
        ({"aux": SQUARE}, "'aux' needs an activation"),
        ({"activation": "swish"}, "relu, .* not 'swish'"),
        ({"d": np.broadcast_to(SQUARE, (8, 8))}, "'d' is written, but .* read-only"),
        ({"d": np.lib.stride_tricks.as_strided(SQUARE, strides=(8, 2))}, "'d' overlaps itself"),
        ({"a": SQUARE, "d": SQUARE}, "the output 'd' overlaps 'a'"),
        ({"c": SQUARE.T, "d": SQUARE}, "the output 'd' overlaps 'c'"),
        ({"bias": SQUARE[7], "d": SQUARE}, "the output 'd' overlaps 'bias'"),
    ],
)
def test_bad_input_names_the_operands(changes, message):
    with pytest.raises(ValueError, match=message):
        ops.GemmArguments(**{name: zeros(8, 8) for name in "abd"} | changes)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (zeros(2, 8, 8), zeros(3, 8, 8), {}, "L is 2 in 'a', but 3 in 'b'"),
        (zeros(8, 8, dtype=np.complex64), SQUARE, {}, "'a': .* no element type"),
        (SQUARE, zeros(8, 8, dtype=">f2"), {}, "'b': cannot use the ndarray"),
        (SQUARE, SQUARE, {"out_dtype": complex}, "'out_dtype': .* no element type"),
    ],
)
def test_gemm_names_what_it_was_given(a, b, options, message):
    with pytest.raises(ValueError, match=message):
        ops.gemm(a, b, **options)


def test_arguments_must_be_gemm_arguments():
    operator = named(NARROW, arguments(8, 8, 8))
    for function in operator.run, operator.supports, operator.compile, ops.get_operators:
        with pytest.raises(TypeError, match="'args' must be a GemmArguments, not a tuple"):
            function((SQUARE, SQUARE, SQUARE))


@pytest.mark.simulator
def test_a_bf16_output_finds_ml_dtypes(monkeypatch):
    code = "import numpy, cute_mlir.operators as ops; a = numpy.ones((8, 8), 'f2')\n"
    assert (
        python("-c", f"{code}print(ops.gemm(a, a, out_dtype='bf16').dtype)").stdout == "bfloat16\n"
    )
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(ValueError, match=r"'out_dtype' is bfloat16, .* needs ml_dtypes"):
        ops.gemm(SQUARE, SQUARE, out_dtype="bf16")


def test_overlap_is_what_numpy_finds():
    memory, b, seen = zeros(12, 12), zeros(4, 4), set()
    cuts = [slice(0, 4), slice(3, 7), slice(4, 12, 2), slice(11, 3, -2), slice(0, 12, 3)]
    views = [memory[rows, columns] for rows, columns in itertools.product(cuts, cuts)]
    for a, d in itertools.product(views, [*views, *(view.T for view in views)]):
        try:
            overlaps = not ops.GemmArguments(a, b, d)
        except ValueError:
            overlaps = True
        assert overlaps == np.shares_memory(a, d)
        seen.add(overlaps)
    assert seen == {True, False}


def test_the_page_runs():
    page = (ROOT / "docs/operators.md").read_text()
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", page))
    promised = re.findall(r"(?m)^print\(.*\)  # (.*)$", code)
    assert promised
    assert (
        python("-c", f"import os; os.environ['CUTE_TARGET'] = '90a'\n{code}").stdout.splitlines()
        == promised
    )


# ---- With torch


@pytest.mark.torch
def test_the_custom_op():
    lines = python(ROOT / "examples/python/torch_gemm.py").stdout.splitlines()
    assert lines[:2] == ["eager: right", "torch.compile: right"]
    assert lines[2:] == ([] if DEVICE == "cpu" else ["CUDA graph: right"])


def test_torchs_spellings_and_mistakes():
    torch = pytest.importorskip("torch")
    a, d = on_device(np.ones((33, 65), np.float16), poisoned((33, 33), np.float16))
    a, d = torch.as_tensor(a), torch.as_tensor(d)
    args = ops.GemmArguments(a, a.T, d, bias=1.0)
    operator = named(NARROW, args)
    assert operator.metadata.a.dtype == torch.float16 != cute.BFloat16
    operator.run(args)
    assert (d == 66).all()
    with pytest.raises(ValueError, match="the workspace has 0 bytes"):
        operator.run(args, workspace=a.new_empty(0))
    with pytest.raises(ValueError, match=r"'b': .*meta"):
        ops.gemm(a, a.T.to("meta"))


@pytest.mark.gpu
def test_numbers_reach_another_stream():
    import torch

    a, stream = torch.ones(64, 64, device="cuda").half(), torch.cuda.Stream()
    d = torch.full((100, 64, 64), torch.nan, device="cuda")
    torch.cuda.synchronize()
    for i in range(len(d)):
        ops.gemm(a, a, d[i], bias=i, stream=stream)
    torch.cuda.synchronize()
    assert d[:, 0, 0].tolist() == list(range(64, 164))


@pytest.mark.gpu
@pytest.mark.parametrize("variant", [f"{NARROW}_split", "sm90_64x64x64_1x1_atomic"])
@pytest.mark.parametrize("explicit", [False, True])
def test_two_streams_run_one_operator(variant, explicit):
    import torch

    streams = [torch.cuda.Stream(), torch.cuda.Stream()]
    a, b = torch.randint(-1, 2, (2, 40, 1024, 1024), device="cuda").half()
    d = torch.full_like(a, torch.nan)
    operator = named(variant, ops.GemmArguments(a[0], b[0], d[0]))
    torch.cuda.synchronize()
    for i in range(len(a)):
        with torch.cuda.stream(None if explicit else streams[i % 2]):
            operator.run(
                ops.GemmArguments(a[i], b[i], d[i]), stream=streams[i % 2] if explicit else None
            )
    torch.cuda.synchronize()
    assert torch.equal(d, a @ b)


@pytest.mark.gpu
@pytest.mark.parametrize("variant", [NARROW, f"{NARROW}_split", "sm90_64x64x64_1x1_atomic"])
def test_a_kernel_that_starts_early_sees_its_predecessors_output(variant):
    import torch

    start = torch.randint(-9, 9, (512, 512), device="cuda").half()
    x, y, shift = start.clone(), torch.empty_like(start), torch.eye(512).roll(1, 1).half().cuda()
    there, back = ops.GemmArguments(x, shift, y), ops.GemmArguments(y, shift, x)
    operator, graph = named(variant, there), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(50):
            operator.run(there)
            operator.run(back)
    graph.replay()
    assert torch.equal(x, start.roll(100, 1))


@pytest.mark.gpu
def test_a_device_that_does_not_fit(rng):
    a, b, d = on_device(*operands(rng, 8, 8, 8))
    with pytest.raises(ValueError, match="'a' is on cuda:0, but 'b' is on the CPU"):
        ops.GemmArguments(a, b.cpu(), d)
    args = ops.GemmArguments(a, b, d)
    with pytest.raises(RuntimeError, match="it is for sm_100f, which cuda:0 cannot run"):
        ops.get_operators(args, "100f")[0].run(args)
