// Each broken precondition of a tuple op names its cause and its numbers.
// RUN: cute-opt %s -split-input-file -verify-diagnostics

func.func @too_few_leaves(%a: i32) {
  // expected-error @+1 {{has 2 dynamic leaves, so it needs as many operands, but got 1}}
  %r = cute.make_shape(%a) : (i32) -> !cute.shape<"(?,?)">
  return
}

// -----

func.func @leaf_of_another_width(%a: i64) {
  // expected-error @+1 {{operand 0 has 64 bits, but the leaf of (?,4) that it fills has 32}}
  %r = cute.make_shape(%a) : (i64) -> !cute.shape<"(?,4)">
  return
}

// -----

func.func @list_for_a_leaf(%a: !cute.int_tuple<"(?,?)">) {
  // expected-error @+1 {{operand 0 fills one leaf}}
  %r = cute.make_shape(%a) : (!cute.int_tuple<"(?,?)">) -> !cute.shape<"(?,4)">
  return
}

// -----

func.func @static_leaf_breaks_divisor(%a: !cute.int_tuple<"6">) {
  // expected-error @+1 {{6 is not a multiple of 4}}
  %r = cute.make_shape(%a) : (!cute.int_tuple<"6">) -> !cute.shape<"(?{div=4},4)">
  return
}

// -----

func.func @static_leaf_too_wide(%a: !cute.int_tuple<"4294967296">) {
  // expected-error @+1 {{4294967296 does not fit in 32 bits}}
  %r = cute.make_shape(%a) : (!cute.int_tuple<"4294967296">) -> !cute.shape<"(?,4)">
  return
}

// -----

func.func @result_of_another_kind(%a: i32) {
  // expected-error @+1 {{gives a value of kind shape}}
  %r = cute.make_shape(%a) : (i32) -> !cute.coord<"?">
  return
}

// -----

func.func @float_mode(%a: i32, %b: f32) {
  // expected-error @+1 {{operand 1 must be an i32, an i64 or a tuple, but is f32}}
  %r = cute.make_coord(%a, %b)
  return
}

// -----

func.func @underscore_in_shape(%a: i32, %b: !cute.coord<"_">) {
  // expected-error @+1 {{the shape (?,_) has an underscore}}
  %r = cute.make_shape(%a, %b)
  return
}

// -----

func.func @mixed_stride(%a: i32, %b: !cute.stride<"1@0">) {
  // expected-error @+1 {{mixes the integer ? with the basis 1@0}}
  %r = cute.make_stride(%a, %b)
  return
}

// -----

func.func @incongruent_layout(%a: !cute.shape<"(4,8)">, %b: !cute.stride<"1">) {
  // expected-error @+1 {{the shape (4,8) and the stride 1 differ in structure}}
  %r = cute.make_layout(%a, %b)
  return
}

// -----

func.func @empty_static_extent(%a: !cute.shape<"(4,0)">) {
  // expected-error @+1 {{has the extent 0, but a static extent must be positive}}
  %r = cute.make_layout(%a)
  return
}

// -----

func.func @swizzled_tuple(%a: !cute.swizzle<"S<1,1,1>">, %b: !cute.int_tuple<"(0,0)">, %c: !cute.layout<"4:1@0">) {
  // expected-error @+1 {{the swizzle needs an integer}}
  %r = cute.make_composed_layout(%a, %b, %c)
  return
}

// -----

func.func @assumption_is_false(%a: !cute.shape<"(?,6)">, %b: !cute.int_tuple<"4">) {
  // expected-error @+1 {{6 is not a multiple of 4}}
  %r = cute.assume_divisible(%a, %b)
  return
}

// -----

func.func @dynamic_divisor(%a: i32, %b: !cute.int_tuple<"?">) {
  // expected-error @+1 {{the divisor must be static and positive, but is ?}}
  %r = cute.assume_divisible(%a, %b)
  return
}

// -----

func.func @zero_divisor(%a: i32, %b: !cute.int_tuple<"0">) {
  // expected-error @+1 {{the divisor must be static and positive, but is 0}}
  %r = cute.assume_divisible(%a, %b)
  return
}

// -----

func.func @divisor_of_another_structure(%a: i32, %b: !cute.int_tuple<"(2,2)">) {
  // expected-error @+1 {{the divisor (2,2) does not fit the structure of ?}}
  %r = cute.assume_divisible(%a, %b)
  return
}

// -----

func.func @mode_out_of_range(%a: !cute.shape<"(4,(2,3))">) {
  // expected-error @+1 {{the part (2,3) of (4,(2,3)) has rank 2, so it has no mode 2}}
  %r = cute.get<[1, 2]>(%a)
  return
}

// -----

func.func @path_past_a_leaf(%a: !cute.layout<"(4,2):(1,4)">) {
  // expected-error @+1 {{the part 4:1 of (4,2):(1,4) is a leaf}}
  %r = cute.size<[0, 0]>(%a)
  return
}

// -----

func.func @negative_mode(%a: !cute.tile<"[4:1;_]">) {
  // expected-error @+1 {{[4:1;_] has rank 2, so it has no mode -1}}
  %r = cute.select<[-1]>(%a)
  return
}

// -----

func.func @tile_without_shape(%a: !cute.tile<"[4:1;_]">) {
  // expected-error @+1 {{the tile [4:1;_] has an underscore}}
  %r = cute.get_shape(%a)
  return
}

// -----

func.func @tile_without_layout(%a: !cute.tile<"[_;[_]]">) {
  // expected-error @+1 {{the tile [_;[_]] holds no layout}}
  %r = cute.get_layouts_from_tile(%a)
  return
}

// -----

func.func @basis_is_no_integer(%a: !cute.stride<"4@0">) {
  // expected-error @+1 {{has a basis}}
  %r = cute.to_int_tuple(%a)
  return
}

// -----

func.func @kinds_differ(%a: !cute.shape<"4">, %b: !cute.int_tuple<"4">) {
  // expected-error @+1 {{needs operands of one kind}}
  %r = cute.tuple_add(%a, %b)
  return
}

// -----

func.func @leaf_plus_list(%a: !cute.int_tuple<"(1,2)">, %b: !cute.int_tuple<"(1,(2,3))">) {
  // expected-error @+1 {{cannot add 2 and (2,3)}}
  %r = cute.tuple_add(%a, %b)
  return
}

// -----

func.func @zero_minus_list(%a: !cute.int_tuple<"0">, %b: !cute.int_tuple<"(2,3)">) {
  // expected-error @+1 {{cannot subtract 0 and (2,3)}}
  %r = cute.tuple_sub(%a, %b)
  return
}

// -----

func.func @sum_overflows(%a: !cute.int_tuple<"9223372036854775807">, %b: !cute.int_tuple<"1">) {
  // expected-error @+1 {{overflow: 9223372036854775807 + 1 does not fit in 64 bits}}
  %r = cute.tuple_add(%a, %b)
  return
}

// -----

func.func @size_overflows(%a: !cute.shape<"(4294967296,?,4294967296)">) {
  // expected-error @+1 {{overflow: 4294967296 * 4294967296}}
  %r = cute.size(%a)
  return
}

// -----

func.func @tile_of_zero(%a: !cute.int_tuple<"(8,(6,4))">, %b: !cute.int_tuple<"(2,(3,0))">) {
  // expected-error @+1 {{mode 1.1: cannot divide 4 by 0}}
  %r = cute.ceil_div(%a, %b)
  return
}

// -----

func.func @tiler_too_long(%a: !cute.int_tuple<"(8,6)">, %b: !cute.int_tuple<"(2,3,4)">) {
  // expected-error @+1 {{cannot divide (8,6), of rank 2, by (2,3,4), of rank 3}}
  %r = cute.ceil_div(%a, %b)
  return
}

// -----

func.func @tile_too_long(%a: !cute.shape<"(8)">, %b: !cute.tile<"[2:1;2:1]">) {
  // expected-error @+1 {{of rank 1, by [2:1;2:1], of rank 2}}
  %r = cute.ceil_div(%a, %b)
  return
}

// -----

func.func @inexact(%a: !cute.shape<"(4,7)">, %b: !cute.shape<"12">) {
  // expected-error @+1 {{mode 1: neither of 7 and 3 divides the other}}
  %r = cute.shape_div(%a, %b)
  return
}

// -----

func.func @negative_extent(%a: !cute.shape<"-4">, %b: !cute.shape<"2">) {
  // expected-error @+1 {{cannot divide the negative extent -4 by 2}}
  %r = cute.shape_div(%a, %b)
  return
}

// -----

func.func @compare_structures(%a: !cute.coord<"(1,2)">, %b: !cute.shape<"4">) {
  // expected-error @+1 {{cannot compare (1,2) and 4 leaf by leaf}}
  %r = cute.elem_less(%a, %b)
  return
}

// -----

func.func @compare_underscore(%a: !cute.coord<"(_,2)">, %b: !cute.shape<"(4,4)">) {
  // expected-error @+1 {{(_,2) has an underscore}}
  %r = cute.elem_less(%a, %b)
  return
}

// -----

func.func @coordinate_too_deep(%a: !cute.coord<"(1,(2,3))">, %b: !cute.shape<"(4,8)">) {
  // expected-error @+1 {{the coordinate (1,(2,3)) does not fit the structure of the shape (4,8)}}
  %r = cute.crd2idx(%a, %b)
  return
}

// -----

func.func @negative_index(%a: !cute.int_tuple<"-3">, %b: !cute.shape<"(4,8)">) {
  // expected-error @+1 {{the index -3 is negative}}
  %r = cute.idx2crd(%a, %b)
  return
}

// -----

func.func @index_in_empty_mode(%a: !cute.int_tuple<"?">, %b: !cute.shape<"(0,8)">) {
  // expected-error @+1 {{cannot index a mode of extent 0}}
  %r = cute.idx2crd(%a, %b)
  return
}

// -----

func.func @increment_index(%a: !cute.coord<"3">, %b: !cute.shape<"(4,8)">) {
  // expected-error @+1 {{the coordinate 3 and the shape (4,8) differ in structure}}
  %r = cute.increment_coord(%a, %b)
  return
}

// -----

func.func @pad_with_another_kind(%a: !cute.shape<"4">, %b: !cute.int_tuple<"1">) {
  // expected-error @+1 {{must be of kind shape}}
  %r = cute.append_to_rank<3>(%a, %b)
  return
}

// -----

func.func @claims_too_much(%a: !cute.shape<"(?,4)">) {
  // expected-error @+1 {{div=4}}
  %r = cute.size(%a) : (!cute.shape<"(?,4)">) -> !cute.int_tuple<"?{div=8}">
  return
}
