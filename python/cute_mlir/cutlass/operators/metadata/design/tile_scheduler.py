"""The classes of `design.tile_scheduler`."""

from .....operators.schedulers import (
    AtomicPersistentTileSchedulerMetadata,
    CLCDynamicPersistentTileSchedulerMetadata,
    StaticPersistentTileSchedulerMetadata,
    TileSchedulerMetadata,
)

__all__ = [
    "AtomicPersistentTileSchedulerMetadata",
    "CLCDynamicPersistentTileSchedulerMetadata",
    "StaticPersistentTileSchedulerMetadata",
    "TileSchedulerMetadata",
]
