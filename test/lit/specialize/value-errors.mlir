// Errors of operands, numbers, casts, tuples, structs and assertions.
// RUN: cute-opt %s -cute-specialize -split-input-file -verify-diagnostics=only-expected

cute.func @unknown_operand() {
  // expected-error @+1 {{'cute.int_to_ptr' op has no operand 'aligned'; it takes (address, type, space, align)}}
  %p = cute.int_to_ptr(0, f32, aligned = 16)
}

// -----

cute.func @operand_twice() {
  // expected-error @+1 {{'cute.int_to_ptr' op got operand 'type' twice}}
  %p = cute.int_to_ptr(0, f32, type = f16)
}

// -----

cute.func @operand_missing() {
  // expected-error @+1 {{'cute.int_to_ptr' op operand 'type' is missing}}
  %p = cute.int_to_ptr(0, align = 16)
}

// -----

cute.func @dynamic_literal() {
  // expected-error @+1 {{the literal "(?,4)" has a dynamic leaf; build it from values}}
  cute.print("(?,4)")
}

// -----

cute.func @mixed_types(%a: f32, %b: f16) {
  // expected-error @+1 {{the operands hold f32 and f16; cute.convert changes a number's type}}
  %c = cute.let(%a + %b)
}

// -----

cute.func @mixed_signs(%a: i8, %b: ui8) {
  // expected-error @+1 {{the operands hold i8 and ui8}}
  %c = cute.let(lt(%a, %b))
}

// -----

cute.func @constant_too_large(%a: ui8) {
  // expected-error @+1 {{256 does not fit in ui8}}
  %c = cute.let(%a + 256)
}

// -----

cute.func @negative_unsigned(%a: ui32) {
  // expected-error @+1 {{-1 does not fit in ui32}}
  %c = cute.let(gt(%a, -1))
}

// -----

cute.func @float_too_large(%a: f16) {
  // expected-error @+1 {{70000 does not fit in f16}}
  %c = cute.let(%a * 70000)
}

// -----

cute.func @fraction_beside_integer(%a: i32) {
  // expected-error @+1 {{expected i32, but got const<0.5>}}
  %c = cute.let(%a * 0.5)
}

// -----

cute.func @leaf_beside_float(%a: f32, %n: !cute.int_tuple<"?">) {
  // expected-error @+1 {{expected f32, but got int_tuple<"?">; cute.convert}}
  %c = cute.let(%a / %n)
}

// -----

cute.func @storage_type(%a: f8E4M3FN) {
  // expected-error @+1 {{f8E4M3FN is for storage; convert it to f16 or f32 to compute}}
  %c = cute.let(%a + %a)
}

// -----

cute.func @constant_of_storage_type() {
  // expected-error @+1 {{1.5 as f8E5M2 needs a conversion: write convert(1.5, f8E5M2)}}
  cute.fill(make_fragment(4, f8E5M2), 1.5)
}

// -----

cute.func @bits_of_a_float(%a: f32) {
  // expected-error @+1 {{'cute.xor' op is not defined for f32}}
  %c = cute.let(xor(%a, %a))
}

// -----

cute.func @negated_truth(%a: i1) {
  // expected-error @+1 {{'cute.neg' op is not defined for i1}}
  %c = cute.let(-%a)
}

// -----

cute.func @not_of_bits(%a: ui8) {
  // expected-error @+1 {{takes truth values, but got ui8; xor inverts bits}}
  %c = cute.let(not(%a))
}

// -----

cute.func @scalar_by_zero(%a: i16) {
  // expected-error @+1 {{'cute.rem' op division by zero}}
  %c = cute.let(rem(%a, 0))
}

// -----

cute.func @long_shift(%a: i16) {
  // expected-error @+1 {{a shift must be from 0 to 15 bits, but is 16}}
  %c = cute.let(shl(%a, 16))
}

// -----

cute.func @sum_of_tuples() {
  // expected-error @+1 {{takes numbers and fragments, but got int_tuple<"(1,2)">}}
  %c = cute.let((1, 2) + (3, 4))
}

// -----

cute.func @equal_pointers(%p: !cute.ptr<f32, gmem>) {
  // expected-error @+1 {{cannot compare ptr<f32, gmem}}
  %c = cute.let(eq(%p, %p))
}

// -----

cute.func @choice_of_registers(%c: i1) {
  %p = cute.get_iterator(make_fragment(4, f32))
  // expected-error @+1 {{cannot choose between registers at run time}}
  %q = cute.let(where(%c, %p, %p + 1))
}

// -----

cute.func @fragments_of_two_shapes() {
  // expected-error @+1 {{one operand (4,2) has 4 elements in mode 0, but another (2,4) has 2}}
  %c = cute.let(make_fragment((4, 2), f32) + make_fragment((2, 4), f32))
}

// -----

cute.func @dynamic_operand(%t: !cute.tensor<f32, gmem, "?:1">) {
  // expected-error @+1 {{an operand must have a static shape, but has ?}}
  %c = cute.let(%t + 1)
}

// -----

cute.func @large_operand(%t: !cute.tensor<f32, gmem, "5000:1">) {
  // expected-error @+1 {{an operand has 5000 elements, but one op takes at most 4096}}
  %c = cute.let(%t + 1)
}

// -----

cute.func @cast_to_another_space(%p: !cute.ptr<f32, gmem>) {
  %q = cute.let(%p)
  // expected-error @+1 {{cannot make !llvm.ptr<3> from ptr<f32, gmem}}
  %r = cute.cast %q : !llvm.ptr<3>
}

// -----

cute.func @cast_of_a_swizzle(%p: !cute.ptr<f16, smem, align<1024>, S<3,4,3>>) {
  %q = cute.let(%p)
  // expected-error @+1 {{would lose the swizzle}}
  %r = cute.cast %q : !llvm.ptr<3>
}

// -----

cute.func @cast_to_an_alignment(%p: !llvm.ptr<1>) {
  // expected-error @+1 {{has no known alignment; state one with cute.assume_aligned}}
  %r = cute.cast %p : !cute.ptr<f32, gmem, align<16>>
}

// -----

cute.func @cast_to_a_float(%n: i32) {
  // expected-error @+1 {{expected f32, but got i32; cute.convert}}
  %r = cute.cast %n : f32
}

// -----

cute.func @float_in_a_tuple(%x: f32) {
  // expected-error @+1 {{a tuple holds tuples, i32 and i64, but got f32; convert it first}}
  cute.print((%x, 1))
}

// -----

cute.func @missing_mode() {
  // expected-error @+1 {{(1,2) has no mode -3}}
  cute.print((1, 2)[-3])
}

// -----

cute.func @run_time_mode(%n: i32) {
  // expected-error @+1 {{a mode must be a number known at compile time, but is ?}}
  cute.print((1, 2)[%n])
}

// -----

cute.func @stride_as_index() {
  // expected-error @+1 {{the stride (1@0,1@1) is no index}}
  cute.print(make_identity_tensor((4, 4))["(1@0,1@1)"])
}

// -----

cute.func @append_layout_to_tuple() {
  // expected-error @+1 {{cannot append layout<"4:1"> to int_tuple<"(1,2)">}}
  cute.print(append((1, 2), 4:1))
}

// -----

cute.func @unnamed_field() {
  // expected-error @+1 {{each field needs a name, as in make_struct(rows = %m)}}
  cute.print(make_struct(4))
}

// -----

cute.func @unnamed_update() {
  // expected-error @+1 {{each field needs a name, as in update_struct(%s, rows = %m)}}
  cute.print(update_struct(make_struct(a = 4), 5))
}

// -----

cute.func @missing_field() {
  // expected-error @+1 {{there is no field c; the struct has: a, b}}
  cute.print(make_struct(a = 1, b = 2)[c])
}

// -----

cute.func @wide_swizzle() {
  // expected-error @+1 {{base counts bits, but is 100}}
  cute.print(make_swizzle(1, 100, 1))
}

// -----

cute.func @unknown_target() {
  // expected-error @+1 {{there is no target 'sm_1'}}
  cute.print(target_supports("sm_1"))
}

// -----

cute.func @assertion() {
  // expected-error @+1 {{(4,8) of f16 is not x}}
  cute.assert(false, "{} of {} is not {}", (4, 8), f16, "x")
}

// -----

cute.func @assertion_without_values() {
  // expected-error @+1 {{the message of this cute.assert has 2 '{}', but 1 values follow it}}
  cute.assert(true, "{} and {}", 1)
}
