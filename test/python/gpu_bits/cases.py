"""Every numeric op in every type, and the simulator's scalar instructions."""

from dataclasses import dataclass

from .operands import FLOATS, INTEGERS, WIDTHS


@dataclass(frozen=True)
class Case:
    """`body` computes `result` from %a, %b and %c. %cell is an element of global memory."""

    name: str
    result: str
    body: str
    on_host: bool = True


def expression(text, result, on_host=True):
    return Case(text, result, f"cute.return {text}", on_host)


ARITHMETIC = [
    *(f"{op}(%a, %b)" for op in ("add", "sub", "mul", "min", "max")),
    *("neg(%a)", "abs(%a)", "fma(%a, %b, %c)", "where(lt(%a, %b), %b, %c)"),
]
ON_FLOATS = [
    *(f"{op}(%a, %b)" for op in ("div", "rem", "copysign", "pow", "atan2")),
    *(f"{op}(%a)" for op in ("sqrt", "rsqrt", "rcp", "floor", "ceil", "trunc", "round")),
    *(f"{op}(%a)" for op in ("exp", "exp2", "expm1", "log", "log2", "log1p")),
    *(f"{op}(%a)" for op in ("sin", "cos", "tan", "tanh", "erf")),
    "%a * %b + %c",
]
FAST = [
    *(f"{op}(%a, fast = true)" for op in ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "rcp")),
    *(f"{op}(%a, fast = true)" for op in ("sin", "cos", "tanh", "erf")),
    *(f"{op}(%a, %b, fast = true)" for op in ("pow", "div")),
]
UPSTREAM = [
    *(f"arith.{op} %x, %y" for op in ("maxnumf", "minnumf", "maximumf", "minimumf")),
    *(f"math.{op} %x" for op in ("sqrt", "absf", "floor", "round")),
    "math.fma %x, %y, %z",
]
CONTRACTED = """%p = arith.mulf %x, %z fastmath<contract> : {0}
%r = arith.subf %y, %p fastmath<contract> : {0}
cute.return %r"""
# Through a loop and a branch that no compiler can foresee.
CARRIED = """%turns = cute.let(1 + convert(lt(%b, %c), i32))
%kept, %other = cute.for %turn = 0 to %turns carry(%x = %a, %y = %b) {
  cute.yield %y, %x
}
%r = cute.if eq(%kept, %c) {
  cute.store(%cell, 0, %kept)
  cute.yield %other
} else {
  cute.yield %kept
}
cute.return %r"""


def arithmetic(element):
    yield from (expression(f"{op}(%a, %b)", "i1") for op in ("eq", "ne", "lt", "le", "gt", "ge"))
    texts = list(ARITHMETIC)
    if element in INTEGERS:
        divisor = "where(or(eq(%b, 0), eq(%b + 1, 0)), 3, %b)"
        texts += [f"{op}(%a, {divisor})" for op in ("div", "rem")]
        texts += [f"{op}(%a, and(%b, {WIDTHS[element] - 1}))" for op in ("shl", "shr")]
        texts += [f"{op}(%a, %b)" for op in ("and", "or", "xor")]
        texts += ["popcount(%a)", "leading_zeros(%a)"]
    else:
        texts += ON_FLOATS
        yield from (expression(text, element, False) for text in FAST if element != "f64")
        casts = "".join(
            f"%{to} = cute.cast %{of} : {element}\n" for to, of in zip("xyz", "abc", strict=True)
        )
        for op in UPSTREAM:
            yield Case(op, element, f"{casts}%r = {op} : {element}\ncute.return %r")
        yield Case("contracted", element, casts + CONTRACTED.format(element))
    yield from (expression(text, element) for text in texts)
    yield Case("carried", element, CARRIED)
    for op in ("add", "max") if WIDTHS[element] >= 16 else ():
        yield expression(f"warp_reduce(%c, {op}, 2)", element, False)


def conversions(element):
    pair = f"%pair = cute.make_fragment(2, {element})\n"
    pair += "cute.store(%pair, 0, %b)\ncute.store(%pair, 1, %a)\n"
    for to in WIDTHS:
        rounds = to in FLOATS or (element in FLOATS and to != "i1")
        for rounding in (", rn", ", rz", ", rm", ", rp") if rounds else ("",):
            yield expression(f"convert(%a, {to}{rounding})", to)
        if to in FLOATS:
            body = f"{pair}%r = cute.convert(%pair, {to})\ncute.return %r[1]"
            yield Case(f"convert a pair to {to}", to, body)


def atomics(element):
    ops = ["add", "min", "max", "exchange"] if WIDTHS[element] > 16 else ["add"]
    ops += ["and", "or", "xor"] * (element in INTEGERS)
    cells = {
        "global": "%at = cute.let(%cell)",
        "shared": f"%all = cute.alloc_smem_array({element}, 256)\n"
        "%at = cute.add(%all, thread_idx())",
    }
    for space, cell in cells.items():
        for op in ops:
            value = "where(eq(%b, %b), %b, 1)" if op in ("min", "max") else "%b"
            body = f"{cell}\ncute.store(%at, 0, %a)\n%old = cute.atomic(%at, 0, {value}, {op})\n"
            yield Case(f"{space} atomic {op}", element, f"{body}cute.return %at[0]", False)


HALF = "{{ .reg .b16 h; {}; cvt.u32.u16 $0, h; }}"
FROM_HALF = "{{ .reg .b16 h; cvt.u16.u32 h, $1; {}; }}"
SIGNS = ("abs", "neg")
WHOLE = ("rni", "rzi", "rmi", "rpi")

# By the type of the operands. In f16 and bf16, two share a register.
INSTRUCTIONS = {
    "f32": [
        *(
            f"{op}.{mode}.f32 $0, $1, $2;"
            for op in ("add", "mul", "div")
            for mode in ("rn", "rz", "rm", "rn.ftz")
        ),
        *(f"fma.{mode}.f32 $0, $1, $2, $3;" for mode in ("rn", "rp", "rn.ftz", "rn.sat")),
        *(f"{op}.f32 $0, $1, $2;" for op in ("min", "max", "max.NaN", "min.ftz", "copysign")),
        *(f"{op}.f32 $0, $1;" for op in ("sqrt.rn", "sqrt.rp", "rcp.rn", "rcp.rz", *SIGNS)),
        *(f"cvt.{form}.f32 $0, $1;" for form in ("rni.s32", "rzi.u32", "rmi.s32", "rpi.f32")),
        *(f"cvt.{form}.f32 $0, $1;" for form in ("rn.tf32", "rna.tf32", "sat.f32", "ftz.f32")),
        *(
            f"cvt.{mode}.{pair}.f32 $0, $1, $2;"
            for mode in ("rn", "rz", "rn.relu", "rn.satfinite")
            for pair in ("f16x2", "bf16x2")
        ),
        *(HALF.format(f"cvt.{mode}.f16.f32 h, $1") for mode in ("rm", "rp")),
        *(HALF.format(f"cvt.rn.satfinite.{to}.f32 h, $1, $2") for to in ("e4m3x2", "e5m2x2")),
    ],
    "f64": [
        *(f"{op}.f64 $0, $1, $2;" for op in ("add", "sub", "mul", "div.rn", "min", "max")),
        *(f"{op}.f64 $0, $1;" for op in ("sqrt.rn", "rcp.rn", *SIGNS)),
        *(f"cvt.{mode}.{to}.f64 $0, $1;" for mode in WHOLE[:2] for to in ("f64", "s64", "u64")),
        "fma.rn.f64 $0, $1, $2, $3;",
    ],
    **{
        half: [
            *(f"{op}.{half}x2 $0, $1, $2;" for op in ("add", "mul", "max", "min.NaN")),
            *(f"{op}.{half}x2 $0, $1;" for op in SIGNS),
            *(f"fma.{mode}.{half}x2 $0, $1, $2, $3;" for mode in ("rn", "rn.relu")),
            *(FROM_HALF.format(f"cvt.{to}.{half} $0, h") for to in ("f32", "rni.s32")),
            *[HALF.format("cvt.rn.satfinite.e4m3x2.f16x2 h, $1")] * (half == "f16"),
        ]
        for half in ("f16", "bf16")
    },
    "ui32": [
        *(f"cvt.{form} $0, $1;" for form in ("rz.f32.s32", "rp.f32.u32")),
        *(f"cvt.{form} $0, $1;" for form in ("sat.s8.s32", "sat.u16.s32")),
        *(FROM_HALF.format(f"cvt.rn.f16x2.{pair} $0, h") for pair in ("e4m3x2", "e5m2x2")),
        *(f"{op} $0, $1, $2;" for op in ("mul.hi.s32", "add.sat.s32", "shr.s32", "shl.b32")),
        *(f"{op} $0, $1;" for op in ("bfind.s32", "brev.b32", "clz.b32")),
        *(
            f"{op} $0, $1, $2, $3;"
            for op in ("bfe.s32", "bfe.u32", "prmt.b32", "shf.l.clamp.b32", "dp4a.s32.u32")
        ),
        *(f"shfl.sync.{mode}.b32 $0, $1, $2, $3, -1;" for mode in ("up", "down", "bfly", "idx")),
        *(f"{op} $0, $1, -1;" for op in ("redux.sync.min.s32", "redux.sync.add.u32")),
        "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;",
    ],
}


def instructions(element):
    word = f"ui{max(WIDTHS[element], 32)}"
    bits = [f"convert(bitcast(%{name}, ui{WIDTHS[element]}), {word})" for name in "abc"]
    if WIDTHS[element] == 16:
        bits = [f"or({bits[i]}, shl({bits[i - 1]}, 16))" for i in range(3)]
    for text in INSTRUCTIONS.get(element, []):
        yield Case(text, word, f'cute.return ptx("{text}", {word}, {", ".join(bits)})', False)


def cases(element):
    """Those whose operands have this type."""
    found = [*conversions(element), *instructions(element)]
    if element in INTEGERS or WIDTHS[element] >= 16:
        found += arithmetic(element)
    if WIDTHS[element] >= (16 if element in FLOATS else 32):
        found += atomics(element)
    return found
