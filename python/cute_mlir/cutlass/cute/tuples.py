"""Nested tuples, and the functions that pick and regroup the modes of anything that has some.

A Python tuple may hold any object, so what only moves its items is done here. The rest are ops.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ... import tensors as host
from ...tracing import DSLRuntimeError, Numeric, Wrapper, apply
from ...tracing.numeric import Int32, Int64, Integer
from .._support import api
from .layout import Layout, apply_to_layout, make_layout


def _is_list(item: object) -> bool:
    return isinstance(item, tuple | list)


def _is_leaf(item: object) -> bool:
    return item is None or isinstance(item, int | Numeric)


def _modes(item: Any) -> tuple[Any, ...]:
    return tuple(item) if _is_list(item) else (item,)


def _path(mode: Sequence[int] | int | None) -> tuple[int, ...]:
    return () if mode is None else tuple(map(operator.index, _modes(mode)))


def as_coord(coord: Any) -> Any:
    """With integers as the ops index by: constants as they are, and others of 32 or 64 bits."""
    if _is_list(coord):
        return tuple([as_coord(mode) for mode in coord])
    if not isinstance(coord, Integer):
        return coord
    if coord.is_constant:
        return int(coord)
    return Int32(coord) if coord.max <= Int32.max else Int64(coord)


@api
def shape(input: Any, *, mode: Sequence[int] | int | None = None) -> Any:
    if _is_list(input):
        whole = tuple(map(shape, input))
    else:
        whole = input if _is_leaf(input) else input.shape
    return get(whole, mode)


def _structure(item: Any) -> Any:
    """Nested like its modes. It has no code, as the shape of a run-time layout has."""
    if isinstance(item, Wrapper) and item.type.kind in ("layout", "composed_layout", "tensor"):
        type = item.type
        while type.part_names:
            type = type.parts[0] if type.kind == "layout" else type.parts[-1]
        return _nesting(type)
    return item if _is_list(item) or _is_leaf(item) else getattr(item, "shape", item)


def _nesting(type: Any) -> Any:
    return 0 if type.is_leaf else tuple(map(_nesting, type.parts))


@api
def rank(a: Any, mode: Sequence[int] | None = None) -> int:
    return len(_modes(get(_structure(a), mode)))


@api
def depth(a: Any) -> int:
    a = _structure(a)
    return 1 + max(map(depth, a), default=0) if _is_list(a) else 0


@api
def size(a: Any, mode: Sequence[int] | None = None) -> Any:
    if isinstance(a, Wrapper) and a.type.kind.startswith("tiled"):
        return apply("at", a, "threads")
    if isinstance(a, host.Tensor) or hasattr(a, "outer"):
        a = a.shape
    if _is_list(a):
        a = get(shape(a), mode)
    elif mode:
        return apply("size", a, parameters=_path(mode))
    return a if isinstance(a, int | Integer) else apply("size", a)


@api
def get(input: Any, mode: Sequence[int] | int | None) -> Any:
    path = _path(mode)
    if path and not _is_list(input) and not _is_leaf(input):
        return apply_to_layout("get", input, parameters=path)
    for index in path:
        if not -len(_modes(input)) <= index < len(_modes(input)):
            raise DSLRuntimeError(f"{input} has no mode {index}")
        input = _modes(input)[index]
    return input


@api
def select(input: Any, mode: Sequence[int]) -> Any:
    if _is_list(input) or _is_leaf(input):
        return tuple(get(input, index) for index in _path(mode))
    return apply_to_layout("select", input, parameters=_path(mode))


@api
def group_modes(input: Any, begin: int, end: int | None = None) -> Any:
    count = rank(input)
    begin, end, _ = slice(begin, end).indices(count)
    if not _is_list(input):
        return apply_to_layout("group_modes", input, parameters=(begin, end))
    return (*input[:begin], tuple(input[begin:end]), *input[end:])


@api
def flatten_to_tuple(a: Any) -> tuple[Any, ...]:
    return tuple(leaf for mode in a for leaf in flatten_to_tuple(mode)) if _is_list(a) else (a,)


@api
def flatten(a: Any) -> Any:
    if _is_list(a):
        return flatten_to_tuple(a)
    return a if _is_leaf(a) else apply_to_layout("flatten", a)


@api
def transform_leaf(f: Callable[..., Any], *args: Any) -> Any:
    if _is_list(args[0]):
        return tuple(transform_leaf(f, *modes) for modes in zip(*args, strict=True))
    return f(*args)


@api
def unflatten(sequence: Sequence[Any], profile: Any) -> Any:
    if len(sequence) != len(flatten_to_tuple(profile)):
        raise DSLRuntimeError(f"{len(sequence)} items do not fill the leaves of {profile}")
    items = iter(sequence)
    return transform_leaf(lambda _: next(items), profile)


@api
def repeat_as_tuple(x: Any, n: int) -> tuple[Any, ...]:
    return (x,) * n


@api
def repeat(x: Any, n: int) -> Any:
    return x if n == 1 else (x,) * n


@api
def repeat_like(x: Any, target: Any) -> Any:
    return transform_leaf(lambda _: x, _structure(target))


def _extend(at_end: bool, input: Any, elem: Any, up_to_rank: int | None) -> Any:
    count = 1 if up_to_rank is None else up_to_rank - rank(input)
    if count <= 0:
        return input
    if _is_list(input) or _is_leaf(input):
        return (*_modes(input), *[elem] * count) if at_end else (*[elem] * count, *_modes(input))
    if hasattr(input, "iterator"):
        layout = _extend(at_end, input.layout, elem, up_to_rank)
        return apply("make_tensor", input.iterator, layout, True)
    op = "append_to_rank" if at_end else "prepend_to_rank"
    return apply_to_layout(op, input, elem, parameters=(rank(input) + count,))


@api
def append(input: Any, elem: Any, up_to_rank: int | None = None) -> Any:
    return _extend(True, input, elem, up_to_rank)


@api
def prepend(input: Any, elem: Any, up_to_rank: int | None = None) -> Any:
    return _extend(False, input, elem, up_to_rank)


def _one_like(input: Any) -> int | Layout:
    return 1 if _is_list(input) or _is_leaf(input) else make_layout(1, stride=0)


@api
def append_ones(t: Any, up_to_rank: int | None = None) -> Any:
    return append(t, _one_like(t), up_to_rank)


@api
def prepend_ones(t: Any, up_to_rank: int | None = None) -> Any:
    return prepend(t, _one_like(t), up_to_rank)


@api
def is_static(x: Any) -> bool:
    if _is_list(x):
        return all(map(is_static, x))
    return x.type.is_static if isinstance(x, Wrapper) else x is None or isinstance(x, int | float)


@api
def has_underscore(a: Any) -> bool:
    return any(map(has_underscore, a)) if _is_list(a) else a is None


@api
def is_weakly_congruent(a: Any, b: Any) -> bool:
    a, b = _structure(a), _structure(b)
    if not _is_list(a):
        return True
    return _is_list(b) and len(a) == len(b) and all(map(is_weakly_congruent, a, b))


@api
def is_congruent(a: Any, b: Any) -> bool:
    return is_weakly_congruent(a, b) and is_weakly_congruent(b, a)


# ---- Arithmetic


@api
def product(a: Any) -> Any:
    return apply("tuple_product", a)


@api
def product_each(a: Any) -> Any:
    return apply("tuple_product_each", a)


@api
def product_like(a: Any, target_profile: Any) -> Any:
    return transform_leaf(lambda _, mode: product(mode), target_profile, a)


@api
def ceil_div(input: Any, tiler: Any) -> Any:
    return apply("ceil_div", as_coord(input), as_coord(tiler))


@api
def round_up(a: Any, b: Any) -> Any:
    if not _is_list(a):
        return apply("mul", ceil_div(a, b), as_coord(b))
    return tuple(map(round_up, a, append(b, 1, len(a))))


@api
def shape_div(lhs: Any, rhs: Any) -> Any:
    return apply("shape_div", lhs, rhs)


@api
def elem_less(lhs: Any, rhs: Any) -> Any:
    lhs, rhs = as_coord(lhs), as_coord(rhs)
    if is_static((lhs, rhs)) and is_congruent(lhs, rhs):  # the op always gives a run-time value
        return all(map(operator.lt, flatten_to_tuple(lhs), flatten_to_tuple(rhs)))
    return apply("elem_less", lhs, rhs)


@api
def assume(src: Any, divby: int | None = None) -> Any:
    return src if divby is None else apply("assume_divisible", src, divby)
