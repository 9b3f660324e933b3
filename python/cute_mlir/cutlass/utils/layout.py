"""Which mode of a matrix is contiguous."""

import enum
from typing import Any

from ...tracing import DSLRuntimeError
from ..cute.algebra import is_major
from ..cute.nvgpu import OperandMajorMode
from ..cute.tuples import rank


class LayoutEnum(enum.Enum):
    """Of (M,K), (N,K) or (M,N): rows are contiguous along mode 1, and columns along mode 0."""

    ROW_MAJOR = "row_major"
    COL_MAJOR = "col_major"

    @staticmethod
    def from_tensor(tensor: Any) -> "LayoutEnum":
        mode = tensor.leading_dim
        if mode is None:  # the contiguous mode has one element
            mode = next(
                (m for m in (1, 0) if m < rank(tensor) and is_major(m, tensor.stride)), None
            )
        mode = mode[0] if isinstance(mode, tuple) else mode
        if mode not in (0, 1):
            raise DSLRuntimeError(f"neither mode 0 nor mode 1 of {tensor} has a static stride of 1")
        return LayoutEnum.ROW_MAJOR if mode else LayoutEnum.COL_MAJOR

    def mma_major_mode(self) -> OperandMajorMode:
        return OperandMajorMode.K if self is LayoutEnum.ROW_MAJOR else OperandMajorMode.MN

    sm90_mma_major_mode = mma_major_mode

    def is_k_major_a(self) -> bool:
        return self is LayoutEnum.ROW_MAJOR

    def is_m_major_a(self) -> bool:
        return self is LayoutEnum.COL_MAJOR

    is_k_major_b = is_n_major_c = is_k_major_a
    is_n_major_b = is_m_major_c = is_m_major_a
