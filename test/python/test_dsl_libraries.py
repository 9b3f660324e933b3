"""What libraries ask of the DSL beyond its manual: private names, patches, and launch options."""

import ast
import enum
import importlib
import operator
from typing import NamedTuple

import numpy as np
import pytest
from cute_mlir import cutlass
from cute_mlir.cutlass import Int32, cute
from cute_mlir.cutlass.base_dsl import BaseDSL
from cute_mlir.cutlass.base_dsl.arch import Arch
from cute_mlir.cutlass.base_dsl.ast_preprocessor import DSLPreprocessor
from cute_mlir.cutlass.base_dsl.tvm_ffi_builder import spec
from cute_mlir.cutlass.cutlass_dsl import DSLCudaRuntimeError
from dsl_runs import call, launch

# ---- Private names


@pytest.mark.parametrize("target", ["sm_80", "sm_90", "sm_90a", "sm_100f", "sm_103a"])
def test_the_architecture_is_that_of_the_compile(target):
    seen = []
    cute.compile(
        lambda: seen.append(BaseDSL._get_dsl().get_arch_enum()),
        options=f"--device cpu --target {target}",
    )
    assert seen == [Arch[target]]


def test_architectures_have_an_order_and_families():
    assert Arch.sm_89 < Arch.sm_90 < Arch.sm_90a < Arch.sm_100 <= Arch.sm_100a <= Arch.sm_100f
    assert (Arch.sm_103a.major, Arch.sm_103a.minor) == (10, 3)
    family = [arch.name for arch in Arch if arch.is_family_of(Arch.sm_103f)]
    assert family == ["sm_103a", "sm_103f"] and Arch.sm_103a.is_family_of(Arch.sm_100f)
    assert cutlass.target_version(min_version="12.9") and not cutlass.target_version(
        max_version="12"
    )


def test_blackwell_s_names_can_be_imported_but_not_called():
    helpers = importlib.import_module("cute_mlir.cutlass.utils").sm100

    class Mine(helpers.NoSuchOp):
        kind: helpers.NoSuchKind | None = helpers.NoSuchKind.FIRST

    with pytest.raises(
        cutlass.DSLRuntimeError, match=r"not support 'cutlass\.utils\.blackwell_helpers\.NoSuch"
    ):
        helpers.NoSuchOp(1)
    with pytest.raises(cutlass.DSLRuntimeError, match="does not support"):
        Mine()


def test_a_patch_of_the_tensor_class_takes_effect(monkeypatch):
    kind = importlib.import_module("cute_mlir.cutlass.cute.tensor")._Tensor
    original = kind.__getitem__
    monkeypatch.setattr(kind, "__getitem__", lambda t, i: original(t, i, loc=None, ip=None) * 2)

    @cute.kernel
    def kernel(x):
        x[0] = x[1]

    x = np.int32([0, 21])
    launch(kernel, x)
    assert x[0] == 42


def test_only_a_patch_of_the_preprocessor_that_splits_conditions_is_accepted():
    def split(self, node):
        first, rest = getattr(node.test, "values", (None, None))
        if not isinstance(first, ast.Call):
            return node
        return ast.If(first, [ast.If(rest, node.body, node.orelse)], node.orelse)

    original = DSLPreprocessor.visit_If
    DSLPreprocessor._before, DSLPreprocessor._is_patched = original, True
    DSLPreprocessor.visit_If = split
    type.__setattr__(DSLPreprocessor, "visit_If", original)

    def does_more(self, node):
        return split(self, node) if isinstance(node.test, ast.BoolOp) else ast.Pass()

    for name, patch in ("visit_If", does_more), ("visit_For", split):
        with pytest.raises(cutlass.DSLRuntimeError, match=f"patch of 'DSLPreprocessor.{name}'"):
            setattr(DSLPreprocessor, name, patch)
    with pytest.raises(cutlass.DSLRuntimeError, match="would have no effect"):
        cutlass.base_dsl.ast_preprocessor.DSLPreprocessor = object


def test_only_a_patch_of_the_converter_that_fixes_constants_is_accepted():
    module = importlib.import_module("cute_mlir.cutlass.cute._tvm_ffi_args_spec_converter")
    original = module._convert_single_arg

    def convert(item, name, kind, context):
        is_fixed = getattr(kind, "__origin__", None) is cutlass.Constexpr
        return spec.ConstNone(name) if is_fixed else original(item, name, kind, context)

    module._convert_single_arg = convert
    with pytest.raises(cutlass.DSLRuntimeError, match="would have no effect"):
        module._convert_single_arg = lambda item, name, kind, context: spec.ConstNone(name)


# ---- Habits of libraries


class Order(enum.IntEnum):
    ROWS = 3
    COLUMNS = 5


def test_a_member_of_an_int_enum_can_be_chosen_at_run_time():
    @cute.kernel
    def kernel(x):
        i, _, _ = cute.arch.thread_idx()
        order = Order.ROWS if i else Order.COLUMNS
        x[i] = order + (100 if order is Order.ROWS else 0)

    x = np.zeros(2, np.int32)
    launch(kernel, x, threads=2)
    assert x.tolist() == [5, 103]


@pytest.mark.parametrize("divide", [operator.floordiv, operator.mod])
def test_only_a_pipeline_without_stages_divides_by_a_constant_zero(divide):
    def run(zero):
        @cute.kernel
        def kernel(x):
            x[0] = divide(x[0], zero()) + 1

        launch(kernel, x := np.int32([7]))
        return x[0]

    assert run(lambda: cutlass.pipeline.PipelineState(0, 0, 0, 0).stages) == 1
    with pytest.raises(cutlass.DSLRuntimeError, match="division by zero"):
        run(lambda: 0)


@pytest.mark.simulator
@pytest.mark.parametrize("use", [lambda v: v, lambda v: cute.arch.fmax(v, 1.0)])
def test_unwritten_shared_memory_is_reported_only_if_a_result_depends_on_it(use):
    @cute.kernel
    def kernel(x, storing):
        i, _, _ = cute.arch.thread_idx()
        shared = cutlass.utils.SmemAllocator().allocate_tensor(cutlass.Float32, 2)
        if i == 0:
            shared[0] = x[0] + 5
        value = cute.arch.shuffle_sync(use(shared[i]), i, mask=3)
        if i < storing[0]:
            x[i] = value

    x = np.zeros(2, np.float32)
    launch(kernel, x, np.int32([1]), threads=2)
    assert x.tolist() == [5, 0]
    with pytest.raises(RuntimeError, match="of a shared allocation, which nothing has written"):
        launch(kernel, x, np.int32([2]), threads=2)


class Job(NamedTuple):
    count: Int32
    place: cute.Pointer
    step: int

    def __c_pointers__(self):
        raise AssertionError("a named tuple is passed by its fields")


@pytest.mark.simulator
def test_a_call_gives_plain_numbers_for_the_fields_of_a_named_tuple():
    @cute.jit
    def host(job: Job):
        job.place[cutlass.const_expr(job.step)] = job.count

    function = cute.compile(host, Job(Int32(0), cute.runtime.make_ptr(Int32, 0), 1))
    x = np.zeros(2, np.int32)
    function(Job(9, x.ctypes.data, None))
    assert x.tolist() == [0, 9]


def test_half_of_an_accumulator_is_retiled_for_stmatrix():
    @cute.jit
    def host():
        op = cute.nvgpu.warp.MmaF16BF16Op(cutlass.Float16, cutlass.Float32, (16, 8, 16))
        mma = cute.make_tiled_mma(op, permutation_mnk=(16, 16, 16))
        atom = cute.make_copy_atom(cute.nvgpu.warp.StMatrix8x8x16bOp(False, 4), cutlass.Float16)
        copy = cute.make_tiled_copy_S(atom, cute.make_tiled_copy_C_atom(atom, mma))
        halves = cute.make_rmem_tensor((2, 2, 4), cutlass.Float16)
        layout = copy.retile(halves).layout
        return cute.product_each(layout.shape), [layout(i) for i in range(16)]

    assert host() == ((8, 1, 2), [*range(16)])


# ---- Launches


def early_write(**options):
    @cute.kernel
    def kernel(x):
        x[0] = 1
        cute.arch.griddepcontrol_wait()
        cute.arch.griddepcontrol_launch_dependents()

    x = np.zeros(1, np.int32)
    call(cute.jit(lambda x: kernel(x).launch(grid=1, block=1, **options)), x)
    return x[0]


@pytest.mark.simulator
def test_a_kernel_starts_early_only_with_use_pdl():
    assert early_write() == 1
    with pytest.raises(RuntimeError, match="before any grid_wait"):
        early_write(use_pdl=True)


@pytest.mark.simulator
def test_an_early_kernel_that_never_waits_races_only_with_its_own_call():
    @cute.kernel
    def kernel(x):
        x[0] = 1

    @cute.jit
    def host(x, y):
        kernel(x).launch(grid=1, block=1, use_pdl=True)
        kernel(y).launch(grid=1, block=1, use_pdl=True)

    x, y = np.zeros(4, np.int32), np.zeros(4, np.int32)
    call(host, x, y)
    with pytest.raises(RuntimeError, match="while an earlier launch may still be running"):
        call(host, x, x)


def test_the_blocks_of_a_cooperative_launch_wait_for_each_other():
    @cute.kernel
    def kernel(x):
        if cute.arch.thread_idx()[0] == 0:
            cute.arch.atomic_add(x.iterator, 1)
            while cute.arch.load(x.iterator, Int32, sem="acquire") < cute.arch.grid_dim()[0]:
                pass

    def run(blocks):
        x = np.zeros(1, np.int32)
        call(cute.jit(lambda x: kernel(x).launch(grid=blocks, block=1024, cooperative=True)), x)
        return x[0]

    assert run(12) == 12
    with pytest.raises(DSLCudaRuntimeError, match="COOPERATIVE_LAUNCH_TOO_LARGE") as failure:
        run(10000)
    assert failure.value.error_code == 720


# ---- Common names that no other test spells


def test_classes_that_programs_annotate_with_and_test_for():
    @cute.jit
    def first(coord: cute.Coord, unused: cute.Tile | None = None):
        return coord[0]

    @cute.kernel
    def kernel(x):
        atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), Int32)
        mma = cute.make_tiled_mma(cute.nvgpu.MmaUniversalOp(cutlass.Float32))
        copy = cute.make_tiled_copy_tv(atom, cute.make_layout(1), cute.make_layout(2))
        state = cutlass.pipeline.PipelineState(2, 0, 1, 0)
        state.advance()
        registers = cute.make_rmem_tensor_like(x)
        cute.copy(cute.make_tiled_copy_D(atom, copy), x, registers)
        tile = cutlass.utils.WorkTileInfo((registers[1], 0, 0), cutlass.Boolean(True))
        assert isinstance(atom, cute.CopyAtom) and isinstance(mma.get_slice(0), cute.ThrMma)
        assert isinstance(x[0], cutlass.Numeric) and isinstance(x[0], cutlass.cutlass_dsl.Integer)
        x[0], x[1] = divmod(first(tile.tile_idx) + state.phase, cute.FastDivmodDivisor(7))

    x = np.int32([0, 22])
    launch(kernel, x)
    assert x.tolist() == [3, 2] and cutlass.Float8E8M0FNU.width == 8


def test_one_warp_arrives_at_the_barrier_that_another_waits_at():
    @cute.kernel
    def kernel(x):
        i, _, _ = cute.arch.thread_idx()
        if i < cute.arch.WARP_SIZE:
            x[i] = i
            cute.arch.fence_acq_rel_sys()
            cute.arch.barrier_arrive(barrier_id=1, number_of_threads=64)
        else:
            cute.arch.barrier(barrier_id=1, number_of_threads=64)
            x[i] = x[63 - i]
        cute.arch.cluster_arrive_relaxed()
        cute.arch.cluster_wait()

    x = np.zeros(64, np.int32)
    launch(kernel, x, threads=64)
    assert x.tolist() == [*range(32), *range(31, -1, -1)]
