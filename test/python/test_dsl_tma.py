"""TMA in Python kernels, against NumPy."""

from dataclasses import dataclass
from random import Random

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import DSLRuntimeError, Int32, Int64, cute, utils
from cute_mlir.cutlass._mlir.dialects import nvvm
from cute_mlir.cutlass.cute import arch
from cute_mlir.cutlass.cute.nvgpu import cpasync
from dsl_runs import call, launch

LOAD, STORE = cpasync.CopyBulkTensorTileG2SOp(), cpasync.CopyBulkTensorTileS2GOp()


def shared_tile(dtype, layout, swizzle=0):
    swizzle = cute.make_swizzle(swizzle, 4, 3) if swizzle else None
    return utils.SmemAllocator().allocate_tensor(dtype, layout, 1024, swizzle=swizzle)


@cute.jit
def ready_barrier():
    barrier = utils.SmemAllocator().allocate_array(Int64, 1)
    with arch.elect_one():
        arch.mbarrier_init(barrier, 1)
    arch.mbarrier_init_fence()
    arch.cluster_arrive()
    arch.cluster_wait()
    return barrier


@cute.jit
def expect(barrier, count):
    with arch.elect_one():
        arch.mbarrier_arrive_and_expect_tx(barrier, count)


def finish_stores():
    arch.cp_async_bulk_commit_group()
    arch.cp_async_bulk_wait_group(0)


def whole(tensor):
    return cute.group_modes(tensor, 0, cute.rank(tensor))


def flat(nest):
    return [leaf for mode in nest for leaf in flat(mode)] if isinstance(nest, tuple) else [nest]


def offsets(shape, stride):
    """Of each element of a mode, first leaf fastest."""
    grids = np.indices(flat(shape)[::-1])[::-1]
    return sum(grid * step for grid, step in zip(grids, flat(stride), strict=True)).ravel()


@dataclass(frozen=True)
class Case:
    dtype: type
    shape: tuple  # of a tensor whose first two modes are tiled
    stride: tuple
    tile: tuple
    shared: tuple  # a shape and a stride
    swizzle: int = 0
    blocks: int = 1
    moves: type | None = None


ROWS = ((16, 64), (64, 1))
CASES = {
    "edges": Case(np.float16, (20, 72, 2), (80, 1, 1600), (16, 64), ROWS, swizzle=3),
    "multicast": Case(np.float16, (20, 72, 2), (80, 1, 1600), (16, 64), ROWS, 3, blocks=4),
    "columns_in_two_boxes": Case(
        np.float32, (40, 12, 1), (1, 44, 0), (32, 8), (((16, 2), 8), ((1, 128), 16)), 2, blocks=2
    ),
    "past_256": Case(np.int8, (600, 16, 1), (32, 1, 0), (384, 16), ((384, 16), (16, 1))),
    "packed_heads": Case(
        np.int16, ((4, 7), 32, 2), ((32, 256), 1, 128), (16, 32), ((16, 32), (32, 1)), swizzle=2
    ),
    "seven_leaves": Case(
        np.int32,
        (5, 8, (2, 2, 2, 3, 2)),
        (8, 1, (40, 2000, 88, 200, 4400)),
        (4, 8),
        ((4, 8), (8, 1)),
    ),
    "one_row": Case(np.int32, (1, 40, 2), (7, 1, 48), (4, 32), ((4, 32), (32, 1))),
    "scales_as_pairs": Case(
        np.uint8,
        (((32, 4), 2), (4, 3), 1),
        (((16, 4), 1536), (1, 512), 0),
        (128, 4),
        (((32, 4), 4), ((16, 4), 1)),
        moves=cutlass.Int16,
    ),
}


def strides_in(order, extents, unit=1, gaps=None):
    """The first of `order` is contiguous. The other strides are multiples of `unit`."""
    strides, reach = [0] * len(extents), 1
    for leaf in order:
        strides[leaf] = reach
        reach = (-(-reach * extents[leaf] // unit) + (gaps.choice([0, 0, 1]) if gaps else 0)) * unit
    return strides


def random_case(seed):
    """Both modes have two leaves. The tile covers the first, and overhangs the second."""
    random = Random(seed)
    dtype = random.choice([np.int8, np.float16, np.float32, np.float64])
    unit, swizzle = 16 // np.dtype(dtype).itemsize, random.randrange(4)
    first, second, *rest = random.sample(range(4), 4)
    tile = [random.randint(1, 3) for _ in range(4)]
    tile[first], tile[second] = unit << swizzle, 16
    whole_leaves = [random.randint(1, 2 * n) if i % 2 else n for i, n in enumerate(tile)]
    whole_leaves[first] = -(-whole_leaves[first] // unit) * unit
    extents = [*whole_leaves, random.randint(1, 2)]
    order = [first, *random.sample([second, *rest, 4], 4)]

    def nested(leaves):
        return (*leaves[:2],), (*leaves[2:4],), *leaves[4:]

    return Case(
        dtype,
        nested(extents),
        nested(strides_in(order, extents, unit, gaps=random)),
        (tile[0] * tile[1], tile[2] * tile[3]),
        (nested(tile), nested(strides_in([first, second, *rest], tile))),
        swizzle,
        random.choice([1, 2]) if 3 not in tile else 1,
    )


RANDOM = [
    pytest.param(random_case(seed), id=f"random{seed}", marks=[pytest.mark.long] * (seed >= 3))
    for seed in range(60)
]


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("case", [*(pytest.param(c, id=n) for n, c in CASES.items()), *RANDOM])
def test_tiles_go_in_and_out(case, is_dynamic):
    """Each block shows what it has loaded, and the first of a cluster stores it elsewhere."""
    load_op = cpasync.CopyBulkTensorTileG2SMulticastOp() if case.blocks > 1 else LOAD

    @cute.kernel
    def kernel(load, store, seen):
        tile = shared_tile(seen.element_type, load.smem_layout.outer, case.swizzle)
        barrier, rank = ready_barrier(), arch.block_idx_in_cluster()
        _, index, batch = arch.block_idx()
        cluster = cute.make_layout((case.blocks,))
        part, source = cpasync.tma_partition(
            load.atom,
            rank,
            cluster,
            whole(tile),
            cute.zipped_divide(load.tma_tensor[None, None, batch], case.tile),
        )
        mask = cpasync.create_tma_multicast_mask(cluster, (rank,), mcast_mode=0)
        cpasync.prefetch_descriptor(load.atom)
        cute.prefetch(load.atom, source[None, index])
        expect(barrier, cute.size_in_bytes(tile.element_type, tile.layout))
        cute.copy(load.atom, source[None, index], part, tma_bar_ptr=barrier, mcast_mask=mask)
        arch.mbarrier_wait(barrier, 0)
        for i in range(arch.lane_idx(), cute.size(tile), 32):
            seen[rank, batch, index, i] = tile[i]
        if rank == 0:
            tiles = cute.zipped_divide(store.tma_tensor[None, None, batch], case.tile)
            utils.block_copy(store.atom, tile, tiles[(None, None), index])
            finish_stores()
        arch.cluster_arrive()
        arch.cluster_wait()

    @cute.jit
    def host(src, dst, seen, numbers):
        layout = cute.make_layout(case.shape, stride=case.stride)
        if cutlass.const_expr(is_dynamic):
            zero = Int32(numbers.shape[0] - 1)

            def hide(nest):
                return nest + zero if isinstance(nest, int) else (*nest[:-1], hide(nest[-1]))

            shape = tuple(map(hide, case.shape))
            layout = cute.make_layout(shape, stride=(*case.stride[:2], hide(case.stride[2])))
        shared = cute.make_composed_layout(
            cute.make_swizzle(case.swizzle, 4, 3),
            0,
            cute.make_layout(case.shared[0], stride=case.shared[1]),
        )
        load, store = (
            cpasync.make_tiled_tma_atom(
                op,
                cute.make_tensor(data.iterator, layout),
                shared,
                case.tile,
                blocks,
                internal_type=case.moves,
            )
            for op, data, blocks in ((load_op, src, case.blocks), (STORE, dst, 1))
        )
        kernel(load, store, seen).launch(grid=grid, block=32, cluster=(case.blocks, 1, 1))

    rows, columns, batches = map(offsets, case.shape, case.stride)
    places = batches[:, None, None] + columns[:, None] + rows
    src = np.random.default_rng(0).integers(1, 100, places.max() + 17).astype(case.dtype)
    (m, n), dst = case.tile, np.zeros_like(src)
    padded = np.pad(src[places], ((0, 0), (0, -len(columns) % n), (0, -len(rows) % m)))
    tiles = padded.reshape(len(batches), -1, n, padded.shape[2] // m, m).swapaxes(2, 3)
    tiles = tiles.reshape(len(batches), -1, n * m)
    grid = (case.blocks, tiles.shape[1], len(batches))
    seen = np.full((case.blocks, *tiles.shape), 101, case.dtype)
    call(host, src, dst, seen, np.zeros(1, np.int32), dynamic=is_dynamic)
    np.testing.assert_array_equal(seen, np.broadcast_to(tiles, seen.shape))
    np.testing.assert_array_equal(dst, src * np.isin(np.arange(src.size), places))


@pytest.mark.parametrize("kind", ["ADD", "MAX", "XOR"])
@pytest.mark.parametrize("has_map", [False, True])
def test_reductions(kind, has_map):
    @cute.kernel
    def kernel(atom, src, dst):
        tile, barrier = shared_tile(Int32, cute.make_layout((4, 8), stride=(8, 1))), ready_barrier()
        bulk_load = cute.make_copy_atom(cpasync.CopyBulkG2SOp(), Int32)
        expect(barrier, 128)
        with arch.elect_one():
            cute.prefetch(bulk_load, src)
            rows = cute.local_tile(src, (4, 8), (0, 1))
            cute.copy(bulk_load, rows, tile, mbar_ptr=barrier)
        arch.mbarrier_wait(barrier, 0)
        with arch.elect_one():
            if cutlass.const_expr(has_map):
                utils.block_copy(atom, tile, dst)
            else:
                cute.copy(atom, tile, dst)
            finish_stores()

    @cute.jit
    def host(src, dst):
        reduction = cpasync.ReductionKind[kind]
        if cutlass.const_expr(has_map):
            op = cpasync.CopyReduceBulkTensorTileS2GOp(reduction)
            atom, dst = cpasync.make_tiled_tma_atom(op, dst, dst.layout, (4, 8))
        else:
            atom = cute.make_copy_atom(cpasync.CopyReduceBulkS2GOp(reduction), Int32)
        kernel(atom, src, dst).launch(grid=1, block=32)

    rng = np.random.default_rng(1)
    src, dst = (rng.integers(-99, 99, (4, n), np.int32) for n in (16, 8))
    expected = {"ADD": np.add, "MAX": np.maximum, "XOR": np.bitwise_xor}[kind](dst, src[:, 8:])
    call(host, src, dst)
    np.testing.assert_array_equal(dst, expected)


def test_a_bulk_copy_of_a_run_time_size_reaches_a_cluster():
    @cute.kernel
    def kernel(src, dst):
        room, barrier = shared_tile(cutlass.Float16, cute.make_layout(64)), ready_barrier()
        tile, rank = cute.make_tensor(room.iterator, src.shape), arch.block_idx_in_cluster()
        expect(barrier, 2 * cute.size(src))
        with arch.elect_one():
            if rank == 1:
                atom = cute.make_copy_atom(cpasync.CopyBulkG2SMulticastOp(), cutlass.Float16)
                cute.copy(atom, src, tile, mbar_ptr=barrier, mcast_mask=3)
            arch.mbarrier_wait(barrier, 0)
            op = cpasync.CopyReduceBulkS2GOp()
            cute.copy(cute.make_copy_atom(op, cutlass.Float16), tile, dst[rank, None])
            cute.copy(
                cute.make_copy_atom(cpasync.CopyBulkS2GOp(), cutlass.Float16),
                tile,
                dst[2 + rank, None],
            )
            finish_stores()
        arch.sync_warp()
        arch.cluster_arrive()
        arch.cluster_wait()

    @cute.jit
    def host(src, dst):
        kernel(src, dst).launch(grid=2, block=32, cluster=(2, 1, 1))

    src, dst = np.arange(24, dtype=np.float16), np.ones((4, 24), np.float16)
    call(host, src, dst, dynamic=True)
    np.testing.assert_array_equal(dst, [src + 1, src + 1, src, src])


@pytest.mark.parametrize("mode", ["GMEM", "SMEM", "made"])
def test_a_kernel_points_its_map_at_other_tensors(mode):
    """One tile is stored into each of three corners, which have their own extents and strides."""
    corners = [(3, 8, 16), (8, 32, 40), (1, 24, 3)]
    manager = utils.TensorMapManager(utils.TensorMapUpdateMode[mode.replace("made", "GMEM")], 128)

    @cute.kernel
    def kernel(tma, out, room):
        tile = shared_tile(cutlass.Float16, tma.smem_layout.outer, swizzle=2)
        draft = utils.SmemAllocator().allocate_array(Int64, 16, byte_alignment=128)
        map = manager.get_tensormap_ptr(room.iterator.align(128))
        for row in range(8):
            tile[row, arch.lane_idx()] = 32 * row + arch.lane_idx()
        arch.fence_proxy("async.shared", space="cta")
        manager.init_tensormap_from_atom(tma.atom, draft if mode == "SMEM" else map, 0)
        manager.fence_tensormap_initialization()
        for i, (rows, columns, stride) in enumerate(corners):
            layout = cute.make_layout((rows, columns), stride=(stride, 1))
            corner = cute.make_tensor(out[i, None].iterator, layout)
            if cutlass.const_expr(mode == "made"):
                atom, _ = cpasync.make_tiled_tma_atom(STORE, corner, tma.smem_layout, (8, 32))
                with arch.elect_one():
                    cpasync.copy_tensormap(atom, map)
                    cpasync.fence_tma_desc_release()
            else:
                manager.update_tensormap((corner,), (tma.atom,), (map,), 0, (draft,))
            manager.fence_tensormap_update(map)
            coordinates = cute.local_tile(tma.tma_tensor, (8, 32), (0, 0))
            generic = manager.get_tensormap_ptr(map, cute.AddressSpace.generic)
            utils.block_copy(tma.atom, tile, coordinates, tma_desc_ptr=generic)
            finish_stores()

    @cute.jit
    def host(out, room):
        rows = cute.make_layout((8, 32), stride=(32, 1))
        shared = cute.make_composed_layout(cute.make_swizzle(2, 4, 3), 0, rows)
        tma = cpasync.make_tiled_tma_atom(STORE, out, shared, (8, 32))
        kernel(tma, out, room).launch(grid=1, block=32)

    out = np.full((3, 320), -1, np.float16)
    expected = out.copy()
    for i, (rows, columns, stride) in enumerate(corners):
        row, column = np.indices((rows, columns))
        expected[i, row * stride + column] = 32 * row + column
    call(host, out, np.zeros(32, np.int64))
    np.testing.assert_array_equal(out, expected)


def test_a_load_by_its_own_coordinates_and_one_by_a_projection():
    @cute.kernel
    def kernel(tma, room, out):
        tile, barrier = (
            shared_tile(Int32, cute.make_layout((4, 8, 2), stride=(8, 1, 32))),
            ready_barrier(),
        )
        map = room.iterator.align(128)
        with arch.elect_one():
            cpasync.copy_tensormap(tma.atom, map)
            cpasync.fence_tma_desc_release()
            cpasync.fence_tma_desc_acquire(map)
        expect(barrier, 256)
        nvvm.CpAsyncBulkTensorGlobalToSharedClusterOp(
            tile.iterator, map, [8, 4, 1], barrier, [], predicate=nvvm.elect_sync()
        )
        same = cute.local_tile(tma.tma_tensor, (4, 99, 8), (1, None, 1, 1), proj=(1, None, 1))
        utils.block_copy(tma.atom, same, tile[None, None, 1], tma_bar_ptr=barrier)
        arch.mbarrier_wait(barrier, 0)
        for copy in range(2):
            out[copy, arch.lane_idx()] = tile.iterator[32 * copy + arch.lane_idx()]

    @cute.jit
    def host(data, room, out):
        batches = cute.make_tensor(data.iterator, cute.select(data.layout, [1, 2, 0]))
        rows = cute.make_layout((4, 8), stride=(8, 1))
        tma = cpasync.make_tiled_tma_atom(LOAD, batches, rows, (4, 8))
        kernel(tma, room, out).launch(grid=1, block=32)

    data, out = np.arange(256, dtype=np.int32).reshape(2, 8, 16), np.zeros((2, 32), np.int32)
    call(host, data, np.zeros(32, np.int64), out)
    np.testing.assert_array_equal(out, [data[1, 4:, 8:].ravel()] * 2)


def test_multicast_masks():
    @cute.kernel
    def kernel(out):
        cluster = cute.make_layout((2, 4, 2))
        rank = arch.lane_idx()
        coord = cluster.get_flat_coord(rank)
        for mode in cutlass.range_constexpr(3):
            out[mode, rank] = cutlass.Uint16(cute.make_layout_image_mask(cluster, coord, mode))

    out = np.zeros((3, 16), np.int32)
    launch(kernel, out, threads=16)
    bits = 1 << np.arange(16).reshape(2, 4, 2)
    for mode in range(3):
        masks = np.broadcast_to(bits.sum(2 - mode, keepdims=True), bits.shape)
        np.testing.assert_array_equal(out[mode], masks.ravel())


MISTAKES = {
    "needs stride 1 there": dict(stride=(1, 8)),
    "lines of 128 bytes": dict(swizzle=3),
    "cannot be cut into 3 slices": dict(blocks=3),
    "has 2 blocks, but their layout is 1:0": dict(blocks=2),
    "the tile has 128 elements": dict(tile=(8, 16)),
    "must start with the atom's box": dict(swap=True),
    "with bytes swizzled by S<1,4,3>": dict(swizzle=1),
    "needs a barrier": dict(waits=False),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    def attempt(stride=(8, 1), swizzle=0, blocks=1, tile=(8, 8), swap=False, waits=True):
        @cute.kernel
        def kernel(atom, coordinates):
            shared = shared_tile(Int32, cute.make_layout((8, 8), stride=(8, 1)))
            if cutlass.const_expr(swap):
                coordinates = cute.make_tensor(
                    coordinates.iterator, cute.select(coordinates.layout, [1, 0])
                )
            part, source = cpasync.tma_partition(
                atom, 0, cute.make_layout(1), whole(shared), whole(coordinates)
            )
            cute.copy(atom, source, part, tma_bar_ptr=ready_barrier() if waits else None)

        @cute.jit
        def host(data):
            op = cpasync.CopyBulkTensorTileG2SMulticastOp() if blocks > 1 else LOAD
            layout = cute.make_layout((8, 8), stride=stride)
            shared = cute.make_composed_layout(cute.make_swizzle(swizzle, 4, 3), 0, layout)
            tma = cpasync.make_tiled_tma_atom(op, data, shared, tile, blocks)
            kernel(*tma).launch(grid=1, block=32)

        call(host, np.zeros((8, 16), np.int32)[:, :8])

    with pytest.raises(DSLRuntimeError, match=message):
        attempt(**MISTAKES[message])


def load_small_tile(op=LOAD, dtype=cutlass.Float16):
    """Its 256 bytes are the least that a swizzle moves. Gives what it read, and what it got."""
    ring = utils.sm90.make_smem_layout_b(utils.LayoutEnum.ROW_MAJOR, (64, 8, 16), dtype, 2)

    @cute.kernel
    def kernel(tma, out):
        tile = shared_tile(dtype, ring.outer, swizzle=1)[None, None, 1]
        part, source = cpasync.tma_partition(
            tma.atom, 0, cute.make_layout(1), whole(tile), whole(tma.tma_tensor)
        )
        barrier = ready_barrier()
        expect(barrier, 256)
        cute.copy(tma.atom, source, part, tma_bar_ptr=barrier)
        arch.mbarrier_wait(barrier, 0)
        for i in range(arch.lane_idx(), 128, 32):
            out[i] = tile[i]

    @cute.jit
    def host(data, out):
        stage = cute.slice_(ring, (None, None, 0))
        kernel(cpasync.make_tiled_tma_atom(op, data, stage, (8, 16)), out).launch(block=32)

    data = np.arange(128, dtype=np.float16).reshape(8, 16)
    out = np.zeros_like(data)
    call(host, data, out)
    return data, out


def test_a_stage_of_a_small_tile_keeps_its_swizzle():
    np.testing.assert_array_equal(*load_small_tile())


def test_an_op_copies_only_in_its_own_direction():
    with pytest.raises(DSLRuntimeError, match="source of CopyBulkTensorTileS2GOp is in shared"):
        load_small_tile(STORE)

    @cute.kernel
    def kernel(out):
        cute.copy(cute.make_copy_atom(cpasync.CopyBulkG2SOp(), Int32), shared_tile(Int32, 4), out)

    with pytest.raises(DSLRuntimeError, match="destination of CopyBulkG2SOp is in shared"):
        launch(kernel, np.zeros(4, np.int32))


def test_a_conversion_that_does_not_happen_is_a_warning():
    with pytest.warns(UserWarning, match="holds Float16, and its tile BFloat16"):
        load_small_tile(dtype=cutlass.BFloat16)


def load_as_tf32(data):
    @cute.kernel
    def kernel(tma, out):
        tile = shared_tile(cutlass.Float32, cute.make_layout(256))
        part, source = cpasync.tma_partition(
            tma.atom, 0, cute.make_layout(1), whole(tile), whole(tma.tma_tensor)
        )
        barrier = ready_barrier()
        expect(barrier, 1024)
        cute.copy(tma.atom, source, part, tma_bar_ptr=barrier)
        arch.mbarrier_wait(barrier, 0)
        for i in range(arch.lane_idx(), 256, 32):
            out[i] = tile[i]

    @cute.jit
    def host(data, out):
        layout, moves = cute.make_layout(256), cutlass.TFloat32
        tma = cpasync.make_tiled_tma_atom(LOAD, data, layout, (256,), internal_type=moves)
        kernel(tma, out).launch(block=32)

    call(host, data.view(np.float32), out := np.zeros(256, np.float32))
    return out.view(np.uint32)


def test_a_load_rounds_to_tf32(rng):
    bits = rng.standard_normal(256, np.float32).view(np.uint32)
    bits[:6] = 0x3F801000, 0x3F803000, 0xBF801001, 0x00003001, 0x7F7FFFFF, 0xFF800000
    nearest_even = (bits + 0xFFF + (bits >> 13 & 1)) >> 13 << 13
    np.testing.assert_array_equal(load_as_tf32(bits), nearest_even)
