"""The usual choices of an sm_120 GEMM with block scales, which blackwell_helpers offers."""

from typing import Any

from ...tracing import Numeric, apply
from .. import cute
from .._support import api
from ..cute.nvgpu import CopyUniversalOp, warp
from .layout import LayoutEnum


@api
def get_permutation_mnk(tile_shape_mnk: Any, sf_vec_size: int, use_mxf8f6f4: bool) -> Any:
    """For two warps along N, each of which then has 16 adjacent columns."""
    along_n = cute.make_layout((8, 2, 2), stride=(1, 16, 8))
    return min(tile_shape_mnk[0], 128), along_n, 32 if use_mxf8f6f4 else 64


def _registers_like(op: str, scales: Any, thr_mma: Any) -> Any:
    part = apply(op, thr_mma, scales, 0, scales=True)
    return cute.make_rmem_tensor(cute.make_layout_like(part), scales.element_type)


@api
def partition_fragment_SFA(sfa_tensor: Any, thr_mma: Any, tidx: Any) -> Any:
    """Registers for a thread's scales, which hold each only once."""
    return _registers_like("partition_a", sfa_tensor, thr_mma)


@api
def partition_fragment_SFB(sfb_tensor: Any, thr_mma: Any, tidx: Any) -> Any:
    return _registers_like("partition_b", sfb_tensor, thr_mma)


@api
def get_layoutSFA_TV(tiled_mma: Any) -> Any:
    return apply("at", tiled_mma, "scale_a")


@api
def get_layoutSFB_TV(tiled_mma: Any) -> Any:
    return apply("at", tiled_mma, "scale_b")


@api
def sm120_get_smem_store_op(
    layout_d: LayoutEnum, elem_ty_d: type[Numeric], elem_ty_acc: type[Numeric]
) -> Any:
    if elem_ty_d.width == 16:
        return cute.make_copy_atom(warp.StMatrix8x8x16bOp(layout_d.is_m_major_c(), 2), elem_ty_d)
    return cute.make_copy_atom(CopyUniversalOp(), elem_ty_d)
