"""A thread's place in a ring of stages."""

import copy
import enum
from collections.abc import Sequence
from typing import Any, Self

from ...tracing.arithmetic import NoStages, select
from ...tracing.numeric import Int32
from .._support import api


class PipelineUserType(enum.Enum):
    Producer = enum.auto()
    Consumer = enum.auto()
    ProducerConsumer = enum.auto()


class PipelineState:
    """Programs' subclasses assign to `_count`, `_index` and `_phase`."""

    def __init__(self, stages: int, count: Any, index: Any, phase: Any) -> None:
        self._stages = stages
        self._count, self._index, self._phase = Int32(count), Int32(index), Int32(phase)

    @property
    def stages(self) -> int:
        return NoStages() if self._stages == 0 else self._stages

    @property
    def count(self) -> Any:
        """The advances since the start, or since `reset_count`."""
        return self._count

    @property
    def index(self) -> Any:
        return self._index

    @property
    def phase(self) -> Any:
        return self._phase

    @api
    def clone(self) -> Self:
        return copy.copy(self)

    @api
    def reset_count(self) -> None:
        self._count = Int32(0)

    @api
    def advance(self) -> None:
        self._count += 1
        wraps = self._stages == 1 or self._index + 1 == self._stages
        self._index = Int32(select(wraps, 0, self._index + 1))
        self._phase ^= Int32(wraps)

    @api
    def reverse(self) -> None:
        self._count -= 1
        wraps = self._index == 0
        self._index = Int32(select(wraps, self._stages - 1, self._index - 1))
        self._phase ^= Int32(wraps)

    def __extract_mlir_values__(self) -> list[Any]:
        return [part.ir_value() for part in (self._count, self._index, self._phase)]

    def __new_from_mlir_values__(self, values: Sequence[Any]) -> Self:
        state = self.clone()
        state._count, state._index, state._phase = map(Int32, values)
        return state


@api
def make_pipeline_state(type: PipelineUserType, stages: int) -> PipelineState:
    """A producer starts in the other phase, so that it finds every stage empty."""
    return PipelineState(stages, 0, 0, int(PipelineUserType(type) is not PipelineUserType.Consumer))
