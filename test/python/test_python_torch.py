"""The Python package on torch's tensors, streams and graphs. It skips without torch."""

import weakref

import cute_mlir as cute
import numpy as np
import pytest
from harness import DEVICE

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch


@pytest.fixture(params=["", "--enable-tvm-ffi"])
def options(request):
    if request.param:
        pytest.importorskip("tvm_ffi")
    return request.param


def operands(shape=(33, 65), dtype=torch.float32):
    a, b = torch.rand((2, *shape), device=DEVICE).to(dtype)
    return a, b, torch.full_like(a, torch.nan)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_add(options, dtype):
    add = cute.compile("add.mlir", *operands((2, 2), dtype), options=options)
    assert add.device == DEVICE
    a, b, c = operands(dtype=dtype)
    add(torch.nn.Parameter(a), cute.from_dlpack(torch.nn.Parameter(b)), c)
    assert torch.equal(c, a + b)
    add(a[:0], b[:0], c[:0])
    alive = weakref.ref(c)
    del c
    assert alive() is None


def test_types():
    tensor = cute.from_dlpack(torch.zeros((4, 8), dtype=torch.uint8, device=DEVICE))
    assert str(tensor.memspace) == ("generic" if DEVICE == "cpu" else "gmem")
    tensor.element_type = torch.float8_e4m3fn
    assert tensor.element_type is cute.Float8E4M3FN
    assert cute.type_of(torch.bfloat16) == cute.type_of(cute.BFloat16)
    assert cute.type_of(torch.Size([3, 4])) == cute.type_of((3, 4))
    pairs = torch.zeros((4, 8), dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    assert cute.from_dlpack(pairs).shape == (4, 16)


def test_a_fake_tensor_can_be_compiled_for_but_not_run():
    from torch._subclasses.fake_tensor import FakeTensorMode

    a, b, c = operands()
    with FakeTensorMode() as mode:
        fake, single = mode.from_tensor(a), torch.empty((1, 1), device=DEVICE)
    assert cute.type_of(fake) == cute.type_of(a)
    assert cute.type_of(single) == cute.type_of(torch.empty((1, 1), device=DEVICE))
    assert cute.from_dlpack(fake).layout == "(33,65):(65,1)"
    add = cute.compile("add.mlir", fake, fake, fake)
    add(a, b, c)
    assert torch.equal(c, a + b)
    with pytest.raises(ValueError, match="fake"):
        add(fake, b, c)


def test_a_tensor_with_no_memory_is_refused():
    a, b, c = operands()
    add = cute.compile("add.mlir", a, b, c)
    for other, message in ((a.to("meta"), "meta"), (a.to_sparse(), "cannot use the Tensor")):
        with pytest.raises(ValueError, match=message):
            add(other, b, c)


def test_a_lazily_negated_view_is_refused(options):
    view, out = torch.randn(4, dtype=torch.cfloat, device=DEVICE).conj().imag, operands((4,))[2]
    copy = cute.compile("copy.mlir", view.resolve_neg(), out, options=options)
    for use in (cute.from_dlpack, lambda tensor: copy(tensor, out)):
        with pytest.raises(ValueError, match="negated"):
            use(view)


@pytest.mark.gpu
def test_code_for_fake_tensors_follows_the_real_ones():
    fake = cute.make_fake_compact_tensor(cute.Float32, (8,))
    add = cute.compile("add.mlir", fake, fake, fake)
    a, b, c = operands((8,))
    add(a, b, c)
    on_host = np.zeros(8, np.float32)
    add(a.cpu(), b.cpu(), on_host)
    assert c.tolist() == on_host.tolist() == (a + b).tolist()
    with pytest.raises(ValueError, match=r"'b'.*on the CPU"):
        add(a, b.cpu(), c)


@pytest.mark.gpu
@pytest.mark.parametrize("wrap", [lambda tensor: tensor, cute.from_dlpack])
def test_a_graph_on_another_stream_holds_the_kernel(options, wrap):
    a, b, c = operands()
    arguments = [wrap(tensor) for tensor in (a, b, c)]
    add = cute.compile("add.mlir", *arguments, options=options)
    add(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add(*arguments)
    a += 1
    graph.replay()
    assert torch.equal(c, a + b)


@pytest.mark.gpu
def test_a_given_stream_orders_the_call(options):
    a, b, c = operands()
    add, stream = cute.compile("add.mlir", a, b, c, options=options), torch.cuda.Stream()
    add(a, b, c)
    a.fill_(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        a.fill_(5)
    add(a, b, c, stream=stream)
    cute.synchronize(stream)
    assert torch.equal(c, 5 + b)
