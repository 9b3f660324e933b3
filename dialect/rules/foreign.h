// cute.cast between cute's values and those of upstream's types.
#ifndef CUTE_DIALECT_RULES_FOREIGN_H
#define CUTE_DIALECT_RULES_FOREIGN_H

#include "dialect/op.h"

#include <mlir-c/IR.h>

// ---- foreign.c

// One of `value` and `type` is foreign.
const Value *cute_cast_foreign(Call *call, const Value *value, const Value *type);
// Whether the op is a cast between a fragment and a vector. Only that one copies.
bool cute_op_copies_vector(MlirOperation op);

static inline MlirType cute_foreign_type(const Value *value) {
  return (MlirType){value->foreign_type};
}
const Value *cute_foreign_value(Algebra *g, const Value *type, MlirValue ssa);
// Fails unless a memref or vector holds the pointer's elements.
void cute_require_same_element(Algebra *g, const Value *pointer, const Value *shaped);
// Whether a pointer into `own` can stand in LLVM's address space of that number, as `*space`.
bool cute_space_numbered(int64_t number, Space own, Space *space);
// The handle of a pointer into `from`, as one into `to`.
Handle cute_pointer_respace(Call *call, Handle pointer, Space from, Space to);
// The same bits as another type, which converts to the same LLVM type.
MlirValue cute_build_reinterpret(Call *call, MlirValue value, MlirType type);

// ---- memref.c

const Value *cute_tensor_to_memref(Call *call, const Value *tensor, const Value *type);
const Value *cute_memref_to_tensor(Call *call, const Value *memref, const Value *type);

// ---- vector.c

const Value *cute_fragment_to_vector(Call *call, const Value *fragment, const Value *type);
const Value *cute_vector_to_fragment(Call *call, const Value *vector, const Value *type);

#endif
