// The variants of the kernel library, and what each asks of a problem.
#ifndef CUTE_OPERATORS_VARIANTS_H
#define CUTE_OPERATORS_VARIANTS_H

#include "dialect/target.h"
#include "layout/arena.h"
#include "operators/problem.h"

#define FP8_TYPES "f8E4M3FN f8E5M2"
#define FLOAT_OUTPUTS "f16 bf16 f32"

// What multiplies.
typedef enum Engine { ENGINE_WGMMA, ENGINE_MMA_SYNC, ENGINE_FMA, ENGINE_TCGEN05 } Engine;

// What a variant of the library is made for. The first stands for any other variant too.
typedef enum Inputs {
  INPUTS_16_BITS,
  INPUTS_FP8,
  INPUTS_INT8,
  INPUTS_TF32,
  INPUTS_F32,
  INPUTS_F64,
  INPUTS_INT4,
  INPUTS_SCALED_FP8,
  INPUTS_TF32_ALONG_N,
  INPUTS_MXFP8,
  INPUTS_FP4 // with scales: MXFP4 or NVFP4
} Inputs;

// The parameters of `gemm` that are left for the catalogue to give.
typedef struct Abilities {
  bool takes_workspace, takes_accumulator, takes_epilogue_type;
  DLDataType accumulator; // if the variant's parameters fix it; else zero
} Abilities;

typedef struct VariantEntry {
  CuteVariant variant;
  Engine engine;
  bool is_own; // of the library: it packs what it cannot read
  const Target *target;
  Abilities abilities;
  Inputs inputs;
  bool needs_groups, streams_k, ping_pongs;
  int parts; // of K, one for each block of a cluster; or 0
} VariantEntry;

// How many blocks of a variant for 4-bit weights share a multiprocessor.
static inline int cute_variant_int4_blocks(const CuteVariant *v) {
  return v->tile[0] > 64 ? 1 : 256 / v->tile[1];
}

// Whether its tensor cores apply the scales of small blocks.
static inline bool cute_entry_is_microscaled(const VariantEntry *entry) {
  return entry->inputs == INPUTS_MXFP8 || entry->inputs == INPUTS_FP4;
}

// Appends to an array that CUTE_PUSH grows. Needs the arena's guard.
void cute_variants_list(Arena *arena, const char *folder, VariantEntry ***entries, int *count);
// Its part for Blackwell.
void cute_variants_list_sm100(Arena *arena, const char *folder, VariantEntry ***entries,
                              int *count);

// Each records why not if it returns false.
bool cute_entry_serves_target(const VariantEntry *entry, const Target *target);
bool cute_entry_serves_types(const VariantEntry *entry, const Problem *problem);
// What may change between the runs of one operator: extents and the epilogue.
bool cute_entry_serves_run(const VariantEntry *entry, const Problem *problem);

// Whether it names no input types, and these are not the f16 or bf16 that any kernel on tensor
// cores takes. It may then fail to compile.
bool cute_entry_is_doubtful(const VariantEntry *entry, const Problem *problem);
// Whether its results are those of the problem's `sums`.
static inline bool cute_entry_follows_sums(const VariantEntry *entry) {
  return entry->abilities.takes_accumulator || entry->inputs == INPUTS_INT8;
}
// The type of its sums.
DLDataType cute_entry_accumulator(const VariantEntry *entry, const Problem *problem);

// The form in which the kernel reads `a` or `b`. If it is another, the operand must be packed.
Form cute_entry_input_form(const VariantEntry *entry, Role role, Form given, GroupKind grouping);

#endif
