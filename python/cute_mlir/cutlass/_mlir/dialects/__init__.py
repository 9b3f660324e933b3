from ..._lazy import modules_on_demand
from . import llvm

__getattr__ = modules_on_demand(__name__)
