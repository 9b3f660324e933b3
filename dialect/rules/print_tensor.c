// cute.print_tensor: nested brackets, with a run-time loop for each mode.
#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/print.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

typedef struct Listing {
  Call *call;
  Printout out;
  const Value *tensor;
  int rank;
  const Tuple **coord; // of the element that is next
} Listing;

static void put_mode(Listing *l, int mode);

static void put_item(Listing *l, int mode, Int index) {
  l->coord[mode] = cute_tuple_leaf(l->call->g, index);
  put_mode(l, mode + 1);
}

// Rows start a line, and matrices a paragraph.
static void put_separator(Listing *l, int mode) {
  int inner_modes = l->rank - 1 - mode;
  const char *text = ", ";
  if (inner_modes)
    text =
        cute_arena_format(l->call->g->arena, ",\n%s%*s", inner_modes > 1 ? "\n" : "", mode + 1, "");
  cute_printout_text(l->call, &l->out, text);
}

static void put_items_in_loop(Listing *l, int mode, Int extent) {
  Builder *b = l->call->ir;
  cute_printout_emit(l->call, &l->out);
  int width = cute_int_width(extent);
  MlirType type = cute_int_type(b, width);
  MlirValue zero = cute_build_int(b, 0, type);
  MlirValue one = cute_build_int(b, 1, type);
  MlirValue end = cute_build_leaf(b, extent, width);
  MlirOperation loop =
      cute_build_op(b, (OpSpec){"scf.for", OPERANDS(zero, end, one), .region_count = 1});
  if (b->g->error)
    return;
  MlirBlock body = cute_build_block(b, loop, 0, 1, &type);
  Position after = cute_build_move_to_end(b, body);
  Int index = {1, width, mlirBlockGetArgument(body, 0).ptr};

  Int follows = cute_int_compare(b->g, INT_NE, index, cute_int(0));
  Branch branch = cute_build_if(b, cute_build_leaf(b, follows, 1), (MlirType){0});
  put_separator(l, mode);
  cute_printout_emit(l->call, &l->out);
  cute_build_end(b, branch, (MlirValue){0});

  put_item(l, mode, index);
  cute_printout_emit(l->call, &l->out);
  cute_build_op(b, (OpSpec){.name = "scf.yield"});
  b->position = after;
}

static void put_mode(Listing *l, int mode) {
  Algebra *g = l->call->g;
  const Tuple *shape = l->tensor->layout.shape;
  if (mode == l->rank) {
    const Tuple *coord =
        shape->kind == TUPLE_LIST ? cute_tuple_list(g, l->rank, l->coord) : l->coord[0];
    cute_printout_value(l->call, &l->out, cute_tensor_load(l->call, l->tensor, coord));
    return;
  }
  Int extent = cute_tuple_product(g, cute_tuple_mode(g, shape, mode));
  // A run-time index would move a fragment out of its registers.
  bool unrolled = cute_int_is(extent, 1) ||
                  (cute_tensor_is_fragment(l->tensor) && cute_tuple_is_static(shape) &&
                   cute_tuple_product(g, shape).value <= LIMIT_UNROLLED);
  cute_printout_text(l->call, &l->out, "[");
  if (!unrolled)
    put_items_in_loop(l, mode, extent);
  for (int i = 0; unrolled && i < extent.value && !g->error; i++) {
    if (i)
      put_separator(l, mode);
    put_item(l, mode, cute_int(i));
  }
  cute_printout_text(l->call, &l->out, "]");
}

void cute_rule_print_tensor(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0];
  if (!call->ir)
    return;
  Listing l = {.call = call, .tensor = tensor, .rank = cute_layout_rank(tensor->layout)};
  l.coord = CUTE_NEW(g->arena, const Tuple *, l.rank);
  // No space and no address, which differ between the simulator and a GPU.
  bool has_memory = cute_tensor_has_memory(tensor);
  cute_printout_text(call, &l.out,
                     has_memory ? cute_elements[tensor->inner->element].name : "coord");
  cute_printout_text(call, &l.out, " ");
  cute_printout_value(call, &l.out, cute_value_of_layout(g, tensor->layout));
  cute_printout_text(call, &l.out, "\n");
  put_mode(&l, 0);
  cute_printout_text(call, &l.out, "\n");
  cute_printout_emit(call, &l.out);
}
