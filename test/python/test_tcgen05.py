"""What the simulator makes of Blackwell's instructions, in the forms that Triton does not write.

The layouts are those of the PTX manual and of CUTLASS's traits. No GPU has confirmed them here.
"""

import ml_dtypes
import numpy as np
import pytest
import tensor_memory as tm
from tensor_memory import COLUMNS, SHARED_BYTES, TYPES, codes, deposit, offsets, place, registers

pytestmark = pytest.mark.simulator


def noise(rng, group=1):
    shared = rng.integers(0, 256, (group, SHARED_BYTES), np.uint8)
    return shared, rng.integers(0, 2**32, (group, 128, COLUMNS), np.uint32)


# ---- Moves

# From a thread and a register to a lane and a column, which count 1000 and 1, with two repeats.
SHAPES = {
    "32x32b": ([(32, 1000)], [(2, 1)]),
    "16x64b": ([(2, 8000), (2, 1), (8, 1000)], [(2, 2)]),
    "16x128b": ([(4, 1), (8, 1000)], [(2, 8000), (2, 4)]),
    "16x256b": ([(4, 2), (8, 1000)], [(2, 1), (2, 8000), (2, 8)]),
    "16x32bx2": ([(16, 1000), (2, 5)], [(2, 1)]),
}


@pytest.mark.parametrize("spread", [1, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_loads_and_stores(rng, shape, spread):
    _, cells = noise(rng)
    at = offsets([*SHAPES[shape][0], (4, 32000)], SHAPES[shape][1])
    first_lane, count = 0 if shape == "32x32b" else 16, at.shape[1]
    lane, column = at // 1000 + first_lane, at % 1000 * spread + 3
    address = f"[%lanes+{first_lane << 16 | 3}]" + (f", {5 * spread}" if shape[-2:] == "x2" else "")
    form, vector = f"sync.aligned.{shape}.x2", registers(count)
    pack, unpack = (".pack::16b", ".unpack::16b") if spread == 2 else ("", "")

    load = f"tcgen05.ld.{form}{pack}.b32 {vector}, {address};"
    loaded = tm.launch(tm.FILL + load + tm.WRITE_OUT, cells=cells)[0, :, :count]
    low, high = cells[0, lane, column], cells[0, lane, column + 1]
    np.testing.assert_array_equal(loaded, low & 0xFFFF | high << 16 if pack else low)

    store = f"tcgen05.st.{form}{unpack}.b32 {address}, {vector}; tcgen05.wait::st.sync.aligned;"
    stored = tm.launch(tm.FILL + store + tm.READ + tm.WRITE_OUT, cells=cells)
    values = cells[0, :, :count].copy()
    for half in range(spread):
        cells[0, lane, column + half] = values >> 16 * half & 0xFFFF if pack else values
    np.testing.assert_array_equal(stored, cells)


def test_a_load_reduces(rng):
    values = rng.standard_normal((1, 128, COLUMNS), np.float32)
    load = f"tcgen05.ld.red.sync.aligned.32x32b.x8.max.abs.f32 {registers(8, 1)}, %r0, [%lanes+9];"
    result = tm.launch(tm.FILL + load + tm.WRITE_OUT, cells=values)
    np.testing.assert_array_equal(result[0, :, 0], abs(values[0, :, 9:17]).max(1))
    np.testing.assert_array_equal(result[0, :, 1:9], values[0, :, 9:17])


@pytest.mark.parametrize(
    ("form", "lanes", "bits", "swizzle", "group"),
    [
        ("128x256b", [[(128, 1)], []], 8, 128, 2),
        ("128x256b.b8x16.b6x16_p32", [[(128, 1)], []], 6, 0, 1),
        ("128x128b.b8x16.b4x16_p64", [[(128, 1)], []], 4, 32, 1),
        ("64x128b.warpx2::02_13", [[(64, 1)], [(2, 64)]], 8, 0, 1),
        ("64x128b.warpx2::01_23", [[(32, 1), (2, 64)], [(2, 32)]], 8, 0, 1),
        ("32x128b.warpx4", [[(32, 1)], [(4, 32)]], 8, 0, 2),
        ("4x256b", [[(4, 32)], []], 8, 0, 1),
    ],
)
def test_copies(rng, form, lanes, bits, swizzle, group):
    (shared, cells), lanes = noise(rng, group), offsets(*lanes)
    values = rng.integers(0, 2**bits, (group, len(lanes), 32 if "x256b" in form else 16), np.uint8)
    for rank in range(group):
        descriptor = place(shared[rank], 1024, values[rank], bits, 16, swizzle)
    work = f"add.u64 %d0, %base, {descriptor}; tcgen05.cp.GROUP.{form} [%tmem+8], %d0;"
    result = tm.issue(work, shared, cells, group)
    words = (values << 2 if bits == 4 else values).view(np.uint32)
    cells[:, lanes, 8 : 8 + words.shape[2]] = words[:, :, None]
    np.testing.assert_array_equal(result, cells)


def test_a_shift_keeps_the_last_row_of_each_warp(rng):
    _, cells = noise(rng, 2)
    result = tm.issue("tcgen05.shift.down.GROUP [%tmem+16];", None, cells, 2)
    quarters = cells.reshape(2, 4, 32, COLUMNS)
    quarters[:, :, :31, 16:24] = quarters[:, :, 1:, 16:24].copy()
    np.testing.assert_array_equal(result, cells)


# ---- Products

A_COLUMN, METADATA, A_SCALES, B_SCALES = 96, 104, 112, 120


def data_paths(rows, n, takes_half):
    """From a row and a column of one block's D to lane + 128 * column."""
    if takes_half:
        return offsets([(16, 1), (4, 32)], [(n, 128)]) + 16
    return offsets([(rows, 1)], [(n * rows // 128, 128), (128 // rows, rows)])


def sparsify(rng, a, kept):
    """Zeros half of A. Returns what is stored of it, and each group's four bits."""
    pairs = np.array([[0, 1], [2, 3]] if kept == 1 else [[0, 1], [0, 2], [1, 3], [2, 3], [2, 1]])
    chosen = pairs[rng.integers(0, len(pairs), (len(a), a.shape[1] // (2 * kept)))]
    inner = {1: chosen[..., :1] // 2, 2: chosen, 4: 2 * chosen.repeat(2, 2) + np.arange(4) % 2}[
        kept
    ]
    columns = (inner + np.arange(chosen.shape[1])[:, None] * 2 * kept).reshape(len(a), -1)
    stored = np.take_along_axis(a, columns, 1)
    a[...] = 0
    np.put_along_axis(a, columns, stored, 1)
    return stored, chosen[..., 0] | chosen[..., 1] << 2


def product(
    rng, kind, types, m=128, n=32, group=1, swizzle=128, transposed=False, a_in_tmem=False,
    sparse=False, stationary=False, scales=None, suffix="", flags=0, tail="1", d=None,
):  # fmt: skip
    """Runs one MMA on random factors. Returns A, B, and D before and after."""
    (shared, cells), rows = noise(rng, group), m // group
    a_type, b_type = types.split()
    t = {"f16": 8, "tf32": 4, "mxf4": 32, "mxf4nvf4": 32}.get(kind, 16)
    k, low = (2 * t) << sparse, 0 if "u8" in types else -3
    a, b = (rng.integers(low, 4, (size, k)).astype(float) for size in (m, n + 8 * stationary))
    stored, metadata = sparsify(rng, a, {4: 1, 32: 4}.get(t, 2)) if sparse else (a, None)
    at = data_paths(rows, n, rows == 64 and not stationary and (group == 1 or sparse))
    lane, column = at % 128, at // 128
    copies = [lane[:, first] for first in np.flatnonzero(column[0] == 0)]
    before = rng.integers(-9, 10, (m, n)).astype(np.int32 if kind == "i8" else np.float32)
    before = before if d is None else np.full_like(before, d)
    origin, bits = int(lane[0, 0]) << 16, TYPES[a_type][1]
    flags |= sparse << 2 | transposed << 15 | transposed << 16 | n >> 3 << 17 | m >> 4 << 24
    flags |= 0x480 if t == 32 else TYPES[a_type][2] << 7 | TYPES[b_type][2] << 10
    if scales:
        count, scale_type, byte = scales
        factors = [2.0 ** rng.integers(-2, 3, (size, count)) for size in (m, n)]
        a_bytes, b_bytes = (x.astype(scale_type).view(np.uint8) for x in factors)
        flags |= byte << 4 | (scale_type is ml_dtypes.float8_e8m0fnu) << 23 | byte << 29
        tail = f"[%tmem+{A_SCALES}], [%tmem+{B_SCALES}], {tail}"
    else:
        flags |= 32 if kind == "i8" else 16
    for rank, own in enumerate(np.split(np.arange(m), group)):
        left, right = codes(stored[own], a_type), codes(np.split(b, group)[rank], b_type)
        a_at = place(shared[rank], 0, left, bits, t, swizzle, transposed)
        b_at = place(shared[rank], 32768, right, TYPES[b_type][1], t, swizzle, transposed)
        cells[rank, lane, column] = before[own].view(np.uint32)
        for lanes in copies:
            row_bits = lanes[:, None] * COLUMNS * 32
            pitch = 128 // t
            fields = row_bits + 32 * A_COLUMN + np.arange(2 * t) * pitch
            deposit(cells[rank], fields, left << 2 * (bits == 4 and pitch == 8), pitch)
            if sparse and t < 16:
                nibbles = offsets([(4, 4), (2, 8 * COLUMNS * 32)])
                row_bits = (lanes[:, None] & ~8) * COLUMNS * 32 + (lanes[:, None] & 8) * 2
                deposit(cells[rank], row_bits + 32 * METADATA + nibbles, metadata[own], 4)
            elif sparse:
                deposit(cells[rank], row_bits + 32 * METADATA + 4 * np.arange(16), metadata[own], 4)
        for quarter in range(4 if scales else 0):
            part = np.split(b_bytes, 128 // rows)[quarter * 32 // rows]
            for first, data in (A_SCALES, a_bytes[own]), (B_SCALES, part):
                index = np.arange(len(data))
                words = cells[rank].view(np.uint8).reshape(128, COLUMNS, 4)
                words[32 * quarter + index % 32, first + index // 32, byte : byte + count] = data
    name = f"mma{'.ws' * stationary}{'.sp' * sparse}.GROUP.kind::{kind}{suffix}"
    left = f"[%tmem+{origin | A_COLUMN}]" if a_in_tmem else "%d0"
    right = f"%d1, [%tmem+{origin | METADATA}]" if sparse else "%d1"
    work = f"""add.u64 %d0, %base, {a_at}; add.u64 %d1, %base, {b_at};
        tcgen05.{name} [%tmem+{origin}], {left}, {right}, {flags}, {tail};"""
    result = tm.issue(work, shared, cells, group)
    after = result[:, lane, column].reshape(m, n).view(before.dtype)
    if "ashift" in suffix:
        quarters = cells.reshape(group, 4, 32, COLUMNS)[..., A_COLUMN:METADATA]
        quarters[:, :, :31] = quarters[:, :, 1:].copy()
    cells[:, lane, column] = result[:, lane, column]
    np.testing.assert_array_equal(result, cells)
    if scales:
        a, b = (x * s.repeat(k // count, 1) for x, s in zip((a, b), factors, strict=True))
    return a, b, before, after


UE8M0, UE4M3 = ml_dtypes.float8_e8m0fnu, ml_dtypes.float8_e4m3fn
PRODUCTS = {
    **{
        f"swizzle_{swizzle}{'_turned' * turned}": (
            "f16",
            "bf16 bf16",
            dict(swizzle=swizzle, transposed=turned),
        )
        for swizzle in (0, 32, 64, 128)
        for turned in (False, True)
    },
    "tf32_turned": ("tf32", "tf32 tf32", dict(swizzle="wide", transposed=True)),
    "i8": ("i8", "s8 s8", dict(n=48, swizzle=64, transposed=True)),
    "u8": ("i8", "u8 s8", {}),
    "six_bits": ("f8f6f4", "e2m3 e3m2", {}),
    "four_bits_in_tmem": ("f8f6f4", "e2m1 e5m2", dict(a_in_tmem=True)),
    "upper_lanes": ("f16", "f16 f16", dict(m=64, n=8, a_in_tmem=True)),
    "pair_of_128": ("f16", "f16 f16", dict(m=128, group=2)),
    "pair_of_128_from_tmem": ("tf32", "tf32 tf32", dict(m=128, group=2, a_in_tmem=True)),
    "pair_of_256": ("f16", "f16 f16", dict(m=256, n=48, group=2, transposed=True)),
    "shifted": ("f16", "f16 f16", dict(a_in_tmem=True, suffix=".ashift.collector::a::lastuse")),
    "stationary_32": ("f16", "f16 f16", dict(m=32, n=64, stationary=True)),
    "stationary_64": ("i8", "s8 s8", dict(m=64, n=64, stationary=True, sparse=True)),
    "sparse_f16": ("f16", "f16 f16", dict(sparse=True)),
    "sparse_tf32": ("tf32", "tf32 tf32", dict(m=64, sparse=True, a_in_tmem=True)),
    "sparse_pair": ("f8f6f4", "e4m3 e4m3", dict(m=128, group=2, sparse=True)),
    "mxfp8_pair": ("mxf8f6f4", "e4m3 e2m3", dict(m=256, n=96, group=2, scales=(1, UE8M0, 3))),
    "mxfp8_pair_of_128": ("mxf8f6f4", "e5m2 e2m1", dict(n=128, group=2, scales=(1, UE8M0, 1))),
    "mxfp4_from_tmem": ("mxf4", "e2m1 e2m1", dict(a_in_tmem=True, scales=(2, UE8M0, 2))),
    "nvfp4_sparse": (
        "mxf4nvf4",
        "e2m1 e2m1",
        dict(sparse=True, scales=(4, UE4M3, 0), suffix=".block16"),
    ),
}


@pytest.mark.parametrize(("kind", "types", "options"), PRODUCTS.values(), ids=PRODUCTS)
def test_products(rng, kind, types, options):
    a, b, before, after = product(rng, kind, types, **options)
    np.testing.assert_array_equal(after, before + a @ b[: after.shape[1]].T)


def test_negation_a_scaled_accumulator_and_disabled_lanes(rng):
    a, b, before, after = product(rng, "f16", "f16 f16", flags=1 << 14, tail="{0, 6, 0, 0}, 1, 2")
    expected = before / 4 - a @ b.T
    expected[33:35] = before[33:35]
    np.testing.assert_array_equal(after, expected)


@pytest.mark.parametrize("saturates", [False, True])
def test_integer_sums_wrap_or_saturate(rng, saturates):
    a, b, before, after = product(rng, "i8", "s8 s8", flags=saturates << 3, d=2**31 - 3)
    exact = (before + a @ b.T).astype(np.int64)
    np.testing.assert_array_equal(
        after, exact.clip(max=2**31 - 1) if saturates else exact.astype(np.int32)
    )


def test_a_mask_of_zero_columns(rng):
    """The manual's fourth example."""
    mask = 0x01020100 | 0b0011 << 32 | 1 << 39 | 2 << 40 | 3 << 48 | 2 << 56
    a, b, _, after = product(rng, "f16", "f16 f16", m=32, n=64, stationary=True, tail=f"0, {mask}")
    zeros = "".join((start + "0000111" * 3)[:16] for start in ("111", "11", "00111", "000111"))
    np.testing.assert_array_equal(after, a @ b[2:66].T * [bit == "0" for bit in zeros])


# ---- Instructions of one warp


def in_registers(rng, instruction, inputs=None):
    """Each lane of a warp starts with a row of `inputs` in its registers, and %i at its own row of
    16 bytes in the image. Returns those 32 rows, and the registers afterwards."""
    shared, cells = noise(rng)
    if inputs is not None:
        cells[0, :32, : inputs.shape[1]] = inputs
    body = f"mad.lo.u32 %i, %t, 16, %at; @!%warp0 bra done; {instruction} done:"
    result = tm.launch(tm.FILL + body + tm.WRITE_OUT, shared, cells)
    return shared[0, :512].reshape(32, 16), result[0, :32]


@pytest.mark.parametrize("bits", [4, 6, 8])
@pytest.mark.parametrize("shape", ["m8n16.x4", "m16n16.x2.trans"])
def test_ldmatrix_of_bytes(rng, shape, bits):
    form = {4: "b8x16.b4x16_p64", 6: "b8x16.b6x16_p32", 8: "b8"}[bits]
    shape, form = ("m8n8.x4", "b16") if (shape, bits) == ("m8n16.x4", 8) else (shape, form)
    rows, result = in_registers(
        rng, f"ldmatrix.sync.aligned.{shape}.shared.{form} {registers(4)}, [%i];"
    )
    fields = np.unpackbits(rows, axis=1, bitorder="little")[:, : 16 * bits].reshape(-1, bits)
    at = offsets([(32, 4)], [(4, 1), (4, 128)])
    if "trans" in shape:
        at = offsets([(4, 64), (8, 1)], [(4, 16), (2, 8), (2, 256)])
    np.testing.assert_array_equal(
        result[:, :4].copy().view(np.uint8), (fields @ 2 ** np.arange(bits))[at]
    )


def test_stmatrix_of_bytes(rng):
    values = rng.integers(0, 256, (32, 16), np.uint8)
    store = f"""stmatrix.sync.aligned.m16n8.x4.trans.shared.b8 [%i], {registers(4)};
        bar.warp.sync -1; ld.shared.v4.u32 {registers(4)}, [%i];"""
    rows = in_registers(rng, store, values.view(np.uint32))[1][:, :4].copy().view(np.uint8)
    at = offsets([(4, 32), (8, 1)], [(2, 16), (2, 8), (4, 128)])
    np.testing.assert_array_equal(rows.ravel()[at], values)


def test_mma_sync_of_narrow_floats_with_selected_scales(rng):
    a, b = rng.integers(-3, 4, (16, 32)), rng.integers(-3, 4, (8, 32))
    left = codes(a, "e2m1").ravel()[offsets([(4, 4), (8, 32)], [(4, 1), (2, 256), (2, 16)])] << 2
    right = codes(b, "e3m2").ravel()[offsets([(4, 4), (8, 32)], [(4, 1), (2, 16)])]
    scales = rng.integers(125, 130, (8, 4, 8))
    inputs = np.hstack([left, right, scales.reshape(32, 8), np.zeros((32, 16))]).astype(np.uint8)
    mma = f"""mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.f32.e2m1.e3m2.f32.ue8m0
        {registers(4, 8)}, {registers(4)}, {registers(2, 4)}, {registers(4, 8)},
        %r6, {{3, 1}}, %r7, {{2, 3}};"""
    result = in_registers(rng, mma, inputs.view(np.uint32))[1][:, 8:12].view(np.float32)
    exponents = np.add.outer(scales[:, 2:, 3].T.ravel(), scales[:, 3, 6]) - 254
    at = offsets([(4, 2), (8, 8)], [(2, 1), (2, 64)])
    np.testing.assert_array_equal(result, (a @ b.T * 2.0**exponents).ravel()[at])


def test_conversions_to_six_bits_and_to_scales(rng):
    x = (rng.standard_normal((32, 2)) * 2.0 ** rng.integers(-3, 3, (32, 2))).astype(np.float32)
    x[0], x[1] = (4, 0.5), (3e38, 0)
    convert = """{ .reg .b16 %h;
        cvt.rn.satfinite.e2m3x2.f32 %h, %r1, %r0; cvt.rn.f16x2.e2m3x2 %r2, %h;
        cvt.rp.satfinite.ue8m0x2.f32 %h, %r1, %r0; cvt.rn.bf16x2.ue8m0x2 %r3, %h;
        cvt.rz.ue8m0x2.f32 %h, %r1, %r0; cvt.rn.bf16x2.ue8m0x2 %r4, %h; }"""
    result = in_registers(rng, convert, x.view(np.uint32))[1]
    narrow, up, down = (result[:, i : i + 1].copy() for i in (2, 3, 4))
    np.testing.assert_array_equal(
        narrow.view(np.float16), x.astype(ml_dtypes.float6_e2m3fn).astype(np.float16)
    )
    exponents = np.log2(abs(x).astype(float).clip(2.0**-127))
    for bits, rounded in (up, np.ceil(exponents).clip(max=127)), (down, np.floor(exponents)):
        np.testing.assert_array_equal(bits.view(ml_dtypes.bfloat16).astype(float), 2**rounded)


def test_stochastic_rounding_adds_its_bits_to_those_that_it_drops(rng):
    x = (
        (rng.uniform(1, 999, (32, 2)) * rng.choice([-1, 1], (32, 2)))
        .astype(np.float32)
        .view(np.uint32)
    )
    random = rng.integers(0, 2**16, (32, 2), np.uint16)
    inputs = np.hstack([x, random.view(np.uint32), (random & 0x1FFF).view(np.uint32)])
    convert = "cvt.rs.bf16x2.f32 %r2, %r1, %r0, %r2; cvt.rs.f16x2.f32 %r3, %r1, %r0, %r3;"
    result = in_registers(rng, convert, inputs)[1][:, 2:4].copy().view(np.uint16)
    np.testing.assert_array_equal(result[:, :2], x + random >> 16)
    halves = (x + (random & 0x1FFF) >> 13 << 13).view(np.float32)
    np.testing.assert_array_equal(result[:, 2:].view(np.float16), halves)
