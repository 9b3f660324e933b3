"""Shuffles, votes, reductions and atomics, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from harness import DEVICE, in_kernel, poisoned

CHECK = ("--check",) if DEVICE == "cpu" else ()
LANES = np.arange(32)
COMBINERS = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def test_lanes_and_warps_of_a_block_with_three_axes(run):
    body = """
      %place = cute.let((thread_idx(2), thread_idx(1), thread_idx()))
      cute.store(%y, %place, warp_idx() * 100 + lane_idx())"""
    y = run(in_kernel("%y", body, "5, 3, 6"), y=poisoned((6, 3, 5), np.int32))["y"]
    np.testing.assert_array_equal(y.ravel(), np.arange(90) // 32 * 100 + np.arange(90) % 32)


@pytest.mark.parametrize(
    ("dtype", "columns"),
    [(np.float64, 2), (np.float16, 4), (np.int8, 3), (np.bool_, 4), (ml_dtypes.uint4, 8)],
)
def test_shuffles(run, rng, dtype, columns):
    group, inside = LANES // 8 * 8, LANES % 8
    cases = {
        "31 - lane_idx()": 31 - LANES,
        "3, width = 8": group + 3,
        "3, mode = up, width = 8": np.where(inside >= 3, LANES - 3, LANES),
        "3, mode = down, width = 8": np.where(inside < 5, LANES + 3, LANES),
        "21, mode = xor": LANES ^ 21,
    }
    body = "\n".join(
        f"cute.copy(shuffle(%x[lane_idx(), _], {how}), %y[{i}, lane_idx(), _])"
        for i, how in enumerate(cases)
    )
    x = rng.integers(0, 2 if dtype is np.bool_ else 16, (32, columns)).astype(dtype)
    y = run(in_kernel("%x, %y", body, 32), x=x, y=poisoned((len(cases), *x.shape), dtype))["y"]
    np.testing.assert_array_equal(y, x[np.array(list(cases.values()))])


def test_a_shuffle_keeps_what_is_known(run, rng):
    body = """
      %pair = cute.shuffle((lane_idx() * 8, 7), 1, mode = xor)
      %row = cute.shuffle(get_iterator(%x[lane_idx(), _]), 1, mode = xor)
      cute.assert(and(eq(known_divisor(%pair[0]), 8), eq(alignment(%row), 16)), "facts were lost")
      cute.store(%y, lane_idx(), %row[2] + %pair[0] + %pair[1])"""
    x = rng.integers(0, 1000, (32, 4), np.int32)
    y = run(in_kernel("%x, %y", body, 32), x=x, y=poisoned(32, np.int32))["y"]
    np.testing.assert_array_equal(y, x[LANES ^ 1, 2] + (LANES ^ 1) * 8 + 7)


def test_votes_of_a_warp_and_of_its_halves(run):
    body = """
      %on = cute.let(%x[lane_idx()])
      %half = cute.where(lt(lane_idx(), 16), 65535, -65536)
      cute.store(%y, (0, lane_idx()), ballot(%on))
      cute.store(%y, (1, lane_idx()), convert(vote_all(%on), ui32))
      cute.store(%y, (2, lane_idx()), convert(vote_all(%on, mask = %half), ui32))
      cute.store(%y, (3, lane_idx()), convert(vote_any(not(%on), mask = %half), ui32))
      cute.store(%y, (4, lane_idx()), popcount(ballot(%on)) * 100 + leading_zeros(ballot(%on)))"""
    x = (LANES < 16) | (LANES == 20)
    y = run(in_kernel("%x, %y", body, 32), x=x, y=poisoned((5, 32), np.uint32))["y"]
    want = np.broadcast_arrays(0x10FFFF, 0, LANES < 16, LANES >= 16, 1711)
    np.testing.assert_array_equal(y, want)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.float32])
def test_warp_reductions(run, rng, dtype):
    ops = ["add", "min", "max"] if dtype is np.float32 else list(COMBINERS)
    cases = [(op, *group) for op in ops for group in ((32, 1), (4, 1), (4, 4))]
    body = "\n".join(
        f"cute.store(%y, ({i}, lane_idx()), warp_reduce(%x[lane_idx()], {op}, {width}, {stride}))"
        for i, (op, width, stride) in enumerate(cases)
    )
    x = (rng.integers(-1000, 1000, 32) | 1).astype(dtype)
    y = run(in_kernel("%x, %y", body, 32), x=x, y=poisoned((len(cases), 32), dtype))["y"]
    for got, (op, width, stride) in zip(y, cases, strict=True):
        groups = x.reshape(-1, width, stride)
        want = COMBINERS[op].reduce(groups, axis=1, keepdims=True, dtype=dtype)
        np.testing.assert_array_equal(got, np.broadcast_to(want, groups.shape).ravel(), op)


def test_a_reduction_with_absent_lanes_is_an_error(run):
    body = "cute.store(%x, 0, warp_reduce(%x[lane_idx()], add, width = 8))"
    message = run.fails(in_kernel("%x", body, 4), "--check", x=np.ones(4, np.float32))
    assert "some of the 8 lanes that reduce with lane" in message


def test_reduce_and_broadcast_follow_the_profile(run, rng):
    body = """
      %t = cute.group_modes<0, 2>(%x)
      %profile = cute.let(((0, _), _, 0))
      cute.copy(reduce(%t, max, %profile), %most)
      cute.copy(%t - broadcast(reduce(%t, add, %profile), %t, %profile), group_modes<0, 2>(%y))
      cute.copy(broadcast(reduce(%t, xor), 2) + broadcast(5, %all), %all)"""
    x = rng.integers(-1000, 1000, (2, 3, 4, 5), np.int32)
    shapes = {"most": (3, 4), "y": x.shape, "all": 2}
    outputs = {name: poisoned(shape, np.int32) for name, shape in shapes.items()}
    result = run(in_kernel("%x, %most, %y, %all", body), x=x, **outputs)
    np.testing.assert_array_equal(result["most"], x.max((0, 3)))
    np.testing.assert_array_equal(result["y"], x - x.sum((0, 3), keepdims=True))
    np.testing.assert_array_equal(result["all"], np.bitwise_xor.reduce(x, None) + 5)


@pytest.mark.parametrize(
    "dtype", [np.int32, np.uint32, np.int64, np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
)
def test_atomics_of_many_blocks(run, rng, dtype):
    ops = ["add"] if np.dtype(dtype).itemsize == 2 else ["add", "min", "max"]
    ops += ["and", "or", "xor"] if np.dtype(dtype).kind in "iu" else []
    body = "\n".join(
        f"cute.atomic(%y, ({i}, thread_idx()), %x[block_idx() + 1, thread_idx()], {op})"
        for i, op in enumerate(ops)
    )
    x = rng.integers(-20, 20, (5, 64)).astype(dtype)
    start = np.tile(x[0], (len(ops), 1))
    y = run(in_kernel("%x, %y", body, 64, 4), *CHECK, x=x, y=start)["y"]
    np.testing.assert_array_equal(y, [COMBINERS[op].reduce(x, dtype=dtype) for op in ops])


def test_each_thread_draws_its_own_ticket(run):
    body = """
      %ticket = cute.atomic(%counter, 0, 1, order = seq_cst, scope = system)
      cute.store(%y, %ticket, atomic(%counter, 1, %ticket, exchange))"""
    counter = np.array([0, 96], np.int32)
    result = run(in_kernel("%counter, %y", body, 32, 3), counter=counter, y=poisoned(96, np.int32))
    assert sorted([*result["y"], result["counter"][1]]) == list(range(97))


def locked_increment(acquire, release):
    body = f"""
      cute.while {{
        cute.yield ne(atomic_cas(%lock, 0, 0, 1, order = {acquire}), 0)
      }} do {{
      }}
      cute.store(%y, 0, %y[0] + 1)
      cute.atomic_store(%lock, 0, 0, order = {release})"""
    return in_kernel("%lock, %y", body, 1, 4)


def message_passing(fence):
    body = f"""
      cute.if eq(thread_idx(), 32) {{
        cute.store(%y, 0, 7)
        {fence}
        cute.atomic_store(%lock, 0, 1, order = relaxed)
      }} else if eq(thread_idx(), 0) {{
        cute.while {{
          cute.yield eq(atomic_load(%lock), 0)
        }} do {{
        }}
        cute.store(%y, 0, %y[0] + 1)
      }}"""
    return in_kernel("%lock, %y", body, 64)


def zeros():
    return {"lock": np.zeros(1, np.int32), "y": np.zeros(1, np.int32)}


def test_orders_protect_plain_accesses(run):
    assert run(locked_increment("acquire", "release"), *CHECK, **zeros())["y"] == 4
    assert run(message_passing("cute.fence()"), *CHECK, **zeros())["y"] == 8


@pytest.mark.simulator
def test_without_the_orders_they_race(run):
    assert "race" in run.fails(locked_increment("relaxed", "relaxed"), "--check", **zeros())
    assert "race" in run.fails(message_passing(""), "--check", **zeros())
