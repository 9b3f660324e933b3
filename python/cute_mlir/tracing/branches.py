"""Branches, which Python takes itself if their condition is known, and the builder if not."""

from typing import TYPE_CHECKING, Any

from .errors import DSLRuntimeError
from .joins import Mismatch
from .liveness import Site
from .merges import Merge, Path, Watch
from .numeric import Boolean, Numeric, as_numeric
from .operations import Wrapper, number_of
from .trace import current, refusal
from .values import Value

if TYPE_CHECKING:
    from .frames import Frame


def truth(item: Any = False) -> Any:
    """A bool, or a run-time Boolean."""
    if item is True or item is False:
        return item
    if isinstance(item, Value):
        item = as_numeric(item)
    if isinstance(item, Numeric) and not item.is_constant:
        return Boolean(item)
    if isinstance(item, Wrapper) and item.by_value:
        raise DSLRuntimeError(f"a {type(item).__name__} is no condition; reduce it, or use where")
    return bool(item)


class KnownBranch:
    """`enter` and `switch` say whether to run the first part and the second."""

    def __init__(self, condition: bool) -> None:
        self._condition = condition

    def enter(self) -> bool:
        return self._condition

    def switch(self) -> bool:
        return not self._condition

    def end(self, first: Any = None, second: Any = None) -> Any:
        return first if self._condition else second

    def check_raise(self) -> None:
        pass


KNOWN = (KnownBranch(False), KnownBranch(True))


class Branch:
    """Both parts run, each from the state before the branch. Then their states are merged."""

    def __init__(
        self, frame: "Frame", site: Site, condition: Boolean, roots: dict[str, Any]
    ) -> None:
        self.frame, self.trace, self.site = frame, current(), site
        self.jumps = [frame.jumps, frame.jumps]  # with which each part begins
        self._watch = Watch(frame, self.trace, site, roots)
        self._paths: list[Path] = []
        self._line = self.trace.line()
        self.trace.call(self.trace.builder.begin_if, number_of(self.trace, condition))
        self._regions = [self.trace.open_region(f"the branch of line {self._line}")]

    def enter(self) -> bool:
        self.frame.assume_jumps(self.jumps[0])
        return True

    def _finish_path(self) -> None:
        self.trace.require_innermost(self._regions[-1])
        self._paths.append(Path(self._watch.take_back(), self.frame.jumps, self.site.live))

    def switch(self) -> bool:
        self._finish_path()
        self.trace.close_region()
        self.trace.builder.enter_branch(False)
        self._regions.append(self.trace.open_region(self._regions[0].what))
        self.frame.assume_jumps(self.jumps[1])
        return True

    def end(self, first: Any = None, second: Any = None) -> Any:
        """Also joins the values of a conditional expression."""
        trace = self.trace
        if not self._paths:
            self.switch()
        self._finish_path()
        self._regions[0].is_open = True
        if_true, if_false = self._paths
        merge = Merge(self._watch, if_true, if_false, f"the run-time branch of line {self._line}")
        try:
            plan = merge.joiner.join(first, second, "the expression")
        except Mismatch as mismatch:
            raise refusal(str(mismatch).replace("'", "", 2)) from None
        carried, yields = merge.joiner.carried, []
        for path, region in enumerate(self._regions):
            trace.regions[-1] = region
            trace.builder.enter_branch(path == 0)
            yields.append(tuple(number_of(trace, c.operand(path, as_leaf=True)) for c in carried))
        names = tuple(c.name.removesuffix(".value") for c in carried)
        self._regions[0].is_open = False
        trace.close_region()
        values = list(map(trace.value, trace.call(trace.builder.end_if, *yields, names)))
        result = merge.assign(values, result=plan)
        self.frame.assume_jumps(if_true.jumps | if_false.jumps)
        return result

    def check_raise(self) -> None:
        raise refusal("'raise' cannot depend on a run-time condition; 'assert' can")


class Conditional:
    """Runs the body of a `with` as `if condition:` would.

    A rewritten `with` gives the maker of one to any object that has the method `__cute_branch__`.
    """

    def __init__(self, frame: "Frame", site: Site, condition: object) -> None:
        self._branch = Branch(frame, site, Boolean(Boolean(condition).ir_value()), {})

    def __enter__(self) -> None:
        self._branch.enter()

    def __exit__(self, kind: object, *unused: object) -> None:
        if kind is None:
            self._branch.end()
