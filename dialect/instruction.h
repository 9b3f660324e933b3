// The table of GPU instructions: the PTX of each, and the targets that have it.
//
// The simulator runs the same text, so a row is all that the compiler needs for both.
#ifndef CUTE_DIALECT_INSTRUCTION_H
#define CUTE_DIALECT_INSTRUCTION_H

#include "dialect/builder.h"
#include "dialect/op.h"

#define TCGEN05_TARGETS "sm_100f sm_110f"
#define BLACKWELL_TARGETS TCGEN05_TARGETS " sm_120f"

typedef struct InstructionRow {
  const char *name;
  const char *target; // the first that has it: see cute_require_target
  const char *ptx;    // operands are $0, $1, ...; each # takes the next piece of a Ptx
} InstructionRow;

// One use of an instruction. Results are numbered first, then the tied inputs, then the others.
typedef struct Ptx {
  const char *pieces[8];
  int result_count;
  const MlirType *results;
  int tied_count; // the first inputs share the registers of the first results
  int operand_count;
  const MlirValue *operands;
  bool pure;        // may be merged, moved and removed
  bool keep_memory; // has effects, but does not read or write memory
} Ptx;

// Fails, naming both, unless the call's target includes `needed`, or one of several there that
// spaces separate. `what` is the feature.
void cute_require_target(Call *call, const char *needed, const char *what);
// Fails unless the call's target has the instruction. Call it also when there is no builder.
const InstructionRow *cute_instruction_find(Call *call, const char *name);

// Writes the instruction, and returns its results.
const MlirValue *cute_build_instruction(Builder *b, const InstructionRow *row, Ptx ptx);
// The same for any text. Operands may be truth values, integers of 16 to 64 bits, floats of 16 to
// 64 bits, and pointers.
const MlirValue *cute_build_ptx(Builder *b, const char *text, Ptx ptx);
// The row's PTX with its pieces filled in.
const char *cute_instruction_text(Algebra *g, const InstructionRow *row, const char *const *pieces);
// "$first, ..., $last"
const char *cute_ptx_operands(Algebra *g, int first, int count);

// The rule of an op that is one instruction with no operand.
void cute_instruction_plain(Call *call, const char *name);
// The same with one piece: a static count, such as of the groups that may stay pending; 0 if NULL.
void cute_instruction_with_count(Call *call, const char *name, const Value *count);

#endif
