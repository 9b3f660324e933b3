"""The few ops of NVVM that programs apply themselves."""

import enum
import functools
from collections.abc import Callable
from typing import Any

from ....tracing import apply_raw
from ....tracing.numeric import Boolean, Int32
from ..._lazy import modules_on_demand
from ..._support import api
from ...cute import arch
from .nvvm_tma import *  # noqa: F403

__getattr__ = modules_on_demand(__name__)

AtomicOpKind = enum.Enum("AtomicOpKind", "ADD FADD AND OR XOR EXCH MAX MIN")


def _extreme(of_two: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(a: Any, b: Any, *, c: Any = None, nan: bool = False) -> Any:
        operands = (a, b) if c is None else (a, b, c)
        return functools.reduce(functools.partial(of_two, nan=nan), operands).ir_value()

    return api(extreme)


fmax, fmin = _extreme(arch.fmax), _extreme(arch.fmin)


@api
def mbarrier_try_wait_parity_timelimit(addr: Any, phase: Any, nanoseconds: Any) -> Any:
    operands = (Int32(phase) & 1).ir_value(), Int32(nanoseconds).ir_value()
    text = "mbarrier.try_wait.parity.shared::cta.b64 $0, [$1], $2, $3;"
    return apply_raw("ptx", text, Boolean, addr, *operands)


@api
def atomicrmw(op: AtomicOpKind, ptr: Any, a: Any) -> Any:
    return getattr(arch, f"atomic_{op.name.lower().removeprefix('f')}")(ptr, a).ir_value()
