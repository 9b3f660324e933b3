// Copies, and how a tile is shared among threads.
//
// An atom or tiled copy is a static record. `%copy[tile]` is the shape that a tiled copy covers,
// `%copy[threads]` counts its threads, and `%copy[src]` and `%copy[dst]` map (thread, value) into
// the tile.
include "base.td"

def : Op<"copy", [Operand<"first", AnyOf<[Tensor, CopyAtom, TiledCopy]>>,
                  Operand<"second", Tensor>,
                  Optional<"third", Tensor>,
                  Optional<"if", AnyOf<[Tensor, Bool, Scalar]>>]> {
  let effect = Writes;
  let stage = ExpandCopies;
  let summary = "Copies a tensor: `copy(src, dst)` or `copy(atom or tiled copy, src, dst)`.";
  let description = [{
    Without an atom, accesses are as wide as layout and alignment prove safe. Elements outside the
    predicate are neither read nor written. The predicate is one truth value, or a fragment of i1
    with an entry for each element, for each vector of the first mode, or for each instruction of
    the atom. A static shape of up to 4096 elements is read whole before it is written; any other
    is copied in a loop, and its predicate is one truth value.
  }];
  let precondition = [{
    Both hold the same type and number of elements, in each mode if their ranks are equal. An
    atom's accesses are provably contiguous and aligned. The block has the threads of a tiled copy.
  }];
  let result = [{ None. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    %u = cute.make_fragment_like(%t)
    cute.fill(%t, 1)
    cute.fill(%u, 0)
    cute.copy(%t, %u) if in_bounds(make_identity_tensor(%t), (3, 2))
    cute.printf("{} {}\n", %u[2, 1], %u[3, 1])
  }];
  let output = [{ 1 0 }];
}

def : Op<"fill", [Operand<"tensor", Tensor>,
                  Operand<"value", AnyOf<[IntTuple, Scalar, Float, Bool]>>,
                  Optional<"if", AnyOf<[Tensor, Bool, Scalar]>>]> {
  let effect = Writes;
  let stage = ExpandCopies;
  let summary = "Sets every element, or those inside the predicate.";
  let precondition = [{ The value is a constant, or of the element type. }];
  let result = [{ None. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.fill(%t, -inf)
    cute.printf("{}\n", %t[7])
  }];
  let output = [{ -inf }];
}

def : Op<"make_copy_atom", [Operand<"name", String>,
                            Operand<"type", Type>,
                            Optional<"bits", IntTuple>,
                            Optional<"cache", String>]> {
  let summary = "One copy instruction.";
  let description = [{
    `bits` is what one thread moves, 128 by default. A `universal` atom of 0 bits takes one element
    at a time, and joins them into accesses as wide as layout and alignment prove safe.

    | Name | Moves | Bits |
    |---|---|---|
    | `universal` | anywhere, by loads and stores | 8 to 128 |
    | `cp_async` | `gmem` to `smem`, asynchronously | 32 to 128 |
    | `cp_async_zfill` | the same, writing zeros outside the predicate | 32 to 128 |
    | `ldmatrix`, `ldmatrix_trans` | `smem` to registers, for a warp | 32 for each 8x8 matrix |
    | `stmatrix`, `stmatrix_trans` | registers to `smem`, from sm_90 | 32 for each 8x8 matrix |

    `cache` is a hint. For `cp_async` it is `always`, to keep the data in the L1 cache too, or
    `global`, which is the default for 128 bits and needs those. For what a `universal` atom reads
    and writes in `gmem`, it is L1's `evict_normal`, `evict_first`, `evict_last`, `evict_unchanged`
    or `no_allocate`.
  }];
  let precondition = [{
    The target has the instruction. A transposing atom moves 16-bit elements, or on Blackwell bytes.
    Its matrices are then 16x16 for `ldmatrix_trans`, which so moves at least 64 bits, and 16x8 for
    `stmatrix_trans`.
  }];
  let result = [{ A copy atom. }];
  let example = [{ cute.print(make_copy_atom(ldmatrix, f16)[dst]) }];
  let output = [{ (32,(2,4)):(2,(1,64)) }];
}

def : Op<"make_tiled_copy", [Operand<"threads", AnyOf<[Layout, Shape]>>,
                             Operand<"values", AnyOf<[Layout, Shape]>>,
                             Optional<"atom", CopyAtom>]> {
  let summary = "Shares a tile among threads, each taking a block of values.";
  let precondition = [{
    Both layouts are static, of equal rank, and give each number from 0 once. Their sizes are
    multiples of the atom's.
  }];
  let result = [{ A tiled copy whose tile is, mode by mode, the product of the two shapes. }];
  let example = [{
    %copy = cute.make_tiled_copy("(2,4):(4,1)", (1, 2))
    cute.print(%copy[tile])
  }];
  let output = [{ (2,8) }];
}

def : Op<"make_tiled_copy_tv", [Operand<"layout", Layout>,
                                Operand<"tile", AnyOf<[Shape, Tile]>>,
                                Optional<"atom", CopyAtom>]> {
  let summary = "A tiled copy from a layout of (thread, value) into a tile.";
  let description = [{ For a load or store of tensor memory, it is the layout of that side. }];
  let precondition = [{ Both are static, and the layout stays inside the tile. }];
  let result = [{ A tiled copy. }];
  let example = [{ cute.print(make_tiled_copy_tv("(4,2):(2,1)", (2, 4))[threads]) }];
  let output = [{ 4 }];
}

def : Op<"make_cotiled_copy", [Operand<"offsets", Layout>,
                               Operand<"data", Layout>,
                               Optional<"atom", CopyAtom>]> {
  let summary = "A tiled copy from a layout of (thread, value) into the offsets of the layout `data`.";
  let precondition = [{ Both are static, and those offsets tile the data. }];
  let result = [{ A tiled copy, whose `tile` has a layout for each mode of the data. }];
  let example = [{ cute.print(make_cotiled_copy("(4,2):(2,1)", "(8,4):(4,1)")[tile]) }];
  let output = [{ [2:1;(2,2):(2,1)] }];
}

def : Op<"make_tiled_copy_src", [Operand<"atom", CopyAtom>, Operand<"copy", TiledCopy>]> {
  let summary = "A tiled copy with another atom, whose threads hold the source of `copy`.";
  let precondition = [{ The threads and values of `copy` are multiples of the atom's. }];
  let result = [{ A tiled copy of the same tile. }];
  let example = [{
    %copy = cute.make_tiled_copy(32, 8, make_copy_atom(stmatrix, f16))
    cute.print(make_tiled_copy_src(make_copy_atom(universal, f16, 32), %copy)[dst])
  }];
  let output = [{ (32,8):(8,1) }];
}

def : Op<"make_tiled_copy_dst", [Operand<"atom", CopyAtom>, Operand<"copy", TiledCopy>]> {
  let summary = "A tiled copy with another atom, whose threads hold the destination of `copy`.";
  let precondition = [{ The threads and values of `copy` are multiples of the atom's. }];
  let result = [{ A tiled copy of the same tile. }];
  let example = [{
    %copy = cute.make_tiled_copy(32, 8, make_copy_atom(ldmatrix, f16))
    cute.print(make_tiled_copy_dst(make_copy_atom(universal, f16, 32), %copy)[src])
  }];
  let output = [{ (32,8):(8,1) }];
}

def : Op<"partition", [Operand<"copy", TiledCopy>,
                       Operand<"tensor", Tensor>,
                       Operand<"thread", IntTuple>]> {
  let summary = "A thread's part of a tensor.";
  let precondition = [{
    The thread is one of the copy, which shares its source and destination alike.
  }];
  let result = [{ A tensor of (values, which tile along each mode, further modes). }];
  let example = [{
    %copy = cute.make_tiled_copy("(2,4):(4,1)", (1, 2))
    %ids = cute.make_identity_tensor((8, 16))
    %mine = cute.partition(%copy, %ids, 5)
    cute.print(get_shape(%mine))
    cute.print(%mine[1, 0, 0])
  }];
  let output = [{
    (2,4,2)
    (1,3)
  }];
}

def : Op<"partition_src", [Operand<"copy", TiledCopy>,
                           Operand<"tensor", Tensor>,
                           Operand<"thread", IntTuple>,
                           Optional<"any_thread", Bool>]> {
  let summary = "A thread's part of a copy's source.";
  let precondition = [{
    The thread is one of the copy. With `any_thread = true` it need not be, and the last mode of the
    threads goes on.
  }];
  let result = [{ As for `partition`. }];
  let example = [{
    %copy = cute.make_tiled_copy("(2,4):(4,1)", (1, 2))
    %ids = cute.make_identity_tensor((8, 16))
    cute.print(partition_src(%copy, %ids, 5)[0])
  }];
  let output = [{ (1,2) }];
}

def : Op<"partition_dst", [Operand<"copy", TiledCopy>,
                           Operand<"tensor", Tensor>,
                           Operand<"thread", IntTuple>,
                           Optional<"any_thread", Bool>]> {
  let summary = "A thread's part of a copy's destination.";
  let precondition = [{
    The thread is one of the copy. With `any_thread = true` it need not be, and the last mode of the
    threads goes on.
  }];
  let result = [{ As for `partition`. }];
  let example = [{
    %copy = cute.make_tiled_copy("(2,4):(4,1)", (1, 2))
    %ids = cute.make_identity_tensor((8, 16))
    cute.print(partition_dst(%copy, %ids, 5)[0])
  }];
  let output = [{ (1,2) }];
}

def : Op<"retile", [Operand<"copy", TiledCopy>, Operand<"fragment", Tensor>]> {
  let summary = "An MMA's fragment, grouped as the copy that was made for that MMA moves it.";
  let precondition = [{ The fragment holds a whole number of the tiles of the copy. Its first mode may hold
    only a part of an MMA's values, and the others then the rest. }];
  let result = [{ A view of the same registers. }];
  let example = [{
    %copy = cute.make_tiled_copy("(2,4):(4,1)", (1, 2))
    cute.print(get_shape(retile(%copy, make_fragment((2, 4, 2), f16))))
  }];
  let output = [{ (2,4,2) }];
}

def : Op<"cp_async_commit"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Closes a group of this thread's asynchronous copies.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.cp_async_commit
      cute.cp_async_wait(0)
      cute.printf("done\n")
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ done }];
}

def : Op<"cp_async_wait", [Optional<"pending", IntTuple>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits until at most `pending` groups of this thread, 0 by default, are unfinished.";
  let description = [{ Other threads see the data after a barrier. }];
  let precondition = [{ `pending` is static. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      cute.cp_async_commit
      cute.cp_async_wait(0)
      cute.printf("done\n")
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ done }];
}
