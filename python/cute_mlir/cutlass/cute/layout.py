"""Layouts, swizzles and composed layouts, and how they are made."""

from collections.abc import Callable, Sequence
from typing import Any

from ...tracing import Value, Wrapper, apply, apply_raw, literal, register
from ...tracing.intrinsics import is_dynamic
from ...tracing.numeric import Int32, Int64
from .._support import api, unsupported


class _Literal(Wrapper):
    """Prints as its text, and compares by value."""

    def __repr__(self) -> str:
        return self.type.literal

    def __eq__(self, other: object) -> Any:
        return isinstance(other, _Literal) and apply("eq", self, other)

    def __ne__(self, other: object) -> Any:
        return not isinstance(other, _Literal) or apply("ne", self, other)

    def __hash__(self) -> int:
        return hash(self.type)


@register("basis")
class ScaledBasis(_Literal):
    """A stride that steps along one mode of a coordinate, such as 4@1."""

    def __init__(self, value: Any, mode: Sequence[int] | int | None = None) -> None:
        if mode is not None:
            modes = "".join(f"@{m}" for m in ([mode] if isinstance(mode, int) else mode[::-1]))
            if isinstance(value, int):
                value = literal(f"{value}{modes}")
            else:
                leaf = "?" if value.width <= 32 else "?{i64}"
                value = apply_raw("make_stride", value.ir_value(), type=f'stride<"{leaf}{modes}">')
        super().__init__(value)

    @property
    def mode(self) -> list[int]:
        return list(self.type.basis)

    def __mul__(self, factor: Any) -> "ScaledBasis":
        if not self.type.is_static:
            unsupported("scaling a basis that is already scaled at run time")
        return ScaledBasis(self.type.integer * factor, self.mode)

    __rmul__ = __mul__


def E(mode: Sequence[int] | int) -> ScaledBasis:
    return ScaledBasis(1, mode)


@register("swizzle")
class Swizzle(_Literal):
    @property
    def num_bits(self) -> int:
        return self.type.part("bits").integer

    @property
    def num_base(self) -> int:
        return self.type.part("base").integer

    @property
    def num_shift(self) -> int:
        return self.type.part("shift").integer


class _Function(_Literal):
    """What plain and composed layouts share."""

    @property
    def shape(self) -> Any:
        return apply("get_shape", self)

    @property
    def max_alignment(self) -> int:
        return int(apply("max_alignment", self))

    @api
    def __call__(self, coord: Any) -> Any:
        return apply("layout_eval", coord, self)

    def __getitem__(self, mode: int) -> Any:
        modes = range(apply_to_layout("rank", self, keeps=False))
        return apply_to_layout("get", self, parameters=(modes[mode],))


def _leaves(tree: Any) -> list[Any]:
    return [leaf for mode in tree for leaf in _leaves(mode)] if type(tree) is tuple else [tree]


def _widened(coord: Any) -> Any:
    if isinstance(coord, tuple | list):
        return tuple(map(_widened, coord))
    return Int64(coord) if is_dynamic(coord) else coord


@register("layout")
class Layout(_Function):
    @property
    def stride(self) -> Any:
        return apply("get_stride", self)

    @api
    def __call__(self, coord: Any) -> Any:
        """The value has 64 bits if the layout's static leaves can pass 32."""
        if is_dynamic(coord):
            pairs = zip(_leaves(self.shape), _leaves(self.stride), strict=True)
            if sum((n - 1) * abs(d) for n, d in pairs if type(n) is type(d) is int) > Int32.max:
                coord = _widened(coord)
        return super().__call__(coord)

    @api
    def get_hier_coord(self, idx: Any) -> Any:
        """The coordinate at which a compact layout has this value."""
        return apply("layout_coord", idx, self)

    @api
    def get_flat_coord(self, idx: Any) -> Any:
        """The same, with one integer for each mode."""
        coord, shape = self.get_hier_coord(idx), self.shape
        if not isinstance(shape, tuple):
            return coord
        return tuple(apply("crd2idx", *mode) for mode in zip(coord, shape, strict=True))


@register("composed_layout")
class ComposedLayout(_Function):
    """`inner(offset + outer(c))`"""

    @property
    def inner(self) -> Any:
        return apply("composed_get_inner", self)

    @property
    def offset(self) -> Any:
        return apply("composed_get_offset", self)

    @property
    def outer(self) -> Any:
        return apply("composed_get_outer", self)

    @property
    def is_normal(self) -> bool:
        """Whether it is a plain layout in all but name."""
        inner = self.inner
        return isinstance(inner, Swizzle) and not inner.num_bits and self.offset == 0


class TracedLayout(ComposedLayout):
    """A composed layout whose inner part is a Python function, which each use traces.

    Its value is a tensor of coordinates: the offset and the outer layout.
    """

    def __init__(self, value: Value, inner: Callable[[Any], Any]) -> None:
        super().__init__(value)
        self._inner = inner

    @property
    def inner(self) -> Callable[[Any], Any]:
        return self._inner

    @property
    def offset(self) -> Any:
        return apply("get_iterator", self.value)

    @property
    def outer(self) -> Any:
        return apply("get_layout", self.value)

    @property
    def shape(self) -> Any:
        return self.outer.shape

    @api
    def __call__(self, coord: Any) -> Any:
        return self._inner(apply("load", self.value, coord))

    def __cute_operand__(self) -> object:
        unsupported("this use of a layout whose inner part is a Python function")

    def __eq__(self, other: object) -> Any:
        is_alike = isinstance(other, TracedLayout) and self._inner is other._inner
        return is_alike and apply("eq", self.value, vars(other)["value"])

    def __ne__(self, other: object) -> Any:
        return (self == other) ^ True

    __hash__ = ComposedLayout.__hash__

    def __repr__(self) -> str:
        name = getattr(self._inner, "__name__", self._inner)
        return f"{name} o {self.type.parts[0].literal} o {self.type.part('layout').literal}"


def apply_to_layout(
    name: str, input: Any, /, *operands: object, parameters: Sequence[int] = (), keeps: bool = True
) -> Any:
    """Applies an op that acts on the outer layout. With `keeps`, its result keeps the rest."""
    if not isinstance(input, TracedLayout):
        return apply(name, input, *operands, parameters=parameters)
    if name == "slice":
        return TracedLayout(apply_raw(name, input.value, *operands), input.inner)
    result = apply(name, input.outer, *operands, parameters=parameters)
    return make_composed_layout(input.inner, input.offset, result) if keeps else result


@api
def make_layout(shape: Any, stride: Any = None) -> Any:
    return apply("make_layout", shape, *(() if stride is None else (stride,)))


@api
def make_ordered_layout(shape: Any, order: Any) -> Any:
    return apply("make_ordered_layout", shape, order)


@api
def make_identity_layout(shape: Any) -> Any:
    return apply("make_identity_layout", shape)


@api
def make_layout_like(input: Any) -> Any:
    return apply("make_layout_like", getattr(input, "layout", input))


@api
def make_swizzle(b: int, m: int, s: int) -> Any:
    return apply("make_swizzle", b, m, s)


@api
def make_composed_layout(inner: Any, offset: Any, outer: Any) -> Any:
    if isinstance(inner, Layout | Swizzle) or not callable(inner):
        return apply("make_composed_layout", inner, offset, outer)
    return TracedLayout(apply_raw("make_tensor", offset, outer), inner)
