"""The layout algebra. Each function is an op of the same name, which docs/ops describes."""

from collections.abc import Callable, Sequence
from typing import Any

from ...tracing import Numeric, apply
from .._support import api
from .layout import ComposedLayout, Layout, apply_to_layout, make_composed_layout
from .tuples import append_ones, as_coord, rank, size


def _tiling(name: str) -> Callable[..., Any]:
    def function(target: Any, tiler: Any) -> Any:
        return apply_to_layout(name, target, tiler)

    function.__name__ = function.__qualname__ = name
    return api(function)


logical_divide = _tiling("logical_divide")
zipped_divide = _tiling("zipped_divide")
tiled_divide = _tiling("tiled_divide")
flat_divide = _tiling("flat_divide")
logical_product = _tiling("logical_product")
zipped_product = _tiling("zipped_product")
tiled_product = _tiling("tiled_product")
flat_product = _tiling("flat_product")
blocked_product = _tiling("blocked_product")
raked_product = _tiling("raked_product")


def _given(operand: object) -> tuple[object, ...]:
    """The ops of NVIDIA's dialect take no `none`."""
    return () if operand is None else (operand,)


@api
def composition(lhs: Any, rhs: Any) -> Any:
    return apply_to_layout("composition", lhs, rhs)


@api
def coalesce(input: Any, *, target_profile: Any = None) -> Any:
    return apply_to_layout("coalesce", input, *_given(target_profile))


@api
def complement(input: Any, cotarget: Any = None) -> Any:
    return apply("complement", input, *_given(cotarget))


@api
def left_inverse(input: Any) -> Any:
    return apply("left_inverse", input)


@api
def right_inverse(input: Any) -> Any:
    return apply("right_inverse", input)


@api
def tile_to_shape(atom: Any, trg_shape: Any, order: Any = None) -> Any:
    return apply_to_layout("tile_to_shape", atom, trg_shape, *_given(order))


@api
def recast_layout(new_type_bits: int, old_type_bits: int, src_layout: Any) -> Any:
    return apply("recast_layout", src_layout, parameters=(new_type_bits, old_type_bits))


@api
def filter_zeros(input: Any, *, target_profile: Any = None) -> Any:
    return apply_to_layout("filter_zeros", input, target_profile)


@api
def filter(input: Any) -> Any:
    return coalesce(filter_zeros(input))


@api
def slice_(src: Any, coord: Any) -> Any:
    if coord is None:
        return src
    part = apply_to_layout("slice", src, as_coord(coord))
    has_decayed = isinstance(src, ComposedLayout) and isinstance(part, Layout)
    if has_decayed and _is_origin((src.offset, coord)):
        # A swizzle that moves no element of a small tile may still move its bytes, as TMA does.
        return make_composed_layout(src.inner, 0, slice_(src.outer, coord))
    return part


def _is_origin(coord: Any) -> bool:
    if isinstance(coord, tuple | list):
        return all(map(_is_origin, coord))
    return coord is None or (isinstance(coord, int) and coord == 0)


@api
def dice(src: Any, dicer: Any) -> Any:
    return apply_to_layout("dice", src, dicer)


@api
def slice_and_offset(coord: Any, layout: Layout) -> tuple[Any, Any]:
    return slice_(layout, coord), layout(coord)


@api
def crd2idx(coord: Any, layout: Any) -> Any:
    if callable(layout):
        return layout(as_coord(coord))
    return apply("crd2idx", as_coord(coord), layout)


@api
def idx2crd(idx: Any, shape: Any) -> Any:
    return apply("idx2crd", as_coord(idx), shape)


@api
def cosize(a: Any, mode: Sequence[int] = ()) -> Any:
    return apply("cosize", a, parameters=mode)


@api
def size_in_bytes(dtype: type[Numeric], layout: Any) -> Any:
    if layout is None:
        return 0
    count = cosize(layout) if callable(layout) else size(layout)
    return apply("ceil_div", apply("mul", count, apply("bit_width", dtype)), 8)


@api
def max_common_layout(a: Any, b: Any) -> Any:
    return apply("max_common_layout", getattr(a, "layout", a), getattr(b, "layout", b))


@api
def max_common_vector(a: Any, b: Any) -> Any:
    return size(max_common_layout(a, b))


@api
def make_layout_tv(thr_layout: Layout, val_layout: Layout) -> tuple[Any, Any]:
    """The tile that blocks of values cover, and the layout of (thread, value) into it."""
    modes = max(rank(thr_layout), rank(val_layout))
    copy = apply("make_tiled_copy", append_ones(thr_layout, modes), append_ones(val_layout, modes))
    return apply("at", copy, "tile"), apply("at", copy, "src")


@api
def leading_dim(shape: Any, stride: Any) -> int | tuple[int, ...] | None:
    """The mode, or the path to it, with a static stride of 1 and an extent that is not 1."""
    if not isinstance(stride, tuple):
        return leading_dim((shape,), (stride,))
    for mode, (extent, step) in enumerate(zip(shape, stride, strict=True)):
        if isinstance(step, tuple):
            if (inner := leading_dim(extent, step)) is not None:
                return (mode, *(inner if isinstance(inner, tuple) else (inner,)))
        elif _is_one(step) and not _is_one(extent):
            return mode
    return None


def _is_one(leaf: object) -> bool:
    return isinstance(leaf, int) and leaf == 1


@api
def is_major(mode: int, stride: Any) -> bool:
    first = stride[mode]
    return is_major(0, first) if isinstance(first, tuple) else _is_one(first)
