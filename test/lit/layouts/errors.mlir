// RUN: cute-opt %s --split-input-file --verify-diagnostics

func.func @no_layout_has_these_values(%a: !cute.layout<"(4,8):(1,10)">, %b: !cute.layout<"4:3">) {
  // expected-error @below {{cannot compose (4,8):(1,10) with 4:3: 4 steps of 3 run past the extent 4 of coalesced mode 0}}
  %r = cute.composition(%a, %b)
  return
}

// -----

func.func @modes_carry_into_each_other(%a: !cute.layout<"(4,8):(1,10)">,
                                       %b: !cute.layout<"(2,2):(2,2)">) {
  // expected-error @below {{together the steps reach 4 in coalesced mode 0, whose extent is 4}}
  %r = cute.composition(%a, %b)
  return
}

// -----

func.func @a_stride_names_a_missing_mode(%a: !cute.layout<"(4,8):(1,10)">,
                                         %b: !cute.layout<"2:1@2">) {
  // expected-error @below {{a stride steps along mode 2, which is not there}}
  %r = cute.composition(%a, %b)
  return
}

// -----

func.func @an_empty_tiler(%a: !cute.layout<"4:1">, %b: !cute.shape<"0">) {
  // expected-error @below {{has the extent 0, but a static extent must be positive}}
  %r = cute.composition(%a, %b)
  return
}

// -----

func.func @a_swizzle_has_no_modes(%a: !cute.swizzle<"S<1,0,1>">, %b: !cute.shape<"(2,2)">) {
  // expected-error @below {{a swizzle has no modes}}
  %r = cute.composition(%a, %b)
  return
}

// -----

func.func @the_failing_mode_is_named(%a: !cute.layout<"(8,(2,(12,32))):(1,(8,(16,256)))">,
                                     %b: !cute.shape<"(2,(2,32))">) {
  // expected-error @below {{cannot divide mode 1.1, (12,32):(16,256), by 32:1}}
  %r = cute.tiled_divide(%a, %b)
  return
}

// -----

func.func @a_tiler_of_too_many_modes(%a: !cute.layout<"(6,4):(1,6)">, %b: !cute.shape<"(2,2,2)">) {
  // expected-error @below {{it has rank 2, but its tiler has rank 3}}
  %r = cute.logical_divide(%a, %b)
  return
}

// -----

func.func @tiles_that_leave_holes(%a: !cute.layout<"40:1">, %b: !cute.layout<"(4,2):(1,10)">) {
  // expected-error @below {{leaf 1 has stride 10, which is no multiple of the 4 that the modes below it span}}
  %r = cute.logical_divide(%a, %b)
  return
}

// -----

func.func @strides_of_unknown_order(%a: !cute.layout<"((4,8)):((1,?))">, %b: !cute.shape<"64">) {
  // expected-error @below {{leaf 1 has a dynamic stride, so the order of the 2 modes is unknown}}
  %r = cute.complement(%a, %b)
  return
}

// -----

func.func @a_negative_stride(%a: !cute.layout<"4:-2">) {
  // expected-error @below {{leaf 0 has the negative stride -2}}
  %r = cute.complement(%a)
  return
}

// -----

func.func @copies_that_would_overlap(%a: !cute.layout<"3:4">, %b: !cute.layout<"(3,2):(1,3)">) {
  // expected-error @below {{cannot repeat 3:4 over (3,2):(1,3)}}
  %r = cute.logical_product(%a, %b)
  return
}

// -----

func.func @a_dynamic_block(%a: !cute.layout<"?:1">, %b: !cute.layout<"4:1">) {
  // expected-error @below {{the layout to repeat must be static, but is ?:1}}
  %r = cute.raked_product(%a, %b)
  return
}

// -----

func.func @an_order_that_repeats(%a: !cute.layout<"2:1">,
                                 %b: !cute.shape<"(4,4)">,
                                 %c: !cute.int_tuple<"(1,1)">) {
  // expected-error @below {{the order (1,1) must be a static permutation of 0 to 1}}
  %r = cute.tile_to_shape(%a, %b, %c)
  return
}

// -----

func.func @strides_that_do_not_nest(%a: !cute.layout<"(2,2):(2,7)">) {
  // expected-error @below {{the stride 7 of coalesced mode 1 is no multiple of the next smaller one, 2}}
  %r = cute.left_inverse(%a)
  return
}

// -----

func.func @half_a_word(%a: !cute.layout<"6:1">) {
  // expected-error @below {{the extent 6 of leaf 0 is no multiple of the 4 steps that make a new item}}
  %r = cute.recast_layout<32, 8>(%a)
  return
}

// -----

func.func @a_swizzle_within_an_item(%a: !cute.composed_layout<"S<1,1,3> o 0 o 32:1">) {
  // expected-error @below {{its swizzle moves runs of 2 items}}
  %r = cute.recast_layout<32, 8>(%a)
  return
}

// -----

func.func @an_offset_within_an_item(%a: !cute.composed_layout<"S<1,2,3> o 6 o 32:1">) {
  // expected-error @below {{the offset 6 is no whole number of new items}}
  %r = cute.recast_layout<32, 8>(%a)
  return
}

// -----

func.func @a_coordinate_of_another_rank(%a: !cute.layout<"(4,8):(1,4)">,
                                        %b: !cute.coord<"(_,1,1)">) {
  // expected-error @below {{the coordinate (_,1,1) does not match the modes of (4,8)}}
  %r = cute.slice(%a, %b)
  return
}

// -----

func.func @an_empty_group(%a: !cute.layout<"(4,8):(1,4)">) {
  // expected-error @below {{that needs 0 <= begin < end <= 2}}
  %r = cute.group_modes<1, 1>(%a)
  return
}

// -----

func.func @a_mode_that_would_wrap(%a: !cute.layout<"(4,8):(1,4)">) {
  // expected-error @below {{4294967296}}
  %r = cute.cosize<[4294967296]>(%a)
  return
}

// -----

func.func @a_stride_past_64_bits(%a: !cute.layout<"4:4611686018427387904">,
                                 %b: !cute.layout<"2:2">) {
  // expected-error @below {{overflow: 2 * 4611686018427387904 does not fit in 64 bits}}
  %r = cute.composition(%a, %b)
  return
}
