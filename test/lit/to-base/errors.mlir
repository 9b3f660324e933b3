// What cute-to-base cannot split.
// RUN: cute-opt %s -cute-to-base -split-input-file -verify-diagnostics=only-expected

// An op is left.
func.func @main(%s: !cute.shape<"?">) {
  // expected-error @+1 {{'cute.print' op is left; run the earlier stages first}}
  cute.print(%s)
  return
}

// -----

// A loop of upstream's carries registers.
func.func @main(%n: i32, %f: !cute.ptr<f32, rmem>) {
  // expected-error @+1 {{'scf.for' op cannot carry registers}}
  %r = scf.for %i = %n to %n step %n iter_args(%p = %f) -> !cute.ptr<f32, rmem> : i32 {
    scf.yield %p : !cute.ptr<f32, rmem>
  }
  return
}

// -----

// An op that does more than hand the value on.
func.func @main() -> !cute.shape<"?"> {
  // expected-error @+1 {{'ub.poison' op has a value of type shape<"?">, which cannot be lowered here}}
  %s = ub.poison : !cute.shape<"?">
  return %s : !cute.shape<"?">
}
