"""Finds the Python state that some code can reach: variables, attributes and containers.

Run-time control flow watches that state for changes, and a direct call for staleness. The search
follows names: of a class or a module it takes the attributes that some code it has met mentions.
"""

import builtins
import dis
import enum
import functools
import operator
import sys
import types
from collections.abc import Collection, Iterable, Iterator
from types import CellType, CodeType
from typing import Any

from .numeric import Numeric, NumericMeta
from .operations import Wrapper
from .values import Type, Value

MISSING: Any = object()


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
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return [
        n for n, member in members if type(member) is types.MemberDescriptorType and n[-2:] != "__"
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
        self.is_listed = False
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
    if kind.__name__ in ("set", "deque", "bytearray"):
        return tuple(map(id, item))
    if kind.__name__ == "ndarray":
        return item.tobytes() if item.nbytes < 1 << 16 else None
    if kind.__name__ == "Tensor":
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


_ATOMS = {int, float, bool, complex, str, bytes, range, type(None), type(...), Value, Type}
_MOST_FUNCTIONS = 1000  # past which the search has strayed into some library
_OURS = __name__.partition(".")[0]
_LIBRARIES = sys.stdlib_module_names | {
    "cuda",
    "jax",
    "numpy",
    "pytest",
    "torch",
    "triton",
    "tvm_ffi",
}
# Their functions and classes read nothing but their arguments.
_PURE = {"abc", "builtins", "collections", "contextlib", "copy", "dataclasses", "enum", "fractions"}
_PURE |= {"functools", "itertools", "math", "numbers", "operator", "types", "typing"}
_IMPURE_NAMES = {"print", "open", "input", "eval", "exec", "globals", "id", "breakpoint"}
_REFLECTIVE_NAMES = {"getattr", "hasattr", "vars", "dir", "__dict__", "attrgetter", "methodcaller"}
_WRAPPED = {  # what these call
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    functools.partialmethod: ("func", "args", "keywords"),
    slice: ("start", "stop", "step"),
    type(slot_names): ("__wrapped__",),
}
_DESCRIPTORS = (types.MemberDescriptorType, types.GetSetDescriptorType)


def _package(module: object) -> str:
    package = module.partition(".")[0] if isinstance(module, str) else ""
    return package[1:] if package[:1] == "_" and package[1:] in _LIBRARIES else package


@functools.lru_cache(maxsize=4096)
def _mentions(code: CodeType) -> tuple[frozenset[str], frozenset[str], bool]:
    """All its names, those of globals, and whether it imports; nested code included."""
    names, imports = set(code.co_names), False
    global_names, extension = set(), 0
    for opcode, argument in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if opcode in _GLOBAL_OPCODES:
            name = code.co_names[(extension | argument) >> _GLOBAL_OPCODES[opcode]]
            global_names.update([name] * name.isidentifier())  # not pytest's own
        imports |= opcode == dis.opmap["IMPORT_NAME"]
        extension = (extension | argument) << 8 if opcode == dis.EXTENDED_ARG else 0
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            more, more_globals, inner_imports = _mentions(inner)
            names, global_names = names | more, global_names | more_globals
            imports |= inner_imports
        elif isinstance(inner, str) and inner.isidentifier():  # perhaps for getattr
            names.add(inner)
    return frozenset(names), frozenset(global_names), imports


# With the shift that gives the index of the name.
_GLOBAL_OPCODES = {
    dis.opmap[n]: int(n == "LOAD_GLOBAL") for n in ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME")
}


class Transparent:
    """One of our objects, of which the search sees only `reaches()`."""

    takes_attributes = False  # of the user's, as a function does

    def reaches(self) -> Iterable[object]:
        return ()


class Reach:
    """The search. `is_complete` ends as False if code may read something that is in no store."""

    def __init__(self, skipped: Collection[CodeType] = ()) -> None:
        self.stores: list[Store] = []
        self.functions: list[types.FunctionType] = []
        self.instances: list[object] = []
        self.is_complete = True
        self.seen: dict[int, object] = {}
        self._skipped = skipped
        self._pending: list[tuple[object, str]] = []
        self._names: set[str] = set()
        self._is_reflective = False
        self._namespaces: dict[int, Namespace] = {}
        self._searched: list[Namespace] = []  # for every name that is mentioned

    def add(self, item: object, name: str) -> None:
        if type(item) not in _ATOMS and id(item) not in self.seen:
            self.seen[id(item)] = item
            self._pending.append((item, name))

    def add_variables(self, cells: dict[str, CellType], followed: Collection[str]) -> Variables:
        self.seen.update((id(cell), cell) for cell in cells.values())
        store = Variables(cells, "")
        self.stores.append(store)
        for name in store.saved.keys() & followed:
            self.add(store.saved[name], name)
        return store

    def add_globals(self, mapping: dict[str, Any], names: Collection[str]) -> None:
        self.is_complete &= all(n in mapping or n not in _IMPURE_NAMES for n in names)
        self._take(self._namespace(mapping, ""), names)

    def add_code(self, code: CodeType, its_globals: dict[str, Any]) -> None:
        names, global_names, imports = _mentions(code)
        self.is_complete &= not imports
        self.add_globals(its_globals, global_names)
        self.mention(names)

    def mention(self, names: frozenset[str]) -> None:
        fresh = names - self._names
        self._names |= fresh
        self._is_reflective |= not fresh.isdisjoint(_REFLECTIVE_NAMES)
        for namespace in self._searched if fresh else ():
            self._search(namespace, fresh)

    def finish(self) -> "Reach":
        while self._pending:
            self._visit(*self._pending.pop())
        return self

    def _namespace(self, owner: Any, name: str) -> Namespace:
        if id(owner) not in self._namespaces:
            self._namespaces[id(owner)] = Namespace(owner, name)
            self.stores.append(self._namespaces[id(owner)])
        return self._namespaces[id(owner)]

    def _take(self, namespace: Namespace, names: Iterable[str]) -> None:
        for key in sorted(set(names).difference(namespace.keys)):
            namespace.keys.append(key)
            if key in namespace.mapping:
                namespace.saved[key] = namespace.mapping[key]
                self.add(namespace.saved[key], namespace.spell(key))

    def _search(self, namespace: Namespace, names: Collection[str]) -> None:
        keys = namespace.mapping.keys()
        if self._is_reflective and namespace.is_listed:
            self._take(namespace, [key for key in keys if key[:2] != "__"])
            self.is_complete &= isinstance(namespace.owner, type)
        self._take(namespace, keys & names)

    def _open(self, owner: Any, name: str, is_listed: bool = True) -> Namespace:
        """Under reflection, code may read all that a listed namespace holds."""
        namespace = self._namespace(owner, name)
        namespace.is_listed = (
            is_listed and _package(namespace.mapping.get("__name__")) not in _KNOWN
        )
        self._searched.append(namespace)
        self._search(namespace, self._names)
        return namespace

    def _follow(self, store: Store) -> None:
        self.stores.append(store)
        for key, item in store.saved.items():
            if type(item) not in _ATOMS:
                self.add(item, store.spell(key))

    def _visit(self, item: Any, name: str) -> None:
        kind = type(item)
        if isinstance(item, Numeric | NumericMeta) or (
            isinstance(item, Wrapper) and not item.is_mutable
        ):
            return
        if isinstance(item, Transparent):
            for part in item.reaches():
                self.add(part, name)
            if item.takes_attributes:
                self._open(vars(item), name, is_listed=False)
        elif kind in _WRAPPED:
            for part in _WRAPPED[kind]:
                self.add(getattr(item, part), name)
        elif kind is types.FunctionType:
            self._visit_function(item)
        elif kind is types.BuiltinFunctionType:
            self._visit_builtin(item, name)
        elif isinstance(item, types.ModuleType):
            self._open(vars(item), name)
            self.is_complete &= "__getattr__" not in vars(item) or _package(item.__name__) in _KNOWN
        elif isinstance(item, type):
            self._visit_class(item)
        elif kind not in _DESCRIPTORS:
            self._visit_instance(item, name)

    def _is_users(self, module: str | None) -> bool:
        """Code of libraries is not searched."""
        package = _package(module)
        self.is_complete &= package in _KNOWN or package not in _LIBRARIES
        return package != _OURS and package not in _LIBRARIES

    def _visit_builtin(self, function: Any, name: str) -> None:
        if isinstance(function.__self__, types.ModuleType):
            is_impure = function.__self__ is builtins and function.__name__ in _IMPURE_NAMES
            self.is_complete &= not self._is_users(function.__self__.__name__) and not is_impure
        else:
            self.add(function.__self__, name)

    def _visit_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        if code in self._skipped:
            return
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if cells := {name: cell for name, cell in cells.items() if id(cell) not in self.seen}:
            self.add_variables(cells, cells)
        if not self._is_users(function.__globals__.get("__name__")):
            return
        if len(self.functions) == _MOST_FUNCTIONS:
            self.is_complete = False
            return
        self.functions.append(function)
        self.add_code(code, function.__globals__)
        for part in (function.__defaults__, function.__kwdefaults__, function.__dict__):
            self.add(part, function.__name__)

    def _visit_class(self, kind: type) -> None:
        if self._is_users(kind.__module__):
            namespace = self._open(kind, kind.__name__)
            methods = [n for n, m in vars(kind).items() if n[:2] == "__" and _is_method(m)]
            self._take(namespace, methods)
            for base in (*kind.__bases__, type(kind)):
                self.add(base, base.__name__)

    def _visit_instance(self, item: Any, name: str) -> None:
        kind = type(item)
        package = _package(kind.__module__)
        if isinstance(item, tuple | frozenset):
            for i, part in enumerate(item):
                self.add(part, f"{name}[{i}]")
        elif isinstance(item, list):
            self._follow(Items(item, name))
        elif isinstance(item, dict):
            self._follow(Entries(item, name))
        elif package in _LIBRARIES and kind.__name__ not in ("Namespace", "SimpleNamespace"):
            self.stores.append(Opaque(item, name))
            is_constant = package == "typing" or kind.__name__.lower().endswith("dtype")
            self.is_complete &= is_constant or kind.__name__ == "_tuplegetter"
            return
        if kind not in (tuple, frozenset, list, dict):
            self.add(kind, kind.__name__)
            self.instances.append(item)
            self.is_complete &= _is_plain(kind)
            if isinstance(item, enum.Enum):
                self.add(item.value, name)
            else:
                self._follow(Attributes(item, name))


_KNOWN = _PURE | {_OURS}


def _is_method(member: object) -> bool:
    return isinstance(member, types.FunctionType | staticmethod | classmethod | Transparent)


def _is_plain(kind: type) -> bool:
    """Whether its instances keep all their state in attributes and items."""
    in_python = (
        b for b in kind.__mro__ if b.__module__ not in ("builtins", "types", "collections")
    )
    return all("__dict__" in dir(base) or "__slots__" in vars(base) for base in in_python)
