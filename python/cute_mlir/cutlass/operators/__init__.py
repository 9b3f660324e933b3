"""cute_mlir.operators, with the modules that users of `cutlass.operators` import."""

from ... import operators as _ours
from ... import tvm
from ...operators import *
from ...operators import Operator
from . import metadata, utils
from .metadata import OperatorMetadata

__all__ = ["GlobalOptions", "OperatorMetadata", "metadata", "utils"]
__all__ += _ours.__all__


class GlobalOptions:
    """Every instance shows the same options."""

    __slots__ = ()

    @property
    def use_tvm_ffi(self) -> bool:
        """Whether every `run` calls through TVM-FFI. That is no faster here, so it starts off."""
        return Operator._always_through_tvm_ffi

    @use_tvm_ffi.setter
    def use_tvm_ffi(self, on: bool) -> None:
        if on:
            tvm.require_module()
        Operator._always_through_tvm_ffi = on

    def save(self) -> dict[str, bool]:
        return {"use_tvm_ffi": self.use_tvm_ffi}

    def restore(self, saved: dict[str, bool]) -> None:
        self.use_tvm_ffi = saved["use_tvm_ffi"]
