// Where tcgen05's MMA keeps its sums, its A and its scales in tensor memory.
#include "dialect/atoms/tmem.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"
#include "layout/modes.h"

#include <inttypes.h>

int cute_tmem_rows(Mma mma, MmaOperand operand) {
  return operand == MMA_SCALE_B ? mma.shape[MMA_N] : mma.shape[MMA_M] / mma.blocks;
}

// Every warp's lanes have a copy of the scales: 32 rows to a column, and up to four blocks along K
// in its bytes. But where a pair divides N between the halves of its lanes, each half has its own.
static Layout scales_atom(Algebra *g, Mma mma, MmaOperand operand, int rows) {
  Layout along_k = cute_layout_spelled(g, "(%d,%d):(0,128)", mma.scale_block,
                                       mma.shape[MMA_K] / mma.scale_block);
  bool is_halved = operand == MMA_SCALE_B && cute_tmem_rows(mma, MMA_C) == 64;
  return cute_layout_pair(g,
                          is_halved
                              ? cute_layout_spelled(g, "((32,%d),2,2):((1,512),64,32)", rows / 64)
                              : cute_layout_spelled(g, "((32,%d),4):((1,512),32)", rows / 32),
                          along_k);
}

// From (row, column) to lane + 128 * place in the lane. With 64 rows, one block uses 16 lanes of
// each warp. A pair instead gives half of the sums, or a copy of A, to the upper 64 lanes.
static Layout atom_of(Algebra *g, Mma mma, MmaOperand operand, int rows) {
  int columns = mma.shape[cute_mma_operands[operand].modes[1]];
  if (operand >= MMA_SCALE_A)
    return scales_atom(g, mma, operand, rows);
  if (rows == 64 && mma.blocks == 1)
    return cute_layout_spelled(g, "((16,4),%d):((1,32),128)", columns);
  if (rows == 64 && operand == MMA_C)
    return cute_layout_spelled(g, "(64,(%d,2)):(1,(128,64))", columns / 2);
  return cute_layout_spelled(g, "(128,%d):(1,128)", columns);
}

Layout cute_tmem_layout(Algebra *g, Mma mma, MmaOperand operand, int rows, const Tuple *tiles) {
  Element element = operand >= MMA_SCALE_A ? mma.scale_type : mma.types[operand];
  Layout atom = atom_of(g, mma, operand, rows);
  // Atoms of 16 lanes to a warp fill the other 16 first. A and its sums must be in the same ones.
  Modes order = cute_modes_of(g, cute_layout_compact(g, tiles));
  bool skips = rows == 64 && mma.blocks == 1 && mma.family->spaces[MMA_A] == SPACE_TMEM;
  for (int i = 0; i < order.count && skips; i++)
    order.items[i].stride = cute_int_mul(g, order.items[i].stride, cute_int(2));
  const Tuple *strides = cute_tuple_leaves(g, cute_modes_layout(g, order).stride);
  Layout grid = {tiles, cute_tuple_unflatten(g, strides, tiles)};
  Layout places = cute_layout_product(g, atom, cute_tile_of_layout(grid), GROUP_TILED);
  // A sum has a column to itself, however narrow it is.
  Layout addresses = cute_layout_spelled(g, "(128,16384):(%d,%d)", cute_tmem_lane_stride(element),
                                         operand == MMA_C ? cute_tmem_per_column(element) : 1);
  Layout layout = cute_layout_composition(g, addresses, cute_tile_of_layout(places));
  cute_tmem_columns(g, layout, element);
  return layout;
}

int64_t cute_tmem_columns(Algebra *g, Layout layout, Element element) {
  if (cute_elements[element].bits > 32 || !cute_layout_is_static(layout) ||
      layout.stride->has_basis)
    cute_fail(g,
              "tensor memory takes a static layout of up to 32 bits to an element, but got %s "
              "of %s",
              cute_layout_text(g, layout), cute_elements[element].name);
  int64_t last = cute_layout_cosize(g, layout).value - 1;
  if (g->error)
    return 1;
  int64_t lanes = last / cute_tmem_lane_stride(element) + 1;
  int64_t columns = last % cute_tmem_lane_stride(element) / cute_tmem_per_column(element) + 1;
  if (lanes > TMEM_LANES || columns > TMEM_COLUMNS)
    cute_fail(g,
              "tensor memory has %d lanes of %d columns, but %s of %s needs %" PRId64 " of %" PRId64
              "; take a narrower tile, or fewer stages",
              TMEM_LANES, TMEM_COLUMNS, cute_layout_text(g, layout), cute_elements[element].name,
              lanes, columns);
  return columns;
}

void cute_rule_tmem_columns(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0], *type = cute_call_optional(call, 1);
  Element element = type ? type->element : ELEMENT_F32;
  if (!type && input->kind == KIND_TENSOR)
    element = cute_value_pointer(g, input)->element;
  cute_call_return(call,
                   cute_value_of_int(g, cute_int(cute_tmem_columns(g, input->layout, element))));
}

// The modes after the first of a partition of a tile, which has whole atoms.
static const Tuple *count_atoms(Algebra *g, Mma mma, MmaOperand operand, const Tuple *tile) {
  const Tuple **counts = CUTE_NEW(g->arena, const Tuple *, tile->count);
  for (int i = 0; i < tile->count; i++) {
    counts[i] = tile->modes[i];
    if (i >= 2)
      continue;
    Int extent = cute_tuple_product(g, tile->modes[i]);
    Int atom = cute_int(mma.shape[cute_mma_operands[operand].modes[i]]);
    cute_require(g, cute_int_is_multiple(g, extent, atom),
                 "mode {} has extent {}, which is no multiple of the MMA's {}", cute_int(i), extent,
                 atom);
    counts[i] = cute_tuple_leaf(g, cute_int_div(g, extent, atom));
  }
  return cute_tuple_list(g, tile->count, counts);
}

void cute_rule_make_tmem_layout(Call *call) {
  static const char *const names[] = {"a", "b", "c", "scale_a", "scale_b", NULL};
  Algebra *g = call->g;
  Mma mma = cute_mma_of(call, call->operands[0]);
  MmaOperand operand = (MmaOperand)cute_option_choice(call, 1, names, MMA_C);
  const Tuple *shape = call->operands[2]->tuple;
  bool is_scale = operand >= MMA_SCALE_A;
  if (operand >= cute_mma_operand_count(mma) ||
      mma.family->spaces[is_scale ? MMA_C : operand] != SPACE_TMEM)
    cute_fail(g, "this %s keeps no '%s' in tensor memory", mma.family->name, names[operand]);
  if (cute_tuple_rank(shape) < 2 || !cute_tuple_is_static(shape))
    cute_fail(g, "needs the static shape of a tile or of its partition, but got %s",
              cute_tuple_text(g, shape));
  if (g->error)
    return;
  // Scales come in chunks of 128 rows.
  int rows = cute_tmem_rows(mma, operand);
  rows = is_scale ? (rows + 127) / 128 * 128 : rows;
  const Tuple *tiles = shape->modes[0]->kind == TUPLE_LIST
                           ? cute_tuple_list(g, shape->count - 1, shape->modes + 1)
                           : count_atoms(g, mma, operand, shape);
  int64_t values = (int64_t)rows * mma.shape[cute_mma_operands[operand].modes[1]];
  if (shape->modes[0]->kind == TUPLE_LIST &&
      !cute_int_is(cute_tuple_product(g, shape->modes[0]), values))
    cute_fail(g, "a partition of '%s' starts with %" PRId64 " values in %d rows, but got %s",
              names[operand], values, rows, cute_tuple_text(g, shape));
  if (!g->error)
    cute_call_return(call, cute_value_of_layout(g, cute_tmem_layout(g, mma, operand, rows, tiles)));
}
