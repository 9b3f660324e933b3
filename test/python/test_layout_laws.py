"""Random layout ops with random leaves made dynamic, compiled and run.

Each result must obey the op's law, as plain Python evaluates it, or the run must stop with the
op's own message. test/unit/laws.c checks far more cases, without the compiler.
"""

import ast
import math
import os
import random
import subprocess

import pytest
from harness import BIN

CASES = 200 if os.environ.get("CUTE_LONG") == "1" else 16
BATCH = 8


def leaves(t):
    return [t] if isinstance(t, int) else [leaf for mode in t for leaf in leaves(mode)]


def values(layout):
    """The offsets of a layout, in the order of its indices."""
    offsets = [0]
    for extent, stride in zip(*map(leaves, layout), strict=True):
        offsets = [offset + i * stride for i in range(extent) for offset in offsets]
    return offsets


def parse(text):
    return tuple(ast.literal_eval(part.replace(")", ",)")) for part in text.split(":"))


def random_layout(rng, most):
    """Injective: compact in some order, with a few gaps."""
    shape = [rng.choice([1, 2, 2, 3, 4, 4, 8]) for _ in range(rng.randint(1, most))]
    stride, span = [0] * len(shape), 1
    for mode in rng.sample(range(len(shape)), len(shape)):
        stride[mode] = span * rng.choice([1, 1, 1, 2])
        span = stride[mode] * shape[mode]
    return shape, stride


def is_composition(a, b, r):
    a, b, r = values(a), values(b), values(r)
    return len(r) == len(b) and all(i >= len(a) or a[i] == got for i, got in zip(b, r, strict=True))


def is_divide(a, b, r):
    tile = (r[0][0], r[1][0])
    return is_composition(a, b, tile) and set(values(a)) <= set(values(r))


def is_product(a, b, r):
    count = len(values(a)) * len(values(b))
    return values(r)[: len(values(a))] == values(a) and len(set(values(r))) == count


def is_complement(a, b, r):
    both = values(((a[0], r[0]), (a[1], r[1])))
    return sorted(both) == list(range(len(both))) and len(both) >= math.prod(b[0])


def is_right_inverse(a, _, r):
    return [values(a)[i] for i in values(r)] == list(range(len(values(r))))


def is_left_inverse(a, _, r):
    return [values(r)[offset] for offset in values(a)] == list(range(len(values(a))))


# The call, its law, and which of a's shape, a's stride, b's shape and b's stride may be dynamic.
OPS = {
    "coalesce": ("coalesce({a})", lambda a, _, r: values(a) == values(r), "1100"),
    "composition": ("composition({a}, {b})", is_composition, "1111"),
    "divide": ("logical_divide({a}, {b})", is_divide, "1110"),
    "product": ("logical_product({a}, {b})", is_product, "0011"),
    "complement": ("complement({a}, {b})", is_complement, "1011"),
    "right_inverse": ("right_inverse({a})", is_right_inverse, "1100"),
    "left_inverse": ("left_inverse({a})", is_left_inverse, "1000"),
}


def draw(rng, name):
    """A call that has dynamic leaves and compiles, and its operands."""
    call, _, may_be_dynamic = OPS[name]
    while True:
        a, b = random_layout(rng, 3), random_layout(rng, 2)
        marked = [
            [(n, rng.choice(["", "", "narrow", "wide"]) if allowed == "1" else "") for n in part]
            for part, allowed in zip([*a, *b], may_be_dynamic, strict=True)
        ]

        def spell(leaf, marked=marked):
            parts = ["(" + ",".join(leaf(*item) for item in part) + ",)" for part in marked]
            return call.format(a=":".join(parts[:2]), b=":".join(parts[2:]))

        types = spell(lambda n, width: "?" if width else str(n))
        if name == "complement":  # the calculator takes a shape there
            types = types.rpartition(":")[0] + ")"
        typed = subprocess.run([BIN / "cute-layout", types], capture_output=True, check=False)
        if "?" in types and typed.returncode == 0:
            return spell(lambda n, width: f"%{width} + {n}" if width else str(n)), a, b


def run_calls(calls, source):
    """The results up to the first failure, and its message."""
    body = "".join(f"  cute.print({call})\n" for call in calls)
    source.write_text(f"cute.func @main(%narrow: i32, %wide: i64) {{\n{body}}}\n")
    command = [BIN / "cute-run", source, "--device", "cpu", "--arg", "0", "--arg", "0"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    printed = result.stdout.splitlines()
    assert result.returncode == (len(printed) < len(calls)), result.stderr
    return printed, result.stderr


@pytest.mark.parametrize("name", OPS)
def test_compiled_results_obey_the_law(name, tmp_path):
    rng = random.Random(name)
    pending, refused = [draw(rng, name) for _ in range(CASES)], 0
    while pending:
        batch = pending[:BATCH]
        printed, message = run_calls([call for call, _, _ in batch], tmp_path / "laws.mlir")
        for (call, a, b), text in zip(batch, printed, strict=False):
            assert OPS[name][1](a, b, parse(text)), f"{call} gives {text}"
        failed = len(printed) < len(batch)
        if failed:
            assert "cannot " in message
            assert f"laws.mlir:{len(printed) + 2}:" in message
        refused += failed
        pending = pending[len(printed) + failed :]
    assert refused <= CASES // 2
