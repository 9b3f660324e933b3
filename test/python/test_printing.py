"""cute.printf and cute.print_tensor give the same text in host code and in kernels."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from harness import BIN, Tensor, in_kernel

# (format, values, text). %n is a run-time 6.
FORMATS = [
    ("{} {} {}", "%n, convert(-%n, ui8), convert(-%n, i8)", "6 250 -6"),
    ("{} {}", "convert(-%n, ui32), convert(-%n, ui64)", "4294967290 18446744073709551610"),
    ("{} {} {}", "convert(%n, f16) / 4, convert(%n, bf16), 1.0e-7", "1.5 6 1e-07"),
    ("{} {}", "convert(%n, f8E4M3FN), convert(-%n, f4E2M1FN)", "6 -6"),
    ("{} {}", "convert(-%n, i4), convert(-%n, ui4)", "-6 10"),
    ("{} {}", "bitcast(convert(-%n, i32), f32), convert(-%n, f32) / 0", "nan -inf"),
    ("{} {} {}", "lt(%n, 7), gt(%n, 7), true", "true false true"),
    ("{} {} {} {}", '"text%d", f16, none, @main', "text%d f16 none @main"),
    ("{} {}", '(%n, (2, _)), "S<3,4,3> o 0 o 8:1"', "(6,(2,_)) S<3,4,3> o 0 o 8:1"),
    ("{}", "make_struct(a = ((%n, 2):(1, %n)), b = 0.5)", "{a = (6,2):(1,6), b = 0.5}"),
    (
        "{} %p",
        "int_to_ptr(4096, f32), int_to_ptr(32, i8)",
        "ptr<f32, generic, align<4>>@0x1000 0x20",
    ),
    ("{}", "make_identity_tensor((%n, 2))", "(0,0) o (6,2):(1@0,1@1)"),
    ("%d %ld %hhd", "convert(%n, i64) * 4294967296, %n, 300", "25769803776 6 300"),
    ("%d %x %o", "convert(-%n, ui32), convert(-%n, i8), 8", "4294967290 fa 10"),
    ("%+05d|%-3d|%*d|%c", "%n, %n, 3, %n, %n + 59", "+0006|6  |  6|A"),
    ("%.2f %.1e %.*g", "convert(%n, f16), 1234.5, 2, 0.126", "6.00 1.2e+03 0.13"),
    ("%5s|%-5s|%.2s", '"ab", f32, "abc"', "   ab|f32  |ab"),
    ("%% {{}} {x}", "", "% {} {x}"),
    (" ".join(["{}"] * 40), ", ".join(["%n"] * 40), " ".join(["6"] * 40)),
]


def on_host(parameters, body):
    return f"cute.func @main({parameters}) {{\n{body}\n}}"


@pytest.mark.parametrize("place", [on_host, in_kernel])
def test_formats(run, place):
    body = "\n".join(
        f'cute.printf("{text}\\n"{values and ", " + values})' for text, values, _ in FORMATS
    )
    assert run(place("%n", body), n=6).stdout.splitlines() == [text for *_, text in FORMATS]


def listing(array):
    """NumPy's text, without its padding."""
    text = np.array2string(array, 10**6, separator=", ", formatter={"all": lambda x: f"{x:g}"})
    return text.replace("\n\n\n", "\n\n") + "\n"


@pytest.mark.parametrize("options", ["", ":dynamic"])
@pytest.mark.parametrize("shape", [(1,), (5,), (2, 3), (2, 1, 3), (2, 2, 2, 2)])
def test_a_tensor_of_any_rank(run, rng, shape, options):
    x = rng.standard_normal(shape, np.float32)
    printed = run(in_kernel("%x", "cute.print_tensor(%x)"), x=Tensor(x, options)).stdout
    header, elements = printed.split("\n", 1)
    assert re.fullmatch(rf"f32 \({','.join(map(str, shape))}\):\(.*\)", header)
    assert elements == listing(x)


def test_an_empty_tensor(run):
    printed = run(in_kernel("%x", "cute.print_tensor(%x)"), x=np.zeros((2, 0), np.int8)).stdout
    assert printed.endswith("\n[[],\n []]\n")


@pytest.mark.parametrize("element", ["f16", "f8E4M3FN", "f4E2M1FN", "ui4"])
def test_a_swizzled_tensor_in_shared_memory(run, rng, element):
    body = f"""
      %t = cute.alloc_smem_tensor({element}, "(8,16):(16,1)", swizzle = "S<2,2,3>")
      cute.fill(%t, 0)
      cute.copy(convert(%x, {element}), %t)
      cute.print_tensor(%t)"""
    x = rng.choice([0, 1, 2, 3, 4, 6], (8, 16)).astype(np.float32)
    assert run(in_kernel("%x", body), x=x).stdout == f"{element} (8,16):(16,1)\n" + listing(x)


@pytest.mark.parametrize("place", [on_host, in_kernel])
def test_coordinates_and_fragments(run, place):
    body = """
      %coords = cute.local_tile(make_identity_tensor((3, 4)), (2, 2), (1, 1))
      cute.print_tensor(%coords)
      cute.print_tensor(flatten(in_bounds(%coords, (3, 4))))"""
    result = run(place("", body))
    assert result.stderr == ""
    assert result.stdout == (
        "coord (2,2):(1@0,1@1)\n[[(2,2), (2,3)],\n [(3,2), (3,3)]]\n"
        "i1 (2,2):(1,2)\n[[true, true],\n [false, false]]\n"
    )


UNDER_A_COMMA = r"""
import locale, cute_mlir as cute, numpy as np
locale.setlocale(locale.LC_NUMERIC, "comma")
x = np.array([1.5], np.float32)
cute.compile('''
cute.kernel @kernel(%x) { cute.printf("%.1f {} {}\\n", %x[0], %x[0], 2.5) }
cute.func @main(%x) {
  cute.printf("%.1f\\n", 0.5)
  cute.launch @kernel(%x) grid(1) block(1)
}''', x)(x)
assert locale.localeconv()["decimal_point"] == ","
"""


@pytest.mark.skipif(not shutil.which("localedef"), reason="needs localedef")
def test_the_decimal_point_ignores_the_locale(tmp_path):
    definition = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    # It warns of the categories that are left out.
    command = ["localedef", "-c", tmp_path / "comma"]
    subprocess.run(command, input=definition, text=True, capture_output=True, check=False)
    if not (tmp_path / "comma/LC_NUMERIC").exists():
        pytest.skip("localedef has no character maps")
    environment = {**os.environ, "LOCPATH": str(tmp_path), "PYTHONPATH": str(BIN.parent / "python")}
    printed = subprocess.check_output([sys.executable, "-c", UNDER_A_COMMA], env=environment)
    assert printed == b"0.5\n1.5 1.5 2.5\n"
