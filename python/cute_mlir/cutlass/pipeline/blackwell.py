"""The pipelines of sm_100. Programs for sm_90 import and subclass them, but make none."""

from dataclasses import dataclass
from typing import Any, NoReturn

from .._support import unsupported
from .hopper import PipelineAsync


@dataclass(frozen=True)
class _Missing(PipelineAsync):
    @classmethod
    def create(cls, **unused: Any) -> NoReturn:
        unsupported(f"Blackwell's {cls.__name__}")


class PipelineTmaUmma(_Missing):
    pass


class PipelineUmmaAsync(_Missing):
    pass


class PipelineAsyncUmma(_Missing):
    pass


class PipelineTmaMultiConsumersAsync(_Missing):
    pass


class PipelineClcFetchAsync(_Missing):
    pass
