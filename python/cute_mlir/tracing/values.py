"""The builder's values and their types, as Python holds them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .trace import Region


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Type:
    """A CuteType of <cute/builder.h>. Types are equal if their texts are."""

    kind: str
    text: str
    is_static: bool
    is_leaf: bool
    is_underscore: bool
    parts: tuple["Type", ...]
    part_names: tuple[str, ...] | None
    integer: int  # of a static leaf or a bool; of a dynamic leaf, its divisor
    width: int  # of a dynamic leaf; else 0
    basis: tuple[int, ...]
    number: float
    string: str | None
    element: str | None  # MLIR's name
    space: int
    alignment: int

    def part(self, name: str) -> "Type":
        return self.parts[(self.part_names or ()).index(name)]

    @property
    def literal(self) -> str:
        """Of a tuple, a layout or their kin: the text in quotes, such as (4,?):(1,4)."""
        return self.text.split('"')[1]

    def __eq__(self, other: object) -> bool:
        return self.text == (other.text if isinstance(other, Type) else other)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


known_types: dict[str, Type] = {}
_MOST_TYPES = 1 << 16


def intern_type(fields: tuple[Any, ...]) -> Type:
    """Takes what Builder.describe gives."""
    known = known_types.get(fields[1])
    if known is None:
        if len(known_types) >= _MOST_TYPES:
            known_types.clear()
        typed: Any = (*fields[:5], tuple(map(intern_type, fields[5])), *fields[6:])
        known = known_types[fields[1]] = Type(*typed)
    return known


class Value:
    """A value of the builder. A static one is only its type, and outlives its trace."""

    __slots__ = ("constant", "number", "region", "terms", "type")

    def __init__(self, type: Type, number: int = 0, region: "Region | None" = None) -> None:
        self.type = type
        self.number = number
        self.region = region  # in which it was made; None if it is static
        self.constant: object = None  # the Numeric, if it is a scalar that was made from a constant
        self.terms: tuple[Any, ...] = ()  # the op that made it and its operands, for a few ops

    def __repr__(self) -> str:
        return f"Value({self.type.text})"

    def __copy__(self) -> "Value":
        return self

    def __deepcopy__(self, memo: object) -> "Value":
        return self
