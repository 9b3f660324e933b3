"""Weights of 4 bits."""

import operator
import sys
from dataclasses import dataclass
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


def _on_host(name: str, tensor: Any, kind: str, dtype: str) -> Any:
    """As an array of that type, if its own is of that kind."""
    if len(getattr(tensor, "shape", ())) != 2:
        raise ValueError(f"'{name}' must be a tensor of 2 modes")
    own = type_of(name, tensor.dtype).common_name
    if kind not in own:
        raise ValueError(f"'{name}' must hold {kind} numbers, not {own}")
    if kind == "int":  # so that no large zero wraps to a valid one
        tensor = _converted(tensor, "int64").clip(-(2**31), 2**31 - 1)
    return _converted(tensor, dtype)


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
        _on_host("codes", codes, "uint8", "uint8"),
        _on_host("scales", scales, "float", "float32"),
        _on_host("zeros", zeros, "int", "int32"),
    )
    k, n = codes.shape
    data = new_like("codes", given[0], _native.int4_shape(k, n, group), "int32")
    _native.int4_pack((*given, data), group)
    data = data.to(codes.device) if hasattr(codes, "detach") else data
    return Int4Weights(data, (k, n), group, FORMAT_VERSION)
