// The frame around a pass.
#include "passes/run.h"

#include "dialect/dialect.h"

typedef struct PassRun {
  Builder builder;
  MlirOperation module;
  PassBody *body;
  const void *options;
} PassRun;

static void guarded(void *data) {
  PassRun *run = data;
  run->body(&run->builder, run->module, run->options);
}

bool cute_pass_run(MlirOperation module, PassBody *body, const void *options) {
  Arena arena = {0};
  Algebra g = {.arena = &arena};
  PassRun run = {.module = module, .body = body, .options = options};
  cute_build_init(&run.builder, &g, mlirOperationGetContext(module));
  run.builder.location = mlirOperationGetLocation(module);
  const char *error = cute_arena_guard(&arena, guarded, &run) ? g.error : "out of memory";
  if (error)
    cute_diagnose(run.builder.location, SEVERITY_ERROR, error, NULL);
  cute_arena_release(&arena);
  return !error;
}

static const char conversion[] = "builtin.unrealized_conversion_cast";

MlirOperation cute_build_conversion(Builder *b, int count, const MlirValue *inputs,
                                    int result_count, const MlirType *results) {
  return cute_build_op(b, (OpSpec){conversion, .operands = inputs, .operand_count = count,
                                   .results = results, .result_count = result_count});
}

bool cute_op_is_conversion(MlirOperation op) { return cute_op_is(op, conversion); }

int cute_leaf_types(Builder *b, MlirType type, MlirType **leaves) {
  const Value *value = cute_type_value(b->g, type);
  int count = cute_value_slot_count(value);
  const Slot *slots = cute_value_slots(b->g, value);
  *leaves = CUTE_NEW(b->g->arena, MlirType, count);
  for (int i = 0; i < count; i++)
    (*leaves)[i] = slots[i].kind == KIND_FOREIGN ? type : cute_slot_type(b, slots[i]);
  return count;
}
