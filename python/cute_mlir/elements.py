"""Element types, typed numbers and memory spaces."""

import enum
import operator
import sys
from dataclasses import dataclass
from typing import Any, Self

from . import _native


class AddressSpace(enum.IntEnum):
    """Where memory is. `generic` is the CPU's, and `gmem` a GPU's."""

    generic = 0
    gmem = 1
    smem = 2
    rmem = 3
    tmem = 4

    def __str__(self) -> str:
        return self.name


class Scalar(_native.Value):
    """A run-time number of a stated type, such as `Int32(5)`, or else a constant."""

    __slots__ = ("dtype", "value")
    dtype: "ElementType | None"
    value: float

    @classmethod
    def create(cls, value: float, dtype: "ElementType | None") -> Self:
        scalar = cls._number(value, dtype.mlir_type if dtype else None)
        scalar.dtype, scalar.value = dtype, value
        return scalar

    def __repr__(self) -> str:
        return f"{self.dtype or 'Constexpr'}({self.value})"


@dataclass(frozen=True, repr=False, eq=False)
class ElementType:
    """A type of numbers. Calling it makes a Scalar.

    It equals each spelling that `element_type` takes for it, but does not hash like them.
    """

    name: str
    mlir_type: str
    width: int
    common_name: str  # in NumPy, ml_dtypes and torch

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        try:
            return self.mlir_type == element_type(other).mlir_type
        except (TypeError, ValueError):
            return NotImplemented

    def __hash__(self) -> int:
        return hash(self.mlir_type)

    def __call__(self, value: Any) -> Scalar:
        number = float(value) if "float" in self.common_name else self._integer(value)
        return Scalar.create(number, self)

    def _integer(self, value: Any) -> int:
        least = -(2 ** (self.width - 1)) if self.common_name.startswith("int") else 0
        if hasattr(value, "__index__") and least <= operator.index(value) < least + 2**self.width:
            return operator.index(value)
        raise ValueError(f"{value!r} is no {self}")


Boolean = ElementType("Boolean", "i1", 1, "bool")
Int4 = ElementType("Int4", "i4", 4, "int4")
Int8 = ElementType("Int8", "i8", 8, "int8")
Int16 = ElementType("Int16", "i16", 16, "int16")
Int32 = ElementType("Int32", "i32", 32, "int32")
Int64 = ElementType("Int64", "i64", 64, "int64")
Uint4 = ElementType("Uint4", "ui4", 4, "uint4")
Uint8 = ElementType("Uint8", "ui8", 8, "uint8")
Uint16 = ElementType("Uint16", "ui16", 16, "uint16")
Uint32 = ElementType("Uint32", "ui32", 32, "uint32")
Uint64 = ElementType("Uint64", "ui64", 64, "uint64")
Float4E2M1FN = ElementType("Float4E2M1FN", "f4E2M1FN", 4, "float4_e2m1fn")
Float8E4M3FN = ElementType("Float8E4M3FN", "f8E4M3FN", 8, "float8_e4m3fn")
Float8E5M2 = ElementType("Float8E5M2", "f8E5M2", 8, "float8_e5m2")
Float8E8M0FNU = ElementType("Float8E8M0FNU", "f8E8M0FNU", 8, "float8_e8m0fnu")
Float16 = ElementType("Float16", "f16", 16, "float16")
BFloat16 = ElementType("BFloat16", "bf16", 16, "bfloat16")
Float32 = ElementType("Float32", "f32", 32, "float32")
Float64 = ElementType("Float64", "f64", 64, "float64")

_BY_NAME = {
    name: known
    for known in list(globals().values())
    if isinstance(known, ElementType)
    for name in (known.mlir_type, known.common_name)
} | {"float4_e2m1fn_x2": Float4E2M1FN}


def element_type(dtype: Any) -> ElementType:
    """Takes one of ours, NumPy's or torch's, or a name."""
    if isinstance(dtype, ElementType):
        return dtype
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(dtype, type) and issubclass(dtype, numpy.generic):
        dtype = numpy.dtype(dtype)
    name = getattr(dtype, "mlir_type", dtype) if isinstance(dtype, type) else dtype
    found = _BY_NAME.get(str(name).removeprefix("torch."))
    if not found:
        raise ValueError(f"{dtype!r} is no element type that kernels can use")
    return found


def address_space(space: AddressSpace | str) -> AddressSpace:
    if isinstance(space, str) and space in AddressSpace.__members__:
        return AddressSpace[space]
    return AddressSpace(space)  # type: ignore[arg-type]
