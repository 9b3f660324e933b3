// The table of MMA families, and the atoms that are made from it.
#include "dialect/atoms/mma.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"

#include <inttypes.h>
#include <string.h>

static const MmaFamily *const families[] = {&cute_mma_fma, &cute_mma_sync, &cute_mma_wgmma,
                                            &cute_mma_wgmma_rs};
enum { FAMILY_COUNT = sizeof families / sizeof(MmaFamily *) };

const MmaOperandRow cute_mma_operands[] = {[MMA_A] = {"a", {MMA_M, MMA_K}},
                                           [MMA_B] = {"b", {MMA_N, MMA_K}},
                                           [MMA_C] = {"c", {MMA_M, MMA_N}}};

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
  if (!call->g->error)
    wanted.family->choose(call, &wanted);
  Mma harmless = {&cute_mma_fma, {ELEMENT_F32, ELEMENT_F32, ELEMENT_F32}, {1, 1, 1}};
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
  Mma mma = {0};
  mma.types[MMA_A] = cute_record_field(g, record, "a_type", KIND_TYPE)->element;
  mma.types[MMA_B] = cute_record_field(g, record, "b_type", KIND_TYPE)->element;
  mma.types[MMA_C] = cute_record_field(g, record, "c_type", KIND_TYPE)->element;
  read_shape(g, cute_record_field(g, record, "tile", KIND_SHAPE)->tuple, &mma);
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
  mma = choose(call, name, mma);
  const Value *layouts[MMA_OPERAND_COUNT];
  for (MmaOperand operand = 0; operand < MMA_OPERAND_COUNT; operand++)
    layouts[operand] = cute_value_of_layout(g, mma.family->layout(g, mma, operand));
  cute_call_return(call, RECORD(g, KIND_MMA_ATOM, {"name", cute_value_of_string(g, name)},
                                {"a_type", cute_value_of_type(g, mma.types[MMA_A])},
                                {"b_type", cute_value_of_type(g, mma.types[MMA_B])},
                                {"c_type", cute_value_of_type(g, mma.types[MMA_C])},
                                {"n", cute_value_of_int(g, cute_int(mma.shape[MMA_N]))},
                                {"threads", cute_value_of_int(g, cute_int(mma.family->threads))},
                                {"tile", cute_mma_shape(g, mma.shape)}, {"a", layouts[MMA_A]},
                                {"b", layouts[MMA_B]}, {"c", layouts[MMA_C]}));
}
