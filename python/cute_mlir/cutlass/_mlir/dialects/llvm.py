"""Inline PTX with LLVM's constraints, through the op `ptx`."""

import enum
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ....tracing import DSLRuntimeError, Numeric, Value, apply, as_numeric, numeric_type, wrap
from ....tracing.numeric import Boolean, Float32, Float64, Int16, Int32, Int64
from ..._lazy import modules_on_demand
from ..._support import api
from ...cute.pointer import Pointer

__getattr__ = modules_on_demand(__name__)

AsmDialect = enum.IntEnum("AsmDialect", {"AD_ATT": 0, "AD_Intel": 1})

_REGISTERS: dict[str, type[Numeric]] = {
    "b": Boolean,
    "c": Int16,
    "h": Int16,
    "r": Int32,
    "l": Int64,
    "f": Float32,
    "d": Float64,
}


class StructType:
    @staticmethod
    def get_literal(types: Iterable[str]) -> tuple[str, ...]:
        return tuple(types)


def _register_type(kind: type[Numeric], constraint: str) -> type[Numeric]:
    """A narrower integer is widened to its register."""
    register = _REGISTERS.get(constraint)
    if not register:
        known = ", ".join(_REGISTERS)
        raise DSLRuntimeError(f"there is no constraint '{constraint}'; there are {known}, n and i")
    if kind.width == register.width:
        return kind
    if kind.is_float or kind.width > register.width:
        raise DSLRuntimeError(f"a {kind} does not fit the constraint '{constraint}'")
    return register


def _operand(item: Any, constraint: str) -> object:
    item = wrap(item) if isinstance(item, Value) and item.type.kind == "ptr" else item
    if isinstance(item, Pointer):
        if constraint not in ("r", "l"):
            raise DSLRuntimeError(f"a pointer does not fit the constraint '{constraint}'")
        item = item.toint()
        item = Int64(item) if constraint == "l" else item
    number = as_numeric(item)
    if constraint in ("n", "i"):
        return int(number) if number.is_constant and number.is_integer else number.ir_value()
    return _register_type(type(number), constraint)(number).ir_value()


@api
def inline_asm(
    res: str | tuple[str, ...] | None,
    operands_: Sequence[Any],
    asm_string: str,
    constraints: str,
    *,
    has_side_effects: bool = False,
    is_align_stack: bool = False,
    asm_dialect: object = None,
) -> Any:
    """Gives a value for one type, and a tuple of values for a struct."""
    names = res if isinstance(res, tuple) else () if res is None else (res,)
    words = [word.strip() for word in constraints.split(",") if word.strip()]
    outputs = [word.lstrip("=&") for word in words if word[0] == "="]
    inputs = [word for word in words if word[0] not in "=~"]
    if (len(outputs), len(inputs)) != (len(names), len(operands_)):
        raise DSLRuntimeError(
            f"the constraints '{constraints}' have {len(outputs)} results and {len(inputs)} "
            f"operands, but got {len(names)} and {len(operands_)}"
        )
    kinds = [numeric_type(name) for name in names]
    registers = list(map(_register_type, kinds, outputs))
    text = re.sub(r"\$\$|\$\{(\d+)\}", lambda m: f"${m[1] or ''}", asm_string)
    operands = []
    for number, (item, constraint) in enumerate(zip(operands_, inputs, strict=True), len(names)):
        if constraint.isdigit():  # it shares the register of that result
            width = registers[int(constraint)].width
            text = re.sub(rf"\${number}\b", f"${constraint}", text)
            text = f"mov.{'pred' if width == 1 else f'b{width}'} ${constraint}, ${number}; {text}"
            constraint = outputs[int(constraint)]
        operands.append(_operand(item, constraint))
    is_pure = not has_side_effects and bool(names) and "~{memory}" not in words
    results = apply("ptx", text, *registers, *operands, parameters=(1,) * is_pure)
    results = (results,) if len(names) == 1 else results or ()
    values = tuple(kind(x).ir_value() for kind, x in zip(kinds, results, strict=True))
    return values if isinstance(res, tuple) else values[0] if values else None


@api
def extractvalue(res: str, container: tuple[Value, ...], position: Sequence[int]) -> Value:
    (index,) = position
    if container[index].type.element != res:
        raise DSLRuntimeError(f"member {index} is {container[index].type}, not {res}")
    return container[index]


@api
def bitcast(res: str, arg: Any) -> Value:
    return as_numeric(arg).bitcast(numeric_type(res)).ir_value()  # type: ignore[no-any-return]
