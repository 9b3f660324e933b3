"""Fits the constants of the cost model for Hopper to the times that cost_sweep.py measured.

    python bench/cost_fit.py [--write] [FILE.csv.xz]

It needs NumPy and cc, but no GPU. It builds operators/wgmma_cost.c alone, so what it fits is the
library's own model. Then it trains the networks that correct what the constants leave unexplained.
It prints how much time the model's choices lose, also on a part of the problems that it was not
fitted to. --write puts the results into operators/wgmma_costs.def and wgmma_weights.def.
"""

import argparse
import csv
import ctypes
import lzma
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cost_network import NETWORKS, Ensemble, Floats, train
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
CONSTANTS = ROOT / "operators/wgmma_costs.def"
WEIGHTS = ROOT / "operators/wgmma_weights.def"
CONSTANT = re.compile(r"^(COST\(\w+, )([^)]+)", re.MULTILINE)
VARIANT = re.compile(r"sm90_(\d+)x(\d+)x(\d+)_(\d+)x(\d+)(?:x(\d+))?_(.*)")
Numbers = NDArray[np.float64]
FEATURES = 69


@dataclass(frozen=True)
class Samples:
    works: Numbers  # a WgmmaWork in each row
    times: Numbers  # their logarithms
    problems: NDArray[np.intp]  # numbered from 0

    def where(self, keep: NDArray[np.bool_]) -> "Samples":
        problems = np.unique(self.problems[keep], return_inverse=True)[1]
        return Samples(self.works[keep], self.times[keep], problems)

    def above_least(self, values: Numbers) -> Numbers:
        """How far each value lies above the least one of its problem."""
        least = np.full(self.problems.max() + 1, np.inf)
        np.minimum.at(least, self.problems, values)
        return values - least[self.problems]

    def weights(self, predicted: Numbers) -> Numbers:
        """A variant counts more the nearer it is to first, measured or predicted. Long times are
        more exact, and count more too."""
        behind = np.minimum(self.above_least(self.times), self.above_least(predicted))
        return (0.03 + np.exp(-behind / 0.08)) * (4 - 3 / (1 + np.exp(self.times) / 100e3))

    def mean_of_problem(self, values: Numbers, weights: Numbers) -> Numbers:
        means = np.bincount(self.problems, values * weights) / np.bincount(self.problems, weights)
        return np.asarray(means[self.problems], np.float64)


def work_of(row: dict[str, str]) -> list[float]:
    """The fields of a WgmmaWork, in their order."""
    variant = VARIANT.fullmatch(row["variant"])
    assert variant, row["variant"]
    *tile, cluster_m, cluster_n, parts = (int(x or 0) for x in variant.groups()[:-1])
    turns = tile[0] % 64 > 0 and tile[1] % 64 == 0
    size, words = 2 if row["type"] == "bf16" else 1, variant[7]

    def side(major: str, name: str, tile: int, cluster: int) -> list[float]:
        pitch = int(row[major]) * size
        return [int(row[name]), tile, cluster, major != "k", (pitch % 32 > 0) + (pitch % 128 > 0)]

    return [
        *side(row["a_major"], "m", tile[0], cluster_m),
        *side(row["b_major"], "n", tile[1], cluster_n),
        *(int(row["k"]), int(row["batch"]), size, 2, False, False),
        *(tile[2], int(row["stages"]), turns, "fp8" in words and "fast" not in words),
        *(int(row["splits"]), parts, "stream_k" in words, "ping_pong" in words),
        *(int(row["sms"]), int(row["gigabytes_per_second"])),
    ]


def read_samples(path: Path) -> Samples:
    with lzma.open(path, "rt") as file:
        rows = list(csv.DictReader(file))
    # An FP8 problem is another one if it allows fast accumulation.
    names = [str([*list(row.values())[:9], "fast" in row["variant"]]) for row in rows]
    return Samples(
        np.array([work_of(row) for row in rows], np.float64),
        np.log([float(row["nanoseconds"]) for row in rows]),
        np.unique(names, return_inverse=True)[1],
    )


def read_constants() -> Numbers:
    """Their logarithms, so that they stay positive."""
    return np.log([float(value) for _, value in CONSTANT.findall(CONSTANTS.read_text())])


def read_network() -> Ensemble:
    return Ensemble.parse(WEIGHTS.read_text())


def write(constants: Numbers, network: Ensemble) -> None:
    values, text = iter(np.exp(constants)), CONSTANTS.read_text()
    CONSTANTS.write_text(CONSTANT.sub(lambda found: f"{found[1]}{next(values):.4g}", text))
    head = "// The weights of wgmma_network.c, written by bench/cost_fit.py.\n// clang-format off\n"
    WEIGHTS.write_text(f"{head}{network}")


class Model:
    """It takes the logarithms of the constants, and gives those of the times."""

    def __init__(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            source, library = ROOT / "operators/wgmma_cost.c", f"{folder}/model.so"
            flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT}"]
            subprocess.run(["cc", *flags, source, "-lm", "-o", library], check=True)
            self._function = ctypes.CDLL(library).cute_wgmma_times

    def __call__(self, constants: Numbers, works: Numbers, room: Floats | None = None) -> Numbers:
        costs, times = np.exp(constants), np.empty(len(works))
        features = None if room is None else room.ctypes
        self._function(costs.ctypes, works.ctypes, times.ctypes, features, len(works))
        return np.log(times)

    def with_features(self, constants: Numbers, works: Numbers) -> tuple[Numbers, Floats]:
        features = np.empty((len(works), FEATURES), np.float32)
        return self(constants, works, features), features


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


def refit(model: Model, start: Numbers, samples: Samples) -> Numbers:
    """Constants that fit already stay, so the same data gives the same files again."""

    def error(constants: Numbers) -> float:
        errors, weights = (
            model(constants, samples.works) - samples.times,
            samples.weights(samples.times),
        )
        return float(weights @ abs(errors - 0.7 * samples.mean_of_problem(errors, weights)))

    fitted = np.log([float(f"{x:.4g}") for x in np.exp(fit(model, start, samples))])
    return fitted if error(fitted) < 0.99 * error(start) else start


def fit_network(model: Model, constants: Numbers, samples: Samples) -> Ensemble:
    """It learns only how the variants of a problem differ, so a good one's correction is small."""
    times, features = model.with_features(constants, samples.works)
    errors = samples.times - times
    errors -= samples.mean_of_problem(errors, samples.weights(samples.times))

    def weigh(corrections: Floats) -> Floats:
        return samples.weights(times + corrections).astype(np.float32)

    targets = errors.astype(np.float32)
    return Ensemble([train(features, targets, samples.problems, weigh, i) for i in range(NETWORKS)])


def predict(model: Model, constants: Numbers, network: Ensemble, samples: Samples) -> Numbers:
    times, features = model.with_features(constants, samples.works)
    return times + network(features)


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
    parser.add_argument("file", type=Path, nargs="?", default=ROOT / "bench/cost_hopper.csv.xz")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    samples, model, start = read_samples(options.file), Model(), read_constants()
    report("before", losses(predict(model, start, read_network(), samples), samples))
    held_out = samples.problems % 4 == 0
    trials = [
        ("fitted to the others", samples.where(~held_out), samples.where(held_out)),
        ("after", samples, samples),
    ]
    for title, fitted, judged in trials:
        constants = refit(model, start, fitted)
        network = fit_network(model, constants, fitted)
        report(title, losses(predict(model, constants, network, judged), judged))
    if options.write:
        write(constants, network)


if __name__ == "__main__":
    main()
