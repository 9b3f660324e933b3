// What a pointer's allocation is known to hold, so that a view of it can be checked.
#ifndef CUTE_DIALECT_RULES_ALLOCATION_H
#define CUTE_DIALECT_RULES_ALLOCATION_H

#include "dialect/op.h"

#include <mlir-c/IR.h>

// On a kernel: the bytes of shared memory that its allocations take.
#define ATTRIBUTE_SMEM_BYTES "cute_smem_bytes"
// On a call of cute_host_occupancy: it is to be given those bytes.
#define ATTRIBUTE_INFER_SMEM "cute_infer_smem"
// On a shared array that can take the rest of a launch's bytes: whether it must.
#define ATTRIBUTE_OPEN_ENDED "cute_open_ended"

// On the alloca of a fragment: its size.
#define ATTRIBUTE_FRAGMENT_BYTES "cute_fragment_bytes"
// On the op of cute_fragment_mark_needed.
#define ATTRIBUTE_NEEDED "cute_needed"

// A fragment of so many bytes takes whole registers.
static inline int64_t cute_fragment_room(int64_t bytes) { return (bytes + 3) / 4 * 4; }
// The same address, for an access of which only the first `bytes` count. The others may lie outside
// the fragment, and cute-lower-checks keeps them from doing harm.
Handle cute_fragment_mark_needed(Call *call, Handle pointer, Int bytes);

// In memory; 0 unless the type is a number or a vector of numbers.
int64_t cute_type_bytes(MlirType type);

// Records the size of a new fragment. cute_build_allocation does so for shared memory.
void cute_fragment_note_size(Call *call, Handle pointer, int64_t bytes);
// Fails if the tensor has a static layout that reaches outside its allocation. Nothing is known
// without a builder, or of a pointer that comes from an argument, a branch or an integer.
void cute_require_allocated(Call *call, const Value *tensor);

#endif
