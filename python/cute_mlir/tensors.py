"""Tensors, pointers and symbols: what a function is compiled for, and called with."""

import ctypes
import operator
from collections.abc import Iterable
from typing import Any, NoReturn, Self

from . import _native, dlpack
from .elements import AddressSpace, ElementType, address_space, element_type


class SymInt(_native.Value):
    """An integer that only a call knows. Wherever one symbol is used, it must get one value."""

    __slots__ = ()

    def __new__(cls, width: int = 32, *, divisibility: int = 1) -> Self:
        if width not in (32, 64):
            raise ValueError(f"a symbol has 32 or 64 bits, not {width}")
        _check_divisibility(width, divisibility)
        return cls._symbol(width, divisibility)

    @property
    def width(self) -> int:
        return self._symbol_facts()[0]

    @property
    def divisibility(self) -> int:
        return self._symbol_facts()[1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SymInt) and self._symbol_facts() == other._symbol_facts()

    def __hash__(self) -> int:
        return hash(self._symbol_facts())

    def __repr__(self) -> str:
        return _native.type_of(self).split('"')[1]


def _check_divisibility(width: int, divisibility: int) -> None:
    if not 0 < divisibility < 2 ** (width - 1):
        raise ValueError(f"{divisibility} is no divisibility of a {width}-bit integer")


def sym_int32(divisibility: int = 1) -> SymInt:
    return SymInt(32, divisibility=divisibility)


def sym_int64(divisibility: int = 1) -> SymInt:
    return SymInt(64, divisibility=divisibility)


class _Memory(_native.Value):
    """What tensors and pointers share."""

    __slots__ = ()

    @property
    def data_ptr(self) -> int:
        """The address of the first element; 0 for a fake tensor."""
        return self._pointer_facts()[1]

    @property
    def memspace(self) -> AddressSpace:
        return AddressSpace(self._pointer_facts()[2])

    @property
    def alignment(self) -> int:
        """In bytes, as assumed."""
        return self._pointer_facts()[3]

    @property
    def mlir_type(self) -> str:
        return _native.type_of(self)

    def __repr__(self) -> str:
        return f"{self.mlir_type} at {self.data_ptr:#x}"


class Pointer(_Memory):
    """An address with an element type. It keeps alive the object that it was made from."""

    __slots__ = ("_owner",)
    _owner: object

    @property
    def element_type(self) -> ElementType:
        return element_type(self._pointer_facts()[0])

    def __int__(self) -> int:
        return self.data_ptr


class Tensor(_Memory):
    """A tensor as the compiler sees it. It shares the data of its source, and keeps that alive."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int | SymInt, ...]:
        """The real extents, marked or not. A fake tensor may have symbols."""
        return self._tensor_facts(SymInt)[0]

    @property
    def stride(self) -> tuple[int | SymInt, ...]:
        return self._tensor_facts(SymInt)[1]

    @property
    def layout(self) -> str:
        """What is compiled for, such as "(3,4):(4,1)"."""
        return self._tensor_facts(SymInt)[2]

    @property
    def size_in_bytes(self) -> int | None:
        """From the lowest element to the end of the highest; None if that depends on a symbol."""
        size = self._tensor_facts(SymInt)[3]
        return None if size < 0 else size

    @property
    def leading_dim(self) -> int | None:
        """The mode with stride 1 and an extent above 1."""
        mode = self._tensor_facts(SymInt)[4]
        return None if mode < 0 else mode

    @property
    def element_type(self) -> ElementType:
        """Set it to read the memory as a type that is no wider. The shape stays."""
        return element_type(self._pointer_facts()[0])

    @element_type.setter
    def element_type(self, dtype: Any) -> None:
        self._set_element_type(element_type(dtype).mlir_type)

    @property
    def iterator(self) -> Pointer:
        pointer = Pointer._of_address(*self._pointer_facts())
        pointer._owner = self
        return pointer

    def _mode(self, mode: int) -> int:
        rank = len(self.shape)
        if not -rank <= mode < rank:
            raise ValueError(f"a tensor of rank {rank} has no mode {mode}")
        return mode % rank

    def mark_layout_dynamic(self, leading_dim: int | None = None) -> Self:
        """Makes extents and strides dynamic, but for the leading stride of 1 and strides of 0."""
        return self._mark_layout(-1 if leading_dim is None else self._mode(leading_dim))

    def mark_compact_shape_dynamic(
        self, mode: int, stride_order: Iterable[int] | None = None, divisibility: int = 1
    ) -> Self:
        """Makes one extent of a compact tensor dynamic. The order lists modes, outermost first."""
        _check_divisibility(64, divisibility)
        return self._mark_compact(self._mode(mode), _modes(stride_order), divisibility)

    def __getitem__(self, coordinate: object) -> NoReturn:
        raise TypeError("a cute_mlir.Tensor cannot be indexed; index the array that it came from")

    def __setitem__(self, coordinate: object, value: object) -> NoReturn:
        self.__getitem__(coordinate)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor_facts(SymInt)[5]

    def __dlpack__(self, *, max_version: tuple[int, int] | None = None, **options: Any) -> object:
        """Shares the data as it is, and waits for no stream."""
        if options.get("copy") or options.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError("a cute_mlir.Tensor cannot copy its data")
        return self._to_capsule(max_version is not None and max_version >= (1, 0))


def _modes(modes: Iterable[int | SymInt] | int | SymInt | None) -> tuple[int | SymInt, ...] | None:
    if modes is None:
        return None
    return tuple(modes) if isinstance(modes, Iterable) else (modes,)


def _alignment(assumed_align: int | None) -> int:
    """The C API takes 0 for its default."""
    if assumed_align is not None and not 0 < assumed_align <= 2**30:
        raise ValueError(f"an alignment is a power of two up to 2^30, not {assumed_align}")
    return assumed_align or 0


def is_torch_fake(kind: type) -> bool:
    return any(c.__name__ == "FakeTensor" and c.__module__[:5] == "torch" for c in kind.__mro__)


def _from_torch_fake(tensor: Any, assumed_align: int | None) -> Tensor:
    """It would export a capsule, but to memory that is not there."""
    shape, stride = (
        [n if isinstance(n, int) else sym_int64() for n in numbers]
        for numbers in (tensor.shape, tensor.stride())
    )
    if str(tensor.dtype).endswith("_x2"):
        raise ValueError(f"describe a FakeTensor of {tensor.dtype} with make_fake_tensor")
    space = AddressSpace.generic if tensor.device.type == "cpu" else AddressSpace.gmem
    return make_fake_tensor(
        tensor.dtype, shape, stride, memspace=space, assumed_align=assumed_align
    )


def from_dlpack(array: Any, assumed_align: int | None = None) -> Tensor:
    """A tensor with a static layout, from an array or a DLPack capsule. Nothing is copied."""
    if is_torch_fake(type(array)):
        return _from_torch_fake(array, assumed_align)
    capsule = array if dlpack.is_capsule(array) else dlpack.export(array)
    api = dlpack.exchange_api(type(array))
    return Tensor._from_capsule(capsule, _alignment(assumed_align), api)


def make_fake_tensor(
    dtype: Any,
    shape: Iterable[int | SymInt],
    stride: Iterable[int | SymInt],
    *,
    memspace: AddressSpace | str = AddressSpace.gmem,
    assumed_align: int | None = None,
) -> Tensor:
    """A tensor without data, to compile for."""
    name, space = element_type(dtype).mlir_type, address_space(memspace)
    return Tensor._fake(name, _modes(shape), _modes(stride), None, space, _alignment(assumed_align))


def make_fake_compact_tensor(
    dtype: Any,
    shape: Iterable[int | SymInt],
    *,
    stride_order: Iterable[int] | None = None,
    memspace: AddressSpace | str = AddressSpace.gmem,
    assumed_align: int | None = None,
) -> Tensor:
    """The same, without gaps. Entry i of the order is the rank of mode i; rank 0 has stride 1."""
    name, space, order = (
        element_type(dtype).mlir_type,
        address_space(memspace),
        _modes(stride_order),
    )
    return Tensor._fake(name, _modes(shape), None, order, space, _alignment(assumed_align))


def make_ptr(
    dtype: Any,
    value: Any,
    mem_space: AddressSpace | str = AddressSpace.generic,
    assumed_align: int | None = None,
) -> Pointer:
    """A pointer, from an integer or a ctypes pointer."""
    if isinstance(value, ctypes._Pointer | ctypes.c_void_p | ctypes.Array):
        address = ctypes.cast(value, ctypes.c_void_p).value or 0
    elif hasattr(value, "__index__") and 0 <= operator.index(value) < 2**64:
        address = operator.index(value)
    else:
        raise ValueError(f"an address is a 64-bit integer or a ctypes pointer, not {value!r}")
    name, space = element_type(dtype).mlir_type, address_space(mem_space)
    pointer = Pointer._of_address(name, address, space, _alignment(assumed_align), False)
    pointer._owner = value
    return pointer
