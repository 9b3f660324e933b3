"""The networks of operators/wgmma_network.c, and how they learn."""

import itertools
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
NETWORKS, WIDTHS = 3, (64, 32, 1)
LEAST, MOST = 0.92, 1.5
EPOCHS, PROBLEMS_IN_BATCH = 100, 32
RATE, DECAY = 6e-3, 0.15
OUTPUT_SCALE = 0.1
SHARED = 0.8  # of an error that all variants of a problem have, the part that does not count
# The weight of too short a time, which makes a bad choice. Too long a one has the rest.
HOPEFUL = 0.6
NOISE = 0.01  # the loss grows only linearly for errors above this


@dataclass(frozen=True)
class Network:
    layers: list[Floats]  # each has a row of weights for each input, and then one of biases

    def activations(self, features: Floats) -> list[Floats]:
        values = [features]
        for layer in self.layers:
            sums = values[-1] @ layer[:-1] + layer[-1]
            values.append(sums if layer is self.layers[-1] else np.maximum(sums, 0))
        return values

    def gradients(self, activations: list[Floats], slopes: Floats) -> list[Floats]:
        gradients: list[Floats] = []
        for layer, inputs in zip(self.layers[::-1], activations[-2::-1], strict=True):
            gradients.insert(0, np.vstack([inputs.T @ slopes, slopes.sum(0)]))
            slopes = (slopes @ layer[:-1].T) * (inputs > 0)
        return gradients


@dataclass(frozen=True)
class Ensemble:
    networks: list[Network]

    def __call__(self, features: Floats) -> Floats:
        """The logarithms of the corrections."""
        outputs = [network.activations(features)[-1][:, 0] for network in self.networks]
        return np.asarray(np.clip(np.mean(outputs, 0), np.log(LEAST), np.log(MOST)), np.float32)

    def __str__(self) -> str:
        """As an initialiser in C."""

        def braced(items: Iterable[str]) -> str:
            return "{" + ", ".join(items) + "}"

        texts = (
            braced(braced(f"{x:.4f}" for x in layer.flat) for layer in network.layers)
            for network in self.networks
        )
        return "".join(textwrap.fill(f"{text},", 100) + "\n" for text in texts)

    @staticmethod
    def parse(text: str) -> "Ensemble":
        lists = zip(re.findall(r"{([^{}]*)}", text), itertools.cycle(WIDTHS))
        layers = [np.array(x.split(","), np.float32).reshape(-1, width) for x, width in lists]
        depth = len(WIDTHS)
        return Ensemble([Network(layers[i : i + depth]) for i in range(0, len(layers), depth)])


def slopes_of_loss(errors: Floats, weights: Floats, problems: NDArray[np.intp]) -> Floats:
    shares = SHARED * weights / np.bincount(problems, weights)[problems]
    errors = errors - np.bincount(problems, shares * errors)[problems]
    slopes = weights * np.where(errors < 0, HOPEFUL, 1 - HOPEFUL) * errors / np.hypot(errors, NOISE)
    return np.asarray(slopes - shares * np.bincount(problems, slopes)[problems], np.float32)


def train(
    features: Floats,
    targets: Floats,
    problems: NDArray[np.intp],
    weigh: Callable[[Floats], Floats],
    seed: int,
) -> Network:
    """AdamW, on batches of whole problems. `weigh` gives the samples' weights for some outputs."""
    random = np.random.default_rng(seed)
    mean, spread = features.mean(0), np.maximum(features.std(0), 0.15)
    inputs = (features - mean) / spread
    shapes = itertools.pairwise((inputs.shape[1], *WIDTHS))
    network = Network([random.standard_normal((n + 1, m), np.float32) / n**0.5 for n, m in shapes])
    network.layers[-1][:] = 0
    means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
    samples = np.split(np.argsort(problems), np.cumsum(np.bincount(problems))[:-1])
    batches, step = -(-len(samples) // PROBLEMS_IN_BATCH), 0
    for _ in range(EPOCHS):
        weights = weigh(OUTPUT_SCALE * network.activations(inputs)[-1][:, 0])
        for batch in np.array_split(random.permutation(len(samples)), batches):
            rows = np.concatenate([samples[problem] for problem in batch])
            values = network.activations(inputs[rows])
            errors = OUTPUT_SCALE * values[-1][:, 0] - targets[rows]
            slopes = slopes_of_loss(errors, weights[rows], problems[rows])
            step += 1
            rate = RATE * min(step / 50, 1 - step / (EPOCHS * batches))
            gradients = network.gradients(values, slopes[:, None])
            for layer, x, m, s in zip(network.layers, gradients, means, squares, strict=True):
                m += 0.1 * (x - m)
                s += 0.01 * (x * x - s)
                layer -= rate * (m / (np.sqrt(s / (1 - 0.99**step)) + 1e-9) + DECAY * layer)
    first, *_, last = network.layers
    first[:-1] /= spread[:, None]
    first[-1] -= mean @ first[:-1]
    last *= OUTPUT_SCALE
    return network
