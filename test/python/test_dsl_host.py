"""The modules of cute_mlir.cutlass that host programs use: runtime, torch, testing, operators."""

import pickle
import subprocess
import sys

import cute_mlir
import ml_dtypes
import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import cute, testing
from cute_mlir.cutlass import operators as ops
from cute_mlir.cutlass.cute.runtime import from_dlpack, make_fake_compact_tensor, make_ptr
from cute_mlir.cutlass.operators.metadata.design import tile_scheduler as schedulers
from harness import BIN, DEVICE


@pytest.fixture
def torch():
    """With a GPU, or with its stand-in, under which test_launcher.py runs this file."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU or its stand-in")
    return torch


def test_the_import_is_light():
    script = "import sys, cute_mlir.cutlass as c; loaded = set(sys.modules)"
    script += "; assert not {'pathlib', 'cute_mlir.cutlass.cute.nvgpu'} & loaded"
    script += "; c.cuda, c.cute.runtime, c.cute.testing, c.cute.nvgpu, c.utils"
    script += "; assert not {'torch', 'numpy', 'cuda', 'cute_mlir.standin'} & set(sys.modules)"
    subprocess.run([sys.executable, "-ESc", script], cwd=BIN.parent / "python", check=True)


def test_kinds_of_numbers():
    assert cutlass.Int8.is_same_kind(cutlass.Uint8)
    assert cutlass.Float8E5M2.is_same_kind(cutlass.Float8E4M3FN)
    assert not cutlass.Int8.is_same_kind(cutlass.Float8E5M2)


def test_runtime_tensors_have_numeric_classes():
    array = np.zeros((3, 4), np.uint8)
    tensor = from_dlpack(array, enable_tvm_ffi=True)
    assert str(tensor) == f"Tensor<0x{array.ctypes.data:016x}@generic o (3,4):(4,1)>"
    tensor.element_type = cutlass.Float8E5M2
    assert tensor.mark_layout_dynamic().element_type is tensor.iterator.dtype is cutlass.Float8E5M2
    fake = make_fake_compact_tensor(cutlass.Int8, (cute.sym_int(divisibility=4), 2))
    assert (fake.element_type, fake.shape[0].divisibility) == (cutlass.Int8, 4)
    assert make_ptr(cutlass.Float16, 64).dtype is cutlass.Float16


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        (cutlass.Float8E4M3FN, ml_dtypes.float8_e4m3fn),
        (cutlass.Float4E2M1FN, ml_dtypes.float4_e2m1fn),
    ],
)
def test_convert_there_and_back(kind, reference, rng):
    values = rng.uniform(-6, 6, (37, 10)).astype(np.float32)
    narrow, back = from_dlpack(np.zeros((10, 37), np.uint8).T), np.zeros_like(values)
    narrow.element_type = kind
    testing.convert(from_dlpack(values), narrow)
    testing.convert(narrow, from_dlpack(back))
    np.testing.assert_array_equal(back, values.astype(reference).astype(np.float32))
    with pytest.raises(ValueError, match="shape"):
        testing.convert(narrow, from_dlpack(back.T))


def test_a_warning_of_a_compile_names_the_users_file():
    @cute.kernel
    def kernel():
        cutlass.utils.SmemAllocator().allocate(64)

    with pytest.warns(cute_mlir.CompileWarning, match="allocates 64") as found:
        cute.compile(lambda: kernel().launch(smem=16))
    assert found[0].filename == __file__


@pytest.mark.simulator
def test_a_simulated_benchmark_launches_once():
    calls = []
    with pytest.warns(UserWarning, match="time means nothing"):
        time = testing.benchmark(
            lambda *args, **named: calls.append((args, named)),
            workspace_generator=lambda: testing.JitArguments(1, b=2),
            workspace_count=testing.get_workspace_count(100, 10, 100),
        )
    assert time > 0 and calls == [((1,), {"b": 2})]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_cuda_graphs": True}, "other than the default"),
        ({"workspace_count": 2}, "with a generator"),
        (
            {"stream": 5, "kernel_arguments": testing.JitArguments(cutlass.cuda.Stream(6))},
            "another",
        ),
    ],
)
def test_a_benchmark_that_cannot_be_right(options, message):
    with pytest.raises(ValueError, match=message):
        testing.benchmark(print, **options)


@pytest.mark.filterwarnings("ignore:times mean nothing")
def test_tuning_skips_what_is_refused():
    traced = []

    @testing.autotune_jit({"factor": [0, 3]}, update_on_change=["n"], iterations=1)
    @cute.jit
    def scale(x, n: cutlass.Constexpr, factor: cutlass.Constexpr = 1):
        traced.append(factor)
        if factor == 0:
            raise testing.CantImplementError("no zeros")
        return x * n * factor

    assert [scale(2, 5), scale(3, 5), scale(2, 7), scale(2, 7, factor=10)] == [30, 45, 42, 140]
    assert traced.count(0) == 2
    assert cute.compile(scale, 1, 5, factor=4)(2) == 40
    with pytest.raises(ValueError, match=r"no configuration can be used\n.*no zeros"):
        scale(1, 1, 0)


@pytest.mark.gpu
@pytest.mark.parametrize("graphs", [False, True])
def test_a_benchmark_agrees_with_torchs_events(torch, graphs):
    a, stream = torch.ones(1 << 26, device="cuda"), torch.cuda.Stream()
    add, count = cute_mlir.compile("add.mlir", a, a, a), torch.zeros(1, device="cuda")
    torch.cuda.synchronize()

    def work():
        add(a, a, a)
        count.add_(1)

    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(stream):
        start.record()
        time = testing.benchmark(work, warmup_iterations=2, iterations=20, use_cuda_graphs=graphs)
        end.record()
    torch.cuda.synchronize()
    assert count.item() == 22 and 0 < 20 * time < 1e3 * start.elapsed_time(end)


def test_hardware_info(torch):
    info, known = cutlass.utils.HardwareInfo(), torch.cuda.get_device_properties(0)
    assert info.get_device_multiprocessor_count() == known.multi_processor_count
    if known.major >= 9 or DEVICE == "cpu":
        assert info.get_max_active_clusters(2) == known.multi_processor_count // 2


@pytest.mark.parametrize("kind", ["Float16", "Float8E5M2", "Uint8", "Int4"])
def test_matrices_for_tests(torch, kind):
    kind = getattr(cutlass, kind)
    values = cutlass.torch.matrix(2, 6, 8, True, kind)
    assert (values.shape, values.stride(), values.is_cuda) == ((6, 8, 2), (1, 6, 48), False)
    assert len(values.float().unique()) == 4
    tensor, memory = cutlass.torch.cute_tensor_like(values, kind, True, assumed_align=16)
    assert (tensor.element_type, tensor.leading_dim, memory.is_cuda) == (kind, 0, True)
    back = torch.empty(values.shape, device="cuda")
    testing.convert(tensor, from_dlpack(back))
    torch.testing.assert_close(back.cpu(), values.float())


def test_a_permuted_tensor_is_filled_and_converted(torch):
    kind, config = cutlass.torch.TensorInitType.RANDOM, cutlass.torch.RandomInitConfig(5, 7)
    values = cutlass.torch.create_and_permute_torch_tensor(
        (8, 6), torch.float32, (1, 0), kind, config
    )
    assert values.unique().tolist() == [5, 6] and cutlass.torch.get_leading_dim(values) == 0
    halves = torch.zeros(6, 8, dtype=torch.float16, device="cuda")
    cutlass.torch.convert_cute_tensor(values, from_dlpack(halves), cutlass.Float16)
    assert halves.tolist() == values.tolist()


def test_streams(torch):
    cutlass.cuda.initialize_cuda_context()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        assert int(cutlass.torch.current_stream()) == side.cuda_stream
        assert int(cutlass.torch.default_stream()) == 0
    cutlass.cuda.stream_sync(side)


def test_a_scheduler_has_a_class_and_equals_its_name():
    a = np.zeros((256, 256), np.float16)
    found = ops.get_operators(ops.GemmArguments(a, a, a.copy()), target_sm="100f")
    kinds = {op.metadata.design.tile_scheduler: None for op in found}
    kinds = {name: type(pickle.loads(pickle.dumps(name))) for name in kinds}
    assert kinds["clc"] is schedulers.CLCDynamicPersistentTileSchedulerMetadata
    assert kinds["static"] is schedulers.StaticPersistentTileSchedulerMetadata
    assert ops.get_operators == cute_mlir.operators.get_operators


def test_global_options_choose_tvm_ffi(monkeypatch):
    pytest.importorskip("tvm_ffi")
    calls, a = [], np.zeros((16, 16), np.float16)
    monkeypatch.setattr(cute_mlir.tvm, "call", lambda *args: calls.append(args))
    args, saved = ops.GemmArguments(a, a, a.copy()), ops.GlobalOptions().save()
    ops.GlobalOptions().use_tvm_ffi = True
    try:
        ops.get_operators(args)[0].run(args)
    finally:
        ops.GlobalOptions().restore(saved)
    assert len(calls) == 1 and not ops.GlobalOptions().use_tvm_ffi
