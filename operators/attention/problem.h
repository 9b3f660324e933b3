// Attention that has been checked, with its operands as the kernels take them.
#ifndef CUTE_OPERATORS_ATTENTION_PROBLEM_H
#define CUTE_OPERATORS_ATTENTION_PROBLEM_H

#include "layout/overlap.h"

#include <cute/attention.h>

// The operands. Those before SLOT_LSE have rows of D, and those from SLOT_BIAS on are options.
typedef enum AttentionSlot {
  SLOT_Q,
  SLOT_K,
  SLOT_V,
  SLOT_O,
  SLOT_DO,
  SLOT_DQ,
  SLOT_DK,
  SLOT_DV,
  SLOT_LSE,
  SLOT_BIAS,
  SLOT_AUX,
  SLOT_Q_STARTS,
  SLOT_K_STARTS,
  SLOT_PAGE_TABLE,
  SLOT_LENGTHS,
  SLOTS
} AttentionSlot;

extern const char *const cute_slot_names[SLOTS];

enum { AXIS_B, AXIS_H, AXIS_S, AXIS_D, AXES };

// A zeroed one is absent. A mode of extent 1 has stride 0, unless it is a last one.
typedef struct Strided {
  char *data;
  DLDataType dtype;
  int rank;
  int64_t shape[AXES], stride[AXES];
} Strided;

Footprint cute_strided_footprint(const Strided *t);
bool cute_strided_is_empty(const Strided *t);

typedef struct AttentionProblem {
  DLDevice device;
  // Rows are (B,H,S,D): packed ones have a B of 1, and pages are (P,Hkv,page size,D).
  Strided operands[SLOTS];
  bool is_backward, is_packed, is_paged, has_lengths, bottom_right, deterministic;
  bool has_regular_pages; // as @make_page_load needs them
  int64_t sequences, heads, key_heads, width;
  int64_t sharing;       // the heads of `q` for each of `k`; at least 1
  int64_t queries, keys; // of a sequence: the mean of packed ones, and the room of a paged one
  int64_t left, right;   // or CUTE_WINDOW_OPEN; causal attention has a right of 0
  double scale, softcap;
  const char *score, *source; // without a source, a hook of the library
} AttentionProblem;

// The problem points into the description's strings. Records a failure if it returns false.
bool cute_attention_read(AttentionProblem *problem, const CuteAttention *attention);
bool cute_attention_writes(const AttentionProblem *problem, AttentionSlot slot);

#endif
