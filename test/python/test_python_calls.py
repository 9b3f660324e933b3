"""Compiling and calling from Python, on NumPy arrays and so on the simulator."""

import gc
import re
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import cute_mlir as cute
import cute_mlir.operators as ops
import ml_dtypes
import numpy as np
import pytest
from capsules import Foreign
from harness import BIN, KERNELS, in_kernel, poisoned, tool
from test_python_examples import python

SHOW = """
cute.func @show(%a, %b = 2, %c = none) {
  cute.printf("{} {} {}\\n", %a, %b, is_none(%c))
}"""
SIZE = 'cute.func @main(%a) {\n cute.printf("{}", size(%a))\n }'


@pytest.fixture(params=["", "--enable-tvm-ffi"])
def options(request):
    if request.param:
        pytest.importorskip("tvm_ffi")
    return request.param


def vectors(size=3):
    return np.arange(size, dtype=np.float32), poisoned(size, np.float32)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_one_compile_serves_any_extents_and_strides(rng, options, dtype):
    small = np.zeros((2, 3), dtype)
    add = cute.compile("add.mlir", small, small, small, options=options)
    a, b = rng.random((2, 128, 131)).astype(dtype)[:, :, 3:]
    c = poisoned((128, 128), dtype)
    add(a, cute.from_dlpack(b), c)
    np.testing.assert_array_equal(c, a + b)
    add(*[Foreign(None, (0, 3)) if dtype is np.float32 else small[:0]] * 3)


def test_a_call_checks_what_was_compiled(options):
    copy = cute.compile("copy.mlir", *map(cute.from_dlpack, vectors()), options=options)
    with pytest.raises(ValueError, match=r"argument 'src'.* is 5, not 3"):
        copy(*vectors(5))
    with pytest.raises(ValueError, match=r"argument 'dst'.* f64, not f32"):
        copy(vectors()[0], np.zeros(3))
    with pytest.raises(ValueError, match="needs the argument 'dst'"):
        copy(vectors()[0])
    with pytest.raises(ValueError, match="takes 2 arguments at run time, not 4"):
        copy(*vectors(), *vectors())
    with pytest.raises(ValueError, match="no parameter 'src' that is still open"):
        copy(*vectors(), src=1)


def test_a_read_only_array_may_be_read_but_not_written(options):
    source, destination = vectors()
    source.flags.writeable = False
    copy = cute.compile("copy.mlir", source, destination, options=options)
    copy(dst=destination, src=source)
    np.testing.assert_array_equal(destination, source)
    for frozen in (source, cute.from_dlpack(source)):
        with pytest.raises(ValueError, match=r"'dst'.*read-only"):
            copy(destination, frozen)


IS_COPIED = 2


def test_a_producers_copy_may_be_read_but_not_written(options):
    source, destination = vectors()
    copy = cute.compile("copy.mlir", source, destination, options=options)
    copied = Foreign(source, flags=IS_COPIED)
    copy(copied, destination)
    np.testing.assert_array_equal(destination, source)
    for output in (copied, cute.from_dlpack(copied)):
        with pytest.raises(ValueError, match=r"'dst'.*a copy that its DLPack producer made"):
            copy(destination, output)


@pytest.mark.parametrize("flags", [1, IS_COPIED])
def test_a_field_that_cannot_be_written_is_refused(options, flags):
    source, destination = vectors()
    text = in_kernel("%job", "cute.store(%job[to], 1, %job[from][1])")
    job = {"from": Foreign(source, flags=flags), "to": destination}
    function = cute.compile(text, job, options=options)
    function(job)
    assert destination[1] == source[1]
    with pytest.raises(ValueError, match="and the function writes to it"):
        function({"from": source, "to": Foreign(destination, flags=flags)})


@pytest.mark.parametrize("flags", [1, IS_COPIED])
def test_an_operator_refuses_an_output_that_cannot_be_written(options, flags):
    a, d = np.ones((2, 8, 8), np.float32)
    operator = ops.get_operators(ops.GemmArguments(a, a, d))[0]
    with pytest.raises(ValueError, match=r"'d'.*(read-only|a copy)"):
        operator.run(ops.GemmArguments(a, a, Foreign(d, flags=flags)), tvm_ffi=bool(options))


def test_the_process_may_exit_while_a_daemon_thread_compiles(tmp_path, monkeypatch):
    script = """if True:
        import os, sys, threading, time, cute_mlir as cute
        fake = cute.make_fake_compact_tensor(cute.Float32, (64,))
        def compile():
            cute.compile("copy.mlir", fake, fake, device="cuda", target="80", options="--no-cache")
        threading.Thread(target=compile, daemon=True).start()
        while not os.path.exists(sys.argv[1] + ".started"):
            time.sleep(0.01)
        if not os.fork():  # the child has no thread to wait for
            sys.exit()
        os.wait()"""
    slow = tmp_path / "ptxas"
    slow.write_text('#!/bin/sh\ntouch "$0.started"\nsleep 1\ntouch "$0.ended"\n')
    slow.chmod(0o755)
    monkeypatch.setenv("CUTE_PTXAS", str(slow))
    python("-c", script, slow)
    assert (tmp_path / "ptxas.ended").exists()  # so the exit has waited for the compile


def test_a_byte_offset_counts_for_data_and_alignment():
    base = np.arange(32, dtype=np.float32)
    base = base[-base.ctypes.data % 32 // 4 :]
    view, out = Foreign(base, (8,), byte_offset=16), poisoned(8, np.float32)
    cute.compile("copy.mlir", cute.from_dlpack(view, 16), out)(view, out)
    np.testing.assert_array_equal(out, base[4:12])
    with pytest.raises(ValueError, match="aligned to 16 bytes, not 32"):
        cute.from_dlpack(view, 32)


def test_a_broadcast_and_its_dense_copy_through_the_cache(rng):
    repeated = np.broadcast_to(rng.random((1, 1, 3), np.float32), (1, 8, 3))
    hits = []
    for source in (repeated, rng.random((1, 8, 3), np.float32), repeated):
        out = poisoned((1, 8, 3), np.float32)
        copy = cute.compile("copy.mlir", source, out)
        copy(source, out)
        np.testing.assert_array_equal(out, source)
        hits.append(copy.cached)
    assert hits[2]
    assert not cute.compile("copy.mlir", repeated, out, options="--no-cache").cached


def test_a_large_extent_arrives_whole_or_is_refused(capfd):
    huge = Foreign(np.zeros(1, np.float32), (2684354560,))
    cute.compile(SIZE, huge)(huge)
    assert capfd.readouterr().out == "2684354560"
    narrow = cute.make_fake_compact_tensor(cute.Float32, (cute.sym_int32(),), memspace="generic")
    with pytest.raises(ValueError, match="2684354560, which does not fit 32 bits"):
        cute.compile(SIZE, narrow)(huge)


def test_symbols_and_divisibility_are_checked():
    fake = cute.make_fake_compact_tensor(cute.Float32, (cute.sym_int64(4),))
    copy = cute.compile("copy.mlir", fake, fake)
    source, destination = vectors(8)
    copy(source, destination)
    np.testing.assert_array_equal(destination, source)
    with pytest.raises(ValueError, match="one symbol"):
        copy(source[:4], destination)
    with pytest.raises(ValueError, match="6, not a multiple of 4"):
        copy(*vectors(6))
    with pytest.raises(ValueError, match="fake"):
        copy(fake, fake)


@pytest.mark.parametrize(
    ("value", "mlir_type", "text"),
    [
        (7, "i64", "7"),
        (2**63, "ui64", str(2**63)),
        (1.5, "f64", "1.5"),
        (True, "i1", "true"),
        (cute.Uint8(240), "ui8", "240"),
        (np.float16(0.5), "f16", "0.5"),
    ],
)
def test_numbers_are_given_at_run_time(capfd, value, mlir_type, text):
    show = cute.compile(SHOW, value)
    assert mlir_type in show.parameters[0].type
    show(value)
    assert capfd.readouterr().out == f"{text} 2 true\n"


@pytest.mark.parametrize(
    ("value", "text"),
    [(5, "5"), ([4, (2, 3)], "(4,(2,3))"), ("(4,8):(8,1)", "(4,8):(8,1)"), (np.float16, "f16")],
)
def test_constants_are_fixed_by_the_compile(capfd, value, text):
    cute.compile(SHOW, 0, b=value, c=cute.Int8)(1)
    assert capfd.readouterr().out == f"1 {text} false\n"


def test_an_integer_of_numpy_is_a_constant_too():
    assert cute.compile(SHOW, 0, b=np.prod([2, 3])).parameters[1].constant


def test_a_call_may_repeat_the_constants_but_not_change_them(capfd):
    show = cute.compile(SHOW, 0, 5, None)
    show(1)
    show(2, 5, None)
    show(3, b=5)
    assert capfd.readouterr().out == "1 5 true\n2 5 true\n3 5 true\n"
    with pytest.raises(ValueError, match=r"'b' was compiled as .*5.*, but is .*6"):
        show(2, 6, None)


class Scale(NamedTuple):
    factor: float
    negate: "cute.Constexpr[bool]"


@dataclass(frozen=True)
class Job:
    count: cute.Constexpr[int]
    scale: Scale
    data: object
    out: cute.Pointer


def test_nested_structs(options):
    source = """
    cute.kernel @kernel(%job) {
      %x = cute.let(%job[data][thread_idx()] * %job[scale][factor])
      cute.store(%job[out], thread_idx(), where(%job[scale][negate], -%x, %x))
    }
    cute.func @main(%job) {
      cute.assert(is_static(%job[count]), "the count is fixed")
      cute.launch @kernel(%job) grid(1) block(%job[count])
    }"""
    data, out = vectors()
    pointer = cute.make_ptr(cute.Float32, out.ctypes.data)
    function = cute.compile(source, Job(3, Scale(0.0, True), data, pointer), options=options)
    function(Job(3, Scale(2.0, True), data, pointer))
    np.testing.assert_array_equal(out, -2 * data)
    with pytest.raises(ValueError, match=r"job.count.* is 2, not 3"):
        function(Job(2, Scale(2.0, True), data, pointer))


def test_adapters(options):
    class Box:
        def __init__(self, content):
            self.content = content

    class SmallBox(Box):
        pass

    source, destination = vectors()
    with pytest.raises(ValueError, match="a Box cannot be an argument"):
        cute.type_of(Box(source))
    cute.register_adapter(Box)(lambda box: box.content)
    boxes = Box(source), SmallBox(Box(destination))
    cute.compile("copy.mlir", *boxes, options=options)(*boxes)
    np.testing.assert_array_equal(destination, source)
    boxes[0].content = boxes[0]
    with pytest.raises(ValueError, match="nest at most"):
        cute.type_of(boxes[0])


def test_many_arguments(capfd):
    numbers = tuple(range(200))
    source = 'cute.func @main(%t) {\n cute.printf("{}", %t[199])\n }'
    cute.compile(source, tuple(cute.sym_int32() for _ in numbers))(numbers)
    assert capfd.readouterr().out == "199"


def test_nothing_keeps_an_array_alive(options):
    source, destination = vectors()
    alive = [weakref.ref(source), weakref.ref(destination)]
    gc.disable()
    try:
        copy = cute.compile("copy.mlir", cute.from_dlpack(source), destination, options=options)
        copy(source, cute.from_dlpack(destination))
        del source, destination
        assert [reference() for reference in alive] == [None, None]
    finally:
        gc.enable()


def test_nor_does_a_compile_for_its_pointer():
    array = np.zeros(3)
    alive = weakref.ref(array)
    function = cute.compile("cute.func @main(%p) {\n}", cute.from_dlpack(array).iterator)
    del array
    assert (alive(), function.device) == (None, "cpu")


def test_a_failed_call_leaks_no_reference():
    source, destination = vectors()
    copy = cute.compile("copy.mlir", source, destination)
    before = sys.getrefcount(source)
    for other in (np.zeros(3), object(), (source, source)):
        with pytest.raises(ValueError, match="argument"):
            copy(source, other)
    del other
    gc.collect()
    assert sys.getrefcount(source) == before


def test_failed_compiles_and_runs(options):
    with pytest.raises(RuntimeError, match=r":2:\d+: error: .*nonsense"):
        cute.compile("cute.func @main() {\n cute.nonsense()\n }", options=options)
    with pytest.raises(RuntimeError, match=r"missing\.mlir"):
        cute.compile("missing.mlir")
    source = 'cute.func @main(%n) {\n cute.assert(lt(%n, 3), "too many")\n }'
    function = cute.compile(source.encode(), 0, options=options)
    with pytest.raises(RuntimeError, match="too many"):
        function(3)
    function(2)


@dataclass
class Mutable:
    size: int


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((2**64,), {}, "does not fit 64 bits"),
        (("4\0:1",), {}, "null character"),
        ((Mutable(1),), {}, "must be frozen"),
        ((1,), {"options": "--fast"}, "unrecognized arguments: --fast; the options are [--device"),
        ((1,), {"device": "tpu"}, "not 'tpu'"),
    ],
)
def test_bad_values(arguments, keywords, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        cute.compile(SHOW, *arguments, **keywords)


def test_options(tmp_path):
    (tmp_path / "seven.mlir").write_text("cute.func @seven() {\n cute.return 7\n }")
    source = 'cute.import "seven.mlir"\ncute.func @main() {\n cute.print(@seven())\n }'
    assert cute.compile(source, options=["-I", str(tmp_path)]).entry == "main"
    fake = cute.make_fake_compact_tensor(cute.Float32, (1024,))
    copy = cute.compile(KERNELS / "copy.mlir", fake, fake, target="sm_80", device="cuda")
    assert (copy.device, copy.target) == ("cuda", "sm_80")
    assert f".entry {copy.kernels[0].symbol}" in copy.ptx
    assert [p.written for p in copy.parameters[:2]] == [False, True]
    with pytest.raises(ValueError, match="compiled for cuda, not for cpu"):
        copy(*vectors(1024), device="cpu")


def test_threads_compile_and_call_at_once():
    shared = cute.compile("copy.mlir", *vectors())

    def work(size):
        own = cute.compile("copy.mlir", *map(cute.from_dlpack, vectors(size)))
        for function in (own, shared) * 10:
            source, destination = vectors(size)
            function(source, destination)
            np.testing.assert_array_equal(destination, source)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(300, 304)))


def test_a_library_loads(tmp_path):
    values = ["--arg", "?xf32"] * 2
    path = tmp_path / "libcopy.so"
    tool("cute-compile", KERNELS / "copy.mlir", *values, "--device=cpu", "--emit=lib", "-o", path)
    source, destination = vectors(100)
    cute.load(path)(source, destination)
    np.testing.assert_array_equal(destination, source)


def test_the_tvm_ffi_function_outlives_its_origin():
    tvm_ffi = pytest.importorskip("tvm_ffi")
    source, destination = vectors()
    function = cute.compile("copy.mlir", source, destination).tvm_ffi
    gc.collect()
    assert isinstance(function, tvm_ffi.Function)
    function(source, destination)
    np.testing.assert_array_equal(destination, source)


STAND_IN = BIN.parent / "test/libstand_in_cuda.so"


@pytest.mark.skipif(not STAND_IN.exists(), reason="the stand-in driver is not installed")
def test_calls_follow_their_tensors_among_two_gpus(monkeypatch):
    monkeypatch.setenv("CUTE_CUDA_DRIVER", str(STAND_IN))
    monkeypatch.setenv("CUTE_PTXAS", "none")
    monkeypatch.setenv("STAND_IN_TRACE", "1")
    script = """if True:
        import cute_mlir as cute, numpy as np
        from capsules import Foreign
        source, destination = np.ones(4, "f"), np.zeros(4, "f")
        first, second = (Foreign(source, device=(2, number)) for number in (0, 1))
        fake = cute.make_fake_compact_tensor(cute.Float32, (4,))
        copy = cute.compile("copy.mlir", fake, fake, target="sm_80")
        copy(second, second, stream=77)
        copy(first, first)
        copy(source, destination)
        print(copy.device, second.streams, first.streams, destination.sum())
        try:
            copy(first, first, device="cuda:1")
        except ValueError as error:
            print(error)"""
    done = python("-c", script)
    assert re.findall(r"launch on (\d)", done.stderr) == ["1", "0"]
    assert done.stdout.startswith("cuda [77, 77] [1, 1] 4.0\n")
    assert "it is on cuda:0, and the call is on cuda:1" in done.stdout


@pytest.mark.simulator
def test_a_number_given_by_keyword_is_the_default_of_a_run_time_parameter():
    source = "cute.func @main(%n, %x, %m) { cute.store(%x, 0, %n * 1000 + %m) }"
    x = np.zeros(1, np.int64)
    function = cute.compile(source, x, n=128, m=5)
    for args, named, want in [
        ((x,), {}, 128005),
        ((x,), {"m": 6}, 128006),
        ((7, x), {}, 7005),
        ((7, x, 8), {}, 7008),
    ]:
        function(*args, **named)
        assert x[0] == want
