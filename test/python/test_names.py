"""Names that are free in a source, but taken in PTX, C or C++."""

import shutil
import subprocess

import numpy as np
import pytest
from harness import BIN, ROOT, in_kernel, tool


@pytest.mark.parametrize(
    "name",
    [
        *("function_name", "inlined_at", "WARP_SZ", "A7"),
        *("cute_code", "vprintf", "cute_failure", "cute_failure_watch"),
    ],
)
def test_a_kernel_may_have_any_name(run, name):
    source = in_kernel("%x", 'cute.store(%x, 0, 7)\ncute.printf("done")').replace(
        "@kernel", f"@{name}"
    )
    assert run(source, x=np.zeros(1, np.int32))["x"] == 7
    if shutil.which("ptxas"):
        run.compile(source, "--emit=cubin", "--check", x="?xi32")


@pytest.mark.parametrize(
    ("name", "op", "dtype"),
    [("sinf", "sin", np.float32), ("tanh", "tanh", np.float64), ("floorf", "floor", np.float32)],
)
def test_a_kernel_may_have_the_name_of_the_function_that_it_calls(run, name, op, dtype):
    source = in_kernel("%x", f"cute.store(%x, 0, {op}(%x[0]))").replace("@kernel", f"@{name}")
    x = np.array([1.5], dtype)
    np.testing.assert_allclose(run(source, x=x)["x"], getattr(np, op)(x), rtol=1e-6)


PARAMETERS = [
    "linux",
    "unix",
    "errno",
    "stdin",
    "NULL",
    "EOF",
    "I",
    "complex",
    "int64_t",
    "DLTensor",
    "INT32_MAX",
    "PRId64",
    "bitand",
    "noexcept",
    "char16_t",
    "co_await",
    "thread_local",
    "_Bool",
    "__LINE__",
    "linux_",
    "st_mtime",
    "stream",
]
HEADERS = ["complex.h", "errno.h", "inttypes.h", "stdio.h", "sys/stat.h"]


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs compilers")
@pytest.mark.parametrize("entry", ["linux", "Library"])
def test_a_header_compiles_whatever_the_names(run, entry):
    source = f"cute.func @{entry}({', '.join(f'%{name}' for name in PARAMETERS)}) {{\n}}\n"
    values = [word for _ in PARAMETERS for word in ("--arg", "?")]
    tool("cute-compile", run.path(source), *values, "--emit=lib", "-o", run.folder / "f.so")
    text = "".join(f"#include <{header}>\n" for header in [*HEADERS, run.folder / "f.h"])
    text += f"int call(void) {{ return {entry}_entry({'0, ' * len(PARAMETERS)}0); }}\n"
    includes = [f"-I{BIN.parent}/include", f"-I{ROOT}/third_party/dlpack/include"]
    for compiler in (["cc", "-xc"], ["c++", "-xc++", "-std=gnu++20"]):
        command = [*compiler, "-Wall", "-Werror", "-fsyntax-only", *includes, "-"]
        subprocess.run(command, input=text, text=True, check=True)
