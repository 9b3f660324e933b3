"""Host functions in Python: their arguments, their reuse, and what else they are good for."""

import dataclasses
import enum
import functools
import itertools
import math
import operator
import os
import shutil
import subprocess
import sys
import textwrap
import types
from typing import NamedTuple

import cute_mlir
import numpy as np
import pytest
from cute_mlir import _native, cutlass
from cute_mlir.cutlass import Constexpr, Float16, Float32, Int8, Int32, Int64, Uint32, cute
from cute_mlir.cutlass.cute.runtime import from_dlpack, make_fake_compact_tensor, make_fake_stream
from cute_mlir.tracing import jit as jit_module
from harness import tool


@cute.kernel
def scale_kernel(x, factor: Float32):
    i, _, _ = cute.arch.thread_idx()
    if i < cute.size(x):
        x[i] = x[i] * factor


@cute.jit
def scale(x, factor: Float32, threads: Constexpr[int] = 8, stream=None):
    scale_kernel(x, factor).launch(grid=(1, 1, 1), block=(threads, 1, 1), stream=stream)


def ramp(count=4):
    return np.arange(count, dtype=np.float32)


# ---- Numbers


def test_promotion():
    @cute.jit
    def main(byte: Int8, i: Int32, u: Uint32, wide: Int64, half: Float16, x: Float32):
        results = [byte + byte, byte + 1, i + u, u + 0xFFFFFFFF, i + 2**31, i + wide, i / i]
        results += [half * 2, half * 2.0, half + i, wide * x, i < x, (i < x) + (i < x)]
        return [type(result).__name__ for result in results]

    expected = "Int8 Int32 Uint32 Uint32 Int64 Int64 Float32 Float16 Float32 Float32 Float32"
    assert main(1, 1, 1, 1, 1.0, 1.0) == [*expected.split(), "Boolean", "Int32"]


@pytest.mark.parametrize("name", ["Float16", "BFloat16", "Float32", "Float8E4M3FN", "Float8E5M2"])
def test_constants_round_as_run_time_values_do(name, rng):
    kind = getattr(cutlass, name)
    convert = cute.compile(cute.jit(lambda x: kind(x)), cutlass.Float64(0))
    numbers = rng.standard_normal(300) * 2.0 ** rng.integers(-30, 20, 300)
    for number in [*numbers.tolist(), 65520.0, 464.0, 1e300, -np.inf, 2.0**-25, 1 + 2.0**-11]:
        assert kind(number).value == convert(number), number


def test_unsigned_numbers_beside_signed_ones():
    @cute.jit
    def main(i: Int32, u: Uint32, wide: cutlass.Uint64):
        return i < u, u > -1, wide == i, i >> u, (u - 2) >> Int32(1), wide + 2**63, -Int8(i)

    assert main(-8, 1, 2**64 - 8) == (True, True, False, -4, 2**31 - 1, 2**63 - 8, 8)


def test_integers_wrap_and_keep_their_divisors():
    @cute.jit
    def main(n):
        eights = cute.assume(n, divby=8)
        return n * 1103515245 + 12345, (eights * 4 + 64).divisibility, (eights // 2).divisibility

    assert main(8000) == ((8000 * 1103515245 + 12345 + 2**31) % 2**32 - 2**31, 32, 4)


def test_offsets_past_two_to_the_31():
    @cute.jit
    def main(x, row: Int32):
        rows = cute.make_tensor(x.iterator, cute.make_layout((3, 4), stride=(2**30 + 1, 1)))
        rows[row, 1] = 7
        for i in range(2**31, 2**31 + 2):
            x[i] = 5

    x = np.zeros(2**31 + 8, np.int8)  # its pages are never touched
    main(x, 2)
    assert x[2**31 - 1 : 2**31 + 5].tolist() == [0, 5, 5, 0, 7, 0]


# ---- Arguments


class Bounds(NamedTuple):
    low: Int32
    high: Int64


@dataclasses.dataclass(frozen=True)
class Job:
    step: int
    data: cute.Tensor
    bounds: Bounds
    name: str = "job"


class Handle:
    def __init__(self, number, scale):
        self.number, self.scale = number, scale

    def __c_pointers__(self):
        return self.number.__c_pointers__()

    def __new_from_mlir_values__(self, values):
        return Handle(self.number.__new_from_mlir_values__(values), self.scale)


def test_records_tuples_and_protocols():
    @cute.jit
    def main(job, pair, *more, handle, nothing=None):
        assert isinstance(job.step, int) and isinstance(job.bounds.high, Int64) and nothing is None
        total = job.data[job.bounds.low] + job.bounds.high * job.step + pair[0] * pair[1][0]
        return total + sum(more) + handle.number * handle.scale

    job = Job(2, ramp(), Bounds(3, 10))
    assert main(job, (2, [5]), 1, 2, handle=Handle(Int32(3), 100)) == 336
    assert main(job, (2, [5]), 1, 2, handle=Handle(Int32(3), 200)) == 636
    compiled = cute.compile(main, job, (0, [0]), 0, handle=Handle(Int32(0), 100))
    assert compiled(Job(2, ramp(), Bounds(1, 1)), (1, [1]), 7, handle=Handle(Int32(1), 100)) == 111
    with pytest.raises(ValueError, match=r"'job\.step' was compiled as 2, but is 3"):
        compiled(Job(3, ramp(), Bounds(1, 1)), (1, [1]), 7, handle=Handle(Int32(1), 100))


def test_a_compiled_call_leaves_out_what_is_fixed_or_has_a_default():
    fake = make_fake_compact_tensor(Float32, (cute.sym_int64(),))
    compiled = cute.compile(scale, fake, 1.0, 8, make_fake_stream(), options="--device cpu")
    x = ramp()
    compiled(x, 2, 0)
    compiled(x, Float32(2))
    compiled(x, factor=Int32(2), stream=0)
    compiled(x, 2.0, 8, 0)
    np.testing.assert_array_equal(x, ramp() * 16)
    with pytest.raises(ValueError, match="'threads' was compiled as 8, but is 4"):
        compiled(x, 2.0, 4, 0)
    with pytest.raises(TypeError, match="needs the argument 'factor'"):
        compiled(x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3, 1), "'x' has the type int, not Tensor"),
        ((ramp(), ramp()), "'n' has the type ndarray, not Int8"),
        ((ramp(), 200), "'n' is 200, which is no Int8"),
        ((ramp(), 1.0), "'n' is 1.0, which is no Int8"),
    ],
)
def test_arguments_must_fit_their_annotations(arguments, message):
    @cute.jit
    def main(x: cute.Tensor, n: Int8):
        pass

    with pytest.raises(cutlass.DSLRuntimeError, match=message):
        main(*arguments)


def test_annotations_inside_tuples_and_of_streams():
    @cute.jit
    def main(pair: tuple[Int64, Float32], rest: tuple[Int8, ...], stream: "cuda.CUstream"):  # noqa: F821
        return [type(item).__name__ for item in (*pair, *rest, stream)]

    assert main((1, 2), (3, 4), 0) == ["Int64", "Float32", "Int8", "Int8", "Stream"]


def test_a_kernel_gets_no_integer_that_was_cut_short():
    @cute.kernel
    def kernel(n: Int32):
        pass

    @cute.jit
    def main(n: Int64):
        kernel(n).launch(grid=1, block=1)

    main(2**31 - 1)
    with pytest.raises((RuntimeError, ValueError), match="'n' is 2147483648, which is no Int32"):
        main(2**31)


def test_a_direct_call_keeps_a_shape_static():
    @cute.jit
    def main(shape: cute.Shape):
        return sum(range(cute.size(shape)))

    assert [main(shape) for shape in [(2, 2), (2, (1, 3)), (2, 2)]] == [6, 15, 6]


def test_a_change_of_an_argument_is_not_lost():
    @cute.jit
    def main(items):
        items.append(None)

    items = ["fixed"]
    main(items)
    assert items == ["fixed", None]
    with pytest.raises(cutlass.DSLRuntimeError, match="cannot change its caller's list"):
        main([1])


def test_nothing_is_accepted_and_ignored():
    def launching(**options):
        return cute.jit(lambda x: scale_kernel(x, 1.0).launch(**options))

    with pytest.raises(cutlass.DSLRuntimeError, match="'priority' is not supported"):
        launching(priority=1)(ramp())
    with pytest.raises(cutlass.DSLRuntimeError, match="'scale_kernel' is never launched"):
        cute.jit(lambda x: scale_kernel(x, 1.0) and None)(ramp())
    with pytest.raises(cutlass.DSLRuntimeError, match="can only be launched by host code"):
        scale_kernel(ramp(), 1.0)
    with pytest.raises(ValueError, match="--ptxas-options"):
        cute.compile(scale, ramp(), 1.0, options="--ptxas-options=-O1")


# ---- Never stale


@pytest.fixture
def traces(monkeypatch):
    """Gets an entry for each trace."""
    seen, trace_entry = [], jit_module.trace_entry
    monkeypatch.setattr(jit_module, "trace_entry", lambda *a: seen.append(1) or trace_entry(*a))
    return seen


def test_a_direct_call_is_traced_once_for_each_type_and_constant(traces):
    main, x = cute.jit(scale.function), ramp()
    for factor in (2, 2.0, Float32(2), Int32(2), 2, 2.0, Float32(2), Int32(2)):
        main(x, factor)
    main(ramp(6), factor=1.0)
    assert len(traces) == 1
    np.testing.assert_array_equal(x, ramp() * 256)
    for arguments in [(from_dlpack(x), 1.0), (from_dlpack(ramp(6)), 1.0), (x, 1.0, 16)] * 2:
        main(*arguments)
    assert len(traces) == 4


def test_arguments_with_one_key_have_one_type():
    types_of, buffer = {}, np.zeros(64, np.int32)
    for numbers in itertools.product(range(4), range(4), (0, 1, 2, 3, -1), (0, 1, 2)):
        strides = [4 * stride for stride in numbers[2:]]
        array = np.lib.stride_tricks.as_strided(buffer[16:], numbers[:2], strides)
        arguments = [array, array.view(np.float32)]
        arguments += [from_dlpack(array, align) for align in (4, 16) if array.size]
        for argument in arguments:
            types_of.setdefault(_native.type_key(argument), set()).add(cute_mlir.type_of(argument))
    assert {len(types) for types in types_of.values()} == {1}


class Mode(enum.Enum):
    FAST = 1


@dataclasses.dataclass
class Plan:
    mode: Mode = Mode.FAST
    sizes: list[int] = dataclasses.field(default_factory=list)


def test_records_enums_and_library_functions_do_not_prevent_reuse(traces):
    @cute.jit
    def main(job: Job, plan: Constexpr[Plan]):
        size = functools.reduce(operator.mul, Plan(sizes=[2, 3]).sizes) + math.isqrt(job.step)
        return Bounds(size, job.bounds.high).high + (plan.mode is Mode.FAST)

    plan = Plan()
    assert [main(Job(2, ramp(), Bounds(3, n)), plan) for n in range(3)] == [1, 2, 3]
    assert len(traces) == 1


SETTINGS = """
import functools, types
from cute_mlir.cutlass import cute

NUMBER, TABLE, ITEMS, SPACE = 1, {"a": [1]}, [1], types.SimpleNamespace(n=1)
other = types.ModuleType("other")
other.N = 1

def helper(n=1):
    return n * helper.n

helper.n = 1

class Base:
    shared = 1

class Model(Base):
    __slots__ = ("slot",)

    def __init__(self):
        self.slot = self.own = 1

    @property
    def computed(self):
        return self.own

    @cute.jit
    def inner(self):
        return NUMBER

    @cute.jit
    def __call__(self, out):
        self.written = (1, 2)
        product = self.inner() * TABLE["a"][0] * len(ITEMS) * SPACE.n * other.N
        product *= helper() * closed()
        out[0] = product * self.shared * self.slot * self.computed * abs(1) * partial() * leaf.n

def make():
    n = 1
    def change():
        nonlocal n
        n = 2
    return lambda: n, change

closed, change_closed = make()
partial = functools.partial(lambda items: items[0], [1])
leaf = cute.jit(lambda: 0)
leaf.n = 1
model = Model()
"""

CHANGES = [
    "NUMBER = 2",
    "TABLE['a'][0] = 2",
    "ITEMS.append(0)",
    "SPACE.n = 2",
    "other.N = 2",
    "helper.__defaults__ = (2,)",
    "helper.n = 2",
    "helper.__code__ = (lambda n: 2).__code__",
    "Base.shared = 2",
    "Model.shared = 2",
    "model.shared = 2",
    "model.slot = 2",
    "model.own = 2",
    "Model.inner = lambda self: 2",
    "change_closed()",
    "abs = lambda n: 2",
    "partial.args[0][0] = 2",
    "leaf.n = 2",
]


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_of_what_the_trace_read_is_seen(change, traces):
    names, out = {"__name__": "settings"}, np.zeros(1, np.int32)
    exec(SETTINGS, names)
    for _ in range(4):
        names["model"](out)
    assert (out[0], len(traces)) == (1, 2)  # the first trace adds an attribute
    exec(change, names)
    names["model"](out)
    assert out[0] == 2


def test_what_cannot_be_watched_is_traced_each_time(monkeypatch):
    array, numbers, calls = np.ones(1), iter(range(1, 9)), []

    def from_environment():
        return int(os.environ["CUTE_TEST_NUMBER"])

    def with_effect():
        calls.append(0)
        return len(calls)

    for read in (from_environment, lambda: int(array[0]), lambda: next(numbers), with_effect):
        main = cute.jit(lambda n, read=read: n * read())
        for number in (1, 2, 3):
            monkeypatch.setenv("CUTE_TEST_NUMBER", str(number))
            array[0] = number
            assert main(10) == 10 * number


def test_equal_constants_of_different_types_differ():
    @cute.jit
    def main(constant: Constexpr):
        return repr(constant)

    constants = [1, True, 1.0, 0.0, -0.0, (1,), (True,), [1], Int32(1), Int64(1)]
    assert [main(constant) for constant in constants * 2] == list(map(repr, constants)) * 2


def test_the_disk_cache_serves_traced_code():
    first, second = (cute.compile(scale, ramp(), 1.0, 24) for _ in range(2))
    assert (first.cached, second.cached) == (False, True)


# ---- One product


def test_its_source_runs_in_the_tools(tmp_path):
    compiled = cute.compile(scale, from_dlpack(ramp()), 1.0)
    assert isinstance(compiled, cute_mlir.Function)
    source, out = tmp_path / "scale.mlir", tmp_path / "out.npy"
    source.write_text(compiled.mlir)
    tool("cute-opt", source)
    values = ["--arg", "x=4xf32:iota", "--arg", "factor=3"]
    tool("cute-run", source, "--device", "cpu", *values, "--out", f"x={out}")
    np.testing.assert_array_equal(np.load(out), ramp() * 3)
    if shutil.which("cc"):
        library, x = tmp_path / "libscale.so", ramp()
        tool("cute-compile", source, "--device", "cpu", "--emit", "lib", "-o", library)
        cute_mlir.load(library)(x, 5.0)
        np.testing.assert_array_equal(x, ramp() * 5)


def test_tvm_ffi():
    pytest.importorskip("tvm_ffi")
    x = ramp()
    cute.compile[cute.EnableTVMFFI](scale, x, 1.0)(x, 2.0)
    cute.compile(scale, x, 1.0).tvm_ffi(x, 3.0)
    np.testing.assert_array_equal(x, ramp() * 6)


@pytest.mark.gpu
def test_streams_and_graphs():
    torch = pytest.importorskip("torch")
    x, stream, graph = torch.ones(4, device="cuda"), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    compiled = cute.compile(scale, x, 1.0, 8, make_fake_stream())
    compiled(x, 1.0, stream)
    scale(x, 1.0, stream=stream)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        compiled(x, 2.0, stream)
        scale(x, 3.0, stream=stream)
        scale(x, 5.0)
    assert x.tolist() == [1] * 4
    graph.replay()
    graph.replay()
    assert x.tolist() == [900] * 4


def test_line_info_names_the_python_file():
    fake = make_fake_compact_tensor(Float32, (4,))
    options = cute.GenerateLineInfo, cute.GPUArch("sm_80")
    compiled = cute.compile[options](scale, fake, 1.0, options="--device cuda")
    assert os.path.basename(__file__) in compiled.ptx


def test_it_calls_source_which_calls_back(tmp_path):
    path = tmp_path / "twice.mlir"
    path.write_text("cute.func @twice(%f, %s) { cute.return %f(%f(%s[low])) + %s[high] }")
    activations, own = cute.Library("lib/activations.mlir"), cute.Library(path)

    @cute.kernel
    def kernel(x):
        i, _, _ = cute.arch.thread_idx()
        x[i] = activations.relu(x[i] - 1)

    @cute.jit
    def main(x, n):
        kernel(x).launch(grid=(1, 1, 1), block=(4, 1, 1))
        return own.twice(lambda a: a * 3 if a > 0 else n, Bounds(n, n))

    x = ramp()
    assert main(x, 2) == 20
    np.testing.assert_array_equal(x, [0, 0, 1, 2])
    path.write_text("cute.func @twice(%f, %s) { cute.return %f(%s[low]) }")
    assert main(x, 2) == 6


def test_a_notebook_cell_has_its_source_only_in_linecache(monkeypatch):
    cell = "@cute.jit\ndef main(n):\n    return 1 if n > 0 else 2\n"
    lines = (len(cell), None, cell.splitlines(keepends=True), "<cell 1>")
    monkeypatch.setitem(sys.modules["linecache"].cache, "<cell 1>", lines)
    names = {"cute": cute}
    exec(compile(cell, "<cell 1>", "exec"), names)
    assert (names["main"](5), names["main"](-5)) == (1, 2)


def test_a_file_that_is_edited_after_its_import(tmp_path):
    path, module = tmp_path / "edited.py", types.ModuleType("edited")
    text = '''
        def main(n):
            note = """a string
that is not indented"""
        # nor is this comment
            if n > 0:
                return 1
            return len(note)
    '''.replace("\n        ", "\n")
    path.write_text(textwrap.dedent(text))
    exec(compile(path.read_text(), str(path), "exec"), vars(module))
    main = cute.jit(module.main)
    path.write_text("def main(n):\n    return 7\n")
    assert (main(1), main(0)) == (1, module.main(0))
    path.write_text("\ndef main(n):\n" + "    n += 7\n" * 6)
    with pytest.raises(cutlass.DSLRuntimeError, match="has changed since Python read 'main'"):
        cute.jit(module.main)(1)


def test_every_process_traces_the_same_source(tmp_path):
    """The disk cache knows traced code by its text, so that must not follow the hashes of names."""
    program = tmp_path / "loop.py"
    program.write_text("""
from types import SimpleNamespace
from cute_mlir.cutlass import Int32, cute

@cute.jit
def f(n: Int32):
    a, b, c, d, e = (SimpleNamespace(x=Int32(i)) for i in range(5))
    for i in range(n):
        a.x, b.x, c.x, d.x, e.x = b.x, c.x, d.x, e.x, a.x + i
    return a.x

print(cute.compile(f, 1, options="--device cpu").mlir)
""")
    environment = os.environ | {"PYTHONPATH": os.path.dirname(cute_mlir.__path__[0])}
    sources = {
        subprocess.check_output([sys.executable, program], env=environment | {"PYTHONHASHSEED": n})
        for n in "123"
    }
    assert len(sources) == 1
