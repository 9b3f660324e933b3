// The choices that a precompile made for each count of rows, so that no later call has to rank the
// variants. Its functions need the catalogue's lock.
#ifndef CUTE_OPERATORS_ROW_RANGES_H
#define CUTE_OPERATORS_ROW_RANGES_H

#include "operators/family.h"

enum { ROWS_FACT = 1 }; // M, among a GEMM's facts

typedef struct RowRanges RowRanges;

// The operator that was noted for the question in this generation, or NULL.
CuteOperator *cute_row_ranges_find(const RowRanges *list, const Question *question,
                                   uint64_t generation);
// For questions that come with one more row each time. Without memory, it notes nothing.
void cute_row_ranges_note(RowRanges **list, const Question *question, uint64_t generation,
                          CuteOperator *answer);
void cute_row_ranges_destroy(RowRanges *list);

#endif
