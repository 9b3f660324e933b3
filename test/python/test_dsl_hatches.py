"""What libraries use to define ops of their own: MLIR's ops, inline PTX, and built control flow."""

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Boolean, Float16, Float32, Int32, Int64, Uint32, cute
from cute_mlir.cutlass._mlir import ir
from cute_mlir.cutlass._mlir.dialects import arith, llvm, math, nvvm, vector
from cute_mlir.cutlass.cutlass_dsl import T, dsl_user_op, if_generate, while_generate, yield_out
from cute_mlir.cutlass.experimental import primitives
from dsl_runs import launch


def mapped(function, inputs, dtype):
    """The results of a function, for each row of numbers in a thread of its own."""
    inputs = np.array(inputs)
    out, counts = np.zeros((len(inputs), 16), dtype), []

    @cute.kernel
    def kernel(x, y):
        i, _, _ = cute.arch.thread_idx()
        results = function(*[x[i, j] for j in range(inputs.shape[1])])
        counts.append(len(results))
        for j in cutlass.range_constexpr(len(results)):
            y[i, j] = results[j]

    launch(kernel, inputs, out, threads=len(inputs))
    return out[:, : counts[0]].tolist()


def test_the_op_says_whether_integers_have_a_sign():
    @dsl_user_op
    def ops(a, b, *, loc: ir.Location = None, ip: ir.InsertionPoint = None):
        a, b = a.ir_value(loc=loc, ip=ip), b.ir_value()
        wide = arith.shli(arith.extui(T.i64(), a), arith.constant(T.i64(), 4))
        return (
            *(arith.shrui(a, b), arith.shrsi(a, b), arith.extsi(T.i64(), a)),
            *(wide, arith.trunci(T.i32(), wide), llvm.intr_ctlz(b, False), arith.ori(a, b) + 1),
        )

    assert mapped(ops, np.int32([[-8, 1]]), np.int64) == [
        [2**31 - 4, -4, -8, (2**32 - 8) * 16, -128, 31, -6]
    ]


def test_extremes_treat_a_nan_as_their_ops_say():
    def ops(a, b):
        a, b = a.ir_value(), b.ir_value()
        return arith.maxnumf(a, b), arith.maximumf(a, b), nvvm.fmax(a, b, c=7.0), math.absf(b)

    results = mapped(ops, np.float32([[np.nan, -2]]), np.float32)
    np.testing.assert_array_equal(results, [[-2, np.nan, 7, 2]])


def test_vectors_are_built_taken_apart_and_cast():
    def ops(a, b):
        pair = ir.VectorType.get([2], Float16.mlir_type)
        blank = llvm.mlir_undef(pair)
        halves = vector.insert(Float16(b).ir_value(), blank, [], [1])
        halves = vector.insert(Float16(a).ir_value(), halves, [], [0])
        sums = llvm.inline_asm(pair, [halves], "add.f16x2 $0, $1, $1;", "=r,r")
        assert ir.VectorType(sums.type).shape == [2]
        word = Uint32(llvm.bitcast(T.i32(), sums))
        wide = cutlass.Vector.from_elements((a, b), Float32).bitcast(Int64)
        back = cutlass.Vector.from_elements(wide.to_elements(), Int64).bitcast(Float32)
        return vector.extract(sums, [], [1]), word >> 16, *back.to_elements(), back.reduce("add")

    four = int(np.float16(4).view(np.uint16))
    assert mapped(ops, np.float32([[1.5, 2]]), np.float32) == [[4, four, 1.5, 2, 3.5]]


def test_inline_ptx_names_its_operands_by_role():
    def ops(a, b):
        text = "{ .reg .v2 .b32 v; mov.b32 v.x, {$r1}; mov.b32 v.y, {$r0}; mov.b64 {$w0}, v; }"
        packed = cute.arch.inline_ptx(text, write_only_types=[Int64], read_only_args=[a, 3])
        text, options = "add.s32 {$rw0}, {$rw0}, {$r0};", {"predicate": a > 1}
        total = cute.arch.inline_ptx(text, read_write_args=[b], read_only_args=[a], **options)
        kinds = ir.Type.parse("!llvm.struct<(i32, i32)>")
        both = llvm.inline_asm(kinds, [a], "mov.b32 $0, $2; neg.s32 $1, $2;", "=r,=r,r")
        return packed, total, llvm.extractvalue(T.i32(), both, [1])

    results = mapped(ops, np.int32([[1, 10], [2, 10]]), np.int64)
    assert results == [[2**32 + 3, 10, -1], [2**33 + 3, 12, -2]]
    with pytest.raises(cutlass.DSLRuntimeError, match=r"names \{\$r1\}, but has no such"):
        mapped(lambda a: cute.arch.inline_ptx("{$r1}", read_only_args=[a]), [[1]], int)


def test_instructions_on_numbers():
    def integers(a, b):
        return (
            *(cute.arch.mul_hi(a, b), cute.arch.mul_hi(Uint32(a), Uint32(b))),
            *(cute.arch.mul_wide(a, b), cute.arch.lop3(a, b, 6, 0xF0 & 0xCC | 0xAA)),
            primitives.prmt(a, 0x4440, primitives.PermuteMode.DEFAULT, hi=0),
        )

    assert mapped(integers, np.int32([[-3, 2**30]]), np.int64) == [
        [-1, 2**30 - 1, -3 * 2**30, 2**30 + 6, 253]
    ]

    def pairs(a, b):
        return (
            *cute.arch.add_packed_f32x2((a, b), (1e-9, -1e-9), rnd="rm"),
            *cute.arch.mul_packed_f32x2((a, b), (b, b)),
            *cute.arch.fma_packed_f32x2((a, b), (b, b), (1.0, a)),
        )

    below_four = float(np.nextafter(np.float32(4), np.float32(0)))
    assert mapped(pairs, np.float32([[3, 4]]), np.float32) == [[3, below_four, 12, 16, 13, 19]]


def test_generated_branches_and_loops():
    def collatz(n):
        with while_generate([n, Int32(0)], lambda x, _: x != 1) as (x, steps):
            following = if_generate(x % 2 == 0, lambda v: v // 2, lambda v: 3 * v + 1, [x], [Int32])
            yield_out([following, steps + 1])
        loop = while_generate([Boolean(False).ir_value()], cutlass.not_)
        with loop:
            yield_out([True])
        counted = while_generate([Int32(0)], lambda i: i < n)
        with counted as (i,):
            yield_out([i + 2])
        return *loop.results, *counted.results

    assert mapped(collatz, np.int32([[1], [6]]), np.int32) == [[1, 2], [1, 6]]

    def unfinished(n):
        with while_generate([n], lambda x: x > 0):
            pass

    with pytest.raises(cutlass.DSLRuntimeError, match="must end in yield_out"):
        mapped(unfinished, np.int32([[1]]), np.int32)


def test_a_generated_branch_has_effects_and_changes_state():
    def count(n):
        state = {"total": Int32(0)}
        if_generate(n > 1, lambda: state.update(total=n * 5))
        return (state["total"],)

    assert mapped(count, np.int32([[1], [2]]), np.int32) == [[0], [10]]


def test_atomics_and_reductions_at_pointers():
    @cute.kernel
    def kernel(counts, sums):
        nvvm.atomicrmw(nvvm.AtomicOpKind.ADD, counts.iterator.llvm_ptr, Int32(2).ir_value())
        cute.arch.red(counts.iterator + 1, 1, op="add", dtype="s32", sem="release", scope="gpu")
        primitives.atomicrmw(primitives.AtomicOp.INC, counts.iterator + 2, Int32(2))
        values = cutlass.Vector.from_elements((1, 2, 3, 4), Float32)
        cute.arch.red(sums.iterator, values.ir_value(), op="add", dtype="f32")

    counts, sums = np.zeros(3, np.int32), np.zeros(4, np.float32)
    launch(kernel, counts, sums, threads=5)
    assert (counts.tolist(), sums.tolist()) == ([10, 5, 2], [5, 10, 15, 20])


def test_arrays_are_indexed_as_in_c():
    @cute.kernel
    def kernel(x: cutlass.Array, y: cutlass.Array):
        i, _, _ = cute.arch.thread_idx()
        shared = cutlass.Array(Float32, (2, 4), space=cutlass.AddressSpace.smem, alignment=16)
        shared[4 * i : 4] = x.load(4 * i, 4, alignment=16)
        cute.arch.sync_threads()
        y[0, i] = shared[1 - i, 2] + shared.subview(4)[i]
        again = cutlass.inttoptr(shared.data_ptr(1).toint(), 3, Float32)
        mask = cutlass.Array(Boolean, 2)
        mask[0], mask[1] = True, i == 0
        y.masked_store(4 + 2 * i, again.load(count=2), mask)

    y = np.zeros((2, 4), np.float32)
    launch(kernel, np.arange(8, dtype=np.float32), y, threads=2)
    assert y.tolist() == [[10, 7, 0, 0], [1, 2, 1, 0]]


def test_registers_last_from_one_piece_of_ptx_to_the_next():
    def function(x):
        text = ".reg .b32 kept<2>; .reg .u64 wide; mov.b32 kept0, $0; mov.b32 kept1, 5;"
        llvm.inline_asm(None, [x.ir_value()], text, "r")
        text = "{ .reg .b32 wide; add.s32 wide, kept0, $1; add.s32 kept0, wide, kept1; "
        text += "mov.b32 $0, wide; }"
        return [
            Int32(llvm.inline_asm(T.i32(), [Int32(n).ir_value()], text, "=r,r")) for n in (1, 1)
        ]

    assert mapped(function, np.int32([[10], [20]]), np.int32) == [[11, 17], [21, 27]]


def test_while_generate_refuses_to_change_an_object_once():
    @cute.kernel
    def kernel(x):
        rounds = [0]
        with cutlass.while_generate([Int32(0)], lambda i: i < x[0]) as (i,):
            rounds[0] += 1
            cutlass.yield_out([i + 1])
        x[0] = rounds[0]

    with pytest.raises(cutlass.DSLRuntimeError, match="'rounds' changes in the body"):
        launch(kernel, np.int32([5]))


ROUNDS = 0


def read_later(n):
    found = 0
    with while_generate([Int32(0)], lambda i: i < n) as (i,):
        found = 1
        yield_out([i + 1])
    return (found,)


def read_by_the_next_round(n):
    found = Int32(1)
    with while_generate([Int32(0)], lambda i: i < n) as (i,):
        found = found * 2
        yield_out([i + found])


def read_by_the_condition(n):
    found = n
    with while_generate([Int32(0)], lambda i: i < found) as (i,):
        found = 2
        yield_out([i + 1])


def counted_in_a_global(n):
    global ROUNDS
    with while_generate([Int32(0)], lambda i: i < n) as (i,):
        ROUNDS += 1
        yield_out([i + 1])


def set_by_one_lane(n):
    found = 0
    with cute.arch.elect_one():
        found = 1
    return (found,)


@pytest.mark.parametrize(
    "function",
    [
        *(read_later, cute.jit(read_later), read_by_the_next_round, read_by_the_condition),
        *(counted_in_a_global, set_by_one_lane),
    ],
)
def test_an_assignment_that_would_happen_once_is_refused(function):
    with pytest.raises(cutlass.DSLRuntimeError, match=r"'(found|ROUNDS)' changes in the body"):
        mapped(function, np.int32([[5]] * 32), np.int32)


@pytest.mark.parametrize("decorate", [cute.jit, lambda function: function])
def test_generated_regions_may_reuse_a_name(decorate):
    @decorate
    def count(n):
        totals, larger = [], 0
        for step in (2, 3):
            loop = while_generate([Int32(0)], lambda at: at < n)
            with loop as (i,):
                following = i + step
                yield_out([following])
            totals.append(loop.results[0])

        def note():
            nonlocal larger
            larger = 1

        if_generate(n > 4, note)
        return *totals, larger

    assert mapped(count, np.int32([[4], [7]]), np.int32) == [[4, 6, 0], [8, 9, 1]]
