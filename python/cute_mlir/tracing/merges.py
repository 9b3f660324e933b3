"""Where two paths of run-time control flow meet, the state of Python must become one again."""

import contextlib
import functools
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from .errors import DSLRuntimeError, call_chain
from .joins import UNUSED, Joiner, Mismatch, Plan, is_in_order, is_number
from .liveness import RESULT, Site
from .reach import Reach, Transparent
from .stores import (
    MISSING,
    Attributes,
    Entries,
    Items,
    Namespace,
    Opaque,
    Store,
    Variables,
    store_of,
)
from .trace import Trace, refusal
from .values import Value

if TYPE_CHECKING:
    from .frames import Frame


Kept = dict[Store, dict[Any, set[str]]]


class Path(NamedTuple):
    """The end of one way through a region."""

    changes: dict[Store, dict[Any, Any]]
    jumps: frozenset[int]  # that may be under way; 0 stands for none
    live: Collection[str] | None  # the variables that may be read if there is none; None for all


class Watch:
    """The state that the code of a site can change, as it was before."""

    def __init__(self, frame: "Frame", trace: Trace, site: Site, roots: dict[str, Any]) -> None:
        self.frame, self.trace, self.site = frame, trace, site
        self.depth = len(trace.regions)
        reach = Reach(trace.running)
        self.variables = reach.add_variables(frame.cells, site.names)
        reach.add_globals(frame.globals, site.names - frame.cells.keys())
        reach.mention(site.attributes)
        for name, item in roots.items():
            reach.add(item, name)
        self.stores = reach.watch()

    def take_back(self) -> dict[Store, dict[Any, Any]]:
        """Undoes the changes, and returns them."""
        changes = {}
        for store in self.stores:
            if (now := store.changed()) is None:
                continue
            if isinstance(store, Opaque):
                kind = type(store.owner).__name__
                raise refusal(f"the {kind} '{store.name}' cannot change at run time")
            if isinstance(store, Entries) and not is_in_order(now, store.saved):
                raise refusal(f"the order of the dict '{store.name}' cannot change at run time")
            changes[store] = now
            store.restore(now)
        return changes


class Escaped(Transparent):
    """Takes the place of an attribute that only one path has set."""

    def __init__(self, reason: str) -> None:
        vars(self)["reason"] = reason

    def _refuse(self, *unused: object) -> NoReturn:
        raise refusal(vars(self)["reason"])

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    __cute_operand__ = __bool__ = __call__ = __getitem__ = __iter__ = __index__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __lt__ = __gt__ = _refuse
    __eq__ = __ne__ = __le__ = __ge__ = __format__ = _refuse


def require_bound(attribute: Any) -> Any:
    return attribute._refuse() if isinstance(attribute, Escaped) else attribute


def _unbound(values: Sequence[Any], made: dict[int, Any]) -> Any:
    return MISSING


class Merge:
    """A plan for the state after two paths. `what` names their region in messages.

    `kept` has the names of what each slot must go on carrying, and gets those of this plan. So
    the passes over a loop come to an end.
    """

    def __init__(
        self, watch: Watch, first: Path, second: Path, what: str, kept: Kept | None = None
    ) -> None:
        self.watch, self.paths, self.what = watch, (first, second), what
        self._kept = {} if kept is None else kept
        self.plans: dict[tuple[Store, Any], Plan] = {}
        self.lost: dict[str, str] = {}  # why each of these variables ends unbound
        self.one_sided: set[tuple[Store, Any]] = set()  # slots that the first path does not supply
        self.spoiled: set[tuple[Store, Any]] = set()  # slots that lose what they held
        watched = dict.fromkeys(id(store.owner) for store in watch.stores)
        contents = [
            watched | {id(s.owner): now for s, now in p.changes.items()} for p in self.paths
        ]
        self.joiner = Joiner(contents, watch.depth)
        for store in watch.stores:
            if store in first.changes or store in second.changes or store in self._kept:
                self._join_store(store)

    def _join_store(self, store: Store) -> None:
        first, second = (path.changes.get(store, store.saved) for path in self.paths)
        for key in store.saved | first | second:
            a, b = first.get(key, MISSING), second.get(key, MISSING)
            if a is b is store.saved.get(key, MISSING) and key not in self._kept.get(store, ()):
                continue
            if isinstance(store, Variables):
                self._join_variable(store, key, a, b)
            else:
                self._join_slot(store, key, a, b)

    def _plan(self, store: Store, key: Any, a: Any, b: Any) -> None:
        name = store.spell(key)
        given = [item is not MISSING for item in (a, b) if item is not UNUSED]
        if any(given) and not all(given):
            raise Mismatch(f"'{name}' is not bound on every path through {self.what}")
        kept, count = self._kept.get(store, {}).get(key, set()), len(self.joiner.carried)
        self.plans[store, key] = self.joiner.join(a, b, name, kept) if any(given) else _unbound
        if names := {carried.name for carried in self.joiner.carried[count:]}:
            self._kept.setdefault(store, {})[key] = kept | names
        if a is UNUSED:
            self.one_sided.add((store, key))

    def _join_variable(self, store: Variables, name: str, a: Any, b: Any) -> None:
        frame = self.watch.frame
        if store is self.watch.variables:
            a, b = (
                item if frame.may_read(name, path.jumps, path.live, item is not MISSING) else UNUSED
                for item, path in zip((a, b), self.paths, strict=True)
            )
        try:
            self._plan(store, name, a, b)
        except Mismatch as mismatch:
            reason = str(mismatch)
            if name == RESULT:
                raise refusal(reason.replace(RESULT, "return")) from None
            reason = reason if self.what in reason else f"in {self.what}, {reason}"
            self.plans[store, name] = _unbound
            self.lost[name] = reason
            self.spoiled |= {(store, name)} if name in store.saved else set()

    def _join_slot(self, store: Store, key: Any, a: Any, b: Any) -> None:
        default = getattr(type(store.owner), key, None) if isinstance(store, Attributes) else None
        if is_number(default):  # the class's, which an instance shows until it has its own
            a, b = (default if item is MISSING else item for item in (a, b))
        try:
            return self._plan(store, key, a, b)
        except Mismatch as mismatch:
            reason = str(mismatch)
        reached = [id(store.owner) in reach.seen for reach in self._reaches]
        if not all(reached) and not isinstance(store, Namespace):
            first, second = a if reached[0] else UNUSED, b if reached[1] else UNUSED
            with contextlib.suppress(Mismatch):
                return self._plan(store, key, first, second)
        if isinstance(store, Items | Entries) and (a is MISSING or b is MISSING):
            kind = type(store.owner).__name__
            raise refusal(f"the {kind} '{store.name}' cannot grow or shrink in {self.what}")
        old = store.saved.get(key, MISSING)
        if not isinstance(store, Attributes) or not (old is MISSING or isinstance(old, Escaped)):
            raise refusal(reason if self.what in reason else f"in {self.what}, {reason}")
        if not isinstance(getattr(type(store.owner), key, None), functools.cached_property):
            self.plans[store, key] = lambda values, made: Escaped(reason)
            self.spoiled.add((store, key))

    @functools.cached_property
    def _reaches(self) -> list[Reach]:
        """What the program can still get at after each path."""
        frame, variables = self.watch.frame, self.watch.variables
        reaches = []
        for path in self.paths:
            reach = Reach()
            reach.seen.update((id(cell), cell) for cell in frame.cells.values())
            held = path.changes.get(variables, variables.saved)
            for name, item in held.items():
                if frame.may_read(name, path.jumps, path.live, True):
                    reach.add(item, name)
            for store, now in path.changes.items():
                reach.add(tuple(now.values()) if store is not variables else None, "")
            frame.add_outside(reach)
            reaches.append(reach.finish())
        return reaches

    def assign(
        self, values: Sequence[Value], is_final: bool = True, result: Plan = _unbound
    ) -> Any:
        """Gives the state its joined objects. Until `is_final`, only those of both paths.

        Returns what the plan `result` makes.
        """
        carried = self.joiner.carried
        items = [c.result(value) for c, value in zip(carried, values, strict=True)]
        made: dict[int, Any] = {}
        for (store, key), plan in self.plans.items():
            if is_final or (store, key) not in self.one_sided:
                store.write(key, plan(items, made))
        self.watch.trace.unbound.update(self.lost)
        sources = [id(item) for _, _, *pair in self.joiner.copies for item in pair]
        for name, plan, *pair in self.joiner.copies:
            copy = plan(items, made)
            self.watch.trace.copies[id(copy)] = copy
            if any(sources.count(id(item)) > 1 or self._is_shared(item) for item in pair):
                stores = [store_of(item, name) for item in (copy, *pair)]
                self.watch.trace.checks.append(
                    functools.partial(_require_unchanged, stores, call_chain())
                )
        return result(items, made)

    def _is_shared(self, item: object) -> bool:
        """Whether the program can reach an object beside the copy that stands for it."""
        frame, reach = self.watch.frame, Reach()
        cells = Variables(frame.cells, "").saved
        for name, held in cells.items():
            if any(frame.may_read(name, p.jumps, p.live, True) for p in self.paths):
                reach.add(held, name)
        frame.add_outside(reach)
        return id(item) in reach.finish().seen


def _require_unchanged(stores: list[Store], places: Any) -> None:
    if any(store.changed() is not None for store in stores):
        raise DSLRuntimeError(
            f"'{stores[0].name}' is one of two objects, chosen at run time, and a change to it or "
            "to either of those cannot reach the other names for it",
            places,
        )
