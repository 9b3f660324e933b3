"""--schedules: other orders of threads, blocks and copies, and other numbers of SMs."""

import re

import cute_mlir as cute
import numpy as np
import pytest
from harness import in_kernel, tool

pytestmark = pytest.mark.simulator

LAST_WRITER = "cute.atomic_store(%x, 0, convert({}, i32))"
STAGED = """
  %buffer = cute.alloc_smem_tensor(i32, 4, align = 16)
  %barrier = cute.alloc_smem_array(i64, 1)
  cute.mbarrier_init(%barrier, 1)
  cute.fill(%buffer, 5)
  cute.fence_proxy_async
"""
BULK_LOAD = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
BULK_STORE = "cp.async.bulk.global.shared::cta.bulk_group"
POINTERS = "get_iterator(%buffer), get_iterator(%x)"
# Each gives one result in the usual order, and depends on one thing that a seed changes.
DEPENDENT = {
    "threads": in_kernel("%x", "cute.store(%x, 0, thread_idx())", 64),
    "warps": in_kernel(
        "%x", "cute.sync_threads cute.sync_warp cute.store(%x, 0, thread_idx() / 32)", 128
    ),
    "blocks": in_kernel("%x", LAST_WRITER.format("block_idx()"), 1, 500),
    "sms": "cute.kernel @kernel(%x) { cute.store(%x, 0, convert(grid_dim(), i32)) }"
    "cute.func @main(%x) { cute.launch @kernel(%x) grid(sm_count()) block(1) }",
    "cp.async": in_kernel(
        "%x",
        f"""{STAGED} cute.ptx("cp.async.ca.shared.global [$0], [$1], 16;", {POINTERS})
        cute.store(%x, 0, %buffer[1])""",
    ),
    "bulk load": in_kernel(
        "%x",
        f"""{STAGED} cute.mbarrier_arrive(%barrier, 16)
        cute.ptx("{BULK_LOAD} [$0], [$1], 16, [$2];", {POINTERS}, %barrier)
        %early = cute.load(%buffer, 1)
        cute.mbarrier_wait(%barrier, 0)
        cute.store(%x, 0, %early)""",
    ),
    "bulk store": in_kernel(
        "%x",
        f"""{STAGED} cute.ptx("{BULK_STORE} [$1], [$0], 16;", {POINTERS})
        cute.fill(%buffer, 6)""",
    ),
}


def result(source, options):
    x = np.zeros(4, np.int32)
    cute.compile(source, x, options=options)(x)
    return x


@pytest.mark.parametrize("name", DEPENDENT)
def test_a_difference_is_reported_with_a_seed_that_repeats_it(name):
    source, x = DEPENDENT[name], np.zeros(4, np.int32)
    with pytest.raises(RuntimeError, match="depends on the schedule") as caught:
        cute.compile(source, x, options="--schedules 8")(x)
    pattern = r"of 'x' differ; the first, at \(0\), is (\d+), and was (\d+).*--seed (\d+) repeats"
    other, usual, seed = map(int, re.search(pattern, str(caught.value), re.DOTALL).groups())
    assert x[0] == result(source, "")[0] == usual
    assert result(source, f"--seed {seed}")[0] == other != usual


@pytest.mark.parametrize("options", ["", "--check", "--enable-tvm-ffi"])
def test_each_run_starts_from_the_inputs_and_only_the_first_prints(options, capfd):
    if "tvm" in options:
        pytest.importorskip("tvm_ffi")
    base = np.arange(12, dtype=np.int32).reshape(3, 4)
    x, body = base[::-1, ::2], "%old = cute.atomic(%x, block_idx(), 10)"
    source = in_kernel("%x", body + ' cute.if eq(block_idx(), 0) { cute.printf("once\\n") }', 1, 6)
    cute.compile(source, x, options=f"--schedules 5 {options}")(x)
    np.testing.assert_array_equal(base, np.arange(12).reshape(3, 4) + np.array([10, 0, 10, 0]))
    assert capfd.readouterr().out == "once\n"


def test_a_finding_on_a_path_that_the_usual_order_does_not_take(tmp_path):
    body = """%ticket = cute.atomic(%x, 0, 1)
    cute.if ne(%ticket, block_idx()) { cute.store(%x, 4 + %ticket, 0) }"""
    (tmp_path / "tickets.mlir").write_text(in_kernel("%x", body, 1, 8))
    command = ["cute-run", tmp_path / "tickets.mlir", "--check", "--arg=4xi32"]
    tool(*command, "--device=cpu")
    message = tool(*command, "--schedules=8", status=1).stderr
    seed = re.search(r"--seed (\d+) repeats it", message)[1]
    assert "tickets.mlir:4" in message
    assert tool(*command, "--seed", seed, status=1).stderr == message


def test_a_slow_warp_is_lapped_and_the_deadlock_is_found():
    body = """%full = cute.alloc_smem_array(i64, 1)
    cute.if eq(thread_idx(), 0) { cute.mbarrier_init(%full, 1) }
    cute.sync_threads
    cute.for %round = 0 to 4 {
      cute.if eq(thread_idx(), 0) { cute.ptx("nanosleep.u32 1;") cute.mbarrier_arrive(%full) }
      cute.if eq(thread_idx(), 32) { cute.mbarrier_wait(%full, rem(%round, 2)) }
    }"""
    result(in_kernel("%x", body, 64), "")
    with pytest.raises(RuntimeError, match=r"deadlock: thread 32 .* of the mbarrier"):
        result(in_kernel("%x", body, 64), "--schedules 16")


def test_a_barrier_over_the_grid_is_no_deadlock_in_any_order():
    source = """cute.kernel @kernel(%x) {
      %old = cute.atomic(%x, 0, 1)
      cute.while { cute.yield lt(atomic_load(%x), grid_dim() * 64) } do { }
    }
    cute.func @main(%x) {
      cute.launch @kernel(%x) grid(sm_count() * 2) block(64)
      cute.store(%x, 0, 1)
    }"""
    assert result(source, "--schedules 16")[0] == 1


def test_bad_requests(tmp_path):
    (tmp_path / "k.mlir").write_text(DEPENDENT["threads"])
    for flags in ["--schedules=-1"], ["--seed=x"], ["--schedules=2", "--device=cuda"]:
        tool("cute-run", tmp_path / "k.mlir", "--arg=4xi32", *flags, status=2)
    with pytest.raises(ValueError, match="takes a number"):
        result(DEPENDENT["threads"], "--schedules many")
    x = np.zeros(4, np.int32)
    pointer = cute.make_ptr(np.int32, x.ctypes.data)
    with pytest.raises(ValueError, match="'x' is a pointer"):
        cute.compile(DEPENDENT["threads"], pointer, options="--schedules 1")(pointer)
