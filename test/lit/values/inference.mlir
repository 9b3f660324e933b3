// The short form infers these types, and the typed form that it prints is read back.
// RUN: cute-opt %s | cute-opt | FileCheck %s

// CHECK-LABEL: @modes(
// CHECK-NEXT: -> !cute.shape<"(?{i64},(2,?{div=4}))">
func.func @modes(%a: i64, %b: !cute.int_tuple<"(2,?{div=4})">) {
  %r = cute.make_shape(%a, %b)
  return
}

// CHECK-LABEL: @one_operand_is_not_nested(
// CHECK-NEXT: -> !cute.coord<"(4,?)">
func.func @one_operand_is_not_nested(%a: !cute.shape<"(4,?)">) {
  %r = cute.make_coord(%a)
  return
}

// CHECK-LABEL: @tile_of_parts(
// CHECK-NEXT: -> !cute.tile<"[4:2;_;?:1]">
func.func @tile_of_parts(%a: !cute.layout<"4:2">, %b: !cute.coord<"_">, %c: i32) {
  %r = cute.make_tile(%a, %b, %c)
  return
}

// CHECK-LABEL: @compact_layout(
// CHECK-NEXT: -> !cute.layout<"(?{div=2},1,4,?):(1,0,?{div=2},?{div=8})">
func.func @compact_layout(%a: !cute.shape<"(?{div=2},1,4,?)">) {
  %r = cute.make_layout(%a)
  return
}

// CHECK-LABEL: @assume_on_a_scalar(
// CHECK-NEXT: -> !cute.int_tuple<"?{i64 div=8}">
func.func @assume_on_a_scalar(%a: i64, %b: !cute.int_tuple<"8">) {
  %r = cute.assume_divisible(%a, %b)
  return
}

// CHECK-LABEL: @assume_by_mode(
// CHECK-NEXT: -> !cute.stride<"(?{div=12}@0,(?{div=2}@1,8@2))">
func.func @assume_by_mode(%a: !cute.stride<"(?{div=6}@0,(?@1,8@2))">, %b: !cute.int_tuple<"(4,2)">) {
  %r = cute.assume_divisible(%a, %b)
  return
}

// CHECK-LABEL: @sum(
// CHECK-NEXT: -> !cute.int_tuple<"(?{div=4},?{i64},3)">
func.func @sum(%a: !cute.int_tuple<"(?{div=8},?,3)">, %b: !cute.int_tuple<"(12,?{i64})">) {
  %r = cute.tuple_add(%a, %b)
  return
}

// CHECK-LABEL: @exact_quotient(
// CHECK-NEXT: -> !cute.shape<"(?{div=2},?)">
func.func @exact_quotient(%a: !cute.shape<"(?{div=8},?{div=8})">, %b: !cute.int_tuple<"(4,3)">) {
  %r = cute.ceil_div(%a, %b)
  return
}

// CHECK-LABEL: @tile_by_mode(
// CHECK-NEXT: -> !cute.shape<"(4,70,3)">
func.func @tile_by_mode(%a: !cute.shape<"(100,70,3)">, %b: !cute.tile<"[32:1;_]">) {
  %r = cute.ceil_div(%a, %b)
  return
}

// CHECK-LABEL: @static_factors_widen(
// CHECK-NEXT: -> !cute.int_tuple<"?{i64 div=4294967296}">
func.func @static_factors_widen(%a: !cute.shape<"(?,65536,65536)">) {
  %r = cute.size(%a)
  return
}

// CHECK-LABEL: @size_of_a_tensor(
// CHECK-NEXT: -> !cute.int_tuple<"32">
func.func @size_of_a_tensor(%a: !cute.tensor<f32, gmem, "(?,(4,8)):(32,(1,4))">) {
  %r = cute.size<[1]>(%a)
  return
}

// CHECK-LABEL: @shape_of_a_tensor(
// CHECK-NEXT: -> !cute.shape<"(?,8)">
func.func @shape_of_a_tensor(%a: !cute.tensor<f32, gmem, "(?,8):(8,1)">) {
  %r = cute.get_shape(%a)
  return
}

// CHECK-LABEL: @stride_of_a_tensor(
// CHECK-NEXT: -> !cute.stride<"(1@0,1@1)">
func.func @stride_of_a_tensor(%a: !cute.tensor<coord<"(0,0)">, "(?,8):(1@0,1@1)">) {
  %r = cute.get_stride(%a)
  return
}

// CHECK-LABEL: @mode_of_a_tensor(
// CHECK-NEXT: -> !cute.tensor<f32, gmem, align<4>, "8:1">
func.func @mode_of_a_tensor(%a: !cute.tensor<f32, gmem, "(?,8):(8,1)">) {
  %r = cute.get<[1]>(%a)
  return
}

// CHECK-LABEL: @leaf_is_its_own_mode(
// CHECK-NEXT: -> !cute.layout<"?:2">
func.func @leaf_is_its_own_mode(%a: !cute.layout<"?:2">) {
  %r = cute.get<[0]>(%a)
  return
}

// CHECK-LABEL: @index_keeps_divisor(
// CHECK-NEXT: -> !cute.int_tuple<"?{div=4}">
func.func @index_keeps_divisor(%a: !cute.coord<"(?{div=4},?)">, %b: !cute.shape<"(16,?)">) {
  %r = cute.crd2idx(%a, %b)
  return
}

// CHECK-LABEL: @divisor_decides_a_mode(
// CHECK-NEXT: -> !cute.coord<"(0,?{div=2},?)">
func.func @divisor_decides_a_mode(%a: !cute.int_tuple<"?{div=8}">, %b: !cute.shape<"(4,6,?)">) {
  %r = cute.idx2crd(%a, %b)
  return
}
