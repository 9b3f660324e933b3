"""Runs every GEMM operator for a kind of problem, at ragged sizes, against NumPy in float64.

    python every_gemm.py KIND

It is a program so that compute-sanitizer can start it. The first sizes give each block of a large
GPU more than one tile, and the second a K that is long enough to be shared.
"""

import dataclasses
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cute_mlir.operators as ops
import numpy as np
from harness import poisoned
from operator_runs import integers, multiply, operands, product
from test_block_scales import scaled
from test_grouped_gemm import BF16, E4M3
from test_int4_gemm import weights

SIZES = (2312, 2064, 208), (280, 528, 2320)


@dataclasses.dataclass
class Problem:
    a: np.ndarray
    b: object
    expected: np.ndarray
    options: dict = dataclasses.field(default_factory=dict)

    def arguments(self):
        kind = ops.GroupedGemmArguments if "offsets" in self.options else ops.GemmArguments
        return kind(self.a, self.b, self.expected, **self.options)

    def is_exact(self, variant):
        d = poisoned(self.expected.shape, self.expected.dtype)
        return np.array_equal(multiply(variant, self.a, self.b, d, **self.options), self.expected)


def dense(dtype, output, rng, *size, **options):
    a, b, _ = operands(rng, *size, 1, dtype)
    return Problem(a, b, product(a, b).astype(output), options)


def transposed(dtype, rng, m, n, k, **options):
    """No input is contiguous along K, and there is an epilogue."""
    a, b = integers(rng, (k, m), dtype).T, integers(rng, (k, n), dtype)
    c, bias = integers(rng, (m, n), dtype, 9), integers(rng, n, np.float32, 9)
    expected = (product(a, b) + c.astype(np.float64) + bias).astype(dtype)
    return Problem(a, b, expected, {"c": c, "bias": bias, **options})


def uneven_groups(total):
    """The ends, and each group's range."""
    ends = np.array([0, 5, 136, 136, 137, total // 2 + 3, total, total], np.int32)
    return ends, np.split(np.arange(total), ends[:-1])


def groups_of_rows(dtype, rng, m, n, k):
    ends, groups = uneven_groups(m)
    a, b = integers(rng, (m, k), dtype), integers(rng, (len(ends), n, k), dtype).swapaxes(1, 2)
    expected = np.concatenate([product(a[rows], b[g]) for g, rows in enumerate(groups)])
    return Problem(a, b, expected.astype(BF16), {"offsets": ends, "fast_accumulation": True})


def groups_of_k(rng, m, n, k):
    ends, groups = uneven_groups(max(k, 300))
    a, b = integers(rng, (ends[-1], m // 16 * 8), BF16).T, integers(rng, (ends[-1], n), BF16)
    expected = np.stack([product(a[:, steps], b[steps]) for steps in groups])
    return Problem(a, b, expected.astype(np.float32), {"offsets": ends})


def block_scales(rng, *size):
    a, b, _, options, expected = scaled(rng, *size, 1)
    return Problem(a, b, expected.astype(BF16), options)


def block_scales_in_groups(rng, m, n, k):
    ends, groups = uneven_groups(m)
    a, b, _, options, _ = scaled(rng, m, n, k, len(ends))
    x = a[0].astype(np.float64) * options["scale_a"].repeat(128, 1)[:, :k]
    y = b.astype(np.float64) * options["scale_b"].repeat(128, 1).repeat(128, 2)[:, :k, :n]
    expected = np.concatenate([x[rows] @ y[g] for g, rows in enumerate(groups)])
    return Problem(a[0], b, expected.astype(BF16), {"offsets": ends, **options})


def four_bits(dtype, group, rng, m, n, k):
    k = -(-k // group) * group
    a, (b, numbers) = integers(rng, (m, k), dtype), weights(rng, k, n, group)
    return Problem(a, b, product(a, numbers).astype(np.float32))


KINDS = {
    "f16": partial(dense, np.float16, np.float16),
    "bf16-transposed": partial(transposed, BF16),
    "fp8": partial(dense, E4M3, BF16, fast_accumulation=True),
    "i8": partial(dense, np.int8, np.int32),
    "f32": partial(dense, np.float32, np.float32, tf32=True),
    "f32-transposed": partial(transposed, np.float32, tf32=True),
    "f64": partial(dense, np.float64, np.float64),
    "groups-of-rows": partial(groups_of_rows, BF16),
    "groups-of-rows-fp8": partial(groups_of_rows, E4M3),
    "groups-of-k": groups_of_k,
    "block-scales": block_scales,
    "block-scales-in-groups": block_scales_in_groups,
    "int4": partial(four_bits, BF16, 128),
    "int4-short-groups": partial(four_bits, np.float16, 16),
}


def cases(kind):
    """Pairs of a problem and an operator."""
    problems = [KINDS[kind](np.random.default_rng(0), *size) for size in SIZES]
    return [(problem, op) for problem in problems for op in ops.get_operators(problem.arguments())]


def main(kind):
    found = [(problem, op.metadata.variant_name) for problem, op in cases(kind)]
    with ThreadPoolExecutor() as pool:
        exact = list(pool.map(lambda case: case[0].is_exact(case[1]), found))
    for (problem, name), is_exact in zip(found, exact, strict=True):
        if not is_exact:
            print(f"{name} is wrong for a d of {problem.expected.shape}")
    print(f"{sum(exact)} of {len(found)} are exact")
    return 0 if found and all(exact) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
