"""Loops. Each is an iterator, whose rounds are the passes that tracing makes over the body."""

import builtins
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .arithmetic import select
from .branches import truth
from .errors import DSLRuntimeError
from .joins import UNUSED
from .liveness import JUMP, Site
from .merges import Kept, Merge, Path, Watch
from .numeric import Boolean, Int32, Int64, Integer, Numeric, as_numeric
from .operations import apply, number_of
from .reach import Reach
from .stores import Attributes, Opaque, Variables
from .trace import current, refusal
from .values import Value

if TYPE_CHECKING:
    from .frames import Frame

_MOST_PASSES = 64
_MOST_GUARDED_ROUNDS = 4096  # of an unrolled loop that run-time code may have left
_MOST_UNROLL = 1024
_RUNNING = frozenset({0})


class Range:
    """The bounds of a run-time loop. `prefetch_stages` and `vectorize` are hints, and unused."""

    def __init__(
        self,
        *bounds: Any,
        unroll: int = 0,
        unroll_full: bool = False,
        prefetch_stages: int | None = None,
        vectorize: bool | None = None,
    ) -> None:
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range takes 1 to 3 numbers, not {len(bounds)}")
        self.bounds = [_bound(bound) for bound in (*(0,)[len(bounds) - 1 :], *bounds, 1)[:3]]
        self.is_static = all(isinstance(bound, int) for bound in self.bounds)
        self.is_unrolled = unroll_full and self.is_static
        self.unroll = min(max(int(unroll), 0), _MOST_UNROLL)
        if isinstance(self.bounds[2], int) and self.bounds[2] == 0:
            raise ValueError("range() arg 3 must not be zero")

    def __reversed__(self) -> "Range":
        start, stop, step = self.bounds
        sign = 1 - 2 * (step < 0)
        last = start + (stop - start - sign) // step * step
        return Range(last, start - sign, -step, unroll=self.unroll, unroll_full=self.is_unrolled)

    def __iter__(self) -> Iterator[int]:
        return iter(self._known())

    def __len__(self) -> int:
        return len(self._known())

    def __eq__(self, other: object) -> bool:
        return self._known() == (other._known() if isinstance(other, Range) else other)

    def _known(self) -> builtins.range:
        if not self.is_static:
            raise refusal(
                "a range with run-time bounds can only be that of a 'for' statement, in a function "
                "that @cute.jit or @cute.kernel decorates"
            )
        return builtins.range(*self.bounds)


def _bound(bound: Any) -> Any:
    number: Any = as_numeric(bound) if isinstance(bound, Value) else bound
    if not isinstance(number, Integer) or number.is_constant:
        return builtins.range(number).stop
    return Int32(number) if number.max < 2**31 else Int64(number)


def range_constexpr(*bounds: Any) -> builtins.range:
    """A loop that is unrolled while it is traced."""
    if any(isinstance(bound, Numeric) and not bound.is_constant for bound in bounds):
        raise DSLRuntimeError("range_constexpr needs constants; range takes run-time bounds")
    return builtins.range(*bounds)


def for_loop(frame: "Frame", site: Site, iterable: Iterable[Any]) -> Iterable[Any]:
    if not isinstance(iterable, Range) or not current().regions:
        return _unrolled(frame, site, iterable) if site.can_leave or site.can_continue else iterable
    if iterable.is_unrolled or (iterable.is_static and not builtins.range(*iterable.bounds)):
        return _unrolled(frame, site, iterable)
    return _RunTimeLoop(frame, site, iterable).passes()


def _unrolled(frame: "Frame", site: Site, iterable: Iterable[Any]) -> Iterator[Any]:
    """Once run-time code may have left the loop, each further round is a branch."""
    guarded = 0
    for item in _drawn(frame, site, iterable):
        guarded += frame.jumps != _RUNNING
        if guarded > _MOST_GUARDED_ROUNDS:
            raise DSLRuntimeError(
                f"a loop that is left at run time is unrolled at most {_MOST_GUARDED_ROUNDS} times"
            )
        guard = frame.guard(site)
        guard.enter()
        yield item
        frame.land(site.continues)
        guard.end()
        if 0 not in frame.jumps:
            return


def _drawn(frame: "Frame", site: Site, iterable: Iterable[Any]) -> Iterator[Any]:
    """The items. Python would not draw those after a jump, so drawing them must leave no mark."""
    trace, iterator, runs_code = current(), iter(iterable), True
    while True:
        reach = Reach()
        if runs_code and frame.jumps != _RUNNING:
            variables = Variables(frame.cells, "").saved
            for name in frame.body.at_target[site.breaks]:
                if variables.get(name) is iterator:
                    raise refusal(f"the iterator '{name}' is used after a loop that may stop early")
            reach.add(iterator, "the iterator")
            runs_code = bool(reach.finish().functions)
        calls, item = trace.calls, next(iterator, UNUSED)
        changes = [
            s for s in reach.watch() if not isinstance(s, Opaque) and s.changed() is not None
        ]
        if changes or (reach.functions and trace.calls > calls):
            raise refusal(
                "the iterator of a loop that may stop early cannot change anything, or compute at "
                "run time; loop over a list of its items"
            )
        if item is UNUSED:
            return
        yield item


class WhileLoop:
    """Its body is `if loop.test(TEST): BODY`, or else the jump that ends it.

    A round is unrolled if Python decides the test, whatever numbers the loop's variables hold.
    """

    def __init__(self, frame: "Frame", site: Site, is_static: bool, is_endless: bool) -> None:
        self._frame, self._site = frame, site
        self._is_static, self._is_endless = is_static or not current().regions, is_endless
        self._loop: _RunTimeLoop | None = None
        self._has_left = False  # whether run-time code may have left an unrolled round
        self._calls, self._test_is_idle = 0, False  # whether it has left the builder alone

    def __iter__(self) -> Iterator[None]:
        frame, site = self._frame, self._site
        for _ in _unrolled(frame, site, iter(int, 1)):
            if not self._is_static:
                self._loop = _RunTimeLoop(frame, site, None)
                self._loop.may_give_up = not self._is_endless and not self._has_left
                for _ in self._loop.passes():
                    self._calls = current().calls
                    yield None
                if not self._loop.gives_up:
                    continue
            self._loop = None
            yield None
            frame.land(site.continues)
            self._has_left = len(frame.jumps) > 1
        frame.land(site.ends)

    def may_test_again(self) -> bool:
        return bool(self._loop) and self._test_is_idle and self._frame.jumps == _RUNNING

    def test_again(self, condition: Any) -> None:
        """At the end of the body. If Python sees that the loop is over, LLVM then sees no loop."""
        if isinstance(condition, Boolean) and condition.is_constant:
            condition = bool(condition)
        if condition is False:
            self._frame.jump(self._site.ends)

    def test(self, condition: Any) -> Any:
        self._test_is_idle = current().calls == self._calls
        if self._loop and self._loop.may_give_up:
            self._loop.may_give_up = False
            self._loop.gives_up = not isinstance(condition, Numeric | Value)
            return not self._loop.gives_up and truth(condition)
        return condition


class _RunTimeLoop:
    """Traces the body until what it changes is what the loop carries."""

    def __init__(self, frame: "Frame", site: Site, bounds: Range | None) -> None:
        self.frame, self.site, self.range, self.trace = frame, site, bounds, current()
        self.may_give_up = self.gives_up = False
        self._line = self.trace.line()
        self._kept: Kept = {}
        self._watch = Watch(frame, self.trace, site, {})
        runs = bounds is None or bounds.is_static
        self._entry = Path({}, _RUNNING, site.live_in_body if runs else site.live)
        step = None if bounds is None else bounds.bounds[2]
        # An scf.for counts upwards, and to its end.
        self._is_counted = isinstance(step, int) and step > 0 and not site.can_leave
        if isinstance(step, Numeric):
            apply("assert", step != 0, "range() arg 3 must not be zero")

    def passes(self) -> Iterator[Any]:
        trace, merge = self.trace, self._guess()
        is_quiet = trace.is_quiet
        values = self._begin(merge)
        for _ in builtins.range(_MOST_PASSES):
            counter = self._enter_body(merge, values)
            region = trace.regions[-1]
            yield counter
            trace.require_innermost(region)
            self.frame.land(self.site.continues)
            end = Path(self._watch.take_back(), self.frame.jumps, self.site.live)
            found = None if self.gives_up else self._merge(end)
            if found and _outline(found) == _outline(merge):
                merge = found
                values, again = self._end(merge, counter)
                if not again:
                    break
            else:
                trace.close_region()
                trace.builder.abandon()
                self.frame.assume_jumps(_RUNNING)
                if not found:
                    return
                merge, values = found, self._begin(found)
            trace.is_quiet = True
        else:
            raise DSLRuntimeError("the types of this loop's variables do not settle")
        trace.is_quiet = is_quiet
        merge.assign(values[: len(merge.joiner.carried)])
        # Whether it may stay to its last round.
        stays = self.range is not None and (0 in end.jumps or not self.range.is_static)
        jumps = end.jumps | _RUNNING if stays else end.jumps - _RUNNING
        self.frame.assume_jumps(jumps or frozenset({self.site.ends}))

    def _merge(self, end: Path) -> Merge:
        what = f"the run-time loop of line {self._line}"
        merge = Merge(self._watch, self._entry, end, what, self._kept)
        changed = {(type(s.owner), key) for s, key in merge.plans if isinstance(s, Attributes)}
        self.trace.notes[id(self.site)] = changed
        return merge

    def _guess(self) -> Merge:
        """Carries the numbers that the body assigns, or changed when it was last traced."""
        watch, site = self._watch, self.site
        merge = Merge(watch, self._entry, self._entry, "")
        assigned = site.stored.intersection(self._entry.live or ())
        assigned |= {JUMP} if site.can_leave or self.range is None else set()
        known = self.trace.notes.get(id(site), ())
        for store in watch.stores if known else [watch.variables]:
            for key, item in store.saved.items():
                changes = (
                    key in assigned
                    if store is watch.variables
                    else (type(store.owner), key) in known
                )
                if changes and (plan := merge.joiner.loosen(item, store.spell(key))):
                    merge.plans[store, key] = plan
        return merge

    # ---- The builder's side. The counter of a loop that is not counted is its last variable.

    def _operands(self, merge: Merge, path: int) -> list[object]:
        operands = []
        for carried in merge.joiner.carried:
            first = carried.items[0]
            keeps_divisor = (
                isinstance(first, Integer) and not first.is_constant and first.divisibility > 1
            )
            operands.append(carried.operand(path, as_leaf=keeps_divisor))
        return operands

    def _begin(self, merge: Merge) -> list[Value]:
        trace = self.trace
        operands = self._operands(merge, 0)
        names = [carried.name.removesuffix(".value") for carried in merge.joiner.carried]
        bounds = self.range.bounds if self.range is not None else []
        if bounds and not self._is_counted:
            is_wide = any(isinstance(as_numeric(bound), Int64) for bound in bounds)
            operands.append((Int64 if is_wide else Int32)(bounds[0]).ir_value())
            names.append("the counter")
        numbers = tuple(number_of(trace, operand) for operand in operands)
        limits = [number_of(trace, bound) for bound in bounds if self._is_counted]
        unroll = self.range.unroll if self.range is not None else 0
        return self._opened(
            *trace.call(trace.builder.begin_loop, numbers, (*names,), unroll, *limits)[:2]
        )

    def _opened(self, numbers: tuple[int, ...], counter: int) -> list[Value]:
        self.trace.open_region(f"the loop of line {self._line}")
        return [self.trace.value(number) for number in (*numbers, counter) if number]

    def _enter_body(self, merge: Merge, values: list[Value]) -> Any:
        trace, count = self.trace, len(merge.joiner.carried)
        if not self._is_counted:
            jumps = [
                v for c, v in zip(merge.joiner.carried, values, strict=False) if c.name == JUMP
            ]
            goes_on = Int32(jumps[0]) == 0 if jumps else Boolean(True)
            if self.range is not None:
                counter, (_, stop, step) = as_numeric(values[-1]), self.range.bounds
                goes_on &= select(step > 0, counter < stop, counter > stop)
            numbers = tuple(value.number for value in values)
            numbers = trace.call(trace.builder.begin_do, numbers, number_of(trace, goes_on))[0]
            trace.close_region()
            values = self._opened(numbers, 0)
        merge.assign(values[:count], is_final=False)
        self.frame.assume_jumps(_RUNNING)
        return as_numeric(values[-1]) if self.range is not None else None

    def _end(self, merge: Merge, counter: Any) -> tuple[list[Value], bool]:
        trace = self.trace
        operands = self._operands(merge, 1)
        if self.range is not None and not self._is_counted:
            _, stop, step = self.range.bounds
            following = counter + step
            if not isinstance(step, int) or abs(step) > 1:  # a step past the end may wrap
                following = select((following > counter) == (step > 0), following, stop)
            operands.append(type(counter)(following).ir_value())
        numbers = tuple(number_of(trace, operand) for operand in operands)
        trace.close_region()
        numbers, number, again = trace.call(trace.builder.end_loop, numbers)
        return (self._opened(numbers, number) if again else list(map(trace.value, numbers))), again


def _outline(merge: Merge) -> object:
    """What the body assumed, or should have."""
    carried = [(c.name, c.kind, c.items[0] is UNUSED) for c in merge.joiner.carried]
    return carried, merge.spoiled
