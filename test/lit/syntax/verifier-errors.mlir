// The verifier holds table ops to their rows and rules, and the language to its structure.
// RUN: cute-opt %s --split-input-file --verify-diagnostics

func.func @wrong_kind(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{operand 'layout' must be of kind layout, but is shape<"(4,8)">}}
  %r = cute.left_inverse(%s)
  return
}

// -----

func.func @missing_operand(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{operand 'rhs' is missing}}
  %r = cute.shape_div(%s)
  return
}

// -----

func.func @extra_operand(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{takes at most 1 operand, but got 2}}
  %r = cute.flatten(%s, %s)
  return
}

// -----

func.func @wrong_result(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{gives !cute.int_tuple<"32">, but its result is written as !cute.int_tuple<"12">}}
  %r = cute.size(%s) : !cute.int_tuple<"12">
  return
}

// -----

func.func @wrong_result_count(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{gives 2 results, not 1}}
  %r = cute.get_leaves(%s) : (!cute.shape<"(4,8)">) -> !cute.shape<"4">
  return
}

// -----

func.func @placeholder(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{uses !cute.any, which is legal only inside cute.func}}
  %r = cute.size(%s) : !cute.any
  return
}

// -----

func.func @generic_loop(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{is legal only inside cute.func and cute.kernel}}
  cute.for %i = 0 to 4 { }
  return
}

// -----

func.func @wrong_property(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{attribute 'mode' must be an array<i32>}}
  %r = "cute.size"(%s) <{mode = 1}> : (!cute.shape<"(4,8)">) -> i32
  return
}

// -----

func.func @operand_out_of_range(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{has a malformed expression attribute}}
  "cute.print"(%s) {args = [1 : i32]} : (!cute.shape<"(4,8)">) -> ()
  return
}

// -----

func.func @unknown_stored_op(%s: !cute.shape<"(4,8)">) {
  // expected-error@+1 {{has a malformed expression attribute}}
  "cute.print"() {args = [{op = "what", items = []}]} : () -> ()
  return
}

// -----

cute.func @untyped_static(%a) {
  // expected-error@+1 {{is written as '%value = cute.static : TYPE'}}
  %r = cute.static
}

// -----

cute.func @missing_else(%a) {
  // expected-error@+1 {{has results, so it needs an else branch}}
  %r = cute.if %a { cute.yield 1 }
}

// -----

cute.func @unequal_branches(%a) {
  // expected-error@+1 {{needs its else branch to yield 1 value, but it yields 0}}
  %r = cute.if %a { cute.yield 1 } else { }
}

// -----

cute.func @dropped_carry(%a) {
  // expected-error@+1 {{needs its body to yield 1 value, but it yields 0}}
  %r = cute.for %i = 0 to 4 carry(%v = 0) { }
}

// -----

cute.func @missing_condition(%a) {
  // expected-error@+1 {{needs its condition to yield 1 value}}
  cute.while { } do { }
}

// -----

cute.func @early_return(%a) {
  // expected-error@+1 {{cannot be left by cute.return}}
  cute.if %a { cute.return }
}

// -----

cute.func @missing_block(%a) {
  // expected-error@+1 {{needs a block(...) clause}}
  cute.launch @k() grid(1)
}

// -----

cute.func @four_extents(%a) {
  // expected-error@+1 {{needs 1 to 3 extents in grid(...), but has 4}}
  cute.launch @k() grid(1, 1, 1, 1) block(1)
}

// -----

cute.func @repeated_clause(%a) {
  // expected-error@+1 {{has two grid(...) clauses}}
  cute.launch @k() grid(1) block(1) grid(2)
}

// -----

cute.func @nested_import(%a) {
  // expected-error@+1 {{must stand at the top level of a module}}
  cute.import "a.mlir"
}

// -----

// expected-error@+1 {{needs a region that ends in cute.return}}
cute.func @yield_from_a_function() { cute.yield }

// -----

// expected-error@+1 {{cannot return values}}
cute.kernel @kernel_with_a_result() { cute.return 1 }

// -----

// expected-error@+1 {{must end a region of cute.func or cute.kernel}}
func.func @return_from_func() { cute.return }

// -----

// expected-note@+1 {{see existing symbol definition here}}
cute.func @twice() {}
// expected-error@+1 {{redefinition of symbol named 'twice'}}
cute.kernel @twice() {}

// -----

cute.func @stored_op_without_its_parameters() {
  // expected-error@+1 {{needs 2 integers in '<>', but got 0}}
  "cute.print"() {args = [{op = "group_modes", items = []}]} : () -> ()
}
