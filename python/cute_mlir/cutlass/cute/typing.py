"""The names that annotations use."""

from typing import TypeAlias

from ...elements import AddressSpace as AddressSpace
from ...tracing.arguments import IntTuple as IntTuple
from ...tracing.numeric import *  # noqa: F403
from ...tracing.numeric import Integer
from .layout import ComposedLayout as ComposedLayout
from .layout import Layout as Layout
from .pointer import Pointer as Pointer
from .tensor import Tensor as Tensor

Int: TypeAlias = int | Integer
Shape: TypeAlias = IntTuple
Stride: TypeAlias = IntTuple
Coord: TypeAlias = IntTuple | None
Tile: TypeAlias = Coord | Layout
Tiler: TypeAlias = Tile
XTuple: TypeAlias = Tile
