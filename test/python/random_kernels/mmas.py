"""A product of small integers, which every MMA computes exactly: any atom, type and arrangement of
warps, with operands that come straight from memory, through ldmatrix, or from shared memory."""

from .elements import NAMED
from .program import offsets_of, text_of

FP8 = ["f8E4M3FN", "f8E5M2"]
# What A and B may each hold, and the accumulator.
FLOATS = [(["f16"], "f32"), (["f16"], "f16"), (["bf16"], "f32"), (["f32"], "f32"), (FP8, "f32")]
TYPES = {
    "mma_sync": [*FLOATS, (["i8", "ui8"], "i32")],
    "wgmma": FLOATS,
    "wgmma_rs": FLOATS,
    "fma": [(["f16"], "f32"), (["f64"], "f64"), (["i32"], "i32")],
}


def matrix(p, element, shape):
    strides = p.strides(shape, p.permutation(2))
    layout = f"{text_of(shape)}:{text_of([p.leaf(stride) for stride in strides])}"
    name, memory = p.tensor(element, layout, offsets_of(shape, strides))
    values = p.rng.integers(0 if element.name == "ui8" else -3, 4, shape)
    memory.put(element.convert(values))
    return name, memory, values


def staged(p, name, element, shape):
    """A copy in swizzled shared memory, and whether that is column-major."""
    is_column_major = element.bits == 16 and shape[0].bit_count() == 1 and p.chance(0.5)
    stages = f"@staged_layout({element.name}, {shape[0]}, {shape[1]}, 1, {int(is_column_major)})"
    shared = p.let(f"alloc_smem_tensor({element.name}, slice({stages}, (_, _, 0)))")
    p.body.append(f"cute.for %i = thread_idx() to size({name}) step block_dim() {{")
    p.body += [f"cute.store({shared}, %i, {name}[%i])", "}"]
    p.body += ["cute.fence_proxy_async", "cute.sync_threads"]
    return shared, is_column_major


def operand(p, atom, side, element, shape):
    """This thread's part of A or B as the atom takes it, and the whole matrix."""
    name, _, values = matrix(p, element, shape)
    if atom == "wgmma" or (atom == "wgmma_rs" and side == "b"):
        shared, _ = staged(p, name, element, shape)
        return p.let(f"partition_{side}(%mma, {shared}, thread_idx())"), values
    fragment = p.let(f"make_fragment_{side}(%mma, {shape})")
    if atom == "fma" or p.chance(0.5):
        p.body.append(f"cute.copy(partition_{side}(%mma, {name}, thread_idx()), {fragment})")
        return fragment, values
    shared, is_column_major = staged(p, name, element, shape)
    bits = p.choice([32, 64] + [128] * (side == "a"))
    load = f"make_copy_atom(ldmatrix{'_trans' * is_column_major}, {element.name}, {bits})"
    copy = p.let(f"make_tiled_copy_{side}({load}, %mma)")
    source = f"partition_src({copy}, {shared}, thread_idx())"
    p.body.append(f"cute.copy({copy}, {source}, retile({copy}, {fragment}))")
    return fragment, values


def write(p):
    p.imports.append("lib/matmul.mlir")
    atom = p.choice(["mma_sync", "mma_sync", "wgmma", "wgmma_rs", "fma"])
    inputs, accumulator = p.choice(TYPES[atom])
    a_type, b_type, c_type = (NAMED[n] for n in (p.choice(inputs), p.choice(inputs), accumulator))
    is_async, depth = atom.startswith("wgmma"), 256 // a_type.bits
    if is_async:
        unit, threads, atoms = (64, 8 * p.randint(1, 8), depth), 128, (p.randint(1, 2), 1)
    elif atom == "mma_sync":
        unit, threads, atoms = (16, 8, depth), 32, (p.randint(1, 2), p.randint(1, 3))
    else:
        unit, threads, atoms = (1, 1, 3), 1, (p.randint(1, 8), p.randint(1, 8))
    m, n, k = (
        size * count * p.randint(1, 2) for size, count in zip(unit, (*atoms, 1), strict=True)
    )
    options = f"type = {a_type.name}, b_type = {b_type.name}, accumulator = {accumulator}"
    options += f", n = {unit[1]}" * is_async
    order = p.choice([(1, atoms[0]), (atoms[1], 1)])
    p.body.append(f"%mma = cute.make_tiled_mma(make_mma_atom({atom}, {options}), {atoms}:{order})")
    p.launch = f"grid(1) block({threads * atoms[0] * atoms[1]})"

    name, memory, expected = matrix(p, c_type, (m, n))
    mine = p.let(f"partition_c(%mma, {name}, thread_idx())")
    sums = p.let(f"make_fragment_c(%mma, {(m, n)})")
    p.body.append(f"cute.copy({mine}, {sums})")
    (a, left), (b, right) = (
        operand(p, atom, "a", a_type, (m, k)),
        operand(p, atom, "b", b_type, (n, k)),
    )
    rounds, keeps = p.randint(1, 2), p.chance(0.7)
    p.body.append(f"cute.for %round = 0 to {p.share(p.leaf(rounds))} {{")
    p.body += [f"cute.wgmma_fence({sums}{f', {a}' * (atom == 'wgmma_rs')})"] * is_async
    p.body.append(f"cute.gemm(%mma, {a}, {b}, {sums}, {'true' if keeps else 'gt(%round, 0)'})")
    p.body += ["cute.wgmma_commit", f"cute.wgmma_wait(0, {sums})"] * is_async
    p.body += ["}", f"cute.copy({sums}, {mine})"]
    memory.expect(memory.offsets, c_type.convert(expected * keeps + rounds * left @ right.T))
