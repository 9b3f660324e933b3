"""Which results must have a GPU's very bits, and how near the others must be.

docs/simulator.md lists the same differences.
"""

import re

import numpy as np

from .cases import cases

LIBDEVICE = re.compile(r"(exp|exp2|expm1|log|log2|log1p|pow|sin|cos|tan|atan2|tanh|erf)\(")
LIBDEVICE_ULP = 4
# The errors that the reference of the ops allows, as (relative, absolute). Those of exp and pow
# grow with the logarithm of the result.
FAST_ERRORS = {"exp": (2**-16, 0), "pow": (2**-14, 0), "tanh": (2**-11, 0)}
FAST_ERRORS |= dict.fromkeys(("log", "log2", "sin", "cos", "erf"), (2**-21, 2**-19))


def numbers(bits, element):
    """Of floats of at least 16 bits."""
    if element == "bf16":
        return numbers(bits << 16, "f32")
    size = int(element[1:]) // 8
    with np.errstate(invalid="ignore"):
        return bits.astype(f"u{size}").view(f"f{size}").astype(np.float64)


def is_near_enough(case, element, x, got, want):
    ours, theirs = numbers(got, element), numbers(want, element)
    steps = np.maximum(got, want) - np.minimum(got, want)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if "fast" in case.name:
        function = case.name.partition("(")[0]
        relative, absolute = FAST_ERRORS.get(function, (2**-21, 0))
        with np.errstate(invalid="ignore"):
            near = (steps <= 1) | (abs(ours - theirs) <= relative * abs(ours) + absolute)
        if function in ("sin", "cos"):
            near |= abs(numbers(x[0], element)) > 2 * np.pi
        # What is nearly too large may overflow on one side alone.
        barely = ~np.isnan(ours) & ~np.isnan(theirs) & (steps <= relative * 2**23)
        return finite & near | barely & (function in ("exp", "pow") and element == "f32")
    if LIBDEVICE.match(case.name):
        any_nan = np.isnan(ours) & np.isnan(theirs) & (element == "f64")
        return any_nan | finite & (steps <= (1 if "16" in element else LIBDEVICE_ULP))
    # Which of two f64 NaNs wins depends on the order in which ptxas leaves the operands. Of the
    # cases, only these have shown it.
    a, b, c = numbers(x, element)
    if element != "f64" or case.name not in ("%a * %b + %c", "contracted"):
        return False
    with np.errstate(all="ignore"):
        two_nans = np.isnan(a * b) & np.isnan(c) | np.isnan(a * c) & np.isnan(b)
    return two_nans & np.isnan(ours) & np.isnan(theirs)


def differences(element, x, got, want):
    """A few of each case, as text. `got` and `want` hold bits by case, for the operands `x`."""
    found = []
    for case in cases(element):
        if case.name not in got:
            continue
        ours, theirs = got[case.name], want[case.name]
        wrong = ours != theirs
        if wrong.any() and case.result == element and element in ("f16", "bf16", "f32", "f64"):
            wrong &= ~np.asarray(is_near_enough(case, element, x, ours, theirs))
        found += [
            f"{case.name} of {element} {' '.join(f'{n:x}' for n in x[:, i])}: "
            f"{ours[i]:x}, not {theirs[i]:x}"
            for i in np.flatnonzero(wrong)[:2]
        ]
    return "\n".join(found)
