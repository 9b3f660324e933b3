"""The description of a GEMM."""

import numbers
import os
import sys
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .. import _native
from ..elements import ElementType, element_type


class Epilogue(NamedTuple):
    """An activation of your own: the name of a cute.func, and the text or the file that has it."""

    name: str
    source: str | os.PathLike[str]

    def text(self) -> str:
        if isinstance(self.source, str) and "{" in self.source:
            return self.source
        path = str(Path(self.source).absolute()).replace("\\", "\\\\").replace('"', '\\"')
        return f'cute.import "{path}"'


@dataclass(frozen=True, eq=False)
class GemmArguments:
    """d = activation(alpha * scale_a * scale_b * (a @ b) + beta * c + bias [, aux])

    The shapes are (L,M,K), (L,K,N) and (L,M,N), where L is optional. The other tensors are
    broadcast to d's shape. `beta` is 1 by default if there is a `c`.
    """

    a: Any
    b: Any
    d: Any
    accumulator_type: Any = None
    _: KW_ONLY
    alpha: float = 1.0
    beta: float | None = None
    c: Any = None
    bias: Any = None
    scale_a: Any = None
    scale_b: Any = None
    aux: Any = None
    activation: str | Epilogue | None = None
    fast_accumulation: bool = False
    # As the extension takes them.
    values: tuple[object, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        alpha, scales = float(self.alpha), []
        for scale in self.scale_a, self.scale_b:
            is_number = scale is not None and isinstance(scale, numbers.Real)
            alpha *= float(scale) if is_number else 1
            scales.append(None if is_number else scale)
        beta = float(self.c is not None if self.beta is None else self.beta)
        own = self.activation if isinstance(self.activation, Epilogue) else None
        activation = (own.name, own.text()) if own else (self.activation, None)
        given = self.accumulator_type
        accumulator = None if given is None else element_type(given).mlir_type
        values = (
            *(self.a, self.b, self.d, alpha, beta, self.c, self.bias, *scales, self.aux),
            *(*activation, accumulator, bool(self.fast_accumulation)),
        )
        _native.check_gemm(values)
        object.__setattr__(self, "values", values)


def new_output(a: Any, b: Any, dtype: Any) -> Any:
    """An array for a @ b, of a's kind. FP8 gives bf16 by default, and integers of 8 bits i32."""
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    is_torch = torch and isinstance(a, torch.Tensor)
    if not is_torch and not (numpy and isinstance(a, numpy.ndarray)):
        raise ValueError(f"cannot make an array like 'a', a {type(a).__name__}; give one as 'out'")
    for name, x in ("a", a), ("b", b):
        if len(getattr(x, "shape", ())) not in (2, 3):
            raise ValueError(f"'{name}' must be a tensor of 2 or 3 modes")
    batches = [x.shape[0] for x in (a, b) if len(x.shape) == 3]
    batch = [next((count for count in batches if count != 1), 1)] if batches else []
    shape = (*batch, a.shape[-2], b.shape[-1])
    name = _output_type(element_type(a.dtype)) if dtype is None else element_type(dtype).common_name
    if is_torch:
        return a.new_empty(shape, dtype=getattr(torch, name))
    return sys.modules["numpy"].empty(shape, name)


def _output_type(inputs: ElementType) -> str:
    if inputs.width > 8:
        return inputs.common_name
    return "bfloat16" if "float" in inputs.common_name else "int32"
