"""The tile schedulers of designs. Each equals its name, and has a class to test for."""

from typing import Self


class TileSchedulerMetadata(str):
    """Also that of a kernel which a user added, if it has a name of its own."""

    __slots__ = ()
    _name = ""

    def __new__(cls, name: str = "") -> Self:
        return super().__new__(cls, cls._name or name)


class StaticPersistentTileSchedulerMetadata(TileSchedulerMetadata):
    _name = "static"


class AtomicPersistentTileSchedulerMetadata(TileSchedulerMetadata):
    _name = "atomic"


class CLCDynamicPersistentTileSchedulerMetadata(TileSchedulerMetadata):
    _name = "clc"


_BY_NAME = {kind._name: kind for kind in TileSchedulerMetadata.__subclasses__()}


def find_scheduler(name: str) -> TileSchedulerMetadata:
    return _BY_NAME.get(name, TileSchedulerMetadata)(name)
