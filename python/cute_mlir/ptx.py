"""Runs and checks kernels that any compiler has written as PTX."""

import ctypes
import operator
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from . import _native, devices

Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


class PtxParameter(NamedTuple):
    name: str
    type: str
    """Such as "u64", or "b8[128]" for a struct."""
    size: int


class TensorMap:
    """A tiled CUtensorMap of an array, for a parameter of a PTX kernel.

    `box` has an extent for each axis. The last axis must be contiguous, and is the first coordinate
    in PTX. `swizzle` is 0, 32, 64 or 128 bytes. What lies outside the array reads as zero.
    """

    def __init__(self, array: object, box: Sequence[int], swizzle: int = 0) -> None:
        self.array, self.box, self.swizzle = array, tuple(box), swizzle
        self._bytes = _native.Ptx._encode_tensor_map(array, self.box, swizzle)

    def __bytes__(self) -> bytes:
        return self._bytes


def _axes(what: str, size: Size | None, least: int) -> tuple[int, ...]:
    if size is None:
        return 0, 0, 0
    try:
        sizes = [operator.index(n) for n in (size if isinstance(size, Sequence) else [size])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3 or not all(least <= n < 2**63 for n in sizes):
        raise ValueError(f"{what} is one to three integers of at least {least}, not {size!r}")
    return (*sizes, 1, 1)[:3] if all(sizes) else (0, 0, 0)


def _split(argument: Any) -> tuple[object, bytes | None]:
    """A value for the extension to convert, and the bytes that are passed in its place."""
    if isinstance(argument, TensorMap):
        return argument.array, bytes(argument)
    numpy = sys.modules.get("numpy")
    if isinstance(argument, bytes | bytearray | memoryview | ctypes.Structure) or (
        numpy and isinstance(argument, numpy.void)
    ):
        return None, bytes(argument)
    if numpy and isinstance(argument, numpy.ndarray) and argument.dtype.names:
        return argument[..., None].view(numpy.uint8), None
    return argument, None


class PtxKernel(_native.Ptx):
    """An entry of a PTX module, whose variables keep their values from launch to launch."""

    @property
    def entry(self) -> str:
        return self._facts()[0]

    @property
    def target(self) -> str:
        return self._facts()[1]

    @property
    def parameters(self) -> tuple[PtxParameter, ...]:
        return tuple(PtxParameter(*fields) for fields in self._facts()[2])

    def __call__(
        self,
        *args: object,
        grid: Size,
        block: Size | None = None,
        smem: int = 0,
        cluster: Size | None = None,
        check: bool = False,
        schedules: int = 0,
        seed: int = 0,
        names: Sequence[str] = (),
        device: object = None,
        stream: object = None,
    ) -> None:
        """Launches it: on the simulator with host arrays, and on a GPU with CUDA tensors.

        `grid` counts blocks, and `smem` bytes of dynamic shared memory. `block` and `cluster` may
        be left to what the entry requires. `names` stand for the first arguments in messages.
        """
        parts = [_split(argument) for argument in args]
        extras = [(names[i] if i < len(names) else None, part[1]) for i, part in enumerate(parts)]
        devices.flush_output()
        is_on_gpu = self._launch(
            tuple(part[0] for part in parts),
            tuple(extras),
            _axes("grid", grid, 0),
            _axes("block", block, 1),
            _axes("cluster", cluster, 1),
            smem,
            devices.parse_device(device),
            None if stream is None else devices.stream_handle(stream),
            check,
            schedules,
            seed,
        )
        if is_on_gpu and (check or schedules or seed):
            warnings.warn("a launch on a GPU is not checked; pass host arrays", stacklevel=2)

    def __repr__(self) -> str:
        types = ", ".join(parameter.type for parameter in self.parameters)
        return f"<PTX kernel {self.entry}({types}) for {self.target}>"


def load_ptx(text_or_path: str | bytes | os.PathLike[str], entry: str | None = None) -> PtxKernel:
    """Loads one entry of a module. A C++ kernel may go by its plain name."""
    if isinstance(text_or_path, bytes) or (
        isinstance(text_or_path, str) and re.search(r"^$|[\n\r{]|\.version\s", text_or_path)
    ):
        return PtxKernel._load(b"", text_or_path, entry)
    return PtxKernel._load(os.fsencode(text_or_path), None, entry)
