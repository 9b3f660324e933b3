"""Where the scales of a block-scaled MMA lie, after CUTLASS's sm100_blockscaled_layout.hpp.

Each layout gives the scale of every element, so it has a stride of 0 within a block along K.
"""

from dataclasses import dataclass
from typing import Any

from ...tracing import apply
from .. import cute
from .._support import api, missing_names
from ..cute.nvgpu import OperandMajorMode
from ..cute.nvgpu.tcgen05 import tile_to_mma_shape

__getattr__ = missing_names(__name__)

_CHUNK_ROWS = 128


@dataclass(frozen=True)
class BlockScaledBasicChunk:
    """512 bytes, with the scales of 128 rows and four blocks."""

    sf_vec_size: int
    major_mode: OperandMajorMode = OperandMajorMode.K

    @property
    def layout(self) -> Any:
        chunk = cute.make_layout(((32, 4), (self.sf_vec_size, 4)), stride=((16, 4), (0, 1)))
        return chunk if self.major_mode is OperandMajorMode.K else cute.select(chunk, [1, 0])


@api
def tile_atom_to_shape_SF(Shape: Any, sf_vec_size: int) -> Any:
    """In global memory, for an operand of (M or N, K, ...). Chunks follow each other along K."""
    order = (1, 0, *range(2, len(Shape)))
    return cute.tile_to_shape(BlockScaledBasicChunk(sf_vec_size).layout, Shape, order)


def _in_smem(tiled_mma: Any, rows: int, depth: int, sf_vec_size: int, stages: int) -> Any:
    k = tiled_mma.shape_mnk[2]
    shape = (cute.round_up(rows, _CHUNK_ROWS), k), 1, depth // k, stages
    return tile_to_mma_shape(BlockScaledBasicChunk(sf_vec_size).layout, shape)


@api
def make_smem_layout_sfa(
    tiled_mma: Any, mma_tiler_mnk: Any, sf_vec_size: int, num_stages: int
) -> Any:
    """Of (one MMA's scales, 1, K, stage). Each block of a pair has those of its own rows."""
    rows = mma_tiler_mnk[0] // tiled_mma.op.cta_group
    return _in_smem(tiled_mma, rows, mma_tiler_mnk[2], sf_vec_size, num_stages)


@api
def make_smem_layout_sfb(
    tiled_mma: Any, mma_tiler_mnk: Any, sf_vec_size: int, num_stages: int
) -> Any:
    """The same, but each block of a pair has all."""
    return _in_smem(tiled_mma, mma_tiler_mnk[1], mma_tiler_mnk[2], sf_vec_size, num_stages)


def _as_tile(rows: int, depth: int, sf_vec_size: int, stages: int) -> Any:
    shape = cute.round_up(rows, _CHUNK_ROWS), depth, stages
    return cute.tile_to_shape(BlockScaledBasicChunk(sf_vec_size).layout, shape)


@api
def sm120_make_smem_layout_sfa(
    tiled_mma: Any, tile_shape_mnk: Any, sf_vec_size: int, num_stages: int
) -> Any:
    """Of (M, K, stage)."""
    return _as_tile(tile_shape_mnk[0], tile_shape_mnk[2], sf_vec_size, num_stages)


@api
def sm120_make_smem_layout_sfb(
    tiled_mma: Any, tile_shape_mnk: Any, sf_vec_size: int, num_stages: int
) -> Any:
    return _as_tile(tile_shape_mnk[1], tile_shape_mnk[2], sf_vec_size, num_stages)


@api
def make_tmem_layout_sfa(
    tiled_mma: Any, mma_tiler_mnk: Any, sf_vec_size: int, smem_layout: Any
) -> Any:
    """For the scales of one stage of shared memory."""
    return apply("make_tmem_layout", tiled_mma, "scale_a", smem_layout.shape)


@api
def make_tmem_layout_sfb(
    tiled_mma: Any, mma_tiler_mnk: Any, sf_vec_size: int, smem_layout: Any
) -> Any:
    return apply("make_tmem_layout", tiled_mma, "scale_b", smem_layout.shape)
