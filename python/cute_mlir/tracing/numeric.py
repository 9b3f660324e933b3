"""The numeric types and their conversions.

A number holds a Python constant or a run-time value. Constants fold as the hardware would compute.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NoReturn, Self

from .errors import DSLRuntimeError, current_expression
from .operations import apply_raw, register, wrap
from .trace import is_tracing, refusal
from .values import Value

_by_mlir_name: dict[str, "type[Numeric]"] = {}


class NumericMeta(type):
    width: int
    signed: bool
    is_integer: bool
    is_float: bool

    def __repr__(cls) -> str:
        return cls.__name__

    @property
    def bytes(cls) -> int:
        return (cls.width + 7) // 8

    @property
    def zero(cls) -> float:
        return 0.0 if cls.is_float else 0

    def is_same_kind(cls, other: "NumericMeta") -> bool:
        """Whether both are integers, or both floats."""
        return (cls.is_integer, cls.is_float) == (other.is_integer, other.is_float)

    @property
    def numpy_dtype(cls) -> Any:
        """None where NumPy has none."""
        import numpy

        return getattr(numpy, "bool_" if cls.width == 1 else cls.__name__.lower(), None)


def numeric_type(mlir_name: str | None) -> "type[Numeric]":
    return _by_mlir_name[mlir_name or ""]


class Numeric(metaclass=NumericMeta):
    """A number of a stated type. Calling a type converts to it."""

    __slots__ = ("value",)
    __array_ufunc__ = None  # NumPy's scalars leave operators to this class
    value: Any  # an int, a float, a bool or a Value, which for Int32 and Int64 may be a leaf

    mlir_type: ClassVar[str]
    width: ClassVar[int]
    signed: ClassVar[bool] = True
    is_integer: ClassVar[bool] = False
    is_float: ClassVar[bool] = False

    def __init_subclass__(cls, mlir: str = "", width: int = 0) -> None:
        if mlir:
            cls.mlir_type, cls.width = mlir, width
            _by_mlir_name.setdefault(mlir, cls)

    def __init__(self, x: Any, *, loc: object = None, ip: object = None) -> None:
        cls = type(self)
        if isinstance(x, Value) and x.type.is_static:
            x = wrap(x)
        if isinstance(x, Numeric):
            x = x.value
        if isinstance(x, Value):
            self.value = x if _element_of(x) == cls.mlir_type else _convert(x, cls)
        elif isinstance(x, int | float):
            self.value = cls._fit(x)
        elif not isinstance(x, str) and hasattr(x, "item"):
            self.value = cls._fit(x.item())
        else:
            raise DSLRuntimeError(f"a {type(x).__name__} cannot be converted to {cls}")

    @classmethod
    def _fit(cls, number: float) -> float:
        """What the op convert makes of a constant."""
        raise DSLRuntimeError(f"{cls} is abstract; name a type such as Int32 or Float32")

    @classmethod
    def _of(cls, value: object) -> Self:
        number = object.__new__(cls)
        number.value = value
        return number

    @property
    def dtype(self) -> type[Self]:
        return type(self)

    @property
    def is_constant(self) -> bool:
        return self.value.__class__ is not Value

    def to(self, dtype: Any, *, loc: object = None, ip: object = None) -> Any:
        if dtype is Value:
            return self.ir_value()
        return dtype(self)

    def bitcast(self, dtype: "type[Numeric]", *, loc: object = None, ip: object = None) -> Any:
        return dtype._of(apply_raw("bitcast", self.ir_value(), dtype))

    # ---- As a value of the builder

    def __cute_operand__(self) -> object:
        return self.ir_value() if self.is_constant and is_tracing() else self.value

    def ir_value(self, *, loc: object = None, ip: object = None) -> Value:
        """Always a scalar."""
        if not self.is_constant and self.value.type.kind == "scalar":
            return self.value  # type: ignore[no-any-return]
        is_huge = self.is_constant and self.is_integer and self.value >= 2**63
        scalar = apply_raw("convert", self.value - 2**64 if is_huge else self.value, type(self))
        scalar.constant = self if self.is_constant else None
        return scalar

    def __extract_mlir_values__(self) -> list[Any]:
        return [self.__cute_operand__() if is_tracing() else self]

    def __new_from_mlir_values__(self, values: Sequence[object]) -> Self:
        return type(self)(values[0])

    def __c_pointers__(self) -> list[object]:
        return [self]

    def __get_mlir_types__(self) -> list[str]:
        return [self.mlir_type]

    # ---- As a Python number

    def _constant(self, use: str, advice: str = "") -> Any:
        if self.is_constant:
            return self.value
        where = f"in '{text}', " if (text := current_expression()) else ""
        raise refusal(f"{where}a run-time {type(self)} cannot {use}{advice}")

    def __bool__(self) -> bool:
        advice = "; the statements of a function that @cute.jit or @cute.kernel decorates can"
        return bool(self._constant("decide Python's own control flow", advice))

    def __int__(self) -> int:
        return int(self._constant("become a Python int", "; Int32(x) converts it at run time"))

    def __float__(self) -> float:
        advice = "; Float32(x) converts it, and cute.math computes with it"
        return float(self._constant("become a Python float", advice))

    def __hash__(self) -> int:
        return hash(self._constant("be hashed, as the key of a dict or the member of a set is"))

    def __str__(self) -> str:
        if self.is_constant:
            return "?" if is_tracing() else str(self.value)
        return "?" if self.value.type.kind == "scalar" else str(self.value.type.literal)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec and self.is_constant else str(self)

    def __repr__(self) -> str:
        return f"{type(self)}({self.value})" if self.is_constant else str(self)

    # ---- Operators. arithmetic.py adds those with two operands.

    def __pos__(self) -> "Numeric":
        return self

    def __neg__(self) -> "Numeric":
        return _unary(self, "neg", operator.neg) if self.is_float else type(self)(0) - self

    def __abs__(self) -> "Numeric":
        return _unary(self, "abs", abs)

    def _whole(self, op: str, fold: Callable[[Any], int]) -> Any:
        if self.is_constant or self.is_integer:
            return fold(self.value) if self.is_constant else self
        return (Int64 if self.width == 64 else Int32)(apply_raw(op, self))

    def __round__(self) -> Any:
        return self._whole("round", round)

    def __floor__(self) -> Any:
        return self._whole("floor", math.floor)

    def __ceil__(self) -> Any:
        return self._whole("ceil", math.ceil)

    def __trunc__(self) -> Any:
        return self._whole("trunc", math.trunc)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    __add__: Callable[[Any, Any], Any]
    __sub__: Callable[[Any, Any], Any]
    __mul__: Callable[[Any, Any], Any]
    __truediv__: Callable[[Any, Any], Any]
    __floordiv__: Callable[[Any, Any], Any]
    __mod__: Callable[[Any, Any], Any]
    __and__: Callable[[Any, Any], Any]
    __or__: Callable[[Any, Any], Any]
    __xor__: Callable[[Any, Any], Any]
    __lshift__: Callable[[Any, Any], Any]
    __rshift__: Callable[[Any, Any], Any]
    __radd__: Callable[[Any, Any], Any]
    __rsub__: Callable[[Any, Any], Any]
    __rmul__: Callable[[Any, Any], Any]
    __eq__: Callable[[Any, Any], Any]
    __ne__: Callable[[Any, Any], Any]
    __lt__: Callable[[Any, Any], Any]
    __le__: Callable[[Any, Any], Any]
    __gt__: Callable[[Any, Any], Any]
    __ge__: Callable[[Any, Any], Any]


class Integer(Numeric):
    __slots__ = ()
    is_integer = True
    min: ClassVar[int]
    max: ClassVar[int]

    def __init_subclass__(cls, mlir: str = "", width: int = 0) -> None:
        super().__init_subclass__(mlir, width)
        if mlir:
            cls.signed = mlir[0] == "i" and width > 1
            cls.min = -(2 ** (width - 1)) if cls.signed else 0
            cls.max = cls.min + 2**width - 1

    @classmethod
    def _fit(cls, number: float) -> int:
        if isinstance(number, float):
            return 0 if math.isnan(number) else int(max(cls.min, min(cls.max, number)))
        return (number - cls.min) % (1 << cls.width) + cls.min

    def __index__(self) -> int:
        use = "index a list or a tuple, or count for Python"
        return int(self._constant(use, "; a register tensor can be indexed at run time"))

    def __invert__(self) -> "Numeric":
        cls = type(self)
        return self ^ cls(-1)  # type: ignore[no-any-return]

    @property
    def divisibility(self) -> int:
        """The largest number that is known to divide it."""
        if self.is_constant:
            return abs(int(self.value))
        return int(self.value.type.integer) if self.value.type.is_leaf else 1


class Float(Numeric):
    __slots__ = ()
    is_float = True
    inf: ClassVar[float] = math.inf
    nan: ClassVar[float] = math.nan
    mantissa_width: ClassVar[int]
    exponent_width: ClassVar[int]
    largest: ClassVar[float]

    def __init_subclass__(
        cls, mlir: str = "", bits: tuple[int, int] = (0, 0), largest: float = 0, signed: bool = True
    ) -> None:
        """`bits` are those of the exponent and the mantissa. With `largest`, it saturates."""
        super().__init_subclass__(mlir, signed + sum(bits))
        if mlir:
            cls.exponent_width, cls.mantissa_width = bits
            cls.largest = largest or math.ldexp(2 - 2.0 ** -bits[1], 2 ** (bits[0] - 1) - 1)

    @classmethod
    def _fit(cls, number: float) -> float:
        saturates = cls.width <= 8
        if cls.width == 64 or number == 0:
            return float(number)
        if math.isnan(number):
            return cls.largest if cls.width == 4 else number
        size = min(abs(number), 2 * cls.largest)
        exponent = max(math.frexp(size)[1] - 1, 2 - 2 ** (cls.exponent_width - 1))
        shift = exponent - cls.mantissa_width
        if isinstance(size, int) and shift > 0:  # round once, not first to a double
            size = (size + (1 << (shift - 1)) - 1 + (size >> shift & 1)) >> shift << shift
        size = math.ldexp(round(math.ldexp(size, -shift)), shift)
        if size > cls.largest:
            size = cls.largest if saturates else math.inf
        return math.copysign(size, number)

    def __index__(self) -> NoReturn:
        raise TypeError(f"a {type(self)} is no integer")


class Boolean(Integer, mlir="i1", width=1):
    __slots__ = ()

    @classmethod
    def _fit(cls, number: float) -> bool:
        return bool(number)


class Int4(Integer, mlir="i4", width=4):
    __slots__ = ()


class Int8(Integer, mlir="i8", width=8):
    __slots__ = ()


class Int16(Integer, mlir="i16", width=16):
    __slots__ = ()


class Int32(Integer, mlir="i32", width=32):
    __slots__ = ()


class Int64(Integer, mlir="i64", width=64):
    __slots__ = ()


class Uint4(Integer, mlir="ui4", width=4):
    __slots__ = ()


class Uint8(Integer, mlir="ui8", width=8):
    __slots__ = ()


class Uint16(Integer, mlir="ui16", width=16):
    __slots__ = ()


class Uint32(Integer, mlir="ui32", width=32):
    __slots__ = ()


class Uint64(Integer, mlir="ui64", width=64):
    __slots__ = ()


class Float4E2M1FN(Float, mlir="f4E2M1FN", bits=(2, 1), largest=6):
    __slots__ = ()


class Float8E4M3FN(Float, mlir="f8E4M3FN", bits=(4, 3), largest=448):
    __slots__ = ()


class Float8E5M2(Float, mlir="f8E5M2", bits=(5, 2)):
    __slots__ = ()


class Float8E8M0FNU(Float, mlir="f8E8M0FNU", bits=(8, 0), largest=2.0**127, signed=False):
    """A block's scale: a power of two, to which a magnitude is rounded up."""

    __slots__ = ()

    @classmethod
    def _fit(cls, number: float) -> float:
        fraction, exponent = math.frexp(min(max(abs(number), 1 / cls.largest), cls.largest))
        return number if math.isnan(number) else math.ldexp(1, exponent - (fraction == 0.5))


class Float16(Float, mlir="f16", bits=(5, 10)):
    __slots__ = ()


class BFloat16(Float, mlir="bf16", bits=(8, 7)):
    __slots__ = ()


class Float32(Float, mlir="f32", bits=(8, 23)):
    __slots__ = ()


class Float64(Float, mlir="f64", bits=(11, 52)):
    __slots__ = ()


def _element_of(value: Value) -> str | None:
    type = value.type
    if type.kind == "scalar":
        return type.element
    if type.is_leaf and type.kind == "int_tuple":
        return f"i{type.width}"
    raise DSLRuntimeError(f"expected a number, but got {type}")


def _convert(value: Value, kind: type[Numeric]) -> Value:
    """A leaf that only widens keeps its divisor."""
    if value.type.is_leaf and kind is Int64:
        return apply_raw("cast", value, type=f'int_tuple<"?{{i64 div={value.type.integer}}}">')
    return apply_raw("convert", value, kind)


@register("scalar", "leaf")
def _wrap_number(value: Value) -> Numeric:
    return numeric_type(_element_of(value))._of(value)


register("type")(lambda value: numeric_type(value.type.element))


def type_of_literal(number: float) -> type[Numeric]:
    """bool is Boolean, float is Float32, and int is Int32 unless that is too narrow."""
    if isinstance(number, bool):
        return Boolean
    if isinstance(number, float):
        return Float32
    for kind in (Int32, Int64, Uint64):
        if kind.min <= number <= kind.max:
            return kind
    raise DSLRuntimeError(f"{number} does not fit 64 bits")


def as_numeric(number: Any) -> Numeric:
    if isinstance(number, Numeric):
        return number
    if isinstance(number, Value):
        return as_numeric(wrap(number) if number.constant is None else number.constant)
    if not isinstance(number, int | float):
        raise DSLRuntimeError(f"expected a number, but got a {type(number).__name__}")
    return type_of_literal(number)(number)


def _unary(x: Numeric, op: str, fold: Callable[[Any], Any]) -> Numeric:
    cls = Int32 if isinstance(x, Boolean) else type(x)
    return cls(fold(x.value)) if x.is_constant else cls._of(apply_raw(op, cls(x).ir_value()))
