"""A linear layer with GELU as a torch custom op, under torch.compile and in a CUDA graph."""

import cute_mlir.operators as ops
import torch
from arrays import ON_GPU


@torch.library.custom_op("cute_mlir::linear_gelu", mutates_args=())  # type: ignore[untyped-decorator,unused-ignore]
def linear_gelu(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return ops.gemm(x, weight.T, bias=bias, activation="gelu")


def output_like(x: torch.Tensor, weight: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


linear_gelu.register_fake(output_like)


def residual(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return x + linear_gelu(x, weight, bias)


def main() -> None:
    device = "cuda" if ON_GPU else "cpu"
    x, weight, bias = (
        torch.randn(shape, device=device).half() / 4 for shape in [(128, 256), (256, 256), (256,)]
    )

    def report(name: str, result: torch.Tensor) -> None:
        linear = torch.nn.functional.linear(x.float(), weight.float(), bias.float())
        expected = x + torch.nn.functional.gelu(linear)
        torch.testing.assert_close(result.float(), expected, rtol=2e-3, atol=2e-3)
        print(f"{name}: right")

    report("eager", residual(x, weight, bias))
    compiled = torch.compile(
        residual, fullgraph=True, backend="inductor" if ON_GPU else "aot_eager"
    )
    report("torch.compile", compiled(x, weight, bias))
    if ON_GPU:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = compiled(x, weight, bias)
        x.normal_(std=0.25)
        graph.replay()
        report("CUDA graph", result)


if __name__ == "__main__":
    main()
