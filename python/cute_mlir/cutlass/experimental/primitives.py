"""Single instructions under PTX's own names. Only those that libraries for sm_90 use are here."""

import enum
from typing import Any

from ...tracing import apply, as_numeric
from ...tracing.numeric import Boolean, Int32, Numeric, Uint32
from .._lazy import modules_on_demand
from .._support import api, unsupported
from ..cute import arch, printf

__getattr__ = modules_on_demand(__name__)


def _words(name: str, words: str) -> Any:
    return enum.StrEnum(name, words.upper(), module=__name__)


AtomicOp = _words("AtomicOp", "add and or xor exch max min inc dec")
CpReduceOp = _words("CpReduceOp", "add min max inc dec and or xor")
CpReduceType = _words("CpReduceType", "f16 bf16 f32 f64 b32 b64 s32 s64 u32 u64")
GridDepAction = _words("GridDepAction", "wait launch_dependents")
MBarrierWait = _words("MBarrierWait", "test try")
MemOrder = _words("MemOrder", "relaxed acquire release acq_rel")
MemScope = MBarrierScope = _words("MemScope", "cta cluster gpu sys")
PermuteMode = _words("PermuteMode", "default f4e b4e rc8 ecl ecr rc16")
ReductionKind = _words("ReductionKind", "add min max umin umax and or xor fmin fmax")


@api
def griddepcontrol(action: str) -> None:
    apply({"wait": "grid_wait", "launch_dependents": "grid_release"}[action])


@api
def barrier_cta_sync(barrier_id: Any = 0, *, thread_count: Any = None) -> None:
    arch.barrier(barrier_id=barrier_id, number_of_threads=thread_count)


print_runtime = printf

# ---- Numbers


@api
def mov_b32(value: Any, *, target_type: type[Numeric]) -> Any:
    return as_numeric(value).bitcast(target_type)


@api
def prmt(lo: Any, selector: Any, mode: str, *, hi: Any = 0) -> Any:
    if mode != "default":
        unsupported(f"the mode '{mode}' of prmt")
    return arch.prmt(lo, hi, selector)


@api
def convert_and_pack_integer(a: Any, b: Any, convert_type: str, *, is_signed: bool = False) -> Any:
    """Two integers, saturated to 16 bits. `a` is the upper half."""
    if convert_type != "i16":
        unsupported(f"packing integers as {convert_type}")
    text = f"cvt.pack.sat.{'s' if is_signed else 'u'}16.s32 $0, $1, $2;"
    return apply("ptx", text, Int32, Int32(a).ir_value(), Int32(b).ir_value(), parameters=(1,))


@api
def redux_sync(value: Any, kind: str, mask: Any) -> Any:
    return arch.warp_redux_sync(value, str(kind), mask)


# ---- Memory


@api
def atomicrmw(op: str, ptr: Any, value: Any) -> Any:
    if op not in ("inc", "dec"):
        return getattr(arch, f"atomic_{op}")(ptr, value)
    text = f"atom{'.shared' * (str(ptr.memspace) == 'smem')}.{op}.u32 $0, [$1], $2;"
    return apply("ptx", text, type(as_numeric(value)), ptr, Uint32(value).ir_value())


def _store_in_bulk(text: str, dst: Any, src: Any, size: Any) -> None:
    apply("ptx", f"{text} [$0], [$1], $2;", dst, src, Int32(size).ir_value())


@api
def cp_async_bulk_global_shared_cta(dst: Any, src: Any, size: Any) -> None:
    _store_in_bulk("cp.async.bulk.global.shared::cta.bulk_group", dst, src, size)


@api
def cp_reduce_async_bulk_global_shared_cta(
    dst: Any, src: Any, size: Any, *, op: str, type: str, noftz: bool = False
) -> None:
    words = f"{op}{'.noftz' * bool(noftz)}.{type}"
    _store_in_bulk(f"cp.reduce.async.bulk.global.shared::cta.bulk_group.{words}", dst, src, size)


mapa = arch.map_dsmem_ptr


@api
def fence_sync_restrict(order: str) -> None:
    """Orders the shared memory of a cluster."""
    space = "cta" if order == "release" else "cluster"
    apply("ptx", f"fence.{order}.sync_restrict::shared::{space}.cluster;")


@api
def mbarrier_arrive(addr: Any, *, scope: str = "cta", relaxed: bool = False) -> None:
    space = "cluster" if isinstance(addr, arch.ClusterPointer) else "cta"
    words = f"{'relaxed' if relaxed else 'release'}.{scope}.shared::{space}"
    apply("ptx", f"mbarrier.arrive.{words}.b64 _, [$0];", addr.toint().ir_value())


@api
def mbarrier_wait_parity(
    addr: Any, phase: Any, kind: str, *, scope: str = "cta", order: str = "acquire"
) -> Any:
    """Whether the phase has completed."""
    text = f"mbarrier.{kind}_wait.parity.{order}.{scope}.shared::cta.b64 $0, [$1], $2;"
    return apply("ptx", text, Boolean, addr, (Int32(phase) & 1).ir_value())
