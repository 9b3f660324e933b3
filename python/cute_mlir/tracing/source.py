"""Finds a function's source, and makes a function of its rewritten tree."""

import __future__

import ast
import dis
import functools
import inspect
import linecache
import os
import re
import time
from types import CellType, CodeType, FunctionType
from typing import Any

from .errors import DSLRuntimeError
from .rewrite import BEGIN, Program

_FACTORY = "_cute_factory"
_STARTED = time.time()


def lines_of(function: FunctionType) -> list[str]:
    """The lines of its file. Ask when it is defined: the file may be edited later."""
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return linecache.getlines(file, function.__globals__)


def parse_definition(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    """Reads only the definition, which ends before the first later line that is not indented."""
    first = code.co_firstlineno
    if not 0 < first <= len(lines):
        return None
    if code.co_name == "<lambda>":
        return _parse_lambda(code, lines)
    indent = len(lines[first - 1]) - len(lines[first - 1].lstrip())
    last = max([first, *(line for _, line, _, _ in code.co_positions() if line)])
    opening = "\n" * (first - 2) + "if 1:\n" if indent else "\n" * (first - 1)
    for end in range(last, len(lines) + 1):
        following = lines[end] if end < len(lines) else "."
        if (
            following[: indent + 1].isspace()
            or following.lstrip().startswith("#")
            or following.isspace()
        ):
            continue
        try:
            found = ast.parse(opening + "".join(lines[first - 1 : end]), code.co_filename).body[0]
        except (SyntaxError, IndexError):  # it ended inside a string or brackets
            continue
        found = found.body[0] if indent and isinstance(found, ast.If) else found
        return found if isinstance(found, ast.FunctionDef) and found.name == code.co_name else None
    return None


def _parse_lambda(code: CodeType, lines: list[str]) -> ast.FunctionDef | None:
    """As a definition. A line may have several: it is the innermost that holds all the code."""
    try:
        tree = ast.parse("".join(lines), code.co_filename)
    except SyntaxError:
        return None
    spans = [((a, x), (b, y)) for a, b, x, y in code.co_positions() if x is not None and y]

    def holds(node: ast.Lambda) -> bool:
        start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        inside = all(start <= a and b <= end and (a, b) != (start, end) for a, b in spans)
        return node.lineno == code.co_firstlineno and inside

    found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and holds(node)]
    if not found or (not spans and len(found) > 1):
        return None
    definition: Any = ast.parse("def _lambda(): return").body[0]
    definition.args, definition.body[0].value = found[-1].args, found[-1].body
    ast.copy_location(definition.body[0], found[-1].body)
    return ast.copy_location(definition, found[-1])  # type: ignore[no-any-return]


def _find_code(outer: CodeType, name: str) -> CodeType:
    return next(c for c in outer.co_consts if isinstance(c, CodeType) and c.co_name == name)


def _compile(tree: ast.FunctionDef, code: CodeType) -> CodeType:
    """The definition's code, in scopes like those of `code`."""
    tree.decorator_list, tree.returns, tree.args.defaults = [], None, []
    tree.args.kw_defaults = [None] * len(tree.args.kwonlyargs)
    # A factory's parameters are the free variables, and a class mangles private names.
    scopes = re.sub(r"[^.]+\.<locals>\.", "", code.co_qualname).split(".")
    owner = scopes[-2] if len(scopes) > 1 and scopes[-2].isidentifier() else None
    outer_name = owner or tree.name
    module: Any = ast.parse(
        f"def {_FACTORY}({', '.join((BEGIN, *code.co_freevars))}):\n"
        f"  {'pass' if outer_name in code.co_freevars else f'global {outer_name}'}\n"
        f"  {f'class {owner}: pass' if owner else 'pass'}"
    )
    (module.body[0].body[1] if owner else module.body[0]).body.append(tree)
    flags = code.co_flags & __future__.annotations.compiler_flag
    made = _find_code(compile(module, code.co_filename, "exec", flags, dont_inherit=True), _FACTORY)
    made = _find_code(_find_code(made, owner) if owner else made, tree.name)
    return made.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def _essence(code: CodeType) -> object:
    """What an edit would change, and the surroundings of a definition would not."""
    constants = [_essence(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    operators = [i.argrepr for i in dis.get_instructions(code) if i.opname.endswith("_OP")]
    return code.co_names, code.co_varnames, constants, operators


def _may_be_edited(code: CodeType) -> bool:
    """pytest changes the code of its tests itself."""
    is_new = os.path.isfile(code.co_filename) and os.path.getmtime(code.co_filename) > _STARTED
    return is_new and all(name.isidentifier() for name in code.co_names + code.co_varnames)


@functools.lru_cache(maxsize=1024)
def _rewrite(code: CodeType, file: str, lines: tuple[str, ...]) -> tuple[CodeType, Program] | None:
    tree = None if code.co_flags & inspect.CO_GENERATOR else parse_definition(code, list(lines))
    if not tree:
        return None
    if _may_be_edited(code) and _essence(_compile(tree, code)) != _essence(code):
        raise DSLRuntimeError(f"{file} has changed since Python read '{code.co_name}' from it")
    program = Program(tree)
    return _compile(tree, code), program


def rewritten(function: FunctionType, lines: list[str]) -> FunctionType | None:
    """The same function under a Frame; None if there is no source. The two share their cells."""
    code = function.__code__
    if BEGIN in code.co_freevars:  # as part of the function around it
        return function
    result = _rewrite(code, code.co_filename, tuple(lines))
    if not result:
        return None
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells[BEGIN] = CellType(result[1])
    closure = tuple(cells[name] for name in result[0].co_freevars)
    return FunctionType(result[0], function.__globals__, function.__name__, None, closure)
