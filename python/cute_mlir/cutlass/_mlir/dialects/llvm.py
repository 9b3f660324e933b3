"""Inline PTX with LLVM's constraints, through the op `ptx`, and casts."""

import enum
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ....elements import AddressSpace
from ....tracing import DSLRuntimeError, Numeric, Value, apply, as_numeric, numeric_type, wrap
from ....tracing.numeric import Boolean, Float32, Float64, Int8, Int16, Int32, Int64
from ..._lazy import modules_on_demand
from ..._support import api, unsupported
from ...cute.arch.inline import move
from ...cute.pointer import Pointer, make_ptr
from ...cute.ssa import TensorSSA, full, is_vector
from ..ir import VectorType
from .registers import apply_ptx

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


class PointerType:
    """A pointer's type is its address space."""

    @staticmethod
    def get(address_space: int = 0) -> AddressSpace:
        spaces = {0: AddressSpace.generic, 1: AddressSpace.gmem, 3: AddressSpace.smem}
        if address_space not in spaces:
            unsupported(f"LLVM's address space {address_space}")
        return spaces[address_space]


def _number_type(res: str | VectorType) -> type[Numeric]:
    """A vector is one integer in its register."""
    if isinstance(res, VectorType):
        return numeric_type(f"i{res.size * numeric_type(res.element_type).width}")
    return numeric_type(res)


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
    if is_vector(item):
        item = bitcast(_register_type(Boolean, constraint).mlir_type, item)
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
    kinds = list(map(_number_type, names))
    registers = list(map(_register_type, kinds, outputs))
    text = re.sub(r"\$\$|\$\{(\d+)\}", lambda m: f"${m[1] or ''}", asm_string)
    operands = []
    for number, (item, constraint) in enumerate(zip(operands_, inputs, strict=True), len(names)):
        if constraint.isdigit():  # it shares the register of that result
            text = re.sub(rf"\${number}\b", f"${constraint}", text)
            text = move(registers[int(constraint)].width, int(constraint), number) + text
            constraint = outputs[int(constraint)]
        operands.append(_operand(item, constraint))
    is_pure = not has_side_effects and bool(names) and "~{memory}" not in words
    results = apply_ptx(text, registers, operands, is_pure)
    values = tuple(
        bitcast(name, kind(x)) for name, kind, x in zip(names, kinds, results, strict=True)
    )
    return values if isinstance(res, tuple) else values[0] if values else None


def _signless(name: str | None) -> str:
    return str(name).removeprefix("u")


@api
def extractvalue(res: str, container: tuple[Value, ...], position: Sequence[int]) -> Any:
    (index,) = position
    member = container[index]
    if not is_vector(member) and _signless(member.type.element) != _signless(res):
        raise DSLRuntimeError(f"member {index} is {member.type}, not {res}")
    return bitcast(res, member)


@api
def bitcast(res: str | VectorType, arg: Any) -> Any:
    if not isinstance(res, VectorType) and not is_vector(arg):
        number, kind = as_numeric(arg), numeric_type(res)
        return (number if type(number) is kind else number.bitcast(kind)).ir_value()
    source = TensorSSA(arg) if is_vector(arg) else full(1, arg, type(as_numeric(arg)))
    if isinstance(res, VectorType):
        return source.bitcast(numeric_type(res.element_type)).reshape(res.size).value
    return source.bitcast(numeric_type(res)).reshape(1)[0].ir_value()


@api
def mlir_zero(res: str | VectorType) -> Any:
    if isinstance(res, VectorType):
        return full(res.size, 0, numeric_type(res.element_type)).value
    return numeric_type(res)(0).ir_value()


mlir_undef = mlir_poison = mlir_zero


@api
def intr_ctlz(in_: Any, is_zero_poison: bool) -> Any:
    return apply("leading_zeros", as_numeric(in_).ir_value()).ir_value()


@api
def ptrtoint(res: str, arg: Pointer) -> Any:
    return numeric_type(res)(arg.toint()).ir_value()


@api
def inttoptr(res: AddressSpace, arg: Any) -> Any:
    return make_ptr(Int8, as_numeric(arg), res)


@api
def addrspacecast(res: AddressSpace, arg: Pointer) -> Any:
    """Between generic and global pointers, whose addresses are the same."""
    if res == arg.memspace:
        return arg
    if {res, arg.memspace} != {AddressSpace.generic, AddressSpace.gmem}:
        unsupported(f"addrspacecast from {arg.memspace} to {res}")
    return make_ptr(arg.dtype, arg, res, assumed_align=arg.alignment)
