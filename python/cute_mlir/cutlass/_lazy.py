"""Lets a package's modules be attributes, without the cost of importing them."""

import importlib
from collections.abc import Callable
from types import ModuleType


def modules_on_demand(package: str, *names: str) -> Callable[[str], ModuleType]:
    """The package's `__getattr__`."""

    def find(name: str) -> ModuleType:
        if name not in names:
            shown = package.removeprefix("cute_mlir.")
            raise AttributeError(f"cute-mlir has no '{shown}.{name}'", name=name)
        return importlib.import_module(f"{package}.{name}")

    return find
