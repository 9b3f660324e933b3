"""Makes the output of a GEMM that was given none."""

import importlib
import sys
from typing import Any

from ..elements import ElementType, element_type


def type_of(name: str, dtype: Any) -> ElementType:
    """As `element_type`, with the argument's name in its error."""
    try:
        return element_type(dtype)
    except ValueError as error:
        raise ValueError(f"'{name}': {error}") from None


def new_output(a: Any, b: Any, dtype: Any) -> Any:
    """An array for a @ b, of a's kind. FP8 gives bf16 by default, and integers of 8 bits i32."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    is_torch = torch and isinstance(a, torch.Tensor)
    if not is_torch and not (numpy and isinstance(a, numpy.ndarray)):
        raise ValueError(f"cannot make an array like 'a', a {type(a).__name__}; give one as 'out'")
    for name, x in ("a", a), ("b", b):
        if len(getattr(x, "shape", ())) not in (2, 3):
            raise ValueError(f"'{name}' must be a tensor of 2 or 3 modes")
    batches = [x.shape[0] for x in (a, b) if len(x.shape) == 3]
    if len(batches) == 2 and batches[0] != batches[1] and 1 not in batches:
        raise ValueError(f"L is {batches[0]} in 'a', but {batches[1]} in 'b'")
    batch = [next((count for count in batches if count != 1), 1)] if batches else []
    shape = (*batch, a.shape[-2], b.shape[-1])
    if dtype is None:
        name = _output_type(type_of("a", a.dtype))
    else:
        name = type_of("out_dtype", dtype).common_name
    if is_torch:
        return a.new_empty(shape, dtype=getattr(torch, name))
    return sys.modules["numpy"].empty(shape, _numpy_type(name))


def _output_type(inputs: ElementType) -> str:
    if inputs.width > 8:
        return inputs.common_name
    return "bfloat16" if "float" in inputs.common_name else "int32"


def _numpy_type(name: str) -> Any:
    if hasattr(sys.modules["numpy"], name) or name == "bool":
        return name
    try:
        return getattr(importlib.import_module("ml_dtypes"), name)
    except ImportError:
        raise ValueError(f"'out_dtype' is {name}, for which NumPy needs ml_dtypes") from None
