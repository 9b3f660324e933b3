"""Pointers in traced code."""

import abc
from typing import Any

from ... import tensors as host
from ...elements import AddressSpace
from ...tracing import Numeric, Type, Wrapper, apply, is_tracing, numeric_type, register
from ...tracing.numeric import Int8, Int32, Int64
from .._support import api
from .layout import Swizzle
from .tuples import as_coord


def pointer_text(type: Type) -> str:
    """Such as ptr<f32, gmem>. It shows only an alignment that is more than the element's."""
    parts = [str(type.element), str(AddressSpace(type.space))]
    if type.alignment > numeric_type(type.element).bytes:
        parts.append(f"align<{type.alignment}>")
    if type.parts:
        parts.append(type.part("swizzle").literal)
    return f"ptr<{', '.join(parts)}>"


@register("ptr")
class Pointer(Wrapper, abc.ABC):
    """The host's pointers count as instances too."""

    @property
    def dtype(self) -> type[Numeric]:
        return numeric_type(self.type.element)

    value_type = dtype

    @property
    def memspace(self) -> AddressSpace:
        return AddressSpace(self.type.space)

    @property
    def alignment(self) -> int:
        return self.type.alignment

    max_alignment = alignment

    @property
    def llvm_ptr(self) -> "Pointer":
        """The address before any swizzle, as `inline_asm` and the atomics take it."""
        return apply("with_swizzle", self) if self.type.parts else self

    @api
    def to_llvm_ptr(self) -> "Pointer":
        return self.llvm_ptr

    @api
    def toint(self) -> Any:
        return apply("ptr_to_int", self.llvm_ptr)

    @api
    def align(self, min_align: int) -> Any:
        """The next address that is a multiple of `min_align`, which may be this one."""
        if min_align <= self.alignment:
            return self
        gap = -self.toint() & (min_align - 1)
        moved = apply("assume_aligned", apply("recast", self, Int8) + gap, min_align)
        return apply("recast", moved, self.dtype)

    def __add__(self, offset: Any) -> Any:
        return apply("add_offset", self, as_coord(offset))

    __radd__ = __add__

    def __sub__(self, offset: Any) -> Any:
        return apply("sub", self, as_coord(offset))

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, Pointer):
            return NotImplemented
        return self.memspace == other.memspace and self.toint() == other.toint()

    def __ne__(self, other: object) -> Any:
        return (self == other) ^ True

    def __hash__(self) -> int:
        return hash(self.memspace)

    def __getitem__(self, offset: Any) -> Any:
        return apply("load", self, as_coord(offset))

    def __setitem__(self, offset: Any, value: Any) -> None:
        apply("store", self, as_coord(offset), as_element(value, self.dtype))

    __iter__ = None  # or Python would index it for ever

    @api
    def load(self) -> Any:
        return self[0]

    @api
    def store(self, value: Any) -> None:
        self[0] = value

    def __repr__(self) -> str:
        return pointer_text(self.type)


Pointer.register(host.Pointer)


def as_element(value: Any, dtype: type[Numeric]) -> Any:
    """A number as memory of that type takes it."""
    return dtype(value).ir_value()


@api
def make_ptr(
    dtype: type[Numeric],
    value: Any,
    mem_space: AddressSpace = AddressSpace.generic,
    *,
    assumed_align: int | None = None,
) -> Any:
    if not is_tracing():
        return host.make_ptr(dtype, value, mem_space, assumed_align)
    if isinstance(value, Pointer):
        value = value.toint()
    address = Int32(value) if mem_space == AddressSpace.smem else Int64(value)
    return apply("int_to_ptr", address, dtype, str(AddressSpace(mem_space)), assumed_align)


def recast(memory: Any, dtype: type[Numeric]) -> Any:
    """Of a pointer or tensor. Whoever asks for wider elements states their alignment."""
    return apply("recast", apply("assume_aligned", memory, dtype.bytes), dtype)


@api
def recast_ptr(
    ptr: Pointer, swizzle_: Swizzle | None = None, dtype: type[Numeric] | None = None
) -> Any:
    """The same address with this swizzle, or none, and perhaps other elements."""
    plain = ptr.llvm_ptr if dtype is None else recast(ptr.llvm_ptr, dtype)
    return plain if swizzle_ is None else apply("with_swizzle", plain, swizzle_)
