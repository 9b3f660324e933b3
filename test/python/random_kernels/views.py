"""Chains of views of a nested tensor, through which a kernel then gathers, scatters or reduces.

The model is an array of offsets with an axis for each mode. It knows no algebra: a view is NumPy's
indexing and reshaping. Only views that exist are asked for, so a refusal is a failure too.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from .elements import ELEMENTS
from .program import offsets_of, text_of


@dataclass
class View:
    text: str
    offsets: np.ndarray
    factors: list  # for each mode, extents along each of which the offsets take equal steps


def reshape(array, shape):
    return array.reshape(shape, order="F")


def with_mode(items, mode, item):
    return [item if i == mode else other for i, other in enumerate(items)]


def cut(p, factors):
    """The factors of a tile that divides a mode evenly, and those of the rest."""
    at = p.randrange(len(factors))
    part = p.divisor(factors[at])
    return [*factors[:at], part], [factors[at] // part, *factors[at + 1 :]]


def index(p, extent):
    number = p.randrange(extent)
    return number, p.share(p.leaf(number))


def take_slice(p, v):
    rank = v.offsets.ndim
    if rank == 1:
        return v
    mode = p.randrange(rank)
    number, text = index(p, v.offsets.shape[mode])
    # Slicing keeps each remaining mode whole.
    coordinate = text_of(with_mode("_" * rank, mode, text))
    factors = v.factors[:mode] + v.factors[mode + 1 :]
    return View(f"slice({v.text}, {coordinate})", v.offsets.take(number, mode), factors)


def divide(p, v):
    rank = v.offsets.ndim
    count = p.randint(1, min(rank, 2))
    tiles, rests = zip(*(cut(p, factors) for factors in v.factors[:count]), strict=True)
    pairs = [prod(part) for pair in zip(tiles, rests, strict=True) for part in pair]
    split = reshape(v.offsets, pairs + list(v.offsets.shape[count:]))
    axes = [*range(0, 2 * count, 2), *range(1, 2 * count, 2), *range(2 * count, rank + count)]
    tiles, rests = list(tiles), [*rests, *v.factors[count:]]
    name, factors = p.choice(
        [
            ("flat", tiles + rests),
            ("tiled", [joined(tiles), *rests]),
            ("zipped", [joined(tiles), joined(rests)]),
        ]
    )
    text = f"{name}_divide({v.text}, {text_of([prod(tile) for tile in tiles])})"
    return View(text, reshape(split.transpose(axes), list(map(prod, factors))), factors)


def joined(modes):
    return [factor for factors in modes for factor in factors]


def group(p, v):
    begin = p.randrange(v.offsets.ndim)
    end = p.randint(begin + 1, v.offsets.ndim)
    factors = [*v.factors[:begin], joined(v.factors[begin:end]), *v.factors[end:]]
    offsets = reshape(v.offsets, list(map(prod, factors)))
    return View(f"group_modes<{begin}, {end}>({v.text})", offsets, factors)


def permute(p, v):
    order = p.permutation(v.offsets.ndim)
    factors = [v.factors[mode] for mode in order]
    return View(f"permute({v.text}, {text_of(order)})", v.offsets.transpose(order), factors)


def coalesce(p, v):
    profile = text_of([1] * v.offsets.ndim)
    return View(f"coalesce({v.text}, {profile})", v.offsets, v.factors)


def compose(p, v):
    """With a layout that steps along some parts of the factors, in any order."""
    modes, step = [], 1
    for factor in joined(v.factors):
        part = p.divisor(factor)
        modes += [(part, step), (factor // part, step * part)]
        step *= factor
    modes = [mode for mode in modes if mode[0] > 1] or [(1, 1)]
    chosen = p.sample(modes, p.randint(min(2, len(modes)), min(4, len(modes))))
    shape = [extent if p.chance(0.7) else p.randint(1, extent) for extent, _ in chosen]
    strides = [stride for _, stride in chosen]
    offsets = reshape(v.offsets, -1)[offsets_of(shape, strides)]
    text = f"composition({v.text}, {text_of(shape)}:{text_of(strides)})"
    return View(text, offsets, [[extent] for extent in shape])


STEPS = [take_slice, divide, divide, group, permute, coalesce, compose]
REDUCTIONS = {"add": np.add, "xor": np.bitwise_xor, "min": np.minimum, "max": np.maximum}


def nested_shape(p, most):
    """The factors of each mode, for at most so many elements."""
    while True:
        factors = [
            [p.choice([1, 2, 2, 3, 4, 4, 5, 6, 8, 16]) for _ in range(p.randint(1, 2))]
            for _ in range(p.randint(1, 3))
        ]
        if prod(joined(factors)) <= most:
            return factors


def nested(factors, leaves):
    leaves = iter(leaves)
    modes = [[next(leaves) for _ in mode] for mode in factors]
    return text_of([mode if len(mode) > 1 else mode[0] for mode in modes])


def nested_tensor(p, element, repeats):
    factors = nested_shape(p, most=1024)
    shape = joined(factors)
    order = p.permutation(len(shape)) if p.chance(0.7) else list(range(len(shape)))
    strides = p.strides(shape, order, repeats=repeats)
    layout = ":".join(nested(factors, map(p.leaf, numbers)) for numbers in (shape, strides))
    offsets = reshape(offsets_of(shape, strides), list(map(prod, factors)))
    name, memory = p.tensor(element, layout, offsets)
    return View(name, memory.offsets, factors), memory


def write(p):
    element = p.choice([e for e in ELEMENTS if e.bits > 4])
    scatters = p.chance(0.4)
    view, memory = nested_tensor(p, element, repeats=not scatters)
    steps = p.choices(STEPS, k=p.randint(1, 4))
    # Each can multiply the number of dynamic leaves, and more would reach the algebra's limit.
    while steps.count(divide) + steps.count(compose) > (2 if p.dynamic else 4):
        steps.pop()
    for step in steps:
        view = step(p, view)
        if not p.body and p.chance(0.5):
            view.text = p.share(view.text)
            p.restricted.clear()
        else:
            view.text = p.let(view.text)

    # Each thread takes a column: all the modes but the last.
    rank, threads = view.offsets.ndim, view.offsets.shape[-1]
    offsets = reshape(view.offsets, (-1, threads))
    rows = len(offsets)
    column = p.let(f"slice({view.text}, {text_of(['_'] * (rank - 1) + ['thread_idx()'])})")
    reduces = not scatters and not element.is_float and rows <= 64 and p.chance(0.4)
    shape = (1 if reduces else rows, threads)
    layout = f"{text_of(shape)}:(1, {shape[0]})"
    name, dense = p.tensor(element, layout, offsets_of(shape, (1, shape[0])))
    mine = f"make_tensor(get_iterator({name}[_, thread_idx()]), {shape[0]})"
    source, target = (mine, column) if scatters else (column, mine)
    p.launch = f"grid(1) block({threads})"

    if reduces:
        operation = p.choice(list(REDUCTIONS))
        fragment = p.let(f"make_fragment({rows}, {element.name})")
        p.body.append(f"cute.copy({source}, {fragment})")
        p.body.append(f"cute.store({target}, 0, reduce({fragment}, {operation}))")
        values = memory.fill(p.rng)[offsets]
        dense.expect(dense.offsets, REDUCTIONS[operation].reduce(values, dtype=values.dtype))
        return
    if rows <= 64 and p.chance(0.7):
        p.body.append(f"cute.copy({source}, {target})")
    else:
        p.body += [f"cute.for %i = 0 to size({column}) {{"]
        p.body += [f"cute.store({target}, %i, {source}[%i])", "}"]
    if scatters:
        memory.expect(offsets, dense.fill(p.rng)[dense.offsets])
    else:
        dense.expect(dense.offsets, memory.fill(p.rng)[offsets])
