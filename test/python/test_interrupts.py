"""Ctrl-C stops a simulated launch, whatever the kernel is doing."""

import signal
import subprocess
import time
from contextlib import contextmanager

import cute_mlir as cute
import numpy as np
import pytest
from harness import BIN, in_kernel, tool

pytestmark = pytest.mark.simulator

# Each runs for hours with n = 2 ** 30 and ends at once with n = 1, leaving x[1] = 1.
COUNTING = "cute.for %i = 0 to %n { cute.for %j = 0 to %n { BODY } }"
STEP = "cute.if eq(thread_idx(), 0) { cute.store(%x, 1, %x[1] + 1) }"
KERNELS = {
    "loops": in_kernel("%x, %n", COUNTING.replace("BODY", STEP)),
    "barriers": in_kernel("%x, %n", COUNTING.replace("BODY", f"{STEP} cute.sync_threads"), 64),
    "atomics": in_kernel("%x, %n", COUNTING.replace("BODY", "%old = cute.atomic(%x, 1, 1)")),
    "while": in_kernel(
        "%x, %n",
        "cute.while { cute.yield lt(%x[1], %n) } "
        "do { cute.store(%x, 1, rem(%x[1] + 1, %n / 2 + 2)) }",
    ),
    "ptx": in_kernel(
        "%x, %n",
        STEP + ' cute.ptx("{ .reg .pred p; .reg .b32 i; mov.b32 i, 1; again: add.u32 i, i, 2; '
        'setp.gt.and.u32 p, $0, 1, 1; @p bra again; }", convert(%n, i32))',
    ),
    "blocks": in_kernel("%x, %n", f"cute.if eq(block_idx(), 0) {{ {STEP} }}", 1024, "%n"),
    "launches": f"cute.kernel @kernel(%x) {{ {STEP} }} cute.func @main(%x, %n) {{"
    + COUNTING.replace("BODY", "cute.launch @kernel(%x) grid(1) block(1)")
    + "}",
}


@contextmanager
def signal_soon(handler=signal.default_int_handler):
    """The delay counts processor time, so the signal comes when the launch is running."""
    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def interrupt_and_go_on(function):
    x = np.zeros(2, np.int32)
    function(x, 1)
    start = time.process_time()
    with signal_soon(), pytest.raises(KeyboardInterrupt):
        function(x, 2**30)
    assert time.process_time() - start < 1
    x[:] = 0
    function(x, 1)
    assert x[1] == 1


def compiled(name, options):
    return cute.compile(KERNELS[name], np.zeros(2, np.int32), 1, options=options)


@pytest.mark.parametrize("options", ["", "--check"])
@pytest.mark.parametrize("name", KERNELS)
def test_from_python(name, options):
    interrupt_and_go_on(compiled(name, options))


def test_through_tvm_ffi():
    pytest.importorskip("tvm_ffi")
    interrupt_and_go_on(compiled("loops", "--enable-tvm-ffi"))


def test_in_a_library(tmp_path):
    (tmp_path / "long.mlir").write_text(KERNELS["loops"])
    flags = ["--device=cpu", "--arg=2xi32", "--arg=?", "--emit=lib", "--enable-tvm-ffi"]
    tool("cute-compile", tmp_path / "long.mlir", *flags, "-o", tmp_path / "long.so")
    interrupt_and_go_on(cute.load(tmp_path / "long.so"))
    interrupt_and_go_on(
        pytest.importorskip("tvm_ffi").load_module(str(tmp_path / "long.so"))["main"]
    )


def test_a_handler_that_returns_lets_the_launch_go_on():
    x = np.zeros(2, np.int32)
    poll = "cute.while { cute.yield eq(atomic_load(%x, 1), 0) } do { %n = cute.atomic(%x, 0, 1) }"
    function = cute.compile(in_kernel("%x", poll), x)
    with signal_soon(lambda *_: x.put(1, 1)):
        function(x)
    assert x[0] > 0


def test_from_the_tool(tmp_path):
    (tmp_path / "long.mlir").write_text(KERNELS["loops"])
    flags = ["--device=cpu", "--arg=2xi32", f"--arg={2**30}"]
    with subprocess.Popen(
        [BIN / "cute-run", tmp_path / "long.mlir", *flags],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(10) == -signal.SIGINT
        finally:
            process.kill()
