"""cute::mlir from outside the tree: a host with a dialect of its own, and examples/embed."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PREFIX = Path(os.environ.get("CUTE_BIN") or ROOT / "build" / "bin").resolve().parent

TOY = """
func.func @main() {
  %layout = cute.static : !cute.layout<"(4,8):(1,10)">
  "toy.show_size"(%layout) : (!cute.layout<"(4,8):(1,10)">) -> ()
  return
}
"""


def run(*command, text=""):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    package = (PREFIX / "lib/cmake/cute-mlir/cute-mlir-hosted.cmake").read_text()
    mlir = package.partition('HINTS "')[2].partition('"')[0]
    if not shutil.which("cmake") or not Path(mlir).exists():
        pytest.skip("a host needs CMake and MLIR")
    folder = tmp_path_factory.mktemp("hosted")
    options = [f"-DCMAKE_PREFIX_PATH={PREFIX}", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"]
    if shutil.which("ninja"):
        options.append("-GNinja")
    cache = PREFIX / "CMakeCache.txt"
    if cache.exists() and "CUTE_SANITIZE:BOOL=ON" in cache.read_text():
        options.append("-DCMAKE_EXE_LINKER_FLAGS=-fsanitize=address,undefined")
    for command in (
        ["-S", ROOT / "test" / "hosted", "-B", folder, *options],
        ["--build", folder, "--parallel", "2"],
    ):
        result = run("cmake", *command)
        assert result.returncode == 0, result.stdout + result.stderr
    return folder


def test_c_api(built):
    result = run(built / "toy", "--test-api")
    assert (result.returncode, result.stdout) == (0, "32\n"), result.stderr


@pytest.mark.parametrize(
    ("lowering", "printed"), [("--toy-lower", "32\n"), ("--toy-lower=measure=cosize", "74\n")]
)
def test_own_cute_opt(built, lowering, printed):
    lowered = run(built / "toy", lowering, "--cute-pipeline", text=TOY)
    assert lowered.returncode == 0, lowered.stderr
    assert run(PREFIX / "bin" / "cute-run", "-", text=lowered.stdout).stdout == printed


def test_own_pass_can_fail(built):
    result = run(built / "toy", "--toy-lower=measure=composition", text=TOY)
    assert result.returncode == 1
    assert "<stdin>:4:3: error: 'cute.composition' op" in result.stderr


@pytest.mark.parametrize(
    ("expression", "reference"),
    [
        ("relu(a * b + c)", lambda a, b, c: np.maximum(a * b + c, 0)),
        (
            "-a / (2.5 + abs(b)) - min(a, c)",
            lambda a, b, c: -a / (np.float32(2.5) + abs(b)) - np.minimum(a, c),
        ),
    ],
)
def test_fuse(built, expression, reference):
    inputs = np.random.default_rng(0).standard_normal((3, 300), dtype=np.float32)
    arguments = [f"{n}={','.join(map(str, x))}" for n, x in zip("abc", inputs, strict=True)]
    result = run(built / "embed" / "fuse", expression, *arguments)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.array(result.stdout.split(), np.float32), reference(*inputs))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["a + x", "a=1"], 1, "expression:1:5: error: there is no such input"),
        (["a + b", "a=1,2", "b=1"], 1, "'b' has extent 1 in mode 0, but 'a' has 2"),
        (["a", "a=1,,2"], 2, "usage:"),
    ],
)
def test_fuse_refuses(built, arguments, status, message):
    result = run(built / "embed" / "fuse", *arguments)
    assert result.returncode == status
    assert message in result.stderr
