"""Weights of 4 bits."""

import operator
import sys
from dataclasses import dataclass, replace
from typing import Any

from .. import _native
from .outputs import new_like, type_of

FORMAT_VERSION = 1  # CUTE_INT4_VERSION


@dataclass(frozen=True, eq=False)
class Int4Weights:
    """What `pack_int4` made of a (K,N) matrix. To store it, keep all four fields."""

    data: Any
    shape: tuple[int, int]
    group: int
    version: int

    def to(self, device: Any) -> "Int4Weights":
        """On another device. Only torch's `data` can move."""
        if not hasattr(self.data, "to"):
            kind = type(self.data).__name__
            raise ValueError(f"only weights that torch holds can move, but 'data' is a {kind}")
        return replace(self, data=self.data.to(device=device))


def _on_host(name: str, tensor: Any, dtype: str, only: bool = False) -> Any:
    """As an array of that type, which with `only` must be its own."""
    if len(getattr(tensor, "shape", ())) != 2:
        raise ValueError(f"'{name}' must be a tensor of 2 modes")
    own = type_of(name, tensor.dtype).common_name
    if only and own != dtype:
        raise ValueError(f"'{name}' must hold {dtype} numbers, not {own}")
    return _converted(tensor, dtype)


def _whole_numbers(name: str, tensor: Any) -> Any:
    """In int32. No large one wraps to a small one."""
    numbers = _on_host(name, tensor, "float64")
    if not (numbers == numbers.round()).all():
        raise ValueError(f"'{name}' must hold integers, but some have a fraction")
    return _converted(numbers.clip(-(2**31), 2**31 - 1), "int32")


def _converted(tensor: Any, dtype: str) -> Any:
    if hasattr(tensor, "detach"):
        return tensor.detach().to("cpu", getattr(sys.modules["torch"], dtype))
    return tensor.astype(dtype, copy=False)


def pack_int4(codes: Any, scales: Any, zeros: Any, group: int = 128) -> Int4Weights:
    """Packs the weights (codes - zeros) * scales, for `gemm_int4`, on the device of `codes`.

    `codes` is (K,N), of uint8 from 0 to 15. `scales` and the integer `zeros` are (K/group,N).
    """
    group = operator.index(group)
    given = (
        _on_host("codes", codes, "uint8", only=True),
        _on_host("scales", scales, "float32"),
        _whole_numbers("zeros", zeros),
    )
    k, n = codes.shape
    data = new_like("codes", given[0], _native.int4_shape(k, n, group), "int32")
    _native.int4_pack((*given, data), group)
    data = data.to(codes.device) if hasattr(codes, "detach") else data
    return Int4Weights(data, (k, n), group, FORMAT_VERSION)
