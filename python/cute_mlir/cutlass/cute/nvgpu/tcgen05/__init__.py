"""Blackwell's tensor core and its tensor memory."""

from ...._support import missing_names
from ..common import CtaGroup, OperandMajorMode
from ..warpgroup import SmemLayoutAtomKind, make_smem_layout_atom
from . import copy, mma
from .copy import *
from .mma import *

# Programs for several targets import names that they use only on one.
__getattr__ = missing_names(__name__)
