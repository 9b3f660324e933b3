"""Chains of views of a fragment, through which a thread reads, writes and computes. Some views hang
over the fragment's end, under a predicate. The model is that of `views`."""

from math import prod

import numpy as np

from . import views
from .elements import ELEMENTS
from .program import offsets_of


def column(p, element, rows, threads):
    """A tensor with a column for each thread: the name of this thread's, and the memory."""
    shape, strides = (rows, threads), p.strides((rows, threads), p.permutation(2))
    name, memory = p.tensor(element, f"{shape}:{tuple(strides)}", offsets_of(shape, strides))
    return p.let(f"make_tensor(get_iterator({name}[_, thread_idx()]), {rows}:{strides[0]})"), memory


def nested_fragment(p, element):
    factors = views.nested_shape(p, most=64)
    shape = views.joined(factors)
    strides, step = [0] * len(shape), 1
    for mode in p.permutation(len(shape)):
        strides[mode], step = step, step * shape[mode] + p.choice([0, 0, 0, 1])
    layout = f"{views.nested(factors, shape)}:{views.nested(factors, strides)}"
    offsets = views.reshape(offsets_of(shape, strides), list(map(prod, factors)))
    return views.View(p.let(f"make_fragment({layout}, {element.name})"), offsets, factors)


def chain(p, view):
    """A view of one mode, the offsets that it touches, its size, and its predicate: none."""
    for step in p.choices(views.STEPS, k=p.randint(1, 3)):
        view = step(p, view)
        view.text = p.let(view.text)
    whole = p.let(f"group_modes<0, {view.offsets.ndim}>({view.text})")
    return whole, views.reshape(view.offsets, -1), view.offsets.size, ""


def overhang(p, flat, size):
    """The same for whole tiles from some start on, of which only a part may be touched."""
    tile, start = p.choice([2, 3, 4, 8]), p.randrange(size)
    length, count = -(-size // tile) * tile, p.randint(0, size - start)
    view = p.let(f"domain_offset(logical_divide({flat}, {tile}), {p.share(p.leaf(start))})")
    inside = f"in_bounds(make_identity_tensor({length}), {p.share(p.dynamic_leaf(count))})"
    whole = p.let(f"coalesce({view})")
    return whole, start + np.arange(count), length, f" if {p.let(inside)}"


def write(p):
    element, threads = p.choice([e for e in ELEMENTS if e.bits > 4]), p.choice([1, 2, 5])
    p.launch = f"grid(1) block({threads})"
    fragment = nested_fragment(p, element)
    size = int(fragment.offsets.max()) + 1
    flat = p.let(f"make_tensor(get_iterator({fragment.text}), {size})")
    name, memory = column(p, element, size, threads)
    p.body.append(f"cute.copy({name}, {flat})")
    registers = memory.fill(p.rng)[memory.offsets]

    for _ in range(p.randint(1, 3)):
        view, offsets, length, guard = (
            overhang(p, flat, size) if p.chance(0.35) else chain(p, fragment)
        )
        action = p.choice(["gather", "scatter"] + ["fill", "double"] * element.computes)
        if action == "fill":
            p.body.append(f"cute.fill({view}, 3){guard}")
            registers[offsets] = 3
        elif action == "double" and not guard:
            p.body.append(f"cute.copy({view} + {view}, {view})")
            registers[offsets] = element.convert(registers[offsets] * 2)
        elif action == "scatter":
            name, memory = column(p, element, length, threads)
            p.body.append(f"cute.copy({name}, {view}){guard}")
            registers[offsets] = memory.fill(p.rng)[memory.offsets[: len(offsets)]]
        else:
            name, memory = column(p, element, length, threads)
            p.body.append(f"cute.copy({view}, {name}){guard}")
            memory.expect(memory.offsets[: len(offsets)], registers[offsets])

    name, memory = column(p, element, size, threads)
    p.body.append(f"cute.copy({flat}, {name})")
    memory.expect(memory.offsets, registers)
