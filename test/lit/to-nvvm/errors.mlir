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

// -----

gpu.module @kernels {
  gpu.func @too_many_constraints(%x: i32) kernel {
    // expected-error @below {{the constraints are for 0 results and 2 operands, but the inline assembly has 0 and 1}}
    llvm.inline_asm has_side_effects "bar.sync $0;", "r,r,~{memory}" %x : (i32) -> ()
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @tied_to_nothing(%x: i32) kernel {
    // expected-error @below {{an operand is tied to result 1, but the constraints have 1 results}}
    %y = llvm.inline_asm "not.b32 $0, $0;", "=r,1" %x : (i32) -> i32
    gpu.return
  }
}
