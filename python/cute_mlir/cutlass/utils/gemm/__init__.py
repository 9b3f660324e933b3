"""Parts of GEMM kernels."""

from ..._lazy import modules_on_demand

__getattr__ = modules_on_demand(__name__, "sm100")
