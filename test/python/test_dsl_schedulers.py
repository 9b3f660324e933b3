"""The tile schedulers of cutlass.utils, against an enumeration of their tiles."""

import itertools

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import cute, utils
from cute_mlir.cutlass.cute import arch
from dsl_runs import call, launch

CLUSTERS = 3


def in_order(out):
    """From (cluster, turn, ...) to the order in which the tiles are numbered."""
    return out.swapaxes(0, 1).reshape(-1, *out.shape[2:])


@pytest.mark.parametrize(
    ("tiles", "cluster", "band", "along_m"),
    [((5, 7, 2), (2, 1), 1, True), ((5, 7, 2), (1, 1), 4, True), ((7, 3, 1), (2, 2), 3, False)],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_the_static_order_goes_in_bands(tiles, cluster, band, along_m, dynamic):
    @cute.kernel
    def kernel(params, out):
        x, y, z = block = arch.block_idx()
        scheduler = utils.StaticPersistentTileScheduler.create(params, block, arch.grid_dim())
        work = scheduler.initial_work_tile_info()
        while work.is_valid_tile:
            for mode in cutlass.range_constexpr(3):
                out[z, scheduler.num_tiles_executed, x, y, mode] = work.tile_idx[mode]
            scheduler.advance_to_next_work()
            work = scheduler.get_current_work()
            values = cutlass.extract_mlir_values(scheduler)
            scheduler = cutlass.new_from_mlir_values(scheduler, values)

    @cute.jit
    def host(problem, out):
        params = utils.PersistentTileSchedulerParams(problem.shape, (*cluster, 1), band, along_m)
        grid = utils.StaticPersistentTileScheduler.get_grid_shape(params, CLUSTERS)
        kernel(params, out).launch(grid=grid, block=1)

    rows, columns = (-(-count // blocks) for count, blocks in zip(tiles, cluster, strict=False))
    order = sorted(
        itertools.product(range(rows), range(columns), range(tiles[2])),
        key=lambda t: (t[2], t[along_m] // band, t[1 - along_m], t[along_m]),
    )
    out = np.full((CLUSTERS, len(order), *cluster, 3), -1, np.int32)
    call(host, np.zeros(tiles, np.int32), out, dynamic=dynamic)
    blocks = np.stack(np.indices((*cluster, 1)), -1)[:, :, 0]
    expected = np.array(order)[:, None, None] * (*cluster, 1) + blocks
    np.testing.assert_array_equal(in_order(out)[: len(order)], expected)
    assert (in_order(out)[len(order) :] == -1).all()


def test_groups_are_found_past_empty_ones():
    @cute.kernel
    def kernel(params, sizes, out):
        x, _, z = block = arch.block_idx()
        state = utils.create_initial_search_state()
        scheduler = utils.StaticPersistentGroupTileScheduler.create(
            params, block, arch.grid_dim(), (16, 8, 4), state, sizes.shape[0], sizes
        )
        work = scheduler.initial_work_tile_info()
        while work.is_valid_tile:
            if arch.lane_idx() == 31:
                for i, number in enumerate(vars(work.group_search_result).values()):
                    out[z, scheduler.num_tiles_executed, x, i] = number
            scheduler.advance_to_next_work()
            work = scheduler.get_current_work()

    @cute.jit
    def host(sizes, out):
        params = utils.PersistentTileSchedulerParams((2, 1, len(expected) + 2), (2, 1, 1))
        kernel(params, sizes, out).launch(grid=params.get_grid_shape(CLUSTERS), block=32)

    sizes = np.random.default_rng(2).integers(0, 24, (90, 4), np.int32)
    sizes[5:75, 0] = sizes[-1, 1] = 0
    expected = [
        [(group, 2 * row + x, column, m, n, k, -(-k // 4)) for x in range(2)]
        for group, (m, n, k, _) in enumerate(sizes)
        for column in range(-(-n // 8))
        for row in range(-(-m // 16))
    ]
    out = np.full((CLUSTERS, len(expected), 2, 7), -1, np.int32)
    call(host, sizes, out)
    np.testing.assert_array_equal(in_order(out)[: len(expected)], expected)
    assert (in_order(out)[len(expected) :] == -1).all()


def test_a_search_may_go_back():
    @cute.kernel
    def kernel(sizes, out):
        params = utils.PersistentTileSchedulerParams((1, 1, 6), (1, 1, 1))
        state = utils.create_initial_search_state()
        helper = utils.GroupedGemmTileSchedulerHelper(3, params, (8, 8, 8), state)
        for index in range(5, -1, -1):
            out[index] = helper.delinearize_z((0, 0, index), sizes).group_idx

    sizes, out = np.array([(8, 8, 1, 1), (9, 8, 1, 1), (8, 17, 1, 1)], np.int32), np.zeros(6, "i4")
    launch(kernel, sizes, out, threads=32)
    assert out.tolist() == [0, 1, 1, 2, 2, 2]


def test_a_remainder_by_zero_that_a_branch_replaces_is_no_fault():
    @cute.kernel
    def kernel(numbers):
        i = arch.lane_idx()
        divisor = numbers[i]
        rest = 7 % divisor + 1
        if divisor == 0:
            rest = -1
        numbers[i] = rest

    numbers = np.array([4, 0, 5], np.int32)
    launch(kernel, numbers, threads=3)
    assert numbers.tolist() == [4, -1, 3]


@pytest.mark.parametrize("divisor", [1, 7, 2**31 - 1])
def test_fast_division(divisor):
    @cute.kernel
    def kernel(numbers, out):
        by, i = cute.fast_divmod_create_divisor(numbers[0]), arch.lane_idx()
        out[i, 0], out[i, 1] = divmod(numbers[i], by)
        out[i, 2] = numbers[i] // by * by.divisor + numbers[i] % by

    numbers, out = np.array([divisor, 0, 6, 2**31 - 1], np.int32), np.zeros((4, 3), np.int32)
    launch(kernel, numbers, out, threads=4)
    np.testing.assert_array_equal(out.T, [*divmod(numbers, divisor), numbers])
