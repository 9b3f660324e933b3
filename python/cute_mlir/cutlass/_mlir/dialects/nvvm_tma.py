"""NVVM's TMA load, for programs that give its coordinates themselves."""

import enum
from collections.abc import Sequence
from typing import Any

from ....tracing import apply, apply_raw
from ....tracing.conditions import only_if
from ....tracing.numeric import Boolean, Int32
from ..._support import api, unsupported

__all__ = ["CpAsyncBulkTensorGlobalToSharedClusterOp", "CpAsyncBulkTensorLoadMode", "elect_sync"]

CpAsyncBulkTensorLoadMode = enum.Enum("CpAsyncBulkTensorLoadMode", "TILE")


@api
def elect_sync() -> Any:
    return apply_raw("elect")


@api
def CpAsyncBulkTensorGlobalToSharedClusterOp(
    dstMem: Any,
    tmaDescriptor: Any,
    coordinates: Sequence[Any],
    mbar: Any,
    im2colOffsets: Sequence[Any],
    *,
    predicate: Any = True,
    loadMode: CpAsyncBulkTensorLoadMode = CpAsyncBulkTensorLoadMode.TILE,
) -> None:
    if im2colOffsets:
        unsupported("TMA's im2col mode")
    places = ", ".join(f"${3 + i}" for i in range(len(coordinates)))
    text = (
        f"cp.async.bulk.tensor.{len(coordinates)}d.shared::cluster.global"
        f".mbarrier::complete_tx::bytes [$0], [$1, {{{places}}}], [$2];"
    )
    numbers = [Int32(number).ir_value() for number in coordinates]
    with only_if(Boolean(predicate).ir_value()):
        apply("ptx", text, dstMem, tmaDescriptor, mbar, *numbers)
