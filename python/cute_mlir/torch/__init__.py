"""Our kernels as torch's ops, with gradients. Only this module needs torch.

import cute_mlir.torch as ours

y = ours.linear(x, weight, bias)
print(ours.accelerate(model))
"""

# Graphs in Inductor's cache may call the ops of `projections` and `rotary`.
from . import flops
from . import projections as projections
from . import rotary as rotary
from .attention import scaled_dot_product_attention
from .kernels import Kernel, kernel_op
from .models import Report, accelerate
from .products import grouped_mm, linear
from .rows import cross_entropy, layer_norm, rms_norm, softmax

flops.register()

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
