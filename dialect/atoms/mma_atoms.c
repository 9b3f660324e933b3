// The table of MMA families, and the atoms that are made from it.
#include "dialect/atoms/mma.h"
#include "dialect/atoms/tmem.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"

#include <inttypes.h>
#include <string.h>

static const MmaFamily *const families[] = {&cute_mma_fma,     &cute_mma_sync,
                                            &cute_mma_wgmma,   &cute_mma_wgmma_rs,
                                            &cute_mma_tcgen05, &cute_mma_tcgen05_ts};
enum { FAMILY_COUNT = sizeof families / sizeof(MmaFamily *) };

const MmaOperandRow cute_mma_operands[] = {[MMA_A] = {"a", {MMA_M, MMA_K}},
                                           [MMA_B] = {"b", {MMA_N, MMA_K}},
                                           [MMA_C] = {"c", {MMA_M, MMA_N}},
                                           [MMA_SCALE_A] = {"scale_a", {MMA_M, MMA_K}},
                                           [MMA_SCALE_B] = {"scale_b", {MMA_N, MMA_K}}};

static const MmaFamily *find_family(Algebra *g, const char *name) {
  for (int i = 0; i < FAMILY_COUNT; i++)
    if (strcmp(families[i]->name, name) == 0)
      return families[i];
  const char *names = families[0]->name;
  for (int i = 1; i < FAMILY_COUNT; i++)
    names = cute_arena_format(g->arena, "%s%s%s", names, i < FAMILY_COUNT - 1 ? ", " : " and ",
                              families[i]->name);
  cute_fail(g, "there is no MMA atom '%s'; there are %s", name, names);
  return NULL;
}

static Mma choose(Call *call, const char *name, Mma wanted) {
  wanted.family = find_family(call->g, name);
  if (!call->g->error && wanted.scale_block && !wanted.family->has_scales)
    cute_fail(call->g, "%s takes no scales; mma_sync and tcgen05 do", name);
  if (!call->g->error && wanted.blocks > 1 && !cute_mma_is_tcgen05(wanted))
    cute_fail(call->g, "%s is for one block; tcgen05 takes a pair", name);
  if (!call->g->error)
    wanted.family->choose(call, &wanted);
  Mma harmless = {
      &cute_mma_fma, {ELEMENT_F32, ELEMENT_F32, ELEMENT_F32}, .shape = {1, 1, 1}, .blocks = 1};
  return call->g->error ? harmless : wanted;
}

static int extent_of(Algebra *g, int64_t extent, MmaMode mode) {
  if (extent < 1 || extent > INT32_MAX)
    cute_fail(g, "%c must be positive and fit in 32 bits, but is %" PRId64,
              cute_mma_mode_name(mode), extent);
  return g->error ? 1 : (int)extent;
}

static void read_shape(Algebra *g, const Tuple *shape, Mma *mma) {
  if (cute_tuple_rank(shape) != MMA_MODE_COUNT || shape->depth != 1 || !cute_tuple_is_static(shape))
    cute_fail(g, "an atom's shape is a static (M, N, K), but got %s", cute_tuple_text(g, shape));
  for (MmaMode mode = 0; mode < MMA_MODE_COUNT && !g->error; mode++)
    mma->shape[mode] = extent_of(g, shape->modes[mode]->leaf.value, mode);
}

Mma cute_mma_of(Call *call, const Value *record) {
  Algebra *g = call->g;
  if (record->kind == KIND_TILED_MMA)
    record = cute_record_field(g, record, "atom", KIND_MMA_ATOM);
  const char *name = cute_record_field(g, record, "name", KIND_STRING)->text;
  Mma mma = {.blocks = cute_tmem_blocks(g, cute_value_field(record, "blocks"))};
  mma.types[MMA_A] = cute_record_field(g, record, "a_type", KIND_TYPE)->element;
  mma.types[MMA_B] = cute_record_field(g, record, "b_type", KIND_TYPE)->element;
  mma.types[MMA_C] = cute_record_field(g, record, "c_type", KIND_TYPE)->element;
  read_shape(g, cute_record_field(g, record, "tile", KIND_SHAPE)->tuple, &mma);
  if (cute_value_field(record, "scale_block")) {
    mma.scale_type = cute_record_field(g, record, "scale_type", KIND_TYPE)->element;
    mma.scale_block = (int)cute_record_int(g, record, "scale_block");
  }
  return choose(call, name, mma);
}

bool cute_mma_is_fragment(Mma mma, MmaOperand operand) {
  Space space = mma.family->spaces[operand];
  return space == SPACE_RMEM || space == SPACE_GENERIC;
}

const Value *cute_mma_shape(Algebra *g, const int *extents) {
  const Tuple *modes[MMA_MODE_COUNT];
  for (int i = 0; i < MMA_MODE_COUNT; i++)
    modes[i] = cute_tuple_leaf(g, cute_int(extents[i]));
  return cute_value_of_tuple(g, KIND_SHAPE, cute_tuple_list(g, MMA_MODE_COUNT, modes));
}

const Value *cute_mma_with_layouts(Algebra *g, Mma mma, const Value *record,
                                   const Layout *layouts) {
  for (MmaOperand operand = 0; operand < cute_mma_operand_count(mma); operand++)
    record = cute_record_with(g, record, cute_mma_operands[operand].name,
                              cute_value_of_layout(g, layouts[operand]));
  return record;
}

static void read_scales(Algebra *g, const Value *type, const Value *block, Mma *mma) {
  if (block && !type)
    cute_fail(g, "a 'scale_block' needs a 'scale_type'");
  if (!type)
    return;
  mma->scale_type = type->element;
  mma->scale_block = type->element == ELEMENT_F8E4M3 ? 16 : 32;
  if (block)
    mma->scale_block = extent_of(g, cute_value_static_int(g, block, "the scale's block"), MMA_K);
}

void cute_rule_make_mma_atom(Call *call) {
  Algebra *g = call->g;
  const char *name = call->operands[0]->text;
  Element a = call->operands[1]->element;
  const Value *accumulator = cute_call_optional(call, 2);
  const Value *n = cute_call_optional(call, 3);
  const Value *b = cute_call_optional(call, 4);
  const Value *shape = cute_call_optional(call, 5);
  Mma mma = {.types = {a, b ? b->element : a, accumulator ? accumulator->element : ELEMENT_COUNT}};
  if (n && shape)
    cute_fail(g, "takes 'n' or 'shape', but got both");
  if (n)
    mma.shape[MMA_N] = extent_of(g, cute_value_static_int(g, n, "N"), MMA_N);
  if (shape)
    read_shape(g, shape->tuple, &mma);
  mma.blocks = cute_tmem_blocks(g, cute_call_optional(call, 8));
  read_scales(g, cute_call_optional(call, 6), cute_call_optional(call, 7), &mma);
  mma = choose(call, name, mma);
  Layout layouts[MMA_SCALED_OPERAND_COUNT];
  for (MmaOperand operand = 0; operand < cute_mma_operand_count(mma); operand++)
    layouts[operand] = mma.family->layout(g, mma, operand);
  const Value *atom = RECORD(g, KIND_MMA_ATOM, {"name", cute_value_of_string(g, name)},
                             {"a_type", cute_value_of_type(g, mma.types[MMA_A])},
                             {"b_type", cute_value_of_type(g, mma.types[MMA_B])},
                             {"c_type", cute_value_of_type(g, mma.types[MMA_C])},
                             {"n", cute_value_of_int(g, cute_int(mma.shape[MMA_N]))},
                             {"threads", cute_value_of_int(g, cute_int(cute_mma_threads(mma)))},
                             {"tile", cute_mma_shape(g, mma.shape)});
  if (cute_mma_is_tcgen05(mma))
    atom = cute_record_with(g, atom, "blocks", cute_value_of_int(g, cute_int(mma.blocks)));
  if (mma.scale_block) {
    atom = cute_record_with(g, atom, "scale_type", cute_value_of_type(g, mma.scale_type));
    atom =
        cute_record_with(g, atom, "scale_block", cute_value_of_int(g, cute_int(mma.scale_block)));
  }
  cute_call_return(call, cute_mma_with_layouts(g, mma, atom, layouts));
}
