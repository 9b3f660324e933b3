"""State that hides in the standard library, errors that are caught, and the ends of ranges."""

import array
import collections
import contextlib
import enum
import functools
import itertools
import threading
import types
import weakref

import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Uint32, cute


class Box:
    def __init__(self):
        self.n = 0

    def bump(self):
        self.n += 1
        return self.n


HOLDERS = {
    "set": (lambda box: {box}, lambda held: next(iter(held))),
    "key": (lambda box: {box: 1}, lambda held: next(iter(held))),
    "deque": (lambda box: collections.deque([box]), lambda held: held[0]),
    "view": (lambda box: {1: box}.values(), lambda held: next(iter(held))),
    "proxy": (lambda box: types.MappingProxyType({1: box}), lambda held: held[1]),
    "ChainMap": (lambda box: collections.ChainMap({1: box}), lambda held: held[1]),
    "UserList": (lambda box: collections.UserList([box]), lambda held: held[0]),
    "reference": (weakref.ref, lambda held: held()),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_an_object_changes_at_run_time_through_any_container(kind):
    hold, fetch = HOLDERS[kind]

    @cute.jit
    def main(n):
        box = Box()
        held = hold(box)
        for _ in range(n):
            fetch(held).bump()
        return box.n

    compiled = cute.compile(main, 0, options="--device cpu")
    assert [compiled(n) for n in (0, 1, 5)] == [0, 1, 5]


def ones():
    for one in (1, 1, 1):  # noqa: UP028
        yield one


ITERATORS = {
    "zip": lambda: zip("abc", "abc", strict=True),
    "enumerate": lambda: enumerate("abc"),
    "map": lambda: map(str, "abc"),
    "cycle": lambda: itertools.cycle("a"),
    "generator": ones,
}


@pytest.mark.parametrize("kind", ITERATORS)
def test_no_iterator_advances_at_run_time(kind):
    @cute.jit
    def main(n):
        items = ITERATORS[kind]()
        next(items)
        if n:
            next(items)

    with pytest.raises(cutlass.DSLRuntimeError, match="'items' cannot change at run time"):
        main(1)


def thread_local(n):
    state = threading.local()
    state.n = 1
    if n > 1:
        state.n = 2
    return state.n


def long_shifts(n):
    count = abs(n) * 16
    return n >> 40, -5 >> count, (1 << count) - 1 & 0x7FFFFFFF, Uint32(2**31) >> count


def steps_past_the_largest_integer(n):
    rounds = 0
    for _ in range(n, 2**31 - 1, 2**30 + n):
        rounds += 1
    return rounds


class Tally:
    count = 0

    def __getitem__(self, step):
        self.count += step
        return 1


def starts_from_a_class_attribute(n):
    tally = Tally()
    for i in range(n):
        tally.count += i
    return tally.count, Tally.count


def has_effects_in_an_operator(n):
    tally = Tally()
    return tally[1] if n > 0 else 0, n > 1 and tally[10] > 0, tally.count


def reads_in_a_finally(n):
    box = Box()

    def leave():
        stage = 1
        try:
            if n > 0:
                return
            stage = 2
        finally:
            box.n = stage

    leave()
    return box.n


@pytest.mark.parametrize(
    "function",
    [
        thread_local,
        long_shifts,
        steps_past_the_largest_integer,
        starts_from_a_class_attribute,
        has_effects_in_an_operator,
        reads_in_a_finally,
    ],
)
def test_it_agrees_with_cpython(function):
    compiled = cute.compile(cute.jit(function), 0, options="--device cpu")
    for n in (-3, 0, 1, 2, 7):
        assert compiled(n) == function(n), n


def sign(n):
    try:
        return 1 if n > 0 else -1
    except Exception:
        return 0


def catches_in_a_helper(n):
    return sign(n)


def suppresses_an_index(n):
    with contextlib.suppress(Exception):
        return [1, 2][n]


def catches_an_unbound_name(n):
    if n:
        found = 1
    try:
        return found
    except NameError:
        return 0


def asks_for_an_attribute(n):
    box = Box()
    if n:
        box.extra = 1
    return hasattr(box, "extra")


def reorders_a_dict(n):
    queue = collections.OrderedDict(a=1, b=2)
    if n:
        queue.move_to_end("a")


def chooses_an_order(n):
    return next(iter({1: 0, 2: 0} if n else {2: 0, 1: 0}))


def writes_an_array(n):
    numbers = array.array("i", [0])
    if n:
        numbers[0] = 1


def matches_a_truth(n):
    match n > 0:
        case True:
            return 1
    return 0


def draws_after_a_break(n):
    box = Box()
    for item in (box.bump() for _ in "abc"):
        if item > n:
            break
    return box.n


def stores_after_a_break(n):
    registers = cute.make_rmem_tensor(1, cutlass.Int32)
    for _ in (registers.fill(i) for i in (1, 2)):
        if n:
            break


def asks_if_a_range_is_empty(n):
    return 1 if range(n) else 0


def draws_the_rest(n):
    items = iter([1, 2, 3])
    for item in items:
        if item > n:
            break
    return sum(items)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (catches_in_a_helper, "cannot decide Python's own control flow"),
        (suppresses_an_index, "cannot index a list"),
        (catches_an_unbound_name, "'found' is not bound on every path"),
        (asks_for_an_attribute, "'box.extra' is not bound on every path"),
        (reorders_a_dict, "the order of the dict 'queue'"),
        (chooses_an_order, "keys in another order"),
        (writes_an_array, "the array 'numbers' cannot change"),
        (matches_a_truth, "'match' cannot ask for True or False"),
        (draws_after_a_break, "may stop early cannot change anything"),
        (stores_after_a_break, "or compute at run time"),
        (asks_if_a_range_is_empty, "a range with run-time bounds"),
        (draws_the_rest, "the iterator 'items' is used after"),
    ],
)
def test_what_would_differ_from_cpython_is_refused(function, message):
    with pytest.raises(cutlass.DSLRuntimeError, match=message) as failure:
        cute.jit(function)(1)
    assert f"in {function.__name__}\n" in str(failure.value)


def test_a_direct_call_sees_changes_to_keys_members_sets_and_registries():
    class Mode(enum.Enum):
        FAST = 1

    class Bag(set):
        pass

    box, bag, weigh = Box(), Bag(), functools.singledispatch(lambda item: 0)
    table, Mode.FAST.cost = {box: 1}, 0
    for read, change in [
        (lambda: next(iter(table)).n, box.bump),
        (lambda: Mode.FAST.cost, lambda: setattr(Mode.FAST, "cost", 1)),
        (lambda: len(bag), lambda: bag.add(1)),
        (lambda: weigh(1), lambda: weigh.register(int, lambda item: 1)),
    ]:
        main = cute.jit(lambda n, read=read: n + read())
        before = main(0)
        change()
        assert (before, main(0)) == (0, 1)


def test_a_compiled_function_is_not_run_while_its_caller_is_traced():
    @cute.jit
    def inner(n: cutlass.Int32):
        return n + 1

    compiled = cute.compile(inner, 1, options="--device cpu")

    @cute.jit
    def outer():
        return compiled(2)

    with pytest.raises(cutlass.DSLRuntimeError, match="would run now"):
        cute.compile(outer, options="--device cpu")
    assert compiled(2) == 3
