// From cute-specialize on, IR states its version. What states none is version 1.
// RUN: cute-opt %s --cute-pipeline=until=specialize -o %t.early
// RUN: cute-opt %s --cute-pipeline=until=to-sim -o %t.late
// RUN: FileCheck %s --check-prefix=STAMP < %t.early
// RUN: FileCheck %s --check-prefix=STAMP < %t.late
// STAMP: module attributes {{.*}}cute.version = 1 : i64
// RUN: sed 's/, cute.version = 1 : i64//' %t.late | cute-run - --device cpu | FileCheck %s
// CHECK: 32

// A newer one is refused before anything in it is misread: as text, as bytecode that has no op of
// the dialect, and as an import.
// RUN: sed 's/version = 1 /version = 1000 /' %t.early > %t.newer
// RUN: not cute-run %t.newer 2>&1 | FileCheck %s --check-prefix=NEWER
// RUN: not cute-opt %t.newer 2>&1 | FileCheck %s --check-prefix=NEWER
// RUN: echo 'cute.import "%t.newer"' | not cute-opt --cute-import 2>&1 | FileCheck %s --check-prefix=NEWER
// RUN: sed 's/version = 1 /version = 1000 /' %t.late | mlir-opt --emit-bytecode -o %t.bc
// RUN: not cute-run %t.bc --device cpu 2>&1 | FileCheck %s --check-prefix=NEWER
// RUN: not cute-opt %t.bc --cute-pipeline 2>&1 | FileCheck %s --check-prefix=NEWER
// NEWER: error: this IR is of version 1000, but cute-mlir {{.*}} reads only up to version 1; use a newer release

// RUN: sed 's/version = 1 : i64/version = "one"/' %t.early | not cute-run - 2>&1 | FileCheck %s --check-prefix=BAD
// RUN: sed 's/version = 1 /version = 0 /' %t.early | not cute-run - 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: error: cute.version must be a positive integer

cute.func @main() {
  cute.print(size((4, 8):(1, 4)))
}
