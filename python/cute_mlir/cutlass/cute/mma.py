"""MMA atoms, tiled MMAs, and `gemm`."""

import enum
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

from ...elements import AddressSpace
from ...tracing import DSLRuntimeError, Value, apply, apply_raw, register, unwrap, wrap
from .._support import api, unsupported
from . import algebra
from .copies import Atom
from .layout import Layout, make_layout
from .pointer import Pointer
from .tensor import Tensor, make_fragment_like, make_rmem_tensor, make_tensor
from .tuples import append_ones, as_coord, prepend_ones, rank, shape


class MmaOp(Protocol):
    """It may also have `fields`, with their first values, and `shared_operands`, such as "AB".

    One whose operands are not in registers has its own `make_fragment`, or a class
    `shared_fragment`. Any may have its own `set` and `gemm`.
    """

    def make_atom(self) -> Value: ...


@register("mma_atom")
class MmaAtom(Atom):
    """Each field of its op is an attribute, which run-time control flow carries like any other."""

    is_mutable = True

    def __init__(self, value: Value, op: Any = None) -> None:
        super().__init__(value, op)
        for field, first in self._first_fields.items():
            setattr(self, field.value, first)

    @property
    def _first_fields(self) -> Mapping[enum.Enum, Any]:
        return getattr(self.op, "fields", {})

    def _fields(self) -> dict[str, Any]:
        """As operands of `gemm`."""
        return {field.value: getattr(self, field.value) for field in self._first_fields}

    def _name_of(self, field: enum.Enum) -> str:
        if field not in self._first_fields:
            raise DSLRuntimeError(f"{type(self.op).__name__} has no field {field}")
        return str(field.value)

    @api
    def set(self, field: enum.Enum, value: Any) -> None:
        if hasattr(self.op, "set"):
            self.op.set(self, field, value)
            return
        name = self._name_of(field)
        kind = type(self._first_fields[field])
        setattr(self, name, kind(value.toint() if isinstance(value, Pointer) else value))

    @api
    def get(self, field: enum.Enum) -> Any:
        return getattr(self, self._name_of(field))

    def __extract_mlir_values__(self) -> list[Value]:
        return [self.value, *(part.ir_value() for part in self._fields().values())]

    def __new_from_mlir_values__(self, values: Sequence[Value]) -> Self:
        made = super().__new_from_mlir_values__(values)
        for field, value in zip(self._first_fields, values[1:], strict=True):
            made.set(field, wrap(unwrap(value)))
        return made

    @property
    def thr_id(self) -> Any:
        return make_layout(self._of_atom("threads"))

    @property
    def shape_mnk(self) -> Any:
        return self._of_atom("tile")

    @property
    def tv_layout_A(self) -> Any:
        return self._of_atom("a")

    @property
    def tv_layout_B(self) -> Any:
        return self._of_atom("b")

    @property
    def tv_layout_C(self) -> Any:
        return self._of_atom("c")

    def _fragment(self, operand: str, input: Any, dtype: Any) -> Any:
        is_shape = isinstance(input, tuple | int)
        if operand in getattr(self.op, "shared_operands", ""):
            if is_shape or input.memspace != AddressSpace.smem:
                raise DSLRuntimeError(
                    f"this MMA reads {operand} from shared memory, so its fragment is made from "
                    f"a partition of that, and not from {input}"
                )
            return getattr(self.op, "shared_fragment", type(input))(input.value)
        if hasattr(self.op, "make_fragment"):
            return self.op.make_fragment(self, operand, shape(input), dtype)
        return make_rmem_tensor(input, dtype) if is_shape else make_fragment_like(input, dtype)

    @api
    def make_fragment_A(self, input: Any) -> Any:
        """Registers for a partition, or for the shape of one.

        An operand that stays in shared memory is its partition: `gemm` derives the descriptors.
        """
        return self._fragment("A", input, self.op.a_dtype)

    @api
    def make_fragment_B(self, input: Any) -> Any:
        return self._fragment("B", input, self.op.b_dtype)

    @api
    def make_fragment_C(self, input: Any) -> Any:
        return self._fragment("C", shape(input), self.op.acc_dtype)


class TiledMma(MmaAtom):
    def __init__(self, value: Value, op: Any, atoms: Layout, permutation: Any) -> None:
        super().__init__(value, op)
        self._atoms, self._permutation = atoms, permutation

    @property
    def size(self) -> Any:
        return self._own("threads")

    @property
    def thr_layout_vmnk(self) -> Any:
        return algebra.tiled_product(self.thr_id, self._atoms)

    @property
    def permutation_mnk(self) -> tuple[Any, ...]:
        given = self._permutation or (None, None, None)
        return tuple(make_layout(mode) if isinstance(mode, int) else mode for mode in given)

    @property
    def tv_layout_A_tiled(self) -> Any:
        return self._own("a")

    @property
    def tv_layout_B_tiled(self) -> Any:
        return self._own("b")

    @property
    def tv_layout_C_tiled(self) -> Any:
        return self._own("c")

    def get_tile_size(self, mode_idx: int) -> Any:
        return self._own("tile")[mode_idx]

    @api
    def get_slice(self, thr_idx: Any) -> "ThrMma":
        return ThrMma(self, thr_idx)

    def _partition_shape(self, op: str, shape: Any) -> Any:
        return apply(op, self, make_tensor(0, shape), 0).shape

    @api
    def partition_shape_A(self, shape_mk: Any) -> Any:
        return self._partition_shape("partition_a", shape_mk)

    @api
    def partition_shape_B(self, shape_nk: Any) -> Any:
        return self._partition_shape("partition_b", shape_nk)

    @api
    def partition_shape_C(self, shape_mn: Any) -> Any:
        return self._partition_shape("partition_c", shape_mn)


class ThrMma(TiledMma):
    """A tiled MMA as one thread sees it. Threads past its last begin again at the first."""

    def __init__(self, mma: TiledMma, thr_idx: Any) -> None:
        super().__init__(mma.value, mma.op, mma._atoms, mma._permutation)
        vars(self).update(mma._fields())
        self.thr_idx = thr_idx

    def _partition(self, op: str, tensor: Tensor) -> Any:
        return apply(op, self, tensor, as_coord(self.thr_idx % self.size))

    @api
    def partition_A(self, input_mk: Tensor) -> Any:
        return self._partition("partition_a", input_mk)

    @api
    def partition_B(self, input_nk: Tensor) -> Any:
        return self._partition("partition_b", input_nk)

    @api
    def partition_C(self, input_mn: Tensor) -> Any:
        return self._partition("partition_c", input_mn)


@api
def make_mma_atom(op: MmaOp) -> MmaAtom:
    return MmaAtom(op.make_atom(), op)


@api
def make_tiled_mma(
    op_or_atom: Any, atom_layout_mnk: Any = (1, 1, 1), permutation_mnk: Any = None
) -> TiledMma:
    atom = op_or_atom if isinstance(op_or_atom, MmaAtom) else make_mma_atom(op_or_atom)
    atoms = atom_layout_mnk if isinstance(atom_layout_mnk, Layout) else make_layout(atom_layout_mnk)
    atoms = append_ones(atoms, 3)
    value = apply_raw("make_tiled_mma", atom._instruction, atoms, permutation_mnk)
    tiled = TiledMma(value, atom.op, atoms, permutation_mnk)
    vars(tiled).update(atom._fields())
    return tiled


def _without_scales(operand: Any, fields: dict[str, Any], name: str) -> Any:
    if isinstance(operand, list | tuple) and len(operand) == 2:
        operand, fields[name] = operand
    return operand[0] if isinstance(operand, list | tuple) and len(operand) == 1 else operand


@api
def gemm(atom: MmaAtom, d: Tensor, a: Any, b: Any, c: Tensor, **options: Any) -> None:
    """`d = a * b + c`, for (V,M,K), (V,N,K) and (V,M,N). K may be left out, and V if it is 1.

    One MMA may have only V. A block-scaled operand may be a list of itself and its scales.
    """
    if not isinstance(atom, MmaAtom):
        raise DSLRuntimeError(f"gemm takes an MMA atom or a tiled MMA first, not {atom!r}")
    for option in options:
        unsupported(f"the option '{option}' of gemm")
    fields = atom._fields()
    a, b = _without_scales(a, fields, "scale_a"), _without_scales(b, fields, "scale_b")
    in_place = d.value is c.value
    if rank(c) == 1:
        a, b, c, d = (append_ones(tensor, 3) for tensor in (a, b, c, d))
    elif rank(c) == 2:
        a, b, c, d = map(prepend_ones, (a, b, c, d))
    issue = getattr(atom.op, "gemm", functools.partial(apply, "gemm"))
    issue(atom, a, b, c, d=None if in_place else d, **fields)


mma_atom_call = gemm
