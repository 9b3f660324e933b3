"""Guards the variables around a `with` whose body is a run-time region that joins nothing."""

import ast
import linecache
from types import FrameType

from .errors import DSLRuntimeError
from .liveness import Liveness
from .source import parse_definition


class Bindings:
    """The variables of a frame that is entering such a body."""

    def __init__(self, frame: FrameType) -> None:
        self._frame, self._line, self.saved = frame, frame.f_lineno, dict(frame.f_locals)

    def require_kept(self, body: str, advice: str, repeats: bool = False) -> None:
        """Refuses a variable that was bound again, if later code or a later round may read it."""
        now = self._frame.f_locals
        changed = {name for name, item in self.saved.items() if now.get(name) is not item}
        if names := changed and self._still_read(changed, repeats):
            raise DSLRuntimeError(f"'{min(names)}' changes in the body of {body}, {advice}")

    def _still_read(self, names: set[str], repeats: bool) -> set[str]:
        code = self._frame.f_code
        tree = parse_definition(code, linecache.getlines(code.co_filename, self._frame.f_globals))
        if not tree:
            return names
        facts = Liveness(tree)
        for node, entering in facts.entering.items():
            if node.lineno <= self._line <= (node.items[-1].context_expr.end_lineno or 0):
                read = facts.after[node] | (entering if repeats else frozenset())
                outer = facts.declared.get(ast.Nonlocal, set())
                return names & (read | outer | (facts.captured if repeats else set()))
        return names
