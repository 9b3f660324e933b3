"""A user's kernel on torch's tensors: compiles for each signature, candidates, and ops."""

import cute_mlir as cute
import pytest
from cute_mlir import cutlass
from harness import DEVICE

torch = pytest.importorskip("torch")
ours = pytest.importorskip("cute_mlir.torch")
pytestmark = pytest.mark.torch

# It adds to y, so that a timing run which was not undone would show.
AXPY = """
cute.func @axpy(%x, %y, %a: f32, %plus = 0, %repeats = 1) {
  cute.assert(gt(%repeats, 0), "'repeats' must be positive")
  cute.launch @kernel(%x, %y, %a, %plus, %repeats) grid(size(%x)) block(1)
}
cute.kernel @kernel(%x, %y, %a, %plus, %repeats) {
  %i = cute.block_idx
  %old = cute.let(%y[%i])
  cute.for %turn = 0 to %repeats {
    cute.store(%y, %i, %old + %a * %x[%i] + %plus)
    cute.sync_threads
  }
}
"""


@cutlass.cute.kernel
def power_kernel(x, y, a, n: cutlass.Constexpr):
    i = cutlass.cute.arch.block_idx()[0]
    value = a
    for _ in cutlass.range_constexpr(n):
        value *= x[i]
    y[i] = value


@cutlass.cute.jit
def power(x, y, a, n: cutlass.Constexpr):
    power_kernel(x, y, a, n).launch(grid=(cutlass.cute.size(x), 1, 1), block=(1, 1, 1))


@pytest.fixture
def compiled(monkeypatch):
    """The type of the first parameter in each compile."""
    types, compile = [], cute.functions.compile

    def record(*args, **named):
        function = compile(*args, **named)
        types.append(function.parameters[0].type)
        return function

    monkeypatch.setattr(cute.functions, "compile", record)
    return types


def ramp(count):
    return torch.arange(count, dtype=torch.float32, device=DEVICE)


def test_it_is_compiled_for_the_real_alignment_and_kept(compiled):
    axpy, data = ours.Kernel(AXPY), ramp(40)
    for x, a in (data[:8], 2.0), (data[4:24], 3.0), (data[1:9], 2.0), (data[3:7], 1.0):
        y = torch.zeros_like(x)
        axpy(x, y, a)
        assert torch.equal(y, a * x)
    assert ["align<16>" in kind for kind in compiled] == [True, False]


def test_static_extents_and_constants(compiled):
    axpy = ours.Kernel(AXPY, static={0: [-1]}, a=2.0)
    for count, plus in (4, 1), (4, 5), (8, 5), (4, 1):
        y = torch.zeros(count, device=DEVICE)
        axpy(ramp(count), y, plus=plus)
        assert torch.equal(y, 2 * ramp(count) + plus)
    assert [kind.split('"')[1] for kind in compiled] == ["(4):(1)", "(4):(1)", "(8):(1)"]


def test_constants_that_compare_strangely(compiled):
    axpy = ours.Kernel(AXPY, a=1.0)
    for plus in 0.0, -0.0, float("nan"), float("nan"):
        x, y = torch.full((2, 4), -0.0, device=DEVICE)
        axpy(x, y, plus=plus)
        assert repr(y[0].item()) == repr(plus)
    assert len(compiled) == 3
    with pytest.raises(TypeError, match="torch's tensors and constants, not ndarray"):
        axpy(x.cpu().numpy(), y)


def test_the_fastest_candidate_is_remembered(compiled):
    axpy = ours.Kernel(AXPY, candidates=[{"repeats": n} for n in (3000, 0, 1, 4000)])
    x, y = ramp(4), torch.ones(4, device=DEVICE)
    with pytest.warns(cute.CompileWarning, match="skipped the candidate {'repeats': 0}"):
        axpy(x, y, 1.0)
    axpy(x, y, 2.0)
    assert torch.equal(y, 1 + 3 * x)
    assert (axpy.choices, len(compiled)) == ([{"repeats": 1}], 3)
    with pytest.raises(RuntimeError, match="must be positive"):
        ours.Kernel(AXPY, candidates=[{"repeats": 0}])(x, y, 1.0)


def test_a_choice_is_stored(monkeypatch, tmp_path):
    monkeypatch.setenv("CUTE_CACHE_DIR", str(tmp_path))
    timings = []
    monkeypatch.setattr(ours.kernels, "fastest", lambda *_: timings.append(1) or 1)

    def is_timed(source=AXPY, plus=0, **options):
        count, y = len(timings), ramp(4)
        kernel = ours.Kernel(source, candidates=[{"repeats": 2}, {"repeats": 1}], **options)
        kernel(ramp(4), y, float(count), plus)
        assert kernel.choices == [{"repeats": 1}]
        return len(timings) > count

    assert [is_timed(), is_timed(), is_timed(options="--no-cache")] == [True, False, True]
    (file,) = tmp_path.glob("*.cute-candidate")
    text = file.read_bytes()
    for damaged in text.replace(b"candidates 1", b"candidates 2"), text[:-2] + b"2\n", b"\xff":
        file.write_bytes(damaged)
        assert is_timed()
    assert [is_timed(plus=1), is_timed(AXPY + "// edited"), is_timed()] == [True, True, False]
    for expected in 1, 0:
        timings.clear()
        ours.Kernel(power, candidates=[{"n": 1}, {"n": 2}])(ramp(4), ramp(4), 1.0)
        assert len(timings) == expected


def test_an_op_from_mlir():
    @ours.kernel_op("test::add", "add.mlir", backward=lambda dc, a, b: (dc, dc))
    def add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(a)

    a, b = torch.rand(2, 3, 5, device=DEVICE, requires_grad=True).unbind()
    assert torch.equal(add(a, b), a + b)
    assert torch.equal(torch.autograd.grad(add(a, b), b, a)[0], a)


def test_an_op_knows_its_arguments_by_name(compiled):
    def add(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(a)

    op = ours.kernel_op("test::static_add", "add.mlir", static={"a": [0]})(add)
    assert torch.equal(op(ramp(5), ramp(5)), 2 * ramp(5))
    assert '"(5):(1)"' in compiled[0]
    with pytest.raises(ValueError, match="not 'c'"):
        ours.kernel_op("test::misnamed", "add.mlir", static={"c": [0]})(add)
    with pytest.raises(RuntimeError, match="no forward-mode derivative"):
        torch.func.jvp(op, (ramp(5),) * 2, (ramp(5),) * 2)


@pytest.mark.parametrize(
    "options",
    [{"static": [0]}, {"static": {0: -1}}, {"static": {0: [1]}}, {"candidates": {"plus": [1, 2]}}],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"'{min(options)}'"):
        ours.Kernel(AXPY, **options)(ramp(4), ramp(4), 1.0)


def test_an_op_from_python():
    def backward(dy, x, *, a, n):
        return dy * monomial(x, a=a * n, n=n - 1)

    @ours.kernel_op("test::monomial", power, backward=backward)
    def monomial(x: torch.Tensor, *, a: float = 1.0, n: int) -> torch.Tensor:
        return torch.empty_like(x)

    x = ramp(5).requires_grad_()
    y = monomial(x, n=3)
    assert torch.equal(y, x**3)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], 3 * x**2)
    torch.library.opcheck(monomial, (x,), {"a": 2.0, "n": 2})
