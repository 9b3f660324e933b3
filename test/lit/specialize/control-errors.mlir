// Errors of branches and loops.
// RUN: cute-opt %s -cute-specialize -split-input-file -verify-diagnostics=only-expected

cute.func @condition(%x: f32) {
  // expected-error @+1 {{a condition must be a truth value, but is f32; compare it}}
  cute.if %x {}
}

// -----

cute.func @different_structures(%c: i1) {
  // expected-error @+1 {{value 0 is int_tuple<"(1,2)"> on one path and int_tuple<"3"> on another}}
  %r = cute.if %c { cute.yield (1, 2) } else { cute.yield 3 }
}

// -----

cute.func @different_constants(%c: i1) {
  // expected-error @+1 {{value 0 is const<f16> on one path and const<f32> on another}}
  %r = cute.if %c { cute.yield f16 } else { cute.yield f32 }
}

// -----

cute.func @truth_and_float(%c: i1) {
  // expected-error @+1 {{value 0 is const<true> on one path and const<1.5> on another}}
  %r = cute.if %c { cute.yield true } else { cute.yield 1.5 }
}

// -----

cute.func @fragment_changes_type() {
  // expected-error @+1 {{value 0 is tensor<f32, rmem, align<16>, "4:1"> on one path and tensor<f16}}
  %r = cute.for %i = 0 to 2 carry(%f = make_fragment(4, f32)) { cute.yield make_fragment(4, f16) }
}

// -----

cute.func @fragment_changes_shape(%c: i1) {
  // expected-error @+1 {{"4:1"> on one path and tensor<f32, rmem, align<16>, "8:1"> on another}}
  %r = cute.if %c { cute.yield make_fragment(4, f32) } else { cute.yield make_fragment(8, f32) }
}

// -----

cute.func @fragment_in_a_struct() {
  // expected-error @+1 {{registers can be carried only as a whole fragment}}
  %r = cute.for %i = 0 to 2 carry(%s = make_struct(f = make_fragment(4, f32))) { cute.yield %s }
}

// -----

cute.func @fragment_of_dynamic_shape(%n: i32) {
  %view = cute.make_tensor(get_iterator(make_fragment(4, f32)), %n:1)
  // expected-error @+1 {{a carried fragment needs a static shape}}
  %r = cute.for %i = 0 to 2 carry(%f = %view) { cute.yield %f }
}

// -----

cute.func @unsigned_bound(%n: ui8) {
  // expected-error @+1 {{a loop's end must be an integer (a leaf, an i32 or an i64), but is ui8; cute.convert}}
  cute.for %i = 0 to %n {}
}

// -----

cute.func @index_bound(%n: index) {
  // expected-error @+1 {{but is index; `cute.cast %x : i64` makes one}}
  cute.for %i = 0 to %n {}
}

// -----

cute.func @backwards() {
  // expected-error @+1 {{a loop's step must be positive, but is -1}}
  cute.for %i = 4 to 0 step -1 {}
}

// -----

cute.func @dynamic_static_for(%n: i32) {
  // expected-error @+1 {{a loop's end must be known at compile time, but is i32}}
  cute.static_for %i = 0 to %n {}
}

// -----

cute.func @endless() {
  // expected-error @+1 {{gave up after evaluating 400000 ops}}
  cute.static_for %i = 0 to 1000000000000 {}
}

// -----

cute.func @first_value_hides_no_error() {
  %r = cute.for %i = 0 to 3 carry(%count = 0) {
    %q = cute.let(10 / %count)
    // expected-error @+1 {{there is no function @nowhere}}
    cute.call @nowhere()
    cute.yield %count + 1
  }
}

// -----

cute.func @constant_hides_no_error() {
  %r = cute.for %i = 0 to 3 carry(%width = 4) {
    %f = cute.make_fragment(%width, f32)
    // expected-error @+1 {{there is no function @nowhere}}
    cute.call @nowhere()
    cute.yield %width
  }
}

// -----

cute.func @unroll_of_zero(%n: i32) {
  // expected-error @+1 {{a loop's unroll must be a number from 1 to 1024}}
  cute.for %i = 0 to %n {} {unroll = 0}
}
