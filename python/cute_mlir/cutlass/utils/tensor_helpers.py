"""Arguments of FP8, which DLPack's producers keep as bytes."""

from typing import Any

from ...tracing.numeric import Float8E4M3FN, Float8E5M2, Numeric
from ..runtime import Tensor, from_dlpack
from ..testing import convert


def is_fp8_dtype(dtype: type[Numeric]) -> bool:
    return dtype in (Float8E4M3FN, Float8E5M2)


def create_cute_tensor_for_fp8(
    storage_tensor: Any,
    dtype: type[Numeric],
    leading_dim: int,
    source_f32_tensor: Any = None,
    assumed_align: int = 16,
) -> Tensor:
    """A tensor of any type with a dynamic layout. One of FP8 is filled from the source."""
    tensor = from_dlpack(storage_tensor, assumed_align)
    tensor.element_type = dtype
    if is_fp8_dtype(dtype) and source_f32_tensor is not None:
        convert(from_dlpack(source_f32_tensor), tensor)
    return tensor.mark_layout_dynamic(leading_dim)
