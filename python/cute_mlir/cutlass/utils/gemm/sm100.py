"""The epilogues of an sm_100 GEMM, for the four warps that read its sums.

`gemm_kernel` is the program's own object. These read its `cta_tile_shape_mnk`, `use_2cta_instrs`,
`acc_dtype`, `c_dtype` and `c_layout`; and for TMA, `num_c_stage`, `epilogue_warp_id` and
`epilog_sync_bar_id`.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ....tracing.conditions import only_if
from ....tracing.numeric import Boolean
from ... import cute, pipeline
from ..._support import api, missing_names, unsupported
from ...cute.nvgpu import cpasync, tcgen05
from ..blackwell_helpers import get_smem_store_op, get_tmem_load_op

__getattr__ = missing_names(__name__)


@api
def transform_partitioned_tensor_layout(tensor: Any) -> Any:
    """From ((one MMA's M, its N), MMAs along M, along N, ...) to (M, N, ...)."""

    def regrouped(modes: Any) -> Any:
        (rows, columns), along_m, along_n, *rest = modes
        return (rows, along_m), (columns, along_n), *rest

    layout = cute.make_layout(regrouped(tensor.shape), stride=regrouped(tensor.stride))
    return cute.make_tensor(tensor.iterator, layout)


@api
def epilogue_tmem_copy_and_partition(
    gemm_kernel: Any, tidx: Any, tAcc: Any, tCgC: Any, epi_tile: Any, use_2cta_instrs: bool
) -> tuple[Any, Any, Any]:
    """For sums of (M, N, stage): the tiled load, its source, and registers for one piece."""
    gemm = gemm_kernel
    types = gemm.c_layout, gemm.c_dtype, gemm.acc_dtype
    atom = get_tmem_load_op(gemm.cta_tile_shape_mnk, *types, epi_tile, use_2cta_instrs)
    pieces = cute.flat_divide(tAcc, epi_tile)
    load = tcgen05.make_tmem_copy(atom, _first(pieces, 2))
    mine = load.get_slice(tidx)
    piece = _first(mine.partition_D(cute.flat_divide(tCgC, epi_tile)), 3)
    return load, mine.partition_S(pieces), cute.make_rmem_tensor(piece.shape, gemm.acc_dtype)


@api
def epilogue_smem_copy_and_partition(
    gemm_kernel: Any, tiled_copy_t2r: Any, tTR_rC: Any, tidx: Any, sC: Any
) -> tuple[Any, Any, Any]:
    """The tiled store that follows such a load, its source and its destination."""
    gemm = gemm_kernel
    atom = get_smem_store_op(gemm.c_layout, gemm.c_dtype, gemm.acc_dtype, tiled_copy_t2r)
    store = cute.make_tiled_copy_D(atom, tiled_copy_t2r)
    return store, store.retile(tTR_rC), store.get_slice(tidx).partition_D(sC)


def _first(tensor: Any, modes: int) -> Any:
    return tensor[(None,) * modes + (0,) * (cute.rank(tensor) - modes)]


class _Sums:
    """One stage of sums, which it loads piece by piece and then releases."""

    def __init__(self, gemm: Any, tidx: Any, sums: Any, output: Any, epi_tile: Any) -> None:
        self.epi_tile = epi_tile
        sums, output = map(transform_partitioned_tensor_layout, (sums, output))
        self.load, self.source, self.loaded = epilogue_tmem_copy_and_partition(
            gemm, tidx, sums, output, epi_tile, gemm.use_2cta_instrs
        )
        self.results = cute.make_rmem_tensor(self.loaded.shape, gemm.c_dtype)

    def pieces_of(self, partition: Any, tile: Any) -> Any:
        """That tile of a partition of C, as (M, N, which piece)."""
        tiles = transform_partitioned_tensor_layout(partition)
        return cute.group_modes(cute.flat_divide(tiles[None, None, *tile], self.epi_tile), 2, 4)

    def convert(self, epilogue_op: Callable[[Any], Any], ring: Any, state: Any) -> Iterator[int]:
        """Leaves each piece in `results` in turn."""
        stage = cute.group_modes(self.source[(None,) * 5 + (state.index,)], 3, 5)
        ring.consumer_wait(state)
        for piece in range(count := cute.size(stage, [3])):
            cute.copy(self.load, stage[None, None, None, piece], self.loaded)
            if piece == count - 1:
                cute.arch.fence_view_async_tmem_load()
                with cute.arch.elect_one():
                    ring.consumer_release(state)
            self.results.store(epilogue_op(self.loaded.load().to(self.results.element_type)))
            yield piece
        state.advance()


@api
def epilogue_tma_store(
    gemm_kernel: Any,
    epi_tidx: Any,
    warp_idx: Any,
    tma_atom_c: Any,
    tCtAcc_base: Any,
    sC: Any,
    tCgC_base: Any,
    epi_tile: Any,
    num_tiles_executed: Any,
    epilogue_op: Callable[[Any], Any],
    mma_tile_coord_mnl: Any,
    acc_consumer_state: Any,
    acc_pipeline: Any,
    c_pipeline: Any,
) -> Any:
    """Stores one tile through the stages of `sC`, and gives the advanced state."""
    gemm = gemm_kernel
    sums = _Sums(gemm, epi_tidx, tCtAcc_base, tCgC_base, epi_tile)
    store, results, staged = epilogue_smem_copy_and_partition(
        gemm, sums.load, sums.results, epi_tidx, sC
    )
    tiles = (cute.group_modes(t, 0, 2) for t in (sC, sums.pieces_of(tCgC_base, mma_tile_coord_mnl)))
    shared, output = cpasync.tma_partition(tma_atom_c, 0, cute.make_layout(1), *tiles)
    warps = pipeline.NamedBarrier(gemm.epilog_sync_bar_id, 32 * len(gemm.epilogue_warp_id))
    earlier = num_tiles_executed * cute.size(output, [1])
    for piece in sums.convert(epilogue_op, acc_pipeline, acc_consumer_state):
        stage = (earlier + piece) % gemm.num_c_stage
        cute.copy(store, results, staged[None, None, None, stage])
        cute.arch.fence_view_async_shared()
        warps.arrive_and_wait()
        with only_if(warp_idx == gemm.epilogue_warp_id[0]):
            cute.copy(tma_atom_c, shared[None, stage], output[None, piece])
            c_pipeline.producer_commit()
            c_pipeline.producer_acquire()
        warps.arrive_and_wait()
    return acc_consumer_state


@api
def epilogue(
    gemm_kernel: Any,
    epi_tidx: Any,
    tCtAcc_base: Any,
    tCgC_base: Any,
    epi_tile: Any,
    epilogue_op: Callable[[Any], Any],
    mma_tile_coord_mnl: Any,
    acc_consumer_state: Any,
    acc_pipeline: Any,
    tCcC_base: Any = None,
    mC_mnl: Any = None,
    overlapping_accum: bool = False,
) -> Any:
    """The same from registers. With a partition of coordinates, it stores only inside `mC_mnl`."""
    if overlapping_accum:
        unsupported("overlapping_accum in this epilogue")
    sums = _Sums(gemm_kernel, epi_tidx, tCtAcc_base, tCgC_base, epi_tile)

    def mine(partition: Any, piece: int) -> Any:
        pieces = sums.pieces_of(partition, mma_tile_coord_mnl)
        return sums.load.get_slice(epi_tidx).partition_D(pieces[None, None, piece])

    for piece in sums.convert(epilogue_op, acc_pipeline, acc_consumer_state):
        if tCcC_base is None:
            cute.autovec_copy(sums.results, mine(tCgC_base, piece))
            continue
        places = mine(tCcC_base, piece)
        is_inside = cute.make_rmem_tensor(places.shape, Boolean)
        for i in range(cute.size(places)):
            is_inside[i] = cute.elem_less(places[i], mC_mnl.shape)
        cute.basic_copy_if(is_inside, sums.results, mine(tCgC_base, piece))
    return acc_consumer_state
