"""The simulator's scalar and warp instructions give a GPU's bits, also on awkward operands."""

import numpy as np
import pytest
from harness import tool

THREADS = 1024
HALF = "{{ .reg .b16 h; {}; cvt.u32.u16 $0, h; }}"

# Each takes three 32-bit operands.
INSTRUCTIONS = [
    *(
        f"{op}.{mode}.f32 $0, $1, $2;"
        for op in ("add", "mul", "div")
        for mode in ("rn", "rz", "rm")
    ),
    *(f"fma.{mode}.f32 $0, $1, $2, $3;" for mode in ("rn", "rp", "rn.ftz", "rn.sat")),
    *(f"{op}.f32 $0, $1, $2;" for op in ("min", "max", "max.NaN", "min.ftz")),
    *(f"{op}.f32 $0, $1;" for op in ("sqrt.rn", "sqrt.rp", "rcp.rn", "rcp.rz")),
    *(f"{op}.{pair} $0, $1, $2;" for op in ("add", "mul", "max") for pair in ("f16x2", "bf16x2")),
    *(f"fma.rn.{form} $0, $1, $2, $3;" for form in ("f16x2", "bf16x2", "relu.f16x2")),
    *(f"cvt.{form}.f32 $0, $1;" for form in ("rni.s32", "rzi.u32", "rmi.s32", "rpi.f32")),
    *(f"cvt.{form} $0, $1;" for form in ("rz.f32.s32", "rp.f32.u32", "sat.s8.s32", "sat.u16.s32")),
    *(
        f"cvt.{mode}.{pair}.f32 $0, $1, $2;"
        for mode in ("rn", "rz", "rn.relu", "rn.satfinite")
        for pair in ("f16x2", "bf16x2")
    ),
    *(HALF.format(f"cvt.{mode}.f16.f32 h, $1") for mode in ("rm", "rp")),
    *(HALF.format(f"cvt.rn.satfinite.{to}.f32 h, $1, $2") for to in ("e4m3x2", "e5m2x2")),
    HALF.format("cvt.rn.satfinite.e4m3x2.f16x2 h, $1"),
    "{ .reg .b16 h; cvt.u16.u32 h, $1; cvt.rn.f16x2.e4m3x2 $0, h; }",
    "cvt.rn.tf32.f32 $0, $1;",
    *(f"{op} $0, $1, $2;" for op in ("mul.hi.s32", "add.sat.s32", "shr.s32", "shl.b32")),
    *(f"{op} $0, $1;" for op in ("bfind.s32", "brev.b32", "clz.b32")),
    *(
        f"{op} $0, $1, $2, $3;"
        for op in ("bfe.s32", "bfe.u32", "prmt.b32", "shf.l.clamp.b32", "dp4a.s32.u32")
    ),
    *(f"shfl.sync.{mode}.b32 $0, $1, $2, $3, -1;" for mode in ("up", "down", "bfly", "idx")),
    *(f"{op} $0, $1, -1;" for op in ("redux.sync.min.s32", "redux.sync.add.u32")),
    "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;",
]

SOURCE = """
cute.func @main(%x, %out) {{
  cute.launch @kernel(%x, %out) grid(1) block({threads})
}}
cute.kernel @kernel(%x, %out) {{
  %t = cute.thread_idx
{body}
}}
"""


def operands(rng):
    """Random bits, floats near 1, small integers, and the edges of the float formats."""
    edges = [0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 0.5, 2.5, 448, 464, 65520, 2**31, 2**-25]
    kinds = [
        rng.integers(0, 2**32, (3, THREADS), np.uint32),
        rng.standard_normal((3, THREADS), np.float32).view(np.uint32),
        rng.integers(0, 70, (3, THREADS), np.uint32),
        rng.choice(np.array(edges, np.float32), (3, THREADS)).view(np.uint32),
    ]
    return np.choose(rng.integers(0, len(kinds), (3, THREADS)), kinds)


@pytest.mark.gpu
def test_same_bits(tmp_path, rng):
    body = "\n".join(
        f'  cute.store(%out, ({i}, %t), ptx("{text}", ui32, %x[0, %t], %x[1, %t], %x[2, %t]))'
        for i, text in enumerate(INSTRUCTIONS)
    )
    source, x = tmp_path / "source.mlir", operands(rng)
    source.write_text(SOURCE.format(threads=THREADS, body=body))
    np.save(tmp_path / "x.npy", x)

    def results(device):
        values = ["--arg", f"@{tmp_path}/x.npy", "--arg", f"{len(INSTRUCTIONS)}x{THREADS}xui32"]
        tool("cute-run", source, "--device", device, *values, "--out", f"out={tmp_path}/out.npy")
        return np.load(tmp_path / "out.npy")

    simulated, real = results("cpu"), results("cuda")
    differences = [
        f"{text} of {' '.join(f'{n:08x}' for n in x[:, t])}: {ours[t]:08x}, not {theirs[t]:08x}"
        for text, ours, theirs in zip(INSTRUCTIONS, simulated, real, strict=True)
        for t in np.flatnonzero(ours != theirs)[:3]
    ]
    assert not differences, "\n".join(differences)
