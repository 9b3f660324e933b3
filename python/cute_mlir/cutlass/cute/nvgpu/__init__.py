"""The instructions that copy atoms and MMA atoms are made from."""

from ..._lazy import modules_on_demand
from . import cpasync
from .common import (
    CacheEvictionPriority,
    CopyG2ROp,
    CopyR2GOp,
    CopyUniversalOp,
    MemoryOrder,
    MemoryScope,
    MmaUniversalOp,
    OperandMajorMode,
)
from .cpasync import LoadCacheMode

__getattr__ = modules_on_demand(__name__, "tcgen05", "warp", "warpgroup")
