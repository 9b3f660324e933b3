// Each misuse of shared memory is a located error with its numbers.
// RUN: cute-opt %s -split-input-file -verify-diagnostics --cute-pipeline='target=sm_86 until=to-base'

cute.kernel @kernel() {
  %a = cute.alloc_smem(65536)
  // expected-error @+1 {{the kernel allocates 131072 bytes of shared memory, but the limit on sm_86 is 101376}}
  %b = cute.alloc_smem_tensor(f32, (128, 128))
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{the kernel allocates 17179869184 bytes}}
  %a = cute.alloc_smem_array(f32, 4294967296)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {}
cute.func @main() {
  // expected-error @+1 {{the launch asks for 131072 bytes of shared memory, but the limit on sm_86 is 101376}}
  cute.launch @kernel() grid(1) block(1) smem(131072)
}

// -----

cute.kernel @kernel() {
  %p = cute.alloc_smem_array(f32, 128)
  // expected-error @+1 {{the view (16,9):(1,16) of f32 covers bytes 0 to 576, but its allocation has 512}}
  %t = cute.make_tensor(%p, (16, 9))
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  %p = cute.alloc_smem_array(f32, 128)
  // expected-error @+1 {{covers bytes 4 to 516, but its allocation has 512}}
  %t = cute.make_tensor(%p + 1, 128)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  %p = cute.alloc_smem_array(f32, 128)
  // expected-error @+1 {{covers bytes -4 to 4, but its allocation has 512}}
  %t = cute.make_tensor(%p, "2:-1")
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  %p = cute.alloc_smem_array(f32, 128)
  // expected-error @+1 {{covers bytes 0 to 516, but its allocation has 512}}
  %t = cute.make_tensor(%p + thread_idx(), 129)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  %s = cute.alloc_smem_struct(struct_of(a = tensor_of(f16, 4), b = array_of(f16, 64)))
  // expected-error @+1 {{covers bytes 0 to 10, but its allocation has 8}}
  %t = cute.make_tensor(get_iterator(%s[a]), 5)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{covers bytes 0 to 20, but its allocation has 16}}
  %t = cute.make_tensor(get_iterator(make_fragment(4, f32)), 5)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{an alignment must be a power of two up to 1073741824, but is 24}}
  %p = cute.alloc_smem(64, align = 24)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{an alignment must be a power of two up to 1073741824, but is 0}}
  %s = cute.aligned_to(struct_of(a = i8), 0)
}

// -----

cute.func @main() {
  // expected-error @+1 {{belongs in a kernel, but this is host code}}
  %p = cute.alloc_smem(64)
}

// -----

cute.kernel @kernel() {
  %p = cute.alloc_smem_array(f32, thread_idx())
}
cute.func @main() {
  // expected-error @+1 {{a shared array whose size is not static, so the launch needs smem(BYTES)}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{storage holds from 0 to 68719476736 elements, but this has -1}}
  %p = cute.alloc_smem(-1)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{needs a static layout, perhaps swizzled, with no negative stride, but got (?,4):(1,?)}}
  %t = cute.alloc_smem_tensor(f32, (block_dim(), 4))
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{with no negative stride, but got 4:-1}}
  %t = cute.tensor_of(f32, "4:-1")
}

// -----

cute.func @main() {
  // expected-error @+1 {{got a swizzle for S<3,3,3> o 0 o 512:1, which has one}}
  %t = cute.tensor_of(f16, "S<3,3,3> o 0 o 512:1", swizzle = "S<1,3,3>")
}

// -----

cute.func @main() {
  // expected-error @+1 {{storage is a type or comes from array_of, tensor_of, struct_of or union_of, but got int_tuple<"4">}}
  %s = cute.struct_of(a = 4)
}

// -----

cute.func @main() {
  // expected-error @+1 {{each field needs a name}}
  %s = cute.union_of(f32)
}

// -----

cute.func @main() {
  // expected-error @+1 {{there is no member c; the storage has: a, b}}
  %n = cute.offset_of(struct_of(a = i8, b = i8), c)
}

// -----

cute.kernel @kernel() {
  // expected-error @+1 {{belongs in host code, but this is a kernel}}
  cute.print(sm_count())
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @other() {}
cute.kernel @kernel() {
  // expected-error @+1 {{only host code can ask about a kernel}}
  %n = cute.occupancy @other() block(32)
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

cute.kernel @kernel() {
  %p = cute.alloc_smem(64)
  // expected-error @+1 {{would overlap the kernel's own allocations}}
  %all = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
}
cute.func @main() {
  // expected-note @+1 {{called from here}}
  cute.launch @kernel() grid(1) block(1)
}

// -----

func.func private @helper() {
  // expected-error @+1 {{only a kernel, or a cute.func that it calls, can allocate shared memory}}
  %p = cute.alloc_smem(64)
  return
}
cute.kernel @kernel() {
  cute.call @helper()
}
cute.func @main() {
  cute.launch @kernel() grid(1) block(1)
}
