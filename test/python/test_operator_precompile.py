"""Choosing and compiling for tensors without data, and for every count of rows at once."""

import cute_mlir as cute
import cute_mlir.operators as ops
import numpy as np
import pytest
from operator_runs import assert_exact, integers, operands, product


def fake(shape, dtype=np.float16, order=(1, 0), memspace="generic"):
    return cute.make_fake_compact_tensor(dtype, shape, stride_order=order, memspace=memspace)


def like(array):
    strides = [step // array.itemsize for step in array.strides]
    return cute.make_fake_tensor(array.dtype, array.shape, strides, memspace="generic")


def names(args):
    return [op.metadata.operator_name for op in ops.get_operators(args, "90a")]


@pytest.mark.parametrize("shape", [(1, 512, 4096), (300, 250, 72), (2048, 2048, 1024)])
def test_fake_tensors_choose_as_real_ones(rng, shape):
    real = [np.empty_like(x) for x in operands(rng, *shape)]
    assert names(ops.GemmArguments(*map(like, real))) == names(ops.GemmArguments(*real))


def test_symbols_stand_for_a_large_aligned_problem():
    m, n, k = (cute.sym_int64() for _ in range(3))
    symbolic = fake((m, k)), fake((k, n), order=(0, 1)), fake((m, n))
    whole = fake((4096, 4096)), fake((4096, 4096), order=(0, 1)), fake((4096, 4096))
    assert names(ops.GemmArguments(*symbolic)) == names(ops.GemmArguments(*whole))


def test_a_fake_tensor_for_a_gpu_compiles_for_one():
    args = ops.GemmArguments(*(fake((8, 8), np.int16, memspace="gmem") for _ in range(3)))
    assert ".target sm_" in ops.get_operators(args)[0].compile(args).ptx


def test_fake_tensors_cannot_run():
    x = np.ones((8, 8), np.float16)
    args = ops.GemmArguments(like(x), x, x.copy())
    operator = ops.get_operators(args)[0]
    with pytest.raises(ValueError, match="'a' has no data"):
        operator.run(args)
    with pytest.raises(ValueError, match="'a' has no data"):
        ops.autotune(args, [operator], progress=False)
    with pytest.raises(ValueError, match="the workspace has no data"):
        operator.run(ops.GemmArguments(x, x, x.copy()), workspace=like(x))
    q = fake((1, 2, 8, 64), order=(3, 2, 1, 0))
    attention = ops.AttentionArguments(q, q, q, q)
    with pytest.raises(ValueError, match="'q' has no data"):
        ops.get_operators(attention)[0].run(attention)


def test_no_row_count_compiles_after_precompile(rng, tmp_path, monkeypatch):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path))
    catalogue = ops.Catalogue()
    a, b, d = (x[0] for x in operands(rng, 20, 64, 64))
    c = integers(rng, d.shape, np.float16)
    count = catalogue.precompile(ops.GemmArguments(like(a), b, like(d), c=like(c)))
    compiled = set(tmp_path.iterdir())
    assert 2 <= len(compiled) <= count
    for m in range(21):
        assert_exact(catalogue.gemm(a[:m], b, d[:m], c=c[:m]), product(a[:m], b) + c[:m])
    assert set(tmp_path.iterdir()) == compiled


def test_remembered_choices_are_those_of_a_ranking_until_a_kernel_is_tuned():
    def arguments(m):
        a, b = np.zeros((m, 16), np.int16), np.zeros((16, 8), np.int16)
        return ops.GemmArguments(a, b, np.zeros((m, 8), np.int16))

    catalogue = ops.Catalogue(cache=False)

    def best(m):
        return catalogue._operator(catalogue._best(arguments(m).values, None))

    catalogue.precompile(arguments(2000))
    assert all(best(m) is catalogue.get_operators(arguments(m))[0] for m in range(0, 2100, 97))
    second = catalogue.get_operators(arguments(5))[1]
    catalogue.autotune(arguments(5), [second], progress=False)
    assert best(5) is second
    assert best(6) is not second


def test_precompile_reports_a_failure():
    broken = ops.Epilogue("f", "cute.func @f(%x) { cute.return @missing(%x) }")
    x = fake((4, 8))
    with pytest.raises(RuntimeError, match="@missing"):
        ops.precompile(ops.GemmArguments(x, fake((8, 8)), x, activation=broken))
    x = fake((2**21, 8))
    with pytest.raises(ValueError, match="at most 1048576 rows, not for 2097152"):
        ops.precompile(ops.GemmArguments(x, fake((8, 8)), x))
