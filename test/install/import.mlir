// An installed tool finds the installed library, and runs a kernel of it.
// RUN: cute-run %s --device cpu --arg 4xi32:iota --arg 4xi32:zeros | FileCheck %s
// CHECK: 6
cute.import "add.mlir"

cute.func @main(%a, %c) {
  cute.call @add(%a, %a, %c)
  cute.print(%c[3])
}
