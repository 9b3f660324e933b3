// Programs compute `a % n` ahead of the test that rules out n = 0, since a GPU does not trap.
#include "passes/sink_divisions.h"

#include "dialect/dialect.h"
#include "dialect/glue/hooks.h"
#include "dialect/map.h"

// The branch that holds `op`, of an scf.if in `block`. Null if there is none.
static MlirBlock branch_around(MlirOperation op, MlirBlock block) {
  for (MlirOperation parent; (parent = mlirOperationGetParentOperation(op)).ptr; op = parent)
    if (mlirOperationGetBlock(parent).ptr == block.ptr)
      return cute_op_is(parent, "scf.if") ? mlirOperationGetBlock(op) : (MlirBlock){0};
  return (MlirBlock){0};
}

// The first op of the branch in which all users of `op` are, or could be. `homes` has that answer
// for the later ops.
static const void *home_of(const Map *homes, MlirOperation op) {
  const void *home = NULL;
  if (!cute_op_row_of(op) || cute_op_effects(op).reads)
    return NULL;
  MlirBlock block = mlirOperationGetBlock(op);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    for (MlirOpOperand use = mlirValueGetFirstUse(mlirOperationGetResult(op, i)); use.ptr;
         use = mlirOpOperandGetNextUse(use)) {
      MlirOperation user = mlirOpOperandGetOwner(use);
      const void *own = NULL;
      if (mlirOperationGetBlock(user).ptr == block.ptr)
        own = cute_map_get(homes, KEY(user.ptr));
      else if (branch_around(user, block).ptr)
        own = mlirBlockGetFirstOperation(branch_around(user, block)).ptr;
      if (!own || (home && own != home))
        return NULL;
      home = own;
    }
  return home;
}

static bool divides_at_run_time(MlirOperation op) {
  if (!cute_op_is(op, "cute.div") && !cute_op_is(op, "cute.rem"))
    return false;
  MlirOperation divisor = cute_defining_op(mlirOperationGetOperand(op, 1));
  return !divisor.ptr || !cute_op_is(divisor, "cute.static");
}

static bool uses_sunk(const Map *sunk, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirOperation source = cute_defining_op(mlirOperationGetOperand(op, i));
    if (source.ptr && cute_map_get(sunk, KEY(source.ptr)))
      return true;
  }
  return false;
}

void cute_sink_divisions(Arena *arena, MlirOperation function) {
  Ops ops = cute_ops_inside(arena, function);
  int first = 0;
  while (first < ops.count && !divides_at_run_time(ops.items[first]))
    first++;
  Map homes = {0}, sunk = {0};
  for (int i = ops.count - 1; i >= first; i--) {
    const void *home = home_of(&homes, ops.items[i]);
    if (home)
      cute_map_set(arena, &homes, KEY(ops.items[i].ptr), home);
  }
  for (int i = first; i < ops.count; i++) {
    MlirOperation op = ops.items[i], home = {(void *)cute_map_get(&homes, KEY(op.ptr))};
    if (!home.ptr || (!divides_at_run_time(op) && !uses_sunk(&sunk, op)))
      continue;
    mlirOperationMoveBefore(op, home);
    cute_map_set(arena, &sunk, KEY(op.ptr), op.ptr);
  }
}
