"""The GPU's registers and single instructions."""

from ..._lazy import modules_on_demand
from .barriers import *
from .clusters import *
from .inline import inline_ptx
from .mbarriers import *
from .memory import *
from .numbers import *
from .roles import *
from .tensor_memory import *
from .threads import *
from .warps import *

__getattr__ = modules_on_demand(__name__)
