"""Registers that one piece of inline PTX declares, and later pieces name.

Each becomes a variable of the trace, which the pieces that name it take and give back. So the
simulator knows it, and a piece may be duplicated.
"""

import re
from typing import Any

from ....tracing import apply, trace
from ....tracing.numeric import Int32, Int64
from ...cute.arch.inline import move
from ...cute.tensor import make_rmem_tensor

_DECLARATION = re.compile(r"\s*\.reg\s+\.[bsu](32|64)\s+(\w+)(?:<(\d+)>)?\s*;")


def _declare(text: str, variables: dict[str, Any]) -> str:
    """Takes the integer registers that open the text, outside any braces."""
    while found := _DECLARATION.match(text):
        width, stem, count = found.groups()
        for name in [f"{stem}{i}" for i in range(int(count))] if count else [stem]:
            variables[name] = make_rmem_tensor(1, Int32 if width == "32" else Int64)
            variables[name].fill(0)
        text = text[found.end() :]
    return text


def apply_ptx(text: str, types: list[Any], operands: list[object], is_pure: bool) -> Any:
    """The op `ptx`, with a tuple of results."""
    variables = trace.current().kernel_notes.setdefault(apply_ptx, {})
    text = text if types else _declare(text, variables)
    named = [
        name
        for name in variables
        if re.search(rf"\b{name}\b", text) and not re.search(rf"\.reg\b[^;]*\b{name}\b", text)
    ]
    count, shift = len(types), len(named)
    text = re.sub(r"\$(\d+)", lambda m: f"${int(m[1]) + shift * (int(m[1]) >= count)}", text)
    for number, name in enumerate(named, count):
        before = variables[name][0]
        first = move(before.width, number, count + shift + len(operands))
        text = first + re.sub(rf"\b{name}\b", f"${number}", text)
        types, operands = [*types, type(before)], [*operands, before.ir_value()]
    results = apply("ptx", text, *types, *operands, parameters=(1,) * (is_pure and not named))
    results = (results,) if len(types) == 1 else results or ()
    for name, after in zip(named, results[count:], strict=True):
        variables[name][0] = after
    return results[:count]
