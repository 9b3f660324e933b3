"""The description of a GEMM."""

import numbers
import operator
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from .. import _native, devices
from ..elements import Scalar
from .epilogue import Epilogue
from .int4 import Int4Weights
from .outputs import element_type_of, type_of

_WORKSPACE = 14  # its place among the values


@dataclass(frozen=True, eq=False)
class GemmArguments:
    """d = activation(alpha * scale_a * scale_b * (a @ b) + beta * c + bias [, aux])

    The shapes are (L,M,K), (L,K,N) and (L,M,N), where L is optional. The other tensors are
    broadcast to d's shape, and may be numbers. `beta` is 1 by default if there is a `c`. `b` may
    be what `pack_int4` returns.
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
    activation: str | Epilogue | Callable[..., Any] | None = None
    fast_accumulation: bool = False
    tf32: bool = False
    scale_block: int | None = None
    # As the extension takes them.
    values: tuple[object, ...] = field(init=False, repr=False)
    # Tensors that were made here, on torch's current stream, to hold numbers.
    _made: tuple[Any, ...] = field(default=(), init=False, repr=False)

    def __post_init__(self) -> None:
        alpha, scales = read_number("alpha", self.alpha), []
        for scale in self.scale_a, self.scale_b:
            is_number = scale is not None and _is_number(scale)
            alpha *= read_number("scale", scale) if is_number else 1
            scales.append(None if is_number else scale)
        beta = read_number("beta", self.c is not None if self.beta is None else self.beta)
        c = None if self.c is None else self._tensor("c", self.c)
        bias = None if self.bias is None else self._tensor("bias", self.bias)
        aux = None if self.aux is None else self._tensor("aux", self.aux)
        given = self.accumulator_type
        accumulator = None if given is None else type_of("accumulator_type", given).mlir_type
        b = self.b.data if isinstance(self.b, Int4Weights) else self.b
        values = (
            *(self.a, b, self.d, alpha, beta, c, bias, *scales, aux),
            *(*self._hook(accumulator), accumulator, bool(self.fast_accumulation)),
            *self._after_workspace(),
        )
        _native.check_problem(values)
        object.__setattr__(self, "values", values)

    def _hook(self, accumulator: str | None) -> tuple[str | None, str | None]:
        """The activation's name and its source."""
        given = self.activation
        if given is None or isinstance(given, str):
            return given, None
        if isinstance(given, Epilogue):
            return given.name, given.text()
        if not callable(given):
            raise ValueError(
                f"'activation' must be a name, an Epilogue or a Python function, not {given!r}"
            )
        from . import python_hooks  # which loads the whole tracer

        inputs = element_type_of("a", self.a).mlir_type
        is_wide = "i" in inputs or "f64" in (inputs, accumulator)
        return python_hooks.activation(given, is_wide, self.aux is not None)

    def _ends(self) -> Any:
        return None

    def _after_workspace(self) -> tuple[object, ...]:
        """A place for the workspace and the values that follow it, if any of them is needed."""
        ends, is_int4 = self._ends(), isinstance(self.b, Int4Weights)
        if not (self.tf32 or is_int4) and ends is None and self.scale_block is None:
            return ()
        block = None if self.scale_block is None else operator.index(self.scale_block)
        return (None, bool(self.tf32), ends, *(self._int4_format() if is_int4 else (0, 0)), block)

    def _int4_format(self) -> tuple[int, int]:
        """The packed data is padded, so only here is the weights' own shape known."""
        for mode, name, extent in zip("KN", "ad", self.b.shape, strict=True):
            own: Any = getattr(getattr(self, name), "shape", ())
            if len(own) and own[-1] != extent:
                raise ValueError(f"{mode} is {own[-1]} in '{name}', but {extent} in the weights")
        return int(self.b.group), int(self.b.version)

    def _with_workspace(self, workspace: object) -> tuple[object, ...]:
        return (*self.values[:_WORKSPACE], workspace, *self.values[_WORKSPACE + 1 :])

    def _tensor(self, name: str, value: Any) -> Any:
        if not _is_number(value):
            return value
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if torch and isinstance(self.d, torch.Tensor):
            made = self.d.new_full((), read_number(name, value), dtype=torch.float64)
            if made.is_cuda:
                object.__setattr__(self, "_made", (*self._made, made))
            return made
        if numpy and isinstance(self.d, numpy.ndarray):
            return numpy.array(read_number(name, value))
        raise ValueError(f"'{name}' must be a tensor, unless 'd' is NumPy's or torch's")

    def _lend_to(self, handle: int) -> None:
        """Makes a stream wait for the tensors that were made here, and keeps them for its work."""
        cuda = devices.torch_cuda()
        for made in self._made:
            gpu = made.device
            stream = cuda.ExternalStream(handle, gpu) if handle else cuda.default_stream(gpu)
            if handle != devices.current_stream(gpu.index):
                stream.wait_stream(cuda.current_stream(gpu))
            made.record_stream(stream)


@dataclass(frozen=True, eq=False)
class GroupedGemmArguments(GemmArguments):
    """A GEMM for each group. `offsets` holds an int32 for each: where it ends.

    With a (T,K), b (G,K,N) and d (T,N), the groups divide the rows. With a (M,T), b (T,N) and
    d (G,M,N), they divide K.
    """

    offsets: Any = None

    def _ends(self) -> Any:
        if self.offsets is None:
            raise ValueError("a grouped GEMM needs 'offsets', the ends of its groups")
        return self.offsets


def _is_number(value: object) -> bool:
    if hasattr(value, "__dlpack__"):
        return False
    # The scalars of ml_dtypes are NumPy's, but are not registered as Real.
    generic = getattr(sys.modules.get("numpy"), "generic", Scalar)
    if isinstance(value, generic) and not isinstance(value, numbers.Complex):
        return hasattr(value, "__float__")
    return isinstance(value, numbers.Real | Scalar)


def read_number(name: str, value: Any) -> float:
    try:
        return float(value.value if isinstance(value, Scalar) else value)
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise ValueError(f"'{name}' must be one number: {error}") from None
