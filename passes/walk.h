// Reading the IR: iteration, names and attributes.
#ifndef CUTE_PASSES_WALK_H
#define CUTE_PASSES_WALK_H

#include "layout/arena.h"

#include <mlir-c/IR.h>

// The body must not erase the current op or block.
#define EACH_OP(op, block)                                                                         \
  for (MlirOperation op = mlirBlockGetFirstOperation(block); (op).ptr;                             \
       (op) = mlirOperationGetNextInBlock(op))
#define EACH_BLOCK(block, region)                                                                  \
  for (MlirBlock block = mlirRegionGetFirstBlock(region); (block).ptr;                             \
       (block) = mlirBlockGetNextInRegion(block))

typedef struct Ops {
  int count;
  MlirOperation *items;
} Ops;

typedef struct Values {
  int count;
  MlirValue *items;
} Values;

// Every op inside `root`, in program order, each before those that it holds.
Ops cute_ops_inside(Arena *arena, MlirOperation root);
// Every block argument and result inside `root`, in an order that a copy shares.
Values cute_values_inside(Arena *arena, MlirOperation root);
// Every func.func and gpu.func inside `root` that has a body.
Ops cute_functions_inside(Arena *arena, MlirOperation root);

// The first block of a region of `op`; null if it has none.
MlirBlock cute_op_body(MlirOperation op, int region);
MlirStringRef cute_op_name(MlirOperation op);
bool cute_op_is(MlirOperation op, const char *name);
// Whether the op's name starts with `prefix`, such as "scf.".
bool cute_op_has_prefix(MlirOperation op, const char *prefix);
// Null if it is absent.
MlirAttribute cute_op_attribute(MlirOperation op, const char *name);
// The text of a string or flat symbol attribute; NULL if it is absent or of another kind.
const char *cute_op_string(Arena *arena, MlirOperation op, const char *name);
// The op that defines `value`; null for a block argument.
MlirOperation cute_defining_op(MlirValue value);
bool cute_has_uses(MlirValue value);

#endif
