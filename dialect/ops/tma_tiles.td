// TMA as CuTe has it: tensors of coordinates that are tiled and partitioned like any other, copies
// of contiguous bytes, and tensor maps that a kernel changes.
//
// Elements past the edges of a tensor read as zero, and are not written. One thread starts a copy.
// `multicast` has a bit for each block of the cluster that gets the
// data and the barrier's count, at the same addresses. `reduce` is `add`, `min`, `max`, `and`, `or`
// or `xor`, and `cache` is as for `tma_load`, or the i64 of PTX's `createpolicy`.
// [TMA's other ops](tma.md) commit stores and wait for them.
include "base.td"

defvar Cache = Optional<"cache", AnyOf<[String, Integer]>>;
defvar tiles = [{
    cute.kernel @kernel(%tma, %coordinates) {
      %tile = cute.alloc_smem_tensor(i32, "(2,4):(4,1)", align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      %tiles = cute.zipped_divide(%coordinates, (2, 4))
      %shared, %global = cute.tma_partition(%tma, group_modes<0, 2>(%tile), %tiles)
      cute.tma_prefetch_part(%tma, %global[_, 1])
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_copy(%tma, %global[_, 1], %shared, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_copy(%tma, %shared, %global[_, 0], reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(24, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), "(3,4):(8,1)")
      cute.fill(%data, 3)
      %tma, %coordinates = cute.make_tiled_tma_atom(%data, "(2,4):(4,1)", (2, 4))
      cute.launch @kernel(%tma, %coordinates) grid(1) block(1)
      cute.printf("{} {} {}\n", get_layout(%coordinates), %data[0, 0], %data[1, 0])
    }
  }];
defvar tilesOutput = [{ (3,4):(1@1,1@0) 6 3 }];

def : Op<"make_tiled_tma_atom", [Operand<"tensor", Tensor>,
                                 Operand<"layout", AnyLayout>,
                                 Operand<"tile", Tiler>,
                                 Optional<"blocks", IntTuple>,
                                 Optional<"moves", Type>,
                                 Optional<"tf32", Bool>]> {
  let effect = Reads;
  let place = Host;
  let summary = "A copy atom for the tiles of a tensor whose modes may be nested, and its coordinates.";
  let description = [{
    `layout` is that of a tile in shared memory, and may have further modes, such as stages. Its
    swizzle may count bytes or elements. `tile` is a tiler, or a layout that gives each element's
    coordinate in the tensor. Each of `blocks` blocks loads one slice of the tile for a multicast.
    `moves` is the type that TMA sees, such as a wider one that lets a box hold more bytes.
    With `tf32`, loads round f32 to the nearest tf32, where a tensor core would truncate it.

    The tensor map has a dimension for each leaf of the tensor that moves, in the order of shared
    memory. From the fifth on, leaves share one dimension, whose edges are only those of the whole.
  }];
  let precondition = [{
    The tensor starts on 16 bytes. It has stride 1 along the leaf that is contiguous in shared
    memory, and other strides that are multiples of 16 bytes, unless their extent is 1. The layout
    is static. Its lines are a multiple of 16 bytes, or exactly 32, 64 or 128 under the swizzle of
    that width.
  }];
  let result = [{
    The atom, whose `bytes` is the size of a tile, and a tensor of the same shape that holds TMA's
    coordinates. Those count the tensor's own elements, whatever `moves` is. Its run-time extents
    have 32 bits, which they must fit.
  }];
  let example = tiles;
  let output = tilesOutput;
}

def : Op<"tma_partition", [Operand<"atom", CopyAtom>,
                           Operand<"shared", Tensor>,
                           Operand<"global", Tensor>,
                           Optional<"block", Coord>,
                           Optional<"blocks", Layout>]> {
  let summary = "Orders the first mode of both tensors as TMA moves it.";
  let description = [{
    For a multicast, `block` chooses this block's slice, through the layout `blocks` if that is given.
  }];
  let precondition = [{ The first mode of each tensor is a tile of the atom. }];
  let result = [{ Both tensors, with a first mode of (the elements of a box, which box). }];
  let example = tiles;
  let output = tilesOutput;
}

def : Op<"tma_copy", [Operand<"atom", CopyAtom>,
                      Operand<"src", Tensor>,
                      Operand<"dst", Tensor>,
                      Optional<"barrier", Pointer>,
                      Optional<"multicast", Integer>,
                      Optional<"reduce", String>,
                      Optional<"pair", Bool>,
                      Optional<"map", Pointer>,
                      Cache]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Starts to copy between parts that `tma_partition` gave.";
  let description = [{
    A load takes a barrier, which counts its bytes. With `map`, the copy uses that tensor map in
    global memory, and not the atom's own. `pair` is as for `tma_load`.
  }];
  let precondition = [{
    The tile is aligned to 128 bytes, and has the atom's swizzle. A box starts on 16 bytes. For a
    store, those of `tma_store` hold too.
  }];
  let result = [{ None. }];
  let example = tiles;
  let output = tilesOutput;
}

def : Op<"tma_prefetch_part", [Operand<"atom", CopyAtom>,
                               Operand<"src", Tensor>,
                               Optional<"map", Pointer>,
                               Cache]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Fetches what `tma_copy` would load into the L2 cache.";
  let result = [{ None. }];
  let example = tiles;
  let output = tilesOutput;
}

def : Op<"multicast_mask", [Operand<"cluster", Layout>, Operand<"block", Coord>]> {
  let summary = "The mask of the blocks in a slice of a cluster.";
  let description = [{ `cluster` gives each block's rank, and `block` has `_` in the modes to cover. }];
  let precondition = [{ The layout is static, and has at most 16 blocks. }];
  let result = [{ An integer with a bit for each of those ranks. }];
  let example = [{ cute.print(multicast_mask("(2,4):(1,2)", (1, _))) }];
  let output = [{ 170 }];
}

defvar bulk = [{
    cute.kernel @kernel(%data) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 16)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.bulk_prefetch(%data)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, 16)
      cute.bulk_copy(%data[_, 1], %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.bulk_copy(%tile, %data[_, 0], reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), (4, 2))
      cute.fill(%data, 3)
      cute.launch @kernel(%data) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];

def : Op<"bulk_copy", [Operand<"src", Tensor>,
                       Operand<"dst", Tensor>,
                       Optional<"barrier", Pointer>,
                       Optional<"multicast", Integer>,
                       Optional<"reduce", String>,
                       Optional<"block", IntTuple>,
                       Cache]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Starts to copy into or out of shared memory, with no tensor map.";
  let description = [{
    It is one instruction for each run that is contiguous in both tensors. A load takes a barrier,
    which counts its bytes. Nothing is known of edges. A copy from shared to shared memory goes to
    the `block` of that rank, which is another of the cluster, and counts on the barrier there.
  }];
  let precondition = [{
    Each run starts on 16 bytes and is a multiple of that. The shapes are static, unless each tensor
    is one run. There is no swizzle.
  }];
  let result = [{ None. }];
  let example = bulk;
  let output = [{ 6 3 }];
}

def : Op<"bulk_prefetch", [Operand<"src", Tensor>, Cache]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Fetches what `bulk_copy` would load into the L2 cache.";
  let result = [{ None. }];
  let example = bulk;
  let output = [{ 6 3 }];
}

defvar maps = [{
    cute.kernel @kernel(%tma, %coordinates, %other, %map) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %draft = cute.alloc_smem_array(i64, 16, align = 128)
      %first = cute.elect()
      cute.if %first {
        cute.tensor_map_copy(%tma, %draft)
        cute.tensor_map_update(%tma, %other, %draft)
        cute.fill(%tile, 7)
        cute.fence_proxy_async
      }
      cute.sync_warp
      cute.tensor_map_publish(%draft, %map)
      cute.tensor_map_acquire(%map)
      %shared, %global = cute.tma_partition(%tma, %tile, %coordinates)
      cute.if %first { cute.tma_copy(%tma, %shared, %global, map = %map) }
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(64, i32, 128)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), (4, 2))
      cute.fill(%data, 3)
      %tma, %coordinates = cute.make_tiled_tma_atom(%data[_, 0], "4:1", 4)
      %map = cute.int_to_ptr(%address + 128, i64)
      cute.launch @kernel(%tma, %coordinates, %data[_, 1], %map) grid(1) block(32)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];

def : Op<"tensor_map_copy", [Operand<"atom", CopyAtom>, Operand<"map", Pointer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Writes the atom's tensor map to 128 bytes of global or shared memory.";
  let description = [{ One thread runs it. }];
  let precondition = [{ `map` is aligned to 64 bytes. }];
  let result = [{ None. }];
  let example = maps;
  let output = [{ 3 7 }];
}

def : Op<"tensor_map_update", [Operand<"atom", CopyAtom>,
                               Operand<"tensor", Tensor>,
                               Operand<"map", Pointer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Gives a copy of the atom's tensor map the address, extents and strides of `tensor`.";
  let description = [{ One thread runs it. No copy may use the map of an empty tensor. }];
  let precondition = [{
    The atom is from `make_tiled_tma_atom`, and its tensor was nested like this one, with no more
    than five leaves that move. The target is specific to an architecture, as sm_90a is.
  }];
  let result = [{ None. }];
  let example = maps;
  let output = [{ 3 7 }];
}

def : Op<"tensor_map_make", [Operand<"map", Pointer>,
                             Operand<"tensor", Tensor>,
                             Operand<"layout", AnyLayout>,
                             Operand<"tile", Tiler>,
                             Optional<"blocks", IntTuple>,
                             Optional<"moves", Type>,
                             Optional<"tf32", Bool>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Writes the tensor map that `make_tiled_tma_atom` would make of the other operands.";
  let description = [{ One thread runs it. No copy may use the map of an empty tensor. }];
  let precondition = [{ `map` is aligned to 64 bytes, and the target is as for `tensor_map_update`. }];
  let result = [{ None. }];
  let example = !subst("tensor_map_copy(%tma, %draft)\n        cute.tensor_map_update(%tma, %other, %draft)",
                       "tensor_map_make(%draft, %other, \"4:1\", 4)", maps);
  let output = [{ 3 7 }];
}

def : Op<"tensor_map_publish", [Operand<"src", Pointer>, Operand<"dst", Pointer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Copies a tensor map from shared to global memory, and releases it.";
  let precondition = [{ The whole warp runs it. }];
  let result = [{ None. }];
  let example = maps;
  let output = [{ 3 7 }];
}

def : Op<"tensor_map_release"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Releases the tensor maps that have been written in global memory.";
  let result = [{ None. }];
  let example = !subst("cute.tensor_map_publish(%draft, %map)", "cute.tensor_map_release",
                       !subst("%draft)\n        cute.f", "%map)\n        cute.f",
                              !subst("(%tma, %draft)", "(%tma, %map)", maps)));
  let output = [{ 3 7 }];
}

def : Op<"tensor_map_acquire", [Operand<"map", Pointer>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Lets this thread's later copies see a tensor map that has been released.";
  let result = [{ None. }];
  let example = maps;
  let output = [{ 3 7 }];
}
