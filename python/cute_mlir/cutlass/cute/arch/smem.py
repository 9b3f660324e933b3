"""The functions of shared memory, where some programs import them from."""

from .clusters import map_dsmem_ptr as map_dsmem_ptr
from .memory import alloc_smem as alloc_smem
from .memory import get_dyn_smem_size as get_dyn_smem_size
