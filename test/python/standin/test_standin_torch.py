"""torch under `python -m cute_mlir --device cpu --target sm_86`."""

import copy
import ctypes
from concurrent.futures import ThreadPoolExecutor

import cute_mlir as cute
import numpy as np
import pytest

torch = pytest.importorskip("torch")
GPU = torch.device("cuda:0")


def host():
    return torch.arange(6.0).reshape(2, 3)


def gpu():
    return host().cuda()


def by_default():
    with torch.device("cuda"):
        return torch.arange(6.0).reshape(2, 3)


ON_GPU = {
    "factory": lambda: torch.arange(6.0, device="cuda").reshape(2, 3),
    "number": lambda: torch.tensor(host().tolist(), device=torch.device(0)),
    "cuda": gpu,
    "to": lambda: host().to("cuda:0", torch.float64, non_blocking=True),
    "to by keyword": lambda: host().to(device=GPU),
    "to a tensor": lambda: host().to(gpu()),
    "type_as": lambda: host().type_as(gpu()),
    "as_tensor": lambda: torch.as_tensor(host().numpy(), device="cuda"),
    "like": lambda: torch.empty_like(gpu()).copy_(host()),
    "new": lambda: gpu().new_tensor(host().tolist()),
    "dtype": lambda: gpu().to(torch.float16),
    "arithmetic": lambda: torch.tensor(1.0) * gpu() + 0,
    "list": lambda: torch.cat(gpu().chunk(2)),
    "several results": lambda: gpu().sort().values,
    "view": lambda: gpu().t().t()[:],
    "parameter": lambda: torch.nn.Parameter(gpu()).data,
    "deepcopy": lambda: copy.deepcopy(gpu()),
    "dlpack": lambda: torch.from_dlpack(cute.from_dlpack(gpu())),
    "default device": by_default,
    "thread": lambda: ThreadPoolExecutor().submit(gpu).result(),
}
ON_HOST = {
    "factory": host,
    "cpu": lambda: gpu().cpu(),
    "to": lambda: gpu().to("cpu", torch.float64),
    "to a tensor": lambda: gpu().to(host()),
    "like": lambda: torch.zeros_like(gpu(), device="cpu").copy_(gpu()),
    "pinned": lambda: torch.empty((2, 3), pin_memory=True).copy_(host().pin_memory()),
}


@pytest.mark.parametrize("make", ON_GPU.values(), ids=ON_GPU)
def test_on_the_gpu(make):
    tensor = make()
    assert (tensor.is_cuda, tensor.is_cpu, tensor.device) == (True, False, GPU)
    assert tensor.tolist() == host().tolist()
    assert "gmem" in cute.type_of(tensor)
    assert cute.from_dlpack(tensor, assumed_align=256).memspace == cute.AddressSpace.gmem


@pytest.mark.parametrize("make", ON_HOST.values(), ids=ON_HOST)
def test_on_the_host(make):
    tensor = make()
    assert (tensor.is_cuda, tensor.device.type) == (False, "cpu")
    assert tensor.tolist() == host().tolist()
    assert "generic" in cute.type_of(tensor)


def test_a_move_copies_and_staying_does_not():
    array = np.zeros(3, np.float32)
    here = torch.from_numpy(array)
    there = here.cuda()
    there += 1
    there.cpu().zero_()
    torch.as_tensor(array, device="cuda").fill_(5)
    assert (here.tolist(), there.tolist(), here.is_cuda) == ([0, 0, 0], [1, 1, 1], False)
    assert there.cuda() is there and there.to("cuda") is there and here.cpu() is here
    assert host().t().cuda().stride() == (1, 3)
    assert repr(there) == "tensor([1., 1., 1.], device='cuda:0')"
    with pytest.raises(AssertionError, match="device"):
        torch.testing.assert_close(there, there.cpu())


@pytest.mark.parametrize("options", ["", "--enable-tvm-ffi"])
def test_kernels_run_on_the_simulator(options):
    if options:
        pytest.importorskip("tvm_ffi")
    a, b = torch.rand((2, 9, 5), device="cuda")
    c = torch.empty_like(a)
    add = cute.compile("add.mlir", a, b, c, device=a.device, options=options)
    add(a, b, c, stream=torch.cuda.Stream(), device="cuda")
    torch.cuda.synchronize()
    assert (add.device, add.target) == ("cpu", "sm_86")
    torch.testing.assert_close(c, a + b)


def test_operators():
    from cute_mlir import operators

    a, b = torch.randint(-1, 2, (2, 32, 32), device="cuda", dtype=torch.float16)
    torch.testing.assert_close(operators.gemm(a, b, bias=1, stream=torch.cuda.Stream()), a @ b + 1)


def test_custom_op_with_a_gradient():
    seen = []

    @torch.library.custom_op("standin::double", mutates_args=["y"], device_types="cuda")
    def double(x: torch.Tensor, y: torch.Tensor) -> None:
        seen.append(x.is_cuda and torch.empty(1, device=x.device).is_cuda)
        cute.compile("add.mlir", x, x, y)(x, x, y)

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            y = torch.empty_like(x)
            double(x, y)
            return y

        @staticmethod
        def backward(context, gradient):
            y = torch.empty(gradient.shape, device="cuda")
            torch.ops.standin.double(gradient.contiguous(), y)
            return y

    x = host().requires_grad_()
    (Double.apply(x.cuda()) ** 2).sum().backward()
    assert (seen, x.grad.is_cuda, x.grad.tolist()) == ([True, True], False, (8 * host()).tolist())
    with pytest.raises(NotImplementedError, match="CPU"):
        double(host(), host())


def test_each_side_gets_its_own_kernel():
    library = torch.library.Library("standin", "FRAGMENT")
    library.define("side(Tensor x) -> Tensor")
    library.impl("side", lambda x: x + 1, "CUDA")
    library.impl("side", lambda x: x - 1, "CPU")
    assert torch.equal(torch.ops.standin.side(host()), host() - 1)
    torch.testing.assert_close(torch.ops.standin.side(gpu()), gpu() + 1)


def test_a_model_trains():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.LayerNorm(4)).to(device="cuda")
    optimizer = torch.optim.Adam(model.parameters())
    before = model[0].weight.clone()
    model(gpu())[0, 0].backward()
    optimizer.step()
    assert all(p.is_cuda and p.grad.is_cuda for p in model.parameters())
    assert not torch.equal(before, model[0].weight)
    assert not model.cpu()[0].weight.is_cuda


def test_fake_tensors():
    from torch._subclasses.fake_tensor import FakeTensorMode

    with FakeTensorMode():
        made, moved, stayed = torch.empty(3, device="cuda"), torch.empty(3).cuda(), torch.empty(3)
        spaces = [cute.from_dlpack(t).memspace.name for t in (made.view(1, 3) + 1, moved, stayed)]
    assert spaces == ["gmem", "gmem", "generic"]


def test_random_numbers():
    def draw():
        generator = torch.Generator(device="cuda").manual_seed(1)
        assert isinstance(generator, torch.Generator)
        torch.cuda.manual_seed(2)
        return torch.rand(3, device="cuda", generator=generator) + torch.rand(3, device="cuda")

    assert torch.equal(draw(), draw())


def test_the_device():
    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    assert torch.cuda.get_device_capability(gpu().device) == (8, 6)
    found = torch.cuda.get_device_properties(torch.cuda.current_device())
    assert (found.multi_processor_count, found.shared_memory_per_block_optin) == (4, 99 << 10)
    with pytest.raises(RuntimeError, match="there is no cuda:1"):
        torch.zeros(1, device="cuda:1")


def test_streams_and_events():
    side, start, end = torch.cuda.Stream(), *(torch.cuda.Event(enable_timing=True) for _ in "ab")
    start.record()
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
        assert cute.current_stream() == side.cuda_stream
        with pytest.raises(ValueError, match="recorded"):
            start.elapsed_time(end)
        side.record_event(end)
    torch.cuda.current_stream().wait_event(end)
    assert end.query() and torch.cuda.current_stream().cuda_stream == 0
    with pytest.warns(UserWarning, match="means nothing"):
        assert start.elapsed_time(end) > 0


@pytest.mark.parametrize(
    ("use", "what"),
    [
        (lambda: torch.cuda.CUDAGraph(), "graph capture"),
        (lambda: torch.cuda.memory_allocated(), "memory_allocated"),
        (lambda: torch.autocast("cuda").__enter__(), "autocast"),
        (lambda: torch.cuda.cudart(), "CUDA support"),
    ],
)
def test_what_has_no_stand_in_says_so(use, what):
    with pytest.raises(RuntimeError, match=f"{what}.* has no stand-in under --device cpu"):
        use()


def test_a_product_has_the_bits_of_the_simulated_tensor_cores():
    a, b = torch.randn(2, 128, 128, dtype=torch.float16, device="cuda")
    d = torch.empty_like(a)
    typed = [cute.from_dlpack(tensor, assumed_align=16) for tensor in (a, b.T, d)]
    cute.compile("gemm_sm80.mlir", *typed)(*typed)
    assert torch.equal(d, a @ b.T) and torch.equal(d, torch.einsum("mk,nk->mn", a, b))


def test_memory_whose_address_was_taken_stays_mapped():
    address = torch.full((1 << 24,), 7, dtype=torch.int32, device="cuda").data_ptr()
    assert ctypes.c_int32.from_address(address).value == 7


@pytest.mark.parametrize("is_fp4", [True, False])
def test_a_product_with_block_scales(is_fp4):
    block, kind = (16, torch.float8_e4m3fn) if is_fp4 else (32, torch.float8_e8m0fnu)
    codes = torch.randint(16, (256, 256), dtype=torch.uint8)
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[(codes & 7).long()] * (1 - (codes & 8) / 4)
    packed = (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.float4_e2m1fn_x2)
    operand = (packed if is_fp4 else values.to(torch.float8_e4m3fn)).cuda()
    scales, depth = 2.0 ** torch.randint(3, (256, 256 // block)), 256 // block
    chunks = torch.empty(scales.numel())
    for row, k in np.ndindex(scales.shape):
        chunk = row // 128 * (depth // 4) + k // 4
        chunks[512 * chunk + row % 32 * 16 + row % 128 // 32 * 4 + k % 4] = scales[row, k]
    chunks = chunks.to(kind).cuda()
    product = torch._scaled_mm(operand, operand.T, chunks, chunks, out_dtype=torch.float32)
    scaled = values * scales.repeat_interleave(block, 1)
    assert product.is_cuda and torch.equal(product.cpu(), scaled @ scaled.T)
