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
                           Optional<"b_type", Type>]> {
  let summary = "One MMA instruction.";
  let description = [{
    `type` is that of A, and by default of B. Tensor cores read f32 as tf32, take 256 bits along K, and
    by default accumulate in f32, or integers in i32. f16 may accumulate in f16.

    | Name | M x N | Threads | Types | Operands |
    |---|---|---|---|---|
    | `fma` | 1 x 1 | 1 | any | anywhere |
    | `mma_sync` | 16 x 8 | 32 | f16, bf16, f32, i8, ui8; FP8 from sm_89 | in registers |
    | `wgmma` | 64 x `n` | 128 | f16, bf16, f32, FP8, on sm_90a | in shared memory |
    | `wgmma_rs` | 64 x `n` | 128 | the same | A in registers |
  }];
  let precondition = [{
    The target has the instruction. `n` is a multiple of 8 up to 256, which is the default. Only
    the two 8-bit integers, or the two FP8 types, may be mixed.
  }];
  let result = [{ An MMA atom. }];
  let example = [{ cute.print(make_mma_atom(wgmma, bf16, n = 128)[tile]) }];
  let output = [{ (64,128,16) }];
}

def : Op<"make_tiled_mma", [Operand<"atom", MmaAtom>, Optional<"atoms", AnyOf<[Layout, Shape]>>]> {
  let summary = "Repeats an atom over more threads.";
  let precondition = [{
    `atoms` arranges the atoms along (M, N): it is static, and gives each number from 0 once.
  }];
  let result = [{ A tiled MMA. }];
  let example = [{
    %mma = cute.make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))
    cute.print(%mma[tile])
  }];
  let output = [{ (32,8,16) }];
}

def : Op<"partition_a", [Operand<"mma", TiledMma>,
                         Operand<"tensor", Tensor>,
                         Operand<"thread", IntTuple>]> {
  let summary = "A thread's part of A, a tensor of (M, K).";
  let precondition = [{
    The thread is one of the MMA. Shared memory holds a whole number of tiles.
  }];
  let result = [{
    A tensor of (values, which tile along each mode, further modes). What wgmma reads from shared
    memory, a warpgroup shares whole.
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
                         Operand<"thread", IntTuple>]> {
  let summary = "A thread's part of B, a tensor of (N, K).";
  let precondition = [{
    The thread is one of the MMA. Shared memory holds a whole number of tiles.
  }];
  let result = [{
    A tensor of (values, which tile along each mode, further modes). What wgmma reads from shared
    memory, a warpgroup shares whole.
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
  let result = [{ A tensor of (values, which tile along each mode, further modes). }];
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

def : Op<"gemm", [Operand<"mma", AnyOf<[TiledMma, MmaAtom]>>,
                  Operand<"a", Tensor>,
                  Operand<"b", Tensor>,
                  Operand<"c", Tensor>,
                  Optional<"accumulate", AnyOf<[Bool, Scalar]>>]> {
  let effect = Writes;
  let stage = ExpandCopies;
  let summary = "Adds the product of `a` and `b` to `c`.";
  let description = [{
    The shapes are (values, M, K), (values, N, K) and (values, M, N), counted in atoms; K may be
    left out. Where `accumulate` is false, `c` starts from zero. wgmma runs asynchronously,
    between `wgmma_fence` and `wgmma_wait`. Its descriptors are derived from each tensor's layout
    and swizzle.
  }];
  let precondition = [{
    The shapes are static, `c` is a fragment, and the block has the threads of the MMA. For wgmma,
    shared memory consists of blocks of 8 lines of 16 bytes, or of 32, 64 or 128 under the swizzle
    of that width; only 16-bit types may be contiguous along M or N.
  }];
  let result = [{ None. }];
  let example = [{
    %a = cute.make_fragment((1, 2, 3), f32)
    %c = cute.make_fragment((1, 2, 2), f32)
    cute.fill(%a, 2)
    cute.gemm(make_mma_atom(fma, f32), %a, %a, %c, accumulate = false)
    cute.printf("{}\n", %c[0])
  }];
  let output = [{ 12 }];
}

def : Op<"wgmma_fence", [Variadic<"fragments", Tensor>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Orders earlier accesses to registers before the wgmma that follow.";
  let description = [{
    Name the accumulators, and A if it is in registers, so that no arithmetic on them moves past
    the fence.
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
    Name the accumulators that are then complete, so that no arithmetic on them moves before the
    wait.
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
