"""Finds the Python state that some code can reach: variables, attributes and containers.

Run-time control flow watches that state for changes, and a direct call for staleness. The search
follows names: of a class or a module it takes the attributes that some code it has met mentions.
"""

import builtins
import dis
import enum
import functools
import gc
import sys
import types
import weakref
from collections.abc import Collection, Iterable
from types import CellType, CodeType
from typing import Any

from .numeric import Numeric, NumericMeta
from .operations import Wrapper
from .stores import COLLECTIONS, Attributes, Entries, Items, Namespace, Opaque, Store, Variables
from .values import Type, Value

_ATOMS = {int, float, bool, complex, str, bytes, range, type(None), type(...), Value, Type}
_MOST_FUNCTIONS = 1000  # past which the search has strayed into some library
_OURS = __name__.partition(".")[0]
_LIBRARIES = {"cuda", "jax", "numpy", "pytest", "torch", "triton", "tvm_ffi"}
_LIBRARIES |= sys.stdlib_module_names
# Their functions and classes read nothing but their arguments.
_PURE = {"abc", "builtins", "collections", "contextlib", "copy", "dataclasses", "enum", "fractions"}
_PURE |= {"functools", "itertools", "math", "numbers", "operator", "reprlib", "types", "typing"}
_KNOWN = _PURE | {_OURS}
# Their objects may hold the user's.
_HOLDERS = {"builtins", "collections", "contextlib", "itertools", "queue", "weakref", "_thread"}
_MACHINERY = (types.FrameType, types.TracebackType, CodeType)
_IMPURE_NAMES = {"print", "open", "input", "eval", "exec", "globals", "id", "__import__"}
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
    type(functools.cache(len)): ("__wrapped__",),
}
_IMMUTABLE_TYPE = 1 << 8  # the flag of most classes that are written in C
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
        self.is_complete = True
        self.seen: dict[int, object] = {}
        self._skipped = skipped
        self._pending: list[tuple[object, str]] = []
        self._names: set[str] = set()
        self._fresh: set[str] = set()  # mentioned, but not yet sought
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
        for name in sorted(store.saved.keys() & followed):  # the order decides the traced code
            self.add(store.saved[name], name)
        return store

    def add_globals(self, mapping: dict[str, Any], names: Collection[str]) -> None:
        self.is_complete &= all(n in mapping or n not in _IMPURE_NAMES for n in names)
        if "globals" in names:
            names = [key for key in mapping if key[:2] != "__"]
        self._take(self._namespace(mapping, ""), names)

    def add_code(self, code: CodeType, its_globals: dict[str, Any]) -> None:
        names, global_names, imports = _mentions(code)
        self.is_complete &= not imports
        self.add_globals(its_globals, global_names)
        self.mention(names)

    def mention(self, names: frozenset[str]) -> None:
        self._fresh |= names - self._names

    def watch(self) -> list[Store]:
        """Finishes, and gives the stores that the user's code may change."""
        return [s for s in self.finish().stores if not (isinstance(s, Namespace) and s.is_library)]

    def finish(self) -> "Reach":
        while self._pending or self._fresh:
            while self._pending:
                self._visit(*self._pending.pop())
            # Many names at a time, since each round looks into every namespace.
            fresh, self._fresh = self._fresh, set()
            self._names |= fresh
            self._is_reflective |= not fresh.isdisjoint(_REFLECTIVE_NAMES)
            for namespace in self._searched if fresh else ():
                self._search(namespace, fresh)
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
            if not namespace.is_library:  # `sys.modules` alone leads everywhere
                self._take(namespace, [key for key in keys if key[:2] != "__"])
            self.is_complete &= isinstance(namespace.owner, type)
        self._take(namespace, keys & names)

    def _open(self, owner: Any, name: str, is_listed: bool = True) -> Namespace:
        namespace = self._namespace(owner, name)
        namespace.is_listed = (
            is_listed and _package(namespace.mapping.get("__name__")) not in _KNOWN
        )
        namespace.is_searched = True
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
        if isinstance(item, Numeric | NumericMeta):
            return
        if isinstance(item, Wrapper) and not item.is_mutable:
            for part in vars(item).values():
                self.add(part, name)
        elif isinstance(item, Transparent):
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
            self._visit_module(item, name)
        elif isinstance(item, type):
            self._visit_class(item)
        elif kind not in _DESCRIPTORS:
            self._visit_instance(item, name)

    def _is_users(self, module: str | None) -> bool:
        """Code of libraries is not searched."""
        package = _package(module)
        self.is_complete &= package in _KNOWN or package not in _LIBRARIES
        return package != _OURS and package not in _LIBRARIES

    def _visit_module(self, module: types.ModuleType, name: str) -> None:
        package = _package(module.__name__)
        is_whole = "__getattr__" not in vars(module) or package in _KNOWN
        self.is_complete &= is_whole
        if is_whole or package not in _LIBRARIES:  # else it is neither watched nor guarded
            is_library = package == _OURS or package in _LIBRARIES
            self._namespace(vars(module), name).is_library = is_library
            self._open(vars(module), name)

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
        held, module = Variables(cells, "").saved, function.__globals__.get("__name__")
        if not self._is_users(module):
            for name, item in held.items():  # a wrapper leads to what it wraps
                self.add(item if callable(item) or _package(module) == _OURS else None, name)
            self.add(vars(function).get("registry"), function.__name__)  # of singledispatch
            return
        if fresh := {name: cell for name, cell in cells.items() if id(cell) not in self.seen}:
            self.add_variables(fresh, ())
        for name, item in held.items():
            self.add(item, name)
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
        elif item is sys.modules:  # it leads everywhere
            self.is_complete = False
        elif isinstance(item, dict):
            self._follow(Entries(item, name))
            for key in item:
                self.add(key, name)
        elif package in _LIBRARIES and kind.__name__ not in ("Namespace", "SimpleNamespace"):
            self.stores.append(Opaque(item, name))
            self.is_complete &= _is_constant(kind)
            if package in _HOLDERS and not _is_constant(kind) and kind not in _MACHINERY:
                self._look_into(item, name)
            return
        elif isinstance(item, COLLECTIONS):
            self.stores.append(Opaque(item, name))
            self.is_complete = False
            for part in item:
                self.add(part, name)
        if kind not in (tuple, frozenset, list, dict):
            self.add(kind, kind.__name__)
            self.is_complete &= _is_plain(kind)
            if isinstance(item, enum.Enum):
                self.add(item.value, name)
                self._open(vars(item), name, is_listed=False)
            else:
                self._follow(Attributes(item, name))

    def _look_into(self, item: Any, name: str) -> None:
        """Follows what a container, a view or an iterator of Python's own library holds."""
        if hasattr(item, "__dict__"):
            self._follow(Attributes(item, name))
        else:
            for part in [item()] if isinstance(item, weakref.ref) else gc.get_referents(item):
                for piece in part if type(part) is tuple else [part]:
                    self.add(piece, name)


def _is_method(member: object) -> bool:
    return isinstance(member, types.FunctionType | staticmethod | classmethod | Transparent)


def _is_constant(kind: type) -> bool:
    """Of a library's class: annotations, element types, sentinels and named tuples' fields."""
    name = kind.__name__
    is_marker = kind in (object, types.UnionType, types.GenericAlias) or name == "_tuplegetter"
    is_type = kind.__module__ in ("typing", "dataclasses") or name.lower().endswith("dtype")
    return is_marker or is_type


def _is_plain(kind: type) -> bool:
    """Whether its instances keep all their state in attributes and items."""
    bases = (b for b in kind.__mro__ if b.__module__ not in ("builtins", "types", "collections"))
    return all(
        not base.__flags__ & _IMMUTABLE_TYPE and (base.__dictoffset__ or "__slots__" in vars(base))
        for base in bases
    )
