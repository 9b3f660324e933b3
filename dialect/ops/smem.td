// Shared memory that sizes itself.
//
// Allocations are placed in program order, across calls, each at the next multiple of its
// alignment. They last for the whole kernel, and their contents start undefined. A launch without
// `smem(...)` gives exactly what they need. An alignment is a static power of two, and only ever
// raises the natural one.
//
// `array_of`, `tensor_of`, `struct_of` and `union_of` describe storage without allocating it. They
// work in host code too. An element type describes one scalar.
include "base.td"

def : Op<"alloc_smem", [Operand<"bytes", IntTuple>, Optional<"align", IntTuple>]> {
  let effect = Reads;
  let stage = AllocateSmem;
  let place = Kernel;
  let summary = "Allocates raw bytes of shared memory.";
  let precondition = [{ A size that is not static is as in `alloc_smem_array`. }];
  let result = [{ A pointer to i8, by default aligned to 16. }];
  let example = [{
    cute.kernel @kernel() {
      %first = cute.alloc_smem(3)
      %second = cute.alloc_smem(100, align = 64)
      cute.print((alignment(%second), dynamic_smem_size()))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ (64,164) }];
}

def : Op<"alloc_smem_array", [Operand<"type", Type>,
                              Operand<"count", IntTuple>,
                              Optional<"align", IntTuple>]> {
  let effect = Reads;
  let stage = AllocateSmem;
  let place = Kernel;
  let summary = "Allocates an array in shared memory.";
  let description = [{
    If a kernel's last allocation is an array of at most one element, or of a count that is not
    static, it takes the rest of the bytes that `smem(...)` gives the launch.
  }];
  let precondition = [{ Any other array has a static count. }];
  let result = [{ A pointer, by default aligned to the element's size. }];
  let example = [{
    cute.kernel @kernel() {
      %counts = cute.alloc_smem_array(i32, 8)
      cute.store(%counts, 7, 42)
      cute.printf("{} in {} bytes\n", %counts[7], dynamic_smem_size())
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 42 in 32 bytes }];
}

def : Op<"alloc_smem_tensor", [Operand<"type", Type>,
                               Operand<"layout", AnyOf<[Layout, Shape, ComposedLayout]>>,
                               Optional<"align", IntTuple>,
                               Optional<"swizzle", Swizzle>]> {
  let effect = Reads;
  let stage = AllocateSmem;
  let place = Kernel;
  let summary = "Allocates a tensor in shared memory.";
  let description = [{ A swizzle, given apart or in a composed layout, acts on element offsets. }];
  let precondition = [{ The layout is static, with no negative stride. }];
  let result = [{ A tensor, aligned to at least 16 bytes and to the period of its swizzle. }];
  let example = [{
    cute.kernel @kernel() {
      %tile = cute.alloc_smem_tensor(f16, "(8,64):(64,1)", swizzle = "S<3,3,3>")
      cute.store(%tile, (1, 0), 2.5)
      cute.printf("{} aligned to {}\n", %tile[1, 0], alignment(%tile))
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 2.5 aligned to 1024 }];
}

def : Op<"alloc_smem_struct", [Operand<"storage", AnyOf<[Type, Struct]>>,
                               Optional<"align", IntTuple>]> {
  let effect = Reads;
  let stage = AllocateSmem;
  let place = Kernel;
  let summary = "Allocates described storage in shared memory.";
  let result = [{
    For a struct or union, a struct of its members. A scalar or array is a pointer, and a tensor a
    tensor. Each has the alignment that its offset leaves of the whole's.
  }];
  let example = [{
    cute.kernel @kernel() {
      %shared = cute.alloc_smem_struct(struct_of(tile = tensor_of(f32, (4, 4)), count = i32))
      cute.store(%shared[count], 0, 5)
      cute.printf("{} {} {}\n", load(%shared[count]), size(%shared[tile]), dynamic_smem_size())
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1)
    }
  }];
  let output = [{ 5 16 80 }];
}

def : Op<"dynamic_smem_size"> {
  let place = Kernel;
  let summary = "The launch's bytes of shared memory.";
  let result = [{ A 32-bit leaf. }];
  let example = [{
    cute.kernel @kernel() {
      cute.print(dynamic_smem_size())
    }
    cute.func @main() {
      cute.launch @kernel() grid(1) block(1) smem(512)
    }
  }];
  let output = [{ 512 }];
}

def : Op<"array_of", [Operand<"type", Type>,
                      Operand<"count", IntTuple>,
                      Optional<"align", IntTuple>]> {
  let summary = "Describes an array.";
  let precondition = [{ The count is static. }];
  let result = [{ Storage, as `alloc_smem_array` would allocate. }];
  let example = [{ cute.print(size_of(array_of(f16, 10))) }];
  let output = [{ 20 }];
}

def : Op<"tensor_of", [Operand<"type", Type>,
                       Operand<"layout", AnyOf<[Layout, Shape, ComposedLayout]>>,
                       Optional<"align", IntTuple>,
                       Optional<"swizzle", Swizzle>]> {
  let summary = "Describes a tensor.";
  let precondition = [{ The layout is static, with no negative stride. }];
  let result = [{ Storage, as `alloc_smem_tensor` would allocate. }];
  let example = [{ cute.print(size_of(tensor_of(f32, "(8,8):(9,1)"))) }];
  let output = [{ 284 }];
}

def : Op<"struct_of", [Variadic<"fields", Anything>]> {
  let summary = "Describes named members that follow each other.";
  let precondition = [{ Each member is storage, with a name of its own. }];
  let result = [{
    Storage as aligned as its most aligned member, and padded to a multiple of that.
  }];
  let example = [{
    cute.print(size_of(struct_of(values = array_of(f32, 64), count = i32, flag = i8)))
  }];
  let output = [{ 264 }];
}

def : Op<"union_of", [Variadic<"fields", Anything>]> {
  let summary = "Describes named members that share their bytes.";
  let description = [{
    It lets the phases of a kernel reuse memory. A barrier must part the last use of one member
    from the first of another.
  }];
  let precondition = [{ Each member is storage, with a name of its own. }];
  let result = [{
    Storage as aligned as its most aligned member, and padded to a multiple of that.
  }];
  let example = [{
    cute.print(size_of(union_of(operands = array_of(f16, 100), result = array_of(f64, 3))))
  }];
  let output = [{ 200 }];
}

def : Op<"aligned_to", [Operand<"storage", AnyOf<[Type, Struct]>>, Operand<"bytes", IntTuple>]> {
  let summary = "Raises the alignment of storage, as C's `alignas` does.";
  let result = [{ Storage of the same size. }];
  let example = [{
    cute.print(offset_of(struct_of(flag = i8, count = aligned_to(i32, 16)), count))
  }];
  let output = [{ 16 }];
}

def : Op<"size_of", [Operand<"storage", AnyOf<[Type, Struct]>>]> {
  let summary = "The bytes that storage takes.";
  let result = [{ A static integer. }];
  let example = [{ cute.print(size_of(struct_of(a = i8, b = f64))) }];
  let output = [{ 16 }];
}

def : Op<"align_of", [Operand<"storage", AnyOf<[Type, Struct]>>]> {
  let summary = "The alignment that storage needs.";
  let result = [{ A static number of bytes. }];
  let example = [{ cute.print(align_of(struct_of(a = i8, b = f64))) }];
  let output = [{ 8 }];
}

def : Op<"offset_of", [Operand<"storage", Struct>,
                       Operand<"member", String>,
                       Variadic<"inner", String>]> {
  let summary = "Where a member starts. Further names lead into nested members.";
  let precondition = [{ The members exist. }];
  let result = [{ A static number of bytes. }];
  let example = [{
    cute.print(offset_of(struct_of(a = i8, b = struct_of(x = f32, y = f32)), b, y))
  }];
  let output = [{ 8 }];
}
