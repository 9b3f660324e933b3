// RUN: not cute-opt %s --split-input-file 2>&1 | FileCheck %s
// A syntax error names the spelling that works, also where MLIR's own parser reports it.

// CHECK: note: {{.*}}no operator '<'; write lt(a, b)
cute.func @main(%i) {
  cute.if %i < 4 {
  }
}

// -----

// CHECK: note: {{.*}}no operator '=='; write eq(a, b)
cute.func @main(%i) {
  cute.print(%i == 4)
}

// -----

// CHECK: note: {{.*}}no operator '%'; write rem(a, b)
cute.func @main(%i) {
  cute.print(%i % 4)
}

// -----

// CHECK: note: {{.*}}write pow(a, b)
cute.func @main(%i) {
  cute.print(%i ** 2)
}

// -----

// CHECK: note: {{.*}}write not(a)
cute.func @main(%i) {
  cute.print(!%i)
}

// -----

// CHECK: note: {{.*}}write and(a, b)
cute.func @main(%i) {
  cute.print(lt(%i, 2) and true)
}

// -----

// CHECK: note: {{.*}}there are no ranges
cute.func @main(%i) {
  cute.print(%i[0:4])
}

// -----

// CHECK: note: {{.*}}there are no ranges
cute.func @main(%i) {
  cute.print(%i[:, 0])
}

// -----

// CHECK: note: {{.*}}write cute.size
cute.func @main(%i) {
  %j = size(%i)
}

// -----

// CHECK: note: {{.*}}write %x = cute.let(...)
cute.func @main(%i) {
  %j = %i + 1
}

// -----

// CHECK: note: {{.*}}put the whole expression in cute.let
cute.func @main(%i) {
  %j = cute.size(%i) + 1
}

// -----

// CHECK: note: {{.*}}a call is written cute.call
cute.func @main(%i) {
  @f(%i)
}

// -----

// CHECK: note: {{.*}}written by cute.store
cute.func @main(%i) {
  %i[0] = 1
}

// -----

// CHECK: note: {{.*}}ends without a ';'
cute.func @main(%i) {
  cute.print(%i);
}

// -----

// CHECK: note: {{.*}}a branch is written cute.if
cute.func @main(%i) {
  cute.print(%i)
  if lt(%i, 4) {
    cute.print(1)
  }
}
