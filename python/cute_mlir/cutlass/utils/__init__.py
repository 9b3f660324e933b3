"""Helpers around kernels: shared memory, layouts of matrices, and facts of the device."""

from .._lazy import modules_on_demand
from .._support import missing, missing_module
from . import hopper_helpers
from . import hopper_helpers as sm90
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

# Blackwell's, which programs for sm_90 import too.
blackwell_helpers = missing_module(f"{__name__}.blackwell_helpers")
blockscaled_layout = missing_module(f"{__name__}.blockscaled_layout")
sm100 = missing_module(f"{__name__}.sm100")
gemm = missing_module(f"{__name__}.gemm", sm100=missing_module(f"{__name__}.gemm.sm100"))
ClcDynamicPersistentTileScheduler = missing("ClcDynamicPersistentTileScheduler")
ClcDynamicPersistentTileSchedulerParams = missing("ClcDynamicPersistentTileSchedulerParams")
TmemAllocator = missing("TmemAllocator")

__getattr__ = modules_on_demand(__name__)
