"""What the lanes of a warp do together."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from ....tracing import Numeric, apply, apply_raw, as_numeric
from ....tracing.numeric import Boolean, Int32, Uint32
from ..._support import api, unsupported
from ..ssa import TensorSSA
from ..tuples import as_coord
from .numbers import fmax, fmin

WARP_SIZE = 32
FULL_MASK = 0xFFFFFFFF


def _mask(mask: Any) -> Any:
    return int(mask) if as_numeric(mask).is_constant else Uint32(mask).ir_value()


def _group_width(mode: str, mask_and_clamp: Any) -> int:
    """PTX's operand c has the lanes that name a group in bits 8 to 12, and below them its end."""
    bits = operator.index(mask_and_clamp)
    width = WARP_SIZE - (bits >> 8 & 31)
    if width.bit_count() != 1 or bits & (width - 1) != (0 if mode == "up" else width - 1):
        unsupported(f"a shuffle '{mode}' whose mask_and_clamp, {bits:#x}, cuts a group short")
    return width


def _shuffle(mode: str, default_clamp: int) -> Callable[..., Any]:
    def shuffle(
        value: Any, offset: Any, mask: Any = FULL_MASK, mask_and_clamp: Any = default_clamp
    ) -> Any:
        width = _group_width(mode, mask_and_clamp)
        lane = as_coord(offset & (width - 1) if mode == "idx" else offset)
        if isinstance(value, TensorSSA):
            return TensorSSA(apply_raw("shuffle", value, lane, mode, width, _mask(mask)))
        return apply("shuffle", as_numeric(value), lane, mode, width, _mask(mask))

    return api(shuffle)


shuffle_sync = shuffle_sync_op = _shuffle("idx", WARP_SIZE - 1)
shuffle_sync_up = _shuffle("up", 0)
shuffle_sync_down = _shuffle("down", WARP_SIZE - 1)
shuffle_sync_bfly = _shuffle("xor", WARP_SIZE - 1)


@api
def make_warp_uniform(value: Any) -> Any:
    """Lane 0's value, which the assembler then knows to be every lane's."""
    return shuffle_sync(Int32(value), 0)


@api
def sync_warp(mask: Any = FULL_MASK) -> None:
    apply("sync_warp", _mask(mask))


@api
def vote_ballot_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    return Int32(apply("ballot", Boolean(pred), _mask(mask)))


@api
def vote_any_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    return apply("vote_any", Boolean(pred), _mask(mask))


@api
def vote_all_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    return apply("vote_all", Boolean(pred), _mask(mask))


@api
def vote_uni_sync(pred: Any, mask: Any = FULL_MASK) -> Any:
    return vote_all_sync(pred, mask) == vote_any_sync(pred, mask)


@api
def warp_reduction(
    val: Any, op: Callable[[Any, Any], Any], *, threads_in_group: int = WARP_SIZE
) -> Any:
    if not 0 < threads_in_group <= WARP_SIZE or threads_in_group.bit_count() != 1:
        unsupported(f"a group of {threads_in_group} lanes: it is a power of two up to 32")
    while threads_in_group := threads_in_group // 2:
        val = op(val, shuffle_sync_bfly(val, threads_in_group))
    return val


warp_reduction_sum = functools.partial(warp_reduction, op=operator.add)
warp_reduction_max = functools.partial(warp_reduction, op=fmax)


@api
def warp_redux_sync(
    value: Any, kind: str, mask_and_clamp: Any = FULL_MASK, *, abs: bool = False, nan: bool = False
) -> Any:
    """Combines a 32-bit number of all lanes. Floats go by shuffles, on any target."""
    number: Numeric = as_numeric(value)
    if number.is_float:
        if kind not in ("fmax", "fmin") or _mask(mask_and_clamp) not in (FULL_MASK, -1):
            unsupported("warp_redux_sync of floats, but for 'fmax' and 'fmin' of the whole warp")
        combine = functools.partial(fmax if kind == "fmax" else fmin, nan=nan)
        return warp_reduction(apply("abs", number) if abs else number, combine)
    operand = Uint32(number) if kind in ("umin", "umax") else number
    total = apply("warp_reduce", operand.ir_value(), kind.lstrip("u"), mask=_mask(mask_and_clamp))
    return type(number)(total)
