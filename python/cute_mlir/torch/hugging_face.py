"""Our attention and loss in a model of transformers.

A model asks `make_mask` for a mask once, and hands it to `attention` in each layer. It must be None
or a tensor of four modes, so its element type says what it is:

    bool or a float     a mask or a bias, as for torch
    uint8 (B,1,1,Skv)   the keys that are no padding, under causal attention
    int32 (B,1,1,1)     how many keys of a static cache one new query sees
"""

import inspect
import sys
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.loss.loss_utils import LOSS_MAPPING, ForCausalLMLoss
from transformers.masking_utils import causal_mask_function, prepare_padding_mask, sdpa_mask
from transformers.utils import is_tracing

from .attention import attend, attend_to_cache, why_unsupported
from .registry import ROW_TYPES, autocast
from .rows import loss_in_f32

# The second is for models that may look into their masks, and so get torch's.
_NAME, _NAME_WITH_PLAIN_MASKS = "cute_mlir", "cute_mlir_plain_masks"
_LEARNED_BIAS = "a bias that is learned"
_CODES = torch.uint8, torch.int32


def _without_padding(padding: Tensor | None) -> bool:
    return padding is None or (not is_tracing(padding) and bool(padding.all()))


def make_mask(**request: Any) -> Tensor | None:
    """The least that describes the mask. For any but the common ones, that is the whole mask."""
    queries, keys, padding = request["q_length"], request["kv_length"], request["attention_mask"]
    start, window = request["q_offset"], request.get("local_size")
    is_causal = request.get("allow_is_causal_skip")
    is_bidirectional = request.get("allow_is_bidirectional_skip")
    if queries == 1 and not (is_causal or is_bidirectional or torch.is_grad_enabled()):
        return _step_mask(request)
    if request["kv_offset"] != 0 or (window is not None and keys > window):
        return sdpa_mask(**request)

    def visible_keys() -> Tensor:
        return prepare_padding_mask(padding, keys, 0)[:, None, None, :keys]

    if is_bidirectional:
        return None if _without_padding(padding) else visible_keys()
    is_known = not (isinstance(start, Tensor) and is_tracing(start))
    if is_causal and queries > 1 and is_known and start == 0:
        is_whole = _without_padding(padding) and (padding is None or padding.shape[1] >= queries)
        return None if is_whole else visible_keys().to(torch.uint8)
    return sdpa_mask(**request)


def _step_mask(request: dict[str, Any]) -> Tensor:
    """For one new query and a static cache. If it sees just the first keys, that is their count."""
    keys, start = request["kv_length"], request["q_offset"]
    is_plain = request["mask_function"] is causal_mask_function and request["kv_offset"] == 0
    if is_plain and request["attention_mask"] is None and isinstance(start, Tensor):
        return (start + 1).clamp(max=keys).int().expand(request["batch_size"], 1, 1, 1)
    mask: Tensor = sdpa_mask(**request)
    if is_tracing(mask) or bool((mask[..., 1:] > mask[..., :-1]).any()):
        return mask
    return mask.sum(-1, keepdim=True, dtype=torch.int32)


def _plain_mask(mask: Tensor | None, queries: int, keys: int) -> Tensor | None:
    if mask is None or mask.dtype not in _CODES:
        return mask
    if mask.dtype == torch.int32:
        return torch.arange(keys, device=mask.device) < mask
    return mask.bool().expand(-1, 1, queries, keys).tril()


def _bias(mask: Tensor | None, causal: bool, query: Tensor, keys: int) -> Tensor | None:
    """A plain mask as eager attention takes it."""
    if mask is None and causal:
        mask = query.new_ones((1, 1, query.shape[2], keys), dtype=torch.bool).tril()
    if mask is None or mask.is_floating_point():
        return mask
    return query.new_zeros(mask.shape).masked_fill(~mask, torch.finfo(query.dtype).min)


def _warn_of_torch(reason: str) -> None:
    warnings.warn(f"torch computes this attention: {_unsupported(reason)}", stacklevel=2)


def _unsupported(reason: str) -> str:
    return f"cute_mlir does not support {reason}"


# Under torch.compile it then warns while it is traced, and breaks no graph.
_warn_of_torch = torch.compiler.assume_constant_result(_warn_of_torch)


def attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **options: Any,
) -> Any:
    """Returns (B,S,H,D) and any weights. What our kernels cannot do, torch does with a warning."""
    q, k, v, mask = autocast(query), autocast(key), autocast(value), attention_mask
    softcap, causal = options.get("softcap"), False
    if mask is None:
        if q.shape[2] > 1:
            causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    elif mask.dtype in _CODES and mask.shape[2] != 1:
        raise ValueError(_unsupported(f"an 'attention_mask' of four modes and {mask.dtype}"))

    reason = why_unsupported(q.dtype, q.shape[-1], v.shape[-1], dropout)
    if options.get("position_bias") is not None or (mask is not None and mask.requires_grad):
        reason = _LEARNED_BIAS
    if options.get("output_attentions"):
        reason = "'output_attentions'"
    if reason:
        _warn_of_torch(reason)
        mask = _plain_mask(mask, q.shape[2], k.shape[2])
        eager = getattr(sys.modules[module.forward.__module__], "eager_attention_forward", None)
        if eager and (softcap or options.get("output_attentions")):  # which the fused op lacks
            bias = _bias(mask, causal, query, k.shape[2])
            return eager(
                module, query, key, value, bias, dropout=dropout, scaling=scaling, **options
            )
        return sdpa_attention_forward(
            module, query, key, value, mask, dropout, scaling, is_causal, **options
        )

    if mask is not None and mask.dtype == torch.uint8:
        mask, causal = mask.bool(), True
    if mask is not None and mask.dtype == torch.int32:
        o = attend_to_cache(q, k, v, mask, scaling, softcap)
    else:
        o = attend(q, k, v, mask, causal, scaling, softcap)[0]
    return o.transpose(1, 2).contiguous(), None


def causal_loss(
    logits: Tensor,
    labels: Tensor,
    vocab_size: int,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = -100,
    shift_labels: Tensor | None = None,
    **_: object,
) -> Tensor:
    """As ForCausalLMLoss, without its copy of the logits in f32."""
    if shift_labels is None:
        shift_labels = nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    operands = logits.reshape(-1, vocab_size), shift_labels.flatten().to(logits.device)
    if num_items_in_batch is None:
        return loss_in_f32(*operands, ignore_index, "mean")
    count = torch.as_tensor(num_items_in_batch, device=logits.device)
    return loss_in_f32(*operands, ignore_index, "sum") / count


for name, masks in (_NAME, make_mask), (_NAME_WITH_PLAIN_MASKS, sdpa_mask):
    AttentionInterface.register(name, attention)
    AttentionMaskInterface.register(name, masks)


def _uses_interface(layer: nn.Module) -> bool:
    code = getattr(inspect.unwrap(type(layer).forward), "__code__", None)
    return code is not None and "ALL_ATTENTION_FUNCTIONS" in code.co_names


def _asks_for_sdpa(layer: nn.Module) -> bool:
    """Such a layer takes any other attention to know more, such as which keys it has picked."""
    methods = [inspect.unwrap(f) for f in vars(type(layer)).values() if inspect.isfunction(f)]
    constants = [c for method in methods for c in method.__code__.co_consts]
    return any("sdpa" in (c if isinstance(c, tuple) else (c,)) for c in constants)


def _is_replaceable(part: Any) -> bool:
    """Whether a model does with any attention as with torch's, and needs no weights from it."""
    layers = filter(_uses_interface, part.modules())
    needs_eager = not part._supports_sdpa or part.config.output_attentions
    return not (needs_eager or any(map(_asks_for_sdpa, layers)))


def _obstacle(layer: Any) -> str | None:
    """What `attention` would meet if the layer were called as it is now."""
    chosen = getattr(getattr(layer, "config", None), "_attn_implementation", None)
    if chosen not in (_NAME, _NAME_WITH_PLAIN_MASKS):
        return "its model does not let this attention be replaced"
    if "position_bias" in inspect.signature(layer.forward).parameters:
        return _unsupported(_LEARNED_BIAS)
    dropout = 0.0
    for name in "attention_dropout", "attn_dropout", "dropout", "dropout_prob":
        if layer.training and hasattr(layer, name):
            dropout = getattr(getattr(layer, name), "p", getattr(layer, name))
            break
    width = getattr(layer, "head_dim", getattr(layer, "attention_head_size", 64))
    weights = (autocast(p).dtype for p in layer.parameters() if p.is_floating_point())
    reason = why_unsupported(next(weights, torch.float16), width, width, dropout)
    return reason and _unsupported(reason)


def accelerate(model: nn.Module, swapped: dict[str, str], left: dict[str, str]) -> None:
    """Sets the attention and the loss of each model of transformers within `model`."""
    models = {name: m for name, m in model.named_modules() if isinstance(m, PreTrainedModel)}
    if all(map(_is_replaceable, models.values())):
        is_opaque = all(part._supports_flash_attn for part in models.values())
        for part in models.values():
            part.set_attn_implementation(_NAME if is_opaque else _NAME_WITH_PLAIN_MASKS)
    for name, part in models.items():
        usual = LOSS_MAPPING.get(getattr(part, "loss_type", None), ForCausalLMLoss)
        loss = vars(part).get("_loss_function", usual)
        forward = inspect.unwrap(type(part).forward).__code__
        if loss in (ForCausalLMLoss, causal_loss) and "loss_function" in forward.co_names:
            entry = f"{name}.loss_function".lstrip(".")
            if part.dtype in ROW_TYPES:
                part.loss_function, swapped[entry] = causal_loss, "cross_entropy"
            else:
                part.loss_function, left[entry] = ForCausalLMLoss, f"its logits hold {part.dtype}"
    for name, layer in model.named_modules():
        if _uses_interface(layer):
            if obstacle := _obstacle(layer):
                left[name] = obstacle
            else:
                swapped[name] = "scaled_dot_product_attention"
