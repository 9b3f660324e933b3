"""What an operator says about itself."""

from typing import Any, NamedTuple

from ..elements import ElementType, element_type
from .schedulers import find_scheduler


class Operand(NamedTuple):
    dtype: ElementType
    major: str | None  # "m", "n" or "k": the mode that must have stride 1
    alignment: int  # in bytes, of its start and its other strides
    packed: bool  # a first kernel copies it into the workspace

    def __str__(self) -> str:
        major = f"{self.major.upper()}-major" if self.major else "any strides"
        return f"{self.dtype}, {major}, aligned to {self.alignment}" + ", packed" * self.packed


class Design(NamedTuple):
    tile: tuple[int, int, int]
    cluster: tuple[int, int] = (1, 1)
    stages: int = 1
    tile_scheduler: str = find_scheduler("static")
    split_k: bool = False
    fast_accumulation: bool = False

    def __str__(self) -> str:
        return (
            "tile {}x{}x{}, cluster {}x{}, ".format(*self.tile, *self.cluster)
            + f"{self.stages} stages, {self.tile_scheduler} scheduler"
            + ", split K" * self.split_k
            + ", fast accumulation" * self.fast_accumulation
        )


class Variant(NamedTuple):
    """A kernel file with its compile-time parameters. None stands for any type."""

    name: str
    path: str
    target_sm: str  # the first that it compiles for
    input_types: tuple[ElementType, ...] | None
    output_types: tuple[ElementType, ...] | None
    design: Design


class Metadata(NamedTuple):
    operator_name: str
    variant_name: str
    path: str
    target_sm: str
    accumulator_type: ElementType
    # Of a GEMM.
    a: Operand | None
    b: Operand | None
    d: Operand | None
    design: Design

    def __str__(self) -> str:
        rows = zip(self._fields[1:], self[1:], strict=True)
        return "\n".join(
            [self.operator_name, *(f"  {name:17}{value}" for name, value in rows if value)]
        )


def _read_design(fields: tuple[Any, ...]) -> Design:
    design = Design(*fields)
    return design._replace(tile_scheduler=find_scheduler(design.tile_scheduler))


def read_metadata(fields: tuple[Any, ...]) -> Metadata:
    name, variant, path, target, accumulator, operands, design = fields
    a, b, d = (Operand(element_type(t), *rest) if t else None for t, *rest in operands)
    target = target.removeprefix("sm_")
    return Metadata(
        name, variant, path, target, element_type(accumulator), a, b, d, _read_design(design)
    )


def read_variant(fields: tuple[Any, ...]) -> Variant:
    name, path, target, *types, design = fields
    inputs, outputs = (None if t is None else tuple(map(element_type, t.split())) for t in types)
    return Variant(name, path, target.removeprefix("sm_"), inputs, outputs, _read_design(design))
