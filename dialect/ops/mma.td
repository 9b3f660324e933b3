// Matrix multiplication: MMA atoms, their tiling over threads, and `gemm`.
//
// An atom or tiled MMA is a static record. `%mma[tile]` is its (M, N, K), `%mma[threads]` counts
// its threads, and `%mma[a]`, `%mma[b]` and `%mma[c]` map (thread, value) into tiles of (M, K), (N,
// K) and (M, N).
include "base.td"

def : Op<"make_mma_atom", [Operand<"name", String>,
                           Operand<"type", Type>,
                           Optional<"accumulator", Type>,
                           Optional<"n", IntTuple>,
                           Optional<"b_type", Type>,
                           Optional<"shape", Shape>,
                           Optional<"scale_type", Type>,
                           Optional<"scale_block", IntTuple>,
                           Optional<"blocks", IntTuple>]> {
  let summary = "One MMA instruction.";
  let description = [{
    `type` is that of A, and by default of B. `shape` is the instruction's (M, N, K); `n` gives its
    N alone. Tensor cores read f32 as tf32.

    | Name | Threads | Operands |
    |---|---|---|
    | `fma` | 1 | A and B anywhere, of any types; the shape is (1,1,1) |
    | `mma_sync` | 32 | in registers |
    | `wgmma` | 128, on sm_90a | A and B in shared memory |
    | `wgmma_rs` | the same | A in registers, and B in shared memory |
    | `tcgen05` | 1 for each of its `blocks` | A and B in shared memory, C in [tensor memory](tensor_memory.md) |
    | `tcgen05_ts` | the same | A in tensor memory too |

    In each cell below, the first entry is the default.

    | Type | Accumulator | Shapes of `mma_sync` | Shape of `wgmma` |
    |---|---|---|---|
    | f16 | f32, f16 | (16,8,16), (16,8,8) | (64,N,16) |
    | bf16 | f32 | (16,8,16), (16,8,8) | (64,N,16) |
    | f32 | f32 | (16,8,8), (16,8,4) | (64,N,8) |
    | f64 | f64 | (8,8,4); from sm_90 (16,8,4), (16,8,8), (16,8,16) | |
    | i8, ui8 | i32, which wraps | (16,8,32), (16,8,16), (8,8,16) | (64,N,32) |
    | FP8 | f32, f16 | from sm_89 (16,8,32); from sm_100 (16,8,16), and sums in f16 | (64,N,32) |

    `tcgen05` has the types and the K of `wgmma`, but integers only on sm_100a and sm_110a. For one
    block, M is 128 or 64. With `blocks = 2`, it is 256 or 128, and each block of a pair holds half
    of the rows of A, of B and of C. N is at most 256, and a multiple of 8 for each block, or of 16
    for integers.

    With a `scale_type`, every `scale_block` elements along K of a row of A or B share a factor.
    The sums are f32. `mma_sync` has this on sm_120a and the rest of its family. `tcgen05` has the
    same K, and for one block an M of 128.

    | Format | Type | `scale_type` | `scale_block` | Shape of `mma_sync` |
    |---|---|---|---|---|
    | MXFP8 | FP8 | `f8E8M0FNU` | 32 | (16,8,32) |
    | MXFP4 | `f4E2M1FN` | `f8E8M0FNU` | 32, 16 | (16,8,64) |
    | NVFP4 | `f4E2M1FN` | `f8E4M3FN`, not negative | 16 | (16,8,64) |
  }];
  let precondition = [{
    The target has the instruction. wgmma's N is a multiple of 8 up to 256, which is the default;
    for integers it is 8, 24 or a multiple of 16. On tensor cores, only the two 8-bit integers, or
    the two FP8 types, may be mixed.
  }];
  let result = [{ An MMA atom. }];
  let example = [{
    cute.print(make_mma_atom(wgmma, bf16, n = 128)[tile])
    cute.print(make_mma_atom(mma_sync, f16, shape = (16, 8, 8))[b])
  }];
  let output = [{
    (64,128,16)
    ((4,8),2):((16,1),8)
  }];
}

def : Op<"make_tiled_mma", [Operand<"atom", MmaAtom>,
                            Optional<"atoms", AnyOf<[Layout, Shape]>>,
                            Optional<"permutation", Tile>]> {
  let summary = "Repeats an atom over more threads.";
  let description = [{
    `atoms` numbers the atoms along (M, N, K), and a mode that is left out has one. Atoms that
    differ only along K each sum a part of the same elements of C, and the kernel adds those up.

    `permutation` has an entry for each of M, N and K. A layout says which element the atoms take
    for each index of that mode, and its size becomes the tile's. An extent only enlarges the tile,
    so that a tiled copy can move the values of several atoms at once. `_` changes nothing.
  }];
  let precondition = [{
    All these layouts are static, and give each number from 0 once. The size of a permutation is a
    multiple of what the atoms cover along its mode.
  }];
  let result = [{ A tiled MMA, which partitions as CuTe's `TiledMMA` does. }];
  let example = [{
    %atom = cute.make_mma_atom(mma_sync, f16)
    cute.print(make_tiled_mma(%atom, (2, 2, 1))[tile])
    // A thread gets four adjacent columns of C, from two atoms.
    %mma = cute.make_tiled_mma(%atom, permutation = (_, "(2,4,2):(1,4,2)", _))
    cute.print(%mma[tile])
    cute.print(partition_c(%mma, make_identity_tensor((16, 16)), 1)[0, 0, 1])
  }];
  let output = [{
    (32,16,16)
    (16,16,16)
    (0,6)
  }];
}

def : Op<"partition_a", [Operand<"mma", TiledMma>,
                         Operand<"tensor", Tensor>,
                         Operand<"thread", IntTuple>,
                         Optional<"scales", Bool>]> {
  let summary = "A thread's part of A, a tensor of (M, K).";
  let description = [{
    With `scales`, the tensor holds the scale of each element, and so has a stride of 0 within a
    block along K.
  }];
  let precondition = [{
    The thread is one of the MMA. Shared memory holds a whole number of tiles.
  }];
  let result = [{
    A tensor of (values of one atom, which atom along each mode, further modes). What wgmma reads
    from shared memory, a warpgroup shares whole.
  }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    %ids = cute.make_identity_tensor((32, 32))
    %mine = cute.partition_a(%mma, %ids, 5)
    cute.print(get_shape(%mine))
    cute.print(%mine[0])
  }];
  let output = [{
    ((2,2,2),1,2)
    (1,2)
  }];
}

def : Op<"partition_b", [Operand<"mma", TiledMma>,
                         Operand<"tensor", Tensor>,
                         Operand<"thread", IntTuple>,
                         Optional<"scales", Bool>]> {
  let summary = "A thread's part of B, a tensor of (N, K).";
  let description = [{
    With `scales`, the tensor holds the scale of each element, and so has a stride of 0 within a
    block along K.
  }];
  let precondition = [{
    The thread is one of the MMA. Shared memory holds a whole number of tiles.
  }];
  let result = [{
    A tensor of (values of one atom, which atom along each mode, further modes). What wgmma reads
    from shared memory, a warpgroup shares whole.
  }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    %ids = cute.make_identity_tensor((32, 32))
    %mine = cute.partition_b(%mma, %ids, 5)
    cute.print(get_shape(%mine))
    cute.print(%mine[0])
  }];
  let output = [{
    ((2,2),4,2)
    (1,2)
  }];
}

def : Op<"partition_c", [Operand<"mma", TiledMma>,
                         Operand<"tensor", Tensor>,
                         Operand<"thread", IntTuple>]> {
  let summary = "A thread's part of C, a tensor of (M, N).";
  let precondition = [{
    The thread is one of the MMA. Shared memory holds a whole number of tiles.
  }];
  let result = [{ A tensor of (values of one atom, which atom along each mode, further modes). }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    %ids = cute.make_identity_tensor((32, 32))
    %mine = cute.partition_c(%mma, %ids, 5)
    cute.print(get_shape(%mine))
    cute.print(%mine[0])
  }];
  let output = [{
    ((2,2),1,4)
    (1,2)
  }];
}

def : Op<"make_fragment_a", [Operand<"mma", TiledMma>, Operand<"shape", Shape>]> {
  let effect = Reads;
  let summary = "Registers for a thread's part of A.";
  let precondition = [{ The shape is static, and the atom takes this operand from registers. }];
  let result = [{ A fragment with undefined elements, shaped like the result of `partition_a`. }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(size(make_fragment_a(%mma, (32, 32))))
  }];
  let output = [{ 16 }];
}

def : Op<"make_fragment_b", [Operand<"mma", TiledMma>, Operand<"shape", Shape>]> {
  let effect = Reads;
  let summary = "Registers for a thread's part of B.";
  let precondition = [{ The shape is static, and the atom takes this operand from registers. }];
  let result = [{ A fragment with undefined elements, shaped like the result of `partition_b`. }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(size(make_fragment_b(%mma, (32, 32))))
  }];
  let output = [{ 32 }];
}

def : Op<"make_fragment_c", [Operand<"mma", TiledMma>, Operand<"shape", Shape>]> {
  let effect = Reads;
  let summary = "Registers for a thread's part of C.";
  let precondition = [{ The shape is static. }];
  let result = [{ A fragment with undefined elements, shaped like the result of `partition_c`. }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(size(make_fragment_c(%mma, (32, 32))))
  }];
  let output = [{ 16 }];
}

def : Op<"make_tiled_copy_a", [Operand<"atom", CopyAtom>, Operand<"mma", TiledMma>]> {
  let summary = "The tiled copy that moves the MMA's fragment of A.";
  let result = [{
    A tiled copy. It spans several MMA tiles if its atom moves more than one holds: see `retile`.
  }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(make_tiled_copy_a(make_copy_atom(ldmatrix, f16), %mma)[tile])
  }];
  let output = [{ (32,16) }];
}

def : Op<"make_tiled_copy_b", [Operand<"atom", CopyAtom>, Operand<"mma", TiledMma>]> {
  let summary = "The tiled copy that moves the MMA's fragment of B.";
  let result = [{
    A tiled copy. It spans several MMA tiles if its atom moves more than one holds: see `retile`.
  }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(make_tiled_copy_b(make_copy_atom(ldmatrix, f16), %mma)[tile])
  }];
  let output = [{ (16,16) }];
}

def : Op<"make_tiled_copy_c", [Operand<"atom", CopyAtom>, Operand<"mma", TiledMma>]> {
  let summary = "The tiled copy that moves the MMA's fragment of C.";
  let result = [{
    A tiled copy. It spans several MMA tiles if its atom moves more than one holds: see `retile`.
  }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(make_tiled_copy_c(make_copy_atom(stmatrix, f16), %mma)[tile])
  }];
  let output = [{ (32,16) }];
}

def : Op<"make_tiled_copy_c_atom", [Operand<"atom", CopyAtom>, Operand<"mma", TiledMma>]> {
  let summary = "The smallest tiled copy that moves a part of C, for storing it piece by piece.";
  let precondition = [{ Each thread has as many values of C as the atom moves. }];
  let result = [{ A tiled copy with one instruction for each thread. If those leave gaps, its `tile` has
    a layout for each mode. }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16), (2, 1))
    cute.print(make_tiled_copy_c_atom(make_copy_atom(stmatrix, f16), %mma)[tile])
  }];
  let output = [{ (128,16) }];
}

def : Op<"gemm", [Operand<"mma", AnyOf<[TiledMma, MmaAtom]>>,
                  Operand<"a", Tensor>,
                  Operand<"b", Tensor>,
                  Operand<"c", Tensor>,
                  Optional<"accumulate", AnyOf<[Bool, Scalar]>>,
                  Optional<"d", Tensor>,
                  Optional<"scale_a", AnyOf<[Tensor, Pointer]>>,
                  Optional<"scale_b", AnyOf<[Tensor, Pointer]>>,
                  Optional<"negate_a", AnyOf<[Bool, Scalar]>>,
                  Optional<"negate_b", AnyOf<[Bool, Scalar]>>]> {
  let effect = Writes;
  let stage = ExpandCopies;
  let summary = "Writes `a * b + c` to `d`, which by default is `c`.";
  let description = [{
    The shapes are (values, M, K), (values, N, K) and (values, M, N), counted in atoms; K may be
    left out. Where `accumulate` is false, `c` counts as zero. wgmma runs asynchronously,
    between `wgmma_fence` and `wgmma_wait`. Its descriptors are derived from each tensor's layout
    and swizzle. It adds in place, so it first copies `c` to another `d`, and fences that.

    A block-scaled MMA takes `scale_a` and `scale_b`, with as many tiles as A and B. For `mma_sync`
    they are partitions with `scales = true`, in any memory. For `tcgen05` they lie in tensor memory
    as `make_tmem_layout` says, and a pointer will do for those of one atom.

    One thread issues `tcgen05`, for a pair one of its even block, and `tcgen05_commit` tells when
    it is done. It adds in place. It alone can negate its floats, and read 8-bit elements that are
    contiguous along M or N.
  }];
  let precondition = [{
    The shapes are static, `c` and `d` are fragments of one type, and the block has the threads of
    the MMA. For wgmma, shared memory consists of blocks of 8 lines of 16 bytes, or of 32, 64 or 128
    under the swizzle of that width; only 16-bit types may be contiguous along M or N. A `c` that is
    not `d` is not in flight.
  }];
  let result = [{ None. }];
  let example = [{
    %a = cute.make_fragment((1, 2, 3), f32)
    %c = cute.make_fragment((1, 2, 2), f32)
    cute.fill(%a, 2)
    cute.gemm(make_mma_atom(fma, f32), %a, %a, %c, accumulate = false)
    %d = cute.make_fragment_like(%c)
    cute.gemm(make_mma_atom(fma, f32), %a, %a, %c, d = %d)
    cute.printf("{} {}\n", %c[0], %d[0])
  }];
  let output = [{ 12 24 }];
}

def : Op<"wgmma_fence", [Variadic<"fragments", Tensor>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Orders earlier accesses to registers before the wgmma that follow.";
  let description = [{
    No arithmetic on `fragments` moves past the fence. If there are none, they are the accumulators
    of the products up to the next commit, and A where it is in registers. Unchecked code then
    also repeats the fence before each later group that has none, as ptxas would.
  }];
  let precondition = [{ The whole warpgroup runs it. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
      %a = cute.alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>")
      %b = cute.alloc_smem_tensor(f16, "(8,16):(16,1)", swizzle = "S<1,3,3>")
      cute.fill(local_partition(%a, (8, 16), thread_idx()), 2)
      cute.fill(local_partition(%b, (8, 16), thread_idx()), 3)
      cute.fence_proxy_async
      cute.sync_threads
      %c = cute.make_fragment_c(%mma, (64, 8))
      cute.fill(%c, 0)
      cute.wgmma_fence(%c)
      cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %c)
      cute.wgmma_commit
      cute.wgmma_wait(0, %c)
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %c[0])
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(128)
    }
  }];
  let output = [{ 96 }];
}

def : Op<"wgmma_commit"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Closes a group of wgmma.";
  let precondition = [{ The whole warpgroup runs it. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
      %a = cute.alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>")
      %b = cute.alloc_smem_tensor(f16, "(8,16):(16,1)", swizzle = "S<1,3,3>")
      cute.fill(local_partition(%a, (8, 16), thread_idx()), 2)
      cute.fill(local_partition(%b, (8, 16), thread_idx()), 3)
      cute.fence_proxy_async
      cute.sync_threads
      %c = cute.make_fragment_c(%mma, (64, 8))
      cute.fill(%c, 0)
      cute.wgmma_fence(%c)
      cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %c)
      cute.wgmma_commit
      cute.wgmma_wait(0, %c)
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %c[0])
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(128)
    }
  }];
  let output = [{ 96 }];
}

def : Op<"wgmma_wait", [Operand<"pending", IntTuple>, Variadic<"fragments", Tensor>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits until at most `pending` groups are unfinished.";
  let description = [{
    No arithmetic on `fragments` moves before the wait. If there are none, they are the
    accumulators that it may complete.
  }];
  let precondition = [{ `pending` is static, and the whole warpgroup runs it. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel() {
      %mma = cute.make_tiled_mma(make_mma_atom(wgmma, f16, n = 8))
      %a = cute.alloc_smem_tensor(f16, "(64,16):(16,1)", swizzle = "S<1,3,3>")
      %b = cute.alloc_smem_tensor(f16, "(8,16):(16,1)", swizzle = "S<1,3,3>")
      cute.fill(local_partition(%a, (8, 16), thread_idx()), 2)
      cute.fill(local_partition(%b, (8, 16), thread_idx()), 3)
      cute.fence_proxy_async
      cute.sync_threads
      %c = cute.make_fragment_c(%mma, (64, 8))
      cute.fill(%c, 0)
      cute.wgmma_fence(%c)
      cute.gemm(%mma, partition_a(%mma, %a, 0), partition_b(%mma, %b, 0), %c)
      cute.wgmma_commit
      cute.wgmma_wait(0, %c)
      cute.if eq(thread_idx(), 0) {
        cute.printf("{}\n", %c[0])
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(128)
    }
  }];
  let output = [{ 96 }];
}
