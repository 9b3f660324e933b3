// cute-expand-copies and cute-expand-ops: each op's rule runs with an emitter.
#include "passes/expand.h"

#include "dialect/dialect.h"
#include "dialect/expression.h"
#include "dialect/rules/cast.h"
#include "dialect/target.h"
#include "passes/passes.h"
#include "passes/wgmma_fences.h"

typedef struct Expander {
  Builder *b;
  const Target *target;
  Map values; // SSA values, to their trees with handles
} Expander;

const Target *cute_function_target(Builder *b, MlirOperation function) {
  const char *name = NULL;
  for (MlirOperation op = function; op.ptr && !name; op = mlirOperationGetParentOperation(op))
    name = cute_op_string(b->g->arena, op, "cute_target");
  const Target *target = name ? cute_target_find(name) : NULL;
  return target ? target : cute_target_find(CUTE_DEFAULT_TARGET);
}

static bool is_own_leaf(MlirValue value, int count, const MlirType *leaves) {
  return count == 1 && mlirTypeEqual(leaves[0], mlirValueGetType(value));
}

// The first place where `value` is available, after what the builder hoisted.
static Position after_definition(Builder *b, MlirValue value) {
  MlirOperation op = cute_defining_op(value);
  if (op.ptr)
    return (Position){mlirOperationGetBlock(op), mlirOperationGetNextInBlock(op)};
  MlirBlock block = mlirBlockArgumentGetOwner(value);
  if (b->last_hoisted.ptr && mlirBlockEqual(block, mlirOperationGetBlock(b->last_hoisted)))
    return (Position){block, mlirOperationGetNextInBlock(b->last_hoisted)};
  return (Position){block, mlirBlockGetFirstOperation(block)};
}

static const Value *take_apart(Expander *x, MlirValue value) {
  Builder *b = x->b;
  const Value *known = cute_map_get(&x->values, KEY(value.ptr));
  const Value *type = cute_type_value(b->g, mlirValueGetType(value));
  if (known || !cute_value_slot_count(type))
    return known ? known : type;
  MlirType *leaves;
  int count = cute_leaf_types(b, mlirValueGetType(value), &leaves);
  Handle *handles = CUTE_NEW(b->g->arena, Handle, count);
  if (is_own_leaf(value, count, leaves)) {
    handles[0] = value.ptr;
  } else {
    Position position = b->position;
    b->position = after_definition(b, value);
    MlirOperation parts = cute_build_conversion(b, 1, &value, count, leaves);
    b->position = position;
    for (int i = 0; i < count; i++)
      handles[i] = cute_build_result(parts, i).ptr;
  }
  known = cute_value_bind(b->g, type, handles);
  cute_map_set(b->g->arena, &x->values, KEY(value.ptr), known);
  return known;
}

static void check_place(Builder *b, const OpRow *row) {
  if (row->place == PLACE_KERNEL && !b->in_kernel)
    cute_fail(b->g, "belongs in a kernel, but this is host code");
  if (row->place == PLACE_HOST && b->in_kernel)
    cute_fail(b->g, "belongs in host code, but this is a kernel");
}

static void expand_op(Expander *x, MlirOperation op, const OpRow *row) {
  Builder *b = x->b;
  Algebra *g = b->g;
  Call call = {.row = row, .g = g, .ir = b, .target = x->target};
  call.count = (int)mlirOperationGetNumOperands(op);
  const Value **operands = CUTE_NEW(g->arena, const Value *, call.count);
  for (int i = 0; i < call.count; i++)
    operands[i] = take_apart(x, mlirOperationGetOperand(op, i));
  call.operands = operands;
  cute_op_read_parameters(op, &call);
  int result_count = (int)mlirOperationGetNumResults(op);
  if (result_count)
    call.written = cute_type_value(g, mlirValueGetType(mlirOperationGetResult(op, 0)));
  check_place(b, row);
  if (cute_call_apply(&call) && call.result_count != result_count)
    cute_fail(g, "has %d results, but its rule gives %d", result_count, call.result_count);
  // Later rules must see the written type, and no more than it.
  for (int i = 0; i < result_count && !g->error; i++) {
    MlirValue result = mlirOperationGetResult(op, i);
    const Value *written = cute_type_value(g, mlirValueGetType(result));
    cute_map_set(g->arena, &x->values, KEY(result.ptr), cute_cast(&call, call.results[i], written));
  }
  if (g->error)
    g->error = cute_arena_format(g->arena, "'cute.%s' op %s", row->name, g->error);
}

// A handle may be a result of an expanded op that was reached later, in another block.
static MlirValue settled(Expander *x, Handle handle) {
  for (;;) {
    const Value *value = cute_map_get(&x->values, KEY(handle));
    if (!value || !value->handle || value->handle == handle ||
        !mlirTypeEqual(mlirValueGetType(cute_ssa(handle)),
                       mlirValueGetType(cute_ssa(value->handle))))
      return cute_ssa(handle);
    handle = value->handle;
  }
}

static void replace_result(Expander *x, MlirValue result) {
  Builder *b = x->b;
  const Value *value = cute_map_get(&x->values, KEY(result.ptr));
  int count = cute_value_slot_count(value);
  const Slot *slots = cute_value_slots(b->g, value);
  MlirValue *leaves = CUTE_NEW(b->g->arena, MlirValue, count);
  for (int i = 0; i < count; i++)
    leaves[i] = settled(x, slots[i].handle);
  MlirType type = mlirValueGetType(result);
  if (count == 1 && mlirTypeEqual(type, mlirValueGetType(leaves[0])))
    mlirValueReplaceAllUsesOfWith(result, leaves[0]);
  else
    mlirValueReplaceAllUsesOfWith(
        result, cute_build_result(cute_build_conversion(b, count, leaves, 1, &type), 0));
}

void cute_expand_function(Builder *b, MlirOperation function, Stage stage, bool kernel_checks) {
  Expander x = {.b = b, .target = cute_function_target(b, function)};
  cute_build_enter(b, function);
  b->emitter.check = kernel_checks || !b->in_kernel ? cute_emit_check : NULL;
  b->g->emitter = &b->emitter;
  Ops ops = cute_ops_inside(b->g->arena, function);
  int expanded = 0;
  for (int i = 0; i < ops.count && !b->g->error; i++) {
    const OpRow *row = cute_op_row_of(ops.items[i]);
    // The last stage also takes the copies, so that it alone lowers code without shared memory.
    if (!row || (row->stage != stage && (stage != STAGE_OPS || row->stage == STAGE_SMEM)))
      continue;
    cute_build_move_before(b, ops.items[i]);
    if (row->stage == STAGE_SPECIALIZE || cute_op_has_expressions(ops.items[i]))
      cute_fail(b->g, "'cute.%s' op needs cute-specialize first", row->name);
    else
      expand_op(&x, ops.items[i], row);
    ops.items[expanded++] = ops.items[i];
  }
  b->g->emitter = NULL;
  if (b->g->error)
    return;

  // Without their operands, the expanded ops leave only the uses that matter.
  for (int i = 0; i < expanded; i++)
    mlirOperationSetOperands(ops.items[i], 0, NULL);
  for (int i = 0; i < expanded; i++) {
    cute_build_move_before(b, ops.items[i]);
    for (intptr_t j = 0; j < mlirOperationGetNumResults(ops.items[i]); j++)
      if (cute_has_uses(mlirOperationGetResult(ops.items[i], j)))
        replace_result(&x, mlirOperationGetResult(ops.items[i], j));
  }
  for (int i = 0; i < expanded; i++)
    mlirOperationDestroy(ops.items[i]);
}

typedef struct ExpandOptions {
  Stage stage;
  bool kernel_checks;
} ExpandOptions;

static void expand_module(Builder *b, MlirOperation module, const void *data) {
  const ExpandOptions *options = data;
  Ops functions = cute_functions_inside(b->g->arena, module);
  for (int i = 0; i < functions.count && !b->g->error; i++) {
    // The checker must see only the fences that the program has.
    if (options->stage == STAGE_COPIES && !options->kernel_checks)
      cute_repeat_wgmma_fences(b->g, functions.items[i]);
    if (options->stage == STAGE_COPIES)
      cute_complete_wgmma_fences(b->g, functions.items[i]);
    cute_expand_function(b, functions.items[i], options->stage, options->kernel_checks);
  }
}

bool cute_pass_expand_copies(MlirOperation module, bool kernel_checks) {
  return cute_pass_run(module, expand_module, &(ExpandOptions){STAGE_COPIES, kernel_checks});
}

bool cute_pass_expand_ops(MlirOperation module, bool kernel_checks) {
  return cute_pass_run(module, expand_module, &(ExpandOptions){STAGE_OPS, kernel_checks});
}
