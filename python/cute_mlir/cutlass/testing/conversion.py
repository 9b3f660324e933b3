"""Converts tensors between element types, those that torch cannot compute with among them."""

from ... import functions
from ...tensors import Tensor

# A thread takes two neighbours, since they may share a byte.
_SOURCE = """
cute.kernel @convert_pairs(%from, %to) {
  %pair = cute.let(block_idx() * block_dim() + thread_idx())
  cute.for %half = 0 to 2 {
    %i = cute.let(2 * %pair + %half)
    cute.if lt(%i, size(%to)) {
      cute.store(%to, %i, convert(%from[%i], element_type(%to)))
    }
  }
}

cute.func @main(%from, %to, %from_layout, %to_layout) {
  %source = cute.make_tensor(%from, %from_layout)
  %target = cute.make_tensor(%to, %to_layout)
  cute.launch @convert_pairs(%source, %target) grid(ceil_div(size(%target), 256)) block(128)
}"""


def convert(src: Tensor, dst: Tensor) -> None:
    """dst = src, as a kernel's conversion rounds."""
    if src.shape != dst.shape:
        raise ValueError(f"cannot convert a tensor of shape {src.shape} into one of {dst.shape}")
    if src.memspace != dst.memspace:
        raise ValueError(f"cannot convert a tensor in {src.memspace} into one in {dst.memspace}")
    if 0 in dst.shape:
        return
    order = sorted(range(len(dst.shape)), key=lambda mode: dst.stride[mode])  # type: ignore[arg-type, return-value]

    def modes(numbers: tuple[object, ...]) -> str:
        return f"({','.join(str(numbers[mode]) for mode in order) or 1})"

    layouts = (f"{modes(tensor.shape)}:{modes(tensor.stride)}" for tensor in (src, dst))
    arguments = src.iterator, dst.iterator, *layouts
    functions.compile(_SOURCE, *arguments)(*arguments)
