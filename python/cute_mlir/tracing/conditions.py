"""A run-time condition for code that is not rewritten, such as this package's own."""

from collections.abc import Iterator
from contextlib import contextmanager

from .operations import number_of
from .trace import current


@contextmanager
def only_if(condition: object) -> Iterator[None]:
    """Puts the body's ops in a branch. Nothing is joined, so the body must only have effects."""
    trace = current()
    trace.call(trace.builder.begin_if, number_of(trace, condition))
    region = trace.open_region(f"the branch of line {trace.line()}")
    yield
    trace.require_innermost(region)
    trace.close_region()
    trace.builder.enter_branch(False)
    trace.call(trace.builder.end_if, (), (), ())
