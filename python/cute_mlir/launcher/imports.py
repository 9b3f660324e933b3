"""Hooks into Python's import system."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Alias:
    """Finds and loads `name`, and every module under it, as the same object as under `original`."""

    def __init__(self, name: str, original: str) -> None:
        self.name, self.original = name, original

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != self.name and not name.startswith(self.name + "."):
            return None
        original = self.original + name.removeprefix(self.name)
        found = None if original in sys.modules else importlib.util.find_spec(original)
        if not found and original not in sys.modules:
            return None
        file = found and found.origin
        return ModuleSpec(name, self, origin=file, loader_state=original)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> Any:
        """For `python -m`."""
        spec: Any = importlib.util.find_spec(self.original + name.removeprefix(self.name))
        return spec.loader.get_code(spec.name)

    def exec_module(self, placeholder: Any) -> None:
        """An import gives what sys.modules holds after this."""
        spec = placeholder.__spec__
        sys.modules[spec.name] = importlib.import_module(spec.loader_state)


def alias_package(name: str, original: str) -> None:
    if any(isinstance(finder, _Alias) and finder.name == name for finder in sys.meta_path):
        return
    if other := sys.modules.get(name):
        place = getattr(other, "__file__", None) or "another package"
        raise RuntimeError(
            f"'{name}' is already imported, from {place}; call install_as_cutlass() before that"
        )
    sys.meta_path.insert(0, _Alias(name, original))


class _Watcher:
    """Lets the usual loader load one module, and then calls a function."""

    def __init__(self, name: str, then: Callable[[], object]) -> None:
        self.name, self.then = name, then

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others), None)
        if spec:
            self.loader: Any = spec.loader
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> Any:
        return self.loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__spec__.loader = module.__loader__ = self.loader
        self.loader.exec_module(module)
        sys.meta_path.remove(self)
        self.then()


def after_import(name: str, then: Callable[[], object]) -> None:
    """Calls the function as soon as the module has been imported, which may be now or never."""
    if name in sys.modules:
        then()
    else:
        sys.meta_path.insert(0, _Watcher(name, then))
