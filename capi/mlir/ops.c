// The op constructors of cute-c/Ops.h. Each describes its op as the parser would, as an Expr.
#include "dialect/operation.h"

#include <cute-c/Ops.h>
#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

enum { INFERRED = -1 };

typedef struct OpDraft OpDraft;
struct OpDraft {
  const char *op; // its name, unless `state` has that
  CuteOpState state;
  intptr_t result_count;
  void (*describe)(OpDraft *d); // adds the items and whatever else the op has
  const void *details;

  Algebra g;
  Expr expr;
  Expr *items;
  int operand_count;
  MlirValue *operands;
  MlirOperationState under_way;
  int region_count, argument_count;
  const MlirType *arguments; // of each region's block; NULL for placeholders
  bool lacks_operand;
  MlirOperation result;
};

static const char *copy(OpDraft *d, MlirStringRef text) {
  return cute_arena_string(d->g.arena, text.length ? text.data : "", text.length);
}

static void add_item(OpDraft *d, Expr item) {
  CUTE_PUSH(d->g.arena, d->items, d->expr.count, item);
  d->expr.items = d->items;
}

static Expr use(OpDraft *d, MlirValue value) {
  d->lacks_operand |= mlirValueIsNull(value);
  CUTE_PUSH(d->g.arena, d->operands, d->operand_count, value);
  return (Expr){.kind = EXPR_OPERAND, .operand = d->operand_count - 1};
}

static void add_operands(OpDraft *d) {
  for (intptr_t i = 0; i < d->state.nOperands; i++) {
    Expr item = use(d, d->state.operands[i]);
    if (d->state.operandNames && d->state.operandNames[i].length)
      item.name = copy(d, d->state.operandNames[i]);
    add_item(d, item);
  }
}

static const OpRow *find_row(OpDraft *d) {
  const char *name = d->op ? d->op : copy(d, d->state.name);
  if (strncmp(name, "cute.", strlen("cute.")) == 0)
    name += strlen("cute.");
  const OpRow *row = cute_op_row(name, strlen(name));
  if (!row)
    cute_fail(&d->g, "there is no op 'cute.%s'", name);
  else if (!d->op && cute_row_is_language(row) && row->syntax != SYNTAX_TERMINATOR)
    cute_fail(&d->g, "'cute.%s' has a constructor of its own", name);
  return row;
}

static const MlirType *placeholders(OpDraft *d, intptr_t count) {
  MlirType *types = CUTE_NEW(d->g.arena, MlirType, count);
  for (intptr_t i = 0; i < count; i++)
    types[i] = cute_type_any(mlirLocationGetContext(d->state.location));
  return types;
}

// The conversion of an operand is an op, for which a detached op has no place. So the operands
// become expressions, which the evaluator converts here for their types, and cute-specialize in
// fact.
static void convert_if_needed(OpDraft *d) {
  Algebra trial = {.arena = d->g.arena};
  if (!d->operand_count || !cute_expression_is_plain(&d->expr))
    return;
  cute_expression_results(&trial, &d->expr, d->operand_count, d->operands, d->state.resultType);
  if (!trial.error)
    return;
  Expr *first = CUTE_NEW(d->g.arena, Expr, 1);
  *first = d->items[0];
  d->items[0] =
      (Expr){.kind = EXPR_OP, .row = cute_op_row("let", strlen("let")), .count = 1, .items = first};
}

static const MlirType *infer_results(OpDraft *d) {
  Algebra *g = &d->g;
  MlirContext context = mlirLocationGetContext(d->state.location);
  d->result_count = 0;
  if (d->expr.row->syntax == SYNTAX_TERMINATOR)
    return NULL;
  for (int i = 0; i < d->operand_count; i++)
    if (mlirTypeEqual(mlirValueGetType(d->operands[i]), cute_type_any(context)))
      cute_fail(g, "has a placeholder as operand %d; create it with cuteOpCreateGeneric", i);
  convert_if_needed(d);
  Call call =
      cute_expression_results(g, &d->expr, d->operand_count, d->operands, d->state.resultType);
  bool is_named = g->error && !cute_expression_is_plain(&d->expr); // by the evaluator
  MlirType *types = CUTE_NEW(g->arena, MlirType, call.result_count);
  for (; !g->error && d->result_count < call.result_count; d->result_count++)
    if (d->result_count > 0 || !d->state.resultType.ptr)
      types[d->result_count] = cute_type_get(g, context, call.results[d->result_count]);
    else if (call.results[0]->kind == KIND_FOREIGN ||
             cute_type_admits(call.written, call.results[0]))
      types[0] = d->state.resultType;
    else
      cute_fail(g, "gives %s, not %s", cute_type_text(g, call.results[0]),
                cute_type_text(g, call.written));
  if (g->error && !is_named)
    g->error = cute_arena_format(g->arena, "'cute.%s' op %s", d->expr.row->name, g->error);
  return types;
}

static void add_regions(OpDraft *d, const MlirType *arguments) {
  for (int i = 0; i < d->region_count; i++) {
    MlirBlock block = mlirBlockCreate(0, NULL, NULL);
    for (int k = 0; k < d->argument_count; k++)
      mlirBlockAddArgument(block, arguments[k], d->state.location);
    MlirRegion region = mlirRegionCreate();
    mlirRegionAppendOwnedBlock(region, block);
    mlirOperationStateAddOwnedRegions(&d->under_way, 1, &region);
  }
}

static void finish_draft(void *data) {
  OpDraft *d = data;
  d->expr = (Expr){.kind = EXPR_OP,
                   .row = find_row(d),
                   .has_parameters = d->state.nParameters > 0,
                   .parameter_count = (int)d->state.nParameters,
                   .parameters = d->state.parameters};
  if (d->g.error)
    return;
  const char *name = cute_arena_format(d->g.arena, "cute.%s", d->expr.row->name);
  d->under_way = mlirOperationStateGet(mlirStringRefCreateFromCString(name), d->state.location);
  d->describe(d);
  if (d->lacks_operand)
    return;
  const MlirType *results = NULL;
  if (d->result_count == INFERRED)
    results = infer_results(d);
  else
    results = d->state.resultType.ptr && d->result_count == 1 ? &d->state.resultType
                                                              : placeholders(d, d->result_count);
  const MlirType *arguments = d->arguments ? d->arguments : placeholders(d, d->argument_count);
  if (d->g.error)
    return;
  cute_state_add_parameters(&d->g, &d->under_way, &d->expr);
  cute_state_add_expressions(&d->g, &d->under_way, &d->expr);
  if (d->operand_count)
    mlirOperationStateAddOperands(&d->under_way, d->operand_count, d->operands);
  if (d->result_count)
    mlirOperationStateAddResults(&d->under_way, d->result_count, results);
  add_regions(d, arguments);
  d->result = mlirOperationCreate(&d->under_way);
}

static MlirOperation create(OpDraft d) {
  Arena arena = {0};
  d.g.arena = &arena;
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__cute__(),
                               mlirLocationGetContext(d.state.location));
  if (!cute_arena_guard(&arena, finish_draft, &d))
    d.g.error = "out of memory";
  if (d.g.error) {
    cute_diagnose(d.state.location, SEVERITY_ERROR, d.g.error, NULL);
    if (d.result.ptr)
      mlirOperationDestroy(d.result);
    d.result = (MlirOperation){0};
  }
  cute_arena_release(&arena);
  return d.result;
}

static intptr_t at_least_zero(intptr_t count) { return count < 0 ? 0 : count; }

MlirOperation cuteOpCreate(const CuteOpState *state) {
  return create((OpDraft){.state = *state, .result_count = INFERRED, .describe = add_operands});
}

MlirOperation cuteOpCreateGeneric(const CuteOpState *state, intptr_t nResults) {
  return create((OpDraft){
      .state = *state, .result_count = at_least_zero(nResults), .describe = add_operands});
}

MlirOperation cuteStaticOpCreate(MlirLocation location, MlirType type) {
  if (mlirTypeIsNull(type))
    return (MlirOperation){0};
  return create((OpDraft){
      "static", {.location = location, .resultType = type}, INFERRED, .describe = add_operands});
}

static Expr constant(OpDraft *d, ExprKind kind, Kind value_kind) {
  Value value = {.kind = value_kind, .text = copy(d, d->state.name)};
  return (Expr){.kind = kind, .value = cute_value(&d->g, value)};
}

static void describe_import(OpDraft *d) { add_item(d, constant(d, EXPR_QUOTED, KIND_STRING)); }

MlirOperation cuteImportOpCreate(MlirLocation location, MlirStringRef path) {
  return create(
      (OpDraft){"import", {.location = location, .name = path}, .describe = describe_import});
}

static void add_string(OpDraft *d, const char *name, MlirStringRef text) {
  MlirContext context = mlirLocationGetContext(d->state.location);
  cute_state_add_attribute(&d->under_way, name, mlirStringAttrGet(context, text));
}

static void describe_function(OpDraft *d) {
  Parameter *parameters = CUTE_NEW(d->g.arena, Parameter, d->argument_count);
  for (int i = 0; i < d->argument_count; i++)
    parameters[i].name = copy(d, d->state.operandNames[i]);
  cute_state_add_function_parameters(&d->g, &d->under_way, d->argument_count, parameters);
  add_string(d, "sym_name", d->state.name);
  if (*(const CuteFunctionKind *)d->details == CuteFunctionKindPrivate)
    add_string(d, "sym_visibility", mlirStringRefCreateFromCString("private"));
}

MlirOperation cuteFunctionOpCreate(MlirLocation location, CuteFunctionKind kind, MlirStringRef name,
                                   intptr_t nParameters, const MlirStringRef *names,
                                   const MlirType *types) {
  for (intptr_t i = 0; types && i < nParameters; i++)
    if (mlirTypeIsNull(types[i]))
      return (MlirOperation){0};
  return create((OpDraft){.op = kind == CuteFunctionKindKernel ? "kernel" : "func",
                          .state = {.location = location, .name = name, .operandNames = names},
                          .describe = describe_function,
                          .details = &kind,
                          .region_count = 1,
                          .argument_count = (int)nParameters,
                          .arguments = types});
}

static void describe_call(OpDraft *d) {
  add_item(d, constant(d, EXPR_CONSTANT, KIND_FUNCTION));
  add_operands(d);
}

MlirOperation cuteCallOpCreate(const CuteOpState *state, intptr_t nResults) {
  return create((OpDraft){"call", *state, at_least_zero(nResults), .describe = describe_call});
}

static void add_clause(OpDraft *d, const char *name, MlirValue value) {
  Expr *item = CUTE_NEW(d->g.arena, Expr, 1);
  *item = use(d, value);
  add_item(d, (Expr){.kind = EXPR_CLAUSE, .name = name, .count = 1, .items = item});
}

static void describe_launch(OpDraft *d) {
  const CuteLaunchSize *size = d->details;
  describe_call(d);
  add_clause(d, "grid", size->grid);
  add_clause(d, "block", size->block);
  if (size->cluster.ptr)
    add_clause(d, "cluster", size->cluster);
  if (size->sharedBytes.ptr)
    add_clause(d, "smem", size->sharedBytes);
}

MlirOperation cuteLaunchOpCreate(const CuteOpState *state, CuteLaunchSize size) {
  return create((OpDraft){"launch", *state, .describe = describe_launch, .details = &size});
}

MlirOperation cuteIfOpCreate(MlirLocation location, MlirValue condition, intptr_t nResults) {
  CuteOpState state = {.location = location, .nOperands = 1, .operands = &condition};
  return create(
      (OpDraft){"if", state, at_least_zero(nResults), .describe = add_operands, .region_count = 2});
}

static void describe_for(OpDraft *d) {
  const MlirValue *bounds = d->details;
  for (int i = 0; i < 3; i++)
    add_item(d, use(d, bounds[i]));
  add_operands(d);
}

MlirOperation cuteForOpCreate(MlirLocation location, bool unrolled, MlirValue from, MlirValue to,
                              MlirValue step, intptr_t nCarried, const MlirValue *initial) {
  return create(
      (OpDraft){.op = unrolled ? "static_for" : "for",
                .state = {.location = location, .nOperands = nCarried, .operands = initial},
                .result_count = at_least_zero(nCarried),
                .describe = describe_for,
                .details = (MlirValue[]){from, to, step},
                .region_count = 1,
                .argument_count = 1 + (int)at_least_zero(nCarried)});
}

MlirOperation cuteWhileOpCreate(MlirLocation location, intptr_t nCarried,
                                const MlirValue *initial) {
  CuteOpState state = {.location = location, .nOperands = nCarried, .operands = initial};
  return create((OpDraft){"while", state, at_least_zero(nCarried), .describe = add_operands,
                          .region_count = 2, .argument_count = (int)at_least_zero(nCarried)});
}
