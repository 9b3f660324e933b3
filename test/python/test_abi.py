"""What programs that are linked with libcute.so rely on, and what it asks of a machine."""

import re
import shutil
import subprocess

import pytest
from harness import BIN, KERNELS, ROOT, tool

TREE = BIN.resolve().parent
LIBRARY = TREE / "lib/libcute.so"
PROGRAM = "#include <cute/cute.h>\n#include <stdio.h>\nint main(void) { puts(cute_version()); }\n"


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_exports_are_what_the_headers_declare():
    headers = "".join(f"#include <cute/{h.name}>\n" for h in (TREE / "include/cute").iterdir())
    code = output("cc", "-E", "-P", f"-I{TREE}/include", "-xc", "-", input=headers)
    declared = set(re.findall(r'visibility\("default"\)[^;]*?\b(cute_\w+)\s*[(\[;]', code))
    symbols = output("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY)
    assert len(declared) > 100
    assert set(symbols.split()) == declared


def test_a_program_linked_before_the_soname_had_a_version(tmp_path):
    assert "soname: [libcute.so.1]" in output("readelf", "-d", LIBRARY)
    stand_in = "const char *cute_version(void) { return 0; }"
    options = ["-shared", "-fPIC", "-Wl,-soname,libcute.so", "-o", "libcute.so"]
    output("cc", "-xc", "-", *options, input=stand_in, cwd=tmp_path)
    output("cc", f"-I{TREE}/include", "-xc", "-", "-L.", "-lcute", input=PROGRAM, cwd=tmp_path)
    printed = output(tmp_path / "a.out", env={"LD_LIBRARY_PATH": str(TREE / "lib")})
    assert output(BIN / "cute-run", "--version") == f"cute-run {printed}"


def binaries():
    found = [*BIN.iterdir(), *TREE.glob("lib/libcute*"), *TREE.glob("python/cute_mlir/*.so")]
    return [path for path in found if not path.is_symlink()]


def test_no_binary_tells_where_it_was_built():
    for path in binaries():
        contents = path.read_bytes()
        assert contents.find(f"{ROOT.resolve()}/".encode()) < 0, path
        assert not re.search(rb"\0/[\w/.-]*/include/(llvm|mlir)", contents), path


@pytest.mark.parametrize("device", [["--target=sm_80"], ["--device=cpu"]])
def test_a_compiled_library_names_its_files_without_their_folders(tmp_path, device):
    source = shutil.copy(KERNELS / "add.mlir", tmp_path)
    arguments = ["--arg=?xf32"] * 3
    tool(
        "cute-compile",
        source,
        *device,
        *arguments,
        "--check",
        "--emit=lib",
        "-o",
        tmp_path / "l.so",
    )
    contents = (tmp_path / "l.so").read_bytes()
    assert set(re.findall(rb"([\w/.-]*)(?:add|elementwise)\.mlir:", contents)) == {b""}
    for folder in (tmp_path, KERNELS.resolve()):
        assert contents.find(bytes(folder)) < 0


def test_symbol_versions_are_those_of_manylinux_2_34():
    if output("getconf", "GNU_LIBC_VERSION").split()[1] != "2.36":
        pytest.skip("it is promised for builds on Debian 12")
    if "libMLIR" in output("readelf", "-d", LIBRARY):
        pytest.skip("this build uses the shared MLIR")
    newest = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "GCC": (7, 0, 0)}
    for path in binaries():
        text = "" if path.suffix == ".a" else output("readelf", "--version-info", "-d", path)
        assert "zstd" not in text, path
        for name, version in re.findall(rf"Name: ({'|'.join(newest)})_([\d.]+)", text):
            assert tuple(map(int, version.split("."))) <= newest[name], (path, name, version)


def test_the_extension_ignores_what_later_python_headers_assume(tmp_path):
    """Python.h as 3.13 has it: no names for the '#' formats, and None is immortal."""
    header = "#define PY_VERSION_HEX 0x030D01F0\n#define Py_RETURN_NONE return Py_None\n"
    (tmp_path / "Python.h").write_text(header)
    sources = "".join(path.read_text() for path in ROOT.glob("python/native/*.c"))
    takes_format = r"PyArg_\w*Parse\w*|Py_\w*BuildValue|PyObject_Call(?:Function|Method)"
    names = set(re.findall(rf"\b(?:{takes_format}|Py_RETURN_\w+)\b", sources))
    code = '#include "python/native/stable_abi.h"\n' + "".join(f"USE {name}\n" for name in names)
    expanded = output("cc", "-E", "-P", f"-I{tmp_path}", f"-I{ROOT}", "-xc", "-", input=code)
    uses = re.findall(r"USE (.*)", expanded)
    assert len(uses) == len(names) > 3
    assert [use for use in uses if not re.search("_SizeT|Py_NewRef", use)] == []
