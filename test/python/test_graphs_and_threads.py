"""On a GPU: functions and the tuner beside the graphs, threads and children of their process."""

import gc
import os
import threading
import time

import cute_mlir as cute
import cute_mlir.operators as ops
import pytest
from harness import KERNELS, tool
from test_python_examples import python

pytestmark = [pytest.mark.gpu, pytest.mark.torch]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module", params=["function", "tvm-ffi", "library", "operator"])
def make_adder(request, torch, tmp_path_factory):
    """Makes new code for c = a + a, on matrices of 64 by 64 floats."""
    a = torch.ones(64, 64, device="cuda")
    if request.param == "operator":
        twice = 2 * torch.eye(64, device="cuda")

        def make():
            catalogue = ops.Catalogue()
            return lambda a, _, c: catalogue.gemm(a, twice, c)

        return make
    if request.param == "library":
        path = tmp_path_factory.mktemp("library") / "add.so"
        shapes = ["--arg", "64x64xf32"] * 3
        tool("cute-compile", KERNELS / "add.mlir", *shapes, "--emit=lib", "-o", path)
        return lambda: cute.load(path)
    options = "--enable-tvm-ffi" if request.param == "tvm-ffi" else None
    return lambda: cute.compile("add.mlir", a, a, a, options=options)


def test_a_graph_outlives_the_code_that_it_captured(torch, make_adder):
    a, c = torch.ones(2, 64, 64, device="cuda")
    add, graph = make_adder(), torch.cuda.CUDAGraph()
    add(a, a, c)
    with torch.cuda.graph(graph):
        add(a, a, c)
    del add
    gc.collect()
    for _ in range(2):
        make_adder()(a, a, c)
    a.fill_(21)
    graph.replay()
    assert (c == 42).all()


def test_code_may_be_dropped_and_loaded_during_a_capture(torch, make_adder):
    a, c = torch.ones(2, 64, 64, device="cuda")
    add, graph = make_adder(), torch.cuda.CUDAGraph()
    add(a, a, c)
    with torch.cuda.graph(graph):
        a += 1
        del add
        gc.collect()
        make_adder()(a, a, c)
    graph.replay()
    assert (c == 4).all()


def test_dropping_code_does_not_wait_for_its_kernels(torch, make_adder):
    a, c = torch.ones(2, 64, 64, device="cuda")
    add = make_adder()
    add(a, a, c)
    a += 1
    gc.collect()
    torch.cuda._sleep(1_500_000_000)
    add(a, a, c)
    del add
    gc.collect()
    assert not torch.cuda.current_stream().query()
    make_adder()(c, c, a)
    assert (a == 8).all()


def resident_megabytes():
    with open("/proc/self/statm") as numbers:
        return int(numbers.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def test_memory_stays_level_over_a_thousand_compiles(torch):
    a = torch.ones(64, device="cuda")
    for index in range(1100):
        cute.compile("add.mlir", a, a, a)(a, a, a)
        if index == 100:
            before = resident_megabytes()
    assert resident_megabytes() - before < 4


@pytest.mark.parametrize("neighbour", ["default stream", "synchronize", "capture"])
def test_tuning_disturbs_no_other_thread(torch, neighbour):
    a, d = torch.ones(2, 256, 256, device="cuda", dtype=torch.float16)
    args, catalogue = ops.GemmArguments(a, a, d), ops.Catalogue(cache=False)
    counter, rounds, tuned = torch.zeros(1, device="cuda"), 0, []
    operators = catalogue.get_operators(args)[:3]
    tuner = threading.Thread(
        target=lambda: tuned.append(catalogue.autotune(args, operators, progress=False))
    )
    tuner.start()
    while tuner.is_alive():
        rounds += 1
        if neighbour == "capture":
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                counter += 1
                time.sleep(0.05)
            graph.replay()
        else:
            counter += 1
        if neighbour == "synchronize":
            torch.cuda.synchronize()
    assert tuned and counter.item() == rounds


def test_a_child_can_use_cuda_after_work_on_the_cpu():
    script = """if True:
        import ctypes, os, cute_mlir as cute, cute_mlir.operators as ops, numpy as np
        a = np.ones((8, 8), "f")
        ops.gemm(a, a)
        fake = cute.make_fake_compact_tensor(cute.Float32, (8,))
        print(cute.compile("copy.mlir", fake, fake, target="sm_80").device, flush=True)
        cute.synchronize()
        if not os.fork():
            os._exit(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
        print(os.waitstatus_to_exitcode(os.wait()[1]))"""
    assert python("-c", script).stdout == "cuda\n1\n"
