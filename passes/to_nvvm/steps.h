// The steps of cute-to-nvvm, in their order.
#ifndef CUTE_PASSES_TO_NVVM_STEPS_H
#define CUTE_PASSES_TO_NVVM_STEPS_H

#include "passes/rewrite.h"

// Turns views of memrefs, and affine ops, into arithmetic. Returns the ops of the module.
Ops cute_expand_memref_views(Rewrite *r);

// Replaces a gpu.printf with calls of vprintf or cute_host_print.
void cute_lower_printf(Rewrite *r, MlirOperation op);

// Cuts up the blocks of function bodies that hold many scf ops.
void cute_split_long_blocks(Rewrite *r);

// Converts a gpu.module to the LLVM and NVVM dialects.
void cute_lower_kernels(Rewrite *r, MlirOperation gpu_module);

// The functions below see nothing but LLVM and NVVM ops, launches, and casts for their operands.

// Says in the entry's cute_entry which parameters it may write through.
void cute_mark_written(Rewrite *r, MlirOperation entry);
// The values of host code, and the kernels' parameters, that may come from these pointers.
Map cute_follow_on_host(Rewrite *r, Values pointers);

// Checks each access of host code to the entry's tensors, and gives kernels their cute_memories.
void cute_trace_provenance(Rewrite *r, MlirOperation entry);

// Replaces launches with calls of the runtime, and gathers the kernels in one gpu.module.
void cute_lower_launches(Rewrite *r);

#endif
