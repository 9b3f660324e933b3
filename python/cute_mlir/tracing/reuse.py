"""When a direct call may reuse compiled code: its arguments have the same key, and nothing that the
trace could read has changed."""

import operator
from collections.abc import Callable
from types import MethodType
from typing import Any

from .. import _native
from ..elements import Scalar
from . import arguments
from .arguments import Form
from .entry import Result
from .joins import is_same
from .numeric import Numeric
from .operations import Wrapper
from .reach import Reach
from .stores import MISSING, Attributes, Entries, Items, Namespace, Variables, slot_names

_BY_VALUE = {int, bool, str, bytes, type(None), range}


def constant_key(item: Any) -> object:
    """Other objects count by identity, so whoever keeps the key must keep them too."""
    kind = type(item)
    if kind in _BY_VALUE:
        return kind, item
    if kind is float:
        return repr(item)
    if kind is tuple or kind is list:
        return kind, *map(constant_key, item)
    if kind is MethodType:
        return kind, id(item.__func__), id(item.__self__)
    if isinstance(item, Numeric) and item.is_constant:
        return kind, repr(item.value)
    if isinstance(item, Wrapper) and not item.is_mutable and len(vars(item)) == 1:
        return kind, item.type.text
    return id(item)


def form_key(form: Form) -> object:
    """That of an object with a protocol is like no other: what it hides may have changed."""
    detail = constant_key(form.detail) if form.role == "constant" else form.detail
    return form.role, detail, *[(key, form_key(part)) for key, part in form.parts]


def leaf_key(leaf: object) -> object:
    """A form already has a number's type."""
    return None if type(leaf) is Scalar or arguments.is_stream(leaf) else _native.type_of(leaf)


def _integer_key(number: int) -> object:
    return (number + 2**31 >> 32 != 0) + (number >= 2**63)


# For each class whose instances a compiled function takes as they are, the key of their types.
plain_keys: dict[type, Callable[[Any], object]] = {int: _integer_key, float: type, bool: type}


def learn_plain(item: object, form: Form) -> None:
    if form.role == "stream":
        plain_keys.setdefault(type(item), type)
    elif form.role == "leaf" and form.detail is None:
        plain_keys.setdefault(type(item), _native.type_of)
    elif form.role == "leaf" and isinstance(item, Numeric):
        plain_keys.setdefault(type(item), type)


def constants_in(form: Form) -> list[object]:
    return [form.detail, *(item for _, part in form.parts for item in constants_in(part))]


def is_immutable(item: object) -> bool:
    is_fixed = isinstance(item, Wrapper) and not item.is_mutable
    return is_fixed or type(item) in _BY_VALUE or isinstance(item, float | type | Result)


def _is_equal(a: Any, b: Any) -> bool:
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(_is_equal, a, b))
    if isinstance(a, Wrapper) and type(a) is type(b) and not a.is_mutable:
        return a.type.is_static and constant_key(a) == constant_key(b)
    return is_same(a, b)


class Guard:
    """The state that code can reach from some roots. It is checked without a loop in Python."""

    def __init__(self, roots: list[object]) -> None:
        self._roots = roots  # keys hold their ids
        reach = Reach()
        for root in roots:
            reach.add(root, "")
        self.is_complete = reach.finish().is_complete
        self._stores = reach.stores
        items: list[tuple[Any, Any, Any]] = []
        attributes: list[tuple[Any, str, Any]] = []
        sized: list[Any] = []
        absent: list[tuple[Any, str]] = []
        for store in reach.stores:
            owner, saved = store.owner, store.saved
            if isinstance(store, Variables):
                attributes += [(owner[name], "cell_contents", saved[name]) for name in saved]
                self.is_complete &= len(saved) == len(owner)
            elif isinstance(store, Namespace):
                items += [(store.mapping, key, item) for key, item in saved.items()]
                absent += [(store.mapping, key) for key in store.keys if key not in saved]
                sized += [store.mapping] if store.name else []
            elif isinstance(store, Attributes):
                slots, held = slot_names(owner.__class__), getattr(owner, "__dict__", None)
                attributes += [(owner, key, saved.get(key, MISSING)) for key in slots]
                attributes.append((owner, "__class__", owner.__class__))
                if held is not None:
                    attributes.append((owner, "__dict__", held))
                    items += [(held, key, item) for key, item in held.items()]
                    sized.append(held)
            elif isinstance(store, Items | Entries):
                items += [(owner, key, item) for key, item in saved.items()]
                sized.append(owner)
        for function in reach.functions:
            names = ("__code__", "__defaults__", "__kwdefaults__")
            attributes += [(function, name, getattr(function, name)) for name in names]
        self._items, self._attributes = _columns(items, 3), _columns(attributes, 3)
        self._absent, self._sized, self._sizes = _columns(absent, 2), sized, list(map(len, sized))
        self._missing = [MISSING] * len(attributes)
        self._ordered = [
            (s.owner, list(s.saved))
            for s in reach.stores
            if isinstance(s, Entries) and len(s.saved) > 1
        ]

    def holds(self) -> bool:
        mappings, keys, items = self._items
        owners, names, attributes = self._attributes
        try:
            return (
                list(map(len, self._sized)) == self._sizes
                and all(map(operator.is_, map(operator.getitem, mappings, keys), items))
                and all(map(operator.is_, map(getattr, owners, names, self._missing), attributes))
                and not any(map(operator.contains, *self._absent))
                and (not self._ordered or all(list(d) == keys for d, keys in self._ordered))
            )
        except (LookupError, ValueError):  # a key is gone, or a cell is empty
            return False

    def holds_equal_values(self) -> bool:
        """Whether a trace since has changed nothing, or only written what was there."""
        for store in self._stores:
            now = store.changed()
            if now is not None and not (
                now.keys() == store.saved.keys()
                and all(_is_equal(now[k], store.saved[k]) for k in now)
            ):
                return False
        return True


def _columns(rows: list[Any], count: int) -> list[Any]:
    return list(zip(*rows, strict=True)) or [()] * count
