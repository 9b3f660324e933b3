"""Each family of atoms against NumPy. The same tests on a GPU show that the simulator agrees."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from harness import in_kernel, poisoned, tool

BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
MATMUL = 'cute.import "lib/matmul.mlir"\n'


def operands(rng, m, n, k, a_type, b_type, c_type):
    """A (M,K), B (N,K), C (M,N) of small integers, and C + A B^T."""
    ranges = {np.int8: (-128, 128), np.uint8: (0, 256)}
    a, b, c = (
        rng.integers(*ranges.get(dtype, (-3, 4)), shape)
        for dtype, shape in [(a_type, (m, k)), (b_type, (n, k)), (c_type, (m, n))]
    )
    return {"a": a.astype(a_type), "b": b.astype(b_type), "c": c.astype(c_type)}, c + a @ b.T


def tiled_mma(atom, atoms):
    return f"""
    %atom = cute.make_mma_atom({atom}, type = element_type(%a), b_type = element_type(%b),
                               accumulator = element_type(%c))
    %mma = cute.make_tiled_mma(%atom, {atoms})
    %t = cute.thread_idx"""


def gemm_body(atom, atoms, a, b, wait="", fence=""):
    return f"""{tiled_mma(atom, atoms)}
    %mine = cute.partition_c(%mma, %c, %t)
    %sums = cute.make_fragment_c(%mma, get_shape(%c))
    cute.copy(%mine, %sums)
    {a}
    {b}
    {fence}
    cute.gemm(%mma, %ra, %rb, %sums)
    {wait}
    cute.copy(%sums, %mine)"""


def in_registers(x):
    return f"""%r{x} = cute.make_fragment_{x}(%mma, get_shape(%{x}))
    cute.copy(partition_{x}(%mma, %{x}, %t), %r{x})"""


def staged(x, layout):
    return f"""%s{x} = cute.alloc_smem_tensor(element_type(%{x}), {layout})
    cute.for %i = %t to size(%{x}) step block_dim() {{
      cute.store(%s{x}, %i, %{x}[%i])
    }}
    cute.fence_proxy_async
    cute.sync_threads"""


def swizzled(x, column_major):
    major = str(column_major).lower()
    extents = f"size<[0]>(%{x}), size<[1]>(%{x})"
    return f"slice(@staged_layout(element_type(%{x}), {extents}, 1, {major}), (_, _, 0))"


def by_ldmatrix(x, column_major, bits=128):
    name = "ldmatrix_trans" if column_major else "ldmatrix"
    return f"""{staged(x, swizzled(x, column_major))}
    %r{x} = cute.make_fragment_{x}(%mma, get_shape(%{x}))
    %copy_{x} = cute.make_tiled_copy_{x}(make_copy_atom({name}, element_type(%a), {bits}), %mma)
    cute.copy(%copy_{x}, partition_src(%copy_{x}, %s{x}, %t), retile(%copy_{x}, %r{x}))"""


def shaped(*shape):
    return f"mma_sync, shape = {shape}"


@pytest.mark.parametrize(
    ("atom", "a_type", "b_type", "c_type"),
    [
        ("mma_sync", np.float16, np.float16, np.float32),
        ("mma_sync", np.float16, np.float16, np.float16),
        ("mma_sync", BF16, BF16, np.float32),
        ("mma_sync", np.float32, np.float32, np.float32),
        ("mma_sync", np.int8, np.int8, np.int32),
        ("mma_sync", np.uint8, np.int8, np.int32),
        ("mma_sync", E4M3, E5M2, np.float32),
        ("mma_sync", np.float64, np.float64, np.float64),
        (shaped(16, 8, 8), np.float16, np.float16, np.float32),
        (shaped(16, 8, 8), np.float16, np.float16, np.float16),
        (shaped(16, 8, 8), BF16, BF16, np.float32),
        (shaped(16, 8, 4), np.float32, np.float32, np.float32),
        (shaped(16, 8, 16), np.int8, np.uint8, np.int32),
        (shaped(8, 8, 16), np.uint8, np.uint8, np.int32),
        ("fma", np.float16, np.float16, np.float32),
        ("fma", np.int64, np.int64, np.int64),
    ],
)
def test_mma_from_registers(run, rng, atom, a_type, b_type, c_type):
    atoms, k = ("(8, 16)", 5) if atom == "fma" else ('"(2,2):(2,1)"', 64)
    tensors, expected = operands(rng, 64, 32, k, a_type, b_type, c_type)
    body = gemm_body(atom, atoms, in_registers("a"), in_registers("b"))
    result = run(in_kernel("%a, %b, %c", body, 128), "--check", **tensors)
    np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.simulator
@pytest.mark.parametrize(("k", "c_type"), [(16, np.float32), (16, np.float16), (32, np.float16)])
def test_later_forms_of_fp8(run, rng, k, c_type):
    tensors, expected = operands(rng, 32, 16, 64, E4M3, E5M2, c_type)
    body = gemm_body(shaped(16, 8, k), "(1, 1)", in_registers("a"), in_registers("b"))
    result = run(in_kernel("%a, %b, %c", body, 32), "--check", "--target=sm_100", **tensors)
    np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.parametrize("shape", [(8, 8, 4), (16, 8, 4), (16, 8, 8), (16, 8, 16)])
def test_f64_is_a_chain_of_fused_multiply_adds(run, rng, shape):
    a, b, c = (rng.standard_normal(extents) for extents in [(16, 32), (16, 32), (16, 16)])
    expected = c.copy()
    for m, n, k in np.ndindex(16, 16, 32):
        expected[m, n] = Fraction(a[m, k]) * Fraction(b[n, k]) + Fraction(expected[m, n])
    body = gemm_body(shaped(*shape), "(1, 1)", in_registers("a"), in_registers("b"))
    result = run(in_kernel("%a, %b, %c", body, 32), "--check", a=a, b=b, c=c)
    np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.parametrize(
    ("atom", "atoms"),
    [
        ("mma_sync", "(2, 1, 2)"),
        (shaped(16, 8, 8), '"(1,2,2):(0,2,1)", (32, _, "(8,2,2):(1,16,8)")'),
        ("fma", '"(8,4,4):(16,1,4)", ("(8,4):(4,1)", "(4,2):(2,1)")'),
    ],
)
def test_atoms_along_k_sum_a_part_each(run, rng, atom, atoms):
    tensors, expected = operands(rng, 32, 16, 64, np.float16, np.float16, np.float32)
    body = f"""{tiled_mma(atom, atoms)}
    %sums = cute.make_fragment_c(%mma, get_shape(%c))
    cute.gemm(%mma, partition_a(%mma, %a, %t), partition_b(%mma, %b, %t), %sums, accumulate = false)
    %mine = cute.partition_c(%mma, %c, %t)
    cute.static_for %i = 0 to size(%sums) {{
      %old = cute.atomic(%mine, %i, %sums[%i], add)
    }}"""
    result = run(in_kernel("%a, %b, %c", body, 128), "--check", **tensors)
    np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.parametrize(
    ("atom", "atoms", "column_major"),
    [
        ("mma_sync", "(2, 2, 1), (32, 32, 16)", False),
        ("mma_sync", "(4, 1, 1), (64, 16, 32)", True),
        ("mma_sync", '(2, 2, 1), (64, "(8,2,2):(1,16,8)", 32)', False),
        (shaped(16, 8, 8), "(2, 2), (_, _, 16)", True),
    ],
)
def test_ldmatrix_feeds_a_permuted_mma(run, rng, atom, atoms, column_major):
    tensors, expected = operands(rng, 64, 64, 64, np.float16, np.float16, np.float32)
    body = gemm_body(atom, atoms, by_ldmatrix("a", column_major), by_ldmatrix("b", column_major))
    result = run(MATMUL + in_kernel("%a, %b, %c", body, 128), "--check", **tensors)
    np.testing.assert_array_equal(result["c"], expected)


@pytest.mark.parametrize("accumulate", ["true", "false", "eq(block_idx(), 0)"])
@pytest.mark.parametrize(
    ("atom", "atoms"), [("fma", "(8, 16)"), ("mma_sync", "(2, 2)"), ("wgmma_rs, n = 16", "(1, 1)")]
)
def test_gemm_writes_a_d_and_keeps_c(run, rng, atom, atoms, accumulate):
    tensors, expected = operands(rng, 64, 32, 32, np.float16, np.float16, np.float32)
    c = tensors["c"].copy()
    body = f"""{tiled_mma(atom, atoms)}
    {staged("b", swizzled("b", False))}
    {in_registers("a")}
    {in_registers("c")}
    %rd = cute.make_fragment_like(%rc)
    cute.fill(%rd, 1000)
    cute.wgmma_fence(%ra, %rd)
    cute.gemm(%mma, %ra, partition_b(%mma, %sb, %t), %rc, {accumulate}, d = %rd)
    cute.wgmma_commit
    cute.wgmma_wait(0, %rd)
    cute.copy(%rd, partition_c(%mma, %d, %t))
    cute.copy(-%rc, partition_c(%mma, %c, %t))"""
    source = MATMUL + in_kernel("%a, %b, %c, %d", body, 128)
    result = run(source, "--check", **tensors, d=poisoned(c.shape, c.dtype))
    np.testing.assert_array_equal(result["d"], expected - c * (accumulate == "false"))
    np.testing.assert_array_equal(result["c"], -c)


@pytest.mark.parametrize(
    ("dtype", "column_major", "bits"),
    [(np.float16, major, bits) for major in (False, True) for bits in (32, 64, 128)]
    + [(np.int8, False, 128), (np.float32, False, 128)],
)
def test_ldmatrix_feeds_an_mma(run, rng, dtype, column_major, bits):
    c_type = np.int32 if dtype == np.int8 else np.float32
    tensors, expected = operands(rng, 64, 32, 64, dtype, dtype, c_type)
    loads = [by_ldmatrix(x, column_major, bits) for x in "ab"]
    source = MATMUL + in_kernel("%a, %b, %c", gemm_body("mma_sync", "(2, 2)", *loads), 128)
    np.testing.assert_array_equal(run(source, "--check", **tensors)["c"], expected)


def check_store(run, rng, mma, copy, column_major):
    body = f"""
    %mma = cute.make_tiled_mma({mma})
    %copy = cute.{copy}
    %shared = cute.alloc_smem_tensor(f16, {swizzled("x", column_major)})
    %t = cute.thread_idx
    %values = cute.make_fragment_c(%mma, get_shape(%x))
    cute.copy(partition_c(%mma, %x, %t), %values)
    cute.copy(%copy, retile(%copy, %values), partition_dst(%copy, %shared, %t))
    cute.sync_threads
    cute.copy(local_partition(%shared, (8, 16), %t), local_partition(%y, (8, 16), %t))"""
    x = rng.standard_normal((64, 64)).astype(np.float16)
    result = run(
        MATMUL + in_kernel("%x, %y", body, 128), "--check", x=x, y=poisoned(x.shape, x.dtype)
    )
    np.testing.assert_array_equal(result["y"], x)


@pytest.mark.parametrize("bits", [32, 64, 128])
@pytest.mark.parametrize("column_major", [False, True])
def test_stmatrix_stores_an_accumulator(run, rng, column_major, bits):
    name = "stmatrix_trans" if column_major else "stmatrix"
    copy = f"make_tiled_copy_c(make_copy_atom({name}, f16, {bits}), %mma)"
    check_store(run, rng, "make_mma_atom(mma_sync, f16, f16), (2, 2)", copy, column_major)


@pytest.mark.parametrize(
    ("mma", "atom"),
    [
        ("make_mma_atom(wgmma, f16, f16, 64)", "stmatrix, f16"),
        ("make_mma_atom(mma_sync, f16, f16), (2, 2), (32, 32)", "universal, f16, 32"),
        ("make_mma_atom(mma_sync, f16, f16), (2, 2), (64, 32)", "stmatrix, f16"),
    ],
)
def test_the_smallest_copy_of_c(run, rng, mma, atom):
    smallest = "make_tiled_copy_c_atom(make_copy_atom(stmatrix, f16), %mma)"
    check_store(run, rng, mma, f"make_tiled_copy_src(make_copy_atom({atom}), {smallest})", False)


def check_wgmma(run, rng, n, k, types, a_layout, b_layout):
    """A layout is text; for A, None means registers."""
    tensors, expected = operands(rng, 128, n, k, *types)
    a, b = (
        f"{staged(x, layout)}\n%r{x} = cute.partition_{x}(%mma, %s{x}, %t)"
        if layout
        else in_registers(x)
        for x, layout in (("a", a_layout), ("b", b_layout))
    )
    body = gemm_body(
        f"{'wgmma' if a_layout else 'wgmma_rs'}, n = {n}",
        "(2, 1)",
        a,
        b,
        fence=f"cute.wgmma_fence(%sums{'' if a_layout else ', %ra'})",
        wait="cute.wgmma_commit\ncute.wgmma_wait(0, %sums)",
    )
    result = run(MATMUL + in_kernel("%a, %b, %c", body, 256), "--check", **tensors)
    np.testing.assert_array_equal(result["c"], expected)


F16 = np.float16, np.float16, np.float32


def widths(every, quick):
    return [n if n in quick else pytest.param(n, marks=pytest.mark.long) for n in every]


@pytest.mark.parametrize("n", widths([8, 24, *range(16, 257, 16)], quick=(24, 256)))
def test_integer_wgmma_of_every_width(run, rng, n):
    types = np.int8, np.uint8, np.int32
    check_wgmma(run, rng, n, 64, types, swizzled("a", False), swizzled("b", False))


@pytest.mark.parametrize("n", widths(range(8, 257, 8), quick=(8, 40, 256)))
def test_wgmma_of_every_width(run, rng, n):
    check_wgmma(run, rng, n, 32, F16, swizzled("a", False), swizzled("b", False))


@pytest.mark.parametrize("column_major", [False, True])
@pytest.mark.parametrize(("n", "k"), [(24, 16), (48, 48), (96, 32), (128, 128)])
def test_wgmma_under_every_swizzle(run, rng, n, k, column_major):
    check_wgmma(run, rng, n, k, F16, swizzled("a", column_major), swizzled("b", column_major))


def test_wgmma_without_a_swizzle(run, rng):
    a, b = '"((8,16),(8,4)):((8,256),(1,64))"', '"((8,2),(8,4)):((8,64),(1,128))"'
    check_wgmma(run, rng, 16, 32, F16, a, b)


@pytest.mark.parametrize("from_registers", [False, True])
@pytest.mark.parametrize(
    "types",
    [
        (BF16, BF16, np.float32),
        (np.float16, np.float16, np.float16),
        (np.float32, np.float32, np.float32),
        (E4M3, E4M3, np.float32),
        (E5M2, E4M3, np.float32),
        (E4M3, E5M2, np.float16),
        (np.int8, np.int8, np.int32),
        (np.uint8, np.uint8, np.int32),
        (np.int8, np.uint8, np.int32),
        (np.uint8, np.int8, np.int32),
    ],
)
def test_wgmma_of_every_type(run, rng, types, from_registers):
    a = None if from_registers else swizzled("a", False)
    check_wgmma(run, rng, 32, 64, types, a, swizzled("b", False))


@pytest.mark.parametrize(("atom", "rest"), [("cp_async", -1), ("cp_async_zfill", 0)])
def test_cp_async_under_a_predicate(run, atom, rest):
    body = f"""
    %copy = cute.make_tiled_copy(32, 4, make_copy_atom({atom}, i32))
    %t = cute.thread_idx
    %shared = cute.partition(%copy, alloc_smem_tensor(i32, 128), %t)
    cute.fill(%shared, -1)
    cute.copy(%copy, partition(%copy, %x, %t), %shared) if lt(%t, 2)
    cute.cp_async_commit
    cute.cp_async_wait
    cute.copy(%shared, partition(%copy, %y, %t))"""
    x = np.arange(1, 129, dtype=np.int32)
    result = run(in_kernel("%x, %y", body, 32), "--check", x=x, y=np.full_like(x, 7))
    np.testing.assert_array_equal(result["y"], [*range(1, 9), *[rest] * 120])


def tma_source(layout, origin, store, launch="grid(1)", multicast="none"):
    """Loads a tile of x, in block 0 for all blocks; each block then runs `store`."""
    return f"""{MATMUL}
    cute.kernel @kernel(%load, %store, %layout, %y) {{
      %tile = cute.alloc_smem_tensor(%load[element], %layout, align = 1024)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %load[bytes])
      cute.cluster_sync
      cute.if eq(block_idx(), 0) {{
        cute.tma_load(%load, {origin}, %tile, %barrier, multicast = {multicast})
      }}
      cute.mbarrier_wait(%barrier, 0)
      {store}
      cute.tma_store_commit
      cute.tma_store_wait
      cute.cluster_sync
    }}
    cute.func @main(%x, %y) {{
      %layout = cute.let({layout})
      %store = cute.if {str("%store" in store).lower()} {{
        cute.yield make_tma_atom(%y, %layout)
      }} else {{
        cute.yield none
      }}
      cute.launch @kernel(make_tma_atom(%x, %layout), %store, %layout, %y) {launch} block(1)
    }}"""


@pytest.mark.parametrize(
    ("dtype", "columns"),
    [(np.float16, 8), (np.float16, 16), (np.float32, 16), (np.uint8, 128), (np.float64, 48)],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_tma_load_fills_the_edges_with_zeros(run, rng, dtype, columns, transposed):
    x = rng.integers(1, 100, (40, columns + 16)).astype(dtype)
    expected = np.pad(x, 512)[512 + 20 : 512 + 52, 512 - 16 : 512 - 16 + columns]
    origin = (20, -16)
    if columns <= 16:
        expected, origin = np.pad(x, (0, 512))[20:52, 16 : 16 + columns], (20, 16)
    if transposed:
        x, expected, origin = x.T, expected.T, origin[::-1]
    source = tma_source(swizzled("y", transposed), origin, "cute.copy(%tile, %y)")
    result = run(source, "--check", x=x, y=poisoned(expected.shape, dtype))
    np.testing.assert_array_equal(result["y"], expected)


def test_tma_takes_any_stride_for_a_mode_of_extent_1(run, rng):
    x = rng.standard_normal((32, 128)).astype(np.float16)
    x = np.lib.stride_tricks.as_strided(x, (1, 32, 128), (2, 256, 2))
    source = tma_source(
        '"(1,32,128):(0,128,1)"', (0, 0, 0), "cute.tma_store(%store, %tile, (0, 0, 0))"
    )
    value = f"@{run.save('x', x)}:strides=(1,128,1)"
    np.testing.assert_array_equal(run(source, x=value, y=poisoned(x.shape, x.dtype))["y"], x)


def test_tma_cuts_a_long_tile_of_five_modes_into_boxes(run, rng):
    x = rng.integers(0, 1000, (2, 3, 2, 2, 640), np.int32)
    layout, zeros = '"(2,3,2,2,640):(7680,2560,1280,640,1)"', (0,) * 5
    source = tma_source(layout, zeros, f"cute.tma_store(%store, %tile, {zeros})")
    np.testing.assert_array_equal(run(source, x=x, y=poisoned(x.shape, x.dtype))["y"], x)


@pytest.mark.parametrize(
    ("dtype", "name", "combine"),
    [
        (np.float32, "add", np.add),
        (BF16, "add", np.add),
        (np.float16, "max", np.maximum),
        (np.int32, "min", np.minimum),
        (np.uint32, "xor", np.bitwise_xor),
    ],
)
def test_tma_reduces_inside_the_tensor_alone(run, rng, dtype, name, combine):
    x, y = rng.integers(-50, 50, (2, 12, 24)).astype(dtype)
    store = f"cute.tma_store(%store, %tile, (4, 8), reduce = {name})"
    expected = y.copy()
    expected[4:, 8:] = combine(y[4:, 8:], x[:8, :16])
    result = run(tma_source('"(16,32):(32,1)"', (0, 0), store), "--check", x=x, y=y)
    np.testing.assert_array_equal(result["y"], expected)


def test_tma_keeps_subnormal_sums(run):
    x, y = np.full((12, 24), 1e-40, np.float32), np.full((12, 24), -3e-40, np.float32)
    store = "cute.tma_store(%store, %tile, (4, 8), reduce = add)"
    result = run(tma_source('"(16,32):(32,1)"', (0, 0), store), x=x, y=y)
    y[4:, 8:] += x[:8, :16]
    np.testing.assert_array_equal(result["y"], y)


@pytest.mark.parametrize("blocks", [2, 16])
def test_tma_multicasts_to_the_cluster(run, rng, blocks):
    x = rng.standard_normal((8, 32)).astype(np.float32)
    source = tma_source(
        '"(8,32):(32,1)"',
        (0, 0),
        "cute.tma_store(%store, %tile, (8 * block_rank(), 0))",
        f"grid({blocks}) cluster({blocks})",
        2**blocks - 1,
    )
    result = run(source, "--check", x=x, y=poisoned((8 * blocks, 32), x.dtype))
    np.testing.assert_array_equal(result["y"], np.tile(x, (blocks, 1)))


def test_blocks_of_a_cluster_share_their_memory(run):
    source = """
    cute.kernel @kernel(%y) {
      %cells = cute.alloc_smem_tensor(i32, 2)
      %barrier = cute.alloc_smem_array(i64, 1)
      %me = cute.block_rank
      %next = cute.rem(%me + 1, 4)
      cute.mbarrier_init(%barrier, 1)
      cute.store(%cells, 0, 100 + %me)
      cute.fence_mbarrier_init
      cute.cluster_arrive
      cute.cluster_wait
      %theirs = cute.map_to_block(%cells, %next)
      cute.store(%theirs, 1, %theirs[0] * 10 + %me)
      cute.mbarrier_arrive(%barrier, block = %next, scope = cluster)
      cute.mbarrier_wait(%barrier, 0, scope = cluster)
      cute.store(%y, (cluster_idx(), %me), %cells[1])
      cute.cluster_sync
    }
    cute.func @main(%y) {
      cute.launch @kernel(%y) grid(8) block(1) cluster(4)
    }"""
    result = run(source, "--check", y=poisoned((2, 4), np.int32))
    np.testing.assert_array_equal(result["y"], [[1003, 1010, 1021, 1032]] * 2)


def test_atoms_are_drawn():
    rows = tool("cute-layout", "--atom", "mma_sync,f16").stdout.splitlines()
    assert [row[0] for row in rows if row[1:3] == ": "] == ["a", "b", "c"]
    # Row 9 of C starts with the third and fourth values of thread 4.
    row = [row for row in rows if row.split()[:1] == ["9"]][-1]
    assert row.replace("|", " ").replace(" ", "").startswith("9T4V2T4V3T5V2")
    assert "<svg" in tool("cute-layout", "--svg", "--atom", "ldmatrix_trans,bf16,64").stdout
    shared = tool("cute-layout", "--atom", "wgmma,f8e4m3").stdout
    assert "b: (128,(256,32)):(0,(1,256))" in shared
    assert "T0 V8191+" in shared
    assert "b: ((4,8),2):" in tool("cute-layout", "--atom", "mma_sync,f16,(16,8,8)").stdout
    assert "multiple of 8" in tool("cute-layout", "--atom", "wgmma,f16,12", status=1).stderr
