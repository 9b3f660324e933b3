"""Blackwell's tensor cores. Programs for sm_90 import these names, which raise when called."""

import enum

from ..._support import missing_module, missing_names
from .common import OperandMajorMode as OperandMajorMode

CtaGroup = enum.IntEnum("CtaGroup", "ONE TWO")

__path__: list[str] = []
copy = missing_module(f"{__name__}.copy")
mma = missing_module(f"{__name__}.mma", CtaGroup=CtaGroup, OperandMajorMode=OperandMajorMode)

__getattr__ = missing_names(__name__)
