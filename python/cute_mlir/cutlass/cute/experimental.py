"""What the DSL has not yet settled on."""

from types import SimpleNamespace

from .._lazy import modules_on_demand

__getattr__ = modules_on_demand(__name__)


def _hint(*args: object, **named: object) -> None:
    pass


# Marks for NVIDIA's profiler. Without that they have no code.
iket = SimpleNamespace(mark=_hint, range_push=_hint, range_pop=_hint)
