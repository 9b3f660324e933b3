"""What the DSL has not yet settled on."""

from .._lazy import modules_on_demand

__getattr__ = modules_on_demand(__name__, "primitives")
