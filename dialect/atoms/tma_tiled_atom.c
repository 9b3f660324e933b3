// The atom of cute.make_tiled_tma_atom, and the tensor of coordinates that goes with it.
#include "dialect/atoms/tma.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

static const Value *coordinate_tensor(Algebra *g, int rank, Layout layout) {
  const Tuple *zeros[TMA_MODES];
  for (int i = 0; i < rank; i++)
    zeros[i] = cute_tuple_leaf(g, cute_int(0));
  const Tuple *origin = cute_tuple_list(g, rank, zeros);
  return cute_tensor_make(g, cute_value_of_tuple(g, KIND_INT_TUPLE, origin), layout);
}

// TMA's coordinates have 32 bits, so extents need no more, nor what a kernel computes from them.
static const Tuple *narrowed(Algebra *g, const Tuple *shape) {
  const Tuple *leaves = cute_tuple_leaves(g, shape);
  const Tuple **extents = CUTE_NEW(g->arena, const Tuple *, leaves->count);
  for (int i = 0; i < leaves->count; i++) {
    Int extent = leaves->modes[i]->leaf;
    extents[i] =
        cute_tuple_leaf(g, cute_int_is_static(extent) ? extent : cute_int_dynamic(g, extent, 32));
  }
  return cute_tuple_unflatten(g, cute_tuple_list(g, leaves->count, extents), shape);
}

void cute_rule_make_tiled_tma_atom(Call *call) {
  Algebra *g = call->g;
  TiledMap t = cute_tma_tile(call, 0);
  Handle map = g->error ? NULL : cute_tma_encode_map(call, &t.plan);
  if (g->error)
    return;

  const Value *values =
      cute_value_of_layout(g, cute_layout_spelled(g, "(1,%" PRId64 "):(0,1)",
                                                  cute_layout_size(g, t.box).value * t.blocks));
  Field fields[] = {{"name", cute_value_of_string(g, "tiled_tma")},
                    {"element", cute_value_of_type(g, t.plan.pointer->element)},
                    {"moves", cute_value_of_type(g, t.plan.element)},
                    {"bytes", cute_value_of_int(g, cute_int(t.bytes))},
                    {"blocks", cute_value_of_int(g, cute_int(t.blocks))},
                    {"box", cute_value_of_layout(g, t.box)},
                    {"src", values},
                    {"dst", values},
                    {"swizzle", cute_value(g, (Value){.kind = KIND_SWIZZLE, .swizzle = t.swizzle})},
                    {"line", cute_value_of_int(g, t.plan.dimensions[0].extent)},
                    {"map", cute_value(g, (Value){.kind = KIND_TENSOR_MAP, .handle = map})},
                    {"steps", cute_value_of_tuple(g, KIND_STRIDE, t.steps)}};
  int count = (int)(sizeof fields / sizeof *fields) - t.is_folded;
  const Value *atom = cute_record_make(g, KIND_COPY_ATOM, count, fields);
  cute_call_return(call, cute_tma_with_floor(call, atom, t.plan.is_empty));
  Layout coordinates = {narrowed(g, call->operands[0]->layout.shape), t.steps};
  cute_call_return(call, coordinate_tensor(g, t.plan.rank, coordinates));
}

void cute_require_tiled_tma(Algebra *g, const Value *atom) {
  if (!cute_value_field(atom, "box"))
    cute_fail(g, "needs an atom from cute.make_tiled_tma_atom");
}
