"""Kernels and their launches."""

import inspect
import math
from collections.abc import Iterable
from typing import Any

from .. import devices
from .arguments import Stream, declared_type, is_constexpr, typed_number
from .decorated import Decorated
from .errors import DSLRuntimeError, call_chain
from .intrinsics import is_dynamic
from .numeric import Numeric
from .operations import Wrapper, number_of
from .reach import Reach, Transparent
from .trace import Trace, thread

# Options of a launch that only advise.
_HINTS = {
    "smem_merge_branch_allocs",
    "preferred_smem_carveout",
    "hint_smem_base_uniform",
    "max_number_threads",
}
_PORTABLE_CLUSTER = 8  # blocks, which every GPU with clusters can start


class Kernel(Decorated):
    def __call__(self, /, *args: object, **named: object) -> "Launch":
        if not thread.trace or thread.trace.in_kernel:
            raise DSLRuntimeError(
                f"the kernel '{self.function.__name__}' can only be launched by host code "
                "that @cute.jit decorates"
            )
        bound = self.bind(args, named)
        for name, item in bound.arguments.items():
            annotation = self.signature().parameters[name].annotation
            is_plain = type(item) in (int, float, bool)
            if is_constexpr(annotation):
                if isinstance(item, Numeric) and not item.is_constant:
                    raise DSLRuntimeError(f"'{name}' is Constexpr, but is given a run-time value")
            elif hasattr(annotation, "__cute_parameter__"):
                bound.arguments[name] = annotation.__cute_parameter__(item)
            elif is_plain or (isinstance(item, Numeric) and declared_type(annotation)):
                bound.arguments[name] = typed_number(item, annotation, name)
        return Launch(self, bound, thread.trace)


class Launch(Transparent):
    """A kernel with its arguments. The builder passes whatever values of the host it uses."""

    def __init__(self, kernel: Kernel, bound: inspect.BoundArguments, trace: Trace) -> None:
        self._kernel, self._bound, self._trace = kernel, bound, trace
        self._places = call_chain()
        trace.checks.append(self._require_launched)

    def reaches(self) -> Iterable[object]:
        return self._kernel, *self._bound.arguments.values()

    def _require_launched(self) -> None:
        if self._places:
            name = self._kernel.function.__name__
            raise DSLRuntimeError(f"'{name}' is never launched: add .launch(...)", self._places)

    def launch(
        self,
        *,
        grid: Any = (1, 1, 1),
        block: Any = (1, 1, 1),
        cluster: Any = None,
        fallback_cluster: Any = None,
        smem: Any = None,
        stream: Any = None,
        min_blocks_per_mp: Any = 0,
        use_pdl: Any = False,
        cooperative: Any = False,
        **more: object,
    ) -> None:
        trace, self._places = self._trace, []
        for name in more:
            if name not in _HINTS:
                raise DSLRuntimeError(f"the launch option '{name}' is not supported")
        _note_stream(trace, stream)
        notes: dict[object, Any] = {"min_blocks": int(min_blocks_per_mp)}
        if fallback_cluster is not None:
            cluster = notes["cluster"] = _either(cluster, fallback_cluster)
        callee = self._trace_kernel(notes)
        is_single = isinstance(cluster, tuple | list) and all(
            n.__class__ is int and n == 1 for n in cluster
        )
        clauses = {
            "grid": grid,
            "block": block,
            "cluster": None if is_single else cluster,
            "smem": smem,
            "min_blocks": int(min_blocks_per_mp) or None,
            "early": not is_dynamic(use_pdl) and bool(use_pdl),
            "cooperative": bool(cooperative) or None,
        }
        numbers = tuple(number_of(trace, clause) for clause in clauses.values())
        trace.call(trace.builder.apply, "launch", (), None, (), None, callee, numbers, (*clauses,))

    def _trace_kernel(self, notes: dict[object, Any]) -> int:
        trace, kernel = self._trace, self._kernel
        reach = Reach(trace.running)
        for name, item in self._bound.arguments.items():
            reach.add(item, name)
        stores, checks = reach.watch(), len(trace.checks)
        trace.call(trace.builder.begin_kernel, kernel.symbol)
        region = trace.open_region("the kernel")
        trace.in_kernel, trace.kernel_notes = True, notes
        trace.kernel_code = kernel.traceable().__code__
        if kernel.inline(*self._bound.args, **self._bound.kwargs) is not None:
            raise DSLRuntimeError(f"the kernel '{kernel.function.__name__}' cannot return a value")
        trace.require_innermost(region)
        while len(trace.checks) > checks:
            trace.checks.pop()()
        trace.in_kernel, trace.kernel_code = False, None
        trace.close_region()
        # Each thread has changed its own copy of the arguments' values.
        for store in stores:
            for key, item in (store.changed() or {}).items():
                if key in store.saved and (
                    isinstance(item, Numeric)
                    or is_dynamic(item)
                    or isinstance(store.owner, Wrapper)
                ):
                    store.write(key, store.saved[key])
        return trace.call(trace.builder.end_kernel)


def _either(preferred: Any, fallback: Any) -> tuple[int, ...]:
    """A GPU may give each cluster either shape. Here all get one, which the kernel then knows."""
    shapes = [(*map(int, shape or ()), 1, 1, 1)[:3] for shape in (preferred, fallback)]
    if any(big % small for big, small in zip(*shapes, strict=True)):
        raise DSLRuntimeError(f"the cluster {preferred} is no multiple of its fallback {fallback}")
    return shapes[math.prod(shapes[0]) > _PORTABLE_CLUSTER]


def _note_stream(trace: Trace, stream: object) -> None:
    if stream is not None:
        used = stream if isinstance(stream, Stream) else devices.stream_handle(stream)
        if trace.notes.setdefault(Stream, used) != used:
            raise DSLRuntimeError("all launches of one host function must use one stream")
