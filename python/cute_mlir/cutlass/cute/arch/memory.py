"""Shared memory, atomics, fences and the groups of asynchronous copies."""

from collections.abc import Callable
from typing import Any

from ....tracing import Numeric, Value, apply, as_numeric, numeric_type
from ....tracing.numeric import Float32, Int32
from ..._support import api, unsupported
from ..pointer import Pointer, recast
from ..ssa import TensorSSA, is_vector
from ..tuples import size

_SCOPES = {"cta": "block", "sys": "system"}


def _ordering(sem: str | None, scope: str | None) -> dict[str, Any]:
    return {"order": "seq_cst" if sem == "sc" else sem, "scope": _SCOPES.get(scope or "", scope)}


def _typed(ptr: Pointer, val: Any) -> tuple[Pointer, Any]:
    """A Numeric gives the type of the access, and a Python number takes that of the pointer."""
    number = as_numeric(val) if isinstance(val, Numeric | Value) else ptr.dtype(val)
    return _of_type(ptr, type(number)), as_numeric(number).ir_value()


def _of_type(ptr: Pointer, dtype: type[Numeric]) -> Any:
    return ptr if ptr.dtype is dtype else recast(ptr, dtype)


def _atomic(op: str) -> Callable[..., Any]:
    def atomic(ptr: Pointer, val: Any, *, sem: str | None = None, scope: str | None = None) -> Any:
        target, value = _typed(ptr, val)
        return apply("atomic", target, 0, value, op, **_ordering(sem, scope))

    return api(atomic)


atomic_add = _atomic("add")
atomic_and = _atomic("and")
atomic_exch = _atomic("exchange")
atomic_max = _atomic("max")
atomic_min = _atomic("min")
atomic_or = _atomic("or")
atomic_xor = _atomic("xor")


@api
def atomic_fmax(ptr: Pointer, val: Any, *, sign_bit: bool | None = None, **ordering: Any) -> Any:
    """`sign_bit` is a hint of what `val` has."""
    return atomic_max(ptr, val, **ordering)


@api
def prefetch(addr: Pointer, *, tensormap: bool = False) -> None:
    """Fetches a tensor map, or else a line into the L2 cache."""
    apply("ptx", f"prefetch.{'tensormap' if tensormap else 'L2'} [$0];", addr)


@api
def atomic_cas(
    ptr: Pointer, cmp: Any, val: Any, *, sem: str | None = None, scope: str | None = None
) -> Any:
    target, value = _typed(ptr, val)
    return apply("atomic_cas", target, 0, target.dtype(cmp), value, **_ordering(sem, scope))


def _vector_bytes(vector: TensorSSA) -> int:
    """Of one instruction, whose address has that alignment."""
    bytes = size(vector) * vector.dtype.width // 8
    return int(min(bytes & -bytes, 16))


@api
def red(
    ptr: Pointer, val: Any, *, op: str, dtype: Any, sem: str | None = None, scope: str | None = None
) -> None:
    """An atomic with no result. `dtype` is a numeric type, or PTX's name for one, such as "s32"."""
    if isinstance(dtype, str):
        dtype = numeric_type({"s": "i", "u": "ui"}.get(dtype[0], dtype[0]) + dtype[1:])
    if not is_vector(val):
        _atomic(op)(ptr, dtype(val), sem=sem, scope=scope)
        return
    numbers = [dtype(x).ir_value() for x in TensorSSA(val)]
    if (op, dtype, len(numbers)) not in (("add", Float32, 2), ("add", Float32, 4)):
        unsupported(f"red.{op} on a vector of {len(numbers)} {dtype}")
    operands = ", ".join(f"${i + 1}" for i in range(len(numbers)))
    words = f"{sem or 'relaxed'}.{scope or 'gpu'}.global.add.v{len(numbers)}.f32"
    apply("ptx", f"red.{words} [$0], {{{operands}}};", ptr.llvm_ptr, *numbers)


def _is_weak(sem: str | None, scope: str | None, cop: str | None) -> bool:
    """`cg`, `cv` and `wt` are no hints: programs use them to see other blocks' writes."""
    if cop not in (None, "ca", "wb", "cs", "lu"):
        unsupported(f"the cache operator '{cop}'; sem='relaxed' reads and writes past the L1 cache")
    if scope is not None and sem in (None, "weak"):
        unsupported(f"the scope '{scope}' of a weak access; give a sem such as 'relaxed'")
    return sem in (None, "weak")


@api
def load(
    ptr: Pointer,
    dtype: type[Numeric],
    *,
    sem: str | None = None,
    scope: str | None = None,
    cop: str | None = None,
) -> Any:
    source = _of_type(ptr, dtype)
    return (
        source[0]
        if _is_weak(sem, scope, cop)
        else apply("atomic_load", source, **_ordering(sem, scope))
    )


@api
def store(
    ptr: Pointer,
    val: Any,
    *,
    sem: str | None = None,
    scope: str | None = None,
    cop: str | None = None,
) -> None:
    if is_vector(val):
        if not _is_weak(sem, scope, cop):
            unsupported(f"a store of a vector with the order '{sem}'")
        vector = TensorSSA(val)
        _of_type(ptr, vector.dtype).store(vector, alignment=_vector_bytes(vector))
        return
    target, value = _typed(ptr, val)
    if _is_weak(sem, scope, cop):
        apply("store", target, 0, value)
    else:
        apply("atomic_store", target, 0, value, **_ordering(sem, scope))


def _fence(scope: str) -> Callable[..., None]:
    return api(lambda: apply("fence", scope=scope))


fence_acq_rel_cta = _fence("block")
fence_acq_rel_gpu = _fence("gpu")
fence_acq_rel_sys = _fence("system")


@api
def cp_async_commit_group() -> None:
    apply("cp_async_commit")


@api
def cp_async_wait_group(n: int) -> None:
    apply("cp_async_wait", int(n))


@api
def alloc_smem(
    element_type: type[Numeric], size_in_elems: int, alignment: int | None = None
) -> Any:
    return apply("alloc_smem_array", element_type, size_in_elems, alignment)


@api
def dynamic_smem_size() -> Any:
    return Int32(apply("dynamic_smem_size"))


get_dyn_smem_size = dynamic_smem_size
