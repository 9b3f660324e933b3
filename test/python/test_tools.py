"""cute-run and cute-compile: values, .npy files, comparisons, and bad input."""

import ml_dtypes
import numpy as np
import pytest
from harness import BIN, KERNELS, Tensor, poisoned, tool

NOTHING = "cute.func @main(%a) {\n}\n"
STAND_IN = BIN.parent / "test/libstand_in_cuda.so"
NO_DRIVER = {"CUTE_CUDA_DRIVER": "/no/such/libcuda.so"}
ADD = [KERNELS / "add.mlir", "--arg", "1000xf32", "--arg", "1000xf32", "--arg", "1000xf32"]


def through(run, value, *flags):
    """The tensor that a VALUE stands for."""
    run(NOTHING, "--arg", value, "--out", f"a={run.folder}/out.npy", *flags)
    return np.load(run.folder / "out.npy")


@pytest.mark.parametrize(
    ("version", "order", "dtype"),
    [((1, 0), "C", "<f2"), ((2, 0), "F", ">f8"), ((3, 0), "F", "<i2"), ((1, 0), "C", ">u4")],
)
def test_npy_versions_and_orders(run, rng, version, order, dtype):
    array = np.array(rng.random((3, 4, 5)) * 100, dtype, order=order)
    path = run.folder / "a:b.npy"
    with path.open("wb") as file:
        np.lib.format.write_array(file, array, version)
    result = through(run, f"@{path}", "--expect", f"a={path}", "--rtol", "0")
    assert result.dtype == array.dtype.newbyteorder("=")
    np.testing.assert_array_equal(result, array)


@pytest.mark.parametrize("array", [np.array(2.5), np.zeros((0, 3), "f4"), np.eye(2, dtype=bool)])
def test_odd_arrays(run, array):
    np.testing.assert_array_equal(run(NOTHING, a=array)["a"], array, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8e4m3", ml_dtypes.float8_e4m3fn),
        ("f8e5m2", ml_dtypes.float8_e5m2),
        ("f4e2m1", ml_dtypes.float4_e2m1fn),
    ],
)
def test_small_floats_round_as_ml_dtypes_does(run, name, dtype):
    bits = f"u{np.dtype(dtype).itemsize}"
    every = np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(bits).view(dtype)
    with np.errstate(all="ignore"):
        exact = every.astype("f4")
        finite = np.sort(exact[np.isfinite(exact)])
        ties = finite[1:] / 2 + finite[:-1] / 2
        values = np.concatenate([finite, ties, np.nextafter(ties, 0), finite * np.float32(1.07)])
        expected = values.astype(dtype)
    result = through(run, f"@{run.save('values', values)}:type={name}").view(dtype)
    np.testing.assert_array_equal(result.astype("f4"), expected.astype("f4"))

    np.save(run.folder / "raw.npy", every)
    flags = ["--expect", f"a={run.save('exact', exact)}", "--rtol", "0"]
    result = through(run, f"@{run.folder}/raw.npy:type={name}", *flags)
    np.testing.assert_array_equal(result.view(bits), every.view(bits))


def test_fills(run):
    np.testing.assert_array_equal(
        through(run, "2x3xi16:iota:strides=(-1,2)"), [[0, 1, 2], [3, 4, 5]]
    )
    np.testing.assert_array_equal(through(run, "5xi4:iota:strides=(-3)"), np.arange(5))
    np.testing.assert_array_equal(through(run, "3xf32"), np.zeros(3))
    assert np.isnan(through(run, "3xf16:poison")).all()
    normal = through(run, "100000xf32:random")
    assert abs(normal.mean()) < 0.02
    assert abs(normal.std() - 1) < 0.02


@pytest.mark.parametrize(
    ("value", "layout", "alignment"),
    [
        ("2x3xf32", "(2,3):(3,1)", 16),
        ("2x3xf16:offset=3:strides=(0,-2)", "(2,3):(0,-2)", 2),
        ("8xf32:align=128", "(8):(1)", 128),
    ],
)
def test_layout_and_alignment(run, value, layout, alignment):
    source = """cute.func @main(%a) {
      cute.print(get_layout(%a))
      cute.print(alignment(%a))
    }"""
    assert run(source, a=value).stdout.split() == [layout, str(alignment)]


def test_views_and_aliases(run, rng):
    a = rng.random((5, 9), np.float32)[:, 1:]
    b = np.broadcast_to(rng.random(8, np.float32)[::-1], (5, 8))
    np.testing.assert_array_equal(run("add.mlir", a=a, b=b, c=a)["a"], a + b)
    c = Tensor(poisoned((8, 5), "f4").T, ":dynamic")
    np.testing.assert_array_equal(run("add.mlir", a=a, b=b, c=c)["c"], a + b)


def test_numbers_literals_and_structs(run):
    source = """cute.func @main(%n, %job, %tile = "4:1", %x = 2) {
      cute.printf("{} {} {} {} {}\\n", %n, %job[size], %job[inner][scale], %tile, %x)
    }"""
    flags = ["--arg", "job.size=7", "--arg=-3", "--arg", "job.inner.scale=0.5"]
    result = run(source, *flags, tile="(2,2):(1,2)")
    assert result.stdout == "-3 7 0.5 (2,2):(1,2) 2\n"


def test_typed_entry_checks_its_arguments(run):
    source = 'func.func @main(%a: !cute.tensor<f32, gmem, "(3):(1)">, %n: i8) {\n  return\n}'
    run(source, a="3xf32", n=127)
    assert "a.shape[0] is 5, not 3" in run.fails(source, a="5xf32", n=1)
    assert "128 does not fit" in run.fails(source, a="3xf32", n=128)
    assert "'n'" in run.fails(source, a="3xf32")


def test_specialized_source_keeps_its_constants(run):
    source = run.path("cute.func @main(%n = 2) {\n  cute.print(%n)\n}")
    specialized = tool("cute-opt", source, "--cute-specialize=entry=main").stdout
    assert run(specialized, n=2).stdout == "2\n"
    assert "cannot be" in run.fails(specialized, n=3)


@pytest.mark.parametrize(
    ("dtype", "error", "flags", "status"),
    [
        ("f4", 1e-6, [], 0),
        ("f4", 1e-3, [], 1),
        ("f4", 1e-3, ["--atol", "0.01"], 0),
        ("f4", 1e-6, ["--rtol", "0"], 1),
        ("f2", 1e-3, [], 0),
        ("f2", 0.1, [], 1),
        ("f4", np.nan, [], 1),
        ("f4", np.inf, [], 1),
    ],
)
def test_tolerances(run, dtype, error, flags, status):
    array = np.array([[1, 2, np.nan], [-np.inf, 0, 1]], dtype)
    expected = array.astype("f8")
    expected[1, 2] += error
    flags = [*flags, "--expect", f"a={run.save('expected', expected)}"]
    assert ("at (1,2)" in run(NOTHING, *flags, a=array, status=status).stderr) == bool(status)


def test_large_neighbours_excuse_no_error(run):
    array = np.arange(5, dtype="f4") * 1e7
    wrong = run.save("wrong", array + np.eye(5)[0])
    assert "at (0)" in run.fails(NOTHING, "--expect", f"a={wrong}", a=array)


def test_integers_and_shapes_are_compared_exactly(run):
    array = np.array([2**62, 5])
    wrong = run.save("wrong", array + np.array([1, 0]))
    assert "1 of 2 elements" in run.fails(NOTHING, "--expect", f"a={wrong}", a=array)
    assert "(1,2)" in run.fails(NOTHING, "--expect", f"a={run.save('row', array[None])}", a=array)


def test_a_write_between_the_elements_fails(run):
    source = """cute.kernel @stray(%a) {
      cute.store(get_iterator(%a), 1, 1.0)
    }
    cute.func @main(%a) {
      cute.launch @stray(%a) grid(1) block(1)
    }"""
    assert "outside its elements, at byte 4" in run.fails(source, a=np.zeros(8, "f4")[::2])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "does not start as"),
        (lambda data: data[:40], "ends in its header"),
        (lambda data: data[:-1], "holds 47 bytes of data, and its shape needs 48"),
        (lambda data: data[:6] + b"\4" + data[7:], "version 4.0"),
        (lambda data: data.replace(b"<f4", b"<c8"), "'<c8'"),
        (lambda data: data.replace(b"<f4", b"|V2"), ":type=bf16"),
        (lambda data: data.replace(b"(3, 4)", b"(3,-4)"), "shape"),
        (lambda data: data.replace(b"4), }" + b" " * 19, b"9" * 21 + b")} "), "overflows"),
        (lambda data: data.replace(b"False", b"Maybe"), "fortran_order"),
        (lambda data: data.replace(b"}", b" "), "damaged"),
    ],
)
def test_damaged_npy(run, damage, message):
    path = run.save("a", np.ones((3, 4), "f4"))
    path.write_bytes(damage(path.read_bytes()))
    error = run.fails(NOTHING, a=f"@{path}")
    assert message in error
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("", "missing"),
        ("4xf33", "'f33' is no element type"),
        ("4x4", "ends with an element type"),
        ("4xf32:ones", "unknown option"),
        ("4xf32:strides=(1,2)", "rank 1 needs as many strides, not 2"),
        ("4xf32:align=12", "power of two"),
        ("4xf32:offset=1:align=16", "4 bytes breaks an alignment of 16"),
        ("4xf4e2m1:offset=1", "cannot start at offset 1"),
        ("?xf32", "needs a number"),
        ("99999999999999999999", "does not fit 64 bits"),
        ("4294967296x4294967296xf32", "overflows"),
        ("(4,8", "no tensor"),
        ("@missing.npy", "No such file"),
        ("%b", "no earlier --arg"),
    ],
)
def test_bad_values(run, value, message):
    error = run.fails(NOTHING, a=value)
    assert message in error
    assert error.count("\n") == 1


def test_data_that_would_be_lost(run):
    path = run.save("a", np.array([1.0, 300.0]))
    assert "(1) is 300, which i8 cannot hold" in run.fails(NOTHING, a=f"@{path}:type=i8")
    assert "another lies" in run.fails(NOTHING, a=f"@{path}:strides=(0)")


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("cute.func @main() {\n  cute.print(\n}", [], "source.mlir:3:1: error:"),
        ('cute.import "gone.mlir"', [], "source.mlir:1:1: error:"),
        ('cute.import "source.mlir"', [], "cycle"),
        ("cute.func @main() {\n  cute.call @main()\n}", [], "source.mlir:2:3: error:"),
        (NOTHING, ["--arg", "1", "--arg", "2"], "main"),
        (NOTHING, ["--arg", "b=1"], "'b'"),
        (NOTHING, ["--arg", "a=1", "--arg", "a=2"], "twice"),
        (NOTHING, ["--arg", "1", "--entry", "other"], "'other'"),
        (NOTHING, ["--arg", "1", "--target", "sm_5"], "sm_5"),
        (NOTHING, ["--arg", "1", "--out", "a=a.npy"], "no tensor argument 'a'"),
        ("add.mlir", ["--arg", "4xf32", "--arg", "5xf32", "--arg", "4xf32"], "5"),
        ("missing.mlir", [], "No such file"),
    ],
)
def test_bad_programs_and_arguments(run, source, flags, message):
    error = run.fails(source, *flags)
    assert message in error
    assert error.count("error:") == 1


def test_line_endings_and_byte_order_mark(run):
    path = run.folder / "windows.mlir"
    path.write_bytes(b"\xef\xbb\xbf// text\r\ncute.func @main() {\r\n  cute.print(4)\r\n}\r\n")
    assert run(path).stdout == "4\n"
    assert tool("cute-run", "-", input=path.read_text()).stdout == "4\n"


@pytest.mark.parametrize(
    "command",
    [
        "cute-run",
        "cute-run a b",
        "cute-run a --frobnicate",
        "cute-run a --arg",
        "cute-run a --check=1",
        "cute-run a --device gpu",
        "cute-run a --device cuda:-1",
        "cute-run a --out c.npy",
        "cute-run a --rtol x",
        "cute-compile a --emit exe",
        "cute-compile a --emit lib",
        "cute-compile a --target sm_80,sm_90",
        "cute-compile a --enable-tvm-ffi",
    ],
)
def test_bad_usage(command):
    result = tool(*command.split(), status=2)
    assert "--help" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize("name", ["cute-run", "cute-compile"])
def test_help(name):
    assert "--arg [NAME=]VALUE" in tool(name, "--help").stdout


def test_a_failed_run_keeps_existing_files(run):
    kept = run.folder / "kept"
    kept.write_text("old")
    flags = ["--arg", "2xf32", "--out", f"a={kept}"]
    run.fails(NOTHING, *flags, "--expect", f"a={run.save('ones', np.ones(2))}")
    run.fails(NOTHING, *flags, "--out", f"a={run.folder}/no/folder.npy")
    run.compile("add.mlir", "-o", kept, status=1)
    assert kept.read_text() == "old"
    assert not list(run.folder.glob(".*"))


def test_output_keeps_links_and_modes(run):
    real, link = run.folder / "real", run.folder / "link"
    real.touch(0o640)
    link.symlink_to(real)
    run(NOTHING, "--arg", "2xf32", "--out", f"a={link}")
    assert link.is_symlink()
    assert np.load(real).shape == (2,)
    assert real.stat().st_mode & 0o777 == 0o640


def test_without_a_driver(run):
    error = tool("cute-run", *ADD, "--device", "cuda", status=1, env=NO_DRIVER).stderr
    assert "cannot open the CUDA driver" in error
    assert error.count("\n") == 1
    result = tool("cute-run", *ADD, "--bench", env=NO_DRIVER)
    assert float(result.stderr.split()[1]) > 0
    assert not result.stdout


def test_compile_needs_no_data(run):
    ptx = run.compile("add.mlir", "--target", "sm_86", a="?x?xf16", b="?x?xf16", c="?x?xf16").stdout
    assert ".target sm_86" in ptx
    error = tool("cute-compile", *ADD, "--emit", "cubin", status=1, env={"CUTE_PTXAS": "none"})
    assert "ptxas" in error.stderr


@pytest.mark.skipif(not STAND_IN.exists(), reason="the stand-in driver is not installed")
def test_devices_and_libraries_on_the_stand_in_driver(run):
    env = {"CUTE_CUDA_DRIVER": str(STAND_IN), "STAND_IN_TRACE": "1", "CUTE_PTXAS": "none"}
    trace = tool("cute-run", *ADD, "--device", "cuda:1", "--bench", env=env).stderr
    assert trace.startswith("load .target sm_86\nlaunch on 1,")
    assert trace.endswith("add: 10.000 us\n")
    assert "no cuda:2" in tool("cute-run", *ADD, "--device", "cuda:2", status=1, env=env).stderr

    library = run.folder / "add.so"
    tool("cute-compile", *ADD, "--emit=lib", "--target=sm_80,sm_90a", "-o", library, env=env)
    for device, target in enumerate(["sm_90a", "sm_80"]):
        trace = tool("cute-run", library, *ADD[1:], "--device", f"cuda:{device}", env=env).stderr
        assert trace.startswith(f"load .target {target}\nlaunch on {device},")
