"""Threads pass data to each other through global memory, across every kind of barrier. They come
back to a few addresses, so code that kept a value in a register gives a stale one."""

import numpy as np

from .elements import NAMED
from .program import offsets_of, text_of

OPERATIONS = {"{} + {}": np.add, "{} - {}": np.subtract, "xor({}, {})": np.bitwise_xor}


class Team:
    """The threads that exchange data: a block, or a cluster."""

    def __init__(self, p):
        self.p = p
        self.blocks = p.choice([1, 1, 1, 2, 4])
        self.threads = p.choice([32, 32, 64, 96, 128])
        self.size, self.count = self.blocks * self.threads, p.randint(1, 3)
        p.launch = f"grid({self.blocks * self.count}) block({self.threads})"
        p.launch += f" cluster({self.blocks})" * (self.blocks > 1)
        p.body.append(f"%team = cute.let(block_idx() / {self.blocks})")
        rank = f"rem(block_idx(), {self.blocks})"
        p.body.append(f"%me = cute.let({rank} * {self.threads} + thread_idx())")
        p.body += ["%mbarrier = cute.alloc_smem_array(i64, 1)"]
        p.body += [
            f"cute.if eq(thread_idx(), 0) {{ cute.mbarrier_init(%mbarrier, {self.threads}) }}"
        ]
        p.body += ["cute.sync_threads"]

    def barrier(self):
        if self.blocks > 1:
            return self.p.choice(["cute.cluster_sync", "cute.cluster_arrive cute.cluster_wait"])
        # Two phases of the mbarrier leave its parity as it was.
        phases = [
            f"cute.mbarrier_arrive(%mbarrier) cute.mbarrier_wait(%mbarrier, {i})" for i in "01"
        ]
        return self.p.choice(
            ["cute.sync_threads", "gpu.barrier", f"cute.barrier_sync(1, {self.threads})"]
            + [" ".join(phases)]
            + ["cute.sync_warp"] * (self.threads == 32)
        )

    def places(self):
        """A place for each thread, as text and as numbers: its own, or one for all."""
        p, me = self.p, np.arange(self.size)
        number, mask = p.randrange(self.size), p.randrange(32)
        text, places = p.choice(
            [
                ("%me", me),
                (f"xor(%me, {mask})", me ^ mask),
                (f"rem(%me * 5 + {number}, {self.size})", (me * 5 + number) % self.size),
                (str(number), me * 0 + number),
            ]
        )
        return p.let(text), places


class Exchange:
    def __init__(self, p):
        self.p, self.team = p, Team(p)
        self.element = NAMED[p.choice(["i8", "i16", "i32", "i32", "i64"])]
        self.tensors = [self.tensor() for _ in range(p.randint(1, 3))]
        self.places = [self.team.places() for _ in range(p.randint(2, 3))]
        self.sums = np.ones((self.team.size, self.team.count), self.element.dtype)
        p.body += [f"%sum = cute.make_fragment(1, {self.element.name})", "cute.fill(%sum, 1)"]

    def tensor(self):
        p, shape = self.p, (self.team.size, self.team.count)
        strides = p.strides(shape, p.permutation(2))
        layout = f"{text_of(shape)}:{text_of([p.leaf(stride) for stride in strides])}"
        name, memory = p.tensor(self.element, layout, offsets_of(shape, strides))
        return p.let(f"{name}[_, %team]"), memory, memory.fill(p.rng)[memory.offsets]

    # Each of these writes a statement, and returns what it does.

    def read(self):
        p = self.p
        (name, _, values), (place, places) = p.choice(self.tensors), p.choice(self.places)
        form = p.choice(list(OPERATIONS))
        p.body.append(f"cute.store(%sum, 0, {form.format('%sum[0] * 3', f'{name}[{place}]')})")
        return lambda: OPERATIONS[form](self.sums * 3, values[places], out=self.sums)

    def write(self, tensor):
        p, me = self.p, np.arange(self.team.size)
        (name, _, values), (place, places) = tensor, p.choice(self.places)
        number = p.randrange(self.team.size)
        conditions = [(f"eq(%me, {number})", me == number)]
        if places[0] != places[1]:
            conditions += [("true", me >= 0), (f"le(%me, {number})", me <= number)]
        condition, writes = p.choice(conditions)
        p.body.append(f"cute.if {condition} {{ cute.store({name}, {place}, %sum[0]) }}")
        return lambda: values.__setitem__(places[writes], self.sums[writes])

    def phase(self):
        p = self.p
        steps = [self.read() for _ in range(p.randint(1, 3))]
        p.body.append(self.team.barrier())
        steps += [self.write(t) for t in p.sample(self.tensors, p.randint(1, len(self.tensors)))]
        p.body.append(self.team.barrier())
        return steps


def write(p):
    e = Exchange(p)
    for _ in range(p.randint(1, 3)):
        rounds = p.choice([1, 1, 2, 3])
        p.body += [f"cute.for %round = 0 to {p.share(p.leaf(rounds))} {{"] * (rounds > 1)
        steps = e.phase()
        p.body += ["}"] * (rounds > 1)
        for step in steps * rounds:
            step()
    for _ in range(3):
        e.read()()
    name, sums, _ = e.tensor()
    p.body.append(f"cute.store({name}, %me, %sum[0])")
    sums.expect(sums.offsets, e.sums)
    for _, memory, values in e.tensors:
        memory.expect(memory.offsets, values)
