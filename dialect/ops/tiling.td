// Tiling: the divides and the products.
//
// An op that takes a composed layout `A o offset o B` or a tensor acts on `B` or on the tensor's
// layout, and keeps the rest. [Layouts](../layouts.md) explains the algebra.
include "base.td"

def : NvidiaOp<"logical_divide", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>,
                                  Operand<"tiler", Tiler>]> {
  let summary = "Cuts a layout into tiles.";
  let description = [{
    A layout as the tiler picks the indices of the first tile, and its complement places the others.
    A shape or a tile divides mode by mode; an extent `n` stands for `n:1`, and an underscore or a
    missing mode leaves that mode whole.

    The last tile may reach past the input, and an input with a dynamic extent of 0 has no tiles. A
    mode that is one leaf gets `ceil_div(extent, n)` tiles. Over several leaves the count is rounded
    up in each, so whole tiles may lie past the input.
  }];
  let precondition = [{
    The tiler has no more modes than the input. It has a complement that leaves no hole, and the
    input composes with both. This always holds for an extent over a single leaf.
  }];
  let result = [{
    For each divided mode, the pair (position in a tile, which tile). Every element of the input is
    in a tile.
  }];
  let example = [{
    cute.print(logical_divide("(8,6):(1,8)", (4, 2)))
    cute.print(logical_divide("100:1", "32:1"))
  }];
  let output = [{
    ((4,2),(2,3)):((1,4),(8,16))
    (32,4):(1,32)
  }];
}

def : NvidiaOp<"zipped_divide", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>,
                                 Operand<"tiler", Tiler>]> {
  let summary = "Cuts a layout into tiles, as (tile, rest).";
  let description = [{
    It is `logical_divide` with the modes regrouped. A mode under an underscore gets a tile of
    extent 1; but one of rank 2 is taken to be a tile and a rest already.
  }];
  let precondition = "That of `logical_divide`.";
  let result = "`((TileM, TileN), (RestM, RestN, ...))`.";
  let example = [{
    cute.print(zipped_divide("(8,6):(1,8)", (4, 2)))
  }];
  let output = [{
    ((4,2),(2,3)):((1,8),(4,16))
  }];
}

def : NvidiaOp<"tiled_divide", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>,
                                Operand<"tiler", Tiler>]> {
  let summary = "Cuts a layout into tiles, as a tile and the modes of the rest.";
  let description = "It is `logical_divide` with the modes regrouped.";
  let precondition = "That of `logical_divide`.";
  let result = "`((TileM, TileN), RestM, RestN, ...)`.";
  let example = [{
    cute.print(tiled_divide("(8,6):(1,8)", (4, 2)))
  }];
  let output = [{
    ((4,2),2,3):((1,8),4,16)
  }];
}

def : NvidiaOp<"flat_divide", [Operand<"input", AnyOf<[AnyLayout, Tensor]>>,
                               Operand<"tiler", Tiler>]> {
  let summary = "Cuts a layout into tiles, as the modes of a tile and of the rest.";
  let description = "It is `logical_divide` with the modes regrouped.";
  let precondition = "That of `logical_divide`.";
  let result = "`(TileM, TileN, RestM, RestN, ...)`.";
  let example = [{
    cute.print(flat_divide("(8,6):(1,8)", (4, 2)))
  }];
  let output = [{
    (4,2,2,3):(1,8,4,16)
  }];
}

def : NvidiaOp<"logical_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
  let summary = "Repeats a layout.";
  let description = [{
    The complement of the input numbers the places where a copy fits, and the tiler picks among
    them.
  }];
  let precondition = [{
    The input is static and has a complement, which composes with the tiler. The tiler's strides are
    integers.
  }];
  let result = [{
    The pair (position in a copy, which copy). Copies for which the tiler has different values do
    not overlap.
  }];
  let example = [{
    cute.print(logical_product("(2,2):(1,2)", "(3,4):(1,3)"))
  }];
  let output = [{
    ((2,2),(3,4)):((1,2),(4,12))
  }];
}

def : NvidiaOp<"zipped_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
  let summary = "Repeats a layout, as (block, copies).";
  let description = "It is `logical_product` with the modes regrouped.";
  let precondition = "That of `logical_product`.";
  let result = "`((M, N), (CopiesM, CopiesN))`.";
  let example = [{
    cute.print(zipped_product("(2,2):(1,2)", "(3,4):(1,3)"))
  }];
  let output = [{
    ((2,2),(3,4)):((1,2),(4,12))
  }];
}

def : NvidiaOp<"tiled_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
  let summary = "Repeats a layout, as the block and the modes of the copies.";
  let description = "It is `logical_product` with the modes regrouped.";
  let precondition = "That of `logical_product`.";
  let result = "`((M, N), CopiesM, CopiesN)`.";
  let example = [{
    cute.print(tiled_product("(2,2):(1,2)", "(3,4):(1,3)"))
  }];
  let output = [{
    ((2,2),3,4):((1,2),4,12)
  }];
}

def : NvidiaOp<"flat_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
  let summary = "Repeats a layout, as the modes of the block and of the copies.";
  let description = "It is `logical_product` with the modes regrouped.";
  let precondition = "That of `logical_product`.";
  let result = "`(M, N, CopiesM, CopiesN)`.";
  let example = [{
    cute.print(flat_product("(2,2):(1,2)", "(3,4):(1,3)"))
  }];
  let output = [{
    (2,2,3,4):(1,2,4,12)
  }];
}

def : NvidiaOp<"blocked_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
  let summary = "Repeats a layout, with each copy in one piece.";
  let description = "The operand of lower rank is padded with modes `1:0`.";
  let precondition = "That of `logical_product`.";
  let result = "`((M, CopiesM), (N, CopiesN))`.";
  let example = [{
    cute.print(blocked_product("(2,2):(1,2)", "(3,4):(1,3)"))
  }];
  let output = [{
    ((2,3),(2,4)):((1,4),(2,12))
  }];
}

def : NvidiaOp<"raked_product", [Operand<"input", AnyLayout>, Operand<"tiler", Layout>]> {
  let summary = "Repeats a layout, with the copies interleaved.";
  let description = "The operand of lower rank is padded with modes `1:0`.";
  let precondition = "That of `logical_product`.";
  let result = "`((CopiesM, M), (CopiesN, N))`, with each mode coalesced.";
  let example = [{
    cute.print(raked_product("(2,2):(1,2)", "(3,4):(1,3)"))
  }];
  let output = [{
    ((3,2),(4,2)):((4,1),(12,2))
  }];
}

def : NvidiaOp<"tile_to_shape", [Operand<"block", AnyLayout>,
                                 Operand<"shape", Shape>,
                                 Optional<"order", IntTuple>]> {
  let summary = "Repeats a block until it covers a shape.";
  let description = [{
    The copies are laid out as by `make_ordered_layout`; by default the first mode is fastest.
  }];
  let precondition = [{
    The block has a complement, and no more modes than `shape`. `order` is a static permutation of
    the mode numbers of `shape`.
  }];
  let result = [{
    The `blocked_product` of the block and a grid that has, in each mode, the size of the shape over
    that of the block, rounded up.
  }];
  let example = [{
    cute.print(tile_to_shape("S<1,2,1> o 0 o (2,4):(4,1)", (4, 8), (1, 0)))
  }];
  let output = [{
    S<1,2,1> o 0 o ((2,2),(4,2)):((4,16),(1,8))
  }];
}
