"""Tensors in traced code: views of memory or of coordinates."""

import abc
from typing import Any

from ... import tensors as host
from ...elements import AddressSpace
from ...tracing import DSLRuntimeError, Numeric, Type, Wrapper, apply, numeric_type, register
from .._support import api
from . import algebra
from .host_memory import reachable
from .layout import Layout, make_layout
from .overruns import ElementPastTheEnd, is_surely_outside, with_following_tiles
from .pointer import as_element, pointer_text, recast
from .ssa import TensorSSA, snapshot
from .tuples import as_coord, has_underscore, size

REGISTER_ALIGNMENT = 32


@register("tensor")
class Tensor(Wrapper, abc.ABC):
    """The host's tensors count as instances too."""

    def _as_in_cute(self) -> object:
        """There, slicing turns a layout's swizzle into strides where it can."""
        is_relative = "offset" in (self.type.part("iterator").part_names or ())
        return apply("decay", self) if is_relative else self

    @property
    def iterator(self) -> Any:
        return apply("get_iterator", self._as_in_cute())

    @property
    def layout(self) -> Any:
        return apply("get_layout", self._as_in_cute())

    @property
    def shape(self) -> Any:
        return apply("get_shape", self)

    @property
    def stride(self) -> Any:
        return apply("get_stride", self)

    @property
    def leading_dim(self) -> int | tuple[int, ...] | None:
        return algebra.leading_dim(self.shape, self.stride)

    @property
    def has_memory(self) -> bool:
        return self.type.part("iterator").kind == "ptr"

    def _pointer(self) -> Type:
        if not self.has_memory:
            raise DSLRuntimeError(f"{self} holds coordinates, and has no memory")
        return self.type.part("iterator")

    @property
    def element_type(self) -> Any:
        return numeric_type(self._pointer().element) if self.has_memory else tuple

    dtype = element_type

    @property
    def memspace(self) -> AddressSpace:
        return AddressSpace(self._pointer().space)

    @api
    def __getitem__(self, coord: Any) -> Any:
        if coord is None:
            return self
        if has_underscore(coord):
            return apply("slice", self, _coord(coord))
        try:
            return apply("load", with_following_tiles(reachable(self), coord), _coord(coord))
        except DSLRuntimeError as error:
            in_registers = self.has_memory and self.memspace == AddressSpace.rmem
            if in_registers and is_surely_outside(coord, self.shape):
                return ElementPastTheEnd(error)
            raise

    @api
    def __setitem__(self, coord: Any, value: Any) -> None:
        if isinstance(value, ElementPastTheEnd):
            value.store_at(coord, self.shape)
        elif not has_underscore(coord):
            target = with_following_tiles(reachable(self), coord)
            apply("store", target, _coord(coord), as_element(value, self.element_type))
        elif isinstance(value, TensorSSA):
            self[coord].store(value)
        else:
            self[coord].fill(value)

    __iter__ = None  # or Python would index it until that fails

    @api
    def load(self) -> TensorSSA:
        return snapshot(self)

    @api
    def store(self, data: TensorSSA) -> None:
        if not isinstance(data, TensorSSA):
            raise DSLRuntimeError(f"store takes a TensorSSA, not a {type(data).__name__}")
        apply("copy", data.to(self.element_type), self)

    @api
    def fill(self, value: Any) -> None:
        apply("fill", self, as_element(value, self.element_type))

    def __repr__(self) -> str:
        iterator, layout = self.type.part("iterator"), self.type.part("layout").literal
        if not self.has_memory:
            return f"tensor<{iterator.literal} o {layout}>"
        if "offset" in (iterator.part_names or ()):
            return f"tensor<{self.iterator} o {self.layout}>"
        return f"tensor<{pointer_text(iterator)} o {layout}>"


Tensor.register(host.Tensor)


def _coord(coord: Any) -> Any:
    if isinstance(coord, slice) or (isinstance(coord, tuple) and slice in map(type, coord)):
        raise DSLRuntimeError("a tensor is sliced with None, as in t[i, None], and not with ':'")
    return as_coord(coord)


@api
def make_tensor(iterator: Any, layout: Any) -> Any:
    return apply("make_tensor", iterator, layout, relative=True)


@api
def make_identity_tensor(shape: Any) -> Any:
    return apply("make_identity_tensor", shape)


@api
def make_rmem_tensor(layout_or_shape: Any, dtype: type[Numeric]) -> Any:
    return apply("make_fragment", layout_or_shape, dtype, REGISTER_ALIGNMENT)


make_fragment = make_rmem_tensor


@api
def make_rmem_tensor_like(src: Any, dtype: type[Numeric] | None = None) -> Any:
    """Of the same shape, with the first mode fastest."""
    return make_rmem_tensor(src.shape, dtype or _element_of(src))


@api
def make_fragment_like(src: Any, dtype: type[Numeric] | None = None) -> Any:
    """With the modes in the order of those of `src`. A layout and no type give a layout."""
    layout = apply("fragment_layout", src)
    if dtype is None and not isinstance(src, Tensor | TensorSSA):
        return layout
    return make_rmem_tensor(layout, dtype or _element_of(src))


def _element_of(src: Any) -> Any:
    if getattr(src, "element_type", tuple) is tuple:
        raise DSLRuntimeError(f"{src} holds no numbers, so registers like it need a dtype")
    return src.element_type


@api
def recast_tensor(src: Tensor, dtype: type[Numeric]) -> Any:
    return recast(src, dtype)


@api
def domain_offset(coord: Any, tensor: Tensor) -> Any:
    return apply("domain_offset", tensor, as_coord(coord))


@api
def local_tile(input: Tensor, tiler: Any, coord: Any, proj: Any = None) -> Any:
    if proj is not None:
        further = (1,) * (len(coord) - len(proj))  # modes past the tile's, such as a batch
        tiler, coord = algebra.dice(tiler, proj), algebra.dice(as_coord(coord), (*proj, *further))
    tile = apply("local_tile", input, tiler, (None,) if coord is None else as_coord(coord))
    tile.value.terms = ("local_tile", input, coord)
    return tile


@api
def local_partition(target: Tensor, tiler: Any, index: Any, proj: Any = 1) -> Any:
    threads = tiler if isinstance(tiler, Layout) else make_layout(tiler)
    coord = algebra.dice(threads.get_flat_coord(as_coord(index)), proj)
    shape = algebra.dice(threads.shape, proj)
    tile = tuple(map(size, shape)) if isinstance(shape, tuple) else shape
    return algebra.zipped_divide(target, tile)[coord, _every_mode(target, tile)]


def _every_mode(target: Tensor, tile: Any) -> Any:
    return (None,) * len(target.shape) if isinstance(tile, tuple) else None
