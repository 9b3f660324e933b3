// The layout algebra: evaluation, composition, complement and inverses.
//
// An op that takes a composed layout `A o offset o B` or a tensor acts on `B` or on the tensor's
// layout, and keeps the rest. [Layouts](../layouts.md) explains the algebra.
include "base.td"

def : NvidiaOp<"make_ordered_layout", [Operand<"shape", Shape>, Operand<"order", IntTuple>]> {
  let summary = "A compact layout whose modes are in a given order.";
  let description = [{
    A leaf of `order` may stand for a nested mode. Among equal orders the first mode is fastest.
  }];
  let precondition = [{
    `order` is static, and has the structure of `shape` down to its own leaves.
  }];
  let result = [{
    The layout of `shape` in which the mode of least order has stride 1, and each next one starts
    where those before it end. A static extent 1 gets stride 0.
  }];
  let example = [{
    cute.print(make_ordered_layout((2, 3, 4), (2, 0, 1)))
  }];
  let output = [{
    (2,3,4):(12,1,3)
  }];
}

def : NvidiaOp<"make_layout_like", [Operand<"layout", AnyLayout>]> {
  let syntax = Arrow;
  let summary = "A compact layout with the shape and the stride order of another.";
  let precondition = [{
    The strides are integers. The first part of a composed layout is a swizzle, and is dropped.
  }];
  let result = [{
    The compact layout whose modes are ordered by the static strides, then by the dynamic ones from
    left to right. A static stride 0 stays 0.
  }];
  let example = [{
    cute.print(make_layout_like("(4,2,3):(100,0,10)"))
  }];
  let output = [{
    (4,2,3):(3,0,1)
  }];
}

def : NvidiaOp<"make_identity_layout", [Operand<"shape", Shape>]> {
  let syntax = Arrow;
  let summary = "The layout that maps each coordinate to itself.";
  let description = [{
    Tiled in the same way as a tensor, it tells which element each position is, and so which
    positions are out of range.
  }];
  let precondition = "Static extents are positive.";
  let result = [{
    `shape` with the strides `1@0`, `1@1` and so on; for an integer shape, stride 1.
  }];
  let example = [{
    cute.print(make_identity_layout((4, (2, 3))))
  }];
  let output = [{
    (4,(2,3)):(1@0,(1@0@1,1@1@1))
  }];
}

def : NvidiaOp<"cosize", [Operand<"layout", AnyOf<[AnyLayout, Tensor]>>]> {
  let parameters = OptionalModes;
  let summary = "How many offsets a layout spans.";
  let description = [{
    `cosize<[1, 0]>` measures mode 0 of mode 1. A swizzle and its offset are not counted: memory for
    a swizzled layout must hold whole periods of the swizzle.
  }];
  let precondition = "The modes exist. The first part of a composed layout is a swizzle.";
  let result = [{
    One more than the distance from the least offset to the greatest, or 0 if a mode that moves is
    empty. For coordinate strides, the product of that over the axes.
  }];
  let example = [{
    cute.print(cosize("(4,3):(1,10)"))
    cute.print(cosize<[1]>("(4,3):(1,10)"))
  }];
  let output = [{
    24
    21
  }];
}

def : NvidiaOp<"layout_eval", [Operand<"coord", Coord>, Operand<"layout", AnyLayout>]> {
  let summary = "The value of a layout at a coordinate.";
  let description = [{
    An integer stands for a nested coordinate, first mode fastest; the last mode does not wrap. An
    underscore counts as 0.
  }];
  let precondition = [{
    `coord` has the structure of the shape down to its own leaves. An integer that stands for a
    nested coordinate is not negative.
  }];
  let result = [{
    The sum of coordinate times stride: an integer, or a tuple for coordinate strides. For `A o
    offset o B`, it is `A(offset + B(coord))`.
  }];
  let example = [{
    cute.print(layout_eval((1, 2), "(4,3):(1,10)"))
    cute.print(layout_eval(6, "(4,3):(1@0,1@1)"))
    cute.print(layout_eval(9, "S<1,0,3> o 0 o 16:1"))
  }];
  let output = [{
    21
    (2,1)
    8
  }];
}

def : Op<"layout_coord", [Operand<"offset", IntTuple>, Operand<"layout", Layout>]> {
  let summary = "The coordinate at which a compact layout takes an offset.";
  let precondition = "The strides are integers, and a dynamic extent or stride is not 0.";
  let result = [{
    A coord with the structure of the shape. Each leaf is `offset / stride` modulo its extent, and
    so wraps; it is 0 where the stride is a static 0.
  }];
  let example = [{ cute.print(layout_coord(13, "(4,(2,3)):(6,(1,2))")) }];
  let output = [{ (2,(1,0)) }];
}

def : NvidiaOp<"flatten", [Operand<"input", AnyOf<[AnyTuple, Tile, AnyLayout, Tensor]>>]> {
  let summary = "Removes all nesting.";
  let precondition = "None.";
  let result = [{
    The leaves of the input as one list, in a value of the same kind. The leaves of a tile are its
    layouts and underscores.
  }];
  let example = [{
    cute.print(flatten("(2,(3,4)):(12,(1,3))"))
  }];
  let output = [{
    (2,3,4):(12,1,3)
  }];
}

def : Op<"filter_zeros", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>,
                          Optional<"strides", Stride>]> {
  let summary = "Leaves out what a stride of 0 repeats.";
  let precondition = "`strides`, by default the input's own, has the structure of its shape.";
  let result = [{ The input, with extent 1 in each leaf where `strides` has a static 0. }];
  let example = [{ cute.print(filter_zeros("(4,(2,3)):(1,(0,4))")) }];
  let output = [{ (4,(1,3)):(1,(0,4)) }];
}

def : Op<"fragment_layout", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>]> {
  let summary = "The layout of registers for a thread's part of a tensor, as CuTe chooses it.";
  let precondition = "The shape is static.";
  let result = [{
    A compact layout of the same shape. Its first mode is fastest, and keeps a stride of 0. The
    other modes follow in the order of their strides, with dynamic ones last.
  }];
  let example = [{ cute.print(fragment_layout("(2,3,4):(1000,40,1)")) }];
  let output = [{ (2,3,4):(1,8,2) }];
}

def : Op<"max_alignment", [Operand<"layout", AnyLayout>]> {
  let summary = "The longest runs of adjacent offsets that a layout consists of, each aligned to its length.";
  let precondition = "The strides are integers, and the first part of a composed layout is a swizzle.";
  let result = [{ A static number of elements, as far as the type tells. }];
  let example = [{ cute.print(max_alignment("(16,4):(1,24)")) }];
  let output = [{ 8 }];
}

def : Op<"max_common_layout", [Operand<"a", Layout>, Operand<"b", Layout>]> {
  let summary = "The indices at which two layouts both take the offsets 0, 1, 2 and so on.";
  let precondition = "The two compose, as `a` after the right inverse of `b`.";
  let result = [{
    A layout `R` with `a(R(i)) = b(R(i)) = i`. Its size is the longest vector that a copy between
    the two can use.
  }];
  let example = [{ cute.print(max_common_layout("(4,8):(1,4)", "(4,8):(1,16)")) }];
  let output = [{ 4:1 }];
}

def : NvidiaOp<"group_modes", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>]> {
  let parameters = Integers<["begin", "end"]>;
  let summary = "Nests a run of modes into one.";
  let precondition = "`0 <= begin < end <= rank`.";
  let result = "The input, with the modes from `begin` up to but excluding `end` as one mode.";
  let example = [{
    cute.print(group_modes<1, 3>("(2,3,4):(1,2,6)"))
  }];
  let output = [{
    (2,(3,4)):(1,(2,6))
  }];
}

def : NvidiaOp<"slice", [Operand<"input", AnyOf<[AnyTuple, AnyLayout, Tensor]>>,
                         Operand<"coord", Coord>]> {
  let syntax = OperandTypes;
  let summary = "Keeps the modes at which a coordinate has an underscore.";
  let description = [{
    A tensor's iterator moves to the coordinate, and so does the offset of `A o offset o B` where
    `A` is a layout.

    A layout has no place for that offset: `layout_eval` gives it. The slice `R` of a swizzled
    layout `L` keeps as much of it as the swizzle needs, so that `R(i) - R(0) = L(coord with i) -
    L(coord)`. It becomes a plain layout where the swizzle leaves the kept modes alone, or where a
    dynamic coordinate only changes their strides.
  }];
  let precondition = [{
    `coord` has the structure of the input down to its own leaves. A swizzled layout is static, its
    `coord` has an underscore, and a dynamic coordinate is in range.
  }];
  let result = "A list of the kept modes. A lone underscore keeps the input as it is.";
  let example = [{
    cute.print(slice("(2,(3,4)):(12,(1,3))", (_, (1, _))))
    cute.print(slice("S<3,4,3> o 0 o (8,2):(64,16)", (_, 1)))
  }];
  let output = [{
    (2,4):(12,3)
    S<3,4,3> o 16 o (8):(64)
  }];
}

def : NvidiaOp<"dice", [Operand<"input", AnyOf<[AnyTuple, AnyLayout]>>, Operand<"coord", Coord>]> {
  let syntax = OperandTypes;
  let summary = "Keeps the modes at which a coordinate has an integer.";
  let description = "It keeps what `slice` drops. The values of the integers do not matter.";
  let precondition = [{
    `coord` is static, and has the structure of the input down to its own leaves.
  }];
  let result = "A list of the kept modes. A lone integer keeps the input as it is.";
  let example = [{
    cute.print(dice("(2,3,4):(1,2,6)", (1, _, 1)))
  }];
  let output = [{
    (2,4):(1,6)
  }];
}

def : NvidiaOp<"coalesce", [Operand<"layout", AnyOf<[AnyLayout, Tensor]>>,
                            Optional<"profile", Coord>]> {
  let summary = "The same function with fewer modes.";
  let description = [{
    Modes of extent 1 go, and a static mode that starts where its static neighbour ends joins it.
    With a `profile`, each mode at which that has a leaf is coalesced alone, and further modes stay.
  }];
  let precondition = "No list of `profile` is longer than the mode that it stands for.";
  let result = [{
    A flat layout `R` of the same size, with `R(i) = layout(i)` for every index below that size.
  }];
  let example = [{
    cute.print(coalesce("(2,(1,6),3):(1,(7,2),20)"))
    cute.print(coalesce("(2,(3,4)):(1,(2,6))", (1, 1)))
  }];
  let output = [{
    (12,3):(1,20)
    (2,12):(1,2)
  }];
}

def : NvidiaOp<"composition", [Operand<"lhs", AnyOf<[AnyLayout, Swizzle, Tensor]>>,
                               Operand<"rhs", Tiler>]> {
  let summary = "One layout applied after another.";
  let description = [{
    A shape or a tile composes mode by mode, and the modes that it does not name are dropped; an
    extent `n` stands for `n:1`. A coordinate stride of `rhs` steps through the mode of `lhs` that
    it names. A swizzle and a layout give `swizzle o 0 o layout`.
  }];
  let precondition = [{
    Let `lhs` be coalesced. In each of its modes but the last, a leaf of `rhs` either passes with a
    stride that is a multiple of the extent, or ends within the extent, or goes round it evenly a
    whole number of times. The leaves together do not overflow a mode, and their strides have one
    sign. So nothing is asked where `lhs` coalesces to one mode.
  }];
  let result = [{
    The layout `R` with the modes of `rhs`, each perhaps split, and `R(c) = lhs(rhs(c))` wherever
    `rhs(c)` is less than the size of `lhs`.
  }];
  let example = [{
    cute.print(composition("(10,2):(16,4)", "(3,4):(1,5)"))
    cute.print(composition("(8,6):(6,1)", (4, 2)))
  }];
  let output = [{
    (3,(2,2)):(16,(80,4))
    (4,2):(6,1)
  }];
}

def : NvidiaOp<"complement", [Operand<"layout", Layout>,
                              Optional<"cotarget", AnyOf<[Shape, Layout]>>]> {
  let summary = "Where copies of a layout fit between and after its own offsets.";
  let description = [{
    The copies reach at least the size of `cotarget`. Without one, the result ends in a mode of
    extent 1 whose stride is where the next copy would start. Coordinate strides give a mode for
    each axis.
  }];
  let precondition = [{
    Leaving out extents of 1 and strides of 0: no extent is 0, no stride is negative, and each
    stride is at least extent times stride of the next smaller one. A stride is dynamic only if it
    is the only one.
  }];
  let result = [{
    An ascending layout `R` such that the copies `R(j) + layout` do not overlap. They leave no hole
    if each stride is a multiple of that product.
  }];
  let example = [{
    cute.print(complement("4:2", 24))
    cute.print(complement("4:2"))
  }];
  let output = [{
    (2,3):(1,8)
    (2,1):(1,8)
  }];
}

def : NvidiaOp<"left_inverse", [Operand<"layout", Layout>]> {
  let summary = "Maps each offset of a layout back to an index.";
  let precondition = [{
    The strides are static and not negative, and each is a multiple of the next smaller one. Where
    modes overlap, no carry between them leaves the extent of a mode.
  }];
  let result = [{
    A layout `L` with `L(layout(i)) = i` if `layout` is injective, and `layout(L(layout(i))) =
    layout(i)` in any case.
  }];
  let example = [{
    cute.print(left_inverse("(4,2):(1,16)"))
  }];
  let output = [{
    (16,2):(1,4)
  }];
}

def : NvidiaOp<"right_inverse", [Operand<"layout", Layout>]> {
  let summary = "The indices at which a layout takes the offsets 0, 1, 2 and so on.";
  let description = [{
    It follows the mode of stride 1, then one that starts where that ends, as far as there is one.
    Modes of dynamic stride take no part.
  }];
  let precondition = "None.";
  let result = [{
    A layout `R` with `layout(R(i)) = i` for every index of `R`; `1:0` if no mode has stride 1.
  }];
  let example = [{
    cute.print(right_inverse("(4,3):(3,1)"))
    cute.print(right_inverse("(4,2):(1,16)"))
  }];
  let output = [{
    (3,4):(4,1)
    4:1
  }];
}

def : NvidiaOp<"recast_layout", [Operand<"layout", AnyLayout>]> {
  let syntax = Arrow;
  let parameters = Integers<["new_type_bits", "old_type_bits"]>;
  let summary = "The same memory, counted in items of another width.";
  let description = [{
    For narrower items the mode of stride 1 grows; for wider ones it shrinks. The swizzle or first
    layout of a composed layout, and its offset, are recast too.
  }];
  let precondition = [{
    The widths are positive and the strides are integers. For narrower items, a mode has stride 1.
    For wider ones, the modes of small stride cover whole new items without gap or overlap, and
    every other stride is a whole number of new items. A static extent cannot follow a dynamic
    stride, so that stride must not be the 1. A swizzle moves whole items.
  }];
  let result = "A layout of the same structure that covers the same bits.";
  let example = [{
    cute.print(recast_layout<32, 8>("(32,4):(1,64)"))
    cute.print(recast_layout<8, 32>("(8,4):(1,16)"))
  }];
  let output = [{
    (8,4):(1,16)
    (32,4):(1,64)
  }];
}
