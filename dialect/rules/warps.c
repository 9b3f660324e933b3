// What the lanes of a warp do together: shuffles, votes and reductions.
#include "dialect/emitter.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/options.h"
#include "dialect/rules/registers.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>

enum { WARP = 32 };

// The lanes that take part, as an i32; null without a builder.
static MlirValue member_mask(Call *call, int index) {
  const Value *mask = cute_call_optional(call, index);
  if (mask && mask->kind == KIND_SCALAR && mask->element == ELEMENT_U32)
    return cute_ssa(mask->handle);
  Int bits = mask ? cute_value_int(call->g, mask, "the mask") : cute_int(-1);
  if (cute_int_is_static(bits)) {
    if (bits.value == 0 || bits.value < INT32_MIN || bits.value > UINT32_MAX)
      cute_fail(call->g, "the mask must name some of 32 lanes, but is %" PRId64, bits.value);
    bits.value = (int32_t)bits.value;
  }
  return call->ir ? cute_build_leaf(call->ir, bits, 32) : (MlirValue){0};
}

// A static power of two up to `most`.
static int lane_count(Call *call, int index, const char *what, int most, int fallback) {
  const Value *operand = cute_call_optional(call, index);
  int64_t count = operand ? cute_value_static_int(call->g, operand, what) : fallback;
  if (count < 1 || count > most || (count & (count - 1)))
    cute_fail(call->g, "%s must be a power of two up to %d, but is %" PRId64, what, most, count);
  return call->g->error ? 1 : (int)count;
}

// ---- Shuffles

typedef enum ShuffleMode { MODE_INDEX, MODE_UP, MODE_DOWN, MODE_XOR } ShuffleMode;

typedef struct Shuffle {
  ShuffleMode mode;
  Int lane;
  int width;
  MlirValue mask;
} Shuffle;

static MlirValue shuffle_word(Call *call, const Shuffle *how, MlirValue word) {
  static const char *const modes[] = {"idx", "up", "down", "bfly"};
  Builder *b = call->ir;
  MlirType i32 = cute_int_type(b, 32);
  int bounds = (WARP - how->width) << 8 | (how->mode == MODE_UP ? 0 : WARP - 1);
  MlirValue lane = cute_build_leaf(b, how->lane, 32);
  return *cute_build_instruction(
      b, cute_instruction_find(call, "shfl"),
      (Ptx){{modes[how->mode], cute_arena_format(call->g->arena, "%d", bounds)},
            RESULTS(i32),
            OPERANDS(word, lane, how->mask),
            .keep_memory = true});
}

static MlirValue as_type(Builder *b, MlirValue x, MlirType type) {
  return mlirTypeEqual(cute_build_type_of(b, x), type)
             ? x
             : cute_build_unary(b, "llvm.bitcast", x, type);
}

static MlirValue shuffle_element(Call *call, const Shuffle *how, MlirValue x, Element element) {
  Builder *b = call->ir;
  MlirType type = cute_register_type(b, element), i32 = cute_int_type(b, 32);
  int bits = element == ELEMENT_BOOL ? 1 : cute_elements[element].bits;
  if (bits < 32) {
    MlirType narrow = cute_int_type(b, bits);
    MlirValue word = cute_build_unary(b, "arith.extui", as_type(b, x, narrow), i32);
    return as_type(b, cute_build_unary(b, "arith.trunci", shuffle_word(call, how, word), narrow),
                   type);
  }
  MlirValue words[2];
  cute_build_unpack(b, as_type(b, x, cute_vector_type(i32, bits / 32)), bits / 32, words);
  for (int i = 0; i < bits / 32; i++)
    words[i] = shuffle_word(call, how, words[i]);
  return as_type(b, cute_build_pack(b, bits / 32, words), type);
}

static MlirValue shuffle_one(Call *call, const Elementwise *self, const MlirValue *x) {
  return shuffle_element(call, self->data, x[0], self->output);
}

// Narrow elements travel several to a word where they fill whole words.
static const Value *shuffle_fragment(Call *call, const Shuffle *how, const Value *tensor) {
  Algebra *g = call->g;
  Element element = cute_value_pointer(g, tensor)->element;
  int bits = cute_elements[element].bits;
  int size = cute_tensor_static_size(g, tensor, "the value");
  if (!call->ir || g->error || bits >= 32 || element == ELEMENT_BOOL || size * bits % 32)
    return cute_elementwise(
        call, &(Elementwise){1, {tensor}, {element}, element, .one = shuffle_one, .data = how});
  Words words = cute_fragment_words(call, tensor, false);
  for (int i = 0; i < words.count; i++)
    words.items[i] = shuffle_word(call, how, words.items[i]);
  const Value *result =
      cute_fragment_create(call, element, cute_layout_compact(g, tensor->layout.shape));
  cute_fragment_set_words(call, result, words.items, false);
  return result;
}

static Handle shuffle_slot(Call *call, const Shuffle *how, Slot slot) {
  Builder *b = call->ir;
  if (slot.kind == KIND_SCALAR)
    return shuffle_element(call, how, cute_ssa(slot.handle), slot.element).ptr;
  if (slot.space == SPACE_TMEM)
    return shuffle_element(call, how, cute_ssa(slot.handle), ELEMENT_U32).ptr;
  Element number = slot.space == SPACE_SMEM ? ELEMENT_U32 : ELEMENT_U64;
  MlirValue address =
      cute_build_unary(b, "llvm.ptrtoint", cute_ssa(slot.handle), cute_register_type(b, number));
  address = shuffle_element(call, how, address, number);
  return cute_build_unary(b, "llvm.inttoptr", address, cute_slot_type(b, slot)).ptr;
}

// What a type states holds in every lane, so the result has the operand's.
static const Value *shuffle(Call *call, const Shuffle *how, const Value *value) {
  Algebra *g = call->g;
  if (value->kind == KIND_TENSOR)
    return shuffle_fragment(call, how, value);
  if (value->kind == KIND_POINTER && value->space == SPACE_RMEM)
    cute_fail(g, "a pointer to registers means nothing in another lane");
  if (!call->ir || g->error)
    return value;
  int count = cute_value_slot_count(value);
  const Slot *slots = cute_value_slots(g, value);
  Handle *handles = CUTE_NEW(g->arena, Handle, count);
  for (int i = 0; i < count; i++)
    handles[i] = shuffle_slot(call, how, slots[i]);
  return cute_value_bind(g, value, handles);
}

void cute_rule_shuffle(Call *call) {
  static const char *const modes[] = {"idx", "up", "down", "xor", NULL};
  Algebra *g = call->g;
  Shuffle how = {.lane = cute_value_int(g, call->operands[1], "the lane")};
  how.mode = (ShuffleMode)cute_option_choice(call, 2, modes, MODE_INDEX);
  how.width = lane_count(call, 3, "the width", WARP, WARP);
  how.mask = member_mask(call, 4);
  Int above = cute_int_compare(g, INT_LE, cute_int(0), how.lane);
  Int below = cute_int_compare(g, INT_LT, how.lane, cute_int(how.width));
  cute_require(g, cute_bool_and(g, above, below), "the lane must be from 0 to {}, but is {}",
               cute_int(how.width - 1), how.lane);
  cute_call_return(call, shuffle(call, &how, call->operands[0]));
}

// ---- Lanes and warps

void cute_rule_lane_idx(Call *call) {
  cute_call_return(call, cute_value_of_int(call->g, cute_special_register(call, "laneid", 32)));
}

static bool block_is_a_row(const Call *call) {
  return cute_block_threads(call) &&
         cute_block_threads(call) ==
             mlirDenseI32ArrayGetElement(
                 mlirOperationGetAttributeByName(call->ir->function, cute_ref("known_block_size")),
                 0);
}

// Warps take consecutive threads, counted with x fastest.
static Int linear_thread(Call *call) {
  static const char *const axes[][2] = {{"tid.y", "ntid.y"}, {"tid.x", "ntid.x"}};
  if (block_is_a_row(call))
    return cute_special_register(call, "tid.x", 32);
  Int thread = cute_special_register(call, "tid.z", 32);
  for (int i = 0; i < 2; i++) {
    thread = cute_int_mul(call->g, thread, cute_special_register(call, axes[i][1], 32));
    thread = cute_int_add(call->g, thread, cute_special_register(call, axes[i][0], 32));
  }
  return thread;
}

// The shuffle tells ptxas that all lanes agree, so it may use uniform registers and branches.
void cute_rule_warp_idx(Call *call) {
  Int warp = cute_int_udiv(call->g, linear_thread(call), cute_int(WARP));
  Shuffle first_lane = {MODE_INDEX, cute_int(0), WARP, member_mask(call, 0)};
  cute_call_return(call, shuffle(call, &first_lane, cute_value_of_int(call->g, warp)));
}

void cute_rule_sync_warp(Call *call) {
  MlirValue mask = member_mask(call, 0);
  if (call->ir)
    cute_build_instruction(call->ir, cute_instruction_find(call, "sync_warp"),
                           (Ptx){OPERANDS(mask)});
}

// ---- Votes

static MlirValue vote(Call *call, const char *mode, Element result, Int truth, MlirValue mask) {
  Builder *b = call->ir;
  if (!b)
    return (MlirValue){0};
  MlirValue predicate = cute_build_leaf(b, truth, 1);
  return *cute_build_instruction(b, cute_instruction_find(call, "vote"),
                                 (Ptx){{mode},
                                       RESULTS(cute_register_type(b, result)),
                                       OPERANDS(predicate, mask),
                                       .keep_memory = true});
}

static void return_vote(Call *call, const char *mode, Element result) {
  Int truth = cute_value_truth(call->g, call->operands[0], "the condition");
  MlirValue answer = vote(call, mode, result, truth, member_mask(call, 1));
  cute_call_return(call, cute_value_of_scalar(call->g, result, answer.ptr));
}

void cute_rule_vote_all(Call *call) { return_vote(call, "all.pred", ELEMENT_BOOL); }
void cute_rule_vote_any(Call *call) { return_vote(call, "any.pred", ELEMENT_BOOL); }
void cute_rule_ballot(Call *call) { return_vote(call, "ballot.b32", ELEMENT_U32); }

// ---- Reductions

// What a shuffle reads from an absent lane is undefined.
static void require_whole_group(Call *call, int width, int stride, MlirValue mask) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  if (!b || !b->emitter.check)
    return;
  uint32_t first_group = 0;
  for (int i = 0; i < width; i++)
    first_group |= 1U << (i * stride);
  Int lane = cute_special_register(call, "laneid", 32);
  Int first = cute_int_bitwise(g, INT_AND, lane, cute_int(~((width - 1) * stride)));
  MlirValue group = cute_build_leaf(b, cute_int((int32_t)first_group), 32);
  group = cute_build_binary(b, "arith.shli", group, cute_ssa(first.handle));
  MlirValue present = vote(call, "ballot.b32", ELEMENT_U32, cute_int(true), mask);
  present = cute_build_binary(b, "arith.andi", present, group);
  cute_require(g, (Int){1, 1, cute_build_compare(b, "arith.cmpi", CMPI_EQ, present, group).ptr},
               "some of the {} lanes that reduce with lane {} do not take part", cute_int(width),
               lane);
}

// The one instruction that reduces a 32-bit integer over a whole warp; NULL if there is none.
static const char *redux_suffix(IntOp op, const Value *value) {
  static const char *const suffixes[][2] = {
      [INT_ADD] = {"add.s32", "add.u32"}, [INT_MIN] = {"min.s32", "min.u32"},
      [INT_MAX] = {"max.s32", "max.u32"}, [INT_AND] = {"and.b32", "and.b32"},
      [INT_OR] = {"or.b32", "or.b32"},    [INT_XOR] = {"xor.b32", "xor.b32"}};
  if (value->kind != KIND_SCALAR ||
      (value->element != ELEMENT_I32 && value->element != ELEMENT_U32))
    return NULL;
  return suffixes[op][value->element == ELEMENT_U32];
}

void cute_rule_warp_reduce(Call *call) {
  Builder *b = call->ir;
  const Value *value = call->operands[0];
  IntOp op = cute_option_combiner(call, 1);
  int stride = lane_count(call, 3, "the stride", WARP, 1);
  int width = lane_count(call, 2, "the width", WARP / stride, WARP / stride);
  Shuffle how = {MODE_XOR, .width = WARP, .mask = member_mask(call, 4)};
  require_whole_group(call, width, stride, how.mask);
  if (b && width == WARP && redux_suffix(op, value)) {
    const MlirValue *all = cute_build_instruction(b, cute_instruction_find(call, "redux"),
                                                  (Ptx){{redux_suffix(op, value)},
                                                        RESULTS(cute_int_type(b, 32)),
                                                        OPERANDS(cute_ssa(value->handle), how.mask),
                                                        .keep_memory = true});
    cute_call_return(call, cute_value_of_scalar(call->g, value->element, all->ptr));
    return;
  }
  if (width == 1 && value->kind == KIND_TENSOR)
    value = cute_tensor_snapshot(call, value);
  for (int distance = width / 2; distance > 0 && !call->g->error; distance /= 2) {
    how.lane = cute_int((int64_t)distance * stride);
    value = cute_number_binary(call, op, value, shuffle(call, &how, value));
  }
  cute_call_return(call, value);
}
