"""Whole PTX modules, written by hand: arguments, launches, findings, bad input and cute-run."""

import ctypes
import re
import struct

import cute_mlir as cute
import ml_dtypes
import numpy as np
import pytest
from harness import ROOT, tool

pytestmark = pytest.mark.simulator


def module(body, parameters=".param .u64 x", top="", directives=""):
    """The body is line 7. %x is the first parameter, %t the thread, and %own its word of %x."""
    return f""".version 8.3
.target sm_90a
{top}
.visible .entry k({parameters}) {directives}
{{ .reg .b16 %h<4>; .reg .b32 %t, %r<9>; .reg .b64 %x, %own, %d<4>; .reg .pred %p;
ld.param.u64 %x, [x]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 4, %x;
{body}
}}
"""


def words(body, count=1, block=1, **options):
    x = np.zeros(count, np.uint32)
    text = body if body.startswith(".version") else module(body)
    cute.load_ptx(text)(x, grid=options.pop("grid", 1), block=block, check=True, **options)
    return x.tolist()


COUNT = module("st.global.u32 [%own], %t;")


# ---- Arguments


@pytest.mark.parametrize(
    ("declared", "argument", "expected"),
    [
        (".u32 v", -2, struct.pack("i", -2)),
        (".u32 v", 2**32 - 1, b"\xff" * 4),
        (".u64 v", 2**64 - 1, b"\xff" * 8),
        (".u64 .ptr .global .align 1 v", None, bytes(8)),
        (".u8 v", True, b"\1"),
        (".s16 v", np.int64(-3), struct.pack("h", -3)),
        (".f32 v", 3, struct.pack("f", 3)),
        (".f64 v", 0.1, struct.pack("d", 0.1)),
        (".b32 v", 0.1, struct.pack("f", 0.1)),
        (".b16 v", ml_dtypes.bfloat16(1), b"\x80\x3f"),
        (".align 2 .b8 v[2]", np.float16(1), b"\0\x3c"),
        (".align 4 .b8 v[12]", bytes(range(12)), bytes(range(12))),
        (".align 4 .b8 v[8]", np.array([(1, 2)], "i4,i4")[0], struct.pack("ii", 1, 2)),
        (
            ".u32 v",
            type("S", (ctypes.Structure,), {"_fields_": [("a", ctypes.c_int)]})(7),
            b"\7\0\0\0",
        ),
    ],
)
def test_an_argument_takes_its_parameters_type(declared, argument, expected):
    body = "".join(f"ld.param.u8 %h0, [v+{i}]; st.u8 [%x+{i}], %h0;" for i in range(len(expected)))
    x = np.zeros(len(expected), np.uint8)
    cute.load_ptx(module(body, f".param .u64 x, .param {declared}"))(x, argument, grid=1, block=1)
    assert x.tobytes() == expected


@pytest.mark.parametrize(
    ("declared", "argument", "message"),
    [
        (".u32 v", 2**32, "4294967296 does not fit"),
        (".u8 v", -129, "-129 does not fit"),
        (".u32 v", 1.5, "it is a float"),
        (".b16 v", 1.5, "a float needs a type"),
        (".u32 v", np.zeros(1), "an array, whose address needs a 64-bit integer"),
        (".f64 v", None, "a pointer, whose address"),
        (".b8 v[16]", bytes(12), r"\.b8\[16\], but it has 12 bytes"),
        (".b8 v[16]", 1, "a struct takes bytes"),
        (".u64 v", (1, 2), "no array, pointer, number or bytes"),
    ],
)
def test_an_argument_that_does_not_fit(declared, argument, message):
    kernel = cute.load_ptx(module("", f".param .u64 x, .param {declared}"))
    with pytest.raises(ValueError, match=rf"^<ptx>:4:\d+: error: argument 1 is for 'v'.*{message}"):
        kernel(None, argument, grid=1, block=1)


def test_a_pointer_in_a_struct_may_lead_anywhere_but_not_under_schedules():
    x = np.zeros(2, np.uint32)
    kernel = cute.load_ptx(module("red.add.u32 [%own], 5;", ".param .align 8 .b8 x[16]"))
    kernel(struct.pack("Pq", x.ctypes.data, 0), grid=1, block=2, check=True)
    with pytest.raises(RuntimeError, match="lies in no array"):
        kernel(struct.pack("Pq", x.ctypes.data, 0), grid=1, block=2, schedules=2)
    assert x.tolist() == [5, 5]


@pytest.mark.parametrize("dtype", [np.complex64, "u4,u4"])
def test_arrays_of_pairs(dtype):
    x = np.zeros(2, dtype)
    cute.load_ptx(COUNT)(x, grid=1, block=4, check=True)
    assert x.view(np.uint32).tolist() == [0, 1, 2, 3]
    with pytest.raises(RuntimeError, match="out-of-bounds"):
        cute.load_ptx(COUNT)(x, grid=1, block=5, check=True)


def test_a_read_only_array_is_not_written():
    x = np.frombuffer(bytes(8), np.uint32)
    with pytest.raises(RuntimeError, match=r"<ptx>:7:1: error: .* 'x', which is read-only"):
        cute.load_ptx(COUNT)(x, grid=1, block=2)
    assert not x.any()


@pytest.mark.parametrize(
    ("array", "box", "swizzle", "message"),
    [
        (np.zeros((8, 8), np.float32).T, (4, 4), 0, "last stride of 1"),
        (np.zeros((8, 8), np.float32), (4,), 0, "one rank"),
        (np.zeros((8, 7), np.float32), (4, 4), 0, "multiples of 16 bytes"),
        (np.zeros((8, 8), np.float32), (4, 4), 16, "0, 32, 64 or 128"),
    ],
)
def test_a_tensor_map_that_tma_cannot_take(array, box, swizzle, message):
    with pytest.raises(ValueError, match=message):
        cute.TensorMap(array, box, swizzle)


# ---- Launches


def test_the_entry_may_require_its_block_and_cluster():
    body = "mov.u32 %r0, %cluster_nctarank; atom.max.u32 %r0, [%own], %r0;"
    text = module(body, directives=".reqntid 3 .explicitcluster .reqnctapercluster 2, 1, 1")
    assert words(text, 3, None, grid=4) == [2, 2, 2]
    with pytest.raises(
        ValueError, match=r"<ptx>:4:17: error: .* block of \(3,1,1\), not \(2,1,1\)"
    ):
        words(text, 3, 2, grid=4)
    with pytest.raises(ValueError, match=r"requires a cluster of \(2,1,1\)"):
        words(text, 3, 3, grid=4, cluster=4)
    with pytest.raises(RuntimeError, match="not a multiple of the cluster's"):
        words(text, 3, 3, grid=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block": 65}, "allows a block of at most 64"),
        ({"block": None}, "needs a block's size"),
        ({"block": (1, 0)}, "block is one to three integers of at least 1"),
        ({"grid": (1, 1, 1, 1)}, "grid is one to three"),
        ({"grid": 1.0}, "grid is one to three"),
        ({"grid": (1, 2**16)}, "outside 0 to 65535"),
        ({"smem": 227 * 1024}, "needs 232464 bytes of shared memory"),
    ],
)
def test_a_launch_that_cannot_be(options, message):
    text = module(".shared .b8 s[16]; mov.u32 %r0, s;", directives=".maxntid 64")
    with pytest.raises((ValueError, RuntimeError), match=message):
        words(text, **options)


def test_an_empty_grid_is_no_launch():
    assert words("trap;", grid=(3, 0)) == [0]


def test_variables_keep_their_values_between_launches():
    top = ".global .u32 n[2] = {40, 6}; .global .u64 at = generic(n)+4;"
    body = "ld.u64 %d0, [at]; atom.add.u32 %r0, [%d0], 1; st.u32 [%x], %r0;"
    kernel, x = cute.load_ptx(module(body, top=top)), np.zeros(1, np.uint32)
    for expected in (6, 7):
        kernel(x, grid=1, block=1, check=True, schedules=2)
        assert x[0] == expected


def test_any_number_of_registers():
    chain = "".join(f"add.u32 %v{i + 1}, %v{i}, 1;\n" for i in range(20000))
    assert words(f".reg .b32 %v<2000000000>; mov.u32 %v0, 0; {chain} st.u32 [%x], %v20000;") == [
        20000
    ]


def test_a_cpp_kernel_goes_by_its_plain_name():
    text = COUNT.replace(" k(", " _ZN2my5countEPj(") + ".entry _Z5otherv() {} .entry _Z5otheri() {}"
    assert cute.load_ptx(text, "count").entry == "_ZN2my5countEPj"
    assert cute.load_ptx(text, "count").parameters == (("x", "u64", 8),)
    for entry, message in [(None, "name one of the 3"), ("other", "several"), ("my", "no entry")]:
        with pytest.raises(RuntimeError, match=f"{message}.*'_Z5otherv'"):
            cute.load_ptx(text, entry)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t: .branchtargets a, b; brx.idx 1, t; a: trap; b: mov.u32 %r0, 9;", 9),
        ("{ bra a; trap; a: mov.u32 %r0, 1; } { bra a; trap; a: add.u32 %r0, %r0, 1; }", 2),
        ("mov.u32 %r0, 1; { .reg .b32 %r<2>; mov.u32 %r0, 2; }", 1),
        ("mov.u32 %r0, (1 << 4) | 3 * 2 - ~0;", 23),
        ("alloca.u64 %d0, 8, 16; st.local.u32 [%d0+4], 5; ld.local.u32 %r0, [%d0+4];", 5),
        ("sub.cc.u32 %r1, 1, 2; subc.u32 %r0, 7, 3;", 3),
        ("sub.cc.u32 %r1, 1, 2; addc.u32 %r0, 7, 0;", 7),
        ("sub.cc.u32 %r1, 2, 0; addc.u32 %r0, 7, 0;", 8),
        ("add.cc.u32 %r1, 1, 2; subc.u32 %r0, 7, 3;", 3),
        ("mul24.hi.s32 %r0, 0xffffff, 0x10000;", 2**32 - 1),
        ("bfind.shiftamt.u32 %r0, 0x100;", 23),
        ("szext.wrap.s32 %r0, 0x80, 40;", 0xFFFFFF80),
        ("bmsk.clamp.b32 %r0, 28, 99;", 0xF0000000),
        ("fns.b32 %r0, 0xaaaaaaaa, 3, -2;", 1),
        ("prmt.b32.b4e %r0, 0x03020100, 0x07060504, 1;", 0x06070001),
        ("cvt.pack.sat.s8.s32.b32 %r0, 300, -300, 0x1234;", 0x12347F80),
        ("slct.u32.f32 %r0, 1, 2, 0f80000000;", 1),
        ("testp.subnormal.f32 %p, 0f00000001; selp.u32 %r0, 1, 2, %p;", 1),
        ("set.lt.u32.f16x2 %r0, 0x3c000000, 0x00003c00;", 0xFFFF),
        ("mov.b16 %h0, 0x4000; fma.rn.f32.f16 %r0, %h0, %h0, 0f3F800000;", 0x40A00000),
        ("redux.sync.max.abs.f32 %r0, -2.0, 1;", 0x40000000),
        (".shared .b64 s[2]; st.bulk.shared::cta [s], 16, 0; ld.u32 %r0, [s+12];", 0),
        (".shared .u32 s; red.and.b32 [s], 0xf0; ld.u32 %r0, [s]; and.b32 %r0, %r0, 15;", 0),
        ("max.xorsign.abs.f32 %r0, -3.0, 2.0;", 0xC0400000),
        (
            ".reg .b128 a, b; .shared .align 16 .b8 s[16]; mov.b128 a, {1, 2}; st.b128 [s], a;"
            "mov.b128 b, {3, 4}; atom.cas.b128 a, [s], a, b; ld.u32 %r0, [s+8];",
            4,
        ),
    ],
)
def test_statements(body, expected):
    assert words(f"{body} st.u32 [%x], %r0;") == [expected]


# ---- Findings


def test_an_overrun_is_found_although_it_lands_in_the_next_array():
    both = np.zeros(8, np.uint32)
    kernel = cute.load_ptx(module("st.global.u32 [%own], %t;", ".param .u64 x, .param .u64 y"))
    with pytest.raises(RuntimeError, match=r"^<ptx>:7:1: error: out-of-bounds: .* offset 4 of 'a'"):
        kernel(both[:4], both[4:], grid=1, block=5, check=True, names=["a"])


def test_an_overrun_never_reaches_the_process():
    both = np.zeros(8, np.uint32)
    with pytest.raises(RuntimeError, match="bytes 16 to 19 of 'x', which has 16"):
        cute.load_ptx(COUNT)(both[:4], grid=1, block=8)
    assert not both[4:].any()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("st.u32 [%x], %t;", "race"),
        (
            ".shared .u32 a[2], b[2]; mov.u32 %r0, a; mov.u32 %r1, b;"
            "mad.lo.u32 %r1, %t, 8, %r1; st.shared.u32 [%r1], 0;",
            "out-of-bounds: .* byte 8 of a shared allocation",
        ),
        (".local .u32 l[2]; st.local.u32 [l+8], 0;", "leaves the thread's local variables"),
        ("st.param.u32 [x], 0;", "writes to a parameter"),
        ("mov.u64 %d0, 0; ld.u32 %r0, [%d0];", "the address 0x0"),
        ("shfl.sync.down.b32 %r0, %t, 1, 31, 3; st.u32 [%own], %r0;", "reads lane 2"),
        ("a: ld.volatile.u32 %r0, [%x]; setp.eq.u32 %p, %r0, 0; @%p bra a;", "deadlock"),
        ("call %x;", "no device function"),
        ("t: .branchtargets a; brx.idx %t, t; a:", "has 1 targets, and its index is 1"),
    ],
)
def test_a_finding_is_at_the_line_of_the_ptx(body, message):
    with pytest.raises(RuntimeError, match=rf"^<ptx>:7:\d+: error: .*{message}"):
        words(body, 2, 2)


def test_a_value_from_a_missing_lane_may_be_dropped():
    body = """.reg .pred %q; shfl.sync.down.b32 %r0, %t, 1, 31, 3; setp.gt.u32 %p, %r0, %t;
              setp.lt.u32 %q, %t, 1; and.pred %p, %p, %q; @%p st.u32 [%own], %r0;"""
    assert words(body, 2, 2) == [1, 0]


def test_an_accumulator_in_flight_may_be_moved_but_not_used():
    body = """.shared .align 128 .b8 s[256]; setp.eq.u32 %p, %t, 0; @%p st.bulk [s], 256, 0;
        fence.proxy.async; bar.sync 0; mov.u64 %d0, s; shr.u64 %d0, %d0, 4;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r0, %r1}, %d0, %d0, 0, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; mov.b32 %r2, %r1; EARLY
        wgmma.wait_group.sync.aligned 0; st.u32 [%own], %r2;"""
    assert words(body.replace("EARLY", ""), 128, 128) == [0] * 128
    with pytest.raises(RuntimeError, match=r"^<ptx>:11:.* reads an accumulator in flight"):
        words(body.replace("EARLY", "not.b32 %r3, %r2;"), 128, 128)


def test_a_finding_is_at_the_line_of_the_source_with_its_callers():
    body = ".loc 1 20 3\n.loc 2 7 1, function_name f, inlined_at 1 20 3\ntrap;"
    text = module(body) + '.file 1 "caf\\303\\251.cu"\n.file 2 "b.h", 0, 0'
    with pytest.raises(RuntimeError, match=r"^b.h:7:1: error: .*\ncafé.cu:20:3: note: called from"):
        words(text)


def test_a_recursion_without_end():
    with pytest.raises(RuntimeError, match="the stack overflows"):
        words(module("call f;", top=".func f() { call f; }"))


def test_schedules_find_a_result_that_depends_on_the_order():
    body = "mov.u32 %r0, %ctaid.x; atom.exch.b32 %r0, [%x], %r0;"
    assert words(body, grid=8) == [7]
    with pytest.raises(RuntimeError, match=r"(?s)depends on the schedule.*seed \d+"):
        words(body, grid=8, schedules=8)


# ---- Bad input


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: error: this is no PTX module"),
        (COUNT.encode("utf-16"), "1:1: error: this holds a NUL"),
        (COUNT[:-3], r"7:\d+: error: expected '}', but the PTX ends"),
        (module("add.u32 %r0, %r1 %r2;"), "7:18: error: expected ';' before '%r2;'"),
        (module("add.u32 %r0, %r1;"), "7:1: error: 'add.u32' needs more than 2 operands"),
        (module("add.u32 1, %r1, 2;"), "7:1: error: operand 1 does not fit"),
        (module("mov.u32 %r9, 0;"), "7:9: error: .* no register or variable '%r9'"),
        (module("mov.u32 %r0, 1/0;"), "7:16: error: a constant divides by zero"),
        (module("bra nowhere;"), "7:5: error: there is no label 'nowhere'"),
        (module("a: a:"), "7:4: error: 'a' is declared twice"),
        (module("{" * 9999), r"\d+:\d+: error: scopes nest"),
        (module("/* open"), "7:1: error: this comment does not end"),
        (module("", top=".global .u8 a[2] = {1, 2, 3};"), r"3:\d+: error: 'a' has more values"),
        (module("", top=".address_size 32"), r"3:\d+: error: addresses must have 64 bits"),
        (module(".local .b8 l[600000];"), r"7:\d+: error: .* 512 KiB"),
    ],
    ids=lambda value: value[-20:] if "error" in str(value) else "",
)
def test_ptx_that_does_not_parse(text, message):
    with pytest.raises(RuntimeError, match=f"^<ptx>:{message}"):
        cute.load_ptx(text)


@pytest.mark.parametrize(
    ("top", "body", "message"),
    [
        ("", "ret; frobnicate.b32 %r0, {%r1};", "7:6: error: .* instruction 'frobnicate.b32'"),
        ("", "ret; ld.odd.u32 %r0, [%x];", "7:6: error: .* '.odd'"),
        (".extern .func far();", "ret; call far;", "3:15: error: 'far' is called, but"),
        (".extern .global .u32 far;", "ld.u32 %r0, [far];", "3:22: error: .* in another module"),
    ],
)
def test_what_the_simulator_lacks_fails_before_anything_runs(top, body, message):
    kernel, x = cute.load_ptx(module(f"{body}\n", top=top)), np.zeros(1)
    with pytest.raises(RuntimeError, match=f"^<ptx>:{message}"):
        kernel(x, grid=1, block=1)


def test_another_entry_may_hold_what_the_simulator_lacks():
    x = np.zeros(2, np.uint32)
    cute.load_ptx(COUNT + ".entry other() { frobnicate; }", "k")(x, grid=1, block=2)
    assert x.tolist() == [0, 1]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", " // note\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode() + b"// caf\xe9\0",
    ],
)
def test_files_as_people_save_them(save, tmp_path):
    path = tmp_path / "a kernel.ptx"
    path.write_bytes(save(module("trap;")))
    with pytest.raises(RuntimeError, match=f"^{re.escape(str(path))}:7:1: error: .* 'trap'"):
        cute.load_ptx(path)(None, grid=1, block=1)


# ---- cute-run, and the page


def run(tmp_path, text, *options, status=0):
    (tmp_path / "k.ptx").write_text(text)
    return tool("cute-run", "k.ptx", *options, status=status, cwd=tmp_path).stderr


def test_cute_run(tmp_path):
    np.save(tmp_path / "s.npy", np.array([1, 2, 30], np.int32))
    body = """ld.param.u32 %r0, [n]; ld.param.u32 %r1, [s+8]; mov.u32 %r2, %dynamic_smem_size;
              mad.lo.u32 %r0, %r0, %t, %r1; add.u32 %r0, %r0, %r2; st.u32 [%own], %r0;"""
    text = module(body, ".param .u64 x, .param .u32 n, .param .align 4 .b8 s[12], .param .u64 no")
    options = ["--arg=3xi32", "--arg=100", "--arg=@s.npy", "--arg=none", "--smem=4", "--check"]
    run(tmp_path, text, *options, "--grid=1", "--block=3,1", "--out=0=a.npy", "--out=x=b.npy")
    for name in ("a.npy", "b.npy"):
        assert np.load(tmp_path / name).tolist() == [34, 134, 234]
    said = run(tmp_path, text, *options, "--grid=1", "--block=4", status=1)
    assert said.startswith("k.ptx:8:68: error: out-of-bounds")
    assert "PTX needs --grid" in run(tmp_path, text, *options, status=2)
    assert "not '1,'" in run(tmp_path, text, *options, "--grid=1,", status=2)


def test_cute_run_makes_tensor_maps(tmp_path):
    body = """.shared .align 128 .u32 s[4]; st.shared.v4.u32 [s], {1, 2, 3, 4}; fence.proxy.async;
              cvta.param.u64 %d0, x;
              cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d0, {4, 1}], [s];
              cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    options = ["--arg=y=2x8xi32:zeros", "--tensor-map=y=1x4", "--grid=1", "--block=1", "--check"]
    run(tmp_path, module(body, ".param .align 64 .b8 x[128]"), *options, "--out=y=y.npy")
    assert np.load(tmp_path / "y.npy").ravel().tolist() == [0] * 12 + [1, 2, 3, 4]


def test_the_page_runs(capsys):
    (code,) = re.findall(r"(?s)```python\n(import .*?)```", (ROOT / "docs/ptx.md").read_text())
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)^print\(.*\)  # (.*)$", code)


def test_threads_may_return_before_a_barrier():
    body = "setp.ge.u32 %p, %t, 3; @%p ret; bar.sync 0; st.global.u32 [%own], %t;"
    assert words(body, count=3, block=64) == [0, 1, 2]
