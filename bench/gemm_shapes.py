"""The first operator, without autotuning, against cuBLAS through torch, on sets of shapes.

    python bench/gemm_shapes.py [--all-types] [--sweep] [SET...]

The sets are large, layers, awkward, other and random. The cost model is fitted to none of them.
With --sweep every operator is timed, which shows what the cost model's choice loses.
"""

import argparse
import math
import random
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import cute_mlir.operators as ops
import torch
from figures import record
from gemm import LARGE, Operands, Problem, Shape, checked, cublas, problems
from timing import Work, compare, geometric_mean

from operators import work_of


def random_shapes(count: int) -> list[Shape]:
    """Extents that are even in their logarithms, and multiples of 8, 64 or 256 from 256 on."""
    generator = random.Random(0)
    shapes: list[Shape] = []

    def extent(least: int, unit: int) -> int:
        drawn = math.exp(generator.uniform(math.log(least), math.log(16384)))
        unit = unit if drawn > 256 else 8
        return round(drawn / unit) * unit

    while len(shapes) < count:
        unit = generator.choice([8, 64, 256])
        shape = (extent(8, unit), extent(128, unit), extent(128, unit), 1)
        if 1e8 < math.prod(shape) < 2e11:
            shapes.append(shape)
    return shapes


WEIGHTS = [(6144, 4096), (28672, 4096), (4096, 14336), (3584, 18944), (5120, 5120), (3072, 768)]
SETS: dict[str, list[Shape]] = {
    "large": LARGE,
    # The linear layers of public models, for several numbers of rows.
    "layers": [
        (m, n, k, 1) for m in (1, 16, 64, 200, 384, 768, 1500, 3000, 8192) for n, k in WEIGHTS
    ],
    "awkward": [
        (1024, 1024, 1024, 1),
        (128, 8192, 8192, 1),
        (4000, 4008, 4104, 1),
        (512, 512, 16384, 1),
        (256, 512, 1024, 1),
        (256, 512, 64, 2),
    ],
    # Skinny, ragged and unaligned shapes, which have no goal.
    "other": [
        (1, 4096, 4096, 1),
        (8, 12288, 4096, 1),
        (200, 4000, 4000, 1),
        (384, 5120, 2048, 1),
        (1280, 1792, 2304, 1),
        (3000, 3000, 3000, 1),
        (320, 320, 8000, 2),
        (2047, 2049, 2051, 1),
    ],
    "random": random_shapes(40),
}
# For the geometric mean, and for the worst shape.
GOALS = {
    "large": (1.04, 1.0),
    "layers": (1.1, 0.97),
    "awkward": (0.95, 0.8),
    "random": (1.12, 0.92),
}


def plain_work(operator: ops.Operator, sets: list[Operands]) -> Work:
    checked(operator.metadata.operator_name, lambda *x: operator.run(ops.GemmArguments(*x)), sets)
    return work_of(operator, sets)


def problems_of(name: str, all_types: bool) -> Iterable[Problem]:
    if name == "layers":
        return (Problem(shape, torch.bfloat16, True) for shape in SETS[name])
    return problems(SETS[name], all_types and name in ("large", "awkward"))


def run_set(name: str, all_types: bool, sweep: bool) -> None:
    ratios = []
    worst = ""
    for problem in problems_of(name, all_types):
        sets = problem.input_sets()
        args = ops.GemmArguments(*sets[0])
        found = ops.get_operators(args, metadata_filter=lambda meta: "fma" not in meta.variant_name)
        found = found if sweep else found[:1]
        with ThreadPoolExecutor() as pool:
            list(pool.map(ops.Operator.compile, found, [args] * len(found)))
        work = {op.metadata.variant_name: plain_work(op, sets) for op in found}
        times = compare({"cuBLAS": checked("cuBLAS", cublas, sets), **work}, rounds=7)
        peer = times.pop("cuBLAS")
        ratios.append(peer / times[found[0].metadata.variant_name])
        worst = str(problem) if ratios[-1] == min(ratios) else worst
        print(f"{problem!s:32} cuBLAS {peer * 1e6:7.1f} us  {ratios[-1]:.3f}  {next(iter(times))}")
        for variant, seconds in times.items() if sweep else ():
            print(f"{'':39}{seconds * 1e6:8.1f} us  {peer / seconds:.3f}  {variant}")
    print(f"{name}: geometric mean {geometric_mean(ratios):.3f}, least {min(ratios):.3f}\n")
    mean, least = GOALS.get(name, (None, None))
    record(
        f"operators, {name} set, mean",
        "cuBLAS",
        geometric_mean(ratios),
        mean,
        f"{len(ratios)} cases",
    )
    record(f"operators, {name} set, worst", "cuBLAS", min(ratios), least, worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument(
        "--all-types",
        action="store_true",
        help="for large and awkward shapes, each type with each major of B",
    )
    parser.add_argument("--sweep", action="store_true")
    options = parser.parse_args()
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, burst")
    for name in options.sets:
        run_set(name, options.all_types, options.sweep)


if __name__ == "__main__":
    main()
