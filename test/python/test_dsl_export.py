"""export_to_c and load_module: object files, the libraries made of them, and their C header."""

import os
import subprocess
from typing import NamedTuple

import cute_mlir
import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import cute
from cute_mlir.cutlass.cute.runtime import find_runtime_libraries, from_dlpack, load_module
from harness import BIN

pytestmark = pytest.mark.simulator


class Step(NamedTuple):
    scale: cutlass.Float32
    kind: cutlass.Constexpr[type] = cutlass.Float32


@cute.kernel
def scale_kernel(x, y, scale):
    i, _, _ = cute.arch.thread_idx()
    y[i] = x[i] * scale


@cute.jit
def scale(x, absent, y, width: cutlass.Constexpr, stream, by: cutlass.Float32 = 2.0):
    scale_kernel(x, y, by + width).launch(grid=1, block=x.shape[0], stream=stream)


@cute.jit
def counted(x, y, step: Step):
    scale_kernel(x, y, step.kind(step.scale)).launch(grid=1, block=x.shape[0])
    return x.shape[0] + 1, "done"


def vectors(count=8):
    return np.arange(count, dtype=np.float32), np.zeros(count, np.float32)


def compile_scale(options=""):
    x, y = (from_dlpack(v).mark_layout_dynamic() for v in vectors())
    stream = cute.runtime.make_fake_stream()
    return cute.compile(scale, x, None, y, 1, stream, options=options)


def link(*words):
    subprocess.run([os.environ.get("CC", "cc"), *map(str, words)], check=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    compile_scale().export_to_c(folder, "first", function_prefix="scale")
    cute.compile(counted, *map(from_dlpack, vectors()), Step(1.0)).export_to_c(folder, "counted")
    return folder


def test_a_loaded_function_is_called_as_the_compiled_one(folder):
    function = load_module(folder / "first.o").scale
    x, y = vectors(5)
    function(x, None, y, 0, 4.0)
    np.testing.assert_array_equal(y, 5 * x)
    function(x, None, stream=0, y=y)
    np.testing.assert_array_equal(y, 3 * x)
    with pytest.raises(ValueError, match="argument 'x' was compiled as"):
        function(x.astype(np.int32), None, y, 0)


def test_a_library_of_two_objects_has_records_and_results(folder):
    link("-shared", "-o", folder / "both.so", folder / "first.o", folder / "counted.o")
    module = load_module(folder / "both.so")
    x, y = vectors()
    assert module["counted"](x, y, Step(7.0, None)) == (9, "done")
    np.testing.assert_array_equal(y, 7 * x)
    assert sorted(vars(module)) == ["counted", "scale"]


def test_c_calls_through_the_header(folder):
    (folder / "main.c").write_text("""
        #include "first.h"
        #include <stdio.h>
        int main(void) {
          float x[] = {1, 2}, y[2];
          DLTensor a = {x, {kDLCPU}, 1, {kDLFloat, 32, 1}, (int64_t[]){2}}, b = a;
          b.data = y;
          int status = scale(&a, &b, 9, NULL);
          a.dtype.code = kDLInt;
          printf("%d %g %d ", status, y[1], scale(&a, &b, 9, NULL) != 0);
          puts(cute_error_message());
        }""")
    (runtime,) = find_runtime_libraries(enable_tvm_ffi=False)
    flags = f"-I{BIN.parent}/include", f"-Wl,-rpath,{os.path.dirname(runtime)}"
    link("-o", folder / "main", folder / "main.c", folder / "first.o", runtime, *flags)
    assert subprocess.check_output(folder / "main", text=True).startswith("0 20 1 argument 'x'")


def test_tvm_ffi_calls_the_exported_symbol(tmp_path):
    tvm_ffi = pytest.importorskip("tvm_ffi")
    compile_scale("--enable-tvm-ffi").export_to_c(tmp_path / "f.o", function_name="f")
    link("-shared", "-o", tmp_path / "f.so", tmp_path / "f.o", *find_runtime_libraries())
    function = tvm_ffi.load_module(str(tmp_path / "f.so"))["f"]
    x, y = vectors()
    function(x, None, y, 0, 3.0)
    np.testing.assert_array_equal(y, 4 * x)
    with pytest.raises(ValueError, match="argument 1 must be None"):
        function(x, x, y, 0, 3.0)
    with pytest.raises(ValueError, match="'f' takes 5 arguments, not 2"):
        function(x, y)


def test_a_file_that_is_cut_short_or_foreign_is_refused(folder, tmp_path):
    whole = (folder / "first.o").read_bytes()
    for contents, reason in (whole[: len(whole) // 2], "cut short"), (b"text", "no function"):
        (tmp_path / "bad.o").write_bytes(contents)
        with pytest.raises(RuntimeError, match=f"cannot load '.*bad.o': it .*{reason}"):
            load_module(tmp_path / "bad.o")


def test_code_that_ignores_the_options_of_the_process_is_refused(folder, monkeypatch):
    monkeypatch.setattr(cute_mlir.options, "process_options", ("--check",))
    with pytest.raises(RuntimeError, match="without --check"):
        load_module(folder / "first.o")
    monkeypatch.setattr(cute_mlir.devices, "simulator_stands_in", True)
    with pytest.raises(RuntimeError, match="without --device cpu"):
        load_module(folder / "first.o")
