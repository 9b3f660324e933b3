"""Each finding about tensor memory: a correct kernel, and a twin with one piece of it changed."""

import cute_mlir as cute
import numpy as np
import pytest
import tensor_memory as tm
from harness import in_kernel
from tensor_memory import ALLOCATE, FILL, FREE, SYNC

pytestmark = pytest.mark.simulator

DESCRIPTOR = "add.u64 %d0, %base, 0x1000080000;"
MMA = f"tcgen05.mma.GROUP.kind::f16 [%tmem], %d0, %d0, {16 | 2 << 17 | 8 << 24}, 1;"
FROM_TMEM = MMA.replace("%d0, %d0", "[%tmem+64], %d0")
COPY = "tcgen05.cp.GROUP.128x256b [%tmem+64], %d0;"
LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%lanes];"
STORE = "tcgen05.st.sync.aligned.32x32b.x1.b32 [%lanes+64], {%t};"
WAIT_LD, WAIT_ST = "tcgen05.wait::ld.sync.aligned;", "tcgen05.wait::st.sync.aligned;"
BEFORE, AFTER = "tcgen05.fence::before_thread_sync;", "tcgen05.fence::after_thread_sync;"
SIGNAL = "mbarrier.arrive.relaxed.cta.shared.b64 _, [m+8];"
USE = "add.u32 %r1, %r0, 1;"


def filled(body):
    return FILL + DESCRIPTOR + body + FREE


def product(mma=MMA, before="", after=""):
    return filled(f"{before} @%first {mma} @%first COMMIT(0) {SYNC} WAIT(0) {after}")


def allocate(columns, guard="@%warp0"):
    return f"{guard} tcgen05.alloc.GROUP.sync.aligned.shared::cta.b32 [slot], {columns};"


def free(address, columns):
    return f"@%warp0 tcgen05.dealloc.GROUP.sync.aligned.b32 {address}, {columns};"


IN_FLIGHT = "async-hazard: .*no wait for a tcgen05.commit"
READ_BACK = product(after=LOAD + WAIT_LD)
TWO = allocate(256) + allocate(256) + free(0, 256) + free(256, 256)
HANDED_OVER = filled(
    f"""@%lead0 {COPY} @%lead0 {BEFORE} @%lead0 {SIGNAL} @!%lead1 bra done;
    RELAXED_WAIT(1) {AFTER} {FROM_TMEM} done: @%lead0 COMMIT(0) WAIT(0) {SYNC}
    @%lead1 COMMIT(0) NEXT(0)"""
)
RELAXED_RELEASE = filled(
    f"""@%warp1 {LOAD} @%warp1 {WAIT_LD} @%lead1 {BEFORE} @%lead1 {SIGNAL} @!%lead0 bra done;
    RELAXED_WAIT(1) {AFTER} {MMA} COMMIT(0) done: WAIT(0)"""
)

# The correct kernel, a piece of it, what takes its place, and the finding.
CASES = {
    "read_early": (READ_BACK, "WAIT(0) " + LOAD, LOAD + "WAIT(0)", IN_FLIGHT),
    "commit_too_soon": (READ_BACK, "WAIT(0)", f"@%first {MMA} WAIT(0)", IN_FLIGHT),
    "commit_of_another_thread": (READ_BACK, "@%first COMMIT", "@%lead1 COMMIT", IN_FLIGHT),
    "free_early": (product(), "WAIT(0)", "", "frees column 0 .*no wait for a tcgen05.commit"),
    "overwrite_shared": (
        product(after="@%lead1 st.shared.u32 [%at], 0;"),
        "WAIT(0)",
        "",
        "writes .* asynchronous work(?s:.*)a tcgen05 MMA or copy .* reads it here",
    ),
    "overwrite_a": (
        product(FROM_TMEM, after=STORE + WAIT_ST),
        "WAIT(0) " + STORE,
        STORE + "WAIT(0)",
        IN_FLIGHT,
    ),
    "no_proxy_fence": (product(), "fence.proxy.async;", "", "no proxy fence"),
    "store_in_flight": (
        product(FROM_TMEM, STORE + WAIT_ST + SYNC),
        STORE + WAIT_ST,
        STORE,
        "no tcgen05.wait::st",
    ),
    "store_of_another_warp": (
        product(FROM_TMEM, STORE + WAIT_ST + SYNC),
        WAIT_ST + SYNC,
        WAIT_ST,
        "async-hazard",
    ),
    "load_in_flight": (product(before=LOAD + WAIT_LD + SYNC), WAIT_LD, "", "no tcgen05.wait::ld"),
    "load_unused": (
        product(before=LOAD + USE + SYNC),
        USE,
        "mov.b32 %r1, %r0;",
        "no tcgen05.wait::ld",
    ),
    "relaxed_wait": (
        READ_BACK.replace("WAIT(0)", "RELAXED_WAIT(0)" + AFTER),
        AFTER,
        "",
        "after_thread_sync",
    ),
    "relaxed_signal": (
        RELAXED_RELEASE,
        "@%lead1 " + BEFORE,
        "",
        "async-hazard: .* updates column 0",
    ),
    "handed_over_without_before": (HANDED_OVER, "@%lead0 " + BEFORE, "", IN_FLIGHT),
    "handed_over_without_after": (HANDED_OVER, AFTER, "", "async-hazard: .* reads column 64"),
    "other_lanes": (
        READ_BACK,
        "{%r0}, [%lanes]",
        "{%r0}, [%tmem]",
        "warp 1 may reach only lanes 32 to 63",
    ),
    "lanes_disagree": (READ_BACK, "{%r0}, [%lanes]", "{%r0}, [%t]", "all lanes must give"),
    "unallocated": (
        READ_BACK,
        "{%r0}, [%lanes]",
        "{%r0}, [%lanes+128]",
        "columns 128 to 128 .* not all allocated",
    ),
    "freed": (filled(""), FREE, FREE + SYNC + LOAD, "not all allocated"),
    "unwritten": (
        ALLOCATE + STORE + WAIT_ST + LOAD.replace("lanes", "lanes+64") + WAIT_LD + FREE,
        "{%r0}, [%lanes+64]",
        "{%r0}, [%lanes+65]",
        "uninitialized: a tcgen05.ld .* column 65",
    ),
    "unwritten_accumulator": (
        product(MMA.replace(", 1;", ", 0;"), FREE + ALLOCATE),
        f"{8 << 24 | 2 << 17 | 16}, 0;",
        f"{8 << 24 | 2 << 17 | 16}, 1;",
        "uninitialized: a tcgen05 MMA .* updates column 0",
    ),
    "never_freed": (TWO, free(256, 256), "", "exits without freeing these 256 columns"),
    "freed_twice": (
        TWO,
        free(256, 256),
        free(0, 256),
        "no allocation of 256 columns starts at the address 0x0",
    ),
    "no_room": (
        TWO,
        free(0, 256),
        allocate(32),
        "deadlock: .* 32 columns of tensor memory, .* holds 512",
    ),
    "growing": (TWO, allocate(256) * 2, allocate(32) + allocate(64), "must not grow"),
    "odd_size": (TWO, "[slot], 256", "[slot], 96", "needs 32, 64, 128, 256 or 512 columns, not 96"),
    "relinquished": (
        TWO,
        free(0, 256),
        "tcgen05.relinquish_alloc_permit.GROUP.sync.aligned; @%warp0 bar.warp.sync -1;"
        + allocate(32),
        "relinquished its permit",
    ),
    "no_pair": (
        TWO,
        "GROUP",
        "cta_group::2",
        "needs a pair of blocks, but a cluster of this launch has 1",
    ),
    "wrong_shape": (
        product(),
        str(16 | 2 << 17 | 8 << 24),
        str(16 | 2 << 17 | 6 << 24),
        r"\(M = 96, N = 16\), but M must",
    ),
    "wrong_type": (
        product(),
        "kind::f16",
        "kind::i8",
        "one of its types does not go with that kind",
    ),
    "hopper_descriptor": (product(), DESCRIPTOR, "mov.u64 %d0, 64;", "bits 46 to 48 must be 1"),
}

SIZE = "setp.eq.u32 %p, %rank, 0; selp.u32 %i, 64, 64, %p;"
PAIR_CASES = {
    "sizes": (
        SIZE + allocate("%i") + free(0, "%i"),
        "64, 64",
        "64, 32",
        "a pair disagrees: .* allocates",
    ),
    "one_absent": (
        TWO,
        allocate(256),
        "setp.eq.and.u32 %p, %rank, 0, %warp0; @!%p exit;" + allocate(256),
        "deadlock: .* other block of its pair",
    ),
    "groups": (product(), "mma.GROUP", "mma.cta_group::1", "has used .cta_group::2"),
    "peer_reads_early": (
        READ_BACK,
        "WAIT(0)",
        "setp.eq.u32 %p, %rank, 0; @!%p bra skip; WAIT(0) skip:",
        "async-hazard: .*block \\(1,0,0\\)",
    ),
    "peer_gone": (
        f"{SYNC} @%first COMMIT(0) WAIT(0)",
        "@%first COMMIT(0) WAIT(0)",
        "@!%first exit; nanosleep.u32 1; COMMIT(0)",
        r"needs block \(1,0,0\), which has exited",
    ),
}


@pytest.mark.parametrize(
    ("group", "body", "piece", "stand_in", "finding"),
    [
        pytest.param(group, *case, id=name)
        for group, cases in ((1, CASES), (2, PAIR_CASES))
        for name, case in cases.items()
    ],
)
def test_the_twin_is_reported(group, body, piece, stand_in, finding):
    tm.launch(body, group=group)
    assert piece in body
    with pytest.raises(RuntimeError, match=finding):
        tm.launch(body.replace(piece, stand_in), group=group)


def test_work_completes_as_late_as_it_may():
    shared = np.ones((1, tm.SHARED_BYTES // 2), np.float16)
    early = f"@%first {MMA} @%first COMMIT(0) {SYNC} {STORE} {tm.READ} WAIT(0) {WAIT_ST}"
    for body, sums, stored in (early, 0, 0), (early + tm.READ, 16, np.arange(128)):
        cells = tm.launch(FILL + DESCRIPTOR + body + tm.WRITE_OUT, shared, check=False)[0]
        np.testing.assert_array_equal(cells[:, :16].view(np.float32), sums)
        np.testing.assert_array_equal(cells[:, 64], stored)


def test_a_commit_that_nobody_waits_for_arrives_before_the_next():
    seen = "mbarrier.test_wait.parity.shared.b64 %p, [m+8], 0; @!%p trap;"
    tm.launch(product(f"{MMA} @%first COMMIT(1)", after=seen))


def test_a_copy_that_completes_in_the_even_block_holds_back_the_odd_one():
    """The odd block's producer never arrives anywhere, yet its mbarrier cannot be lapped."""
    stage = """
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [m+8], 256;
        cp.async.bulk.tensor.2d.GROUP.shared::cluster.global.mbarrier::complete_tx::bytes
            [%at], [%d0, {%t, %rank}], [%r0];
        { @!%first bra odd; WAIT(1) COMMIT(0) odd: WAIT(0) }"""
    body = f"""{SYNC} @!%lead0 bra done;
        mov.u32 %r0, m+8; and.b32 %r0, %r0, 0xfeffffff; cvta.param.u64 %d0, map;
        {stage} {stage.replace("WAIT", "NEXT")}
        mad.wide.u32 %y, %rank, 4, %y; ld.shared.u32 %r1, [%at]; st.global.u32 [%y], %r1;
        done: {SYNC}"""
    text = tm.module(body, 2).replace(
        ".param .u64 y", ".param .u64 y, .param .align 64 .b8 map[128]"
    )
    x, y = np.arange(64, dtype=np.int32).reshape(2, 32), np.zeros(2, np.int32)
    sizes = dict(grid=2, cluster=2, block=32, smem=128)
    cute.load_ptx(text)(x, y, cute.TensorMap(x, (1, 32)), **sizes, check=True)
    assert y.tolist() == [0, 32]


def test_schedules_find_a_kernel_that_takes_its_address_for_zero():
    body = allocate(32) + free(0, 32)
    tm.launch(body)
    with pytest.raises(RuntimeError, match="no allocation of 32 columns starts at the address 0x0"):
        tm.launch(body, schedules=2)


@pytest.mark.parametrize("between", ["cute.tmem_wait(loads)", "cute.store(%y, 0, %mine[0])", ""])
def test_a_compiled_load_ends_at_its_wait_or_its_use(run, between):
    body = f"""
      %slot = cute.alloc_smem_array(i32, 1)
      cute.tmem_alloc(%slot, 32)
      %start = cute.int_to_ptr(%slot[0], f32, tmem)
      %cells = cute.make_tensor(%start, "(32,1):(65536,1)")
      %mine = cute.make_fragment(1, f32)
      cute.fill(%mine, 3.0)
      cute.copy(make_tmem_atom(tmem_store, "32x32b", f32), %mine, %cells)
      cute.tmem_wait(stores)
      cute.copy(make_tmem_atom(tmem_load, "32x32b", f32), %cells, %mine)
      {between}
      cute.tmem_free(%start, 32)
      cute.store(%y, 0, %mine[0])"""
    source, y = in_kernel("%y", body, 32), np.zeros(1, np.float32)
    result = run(source, "--check", "--target", "sm_100a", y=y, status=int(not between))
    assert result["y"] == 3 if between else "no tcgen05.wait::ld" in result.stderr
