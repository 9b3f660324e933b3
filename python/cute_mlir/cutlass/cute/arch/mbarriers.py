"""mbarriers, and the fences and groups of what runs asynchronously. All need sm_90."""

from typing import Any

from ....tracing import apply
from ....tracing.numeric import Int32
from ..._support import api, unsupported
from ..pointer import Pointer
from ..tuples import as_coord
from .clusters import ClusterPointer


def _parity(phase: Any) -> Any:
    """Programs count phases on past 1, since the hardware reads only the lowest bit."""
    return as_coord(Int32(phase) & 1)


def _arrive(barrier: Pointer, bytes: Any, block: Any) -> None:
    if isinstance(barrier, ClusterPointer) and block is None:
        block, barrier = barrier.block, barrier.local
    apply("mbarrier_arrive", barrier, as_coord(bytes), as_coord(block))


@api
def mbarrier_init(mbar_ptr: Pointer, cnt: Any) -> None:
    apply("mbarrier_init", mbar_ptr, as_coord(Int32(cnt)))


@api
def mbarrier_init_fence() -> None:
    apply("fence_mbarrier_init")


@api
def mbarrier_arrive(mbar_ptr: Pointer, peer_cta_rank_in_cluster: Any = None) -> None:
    _arrive(mbar_ptr, None, peer_cta_rank_in_cluster)


@api
def mbarrier_arrive_and_expect_tx(
    mbar_ptr: Pointer, bytes: Any, peer_cta_rank_in_cluster: Any = None
) -> None:
    _arrive(mbar_ptr, bytes, peer_cta_rank_in_cluster)


@api
def mbarrier_expect_tx(mbar_ptr: Pointer, bytes: Any) -> None:
    apply("mbarrier_expect", mbar_ptr, as_coord(bytes))


@api
def mbarrier_wait(mbar_ptr: Pointer, phase: Any) -> None:
    apply("mbarrier_wait", mbar_ptr, _parity(phase))


@api
def mbarrier_try_wait(mbar_ptr: Pointer, phase: Any) -> Any:
    """Whether the phase has completed."""
    return apply("mbarrier_test", mbar_ptr, _parity(phase))


mbarrier_test_wait = mbarrier_try_wait


@api
def cp_async_mbarrier_arrive_noinc(mbar_ptr: Pointer) -> None:
    """One of the expected arrivals, which happens when this thread's `cp.async`s have landed."""
    apply("ptx", "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];", mbar_ptr)


@api
def fence_proxy(kind: str, *, space: str | None = None) -> None:
    match kind, space:
        case "async.shared", "cta":
            apply("fence_proxy_async", "smem")
        case "async.global", None:
            apply("fence_proxy_async", "gmem")
        case "async.shared", "cluster":
            apply("ptx", "fence.proxy.async.shared::cluster;")
        case "async" | "alias", None:
            apply("ptx", f"fence.proxy.{kind};")
        case _:
            unsupported(
                f"a proxy fence {kind!r} with the space {space!r}; there are 'async.shared' with "
                "'cta' or 'cluster', 'async.global', 'async' and 'alias'"
            )


@api
def fence_view_async_shared() -> None:
    apply("fence_proxy_async", "smem")


@api
def cp_async_bulk_commit_group() -> None:
    apply("tma_store_commit")


@api
def cp_async_bulk_wait_group(group: int, *, read: bool | None = None) -> None:
    """With `read`, it waits only until the copies have read their source."""
    apply("tma_store_wait", int(group), bool(read))
