"""cute.convert against exact arithmetic, and narrow types in memory."""

import ml_dtypes
import numpy as np
import pytest
from harness import in_kernel, poisoned

FLOATS = {
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
INTEGERS = {"i4": ml_dtypes.int4, "ui4": ml_dtypes.uint4} | {
    f"{sign}i{bits}": np.dtype(f"{sign}int{bits}").type
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}
TYPES = FLOATS | INTEGERS
ROUNDINGS = ("rn", "rz", "rm", "rp")


def exact(array):
    """A long double holds every value of every type."""
    with np.errstate(invalid="ignore"):
        is_native = array.dtype.kind in "iu"
        return (array if is_native else array.astype(np.float64)).astype(np.longdouble)


def all_values(dtype):
    is_float = dtype in FLOATS.values()
    bits = (ml_dtypes.finfo if is_float else ml_dtypes.iinfo)(dtype).bits
    if not is_float and bits == 4:
        return (np.arange(16) + ml_dtypes.iinfo(dtype).min).astype(dtype)
    return np.arange(2**bits).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def samples(dtype, rng):
    """All values of a small type; else the ties of every narrower one, and their neighbours."""
    if np.dtype(dtype).itemsize == 1:
        return all_values(dtype)
    if np.dtype(dtype).itemsize == 2:
        return np.concatenate([all_values(dtype)[::64], rng.choice(all_values(dtype), 1024)])
    points = [np.array([0, 0.5, 1.5, 2.5, 65520, 2**24 + 1, 2**31, 2**32, 2**63, 2**64, 1e39])]
    for narrow in (*list(FLOATS.values())[:5], np.float32):
        if narrow is np.float32:
            low = np.float32(2) ** rng.uniform(-149, 70, 128).astype(np.float32)
            low, high = exact(low), exact(np.nextafter(low, np.inf))
        else:
            values = exact(all_values(narrow))
            values = np.unique(np.abs(values[np.isfinite(values)]))
            picked = rng.permutation(len(values) - 1)[:128]
            low, high = values[picked], values[picked + 1]
        points += [low[:16], (low + high) / 2]
    points = np.concatenate(points).astype(np.longdouble)
    points = np.concatenate([points, -points])
    if dtype in INTEGERS.values():
        limits = np.iinfo(dtype)
        whole = points[(points >= limits.min) & (points <= limits.max)].astype(dtype)
        ends = np.array([limits.min, limits.max], dtype)
        spread = rng.integers(limits.min, limits.max, 256, dtype)
        return np.concatenate([whole, whole + 1, whole - 1, ends, spread])
    with np.errstate(over="ignore"):
        near = points.astype(dtype)
    special = np.array([np.inf, -np.inf, np.nan, -np.nan], dtype)
    return np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf), special])


def to_float(x, dtype, rounding):
    info = ml_dtypes.finfo(dtype)
    largest = np.longdouble(float(info.max))
    step = np.ldexp(np.longdouble(1), np.maximum(np.frexp(x)[1] - 1, info.minexp) - info.nmant)
    rounded = to_whole(x / step, rounding) * step
    if info.bits < 16:
        rounded = np.clip(rounded, -largest, largest)
        return np.where(np.isnan(x), largest, rounded) if info.bits == 4 else rounded
    away = {"rn": True, "rz": False, "rm": x < 0, "rp": x > 0}[rounding] | np.isinf(x)
    return np.where(
        abs(rounded) > largest, np.copysign(np.where(away, np.inf, largest), x), rounded
    )


def to_whole(x, rounding):
    return {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}[rounding](x)


def expected(x, name, rounding):
    if name in FLOATS:
        return to_float(exact(x), FLOATS[name], rounding)
    limits = ml_dtypes.iinfo(INTEGERS[name])
    if x.dtype.type in FLOATS.values():
        whole = np.nan_to_num(to_whole(exact(x), rounding))
        return np.clip(whole, np.longdouble(limits.min), np.longdouble(limits.max))
    wrapped = [(int(i) - limits.min) % 2**limits.bits + limits.min for i in x]
    return np.array(wrapped, np.uint64 if limits.min == 0 else np.int64).astype(np.longdouble)


def conversion_program(names, on_host):
    """Converts groups of three numbers, so that both pairs and single numbers occur."""
    outputs = ", ".join(f"%to_{name}" for name in names)
    stores = "\n".join(
        f"cute.call @put(convert(%three, {name}, rounding = {rounding}), %to_{name}, {row}, %i)"
        for name in names
        for row, rounding in enumerate(ROUNDINGS)
    )
    call = (
        f"cute.for %i = 0 to size<[0]>(%x) {{\n cute.call @group(%i, %x, {outputs})\n }}"
        if on_host
        else f"cute.launch @kernel(%x, {outputs}) grid(size<[0]>(%x) / 16) block(16)"
    )
    return f"""
    cute.func private @put(%three, %out, %row, %i) {{
      cute.copy(%three, make_tensor(get_iterator(%out[%row, %i, _]), 3))
    }}
    cute.func private @group(%i, %x, {outputs}) {{
      %three = cute.make_tensor(get_iterator(%x[%i, _]), 3)
      {stores}
    }}
    cute.kernel @kernel(%x, {outputs}) {{
      cute.call @group(block_idx() * 16 + thread_idx(), %x, {outputs})
    }}
    cute.func @main(%x, {outputs}) {{
      {call}
    }}"""


PLACES = [
    pytest.param("host", marks=pytest.mark.simulator),
    "sm_80",
    "sm_90a",
    pytest.param("sm_100a", marks=pytest.mark.simulator),
]


def check_conversions(run, rng, place, source, names):
    values = samples(TYPES[source], rng)
    x = np.resize(values, (-(-len(values) // 48) * 16, 3))
    padded = np.concatenate([x, x[:, :1]], axis=1)
    outputs = {f"to_{name}": poisoned((4, *padded.shape), TYPES[name]) for name in names}
    flags = () if place == "host" else ("--target", place)
    result = run(conversion_program(names, place == "host"), *flags, x=padded, **outputs)
    for name in names:
        for row, rounding in enumerate(ROUNDINGS):
            got = exact(result[f"to_{name}"][row, :, :3].ravel())
            with np.errstate(invalid="ignore"):
                want = exact(x.ravel()) if name == source else expected(x.ravel(), name, rounding)
            same = (got == want) & ((np.signbit(got) == np.signbit(want)) | (name in INTEGERS))
            wrong = ~(same | np.isnan(got) & np.isnan(want))
            assert not wrong.any(), (name, rounding, x.ravel()[wrong], got[wrong], want[wrong])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("f32", ["f4E2M1FN", "f8E4M3FN", "f8E5M2", "f16", "bf16", "i4", "ui32"]),
        ("f64", ["f8E4M3FN", "bf16", "f32", "i64"]),
        ("i64", ["bf16", "f64", "ui4"]),
        ("f8E4M3FN", ["f4E2M1FN", "bf16", "f32"]),
        ("f8E5M2", ["f16", "f32"]),
        ("f4E2M1FN", ["f16", "i8"]),
    ],
)
def test_rounds_once(run, rng, place, source, names):
    check_conversions(run, rng, place, source, names)


@pytest.mark.parametrize("source", ["f32", "f64"])
def test_scales_are_powers_of_two(run, rng, source):
    scale = ml_dtypes.float8_e8m0fnu
    edges = np.ldexp([[1], [1.25], [1.5], [1.75]], [-128, -127, -126, 0, 126, 127]).ravel()
    values = np.concatenate([edges.astype(TYPES[source]), samples(TYPES[source], rng)])
    x = np.resize(values, (-(-len(values) // 48) * 16, 3))
    padded = np.concatenate([x, x[:, :1]], axis=1)
    program = conversion_program(["f8E8M0FNU"], False)
    got = run(program, x=padded, to_f8E8M0FNU=poisoned((4, *padded.shape), scale))["to_f8E8M0FNU"]
    size = np.clip(abs(x.astype(np.float64)), 2.0**-127, 2.0**127)
    low = np.ldexp(0.5, np.frexp(size)[1]) + 0 * size
    wanted = [np.where(size >= 1.5 * low, 2 * low, low), low, low, np.where(size > low, 2, 1) * low]
    np.testing.assert_array_equal(got[..., :3].astype(np.float64), wanted)

    every = np.resize(np.arange(256, dtype=np.uint8), (96, 3)).view(scale)
    padded = np.concatenate([every, every[:, :1]], axis=1)
    back = {f"to_{source}": poisoned((4, *padded.shape), TYPES[source])}
    got = run(conversion_program([source], False), x=padded, **back)[f"to_{source}"]
    np.testing.assert_array_equal(got[0, :, :3], every.astype(TYPES[source]))


@pytest.mark.long
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("source", TYPES)
def test_every_pair_of_types(run, rng, place, source):
    check_conversions(run, rng, place, source, list(TYPES))


@pytest.mark.parametrize("name", ["f4E2M1FN", "f8E4M3FN", "f8E5M2", "f16", "bf16"])
def test_the_reference_agrees_with_ml_dtypes(rng, name):
    x = samples(np.float32, rng)
    x = x[abs(x) <= float(ml_dtypes.finfo(FLOATS[name]).max)]
    np.testing.assert_array_equal(expected(x, name, "rn"), exact(x.astype(FLOATS[name])))


@pytest.mark.parametrize(
    ("target", "instructions"),
    [("sm_80", 0), ("sm_89", 2), ("sm_100", 2), ("sm_100a", 4), ("sm_120f", 4)],
)
def test_pairs_take_one_instruction(run, target, instructions):
    source = """
    cute.kernel @kernel(%x) {
      cute.copy(convert(convert(convert(convert(%x, f8E4M3FN), f32), f4E2M1FN), f32), %x)
    }
    cute.func @main(%x) {
      cute.launch @kernel(%x) grid(1) block(1)
    }"""
    ptx = run.compile(source, "--target", target, x="2xf32").stdout
    assert ptx.count("e4m3x2") + ptx.count("e2m1x2") == instructions


# Whole words, halves of a word in turn, bytes and an odd count, and places known only at run time.
HALF_BYTE_VIEWS = {
    "32:1": np.arange(32),
    "(2,4,2):(4,1,8)": np.arange(16).reshape(2, 2, 4).swapaxes(1, 2).ravel(),
    "(3,3):(1,10)": [0, 1, 2, 10, 11, 12, 20, 21, 22],
    "6:(thread_idx() + 3)": np.arange(6) * 3,
}


@pytest.mark.parametrize("target", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("source", ["ui4", "i4", "f4E2M1FN"])
def test_half_bytes_widen_from_any_place_in_a_word(run, rng, source, target):
    codes = np.concatenate([rng.permutation(16), rng.permutation(16)]).astype(np.uint8)
    body, expected = f"%codes = cute.get_iterator(recast(%x, {source}))", []
    for layout, indices in HALF_BYTE_VIEWS.items():
        body += f"""
          cute.copy(convert(make_tensor(%codes, {layout}), {target}),
                    make_tensor(get_iterator(%y) + {len(expected)}, get_shape({layout})))"""
        expected += list(codes[indices])
    want = np.uint8(expected).view(TYPES[source]).astype(np.float32).astype(TYPES[target])
    x = (codes[::2] | codes[1::2] << 4).view(np.int32)
    y = run(in_kernel("%x, %y", body), x=x, y=poisoned(len(want), want.dtype))["y"]
    assert y.tobytes() == want.tobytes()


def test_half_bytes_load_wide_and_widen_without_cvt(run):
    source = """
    cute.kernel @kernel(%x, %y) {
      %codes = cute.make_fragment(32, ui4)
      cute.copy(recast(make_tensor(assume_aligned(get_iterator(%x), 16), 4), ui4), %codes)
      cute.copy(convert(%codes, bf16), %y)
    }
    cute.func @main(%x, %y) {
      cute.launch @kernel(%x, %y) grid(1) block(1)
    }"""
    ptx = run.compile(source, "--target", "sm_90", x="4xi32", y="32xbf16").stdout
    assert (ptx.count("ld.global"), ptx.count("lop3"), ptx.count("cvt.rn")) == (1, 16, 0)


def test_two_codes_go_into_two_halves_in_one_instruction(run):
    source = in_kernel("%x", "cute.store(%x, 0, or(and(%x[0], 0x000f000f), 0x64006400))")
    assert run(source, x=np.int32([0x12345678]))["x"] == 0x64046408
    ptx = run.compile(source, x="1xi32").stdout
    assert f"{0x000F000F}, {0x64006400}, 0xea;" in ptx and "or.b32" not in ptx


def test_unsigned_stays_unsigned(run):
    body = "cute.copy(convert(local_tile(%x, 4, 1), i32), %y)"
    x = np.full(8, 0xF0, np.uint8)
    assert run(in_kernel("%x, %y", body), x=x, y=poisoned(4, np.int32))["y"].tolist() == [240] * 4


def test_fp4_passes_through_registers_unchanged(run, rng):
    body = """
      %registers = cute.make_fragment_like(recast(%x, f4E2M1FN))
      cute.copy(recast(%x, f4E2M1FN), %registers)
      cute.copy(%registers, recast(%y, f4E2M1FN))
      cute.printf("{} {}", get_shape(%registers), alignment(int_to_ptr(1, f4E2M1FN)))"""
    x = rng.integers(0, 256, (4, 4), np.uint8)
    result = run(in_kernel("%x, %y", body), x=x, y=poisoned((4, 4), np.uint8))
    np.testing.assert_array_equal(result["y"], x)
    assert result.stdout == "(4,8) 1"


def test_two_threads_share_a_byte(run, rng):
    body = "cute.store(recast(%y, ui4), thread_idx(), convert(%x[thread_idx()], ui4))"
    x = rng.integers(0, 16, 64, np.uint8)
    y = run(in_kernel("%x, %y", body, 64), x=x, y=poisoned(32, np.uint8))["y"]
    np.testing.assert_array_equal(y, x[::2] | x[1::2] << 4)


@pytest.mark.parametrize("name", ["ui8", "i32", "ui64"])
def test_recast_is_a_view(run, rng, name):
    x = rng.integers(0, 2**15, (3, 16), np.int16)[:, :8]
    want = x.view(TYPES[name])
    source = in_kernel("%x, %y", f"cute.copy(recast(%x, {name}), %y)")
    np.testing.assert_array_equal(run(source, x=x, y=poisoned(want.shape, want.dtype))["y"], want)
