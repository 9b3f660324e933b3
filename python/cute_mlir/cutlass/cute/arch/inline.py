"""Inline PTX whose operands are named by their roles."""

import re
from collections.abc import Sequence
from typing import Any

from ....tracing import DSLRuntimeError, Numeric, apply, as_numeric
from ....tracing.numeric import Boolean
from ..._support import api
from ..pointer import Pointer


def move(width: int, target: int, source: int) -> str:
    """Copies one operand of the op `ptx` into another."""
    return f"mov.{'pred' if width == 1 else f'b{width}'} ${target}, ${source}; "


@api
def inline_ptx(
    ptx_code: str,
    *,
    write_only_types: Sequence[type[Numeric]] = (),
    read_only_args: Sequence[Any] = (),
    read_write_args: Sequence[Any] = (),
    predicate: Any = None,
) -> Any:
    """The text names its operands `{$w0}`, `{$r0}` and `{$rw0}`.

    Gives what it writes and then what it updates: None, one number or a tuple.
    """
    updated = list(map(as_numeric, read_write_args))
    kinds = [*write_only_types, *map(type, updated)]
    numbers = {
        "w": range(len(write_only_types)),
        "rw": range(len(write_only_types), len(kinds)),
        "r": range(len(kinds), len(kinds) + len(read_only_args)),
    }

    def number(found: re.Match[str]) -> str:
        if int(found[2]) >= len(numbers[found[1]]):
            raise DSLRuntimeError(f"the PTX names {found[0]}, but has no such operand")
        return f"${numbers[found[1]][int(found[2])]}"

    text = re.sub(r"\{\$(rw|r|w)(\d+)\}", number, ptx_code)
    operands = [
        item if isinstance(item, Pointer) or type(item) is int else as_numeric(item).ir_value()
        for item in (*read_only_args, *updated)
    ]
    if predicate is not None:
        text = f"@${len(kinds) + len(operands)} {text}"
        operands.append(Boolean(predicate).ir_value())
    for i, (target, first) in enumerate(zip(numbers["rw"], updated, strict=True)):
        text = move(first.width, target, numbers["r"].stop + i) + text
    return apply("ptx", text, *kinds, *operands)
