"""TMA loads a tile from anywhere in or around a tensor of up to five modes, which may be empty, and
stores or reduces it into another. Threads also copy the tile out, which shows its layout."""

from math import prod

import numpy as np

from .elements import ELEMENTS
from .program import offsets_of, text_of
from .tiles import compact

REDUCTIONS = {"add": np.add, "min": np.minimum, "max": np.maximum, "xor": np.bitwise_xor}


class Tiling:
    def __init__(self, p):
        self.p, self.element = p, p.choice([e for e in ELEMENTS if e.bits > 4])
        self.unit, self.order = 128 // self.element.bits, p.permutation(p.choice([1, 2, 2, 3, 5]))
        self.along = self.order[0]
        swizzle = p.randint(0, 3) if len(self.order) > 1 else 0
        self.tile = [p.choice([1, 2, 3, 8] if len(self.order) < 5 else [1, 2]) for _ in self.order]
        self.tile[self.along] = self.unit * (2**swizzle if swizzle else p.randint(1, 6))
        self.layout = f"{text_of(self.tile)}:{text_of(compact(self.tile, self.order))}"
        if swizzle:
            base = self.unit.bit_length() - 1
            self.layout = f'"S<{swizzle},{base},3> o 0 o {self.layout}"'

    def tensor(self, is_stored):
        """An atom, an origin, the memory, and the tile's part inside it: offsets, and a mask."""
        p, unit, along = self.p, self.unit, self.along
        shape = [p.randint(1, 2 * extent) for extent in self.tile]
        if is_stored:
            shape[along] += -shape[along] % unit
        order = [along, *p.sample(self.order[1:], len(shape) - 1)]
        strides, step = [0] * len(shape), 1
        for mode in order:
            strides[mode] = step
            step = -(-step * shape[mode] // unit) * unit + unit * p.choice([0, 0, 1, 4])
        extents, offsets = [p.leaf(extent) for extent in shape], offsets_of(shape, strides)
        if p.chance(0.1):
            mode = p.randrange(len(shape))
            shape[mode], extents[mode] = 0, p.dynamic_leaf(0)
        leaves = ["1" if mode == along else p.leaf(s) for mode, s in enumerate(strides)]
        layout = f"{text_of(extents)}:{text_of(leaves)}"
        name, memory = p.tensor(self.element, layout, offsets, unit, is_passed=False)
        atom = p.share(f"make_tma_atom({name}, {self.layout})")

        lowest = [0 if is_stored or p.chance(0.7) else -extent for extent in self.tile]
        origin = [p.randint(low, max(n - 1, 0)) for low, n in zip(lowest, shape, strict=True)]
        origin[along] -= origin[along] % unit
        where = np.indices(self.tile).reshape(len(shape), -1).T + origin
        inside = ((where >= 0) & (where < shape)).all(1)
        text = p.share(text_of([p.leaf(start) for start in origin]))
        return atom, text, memory, memory.offsets[tuple(where[inside].T)], inside


def write(p):
    t = Tiling(p)
    element, threads = t.element, p.choice([1, 32, 40])
    p.launch = f"grid(1) block({threads})"
    atom, origin, memory, offsets, inside = t.tensor(is_stored=False)
    tile = element.convert(np.zeros(prod(t.tile), np.int64))
    tile[inside] = memory.fill(p.rng)[offsets]
    p.body += [
        f"%tile = cute.alloc_smem_tensor({element.name}, {t.layout}, align = 1024)",
        "%barrier = cute.alloc_smem_array(i64, 1)",
        "cute.if eq(thread_idx(), 0) {",
        "cute.mbarrier_init(%barrier, 1)",
        "cute.fence_mbarrier_init",
        f"cute.mbarrier_arrive(%barrier, {atom}[bytes])",
        f"cute.tma_load({atom}, {origin}, %tile, %barrier)",
        "}",
        "cute.sync_threads",
        "cute.mbarrier_wait(%barrier, 0)",
    ]

    strides = compact(t.tile, p.permutation(len(t.tile)))
    layout = f"{text_of(t.tile)}:{text_of(strides)}"
    name, memory = p.tensor(element, layout, offsets_of(t.tile, strides))
    p.body.append(f"cute.for %i = thread_idx() to size(%tile) step {threads} {{")
    p.body += [f"cute.store({name}, %i, %tile[%i])", "}"]
    memory.expect(memory.offsets, tile)

    atom, origin, memory, offsets, inside = t.tensor(is_stored=True)
    values, option = tile[inside], ""
    if element.name in ("i32", "ui32", "ui64") and p.chance(0.7):
        operation = p.choice(list(REDUCTIONS))
        values = REDUCTIONS[operation](memory.fill(p.rng)[offsets], values)
        option = f", reduce = {operation}"
    p.body += [
        "cute.if eq(thread_idx(), 0) {",
        f"cute.tma_store({atom}, %tile, {origin}{option})",
        "cute.tma_store_commit",
        "cute.tma_store_wait",
        "}",
    ]
    memory.expect(offsets, values)
