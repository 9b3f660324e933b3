// The kernel files of attention, and their variants.
#ifndef CUTE_OPERATORS_ATTENTION_VARIANTS_H
#define CUTE_OPERATORS_ATTENTION_VARIANTS_H

#include "operators/attention/problem.h"
#include "operators/job.h"

enum { ATTENTION_ROOMS = 4 };

typedef struct AttentionDesign {
  int least_width, most_width; // the D that it takes
  int tile[2], stages, cluster;
  double speed;           // for the cost model, as its kernel file's `seconds` reads it
  const char *parameters; // further ones, or NULL
} AttentionDesign;

// The tensors of a run's workspace, which the entry gets as the fields of a struct.
typedef struct AttentionRooms {
  int count;
  const char *names[ATTENTION_ROOMS];
  Strided tensors[ATTENTION_ROOMS];
} AttentionRooms;

// Adds a compact one. A last extent is compiled as a multiple of 16 bytes if there are 3 modes or
// more.
void cute_attention_room(AttentionRooms *rooms, const char *name, DLDataType dtype, int rank,
                         const int64_t *shape);

// With a bias, makes room for the lists of @list_blocks, whose arguments these are. A second call
// enlarges that room if need be.
void cute_attention_list_room(AttentionRooms *rooms, const AttentionProblem *problem,
                              const int tile[2], bool by_keys, int64_t group, int64_t repeat);

// Its entry, `attention` or `attention_backward`, takes q, k, v, o, options and lse; for the
// backward pass do, dq, dk and dv; and a workspace if there are rooms. Its constants are `score`,
// `tile`, `stages`, and `cluster` if that is above 1.
typedef struct AttentionKernel {
  const char *name, *file, *target;
  bool is_backward;
  const AttentionDesign *designs;
  int design_count;
  // Beyond the pass and D; may be NULL. Records why not if it returns false.
  bool (*serves)(const AttentionDesign *design, const AttentionProblem *problem,
                 const Target *target);
  double (*seconds)(const AttentionDesign *design, const AttentionProblem *problem);
  // May be NULL. Which rooms there are may depend on the options, but not on the extents.
  void (*lay_out)(const AttentionDesign *design, const AttentionProblem *problem,
                  AttentionRooms *rooms);
} AttentionKernel;

extern const AttentionKernel cute_forward_wgmma, cute_forward_mma_sync;
extern const AttentionKernel cute_backward_wgmma, cute_backward_mma_sync;

typedef struct AttentionEntry {
  VariantEntry entry;
  const AttentionKernel *kernel;
  const AttentionDesign *design;
} AttentionEntry;

static inline const AttentionEntry *cute_attention_entry(const VariantEntry *entry) {
  return (const AttentionEntry *)entry;
}

static inline int64_t cute_count_tiles(int64_t extent, int64_t tile) {
  return (extent + tile - 1) / tile;
}

// As an OperatorFamily's.
void cute_attention_list(Arena *arena, const char *folder, VariantEntry ***entries, int *count);
// Records why not if it returns false.
bool cute_attention_serves(const VariantEntry *entry, const AttentionProblem *problem,
                           const Target *target);

#endif
