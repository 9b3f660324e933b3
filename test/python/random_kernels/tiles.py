"""Tiled kernels: ragged tensors with any strides go through registers and shared memory, and are
converted and combined on the way. What a thread adds shows which elements it was given."""

from dataclasses import dataclass
from math import prod

import numpy as np

from .elements import ELEMENTS, FLOAT_OPERATIONS, INTEGER_OPERATIONS
from .program import offsets_of, text_of


def compact(shape, order):
    return [prod(shape[m] for m in order[: order.index(mode)]) for mode in range(len(shape))]


@dataclass
class Sharing:
    """How threads share a tile."""

    template: str
    owners: np.ndarray

    def part(self, tile):
        return self.template.format(tile)


class Kernel:
    def __init__(self, p):
        self.p = p
        self.source, self.result = p.choice(ELEMENTS), p.choice(ELEMENTS)
        self.is_plain = p.chance(0.25)
        if self.is_plain:
            self.result = self.source
        # Runs of `unit` elements along the mode `along` are whole and aligned in every tensor.
        self.along = p.randrange(2)
        self.unit = 2 if 4 in (self.source.bits, self.result.bits) else 1
        if p.chance(0.4):
            self.unit = max(self.unit, p.choice([32, 64, 128]) // self.source.bits)
            self.unit = min(self.unit, 16)
        self.units = [self.unit if mode == self.along else 1 for mode in range(2)]
        self.threads = [p.choice([1, 2, 3, 4, 8]) for _ in range(2)]
        self.tile = [
            threads * unit * p.choice([1, 1, 2, 3, 4] if self.unit < 8 else [1, 1, 2])
            for threads, unit in zip(self.threads, self.units, strict=True)
        ]
        self.is_ragged = p.chance(0.7)
        steps = self.units if self.is_ragged else self.tile
        self.shape = [
            step * p.randint(1, 3 * tile // step)
            for step, tile in zip(steps, self.tile, strict=True)
        ] + [p.randint(1, 3)]
        self.extents = [
            p.leaf(extent, unit) for extent, unit in zip(self.shape, [*self.units, 1], strict=True)
        ]

    def tensor(self, element, repeats=False):
        p, unit = self.p, self.unit
        order = p.permutation(3)
        if unit > 1 or p.chance(0.6):
            order.sort(key=lambda mode: mode != self.along)
        strides = p.strides(self.shape, order, unit, repeats)
        leaves = [
            "1" if s == 1 and (unit > 1 or p.chance(0.8)) else p.leaf(s, unit) for s in strides
        ]
        layout = f"{text_of(self.extents)}:{text_of(leaves)}"
        return p.tensor(element, layout, offsets_of(self.shape, strides), unit)

    def sharing(self, atom=None):
        p, count = self.p, prod(self.threads)
        room = [tile // unit for tile, unit in zip(self.tile, self.units, strict=True)]
        splits = [(a, count // a) for a in range(1, count + 1) if count % a == 0]
        threads = p.choice([t for t in splits if room[0] % t[0] == room[1] % t[1] == 0])
        strides = compact(threads, p.permutation(2))
        layout = f"{text_of(threads)}:{text_of(strides)}"
        if self.unit == 1 and not atom and p.chance(0.25):
            values, template = [1, 1], f"local_partition({{}}, {layout}, thread_idx())"
        else:
            values = [self.units[m] * p.divisor(room[m] // threads[m]) for m in range(2)]
            order = [self.along, 1 - self.along] if self.unit > 1 else p.permutation(2)
            block = f"{text_of(values)}:{text_of(compact(values, order))}"
            copy = p.let(f"make_tiled_copy({layout}, {block}{f', {atom}' if atom else ''})")
            template = f"partition({copy}, {{}}, thread_idx())"
        where = np.indices(self.shape)
        owners = sum(where[m] // values[m] % threads[m] * strides[m] for m in range(2))
        return Sharing(template, owners)

    def tile_of(self, tensor):
        p, tile = self.p, text_of(self.tile)
        return p.choice(
            [
                f"local_tile({tensor}, {tile}, (%x, %y, %z))",
                f"local_tile({tensor}[_, _, %z], {tile}, (%x, %y))",
                f"zipped_divide({tensor}, {tile})[(_, _), (%x, %y, %z)]",
                f"flat_divide({tensor}, {tile})[_, _, %x, %y, %z]",
                f"logical_divide({tensor}, {tile})[(_, %x), (_, %y), %z]",
            ]
        )

    def guard(self, sharing):
        if not self.is_ragged:
            return ""
        ids = sharing.part(self.tile_of("make_identity_tensor(%shape)"))
        return f" if {self.p.let(f'in_bounds({ids}, %shape)')}"

    def shared_tile(self, element):
        p = self.p
        order = [self.along, 1 - self.along] if self.unit > 1 else p.permutation(2)
        strides = compact(self.tile, order)
        base = (self.unit - 1).bit_length() + p.randint(0, 2)
        bits = p.randint(1, 3)
        swizzle = f', swizzle = "S<{bits},{base},{bits + p.randint(0, 2)}>"'
        if p.chance(0.4):
            swizzle = ""
            strides[order[1]] += self.unit * p.randint(0, 2)
        layout = f"{text_of(self.tile)}:{text_of(strides)}"
        return p.let(f"alloc_smem_tensor({element.name}, {layout}{swizzle})")

    def load(self, tensor, sharing):
        """This thread's elements, in a fragment. Other threads may stage them."""
        p, tile = self.p, self.tile_of(tensor)
        if p.chance(0.5):
            bits, atom = self.unit * self.source.bits, None
            if self.unit > 1 and p.chance(0.8):
                name = p.choice(["universal"] + ["cp_async", "cp_async_zfill"] * (bits >= 32))
                atom = p.let(f"make_copy_atom({name}, {self.source.name}, {bits})")
            staged, loaders = self.shared_tile(self.source), self.sharing(atom)
            operands = [atom] * bool(atom) + [loaders.part(tile), loaders.part(staged)]
            p.body.append(f"cute.copy({', '.join(operands)}){self.guard(loaders)}")
            p.body += ["cute.cp_async_commit", "cute.cp_async_wait(0)"] * bool(atom)
            p.body.append("cute.sync_threads")
            tile = staged
        part = p.let(sharing.part(tile))
        fragment = p.let(f"make_fragment_like({part})")
        if self.source.computes and p.chance(0.5):
            p.body.append(f"cute.fill({fragment}, 0)")
        p.body.append(f"cute.copy({part}, {fragment}){self.guard(sharing)}")
        return fragment

    def compute(self, operands, owners):
        """From pairs of a fragment and its values, such a pair of the result's type."""
        p = self.p
        while True:
            element = p.choice([e for e in ELEMENTS if e.computes])
            pool = [(f"convert({t}, {element.name})", element.convert(v)) for t, v in operands]
            thread = f"convert(convert(thread_idx(), i32), {element.name})"
            extra = [(thread, element.convert(owners)), ("5", element.convert(owners * 0 + 5))]
            table = FLOAT_OPERATIONS if element.is_float else INTEGER_OPERATIONS
            with np.errstate(all="ignore"):
                for _ in range(p.randint(0, 3)):
                    (a, x), (b, y) = p.choice(pool[-2:]), p.choice(pool + extra)
                    form = p.choice([f for f in table if b != "5" or "and(" not in f])
                    pool.append((f"({form.format(a=a, b=b)})", element.convert(table[form](x, y))))
                values = self.result.convert(pool[-1][1])
            # Which NaN comes of infinities is not specified.
            if all(np.isfinite(v).all() for v in [values, *(v for _, v in pool)]):
                return p.let(f"convert({pool[-1][0]}, {self.result.name})"), values

    def store(self, fragment, tensor, sharing):
        p = self.p
        if p.chance(0.25):
            staged = self.shared_tile(self.result)
            p.body.append(f"cute.copy({fragment}, {sharing.part(staged)}){self.guard(sharing)}")
            p.body.append("cute.sync_threads")
            sharing = self.sharing()
            fragment = sharing.part(staged)
        part = sharing.part(self.tile_of(tensor))
        p.body.append(f"cute.copy({fragment}, {part}){self.guard(sharing)}")


def write(p):
    k = Kernel(p)
    inputs = [k.tensor(k.source, repeats=True) for _ in range(1 if k.is_plain else p.randint(1, 2))]
    out, memory = k.tensor(k.result)
    tiles = p.share(f"ceil_div(get_shape({out}), {text_of([*k.tile, 1])})")
    p.body.append(f"%shape = cute.get_shape({out})")
    is_loop = p.chance(0.4)
    if is_loop:
        p.launch = f"grid({p.randint(1, 4)}) block({prod(k.threads)})"
        p.body.append(f"cute.for %i = block_idx() to size({tiles}) step grid_dim() {{")
    else:
        p.launch = f"grid(size({tiles})) block({prod(k.threads)})"
        p.body.append("%i = cute.block_idx()")
    where = p.let(f"idx2crd(%i, {tiles})")
    p.body += [f"%{name} = cute.let({where}[{mode}])" for mode, name in enumerate("xyz")]

    sharing = k.sharing()
    operands = [(k.load(name, sharing), m.fill(p.rng)[m.offsets]) for name, m in inputs]
    fragment, values = operands[0] if k.is_plain else k.compute(operands, sharing.owners)
    k.store(fragment, out, sharing)
    p.body += ["cute.sync_threads", "}"] * is_loop
    memory.expect(memory.offsets, values)
