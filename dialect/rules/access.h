// Reading and writing all elements of a tensor with a static shape, in accesses as wide as its
// layout and alignment prove safe. Elements come in the order of their linear coordinates.
#ifndef CUTE_DIALECT_RULES_ACCESS_H
#define CUTE_DIALECT_RULES_ACCESS_H

#include "dialect/op.h"

#include <mlir-c/IR.h>

enum { WIDEST_ACCESS = 16 }; // bytes

typedef struct Access {
  const Value *tensor;
  const Int *mask; // a truth value for each element, or NULL for all
  // For a fragment that is accessed whole although a predicate guards the op: that predicate.
  const Int *needed;
  int most_bytes;       // of one access; 0 for the widest
  Int shift;            // an offset to add to every element's; zeroed for none
  const char *eviction; // PTX's priority in L1, such as "evict_first", for gmem; or NULL
} Access;

// The size of a tensor that can be unrolled. Fails, naming the operand `what`, for any other.
int cute_tensor_static_size(Algebra *g, const Value *tensor, const char *what);
// Fails unless the two have the same size, and the same in each mode if their ranks are equal.
void cute_require_same_extents(Algebra *g, const Tuple *a, const char *a_name, const Tuple *b,
                               const char *b_name);
// Fails if the code that is being written cannot reach the pointer's memory.
void cute_require_reachable(Call *call, const Value *pointer);

// How many elements along the tensor's first mode one aligned access can take. With `whole`,
// the mode's extent must be a multiple of that too. `*obstacle` says what prevents more.
int64_t cute_tensor_vector_width(Algebra *g, const Value *tensor, bool whole,
                                 const char **obstacle);

// These need call->ir. An element outside the mask is not touched; read, it is that of `fallback`,
// or undefined if that is NULL.
Handle *cute_tensor_read(Call *call, Access access, const Handle *fallback);
void cute_tensor_write(Call *call, Access access, const Handle *elements);

// An element of 4 bits, where it lies in a word of 32 that was read.
typedef struct HalfByte {
  MlirValue word;
  int shift;
} HalfByte;

HalfByte *cute_tensor_read_half_bytes(Call *call, const Value *tensor);

// ---- eviction.c: a load and a store of global memory, of 2 to 16 bytes, with a priority in L1.
MlirValue cute_build_hinted_load(Call *call, MlirValue address, MlirType type,
                                 const char *eviction);
void cute_build_hinted_store(Call *call, MlirValue address, MlirValue value, const char *eviction);

// The access to one element of a tensor or pointer. That `coord` is inside is a precondition.
Access cute_element_access(Call *call, const Value *memory, const Tuple *coord);
// A scalar, or for a tensor of coordinates an int_tuple.
const Value *cute_tensor_load(Call *call, const Value *memory, const Tuple *coord);

// A predicate as a truth value for each element of `tensor`, or NULL without a predicate or a
// builder. It has one entry in all, or one for each element, for each vector of the tensor's
// first mode, or for each `unit` elements.
const Int *cute_predicate_mask(Call *call, const Value *predicate, const Value *tensor, int unit);

#endif
