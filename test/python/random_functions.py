"""Seeded Python functions of integer and float arithmetic, with control flow, tuples and objects.

They keep to where tracing and CPython agree by definition: integers stay far inside 32 bits, and
every float is computed from a Float64.
"""

import linecache
import random

import numpy as np
import pytest
from cute_mlir.cutlass import Float64, Int32, const_expr, cute, range_constexpr

INTEGERS = ["a", "b", "c", "box.n", "box.items[0]", "box.items[1]", "alias.n", "box.inner.n"]
FLOATS = ["x", "y", "box.f"]
CLOSURE = [
    "    def mix(n):",
    "        nonlocal c",
    "        if n % 2: return alias.bump(c)",
    "        c = (c + n) % 1009",
    "        return c",
]


class Box:
    def __init__(self, n, f, inner=None):
        self.n, self.f, self.items, self.inner = n, f, [n, 1], inner

    def bump(self, step):
        self.n = (self.n + step) % 97
        return self.n


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = []
        self.locals = []  # integers that are bound here, beside INTEGERS
        self.count = 0

    def pick(self, *choices):
        """Calls one of the functions."""
        return self.random.choice(choices)()

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def small(self):
        return self.random.randint(-9, 9)

    def one_of(self, words):
        return self.random.choice(words.split())

    # ---- Expressions. An integer is below 10,000 times 2 to the depth.

    def integer(self, depth=2):
        if depth == 0 or self.random.random() < 0.25:
            return self.random.choice([*INTEGERS, *self.locals, "pair[0]", f"({self.small()})"])
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        return self.pick(
            lambda: f"({a} {self.one_of('+ - & | ^ and or')} {b})",
            lambda: f"({a} * {b} % 1009)",
            lambda: f"({a} {self.one_of('// %')} ({b} | 1))",
            lambda: f"({a} {self.one_of('// %')} {self.one_of('2 3 8 -4 -7')})",
            lambda: f"({a} >> ({b} & 3))",
            lambda: f"{self.one_of('min max')}({a}, {b})",
            lambda: f"{self.one_of('abs - ~')}({a})",
            lambda: f"({a} if {self.test(depth - 1)} else {b})",
            lambda: f"{self.one_of('box alias box.inner')}.bump({a})",
            lambda: f"(int({self.real(depth - 1)}) % 1009)",
            lambda: f"(({self.test(depth - 1)}) + {a})",
        )

    def real(self, depth=2):
        """Below 1,000 in size."""
        if depth == 0 or self.random.random() < 0.25:
            return self.random.choice([*FLOATS, "pair[1]"])
        a, b = self.real(depth - 1), self.real(depth - 1)
        unbounded = self.pick(
            lambda: f"{a} {self.one_of('+ - *')} {b}",
            lambda: f"{a} {self.one_of('/ // %')} (abs({b}) + 0.7)",
            lambda: f"{self.small() / 7} {self.one_of('+ - *')} {a}",
            lambda: f"{a} {self.one_of('+ *')} {self.integer(depth - 1)}",
            lambda: f"({a} if {self.test(depth - 1)} else -{b})",
        )
        return f"max(min({unbounded}, 999.5), -999.5)"

    def test(self, depth=2):
        def compare(*operands):
            words = [w for x in operands for w in (self.one_of("< <= > >= == !="), x)]
            return " ".join(words[1:])

        if depth == 0:
            return compare(self.integer(0), self.integer(0))
        return self.pick(
            lambda: compare(self.integer(depth - 1), self.integer(depth - 1)),
            lambda: compare(*(self.integer(depth - 1) for _ in range(3))),
            lambda: compare(self.real(depth - 1), self.real(depth - 1)),
            lambda: f"({self.test(depth - 1)} {self.one_of('and or')} {self.test(depth - 1)})",
            lambda: f"(not {self.integer(depth - 1)} % 3)",
            lambda: f"({self.integer(depth - 1)} % 4 in (1, {self.integer(0)}))",
        )

    # ---- Statements

    def write(self, indent, line):
        self.lines.append("    " * indent + line)

    def block(self, indent, in_loop, may_jump=True):
        bound = len(self.locals)
        for _ in range(self.random.randint(1, 3)):
            self.statement(indent, in_loop)
        if may_jump and self.random.random() < 0.3:
            jumps = [f"return {self.result()}"] + ["break", "continue"] * 2 * in_loop
            self.write(indent, self.random.choice(jumps))
        del self.locals[bound:]

    def statement(self, indent, in_loop):
        if indent < 4 and self.random.random() < 0.9 - 0.2 * indent:
            self.random.choice([self.branch, self.branch, self.loop])(indent, in_loop)
            return
        target = self.random.choice
        line = self.pick(
            lambda: f"{target(INTEGERS)} = {self.integer()} % 1009 - 500",
            lambda: f"{target(INTEGERS)} = {self.small()}",
            lambda: f"{target(INTEGERS)} ^= {self.integer(1)} % 256",
            lambda: f"{target(FLOATS)} = {self.real()}",
            lambda: f"pair = ({self.integer(1)} % 1009, {self.real(1)})",
            lambda: "(a, x), pair = pair, (b, y)",
            lambda: f"box.bump({self.integer(1)})",
            lambda: f"mix({self.integer(1)})",
        )
        self.write(indent, line)

    def branch(self, indent, in_loop):
        """With an `else`, each part binds a new name."""
        heads = [f"if {self.test()}:"] + [f"elif {self.test(1)}:"] * (self.random.random() < 0.3)
        name = self.random.random() < 0.6 and self.fresh()
        if name and self.random.random() < 0.1:
            heads = [f"if const_expr({self.small()} > 0):"]
        for head in heads + ["else:"] * bool(name):
            self.write(indent, head)
            if name:
                self.write(indent + 1, f"{name} = {self.integer(1)} % 1009")
            self.block(indent + 1, in_loop)
        self.locals += [name] * bool(name)

    def loop(self, indent, in_loop):
        name, count = self.fresh(), f"{self.integer(1)} % 5"
        head = self.pick(
            lambda: f"for {name} in range({count}):",
            lambda: f"for {name} in range({self.small() % 4}):",
            lambda: f"for {name} in range({count}, -2, -2):",
            lambda: f"for {name} in range(-1, {count}, {self.integer(0)} % 4 - 1 | 1):",
            lambda: f"for {name} in range_constexpr(2):",
            lambda: f"while {name} < 4 and {self.test(1)}:",
            lambda: f"while {name} < {count}:",
            lambda: "while True:",
        )
        if head.startswith("while"):
            self.write(indent, f"{name} = 0")
        self.write(indent, head)
        if head.startswith("while"):
            self.write(indent + 1, f"{name} += 1")
        if head == "while True:":
            self.write(indent + 1, f"if {name} > {count}: break")
        self.locals.append(name)
        self.block(indent + 1, True, may_jump=self.random.random() < 0.3)
        self.locals.pop()
        if self.random.random() < 0.2:
            self.write(indent, "else:")
            self.block(indent + 1, in_loop)

    def result(self):
        return f"{self.integer(1)}, {self.real(1)}"


def source(seed):
    """Defines `body`, which gives an integer and a float, and may change its box."""
    writer = Writer(seed)
    writer.write(0, "def body(a, b, x, box):")
    writer.write(1, "c, y, pair, alias = 3, x * 0.5, (1, x), box")
    writer.lines += CLOSURE if writer.random.random() < 0.3 else ["    mix = box.inner.bump"]
    writer.block(1, False, may_jump=False)
    writer.write(1, "return a + 3 * b + 5 * c + 7 * pair[0], x + y * 0.3 + pair[1]")
    return "\n".join(writer.lines) + "\n"


def define(seed):
    text, file = source(seed), f"<random function {seed}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    names = {"__name__": "random_function", "const_expr": const_expr}
    names["range_constexpr"] = range_constexpr
    exec(compile(text, file, "exec"), names)
    return names["body"]


def run_all(functions, a, b, x):
    results = []
    for function in functions:
        box = Box(a, x, Box(2, x))
        results.append((*function(a, b, x, box), box.n, box.f, *box.items, box.inner.n))
    return results


@cute.kernel
def kernel(functions, a, b, x, out):
    for i, results in enumerate(run_all(functions, a, b, x)):
        for j, result in enumerate(results):
            out[i, j] = Float64(result)


def compile_all(functions, device):
    """A function like `run_all`: host code, or with a device a kernel."""
    numbers = Int32(0), Int32(0), Float64(0)
    if not device:
        main = cute.jit(lambda a, b, x: run_all(functions, a, b, x))
        return cute.compile(main, *numbers, options="--device cpu --no-cache")
    out = np.zeros((len(functions), 7))
    if device == "cuda":
        out = pytest.importorskip("torch").from_numpy(out).cuda()
    main = cute.jit(lambda *arguments: kernel(functions, *arguments).launch(grid=1, block=1))
    compiled = cute.compile(main, *numbers, out, options="--no-cache")
    return lambda *arguments: compiled(*arguments, out) or list(map(tuple, out.tolist()))


def failures(seeds, device=None, change=lambda function: function):
    """A message for each function whose traced results are not CPython's. All share one compile."""
    functions = [define(seed) for seed in seeds]
    compiled = compile_all([cute.jit(change(function)) for function in functions], device)
    inputs, found = random.Random(seeds[0]), {}
    for _ in range(12):
        arguments = inputs.randint(-20, 20), inputs.randint(-3, 3), inputs.uniform(-9, 9)
        pairs = zip(seeds, compiled(*arguments), run_all(functions, *arguments), strict=True)
        for seed, got, expected in pairs:
            if got != expected:
                found[seed] = f"seed {seed} on {arguments}: {got}, not {expected}\n{source(seed)}"
    return list(found.values())
