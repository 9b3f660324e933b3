"""TensorSSA: the elements of a tensor as one value, which never changes.

It is a compact fragment that nothing writes to again.
"""

import enum
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ...tracing import (
    DSLRuntimeError,
    Numeric,
    Value,
    Wrapper,
    apply,
    apply_raw,
    numeric_type,
    promote,
    unwrap,
)
from ...tracing.arithmetic import select
from ...tracing.numeric import Boolean, Float32, Float64, Int32
from .._support import api
from .tuples import append, as_coord, has_underscore, size


class ReductionOp(enum.Enum):
    ADD = "add"
    MUL = "mul"
    MAX = "max"
    MIN = "min"
    AND = "and"
    OR = "or"
    XOR = "xor"


class TensorSSA(Wrapper):
    by_value = True
    __array_ufunc__ = None

    def __init__(self, value: Any, shape: Any = None, dtype: type[Numeric] | None = None) -> None:
        """Takes the elements of another, in their order."""
        if not is_vector(value):
            raise DSLRuntimeError(f"a TensorSSA is made from another, not from {value!r}")
        super().__init__(unwrap(value))
        if dtype and dtype.is_integer and self.dtype.is_integer and dtype.width == self.dtype.width:
            self.value = self.to(dtype).value  # MLIR's integers have no sign
        if dtype not in (None, self.dtype):
            raise DSLRuntimeError(f"these elements are {self.dtype}, not {dtype}")
        if shape is not None:
            self.value = self.reshape(shape).value

    @property
    def shape(self) -> Any:
        return apply("get_shape", self)

    @property
    def dtype(self) -> type[Numeric]:
        return numeric_type(self.type.part("iterator").element)

    element_type = dtype

    def __repr__(self) -> str:
        return f"vector<{size(self)}x{self.dtype.mlir_type}> o {self.shape}"

    def __bool__(self) -> bool:
        raise DSLRuntimeError("a TensorSSA has no truth value; cute.any_ and cute.all_ give one")

    @api
    def __getitem__(self, coord: Any) -> Any:
        if coord is None:
            return self
        if has_underscore(coord):
            return snapshot(apply_raw("slice", self, as_coord(coord)))
        return apply("load", self, as_coord(coord))

    def __iter__(self) -> Any:
        return (self[i] for i in range(size(self)))

    @classmethod
    @api
    def from_elements(cls, elements: Sequence[Any], dtype: type[Numeric]) -> "TensorSSA":
        fragment = apply_raw("make_fragment", len(elements), dtype)
        for i, element in enumerate(elements):
            apply("store", fragment, i, dtype(element).ir_value())
        return cls(fragment)

    @api
    def to_elements(self) -> tuple[Any, ...]:
        return tuple(self)

    def with_element(self, coord: Any, element: Any) -> "TensorSSA":
        changed = snapshot(self)
        apply("store", changed, as_coord(coord), self.dtype(element).ir_value())
        return changed

    @api
    def to(self, dtype: Any) -> Any:
        if dtype is Value:
            return self.value
        return self if dtype is self.dtype else TensorSSA(apply_raw("convert", self, dtype))

    @api
    def bitcast(self, dtype: type[Numeric]) -> "TensorSSA":
        """To a type of another width, the result has one mode."""
        if dtype.width == self.dtype.width:
            return TensorSSA(apply_raw("bitcast", self, dtype))
        row = apply_raw("make_layout", size(self), 1)
        flat = apply_raw("make_tensor", apply_raw("get_iterator", self), row)
        return TensorSSA(apply_raw("recast", flat, dtype))

    @api
    def reshape(self, shape: Any) -> "TensorSSA":
        if size(shape) != size(self):
            raise DSLRuntimeError(f"cannot reshape {self.shape} to {shape}: the sizes differ")
        return TensorSSA(apply_raw("make_tensor", apply_raw("get_iterator", self), shape))

    @api
    def broadcast_to(self, target_shape: Any) -> "TensorSSA":
        """Repeats the modes of size 1, and those that it lacks at the end."""
        if self.shape == target_shape:
            return self
        wanted = _sizes(target_shape)
        own = _sizes(self.shape, len(wanted))
        if len(own) > len(wanted) or any(n not in (1, m) for n, m in zip(own, wanted, strict=True)):
            raise DSLRuntimeError(f"cannot broadcast the shape {self.shape} to {target_shape}")
        if own == wanted:
            return self.reshape(target_shape)
        if size(self) == 1:
            return full(target_shape, self[0], self.dtype)
        profile = tuple(0 if n == 1 else None for n in own)
        kept = self.reshape(tuple(n for n in own if n > 1))
        return TensorSSA(apply_raw("broadcast", kept, target_shape, profile))

    @api
    def reduce(
        self, op: ReductionOp | str, init_val: Any = None, reduction_profile: Any = 0
    ) -> Any:
        """Combines the modes where the profile has no None, and then `init_val`."""
        if reduction_profile is None:
            return self
        name = ReductionOp(op).value
        result = apply_raw("reduce", self, name, reduction_profile)
        if init_val is not None:
            start = init_val.to(self.dtype) if is_vector(init_val) else self.dtype(init_val)
            result = apply_raw(name, result, start)
        return TensorSSA(result) if result.type.kind == "tensor" else self.dtype(result)

    def __pos__(self) -> "TensorSSA":
        return self

    def __neg__(self) -> "TensorSSA":
        return TensorSSA(apply_raw("neg", self))

    def __abs__(self) -> "TensorSSA":
        return TensorSSA(apply_raw("abs", self))

    def __invert__(self) -> Any:
        return elementwise("xor", self, self.dtype(-1), keeps_truth=True)


def is_vector(item: object) -> bool:
    """Whether it is a TensorSSA, or the value of one."""
    return isinstance(item, TensorSSA | Value) and item.type.kind == "tensor"


def snapshot(tensor: object) -> TensorSSA:
    fragment = apply_raw("make_fragment_like", tensor)
    apply("copy", tensor, fragment)
    return TensorSSA(fragment)


def _sizes(shape: Any, rank: int = 1) -> tuple[int, ...]:
    return tuple(map(size, append(shape if isinstance(shape, tuple) else (shape,), 1, rank)))


def _common_shape(operands: tuple[Any, ...]) -> Any:
    shapes = [x.shape for x in operands if isinstance(x, TensorSSA)]
    if all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    lists = [shape if isinstance(shape, tuple) else (shape,) for shape in shapes]
    rank = max(map(len, lists))
    columns = zip(*(append(modes, 1, rank) for modes in lists), strict=True)
    return tuple(max(column, key=size) for column in columns)


def common_type(*operands: Any) -> type[Numeric]:
    """The promotion of scalars, in which a TensorSSA counts as one of its elements."""
    first, *others = (x.dtype(0) if isinstance(x, TensorSSA) else x for x in operands)
    for other in others or [first]:
        first = promote(first, other)(0)
    return type(first)


def _conform(operands: tuple[Any, ...], kind: type[Numeric], shape: Any) -> list[Any]:
    return [
        x.to(kind).broadcast_to(shape) if isinstance(x, TensorSSA) else kind(x) for x in operands
    ]


def elementwise(
    name: str,
    *operands: Any,
    kind: type[Numeric] | None = None,
    keeps_truth: bool = False,
    **named: object,
) -> Any:
    """An op on numbers and TensorSSAs, which are first promoted and broadcast."""
    kind = kind or common_type(*operands)
    kind = Int32 if kind is Boolean and not keeps_truth else kind
    if not any(isinstance(x, TensorSSA) for x in operands):
        return apply(name, *(kind(x).ir_value() for x in operands), **named)  # type: ignore[arg-type]
    conformed = _conform(operands, kind, _common_shape(operands))
    value = apply_raw(name, *conformed, **named)  # type: ignore[arg-type]
    value.terms = (name, *conformed) if kind.is_float else ()
    return TensorSSA(value)


def _true_divide(a: Any, b: Any) -> Any:
    kind = common_type(a, b)
    real = Float64 if kind.width == 64 else Float32
    return elementwise("div", a, b, kind=real if kind.is_integer else kind)


def _one_by_one(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """An operator that takes several ops, as the numeric types define it."""

    def mapped(*operands: Any) -> Any:
        shape = _common_shape(operands)
        conformed = [x.broadcast_to(shape) if isinstance(x, TensorSSA) else x for x in operands]
        results = [
            function(*(x[i] if isinstance(x, TensorSSA) else x for x in conformed))
            for i in range(size(shape))
        ]
        return TensorSSA.from_elements(results, type(results[0])).reshape(shape)

    return mapped


def _define(name: str, rule: Callable[[Any, Any], Any], reflects: bool = True) -> None:
    def forward(a: TensorSSA, b: object) -> Any:
        return rule(a, b) if isinstance(b, TensorSSA | Numeric | int | float) else NotImplemented

    setattr(TensorSSA, f"__{name}__", forward)
    if reflects:
        setattr(TensorSSA, f"__r{name}__", lambda a, b: rule(b, a))


def _op(name: str, keeps_truth: bool = False) -> Callable[[Any, Any], Any]:
    return lambda a, b: elementwise(name, a, b, keeps_truth=keeps_truth)


def _comparison(name: str) -> Callable[[Any, Any], Any]:
    """A negative number stays less than an unsigned one."""
    whole, apart = _op(name, name in ("eq", "ne")), _one_by_one(getattr(operator, name))

    def compare(a: TensorSSA, b: Any) -> Any:
        is_mixed = not common_type(a, b).signed and any(common_type(x).signed for x in (a, b))
        return (apart if is_mixed else whole)(a, b)

    return compare


def _shift(name: str, op: str) -> Callable[[Any, Any], Any]:
    """The op takes only counts below the width."""
    whole, apart = _op(op), _one_by_one(getattr(operator, name))

    def shift(a: Any, b: Any) -> Any:
        return (whole if type(b) is int and b < common_type(a, b).width else apart)(a, b)

    return shift


for _name in ("add", "sub", "mul"):
    _define(_name, _op(_name))
for _name in ("and", "or", "xor"):
    _define(_name, _op(_name, keeps_truth=True))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _define(_name, _comparison(_name), reflects=False)
for _name in ("floordiv", "mod", "pow"):
    _define(_name, _one_by_one(getattr(operator, _name)))
_define("lshift", _shift("lshift", "shl"))
_define("rshift", _shift("rshift", "shr"))
_define("truediv", _true_divide)


@api
def full(shape: Any, fill_value: Any, dtype: type[Numeric]) -> TensorSSA:
    return TensorSSA(apply_raw("broadcast", dtype(fill_value).ir_value(), shape))


@api
def full_like(a: Any, fill_value: Any, dtype: type[Numeric] | None = None) -> Any:
    if isinstance(a, Numeric):
        return (dtype or type(a))(fill_value)
    return full(a.shape, fill_value, dtype or a.element_type)


@api
def zeros_like(a: Any, dtype: type[Numeric] | None = None) -> Any:
    return full_like(a, 0, dtype)


@api
def ones_like(a: Any, dtype: type[Numeric] | None = None) -> Any:
    return full_like(a, 1, dtype)


empty_like = zeros_like


@api
def where(cond: Any, x: Any, y: Any) -> Any:
    if not any(isinstance(operand, TensorSSA) for operand in (cond, x, y)):
        return select(cond, x, y)
    shape = _common_shape((cond, x, y))
    truth = cond if isinstance(cond, TensorSSA) else full(shape, cond, Boolean)
    choices = _conform((x, y), common_type(x, y), shape)
    return TensorSSA(apply_raw("where", *_conform((truth,), Boolean, shape), *choices))


@api
def any_(x: TensorSSA) -> Any:
    return apply("reduce", x.to(Boolean), "or")


@api
def all_(x: TensorSSA) -> Any:
    return apply("reduce", x.to(Boolean), "and")
