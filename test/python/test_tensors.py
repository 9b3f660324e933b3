"""Views of tensors and copies between them, against NumPy's indexing."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from harness import Tensor, in_kernel, poisoned

OPTIONS = pytest.mark.parametrize("options", ["", ":dynamic"])


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def parts(run, x, options, part, count, size):
    """The elements of `part` for each thread, and -1 for those outside the tensor."""
    body = f"""
      %i = cute.thread_idx()
      %values = cute.make_fragment_like({part.format("%x")})
      cute.fill(%values, -1)
      %inside = cute.in_bounds({part.format("make_identity_tensor(%x)")}, %x)
      cute.copy({part.format("%x")}, %values) if %inside
      cute.copy(%values, make_tensor(get_iterator(%out[%i, _]), get_layout(%values)))"""
    source = in_kernel("%x, %out", body, threads=count)
    return run(source, "--check", x=Tensor(x, options), out=np.zeros((count, size), "i4"))["out"]


def padded(x, shape):
    return np.pad(x, [(0, n - m) for n, m in zip(shape, x.shape, strict=True)], constant_values=-1)


@OPTIONS
@pytest.mark.parametrize("x", [numbered(8, 12), numbered(10, 7).T], ids=["whole", "ragged"])
def test_local_tile(run, x, options):
    full = padded(x, (8, 12))
    tiles = [full[i : i + 4, j : j + 4].ravel("F") for j in (0, 4, 8) for i in (0, 4)]
    for coord in ("%i", "(rem(%i, 2), %i / 2)"):
        part = f"local_tile({{}}, (4, 4), {coord})"
        np.testing.assert_array_equal(parts(run, x, options, part, 6, 16), tiles)


@OPTIONS
@pytest.mark.parametrize("strides", [(1, 2), (3, 1)], ids=str)
def test_local_partition(run, strides, options):
    x = numbered(5, 8)
    expected = np.zeros((6, 9))
    for i, j in itertools.product(range(2), range(3)):
        expected[np.dot((i, j), strides)] = padded(x, (6, 9))[i::2, j::3].ravel("F")
    part = f"local_partition(local_tile({{}}, (6, 9), 0), (2, 3):{strides}, %i)"
    np.testing.assert_array_equal(parts(run, x, options, part, 6, 9), expected)


@OPTIONS
@pytest.mark.parametrize("columns", [24, 20, 19])
def test_partition(run, columns, options):
    x = numbered(7, columns)
    # (tile, thread, value) along each mode; a thread's values are row-major.
    cells = padded(x, (8, 24)).reshape(2, 2, 2, 2, 3, 4)
    expected = cells.transpose(1, 4, 3, 0, 2, 5).reshape(6, 32)
    copy = "make_tiled_copy((2, 3):(3, 1), (2, 4):(4, 1))"
    part = f"partition({copy}, local_tile({{}}, (8, 24), 0), %i)"
    np.testing.assert_array_equal(parts(run, x, options, part, 6, 32), expected)


def test_gather_with_rows_extents_and_strides_from_memory(run, rng):
    body = """
      %layout = cute.let((%geometry[0], %geometry[1]):(%geometry[2], %geometry[3]))
      %row = cute.let(make_tensor(get_iterator(%memory), %layout)[%rows[block_idx()], _])
      cute.for %column = thread_idx() to size(%row) step block_dim() {
        cute.store(%out, (block_idx(), %column), %row[%column])
      }"""
    source = in_kernel("%memory, %geometry, %rows, %out", body, 32, "size(%rows)")
    memory = rng.random((50, 140), np.float32)
    rows = rng.integers(0, 50, 23, np.int64)
    geometry = np.array([50, 70, 140, 2], np.int32)
    out = poisoned((23, 70), "f4")
    result = run(source, "--check", memory=memory, geometry=geometry, rows=rows, out=out)
    np.testing.assert_array_equal(result["out"], memory[rows, ::2])


def test_an_offset_beyond_32_bits_from_a_32_bit_row(run):
    source = """cute.func @main(%row: i32) {
      %t = cute.make_tensor(int_to_ptr(0, bf16, gmem), (536870913, 4):(4, 1))
      cute.print(ptr_to_int(get_iterator(%t[%row, _])) / 2)
    }"""
    assert run(source, row=536870912).stdout == "2147483648\n"


def test_unsigned_stays_unsigned_through_a_launch(run):
    source = """
      cute.kernel @widen(%tile, %out) { cute.store(%out, 0, convert(%tile[1], i32)) }
      cute.func @main(%x, %out) {
        cute.launch @widen(local_tile(%x, (2,), 1), %out) grid(1) block(1)
      }"""
    assert run(source, x=np.full(4, 0xF0, np.uint8), out=poisoned(1, "i4"))["out"] == [240]


def test_bounds_below_zero_hold_nothing(run):
    source = """cute.func @main(%n) {
      %tile = cute.local_tile(make_identity_tensor(8), 4, %n - 3)
      cute.printf("{} {} {}", in_bounds(%n, %n - 9), in_bounds(%tile, %n - 9)[0], in_bounds(-%n, 9))
    }"""
    assert run(source, n=3).stdout == "false false false"


@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize(
    ("src", "dst"), [("", ""), (":dynamic", ""), ("", ":dynamic")], ids=["static", "src", "dst"]
)
def test_copy_and_fill_under_one_truth_value(run, src, dst, enabled):
    body = "cute.copy(%x, %y) if %on\n cute.fill(%x, 9) if %on"
    x, y = numbered(2, 3), poisoned((2, 3), "i4")
    result = run(in_kernel("%x, %y, %on", body), x=Tensor(x, src), y=Tensor(y, dst), on=enabled)
    np.testing.assert_array_equal(result["y"], x if enabled else y)
    np.testing.assert_array_equal(result["x"], np.full_like(x, 9) if enabled else x)


def random_view(rng, pointer, shape, repeats):
    """The text of a view of `pointer`, and its offsets. Some strides are dynamic."""
    strides, step = [0] * len(shape), int(rng.choice([1, 1, 1, 2]))
    for mode in rng.permutation(len(shape)):
        strides[mode] = step * int(rng.choice([1, 1, 1, 1, -1, 0 if repeats else 1]))
        step = step * shape[mode] + int(rng.choice([0, 0, 0, 1, 2, 4]))
    start = 2048 + int(rng.choice([0, 0, 0, 2, 4, 8]))
    text = ", ".join(f"{s} * %one" if rng.random() < 0.2 else str(s) for s in strides)
    offsets = start + np.tensordot(strides, np.indices(shape), 1).ravel("F")
    return f"make_tensor(get_iterator({pointer}) + {start}, {shape}:({text}))", offsets


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(12, 300))]
)
def test_copy_between_random_layouts_under_a_random_predicate(run, seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype([ml_dtypes.uint4, "?", "u1", "f2", "i4", "f8"][seed % 6])
    shape = tuple(map(int, rng.permutation([rng.choice([4, 8, 16]), *rng.integers(1, 4, 2)])))
    src, sources = random_view(rng, "%x", shape, repeats=True)
    dst, targets = random_view(rng, "%y", shape, repeats=False)
    predicate = f"make_tensor(get_iterator(%on), make_layout({shape}))"
    body = f"cute.copy({src}, {dst}) if {predicate}"
    if rng.random() < 0.5:
        body = f"""%registers = cute.make_fragment_like({src})
                   cute.copy({src}, %registers) if {predicate}
                   cute.copy(%registers, {dst}) if {predicate}"""
    x, y = rng.integers(0, 2 if dtype.kind == "b" else 16, (2, 4096)).astype(dtype)
    on = rng.random(len(sources)) < rng.choice([0.5, 0.9, 1])
    source = in_kernel("%x, %y, %on, %one", body)
    result = run(source, "--check", x=x.copy(), y=y.copy(), on=on, one=1)
    y[targets[on]] = x[sources[on]]
    np.testing.assert_array_equal(result["y"].astype(int), y.astype(int))


def test_copy_reads_all_before_it_writes(run):
    body = "cute.copy(%x, permute(%x, (1, 0)))"
    result = run(in_kernel("%x", body), x=numbered(5, 5))
    np.testing.assert_array_equal(result["x"], numbered(5, 5).T)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("cute.print(%x[%n])", "the index 6 is outside a mode of extent 6"),
        ("cute.store(%x, (0, -%n), 1)", "the index -6 is outside a mode of extent 3"),
        ("cute.print(local_partition(%x, (2, 3), %n))", "thread 6 is outside a layout of 6"),
        ("cute.print(assume_aligned(get_iterator(%x) + %n, 16))", "is not aligned to 16 bytes"),
        ("cute.print(local_tile(make_fragment(8, f32), 4, %n))", "the index 6 is outside"),
    ],
)
def test_errors_at_run_time(run, statement, message):
    source = in_kernel("%x, %n", statement)
    assert message in run.fails(source, "--check", x=numbered(2, 3), n=6)
