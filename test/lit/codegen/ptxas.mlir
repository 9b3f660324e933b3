// REQUIRES: ptxas
// RUN: rm -rf %t && split-file --leading-lines %s %t && cd %t
// RUN: cute-compile report.mlir --emit cubin -o out --report 2>&1 | FileCheck report.mlir
// RUN: cute-compile spill.mlir --emit cubin -o out 2>&1 | FileCheck spill.mlir
// RUN: cute-compile roles.mlir --emit cubin -o out 2>&1 | FileCheck roles.mlir
// RUN: cute-compile note.mlir --emit cubin -o out 2>&1 | FileCheck note.mlir
// RUN: cute-compile bounded.mlir --emit cubin -o out --report 2>&1 | FileCheck bounded.mlir
// RUN: not cute-compile refused.mlir --emit cubin -o out 2>&1 | FileCheck refused.mlir

//--- report.mlir
gpu.module @kernels {
  llvm.mlir.global internal @table() {addr_space = 3 : i32} : !llvm.array<100 x i32>
  // CHECK-DAG: plain for sm_90a: {{[1-9][0-9]*}} registers, 0 bytes of stack, 0 of spill stores, 0 of spill loads, 0 of static
  gpu.func @plain() kernel { gpu.return }
  // CHECK-DAG: plain_too for sm_90a: {{.*}} 400 of static shared memory
  gpu.func @plain_too(%i: i32) kernel {
    %table = llvm.mlir.addressof @table : !llvm.ptr<3>
    %item = llvm.getelementptr %table[%i] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    llvm.store volatile %i, %item : i32, !llvm.ptr<3>
    gpu.return
  }
}
func.func @main() { return }

//--- spill.mlir
gpu.module @kernels {
  // CHECK: spill.mlir:[[@LINE+1]]:3: warning: 'kernel' spills: it needs more than 32 registers
  gpu.func @kernel(%p: !llvm.ptr<1>) kernel attributes {nvvm.maxnreg = 32 : i32} {
    %many = llvm.load %p : !llvm.ptr<1> -> vector<64xf32>
    nvvm.barrier0
    %twice = arith.addf %many, %many : vector<64xf32>
    llvm.store %twice, %p : vector<64xf32>, !llvm.ptr<1>
    gpu.return
  }
}
func.func @main() { return }

//--- note.mlir
gpu.module @kernels {
  // CHECK: note.mlir:[[@LINE+1]]:3: warning: ptxas says: (C7508) {{.*}}setmaxnreg
  gpu.func @unbounded() kernel {
    nvvm.setmaxregister decrease 40
    gpu.return
  }
}
func.func @main() { return }

//--- bounded.mlir
gpu.module @kernels {
  // CHECK-NOT: warning
  // CHECK: bounded for sm_90a: 168 registers
  gpu.func @bounded() kernel
      attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32} {
    nvvm.setmaxregister decrease 40
    gpu.return
  }
}
func.func @main() { return }

//--- roles.mlir
gpu.module @kernels {
  // CHECK: warning: 'kernel' spills: a role needs more registers than it has (setmaxnreg sets 24 and 240; threads start with 168)
  gpu.func @kernel(%p: !llvm.ptr<1>, %is_producer: i1) kernel
      attributes {known_block_size = array<i32: 384, 1, 1>, nvvm.minctasm = 1 : i32} {
    scf.if %is_producer {
      nvvm.setmaxregister decrease 24
      %v = llvm.load %p : !llvm.ptr<1> -> vector<64xf32>
      nvvm.barrier0
      %twice = arith.addf %v, %v : vector<64xf32>
      llvm.store %twice, %p : vector<64xf32>, !llvm.ptr<1>
    } else {
      llvm.inline_asm has_side_effects "setmaxnreg.inc.sync.aligned.u32 240;", "" : () -> ()
    }
    gpu.return
  }
}
func.func @main() { return }

//--- refused.mlir
gpu.module @kernels {
  // CHECK: refused.mlir:[[@LINE+3]]:5: error: '{{.*}}ptxas' refuses the PTX
  // CHECK: in: no.such.instruction;
  gpu.func @kernel() kernel {
    llvm.inline_asm has_side_effects "no.such.instruction;", "" : () -> ()
    gpu.return
  }
}
func.func @main() { return }
