"""Constants and arguments are exact, whatever their spelling and the caller's state."""

import ctypes
import platform
import shutil
from contextlib import contextmanager
from decimal import Context, Decimal

import cute_mlir as cute
import numpy as np
import pytest
from harness import BIN, in_kernel, tool

pytestmark = pytest.mark.simulator
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the modes of x86")
LIBM = ctypes.CDLL("libm.so.6")


def printed(run, values, *flags, parameters=""):
    form = " ".join("{}" for _ in values)
    source = f'cute.func @main({parameters}) {{\n cute.printf("{form}", {", ".join(values)})\n }}'
    return run(source, *flags).stdout.split()


@pytest.mark.parametrize("layout", ["", ":dynamic"])
def test_constants_and_leaves_count_as_64_bits(run, layout):
    values = ["leading_zeros(size(%x))", "popcount(-size(%x))", "leading_zeros(2147483647)"]
    values += ["leading_zeros(2147483648)", "leading_zeros(convert(size(%x), i32))"]
    got = printed(run, values, f"--arg=1024xf32{layout}", parameters="%x")
    assert got == ["53", "54", "33", "32", "21"]


@pytest.mark.parametrize("layout", ["", ":dynamic"])
def test_bitcast_takes_any_leaf_that_fits(run, layout):
    values = ["bitcast(-size(%x), ui32)", "bitcast(-size(%x), ui64)", "bitcast(0xbf800000, f32)"]
    got = printed(run, values, f"--arg=300xf32{layout}", parameters="%x")
    assert got == [str(2**32 - 300), str(2**64 - 300), "-1"]
    source = "cute.func @main(%x) {\n cute.print(bitcast(size(%x), ui8))\n }"
    assert "300 does not fit in 8 bits" in run.fails(source, f"--arg=300xf32{layout}")


def test_integers_beyond_i64_are_ui64(run):
    values = ["or(%a, 0xFFFFFFFFFFFFFFFF)", "%a + 9223372036854775808"]
    values += ["lt(%a, 0x8000000000000000)", "convert(18446744073709551615, f64)"]
    got = printed(run, values, "--arg=1:ui64", parameters="%a")
    assert got == [str(2**64 - 1), str(2**63 + 1), "true", "1.84467e+19"]


@pytest.mark.parametrize(
    ("value", "word", "bits"),
    [
        # Each is just above a tie, on which it would land as an f64.
        ("1.00000005960464477539062500001:f32", "ui32", 0x3F800001),
        ("1.000488281250000000000000001:f16", "ui16", 0x3C01),
        ("-1.003906250000000000000000001:bf16", "ui16", 0xBF81),
        (f"{2**62 + 2**38 + 1}:f32", "ui32", 0x5E800001),
        ("1.000000059604644775390625:f32", "ui32", 0x3F800000),
        ("0.1:f64", "ui64", 0x3FB999999999999A),
    ],
)
def test_an_argument_is_rounded_once(run, value, word, bits):
    assert printed(run, [f"bitcast(%a, {word})"], f"--arg={value}", parameters="%a") == [str(bits)]


def test_an_integer_constant_is_rounded_once(run):
    values = [f"bitcast(%a + {2**62 + 2**38 + 1}, ui32)"]
    assert printed(run, values, "--arg=0:f32", parameters="%a") == [str(0x5E800001)]


def test_decimals_are_the_same_in_source_types_arguments_and_ptx(run):
    text = "2.2250738585072011360574097967091319759348195463516456480234261e-308"
    body = f"""cute.store(%y, 0, {text})
      %typed = cute.static : !cute.const<{text}>
      cute.store(%y, 1, %typed)
      cute.store(%y, 2, %plain)
      cute.store(%y, 3, ptx("mov.f64 $0, {text};", f64))"""
    source = in_kernel("%y, %plain", body)
    y = run(source, y=np.zeros(4), plain=text)["y"]
    assert y.tolist() == [float(text)] * 4


def test_functions_give_the_nearest_number(run, rng):
    body = """%i = cute.let(256 * block_idx() + thread_idx())
      cute.store(%y, (%i, 0), exp(%x[%i]))
      cute.store(%y, (%i, 1), log(%x[%i]))"""
    x, exact = rng.uniform(0, 9, 4096), Context(prec=40)
    y = run(in_kernel("%x, %y", body, 256, 16), x=x, y=np.zeros((4096, 2)))["y"]
    assert y.tolist() == [[float(f(Decimal(n))) for f in (exact.exp, exact.ln)] for n in x]


def modes():
    """The control words of x87 and SSE, without the flags of past exceptions."""
    state = (ctypes.c_uint32 * 2)()
    LIBM.fegetmode(state)
    return state[0] & 0xFFFF, state[1] & ~0x3F


@contextmanager
def thread_modes(rounding, flush):
    before = modes()
    LIBM.fesetmode((ctypes.c_uint32 * 2)(before[0], before[1] | 0x8040 * flush))
    LIBM.fesetround(rounding)
    chosen = modes()
    try:
        yield
        assert modes() == chosen
    finally:
        LIBM.fesetmode((ctypes.c_uint32 * 2)(*before))


SENSITIVE = """
  cute.store(%y, 0, convert(convert(%x[0], f32) * 0.5, f64))
  cute.store(%y, 1, 5e-324 * 3)
  cute.store(%y, 2, 0.1 + 0.7)
  cute.store(%y, 3, %x[1] / 3)
  cute.store(%y, 4, convert(%small, f64))
  cute.store(%y, 5, convert(sqrt(convert(2, f32)), f64))
  cute.store(%y, 6, exp(%x[1]))"""


@on_x86
@pytest.mark.parametrize(("rounding", "flush"), [(0, True), (0x400, False), (0x800, True)])
@pytest.mark.parametrize("on_host", [False, True])
def test_the_callers_modes_change_nothing(tmp_path, monkeypatch, rounding, flush, on_host):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path))
    source = in_kernel("%x, %y, %small", SENSITIVE)
    if on_host:
        source = f"cute.func @main(%x, %y, %small) {{{SENSITIVE}\n}}"
    x, small = np.array([1e-40, 1]), cute.Float32(1e-42)
    want = [np.float32(1e-40) / 2, 1.5e-323, 0.1 + 0.7, 1 / 3, np.float32(1e-42)]
    want += [np.sqrt(np.float32(2)), np.e]
    first, second = np.zeros((2, len(want)))
    with thread_modes(rounding, flush):
        cute.compile(source, x, first, small)(x, first, small)
        with pytest.raises(Exception, match="does not fit"):
            cute.compile("cute.func @main() {\n cute.print(1e999)\n }")
    cached = cute.compile(source, x, second, small)
    cached(x, second, small)
    assert cached.cached
    assert first.tolist() == second.tolist() == [float(number) for number in want]


@on_x86
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_nor_do_they_in_a_library(tmp_path, capfd, device):
    if b"__asan_" in (BIN.parent / "lib/libcute_runtime.a").read_bytes():
        pytest.skip("a sanitized library loads only into a sanitized program")
    (tmp_path / "f.mlir").write_text("""cute.func @f(%small, %a: bf16, %b: bf16, %c: bf16) {
      cute.printf("%x %x %x", bitcast(%small * 0.5, ui32), bitcast(fma(%a, %b, %c), ui16),
                  bitcast(exp(convert(%a, f16)), ui16))
    }""")
    flags = ["--emit", "lib", "--device", device, "--arg=0:f32", "-o", tmp_path / "f.so"]
    tool("cute-compile", tmp_path / "f.mlir", *flags)
    values = [ctypes.c_float(number) for number in (6 * 2.0**-149, 3, 1.0078125, -1e-20)]
    function = ctypes.CDLL(tmp_path / "f.so").f
    with thread_modes(0x800, True):
        assert function(*values, None) == 0
    LIBM.fflush(None)
    assert capfd.readouterr().out == "3 4041 4d05"
