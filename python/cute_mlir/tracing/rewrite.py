"""Rewrites a function's syntax tree, so that a Frame decides its control flow.

All statements stay in the one function and on their lines, so scopes and tracebacks are the user's.

    if c:              branch = frame.branch(SITE, c)
        A              if branch.enter(): A
    else:              if branch.switch(): B
        B              branch.end()
"""

import ast
import copy
import sys
from typing import Any, TypeVar

from .frames import Body, Frame
from .intrinsics import REPLACED
from .liveness import Liveness, Names, Site, blocks_of, is_endless
from .reach import Transparent

N = TypeVar("N", bound=ast.AST)

# The rewritten code's free variable, which makes a Frame; and its variable for that.
BEGIN, FRAME = "_cute_begin", "_cute_frame"
_COMPARISONS = {
    ast.Is: "is_",
    ast.IsNot: "is_not",
    ast.Eq: "equal",
    ast.NotEq: "unequal",
    ast.In: "is_in",
    ast.NotIn: "is_not_in",
}
_INNER_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _at(place: ast.AST, node: N) -> N:
    return ast.copy_location(node, place)


def _name(place: ast.AST, name: str) -> ast.expr:
    return _at(place, ast.Name(name, ast.Load()))


def _call(place: ast.AST, path: str, *arguments: Any) -> ast.expr:
    """Calls "a.b.c". An argument is an expression or a constant."""
    first, *attributes = path.split(".")
    function = _name(place, first or FRAME)
    for attribute in attributes:
        function = _at(place, ast.Attribute(function, attribute, ast.Load()))
    items = [a if isinstance(a, ast.expr) else _at(place, ast.Constant(a)) for a in arguments]
    return _at(place, ast.Call(function, items, []))


def _head(node: ast.AST) -> ast.AST:
    """A place on the node's first line. Python gives a method's call the line on which it ends."""
    place: Any = node
    if place.end_lineno == place.lineno:
        return node
    column = place.col_offset
    return ast.Pass(
        lineno=place.lineno, end_lineno=place.lineno, col_offset=column, end_col_offset=column
    )


def _do(place: ast.AST, path: str, *arguments: Any) -> ast.stmt:
    return _at(place, ast.Expr(_call(place, path, *arguments)))


def _assign(place: ast.AST, name: str, value: ast.expr) -> ast.stmt:
    return _at(place, ast.Assign([_at(place, ast.Name(name, ast.Store()))], value))


def _is_dotted_name(node: ast.expr) -> bool:
    return (
        _is_dotted_name(node.value) if isinstance(node, ast.Attribute) else type(node) is ast.Name
    )


def _is_const_expr(node: ast.expr) -> bool:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", getattr(function, "id", None)) == "const_expr"


def _asks_for_truth(pattern: ast.pattern) -> bool:
    parts = ast.walk(pattern)
    return any(isinstance(part, ast.MatchSingleton) and part.value is not None for part in parts)


def _is_generator(function: ast.FunctionDef) -> bool:
    pending: list[ast.AST] = list(function.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)
    return False


class Program(Transparent):
    """A function, and those nested in it. Calling it begins a call of one."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.bodies: list[Body] = []
        _Rewriter(self, function)

    def __call__(self, index: int, variables: Any) -> Frame:
        return Frame(self.bodies[index], variables, sys._getframe(1).f_code)


class _Rewriter(ast.NodeTransformer):
    """`visit` takes expressions and simple statements, and `_block` the rest."""

    def __init__(self, program: Program, function: ast.FunctionDef) -> None:
        self._program = program
        end = ast.Pass(
            lineno=function.lineno, end_lineno=function.lineno, col_offset=0, end_col_offset=0
        )
        function.body.append(_at(end, ast.Return(None)))
        self._facts = facts = Liveness(function)
        parameters = {a.arg for a in ast.walk(function.args) if isinstance(a, ast.arg)}
        names = frozenset(facts.whole.loaded | facts.whole.stored | parameters)
        self._body = Body([], names, frozenset(facts.captured), facts.at_target)
        self._loop, self._inner_scopes = Site(), 0
        index = len(program.bodies)
        program.bodies.append(self._body)
        cells = _at(end, ast.Tuple([_name(end, name) for name in sorted(names)], ast.Load()))
        variables = _at(end, ast.Lambda(ast.arguments([], [], None, [], [], None, []), cells))
        declarations = [_at(end, kind(sorted(listed))) for kind, listed in facts.declared.items()]
        start = _assign(end, FRAME, _call(end, BEGIN, index, variables))
        finish = _at(end, ast.Return(_call(end, ".result")))
        function.body = [*declarations, start, *self._block(function.body), finish]

    def _add(self, site: Site) -> int:
        self._body.sites.append(site)
        return len(self._body.sites) - 1

    # ---- Statements

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for i, statement in enumerate(statements):
            jumps = self._facts.usage_of([statement]).jumps
            result += self._statement(statement)
            if jumps:
                return result + self._guarded(statements[i + 1 :])
        return result

    def _guarded(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        if not statements:
            return []
        place = _head(statements[0])
        site = self._add(self._facts.site(statements, self._facts.after[statements[-1]]))
        return self._branch(place, _call(place, ".guard", site), site, self._block(statements), [])

    def _branch(
        self,
        place: ast.AST,
        begin: ast.expr,
        site: int,
        first: list[ast.stmt],
        second: list[ast.stmt],
    ) -> list[ast.stmt]:
        name = f"_cute_{site}"
        parts = [
            _at(place, ast.If(_call(place, f"{name}.{method}"), body, []))
            for method, body in (("enter", first), ("switch", second))
            if body
        ]
        return [_assign(place, name, begin), *parts, _do(place, f"{name}.end")]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        place = _head(node)
        match node:
            case ast.If():
                return self._if(node)
            case ast.For() | ast.While():
                return self._loop_statement(node)
            case ast.Break():
                return [_do(place, ".jump", self._loop.breaks)]
            case ast.Continue():
                return [_do(place, ".jump", self._loop.continues)]
            case ast.Return():
                return [_do(place, ".leave", node.value and self.visit(node.value))]
            case ast.Global() | ast.Nonlocal():
                return [_at(place, ast.Pass())]
            case ast.Assert():
                text = node.msg.value if isinstance(node.msg, ast.Constant) else None
                text = text if isinstance(text, str) else f"assert {ast.unparse(node.test)}"
                node.test = _call(place, ".intrinsics.holds", self._test(node.test), text)
            case ast.FunctionDef() if not _is_generator(node):
                _Rewriter(self._program, node)
            case ast.With():
                self._with(node)
            case ast.Try() | ast.TryStar() | ast.Match():
                return self._compound(node)
            case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.Expr() | ast.Raise():
                self.generic_visit(node)
        return [node]

    def _if(self, node: ast.If) -> list[ast.stmt]:
        place = _head(node.test)
        site = self._add(self._facts.site([*node.body, *node.orelse], self._facts.after[node]))
        parts = []
        for body in (node.body, node.orelse):
            raises = [_head(s) for s in body if isinstance(s, ast.Raise)]
            parts.append([_do(r, f"_cute_{site}.check_raise") for r in raises] + self._block(body))
        return self._branch(
            place, _call(place, ".branch", site, self._test(node.test)), site, *parts
        )

    def _loop_statement(self, node: ast.For | ast.While) -> list[ast.stmt]:
        site, place = self._facts.loops[node], _head(node)
        number, outer = self._add(site), self._loop
        live: Names = self._facts.at_target[site.continues]
        test_site = self._add(self._facts.site(node.body, live))
        self._loop = site
        body = self._block(node.body)
        self._loop = outer
        if isinstance(node, ast.For):
            is_range = (
                isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", 0) == "range"
            )
            items: Any = self.generic_visit(node.iter) if is_range else self.visit(node.iter)
            if is_range:
                items.func = _call(items.func, ".intrinsics.loop_range", items.func)
            items = _call(place, ".each", number, items)
            loop: list[ast.stmt] = [_at(place, ast.For(node.target, items, body, []))]
        else:
            name = f"_cute_{number}"
            begin = _call(place, ".repeat", number, _is_const_expr(node.test), is_endless(node))
            test = _call(
                place, ".branch", test_site, _call(place, f"{name}.test", self._test(node.test))
            )
            if _is_dotted_name(node.test):
                again = _call(place, f"{name}.test_again", copy.deepcopy(node.test))
                asks = _call(place, f"{name}.may_test_again")
                body.append(_at(place, ast.If(asks, [_at(place, ast.Expr(again))], [])))
            body = self._branch(place, test, test_site, body, [_do(place, ".jump", site.ends)])
            unused = _at(place, ast.Name("_cute_round", ast.Store()))
            loop = [
                _assign(place, name, begin),
                _at(place, ast.For(unused, _name(place, name), body, [])),
            ]
        return [*loop, *self._guarded(node.orelse), _do(place, ".land", site.breaks)]

    def _with(self, node: ast.With) -> None:
        site = self._add(self._facts.site(node.body, self._facts.after[node]))
        for item in node.items:
            manager = item.context_expr
            item.context_expr = _call(_head(manager), ".manager", site, self.visit(manager))
        node.body = self._block(node.body)

    def _compound(self, node: ast.Try | ast.TryStar | ast.Match) -> list[ast.stmt]:
        if not isinstance(node, ast.Match):
            # Its jumps would meet one that is already under way.
            if self._facts.usage_of(node.finalbody).jumps:
                return [_do(_head(node), ".refuse", "a 'finally' that can jump cannot be traced")]
            rest, node.orelse = node.orelse, []
        for block in blocks_of(node):
            block[:] = self._block(block)
        if not isinstance(node, ast.Match):
            node.orelse = self._guarded(rest)
            for handler in node.handlers:
                handler.body.insert(0, _do(_head(handler), ".intrinsics.check_caught"))
        elif any(_asks_for_truth(case.pattern) for case in node.cases):
            node.subject = _call(_head(node), ".intrinsics.known_subject", node.subject)
        return [node]

    # ---- Expressions

    def _expression_site(self, *nodes: ast.expr) -> int:
        site = self._facts.site(nodes)
        site.is_nested = self._inner_scopes > 0
        return self._add(site)

    def _test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters, so that its parts may differ in type."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, node.values, is_test=True)
        result: ast.expr = self.visit(node)
        return result

    def _short_circuit(self, node: ast.BoolOp, values: list[ast.expr], is_test: bool) -> ast.expr:
        site = self._expression_site(*values[1:])
        place = _head(values[0])
        first = _call(place, ".truth", self._test(values[0])) if is_test else self.visit(values[0])
        if len(values) == 1:
            return first
        rest = self._short_circuit(node, values[1:], is_test)
        return self._either_or_both(place, site, first, rest, isinstance(node.op, ast.And))

    def _either_or_both(
        self, place: ast.AST, site: int, first: ast.expr, rest: ast.expr, is_and: bool
    ) -> ast.expr:
        second = self._only_if(_call(place, ".choose", site, first, is_and), rest)
        return _call(place, ".both" if is_and else ".either", second)

    def _only_if(self, condition: ast.expr, value: ast.expr) -> ast.expr:
        return _at(condition, ast.IfExp(condition, value, _at(condition, ast.Constant(None))))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._short_circuit(node, node.values, is_test=False)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        site, place = self._expression_site(node.body, node.orelse), _head(node)
        first = self._only_if(
            _call(place, ".choose", site, self._test(node.test)), self.visit(node.body)
        )
        second = self._only_if(_call(place, ".otherwise"), self.visit(node.orelse))
        return _call(place, ".chosen", first, second)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _call(_head(node), ".intrinsics.negate", self._test(node.operand))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        return self._chain(_head(node), self.visit(node.left), node.ops, node.comparators)

    def _chain(
        self, place: ast.AST, left: ast.expr, ops: list[ast.cmpop], operands: list[ast.expr]
    ) -> ast.expr:
        if len(ops) == 1:
            return self._compare(place, left, ops[0], self.visit(operands[0]))
        site = self._expression_site(*operands[1:])
        first = self._compare(place, left, ops[0], _call(place, ".keep", self.visit(operands[0])))
        rest = self._chain(place, _call(place, ".kept"), ops[1:], operands[1:])
        return _call(place, ".drop", self._either_or_both(place, site, first, rest, is_and=True))

    def _compare(self, place: ast.AST, left: ast.expr, op: ast.cmpop, right: ast.expr) -> ast.expr:
        if function := _COMPARISONS.get(type(op)):
            return _call(place, f".intrinsics.{function}", left, right)
        return _at(place, ast.Compare(left, [op], [right]))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name in REPLACED:
            node.func = _call(node.func, ".intrinsics.replacement", name, node.func)
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        is_scope = isinstance(node, _INNER_SCOPES)
        self._inner_scopes += is_scope
        super().generic_visit(node)
        self._inner_scopes -= is_scope
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node
