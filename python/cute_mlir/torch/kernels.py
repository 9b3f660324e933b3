"""A kernel that is compiled for the tensors that it is called with, and its op."""

import contextlib
import functools
import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .. import functions
from ..elements import AddressSpace
from ..options import parse_options
from ..tensors import make_fake_tensor, sym_int64
from .timing import Launch, StoredChoice, fastest

Source: TypeAlias = str | bytes | os.PathLike[str] | Callable[..., Any]
# An argument's position or name.
Place: TypeAlias = int | str

_VECTOR_BYTES = 16
_MOST_CALLS = 4096  # so that ever new shapes do not pile up


class _Multiple(NamedTuple):
    """A number that is known only at run time."""

    of: int


class _TensorType(NamedTuple):
    dtype: torch.dtype
    device: torch.device
    alignment: int
    shape: tuple[int | _Multiple, ...]
    stride: tuple[int | _Multiple, ...]

    @classmethod
    def of(cls, tensor: Tensor, static_modes: Sequence[int]) -> "_TensorType":
        vector = _VECTOR_BYTES // tensor.element_size()
        shape: list[int | _Multiple] = [
            _Multiple(vector if step == 1 and extent % vector == 0 else 1)
            for extent, step in zip(tensor.shape, tensor.stride(), strict=True)
        ]
        stride = [s if s in (0, 1) else _Multiple(math.gcd(s, vector)) for s in tensor.stride()]
        for mode in static_modes:
            if not -tensor.dim() <= mode < tensor.dim():
                raise ValueError(f"'static' names mode {mode} of a tensor of {tensor.shape}")
        modes = {range(tensor.dim())[mode] for mode in static_modes}
        for mode in modes:
            shape[mode] = tensor.shape[mode]
        if len(modes) == tensor.dim():
            stride = tensor.stride()
        alignment = math.gcd(tensor.data_ptr(), _VECTOR_BYTES)
        return cls(tensor.dtype, tensor.device, alignment, tuple(shape), tuple(stride))

    def fake(self) -> Any:
        shape, stride = (
            [sym_int64(n.of) if isinstance(n, _Multiple) else n for n in numbers]
            for numbers in (self.shape, self.stride)
        )
        space = AddressSpace.generic if self.device.type == "cpu" else AddressSpace.gmem
        return make_fake_tensor(
            self.dtype, shape, stride, memspace=space, assumed_align=self.alignment
        )


def _constant_key(value: object) -> object:
    """Unlike the values themselves, those of 0.0 and -0.0 differ, and those of NaNs are equal."""
    if type(value) is list or type(value) is tuple:
        return type(value), *map(_constant_key, value)
    if type(value).__hash__ is None:
        raise TypeError(f"a Kernel takes torch's tensors and constants, not {type(value).__name__}")
    return type(value), value.hex() if isinstance(value, float) else value


def _identity(source: Any) -> object:
    """It changes with the source's text, or with the file that has a Python function."""
    if not callable(source):
        path, text = functions._locate(source)
        return text or Path(os.fsdecode(path)).read_bytes()
    named = source if hasattr(source, "__qualname__") else type(source)
    file = getattr(inspect.getmodule(named), "__file__", None) or ""
    return named.__qualname__, Path(file).read_bytes() if os.path.isfile(file) else source


class Kernel:
    """A `.mlir` source or a `@cute.jit` function, compiled for each signature that it meets.

    A signature has each tensor's type, device and rank, the alignment of its start and of its
    strides, and which strides are 0 or 1. `static` adds extents: all, or for an argument's position
    or name, those of the modes listed. `candidates` are sets of constants, which the first call
    with a signature and a rough size times. `choices` lists the winners, which the disk cache keeps
    for later processes.
    """

    def __init__(
        self,
        source: Source,
        /,
        *,
        static: bool | Mapping[Place, Sequence[int]] = False,
        candidates: Iterable[Mapping[str, object]] = (),
        **constants: Any,
    ) -> None:
        self.choices: list[Mapping[str, object]] = []
        self._source, self._static, self._constants = source, static, constants
        self._candidates = list(candidates)
        if not all(isinstance(candidate, Mapping) for candidate in self._candidates):
            raise ValueError(
                f"'candidates' must be like [{{'threads': 64}}, ...], not {candidates}"
            )
        has_modes = isinstance(static, Mapping) and all(
            isinstance(m, Sequence) for m in static.values()
        )
        if not (has_modes or isinstance(static, bool)):
            raise ValueError(f"'static' must be True, False or like {{'x': [-1]}}, not {static}")
        # The numbers that the source takes as constants, which only a compile shows.
        self._fixed: set[Place] = set()
        self._by_signature: dict[object, Launch] = {}
        self._by_call: dict[object, Launch] = {}

    def __call__(self, /, *args: Any, **named: Any) -> None:
        values = (*args, *named.values())
        key = [
            (x.dtype, x.device, x.shape, x.stride(), x.data_ptr() % _VECTOR_BYTES)
            if isinstance(x, Tensor)
            else _constant_key(x)
            for x in values
        ]
        call = (*key, *named)
        if not (launch := self._by_call.get(call)):
            if len(self._by_call) >= _MOST_CALLS:
                self._by_call.clear()
            places: list[Place] = [*range(len(args)), *named]
            launch = self._by_call[call] = self._find(dict(zip(places, values, strict=True)))
        launch(values)

    def _type_of(self, place: Place, value: Any) -> object:
        if isinstance(value, Tensor):
            if isinstance(self._static, bool):
                return _TensorType.of(value, range(value.dim()) if self._static else ())
            return _TensorType.of(value, self._static.get(place, ()))
        if type(value) in (int, float) and place not in self._fixed:
            # A traced function takes an integer in 32 bits if it fits.
            return type(value), type(value) is int and value.bit_length() > 31
        return _constant_key(value)

    def _signature(self, given: dict[Place, Any]) -> object:
        tensors = [x for x in given.values() if isinstance(x, Tensor)] if self._candidates else []
        size = sum(x.numel() for x in tensors).bit_length()
        return size, *((place, self._type_of(place, x)) for place, x in given.items())

    def _find(self, given: dict[Place, Any]) -> Launch:
        if launch := self._by_signature.get(self._signature(given)):
            return launch
        launch = self._tune(given) if self._candidates else self._compile(given, {})
        self._by_signature[self._signature(given)] = launch
        return launch

    def _tune(self, given: dict[Place, Any]) -> Launch:
        compile = functools.cache(lambda number: self._compile(given, self._candidates[number]))

        def compiles(number: int) -> bool:
            with contextlib.suppress(RuntimeError, ValueError):
                return callable(compile(number))
            return False

        # Only after a compile does the signature have the constants among the arguments.
        any(map(compiles, range(len(self._candidates))))
        uses_cache = parse_options(self._constants.get("options"), None, None)[0].cache
        stored = StoredChoice(self._question(given))
        best = stored.read(len(self._candidates)) if uses_cache else None
        if best is None or not compiles(best):
            best = fastest(self._candidates, compile, tuple(given.values()))
            if uses_cache:
                stored.write(best)
        self.choices.append(self._candidates[best])
        return compile(best)

    def _question(self, given: dict[Place, Any]) -> str:
        """What a choice depends on. GPUs of one model share it."""
        gpu = next((x.device for x in given.values() if getattr(x, "is_cuda", False)), None)
        model = torch.cuda.get_device_name(gpu) if gpu else "simulator"
        signature = re.sub(r", index=\d+", "", repr(self._signature(given)))
        return repr((model, _identity(self._source), signature, self._constants, self._candidates))

    def _compile(self, given: dict[Place, Any], more: Mapping[str, Any]) -> Launch:
        types = {place: self._type_of(place, x) for place, x in given.items()}
        stand_ins = given | {p: t.fake() for p, t in types.items() if isinstance(t, _TensorType)}
        args = [x for place, x in stand_ins.items() if isinstance(place, int)]
        named = {place: x for place, x in stand_ins.items() if isinstance(place, str)}
        constants = {n: x for n, x in (self._constants | dict(more)).items() if n not in named}
        if callable(self._source):
            return self._trace(self._source, args, named, constants)

        function = functions.compile(self._source, *args, **named, **constants)
        names = [*(p.name for p in function._positional), *named, *constants]
        fixed = {p.name for p in function.parameters if p.constant}
        self._fixed |= {place for place, name in zip(given, names, strict=False) if name in fixed}
        # A call by position, without the constants, runs no Python code.
        picks = [names.index(p.name) for p in function.parameters if not p.constant]
        rest = tuple(constants.values())
        return lambda values: function(*map((values + rest).__getitem__, picks))

    def _trace(
        self, source: Any, args: list[Any], named: dict[str, Any], constants: dict[str, Any]
    ) -> Launch:
        from ..cutlass import cute  # which loads the whole tracer
        from ..tracing.compiled import is_passed

        function = cute.compile(source, *args, **named, **constants)
        visible = [a for a in function._given if a.name not in ("self", "cls")]
        fixed = {a.name for a in visible if not is_passed(a)}
        self._fixed |= fixed | {i for i, a in enumerate(visible) if a.name in fixed}
        passed = {a.name: constants[a.name] for a in visible if a.name in constants.keys() - fixed}
        count, names = len(args), list(named)
        return lambda values: function(
            *values[:count], **dict(zip(names, values[count:], strict=True)), **passed
        )


def kernel_op(
    name: str,
    source: Source | Kernel,
    /,
    *,
    backward: Callable[..., Any] | None = None,
    **options: Any,
) -> Callable[[Callable[..., Any]], Any]:
    """Decorates a function that allocates a kernel's outputs, and makes it the op `name`.

    The kernel gets the function's positional arguments, then the outputs, and its keyword-only
    arguments by name. `backward` gets the outputs' gradients and then the same arguments, and
    returns a gradient or None for each positional one. The options are those of a Kernel.
    """
    if isinstance(source, Kernel) and options:
        raise ValueError(f"give '{min(options)}' to the Kernel itself")

    def register(allocate: Callable[..., Any]) -> Any:
        static = _by_position(options.get("static", False), allocate)
        kernel = (
            source if isinstance(source, Kernel) else Kernel(source, **options | {"static": static})
        )
        # The dispatcher leaves out arguments that have their defaults.
        complete = functools.partial(_with_defaults, inspect.signature(allocate))

        def run(*args: Any, **named: Any) -> Any:
            if forward_ad._current_level >= 0:  # where torch would take the tangent to be zero
                raise RuntimeError(f"{name} has no forward-mode derivative")
            args, named = complete(args, named)
            outputs = allocate(*args, **named)
            kernel(*args, *([outputs] if isinstance(outputs, Tensor) else outputs), **named)
            return outputs

        schema = torch.library.infer_schema(allocate, mutates_args=())
        op = torch.library.custom_op(name, run, mutates_args=(), schema=schema)
        op.register_fake(allocate)
        if backward:
            op.register_autograd(functools.partial(_differentiate, backward), setup_context=_save)
        return op

    return register


def _by_position(static: Any, allocate: Callable[..., Any]) -> Any:
    """An op gives its tensors by position, whatever its caller did."""
    if not isinstance(static, Mapping):
        return static
    names = inspect.getfullargspec(allocate).args
    if unknown := [place for place in static if isinstance(place, str) and place not in names]:
        raise ValueError(f"'static' takes a position or one of {names}, not '{unknown[0]}'")
    return {names.index(p) if isinstance(p, str) else p: modes for p, modes in static.items()}


def _with_defaults(signature: inspect.Signature, args: Any, named: Any) -> tuple[Any, Any]:
    if len(args) + len(named) == len(signature.parameters):
        return args, named
    bound = signature.bind(*args, **named)
    bound.apply_defaults()
    return bound.args, bound.kwargs


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any, keyword_only_inputs: Any = None) -> None:
    ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in inputs))
    ctx.others = [None if isinstance(x, Tensor) else x for x in inputs]
    ctx.named = keyword_only_inputs or {}


def _differentiate(backward: Callable[..., Any], ctx: Any, *gradients: Tensor) -> Any:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return backward(*gradients, *(other if x is None else x for x, other in pairs), **ctx.named)
