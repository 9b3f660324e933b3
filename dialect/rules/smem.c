// Allocations of shared memory. Each takes the next free bytes of the launch's dynamic memory.
#include "dialect/builder.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/storage.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"

#include <mlir-c/BuiltinAttributes.h>

// The most that the start of dynamic shared memory can be aligned to.
enum { BASE_ALIGNMENT = 1024 };

static const Value *smem_pointer(Algebra *g, Element element, int64_t alignment, MlirValue handle) {
  return cute_value(g, (Value){.kind = KIND_POINTER,
                               .element = element,
                               .space = SPACE_SMEM,
                               .alignment = alignment,
                               .handle = handle.ptr});
}

static MlirValue smem_at(Builder *b, int64_t offset) {
  MlirValue base =
      cute_build_global(b, (Global){"cute_smem", SPACE_SMEM, .alignment = BASE_ALIGNMENT});
  return cute_build_offset(b, base, cute_int_type(b, 8), cute_int(offset));
}

// A greater alignment than the base's is reached at run time, within some spare bytes.
static MlirValue reserve(Call *call, const Storage *storage) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  int64_t alignment = cute_gcd(storage->alignment, BASE_ALIGNMENT);
  int64_t spare = storage->alignment - alignment;
  int64_t offset = cute_round_up(b->smem_bytes, alignment);
  b->smem_bytes = offset + spare + storage->bytes;
  MlirValue start = smem_at(b, offset);
  if (!spare)
    return start;
  Int address = cute_pointer_address(call, smem_pointer(g, ELEMENT_I8, alignment, start));
  Int gap = cute_int_bitwise(g, INT_AND, cute_int_sub(g, cute_int(0), address), cute_int(spare));
  return cute_build_offset(b, start, cute_int_type(b, 8), gap);
}

// The value of the storage that lies `offset` bytes past `start`, which has that alignment.
static const Value *view(Call *call, const Storage *storage, MlirValue start, int64_t alignment,
                         int64_t offset) {
  Algebra *g = call->g;
  if (storage->has_members) {
    Field *fields = CUTE_NEW(g->arena, Field, storage->member_count);
    for (int i = 0; i < storage->member_count; i++) {
      const Storage *member = &storage->members[i];
      fields[i] =
          (Field){member->name, view(call, member, start, alignment, offset + member->offset)};
    }
    return cute_record_make(g, KIND_STRUCT, storage->member_count, fields);
  }
  // Sizes beyond 32 bits are beyond the target's limit too, which the pass reports.
  MlirValue handle = start;
  if (call->ir)
    handle = cute_build_allocation(call->ir, start, (int32_t)offset, (int32_t)storage->bytes,
                                   cute_elements[storage->element].bits);
  const Value *pointer = smem_pointer(g, storage->element, cute_gcd(alignment, offset), handle);
  return storage->layout ? cute_tensor_over(call, pointer, storage->layout) : pointer;
}

static void allocate(Call *call, const Value *description) {
  Storage storage = cute_storage_read(call->g, description);
  if (call->g->error)
    return;
  MlirValue start = call->ir ? reserve(call, &storage) : (MlirValue){0};
  cute_call_return(call, view(call, &storage, start, storage.alignment, 0));
}

// An array of one element, or of a number that only the run knows, can take the rest of a launch's
// bytes. cute-allocate-smem decides whether it does.
static void allocate_array(Call *call, Element element, const Value *count,
                           const Value *alignment) {
  Algebra *g = call->g;
  Int length = cute_value_int(g, count, "the count");
  bool is_dynamic = !cute_int_is_static(length);
  if (is_dynamic)
    count = cute_value_of_int(g, cute_int(0));
  allocate(call, cute_storage_array(g, element, count, alignment));
  if (call->ir && !g->error && (is_dynamic || length.value <= 1))
    mlirOperationSetAttributeByName(mlirOpResultGetOwner(cute_ssa(call->results[0]->handle)),
                                    cute_ref(ATTRIBUTE_OPEN_ENDED),
                                    mlirBoolAttrGet(call->ir->context, is_dynamic));
}

void cute_rule_alloc_smem(Call *call) {
  const Value *alignment = cute_call_optional(call, 1);
  if (!alignment)
    alignment = cute_value_of_int(call->g, cute_int(WIDEST_ACCESS));
  allocate_array(call, ELEMENT_I8, call->operands[0], alignment);
}

void cute_rule_alloc_smem_array(Call *call) {
  allocate_array(call, call->operands[0]->element, call->operands[1], cute_call_optional(call, 2));
}

void cute_rule_alloc_smem_tensor(Call *call) {
  allocate(call, cute_storage_tensor(call->g, call->operands[0]->element, call->operands[1],
                                     cute_call_optional(call, 2), cute_call_optional(call, 3)));
}

void cute_rule_alloc_smem_struct(Call *call) {
  allocate(call, cute_storage_aligned(call->g, call->operands[0], cute_call_optional(call, 1)));
}

void cute_rule_dynamic_smem_size(Call *call) {
  Int bytes = cute_special_register(call, "dynamic.smem.size", 32);
  cute_call_return(call, cute_value_of_int(call->g, bytes));
}

// ---- The device

void cute_rule_sm_count(Call *call) {
  Builder *b = call->ir;
  Int count = {1, 32, NULL};
  if (b) {
    OpSpec query = {"cute_host_sm_count", RESULTS(cute_int_type(b, 32))};
    count.handle = cute_build_result(cute_build_runtime_call(b, query), 0).ptr;
  }
  cute_call_return(call, cute_value_of_int(call->g, count));
}
