"""Helpers of the operators."""

from . import device

__all__ = ["device"]
