"""LLVM takes no mistake, and no `restrict`, as leave to delete code. The PTX shows that without a
GPU; where the simulator gives a number, a GPU gives the same."""

import re

import numpy as np
import pytest
from harness import in_kernel, poisoned


def instructions(run, source, **arguments):
    ptx = run.compile(source, "--target=sm_90a", **arguments).stdout
    return re.findall(r"^\s+(?:@!?%p\d+ )?([a-z][\w.:]+)", ptx, re.MULTILINE)


def count(names, prefix):
    return sum(name.startswith(prefix) for name in names)


def with_restrict(body, threads=1):
    source = in_kernel("%a, %out", body, threads)
    return source.replace("@kernel(%a, %out) {", "@kernel(restrict %a, restrict %out) {")


@pytest.mark.parametrize(
    "barrier",
    [
        "cute.sync_threads",
        "cute.barrier_sync(1, 64)",
        "cute.cluster_sync",
        "gpu.barrier",
        'cute.ptx("bar.sync 0;")',
    ],
)
def test_restrict_data_crosses_a_barrier(run, barrier):
    source = with_restrict(
        f"""%before = cute.let(%a[0])
        {barrier}
        cute.if eq(thread_idx(), 0) {{ cute.store(%a, 0, %before + 1) }}
        {barrier}
        cute.store(%out, thread_idx(), %a[0])""",
        64,
    )
    assert count(instructions(run, source, a="1xi32", out="64xi32"), "ld.global") == 2
    result = run(source, a=np.array([5], np.int32), out=poisoned(64, np.int32))
    np.testing.assert_array_equal(result["out"], [6] * 64)


@pytest.mark.parametrize(
    "between", ["cute.sync_warp", "cute.grid_wait", "cute.fence", "cute.atomic(%out, 1, 1)"]
)
def test_restrict_accesses_stay_on_their_side(run, between):
    body = f"cute.store(%a, 0, %a[1])\n{between}\ncute.store(%a, 0, %a[1] + 1)"
    names = instructions(run, with_restrict(body), a="2xi32", out="2xi32")
    assert (count(names, "ld.global"), count(names, "st.global")) == (2, 2)


def test_restrict_still_saves_a_load(run):
    body = "cute.sync_threads\ncute.store(%out, 0, %a[0] + 1)\ncute.store(%out, 1, %a[0])"
    for source, loads in (with_restrict(body), 1), (in_kernel("%a, %out", body), 2):
        assert count(instructions(run, source, a="1xi32", out="2xi32"), "ld.global") == loads


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("body", "is_broken"),
    [
        ("cute.store(%a, 0, 1) cute.store(%out, 1, %out[0])", True),
        ("cute.store(%out, 0, %a[0] + 1)", True),
        ("cute.store(%out, 1, %a[0] + %out[0])", False),
    ],
)
def test_the_checker_finds_a_broken_restrict(run, body, is_broken):
    x = np.zeros(2, np.int32)
    result = run(with_restrict(body), "--check", status=int(is_broken), a=x, out=x)
    assert ("error: restrict: thread (0,0,0)" in result.stderr) == is_broken


def test_the_tensors_of_one_restrict_struct_may_overlap(run):
    source = """
    cute.kernel @kernel(restrict %s) {
      cute.store(%s[a], 0, 1)
      cute.store(%s[b], 0, 2)
      cute.store(%s[a], 1, %s[a][0])
    }
    cute.func @main(%x) { cute.launch @kernel(make_struct(a = %x, b = %x)) grid(1) block(1) }"""
    assert count(instructions(run, source, x="2xi32"), "ld.global") == 1
    np.testing.assert_array_equal(run(source, x=poisoned(2, np.int32))["x"], [2, 2])


# Each defines %v. LLVM can see what it is, and the compiler cannot.
KNOWN = "%f = cute.make_fragment(2, i32)\ncute.store(%f, 0, {})\n%n = cute.let(%f[0])\n"
MISTAKES = {
    "long shift": KNOWN.format(40) + "%v = cute.shl(%x[0], %n)",
    "negative shift": KNOWN.format(-1) + "%v = cute.shr(%x[0], %n)",
    "division by zero": KNOWN.format(0) + "%v = cute.let(%x[0] / %n)",
    "remainder of zero": KNOWN.format(0) + "%v = cute.rem(%x[0], %n)",
    "least by -1": KNOWN.format(-1) + "%v = cute.let(convert(-2147483648, i32) / %n)",
    "unwritten": KNOWN.format(0) + "%v = cute.let(%f[1])",
    "unwritten byte": "%v = cute.convert(make_fragment(1, i8)[0], i32)",
    "past a fragment": KNOWN.format(9) + "%v = cute.let(%f[%n])",
    "large float": "%c = arith.constant 1.0e30 : f32\n%v = arith.fptosi %c : f32 to i32",
    "broken nsw": """%c = arith.constant 2147483647 : i32
        %s = arith.addi %c, %c overflow<nsw> : i32
        %v = cute.let(%s + %x[0])""",
}


@pytest.mark.parametrize("mistake", MISTAKES)
@pytest.mark.parametrize(
    "use", ["cute.if lt(%v, 3) { cute.store(%x, 2, 8) }", "cute.store(%x, and(%v, 1), 8)"]
)
def test_a_mistake_deletes_no_other_code(run, mistake, use):
    body = f"""cute.store(%x, 3, 111)
    {MISTAKES[mistake]}
    {use}
    cute.sync_threads
    cute.store(%x, 4, 222)"""
    ptx = run.compile(in_kernel("%x", body), "--target=sm_90a", x="8xi32").stdout
    assert re.search(r"\b111\b.*bar\.sync.*\b222\b", ptx, re.DOTALL), ptx


def test_a_division_proves_nothing_of_its_divisor(run):
    body = """%d = cute.let(%x[1])
    cute.store(%x, 2, %x[0] / %d)
    cute.if eq(%d, 0) { cute.store(%x, 3, 111) }"""
    assert count(instructions(run, in_kernel("%x", body), x="4xi32"), "st.global") == 2


def test_a_store_through_a_null_pointer_stays(run):
    body = "cute.store(%x, 0, 1)\ncute.store(int_to_ptr(0, i32), 0, 2)\ncute.store(%x, 1, 3)"
    assert count(instructions(run, in_kernel("%x", body), x="2xi32"), "st.") == 3


def test_an_endless_loop_stays(run):
    body = "%n = cute.let(%x[0])\ncute.while { cute.yield eq(%n, 0) } do { }\ncute.store(%x, 1, 3)"
    ptx = run.compile(in_kernel("%x", body), "--target=sm_90a", x="2xi32").stdout
    assert re.search(r"(\$L\w+):[^:]*bra\S*\s+\1;", ptx), ptx


def on_upstream(op, given, result, place):
    """Applies one of upstream's ops to the elements of x, or of x and y."""
    body = f"""cute.for %i = 0 to size(%x) {{
      %p = cute.let(%x[%i])
      %q = cute.let(%y[%i])
      %a = cute.cast %p : {given}
      %b = cute.cast %q : {given}
      %r = {op} : {given}{f" to {result}" if result != given else ""}
      cute.store(%out, %i, %r)
    }}"""
    if place == "host":
        return f"cute.func @main(%x, %y, %out) {{ {body} }}"
    return in_kernel("%x, %y, %out", body)


PLACES = ["kernel", pytest.param("host", marks=pytest.mark.simulator)]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("shli", [-10, 0, 0, 0]),
        ("shrui", [2**31 - 3, 0, 0, 0]),
        ("shrsi", [-3, -1, -1, -1]),
    ],
)
def test_a_long_shift_moves_all_bits_out(run, place, op, expected):
    x, y = np.full(4, -5, np.int32), np.array([1, 32, 33, -1], np.int32)
    source = on_upstream(f"arith.{op} %a, %b", "i32", "i32", place)
    np.testing.assert_array_equal(run(source, x=x, y=y, out=x.copy())["out"], expected)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("op", "expected"), [("fptosi", [2**31 - 1, -(2**31), 0, -2]), ("fptoui", [-1, 0, 0, 0])]
)
def test_a_conversion_saturates(run, place, op, expected):
    x = np.array([1e30, -np.inf, np.nan, -2.5], np.float32)
    source = on_upstream(f"arith.{op} %a", "f32", "i32", place)
    np.testing.assert_array_equal(run(source, x=x, y=x, out=np.ones(4, np.int32))["out"], expected)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("op", "x", "y", "message"),
    [
        ("arith.divui", 1, 0, "division by zero"),
        ("llvm.srem", 1, 0, "division by zero"),
        ("arith.divsi", -(2**31), -1, "the least integer cannot be divided by -1"),
    ],
)
def test_a_division_of_upstream_is_checked(run, place, op, x, y, message):
    x, y = np.array([x], np.int32), np.array([y], np.int32)
    source = on_upstream(f"{op} %a, %b", "i32", "i32", place)
    assert message in run.fails(source, "--check", x=x, y=y, out=x.copy())


def test_an_assumption_is_checked(run):
    body = "%c = cute.lt(%x[0], 3)\n%t = cute.cast %c : i1\nllvm.intr.assume %t : i1"
    run(in_kernel("%x", body), "--check", x=np.array([2], np.int32))
    assert "does not hold" in run.fails(in_kernel("%x", body), "--check", x=np.array([3], np.int32))


def test_reaching_unreachable_is_an_error(run):
    source = """
    func.func @main(%n: i1) {
      cf.cond_br %n, ^never, ^done
    ^never:
      llvm.unreachable
    ^done:
      return
    }"""
    run(source, "--arg=false")
    assert "marked unreachable" in run.fails(source, "--arg=true")
