"""How an operator's kernel is built."""

from .....operators import Design as DesignMetadata
from .tile_scheduler import *
