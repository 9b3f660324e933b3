"""Random Python functions, traced, against CPython: 200, or 10,000 in the long mode."""

import os

import pytest
from harness import DEVICE
from random_functions import define, failures

BATCH = 10
COUNT = 10_000 if os.environ.get("CUTE_LONG") == "1" else 200


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_random_functions(first):
    """A tenth run in kernels, and the rest in host code."""
    found = failures(range(first, first + BATCH), DEVICE if first % 100 == 90 else None)
    assert not found, "\n".join(found)


def test_another_function_is_caught():
    assert len(failures([1, 2], change=lambda _: define(3))) == 2
