"""`cutlass.Array`: memory that is indexed as in C, and read and written in vectors."""

from typing import Any

from ..elements import AddressSpace
from ..tracing import Numeric, unwrap
from ._mlir.dialects.llvm import PointerType
from ._support import api, unsupported
from .cute import arch
from .cute.layout import make_ordered_layout
from .cute.pointer import Pointer, make_ptr, recast_ptr
from .cute.tensor import Tensor, make_rmem_tensor, make_tensor
from .cute.tuples import rank, size


@api
def inttoptr(value: Any, mem_space: int, dtype: type[Numeric]) -> Any:
    """The space is an AddressSpace, or LLVM's number for one."""
    space = mem_space if isinstance(mem_space, AddressSpace) else PointerType.get(mem_space)
    return make_ptr(dtype, value, space)


class Array(Tensor):
    """A new array in registers or shared memory, or a view at a pointer. Rows are contiguous.

    A kernel's parameter with this annotation makes one of a tensor.
    """

    @api
    def __init__(
        self,
        base: Any,
        shape: Any,
        *,
        dtype: type[Numeric] | None = None,
        space: AddressSpace = AddressSpace.rmem,
        alignment: int | None = None,
    ) -> None:
        """`base` is the type of a new array's elements, or else the pointer."""
        modes = shape if isinstance(shape, tuple) else (shape,)
        layout = make_ordered_layout(modes, tuple(reversed(range(len(modes)))))
        if isinstance(base, Pointer | Tensor):
            start = recast_ptr(base.iterator if isinstance(base, Tensor) else base, dtype=dtype)
        elif space == AddressSpace.smem:
            start = arch.alloc_smem(base, size(modes), alignment)
        elif space == AddressSpace.rmem:
            start = make_rmem_tensor(size(modes), base).iterator
        else:
            unsupported(f"a new array in {space}")
        self.value = make_tensor(start, layout).value

    @classmethod
    def __cute_parameter__(cls, item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        array = object.__new__(cls)
        array.value = unwrap(item)
        return array

    @api
    def data_ptr(self, offset: Any = 0) -> Any:
        return self.iterator + offset

    @api
    def subview(self, offset: Any) -> "Array":
        """The elements from an offset on."""
        return Array(self.data_ptr(offset), size(self) - offset)

    @api
    def __getitem__(self, index: Any) -> Any:
        """One integer is an offset in memory, and `offset:count` gives a vector."""
        if isinstance(index, slice):
            return self.load(_start(index), index.stop)
        return super().__getitem__(index) if self._is_coord(index) else self.iterator[index]

    @api
    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            self.store(value, _start(index), index.stop)
        elif self._is_coord(index):
            super().__setitem__(index, value)
        else:
            self.iterator[index] = value

    def _is_coord(self, index: Any) -> bool:
        return isinstance(index, tuple) or rank(self) == 1

    @api
    def load(self, offset: Any = 0, vector_size: int | None = None, **options: Any) -> Any:
        return self.data_ptr(offset).load(count=vector_size, **options)

    @api
    def store(  # type: ignore[override]
        self, value: Any, offset: Any = 0, vector_size: int | None = None, **options: Any
    ) -> None:
        if vector_size is not None:
            value = value.reshape(vector_size)
        self.data_ptr(offset).store(value, **options)

    @api
    def masked_load(self, offset: Any, vector_size: int, mask: Any, **options: Any) -> Any:
        return self.data_ptr(offset).masked_load(_truths(mask).reshape(vector_size), **options)

    @api
    def masked_store(self, offset: Any, value: Any, mask: Any, **options: Any) -> None:
        self.data_ptr(offset).masked_store(value, _truths(mask), **options)


def _truths(mask: Any) -> Any:
    return Tensor.load(mask) if isinstance(mask, Tensor) else mask


def _start(index: slice) -> Any:
    return 0 if index.start is None else index.start
