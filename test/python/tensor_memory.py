"""PTX around a few tcgen05 instructions, and their operands as the manual and CuTe lay them out."""

import cute_mlir as cute
import ml_dtypes
import numpy as np

COLUMNS, SHARED_BYTES = 128, 48 * 1024
TYPES = {
    "f16": (np.float16, 16, 0),
    "bf16": (ml_dtypes.bfloat16, 16, 1),
    "tf32": (np.float32, 32, 2),
    "e4m3": (ml_dtypes.float8_e4m3fn, 8, 0),
    "e5m2": (ml_dtypes.float8_e5m2, 8, 1),
    "e2m3": (ml_dtypes.float6_e2m3fn, 6, 3),
    "e3m2": (ml_dtypes.float6_e3m2fn, 6, 4),
    "e2m1": (ml_dtypes.float4_e2m1fn, 4, 5),
    "u8": (np.uint8, 8, 0),
    "s8": (np.int8, 8, 1),
}


def module(body, group=1):
    """%t is the thread, %first whether it is the cluster's first, and %rank its block's. %warp0 and
    %warp1 say which warp it is in, and %lanes is that warp's offset in tensor memory. %at is the
    shared address of an image, and %base a descriptor of that with no strides. GROUP stands for the
    .cta_group, WAIT(m) and NEXT(m) wait for the first and second phase of an mbarrier, and
    COMMIT(m) arrives on it in every block."""
    wait = "{{ again: mbarrier.try_wait.parity{0}.shared.b64 %p, [m+{1}], {2}; @!%p bra again; }}"
    commit = "tcgen05.commit.GROUP.mbarrier::arrive::one.multicast::cluster.b64 [m+{}], {};"
    for index in range(2):
        body = body.replace(f"RELAXED_WAIT({index})", wait.format(".relaxed.cta", 8 * index, 0))
        body = body.replace(f"WAIT({index})", wait.format("", 8 * index, 0))
        body = body.replace(f"NEXT({index})", wait.format("", 8 * index, 1))
        body = body.replace(f"COMMIT({index})", commit.format(8 * index, 2**group - 1))
    return f""".version 8.8
.target sm_100a
.extern .shared .align 1024 .b8 image[];
.visible .entry k(.param .u64 x, .param .u64 y) {{
.shared .align 8 .b64 m[2]; .shared .b32 slot;
.reg .b32 %t, %rank, %lanes, %at, %tmem, %i, %r<130>; .reg .b64 %x, %y, %base, %d<4>;
.reg .pred %p, %first, %warp0, %warp1, %lead0, %lead1;
ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; mov.u32 %t, %tid.x; mov.u32 %rank, %cluster_ctarank;
and.b32 %i, %t, 96; shl.b32 %lanes, %i, 16; setp.eq.u32 %warp0, %i, 0; setp.eq.u32 %warp1, %i, 32;
setp.eq.u32 %lead0, %t, 0; setp.eq.u32 %lead1, %t, 32; setp.eq.and.u32 %first, %rank, 0, %lead0;
mov.u32 %at, image; bfe.u32 %i, %at, 4, 14; mov.b64 %base, {{%i, 0x4000}};
@%lead0 mbarrier.init.shared.b64 [m], 1; @%lead0 mbarrier.init.shared.b64 [m+8], 1;
{body}
}}""".replace("GROUP", f"cta_group::{group}")


SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
ALLOCATE = f"""@%warp0 tcgen05.alloc.GROUP.sync.aligned.shared::cta.b32 [slot], {COLUMNS};
{SYNC} ld.shared.u32 %tmem, [slot]; add.u32 %lanes, %lanes, %tmem;"""
FREE = f"{SYNC} @%warp0 tcgen05.dealloc.GROUP.sync.aligned.b32 %tmem, {COLUMNS};"


def registers(count, first=0):
    return "{" + ", ".join(f"%r{first + i}" for i in range(count)) + "}"


def each_vector(instruction, count):
    return "".join(instruction.format(v=registers(4, i), at=4 * i) for i in range(0, count, 4))


FILL = f"""{ALLOCATE}
shl.b32 %i, %t, 4; mad.wide.u32 %d0, %rank, {SHARED_BYTES}, %x;
copy: cvt.u64.u32 %d1, %i; add.u64 %d1, %d1, %d0; ld.global.v4.u32 {registers(4)}, [%d1];
add.u32 %r4, %i, %at; st.shared.v4.u32 [%r4], {registers(4)};
add.u32 %i, %i, 2048; setp.lt.u32 %p, %i, {SHARED_BYTES}; @%p bra copy;
mad.lo.u32 %i, %rank, 128, %t; mad.wide.u32 %y, %i, {4 * COLUMNS}, %y;
{each_vector("ld.global.v4.u32 {v}, [%y+{at}];", COLUMNS)}
tcgen05.st.sync.aligned.32x32b.x128.b32 [%lanes], {registers(COLUMNS)};
tcgen05.wait::st.sync.aligned; fence.proxy.async; {SYNC}"""
READ = f"tcgen05.ld.sync.aligned.32x32b.x128.b32 {registers(COLUMNS)}, [%lanes];"
WRITE_OUT = each_vector("st.global.v4.u32 [%y+{at}], {v};", COLUMNS) + FREE


def launch(body, shared=None, cells=None, group=1, **options):
    """Returns what `cells` has become."""
    shared = np.zeros((group, SHARED_BYTES), np.uint8) if shared is None else shared
    cells = np.zeros((group, 128, COLUMNS), np.uint32) if cells is None else cells.copy()
    sizes = dict(grid=group, cluster=group, block=128, smem=SHARED_BYTES, check=True) | options
    cute.load_ptx(module(body, group))(shared, cells, **sizes)
    return cells


def issue(work, shared=None, cells=None, group=1, **options):
    """Tensor memory after one thread has issued the work on these images of both memories."""
    body = f"{FILL} @!%first bra done; {work} COMMIT(0) done: WAIT(0) {READ} {WRITE_OUT}"
    return launch(body, shared, cells, group, **options)


def offsets(*modes):
    """A CuTe layout as an array. Each mode is a list of extents and strides, the fastest first."""
    total = np.zeros((), int)
    for mode in modes:
        line = np.zeros(1, int)
        for extent, stride in mode:
            line = np.add.outer(np.arange(extent) * stride, line).ravel()
        total = np.add.outer(total, line)
    return total


def codes(values, name):
    dtype = np.dtype(TYPES[name][0])
    return values.astype(dtype).view(f"u{dtype.itemsize}").astype(np.uint32)


def deposit(image, bit_offsets, values, bits):
    """Writes fields of so many bits into an array."""
    flat = np.unpackbits(image.view(np.uint8), bitorder="little")
    for bit in range(bits):
        flat[bit_offsets + bit] = values >> bit & 1
    image.view(np.uint8).reshape(-1)[:] = np.packbits(flat, bitorder="little")


def place(image, start, values, bits, t, swizzle=128, transposed=False):
    """Puts an MN x K matrix in its canonical layout, with `t` elements to 16 bytes. Returns what to
    add to %base for its descriptor. A swizzle of "wide" has atoms of 32 bytes."""
    (mn, k), lines = values.shape, 4 if swizzle == "wide" else 8
    width = {0: 1, "wide": 8}.get(swizzle) or swizzle // 16
    atom = lines * width * t
    if transposed:
        outer, inner = atom * (k // lines), atom
        rows = [(t * width, 1), (-(-mn // (t * width)), outer)]
        at = offsets(rows, [(lines, width * t), (k // lines, inner)])[:mn]
        leading, stride = (outer, inner) if swizzle else (inner, outer)
    else:
        leading, stride = (t, atom) if swizzle else (atom, atom * (k // t))
        at = offsets([(8, width * t), (-(-mn // 8), stride)], [(t, 1), (k // t, leading)])[:mn]
    address = at // t * 16
    address ^= address >> 2 & 0x60 if swizzle == "wide" else address >> 3 & 16 * width - 16
    deposit(image, 8 * (start + address) + at % t * bits, values, bits)
    mode = {0: 0, "wide": 1, 128: 2, 64: 4, 32: 6}[swizzle]
    return start // 16 | leading // t << 16 | stride // t << 32 | mode << 61
