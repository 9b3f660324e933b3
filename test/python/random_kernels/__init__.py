"""Random kernels, each with the memory that NumPy says it must leave. A seed names one.

python -m random_kernels 17          # from test/python/: prints kernel 17, and runs it
python -m random_kernels 0 10000     # runs a range, and prints those that fail

With --builder, each is built through <cute/builder.h>.
"""

from . import exchanges, fragments, leaves, mmas, tiles, tmas, views
from .program import Program

FAMILIES = [tiles, views, exchanges, fragments, mmas, tmas, leaves, tiles, views, tiles]


def generate(seed):
    program = Program(seed)
    FAMILIES[seed % len(FAMILIES)].write(program)
    return program


def failure(seed, through_builder=False):
    """What is wrong with a kernel's result, or None."""
    try:
        generate(seed).check(through_builder)
    except Exception as error:
        return f"kernel {seed}: {type(error).__name__}: {error}"
    return None
