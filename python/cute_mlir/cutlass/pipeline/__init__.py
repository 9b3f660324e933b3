"""Rings of stages between producers and consumers, and the barriers that they are made of."""

from .._lazy import modules_on_demand
from .barriers import (
    Agent,
    CooperativeGroup,
    MbarrierArray,
    NamedBarrier,
    PipelineOp,
    agent_sync,
    alloc_reserved_mbarrier,
    arrive,
    arrive_and_wait,
    pipeline_init_arrive,
    pipeline_init_wait,
    sync,
)
from .blackwell import (
    PipelineAsyncUmma,
    PipelineClcFetchAsync,
    PipelineTmaMultiConsumersAsync,
    PipelineTmaUmma,
    PipelineUmmaAsync,
)
from .hopper import (
    PipelineAsync,
    PipelineCpAsync,
    PipelineOrder,
    PipelineTmaAsync,
    PipelineTmaStore,
)
from .participants import PipelineConsumer, PipelineProducer
from .state import PipelineState, PipelineUserType, make_pipeline_state

__getattr__ = modules_on_demand(__name__)
