"""Makes torch's tensors for tests, and takes its streams and types."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .. import devices
from ..elements import element_type
from ..tracing import Numeric
from . import cuda
from .runtime import Tensor
from .runtime import from_dlpack as from_dlpack
from .testing import convert


def dtype(ty: type[Numeric]) -> Any:
    """torch's type for one of ours."""
    name = element_type(ty).common_name
    found = getattr(torch, "float4_e2m1fn_x2" if name == "float4_e2m1fn" else name, None)
    if found is None:
        raise TypeError(f"this torch has no type for {ty}")
    return found


def default_stream() -> Any:
    return cuda.default_stream()


def current_stream() -> Any:
    return cuda.as_stream(devices.current_stream())


class TensorInitType(enum.Enum):
    SKIP = "skip"
    SCALAR = "scalar"
    RANDOM = "random"
    GAUSSIAN = "gaussian"


@dataclass
class ScalarInitConfig:
    value: float = 0.0

    def fill(self, tensor: Any) -> None:
        tensor.fill_(self.value)


@dataclass
class RandomInitConfig:
    """Whole numbers from `min_val` to below `max_val`, whose sums and products are exact."""

    min_val: int = -2
    max_val: int = 2

    def fill(self, tensor: Any) -> None:
        tensor.copy_(torch.randint(self.min_val, self.max_val, tensor.shape))


@dataclass
class GaussianInitConfig:
    mean: float = 0.0
    std: float = 1.0
    scale: float = 1.0

    def fill(self, tensor: Any) -> None:
        tensor.copy_(torch.normal(self.mean, self.std, tensor.shape) * self.scale)


_InitConfig = ScalarInitConfig | RandomInitConfig | GaussianInitConfig
_CONFIGS: dict[TensorInitType, type[_InitConfig]] = {
    TensorInitType.SCALAR: ScalarInitConfig,
    TensorInitType.RANDOM: RandomInitConfig,
    TensorInitType.GAUSSIAN: GaussianInitConfig,
}


def create_and_permute_torch_tensor(
    shape: Sequence[int],
    dtype: Any,
    permute_order: Sequence[int] | None = None,
    init_type: TensorInitType = TensorInitType.RANDOM,
    init_config: _InitConfig | None = None,
    device: object = None,
) -> Any:
    tensor = torch.empty(tuple(shape), dtype=dtype, device=device)
    if kind := _CONFIGS.get(TensorInitType(init_type)):
        if init_config is None:
            is_unsigned = kind is RandomInitConfig and not dtype.is_signed
            init_config = RandomInitConfig(0, 4) if is_unsigned else kind()
        if not isinstance(init_config, kind):
            raise ValueError(f"{init_type} takes a {kind.__name__}, not {init_config}")
        init_config.fill(tensor)
    return tensor if permute_order is None else tensor.permute(*permute_order)


def matrix(
    l: int,  # noqa: E741
    mode0: int,
    mode1: int,
    is_mode0_major: bool,
    cutlass_dtype: type[Numeric],
    init_type: TensorInitType = TensorInitType.RANDOM,
    init_config: _InitConfig | None = None,
    device: object = None,
) -> Any:
    """Of shape (mode0, mode1, l). Values of FP8 or four bits are held in a wider type."""
    if cutlass_dtype.width == 4:
        whole = torch.int8 if cutlass_dtype.signed else torch.uint8
        holder = torch.float32 if cutlass_dtype.is_float else whole
    else:
        holder = dtype(cutlass_dtype)
    shape, order = (
        ((l, mode1, mode0), (2, 1, 0)) if is_mode0_major else ((l, mode0, mode1), (1, 2, 0))
    )
    values = create_and_permute_torch_tensor(shape, holder, order, init_type, init_config, device)
    return values.float() if cutlass_dtype.is_float and cutlass_dtype.width == 8 else values


def get_leading_dim(tensor: Any) -> int | None:
    """The mode of stride 1, by preference one of several elements."""
    modes = [mode for mode, stride in enumerate(tensor.stride()) if stride == 1]
    return next((mode for mode in modes if tensor.shape[mode] > 1), modes[0] if modes else None)


def _is_narrow(ty: type[Numeric]) -> bool:
    return ty.width == 4 or (ty.is_float and ty.width == 8)


def convert_cute_tensor(
    f32_torch_tensor: Any, cute_tensor: Tensor, dtype: type[Numeric], is_dynamic_layout: bool = True
) -> Tensor:
    """Fills `cute_tensor` with the values, converted to its type."""
    if cute_tensor.element_type.mlir_type != dtype.mlir_type:
        raise ValueError(f"the tensor's elements are {cute_tensor.element_type}, not {dtype}")
    place = "cpu" if cute_tensor.memspace.name == "generic" else "cuda"
    convert(from_dlpack(f32_torch_tensor.to(place)), cute_tensor)
    return cute_tensor


def cute_tensor_like(
    data_ref: Any,
    cutlass_dtype: type[Numeric],
    is_dynamic_layout: bool = True,
    assumed_align: int | None = None,
) -> tuple[Tensor, Any]:
    """A copy on the GPU in that type, and torch's tensor of its memory: bytes for FP8 and less."""
    is_narrow = _is_narrow(cutlass_dtype)
    holder = torch.uint8 if is_narrow else dtype(cutlass_dtype)
    memory = torch.empty_like(data_ref, dtype=holder, device="cuda")
    tensor = from_dlpack(memory, assumed_align)
    tensor.element_type = cutlass_dtype
    if is_dynamic_layout:
        tensor.mark_layout_dynamic(get_leading_dim(memory))
    if is_narrow:
        memory.zero_()
        convert_cute_tensor(data_ref.float(), tensor, cutlass_dtype)
    else:
        memory.copy_(data_ref)
    return tensor, memory
