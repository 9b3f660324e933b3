"""The operands of the cases, as bits: edge values and random ones, the same on every machine."""

import hashlib
import math

import numpy as np

# The bits of the exponent and of the fraction.
FLOATS = {
    "f4E2M1FN": (2, 1),
    "f8E4M3FN": (4, 3),
    "f8E5M2": (5, 2),
    "f16": (5, 10),
    "bf16": (8, 7),
    "f32": (8, 23),
    "f64": (11, 52),
}
INTEGERS = {f"{sign}i{width}": width for sign in ("", "u") for width in (4, 8, 16, 32, 64)}
WIDTHS = {"i1": 1} | INTEGERS | {name: 1 + sum(fields) for name, fields in FLOATS.items()}

# Where a conversion to some type starts to overflow, to underflow, or to round the other way.
LIMITS = [0.25, 0.5, 2.5, 5, 7.5, 127.5, 255.5, 464, 32767.5, 61440, 65520, 65535.5]
LIMITS += [1 + 2.0**-bits for bits in (3, 4, 8, 11, 24)]
LIMITS += [2.0**power for power in (-150, -134, -25, -17, -10, 31, 32, 63, 64)]
LIMITS += [2.0**128 - 2.0**119, 2.0**128 - 2.0**103]


def noise(label, shape):
    """Unlike NumPy's generators, this stream can never change."""
    data = hashlib.shake_128(label.encode()).digest(8 * math.prod(shape))
    return np.frombuffer(data, np.uint64).reshape(shape)


def float_edges(exponent, fraction):
    """Sixteen values to try in all pairs, and more to try alone."""
    sign, bias = 1 << exponent + fraction, (1 << exponent - 1) - 1
    one, infinity, half = bias << fraction, sign - (1 << fraction), 1 << fraction - 1
    pairs = [0, 1, one, infinity - 1, infinity]
    pairs += [sign | bits for bits in pairs]
    pairs += [2 * half - 1, 2 * half, one + half + 1]
    pairs += [infinity + half, sign + infinity + half + 5, infinity + 1]
    alone = []
    for limit in LIMITS:
        mantissa, power = math.frexp(limit)
        field = power - 1 + bias
        significand = int(math.ldexp(mantissa, fraction + 1 + min(field - 1, 0)))
        bits = (max(field - 1, 0) << fraction) + significand
        if 0 < bits < infinity:
            alone += [bits - 1, bits, bits + 1, sign | bits]
    return pairs, alone


def integer_edges(width):
    top = 1 << width - 1
    pairs = [0, 1, 2, 3, 7, width - 1, top // 2, top - 1, top, top + 1, top // 3]
    pairs += [-1, -2, -3, -7, -top // 2]
    # Halfway between two floats of each precision, and a little to each side.
    ties = [(1 << high) + (1 << high - bits) for high in (11, 14, 30, 62) for bits in (4, 8, 11)]
    ties += [2**24 + 1, 2**30 + 2**6, 2**62 + 2**38, 2**53 + 1, 2**63 + 2**10, 464, 65520]
    return pairs, [n for tie in ties if tie < 2 * top for n in (tie - 1, tie, tie + 1, -tie)]


def random_bits(element, count):
    """Any bits; or numbers of modest size, some so short that their products are often ties."""
    bits, dice = noise(element, (2, 3, count))
    if element not in FLOATS:
        return np.where(
            dice % 2, bits, bits >> (64 - WIDTHS[element] + dice // 2 % WIDTHS[element])
        )
    exponent, fraction = FLOATS[element]
    field = ((1 << exponent - 1) + dice // 4 % 8 - 4) % (1 << exponent)
    modest = bits & ((1 << exponent + fraction) + (1 << fraction) - 1) | field << fraction
    short = modest >> fraction // 2 << fraction // 2
    return np.choose((dice % 4).astype(int), [bits, bits, modest, short])


def operands(element, count):
    """Three rows of at least 512 operands."""
    width = WIDTHS[element]
    pairs, alone = float_edges(*FLOATS[element]) if element in FLOATS else integer_edges(width)
    alone = range(256) if width <= 8 else alone
    pairs, alone = (np.array([n % 2**64 for n in edges], np.uint64) for edges in (pairs, alone))
    rows = random_bits(element, count)
    i, j = np.divmod(np.arange(256), 16)
    rows[:, :256] = pairs[i], pairs[j], pairs[(3 * i + 5 * j + i * j // 4) % 16]
    rows[0, 256 : 256 + len(alone)] = alone
    return rows & (2**width - 1)
