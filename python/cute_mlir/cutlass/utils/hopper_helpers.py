"""The usual choices of an sm_90 GEMM: its MMA, its layouts in shared memory, and its stores."""

from typing import Any

from ...tracing import DSLRuntimeError, Numeric
from .._lazy import modules_on_demand
from .._support import api
from ..cute import (
    make_copy_atom,
    make_tiled_mma,
    product_each,
    shape,
    size,
    tile_to_shape,
)
from ..cute.nvgpu import CopyUniversalOp, OperandMajorMode, warp, warpgroup
from ..cute.nvgpu.warpgroup import OperandSource, SmemLayoutAtomKind
from .layout import LayoutEnum

__getattr__ = modules_on_demand(__name__)

_K_BITS = 256  # of every wgmma


@api
def make_trivial_tiled_mma(
    a_dtype: type[Numeric],
    b_dtype: type[Numeric],
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    acc_dtype: type[Numeric],
    atom_layout_mnk: tuple[int, int, int],
    tiler_mn: tuple[int, int],
    a_source: OperandSource = OperandSource.SMEM,
) -> Any:
    """`tiler_mn` is the shape of one instruction."""
    rest = acc_dtype, (*tiler_mn, _K_BITS // a_dtype.width), a_source
    modes = a_leading_mode, b_leading_mode
    if a_dtype is b_dtype and a_dtype in warpgroup.MmaF16BF16Op.operand_types:
        return make_tiled_mma(warpgroup.MmaF16BF16Op(a_dtype, *rest, *modes), atom_layout_mnk)
    for kind in (warpgroup.MmaTF32Op, warpgroup.MmaF8Op, warpgroup.MmaI8Op):
        if a_dtype in kind.operand_types:
            return make_tiled_mma(kind(a_dtype, b_dtype, *rest, *modes), atom_layout_mnk)
    raise DSLRuntimeError(f"wgmma cannot multiply {a_dtype} by {b_dtype}")


@api
def get_smem_layout_atom(
    layout: LayoutEnum, element_type: type[Numeric], major_mode_size: int
) -> SmemLayoutAtomKind:
    """The widest swizzle whose lines fill the contiguous mode."""
    bits = major_mode_size * element_type.width
    line_bytes = next((n for n in (128, 64, 32) if bits % (8 * n) == 0), 16)
    return SmemLayoutAtomKind((layout.mma_major_mode(), line_bytes))


def _filled(
    layout: LayoutEnum, dtype: type[Numeric], tile: Any, whole: Any, order: Any = None
) -> Any:
    """The atom that suits `tile`, repeated to the shape `whole`."""
    is_row_major = layout is LayoutEnum.ROW_MAJOR
    kind = get_smem_layout_atom(layout, dtype, size(tile[is_row_major]))
    order = order or ((0, 1, 2) if is_row_major else (1, 0, 2))
    return tile_to_shape(warpgroup.make_smem_layout_atom(kind, dtype), whole, order)


@api
def make_smem_layout_a(
    a_layout: LayoutEnum, mma_tiler_mnk: Any, a_dtype: type[Numeric], num_stages: int
) -> Any:
    """Of (M, K, stage)."""
    tile = mma_tiler_mnk[0], mma_tiler_mnk[2]
    return _filled(a_layout, a_dtype, tile, (*tile, num_stages))


@api
def make_smem_layout_b(
    b_layout: LayoutEnum, mma_tiler_mnk: Any, b_dtype: type[Numeric], num_stages: int
) -> Any:
    """Of (N, K, stage)."""
    tile = mma_tiler_mnk[1], mma_tiler_mnk[2]
    return _filled(b_layout, b_dtype, tile, (*tile, num_stages))


@api
def make_smem_layout_epi(
    epi_dtype: type[Numeric],
    epi_layout: LayoutEnum,
    epi_tile: Any,
    epi_stage: int,
    smem_trg_shape: Any = None,
    smem_order: Any = None,
) -> Any:
    """Of (M, N, stage), unless another shape is to be filled with the tile's atom."""
    tile = product_each(shape(epi_tile))
    return _filled(epi_layout, epi_dtype, tile, smem_trg_shape or (*tile, epi_stage), smem_order)


@api
def compute_tile_shape_or_override(
    tile_shape_mnk: Any,
    element_type: type[Numeric],
    is_cooperative: bool = False,
    epi_tile_override: tuple[int, int] | None = None,
) -> tuple[int, int]:
    """The tile of the epilogue, as CUTLASS's builder picks it."""
    if epi_tile_override is not None:
        return epi_tile_override
    rows = 128 if is_cooperative else 64
    columns = 64 if element_type.width == 8 and not is_cooperative else 32
    return min(rows, size(tile_shape_mnk[0])), min(columns, size(tile_shape_mnk[1]))


@api
def get_smem_store_op(
    layout_d: LayoutEnum, elem_ty_d: type[Numeric], elem_ty_acc: type[Numeric]
) -> Any:
    """The copy atom that takes converted accumulators to shared memory."""
    if elem_ty_d.width == 16:
        return make_copy_atom(warp.StMatrix8x8x16bOp(layout_d.is_m_major_c(), 4), elem_ty_d)
    return make_copy_atom(CopyUniversalOp(), elem_ty_d)


sm90_get_smem_store_op = get_smem_store_op
