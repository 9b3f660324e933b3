// RUN: cute-opt %s --cute-pipeline='args=n=3 until=cute-specialize' | FileCheck %s --check-prefix=EARLY
// RUN: cute-opt %s --cute-pipeline='target=sm_80 args=3' -o %t
// RUN: FileCheck %s --check-prefix=LATE < %t

// A stage's output can go through the pipeline again, but only for a target that can run it.
// RUN: cute-opt %t --cute-pipeline | diff - %t
// RUN: cute-opt %s --cute-specialize=args=3 | not cute-opt --cute-pipeline=target=sm_80 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OLDER

// RUN: not cute-opt %s --cute-pipeline=until=nowhere 2>&1 | FileCheck %s --check-prefix=STAGE
// RUN: not cute-opt %s --cute-pipeline=check=maybe 2>&1 | FileCheck %s --check-prefix=TRUTH
// RUN: not cute-opt %s --cute-specialize=args=4xq32 2>&1 | FileCheck %s --check-prefix=VALUE

// EARLY: func.func @main({{.*}}cute_target = "sm_90a"
// LATE: cute.stage = "cute-to-nvvm"
// LATE: llvm.func @main({{.*}}cute_target = "sm_80"
// OLDER: error: this code is already specialized for sm_90a, and cannot be compiled for sm_80
// STAGE: error: unknown stage 'nowhere'; the stages are cute-import, cute-specialize,
// TRUTH: error: check must be true or false, not 'maybe'
// VALUE: error: {{.*}}q32
func.func @main(%n: i32) {
  gpu.printf "%d\n", %n : i32
  return
}
