"""Random kernels against NumPy: a few hundred, or 10,000 in the long mode (1,000 on a GPU)."""

import os

import pytest
from harness import DEVICE
from random_kernels import failure, generate

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(a run-time index moves this fragment|spills|ptxas says)"
)

BATCH = 50
COUNT = 300 if os.environ.get("CUTE_LONG") != "1" else 10_000 if DEVICE == "cpu" else 1_000


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_random_kernels(first):
    failures = [message for seed in range(first, first + BATCH) if (message := failure(seed))]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("first", range(0, COUNT // 6, BATCH))
def test_random_kernels_through_the_builder(first):
    seeds = range(first, first + BATCH)
    failures = [message for seed in seeds if (message := failure(seed, through_builder=True))]
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("seed", range(7))
def test_a_kernel_that_does_nothing_is_caught(seed):
    program = generate(seed)
    program.body.clear()
    with pytest.raises(AssertionError, match="bytes are wrong"):
        program.check()
