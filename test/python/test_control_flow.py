"""What run-time branches and loops carry, against the same computation in Python."""

import numpy as np
import pytest
from harness import in_kernel, poisoned

ROUNDS = [0, 1, 6]


def printed(run, body, **arguments):
    """The words that a kernel of one thread prints."""
    parameters = ", ".join(f"%{name}" for name in arguments)
    return run(in_kernel(parameters, body), "--check", **arguments).stdout.split()


@pytest.mark.parametrize("n", ROUNDS)
def test_numbers(run, n):
    body = """
      %count, %late, %half, %odd = cute.for %i = 0 to %n
          carry(%c = 0, %l = 0, %h = 1.0, %o = false) {
        cute.yield %c + 8, %c, %h / 2, not(%o)
      }
      cute.printf("{} {} {} {} {}", %count, %late, %half, %odd, known_divisor(%late))"""
    expected = [8 * n, max(0, 8 * n - 8), f"{0.5**n:g}", ["false", "true"][n % 2], 8]
    assert printed(run, body, n=n) == list(map(str, expected))


def test_a_constant_joins_a_scalar_as_its_type(run):
    body = """
      %sum = cute.for %i = 0 to size(%x) carry(%s = 0) { cute.yield %s + %x[%i] }
      cute.printf("{} {}", %sum, element_type(%sum))"""
    assert printed(run, body, x=np.array([200, 100, 3], np.uint8)) == ["47", "ui8"]


def test_the_body_may_fail_for_the_first_value_alone(run):
    body = """
      %c, %q = cute.for %i = 0 to %n carry(%count = 0, %last = 0) {
        %next = cute.if gt(%i, 0) { cute.yield 60 / %count } else { cute.yield 0 }
        cute.yield %count + 1, %next
      }
      cute.print(%q)"""
    assert printed(run, body, n=5) == ["15"]


@pytest.mark.parametrize(("start", "end", "step"), [(3, 20, 4), (-8, 5, 6), (5, 5, 1), (9, 2, 3)])
def test_bounds(run, start, end, step):
    body = "cute.for %i = %start to %end step %by { cute.print(%i) }"
    assert printed(run, body, start=start, end=end, by=step) == [*map(str, range(start, end, step))]


def test_a_counter_does_not_wrap(run):
    body = "cute.for %i = 2147483640 to 2147483647 step 4 { cute.print(%i) }"
    assert printed(run, body) == ["2147483640", "2147483644"]
    source = "cute.func @main(%n: i32) { cute.for %i = 2147483640 to %n step 4 { cute.print(%i) } }"
    assert "a loop to 2147483647 in steps of 4 needs more than 32" in run.fails(source, n=2**31 - 1)


def test_a_step_must_be_positive(run):
    source = "cute.func @main(%n) { cute.for %i = 0 to 4 step %n { } }"
    assert "a loop's step must be positive, but is 0" in run.fails(source, n=0)


@pytest.mark.parametrize("n", ROUNDS)
def test_a_pointer_that_steps_loses_alignment(run, rng, n):
    body = """
      %end = cute.for %i = 0 to %n carry(%p = get_iterator(%x)) { cute.yield %p + 2 }
      %four = cute.let(make_tensor(%end, 4:1) + 0)
      cute.printf("{} {} {}", alignment(%end), %four[0], %four[3])"""
    x = rng.integers(0, 1000, 16, np.int32)
    assert printed(run, body, x=x, n=n) == ["8", str(x[2 * n]), str(x[2 * n + 3])]


@pytest.mark.parametrize("n", ROUNDS)
def test_layouts_tensors_and_structs(run, rng, n):
    body = """
      %layout, %row, %state = cute.for %i = 0 to %n
          carry(%l = (2, 3):(1, 2), %r = %x[0, _],
                %s = make_struct(stage = 0, sum = 0, type = f16)) {
        %next = cute.update_struct(%s, stage = rem(%s[stage] + 1, 4), sum = %s[sum] + %r[1])
        cute.yield ((2, get_shape(%l)[1] + 1):(1, 2)), domain_offset(%x, (%i + 1, 0))[0, _], %next
      }
      cute.printf("{} {} {} {} {}", %layout, %row[2], %state[stage], %state[sum], %state[type])"""
    x = rng.integers(0, 1000, (7, 3), np.int32)
    expected = [f"(2,{3 + n}):(1,2)", x[n, 2], n % 4, x[:n, 1].sum(), "f16"]
    assert printed(run, body, x=x, n=n) == list(map(str, expected))


@pytest.mark.parametrize("n", ROUNDS)
def test_fragments_swap_and_permute(run, rng, n):
    body = """
      %a = cute.let(%x[0, _, _] + 0)
      %b = cute.let(%x[1, _, _] + 0)
      %p, %q, %t = cute.for %i = 0 to %n carry(%u = %a, %v = %b, %w = %a) {
        cute.yield %v, %u, permute(%w, (1, 0))
      }
      cute.copy(%p, %out[0, _, _])
      cute.copy(%q, %out[1, _, _])
      cute.copy(%t, %out[2, _, _])
      cute.copy(%a, %out[3, _, _])"""
    x = rng.integers(0, 1000, (2, 3, 3), np.int16)
    result = run(
        in_kernel("%x, %n, %out", body), "--check", x=x, n=n, out=poisoned((4, 3, 3), "i2")
    )
    expected = [x[1], x[0], x[0].T, x[0]] if n % 2 else [x[0], x[1], x[0], x[0]]
    np.testing.assert_array_equal(result["out"], expected)


def test_a_branch_copies_the_fragment_that_it_chooses(run):
    body = """
      %a = cute.make_fragment(2, i32)
      cute.fill(%a, 10)
      %chosen, %layout = cute.if eq(thread_idx(), 0) {
        cute.yield %a, (4:8)
      } else if eq(thread_idx(), 1) {
        cute.yield %a + 1, (4:16)
      } else {
        cute.yield %a + 2, (6:8)
      }
      cute.fill(%a, 0)
      cute.store(%out, (thread_idx(), 0), %chosen[1])
      cute.store(%out, (thread_idx(), 1), cosize(%layout))"""
    result = run(in_kernel("%out", body, threads=3), out=poisoned((3, 2), "i4"))
    assert result["out"].tolist() == [[10, 25], [11, 49], [12, 41]]


def test_nested_loops_and_while(run):
    body = """
      %zero = cute.make_fragment(2, i64)
      cute.fill(%zero, 0)
      %total = cute.for %start = 1 to %n carry(%outer = %zero) {
        %one, %inner = cute.while carry(%v = %start, %steps = %outer) {
          cute.yield ne(%v, 1)
        } do {
          cute.yield where(rem(%v, 2), 3 * %v + 1, %v / 2), %steps + 1
        }
        cute.yield %inner
      }
      cute.print(%total[1])"""
    steps = 0
    for start in range(1, 30):
        v = start
        while v != 1:
            v, steps = 3 * v + 1 if v % 2 else v // 2, steps + 1
    assert printed(run, body, n=30) == [str(steps)]


def test_launches_in_a_host_loop(run):
    source = """
      cute.kernel @mark(%row, %value) { cute.store(%row, thread_idx(), %value) }
      cute.func @main(%x, %n) {
        %end = cute.for %i = 0 to %n carry(%value = 0) {
          cute.launch @mark(%x[%i, _], %value) grid(1) block(%i + 1)
          cute.yield %value + 5
        }
      }"""
    result = run(source, x=poisoned((3, 3), "i4"), n=3)
    assert result["x"].tolist() == [[0, -1, -1], [5, 5, -1], [10, 10, 10]]
