"""Pointers in traced code."""

import abc
from typing import Any

from ... import tensors as host
from ...elements import AddressSpace
from ...tracing import Numeric, Type, Wrapper, apply, is_tracing, numeric_type, register
from ...tracing.numeric import Int8, Int32, Int64
from .._support import api, unsupported
from .layout import Swizzle
from .ssa import TensorSSA, full, is_vector
from .tuples import as_coord, size

_NARROW_SPACES = AddressSpace.smem, AddressSpace.tmem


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
        """It holds also after a swizzle is applied, as programs do by hand."""
        swizzle = self.type.part("swizzle") if self.type.parts else None
        if swizzle is None or not swizzle.part("bits").integer:
            return self.type.alignment
        return min(self.type.alignment, 1 << swizzle.part("base").integer)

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
        if min_align <= self.type.alignment:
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

    def raw_ptr(self) -> "Pointer":
        return self

    def _elements(self, shape: Any, alignment: int | None) -> Any:
        return apply("make_tensor", apply("assume_aligned", self, alignment or 1), shape, True)

    @api
    def load(
        self,
        *,
        count: int | None = None,
        alignment: int | None = None,
        is_volatile: bool = False,
        is_invariant: bool = False,
    ) -> Any:
        """A number, or a vector of `count`. `is_invariant` is a hint."""
        if is_volatile and count is None:
            return apply("atomic_load", self, order="relaxed", scope="system")
        if is_volatile:
            unsupported("a volatile load of a vector")
        return self[0] if count is None else self._elements(count, alignment).load()

    @api
    def store(self, value: Any, *, alignment: int | None = None, is_volatile: bool = False) -> None:
        if is_vector(value) and is_volatile:
            unsupported("a volatile store of a vector")
        if is_vector(value):
            self._elements(size(TensorSSA(value)), alignment).store(TensorSSA(value))
        elif is_volatile:
            number = as_element(value, self.dtype)
            apply("atomic_store", self, 0, number, order="relaxed", scope="system")
        else:
            self[0] = value

    @api
    def masked_load(
        self, mask: TensorSSA, *, default: Any = 0, alignment: int | None = None
    ) -> Any:
        """`default` stands for the elements where the mask is false, which are not read."""
        result = full(mask.shape, default, self.dtype)
        apply("copy", self._elements(mask.shape, alignment), result, None, mask)
        return result

    @api
    def masked_store(
        self, value: TensorSSA, mask: TensorSSA, *, alignment: int | None = None
    ) -> None:
        apply("copy", value.to(self.dtype), self._elements(mask.shape, alignment), None, mask)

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
    address = Int32(value) if mem_space in _NARROW_SPACES else Int64(value)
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
