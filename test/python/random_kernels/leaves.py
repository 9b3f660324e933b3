"""Arithmetic on leaves of both signs and widths. Each result must be exact, and a multiple of the
divisor that the compiler claims for it."""

import numpy as np

from .elements import NAMED
from .program import offsets_of

THREADS, RESULTS = 8, 12


def quotient(a, b):
    return (a - np.fmod(a, b)) // b


# Text, meaning, and what the operands must satisfy.
OPERATIONS = [
    ("{} + {}", np.add, lambda a, b: True),
    ("{} - {}", np.subtract, lambda a, b: True),
    ("{} * {}", np.multiply, lambda a, b: True),
    ("{} / {}", quotient, lambda a, b: b != 0),
    ("rem({}, {})", np.fmod, lambda a, b: b != 0),
    ("min({}, {})", np.minimum, lambda a, b: True),
    ("max({}, {})", np.maximum, lambda a, b: True),
    ("ceil_div({}, {})", lambda a, b: -(-a // b), lambda a, b: (a >= 0) & (b > 0)),
    ("and({}, {})", np.bitwise_and, lambda a, b: True),
    ("or({}, {})", np.bitwise_or, lambda a, b: True),
    ("xor({}, {})", np.bitwise_xor, lambda a, b: True),
    ("shl({}, {})", np.left_shift, lambda a, b: (b >= 0) & (b < 16)),
    ("shr({}, {})", np.right_shift, lambda a, b: (b >= 0) & (b < 32)),
    ("abs({0}) + {1}", lambda a, b: abs(a) + b, lambda a, b: True),
    (
        "where(lt({0}, {1}), {0}, {1} * 2)",
        lambda a, b: np.where(a < b, a, b * 2),
        lambda a, b: True,
    ),
]


def write(p):
    def number():
        return (
            p.choice([1, 1, -1]) * p.choice([1, 2, 3, 4, 6, 8, 16]) * p.choice([0, 1, 1, 1, 5, 32])
        )

    pool = [("thread_idx()", np.arange(THREADS))]
    for value in (number() for _ in range(4)):
        pool.append((p.share(p.dynamic_leaf(value)), np.full(THREADS, value)))
    shape = (RESULTS, 2, THREADS)
    strides = (1, RESULTS, 2 * RESULTS)
    out, memory = p.tensor(NAMED["i64"], f"{shape}:{strides}", offsets_of(shape, strides))
    expected = np.zeros(shape, np.int64)
    row = 0
    while row < RESULTS:
        constant = number()
        operands = [p.choice(pool), p.choice([p.choice(pool), (constant, constant)])]
        (a, x), (b, y) = operands if p.chance(0.8) else operands[::-1]
        form, meaning, is_defined = p.choice(OPERATIONS)
        if not np.all(is_defined(x, y)) or abs(meaning(x, y)).max() >= 2**29:
            continue
        name = p.let(form.format(a, b))
        pool.append((name, meaning(x, y)))
        remainder = f"rem(convert({name}, i64), max(known_divisor({name}), 1))"
        for column, text in enumerate([name, remainder]):
            p.body.append(
                f"cute.store({out}, ({row}, {column}, thread_idx()), convert({text}, i64))"
            )
        expected[row, 0] = pool[-1][1]
        row += 1
    p.launch = f"grid(1) block({THREADS})"
    memory.expect(memory.offsets, expected)
