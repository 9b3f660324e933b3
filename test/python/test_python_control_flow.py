"""Traced functions mean what CPython means, also where run-time values decide their course."""

import dataclasses
import inspect
import itertools
import math
import random
from typing import NamedTuple

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Float32, Int32, cute

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


class Counter:
    def __init__(self, start):
        self.count, self.history = start, [0, 0]

    def add(self, n):
        self.history[0], self.history[1] = self.history[1], self.count
        self.count += n
        return self.count


class Pair(NamedTuple):
    low: int
    high: int


@dataclasses.dataclass(frozen=True)
class Span:
    start: int
    name: str


class Cursor:
    """Its closure differs between any two, so only its protocol can join them."""

    def __init__(self, at):
        self.at, self.get = at, lambda: at

    def __extract_mlir_values__(self):
        return [Int32(self.at).ir_value()]

    def __new_from_mlir_values__(self, values):
        return Cursor(Int32(values[0]))


@program
def floor_division(a, b):
    divisor = b * 2 + 1
    return a // divisor, a % divisor, a // 4, a % 4, a // 3, a % 3, a // -2, a * 6 // 3


@program
def first_bound_in_both_branches(a, b):
    if a > b:
        pair, half = Pair(b, a), 0.5
    elif a == b:
        pair, half = Pair(0, 0), 1.5
    else:
        pair, half = Pair(a, b), 2.5
    return pair.high - pair.low, half


@program
def jumps(a, b):
    total = 0
    for i in range(a):
        if i % 2 == 0:
            continue
        for j in range(10):
            if j > b:
                break
            if i * j == 6:
                return -total
            total += j
        total += 100
    return total


@program
def loop_else(a, b):
    for i in range(a):
        if i * i == b:
            root = i
            break
    else:
        root = -1
    while a > 0:
        a -= 2
        if a == b:
            break
    else:
        a = 50
    return root, a


@program
def endless_loop(a, b):
    while True:
        step = a + b
        a += 3
        if a > 9:
            break
    while True:
        b += 2
        if b > 5:
            return step, b


@program
def steps(a, b):
    total, i = 0, 77
    for i in range(a, b, -2):
        total = total * 3 + i
    for k in range(-4, a, b * 2 + 1):
        total += k
    for last in range(3):
        doubled = last * 2
    return total, i, last, doubled


@program
def unrolled_with_jumps(a, b):
    total = 0
    for weight, name in [(1, "x"), (5, "yy"), (7, "zzz")]:
        if a == weight:
            continue
        if b < weight:
            break
        total += len(name)
    return total


@program
def python_decides_the_loop(a, b):
    work, total = [1, 2, 3], a
    while work:
        total = total * work.pop() + b
    return total


@program
def attributes(a, b):
    counter = Counter(b)
    alias = counter
    for i in range(a):
        if i != 2:
            counter.add(i)
    return alias.count, *alias.history


@program
def short_circuits(a, b):
    counter = Counter(0)
    first = a and 12 // a
    second = b or counter.add(5)
    third = counter.add(1) if a > b else counter.add(20)
    ordered = -1 < a <= counter.add(b) < 25 // (a + 1)
    return first, second, third, ordered, counter.count, not a, a in (1, 4), (a, b) != (0, 0)


@program
def walrus(a, b):
    total = 0
    while (rest := a - total) > b:
        total += 2
    return total, rest


@program
def closures(a, b):
    total = 0

    def add(n):
        nonlocal total
        if n == 1:
            return
        total += n

    for i in range(a):
        add(i + b)
    return total, [x if x > b else 0 for x in (a, 2)]


@program
def an_object_that_only_a_closure_names(a, b):
    counter = Counter(b)

    def count():
        counter.add(1)

    if a > 0:
        count()
    return counter.count


@program
def equal_values_that_rotate(a, b):
    x, y, pair = b, b + 1, (1, b)
    for _ in range(a):
        y = x
        (_, x), pair = pair, (2, y)
    return x, y, pair


@program
def rebound_objects(a, b):
    span, items, cursor = Span(a, "s"), [a, b], Cursor(b)
    for _ in range(a):
        span = Span(span.start + 1, "s")
        items = [items[1], items[0] + items[1]]
        cursor = Cursor(cursor.get() * 2)
    return span.start, items, cursor.get()


@program
def changes_after_an_early_return(a, b):
    items = []
    if a < 0:
        return 0
    items.append(b)
    return sum(items)


@program
def built_in_functions(a, b):
    total = 0
    for i in range(a):
        total += i / 2
    return max(a, b, 1), min([a, b]), abs(a), int(total), float(b), any(x > 3 for x in (a, b)), a**3


@program
def ranges_as_objects(a, b):
    total, numbers = 0, range(b, a, 2)
    for i in reversed(numbers):
        total = total * 3 + i
    for i in reversed(range(a, b, -3)):
        total = total * 2 + i
    return total


@program
def any_stops_early(a, b):
    tests = (lambda: a == 0, lambda: 12 // a > b)
    return any(test() for test in tests), (a > b) is True, round(a / 2), math.floor(b / 4)


@program
def cleanup_runs(a, b):
    counter = Counter(0)
    for i in range(5):
        try:
            if i == a:
                break
            counter.add(b)
        finally:
            counter.add(100)
    return counter.count


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_host_code_agrees_with_cpython(function):
    compiled = cute.compile(cute.jit(function), 0, 0, options="--device cpu")
    for a, b in itertools.product((-7, -1, 0, 1, 4, 5), (-3, 0, 1, 4, 9)):
        assert compiled(a, b) == function(a, b), (a, b)


def test_a_kernel_returns_early_and_carries_tensors():
    @cute.jit
    def pick(x, which):
        if which == 0:
            return x[0, None]
        return x[1, None]

    @cute.kernel
    def kernel(x, out, limit: Int32):
        i, _, _ = cute.arch.thread_idx()
        if i >= limit:
            return
        values = pick(x, i % 2).load()
        for _ in range(i):
            values = values + values
        out[i, None].store(values)

    @cute.jit
    def main(x, out, limit):
        kernel(x, out, limit).launch(grid=(1, 1, 1), block=(8, 1, 1))

    x, out = np.arange(8, dtype=np.float32).reshape(2, 4), np.full((5, 4), -1, np.float32)
    main(cute.runtime.from_dlpack(x), cute.runtime.from_dlpack(out), 4)
    np.testing.assert_array_equal(out, [x[0], x[1] * 2, x[0] * 4, x[1] * 8, [-1] * 4])


def test_a_body_that_is_traced_again_prints_once(capsys):
    @cute.jit
    def main(n):
        counter = Counter(0)
        for _ in range(n):
            print("body")
            counter.add(1)
        return counter.count

    assert main(3) == 3
    assert capsys.readouterr().out == "body\n"


def test_a_branch_may_load_a_module_and_launch(monkeypatch):
    monkeypatch.delitem(vars(cutlass), "pipeline", raising=False)

    @cute.kernel
    def kernel(x):
        x[0] = 1

    @cute.jit
    def main(x, n):
        bound = kernel(x)
        if n > 0:
            assert cutlass.pipeline
            bound.launch(grid=1, block=1)

    x = np.zeros(1, np.int32)
    for n in (0, 1):
        main(x, n)
        assert x[0] == n


def test_private_names_and_super():
    class Base:
        def scale(self, x):
            return x * 2

    class Derived(Base):
        __offset = 5

        @cute.jit
        def scale(self, x):
            return super().scale(x) + self.__offset if x > 0 else 0

    assert (Derived().scale(4), Derived().scale(-4)) == (13, 0)


# ---- What is refused. The line of the error is marked.

REFUSED = []


def refused(message):
    return lambda function: REFUSED.append(pytest.param(function, message, id=function.__name__))


@refused("'value' is not bound on every path through the run-time branch")
def escapes_its_branch(n):
    if n > 0:
        value = n
    return value  # here


@refused("'value' is not bound on every path through the run-time loop")
def escapes_its_loop(n):
    for i in range(n):
        value = i
    return value  # here


@refused("'total' is an Int32 on one path and a Float32 on the other")
def changes_its_type(n):
    total = Int32(1)
    for _ in range(n):
        total = Float32(2)
    return total  # here


@refused("'previous' is None on one path and an Int32 on the other")
def starts_as_none(n):
    previous, total = None, 0
    for i in range(n):
        if previous is not None:  # here
            total += previous
        previous = i
    return total


@refused(r"in 'items\[n\]', a run-time Int32 cannot index a list")
def indexes_a_list(n):
    items = [1, 2]
    return items[n]  # here


@refused("the list 'items' cannot grow or shrink in the run-time loop")
def grows_a_list(n):
    items = []
    for i in range(n):  # here
        items.append(i)
    return len(items)


LOG = []


def log(item):
    LOG.append(item)


@refused("the list 'LOG' cannot grow or shrink in the run-time branch")
def grows_a_global_list_through_a_helper(n):
    if n:  # here
        log(1)


@refused("the list_iterator 'items' cannot change at run time")
def advances_an_iterator(n):
    items, total = iter([1, 2, 3]), 0
    for _ in range(n):  # here
        total += next(items)
    return total


@refused("the Random 'numbers' cannot change at run time")
def draws_random_numbers(n):
    numbers, total = random.Random(0), 0.0
    for _ in range(n):  # here
        total += numbers.random()
    return total


@refused("'is' cannot tell which object")
def asks_which_was_chosen(n):
    first, second = [1], [2]
    chosen = first if n else second
    return chosen is first  # here


@refused("a generator that 'any' or 'all' may stop cannot change anything")
def changes_state_in_any(n):
    counter = Counter(n)
    return any(counter.add(1) > 0 for _ in "ab")  # here


@refused("a run-time condition cannot end a recursion")
def recurs(n):
    def factorial(k):
        return 1 if k < 2 else k * factorial(k - 1)

    return factorial(n)  # here


@refused("'counter.extra' is not bound on every path")
def sets_an_attribute_on_one_path(n):
    counter = Counter(0)
    if n:
        counter.extra = 1
    return counter.extra + 1  # here


@refused("'chosen' is one of two objects")
def changes_a_chosen_object(n):
    first, second = Counter(0), Counter(1)
    chosen = first
    if n:  # here
        chosen = second
    chosen.add(1)
    return first.count


@refused("'chosen' would choose between registers")
def chooses_registers(n):
    chosen = cute.make_rmem_tensor(2, Int32)
    if n:
        chosen = cute.make_rmem_tensor(2, Int32)
    chosen[0] = 1  # here


@refused("'return' is None on one path and an int on the other")
def may_return_nothing(n):  # here
    if n:
        return 1


@refused("'raise' cannot depend on a run-time condition")
def raises(n):
    if n < 0:
        raise ValueError("negative")  # here


def magnitude(n):
    return n if n > 0 else -n


@refused("cannot decide Python's own control flow")
def branches_in_a_plain_function(n):
    return magnitude(n)  # here


@refused("const_expr needs a constant")
def asks_for_a_constant(n):
    return cutlass.const_expr(n > 0)  # here


@refused("range_constexpr needs constants")
def unrolls_a_run_time_count(n):
    for _ in cutlass.range_constexpr(n):  # here
        pass


@refused("an exception left the branch")
def catches_from_a_branch(n):
    for _ in range(2):  # here
        try:
            if n:
                {}["key"]
        except KeyError:
            pass


@pytest.mark.parametrize(("function", "message"), REFUSED)
def test_an_error_names_the_cause_and_shows_the_source(function, message):
    with pytest.raises(cutlass.DSLRuntimeError, match=message) as failure:
        cute.jit(function)(1)
    lines, first = inspect.getsourcelines(function)
    [(number, line)] = [(first + i, line) for i, line in enumerate(lines) if "# here" in line]
    assert f"{__file__}:{number}, in {function.__name__}\n    {line.strip()}" in str(failure.value)
    assert {str(entry.path) for entry in failure.traceback} == {__file__}


def test_an_assertion_is_checked_at_run_time():
    @cute.jit
    def main(n):
        assert n < 3, "too many"

    main(2)
    with pytest.raises(Exception, match='too many\n    assert n < 3, "too many"'):
        main(3)
