// Errors of calls, parameters and entries.
// RUN: cute-opt %s -cute-specialize -split-input-file -verify-diagnostics=only-expected

cute.func @unknown_function() {
  // expected-error @+1 {{there is no function @nowhere; is a cute.import missing?}}
  cute.call @nowhere()
}

// -----

cute.func @not_a_function() {
  %f = cute.let(4)
  // expected-error @+1 {{only a function can be called, but this is int_tuple<"4">}}
  cute.call %f()
}

// -----

// A name that no parameter has.
cute.func private @f(%a, %b = 1) {}
cute.func @main() {
  // expected-error @+1 {{@f(a, b) has no parameter 'c'}}
  cute.call @f(1, c = 2)
}

// -----

// A name that comes twice.
cute.func private @f(%a, %b = 1) {}
cute.func @main() {
  // expected-error @+1 {{parameter 'a' of @f is given twice}}
  cute.call @f(a = 1, a = 2)
}

// -----

// Too many arguments.
cute.func private @f(%a) {}
cute.func @main() {
  // expected-error @+1 {{@f(a) takes 1 argument, but got 2}}
  cute.call @f(1, 2)
}

// -----

// Too few arguments.
cute.func private @f(%a, %b) {}
cute.func @main() {
  // expected-error @+1 {{parameter 'b' of @f has no argument}}
  cute.call @f(1)
}

// -----

// An argument that does not fit its type.
cute.func private @f(%a: ui8) {}
cute.func @main() {
  // expected-error @+1 {{parameter 'a' of @f: 'cute.cast' op 300 does not fit in ui8}}
  cute.call @f(300)
}

// -----

// Too few names for the results.
cute.func private @f() { cute.return 1, 2 }
cute.func @main() {
  // expected-error @+1 {{1 result is named, but this gives 2}}
  %a = cute.call @f()
}

// -----

// Two results as one operand.
cute.func private @f() { cute.return 1, 2 }
cute.func @main() {
  // expected-error @+1 {{an operand must be one value, but this call gives 2}}
  cute.print(@f())
}

// -----

// A written type that is wrong.
cute.func private @f() { cute.return 0.5 }
func.func @main() {
  // expected-error @+1 {{result 0 is written as i32, but is const<0.5>}}
  %a = cute.call @f() : i32
  return
}

// -----

// A kernel that is called.
cute.kernel @k() {}
cute.func @main() {
  // expected-error @+1 {{@k is not a cute.func or func.func; a kernel needs cute.launch}}
  cute.call @k()
}

// -----

// A func.func with too few arguments.
func.func private @f(i32)
cute.func @main() {
  // expected-error @+1 {{@f takes 1 argument, but got 0}}
  cute.call @f()
}

// -----

// A func.func with a named argument.
func.func private @f(i32)
cute.func @main() {
  // expected-error @+1 {{@f is a func.func, whose parameters have no names}}
  cute.call @f(a = 1)
}

// -----

// Recursion on a run-time condition.
cute.func private @down(%n) {
  cute.if gt(%n, 0) {
    // expected-error @+1 {{calls nest more than 100 deep at @down}}
    cute.call @down(%n - 1)
  }
}
cute.func @main(%n: i32) {
  cute.call @down(%n)
}

// -----

// A default that calls its own function.
cute.func private @f(%n = @f()) { cute.return %n }
cute.func @main() {
  // expected-error @+1 {{calls nest more than 100 deep at @f}}
  cute.print(@f())
}

// -----

// Deep expressions in deep calls.
cute.func private @f(%n) {
  // expected-error @+1 {{nest more than 1000 deep along this chain of calls}}
  cute.return abs(abs(abs(abs(abs(abs(abs(abs(abs(abs(abs(abs(@f(%n)))))))))))))
}
cute.func @main() {
  cute.print(@f(1))
}

// -----

// An entry without its argument.
// expected-error @+1 {{parameter 'a' of @main has no argument}}
cute.func @main(%a) {}

// -----

// A default that needs a run.
cute.func private @count() {
  %n = cute.for %i = 0 to 3 carry(%c = 0) { cute.yield %c + 1 }
  cute.return %n
}
// expected-error @+1 {{the default of 'n' is not known at compile time}}
cute.func @main(%n = @count()) {}

// -----

// An entry that returns registers.
// expected-error @+1 {{an entry cannot return a fragment}}
cute.func @main() { cute.return make_fragment(4, f32) }
