"""Pointers, tensors, TensorSSA, math and printing of cute_mlir.cutlass, against NumPy."""

import operator
import re

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import DSLRuntimeError, Float16, Float32, Int32, Uint8, cute
from dsl_runs import launch, on_host


@pytest.mark.parametrize("dynamic", [False, True])
def test_views_pick_the_elements_that_numpy_does(dynamic):
    @cute.kernel
    def kernel(x, out):
        thread, _, _ = cute.arch.thread_idx()
        tile = cute.local_tile(x, (4, 9, 2), (1, 7, None), proj=(1, None, 1))
        threads = cute.make_layout((2, 3), stride=(3, 1))
        out[0, thread] = tile[Uint8(2), 1, thread % 3]
        out[1, thread] = cute.local_partition(x, threads, thread)[3, 1]
        out[2, thread] = cute.local_partition(x[None, 0], threads, thread, proj=(1, None))[1]
        out[3, thread] = cute.domain_offset((2, 0), x)[1, None][thread]
        out[4, thread] = (x.iterator + 7)[thread]
        out[5, thread] = cute.make_identity_tensor(x.shape)[thread + 10][0]

    x, out = np.arange(48, dtype=np.int32).reshape(8, 6), np.zeros((6, 6), np.int32)
    launch(kernel, x, out, threads=6, dynamic=dynamic)
    t = np.arange(6)
    expected = [x[6, t % 3 * 2 + 1], x[6 + t // 3, 3 + t % 3], x[2 + t // 3, 0], x[3], 7 + t, t + 2]
    np.testing.assert_array_equal(out, expected)


def test_pointers_are_recast_aligned_and_made_from_addresses():
    @cute.kernel
    def kernel(x, out):
        odd = cute.recast_ptr(x.iterator, dtype=Uint8) + 1
        out[0] = odd.load()
        out[1] = cute.recast_ptr(odd.align(8), dtype=Int32).load()
        out[2] = cute.make_ptr(Int32, x.iterator.toint() + 12, x.memspace, assumed_align=4)[0]
        out[3] = cute.recast_tensor(x, cutlass.Int16)[2]

    out = np.zeros(4, np.int32)
    launch(kernel, np.array([0x0700, 5, 6, 9], np.int32), out)
    assert out.tolist() == [7, 6, 9, 5]


def test_a_loop_carries_a_loaded_value_and_writes_through_a_view():
    @cute.jit
    def main(out):
        registers = cute.make_rmem_tensor((2, 2), Int32)
        registers.fill(0)
        view, total = registers[None, 0], registers[None, 0].load()
        for _ in range(out[0]):
            view[0] += 1
            total += view.load()
        out[0], out[1], out[2] = registers[0, 0], registers[0, 1], total[0]

    out = np.array([4, 0, 0], np.int32)
    on_host(main, out)
    assert out.tolist() == [4, 0, 1 + 2 + 3 + 4]


OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "le", "eq", "ne", "ge", "gt"]


@pytest.mark.parametrize(
    ("dtype", "names"),
    [(np.float32, OPERATORS), (np.int32, [*OPERATORS, "and_", "or_", "xor"])],
)
def test_operators_broadcast_and_mean_what_pythons_do(dtype, names):
    functions = [getattr(operator, name) for name in names]

    @cute.jit
    def main(a, b, out):
        for i, function in enumerate(functions):
            out[i, 0, None, None] = function(a.load(), b.load())
            out[i, 1, None, None] = function(3, a.load()).broadcast_to((3, 2))

    a, b = np.array([[7], [-7], [2]], dtype), np.array([[2, -4]], dtype)
    out = np.zeros((len(names), 2, 3, 2), np.float32)
    on_host(main, a, b, out)
    expected = [[f(a, b), np.broadcast_to(f(3, a), (3, 2))] for f in functions]
    np.testing.assert_allclose(out, np.array(expected, np.float32), rtol=1e-7)


def test_a_loaded_value_is_sliced_reduced_and_never_changes():
    @cute.jit
    def main(x, out):
        value = x.load()
        x.fill(0)
        assert str(value) == "vector<6xf16> o (2, 3)"
        assert (value * Float32(2)).dtype is Float32 and (value * 2).dtype is Float16
        out[0, None] = value[1, None]
        out[1, None] = value.reduce(cute.ReductionOp.ADD, 1.0, (0, None))
        out[2, None] = cute.where(value > 3, value, cute.zeros_like(value)).reshape((3, 2))[None, 1]
        out[3, 0] = value.reduce(cute.ReductionOp.MAX, -Float32.inf, 0)
        out[3, 1], out[3, 2] = cute.any_(value > 5), cute.all_(value > 5)

    x, out = np.array([[1, 2, 3], [4, 5, 6]], np.float16), np.zeros((4, 3), np.float32)
    on_host(main, x, out)
    assert out.tolist() == [[4, 5, 6], [6, 8, 10], [5, 0, 6], [6, 1, 0]]


MATH = {
    name: getattr(np, name)
    for name in [
        "ceil",
        "cos",
        "exp",
        "exp2",
        "expm1",
        "floor",
        "log",
        "log10",
        "log1p",
        "log2",
        "sin",
        "sqrt",
        "tan",
        "tanh",
    ]
} | {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "rsqrt": lambda x: x**-0.5}


@pytest.mark.parametrize("fastmath", [False, True])
def test_math_takes_numbers_and_vectors(fastmath):
    @cute.kernel
    def kernel(x, out):
        for i, name in enumerate(MATH):
            function = getattr(cute.math, name)
            out[i, None] = function(x.load(), fastmath=fastmath)
            out[i, 0] = function(x[0], fastmath=fastmath)

    x, out = np.array([0.1, 0.5, 0.9], np.float32), np.zeros((len(MATH), 3), np.float32)
    launch(kernel, x, out)
    expected = [function(x) for function in MATH.values()]
    np.testing.assert_allclose(out, expected, rtol=1e-3 if fastmath else 1e-6)


class Window:
    """It passes its parts through the protocol of the CuTe DSL."""

    def __init__(self, start, count, step):
        self.parts, self.step = (start, count), step

    def __c_pointers__(self):
        return [pointer for part in self.parts for pointer in part.__c_pointers__()]

    def __extract_mlir_values__(self):
        return cutlass.extract_mlir_values([self.parts, self.step])

    def __new_from_mlir_values__(self, values):
        return Window(*cutlass.new_from_mlir_values(self.parts, values), self.step)


def test_a_class_of_the_users_holds_a_pointer():
    @cute.jit
    def mark(window):
        start, count = window.parts
        cute.testing.assert_(cutlass.and_(count > 0, cutlass.not_(count > 3)), "count {unfit}")
        tensor = cute.make_tensor(start, cute.make_layout(count, stride=window.step))
        tensor.fill(cutlass.select_(cutlass.or_(count == 1, count == 2), 5, 7))

    x = np.zeros(6, np.int32)
    start = cute.runtime.make_ptr(Int32, x.ctypes.data)
    assert isinstance(start, cute.Pointer)
    function = cute.compile(mark, Window(start, Int32(1), 2), options="--device cpu")
    for count in (3, 2):
        function(Window(start, Int32(count), 2))
    assert x.tolist() == [5, 0, 5, 0, 7, 0]
    with pytest.raises(RuntimeError, match=r"count \{unfit}"):
        function(Window(start, Int32(4), 2))


PRINTED = """\
tensor<ptr<f32, generic> o (2,2,2):(4,2,1)> ?
7 -1.500000 1 (2,(7,_)) (7,2):(1,7) 007|100%
2.000000, (1,0)
raw_ptr(@: f32, generic, align<4>) o (2):(4) = \n  ( -1.500000, 4.000000 )
tensor(raw_ptr(@: f32, generic, align<4>) o (2,2,2):(4,2,1), data=
       [[[-1.500000,  2.000000, ],
         [ 4.000000,  6.000000, ]],

        [[ 1.000000,  3.000000, ],
         [ 5.000000,  7.000000, ]]])
tensor(raw_ptr(@: i32, rmem, align<32>) o (2):(1), data=
       [ 1, ],
       [ 5, ])
tensor(raw_ptr(@: f32, generic, align<4>) o (2,2):(2,1), data= (
\t(0,0)= 4.000000
\t(0,1)= 5.000000
\t(1,0)= 6.000000
\t(1,1)= 7.000000
)
"""


def test_printing(capfd):
    @cute.jit
    def main(x):
        n = Int32(7)
        print(x, n, flush=True)
        layout = cute.make_layout((n, 2))
        cute.printf("{} {} {} {} {} %03d|100%%\n", n, x[0], n > 1, (2, (n, None)), layout, n)
        cute.printf(x[2], cute.make_identity_tensor((2, 2))[1])
        cute.printf("{}", x[None, 0, 0])
        cute.print_tensor(x)
        cute.print_tensor(x[None, 0, 1].load().to(Int32))
        cute.print_tensor(x[1, None, None], verbose=True)

    x = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    x[0, 0, 0] = -1.5
    on_host(main, x)
    assert re.sub("0x[0-9a-f]{16}", "@", capfd.readouterr().out) == PRINTED


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (lambda x: x[0, :], "sliced with None"),
        (lambda x: x.store(1.0), "store takes a TensorSSA, not a float"),
        (lambda x: x.load().reshape(5), "the sizes differ"),
        (lambda x: x.load() + x[0, None].load(), r"cannot broadcast the shape \(2, 3\)"),
        (lambda x: bool(x.load() > 0), "no truth value"),
        (lambda x: cute.exp(x), "exp takes numbers and TensorSSAs, but got Tensor"),
        (lambda x: cute.printf("{} {}", 1), "takes 2 values, but got 1"),
        (lambda x: cute.make_fragment_like(cute.make_identity_tensor(4)), "need a dtype"),
    ],
)
def test_bad_input_names_its_cause_and_line(body, text):
    with pytest.raises(DSLRuntimeError, match=f"{text}(.|\n)*test_dsl_tensors.py"):
        on_host(cute.jit(lambda x: body(x), preprocess=False), np.zeros((2, 3), np.float32))


def test_pointers_compare_by_address_and_layouts_pass_32_bits():
    @cute.kernel
    def kernel(x, out):
        start, three = x.iterator, x[0]
        out[0] = start + three == x.iterator + 3
        out[1] = start + three != x.iterator + 3
        out[2] = start == start + three
        out[3] = cute.make_layout((4, 2), stride=(2**30, 1))((three, 1))

    out = np.zeros(4, np.int64)
    launch(kernel, np.full(4, 3, np.int32), out)
    assert out.tolist() == [1, 0, 0, 3 * 2**30 + 1]


def test_elements_shift_and_compare_as_single_numbers_do():
    @cute.kernel
    def kernel(x, out):
        values = x.load()
        out[0, None] = values >> x[3]
        out[1, None] = values << 32
        out[2, None] = values >> cutlass.Uint32(1)
        out[3, None] = values < cutlass.Uint32(3)

    x, out = np.array([-9, -1, 2, 40], np.int32), np.ones((4, 4), np.int32)
    launch(kernel, x, out)
    assert out.tolist() == [[-1, -1, 0, 0], [0] * 4, [-5, -1, 1, 20], [1, 1, 1, 0]]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        (lambda x: cutlass.max(x.load(), 0), {}, "cute.math.max takes TensorSSAs"),
        (lambda x: cute.arch.load(x.iterator, Int32, scope="gpu"), {}, "of a weak access"),
        (lambda x: None, {"smme": 0}, "the launch option 'smme'"),
    ],
)
def test_what_would_be_ignored_is_refused(body, options, message):
    @cute.kernel
    def kernel(x):
        body(x)

    @cute.jit
    def main(x):
        kernel(x).launch(grid=1, block=1, use_pdl=False, **options)

    with pytest.raises(DSLRuntimeError, match=message):
        main(cute.runtime.from_dlpack(np.zeros(4, np.int32)))
