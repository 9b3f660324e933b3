"""The typeless arithmetic and comparisons against NumPy, on each type and each sort of operand."""

import ml_dtypes
import numpy as np
import pytest
from harness import in_kernel, poisoned

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
COUNT = 64


def truncated_quotient(a, b):
    return (a - np.fmod(a, b)) // b


COMMON = {
    "%a + %b": np.add,
    "%a - %b": np.subtract,
    "%a * %b": np.multiply,
    "min(%a, %b)": np.minimum,
    "max(%a, %b)": np.maximum,
    "-%a": lambda a, b: -a,
    "abs(%a)": lambda a, b: np.abs(a),
    "%a * 3 + 1": lambda a, b: a * a.dtype.type(3) + a.dtype.type(1),
    "where(lt(%a, %b), %a, 7)": lambda a, b: np.where(a < b, a, a.dtype.type(7)),
}
ON_INTEGERS = {
    "%a / %b": truncated_quotient,
    "rem(%a, %b)": np.fmod,
    "and(%a, %b)": np.bitwise_and,
    "or(%a, %b)": np.bitwise_or,
    "xor(%a, %b)": np.bitwise_xor,
    "shl(%a, and(%b, 7))": lambda a, b: a << (b & 7),
    "shr(%a, and(%b, 7))": lambda a, b: a >> (b & 7),
    "fma(%a, %b, %a)": lambda a, b: a * b + a,
}
ON_FLOATS = {"%a / %b": np.divide}
COMPARISONS = {
    "eq(%a, %b)": np.equal,
    "ne(%a, %b)": np.not_equal,
    "lt(%a, %b)": np.less,
    "le(%a, %b)": np.less_equal,
    "gt(%a, %b)": np.greater,
    "ge(%a, %b)": np.greater_equal,
    "not(lt(%a, %b))": lambda a, b: ~(a < b),
}
ON_TRUTHS = {
    "and(%a, %b)": np.logical_and,
    "or(%a, %b)": np.logical_or,
    "xor(%a, %b)": np.logical_xor,
    "min(%a, %b)": np.logical_and,
    "max(%a, %b)": np.logical_or,
    "and(%a, true)": lambda a, b: a,
}


def operands(rng, name):
    """Random numbers, then equal ones and the type's extremes. No integer divisor is 0."""
    dtype = np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)
    if name == "bool":
        return rng.random((2, COUNT)) < 0.5
    if name in INTEGERS:
        limits = np.iinfo(dtype)
        a, b = rng.integers(limits.min, limits.max, (2, COUNT), dtype, endpoint=True)
        a[:4] = limits.min, limits.max, limits.max, 0
        b[:4] = limits.max, limits.max, 1, 3
        b[b == 0] = 5
    else:
        a, b = rng.normal(size=(2, COUNT)).astype(dtype)
        tiny = ml_dtypes.finfo(dtype).smallest_subnormal
        a[:7] = np.array([np.nan, 1, np.inf, np.inf, 0, tiny, 2], dtype)
        b[:7] = np.array([1, np.nan, -np.inf, np.inf, 0, tiny, 0], dtype)
    a[-4:] = b[-4:]
    return a.copy(), b.copy()


def program(numbers, truths, sort):
    """Row i of %out or %flags gets expression i. A thread takes one element, or four."""
    rows = [
        (name, *row) for name, e in (("%out", numbers), ("%flags", truths)) for row in enumerate(e)
    ]
    if sort == "scalars":
        lines = ["%a = cute.load(%x, thread_idx())", "%b = cute.load(%y, thread_idx())"]
        lines += [f"cute.store({out}, ({i}, thread_idx()), {e})" for out, i, e in rows]
    else:
        lines = [f"%{v} = cute.local_tile(%{t}, (4,), thread_idx())" for v, t in ("ax", "by")]
        lines += [
            f"cute.copy({e}, local_tile({out}, (1, 4), ({i}, thread_idx()))[0, _])"
            for out, i, e in rows
        ]
    threads = COUNT if sort == "scalars" else COUNT // 4
    return in_kernel("%x, %y, %out, %flags", "\n".join(lines), threads)


@pytest.mark.parametrize("sort", ["scalars", "fragments"])
@pytest.mark.parametrize("name", [*INTEGERS, *FLOATS, "bool"])
def test_elements(run, rng, name, sort):
    a, b = operands(rng, name)
    numbers = COMMON | (ON_INTEGERS if name in INTEGERS else ON_FLOATS)
    numbers = ON_TRUTHS if name == "bool" else numbers
    out = poisoned((len(numbers), COUNT), a.dtype)
    flags = poisoned((len(COMPARISONS), COUNT), bool)
    source = program(numbers, COMPARISONS, sort)
    result = run(source, x=a, y=b, out=out, flags=flags)
    wide = np.float64 if name in FLOATS else a.dtype
    for table, rows in ((numbers, result["out"]), (COMPARISONS, result["flags"])):
        for (expression, reference), row in zip(table.items(), rows, strict=True):
            with np.errstate(all="ignore"):
                expected = reference(a, b)
                np.testing.assert_array_equal(row.astype(wide), expected.astype(wide), expression)


@pytest.mark.parametrize("element", ["i8", "ui64", "f16", "bf16", "f64"])
def test_elements_compile_for_the_oldest_target(run, element):
    numbers = COMMON | (ON_FLOATS if "f" in element else ON_INTEGERS)
    vector, matrix = f"{COUNT}x{element}", f"20x{COUNT}x"
    tensors = {"x": vector, "y": vector, "out": matrix + element, "flags": matrix + "bool"}
    source = program(numbers, COMPARISONS, "fragments")
    assert ".entry" in run.compile(source, "--target", "sm_80", **tensors).stdout


def test_a_product_is_rounded_before_a_sum_but_not_in_fma(run):
    x = np.array([1 + 2**-12, -1 - 2**-11, 0, 0], np.float32)
    body = """cute.store(%x, 2, %x[0] * %x[0] + %x[1])
              cute.store(%x, 3, fma(%x[0], %x[0], %x[1]))"""
    assert list(run(in_kernel("%x", body), x=x)["x"][2:]) == [0, 2**-24]


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-(2**40), 3), (6, 6)])
def test_leaves_agree_at_compile_time_and_at_run_time(run, a, b):
    table = COMMON | ON_INTEGERS | COMPARISONS
    body = "\n".join(f'cute.printf("{{}}\\n", {expression})' for expression in table)
    x, y = np.int64(a), np.int64(b)
    expected = [str(np.asarray(reference(x, y)).item()).lower() for reference in table.values()]
    for parameters in ("%a, %b", "%a = 0, %b = 0"):
        assert run(f"cute.func @main({parameters}) {{{body}}}", a=a, b=b).stdout.split() == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("%n * %n", "overflow: 4294967296 * 4294967296 does not fit in 64 bits"),
        ("fma(%n, %n, 1)", "overflow: 4294967296 * 4294967296 does not fit in 64 bits"),
        ("convert(1, ui8) + %n", "4294967296 does not fit in ui8"),
        ("convert(1, i32) / convert(%n, i32)", "division by zero"),
        ("convert(-128, i8) / convert(%n - 1, i8)", "the least integer cannot be divided by -1"),
        ("shl(convert(1, i16), convert(%n + 16, i16))", "a shift must be from 0 to 15 bits"),
    ],
)
def test_errors_at_run_time(run, expression, message):
    assert message in run.fails(f"cute.func @main(%n) {{ cute.print({expression}) }}", n=2**32)


def test_float_constants_order_their_zeros_as_scalars_do(run):
    pairs = [("0.0", "-0.0"), ("-0.0", "0.0"), ("convert(-0.0, f32)", "0.0")]
    body = "\n".join(
        f'cute.printf("{{}} {{}}\\n", lt(1 / min({a}, {b}), 0), lt(1 / max({a}, {b}), 0))'
        for a, b in pairs
    )
    assert run(f"cute.func @main() {{{body}}}").stdout == "true false\n" * 3
