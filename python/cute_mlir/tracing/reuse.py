"""When a direct call may reuse compiled code: its arguments have the same key, and nothing that the
trace could read has changed."""

from collections.abc import Callable
from functools import partial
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
    return None if type(leaf) is Scalar or arguments.is_stream(leaf) else _native.type_key(leaf)


def _integer_key(number: int) -> object:
    return (number + 2**31 >> 32 != 0) + (number >= 2**63)


# For each class whose instances a compiled function takes as they are, the key of their types.
plain_keys: dict[type, Callable[[Any], object]] = {int: _integer_key, float: type, bool: type}


def learn_plain(item: object, form: Form) -> None:
    if form.role == "stream":
        plain_keys.setdefault(type(item), type)
    elif form.role == "leaf" and form.detail is None:
        plain_keys.setdefault(type(item), _native.type_key)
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
    """The state that code can reach from some roots."""

    def __init__(self, roots: list[object]) -> None:
        self._roots = roots  # keys hold their ids
        reach = Reach()
        for root in roots:
            reach.add(root, "")
        self.is_complete = reach.finish().is_complete
        self._stores = reach.stores
        items: list[tuple[Any, Any, object]] = []
        attributes: list[tuple[Any, str, object]] = []
        sized: list[Any] = []
        for store in reach.stores:
            owner, saved = store.owner, store.saved
            if isinstance(store, Variables):
                attributes += [
                    (c, "cell_contents", saved.get(n, MISSING)) for n, c in owner.items()
                ]
            elif isinstance(store, Namespace):
                items += [(store.mapping, key, saved.get(key, MISSING)) for key in store.keys]
                sized += [store.mapping] if store.is_searched else []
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
        lengths = [(owner, len(owner)) for owner in sized]
        self._is_unchanged = partial(_native.is_unchanged, items, attributes, lengths, MISSING)
        dicts = (s for s in reach.stores if isinstance(s, Entries) and len(s.saved) > 1)
        self._orders = [(store.owner, list(store.saved)) for store in dicts]

    def holds(self) -> bool:
        return self._is_unchanged() and (
            not self._orders or all(list(owner) == keys for owner, keys in self._orders)
        )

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
