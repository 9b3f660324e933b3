"""One side of a pipeline together with its state, and handles for the stages that it holds."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from .._support import api
from .state import PipelineState

if TYPE_CHECKING:
    from .hopper import PipelineAsync


@dataclass(frozen=True)
class _Handle:
    """A stage, which stays the same when its participant advances."""

    pipeline: "PipelineAsync"
    state: PipelineState

    @property
    def index(self) -> Any:
        return self.state.index

    @property
    def count(self) -> Any:
        return self.state.count


class _Participant:
    def __init__(self, pipeline: "PipelineAsync", state: PipelineState) -> None:
        self._pipeline, self._state = pipeline, state

    @api
    def advance(self) -> None:
        self._state.advance()

    @api
    def reset(self) -> None:
        """Starts the handles' `count` again."""
        self._state.reset_count()

    @api
    def clone(self) -> Self:
        other = copy.copy(self)
        other._state = self._state.clone()
        return other

    def __extract_mlir_values__(self) -> list[Any]:
        return self._state.__extract_mlir_values__()

    def __new_from_mlir_values__(self, values: Sequence[Any]) -> Self:
        return type(self)(self._pipeline, self._state.__new_from_mlir_values__(values))


class PipelineProducer(_Participant):
    @property
    def __state(self) -> PipelineState:
        """Programs read this private name."""
        return self._state

    class ImmutableResourceHandle(_Handle):
        @property
        def barrier(self) -> Any:
            return self.pipeline.producer_get_barrier(self.state)

        @api
        def commit(self) -> None:
            self.pipeline.producer_commit(self.state)

    @api
    def try_acquire(self) -> Any:
        return self._pipeline.producer_try_acquire(self._state)

    @api
    def acquire(self, try_acquire_token: Any = None) -> ImmutableResourceHandle:
        self._pipeline.producer_acquire(self._state, try_acquire_token)
        return self.ImmutableResourceHandle(self._pipeline, self._state.clone())

    @api
    def acquire_and_advance(self, try_acquire_token: Any = None) -> ImmutableResourceHandle:
        handle = self.acquire(try_acquire_token)
        self.advance()
        return handle

    @api
    def commit(self, handle: ImmutableResourceHandle | None = None) -> None:
        """By default the stage that it is at."""
        self._pipeline.producer_commit(handle.state if handle else self._state)

    @api
    def tail(self) -> None:
        self._pipeline.producer_tail(self._state)


class PipelineConsumer(_Participant):
    class ImmutableResourceHandle(_Handle):
        @api
        def release(self) -> None:
            self.pipeline.consumer_release(self.state)

    @api
    def try_wait(self) -> Any:
        return self._pipeline.consumer_try_wait(self._state)

    @api
    def wait(self, try_wait_token: Any = None) -> ImmutableResourceHandle:
        self._pipeline.consumer_wait(self._state, try_wait_token)
        return self.ImmutableResourceHandle(self._pipeline, self._state.clone())

    @api
    def wait_and_advance(self, try_wait_token: Any = None) -> ImmutableResourceHandle:
        handle = self.wait(try_wait_token)
        self.advance()
        return handle

    @api
    def release(self, handle: ImmutableResourceHandle | None = None) -> None:
        """By default the stage that it is at."""
        self._pipeline.consumer_release(handle.state if handle else self._state)
