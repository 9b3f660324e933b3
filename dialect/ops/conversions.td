// Changing the type of numbers, and of memory.
//
// FP8 (`f8E4M3FN`, `f8E5M2`) and FP4 (`f4E2M1FN`) are for storage: code converts them to compute.
// So is `f8E8M0FNU`, a power of two by which a block of such numbers is scaled.
// Two 4-bit elements share a byte, the first in its low half. All conversions work on every target
// and on the host, with the same results. They use the GPU's instructions for FP8 from sm_89, and
// for FP4 on the `a` and `f` targets from sm_100.
include "base.td"

def : Op<"convert", [Operand<"value", Number>,
                     Operand<"type", Type>,
                     Optional<"rounding", String>]> {
  let effect = OnFragments;
  let summary = "Converts numbers to another element type.";
  let description = [{
    A number is rounded once: `rn` to nearest even, `rz` towards zero, `rm` down, `rp` up.

    | To | Default | Out of range | NaN |
    |---|---|---|---|
    | f16, bf16, f32, f64 | `rn` | as IEEE 754 | NaN |
    | FP8, FP4 | `rn` | the largest finite number, also for infinity | NaN; 6 in FP4 |
    | `f8E8M0FNU`, of the magnitude; `rn` sends a tie up | `rp` | 2^-127 or 2^127 | NaN |
    | an integer, from a float | `rz` | saturates | 0 |
    | an integer, from another | | wraps | |
    | i1 | whether it is not 0 | | true |

    A kernel widens a tensor of 4-bit numbers to floats by their bit patterns, in about three
    instructions for each two. It saves one where neighbours in the tensor lie 16 bits apart.
  }];
  let result = [{ A scalar or a fragment of `type`. A constant becomes a scalar. }];
  let example = [{
    cute.printf("{} {}\n", convert(300.7, ui8), convert(convert(240, ui8), i32))
    cute.printf("{}\n", convert(convert(2.2, f4E2M1FN, rounding = rp), f32))
  }];
  let output = [{
    255 240
    3
  }];
}

def : Op<"bitcast", [Operand<"value", Number>, Operand<"type", Type>]> {
  let effect = OnFragments;
  let summary = "The same bits as another element type.";
  let precondition = [{
    Both types have the same width. A constant integer or a leaf fits that of `type`, as a signed
    or an unsigned number.
  }];
  let result = [{ A scalar or a fragment of `type`. }];
  let example = [{ cute.printf("{}\n", bitcast(convert(1.0, f32), i32)) }];
  let output = [{ 1065353216 }];
}

def : Op<"recast", [Operand<"input", AnyOf<[Tensor, Pointer]>>, Operand<"type", Type>]> {
  let summary = "The same memory as elements of another type.";
  let description = [{
    The mode of stride 1 grows or shrinks, as in `recast_layout`. So does one of static stride -1,
    which then runs backwards through the new elements.
  }];
  let precondition = [{
    The memory is aligned for the new type, and the layout covers whole elements of it.
  }];
  let result = [{ A pointer, or a view of the tensor. }];
  let example = [{
    %bytes = cute.make_fragment((4, 2), ui8)
    cute.fill(%bytes, 33)
    %nibbles = cute.recast(%bytes, ui4)
    cute.printf("{} {} {}\n", get_layout(%nibbles), %nibbles[0], %nibbles[1])
  }];
  let output = [{ (8,2):(1,8) 1 2 }];
}
