// Pointers: arithmetic that keeps their alignment true, and their relation to integers.
#include "dialect/builder.h"
#include "dialect/dialect.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/unrolling.h"

#include <inttypes.h>
#include <string.h>

int64_t cute_pointer_alignment_after(const Value *pointer, int64_t divisor) {
  int bits = cute_elements[pointer->element].bits;
  int64_t kept = cute_gcd(divisor, pointer->alignment * 8 / bits) * bits / 8;
  return divisor ? (kept > 1 ? kept : 1) : pointer->alignment;
}

// Once for each place, however often it is unrolled.
static void warn_of_local_memory(Builder *b) {
  static const char text[] = "a run-time index moves this fragment from registers to local memory";
  if (cute_map_get(&b->known, KEY(text, b->location.ptr)))
    return;
  cute_map_set(b->g->arena, &b->known, KEY(text, b->location.ptr), text);
  cute_diagnose(
      b->location, SEVERITY_WARNING, text,
      "cute.static_for gives indices that are known at compile time, and so does Python's "
      "range_constexpr");
}

// An address in tensor memory has a lane from bit 16 on, and a column of 4 bytes below. As in CuTe,
// the top two bits hold the byte within the column, so rotated by two it counts bytes.
static Handle add_in_tensor_memory(Call *call, const Value *pointer, Int bytes) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  MlirValue address = cute_ssa(pointer->handle);
  if (cute_int_divisor(bytes) % 4 == 0) {
    Int columns = cute_int_bitwise(g, INT_SHR, bytes, cute_int(2));
    return cute_build_binary(b, "arith.addi", address, cute_build_leaf(b, columns, 32)).ptr;
  }
  MlirType type = cute_int_type(b, 32);
  MlirValue two = cute_build_int(b, 2, type);
  address = cute_build_intrinsic(b, "llvm.fshl", 3, (MlirValue[]){address, address, two}, type);
  address = cute_build_binary(b, "arith.addi", address, cute_build_leaf(b, bytes, 32));
  return cute_build_intrinsic(b, "llvm.fshr", 3, (MlirValue[]){address, address, two}, type).ptr;
}

const Value *cute_pointer_add(Call *call, const Value *pointer, Int offset) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  if (cute_int_is(offset, 0))
    return pointer;
  Value moved = *pointer;
  moved.alignment = cute_pointer_alignment_after(pointer, cute_int_divisor(offset));
  const ElementRow *element = &cute_elements[pointer->element];
  if (element->bits < 8) {
    cute_require(g, cute_int_is_multiple(g, offset, cute_int(2)),
                 "a pointer to 4-bit elements moves by whole bytes, but the offset is {}", offset);
    offset = cute_int_bitwise(g, INT_SHR, offset, cute_int(1));
  }
  if (pointer->tuple) {
    Int bytes = cute_int_mul(g, offset, cute_int(cute_element_alignment(pointer->element)));
    moved.tuple = cute_tuple_leaf(g, cute_int_add(g, pointer->tuple->leaf, bytes));
    return cute_value(g, moved);
  }
  if (b && b->in_kernel && pointer->space == SPACE_RMEM && !cute_int_is_static(offset) &&
      !cute_unroll_for_index(b, offset))
    warn_of_local_memory(b);
  if (b && pointer->space == SPACE_TMEM)
    moved.handle = add_in_tensor_memory(
        call, pointer, cute_int_mul(g, offset, cute_int(cute_element_alignment(pointer->element))));
  else if (b)
    moved.handle = cute_build_offset(b, cute_ssa(pointer->handle),
                                     cute_memory_type(b, pointer->element), offset)
                       .ptr;
  return cute_value(g, moved);
}

void cute_rule_add_offset(Call *call) {
  const Value *iterator = call->operands[0];
  const Tuple *offset = call->operands[1]->tuple;
  cute_call_return(call, cute_iterator_add(call, iterator, offset));
}

const Value *cute_iterator_add(Call *call, const Value *iterator, const Tuple *offset) {
  Algebra *g = call->g;
  if (iterator->kind != KIND_POINTER)
    return cute_value_of_tuple(g, KIND_INT_TUPLE, cute_tuple_add(g, iterator->tuple, offset));
  if (offset->kind != TUPLE_INT)
    cute_fail(g, "a pointer moves by an integer, but the offset is %s", cute_tuple_text(g, offset));
  return g->error ? iterator : cute_pointer_add(call, iterator, offset->leaf);
}

// ---- Addresses

// The pointer's origin, moved by `bytes`, with no swizzle.
static Value from_origin(Call *call, Value pointer, Int bytes) {
  Builder *b = call->ir;
  if (b && !cute_int_is(bytes, 0))
    pointer.handle = cute_build_offset(b, cute_ssa(pointer.handle), cute_int_type(b, 8), bytes).ptr;
  pointer.tuple = NULL;
  pointer.swizzle = (Swizzle){0};
  return pointer;
}

const Value *cute_pointer_origin(Call *call, const Value *pointer) {
  return cute_value(call->g, from_origin(call, *pointer, cute_int(0)));
}

const Value *cute_pointer_unswizzled(Call *call, const Value *pointer) {
  Int bytes = pointer->tuple ? pointer->tuple->leaf : cute_int(0);
  return cute_value(call->g, from_origin(call, *pointer, bytes));
}

// Shared addresses have 32 bits.
Int cute_pointer_address(Call *call, const Value *pointer) {
  Builder *b = call->ir;
  if (pointer->space == SPACE_TMEM)
    return (Int){pointer->alignment > 4 ? pointer->alignment / 4 : 1, 32, pointer->handle};
  if (pointer->tuple)
    pointer = cute_pointer_unswizzled(call, pointer);
  Int address = {pointer->alignment, pointer->space == SPACE_SMEM ? 32 : 64, NULL};
  if (b)
    address.handle = cute_build_unary(b, "llvm.ptrtoint", cute_ssa(pointer->handle),
                                      cute_int_type(b, address.width))
                         .ptr;
  return address;
}

static Handle pointer_at(Call *call, Int address, Space space) {
  Builder *b = call->ir;
  if (!b)
    return NULL;
  if (space == SPACE_TMEM)
    return cute_build_leaf(b, address, 32).ptr;
  MlirValue number = cute_build_leaf(b, address, space == SPACE_SMEM ? 32 : 64);
  return cute_build_unary(b, "llvm.inttoptr", number, cute_pointer_type(b, space)).ptr;
}

const Value *cute_pointer_resolve(Call *call, const Value *pointer) {
  if (!pointer->swizzle.bits)
    return pointer;
  Int bytes = pointer->tuple ? pointer->tuple->leaf : cute_pointer_address(call, pointer);
  bytes = cute_swizzle_apply(call->g, pointer->swizzle, bytes);
  Value plain = from_origin(call, *pointer, pointer->tuple ? bytes : cute_int(0));
  if (!pointer->tuple)
    plain.handle = pointer_at(call, bytes, pointer->space);
  plain.alignment = cute_gcd(pointer->alignment, INT64_C(1) << pointer->swizzle.base);
  return cute_value(call->g, plain);
}

void cute_rule_with_swizzle(Call *call) {
  Algebra *g = call->g;
  const Value *swizzle = cute_call_optional(call, 1);
  Value pointer = *cute_pointer_unswizzled(call, call->operands[0]);
  if (swizzle)
    pointer.swizzle = swizzle->swizzle;
  int64_t bytes = cute_element_alignment(pointer.element);
  if (pointer.swizzle.bits && INT64_C(1) << pointer.swizzle.base < bytes)
    cute_fail(g, "%s moves pieces of %d bytes, and so would part the %" PRId64 " of one %s",
              cute_literal_text(g, swizzle), 1 << pointer.swizzle.base, bytes,
              cute_elements[pointer.element].name);
  cute_call_return(call, cute_value(g, pointer));
}

// Whole periods of a swizzle are added last, so that they can go into the instruction.
const Value *cute_pointer_locate(Call *call, const Value *pointer, Int offset) {
  int64_t period = cute_swizzle_period(pointer->swizzle);
  Int outside = cute_int(0);
  if (pointer->swizzle.bits && cute_int_is_static(offset) && period >= 8 && period < INT32_MAX) {
    outside.value =
        offset.value - offset.value % (period * 8 / cute_elements[pointer->element].bits);
    offset.value -= outside.value;
  }
  return cute_pointer_add(call, cute_pointer_resolve(call, cute_pointer_add(call, pointer, offset)),
                          outside);
}

int64_t cute_value_alignment(Algebra *g, const Value *value) {
  int64_t bytes = cute_value_static_int(g, value, "an alignment");
  if (bytes < 1 || bytes > LIMIT_ALIGNMENT || (bytes & (bytes - 1)))
    cute_fail(g, "an alignment must be a power of two up to %d, but is %" PRId64, LIMIT_ALIGNMENT,
              bytes);
  return g->error ? 1 : bytes;
}

static void require_aligned(Algebra *g, Space space, Int address, int64_t bytes) {
  Int is_aligned = cute_int_is_multiple(g, address, cute_int(bytes));
  if (space == SPACE_TMEM) {
    int32_t low_bits = (int32_t)((uint32_t)(bytes - 1) << 30 | (uint32_t)(bytes - 1) >> 2);
    Int rest = cute_int_bitwise(g, INT_AND, address, cute_int(low_bits));
    is_aligned = cute_int_compare(g, INT_EQ, rest, cute_int(0));
  }
  cute_require(g, is_aligned, "the address {} is not aligned to {} bytes", address,
               cute_int(bytes));
}

void cute_rule_ptr_to_int(Call *call) {
  const Value *pointer = cute_pointer_resolve(call, call->operands[0]);
  cute_call_return(call, cute_value_of_int(call->g, cute_pointer_address(call, pointer)));
}

void cute_rule_int_to_ptr(Call *call) {
  Algebra *g = call->g;
  const Value *number = call->operands[0];
  Int address = number->kind == KIND_SCALAR && number->element == ELEMENT_U64
                    ? (Int){1, 64, number->handle}
                    : cute_value_int(g, number, "an address");
  Value pointer = {.kind = KIND_POINTER, .element = call->operands[1]->element};
  const Value *space = cute_call_optional(call, 2);
  if (space && (!cute_space_parse(space->text, strlen(space->text), &pointer.space) ||
                pointer.space == SPACE_RMEM))
    cute_fail(g, "the space must be generic, gmem, smem or tmem, but is %s", space->text);
  const Value *alignment = cute_call_optional(call, 3);
  pointer.alignment = cute_element_alignment(pointer.element);
  if (alignment && cute_value_alignment(g, alignment) > pointer.alignment)
    pointer.alignment = cute_value_alignment(g, alignment);
  require_aligned(g, pointer.space, address, pointer.alignment);
  pointer.handle = pointer_at(call, address, pointer.space);
  cute_call_return(call, cute_value(g, pointer));
}

void cute_rule_assume_aligned(Call *call) {
  Algebra *g = call->g;
  const Value *input = call->operands[0];
  Value pointer = *cute_value_pointer(g, input);
  int64_t bytes = cute_value_alignment(g, call->operands[1]);
  if (bytes > pointer.alignment) {
    require_aligned(g, pointer.space, cute_pointer_address(call, &pointer), bytes);
    if (pointer.tuple)
      require_aligned(g, pointer.space, pointer.tuple->leaf, bytes);
    pointer.alignment = bytes;
  }
  const Value *result = cute_value(g, pointer);
  cute_call_return(call, input->kind == KIND_TENSOR ? cute_tensor_make(g, result, input->layout)
                                                    : result);
}

const Value *cute_value_pointer(Algebra *g, const Value *value) {
  static const Value harmless = {.kind = KIND_POINTER, .element = ELEMENT_I8, .alignment = 1};
  const Value *iterator = value->kind == KIND_TENSOR ? value->inner : value;
  if (iterator->kind == KIND_POINTER)
    return iterator;
  cute_fail(g, "needs memory, but %s holds coordinates", cute_type_text(g, value));
  return &harmless;
}
