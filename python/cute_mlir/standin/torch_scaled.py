"""`torch._scaled_mm` with a scale for each block along K, which torch has only for GPUs."""

from typing import Any

import torch

_FP4_MAGNITUDES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_BLOCKS = {torch.float8_e4m3fn: 16, torch.float8_e8m0fnu: 32}


def _scaled(rows: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """The scales come in chunks of 128 rows and 4 blocks."""
    if rows.dtype is torch.float4_e2m1fn_x2:
        values = torch.tensor([sign * x for sign in (1.0, -1.0) for x in _FP4_MAGNITUDES])
        pairs = rows.view(torch.uint8).long()
        rows = values[torch.stack((pairs & 15, pairs >> 4), -1).flatten(1)]
    (count, depth), block = rows.shape, _BLOCKS[scales.dtype]
    chunks = scales.float().reshape(-(-count // 128), -(-depth // (4 * block)), 32, 4, 4)
    by_row = chunks.permute(0, 3, 2, 1, 4).flatten(0, 2).flatten(1)
    return rows.float() * by_row.repeat_interleave(block, 1)[:count, :depth]


def scaled_mm(
    input: torch.Tensor, mat2: torch.Tensor, scale_a: Any, scale_b: Any, *rest: Any, **named: Any
) -> torch.Tensor:
    if scale_a.dtype not in _BLOCKS:
        return torch._scaled_mm(input, mat2, scale_a, scale_b, *rest, **named)
    named |= dict(zip(("bias", "scale_result", "out_dtype"), rest, strict=False))
    product = _scaled(input, scale_a) @ _scaled(mat2.t(), scale_b).t()
    if named.get("bias") is not None:
        product += named["bias"]
    return product.to(named.get("out_dtype") or input.dtype)
