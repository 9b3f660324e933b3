// A GEMM that has been checked, with every operand as a batch of matrices.
#ifndef CUTE_OPERATORS_PROBLEM_H
#define CUTE_OPERATORS_PROBLEM_H

#include "operators/matrix.h"

#include <cute/operators.h>

#include <stddef.h>

typedef enum Role { A, B, D, C, BIAS, SCALE_A, SCALE_B, AUX, ROLES } Role;

extern const char *const cute_role_names[ROLES];

// What the groups divide. A grouped GEMM is a batch, in which each product has one range of that.
typedef enum GroupKind { UNGROUPED, GROUPS_OF_ROWS, GROUPS_OF_K } GroupKind;

enum { SCALE_BLOCK = 128 };

typedef struct Problem {
  int64_t batch, m, n, k;
  DLDevice device;
  Matrix operands[ROLES];
  GroupKind grouping;
  Matrix ends;     // (1,1,G)
  int int4_group;  // 0, or for a packed `b` how many along K share a stored scale
  int micro_block; // 0, or 16 or 32 where each row and column has scales for blocks so small
  double alpha, beta;
  DLDataType accumulator; // the least that any kernel may sum in
  DLDataType sums;        // for a kernel that can be told: with the inputs' sign, and d's range
  bool fast_accumulation, tf32, scales_blocks;
  const char *activation; // a function of `source`, or without one of lib/activations.mlir
  const char *source;
} Problem;

// That of the first release's CuteGemm.
enum { FIRST_GEMM_SIZE = offsetof(CuteGemm, tf32) };

// A copy with zeros for the fields that the caller does not know. Its `size` is valid.
CuteGemm cute_gemm_whole(const CuteGemm *gemm);
// The problem points into the GEMM's strings. Records a failure if it returns false.
bool cute_problem_read(Problem *problem, const CuteGemm *callers);

static inline bool cute_problem_has(const Problem *problem, Role role) {
  return problem->operands[role].dtype.bits;
}

// Refuses NULL for a handle, and repeats the last failure, from which it probably came.
bool cute_operators_require(const void *handle, const char *what);

// Whether d is anything but the converted sums.
bool cute_problem_is_fused(const Problem *problem);
// Zeroed for an operand that is absent.
Form cute_problem_form(const Problem *problem, Role role);
// The mode of `a` or `b` that is K.
static inline int cute_role_k_mode(Role role) { return role == A ? COLUMNS : ROWS; }

static inline bool cute_dtype_is_integer(DLDataType dtype) {
  return dtype.code == kDLInt || dtype.code == kDLUInt;
}

#endif
