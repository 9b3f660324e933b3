// Whether tensors share memory. Host code asks layout/overlap.h, through runtime/abi.h.
#include "layout/overlap.h"
#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"
#include "layout/modes.h"

// The leaves of a tensor's layout.
static Modes modes_of(Algebra *g, const Value *tensor) {
  const Value *pointer = cute_value_pointer(g, tensor);
  if (!g->error && pointer->swizzle.bits)
    cute_fail(g, "needs a tensor without a swizzle, but got %s", cute_type_text(g, tensor));
  return g->error ? (Modes){0} : cute_modes_of(g, tensor->layout);
}

// The array that runtime/abi.h calls a shape.
static MlirValue build_shape(Builder *b, const Value *tensor, Modes modes) {
  int count = 2 + 2 * modes.count;
  Int *words = CUTE_NEW(b->g->arena, Int, count);
  words[0] = cute_int(cute_elements[tensor->inner->element].bits);
  words[1] = cute_int(modes.count);
  for (int i = 0; i < modes.count; i++) {
    words[2 + i] = modes.items[i].extent;
    words[2 + modes.count + i] = modes.items[i].stride;
  }
  MlirType word = cute_int_type(b, 64);
  MlirValue array = cute_build_alloca(b, word, count, 8);
  for (int i = 0; i < count; i++) {
    MlirValue value = cute_build_leaf(b, words[i], 64);
    cute_build_store(b, cute_build_offset(b, array, word, cute_int(i)), value, 8);
  }
  return array;
}

static Int build_query(Builder *b, OpSpec query) {
  return (Int){1, 32, cute_build_result(cute_build_runtime_call(b, query), 0).ptr};
}

void cute_rule_overlaps(Call *call) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  const Value *x = call->operands[0], *y = call->operands[1];
  Modes x_modes = modes_of(g, x), y_modes = modes_of(g, y);
  Int answer = {1, 32, NULL};
  if (b && !g->error) {
    MlirValue x_address = cute_build_leaf(b, cute_pointer_address(call, x->inner), 64);
    MlirValue y_address = cute_build_leaf(b, cute_pointer_address(call, y->inner), 64);
    MlirValue x_shape = build_shape(b, x, x_modes);
    MlirValue y_shape = build_shape(b, y, y_modes);
    MlirValue in_place = cute_build_int(b, cute_option_flag(call, 2), cute_int_type(b, 32));
    answer = build_query(b, (OpSpec){"cute_host_overlaps",
                                     OPERANDS(x_address, x_shape, y_address, y_shape, in_place),
                                     RESULTS(cute_int_type(b, 32))});
  }
  cute_call_return(call, cute_value_of_truth(g, cute_int_compare(g, INT_NE, answer, cute_int(0))));
}

void cute_rule_repeating_mode(Call *call) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  const Value *x = call->operands[0];
  Modes modes = modes_of(g, x);
  int64_t *extents = CUTE_NEW(g->arena, int64_t, modes.count);
  int64_t *strides = CUTE_NEW(g->arena, int64_t, modes.count);
  bool is_static = true;
  for (int i = 0; i < modes.count; i++) {
    is_static &= !modes.items[i].extent.width && !modes.items[i].stride.width;
    extents[i] = modes.items[i].extent.value;
    strides[i] = modes.items[i].stride.value;
  }
  Int mode = {1, 32, NULL};
  if (is_static)
    mode =
        cute_int(cute_footprint_repeating_mode(&(Footprint){0, 8, modes.count, extents, strides}));
  else if (b)
    mode = build_query(b, (OpSpec){"cute_host_repeating_mode", OPERANDS(build_shape(b, x, modes)),
                                   RESULTS(cute_int_type(b, 32))});
  cute_call_return(call, cute_value_of_int(g, mode));
}
