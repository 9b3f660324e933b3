"""Shared memory that sizes its launch."""

import enum
from typing import Any

from ...tracing import DSLRuntimeError, Numeric, apply, in_kernel, options, trace
from .._support import api
from ..cute.algebra import cosize
from ..cute.layout import Swizzle, make_layout
from ..cute.pointer import recast_ptr
from ..cute.structs import storage_of, view_of
from ..cute.tensor import make_tensor
from ..cute.tuples import as_coord

_BASE_ALIGNMENT = 1024

# A hint of where to place an allocation. Here all of them follow each other.
SmemPartition = enum.Enum("SmemPartition", "USER RESERVED")


def get_smem_capacity_in_bytes(compute_capability: str | None = None) -> int:
    """The most that a block can have: on that target, or else on the one compiled for."""
    if compute_capability is None:
        return int(apply("target_smem"))
    other = trace.Trace(options.resolve([f"--target={compute_capability}"]).settings)
    return other.value(other.builder.apply("target_smem", (), None, (), None)[0][0]).type.integer


class SmemAllocator:
    """Each allocation follows the last one of its kernel, also that of another allocator."""

    def __init__(self, *, loc: object = None, ip: object = None) -> None:
        if not in_kernel():
            raise DSLRuntimeError("shared memory is allocated in a kernel, but this is host code")

    capacity_in_bytes = staticmethod(get_smem_capacity_in_bytes)

    def _reserve(self, bytes: Any, alignment: int) -> Any:
        """Programs count on all the alignment that an offset has, so that is what is asked for."""
        notes = trace.current().kernel_notes
        offset = -(-notes.get(SmemAllocator, 0) // alignment) * alignment
        notes[SmemAllocator] = offset + (bytes if isinstance(bytes, int) else 0)
        free = min(offset & -offset or _BASE_ALIGNMENT, _BASE_ALIGNMENT)
        return apply("alloc_smem", bytes, free if free % alignment == 0 else alignment)

    @api
    def allocate(
        self, size_or_type: Any, byte_alignment: int = 1, *, partition: object = None
    ) -> Any:
        """A number of bytes gives a pointer, and so does a numeric type. A struct gives itself."""
        if isinstance(size_or_type, int | Numeric):
            return self._reserve(as_coord(size_or_type), byte_alignment)
        storage = apply("aligned_to", storage_of(size_or_type), byte_alignment)
        start = self._reserve(apply("size_of", storage), apply("align_of", storage))
        return view_of(size_or_type, start)

    @api
    def allocate_array(
        self,
        element_type: type[Numeric],
        num_elems: Any = 1,
        *,
        byte_alignment: int = 1,
        partition: object = None,
    ) -> Any:
        bits = apply("mul", as_coord(num_elems), apply("bit_width", element_type))
        start = self._reserve(apply("ceil_div", bits, 8), max(byte_alignment, element_type.bytes))
        return recast_ptr(start, dtype=element_type)

    @api
    def allocate_tensor(
        self,
        element_type: type[Numeric],
        layout: Any,
        byte_alignment: int = 1,
        swizzle: Swizzle | None = None,
        *,
        partition: object = None,
    ) -> Any:
        layout = layout if callable(layout) else make_layout(layout)
        start = self.allocate_array(element_type, cosize(layout), byte_alignment=byte_alignment)
        return make_tensor(recast_ptr(start, swizzle), layout)
