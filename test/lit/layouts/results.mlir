// RUN: cute-opt %s | cute-opt | FileCheck %s

// CHECK-LABEL: @divisors_flow_through_a_divide
// CHECK: -> !cute.layout<"((128,64),(?{div=2},?)):((?{div=8},1),(?{div=1024},64))">
func.func @divisors_flow_through_a_divide(%a: !cute.layout<"(?{div=256},?):(?{div=8},1)">,
                                          %tile: !cute.shape<"(128,64)">) {
  %r = cute.zipped_divide(%a, %tile)
  return
}

// CHECK-LABEL: @a_written_type_may_state_less
// CHECK: -> !cute.layout<"(4,?):(?,?)">
func.func @a_written_type_may_state_less(%a: !cute.layout<"?:?">, %tile: !cute.shape<"4">) {
  %r = cute.logical_divide(%a, %tile)
      : (!cute.layout<"?:?">, !cute.shape<"4">) -> !cute.layout<"(4,?):(?,?)">
  return
}

// CHECK-LABEL: @a_wide_leaf_widens_only_its_own_products
// CHECK: -> !cute.layout<"((4,?),(2,?{i64})):((?{i64},?{i64 div=4}),(1,2))">
func.func @a_wide_leaf_widens_only_its_own_products(%a: !cute.layout<"(?,?{i64}):(?{i64},1)">,
                                                    %tile: !cute.shape<"(4,2)">) {
  %r = cute.logical_divide(%a, %tile)
  return
}

// CHECK-LABEL: @an_underscore_leaves_a_mode_whole
// CHECK: -> !cute.layout<"((2,1),(3,5)):((5,0),(10,1))">
func.func @an_underscore_leaves_a_mode_whole(%a: !cute.layout<"(6,5):(5,1)">,
                                             %tile: !cute.tile<"[2:1;_]">) {
  %r = cute.zipped_divide(%a, %tile)
  return
}

// CHECK-LABEL: @a_dynamic_extent_splits_a_composition
// CHECK: -> !cute.layout<"(?,?):(1,?{div=20})">
func.func @a_dynamic_extent_splits_a_composition(%a: !cute.layout<"(?,8):(1,20)">,
                                                 %b: !cute.layout<"8:1">) {
  %r = cute.composition(%a, %b)
  return
}

// CHECK-LABEL: @a_swizzle_composes_and_stays_outside
// CHECK: -> !cute.composed_layout<"S<2,3,2> o 0 o (4,32):(32,1)">
// CHECK: -> !cute.composed_layout<"S<2,3,2> o 0 o (2,16,2,2):(32,1,64,16)">
// CHECK: -> !cute.composed_layout<"S<2,1,2> o 0 o (4,8):(8,1)">
func.func @a_swizzle_composes_and_stays_outside(%s: !cute.swizzle<"S<2,3,2>">,
                                                %b: !cute.layout<"(4,32):(32,1)">,
                                                %tile: !cute.shape<"(2,16)">) {
  %a = cute.composition(%s, %b)
  %tiles = cute.flat_divide(%a, %tile)
  %words = cute.recast_layout<32, 8>(%a)
  return
}

// CHECK-LABEL: @a_row_of_a_swizzle_has_dynamic_strides
// CHECK: cute.flatten{{.*}} -> !cute.layout<"(2,2):(?,?{{.*}})">
func.func @a_row_of_a_swizzle_has_dynamic_strides(
    %a: !cute.composed_layout<"S<2,0,2> o 0 o (4,4):(4,1)">, %row: !cute.coord<"(?,_)">) {
  %r = cute.slice(%a, %row)
  %flat = cute.flatten(%r)
  return
}

// CHECK-LABEL: @equal_orders_stay_compact
// CHECK: -> !cute.layout<"(2,3,4):(4,8,1)">
func.func @equal_orders_stay_compact(%shape: !cute.shape<"(2,3,4)">,
                                     %order: !cute.int_tuple<"(1,1,0)">) {
  %r = cute.make_ordered_layout(%shape, %order)
  return
}
