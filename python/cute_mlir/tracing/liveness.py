"""Which variables a function may still read after each of its branches and loops."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field

# A jump is a number. 0 is none, 1 is `return`, and each loop has three of its own.
RETURN = 1
# Two variables that no source can name: the jump that is under way, and what is being returned.
JUMP, RESULT = "<jump>", "<result>"

Names = frozenset[str]
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)


@dataclass(eq=False, repr=False)
class Site:
    """A piece of code that may become a run-time region."""

    names: Names = frozenset()  # that it mentions
    attributes: Names = frozenset()
    stored: Names = frozenset()
    live: Names | None = None  # after it, or for a loop after a round; None stands for all
    is_nested: bool = False  # in a lambda or a comprehension
    # Of a loop:
    live_in_body: Names = frozenset()
    continues: int = 0  # its jumps
    breaks: int = 0
    ends: int = 0  # when the test of a `while` fails
    can_leave: bool = False  # by `break` or `return`
    can_continue: bool = False


@dataclass(eq=False, repr=False)
class Usage:
    loaded: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    jumps: set[type] = field(default_factory=set)  # the statements that can leave it

    def include(self, other: "Usage") -> None:
        self.loaded |= other.loaded
        self.stored |= other.stored
        self.attributes |= other.attributes
        self.jumps |= other.jumps


class Liveness:
    """The analysis of one function, without those nested in it."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.captured: set[str] = set()  # which inner scopes or a `finally` may read at any time
        self.after: dict[ast.AST, Names] = {}
        self.entering: dict[ast.With, Names] = {}  # its body
        self.loops: dict[ast.AST, Site] = {}
        self.at_target: dict[int, Names] = {RETURN: frozenset()}  # of each jump
        self.declared: dict[type[ast.Global] | type[ast.Nonlocal], set[str]] = {}
        self._usages: dict[ast.AST, Usage] = {}
        self._loop = Site()
        self.whole = self.usage_of(function.body)
        self._block(function.body, frozenset())

    def site(self, nodes: Iterable[ast.AST], live: Names | None = None) -> Site:
        usage = self.usage_of(nodes)
        names = frozenset(usage.loaded | usage.stored)
        return Site(names, frozenset(usage.attributes | names), frozenset(usage.stored), live)

    def usage_of(self, nodes: Iterable[ast.AST]) -> Usage:
        usage = Usage()
        for node in nodes:
            if node not in self._usages:
                self._usages[node] = self._survey(node)
            usage.include(self._usages[node])
        return usage

    def _survey(self, root: ast.AST) -> Usage:
        usage, pending = Usage(), [root]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name):
                (usage.stored if isinstance(node.ctx, ast.Store) else usage.loaded).add(node.id)
            elif node is not root and isinstance(node, (ast.stmt, *_SCOPES)):
                usage.include(self.usage_of([node]))
            elif not isinstance(node, ast.Constant | ast.expr_context | ast.operator):
                if isinstance(node, ast.Attribute):
                    usage.attributes.add(node.attr)
                elif isinstance(node, ast.MatchAs | ast.MatchStar) and node.name:
                    usage.stored.add(node.name)
                pending += ast.iter_child_nodes(node)
        if isinstance(root, ast.AugAssign):
            usage.loaded |= usage.stored
        elif isinstance(root, ast.Return | ast.Break | ast.Continue):
            usage.jumps.add(type(root))
        elif isinstance(root, ast.For | ast.While):
            usage.jumps = (usage.jumps & {ast.Return}) | self.usage_of(root.orelse).jumps
        elif isinstance(root, _SCOPES):
            usage.jumps.clear()
            arguments = ast.walk(root.args) if hasattr(root, "args") else ()
            parameters = {a.arg for a in arguments if isinstance(a, ast.arg)}
            self.captured |= (usage.loaded | usage.stored) - parameters
            if hasattr(root, "name"):
                usage.stored.add(root.name)
        elif isinstance(root, ast.Import | ast.ImportFrom):
            usage.stored |= {a.asname or a.name.partition(".")[0] for a in root.names}
        return usage

    def _loads(self, *nodes: ast.AST) -> Names:
        return frozenset(self.usage_of(nodes).loaded)

    def _block(self, statements: list[ast.stmt], live: Names) -> Names:
        for statement in reversed(statements):
            self.after[statement] = live
            live = self._statement(statement, live)
        return live

    def _statement(self, node: ast.stmt, live: Names) -> Names:
        match node:
            case ast.If():
                either = self._block(node.body, live) | self._block(node.orelse, live)
                return (either - _bound_in(node.test)) | self._loads(node.test)
            case ast.For() | ast.While():
                return self._loop_statement(node, live)
            case ast.Return() | ast.Raise():
                return self._loads(node)
            case ast.Break():
                return self.at_target[self._loop.breaks]
            case ast.Continue():
                return self.at_target[self._loop.continues]
            case ast.Assign(targets=targets):
                return (live - _bound_by(*targets)) | self._loads(node)
            case ast.AnnAssign(target=target) if node.value:
                return (live - _bound_by(target)) | self._loads(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return (live - {node.name}) | self._loads(node)
            case ast.Global() | ast.Nonlocal():
                self.declared.setdefault(type(node), set()).update(node.names)
            case ast.Try() | ast.TryStar():  # a jump passes through its `finally`
                self.captured |= self._loads(*node.finalbody)
            case ast.With():
                bound = _bound_by(*(i.optional_vars for i in node.items if i.optional_vars))
                self.entering[node] = self._block(node.body, live) - bound
                return live | self.entering[node] | self._loads(*node.items)
        live |= self._loads(node)
        for block in blocks_of(node):
            live |= self._block(block, live)
        return live

    def _loop_statement(self, node: ast.For | ast.While, after: Names) -> Names:
        if node not in self.loops:
            head = node.target if isinstance(node, ast.For) else node.test
            site = self.loops[node] = self.site([head, *node.body])
            site.continues, site.breaks, site.ends = (3 * len(self.loops) + i for i in range(3))
            site.can_leave = bool(self.usage_of(node.body).jumps - {ast.Continue})
            site.can_continue = ast.Continue in self.usage_of(node.body).jumps
        site = self.loops[node]
        finished = self._block(node.orelse, after)
        self.at_target |= {site.breaks: after, site.ends: finished}
        outer, self._loop = self._loop, site
        live = site.live or (finished if isinstance(node, ast.For) else frozenset())
        while True:
            self.at_target[site.continues] = live
            body = self._block(node.body, live)
            if isinstance(node, ast.For):
                body = (body - _bound_by(node.target)) | self._loads(node.target)
                wider = live | body | finished
            else:
                body |= frozenset() if is_endless(node) else finished
                body = (body - _bound_in(node.test)) | self._loads(node.test)
                wider = live | body
            if wider == live:
                break
            live = wider
        self._loop, site.live, site.live_in_body = outer, live, body
        return live | self._loads(node.iter) if isinstance(node, ast.For) else live


def is_endless(node: ast.While) -> bool:
    return isinstance(node.test, ast.Constant) and bool(node.test.value)


def blocks_of(node: ast.stmt) -> list[list[ast.stmt]]:
    """Those of a `try` or a `match`."""
    if isinstance(node, ast.Try | ast.TryStar):
        return [
            node.finalbody,
            *(handler.body for handler in node.handlers),
            node.orelse,
            node.body,
        ]
    return [case.body for case in node.cases] if isinstance(node, ast.Match) else []


def _bound_in(test: ast.expr) -> set[str]:
    """What `:=` binds in the part of a test that is evaluated first."""
    match test:
        case ast.NamedExpr(target=target):
            return {target.id}
        case ast.Compare(left=first) | ast.UnaryOp(operand=first) | ast.BoolOp(values=[first, *_]):
            return _bound_in(first)
    return set()


def _bound_by(*targets: ast.expr) -> set[str]:
    names = set()
    for target in targets:
        if isinstance(target, ast.Name):
            names.add(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            names |= _bound_by(*target.elts)
    return names
