// What every pass over a module needs: an arena, a builder, and one report of its failure.
#ifndef CUTE_PASSES_RUN_H
#define CUTE_PASSES_RUN_H

#include "dialect/builder.h"
#include "passes/walk.h"

typedef void PassBody(Builder *b, MlirOperation module, const void *options);

// Runs `body`. If it sets b->g->error, reports that at b->location and returns false.
bool cute_pass_run(MlirOperation module, PassBody *body, const void *options);

// A builtin.unrealized_conversion_cast. Between the lowering stages, these make a cute value from
// its dynamic leaves and take it apart again.
MlirOperation cute_build_conversion(Builder *b, int count, const MlirValue *inputs,
                                    int result_count, const MlirType *results);
bool cute_op_is_conversion(MlirOperation op);

// The types of a value's dynamic leaves. Returns their number.
int cute_leaf_types(Builder *b, MlirType type, MlirType **leaves);

#endif
