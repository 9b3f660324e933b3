"""The simulator, host code and constant folding give the bits that an H100 gave."""

import platform
import re
import subprocess

import gpu_bits
import numpy as np
import pytest
from gpu_bits.compare import differences
from harness import BIN, DEVICE, Tensor, in_kernel, tool
from ml_dtypes import bfloat16

ARITHMETIC_FLOATS = ["f16", "bf16", "f32", "f64"]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="knows the features of x86")


@pytest.fixture(scope="module")
def h100():
    return gpu_bits.load()


def check(element, got, want, count=gpu_bits.COUNT, columns=slice(None)):
    found = differences(element, gpu_bits.operands(element, count)[:, columns], got, want)
    assert not found, found


@pytest.mark.parametrize("on_host", [False, pytest.param(True, marks=pytest.mark.simulator)])
@pytest.mark.parametrize("element", gpu_bits.WIDTHS)
def test_every_op(tmp_path, h100, element, on_host):
    got = gpu_bits.run(tmp_path, element, "--device", DEVICE, on_host=on_host)
    check(element, got, h100[element])


@pytest.mark.parametrize("element", ARITHMETIC_FLOATS)
def test_folding(tmp_path, h100, element):
    # Zeros, subnormals, infinities and random numbers; and NaNs where a GPU drops their payload.
    columns = [0, 16 + 10, 4 * 16 + 4, 7 * 16 + 9, 500, 510]
    columns += [14 * 16 + 2, 15 * 16 + 12] * (element in ("f16", "f32"))
    got = gpu_bits.fold(tmp_path, element, columns, "--device", DEVICE)
    check(element, got, {name: h100[element][name][columns] for name in got}, columns=columns)


@pytest.mark.parametrize(
    "value", ["log(convert(-1, f32))", "convert(inf, f32) - convert(inf, f32)"]
)
def test_code_for_a_gpu_folds_to_its_nan(run, value):
    command = [BIN / "cute-compile", run.path(in_kernel("%y", f"cute.store(%y, 0, {value})"))]
    done = subprocess.run([*command, "--arg=1xf32"], capture_output=True, text=True, check=False)
    if "CUTE_LIBDEVICE" in done.stderr:
        pytest.skip("needs libdevice")
    assert re.search(r"st\.global.*, (2147483647|0f7FFFFFFF);", done.stdout), done.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("element", gpu_bits.WIDTHS)
def test_many_more_operands(tmp_path, element):
    count = 2**15
    got, want = (
        gpu_bits.run(tmp_path, element, "--device", d, count=count) for d in ("cpu", DEVICE)
    )
    check(element, got, want, count)


@on_x86
@pytest.mark.simulator
@pytest.mark.parametrize("element", ARITHMETIC_FLOATS)
def test_the_code_has_no_optional_instruction(tmp_path, element):
    """The assembler of a CPU that has only SSE2 takes all of it."""
    chosen = gpu_bits.cases(element)
    (tmp_path / "all.mlir").write_text(gpu_bits.source(element, chosen, on_host=False))
    values = ["--arg=3x256xui64", "--arg=256xui64", f"--arg={len(chosen)}x256xui64"]
    cache = {"CUTE_CACHE_DIR": str(tmp_path / "cache")}
    tool("cute-run", tmp_path / "all.mlir", "--device", "cpu", *values, env=cache)
    entries = b"".join(p.read_bytes() for p in (tmp_path / "cache").rglob("*") if p.is_file())
    (tmp_path / "code.o").write_bytes(entries[entries.index(b"\x7fELF") :])
    command = ["objdump", "-d", "--no-show-raw-insn", "--no-addresses", tmp_path / "code.o"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    lines = re.findall(r"^\t(?!j|call|data16|cs |nop)([^#<\n]+)", listing, re.MULTILINE)
    assert len(lines) > 1000
    command = ["as", "-march=generic64", "-o", tmp_path / "again.o"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@on_x86
@pytest.mark.simulator
def test_libm_for_an_older_cpu_gives_the_same(tmp_path):
    old = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-AVX,-FMA,-FMA4,-SSE4_1"}
    got, want = (
        gpu_bits.run(tmp_path, "f64", "--device", "cpu", count=2**13, env=env)
        for env in (old, None)
    )
    assert [name for name in want if (got[name] != want[name]).any()] == []


def test_a_bulk_sum_keeps_subnormals(run):
    body = """
      %terms = cute.alloc_smem_tensor(f32, 4, align = 16)
      cute.fill(%terms, 1e-40)
      cute.ptx("fence.proxy.async;")
      cute.ptx("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [$0], [$1], 16;",
               get_iterator(%y), get_iterator(%terms))
      cute.ptx("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;")"""
    y = np.array([0, -3e-40, 1, 2e-38], np.float32)
    np.testing.assert_array_equal(run(in_kernel("%y", body), y=y)["y"], y + np.float32(1e-40))


def every_half(dtype):
    return np.arange(2**16, dtype=np.uint16).reshape(256, 256).view(dtype)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("kernel", ["copy.mlir", "transpose.mlir"])
def test_kernels_move_every_half(run, kernel, dtype):
    src = every_half(dtype)
    dst = run(kernel, src=Tensor(src, ":dynamic"), dst=Tensor(np.zeros_like(src), ":dynamic"))[
        "dst"
    ]
    want = src.T if kernel == "transpose.mlir" else src
    np.testing.assert_array_equal(dst.view(np.uint16), want.view(np.uint16))


MOVES = """
  cute.for %j = 0 to 256 {
    %kept = cute.for %turn = 0 to %turns carry(%value = %x[%i, %j]) {
      cute.yield where(lt(%turn, 9), %value, %x[0, %turn])
    }
    cute.store(%y, (%i, %j), %kept)
  }"""


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("on_host", [False, pytest.param(True, marks=pytest.mark.simulator)])
def test_control_flow_moves_every_half(run, dtype, on_host):
    source = in_kernel("%x, %y, %turns", f"%i = cute.thread_idx()\n{MOVES}", 256)
    if on_host:
        source = f"cute.func @main(%x, %y, %turns) {{\n cute.for %i = 0 to 256 {{{MOVES}\n}}\n}}"
    x = every_half(dtype)
    y = run(source, x=x, y=np.zeros_like(x), turns="3:i32")["y"]
    np.testing.assert_array_equal(y.view(np.uint16), x.view(np.uint16))
