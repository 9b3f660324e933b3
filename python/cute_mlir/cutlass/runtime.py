"""The arguments of host functions: real tensors and pointers, and fakes to compile for."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

from .. import _native, paths, tensors, tvm
from ..elements import AddressSpace, element_type
from ..tensors import SymInt, sym_int32, sym_int64
from ..tracing import Numeric, Value, numeric_type, wrap
from ..tracing.arguments import Stream
from .dtypes import TFloat32

__all__ = [
    "Pointer",
    "SymInt",
    "Tensor",
    "find_runtime_libraries",
    "from_dlpack",
    "load_module",
    "make_fake_compact_tensor",
    "make_fake_stream",
    "make_fake_tensor",
    "make_ptr",
    "nullptr",
    "sym_int",
    "sym_int32",
    "sym_int64",
]

T = TypeVar("T")


class _Argument:
    """The protocol through which a class of the user's passes a tensor or pointer that it holds."""

    __slots__ = ()

    def __c_pointers__(self) -> list[object]:
        return [self]

    __extract_mlir_values__ = __c_pointers__

    def __get_mlir_types__(self) -> list[str]:
        return [_native.type_of(self)]

    def __new_from_mlir_values__(self, values: Sequence[Any]) -> Any:
        return wrap(values[0]) if isinstance(values[0], Value) else values[0]


class Pointer(tensors.Pointer, _Argument):
    __slots__ = ()

    @property
    def dtype(self) -> type[Numeric]:
        return numeric_type(self._pointer_facts()[0])

    element_type = value_type = dtype  # type: ignore[assignment]

    @property
    def _pointer(self) -> int:
        return self.data_ptr

    def __str__(self) -> str:
        return f"Ptr<{self.data_ptr:#018x}@{self.memspace}>"


class Tensor(tensors.Tensor, _Argument):
    """A cute_mlir.Tensor whose element type is one of the numeric classes."""

    __slots__ = ()

    @property  # type: ignore[override]
    def element_type(self) -> type[Numeric]:
        is_tf32 = isinstance(self, _TFloat32Tensor)
        return TFloat32 if is_tf32 else numeric_type(self._pointer_facts()[0])

    @element_type.setter
    def element_type(self, dtype: type[Numeric]) -> None:
        self._set_element_type(element_type(dtype).mlir_type)
        if (dtype is TFloat32) != isinstance(self, _TFloat32Tensor):
            _as(_TFloat32Tensor if dtype is TFloat32 else Tensor, self)

    dtype = element_type

    @property
    def iterator(self) -> Pointer:
        return _as(Pointer, super().iterator)

    def __str__(self) -> str:
        return f"Tensor<{self.data_ptr:#018x}@{self.memspace} o {self.layout}>"


class _TFloat32Tensor(Tensor):
    """The compiler sees Float32."""

    __slots__ = ()


def _as(kind: type[T], value: object) -> T:
    value.__class__ = kind
    return cast(T, value)


def from_dlpack(
    tensor: Any,
    assumed_align: int | None = None,
    use_32bit_stride: bool = False,
    *,
    enable_tvm_ffi: bool = False,
) -> Tensor:
    """The last two are hints: offsets never wrap, and any tensor can pass through TVM-FFI."""
    return _as(Tensor, tensors.from_dlpack(tensor, assumed_align))


def make_fake_tensor(
    dtype: type[Numeric],
    shape: Iterable[int | SymInt],
    stride: Iterable[int | SymInt],
    *,
    memspace: AddressSpace = AddressSpace.gmem,
    assumed_align: int | None = None,
) -> Tensor:
    fake = tensors.make_fake_tensor(
        dtype, shape, stride, memspace=memspace, assumed_align=assumed_align
    )
    return _as(Tensor, fake)


def make_fake_compact_tensor(
    dtype: type[Numeric],
    shape: Iterable[int | SymInt],
    *,
    stride_order: Iterable[int] | None = None,
    memspace: AddressSpace = AddressSpace.gmem,
    assumed_align: int | None = None,
    use_32bit_stride: bool = False,
) -> Tensor:
    fake = tensors.make_fake_compact_tensor(
        dtype, shape, stride_order=stride_order, memspace=memspace, assumed_align=assumed_align
    )
    return _as(Tensor, fake)


def make_ptr(
    dtype: type[Numeric],
    value: Any,
    mem_space: AddressSpace = AddressSpace.generic,
    assumed_align: int | None = None,
) -> Pointer:
    """From an integer, a ctypes pointer or a CUdeviceptr."""
    address = int(value) if type(value).__name__ == "CUdeviceptr" else value
    return _as(Pointer, tensors.make_ptr(dtype, address, mem_space, assumed_align))


def nullptr(
    dtype: type[Numeric],
    mem_space: AddressSpace = AddressSpace.generic,
    assumed_align: int | None = None,
) -> Pointer:
    return make_ptr(dtype, 0, mem_space, assumed_align)


def make_fake_stream(*, use_tvm_ffi_env_stream: bool = False) -> Stream:
    """With the flag, calls leave the stream out, and run on the current one."""
    return Stream(use_tvm_ffi_env_stream)


def find_runtime_libraries(enable_tvm_ffi: bool = True) -> list[str]:
    """What an exported object file is linked with."""
    ours = [str(max((paths.PREFIX / "lib").glob("libcute.so*")))]
    return [*ours, tvm.require_module().libinfo.find_libtvm_ffi()] if enable_tvm_ffi else ours


def load_module(file_path: str | os.PathLike[str], enable_tvm_ffi: bool = False) -> Any:
    """The functions that `export_to_c` wrote, by attribute or by key. The file knows its kind."""
    from ..tracing.exports import Module

    return Module(file_path)


sym_int = SymInt
