"""Python's mutable state, as stores whose slots can be read, compared with earlier, and written."""

import array
import functools
import itertools
import operator
import sys
import types
from collections import deque
from collections.abc import Iterator
from types import CellType
from typing import Any

MISSING: Any = object()
COLLECTIONS = (set, deque, bytearray)  # which have no slots


class Store:
    """Something with slots, and what they held when it was found."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name
        self.saved = self.read()

    def read(self) -> dict[Any, Any]:
        raise NotImplementedError

    def write(self, key: Any, item: Any) -> None:
        """MISSING empties the slot."""
        if item is MISSING:
            self.owner.pop(key, None)
        else:
            self.owner[key] = item

    def spell(self, key: Any) -> str:
        return f"{self.name}[{key!r}]"

    def changed(self) -> dict[Any, Any] | None:
        """What it holds now, if that is something else."""
        now, saved = self.read(), self.saved
        is_same = list(now) == list(saved) and all(map(operator.is_, now.values(), saved.values()))
        return None if is_same else now

    def restore(self, now: dict[Any, Any]) -> None:
        for key in reversed([key for key in now if key not in self.saved]):
            self.write(key, MISSING)
        for key, item in self.saved.items():
            if now.get(key, MISSING) is not item:
                self.write(key, item)


class Entries(Store):
    def read(self) -> dict[Any, Any]:
        return dict(self.owner)


class Items(Store):
    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.owner))

    def write(self, key: int, item: Any) -> None:
        self.owner[key : None if item is MISSING else key + 1] = [] if item is MISSING else [item]


@functools.lru_cache(maxsize=1024)
def slot_names(kind: type) -> list[str]:
    """Without those that a subclass hides, as with a property."""
    members = {n: member for base in reversed(kind.__mro__) for n, member in vars(base).items()}
    return [
        n for n, m in members.items() if type(m) is types.MemberDescriptorType and n[-2:] != "__"
    ]


def attributes_of(item: Any) -> dict[str, Any]:
    found = dict(getattr(item, "__dict__", ()))
    for name in slot_names(item.__class__):
        if (value := getattr(item, name, MISSING)) is not MISSING:
            found[name] = value
    return found


def set_attribute(owner: Any, key: str, item: object) -> None:
    """Goes round properties and `__setattr__`."""
    if key in slot_names(owner.__class__):
        member = getattr(type(owner), key)
        member.__delete__(owner) if item is MISSING else member.__set__(owner, item)
    elif item is MISSING:
        vars(owner).pop(key, None)
    else:
        vars(owner)[key] = item


class Attributes(Store):
    def read(self) -> dict[Any, Any]:
        return attributes_of(self.owner)

    def write(self, key: str, item: Any) -> None:
        set_attribute(self.owner, key, item)

    def spell(self, key: str) -> str:
        return f"{self.name}.{key}"


def store_of(item: object, name: str) -> Store:
    kind = Items if isinstance(item, list) else Entries if isinstance(item, dict) else Attributes
    return kind(item, name)


class Variables(Store):
    """Its owner maps names to cells."""

    def read(self) -> dict[Any, Any]:
        found = {}
        for name, cell in self.owner.items():
            if cell != _EMPTY:
                found[name] = cell.cell_contents
        return found

    def write(self, key: str, item: Any) -> None:
        if item is MISSING:
            del self.owner[key].cell_contents
        else:
            self.owner[key].cell_contents = item

    def spell(self, key: str) -> str:
        return key


_EMPTY = CellType()  # comparing with it does not look into the other cell's contents


class Namespace(Store):
    """Some names of a class, or of a module's dict."""

    def __init__(self, owner: type | dict[str, Any], name: str) -> None:
        self.mapping = vars(owner) if isinstance(owner, type) else owner
        self.keys: list[str] = []
        self.is_searched = False  # for every name, of which `keys` has only those that it holds
        self.is_listed = False  # whether code that reflects may read all of it
        self.is_library = False  # a module that may load more of itself at any time
        super().__init__(owner, name)

    def read(self) -> dict[Any, Any]:
        return {key: self.mapping[key] for key in self.keys if key in self.mapping}

    def write(self, key: str, item: Any) -> None:
        if not isinstance(self.owner, type):
            super().write(key, item)
        elif item is MISSING:
            delattr(self.owner, key)
        else:
            setattr(self.owner, key, item)

    def spell(self, key: str) -> str:
        return f"{self.name}.{key}" if self.name else key


class Opaque(Store):
    """A library's object, of which we can only tell that it has changed."""

    def read(self) -> dict[Any, Any]:
        return {_state_of(self.owner): None}


def _state_of(item: Any) -> object:
    """Of a set, a queue, an array, an iterator, a file or a generator of random numbers."""
    kind = type(item)
    if kind is types.GeneratorType:
        frame = item.gi_frame
        return frame and (frame.f_lasti, *map(id, frame.f_locals.values()))
    if kind is itertools.cycle:  # it hides its place, so it always counts as changed
        return object()
    if isinstance(item, COLLECTIONS):
        return tuple(map(id, item))
    if kind is array.array:
        return item.tobytes()
    if kind.__name__ == "ndarray":
        return item.tobytes() if item.nbytes <= 1 << 20 else None
    if hasattr(kind, "is_inference") and hasattr(kind, "_version"):  # a tensor of torch
        return None if item.is_inference() else item._version
    if hasattr(kind, "bit_generator"):
        return repr(item.bit_generator.state)
    # `print` belongs to compile time.
    if item is sys.stdout or item is sys.stderr or kind.__name__ == "SystemRandom":
        return None
    for method in ("getstate", "get_state", "getvalue"):
        if hasattr(kind, method) and not getattr(item, "closed", False):
            return repr(getattr(item, method)())
    return (operator.length_hint(item, -1), repr(item)) if isinstance(item, Iterator) else None
