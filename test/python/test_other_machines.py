"""GPUs, drivers and toolkits that are older or newer than ours, with stand-ins for them."""

import re
import shutil

import pytest
from harness import BIN, KERNELS, in_kernel, tool
from test_python_examples import python

STAND_IN = BIN.parent / "test/libstand_in_cuda.so"
stand_in = pytest.mark.skipif(not STAND_IN.exists(), reason="the stand-in driver is not installed")
ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas")
ADD = [KERNELS / "add.mlir", *["--arg", "64xf32"] * 3]


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setenv("CUTE_CUDA_DRIVER", str(STAND_IN))
    monkeypatch.setenv("STAND_IN_TRACE", "1")
    monkeypatch.setenv("STAND_IN_TRACE_INIT", "1")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("CUTE_TARGET", raising=False)


def version(ptx):
    return re.search(r"^\.version (\S+)$", ptx, re.M)[1]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("80", "8.0"), ("89", "8.0"), ("90", "8.0"), ("90a", "8.0"), ("100", "8.6"), ("120", "8.7")],
)
def test_plain_code_states_the_targets_first_version(target, expected):
    assert version(tool("cute-compile", *ADD, "--target", target).stdout) == expected


def test_hoppers_gemm_needs_only_ptx_8_0(run):
    ptx = run.compile("gemm_sm90.mlir", a="256x256xf16", b="256x256xf16", d="256x256xf16").stdout
    assert version(ptx) == "8.0"


@pytest.mark.parametrize(
    ("target", "space"),
    [("100f", "cluster"), ("110a", "cluster"), ("120f", "cta"), ("121a", "cta")],
)
def test_blackwell_has_tma_and_hands_over_registers(run, target, space):
    source = """
    cute.kernel @kernel(%atom) {
      %tile = cute.alloc_smem_tensor(f16, "(8,64):(64,1)", align = 128)
      cute.setmaxnreg_decrease(40)
      cute.tma_load(%atom, (0, 0), %tile, alloc_smem_array(i64, 1))
    }
    cute.func @main(%a) {
      cute.launch @kernel(make_tma_atom(%a, "(8,64):(64,1)", (8, 64))) grid(1) block(128)
          registers(128)
    }"""
    ptx = run.compile(source, "--target", target, a="64x64xf16").stdout
    assert f"cp.async.bulk.tensor.2d.shared::{space}.global" in ptx
    assert "setmaxnreg" in ptx


WGMMA = "wgmma.mma_async.sync.aligned.m64n8k32.s32"
MMA = "mma.sync.aligned.m16n8k{}.row.col.{d}.{a}.{a}.{d}"
REGISTERS = ".reg .b16 h; .reg .b32 r; .reg .b64 l; .reg .pred p;"
FEATURES = [
    ("89", "8.1", "cvt.rn.satfinite.e4m3x2.f32 h, r, r;"),
    ("89", "8.1", "cvt.rn.f16x2.e5m2x2 r, h;"),
    ("90", "8.0", "cvt.rn.satfinite.e4m3x2.f32 h, r, r;"),
    ("80", "8.1", "cvt.rn.satfinite.bf16x2.f32 r, r, r;"),
    ("90", "8.1", "red.global.add.v2.f32 [l], {r, r};"),
    ("90", "8.1", "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [r], r, [r];"),
    ("80", "8.2", "ld.mmio.relaxed.sys.global.b32 r, [l];"),
    ("80", "8.3", ".reg .b128 q; ld.global.b128 q, [l];"),
    ("80", "8.4", ".reg .b128 q; ld.relaxed.sys.global.b128 q, [l];"),
    ("90", "8.3", "fence.proxy.tensormap::generic.release.gpu;"),
    ("90a", "8.0", WGMMA + ".s8.s8 {r,r,r,r}, l, l, p;"),
    ("90a", "8.4", WGMMA + ".u8.s8 {r,r,r,r}, l, l, p;"),
    ("89", "8.4", MMA.format(32, d="f32", a="e4m3") + " {r,r,r,r}, {r,r,r,r}, {r,r}, {r,r,r,r};"),
    ("89", "8.7", MMA.format(32, d="f16", a="e5m2") + " {r,r}, {r,r,r,r}, {r,r}, {r,r};"),
    ("90", "8.6", "mbarrier.arrive.relaxed.cta.shared::cta.b64 _, [r];"),
    ("100", "8.8", "ld.global.v4.b64 {l,l,l,l}, [l];"),
    ("90", "8.0", "// ld.global.b128\\n"),
]


@pytest.mark.parametrize(("target", "expected", "text"), FEATURES)
def test_a_feature_raises_the_version_just_enough(run, target, expected, text):
    source = in_kernel("", f'cute.ptx("{{ {REGISTERS}\\n {text} }}")')
    assert version(run.compile(source, "--target", target).stdout) == expected
    if shutil.which("ptxas"):
        run.compile(source, "--target", target, "--emit", "cubin")


@stand_in
@pytest.mark.parametrize(
    "complaint",
    [
        "ptxas /dev/fd/3, line 5; fatal   : Unsupported .version 8.0; current version is '7.8'",
        "ptxas fatal   : Value 'sm_90a' is not defined for option 'gpu-name'",
    ],
)
def test_the_driver_assembles_what_ptxas_is_too_old_for(driver, tmp_path, complaint):
    old = tmp_path / "ptxas"
    old.write_text(f'#!/bin/sh\necho "{complaint}" >&2\nexit 255\n')
    old.chmod(0o755)
    env = {"CUTE_PTXAS": str(old)}
    trace = tool("cute-run", *ADD, "--device", "cuda", env=env).stderr
    assert trace.startswith("cuInit\nload .target sm_90a\nlaunch on 0")
    error = tool("cute-compile", *ADD, "--emit", "cubin", status=1, env=env).stderr
    assert "is too old" in error and complaint.split(" : ")[1] in error


@stand_in
@pytest.mark.parametrize(
    ("gpu", "target"),
    [("8.8 99", "sm_86"), ("10.1 227", "sm_100"), ("12.2 99", "sm_121"), ("13.0 227", "sm_121")],
)
def test_an_unknown_gpu_gets_the_nearest_portable_ptx(driver, monkeypatch, gpu, target):
    monkeypatch.setenv("STAND_IN_GPU", gpu)
    monkeypatch.setenv("CUTE_PTXAS", "none")
    script = """if True:
        import cute_mlir as cute, cute_mlir.operators as ops, numpy as np
        from capsules import Foreign
        a, d = (Foreign(np.ones((8, 8), "f"), device=(2, 0)) for _ in "ad")
        cute.compile("copy.mlir", a, d)(a, d)
        ops.gemm(a, a, d)
        print(ops.device_or_env_target_sm())"""
    done = python("-c", script)
    assert re.findall(r"load .target (\w+)", done.stderr) == [target] * 2
    assert f"sm_{done.stdout}" == f"{target}\n"


@stand_in
def test_beside_a_gpu_that_is_too_old_the_simulator_is_the_default(driver, monkeypatch):
    monkeypatch.setenv("STAND_IN_GPU", "7.5 64")
    assert "launch" not in tool("cute-run", *ADD).stderr
    assert ".target sm_90a" in tool("cute-compile", *ADD).stdout
    error = tool("cute-run", *ADD, "--device", "cuda:0", status=1).stderr
    assert "cuda:0 is sm_75, and kernels need sm_80 or later" in error
    script = """if True:
        import cute_mlir as cute, cute_mlir.operators as ops, numpy as np
        from capsules import Foreign
        a = np.ones((8, 8), "f")
        fake = cute.make_fake_compact_tensor(cute.Float32, (4,))
        print(ops.gemm(a, a)[0, 0], cute.compile("copy.mlir", fake, fake).device)
        try:
            cute.compile("copy.mlir", *[Foreign(a, device=(2, 0))] * 2)
        except RuntimeError as error:
            print(error)"""
    assert python("-c", script).stdout.startswith("8.0 cpu\ncuda:0 is sm_75")


@stand_in
def test_work_on_the_cpu_leaves_cuda_uninitialised(driver):
    script = """if True:
        import sys, cute_mlir as cute, cute_mlir.operators as ops, numpy as np
        a = np.ones((8, 8), "f")
        args = ops.GemmArguments(a, a, ops.gemm(a, a))
        ops.explain(args)
        ops.autotune(args, ops.get_operators(args)[:1], progress=False).compile(args, "cuda")
        fake = cute.make_fake_compact_tensor(cute.Float32, (8,))
        copy = cute.compile("copy.mlir", fake, fake, target="sm_80")
        copy(a[0], a[1])
        cute.synchronize()
        print(copy.device, "and now:", file=sys.stderr, flush=True)
        cute.device_count()"""
    assert python("-c", script).stderr == "cuda and now:\ncuInit\n"


@ptxas
@pytest.mark.parametrize(
    "wrong",
    ['"mvo.u32 $0, $1;", i32, %t', '"mov.u32 $0, $1", i32, %t', '"mov.u32 $0, $1;", f64, %t'],
)
def test_ptxas_is_blamed_on_the_piece_of_ptx_that_it_refuses(run, wrong):
    right = '"mov.u32 $0, $1;", i32, %t'
    body = "\n".join(
        f"%{name} = cute.ptx({text})"
        for name, text in zip("abc", [right, wrong, right], strict=True)
    )
    source = in_kernel("", "%t = cute.thread_idx()\n" + body)
    assert re.match(
        r"\S*source.mlir:5:\d+: error", run.compile(source, "--emit=cubin", status=1).stderr
    )


@stand_in
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_dropped_library_is_unloaded_by_the_next_load(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("CUTE_PTXAS", "none")
    tool("cute-compile", *ADD, "--emit=lib", "-o", tmp_path / "add.so")
    script = """if True:
        import os, sys, cute_mlir as cute, numpy as np
        from capsules import Foreign
        a = Foreign(np.ones(64, "f"), device=(2, 0))
        for _ in range(3):
            cute.load(sys.argv[1])(a, a, a)
            print("dropped", len(os.listdir("/proc/self/fd")), file=sys.stderr, flush=True)"""
    trace = python("-c", script, tmp_path / "add.so").stderr
    assert re.findall("unload|dropped", trace) == ["dropped", *["unload", "dropped"] * 2]
    assert len(set(re.findall(r"dropped \d+", trace))) == 1
