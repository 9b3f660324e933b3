"""Assertions in traced code."""

from typing import Any

from ...tracing import apply
from ...tracing.numeric import Boolean
from .._support import api


@api
def assert_(cond: Any, msg: str | None = None) -> None:
    """A kernel on a GPU checks it only under `--enable-assertions` or `--check`."""
    apply("assert", Boolean(cond), *(("{}", msg) if msg else ()))
