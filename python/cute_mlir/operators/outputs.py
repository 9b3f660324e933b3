"""Makes the outputs of an operator that was given none."""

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


def element_type_of(name: str, tensor: Any) -> ElementType:
    """Of an array, or of a Tensor of ours."""
    dtype = getattr(tensor, "dtype", getattr(tensor, "element_type", None))
    if dtype is None:
        raise ValueError(f"'{name}' must be a tensor")
    return type_of(name, dtype)


def new_output(a: Any, b: Any, dtype: Any) -> Any:
    """An array for a @ b, of a's kind. FP8 gives bf16 by default, and integers of 8 bits i32."""
    _is_torch("a", a)
    for name, x in ("a", a), ("b", b):
        if len(getattr(x, "shape", ())) not in (2, 3):
            raise ValueError(f"'{name}' must be a tensor of 2 or 3 modes")
    batches = [x.shape[0] for x in (a, b) if len(x.shape) == 3]
    if len(batches) == 2 and batches[0] != batches[1] and 1 not in batches:
        raise ValueError(f"L is {batches[0]} in 'a', but {batches[1]} in 'b'")
    batch = [next((count for count in batches if count != 1), 1)] if batches else []
    return _new_product(a, (*batch, a.shape[-2], b.shape[-1]), dtype)


def new_grouped_output(a: Any, b: Any, ends: Any, dtype: Any) -> Any:
    """The same for a grouped GEMM."""
    _is_torch("a", a)
    for name, x, ranks in ("a", a, [2]), ("b", b, [2, 3]), ("ends", ends, [1]):
        if len(getattr(x, "shape", ())) not in ranks:
            raise ValueError(f"'{name}' must be a tensor of rank {' or '.join(map(str, ranks))}")
    groups = ends.shape if len(b.shape) == 2 else ()
    return _new_product(a, (*groups, a.shape[0], b.shape[-1]), dtype)


def _new_product(a: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    if dtype is None:
        name = _output_type(type_of("a", a.dtype))
    else:
        name = type_of("out_dtype", dtype).common_name
    return new_like("a", a, shape, name)


def new_like(
    name: str, like: Any, shape: tuple[int, ...] | None = None, dtype: str | None = None
) -> Any:
    """A compact array of the kind of `like`, and by default of its shape and type."""
    is_torch = _is_torch(name, like)
    shape = like.shape if shape is None else shape
    if is_torch:
        return like.new_empty(shape, dtype=dtype and getattr(sys.modules["torch"], dtype))
    return sys.modules["numpy"].empty(shape, _numpy_type(dtype) if dtype else like.dtype)


def _is_torch(name: str, array: Any) -> bool:
    """Or else NumPy's; any other is refused."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    if torch and isinstance(array, torch.Tensor):
        return True
    if numpy and isinstance(array, numpy.ndarray):
        return False
    kind = type(array).__name__
    raise ValueError(f"cannot make an array like '{name}', a {kind}; give one as 'out'")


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
