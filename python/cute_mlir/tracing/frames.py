"""What a rewritten function calls in place of Python's own control flow.

Its variables are cells, which can be read and set from outside. `break`, `continue` and `return`
only record a jump; the statements after them are guarded, and the jump's target lands it.
"""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from types import CellType, CodeType
from typing import Any

from . import intrinsics
from .arithmetic import select
from .branches import KNOWN, Branch, Conditional, KnownBranch, truth
from .errors import DSLRuntimeError
from .liveness import JUMP, RESULT, RETURN, Names, Site
from .loops import WhileLoop, for_loop
from .numeric import Boolean
from .reach import Reach, Transparent
from .stores import Variables
from .trace import current

_RUNNING = frozenset({0})


@dataclass(eq=False)
class Body(Transparent):
    """What the rewriting has learned of one function."""

    sites: list[Site]
    names: Names  # that it mentions
    captured: Names  # which may be read at any time
    at_target: dict[int, Names]


class Frame(Transparent):
    """One call. `variables` is a function that closes over all of the caller's."""

    intrinsics = intrinsics
    truth = staticmethod(truth)

    def __init__(self, body: Body, variables: Callable[[], object], code: CodeType) -> None:
        self.body, self.globals = body, variables.__globals__
        self.cells = dict(
            zip(variables.__code__.co_freevars, variables.__closure__ or (), strict=True)
        )
        self._given = Variables(self.cells, "").saved
        self.cells |= {JUMP: CellType(0), RESULT: CellType()}
        self.jumps = _RUNNING
        self._code = code
        self._kept: list[Any] = []
        self._choices: list[Any] = []

    # ---- For merges

    def may_read(
        self, name: str, jumps: frozenset[int], live: Collection[str] | None, is_bound: bool
    ) -> bool:
        if name == RESULT:
            return RETURN in jumps
        if name not in self.body.names or name in self._code.co_freevars:
            return True
        if name in self.body.captured:
            return is_bound or 0 in jumps
        if 0 in jumps and (live is None or name in live):
            return True
        return any(name in self.body.at_target[jump] for jump in jumps if jump)

    def add_outside(self, reach: Reach) -> None:
        """Adds what outlives this call. Nothing outlives a kernel."""
        if self._code is not current().kernel_code:
            reach.add(tuple(self._given.values()), "")
            reach.add_globals(self.globals, self.body.names - self.cells.keys())

    # ---- Jumps

    def assume_jumps(self, jumps: frozenset[int]) -> None:
        self.jumps = jumps
        if len(jumps) == 1:
            (self.cells[JUMP].cell_contents,) = jumps

    def jump(self, jump: int) -> None:
        self.assume_jumps(frozenset({jump}))

    def land(self, jump: int) -> None:
        if jump not in self.jumps:
            return
        jumps, cell = self.jumps - {jump} | _RUNNING, self.cells[JUMP]
        if len(jumps) > 1:
            cell.cell_contents = select(cell.cell_contents == jump, 0, cell.cell_contents)
        self.assume_jumps(jumps)

    def leave(self, result: object = None) -> None:
        self.cells[RESULT].cell_contents = result
        self.jump(RETURN)

    def result(self) -> object:
        return self.cells[RESULT].cell_contents if RETURN in self.jumps else None

    def guard(self, site: Site | int) -> Branch | KnownBranch:
        """A branch that is taken if no jump is under way."""
        if self.jumps == _RUNNING or 0 not in self.jumps:
            return KNOWN[0 in self.jumps]
        site = self.body.sites[site] if isinstance(site, int) else site
        branch = Branch(self, site, self.cells[JUMP].cell_contents == 0, {})
        branch.jumps = [_RUNNING, self.jumps - _RUNNING]
        return branch

    # ---- Statements

    def branch(self, site: int, condition: object) -> Branch | KnownBranch:
        condition = truth(condition)
        if isinstance(condition, bool):
            return KNOWN[condition]
        return Branch(self, self.body.sites[site], condition, {})

    def each(self, site: int, iterable: Iterable[Any]) -> Iterable[Any]:
        return for_loop(self, self.body.sites[site], iterable)

    def repeat(self, site: int, is_static: bool, is_endless: bool) -> WhileLoop:
        return WhileLoop(self, self.body.sites[site], is_static, is_endless)

    def manager(self, site: int, manager: object) -> object:
        adapt = getattr(manager, "__cute_branch__", None)
        return adapt(partial(Conditional, self, self.body.sites[site])) if adapt else manager

    def refuse(self, message: str) -> None:
        raise DSLRuntimeError(message)

    # ---- Expressions. Each begins with `choose`, and ends with `chosen`, `both` or `either`.

    def choose(self, site: int, item: object, wanted: bool = True) -> bool:
        """Begins a branch that is taken if the item's truth is `wanted`."""
        condition, place = truth(item), self.body.sites[site]
        branch: Branch | KnownBranch
        if isinstance(condition, bool):
            branch = KNOWN[condition is wanted]
        else:
            caller = sys._getframe(1)
            # The variables of a lambda or a comprehension are not among the cells.
            roots = dict(caller.f_locals) if place.is_nested and place.names else {}
            branch = Branch(self, place, condition if wanted else ~condition, roots)
        self._choices.append((branch, item))
        return branch.enter()

    def otherwise(self) -> bool:
        return self._choices[-1][0].switch()  # type: ignore[no-any-return]

    def chosen(self, first: object, second: object) -> Any:
        return self._choices.pop()[0].end(first, second)

    def both(self, second: object) -> Any:
        return self._short_circuit(second, False)

    def either(self, second: object) -> Any:
        return self._short_circuit(second, True)

    def _short_circuit(self, second: object, skipped_for: bool) -> Any:
        branch, first = self._choices.pop()
        if isinstance(branch, Branch) and isinstance(first, Boolean):
            first = skipped_for
        return branch.end(second, first)

    # The middle operands of a chained comparison, each of which is evaluated once.

    def keep(self, operand: Any) -> Any:
        self._kept.append(operand)
        return operand

    def kept(self) -> Any:
        return self._kept[-1]

    def drop(self, result: Any) -> Any:
        self._kept.pop()
        return result
