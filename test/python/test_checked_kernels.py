"""The library's kernels are clean under --check, and stop being so when any barrier, fence or wait
is taken out."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BIN, KERNELS, tool
from sampling import sample

pytestmark = pytest.mark.simulator


def operator(m, n, k, scheduler, design, element="f16", counter="1"):
    room = ["a=none", "b=none", "partials=none", f"counter={counter}xi32"]
    return (
        f"1x{m}x{k}x{element}:random 1x{k}x{n}x{element}:random:strides=(0,1,{k}) 1x{m}x{n}xf16 "
        f"scheduler=@{scheduler}_scheduler {design} " + " ".join(f"workspace.{r}" for r in room)
    )


def block_scales(m, k, n):
    fields = dict.fromkeys(["alpha", "beta", "c", "bias", "aux"], "none")
    fields |= {"scale_a": f"1x{m}x{k}xf32:random", "scale_b": f"1x{k}x{n}xf32:random"}
    return " ".join(f"epilogue.{name}={value}" for name, value in fields.items())


def micro_scales(m, n, blocks):
    fields = dict.fromkeys(["alpha", "beta", "c", "bias", "aux"], "none")
    fields |= {
        "scale_a": f"1x{m}x{blocks}xf8E8M0FNU:random",
        "scale_b": f"1x{blocks}x{n}xf8E8M0FNU:random",
    }
    words = -(-blocks // 4) * 128
    room = [f"1x{-(-rows // 128)}x{words}xi32" for rows in (m, n)]
    struct = " ".join(f"epilogue.{name}={value}" for name, value in fields.items())
    return f"{struct} workspace.scale_a={room[0]} workspace.scale_b={room[1]} scale_block=32"


def attention(q, k, rest, **given):
    options = [
        "left",
        "right",
        "softcap",
        "bias",
        "aux",
        "q_starts",
        "k_starts",
        "page_table",
        "lengths",
    ]
    fields = {"scale": 0.1, "bottom_right": 1, **dict.fromkeys(options, "none"), **given}
    struct = " ".join(f"options.{name}={value}" for name, value in fields.items())
    return f"{q}xf16:random {k}xf16:random {k}xf16:random {q}xf16:zeros {struct} {rest}"


def gradients(q, k, rest, **given):
    rows = q.rpartition("x")[0]
    tensors = f"lse={rows}xf32:zeros do={q}xf16:random dq={q}xf16 dk={k}xf16 dv={k}xf16"
    return attention(q, k, f"{tensors} workspace.terms=4096xf32 {rest}", **given)


SM100 = "--target=sm_100f"
COUNTERS = "workspace.counters=3xi32"
SPLIT_KEYS = "workspace.partials=2x4x32xf32 workspace.logs=2x4xf32"

# Ragged shapes, with more tiles than blocks and more steps than stages.
CASES = {
    "add.mlir": ["67x33xf16:random 67x33xf16:random:strides=(1,67) 67x33xf16"],
    "copy.mlir": ["67x33xi8:iota 67x33xi8:strides=(40,1)"],
    "transpose.mlir": ["136x72xf16:random 72x136xf16", "67x33xf32:random 33x67xf32"],
    "softmax.mlir": ["3x20001xbf16:random 3x20001xbf16", "37x21xf32:random 37x21xf32"],
    "rmsnorm.mlir": ["3x4104xf16:random 4104xf16:random 3x4104xf16"],
    "softmax_backward.mlir": ["3x1000xf16:random 3x1000xf16:random 3x1000xf16"],
    "norm.mlir": ["2x4104xf16:random 2x4104xf16 0.1 centered=true block_bytes=2048"],
    "norm_backward.mlir": [
        f"{x}:random {x}:random {m}xf32:random {x} partials=2x{groups}x{n}xf32 {more}"
        for m, n, dtype, groups, more in [
            (9, 520, "f16", 2, "dw=520xf32 threads=64"),
            (9, 4104, "f16", 2, "dw=4104xf32 threads=64"),
            (9, 15359, "f32", 8, "dw=15359xf32 cluster=1"),  # unaligned rows with one stage
            (9, 1301, "f16", 8, "dw=1301xf32 threads=32 thread_values=8"),  # several walks
            (9, 1301, "f16", 8, "threads=32 thread_values=8"),
        ]
        for x in [f"{m}x{n}x{dtype}"]
    ],
    "cross_entropy.mlir": ["5x1001xf32:random 5xi64:random 5xf32 5xf32 -100"],
    "cross_entropy_backward.mlir": [
        "5x1001xf32:random 5xi32:iota 5xf32:random 5xf32:random 5x1001xf32 2"
    ],
    "projections.mlir": [
        "2x1032xf16:random 40x1032xf16:random 2x40xf16 norm=1032xf16:random eps=0.1"
    ],
    "rotary.mlir": ["2x9x3x48xf16:random " * 3 + "2x9x3x48xf16"],
    "gemm_sm80.mlir": ["72x328xf16:random 328x136xf16:random 72x136xf16 tile=(64,64,64)"],
    "gemm_sm90.mlir": [
        "264x328xf16:random 328x520xf16:random 264x520xf16",
        "136x328xf16:random 328x72xf16:random 136x72xf16 tile=(64,64,64) cluster=(1,1)",
    ],
    "gemm_sm100.mlir": [
        f"264x136xf16:random 136x168xf16:random 264x168xf16 tile=(128,32,64) stages=2 {SM100}",
        f"264x72xf16:random 72x168xf16:random 264x168xf16 tile=(128,32,64) cluster=(1,1) {SM100}",
    ],
    "operator_fma.mlir": [operator(33, 17, 65, "static", "")],
    "operator_sm80.mlir": [
        operator(392, 136, 72, "static", "tile=(64,64,64) stages=7"),
        operator(392, 136, 200, "clc", "tile=(64,64,64) stages=7 --target=sm_100f"),
        "1x40x272xf16:random 1x272x72xf16:random 1x40x72xf16 tile=(64,64,64) stages=4 "
        f"scale_block=128 {block_scales(40, 3, 1)}",
    ],
    "operator_sm90.mlir": [
        operator(520, 136, 72, "atomic", "tile=(64,64,64)"),
        operator(72, 72, 656, "static", "tile=(64,64,128) promote=true", "f8e4m3"),
        operator(70, 133, 72, "static", "tile=(64,128,64)"),
        operator(320, 136, 64, "static", "tile=(64,128,64)"),
        operator(136, 264, 328, "static", "tile=(128,128,64) cluster=(2,1)"),
        operator(264, 200, 136, "static", "tile=(128,32,64) ping_pong=true"),
        operator(16, 200, 136, "static", "tile=(16,40,64) cluster=(1,1)"),
        operator(136, 200, 264, "static", "tile=(72,128,64) stages=2 cluster=(1,2)"),
        "1x40x104xf32:random 1x104x328xf32:random 1x40x328xf32 tile=(16,64,32) stages=2 "
        "cluster=(1,1)",
        operator(
            72,
            72,
            1096,
            "static",
            "tile=(64,128,64) cluster=(1,1) stream_k=true",
            counter="1x4x8224",
        ),
    ],
    "operator_cluster_sm90.mlir": [
        "1x72x712xf16:random 1x712x72xf16:random 1x72x72xf16 tile=(64,64,64) stages=2 parts=3",
        "1x72x456xf16:random 1x456x72xf16:random 1x72x72xf16 tile=(64,64,64) stages=2 parts=2 "
        "cluster=(2,1)",
    ],
    "operator_sm100.mlir": [
        operator(264, 133, 136, "clc", f"tile=(128,32,64) stages=2 {SM100}"),
        operator(136, 264, 272, "static", f"tile=(128,128,128) stages=2 {SM100}", "f8e4m3")
        + f" {micro_scales(136, 264, 9)}",
    ],
    "operator_grouped_sm90.mlir": [
        "3x72x200xf16:random:strides=(0,200,1) 3x200x136xf16:random 3x72x136xf16:strides=(0,136,1) "
        "row_ends=1x1x3xi32:iota tile=(128,64,64) stages=2",
        "9x8x200xf16:random:strides=(0,200,1) 9x200x40xf16:random 9x8x40xf16:strides=(0,40,1) "
        "row_ends=1x1x9xi32:iota tile=(128,32,64) stages=2 scheduler=@atomic_scheduler "
        "workspace.a=none workspace.b=none workspace.partials=none workspace.counter=1xi32",
    ],
    "operator_scaled_sm90.mlir": [
        "1x328x272xf8e4m3:random 1x272x200xf8e4m3:random:strides=(0,1,272) 1x328x200xf16 "
        f"tile=(128,32,128) stages=2 {block_scales(328, 3, 2)}",
    ],
    "operator_int4_sm90.mlir": [
        "1x9x384xf16:random 2x51x64xi32:iota 1x9x72xf16 tile=(16,64,128) stages=2",
        "1x9x384xf16:random 2x51x64xi32:iota 1x9x72xf16 tile=(32,64,128) stages=2",
    ],
    "operator_attention_sm80.mlir": [
        attention("1x2x40x32", "1x1x100x32", "tile=(32,16)", right=0),
        attention("1x4x1x32", "1x1x170x32", f"tile=(16,32) slices=2 {SPLIT_KEYS}"),
    ],
    "operator_attention_sm90.mlir": [
        attention("1x22x9x32", "1x1x20x32", "tile=(128,16)", left=4),
        attention("1x17x9x256", "1x1x20x256", "tile=(128,80)"),
        attention(
            "1x1x9x32",
            "13x1x8x32",
            "tile=(128,16)",
            page_table="1x13xi32:iota",
            lengths="1xi32:random",
        ),
    ],
    "operator_attention_backward_sm80.mlir": [
        gradients("1x2x70x32", "1x1x70x32", "tile=(32,16)", right=0),
    ],
    "operator_attention_backward_sm90.mlir": [
        gradients("1x1x260x32", "1x1x9x32", f"fused=true workspace.sums=10240xf32 {COUNTERS}"),
        gradients("1x6x40x32", "1x6x40x32", f"tile=(128,16) {COUNTERS}"),
    ],
    "attention.mlir": [
        "1x3x400x64xf16:random " * 3 + "1x3x400x64xf16 causal=1",
        "1x5x70x128xbf16:random " + "1x1x300x128xbf16:random " * 2 + "1x5x70x128xbf16",
    ],
}

SYNCHRONISES = re.compile(
    r"\s*cute\.(sync_\w+|barrier_\w+|cluster_(sync|arrive|wait)|fence\w*|wgmma_(fence|commit|wait)"
    r"|mbarrier_(wait|arrive|expect)|cp_async_(commit|wait)|tma_store_(commit|wait)"
    r"|tcgen05_(commit|fence)|tmem_(wait|free|relinquish))\b"
)

# Mutants that are correct too: by file, function, op and which of these ops it is, from 0.
HARMLESS = {
    "operator_sm90.mlir produce sync_warp 0": "the lanes meet again in the next barrier",
    "operator_cluster_sm90.mlir gemm_kernel sync_warp 0": "the lanes meet again in the next wait",
    "operator_cluster_sm90.mlir gemm_kernel cluster_wait 0": "this warp reaches no other block",
    "lib/last_store.mlir store_last_tile barrier_sync 0": "needed, but the checker takes the warps "
    "of a wgmma to move together",
    "lib/posted_tiles.mlir skip_tile sync_warp 0": "needed; test_grouped_gemm.py finds this one",
    "lib/reduce.mlir block_reduce sync_threads 1": "no kernel of the library repeats one reduction",
    "lib/row_walks.mlir keep_walk_pace sync_threads 0": "it only holds back fast warps",
    "lib/scan.mlir block_scan sync_threads 0": "no kernel scans; test_reductions.py finds this one",
    "lib/scan.mlir block_scan sync_threads 1": "the same",
    "lib/schedulers.mlir steal fence_mbarrier_init 0": "only the same thread uses the mbarrier",
    "lib/schedulers.mlir steal fence_proxy_async 0": "it follows only a read; see docs/checker.md",
    "lib/tcgen05_mainloop.mlir open_tcgen05 tmem_relinquish 0": "others may only allocate sooner",
} | {
    f"lib/tcgen05_mainloop.mlir {function} tcgen05_fence {i}": "the work is complete, and the "
    "barrier is not relaxed; it is there as in the manual's examples. See docs/checker.md"
    for function, count in {"meet": 2, "multiply_tile_into": 1, "read_sum_piece": 2}.items()
    for i in range(count)
}


def flags(case):
    words = (word if word.startswith("--") else f"--arg={word}" for word in case.split())
    return ["--device", "cpu", "--check", *words]


@pytest.mark.parametrize(("kernel", "case"), [(k, i) for k in CASES for i in range(len(CASES[k]))])
def test_clean(kernel, case):
    assert tool("cute-run", KERNELS / kernel, *flags(CASES[kernel][case])).stderr == ""


@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        pytest.param(k, i, marks=() if (k, i) == ("gemm_sm90.mlir", 1) else pytest.mark.long)
        for k in CASES
        for i in range(len(CASES[k]))
    ],
)
def test_clean_and_the_same_in_other_orders(kernel, case):
    # The number of clusters is left in the atomic counter, and stream-K divides K by it. In two
    # cases it also decides which rows a block of a norm's gradient sums.
    shares_rows = kernel == "norm_backward.mlir" and case in (0, 2)
    counts_sms = shares_rows or re.search("@atomic|stream_k", CASES[kernel][case])
    for env in ({"CUTE_SIM_SMS": n} for n in "38") if counts_sms else [{}]:
        tool("cute-run", KERNELS / kernel, *flags(CASES[kernel][case]), "--schedules=8", env=env)


def test_every_kernel_has_a_case():
    assert sorted(CASES) == sorted(path.name for path in KERNELS.glob("*.mlir"))


def test_gemm_that_waits_for_the_grid_too_late(tmp_path):
    library = shutil.copytree(KERNELS, tmp_path / "kernels")
    text = (library / "gemm_sm90.mlir").read_text().replace("  cute.grid_wait\n", "")
    last = "  cute.call @close_tile_store()\n"
    (library / "gemm_sm90.mlir").write_text(text.replace(last, last + "  cute.grid_wait\n"))
    done = tool(
        "cute-run", library / "gemm_sm90.mlir", *flags(CASES["gemm_sm90.mlir"][1]), status=1
    )
    assert re.search(r"error: race: .* writes .* of 'd' before any grid_wait", done.stderr)


def test_a_slow_lane_keeps_up_in_a_skipped_tile(tmp_path):
    """The checker takes a warp's lanes to move together, and so cannot tell that one may lag."""
    library = shutil.copytree(KERNELS, tmp_path / "kernels")
    path, kernel = library / "lib/posted_tiles.mlir", "operator_grouped_sm90.mlir"
    # All others wait for it, so a sleep of thousands of turns would count as a deadlock.
    delay = 'cute.for %i = 0 to where(eq(lane_idx(), 31), 200, 0) { cute.ptx("nanosleep.u32 9;") }'
    header = r"(?m)^cute\.func private @skip_tile.*\{$"
    text, count = re.subn(header, rf"\g<0> {delay}", path.read_text())
    assert count == 1
    path.write_text(text)
    assert tool("cute-run", library / kernel, *flags(CASES[kernel][0])).stderr == ""


def find_mutants():
    """Each synchronising statement, as its name, its file, and the file's text without it."""
    for path in sorted(KERNELS.rglob("*.mlir")):
        file = str(path.relative_to(KERNELS))
        lines = path.read_text().splitlines(keepends=True)
        function, seen = "", []
        for first, line in enumerate(lines):
            if header := re.match(r"cute\.(?:func|kernel)[^@]*@(\w+)", line):
                function, seen = header[1], []
            if not (op := SYNCHRONISES.match(line)):
                continue
            end = first + 1
            while (statement := "".join(lines[first:end])).count("(") > statement.count(")"):
                end += 1
            name = f"{file} {function} {op[1]} {seen.count(op[1])}"
            seen.append(op[1])
            yield name, file, "".join(lines[:first] + lines[end:])


def reaches(importer, file):
    names = re.findall(r'cute\.import "(.*)"', (KERNELS / importer).read_text())
    beside = [Path(importer).parent / name for name in names]
    imports = [str(p) if (KERNELS / p).exists() else n for p, n in zip(beside, names, strict=True)]
    return importer == file or any(reaches(name, file) for name in imports)


MUTANTS = list(find_mutants())
SAMPLED = sample(MUTANTS, 3)


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [pytest.param(*m, id=m[0], marks=() if m in SAMPLED else pytest.mark.long) for m in MUTANTS],
)
def test_mutant(tmp_path, name, file, text):
    library = shutil.copytree(KERNELS, tmp_path / "kernels")
    (library / file).write_text(text)

    def is_reported(kernel, case):
        command = [BIN / "cute-run", library / kernel, *flags(case)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        found = re.search(
            r"error: (race|async-hazard|deadlock|uninitialized|tensor-memory):", done.stderr
        )
        assert done.returncode == (1 if found else 0), done.stderr
        return found

    cases = [(kernel, case) for kernel in CASES if reaches(kernel, file) for case in CASES[kernel]]
    assert any(is_reported(*case) for case in cases) == (name not in HARMLESS)
