"""A failed check is reported, whatever the kernel's other threads are waiting for."""

import shutil

import cute_mlir as cute
import numpy as np
import pytest

# Each is what the failing warp would have done, and what the other one does.
WAITS = {
    "mbarrier": ("cute.mbarrier_arrive(%barrier)", "cute.mbarrier_wait(%barrier, 0)"),
    "block": ("cute.sync_threads", "cute.sync_threads"),
    "cluster": ("cute.cluster_sync", "cute.cluster_sync"),
    "named": ("cute.barrier_arrive(1, 64)", "cute.barrier_sync(1, 64)"),
    "poll": (
        "cute.atomic_store(%flag, 0, 1)",
        "cute.while { cute.yield eq(atomic_load(%flag), 0) } do { }",
    ),
    "peer": (
        "cute.mbarrier_arrive(%barrier, block = 1 - block_rank())",
        "cute.mbarrier_wait(%barrier, 0)",
    ),
}


def source(wait):
    signal, await_signal = WAITS[wait]
    return f"""
    cute.kernel @kernel(%x) {{
      %barrier = cute.alloc_smem_array(i64, 1)
      %flag = cute.alloc_smem_array(i32, 1)
      cute.if eq(thread_idx(), 0) {{
        cute.mbarrier_init(%barrier, 32)
        cute.store(%flag, 0, 0)
      }}
      cute.cluster_sync
      cute.if eq(warp_idx(), 0) {{
        cute.assert(or(ne(block_rank(), 1), lt(%x[0], 5)), "{{}} is too much", %x[0])
        {signal}
      }} else {{
        {await_signal}
      }}
      cute.cluster_sync
    }}
    cute.func @main(%x) {{
      cute.launch @kernel(%x) grid(264) block(64) cluster(2)
    }}"""


@pytest.mark.parametrize("wait", WAITS)
def test_the_check_is_reported(run, wait):
    error = run.fails(source(wait), "--check", x=np.array([7], np.int32))
    assert ":11:9: error: 7 is too much" in error


@pytest.mark.gpu
@pytest.mark.torch
@pytest.mark.parametrize("wait", ["mbarrier", "block", "cluster", "peer"])
def test_the_gpu_stays_usable(wait):
    x = pytest.importorskip("torch").tensor([7], device="cuda").int()
    function = cute.compile(source(wait), x, options="--check")
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"(?m):11:9: error: 7 is too much$"):
            function(x)
        function(x - 7)


def test_only_checked_code_gives_up_a_wait(run):
    flags = [("--check",), ()]
    checked, plain = (run.compile(source("mbarrier"), *f, x="1xi32").stdout for f in flags)
    assert "@done bra again; exit;" in checked and "@!done bra again" not in checked
    assert "@!done bra again" in plain and "cute_failure" not in plain
    if shutil.which("ptxas"):
        run.compile(source("mbarrier"), "--check", "--emit=cubin", x="1xi32")
