// Blackwell's tensor memory, and the `tcgen05` instructions that use it.
//
// They exist on sm_100a, sm_110a and the other targets of those families that end in `a` or `f`.
// No such GPU has run them: see [Blackwell](../blackwell.md). Give the examples `--target sm_103a`.
//
// A block's tensor memory, the space `tmem`, has 128 lanes of 512 columns of 32 bits. As in CuTe, a
// tensor there has an ordinary layout, in which one lane is 65536 columns after the other. It can
// be sliced, tiled and recast, but only an MMA or an atom of this page reaches its elements.
//
// An op with `blocks = 2` is for a pair: the blocks of a cluster whose ranks differ only in the
// last bit. All the ops of one kernel have the same `blocks`.
include "base.td"

defvar Blocks = Optional<"blocks", IntTuple>;

defvar allocation = [{
    cute.kernel @kernel() {
      %slot = cute.alloc_smem_array(i32, 1)
      cute.tmem_alloc(%slot, 32)
      cute.tmem_relinquish
      cute.sync_warp
      %start = cute.int_to_ptr(%slot[0], f32, tmem)
      %cells = cute.make_tensor(%start, "(32,1):(65536,1)")
      %mine = cute.make_fragment(1, f32)
      cute.fill(%mine, convert(lane_idx(), f32))
      cute.copy(make_tmem_atom(tmem_store, "32x32b", f32), %mine, %cells)
      cute.tmem_wait(stores)
      cute.sync_warp
      cute.copy(make_tmem_atom(tmem_load, "32x32b", f32), %cells, %mine)
      cute.tmem_wait(loads)
      cute.tmem_free(%start, 32)
      cute.if eq(lane_idx(), 7) {
        cute.printf("{}\n", %mine[0])
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
}];

class AllocationOp<string name, list<Operand> operands> : Op<name, operands> {
  let effect = Writes;
  let stage = ExpandCopies;
  let place = Kernel;
  let result = [{ None. }];
  let example = allocation;
  let output = [{ 7 }];
}

def : AllocationOp<"tmem_alloc", [Operand<"slot", Pointer>, Operand<"columns", Integer>, Blocks]> {
  let summary = "Waits for free columns, and writes their address to `slot`.";
  let description = [{
    One whole warp runs it; for a pair, one of each block. After a barrier, any thread gets the
    pointer with `int_to_ptr(%slot[0], TYPE, tmem)`.
  }];
  let precondition = [{
    `slot` is an i32 in shared memory. `columns` is 32, 64, 128, 256 or 512, and no more than the
    block has asked for before. For a pair, host code refuses a launch whose clusters have an odd
    number of blocks.
  }];
}

def : AllocationOp<"tmem_relinquish", [Blocks]> {
  let summary = "Promises that the block allocates no more, so that another can start.";
  let precondition = [{ A whole warp runs it. }];
}

def : AllocationOp<"tmem_free", [Operand<"start", Pointer>, Operand<"columns", Integer>, Blocks]> {
  let summary = "Gives back an allocation, as a block must before it ends.";
  let precondition = [{
    A whole warp runs it, and every use of the columns is complete, in both blocks of a pair.
  }];
}

def : AllocationOp<"tmem_wait", [Operand<"what", String>]> {
  let summary = "Waits for this warp's `loads` or `stores` of tensor memory.";
  let description = [{
    The values of a load can be used without it. It is needed before the cells are used again.
  }];
}

def : Op<"make_tmem_layout", [Operand<"mma", AnyOf<[TiledMma, MmaAtom]>>,
                              Operand<"operand", String>,
                              Operand<"shape", Shape>]> {
  let summary = "Where an MMA keeps its `c`, `a`, `scale_a` or `scale_b` in tensor memory.";
  let description = [{
    `shape` is that of a tile, such as (M, N) for `c`, or that of a block's partition, whose first
    mode is nested. Further modes, such as stages, take further columns. These are the layouts of
    CuTe's fragments. Those of scales have a value for each element that is scaled, for rows rounded
    up to 128, and a copy in the lanes of each warp.
  }];
  let precondition = [{ The shape is static, and fits in 512 columns. }];
  let result = [{ A layout of (values of one atom, which atom along each mode, further modes). }];
  let example = [{
    %pair = cute.make_mma_atom(tcgen05, f16, n = 128, blocks = 2)
    cute.print(make_tmem_layout(%pair, c, (256, 128, 2)))
    %nvfp4 = cute.make_mma_atom(tcgen05, f4E2M1FN, scale_type = f8E4M3FN)
    cute.print(make_tmem_layout(%nvfp4, scale_a, (128, 256)))
  }];
  let output = [{
    ((128,128),1,1,2):((65536,1),0,0,128)
    ((((32,4),4),(16,4)),1,4):((((262144,4),8388608),(0,1)),0,16)
  }];
}

def : Op<"tmem_columns", [Operand<"input", AnyOf<[Tensor, Layout]>>, Optional<"type", Type>]> {
  let summary = "How many columns a tensor spans, or a layout of `type`, which by default is f32.";
  let precondition = [{ The layout is static, and fits in tensor memory. }];
  let result = [{ A constant. }];
  let example = [{ cute.print(tmem_columns("(128,48):(131072,1)", f16)) }];
  let output = [{ 24 }];
}

def : Op<"make_tmem_atom", [Operand<"name", String>,
                            Operand<"shape", String>,
                            Operand<"type", Type>,
                            Optional<"repeats", IntTuple>,
                            Optional<"packed", Bool>,
                            Blocks]> {
  let summary = "One instruction that copies to or from tensor memory, for `cute.copy`.";
  let description = [{
    A shape is PTX's: so many lanes of so many bits.

    | Name | Moves | Is run by | Shapes | Is complete after |
    |---|---|---|---|---|
    | `tmem_load`, `tmem_store` | to registers; from them | a warp | `32x32b`, `16x64b`, `16x128b`, `16x256b`, `16x32bx2` | `tmem_wait` |
    | `tmem_fill` | from shared memory, for `blocks` blocks | one thread | `128x256b`, `128x128b`, `64x128b.warpx2::02_13`, `64x128b.warpx2::01_23`, `32x128b.warpx4` | `tcgen05_commit` |

    A load or store `repeats` its shape along the columns. If it is `packed`, it takes only the low
    16 bits of each column, where sums of f16 are. Warp `w` of a block reaches the 32 lanes from
    `32 * (w % 4)`. A fill of fewer than 128 lanes writes copies of them to the rest. Its source is
    laid out as an operand of `wgmma` that is contiguous along K, and an MMA that the thread issues
    later sees its result.
  }];
  let precondition = [{ `repeats` is a power of two, and a thread gets at most 128 registers. }];
  let result = [{ A copy atom. }];
  let example = [{ cute.print(make_tmem_atom(tmem_load, "16x256b", f32, repeats = 4)[dst]) }];
  let output = [{ ((4,8),(2,2,4)):((2,32),(1,256,8)) }];
}

def : Op<"make_tmem_copy", [Operand<"atom", CopyAtom>, Operand<"tensor", Tensor>]> {
  let summary = "The tiled copy of such an atom over a tensor in tensor memory.";
  let description = [{
    It is CuTe's `make_tmem_copy` for 128 threads, or `make_utccp_copy` for a fill. It partitions
    any tensor of the same shape. The source of a fill lacks the copies that the instruction makes.
  }];
  let precondition = [{ The atom's cells tile the tensor. }];
  let result = [{ A tiled copy, whose `tile` has a layout for each mode. }];
  let example = [{
    %sums = cute.make_tensor(int_to_ptr(0, f32, tmem), "(128,64):(65536,1)")
    %copy = cute.make_tmem_copy(make_tmem_atom(tmem_load, "32x32b", f32, 16), %sums)
    %mine = cute.partition_dst(%copy, make_identity_tensor((128, 64)), 33)
    cute.printf("{} {}\n", get_shape(%mine), %mine[2, 0, 1])
  }];
  let output = [{ (16,1,4) (33,18) }];
}

def : Op<"tmem_load_reduce", [Operand<"copy", AnyOf<[CopyAtom, TiledCopy]>>,
                              Operand<"src", Tensor>,
                              Operand<"dst", Tensor>,
                              Operand<"reduced", Tensor>,
                              Operand<"op", String>,
                              Optional<"abs", Bool>,
                              Optional<"nan", Bool>]> {
  let effect = Writes;
  let stage = ExpandCopies;
  let summary = "A `cute.copy` from tensor memory that also gives the `min` or `max` of the values.";
  let description = [{
    The fragment `reduced` gets one element for each instruction, from the values that this thread
    loaded by it. For f32, `abs` takes their magnitudes, and with `nan` a NaN wins. It needs sm_103f
    or sm_110f.
  }];
  let precondition = [{
    The atom is a `tmem_load` of f32, i32 or ui32, of the shape `32x32b` or `16x32bx2`, and repeats.
  }];
  let result = [{ Nothing. It writes `dst` and `reduced`. }];
  let example = [{
    cute.kernel @kernel() {
      %slot = cute.alloc_smem_array(i32, 1)
      cute.tmem_alloc(%slot, 32)
      cute.sync_warp
      %cells = cute.make_tensor(int_to_ptr(%slot[0], i32, tmem), "(4,32):(1,65536)")
      %values = cute.make_fragment(4, i32)
      %most = cute.make_fragment(1, i32)
      cute.fill(%values, 1)
      cute.store(%values, 2, 3)
      cute.copy(make_tmem_atom(tmem_store, "32x32b", i32, 4), %values, %cells)
      cute.tmem_wait(stores)
      cute.tmem_load_reduce(make_tmem_atom(tmem_load, "32x32b", i32, 4), %cells, %values, %most, max)
      cute.tmem_wait(loads)
      cute.if elect() {
        cute.printf("{}\n", %most[0])
      }
      cute.tmem_free(get_iterator(%cells), 32)
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(32)
    }
  }];
  let output = [{ 3 }];
}

class ProductOp<string name, list<Operand> operands> : AllocationOp<name, operands> {
  let example = [{
    cute.kernel @kernel() {
      %slot = cute.alloc_smem_array(i32, 1)
      %done = cute.alloc_smem_array(i64, 1)
      %twos = cute.alloc_smem_tensor(f16, "(128,(8,2)):(8,(1,1024))", align = 128)
      cute.fill(%twos[thread_idx(), _], 2)
      cute.fence_proxy_async
      cute.if eq(warp_idx(), 0) {
        cute.tmem_alloc(%slot, 128)
        cute.if elect() {
          cute.mbarrier_init(%done, 1)
        }
      }
      cute.sync_threads
      %mma = cute.make_tiled_mma(make_mma_atom(tcgen05, f16, n = 128))
      %sums = cute.make_tensor(int_to_ptr(%slot[0], f32, tmem),
                               make_tmem_layout(%mma, c, (128, 128)))
      cute.if eq(thread_idx(), 0) {
        cute.gemm(%mma, partition_a(%mma, %twos, 0), partition_b(%mma, %twos, 0), %sums, false)
        cute.tcgen05_commit(%done)
      }
      cute.mbarrier_wait(%done, 0)
      cute.tcgen05_fence(after)
      %load = cute.make_tmem_copy(make_tmem_atom(tmem_load, "32x32b", f32, 128), %sums)
      %row = cute.make_fragment(128, f32)
      cute.copy(%load, partition_src(%load, %sums, thread_idx()), %row)
      cute.tmem_wait(loads)
      cute.sync_threads
      cute.if eq(warp_idx(), 0) {
        cute.tmem_free(get_iterator(%sums), 128)
      } else if eq(thread_idx(), 77) {
        cute.printf("{}\n", %row[5])
      }
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(128)
    }
  }];
  let output = [{ 64 }];
}

def : ProductOp<"tcgen05_commit", [Operand<"barrier", Pointer>,
                                   Blocks,
                                   Optional<"multicast", Integer>]> {
  let summary = "Arrives on the barrier once this thread's MMAs and fills so far are complete.";
  let description = [{
    `multicast` has a bit for each block of the cluster whose barrier at that address is meant.
  }];
}

def : ProductOp<"tcgen05_fence", [Operand<"side", String>]> {
  let summary = "Orders this thread's uses of tensor memory `before` or `after` a barrier.";
  let description = [{
    The PTX manual has one on each side of the barrier by which threads hand cells to each other.
    `tcgen05_commit` includes the first. [The checker](../checker.md) says where it insists on them.
  }];
}
