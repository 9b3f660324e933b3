"""TMA atoms for the operands of a tiled MMA, which load one block's partition of a tile."""

from typing import Any

from ....tracing import Numeric
from ..._support import api
from ..tensor import local_tile, make_identity_tensor
from ..tuples import rank, size


def _for_operand(operand: str, tile_mode: int, cluster_mode: int) -> Any:
    def make(
        op: Any,
        gmem_tensor: Any,
        smem_layout: Any,
        mma_tiler_mnk: Any,
        tiled_mma: Any,
        cluster_shape_vmnk: Any = None,
        *,
        internal_type: type[Numeric] | None = None,
    ) -> Any:
        from .cpasync import make_tiled_tma_atom  # which most programs need not import

        tiler = mma_tiler_mnk[tile_mode], *mma_tiler_mnk[2:]
        first = (0,) * rank(gmem_tensor)
        tile = local_tile(make_identity_tensor(gmem_tensor.shape), tiler, first)
        part = getattr(tiled_mma.get_slice(0), f"partition_{operand}")(tile).layout
        is_shared = op.is_multicast and cluster_shape_vmnk is not None
        blocks = size(cluster_shape_vmnk, [cluster_mode]) if is_shared else 1
        return make_tiled_tma_atom(
            op, gmem_tensor, smem_layout, part, blocks, internal_type=internal_type
        )

    make.__name__ = make.__qualname__ = f"make_tiled_tma_atom_{operand}"
    return api(make)


# The blocks along N share a tile of A, and those along M one of B.
make_tiled_tma_atom_A = _for_operand("A", tile_mode=0, cluster_mode=2)
make_tiled_tma_atom_B = _for_operand("B", tile_mode=1, cluster_mode=1)
