// Storage: compile-time descriptions of memory, laid out as C would.
//
// A description is an element type, for one scalar, or a struct whose field `storage` says which
// of array_of, tensor_of, struct_of and union_of made it.
#ifndef CUTE_DIALECT_RULES_STORAGE_H
#define CUTE_DIALECT_RULES_STORAGE_H

#include "dialect/op.h"

typedef struct Storage Storage;
struct Storage {
  const char *name; // in the struct or union around it
  int64_t offset;   // likewise
  int64_t bytes, alignment;
  Element element;     // of a scalar, an array or a tensor
  const Value *layout; // of a tensor: a layout, or a swizzled one
  bool has_members;    // it is a struct or a union
  int member_count;
  const Storage *members;
};

// Lays out a description. It is an error if the value is none.
Storage cute_storage_read(Algebra *g, const Value *description);

// These make descriptions. `alignment` and `swizzle` may be NULL.
const Value *cute_storage_array(Algebra *g, Element element, const Value *count,
                                const Value *alignment);
const Value *cute_storage_tensor(Algebra *g, Element element, const Value *layout,
                                 const Value *alignment, const Value *swizzle);
const Value *cute_storage_aligned(Algebra *g, const Value *description, const Value *alignment);

static inline int64_t cute_round_up(int64_t n, int64_t multiple) {
  return (n + multiple - 1) / multiple * multiple;
}

#endif
