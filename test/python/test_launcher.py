"""python -m cute_mlir, install_as_cutlass, and the stand-in for a GPU that they can install."""

import os
import subprocess
import sys
import textwrap

import pytest
from harness import BIN, ROOT

WHOSE = "import cutlass; print(cutlass.__name__)"
RACE = """
import cute_mlir, numpy
x = numpy.zeros(1, numpy.int32)
cute_mlir.compile('''
cute.kernel @race(%x) { cute.store(%x, 0, thread_idx()) }
cute.func @main(%x) { cute.launch @race(%x) grid(1) block(64) }''', x)(x)
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python where another package named cutlass is installed."""
    other = tmp_path / "installed"
    (other / "cutlass").mkdir(parents=True)
    (other / "cutlass/__init__.py").write_text("__name__ = 'theirs'")
    (other / "cutlass/only_theirs.py").touch()
    (other / "sitecustomize.py").write_text("import builtins; builtins.customized = True")
    path = [str(other), str(BIN.parent / "python"), *os.environ.get("PYTHONPATH", "").split(":")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, path))}

    def run(*args, status=0, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        command = [sys.executable, *args]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.mark.parametrize("program", [["show.py"], ["-m", "show"]])
def test_a_program_starts_as_python_would_start_it(python, program):
    show = """
    import atexit, sys
    print(sys.argv, sys.path[0], __name__, __file__, __package__, __spec__ and __spec__.name)
    atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
    """
    arguments = [*program, "--check", "-m", "a b", "--", "-h"]
    assert python("-m", "cute_mlir", "--check", *arguments, show=show) == python(*arguments)


def test_failures_are_the_programs_own(python):
    fail = "def fail(): 1 / 0\nfail()"
    launched = python("-m", "cute_mlir", "fail.py", fail=fail, status=1)
    assert launched == python("fail.py", status=1)
    python("-m", "cute_mlir", "leave.py", leave="raise SystemExit(7)", status=7)


def test_the_name_is_ours_in_children_too(python):
    parent = f"""
    import multiprocessing, subprocess, sys
    import cutlass.cute, cute_mlir.cutlass.cute

    def show():
        print(cutlass.__name__, customized, cute_mlir.options.process_options, flush=True)

    if __name__ == "__main__":
        assert cutlass.cute is cute_mlir.cutlass.cute
        show()
        child = multiprocessing.get_context("spawn").Process(target=show)
        child.start()
        child.join()
        subprocess.run([sys.executable, "-c", {WHOSE!r}], cwd="/")
    """
    assert python("-c", WHOSE) == "theirs\n"
    lines = python("-m", "cute_mlir", "--check", "parent.py", parent=parent).splitlines()
    assert lines == ["cute_mlir.cutlass True ('--check',)"] * 2 + ["cute_mlir.cutlass"]


def test_nothing_comes_from_the_other_package(python):
    error = python("-m", "cute_mlir", "a.py", a="import cutlass.only_theirs", status=1)
    assert "cutlass.only_theirs" in error and "cute-mlir lacks" in error


def test_options_reach_every_compile(python):
    python("race.py", race=RACE)
    assert "writes it here" in python("-m", "cute_mlir", "--check", "race.py", status=1)


def test_only_device_cpu_brings_the_stand_in(python):
    ask = "import sys; print('cute_mlir.standin' in sys.modules)"
    assert python("-m", "cute_mlir", "--check", "--seed", "1", "a.py", a=ask) == "False\n"
    assert python("-m", "cute_mlir", "--device", "cpu", "a.py") == "True\n"


def test_install_as_cutlass(python):
    notebook = f"""
    import cute_mlir, subprocess, sys
    cute_mlir.install_as_cutlass(device="cpu", target="80")
    cute_mlir.install_as_cutlass(check=True)
    {WHOSE}
    print(cute_mlir.compile("cute.func @main() {{}}").target, flush=True)
    print(subprocess.run([sys.executable, "race.py"]).returncode)
    """
    assert python("a.py", a=notebook, race=RACE).split() == ["cute_mlir.cutlass", "sm_80", "1"]
    late = "import cutlass, cute_mlir; cute_mlir.install_as_cutlass()"
    assert "'cutlass' is already imported" in python("-c", late, status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--check", "give a FILE"),
        ("absent.py", "there is no file 'absent.py'"),
        ("--fast a.py", "unrecognized arguments: --fast"),
        ("--device tpu a.py", "a device is auto, cpu"),
        ("--target sm_13 a.py", "'sm_13', but targets go from"),
    ],
)
def test_bad_usage(python, arguments, message):
    assert message in python("-m", "cute_mlir", *arguments.split(), a="", status=2)


@pytest.mark.parametrize(
    "tests",
    [
        "standin/test_standin_bindings.py",
        pytest.param("standin/test_standin_torch.py", marks=pytest.mark.torch),
        pytest.param("test_dsl_host.py", marks=[pytest.mark.torch, pytest.mark.simulator]),
    ],
)
def test_stand_in(python, tests):
    options, file = ["--device", "cpu", "--target", "sm_86"], ROOT / "test/python" / tests
    assert " passed" in python("-m", "cute_mlir", *options, "-m", "pytest", "-q", file)
