"""Our kernels as torch's ops, with gradients. Only this module needs torch.

import cute_mlir.torch as ours

y = ours.linear(x, weight, bias)
print(ours.accelerate(model))
"""

from . import projections as projections  # which graphs in Inductor's cache may call
from .attention import scaled_dot_product_attention
from .kernels import Kernel, kernel_op
from .models import Report, accelerate
from .products import grouped_mm, linear
from .rows import cross_entropy, layer_norm, rms_norm, softmax

__all__ = [
    "Kernel",
    "Report",
    "accelerate",
    "cross_entropy",
    "grouped_mm",
    "kernel_op",
    "layer_norm",
    "linear",
    "rms_norm",
    "scaled_dot_product_attention",
    "softmax",
]
