"""The element types, and their arithmetic in NumPy. Floats are held as float64."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class Element:
    name: str
    bits: int
    dtype: type
    is_float: bool = False

    @property
    def computes(self):
        return self.bits >= (16 if self.is_float else 8)

    def random(self, rng, shape):
        if self.is_float:
            return self.convert(rng.normal(size=shape) * 4.0 ** rng.integers(-1, 4))
        bits = rng.integers(-(2**63), 2**63, shape)
        return self.convert(bits >> rng.choice([0, 40, 56]))

    def convert(self, values):
        """As cute.convert, for finite numbers. A long double holds each of them exactly."""
        if self.is_float:
            about, exact = ml_dtypes.finfo(self.dtype), values.astype(np.longdouble)
            exponent = np.maximum(np.frexp(exact)[1] - 1, about.minexp)
            unit = np.ldexp(np.longdouble(1), exponent - about.nmant)
            rounded = (np.rint(exact / unit) * unit).astype(np.float64)
            largest = float(about.max)
            if self.computes:
                return np.where(abs(rounded) > largest, np.inf, rounded)
            return np.clip(rounded, -largest, largest)
        about = ml_dtypes.iinfo(self.dtype)
        if values.dtype.kind == "f":
            limits = np.longdouble(about.min), np.longdouble(about.max)
            values = np.clip(np.trunc(values.astype(np.longdouble)), *limits)
        if self.bits == 4:
            return ((values.astype(np.int64) - about.min) % 16 + about.min).astype(np.int8)
        return values.astype(self.dtype)

    def encode(self, values):
        """The bits of each, as an unsigned integer."""
        if self.is_float:
            values = values.astype(self.dtype)
        bits = np.ascontiguousarray(values).view(f"u{values.itemsize}")
        return bits & 15 if self.bits == 4 else bits


ELEMENTS = [
    Element("i4", 4, ml_dtypes.int4),
    Element("ui4", 4, ml_dtypes.uint4),
    *(Element(f"i{bits}", bits, np.dtype(f"i{bits // 8}").type) for bits in (8, 16, 32, 64)),
    *(Element(f"ui{bits}", bits, np.dtype(f"u{bits // 8}").type) for bits in (8, 16, 32, 64)),
    Element("f4E2M1FN", 4, ml_dtypes.float4_e2m1fn, True),
    Element("f8E4M3FN", 8, ml_dtypes.float8_e4m3fn, True),
    Element("f8E5M2", 8, ml_dtypes.float8_e5m2, True),
    Element("f16", 16, np.float16, True),
    Element("bf16", 16, ml_dtypes.bfloat16, True),
    Element("f32", 32, np.float32, True),
    Element("f64", 64, np.float64, True),
]
NAMED = {element.name: element for element in ELEMENTS}

# Text, and meaning. The float64 result of narrower floats rounds as the exact one would.
OPERATIONS = {
    "{a} + {b}": lambda a, b: a + b,
    "{a} - {b}": lambda a, b: a - b,
    "{a} * {b}": lambda a, b: a * b,
    "where(lt({a}, {b}), {a}, {b})": lambda a, b: np.where(a < b, a, b),
    "where(ge({a}, 3), {b}, {a})": lambda a, b: np.where(a >= 3, b, a),
}
FLOAT_OPERATIONS = OPERATIONS | {"neg({a})": lambda a, b: -a, "abs({a})": lambda a, b: abs(a)}
INTEGER_OPERATIONS = OPERATIONS | {
    "xor({a}, {b})": np.bitwise_xor,
    "min({a}, {b})": np.minimum,
    "max({a}, {b})": np.maximum,
    "shr({a}, 3)": lambda a, b: a >> 3,
    "shl({a}, and({b}, 7))": lambda a, b: a << (b & 7),
    "rem({a}, 7)": lambda a, b: np.fmod(a, 7),
    "{a} / 12": lambda a, b: (a - np.fmod(a, 12)) // 12,
}
