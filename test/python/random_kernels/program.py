"""A kernel under construction: its text, its arguments, and its memory before and after."""

import random
from dataclasses import dataclass

import numpy as np
from harness import DEVICE

from .elements import Element
from .front_end import built

GUARD = 256


def text_of(tree):
    if not isinstance(tree, list | tuple):
        return str(tree)
    return f"({', '.join(map(text_of, tree))}{',' * (len(tree) == 1)})"


def offsets_of(shape, strides):
    """The value of a flat layout at each coordinate."""
    return np.tensordot(strides, np.indices(shape), 1)


@dataclass
class Memory:
    """The elements of a tensor, which lie at `offsets` from the start of its bytes."""

    element: Element
    offsets: np.ndarray
    alignment: int
    before: np.ndarray
    after: np.ndarray

    def store(self, target, offsets, values):
        bits = self.element.encode(values).ravel()
        offsets = offsets.ravel()
        if self.element.bits > 4:
            target.view(bits.dtype)[offsets] = bits
            return
        for half, keep in enumerate([0xF0, 0x0F]):
            places = offsets[offsets % 2 == half] // 2
            target[places] = target[places] & keep | bits[offsets % 2 == half] << 4 * half

    def fill(self, rng):
        """Gives it random contents, and returns them by offset."""
        contents = self.element.random(rng, self.offsets.max() + 1)
        for target in self.before, self.after:
            self.store(target, np.arange(contents.size), contents)
        return contents

    def put(self, values):
        """Gives its elements these values."""
        for target in self.before, self.after:
            self.store(target, self.offsets, values)

    def expect(self, offsets, values):
        self.store(self.after, offsets, values)


class Program(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.rng = np.random.default_rng(seed)
        self.dynamic = self.choice([0, 0.3, 0.6, 1])
        self.checked = self.chance(0.5 if DEVICE == "cpu" else 0.2)
        self.parameters, self.arguments = [], []
        self.host, self.body, self.passed = [], [], []
        self.imports, self.restricted = [], set()
        self.restricts = self.choice([0, 0.5, 1])
        self.launch = None

    def chance(self, probability):
        return self.random() < probability

    def divisor(self, number):
        return self.choice([d for d in range(1, min(abs(number), 512) + 1) if number % d == 0])

    def permutation(self, count):
        return self.sample(range(count), count)

    def let(self, expression):
        self.body.append(f"%v{len(self.body)} = cute.let({expression})")
        return f"%v{len(self.body) - 1}"

    def share(self, expression):
        """Computes a value on the host, and passes it to the kernel."""
        self.passed.append(f"%h{len(self.passed)}")
        self.host.append(f"{self.passed[-1]} = cute.let({expression})")
        return self.passed[-1]

    def parameter(self, argument, suffix=""):
        self.parameters.append(f"%p{len(self.arguments)}{suffix}")
        self.arguments.append(argument)
        return f"%p{len(self.arguments) - 1}"

    def dynamic_leaf(self, number, known=1, width=None):
        """For host code. It is known to be a multiple of `known`, and perhaps of more."""
        name = self.parameter(number, f": i{width or self.choice([32, 32, 64])}")
        more = self.divisor(number // known or 16) if self.chance(0.6) else 1
        return f"assume_divisible({name}, {known * more})"

    def leaf(self, number, known=1):
        return self.dynamic_leaf(number, known) if self.chance(self.dynamic) else str(number)

    def strides(self, shape, order, unit=1, repeats=False):
        """Of modes in `order` that do not overlap, with gaps and reversals. With a `unit`, the
        first is 1 and the others are its multiples. With `repeats`, some may be 0."""
        strides, step = [0] * len(shape), 1 if unit > 1 or self.chance(0.85) else self.randint(2, 3)
        for mode in order:
            is_fixed = unit > 1 and mode == order[0]
            if not is_fixed and repeats and self.chance(0.08):
                continue
            strides[mode] = -step if not is_fixed and self.chance(0.08) else step
            step = step * shape[mode] + unit * self.choice([0, 0, 0, 1, 2, 4, 8, 16])
        return strides

    def tensor(self, element, layout, offsets, unit=1, is_passed=True):
        """A tensor over memory of its own, aligned to at least `unit` elements."""
        start = int(-offsets.min()) + unit * self.choice([0, 0, 0, 1, 2, 4])
        start += -start % unit
        alignment = max(self.choice([1, 4, 16, 16, 16, 128]), unit * element.bits // 8)
        size = -(-(start + int(offsets.max()) + 1) * element.bits // 8)
        before = self.rng.integers(0, 256, size, np.uint8)
        memory = Memory(element, offsets + start, alignment, before, before.copy())
        pointer = f"recast(get_iterator({self.parameter(memory)}), {element.name}) + {start}"
        tensor = f"make_tensor({pointer}, {layout})"
        if is_passed:
            tensor = self.share(tensor)
            if self.chance(self.restricts):
                self.restricted.add(tensor)
        return tensor, memory

    def __str__(self):
        passed, indent = ", ".join(self.passed), "\n  "
        taken = ", ".join("restrict " * (name in self.restricted) + name for name in self.passed)
        imports = "".join(f'cute.import "{file}"\n' for file in self.imports)
        numbers = {i: a for i, a in enumerate(self.arguments) if isinstance(a, int)}
        return (
            f"// {' '.join(f'p{i}={number}' for i, number in numbers.items())}\n"
            f"{imports}cute.kernel @kernel({taken}) {{\n  {indent.join(self.body)}\n}}\n"
            f"cute.func @main({', '.join(self.parameters)}) {{\n  {indent.join(self.host)}\n"
            f"  cute.launch @kernel({passed}) {self.launch}\n}}\n"
        )

    def check(self, through_builder=False):
        """Runs it, and compares all of its memory and what lies around that."""
        import cute_mlir as cute

        places, end = {}, 0
        for index, memory in enumerate(self.arguments):
            if isinstance(memory, Memory):
                start = end + GUARD + -end % GUARD + memory.alignment  # and no better aligned
                end = start + memory.before.size
                places[index] = slice(start, end)
        storage = np.full(end + 2 * GUARD, 0xA5, np.uint8)
        heap = storage[-storage.ctypes.data % GUARD :][: end + GUARD]
        expected = heap.copy()
        for index, place in places.items():
            heap[place], expected[place] = self.arguments[index].before, self.arguments[index].after
        if DEVICE != "cpu":
            import torch

            heap = torch.from_numpy(heap).to(DEVICE)

        arguments = [
            cute.from_dlpack(heap[places[index]], a.alignment) if index in places else a
            for index, a in enumerate(self.arguments)
        ]
        options = ["--no-cache"] + ["--check"] * self.checked
        source = str(self)
        if through_builder:
            source = built(source, [getattr(a, "mlir_type", None) for a in arguments])
        cute.compile(source, *arguments, options=options)(*arguments)
        wrong = np.flatnonzero((heap if DEVICE == "cpu" else heap.cpu().numpy()) != expected)
        assert not wrong.size, f"{wrong.size} bytes are wrong, from {wrong[0]}, among {places}"
