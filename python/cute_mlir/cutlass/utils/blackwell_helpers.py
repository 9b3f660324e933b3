"""The usual choices of an sm_100 GEMM, as the builders of CUTLASS's C++ make them."""

from typing import Any

from ...tracing import DSLRuntimeError, Numeric
from ...tracing.numeric import Float32, Int32
from .. import cute
from .._support import api, missing_names, unsupported
from ..cute.nvgpu import CopyUniversalOp, OperandMajorMode, cpasync, tcgen05, warp
from ..cute.nvgpu.tcgen05 import (
    CtaGroup,
    OperandSource,
    SmemLayoutAtomKind,
    get_tmem_copy_properties,
    make_smem_layout_atom,
    tile_to_mma_shape,
)
from . import hopper_helpers
from .layout import LayoutEnum
from .sm120_helpers import get_layoutSFA_TV as get_layoutSFA_TV
from .sm120_helpers import get_layoutSFB_TV as get_layoutSFB_TV
from .sm120_helpers import get_permutation_mnk as get_permutation_mnk
from .sm120_helpers import partition_fragment_SFA as partition_fragment_SFA
from .sm120_helpers import partition_fragment_SFB as partition_fragment_SFB
from .sm120_helpers import sm120_get_smem_store_op as sm120_get_smem_store_op
from .tmem_allocator import get_num_tmem_alloc_cols as get_num_tmem_alloc_cols

__getattr__ = missing_names(__name__)

_K_BITS = 256  # of every MMA

# ---- The MMA


def _with_type_of_b(function: Any) -> Any:
    """Programs give the types of A and B, or one `ab_dtype` for both."""

    def call(*args: Any, **named: Any) -> Any:
        if "ab_dtype" in named:
            args = named.pop("ab_dtype"), *args
        has_both = "b_dtype" in named or (len(args) > 1 and isinstance(args[1], type))
        return function(*(args if has_both else args[:1] + args), **named)

    return api(call)


@_with_type_of_b
def make_trivial_tiled_mma(
    a_dtype: type[Numeric],
    b_dtype: type[Numeric],
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    acc_dtype: type[Numeric],
    cta_group: CtaGroup,
    mma_tiler_mn: tuple[int, int],
    a_source: OperandSource = OperandSource.SMEM,
) -> Any:
    """`mma_tiler_mn` is the shape of one instruction."""
    shape = (*mma_tiler_mn, _K_BITS // a_dtype.width)
    rest = shape, cta_group, a_source, a_leading_mode, b_leading_mode
    op: tcgen05.MmaOp
    if a_dtype in tcgen05.MmaF8F6F4Op.operand_types:
        op = tcgen05.MmaF8F6F4Op(a_dtype, b_dtype, acc_dtype, *rest)
    elif a_dtype is b_dtype and a_dtype in tcgen05.MmaF16BF16Op.operand_types:
        op = tcgen05.MmaF16BF16Op(a_dtype, acc_dtype, *rest)
    elif a_dtype is b_dtype and a_dtype in tcgen05.MmaI8Op.operand_types and acc_dtype is Int32:
        op = tcgen05.MmaI8Op(a_dtype, *rest)
    elif issubclass(a_dtype, Float32) and issubclass(b_dtype, Float32) and acc_dtype is Float32:
        op = tcgen05.MmaTF32Op(*rest)
    else:
        unsupported(f"a tcgen05 MMA of {a_dtype} and {b_dtype} with sums in {acc_dtype}")
    return cute.make_tiled_mma(op)


@_with_type_of_b
def make_blockscaled_trivial_tiled_mma(
    a_dtype: type[Numeric],
    b_dtype: type[Numeric],
    a_leading_mode: OperandMajorMode,
    b_leading_mode: OperandMajorMode,
    sf_dtype: type[Numeric],
    sf_vec_size: int,
    cta_group: CtaGroup,
    mma_tiler_mn: tuple[int, int],
    a_source: OperandSource = OperandSource.SMEM,
) -> Any:
    shape = (*mma_tiler_mn, _K_BITS // max(a_dtype.width, b_dtype.width))
    types = a_dtype, b_dtype, Float32, sf_dtype, sf_vec_size
    rest = shape, cta_group, a_source, a_leading_mode, b_leading_mode
    return cute.make_tiled_mma(tcgen05.BlockScaledMmaOp(*types, *rest))


# ---- Loading its operands


def _load_op(atom_thr_id: Any, sharers: int) -> Any:
    kinds = cpasync.CopyBulkTensorTileG2SOp, cpasync.CopyBulkTensorTileG2SMulticastOp
    return kinds[sharers > 1](CtaGroup(cute.size(atom_thr_id)))


@api
def cluster_shape_to_tma_atom_A(cluster_shape_mnk: Any, atom_thr_id: Any) -> Any:
    return _load_op(atom_thr_id, cluster_shape_mnk[1])


@api
def cluster_shape_to_tma_atom_B(cluster_shape_mnk: Any, atom_thr_id: Any) -> Any:
    return _load_op(atom_thr_id, cluster_shape_mnk[0] // cute.size(atom_thr_id))


@api
def cluster_shape_to_tma_atom_SFB(cluster_shape_mnk: Any, atom_thr_id: Any) -> Any:
    """Both blocks of a pair need all the scales of B."""
    return _load_op(atom_thr_id, cluster_shape_mnk[0])


@api
def get_smem_layout_atom_ab(
    major_mode: OperandMajorMode, element_type: type[Numeric], smem_shape_mn_k: Any
) -> SmemLayoutAtomKind:
    is_k_major = major_mode is OperandMajorMode.K
    if element_type.width == 32 and not is_k_major:
        return SmemLayoutAtomKind.MN_SW128_32B
    layout = LayoutEnum.ROW_MAJOR if is_k_major else LayoutEnum.COL_MAJOR
    extent = cute.size(smem_shape_mn_k[is_k_major])
    return hopper_helpers.get_smem_layout_atom(layout, element_type, extent)


def _atom_and_order(major_mode: OperandMajorMode, dtype: type[Numeric], tile: Any) -> Any:
    atom = make_smem_layout_atom(get_smem_layout_atom_ab(major_mode, dtype, tile), dtype)
    return atom, (0, 1, 2) if major_mode is OperandMajorMode.K else (1, 0, 2)


@api
def make_smem_layout(
    leading_mode: OperandMajorMode, smem_tile_shape: Any, a_dtype: type[Numeric], num_stages: int
) -> Any:
    """Of (M or N, K, stage)."""
    atom, order = _atom_and_order(leading_mode, a_dtype, smem_tile_shape)
    layout = cute.tile_to_shape(atom, (*smem_tile_shape, num_stages), order)
    return cute.coalesce(layout, target_profile=(1, 1, 1))


def _partitioned(
    shape: Any, dtype: type[Numeric], stages: int, mode: OperandMajorMode, is_k_major: bool | None
) -> Any:
    if is_k_major is not None:
        mode = OperandMajorMode.K if is_k_major else OperandMajorMode.MN
    tile = [cute.size(shape[0][i]) * cute.size(shape[1 + i]) for i in range(2)]
    atom, order = _atom_and_order(mode, dtype, tile)
    return tile_to_mma_shape(atom, (*shape, stages), order)


@api
def make_smem_layout_a(
    tiled_mma: Any,
    mma_tiler_mnk: Any,
    a_dtype: type[Numeric],
    num_stages: int,
    *,
    is_k_major: bool | None = None,
) -> Any:
    """Of one block's partition: (one MMA's A, M, K, stage)."""
    shape = tiled_mma.partition_shape_A((mma_tiler_mnk[0], mma_tiler_mnk[2]))
    return _partitioned(shape, a_dtype, num_stages, tiled_mma.op.a_major_mode, is_k_major)


@api
def make_smem_layout_b(
    tiled_mma: Any,
    mma_tiler_mnk: Any,
    b_dtype: type[Numeric],
    num_stages: int,
    *,
    is_k_major: bool | None = None,
) -> Any:
    """Of one block's partition: (one MMA's B, N, K, stage)."""
    shape = tiled_mma.partition_shape_B((mma_tiler_mnk[1], mma_tiler_mnk[2]))
    return _partitioned(shape, b_dtype, num_stages, tiled_mma.op.b_major_mode, is_k_major)


# ---- The epilogue


def _warps_mn(cta_tile_shape: Any, use_2cta_instrs: bool) -> tuple[int, int]:
    """How the sums are divided among four warps' lanes."""
    return (2, 2) if use_2cta_instrs and cute.size(cta_tile_shape[0]) == 64 else (4, 1)


@api
def compute_epilogue_tile_shape(
    cta_tile_shape: Any,
    use_2cta_instrs: bool,
    layout_d: LayoutEnum,
    elem_ty_d: type[Numeric],
    *,
    layout_c: LayoutEnum | None = None,
    elem_ty_c: type[Numeric] | None = None,
) -> Any:
    """A layout for each of M and N. C is a tensor that the epilogue also reads."""
    m, n = cute.size(cta_tile_shape[0]), cute.size(cta_tile_shape[1])
    warps_m, warps_n = _warps_mn(cta_tile_shape, use_2cta_instrs)
    rows = min(m, 32 * warps_m)
    tensors = [(layout_d, elem_ty_d)]
    if elem_ty_c is None:
        fastest = (8192 if elem_ty_d.width == 4 else 4096) // rows
    else:
        tensors.append((layout_c or layout_d, elem_ty_c))
        for_widths = {32: 16 if m > 64 and n <= 128 else 32, 16: 32 if n <= 128 else 64}
        fastest = for_widths.get(max(elem_ty_c.width, elem_ty_d.width), 64)
    least = (warps_n * (8 if way.is_m_major_c() else 128 // kind.width) for way, kind in tensors)
    columns = min(n, max(fastest, *least))
    columns = n if n % columns else columns
    along_n = cute.make_layout((columns // warps_n, warps_n), stride=(1, n // warps_n))
    return cute.make_layout(rows), cute.coalesce(along_n)


@api
def make_smem_layout_epi(
    epi_dtype: type[Numeric], epi_layout: LayoutEnum, epi_tile: Any, epi_stage: int
) -> Any:
    """Of (M, N, stage). No line is longer than what is contiguous in the output."""
    shapes = [cute.shape(mode) for mode in epi_tile]
    runs = tuple(mode[0] if isinstance(mode, tuple) else mode for mode in shapes)
    whole = (*map(cute.size, shapes), epi_stage)
    return hopper_helpers.make_smem_layout_epi(epi_dtype, epi_layout, runs, epi_stage, whole)


@api
def get_tmem_load_op(
    cta_tile_shape: Any,
    layout_d: LayoutEnum,
    elem_ty_d: type[Numeric],
    elem_ty_acc: type[Numeric],
    epi_tile: Any,
    use_2cta_instrs: bool,
) -> Any:
    """The widest load whose registers suit the store that follows."""
    warps = _warps_mn(cta_tile_shape, use_2cta_instrs)
    lanes, columns = (cute.size(epi_tile[i]) // warps[i] for i in range(2))
    if lanes not in (16, 32):
        raise DSLRuntimeError(f"each warp loads 16 or 32 rows of a tile, but would get {lanes}")
    is_packed, is_m_major = elem_ty_acc.width == 16, layout_d.is_m_major_c()
    if lanes == 32 and not (is_m_major and elem_ty_d.width == 16):
        kind, bits = tcgen05.Ld32x32bOp, 32
    elif is_packed or (elem_ty_d.width == 32 and not is_m_major):
        kind, bits = tcgen05.Ld16x128bOp, 128
    elif elem_ty_d.width <= 8 and not is_m_major:
        kind, bits = tcgen05.Ld16x32bx2Op, 64
    else:
        kind, bits = tcgen05.Ld16x256bOp, 256
    fitting = max(columns * elem_ty_acc.width // bits, 1)
    repeats = min(fitting & -fitting, 128 * 64 // max(bits, 64))
    pack = tcgen05.Pack.PACK_16b_IN_32b if is_packed else tcgen05.Pack.NONE
    return cute.make_copy_atom(kind(tcgen05.Repetition(repeats), pack), elem_ty_acc)


@api
def get_smem_store_op(
    layout_d: LayoutEnum, elem_ty_d: type[Numeric], elem_ty_acc: type[Numeric], tiled_tmem_load: Any
) -> Any:
    """`stmatrix`, if the load leaves each thread the elements that it takes."""
    _, bits, repeats, _ = get_tmem_copy_properties(tiled_tmem_load)
    is_transposed = layout_d.is_m_major_c()
    fits = bits * elem_ty_d.width == 128 * elem_ty_acc.width
    if fits and (elem_ty_d.width == 16 or not is_transposed):
        store = warp.StMatrix8x8x16bOp(is_transposed, 4 if repeats > 1 else 2)
        return cute.make_copy_atom(store, elem_ty_d)
    return cute.make_copy_atom(CopyUniversalOp(), elem_ty_d)
