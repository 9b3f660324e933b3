"""`@cute.struct`: the layout of a block of memory, which the ops of storage work out as C would."""

import inspect
import operator
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any, ClassVar

from ...tracing import DSLRuntimeError, Numeric, Value, apply, apply_raw
from ...tracing.numeric import Int8
from .._support import api
from .layout import Swizzle
from .pointer import Pointer, recast_ptr
from .tensor import make_tensor


class ScalarMember(Pointer):
    """A member that holds one number. Assigning to the member stores."""

    @property
    def ptr(self) -> Pointer:
        return Pointer(self.value)


class Array:
    """A member that is a MemRange."""

    def __init__(self, start: Pointer, count: int) -> None:
        self._start, self._count = start, count

    @api
    def data_ptr(self) -> Pointer:
        return self._start

    @api
    def get_tensor(
        self, layout: Any, swizzle: Swizzle | None = None, dtype: type[Numeric] | None = None
    ) -> Any:
        return make_tensor(recast_ptr(self._start, swizzle, dtype), layout)

    def __getitem__(self, index: Any) -> Any:
        return self.get_tensor(self._count)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.get_tensor(self._count)[index] = value


@dataclass(frozen=True)
class MemRange:
    """`MemRange[dtype, count]` is an array."""

    dtype: type[Numeric]
    size: int

    def __class_getitem__(cls, parameters: tuple[Any, Any]) -> "MemRange":
        dtype, count = parameters
        return cls(dtype, operator.index(count))


@dataclass(frozen=True)
class Align:
    """`Align[member, bytes]` raises the alignment of a member."""

    dtype: Any
    align: int

    def __class_getitem__(cls, parameters: tuple[Any, Any]) -> "Align":
        return cls(*parameters)


def _is_scalar(member: Any) -> bool:
    return isinstance(member, type) and issubclass(member, Numeric)


def storage_of(member: Any) -> object:
    if isinstance(member, Align):
        return apply_raw("aligned_to", storage_of(member.dtype), member.align)
    if isinstance(member, MemRange):
        return apply_raw("array_of", member.dtype, member.size)
    if _is_scalar(member):
        return member
    if isinstance(member, type) and issubclass(member, Struct):
        return member._storage
    raise DSLRuntimeError(
        f"a member is a numeric type, a MemRange, an Align or a struct, but got {member!r}"
    )


def view_of(member: Any, start: Pointer) -> Any:
    """What the member is in memory that starts there."""
    if isinstance(member, Align):
        return view_of(member.dtype, start)
    if isinstance(member, MemRange):
        return Array(recast_ptr(start, dtype=member.dtype), member.size)
    if _is_scalar(member):
        return ScalarMember(recast_ptr(start, dtype=member).value)
    return member(start)


class Struct:
    """What a decorated class gains. An instance is a view of the memory at a pointer."""

    _storage: ClassVar[Value]

    def __init__(self, base: Pointer) -> None:
        bytes = recast_ptr(base, dtype=Int8)
        self._base = apply("assume_aligned", bytes, self.__alignof__())

    @classmethod
    def size_in_bytes(cls) -> int:
        return int(apply("size_of", cls._storage))

    __sizeof__ = size_in_bytes

    @classmethod
    def __alignof__(cls) -> int:
        return int(apply("align_of", cls._storage))


def _member(name: str, member: Any, offset: int) -> property:
    def read(self: Struct) -> Any:
        return view_of(member, self._base + offset)

    def write(self: Struct, value: Any) -> None:
        target = read(self)
        if not isinstance(target, ScalarMember):
            raise DSLRuntimeError(f"the member '{name}' is no scalar, so it cannot be assigned")
        target.store(value)

    return property(read, write)


def _declare(op: str, cls: type, frame: FrameType) -> type[Struct]:
    """`frame` defines the class, and has the names of annotations that are text."""
    members = inspect.get_annotations(
        cls, globals=frame.f_globals, locals=frame.f_locals, eval_str=True
    )
    fields = [part for name, member in members.items() for part in (name, storage_of(member))]
    storage = apply_raw(op, *fields)
    namespace: dict[str, object] = {
        name: _member(name, member, apply("offset_of", storage, name))
        for name, member in members.items()
    }
    namespace |= {"_storage": storage, "__module__": cls.__module__, "__doc__": cls.__doc__}
    return type(cls.__name__, (Struct, cls), namespace)


class struct:
    """Decorates a class whose annotations are its members, which follow each other."""

    MemRange = MemRange
    Align = Align

    def __new__(cls, declared: type) -> Any:
        return _declare("struct_of", declared, sys._getframe(1))


def union(declared: type) -> Any:
    """The same, with members that share their bytes."""
    return _declare("union_of", declared, sys._getframe(1))
