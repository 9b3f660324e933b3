// RUN: cute-opt %s --cute-to-nvvm --split-input-file --verify-diagnostics

func.func @wrong_conversion(%x: f32) {
  // expected-error @below {{'%5d' cannot print argument 1, which is f32}}
  gpu.printf "%5d", %x : f32
  return
}

// -----

func.func @too_few_arguments(%x: i32) {
  // expected-error @below {{the format takes 2 arguments, but there are 1}}
  gpu.printf "100%% of %*d", %x : i32
  return
}

// -----

func.func @thread_on_the_host() -> index {
  // expected-error @below {{'gpu.thread_id' cannot be compiled in host code}}
  %thread = gpu.thread_id x
  return %thread : index
}

// -----

func.func @check_is_left(%ok: i1) {
  // expected-error @below {{cute-lower-checks must run before cute-to-nvvm}}
  cf.assert %ok, "no"
  return
}

// -----

gpu.module @kernels {
  // expected-error @below {{parameter 1 of this kernel is a memref; pass a tensor or a pointer}}
  gpu.func @kernel(%m: memref<4xf32>) kernel { gpu.return }
}

// -----

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @kernel() kernel attributes {known_block_size = array<i32: 64, 1, 1>} { gpu.return }
  }
  func.func @wrong_block_size() {
    %1 = arith.constant 1 : index
    // expected-error @below {{the kernel is written for a block size of 64 along x, but this launch has 1}}
    gpu.launch_func @kernels::@kernel blocks in (%1, %1, %1) threads in (%1, %1, %1)
    return
  }
}
