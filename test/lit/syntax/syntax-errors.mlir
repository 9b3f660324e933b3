// A syntax error says what was expected, and where.
// RUN: cute-opt %s --split-input-file --verify-diagnostics

cute.func @missing_comma(%a) {
  // expected-error@+1 {{expected ',' or ')', but found '%a'}}
  cute.print(%a %a)
}

// -----

cute.func @unclosed_index(%a) {
  // expected-error@+1 {{expected ',' or ']', but found ')'}}
  cute.print(%a[1)
}

// -----

cute.func @missing_operand(%a) {
  // expected-error@+1 {{expected an expression, but found ')'}}
  cute.print(%a + )
}

// -----

cute.func @unknown_nested_op(%a) {
  // expected-error@+1 {{there is no op cute.sighs}}
  cute.print(sighs(%a))
}

// -----

cute.func @prefixed_nested_op(%a) {
  // expected-error@+1 {{an op is written without 'cute.'}}
  cute.print(cute.size(%a))
}

// -----

cute.func @nested_language_op(%a) {
  // expected-error@+1 {{cute.launch cannot stand in an expression}}
  cute.print(launch(%a))
}

// -----

cute.func @bare_swizzle(%a) {
  // expected-error@+1 {{a swizzle is written in quotes}}
  cute.print(S<3,4,3>)
}

// -----

cute.func @huge_integer(%a) {
  // expected-error@+1 {{this integer does not fit 64 bits}}
  cute.print(18446744073709551616)
}

// -----

cute.func @huge_float(%a) {
  // expected-error@+1 {{this number does not fit f64}}
  cute.print(1e999)
}

// -----

cute.func @nul_in_string(%a) {
  // expected-error@+1 {{a string cannot hold a NUL}}
  cute.print("a\00")
}

// -----

cute.func @needless_parameters(%a) {
  // expected-error@+1 {{cute.flatten takes no parameters}}
  %r = cute.flatten<1>(%a)
}

// -----

cute.func @missing_parameters(%a) {
  // expected-error@+1 {{expected '<' and the mode of cute.select}}
  %r = cute.select(%a)
}

// -----

cute.func @too_few_parameters(%a) {
  // expected-error@+1 {{expected ',' and 'end', but found '>'}}
  %r = cute.group_modes<0>(%a)
}

// -----

cute.func @modes_without_brackets(%a) {
  // expected-error@+1 {{expected '[' before the list of modes}}
  %r = cute.get<0>(%a)
}

// -----

cute.func @huge_parameter(%a) {
  // expected-error@+1 {{the parameter 4294967296 does not fit 32 bits}}
  %r = cute.get<[4294967296]>(%a)
}

// -----

cute.func @too_many_types(%a) {
  // expected-error@+1 {{expected 1 operand type, but found 2}}
  %r = cute.size(%a) : (!cute.any, i32) -> i32
}

// -----

cute.func @missing_bound(%a) {
  // expected-error@+1 {{expected 'to', but found '{'}}
  cute.for %i = 0 { }
}

// -----

cute.func @missing_body(%a) {
  // expected-error@+1 {{expected '{', but found 'cute.print'}}
  cute.if %a cute.print(%a)
}

// -----

cute.func @missing_do(%a) {
  // expected-error@+1 {{expected 'do'}}
  cute.while { cute.yield %a } { }
}

// -----

cute.func @results_without_carry(%a) {
  // expected-error@+1 {{the loop carries 1 value, but 2 results are named}}
  %x, %y = cute.for %i = 0 to 4 carry(%v = 0) { }
}

// -----

cute.func @typed_return(%a) {
  // expected-error@+1 {{cute.return takes no types}}
  cute.return %a : !cute.any
}

// -----

cute.func @op_after_return(%a) {
  cute.return %a
  // expected-error@+1 {{expected '}' after cute.return}}
  cute.print(%a)
}

// -----

cute.func @error_in_else_if(%a) {
  // expected-error@+1 {{expected '{'}}
  cute.if %a { } else if %a { cute.print(%a) } else cute.print(%a)
}

// -----

// expected-error@+1 {{a default cannot refer to an SSA value}}
cute.func @default_from_a_value(%a, %b = %a) {}

// -----

// expected-error@+1 {{a parameter's name must start with a letter}}
cute.func @numbered_parameter(%0) {}

// -----

// expected-error@+1 {{a generic function does not declare its results}}
cute.func @declared_result() -> i32 {}

// -----

// expected-error@+1 {{expected a string in quotes, but found 'tiles'}}
cute.import tiles

// -----

func.func @untyped_call(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{cute.call needs the types of its results}}
  %r = cute.call @f(%s)
  return
}

// -----

// expected-error@+1 {{a scalar type is written without '!cute.'}}
func.func private @scalar(!cute.f32)

// -----

// expected-error@+1 {{only tuples, tiles, layouts and swizzles can be attributes}}
func.func private @attribute() attributes {a = #cute.any}
