"""Giving lanes and warps different work."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Self

from ....tracing import apply, trace
from ....tracing.conditions import only_if
from ....tracing.rebinding import Bindings
from ..._support import api


class elect_one:
    """`with elect_one():` runs its body in one lane of a warp, all of which must reach it.

    Inside another, that lane is the one already elected.
    """

    def __init__(self, *, loc: object = None, ip: object = None) -> None:
        self._stack = ExitStack()
        self._bindings: Bindings | None = None
        self._branch_on: Callable[[object], AbstractContextManager[None]] = only_if

    def __cute_branch__(self, branch_on: Callable[[object], AbstractContextManager[None]]) -> Self:
        self._branch_on = branch_on
        return self

    def __enter__(self) -> None:
        notes = trace.current().kernel_notes
        if elect_one not in notes:
            self._stack.enter_context(self._branch_on(apply("elect")))
            notes[elect_one] = True
            self._stack.callback(notes.pop, elect_one)
            self._bindings = Bindings(sys._getframe(1)) if self._branch_on is only_if else None

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)
        if self._bindings and not error[0]:
            self._bindings.require_kept("elect_one", "which needs a decorated function for that")


def _set_registers(op: str, count: int) -> None:
    """Unless the launch bounds the registers, ptxas would ignore the instruction."""
    if trace.current().kernel_notes.get("min_blocks", True):
        apply(op, count)


@api
def setmaxregister_increase(reg_count: int) -> None:
    _set_registers("setmaxnreg_increase", reg_count)


@api
def setmaxregister_decrease(reg_count: int) -> None:
    _set_registers("setmaxnreg_decrease", reg_count)


warpgroup_reg_alloc = setmaxregister_increase
warpgroup_reg_dealloc = setmaxregister_decrease
