// TMA, the copy engine of sm_90 and later, which moves tiles between global and shared memory.
//
// An atom is made in host code and passed to a kernel by value. `%atom[bytes]` is the size of its
// tile. Elements past the edges of the tensor read as zero, and are not written. In an empty
// tensor, every element is past the edges.
include "base.td"

def : Op<"make_tma_atom", [Operand<"tensor", Tensor>,
                           Operand<"layout", AnyOf<[Layout, ComposedLayout, Shape]>>,
                           Optional<"tile", Shape>,
                           Optional<"fetch_pairs", Bool>,
                           Optional<"tf32", Bool>]> {
  let effect = Reads;
  let place = Host;
  let summary = "A copy atom for the tiles of a tensor.";
  let description = [{
    `layout` is that of a tile in shared memory, whose modes are the first ones of the tensor.
    With `tile`, it is that part of a larger layout, such as one of several stages.
    With `fetch_pairs = true`, a miss in the L2 cache fetches two lines of 128 bytes rather than one.
    With `tf32`, loads round f32 to the nearest tf32, where a tensor core would truncate it.
  }];
  let precondition = [{
    The tensor has at most 5 modes, none nested, and starts on 16 bytes. It has stride 1 along the
    mode that is contiguous in shared memory, and other strides that are multiples of 16 bytes,
    unless their extent is 1. The layout is static and has no gaps. Its lines are a multiple of 16
    bytes, or exactly 32, 64 or 128 under the swizzle of that width.
  }];
  let result = [{ A copy atom that holds a tensor map. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch(%tma)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_store(%tma, %tile, 0, reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];
  let output = [{ 6 3 }];
}

def : Op<"tma_load", [Operand<"atom", CopyAtom>,
                      Operand<"origin", IntTuple>,
                      Operand<"tile", Tensor>,
                      Operand<"barrier", Pointer>,
                      Optional<"multicast", Integer>,
                      Optional<"cache", String>,
                      Optional<"pair", Bool>]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Starts to load the tile at `origin`. The barrier counts its bytes.";
  let description = [{
    One thread runs it. `origin` counts elements, in each mode of the tensor. `multicast` has a
    bit for each block of the cluster that gets the tile and the count, at the same addresses.
    `cache` is a hint for the L2 cache: `evict_normal`, `evict_first` or `evict_last`.

    With `pair`, on a target with [tensor memory](tensor_memory.md), the bytes are counted by the
    barrier of the even block of each pair that gets the tile.
  }];
  let precondition = [{
    The tile has the atom's layout, and is aligned to 128 bytes or its swizzle's period. Along the
    contiguous mode, `origin` is a multiple of 16 bytes.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch(%tma)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_store(%tma, %tile, 0, reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];
  let output = [{ 6 3 }];
}

def : Op<"tma_store", [Operand<"atom", CopyAtom>,
                       Operand<"tile", Tensor>,
                       Operand<"origin", IntTuple>,
                       Optional<"reduce", String>,
                       Optional<"cache", String>]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Starts to store the tile at `origin`, or to combine it with what is there.";
  let description = [{
    One thread runs it. `reduce` is `add`, `min`, `max`, `and`, `or` or `xor`. `cache` is as for
    `tma_load`.
  }];
  let precondition = [{
    As for `tma_load`, and the origin is not negative. A tile reaches past the contiguous mode only
    if that is a multiple of 16 bytes long: the hardware would write the rest of the last 16.
    Threads that wrote the tile ran `fence_proxy_async` before the barrier that precedes this.
  }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch(%tma)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_store(%tma, %tile, 0, reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];
  let output = [{ 6 3 }];
}

def : Op<"tma_store_commit"> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Closes a group of this thread's TMA stores.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch(%tma)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_store(%tma, %tile, 0, reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];
  let output = [{ 6 3 }];
}

def : Op<"tma_store_wait", [Optional<"pending", IntTuple>, Optional<"read", Bool>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Waits until at most `pending` groups of this thread, 0 by default, are unfinished.";
  let description = [{ With `read = true`, it waits only until shared memory has been read. }];
  let precondition = [{ `pending` is static. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch(%tma)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_store(%tma, %tile, 0, reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];
  let output = [{ 6 3 }];
}

def : Op<"tma_prefetch", [Operand<"atom", CopyAtom>]> {
  let effect = Writes;
  let place = Kernel;
  let summary = "Fetches the atom's tensor map into the cache.";
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch(%tma)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier)
      cute.mbarrier_wait(%barrier, 0)
      cute.tma_store(%tma, %tile, 0, reduce = add)
      cute.tma_store_commit
      cute.tma_store_wait(0)
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
      cute.printf("{} {}\n", %data[3], %data[4])
    }
  }];
  let output = [{ 6 3 }];
}

def : Op<"tma_prefetch_tile", [Operand<"atom", CopyAtom>,
                               Operand<"origin", IntTuple>,
                               Operand<"tile", Tensor>]> {
  let stage = ExpandCopies;
  let effect = Writes;
  let place = Kernel;
  let summary = "Starts to bring into the L2 cache what a `tma_load` of these operands would read.";
  let description = [{
    `tile` is not touched. No value is read, so it may come before `grid_wait` even if an earlier
    kernel is still writing the tensor.
  }];
  let precondition = [{ As for `tma_load`. }];
  let result = [{ None. }];
  let example = [{
    cute.kernel @kernel(%tma) {
      %tile = cute.alloc_smem_tensor(i32, 4, align = 128)
      %barrier = cute.alloc_smem_array(i64, 1)
      cute.tma_prefetch_tile(%tma, 4, %tile)
      cute.mbarrier_init(%barrier, 1)
      cute.fence_mbarrier_init
      cute.grid_wait
      cute.mbarrier_arrive(%barrier, %tma[bytes])
      cute.tma_load(%tma, 4, %tile, %barrier, cache = evict_first)
      cute.mbarrier_wait(%barrier, 0)
      cute.printf("{}\n", %tile[0])
    }
    cute.func @main() {
      // The simulator can reach the host's memory.
      %address = cute.ptr_to_int(get_iterator(make_fragment(8, i32)))
      %data = cute.make_tensor(int_to_ptr(%address, i32), 8)
      cute.fill(%data, 3)
      cute.launch @kernel(make_tma_atom(%data, 4)) grid(1) block(1)
    }
  }];
  let output = [{ 3 }];
}
