"""Asynchronous copies from global to shared memory."""

import enum
from dataclasses import dataclass

from ....tracing import Numeric, Value, apply_raw
from ..._lazy import modules_on_demand

__getattr__ = modules_on_demand(__name__)

LoadCacheMode = enum.Enum("LoadCacheMode", "ALWAYS GLOBAL STREAMING LAST_USE NONE")


@dataclass(frozen=True)
class CopyG2SOp:
    """cp.async. Where its predicate is false, it writes zeros."""

    cache_mode: LoadCacheMode = LoadCacheMode.ALWAYS

    def make_atom(self, dtype: type[Numeric], num_bits_per_copy: int = 128) -> Value:
        cache = self.cache_mode.name.lower()
        return apply_raw("make_copy_atom", "cp_async_zfill", dtype, num_bits_per_copy, cache)
