"""`accelerate`, which moves a model's layers to our kernels."""

import functools
import importlib
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .products import linear
from .registry import PRODUCT_TYPES, ROW_TYPES
from .rows import layer_norm, rms_norm, rms_norm_as

# Classes that a report must account for.
_OF_INTEREST = re.compile("Linear|Conv1D|Norm|Attention|Experts|Router")
# These may pass their layers' weights to a fused op, and never call the layers.
_FUSED = (nn.MultiheadAttention, nn.TransformerEncoderLayer)


@dataclass(frozen=True)
class Report:
    """By the name of each module: the op that it now uses, or why it was left to torch."""

    swapped: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = []
        for verb, entries in ("swapped", self.swapped), ("left", self.left):
            for detail in dict.fromkeys(entries.values()):
                first, *others = (name for name in entries if entries[name] == detail)
                more = f" and {len(others)} more" if others else ""
                lines.append(f"{verb} {first or 'the model'}{more}: {detail}")
        return "\n".join(lines if self.left else [*lines, "left nothing"])


def _linear(self: Any, input: Tensor) -> Tensor:
    return linear(input, self.weight, self.bias)


def _transposed_linear(self: Any, x: Tensor) -> Tensor:
    return linear(x, self.weight.t(), self.bias)


def _layer_norm(self: Any, input: Tensor) -> Tensor:
    return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


def _rms_norm(self: Any, x: Tensor) -> Tensor:
    return rms_norm(x, self.normalized_shape, self.weight, self.eps)


def _llama_norm(self: Any, hidden_states: Tensor) -> Tensor:
    dtype = torch.promote_types(hidden_states.dtype, self.weight.dtype)
    return rms_norm_as(dtype, hidden_states, self.weight.shape, self.weight, self.variance_epsilon)


class _Swap(NamedTuple):
    op: str
    forward: Callable[..., Tensor]
    types: tuple[torch.dtype, ...]


def _code(forward: Any) -> object:
    """Equal for copies of one function, such as each model of transformers has of a norm."""
    code = getattr(forward, "__code__", None)
    return code and (code.co_code, code.co_consts, code.co_names)


def _known_swaps() -> dict[object, _Swap]:
    """By the code of the `forward` that each replaces. A layer's name proves nothing."""
    swaps = {
        nn.Linear: _Swap("linear", _linear, PRODUCT_TYPES),
        nn.LayerNorm: _Swap("layer_norm", _layer_norm, ROW_TYPES),
        nn.RMSNorm: _Swap("rms_norm", _rms_norm, ROW_TYPES),
    }
    if "transformers" in sys.modules:
        from transformers.models.llama.modeling_llama import LlamaRMSNorm
        from transformers.pytorch_utils import Conv1D

        swaps[Conv1D] = _Swap("linear", _transposed_linear, PRODUCT_TYPES)
        swaps[LlamaRMSNorm] = _Swap("rms_norm", _llama_norm, ROW_TYPES)
    # A layer that was swapped before counts as swapped.
    return {_code(f): swap for kind, swap in swaps.items() for f in (kind.forward, swap.forward)}


@functools.cache
def _subclass(base: type, forward: Callable[..., Tensor]) -> type:
    """It keeps the name, by which transformers knows some layers."""
    members = {
        "forward": forward,
        "_get_name": lambda _: f"cute_mlir.{base.__name__}",
        "__reduce_ex__": lambda self, _: (_new_layer, (base, forward), self.__getstate__()),
    }
    return type(base.__name__, (base,), members)


def _new_layer(base: type, forward: Callable[..., Tensor]) -> object:
    """Pickled models name this function, and the forward functions above."""
    if (
        "transformers" in sys.modules
    ):  # the model's config may name the attention that this registers
        importlib.import_module(".hugging_face", __package__)
    return object.__new__(_subclass(base, forward))


def _obstacle(layer: nn.Module, swap: _Swap) -> str | None:
    if "forward" in vars(layer):
        return "its forward was replaced"
    if nn.utils.parametrize.is_parametrized(layer):
        return "it is parametrized"
    for name, parameter in layer.named_parameters(recurse=False):
        if type(parameter) is not nn.Parameter:
            return f"its {name} is a {type(parameter).__name__}"
        if parameter.dtype not in swap.types:
            return f"its {name} holds {parameter.dtype}"
    return None


def accelerate(model: nn.Module) -> Report:
    """Swaps linear layers and norms in place, and in a model of transformers also the attention and
    the loss. Parameters, hooks and the `state_dict` stay as they are."""
    report, swaps = Report(), _known_swaps()
    if "transformers" in sys.modules:
        from . import hugging_face

        hugging_face.accelerate(model, report.swapped, report.left)
    fused = {part: m for m in model.modules() if isinstance(m, _FUSED) for part in m.modules()}
    for name, layer in model.named_modules():
        kind: Any = type(layer)
        swap = swaps.get(_code(kind.forward))
        if layer in fused and (swap or _OF_INTEREST.search(kind.__name__)):
            report.left[name] = f"torch's {type(fused[layer]).__name__} has fused ops of its own"
        elif swap and (obstacle := _obstacle(layer, swap)):
            report.left[name] = obstacle
        elif swap:
            if kind.forward is not swap.forward:
                layer.__class__ = _subclass(kind, swap.forward)
            report.swapped[name] = swap.op
        elif name not in report.swapped and _computes_alone(layer):
            report.left.setdefault(name, f"a {kind.__name__} has a forward of its own")
    return report


def _computes_alone(layer: nn.Module) -> bool:
    """Whether it is of interest, and does not merely wrap another layer of its kind."""
    kinds = _OF_INTEREST.findall(type(layer).__name__)
    return bool(kinds) and not any(kinds[-1] in type(part).__name__ for part in layer.children())
