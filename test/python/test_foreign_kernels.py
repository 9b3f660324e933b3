"""Other compilers' kernels as PTX: against NumPy, without their barriers, and against a GPU."""

import functools
import re

import cute_mlir as cute
import numpy as np
import pytest
from foreign import blackwell_cases, cuda_cases, triton_cases


def cuda_variants():
    """CUB takes nvcc -G several seconds."""
    for name, (file, make) in cuda_cases.CASES.items():
        yield pytest.param(functools.partial(make, "-lineinfo"), id=f"cuda-{name}")
        marks = [pytest.mark.long] if file == "libraries" else []
        yield pytest.param(functools.partial(make, "-G"), id=f"debug-{name}", marks=marks)


def triton_variants():
    for name, make in triton_cases.CASES.items():
        marks = [pytest.mark.long] if name in blackwell_cases.LONG else []
        yield pytest.param(make, id=f"triton-{name}", marks=marks)


each_case = pytest.mark.parametrize("make", [*cuda_variants(), *triton_variants()])

# Each kind of barrier or wait, and what takes its place in the twin.
BARRIERS = {
    "block": (r"\bbar(rier)?(\.cta)?\.sync[^;]*;", "pmevent 0;"),
    "warp": (r"\bbar\.warp\.sync[^;]*;", "pmevent 0;"),
    "cluster": (r"\bbarrier\.cluster\.[^;]*;", "pmevent 0;"),
    "mbarrier": (r"\bmbarrier\.(?:try|test)_wait\S*\s+([%\w]+)[^;]*;", r"mov.pred \1, 1;"),
    "cp.async": (r"\bcp\.async\.wait_[^;]*;", "pmevent 0;"),
    "wgmma": (r"\bwgmma\.wait_group[^;]*;", "pmevent 0;"),
    "tcgen05.st": (r"\btcgen05\.wait::st[^;]*;", "pmevent 0;"),
    "fence": (r"\b(membar\.gl|fence\.sc\.gpu);", "pmevent 0;"),
}


def errors_of(launch):
    try:
        launch()
    except RuntimeError as error:
        return [line for line in str(error).splitlines() if ": error: " in line]
    return []


def reachable_text(case):
    """The entry and the functions that it calls."""
    parts = re.split(r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)", case.ptx)
    texts = dict(zip(parts[1::2], parts[2::2], strict=True))
    wanted, seen = [case.entry or parts[-2]], {}
    while wanted:
        name = wanted.pop()
        seen[name] = texts[name]
        wanted += set(re.findall(r"\bcall\b[^;]*?\s(_\w+),", texts[name])) - seen.keys()
    return "".join(seen.values())


@pytest.mark.simulator
@each_case
def test_it_gives_what_numpy_gives_and_its_twins_are_reported(make):
    case = make()
    errors = errors_of(lambda: case.launch(check=True))
    assert bool(errors) == bool(case.finding), errors
    assert all(re.search(case.finding, error) for error in errors), errors
    case.compare(case.results())

    text = reachable_text(case)
    for kind, (pattern, stand_in) in BARRIERS.items():
        if kind not in case.spare and re.search(pattern, text):
            twin = re.sub(pattern, stand_in, case.ptx)
            found = errors_of(lambda twin=twin: case.launch(ptx=twin, check=True))
            new = [e for e in found if not case.finding or not re.search(case.finding, e)]
            assert new, f"nothing is reported without its {kind} barriers"


@pytest.mark.simulator
@pytest.mark.long
@each_case
def test_other_schedules_give_the_same(make):
    case = make()
    for seed in range(1, 5):
        errors = errors_of(lambda seed=seed: case.launch(seed=seed, check=True))
        known = case.finding or case.later_finding
        assert all(known and re.search(known, error) for error in errors), errors
        case.compare(case.results())


@pytest.mark.gpu
@each_case
def test_a_gpu_gives_what_the_simulator_gives(make):
    torch = pytest.importorskip("torch")
    case = make()
    only = re.search(r"^\.target sm_(\d+)a", case.ptx, re.MULTILINE)
    if only and torch.cuda.get_device_capability() != divmod(int(only[1]), 10):
        pytest.skip(f"needs sm_{only[1]}")
    case.launch()
    simulated, copies = case.results(), {}

    def place(array):
        raw = torch.from_numpy(array.view(f"i{array.itemsize}"))
        return copies.setdefault(id(array), raw.cuda())

    case.launch(place)
    results = [copies[id(a)].cpu().numpy().view(a.dtype) for a, _ in case.expected]
    case.compare(results, simulated)
    case.compare(results)


@pytest.mark.simulator
@pytest.mark.parametrize("flag", ["-lineinfo", "-G"])
def test_cuda_prints_and_asserts(flag, capfd):
    talk = cute.load_ptx(cuda_cases.compile_cuda("plain", flag), "talk")
    x = np.arange(5, 9, dtype=np.int32)
    talk(x, 9, grid=1, block=4, check=True)
    lines = [f"thread {t} has {5 + t}, 0.50 and {1 << 40}\n" for t in range(2)]
    assert capfd.readouterr().out == "".join(lines)
    with pytest.raises(RuntimeError, match=r"(?s)plain.cu:\d+:\d+: error: .*< limit.*\(3,0,0\)"):
        talk(x, 8, grid=1, block=4)


@pytest.mark.simulator
def test_triton_prints_and_asserts(capfd):
    x = np.arange(32, dtype=np.int32)
    ptx, _, arguments, options = triton_cases.prepare("talk", (1,), x, 31, num_warps=1, debug=True)
    with pytest.raises(RuntimeError, match=r"triton_kernels.py:\d+:\d+: error: .*too large"):
        cute.load_ptx(ptx)(*arguments, **options, check=True)
    assert "idx ( 7) value: 7\n" in capfd.readouterr().out


@pytest.mark.simulator
@pytest.mark.parametrize("flag", ["-lineinfo", "-G"])
def test_a_finding_names_the_lines_of_the_source(flag):
    case = cuda_cases.CASES["transpose"][1](flag)
    errors = errors_of(lambda: case.launch(ptx=re.sub(*BARRIERS["block"], case.ptx), check=True))
    path, line = re.match(r"(.*plain\.cu):(\d+):\d+: error: ", errors[0]).groups()
    with open(path) as source:
        assert "tile[" in source.readlines()[int(line) - 1]
