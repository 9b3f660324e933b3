"""The instructions that copy atoms and MMA atoms are made from."""

from ..._lazy import modules_on_demand
from .common import (
    CacheEvictionPriority,
    CopyG2ROp,
    CopyR2GOp,
    CopyUniversalOp,
    LoadCacheMode,
    MemoryOrder,
    MemoryScope,
    MmaUniversalOp,
    OperandMajorMode,
)
from .helpers import make_tiled_tma_atom_A, make_tiled_tma_atom_B

__getattr__ = modules_on_demand(__name__, "cpasync", "tcgen05", "warp", "warpgroup")
