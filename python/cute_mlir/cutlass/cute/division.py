"""Fast division, through the kernel library."""

from typing import Any

from ...paths import LIBRARY
from ...tracing import Wrapper, apply
from ...tracing.library import Library
from .._support import api

_LIBRARY = Library(f"{LIBRARY}/lib/division.mlir")


class FastDivmodDivisor(Wrapper):
    """A positive divisor for `divmod`, `//` and `%` of numbers from 0 to 2^31 - 1."""

    def __init__(self, divisor: Any, *, loc: object = None, ip: object = None) -> None:
        super().__init__(_LIBRARY.make_divisor(divisor).value)

    @property
    def divisor(self) -> Any:
        return apply("at", self, "divisor")

    def __rdivmod__(self, number: Any) -> Any:
        return _LIBRARY.divmod(number, self)

    def __rfloordiv__(self, number: Any) -> Any:
        return self.__rdivmod__(number)[0]

    def __rmod__(self, number: Any) -> Any:
        return self.__rdivmod__(number)[1]


@api
def fast_divmod_create_divisor(divisor: Any) -> FastDivmodDivisor:
    return FastDivmodDivisor(divisor)
