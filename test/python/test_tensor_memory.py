"""tcgen05's atoms against NumPy, on the simulator, which knows nothing of their layouts."""

import re
import shutil

import numpy as np
import pytest
from harness import in_kernel, poisoned
from test_atoms import BF16, E4M3, E5M2, operands
from test_scaled_atoms import FORMATS, scaled_operands, spelled

pytestmark = pytest.mark.simulator
long = pytest.mark.long
F16, F32 = np.float16, np.float32

# A block copies its partitions of the whole operands, and its sums go straight to `d`.
SOURCE = """
cute.import "lib/matmul.mlir"

// Two 4-bit elements share a byte, so one thread must write both.
cute.func private @staged(%part, %across) {
  %rows = cute.size(get_shape(%part)[0, 0])
  %depth = cute.size(get_shape(%part)[0, 1])
  %type = cute.element_type(%part)
  %tile = cute.alloc_smem_tensor(%type, slice(@staged_layout(
      %type, %rows * size<[1]>(%part), %depth * size<[2]>(%part), 1, %across), (_, _, 0)))
  %atoms = cute.tiled_divide(%tile, (%rows, %depth))
  cute.for %row = thread_idx() to %rows step 128 {
    cute.call @copy_row(%part[(%row, _), _, _], %atoms[(%row, _), _, _])
  }
  cute.return %atoms
}

cute.func private @copy_row(%from, %to) {
  cute.for %i = 0 to size(%from) {
    cute.store(%to, %i, %from[%i])
  }
}

// Chunks of 128 rows and 4 blocks, as a tensor of (rows and blocks of an atom, 1, atoms along K).
cute.func private @staged_scales(%scales, %per_atom) {
  %rows = cute.size<[0]>(%scales)
  %chunks = cute.let((ceil_div(%rows, 128), size<[1]>(%scales) / 4))
  %tile = cute.alloc_smem_tensor(element_type(%scales), align = 128,
      layout = (((32, 4, %chunks[0]), (4, %chunks[1])):((16, 4, 512), (1, 512 * %chunks[0]))))
  cute.for %row = thread_idx() to size<[0]>(%tile) step 128 {
    cute.call @copy_row(%scales[min(%row, %rows - 1), _], %tile[%row, _])
  }
  cute.return tiled_divide(%tile, (size<[0]>(%tile), %per_atom))
}

cute.func private @fill(%shape, %from, %to, %blocks) {
  %cells = cute.make_tensor(get_iterator(%to), filter_zeros(get_layout(%to)))
  %copy = cute.make_tmem_copy(
      make_tmem_atom(tmem_fill, %shape, element_type(%to), blocks = %blocks), %cells)
  cute.copy(%copy, partition_src(%copy, %from, 0), partition_dst(%copy, %cells, 0))
}

cute.func private @meet(%blocks) {
  cute.if eq(%blocks, 2) {
    cute.cluster_sync
  } else {
    cute.sync_threads
  }
}

cute.kernel @kernel(%mma, %a, %b, %d, %sa, %sb, %how) {
  %blocks = cute.let(%mma[threads])
  %rank = cute.rem(block_idx(), %blocks)
  %t = cute.thread_idx
  %slot = cute.alloc_smem_array(i32, 1)
  %done = cute.alloc_smem_array(i64, 1)
  cute.if eq(warp_idx(), 0) {
    cute.tmem_alloc(%slot, 512, %blocks)
    cute.if elect() {
      cute.mbarrier_init(%done, 1)
      cute.fence_mbarrier_init
    }
  }
  %left = cute.call @staged(partition_a(%mma, %a, %rank), %how[across])
  %right = cute.call @staged(partition_b(%mma, %b, %rank), %how[across])
  cute.sync_threads
  %start = cute.int_to_ptr(%slot[0], ui32, tmem)
  %sums = cute.make_tensor(recast(%start, element_type(%d)),
                           make_tmem_layout(%mma, c, get_shape(%d)))
  %free = cute.let(%start + tmem_columns(%sums))
  %operand = cute.if is_none(%how[a]) {
    cute.yield %left
  } else {
    cute.yield make_tensor(recast(%free, element_type(%a)),
                           make_tmem_layout(%mma, a, get_shape(%left)))
  }
  cute.if %how[stores] {
    %store = cute.make_tmem_copy(make_tmem_atom(tmem_store, %how[a], element_type(%a), 2), %operand)
    %mine = cute.partition_src(%store, %left, %t)
    %values = cute.make_fragment_like(%mine)
    cute.copy(%mine, %values)
    cute.copy(%store, %values, partition_dst(%store, %operand, %t))
    cute.tmem_wait(stores)
  }
  %scales = cute.if is_none(%sa) {
    cute.yield make_struct(a = none, b = none)
  } else {
    %type = cute.element_type(%sa)
    %per_atom = cute.let(%mma[tile][2] / %mma[atom][scale_block])
    cute.yield make_struct(
        staged_a = @staged_scales(local_tile(%sa, (128, size<[1]>(%sa)), (%rank, 0)), %per_atom),
        staged_b = @staged_scales(%sb, %per_atom),
        a = make_tensor(recast(%free, %type), make_tmem_layout(%mma, scale_a, get_shape(%a))),
        b = make_tensor(recast(%free + 64, %type), make_tmem_layout(%mma, scale_b, get_shape(%b))))
  }
  cute.fence_proxy_async
  cute.call @meet(%blocks)
  cute.if and(eq(%t, 0), eq(%rank, 0)) {
    cute.if not(or(is_none(%how[a]), %how[stores])) {
      cute.call @fill(%how[a], %left, %operand, %blocks)
    }
    cute.if not(is_none(%sa)) {
      cute.call @fill("32x128b.warpx4", %scales[staged_a], %scales[a], %blocks)
      cute.call @fill("32x128b.warpx4", %scales[staged_b], %scales[b], %blocks)
    }
    cute.gemm(%mma, %operand, %right, %sums, false, scale_a = %scales[a], scale_b = %scales[b],
              negate_b = %how[negate])
    cute.tcgen05_commit(%done, %blocks, where(eq(%blocks, 2), 3, none))
  }
  cute.mbarrier_wait(%done, 0)
  %load = cute.make_tmem_copy(make_tmem_atom(tmem_load, %how[load], element_type(%d), 2,
                                             packed = eq(bit_width(%d), 16)), %sums)
  %out = cute.partition_dst(%load, partition_c(%mma, %d, %rank), %t)
  %results = cute.make_fragment_like(%out)
  cute.copy(%load, partition_src(%load, %sums, %t), %results)
  cute.tmem_wait(loads)
  cute.copy(%results, %out)
  cute.call @meet(%blocks)
  cute.if eq(warp_idx(), 0) {
    cute.tmem_free(%start, 512, %blocks)
  }
}

cute.func @main(%a, %b, %d, %sa = none, %sb = none) {
  %atom = cute.make_mma_atom(ATOM, type = element_type(%a), b_type = element_type(%b),
                             accumulator = element_type(%d))
  cute.launch @kernel(make_tiled_mma(%atom), %a, %b, %d, %sa, %sb, make_struct(HOW))
      grid(%atom[threads]) block(128) cluster(%atom[threads])
}"""


def multiply(run, tensors, d, atom, load="32x32b", a=None, across=False, negate=False):
    """`a` is the shape of the store or fill that takes A to tensor memory."""
    stores = bool(a) and a.startswith(("16x", "32x32"))
    how = f'load = "{load}", a = "{a}", stores = {stores}, across = {across}, negate = {negate}'
    how = how.replace('"None"', "none").replace("True", "true").replace("False", "false")
    source = SOURCE.replace("ATOM", f"tcgen05{'_ts' if a else ''}, {atom}").replace("HOW", how)
    tensors = {**tensors, "d": d}
    if shutil.which("ptxas"):
        flags = "--target", "sm_100a", "--emit", "cubin", "-o", run.folder / "kernel.cubin"
        run.compile(source, *flags, **spelled(tensors))
    return run(source, "--check", "--target", "sm_100a", **tensors)["d"]


def check(run, rng, shape, types=(F16, F16, F32), blocks=1, tile=None, **how):
    m, n, k = tile or (*shape[:2], 2 * shape[2])
    tensors, expected = operands(rng, m, n, k, *types)
    expected = (expected - tensors.pop("c")) * (-1 if how.get("negate") else 1)
    atom = f"shape = {shape}, blocks = {blocks}"
    d = multiply(run, tensors, poisoned((m, n), types[2]), atom, **how)
    np.testing.assert_array_equal(d, expected)


@pytest.mark.parametrize(
    ("types", "k", "across"),
    [
        pytest.param((F16, F16, F32), 16, False, marks=long),
        ((F16, F16, F16), 16, True),
        pytest.param((BF16, BF16, F32), 16, True, marks=long),
        pytest.param((F32, F32, F32), 8, False, marks=long),
        pytest.param((E4M3, E5M2, F32), 32, False, marks=long),
        pytest.param((E5M2, E4M3, F16), 32, True, marks=long),
        ((np.int8, np.uint8, np.int32), 32, True),
    ],
)
def test_types(run, rng, types, k, across):
    check(run, rng, (128, 32, k), types, across=across)


@pytest.mark.parametrize(
    ("shape", "blocks", "how"),
    [
        ((64, 16, 16), 1, {"load": "16x256b", "tile": (128, 32, 32), "negate": True}),
        ((128, 32, 16), 2, {"load": "16x64b", "a": "64x128b.warpx2::02_13"}),
        pytest.param((256, 48, 16), 2, {"load": "16x128b", "a": "128x256b"}, marks=long),
        pytest.param((128, 8, 16), 1, {"a": "128x128b", "tile": (256, 16, 16)}, marks=long),
        pytest.param((64, 16, 16), 1, {"load": "16x32bx2", "a": "16x128b"}, marks=long),
        pytest.param((128, 16, 16), 1, {"a": "32x32b"}, marks=long),
        pytest.param((128, 16, 16), 1, {"a": "16x256b"}, marks=long),
        pytest.param((128, 16, 16), 1, {"a": "16x64b"}, marks=long),
        pytest.param((128, 16, 16), 1, {"a": "16x32bx2"}, marks=long),
    ],
)
def test_shapes(run, rng, shape, blocks, how):
    check(run, rng, shape, blocks=blocks, **how)


@long
@pytest.mark.parametrize("load", ["16x64b", "16x128b", "16x256b", "16x32bx2"])
def test_packed_loads(run, rng, load):
    check(run, rng, (128, 64, 16), (F16, F16, F16), load=load)


@pytest.mark.parametrize(
    ("name", "n", "blocks"),
    [
        pytest.param(name, n, blocks, marks=() if (name, n) == ("mxfp4", 32) else long)
        for name in FORMATS
        for n, blocks in [(32, 2), (192, 1)]
    ],
)
def test_block_scales(run, rng, name, n, blocks):
    m, k = 128 * blocks, 8 * FORMATS[name][3]
    tensors, expected = scaled_operands(rng, m, n, k, name)
    atom = f"n = {n}, blocks = {blocks}, scale_type = element_type(%sa)"
    d = multiply(run, tensors, poisoned((m, n), F32), atom)
    np.testing.assert_array_equal(d, expected)


def test_tf32_along_m_and_n_by_tma(run, rng):
    source = """
    cute.kernel @kernel(%atom, %layout, %d) {
      %slot = cute.alloc_smem_array(i32, 1)
      %done = cute.alloc_smem_array(i64, 1)
      %tile = cute.alloc_smem_tensor(f32, %layout)
      %mma = cute.make_mma_atom(tcgen05, f32, n = 128)
      cute.if eq(warp_idx(), 0) {
        cute.tmem_alloc(%slot, 128)
        cute.if elect() {
          cute.mbarrier_init(%done, 1)
        }
      }
      cute.sync_threads
      %sums = cute.make_tensor(int_to_ptr(%slot[0], f32, tmem),
                               make_tmem_layout(%mma, c, (128, 128)))
      cute.if eq(thread_idx(), 0) {
        cute.mbarrier_arrive(%done, %atom[bytes])
        cute.tma_load(%atom, (0, 0), %tile, %done)
        cute.mbarrier_wait(%done, 0)
        cute.gemm(%mma, tiled_divide(%tile, (128, 8)), tiled_divide(%tile, (128, 8)), %sums, false)
        cute.tcgen05_commit(%done)
        cute.mbarrier_wait(%done, 1)
      }
      cute.sync_threads
      %load = cute.make_tmem_copy(make_tmem_atom(tmem_load, "32x32b", f32, 128), %sums)
      %row = cute.make_fragment(128, f32)
      cute.copy(%load, partition_src(%load, %sums, thread_idx()), %row)
      cute.copy(%row, %d[thread_idx(), _])
      cute.sync_threads
      cute.if eq(warp_idx(), 0) {
        cute.tmem_free(get_iterator(%sums), 128)
      }
    }
    cute.func @main(%a, %d) {
      %layout = cute.make_composed_layout(make_swizzle(2, 3, 2), 0, "((32,4),16):((1,512),32)")
      cute.launch @kernel(make_tma_atom(permute(%a, (1, 0)), %layout), %layout, %d)
          grid(1) block(128)
    }"""
    a = rng.integers(-9, 10, (16, 128)).astype(F32)
    d = run(source, "--check", "--target=sm_100f", a=a, d=poisoned((128, 128), F32))["d"]
    np.testing.assert_array_equal(d, a.T @ a)


def test_fill_of_neighbouring_warps(run, rng):
    body = """
    %slot = cute.alloc_smem_array(i32, 1)
    %done = cute.alloc_smem_array(i64, 1)
    %rows = cute.alloc_smem_tensor(i32, "(64,4):(4,1)", align = 128)
    cute.if eq(warp_idx(), 0) {
      cute.tmem_alloc(%slot, 32)
      cute.if elect() {
        cute.mbarrier_init(%done, 1)
        cute.copy(%x, %rows)
        cute.fence_proxy_async
      }
    }
    cute.sync_threads
    %cells = cute.make_tensor(int_to_ptr(%slot[0], i32, tmem), "(128,4):(65536,1)")
    %fill = cute.make_tmem_copy(make_tmem_atom(tmem_fill, "64x128b.warpx2::01_23", i32), %cells)
    cute.if eq(thread_idx(), 0) {
      cute.copy(%fill, partition_src(%fill, %rows, 0), partition_dst(%fill, %cells, 0))
      cute.tcgen05_commit(%done)
    }
    cute.mbarrier_wait(%done, 0)
    %load = cute.make_tmem_copy(make_tmem_atom(tmem_load, "32x32b", i32, 4), %cells)
    %mine = cute.make_fragment(4, i32)
    cute.copy(%load, partition_src(%load, %cells, thread_idx()), %mine)
    cute.copy(%mine, %y[thread_idx(), _])
    cute.sync_threads
    cute.if eq(warp_idx(), 0) {
      cute.tmem_free(get_iterator(%cells), 32)
    }"""
    x = rng.integers(0, 1000, (64, 4), np.int32)
    y = poisoned((128, 4), np.int32)
    y = run(in_kernel("%x, %y", body, 128), "--check", "--target", "sm_100f", x=x, y=y)["y"]
    np.testing.assert_array_equal(y, np.concatenate([x[:32], x[:32], x[32:], x[32:]]))


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ("32x32b", F32, "max, abs = true, nan = true"),
        pytest.param("16x32bx2", np.int32, "min", marks=long),
        pytest.param("32x32b", np.uint32, "max", marks=long),
    ],
)
def test_loads_that_reduce(run, rng, shape, dtype, options):
    body = f"""
    %slot = cute.alloc_smem_array(i32, 1)
    cute.if eq(warp_idx(), 0) {{
      cute.tmem_alloc(%slot, 32)
    }}
    cute.sync_threads
    %t = cute.thread_idx
    %type = cute.element_type(%x)
    %cells = cute.make_tensor(int_to_ptr(%slot[0], %type, tmem), "(128,16):(65536,1)")
    %store = cute.make_tmem_copy(make_tmem_atom(tmem_store, "{shape}", %type, 4), %cells)
    %load = cute.make_tmem_copy(make_tmem_atom(tmem_load, "{shape}", %type, 4), %cells)
    %values = cute.make_fragment(16, %type)
    %reduced = cute.make_fragment(4, %type)
    cute.copy(%x[%t, _], %values)
    cute.copy(%store, %values, partition_dst(%store, %cells, %t))
    cute.tmem_wait(stores)
    cute.fill(%values, 0)
    cute.tmem_load_reduce(%load, partition_src(%load, %cells, %t), %values, %reduced, {options})
    cute.copy(%values, %y[%t, _])
    cute.copy(%reduced, %z[%t, _])
    cute.sync_threads
    cute.if eq(warp_idx(), 0) {{
      cute.tmem_free(get_iterator(%cells), 32)
    }}"""
    x = rng.integers(-999, 999, (128, 16)).astype(dtype)
    tensors = {"x": x, "y": poisoned((128, 16), dtype), "z": poisoned((128, 4), dtype)}
    source = in_kernel("%x, %y, %z", body, 128)
    types = {name: f"128x{t.shape[1]}x{t.dtype.kind}32" for name, t in tensors.items()}
    assert "sm_103f or sm_110f" in run.compile(source, "--target=sm_100a", status=1, **types).stderr
    if shutil.which("ptxas"):
        run.compile(source, "--target=sm_103f", "--emit=cubin", "-o", run.folder / "cubin", **types)
    result = run(source, "--check", "--target=sm_103f", **tensors)
    groups = (abs(x) if "abs" in options else x).reshape(128, 4, 4)
    np.testing.assert_array_equal(result["y"], x)
    np.testing.assert_array_equal(result["z"], getattr(groups, options[:3])(2))


# ---- The bits that CUTLASS 4.7's make_umma_desc and make_instr_desc give for the same operands


def descriptors(run, element, swizzle, layout, scales=None):
    """Of A at the address 0, and of the instruction, for the first MMA of 128 x 128."""
    body = f"""
    %mma = cute.make_mma_atom(tcgen05, {element}, n = 128, scale_type = {scales or "none"})
    %layout = cute.make_composed_layout(make_swizzle({swizzle}), 0, "{layout}")
    %ab = cute.alloc_smem_tensor({element}, %layout, align = 1024)
    %sums = cute.make_tensor(int_to_ptr(0, %mma[c_type], tmem),
                             make_tmem_layout(%mma, c, (128, 128)))"""
    names = ["scale_a", "scale_b"] if scales else []
    for name in names:
        body += f"""
        %{name} = cute.make_tensor(recast(get_iterator(%sums), {scales}), make_tmem_layout(
            %mma, {name}, (128, 4 * %mma[tile][2])))"""
    body += f"\ncute.gemm(%mma, %ab, %ab, %sums{''.join(f', {n} = %{n}' for n in names)})"
    ptx = run.compile(in_kernel("", body, 1), "--target", "sm_100a").stdout
    registers = re.search(r"tcgen05\.mma\S+ \[\S+\], (\S+), \S+, (\S+),", ptx).groups()
    return [int(re.search(rf"\.b\d+\s+{r},.* (-?\d+);", ptx)[1]) % 2**64 for r in registers]


@pytest.mark.parametrize(
    ("swizzle", "layout", "matrix", "instruction"),
    [
        (3, "((128,16),1,4):((64,1),0,16)", 0x4000404000010000, 0x08200010),
        (2, "((128,16),1,(2,2)):((32,1),0,(16,4096))", 0x8000402000010000, 0x08200010),
        (1, "((128,16),1,4):((16,1),0,2048)", 0xC000401000010000, 0x08200010),
        (0, "((128,(8,2)),1,4):((8,(1,1024)),0,2048)", 0x0000400800800000, 0x08200010),
        (3, "(((64,2),16),1,4):(((1,4096),64),0,1024)", 0x4000404002000000, 0x08218010),
        (2, "(((32,4),16),1,4):(((1,2048),32),0,512)", 0x8000402001000000, 0x08218010),
        (1, "(((16,8),16),1,4):(((1,1024),16),0,256)", 0xC000401000800000, 0x08218010),
        (0, "(((8,16),16),1,4):(((1,512),8),0,128)", 0x0000404000080000, 0x08218010),
    ],
)
def test_descriptors_of_layouts(run, swizzle, layout, matrix, instruction):
    assert descriptors(run, "f16", f"{swizzle}, 3, 3", layout) == [matrix, instruction]


@pytest.mark.parametrize(
    ("element", "bits", "scales", "instruction"),
    [
        ("bf16", 16, None, 0x08200490),
        ("f32", 32, None, 0x08200910),
        ("f8E4M3FN", 8, None, 0x08200010),
        ("i8", 8, None, 0x082004A0),
        ("f8E4M3FN", 8, "f8E8M0FNU", 0x08A00000),
        ("f4E2M1FN", 4, "f8E8M0FNU", 0x08A00480),
        ("f4E2M1FN", 4, "f8E4M3FN", 0x08200480),
    ],
)
def test_descriptors_of_types(run, element, bits, scales, instruction):
    k = 256 // bits
    swizzle, layout = f"3, {k.bit_length() - 2}, 3", f"((128,{k}),1,4):(({4 * k},1),0,{k})"
    assert descriptors(run, element, swizzle, layout, scales) == [0x4000404000010000, instruction]


def test_descriptors_of_tf32_along_m(run):
    layout = "(((32,4),8),1,4):(((1,1024),32),0,256)"
    assert descriptors(run, "f32", "2, 3, 2", layout) == [0x2000402001000000, 0x08218910]


@pytest.mark.simulator
@pytest.mark.parametrize("clause", ["", "cluster(3)", "cluster(%n)"])
def test_a_launch_without_pairs_is_refused_by_the_host(run, clause):
    source = f"""
    cute.kernel @kernel() {{
      cute.printf("launched")
      cute.tmem_alloc(alloc_smem_array(i32, 1), 32, blocks = 2)
    }}
    cute.func @main(%x) {{
      %n = cute.cast %x : !cute.int_tuple<"?">
      cute.launch @kernel() grid(6) block(32) {clause}
    }}"""
    result = run(source, "--target=sm_100a", status=1, x=3)
    assert not result.stdout
    assert re.search(f":8:7: error: .* pair of blocks, .* has {3 if clause else 1}", result.stderr)
