"""`scaled_dot_product_attention`, and attention to a cache whose length only the device knows."""

from typing import Any

import torch
from torch import Tensor

from .. import operators
from .registry import (
    HALVES,
    autocast,
    define,
    keep_statistics,
    multiprocessors,
    refuse_unless,
    require_types,
)

_OPTIONS = "Tensor? mask, bool causal, float? scale, float? softcap"


def _like(heads: Tensor) -> Tensor:
    """A tensor of (B,H,S,D) with its heads side by side if these are, as after a projection."""
    _, count, length, width = heads.shape
    if heads.stride(1) >= heads.stride(2):
        return heads.new_empty(heads.shape)
    return heads.new_empty_strided(heads.shape, (length * count * width, width, count * width, 1))


def _allocate(q: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return _like(q), q.new_empty(q.shape[:-1], dtype=torch.float32)


def _options(mask: Tensor | None, causal: bool, scale: object, softcap: object) -> dict[str, Any]:
    return {"bias": mask, "causal": causal, "scale": scale, "softcap": softcap}


def _run(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> Any:
    return operators.attention(q, k, v, out=_like(q), return_lse=True, **_options(*options))


def _allocate_gradients(do: Tensor, q: Tensor, k: Tensor, v: Tensor, *_: object) -> Any:
    return _like(q), _like(k), _like(v)


def _copies_of_key_heads(q: Tensor, k: Tensor, causal: bool) -> int:
    """Into how many parts to cut each group of query heads, so that the backward pass fills a GPU.

    A block takes 128 keys of one head, with all queries of its group. Under a causal mask it is
    busy for half of the time on average. With few queries the copies cost more than they gain.
    """
    batch, heads, keys, _ = k.shape
    group = q.shape[1] // max(1, heads)
    if group * q.shape[2] < 8192:
        return 1
    busy_blocks = batch * heads * -(-keys // 128) * (0.5 if causal else 1)
    wanted = 0.7 * multiprocessors(q.device)
    return next((n for n in range(1, group) if group % n == 0 and n * busy_blocks >= wanted), group)


def _differentiate(*args: Any) -> Any:
    gradients = _allocate_gradients(*args)
    deterministic = torch.are_deterministic_algorithms_enabled()
    options = _options(*args[6:])
    operators.attention_backward(*args[:6], out=gradients, deterministic=deterministic, **options)
    return gradients


def _run_backward(do: Tensor, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> Any:
    copies = _copies_of_key_heads(q, k, causal=rest[3])
    if copies == 1:
        return _differentiate(do, q, k, v, *rest)
    dq, *parts = _differentiate(do, q, *(x.repeat_interleave(copies, 1) for x in (k, v)), *rest)
    dk, dv = _like(k), _like(v)
    for part, whole in zip(parts, (dk, dv), strict=True):
        torch.sum(part.unflatten(1, (-1, copies)), 2, out=whole)
    return dq, dk, dv


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    q, k, v, mask, *ctx.options = inputs
    refuse_unless(not ctx.needs_input_grad[3], "attn_mask", "a tensor that requires a gradient")
    ctx.save_for_backward(q, k, v, *output, mask)
    keep_statistics(ctx, output[1])


def _backward(ctx: Any, do: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    gradients = [None] * 3 if do is None else _gradients(do, *ctx.saved_tensors, *ctx.options)
    return *gradients, None, None, None, None


_gradients = define(
    "scaled_dot_product_attention_backward(Tensor dout, Tensor query, Tensor key, Tensor value, "
    f"Tensor out, Tensor lse, {_OPTIONS}) -> (Tensor, Tensor, Tensor)",
    _run_backward,
    _allocate_gradients,
)
attend = define(
    f"scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, {_OPTIONS}) "
    "-> (Tensor, Tensor)",
    _run,
    _allocate,
    _backward,
    _save,
)


def why_unsupported(dtype: torch.dtype, width: int, value_width: int, dropout: float) -> str | None:
    """What keeps our kernels from such attention."""
    if dropout:
        return f"a 'dropout_p' of {dropout}"
    if dtype not in HALVES:
        return f"a 'query' of {dtype}, only of torch.float16 or torch.bfloat16"
    if width % 8 or not 0 < width <= 256:
        return f"a 'query' with heads of {width}, only with a multiple of 8 up to 256"
    if value_width != width:
        return f"a 'value' with heads of {value_width} where the query's have {width}"
    return None


def _four_modes(tensor: Tensor, batch: tuple[int, ...]) -> Tensor:
    """Broadcasts the modes before the last three to `batch`, and joins them."""
    if tensor.dim() == 4 and tensor.shape[:1] == batch:
        return tensor
    last = (1, 1, 1, *tensor.shape)[-3:]
    return tensor.expand(1, *batch, *last).flatten(0, -4)


def _broadcasts(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    pairs = zip(tensor.shape[::-1], shape[::-1], strict=False)
    return tensor.dim() <= len(shape) and all(has == wanted or has == 1 for has, wanted in pairs)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """As `torch.nn.functional.scaled_dot_product_attention`, for f16 and bf16, without dropout."""
    if materialize := getattr(attn_mask, "_materialize", None):  # a CausalBias holds no elements
        attn_mask = materialize(query.device)
    q, k, v, mask = autocast(query), autocast(key), autocast(value), autocast(attn_mask)
    if min(q.dim(), k.dim(), v.dim()) < 2:
        raise ValueError("'query', 'key' and 'value' must have at least two modes")
    if reason := why_unsupported(q.dtype, q.shape[-1], v.shape[-1], dropout_p):
        raise ValueError(f"cute_mlir does not support {reason}")
    require_types((q.dtype,), key=k, value=v)
    require_types((torch.bool, q.dtype, torch.float32), attn_mask=mask)

    rank, batch = max(q.dim(), k.dim(), v.dim()), q.shape[:-3]
    if not batch == k.shape[:-3] == v.shape[:-3]:
        batch = torch.broadcast_shapes(batch, k.shape[:-3], v.shape[:-3])
    q, k, v = _four_modes(q, batch), _four_modes(k, batch), _four_modes(v, batch)
    if mask is not None and rank > 4:
        mask = _four_modes(mask, batch)
    if q.shape[1] == 1 or k.shape[1] != v.shape[1]:
        heads = max(k.shape[1], v.shape[1])
        q, k, v = [x.expand(-1, heads, -1, -1) if x.shape[1] == 1 else x for x in (q, k, v)]
    if not enable_gqa and k.shape[1] != 1 and k.shape[1] != q.shape[1]:
        raise ValueError(
            f"'query' has {q.shape[1]} heads and 'key' {k.shape[1]}, which needs 'enable_gqa'"
        )
    if mask is not None and not _broadcasts(mask, (*q.shape[:3], k.shape[2])):
        raise ValueError(
            f"'attn_mask' of {mask.shape} cannot be broadcast to the scores of a 'query' of "
            f"{query.shape} and a 'key' of {key.shape}"
        )
    o = attend(q, k, v, mask, is_causal, scale, None)[0]
    return o if rank == 4 else o.view((*batch, *o.shape[1:])[-rank:])


def _run_cached(q: Tensor, k: Tensor, v: Tensor, lengths: Tensor, *numbers: Any) -> Any:
    options = _options(None, False, *numbers)
    return operators.attention(q, k, v, out=_like(q), lengths=lengths.flatten(), **options)


# Sequence b has its first `lengths[b,0,0,0]` keys. Inductor would compute a view of those again for
# each layer.
attend_to_cache = define(
    "cached_attention(Tensor query, Tensor key, Tensor value, Tensor lengths, float? scale, "
    "float? softcap) -> Tensor",
    _run_cached,
    lambda q, *_: _like(q),
)
