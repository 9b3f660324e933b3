"""Products of 16-bit matrices, summed as the simulator's tensor cores sum them.

On a GPU, cuBLAS and a kernel's mma.sync give the same bits, and programs check that. The CPU's
libraries add in another order.
"""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

FUNCTIONS = {
    torch.einsum,
    *(getattr(owner, name) for owner in (torch, torch.Tensor) for name in ("bmm", "matmul", "mm")),
    torch.Tensor.__matmul__,
}
_OPS = (torch.ops.aten.mm.default, torch.ops.aten.bmm.default)


class InOrder(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(
        self, op: Any, types: object, args: tuple[Any, ...] = (), options: Any = None
    ) -> Any:
        result = op(*args, **options or {})
        if op not in _OPS or result.dtype not in (torch.float16, torch.bfloat16):
            return result
        a, b = (operand.float() for operand in args)
        sums = torch.zeros_like(result, dtype=torch.float32)
        for k in range(a.shape[-1]):
            sums.addcmul_(a[..., k, None], b[..., k, None, :])
        return result.copy_(sums)
