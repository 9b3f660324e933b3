"""The autotuner's failures, and where its choices are kept."""

import dataclasses
import math

import cute_mlir as cute
import cute_mlir.operators as ops
import numpy as np
import pytest
from operator_runs import choose, to_device

# The cost model never puts these first.
SLOW, SLOWER = "fma_64x64x16_1x1_static", "fma_64x64x16_1x1_atomic"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def arguments(pitch=64, dtype=np.float16, output=np.float16):
    arrays = (
        np.ones((64, pitch), dtype)[:, :64],
        np.ones((64, 64), dtype),
        np.ones((64, 64), output),
    )
    return ops.GemmArguments(*(to_device(array, {}) for array in arrays))


def tune(catalogue, args, name=SLOW):
    catalogue.autotune(args, [choose(catalogue.get_operators(args), name)], progress=False)


def best(catalogue, args):
    """The variant that `gemm` runs, which must be the first that is listed."""
    operator = catalogue._operator(catalogue._best(args.values, None))
    assert operator is catalogue.get_operators(args)[0]
    return operator.metadata.variant_name


@pytest.mark.parametrize("caches", [False, True])
def test_each_epilogue_has_its_own_choice(caches):
    catalogue, plain = ops.Catalogue(cache=caches), arguments()
    relu, gelu = (dataclasses.replace(plain, activation=name) for name in ("relu", "gelu"))
    tune(catalogue, relu)
    assert [best(catalogue, args) == SLOW for args in (relu, gelu, plain)] == [True, False, False]


def test_an_operator_that_does_not_compile_is_skipped():
    catalogue, args, times = ops.Catalogue(), arguments(), []
    catalogue.add_kernel(cute.KERNELS / "gemm_sm80.mlir", name="broken", parameters={"tilee": 1})
    tried = [choose(catalogue.get_operators(args), name) for name in ("broken", SLOW)]
    skips = "tuning skips gemm_broken.*no parameter 'tilee'"
    with pytest.warns(cute.CompileWarning, match=skips):
        assert catalogue.autotune(args, tried, progress=lambda *x: times.append(x[3])) is tried[1]
    assert [math.isinf(time) for time in times] == [True, False]
    with (
        pytest.warns(cute.CompileWarning, match=skips),
        pytest.raises(RuntimeError, match=r"no operator to tune compiles: .*'tilee'"),
    ):
        catalogue.autotune(args, tried[:1], progress=False)
    assert best(catalogue, args) == SLOW


@pytest.mark.parametrize("how", ["flag", "environment"])
def test_without_a_cache_the_catalogue_keeps_the_choice(cache, monkeypatch, how):
    if how == "environment":
        monkeypatch.setenv("CUTE_CACHE_SIZE", "0")
    catalogue, args = ops.Catalogue(cache=how != "flag"), arguments()
    untuned = best(catalogue, args)
    for name in SLOW, SLOWER:
        tune(catalogue, args, name)
        assert best(catalogue, args) == name
    assert not list(cache.glob("*"))
    assert best(ops.Catalogue(), args) == untuned


def test_another_catalogue_follows_the_choice():
    other, args = ops.Catalogue(), arguments()
    assert best(other, args) != SLOW
    tune(ops.Catalogue(), args)
    assert best(other, args) == SLOW


def test_each_pitch_has_its_own_choice():
    catalogue = ops.Catalogue()
    tune(catalogue, arguments(64))
    assert best(catalogue, arguments(72)) != SLOW
    tune(catalogue, arguments(72), SLOWER)
    assert [best(catalogue, arguments(pitch)) for pitch in (64, 72)] == [SLOW, SLOWER]


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("dtype", "output", "problem"),
    [
        (np.float16, np.float16, "in f32, a f16 2100, b f16 2100, d f16 2100"),
        (np.uint8, np.int64, "in i32, a ui8 2100, b ui8 2100, d i64 2100"),
    ],
)
def test_a_record_without_pitches_holds_for_any(cache, monkeypatch, dtype, output, problem):
    monkeypatch.setenv("CUTE_TARGET", "90a")
    head = f"cute-mlir tuning 1\nsimulator, sm_90a, 64x64x64x1 {problem}\n"
    cache.mkdir(0o700)
    (cache / f"{fnv1a(head.encode()):016x}.cute-tuning").write_text(f"{head}{SLOWER}\n")
    catalogue, plain, padded = ops.Catalogue(), *(arguments(p, dtype, output) for p in (64, 80))
    assert best(catalogue, plain) == best(catalogue, padded) == SLOWER
    tune(catalogue, plain)
    assert [best(catalogue, args) for args in (plain, padded)] == [SLOW, SLOWER]
