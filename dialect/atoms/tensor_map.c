// Tensor maps: encoding one in host code, and copying and changing one in a kernel.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"
#include "dialect/target.h"

#include <inttypes.h>
#include <string.h>

enum { MAP_BYTES = 128, MAP_ALIGNMENT = 64 };

void cute_tma_plan_rounding(Algebra *g, TensorMapPlan *plan, const Value *tf32) {
  plan->rounds = tf32 && tf32->truth;
  if (plan->rounds && plan->element != ELEMENT_F32)
    cute_fail(g, "TMA rounds only f32 to tf32, not %s", cute_elements[plan->element].name);
}

Int cute_tma_is_empty(Algebra *g, const Value *tensor) {
  const Tuple *extents = cute_tuple_leaves(g, tensor->layout.shape);
  Int empty = cute_int(false);
  for (int i = 0; i < extents->count; i++)
    empty =
        cute_bool_or(g, empty, cute_int_compare(g, INT_EQ, extents->modes[i]->leaf, cute_int(0)));
  return empty;
}

Int cute_tma_recount(Algebra *g, Int count, Element from, Element to) {
  int from_bits = cute_elements[from].bits, to_bits = cute_elements[to].bits;
  if (from_bits >= to_bits)
    return cute_int_mul(g, count, cute_int(from_bits / to_bits));
  Int ratio = cute_int(to_bits / from_bits);
  cute_require(g, cute_int_is_multiple(g, count, ratio),
               "TMA moves {} elements as one, so it cannot count {} of them", ratio, count);
  return cute_int_div(g, count, ratio);
}

// A dimension as the hardware counts it: in the map's elements, and with its stride in bytes.
static MapDimension checked_dimension(Algebra *g, const TensorMapPlan *plan, int index) {
  MapDimension dimension = plan->dimensions[index];
  Int mode = cute_int(dimension.mode), stride = dimension.stride;
  Element element = plan->pointer->element;
  Int unused =
      cute_bool_or(g, cute_int_compare(g, INT_EQ, dimension.extent, cute_int(1)), plan->is_empty);
  if (index == 0) {
    dimension.extent = cute_tma_recount(g, dimension.extent, element, plan->element);
    dimension.box = cute_tma_recount(g, cute_int(dimension.box), element, plan->element).value;
  }
  cute_require(g, cute_int_compare(g, INT_LE, dimension.extent, cute_int(INT32_MAX)),
               "TMA's coordinates have 32 bits, but mode {} has extent {}", mode, dimension.extent);
  if (index == 0) {
    cute_require(g, cute_bool_or(g, unused, cute_int_compare(g, INT_EQ, stride, cute_int(1))),
                 "the tile is contiguous along mode {} in shared memory, so TMA needs stride 1 "
                 "there in the tensor too, but it has {}",
                 mode, stride);
    return dimension;
  }
  int bits = cute_elements[element].bits;
  Int bytes = dimension.stride = bits < 8 ? cute_int_div(g, stride, cute_int(8 / bits))
                                          : cute_int_mul(g, stride, cute_int(bits / 8));
  Int legal = cute_int_is_multiple(g, stride, cute_int(8 * TMA_UNIT / bits));
  legal = cute_bool_and(g, legal, cute_int_compare(g, INT_LE, cute_int(0), bytes));
  legal = cute_bool_and(g, legal, cute_int_compare(g, INT_LT, bytes, cute_int(INT64_C(1) << 40)));
  cute_require(g, cute_bool_or(g, unused, legal),
               "TMA needs strides that are multiples of 16 bytes, from 0 to 2^40, but that of "
               "mode {} is {} bytes",
               mode, bytes);
  return dimension;
}

static Int checked_address(Call *call, const TensorMapPlan *plan) {
  Algebra *g = call->g;
  if (plan->pointer->space > SPACE_GMEM || plan->pointer->swizzle.bits)
    cute_fail(g, "TMA needs a tensor in gmem, but its pointer is %s",
              cute_type_text(g, plan->pointer));
  Int address = cute_pointer_address(call, plan->pointer);
  Int aligned = cute_int_is_multiple(g, address, cute_int(TMA_UNIT));
  cute_require(g, cute_bool_or(g, aligned, plan->is_empty),
               "TMA needs a tensor that starts on 16 bytes, but its address is {}", address);
  return address;
}

// ---- In host code

// CUtensorMapDataType. Only a reduction cares for more than the width.
static int64_t driver_type(const TensorMapPlan *plan) {
  enum { TF32 = 11 };
  static const int types[ELEMENT_COUNT] = {[ELEMENT_I16] = 1, [ELEMENT_U16] = 1, [ELEMENT_U32] = 2,
                                           [ELEMENT_I32] = 3, [ELEMENT_U64] = 4, [ELEMENT_I64] = 5,
                                           [ELEMENT_F16] = 6, [ELEMENT_F32] = 7, [ELEMENT_F64] = 8,
                                           [ELEMENT_BF16] = 9};
  return plan->rounds ? TF32 : types[plan->element];
}

// The words of a TensorMapSpec of runtime/abi.h.
enum {
  ADDRESS,
  TYPE,
  RANK,
  SWIZZLE,
  PROMOTION,
  EXTENTS,
  STRIDES = EXTENTS + TMA_MODES,
  BOX = STRIDES + TMA_MODES,
  WORDS = BOX + TMA_MODES
};

static int checked_swizzle(Call *call, const TensorMapPlan *plan) {
  if (plan->swizzle_mode == SWIZZLE_WIDE_PIECES)
    cute_require_target(call, BLACKWELL_TARGETS, "TMA with the swizzle S<2,5,2>");
  return plan->swizzle_mode;
}

Handle cute_tma_encode_map(Call *call, const TensorMapPlan *plan) {
  enum { PROMOTE_128_BYTES = 2, PROMOTE_256_BYTES };
  Builder *b = call->ir;
  Int words[WORDS] = {[TYPE] = cute_int(driver_type(plan)),
                      [RANK] = cute_int(plan->rank),
                      [SWIZZLE] = cute_int(checked_swizzle(call, plan)),
                      [PROMOTION] =
                          cute_int(plan->fetches_pairs ? PROMOTE_256_BYTES : PROMOTE_128_BYTES)};
  checked_address(call, plan);
  for (int i = 0; i < plan->rank && !call->g->error; i++) {
    MapDimension dimension = checked_dimension(call->g, plan, i);
    words[EXTENTS + i] = dimension.extent;
    words[STRIDES + i] = dimension.stride;
    words[BOX + i] = cute_int(dimension.box);
  }
  if (!b)
    return NULL;
  MlirType word = cute_int_type(b, 64);
  MlirValue spec = cute_build_alloca(b, word, WORDS, 8);
  MlirValue map = cute_build_alloca(b, cute_int_type(b, 8), MAP_BYTES, MAP_ALIGNMENT);
  for (int i = 0; i < WORDS; i++) {
    MlirValue value =
        i == ADDRESS ? cute_ssa(plan->pointer->handle) : cute_build_leaf(b, words[i], 64);
    cute_build_store(b, cute_build_offset(b, spec, word, cute_int(i)), value, 8);
  }
  // cute-to-nvvm fills in the location.
  MlirValue location = cute_build_undef(b, cute_pointer_type(b, SPACE_GENERIC));
  cute_build_runtime_call(b,
                          (OpSpec){"cute_host_encode_tensor_map", OPERANDS(location, spec, map)});
  return map.ptr;
}

const Value *cute_tma_with_floor(Call *call, const Value *atom, Int is_empty) {
  enum { BEYOND = 16 };
  Algebra *g = call->g;
  if (g->error || cute_int_is_static(is_empty) ||
      (call->written && call->written->kind == KIND_COPY_ATOM &&
       !cute_value_field(call->written, "floor")))
    return atom;
  Int floor = cute_int_select(g, is_empty, cute_int(BEYOND), cute_int(INT32_MIN));
  Field *fields = CUTE_NEW(g->arena, Field, atom->field_count + 1);
  memcpy(fields, atom->fields, (size_t)atom->field_count * sizeof *fields);
  fields[atom->field_count] = (Field){"floor", cute_value_of_int(g, floor)};
  return cute_record_make(g, KIND_COPY_ATOM, atom->field_count + 1, fields);
}

// ---- In a kernel

typedef enum MapPlace { IN_GMEM = 1, IN_SMEM = 2 } MapPlace;

static MlirValue map_at(Call *call, const Value *pointer, int places) {
  Algebra *g = call->g;
  int place = pointer->space == SPACE_SMEM ? IN_SMEM : pointer->space <= SPACE_GMEM ? IN_GMEM : 0;
  if (!(place & places) || pointer->swizzle.bits)
    cute_fail(g, "needs a tensor map in %s, but got %s",
              (const char *[]){"gmem", "smem", "gmem or smem"}[places - 1],
              cute_type_text(g, pointer));
  Int address = cute_pointer_address(call, pointer);
  cute_require(g, cute_int_is_multiple(g, address, cute_int(MAP_ALIGNMENT)),
               "a tensor map must start on 64 bytes, but its address is {}", address);
  return cute_ssa(pointer->handle);
}

MlirValue cute_tma_map_address(Call *call, const Value *atom, const Value *pointer) {
  if (pointer)
    return map_at(call, pointer, IN_GMEM);
  if (!cute_value_field(atom, "map"))
    cute_fail(call->g, "needs an atom from cute.make_tma_atom or cute.make_tiled_tma_atom");
  return cute_ssa(cute_record_field(call->g, atom, "map", KIND_TENSOR_MAP)->handle);
}

void cute_rule_tensor_map_copy(Call *call) {
  Builder *b = call->ir;
  MlirValue from = cute_tma_map_address(call, call->operands[0], NULL);
  MlirValue to = map_at(call, call->operands[1], IN_GMEM | IN_SMEM);
  for (int i = 0; b && i < MAP_BYTES / TMA_UNIT; i++) {
    MlirType piece = cute_vector_type(cute_int_type(b, 64), 2);
    MlirValue words =
        cute_build_load(b, cute_build_offset(b, from, piece, cute_int(i)), piece, TMA_UNIT);
    cute_build_store(b, cute_build_offset(b, to, piece, cute_int(i)), words, TMA_UNIT);
  }
}

// `ordinal` is negative for a field that has none.
static void replace(Call *call, const Value *map, const char *field, int ordinal, Int value,
                    int width) {
  Arena *arena = call->g->arena;
  const InstructionRow *row = cute_instruction_find(call, "tensormap.replace");
  if (call->target && !call->target->suffix)
    cute_fail(call->g, "changing a tensor map needs a target such as sm_90a, but the target is %s",
              call->target->name);
  if (!call->ir)
    return;
  bool is_static = cute_int_is_static(value);
  MlirValue operands[] = {cute_ssa(map->handle), cute_build_leaf(call->ir, value, width)};
  cute_build_instruction(
      call->ir, row,
      (Ptx){.pieces = {field, map->space == SPACE_SMEM ? "shared::cta" : "global",
                       width == 64 ? "64" : "32",
                       ordinal < 0 ? "" : cute_arena_format(arena, "%d, ", ordinal),
                       is_static ? cute_arena_format(arena, "%" PRId64, value.value) : "$1"},
            .operands = operands,
            .operand_count = is_static ? 1 : 2});
}

// The address, the extents and the strides; for a map that `is_new`, the box too.
static void replace_tensor(Call *call, const Value *map, const TensorMapPlan *plan, bool is_new) {
  Algebra *g = call->g;
  replace(call, map, "global_address", -1, checked_address(call, plan), 64);
  for (int i = 0; i < plan->rank && !g->error; i++) {
    MapDimension dimension = checked_dimension(g, plan, i);
    replace(call, map, "global_dim", i, dimension.extent, 32);
    // That of an extent of 1 may be anything, and must still be legal.
    Int unused = cute_int_compare(g, INT_EQ, dimension.extent, cute_int(1));
    if (i > 0)
      replace(call, map, "global_stride", i - 1,
              cute_int_select(g, unused, cute_int(TMA_UNIT), dimension.stride), 64);
    if (is_new) {
      replace(call, map, "box_dim", i, cute_int(dimension.box), 32);
      replace(call, map, "element_stride", i, cute_int(1), 32);
    }
  }
}

void cute_rule_tensor_map_make(Call *call) {
  enum { F64 = 8, BF16 = 9 }; // before these, PTX has a type that the driver numbers after them
  Builder *b = call->ir;
  const Value *map = call->operands[0];
  MlirValue address = map_at(call, map, IN_GMEM | IN_SMEM);
  TensorMapPlan plan = cute_tma_tile(call, 1).plan;
  if (call->g->error)
    return;
  for (int i = 0; b && i < MAP_BYTES / 8; i++) {
    MlirType word = cute_int_type(b, 64);
    MlirValue zero = cute_build_int(b, 0, word);
    cute_build_store(b, cute_build_offset(b, address, word, cute_int(i)), zero, 8);
  }
  int64_t type = driver_type(&plan);
  replace(call, map, "rank", -1, cute_int(plan.rank - 1), 32);
  replace_tensor(call, map, &plan, true);
  replace(call, map, "elemtype", -1, cute_int(type + (type == F64 || type == BF16)), 32);
  replace(call, map, "interleave_layout", -1, cute_int(0), 32);
  bool is_wide = checked_swizzle(call, &plan) == SWIZZLE_WIDE_PIECES;
  replace(call, map, "swizzle_mode", -1, cute_int(plan.swizzle_mode - is_wide), 32);
  if (is_wide)
    replace(call, map, "swizzle_atomicity", -1, cute_int(1), 32);
  replace(call, map, "fill_mode", -1, cute_int(0), 32);
}

void cute_rule_tensor_map_update(Call *call) {
  Algebra *g = call->g;
  const Value *atom = call->operands[0], *tensor = call->operands[1], *map = call->operands[2];
  cute_require_tiled_tma(g, atom);
  if (!g->error && !cute_value_field(atom, "steps"))
    cute_fail(g, "cannot change the map of a tensor that has more than %d modes", TMA_MODES);
  const Tuple *steps = cute_record_field(g, atom, "steps", KIND_STRIDE)->tuple;
  Element element = cute_record_field(g, atom, "element", KIND_TYPE)->element;
  if (cute_elements[cute_value_pointer(g, tensor)->element].bits != cute_elements[element].bits ||
      !cute_tuple_congruent(steps, tensor->layout.shape))
    cute_fail(g, "the atom was made for %s with modes nested like %s, but the tensor is %s",
              cute_elements[element].name, cute_tuple_text(g, steps), cute_type_text(g, tensor));
  map_at(call, map, IN_GMEM | IN_SMEM);
  if (g->error)
    return;
  TensorMapPlan plan = cute_tma_plan(call, tensor, steps);
  plan.element = cute_record_field(g, atom, "moves", KIND_TYPE)->element;
  replace_tensor(call, map, &plan, false);
}

void cute_rule_tensor_map_publish(Call *call) {
  const InstructionRow *row = cute_instruction_find(call, "tensormap.publish");
  MlirValue from = map_at(call, call->operands[0], IN_SMEM);
  MlirValue to = map_at(call, call->operands[1], IN_GMEM);
  if (call->ir)
    cute_build_instruction(call->ir, row, (Ptx){OPERANDS(to, from)});
}

void cute_rule_tensor_map_release(Call *call) { cute_instruction_plain(call, "tensormap.release"); }

void cute_rule_tensor_map_acquire(Call *call) {
  const InstructionRow *row = cute_instruction_find(call, "tensormap.acquire");
  MlirValue map = map_at(call, call->operands[0], IN_GMEM);
  if (call->ir)
    cute_build_instruction(call->ir, row, (Ptx){OPERANDS(map)});
}
