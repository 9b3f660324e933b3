// Errors of launches.
// RUN: cute-opt %s -cute-specialize=target=sm_80 -split-input-file -verify-diagnostics=only-expected

// No block.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{needs a block(...) clause}}
  cute.launch @k() grid(1)
}

// -----

// An unknown clause.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{unexpected stream(...): a launch takes grid, block}}
  cute.launch @k() grid(1) block(1) stream(0)
}

// -----

// A clause twice.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{has two grid(...) clauses}}
  cute.launch @k() grid(1) block(1) grid(2)
}

// -----

// Four extents.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{grid(...) takes at most 3 numbers and at least one, but got 4}}
  cute.launch @k() grid((1, 2, 3, 4)) block(1)
}

// -----

// A float.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{grid(...) must be an integer}}
  cute.launch @k() grid(1.5) block(1)
}

// -----

// An empty block.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{block(...) takes numbers from 1 to 1024, but got 0}}
  cute.launch @k() grid(1) block(0)
}

// -----

// Too many threads.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{a block has at most 1024 threads, but this one has 2048}}
  cute.launch @k() grid(1) block(64, 32)
}

// -----

// A run-time register limit.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{registers(...) must be known at compile time}}
  cute.launch @k() grid(1) block(1) registers(%n)
}

// -----

// A cluster on Ampere.
cute.kernel @k() {}
cute.func @main(%n: i32) {
  // expected-error @+1 {{clusters need sm_90 or later, but the target is sm_80}}
  cute.launch @k() grid(2) block(1) cluster(2)
}

// -----

// A function that is launched.
cute.func private @f() {}
cute.func @main() {
  // expected-error @+1 {{@f is not a cute.kernel}}
  cute.launch @f() grid(1) block(1)
}

// -----

// A launch in a kernel.
cute.func private @again() {
  // expected-error @+1 {{only host code can launch a kernel}}
  cute.launch @k() grid(1) block(1)
}
cute.kernel @k() { cute.call @again() }
cute.func @main() { cute.call @again() }

// -----

// A fragment as an argument.
cute.kernel @k(%s) {}
cute.func @main() {
  // expected-error @+1 {{parameter 's' of @k: a kernel cannot reach the host's fragment}}
  cute.launch @k(make_struct(f = make_fragment(4, f32))) grid(1) block(1)
}
