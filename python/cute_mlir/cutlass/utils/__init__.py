"""Helpers for kernels and for the programs that launch them."""

from .hardware_info import HardwareInfo
