"""Libraries compiled ahead of time: from cute-run, from C and through TVM-FFI."""

import ctypes
import os
import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest
from harness import BIN, DEVICE, KERNELS, ROOT, poisoned, tool

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

VECTORS = ["--arg", "?{n}xf32"] * 3
INCLUDES = [f"-I{BIN.parent}/include", f"-I{ROOT}/third_party/dlpack/include"]
# The runtime that a sanitized build embeds loads only into a sanitized program.
unsanitized = pytest.mark.skipif(
    b"__asan_" in (BIN.parent / "lib/libcute_runtime.a").read_bytes(), reason="a sanitized build"
)

MEMCPY = """
cute.kernel @copy(%job, %scale) {
  %i = cute.let(block_idx() * %job[threads] + thread_idx())
  cute.if lt(%i, size(%job[to])) {
    cute.store(%job[to], %i, %job[from][%i] * %scale)
  }
}
cute.func @memcpy(%job, %scale) {
  cute.launch @copy(%job, %scale) grid(ceil_div(size(%job[to]), %job[threads])) block(%job[threads])
}
"""
JOB = ["job.threads=128:const", "job.from=?{n}xf32:align=4", "job.to=?{n}xf32:align=4", "1:f32"]


def build(source, path, *flags, **keywords):
    return tool("cute-compile", source, "--emit", "lib", "-o", path, *flags, **keywords)


@pytest.fixture(scope="module")
def add(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "libadd.so"
    build(KERNELS / "add.mlir", path, "--device", DEVICE, "--enable-tvm-ffi", *VECTORS)
    return path


@pytest.fixture(scope="module")
def memcpy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "memcpy.mlir").write_text(MEMCPY)
    flags = ["--device", "cpu", "--enable-tvm-ffi", *(f"--arg={value}" for value in JOB)]
    build(folder / "memcpy.mlir", folder / "memcpy.so", *flags)
    return folder / "memcpy.so"


def test_cute_run_loads_a_library(run, rng, add):
    a, b = rng.random((2, 1000), np.float32)
    np.testing.assert_array_equal(run(add, a=a, b=b, c=poisoned(1000, "f4"))["c"], a + b)
    assert "b.shape[0] is 4 and a.shape[0] is 1000" in run.fails(add, a=a, b=b[:4], c=a)
    assert "cannot be" in run.fails(add, a=a, b=b, c=a, threads=32)
    assert "not 'other'" in run.fails(add, "--entry", "other")
    assert "no checks" in run.fails(add, "--check")


def test_a_library_brings_its_own_float_helpers(run, rng):
    path = run.folder / "bf16.so"
    build(KERNELS / "add.mlir", path, "--device", DEVICE, "--check", *["--arg", "?xbf16"] * 3)
    a, b = (rng.random(99).astype(ml_dtypes.bfloat16) for _ in range(2))
    np.testing.assert_array_equal(run(path, "--check", a=a, b=b, c=a)["c"], a + b)


def test_a_library_stands_alone(add):
    def output(*command):
        return subprocess.run([*command, add], capture_output=True, text=True, check=True).stdout

    exported = {line.split()[-1] for line in output("nm", "-D", "--defined-only").splitlines()}
    assert exported == {"add", "add_error", "add_synchronize", "cute_library", "__tvm_ffi_add"}
    assert not [name for name in ("LLVM", "MLIR", "libcute", "libcuda") if name in output("ldd")]


@unsanitized
@pytest.mark.simulator
def test_c_example(add, tmp_path):
    program, folder = tmp_path / "add", add.parent
    source = ROOT / "examples/library/main.c"
    command = ["cc", "-Wall", "-Werror", source, f"-I{folder}", *INCLUDES, f"-L{folder}", "-ladd"]
    subprocess.run([*command, f"-Wl,-rpath,{folder}", "-o", program], check=True)
    lines = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert lines.startswith("c[0] = 0.5, c[999] = 999.5\nrefused: argument 'b'")


def test_header_flattens_structs_and_avoids_the_c_library(memcpy):
    header = memcpy.with_suffix(".h")
    assert (
        "int memcpy_entry(const DLTensor *job_from, const DLTensor *job_to, float scale, "
        "void *stream);" in header.read_text()
    )
    subprocess.run(["cc", "-fsyntax-only", "-Werror", *INCLUDES, "-xc", header], check=True)


@unsanitized
def test_c_function_takes_pointers_and_numbers(run):
    source = """func.func @put(%p: !cute.ptr<f64, generic>, %at: !cute.int_tuple<"?">, %x: f64) {
      %coord = cute.to_coord(%at)
      cute.store(%p, %coord, %x)
      return
    }"""
    build(run.path(source), run.folder / "put.so", "--device", "cpu")
    library = ctypes.CDLL(str(run.folder / "put.so"))
    library.put.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_double, ctypes.c_void_p]
    library.put_error.restype = ctypes.c_char_p
    array = np.zeros(3)
    assert library.put(array.ctypes.data, 2, 0.1, None) == 0
    assert array.tolist() == [0, 0, 0.1]
    assert library.put(array.ctypes.data, 2**31, 0.1, None) == 1
    assert b"does not fit 32 bits" in library.put_error()


@unsanitized
@pytest.mark.parametrize("length", [1024, 1000])
def test_tvm_ffi_calls_with_a_struct(memcpy, rng, length):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    function = tvm_ffi.load_module(str(memcpy))["memcpy"]
    source, result = rng.random(length, np.float32), poisoned(length, "f4")
    function((128, tvm_ffi.from_dlpack(source), tvm_ffi.from_dlpack(result)), 2.0)
    np.testing.assert_array_equal(result, 2 * source)
    with pytest.raises(ValueError, match=r"job\.threads is 64, not 128"):
        function((64, source, result), 2.0)
    with pytest.raises(ValueError, match="it is a long string"):
        function((128, source, result), "a long string")


@unsanitized
@pytest.mark.simulator
def test_tvm_ffi_takes_both_forms_of_tensor(add, rng):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    function = tvm_ffi.load_module(str(add))["add"]
    a, b, c = rng.random(100, np.float32), rng.random(100, np.float32), poisoned(100, "f4")
    function(a, tvm_ffi.from_dlpack(b), c)
    np.testing.assert_array_equal(c, a + b)

    # The package passes objects; a C caller may pass a bare DLTensor, whose type index is 7.
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsules = [array.__dlpack__() for array in (a, a, c)]
    words = [word for capsule in capsules for word in (7, get_pointer(capsule, b"dltensor"))]
    call = ctypes.CDLL(str(add))["__tvm_ffi_add"]
    assert call(None, (ctypes.c_int64 * 6)(*words), 3, (ctypes.c_int64 * 2)()) == 0
    np.testing.assert_array_equal(c, a + a)


@unsanitized
def test_tvm_ffi_raises_a_failed_run(run):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    source = run.path('cute.func @main(%n) {\n  cute.assert(lt(%n, 4), "{} is too large", %n)\n}')
    build(source, run.folder / "main.so", "--enable-tvm-ffi", "--arg", "0")
    function = tvm_ffi.load_module(str(run.folder / "main.so"))["main"]
    function(3)
    with pytest.raises(RuntimeError, match=r"source\.mlir:2:3: error: .*5 is too large"):
        function(5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('struct { int f; char *r; } cute_library = {99, "9.0"};', "version 99, from release 9.0"),
        ("int other;", "not made by cute-compile"),
    ],
)
def test_foreign_libraries_are_refused(run, text, message):
    path = run.folder / "foreign.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path], input=text.encode(), check=True
    )
    assert message in run.fails(path)


def test_a_library_that_was_cut_short(run, add):
    path = run.folder / "short.so"
    path.write_bytes(add.read_bytes()[:5000])
    assert "cut short" in run.fails(path)


@pytest.mark.parametrize(
    ("flags", "env", "message"),
    [
        ([], {"CC": "no-such-compiler"}, "needs a C compiler"),
        ([], {"CC": "false"}, "could not link"),
        (["--name", "two words"], {}, "cannot name a function"),
        (["--target", "sm_80,80"], {}, "sm_80 is given twice"),
        (["--device", "cpu", "--target", "sm_80,sm_90"], {}, "one target"),
    ],
)
def test_a_failure_leaves_nothing(run, flags, env, message):
    source, path = run.path("cute.func @main() {\n}"), run.folder / "old.so"
    path.write_text("old")
    assert (
        message
        in build(source, path, *flags, status=1, env={"TMPDIR": str(run.folder), **env}).stderr
    )
    assert path.read_text() == "old"
    assert sorted(os.listdir(run.folder)) == ["old.so", "source.mlir"]
