"""A kill or a full disk in mid-write damages nothing, and odd paths and names stay text."""

import os
import resource
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import BIN, DEVICE, KERNELS, tool

ADD = [KERNELS / "add.mlir", "--arg=a=4096xf32:iota", "--arg=b=4096xf32:iota", "--arg=c=4096xf32"]
WRITERS = {
    "npy": ["cute-run", *ADD, "--device=cpu", "--out=a=first", "--out=c=out"],
    "ptx": ["cute-compile", *ADD, "-o", "out"],
    "library": ["cute-compile", *ADD, "--device=cpu", "--emit=lib", "-o", "out"],
    "opt": ["cute-opt", KERNELS / "gemm_sm90.mlir", "-o", "out"],
}
ODD = "a b 'c' \"d\" %s%n $(e) `f` ;g *\\ é <&>"
HAS_PTXAS = bool(shutil.which("ptxas"))


def run_limited(command, folder, size, kills):
    """No file may grow past `size`. The write that would is fatal, or else fails."""

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if kills else signal.SIG_IGN)
        signal.pthread_sigmask(
            signal.SIG_BLOCK, [] if kills else [signal.SIGXFSZ]
        )  # LLVM catches it
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    words = [BIN / command[0], *command[1:]]
    return subprocess.run(
        words, cwd=folder, preexec_fn=limit, capture_output=True, text=True, check=False
    )


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    for name in "CUTE_CACHE_DIR", "TMPDIR":
        folder = tmp_path / f"{name} {ODD}"
        folder.mkdir(0o700)
        monkeypatch.setenv(name, str(folder))


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("kills", [True, False], ids=["kill", "full"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_that_is_cut_short(tmp_path, writer, kills):
    command = WRITERS[writer]
    tool(*command, cwd=tmp_path)
    whole = files(tmp_path)
    old = b"// Written by cute-compile long ago"  # or a header would not be replaced at all
    for name in whole:
        (tmp_path / name).write_bytes(old)
    for size in 0, len(whole["out"]) // 2, len(whole["out"]) - 1:
        done = run_limited(command, tmp_path, size, kills)
        assert done.returncode != 0
        left = files(tmp_path)
        assert all(left[name] == old for name in whole)
        if not kills:
            assert done.returncode == 1 and "error" in done.stderr
            assert left.keys() == whole.keys() and not os.listdir(os.environ["TMPDIR"])
    tool(*command, cwd=tmp_path)
    assert whole.items() <= files(tmp_path).items()


@pytest.mark.parametrize("kills", [True, False], ids=["kill", "full"])
def test_a_cache_entry_that_is_cut_short(tmp_path, kills):
    np.save(tmp_path / "sum.npy", 2 * np.arange(4096, dtype=np.float32))
    command = ["cute-run", *ADD, "--device=cpu", "--expect=c=sum.npy"]
    done = run_limited(command, tmp_path, 1000, kills)
    assert done.returncode == (-signal.SIGXFSZ if kills else 0)
    left = os.listdir(os.environ["CUTE_CACHE_DIR"])
    assert [name[-4:] for name in left] == [".tmp"] * kills
    tool(*command, cwd=tmp_path)
    assert len(os.listdir(os.environ["CUTE_CACHE_DIR"])) == len(left) + 1


@pytest.mark.parametrize(
    "command",
    [
        ["cute-compile", *ADD],
        ["cute-opt", KERNELS / "add.mlir"],
        ["cute-layout", "--svg", "(4,8):(8,1)"],
        ["cute-run", "print.mlir"],
        ["cute-run", *ADD, "--device=cpu", "--out=c=-"],
    ],
    ids=["compile", "opt", "layout", "print", "npy"],
)
def test_a_full_standard_output(tmp_path, command):
    (tmp_path / "print.mlir").write_text("cute.func @main() {\n  cute.print(1)\n}\n")
    with open("/dev/full", "w") as full:
        words = [BIN / command[0], *command[1:]]
        done = subprocess.run(words, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1 and b"error" in done.stderr


@pytest.mark.skipif(not HAS_PTXAS, reason="needs ptxas")
def test_ptxas_on_a_full_disk(tmp_path):
    command = ["cute-compile", *ADD, "--emit=cubin", "-o", "out"]
    done = run_limited(command, tmp_path, 100, kills=False)
    assert done.returncode == 1 and "error" in done.stderr
    assert not files(tmp_path) and not os.listdir(os.environ["TMPDIR"])


# ---- Odd paths and names


def quoted(text):
    return '"' + "".join(f"\\{byte:02X}" for byte in text.encode()) + '"'


@pytest.fixture(params=[ODD, "x\n#error */ ??/", "z\\"], ids=["shell", "lines", "backslash"])
def odd(request, tmp_path):
    """A source of which the folder, the file, the kernel, the entry and a constant are odd."""
    name = request.param
    folder = tmp_path / name.replace("/", "_")
    folder.mkdir()
    path = folder / folder.name
    path.write_text(f"""
    cute.kernel @{quoted("k" + name)}(%x, %at) {{
      cute.assert(lt(%at, 4), {quoted(name + " {}")}, %at)
      cute.store(%x, %at, 7)
    }}
    cute.func @{quoted(name)}(%x, %at, %note = {quoted(name)}) {{
      cute.launch @{quoted("k" + name)}(%x, %at) grid(1) block(1)
    }}""")
    return path, name


def test_odd_names_in_a_run(odd):
    path, name = odd
    data = path.with_name(f"{path.name}.npy")
    np.save(data, np.arange(4, dtype=np.int32))
    command = ["cute-run", path, "--device", DEVICE, "--check", f"--arg=x=@{data}"]
    tool(*command, "--arg=at=2", f"--out=x={data}")
    assert list(np.load(data)) == [0, 1, 7, 3]
    message = tool(*command, "--arg=at=5", status=1).stderr
    assert f"error: {name} 5" in message
    assert "\n" in name or message.startswith(f"{path}:3:")


@pytest.mark.skipif(not HAS_PTXAS, reason="needs ptxas")
def test_odd_names_in_ptx_and_the_ptxas_command(odd):
    path, _ = odd
    ptxas = path.with_name(f"{path.name} ptxas")
    ptxas.symlink_to(shutil.which("ptxas"))
    cubin = path.with_name(f"{path.name}.cubin")
    flags = ["--arg=4xi32", "--arg=0", "--check", "--line-info", "--emit=cubin", "-o", cubin]
    tool("cute-compile", path, *flags, env={"CUTE_PTXAS": str(ptxas)})
    assert cubin.read_bytes().startswith(b"\x7fELF")


def test_odd_names_in_a_library_and_its_header(odd):
    path, name = odd
    library = path.with_name(f"{path.name}.so")
    flags = ["--arg=4xi32", "--arg=0", "--device=cpu", "--emit=lib", "-o", library]
    assert "cannot name a function in C" in tool("cute-compile", path, *flags, status=1).stderr
    tool("cute-compile", path, *flags, "--name=poke")
    includes = [f"-I{BIN.parent}/include"]
    source = library.with_suffix(".h").read_bytes() + b"void *used(void) { return poke; }\n"
    check = ["cc", "-xc", "-std=c17", "-Wall", "-Werror", "-fsyntax-only", *includes, "-"]
    subprocess.run(check, input=source, check=True)
    message = tool("cute-run", library, "--arg=4xi32", "--arg=5", status=1).stderr
    assert f"error: {name} 5" in message


def test_svg_is_well_formed_whatever_the_spelling():
    svg = tool("cute-layout", "--svg", "\tSw<1,0,2> o\r\n(2,4):(4,1)\f\v").stdout
    assert "S<1,0,2>" in "".join(ElementTree.fromstring(svg).itertext())
