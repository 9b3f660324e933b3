"""Arithmetic on leaves of both signs and widths, also round loops and out of branches. Each result
must be exact, and a multiple of the divisor that the compiler claims for it."""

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


class Undefined(Exception):
    """The operands break a precondition, or come near an overflow."""


def number(p):
    return p.choice([1, 1, -1]) * p.choice([1, 2, 3, 4, 6, 8, 16]) * p.choice([0, 1, 1, 1, 5, 32])


def operand(p, pool):
    constant = number(p)
    return p.choice([p.choice(pool), (constant, np.full(THREADS, constant))])


def apply(operation, x, y):
    _, meaning, is_defined = operation
    if not np.all(is_defined(x, y)) or abs(meaning(x, y)).max() >= 2**29:
        raise Undefined
    return meaning(x, y)


def arithmetic(p, pool):
    operands = [p.choice(pool), operand(p, pool)]
    (a, x), (b, y) = operands if p.chance(0.8) else operands[::-1]
    operation = p.choice(OPERATIONS)
    return f"cute.let({operation[0].format(a, b)})", apply(operation, x, y)


def branch(p, pool):
    (a, x), (b, y), (c, z), (d, w) = p.choice(pool), *(operand(p, pool) for _ in range(3))
    text = f"cute.if lt({a}, {b}) {{ cute.yield {c} }} else {{ cute.yield {d} }}"
    return text, np.where(x < y, z, w)


def loop(p, pool):
    """It carries two leaves, and each round passes one to the other's place."""
    (a, x), (b, y), (c, z) = (operand(p, pool) for _ in range(3))
    start, step, rounds = number(p), p.choice([1, 2, 3, 8]), np.arange(THREADS) // 2
    operation, uses_counter = p.choice(OPERATIONS), p.chance(0.5)
    for done in range(rounds.max()):
        after = apply(operation, y, z * 0 + start + done * step if uses_counter else z)
        x, y = np.where(done < rounds, after, x), np.where(done < rounds, x, y)
    return (
        f"cute.for %i = {start} to {start} + thread_idx() / 2 * {step} step {step} "
        f"carry(%pair = ({a}, {b})) {{ cute.yield "
        f"({operation[0].format('%pair[1]', '%i' if uses_counter else c)}, %pair[0]) }}"
    ), x


def write(p):
    pool = [("thread_idx()", np.arange(THREADS))]
    for value in (number(p) for _ in range(4)):
        pool.append((p.share(p.dynamic_leaf(value)), np.full(THREADS, value)))
    shape = (RESULTS, 2, THREADS)
    strides = (1, RESULTS, 2 * RESULTS)
    out, memory = p.tensor(NAMED["i64"], f"{shape}:{strides}", offsets_of(shape, strides))
    expected = np.zeros(shape, np.int64)
    row = 0
    while row < RESULTS:
        make = p.choice([arithmetic] * 4 + [branch, loop])
        try:
            text, expected[row, 0] = make(p, pool)
        except Undefined:
            continue
        p.body.append(f"%r{row} = {text}")
        name = f"%r{row}[0]" if make is loop else f"%r{row}"
        pool.append((name, expected[row, 0]))
        remainder = f"rem(convert({name}, i64), max(known_divisor({name}), 1))"
        for column, value in enumerate([f"convert({name}, i64)", remainder]):
            p.body.append(f"cute.store({out}, ({row}, {column}, thread_idx()), {value})")
        row += 1
    p.launch = f"grid(1) block({THREADS})"
    memory.expect(memory.offsets, expected)
