"""The description of attention, and the functions that run it."""

import operator
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .. import _native, devices
from .arguments import read_number
from .epilogue import Epilogue
from .outputs import element_type_of, new_like

Window: TypeAlias = tuple[int | None, int | None] | None


class ScoreFunction(Epilogue):
    """A hook of your own: the name of a cute.func, and the text or the file that has it."""


@dataclass(frozen=True, eq=False)
class AttentionArguments:
    """o = softmax(scores) v, or with `do`, `dq`, `dk` and `dv` its gradients.

    Tensors are (B,H,S,D); with `q_starts` and `k_starts`, (T,H,D). With `page_table` and `lengths`,
    `k` and `v` are (P, page size, Hkv, D). `lengths` alone counts each sequence's keys.
    """

    q: Any
    k: Any
    v: Any
    o: Any
    lse: Any = None
    _: KW_ONLY
    do: Any = None
    dq: Any = None
    dk: Any = None
    dv: Any = None
    q_starts: Any = None
    k_starts: Any = None
    page_table: Any = None
    lengths: Any = None
    bias: Any = None
    aux: Any = None
    scale: float | None = None
    softcap: float | None = None
    window: Window = None
    causal: bool = False
    align: str = "top_left"
    deterministic: bool = False
    score: ScoreFunction | Callable[..., Any] | None = None
    # As the extension takes them.
    values: tuple[object, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.align not in ("top_left", "bottom_right"):
            raise ValueError(f'\'align\' is "top_left" or "bottom_right", not {self.align!r}')
        values = (
            *("attention", self.q, self.k, self.v, self.o, self.lse),
            *(self.do, self.dq, self.dk, self.dv, self.q_starts, self.k_starts),
            *(self.page_table, self.lengths, self.bias, self.aux),
            None if self.scale is None else read_number("scale", self.scale),
            None if self.softcap is None else read_number("softcap", self.softcap),
            *_sides(self.window),
            *(bool(self.causal), self.align == "bottom_right", bool(self.deterministic)),
            *_hook(self.score, self.aux),
        )
        _native.check_problem(values)
        object.__setattr__(self, "values", values)


def _sides(window: Any) -> tuple[int | None, int | None]:
    if window is None:
        return None, None
    try:
        left, right = (None if s is None else min(operator.index(s), sys.maxsize) for s in window)
    except (TypeError, ValueError):
        raise ValueError(
            f"'window' is (left, right), each an integer or None: not {window!r}"
        ) from None
    return left, right


def _hook(score: object, aux: Any) -> tuple[str | None, str | None]:
    """Its name and its source."""
    if score is None:
        return None, None
    if isinstance(score, Epilogue):
        return score.name, score.text()
    if not callable(score):
        raise ValueError(f"'score' must be a ScoreFunction or a Python function, not {score!r}")
    if aux is not None and not hasattr(aux, "shape"):
        raise ValueError("'aux' must be a tensor")
    from . import python_hooks  # which loads the whole tracer

    kind = None if aux is None else (element_type_of("aux", aux), len(aux.shape))
    return python_hooks.score(score, kind)


class Gradients(NamedTuple):
    dq: Any
    dk: Any
    dv: Any


class AttentionCatalogue(_native.Catalogue):
    """A catalogue's functions for attention. Their options are those of AttentionArguments."""

    def attention(self, q: Any, k: Any, v: Any, **options: Any) -> Any:
        """Returns o for (B,H,S,D), or with `return_lse` (o, lse). `out` may give the o."""
        return self._forward(q, k, v, **options)

    def attention_varlen(
        self, q: Any, k: Any, v: Any, q_starts: Any, k_starts: Any, **options: Any
    ) -> Any:
        """The same for packed sequences of (T,H,D), whose lse is (H,T)."""
        _require(q_starts=q_starts)
        return self._forward(q, k, v, q_starts=q_starts, k_starts=k_starts, **options)

    def attention_paged(
        self, q: Any, k_pages: Any, v_pages: Any, page_table: Any, lengths: Any, **options: Any
    ) -> Any:
        """The same for a cache of (P, page size, Hkv, D), whose last keys are those of `q`."""
        _require(page_table=page_table)
        options = {"causal": True, "align": "bottom_right", **options}
        return self._forward(q, k_pages, v_pages, page_table=page_table, lengths=lengths, **options)

    def attention_backward(
        self,
        do: Any,
        q: Any,
        k: Any,
        v: Any,
        o: Any,
        lse: Any,
        *,
        out: tuple[Any, Any, Any] | None = None,
        stream: object = None,
        **options: Any,
    ) -> Gradients:
        """Returns the gradients of q, k and v, in `out` if that is given."""
        if out is None:
            out = new_like("q", q), new_like("k", k), new_like("v", v)
        elif not isinstance(out, tuple | list) or len(out) != len(Gradients._fields):
            raise ValueError("'out' must be three tensors: (dq, dk, dv)")
        dq, dk, dv = out
        self._run(
            AttentionArguments(q, k, v, o, lse, do=do, dq=dq, dk=dk, dv=dv, **options), stream
        )
        return Gradients(dq, dk, dv)

    def attention_varlen_backward(
        self,
        do: Any,
        q: Any,
        k: Any,
        v: Any,
        o: Any,
        lse: Any,
        q_starts: Any,
        k_starts: Any,
        **options: Any,
    ) -> Gradients:
        """The same for packed sequences."""
        _require(q_starts=q_starts)
        options.update(q_starts=q_starts, k_starts=k_starts)
        return self.attention_backward(do, q, k, v, o, lse, **options)

    def _forward(
        self,
        q: Any,
        k: Any,
        v: Any,
        *,
        out: Any = None,
        return_lse: bool = False,
        stream: object = None,
        **options: Any,
    ) -> Any:
        o = new_like("q", q) if out is None else out
        lse = None
        if return_lse:
            rows = tuple(getattr(q, "shape", ()))[:-1]
            is_packed = options.get("q_starts") is not None
            lse = new_like("q", q, rows[::-1] if is_packed else rows, "float32")
        self._run(AttentionArguments(q, k, v, o, lse, **options), stream)
        return (o, lse) if return_lse else o

    def _run(self, args: AttentionArguments, stream: object) -> None:
        handle = None if stream is None else devices.stream_handle(stream)
        _native.operator_run(self._best(args.values, None), args.values, handle)


def _require(**tensors: Any) -> None:
    for name, tensor in tensors.items():
        if tensor is None:
            raise ValueError(f"'{name}' must be a tensor, not None")
