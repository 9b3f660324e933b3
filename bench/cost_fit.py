"""Fits the constants of the cost model for Hopper to the times that cost_sweep.py measured.

    python bench/cost_fit.py [--write] [FILE.csv.xz]

It needs NumPy and cc, but no GPU. It builds operators/wgmma_cost.c alone, so what it fits is the
library's own model. It prints how much time the model's choices lose, also on a part of the
problems that it was not fitted to. --write puts the constants into operators/wgmma_costs.def, and
what they leave unexplained for each variant into wgmma_biases.def.
"""

import argparse
import csv
import ctypes
import lzma
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
CONSTANTS = ROOT / "operators/wgmma_costs.def"
BIASES = ROOT / "operators/wgmma_biases.def"
CONSTANT = re.compile(r"^(COST\(\w+, )([^)]+)", re.MULTILINE)
VARIANT = re.compile(r"sm90_(\d+)x(\d+)x(\d+)_(\d+)x(\d+)(?:x(\d+))?_(.*)")
Numbers = NDArray[np.float64]
# Gives the logarithm of each work's time, for the logarithms of the constants.
Model = Callable[[Numbers, Numbers], Numbers]


@dataclass(frozen=True)
class Samples:
    works: Numbers  # a WgmmaWork in each row
    times: Numbers  # their logarithms
    problems: NDArray[np.intp]  # numbered from 0
    variants: NDArray[np.str_]

    def where(self, keep: NDArray[np.bool_]) -> "Samples":
        problems = np.unique(self.problems[keep], return_inverse=True)[1]
        return Samples(self.works[keep], self.times[keep], problems, self.variants[keep])

    def above_least(self, values: Numbers) -> Numbers:
        """How far each value lies above the least one of its problem."""
        least = np.full(self.problems.max() + 1, np.inf)
        np.minimum.at(least, self.problems, values)
        return values - least[self.problems]

    def weights(self, predicted: Numbers) -> Numbers:
        """A variant counts more the nearer it is to first, measured or predicted."""
        behind = np.minimum(self.above_least(self.times), self.above_least(predicted))
        return 0.03 + np.exp(-behind / 0.08)

    def mean_of_problem(self, values: Numbers, weights: Numbers) -> Numbers:
        means = np.bincount(self.problems, values * weights) / np.bincount(self.problems, weights)
        return np.asarray(means[self.problems], np.float64)


def work_of(row: dict[str, str]) -> list[float]:
    """The fields of a WgmmaWork, in their order."""
    variant = VARIANT.fullmatch(row["variant"])
    assert variant, row["variant"]
    *tile, cluster_m, cluster_n, parts = (int(x or 0) for x in variant.groups()[:-1])
    size, words = 2 if row["type"] == "bf16" else 1, variant[7]

    def side(major: str, name: str, tile: int, cluster: int) -> list[float]:
        pitch = int(row[major]) * size
        return [int(row[name]), tile, cluster, major != "k", (pitch % 32 > 0) + (pitch % 128 > 0)]

    return [
        *side(row["a_major"], "m", tile[0], cluster_m),
        *side(row["b_major"], "n", tile[1], cluster_n),
        *(int(row["k"]), int(row["batch"]), size, 2, False, False),
        *(tile[2], int(row["stages"]), tile[0] % 64 > 0, "fp8" in words and "fast" not in words),
        *(int(row["splits"]), parts, "stream_k" in words),
        *(int(row["sms"]), int(row["gigabytes_per_second"])),
    ]


def read_samples(path: Path) -> Samples:
    with lzma.open(path, "rt") as file:
        rows = list(csv.DictReader(file))
    # An FP8 problem is another one if it allows fast accumulation.
    names = [str([*list(row.values())[:7], "fast" in row["variant"]]) for row in rows]
    return Samples(
        np.array([work_of(row) for row in rows], np.float64),
        np.log([float(row["nanoseconds"]) for row in rows]),
        np.unique(names, return_inverse=True)[1],
        np.array([row["variant"] for row in rows]),
    )


def read_constants() -> Numbers:
    """Their logarithms, so that they stay positive."""
    return np.log([float(value) for _, value in CONSTANT.findall(CONSTANTS.read_text())])


def read_biases() -> dict[str, float]:
    return {name: float(bias) for name, bias in re.findall(r'"(.*)", (.*)}', BIASES.read_text())}


def write(constants: Numbers, biases: dict[str, float]) -> None:
    values, text = iter(np.exp(constants)), CONSTANTS.read_text()
    CONSTANTS.write_text(CONSTANT.sub(lambda found: f"{found[1]}{next(values):.4g}", text))
    head = "// Written by bench/cost_fit.py: see `bias` in variants.h.\n"
    BIASES.write_text(head + "".join(f'{{"{name}", {x:.3f}}},\n' for name, x in biases.items()))


def build_model() -> Model:
    with tempfile.TemporaryDirectory() as folder:
        source, library = ROOT / "operators/wgmma_cost.c", f"{folder}/model.so"
        command = ["cc", "-O2", "-shared", "-fPIC", f"-I{ROOT}", str(source), "-lm", "-o", library]
        subprocess.run(command, check=True)
        function = ctypes.CDLL(library).cute_wgmma_times

    def model(constants: Numbers, works: Numbers) -> Numbers:
        costs, times = np.exp(constants), np.empty(len(works))
        function(costs.ctypes, works.ctypes, times.ctypes, len(works))
        return np.log(times)

    return model


def fit(model: Model, start: Numbers, samples: Samples) -> Numbers:
    """Levenberg-Marquardt with weights that are chosen anew in each round.

    A choice depends only on how the variants of one problem differ, so an error that all of them
    share counts less.
    """
    constants, damping = start, 1e-2
    for _ in range(15):
        weights = samples.weights(model(constants, samples.works))

        def residuals(trial: Numbers, weights: Numbers = weights) -> Numbers:
            errors = model(trial, samples.works) - samples.times
            errors -= 0.7 * samples.mean_of_problem(errors, weights)
            errors /= (1 + (errors / 0.08) ** 2) ** 0.25  # some times are disturbed
            # The last ones hold a constant that the data says little about.
            return np.concatenate([np.sqrt(weights) * errors, 0.1 * (trial - start)])

        now, steps = residuals(constants), 1e-3 * np.eye(len(start))
        jacobian = np.array([residuals(constants + step) - now for step in steps]) * 1e3
        normal = jacobian @ jacobian.T
        while damping < 1e4:
            trial = constants - np.linalg.solve(
                normal + damping * np.eye(len(start)), jacobian @ now
            )
            if np.linalg.norm(residuals(trial)) < np.linalg.norm(now):
                constants, damping = trial, damping / 4
                break
            damping *= 4
    return constants


def fit_biases(predicted: Numbers, samples: Samples) -> dict[str, float]:
    """By what share each variant is slower than predicted. Few samples give a small one."""
    weights, errors = samples.weights(predicted), samples.times - predicted
    errors -= samples.mean_of_problem(errors, weights)
    # Stream-K has the bias of its plain twin, so it comes first only where it shares a tile.
    twins = np.char.replace(samples.variants, "_stream_k", "")
    which = np.unique(twins, return_inverse=True)[1]
    means = np.bincount(which, errors * weights) / (np.bincount(which, weights) + 3)
    return dict(
        sorted(zip(samples.variants.tolist(), np.expm1(means)[which].tolist(), strict=True))
    )


def predict(
    model: Model, constants: Numbers, biases: dict[str, float], samples: Samples
) -> Numbers:
    shares = np.array([biases.get(name, 0) for name in samples.variants], np.float64)
    return model(constants, samples.works) + np.log1p(shares)


def losses(predicted: Numbers, samples: Samples) -> Numbers:
    """For each problem, the time of the model's choice over that of the fastest variant."""
    order = np.lexsort((predicted, samples.problems))
    chosen = order[np.unique(samples.problems[order], return_index=True)[1]]
    return np.exp(samples.above_least(samples.times)[chosen])


def report(title: str, ratios: Numbers) -> None:
    mean, rare, worst = np.exp(np.log(ratios).mean()), np.quantile(ratios, 0.95), ratios.max()
    print(
        f"{title:22}{len(ratios):5} problems: the choice takes {mean:.3f} of the least time, "
        f"{rare:.3f} or more in 5%, and {worst:.3f} at worst"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path, nargs="?", default=ROOT / "bench/cost_h100.csv.xz")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    samples, model, start = read_samples(options.file), build_model(), read_constants()
    report("before", losses(predict(model, start, read_biases(), samples), samples))
    held_out = samples.problems % 4 == 0
    trials = [
        ("fitted to the others", samples.where(~held_out), samples.where(held_out)),
        ("after", samples, samples),
    ]
    for title, fitted, judged in trials:
        constants = fit(model, start, fitted)
        biases = fit_biases(model(constants, fitted.works), fitted)
        report(title, losses(predict(model, constants, biases, judged), judged))
    if options.write:
        write(constants, biases)


if __name__ == "__main__":
    main()
