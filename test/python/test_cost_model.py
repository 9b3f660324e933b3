"""The cost model: its fit, and the short cut to its first choice."""

import csv
import importlib
import lzma
from pathlib import Path

import cute_mlir as cute
import cute_mlir.operators as ops
import numpy as np
import pytest

BENCH = Path(__file__).parents[2] / "bench"
DATA = BENCH / "cost_hopper.csv.xz"
CATALOGUE = ops.Catalogue(cache=False)


@pytest.fixture(scope="module")
def fitting():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCH)
        module = importlib.import_module("cost_fit")
    return module, module.Model(), module.read_samples(DATA), module.read_constants()


def arguments(m, n, k, batch=1, majors="kkn", dtype=cute.BFloat16):
    shapes = (batch, m, k), (batch, k, n), (batch, m, n)
    orders = [(2, 1, 0) if x == y else (2, 0, 1) for x, y in zip(majors, "knn", strict=True)]
    tensors = zip((dtype, dtype, cute.BFloat16), shapes, orders, strict=True)
    return ops.GemmArguments(
        *(
            cute.make_fake_compact_tensor(t, shape, stride_order=order)
            for t, shape, order in tensors
        ),
        fast_accumulation=True,
    )


def penalty_for_waste(design, extents):
    """What the quick lower bound adds for tiles that lie much past an edge."""
    spans, sides = np.multiply(design.tile[:2], design.cluster), extents[:2]
    share = np.prod(np.maximum(sides, 32) / (np.ceil(sides / spans) * spans))
    return 1 + 0.25 * max(0, 0.85 - share)


def test_the_script_fits_the_model_that_the_library_uses(rng, fitting):
    module, model, samples, constants = fitting
    fitted = np.exp(module.predict(model, constants, module.read_network(), samples)) * 1e-9
    with lzma.open(DATA, "rt") as file:
        rows = list(csv.DictReader(file))
    # The library chooses the number of splits for itself.
    designs = {v.name: v.design for v in ops.variants() if "_split" not in v.name}
    listed = {(name, str(design.stages)) for name, design in designs.items()}
    # Without a GPU, it estimates for an H100.
    usable = [
        i
        for i, row in enumerate(rows)
        if (row["variant"], row["stages"]) in listed and row["gigabytes_per_second"] == "3352"
    ]
    ratios, penalties = [], []
    for i in rng.choice(usable, 100):
        row = rows[i]
        dtype = cute.BFloat16 if row["type"] == "bf16" else cute.Float8E4M3FN
        extents = [int(row[name]) for name in ("m", "n", "k", "batch")]
        args = arguments(*extents, row["a_major"] + row["b_major"] + "n", dtype)
        seconds = {name: time for name, _, time, *_ in CATALOGUE._select(args.values, "90a")}
        margin = 1.015 if "stream_k" in row["variant"] else 1
        ratios.append(seconds[row["variant"]] / fitted[i] / margin)
        penalties.append(penalty_for_waste(designs[row["variant"]], extents))
    # The library raises a few estimates to its quick lower bound. The networks compute in f32.
    assert np.mean(np.isclose(ratios, 1, rtol=1e-5)) > 0.85
    assert min(ratios) > 1 - 1e-5
    assert np.divide(ratios, penalties).max() < 1.07


def test_the_constants_fit_the_data(fitting):
    module, model, samples, constants = fitting
    predicted = module.predict(model, constants, module.read_network(), samples)
    assert np.log(module.losses(predicted, samples)).mean() < 0.015


@pytest.mark.long
def test_a_fit_mends_constants_that_are_off(rng, fitting):
    module, model, samples, constants = fitting
    some = samples.where(samples.problems % 3 == 0)
    off = constants + rng.normal(0, 0.5, len(constants))
    fitted = module.fit(model, off, some)
    before, after = (
        np.log(module.losses(model(x, some.works), some)).mean() for x in (off, fitted)
    )
    assert after < min(before, 0.04)


@pytest.mark.long
def test_the_network_betters_the_choice_for_problems_that_it_has_not_seen(fitting):
    module, model, samples, constants = fitting
    seen, unseen = (samples.where(samples.problems % 2 == half) for half in (0, 1))
    network = module.fit_network(model, constants, seen)
    times = model(constants, unseen.works), module.predict(model, constants, network, unseen)
    before, after = (np.log(module.losses(x, unseen)).mean() for x in times)
    assert after < 0.9 * before


@pytest.mark.parametrize(
    ("shape", "majors"), [((100000, 2048, 16384), "mnn"), ((16384, 2048, 100000), "knn")]
)
def test_a_product_beyond_the_data_takes_the_design_of_least_energy(shape, majors):
    first = CATALOGUE.get_operators(arguments(*shape, 1, majors), "90a")[0]
    assert first.metadata.variant_name == "sm90_128x256x64_2x1_static"


def test_the_first_choice_is_the_first_of_the_whole_order(rng):
    for _ in range(200):
        m, n, k = (int(np.exp(rng.uniform(0, 10))) * int(rng.choice([1, 8])) for _ in range(3))
        majors = "".join(rng.choice(list(pair)) for pair in ("km", "kn", "nm"))
        dtype = rng.choice([cute.BFloat16, cute.BFloat16, cute.Float8E4M3FN])
        args = arguments(m, n, k, int(rng.choice([1, 1, 5])), majors, dtype)
        first = CATALOGUE._select(args.values, "90a")[0][1]
        assert CATALOGUE._best(args.values, "90a") == first, (m, n, k, majors, dtype)
