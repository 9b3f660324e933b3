"""No access leaves its fragment, and none of host code its tensor, in silence."""

import numpy as np
import pytest
from harness import in_kernel, poisoned

OUTSIDE = "out-of-bounds: an access to a fragment covers bytes"
SIX = "%f = cute.make_fragment(6, i32)\ncute.fill(%f, 1)\n"


@pytest.mark.parametrize(
    ("access", "covered"),
    [
        ("cute.store(%x, 0, reduce(zipped_divide(%f, 4), add))", "24 to 28"),
        ("cute.store(%x, 0, reduce(domain_offset(%f, 4), add))", "24 to 28"),
        ("cute.fill(domain_offset(%f, -1), 2)", "-4 to 0"),
        ("cute.copy(%x, logical_divide(%f, 4))", "24 to 28"),
        ("cute.copy(composition(%f, 8:1) * 2, %x)", "24 to 28"),
        ("cute.store(get_iterator(%f), 7, 2)", "28 to 32"),
        ("cute.store(%x, 0, zipped_divide(%f, 4)[3, 1])", "28 to 32"),
        ("cute.fill(domain_offset(recast(%f, i16), 1), 2)", "24 to 26"),
    ],
)
def test_a_sure_overrun_of_a_fragment_does_not_compile(run, access, covered):
    result = run.compile(in_kernel("%x", SIX + access), "--target=sm_80", status=1, x="8xi32")
    assert f"{OUTSIDE} {covered}, but its allocation has 24" in result.stderr


@pytest.mark.parametrize(
    "access",
    [
        "cute.fill(domain_offset(%f, %n), 9)",
        "cute.store(%x, 0, reduce(domain_offset(%f, -%n), add))",
        "cute.store(get_iterator(%f), 5 + %n, 9)",
        "cute.if eq(%n, 1) { cute.fill(zipped_divide(%f, 4), 9) }",
        "cute.fill(zipped_divide(%f, 4), 9) if eq(%n, 1)",
        "cute.copy(%x, zipped_divide(%f, 4)) if in_bounds(make_identity_tensor(8), 6 + %n)",
        "cute.copy(zipped_divide(%f, 4), %x) if in_bounds(make_identity_tensor(8), 6 + %n)",
        """%g = cute.make_tensor(get_iterator(%f), "S<1,0,1> o 0 o 6:1")
        cute.store(domain_offset(%g, %n), 5, 9)""",
    ],
)
def test_any_other_overrun_fails_the_run(run, access):
    source, x = in_kernel("%x, %n", SIX + access), np.ones(8, np.int32)
    run(source, "--check", x=x, n=0)
    assert OUTSIDE in run.fails(source, "--check", x=x, n=1)


@pytest.mark.parametrize("flags", [[], ["--check"]])
@pytest.mark.parametrize("shift", ["0", "%n - 5"])
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.int64])
def test_elements_that_a_predicate_turns_off_may_lie_outside(run, dtype, shift, flags):
    body = f"""
    %f = cute.make_fragment(5, element_type(%x))
    %view = cute.domain_offset(logical_divide(%f, 4), {shift})
    %inside = cute.in_bounds(make_identity_tensor(8), %n)
    cute.copy(%x, %view) if %inside
    cute.copy(%view, %y) if %inside"""
    x = np.arange(1, 9).astype(dtype)
    result = run(in_kernel("%x, %y, %n", body), *flags, x=x, y=np.zeros_like(x), n=5)
    np.testing.assert_array_equal(result["y"], [1, 2, 3, 4, 5, 0, 0, 0])


@pytest.mark.parametrize("view", ["logical_divide(%f, 4)", "make_tensor(get_iterator(%f), 4:%n)"])
def test_an_element_that_is_off_spares_the_one_that_it_repeats(run, view):
    body = f"""%f = cute.make_fragment(1, i32)
    cute.fill(%f, 0)
    cute.copy(%x, {view}) if in_bounds(make_identity_tensor(4), 1 + %n)
    cute.store(%x, 1, %f[0])"""
    result = run(in_kernel("%x, %n", body), "--check", x=np.arange(5, 9, dtype=np.int32), n=0)
    np.testing.assert_array_equal(result["x"], [5, 5, 7, 8])


def test_a_predicate_is_exact_within_a_register(run):
    body = """%f = cute.make_fragment(5, i8)
    cute.copy(%x, logical_divide(%f, 4)) if in_bounds(make_identity_tensor(8), %n)"""
    message = run.fails(in_kernel("%x, %n", body), "--check", x=np.ones(8, np.int8), n=6)
    assert f"{OUTSIDE} 4 to 6, but its allocation has 5" in message


def test_host_code_checks_its_fragments(run):
    source = f"cute.func @main(%n) {{ {SIX} cute.fill(domain_offset(%f, %n), 9) }}"
    assert f"{OUTSIDE} 24 to 28" in run.fails(source, n=5)


TYPED = """func.func private @poke(%p: !llvm.ptr) {
  %v = arith.constant 7 : i32
  llvm.store %v, %p : i32, !llvm.ptr
  return
}
"""


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("access", "offset"),
    [
        ("cute.fill(%x[2 + %n, _], 7)", 12),
        ("cute.fill(%x[-%n, _], 7)", -4),
        ("cute.print_tensor(%x[_, 3 + %n])", 12),
        ("cute.print(reduce(local_tile(%x, (3, 2), (0, 1 + %n)), add))", 12),
        ("cute.copy(%y, domain_offset(%x, (0, %n)))", 12),
        ("cute.store(get_iterator(%x), 11 + %n, 7)", 12),
        ("cute.fill(make_tensor(get_iterator(%x), 12 + %n), 7)", 12),
        ("cute.store(int_to_ptr(ptr_to_int(get_iterator(%x)) + 4 * %n, i32), 11, 7)", 12),
        (
            """%end = cute.for %i = 0 to 12 + %n carry(%p = get_iterator(%x)) {
              cute.store(%p, 0, 7)
              cute.yield %p + 1
            }""",
            12,
        ),
        (
            """%t = cute.if eq(%n, 1) { cute.yield %x } else { cute.yield %y }
            cute.fill(%t[2 + 50 * %n, _], 7)""",
            208,
        ),
        (
            """%q = cute.let(get_iterator(%x) + 11 + %n)
            %p = cute.cast %q : !llvm.ptr
            func.call @poke(%p) : (!llvm.ptr) -> ()""",
            12,
        ),
    ],
)
def test_host_code_stays_within_its_tensors(run, access, offset):
    source = f"{TYPED}cute.func @main(%x, %y, %n) {{ {access} }}"
    tensors = {name: np.ones((3, 4), np.int32) for name in "xy"}
    run(source, **tensors, n=0)
    message = run.fails(source, **tensors, n=1)
    assert f"out-of-bounds: host code accesses the element at offset {offset} of 'x'" in message
    assert "whose layout is (3,4):(4,1)" in message


@pytest.mark.simulator
def test_host_code_stays_out_of_gaps_and_empty_tensors(run):
    source = "cute.func @main(%x, %n) { cute.fill(%x[_, %n], 7) }"
    x = np.zeros((3, 8), np.int32)[::-1, :4]
    np.testing.assert_array_equal(run(source, x=x, n=3)["x"], [[0, 0, 0, 7]] * 3)
    assert "out-of-bounds" in run.fails(source, x=x, n=-1)
    assert "out-of-bounds" in run.fails(source, x=x[:, 1:], n=3)
    assert "out-of-bounds" in run.fails(source, x="3x0xi32:dynamic", n=0)


@pytest.mark.simulator
@pytest.mark.parametrize("row", [3, 50, -1])
def test_a_kernel_is_held_to_the_tensor_that_its_slice_has_left(run, row):
    source = """
    cute.kernel @kernel(%row) { cute.fill(%row, 7) }
    cute.func @main(%x, %n) { cute.launch @kernel(%x[%n, _]) grid(1) block(1) }"""
    message = run.fails(source, "--check", x=np.ones((3, 4), np.int32), n=row)
    assert f"accesses the element at offset {4 * row} of 'x'" in message


EMPTY_TMA = """
cute.kernel @kernel(%tma, %out) {
  %tile = cute.alloc_smem_tensor(i32, (2, 4):(4, 1), align = 128)
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.fill(%tile, 7)
  cute.mbarrier_init(%barrier, 1)
  cute.fence_mbarrier_init
  cute.fence_proxy_async
  cute.tma_store(%tma, %tile, (0, 0))
  cute.tma_store(%tma, %tile, (0, 0), reduce = add)
  cute.tma_store_commit
  cute.tma_store_wait
  cute.mbarrier_arrive(%barrier, %tma[bytes])
  cute.tma_load(%tma, (-1, 0), %tile, %barrier)
  cute.mbarrier_wait(%barrier, 0)
  cute.copy(%tile, %out)
}
cute.func @main(%x, %rows, %columns, %out) {
  %view = cute.make_tensor(get_iterator(%x), (%rows, %columns):(8, 1))
  cute.launch @kernel(make_tma_atom(%view, (2, 4):(4, 1)), %out) grid(1) block(1)
}"""


def test_the_type_of_a_tma_atom_may_be_written_without_its_floor(run):
    atom = (
        '!cute.copy_atom<name = const<"tma">, element = const<i32>, line = int_tuple<"?{i64}">, '
        'rank = int_tuple<"2">, bytes = int_tuple<"32">, layout = layout<"(2,4):(4,1)">, '
        'swizzle = swizzle<"S<0,0,0>">, map = tensor_map>'
    )
    source = EMPTY_TMA.replace("@kernel(%tma,", f"@kernel(%tma: {atom},")
    x, out = np.ones(16, np.int32), poisoned((2, 4), np.int32)
    assert run(source, x=x, rows=2, columns=4, out=out)["out"].tolist() == [[0] * 4, [14] * 4]


def test_the_map_of_an_empty_tensor_has_memory_to_point_to(run):
    arguments = {"x": "16xi32", "rows": "?", "columns": "?", "out": "2x4xi32"}
    assert "cute$nowhere[256]" in run.compile(EMPTY_TMA, "--target=sm_90a", **arguments).stdout


@pytest.mark.parametrize(("rows", "columns"), [(0, 4), (2, 0), (0, 0), (0, 3)])
def test_tma_reads_zeros_from_an_empty_tensor_and_writes_nothing(run, rows, columns):
    x, out = np.ones(16, np.int32), poisoned((2, 4), np.int32)
    result = run(EMPTY_TMA, "--check", x=x, rows=rows, columns=columns, out=out)
    np.testing.assert_array_equal(result["out"], 0)
    np.testing.assert_array_equal(result["x"], 1)
