"""Helpers around kernels: shared memory, layouts of matrices, and facts of the device."""

import sys

from .._lazy import modules_on_demand
from . import blackwell_helpers, blockscaled_layout, hopper_helpers
from . import blackwell_helpers as sm100
from . import hopper_helpers as sm90
from .blackwell_helpers import compute_epilogue_tile_shape, get_smem_store_op, get_tmem_load_op
from .clc_scheduler import (
    ClcDynamicPersistentTileScheduler,
    ClcDynamicPersistentTileSchedulerParams,
)
from .grouped_schedulers import (
    GroupedGemmGroupSearchState,
    GroupedGemmTileSchedulerHelper,
    GroupedWorkTileInfo,
    GroupSearchResult,
    StaticPersistentGroupTileScheduler,
    create_initial_search_state,
)
from .hardware_info import HardwareInfo
from .layout import LayoutEnum
from .smem_allocator import SmemAllocator, SmemPartition, get_smem_capacity_in_bytes
from .tensor_helpers import create_cute_tensor_for_fp8, is_fp8_dtype
from .tile_schedulers import (
    PersistentTileSchedulerParams,
    StaticPersistentTileScheduler,
    WorkTileInfo,
)
from .tma import TensorMapManager, TensorMapUpdateMode, block_copy
from .tmem_allocator import TmemAllocator, get_num_tmem_alloc_cols

sys.modules[f"{__name__}.sm100"] = sm100

__getattr__ = modules_on_demand(__name__, "gemm")
