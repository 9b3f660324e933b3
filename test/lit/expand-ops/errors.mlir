// Generic code must be specialized first.
// RUN: cute-opt %s -cute-expand-ops -split-input-file -verify-diagnostics=only-expected

// An expression is left.
func.func @main(%n: i32) {
  // expected-error @+1 {{'cute.print' op needs cute-specialize first}}
  cute.print((%n, 4))
  return
}
