"""Copy atoms, tiled copies, and `copy`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from ...tracing import DSLRuntimeError, Numeric, Value, Wrapper, apply, apply_raw, register
from .._support import api, unsupported
from . import algebra
from .layout import Layout, make_layout
from .tensor import Tensor, recast_tensor
from .tuples import as_coord, size

if TYPE_CHECKING:  # nvgpu is loaded on demand
    from .nvgpu import CacheEvictionPriority


class CopyOp(Protocol):
    @property
    def make_atom(self) -> Callable[..., Value]:
        """Takes the element type, and the options of `make_copy_atom`."""


class Atom(Wrapper):
    """A static record, and the op that it was made from."""

    def __init__(self, value: Value, op: Any = None) -> None:
        if not isinstance(value, Value):  # programs that make their own give the op first
            value, op = op, value
        super().__init__(value)
        self.op = op

    @property
    def _instruction(self) -> Value:
        """The atom of a tiled copy or MMA; else this."""
        is_tiled = self.type.kind.startswith("tiled")
        return apply_raw("at", self, "atom") if is_tiled else self.value

    def _own(self, field: str) -> Any:
        return apply("at", self, field)

    def _of_atom(self, field: str) -> Any:
        return apply("at", self._instruction, field)

    def __repr__(self) -> str:
        return self.type.text


@register("copy_atom")
class CopyAtom(Atom):
    @property
    def value_type(self) -> Any:
        return self._of_atom("element")

    @property
    def thr_id(self) -> Any:
        return make_layout(size(self.layout_src_tv, [0]))

    @property
    def layout_src_tv(self) -> Any:
        return self._of_atom("src")

    @property
    def layout_dst_tv(self) -> Any:
        return self._of_atom("dst")


@register("tiled_copy")
class TiledCopy(CopyAtom):
    @property
    def size(self) -> Any:
        return self._own("threads")

    @property
    def tiler_mn(self) -> tuple[Layout, ...]:
        return tuple(m if isinstance(m, Layout) else make_layout(m) for m in self._own("tile"))

    @property
    def layout_src_tv_tiled(self) -> Any:
        return self._own("src")

    @property
    def layout_dst_tv_tiled(self) -> Any:
        return self._own("dst")

    @property
    def layout_tv_tiled(self) -> Any:
        """That of the side in registers."""
        return self._own("src" if self._of_atom("name").startswith("st") else "dst")

    @api
    def get_slice(self, thr_idx: Any) -> "ThrCopy":
        return ThrCopy(self, thr_idx)

    @api
    def retile(self, src: Tensor) -> Any:
        values = min(size(self.layout_src_tv, [1]), size(self.layout_dst_tv, [1]))
        return _by_instruction(apply("retile", self, src), values)


def _by_instruction(part: Tensor, values: int) -> Any:
    """Splits the first mode into (the values of one instruction, which instruction)."""
    return algebra.logical_divide(part, (make_layout(values),))


class ThrCopy(TiledCopy):
    """A tiled copy as one thread sees it."""

    def __init__(self, copy: TiledCopy, thr_idx: Any) -> None:
        super().__init__(copy.value, copy.op)
        self.thr_idx = thr_idx

    @api
    def partition_S(self, src: Tensor) -> Any:
        part = apply("partition_src", self, src, as_coord(self.thr_idx), any_thread=True)
        return _by_instruction(part, size(self.layout_src_tv, [1]))

    @api
    def partition_D(self, dst: Tensor) -> Any:
        part = apply("partition_dst", self, dst, as_coord(self.thr_idx), any_thread=True)
        return _by_instruction(part, size(self.layout_dst_tv, [1]))


@api
def make_copy_atom(op: CopyOp, copy_internal_type: type[Numeric], **options: Any) -> CopyAtom:
    return CopyAtom(op.make_atom(copy_internal_type, **options), op)


def _extent(mode: Any) -> Any:
    """A layout stays one only if it has gaps, or another order."""
    is_plain = isinstance(mode, Layout) and algebra.coalesce(mode) == make_layout(size(mode))
    return size(mode) if is_plain else mode


@api
def make_tiled_copy(atom: CopyAtom, layout_tv: Layout, tiler_mn: Any) -> TiledCopy:
    tile: Any = tuple(map(_extent, tiler_mn if isinstance(tiler_mn, tuple | list) else [tiler_mn]))
    if any(isinstance(mode, Layout) for mode in tile):
        tile = apply_raw("make_tile", *tile)
    return TiledCopy(apply_raw("make_tiled_copy_tv", layout_tv, tile, atom._instruction), atom.op)


@api
def make_cotiled_copy(atom: CopyAtom, atom_layout_tv: Layout, data_layout: Layout) -> TiledCopy:
    copy = apply_raw("make_cotiled_copy", atom_layout_tv, data_layout, atom._instruction)
    return TiledCopy(copy, atom.op)


@api
def make_tiled_copy_tv(atom: CopyAtom, thr_layout: Layout, val_layout: Layout) -> TiledCopy:
    tile, layout_tv = algebra.make_layout_tv(thr_layout, val_layout)
    return make_tiled_copy(atom, layout_tv, tile)


def _matching(op: str) -> Any:
    def function(atom: CopyAtom, tiled: Atom) -> TiledCopy:
        return TiledCopy(apply_raw(op, atom._instruction, tiled), atom.op)

    function.__name__ = function.__qualname__ = op
    return api(function)


make_tiled_copy_S = _matching("make_tiled_copy_src")
make_tiled_copy_D = _matching("make_tiled_copy_dst")
make_tiled_copy_A = _matching("make_tiled_copy_a")
make_tiled_copy_B = _matching("make_tiled_copy_b")
make_tiled_copy_C = _matching("make_tiled_copy_c")
make_tiled_copy_C_atom = _matching("make_tiled_copy_c_atom")


@api
def copy(atom: CopyAtom, src: Tensor, dst: Tensor, *, pred: Any = None, **options: Any) -> None:
    if not isinstance(atom, CopyAtom):
        raise DSLRuntimeError(f"copy takes an atom or a tiled copy first, not {atom!r}")
    if hasattr(atom.op, "copy"):  # an instruction with operands of its own
        if pred is not None:
            unsupported(f"a predicate on a copy with {type(atom.op).__name__}")
        atom.op.copy(atom, src, dst, **options)
        return
    for option in options:
        unsupported(f"the option '{option}' of copy")
    from .nvgpu import CopyUniversalOp

    moved = atom.value_type
    held = src.element_type
    if isinstance(atom.op, CopyUniversalOp) and src.has_memory and held.width != moved.width:
        atom = make_copy_atom(atom.op, held, num_bits_per_copy=atom._of_atom("bits"))
    elif (
        held is dst.element_type
        and held is not moved
        and src.has_memory
        and held.width == moved.width
    ):
        src, dst = recast_tensor(src, moved), recast_tensor(dst, moved)
    apply("copy", atom, src, dst, pred)


copy_atom_call = copy


@api
def prefetch(atom: CopyAtom, src: Tensor, **options: Any) -> None:
    """Fetches what the copy would load into the L2 cache."""
    if not hasattr(atom.op, "prefetch"):
        unsupported(f"a prefetch with {type(atom.op).__name__}")
    atom.op.prefetch(atom, src, **options)


@api
def make_layout_image_mask(lay: Layout, coord: Any, mode: int) -> Any:
    from .nvgpu import cpasync

    return cpasync.create_tma_multicast_mask(lay, coord, mode)


@api
def basic_copy(src: Tensor, dst: Tensor) -> None:
    apply("copy", src, dst)


@api
def basic_copy_if(pred: Tensor, src: Tensor, dst: Tensor) -> None:
    apply("copy", src, dst, None, pred)


@api
def autovec_copy(
    src: Tensor, dst: Tensor, *, l1c_evict_priority: "CacheEvictionPriority | None" = None
) -> None:
    from .nvgpu import CopyUniversalOp

    atom = CopyUniversalOp().make_atom(src.element_type, l1c_evict_priority=l1c_evict_priority)
    apply("copy", atom, src, dst)
