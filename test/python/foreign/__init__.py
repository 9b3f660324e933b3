"""Kernels in CUDA C++ and Triton, each with its inputs and what NumPy says that it must give."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field

import cute_mlir as cute
import numpy as np


@dataclass
class Map:
    """Stands for a tensor map, which can be made only once its array is on the device."""

    array: np.ndarray
    box: tuple
    swizzle: int = 0


@dataclass
class Case:
    ptx: str
    entry: str | None
    arguments: list
    options: dict
    # Pairs of an array among the arguments and what it must hold.
    expected: list
    tolerance: float = 0
    # What the checker rightly says about the unchanged kernel.
    finding: str | None = None
    # Kinds of synchronization that it has and does not need, or with -G has and does not reach.
    spare: tuple = ()
    # What the checker rightly says in some other orders.
    later_finding: str | None = None
    initial: list = field(init=False)

    def __post_init__(self):
        self.initial = [(array, array.copy()) for array in self.arrays()]

    def arrays(self):
        arrays = [a.array if isinstance(a, Map) else a for a in self.arguments]
        return [a for a in arrays if isinstance(a, np.ndarray)]

    def launch(self, place: Callable = lambda array: array, ptx=None, **options):
        """Runs it from its first inputs. `place` gives what stands for an array on the device."""
        for array, first in self.initial:
            array[...] = first

        def convert(a):
            if isinstance(a, Map):
                return cute.TensorMap(place(a.array), a.box, a.swizzle)
            return place(a) if isinstance(a, np.ndarray) else a

        kernel = cute.load_ptx(ptx or self.ptx, self.entry)
        kernel(*map(convert, self.arguments), **self.options, **options)
        return kernel

    def results(self):
        return copy.deepcopy([array for array, _ in self.expected])

    def compare(self, results, expected=None):
        for result, wanted in zip(results, expected or [e for _, e in self.expected], strict=True):
            if not self.tolerance:
                np.testing.assert_array_equal(result, np.asarray(wanted).astype(result.dtype))
                continue
            tolerance = self.tolerance if result.itemsize < 8 else self.tolerance**2
            got, wanted = result.astype(np.float64), np.asarray(wanted).astype(np.float64)
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)


def small(rng, shape, dtype, bound=4):
    """Integers, so that sums and products are exact in any order."""
    return rng.integers(-bound, bound + 1, shape).astype(dtype)


def poisoned(shape, dtype):
    return np.full(shape, 77, dtype)
