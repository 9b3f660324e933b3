// Infers types in generic code without arguments for it. Whatever uses only known values goes to
// the specializer. The rest, and whatever fails there, gives unknown values, of the type `any`.
#include "dialect/operation.h"
#include "lsp/analysis.h"
#include "lsp/observations.h"
#include "passes/specialize/walker.h"

// A function that is being surveyed.
typedef struct Activation {
  MlirOperation function;
  bool is_recursion;
  const struct Activation *caller;
} Activation;

typedef struct Survey {
  Specializer *s;
  Ops definitions;
  const Target *target;
  MlirBlock scratch; // the body of a function that takes what the specializer writes
  const Activation *active;
} Survey;

static bool is_known(Term term) { return term.type->kind != KIND_ANY; }

static Term unknown(Survey *v) { return cute_term_static(&v->s->e, (Value){.kind = KIND_ANY}); }

// Some value of the type that is written for `source`, or `otherwise` if none is.
static Term as_written(Survey *v, MlirValue source, Term otherwise) {
  if (!is_known(cute_term_of(&v->s->e, source)))
    return otherwise;
  return cute_term_of(
      &v->s->e, mlirBlockAddArgument(v->scratch, mlirValueGetType(source), v->s->builder.location));
}

static void bind(Survey *v, MlirValue source, Term term) {
  cute_frame_bind(v->s, source, as_written(v, source, term));
}

// Returns whether the specializer has succeeded since `mark`. If not, it forgets that attempt.
static bool succeeded(Specializer *s, Mark mark) {
  if (!s->g.error)
    return true;
  s->g.error = NULL;
  s->error_location = (MlirLocation){0};
  cute_specializer_rewind(s, mark);
  return false;
}

// ---- Functions

static Terms survey_block(Survey *v, MlirBlock block);
static Term survey_expression(Survey *v, const Expr *e, const Term *operands);

// `given` has a term for each parameter, without a type where the default applies. A recursion may
// not end here, so it is followed once, with unknown arguments.
static Terms survey_function(Survey *v, MlirOperation function, const Term *given) {
  Specializer *s = v->s;
  Activation activation = {function, false, v->active};
  for (const Activation *a = v->active; a; a = a->caller) {
    if (a->function.ptr == function.ptr && a->is_recursion)
      return (Terms){0};
    activation.is_recursion |= a->function.ptr == function.ptr;
  }
  if (s->frame->depth >= LIMIT_CALL_DEPTH)
    return (Terms){0};
  Frame *outer = s->frame;
  Frame frame = {.depth = outer->depth + 1};
  MlirAttribute names = s->e.names;
  bool in_kernel = s->in_kernel;
  s->frame = &frame;
  s->e.names = cute_op_attribute(function, "cute_names");
  s->in_kernel |= cute_op_is(function, "cute.kernel");
  v->active = &activation;

  MlirBlock body = cute_op_body(function, 0);
  const Parameter *parameters = cute_function_parameters(&s->g, function);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++) {
    Term term = given[i];
    if (activation.is_recursion || (!term.type && !parameters[i].fallback))
      term = unknown(v);
    else if (!term.type)
      term = survey_expression(v, parameters[i].fallback, NULL);
    bind(v, mlirBlockGetArgument(body, i), term);
  }
  Terms results = survey_block(v, body);

  v->active = activation.caller;
  s->in_kernel = in_kernel;
  s->e.names = names;
  s->frame = outer;
  return results;
}

static Terms survey_call(Survey *v, const Expr *call, const Term *operands, bool is_launch) {
  Specializer *s = v->s;
  Mark mark = cute_specializer_mark(s);
  MlirOperation function =
      cute_callee_resolve(s, cute_evaluate(&s->e, &call->items[0], operands), is_launch);
  const int *matches = s->g.error ? NULL : cute_match_call(s, function, call);
  if (!succeeded(s, mark) || cute_op_is(function, "func.func"))
    return (Terms){0};
  intptr_t count = mlirBlockGetNumArguments(cute_op_body(function, 0));
  Term *given = CUTE_NEW(s->g.arena, Term, count);
  for (int i = 0; i < count; i++)
    if (matches[i] >= 0)
      given[i] = survey_expression(v, &call->items[1 + matches[i]], operands);
  return survey_function(v, function, given);
}

// ---- Expressions

typedef struct Operands {
  int count;
  Term *terms;
  bool any_unknown;
} Operands;

// `e`, with its nested ops and calls surveyed and turned into operands.
static Expr flatten(Survey *v, const Expr *e, const Term *operands, Operands *flat) {
  Arena *arena = v->s->g.arena;
  Expr *items = CUTE_NEW(arena, Expr, e->count);
  for (int i = 0; i < e->count; i++) {
    const Expr *item = &e->items[i];
    items[i] = item->kind == EXPR_CLAUSE ? flatten(v, item, operands, flat) : *item;
    if (item->kind == EXPR_CLAUSE || item->kind == EXPR_CONSTANT || item->kind == EXPR_QUOTED)
      continue;
    Term term = survey_expression(v, item, operands);
    flat->any_unknown |= !is_known(term);
    items[i] = (Expr){.kind = EXPR_OPERAND, .name = item->name, .operand = flat->count};
    CUTE_PUSH(arena, flat->terms, flat->count, term);
  }
  Expr result = *e;
  result.items = items;
  return result;
}

// The results of an op or a call, of which it may give none if they are unknown.
static Terms survey_application(Survey *v, const Expr *e, const Term *operands) {
  Specializer *s = v->s;
  Operands flat = {0};
  Expr applied = flatten(v, e, operands, &flat);
  bool is_call = e->kind == EXPR_CALL || e->row->syntax == SYNTAX_CALL;
  bool is_launch = !is_call && e->row->syntax == SYNTAX_LAUNCH;
  if (!flat.any_unknown) {
    Mark mark = cute_specializer_mark(s);
    Terms results = is_call     ? cute_specialize_call(&s->e, &applied, flat.terms)
                    : is_launch ? cute_specialize_launch(s, &applied, flat.terms)
                                : cute_evaluate_op(&s->e, &applied, flat.terms, NULL);
    if (succeeded(s, mark))
      return results;
  }
  return is_call || is_launch ? survey_call(v, &applied, flat.terms, is_launch) : (Terms){0};
}

// Whether one more level of nesting is within the limits. The caller takes it back.
static bool descend(Specializer *s) {
  cute_evaluator_descend(&s->e);
  return succeeded(s, cute_specializer_mark(s)) && s->steps <= LIMIT_STEPS;
}

static Term survey_expression(Survey *v, const Expr *e, const Term *operands) {
  Specializer *s = v->s;
  if (e->kind == EXPR_OP || e->kind == EXPR_CALL) {
    Terms results = descend(s) ? survey_application(v, e, operands) : (Terms){0};
    s->e.nesting--;
    return results.count == 1 ? results.items[0] : unknown(v);
  }
  Term term = cute_evaluate(&s->e, e, operands);
  return succeeded(s, cute_specializer_mark(s)) ? term : unknown(v);
}

// ---- Ops

static const Term *operands_of(Survey *v, MlirOperation op) {
  Term *terms = CUTE_NEW(v->s->g.arena, Term, mlirOperationGetNumOperands(op));
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    const Term *bound = cute_map_get(&v->s->frame->terms, KEY(operand.ptr));
    terms[i] = bound ? *bound : as_written(v, operand, unknown(v));
  }
  return terms;
}

static bool uses_unknown(Survey *v, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    const Term *bound = cute_map_get(&v->s->frame->terms, KEY(mlirOperationGetOperand(op, i).ptr));
    if (bound && !is_known(*bound))
      return true;
  }
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
    EACH_BLOCK (block, mlirOperationGetRegion(op, i))
      EACH_OP (inner, block)
        if (uses_unknown(v, inner))
          return true;
  return false;
}

static Terms survey_items(Survey *v, MlirOperation op) {
  const Expr *e = cute_op_expression(&v->s->g, op);
  const Term *operands = operands_of(v, op);
  Term *terms = CUTE_NEW(v->s->g.arena, Term, e->count);
  for (int i = 0; i < e->count; i++)
    terms[i] = survey_expression(v, &e->items[i], operands);
  return (Terms){e->count, terms};
}

// Each region once, with unknown arguments, but for a branch that is known not to be taken.
static Terms survey_regions(Survey *v, MlirOperation op) {
  Terms header = cute_op_row_of(op) ? survey_items(v, op) : (Terms){0};
  if (cute_op_is(op, "cute.if")) {
    int64_t truth = header.items[0].type->truth;
    if (header.items[0].type->kind == KIND_BOOL || cute_term_as_int(header.items[0], &truth))
      return cute_op_body(op, !truth).ptr ? survey_block(v, cute_op_body(op, !truth)) : (Terms){0};
  }
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
    EACH_BLOCK (block, mlirOperationGetRegion(op, i)) {
      for (intptr_t j = 0; j < mlirBlockGetNumArguments(block); j++)
        bind(v, mlirBlockGetArgument(block, j), unknown(v));
      survey_block(v, block);
    }
  return (Terms){0};
}

static Terms survey_op(Survey *v, MlirOperation op) {
  Specializer *s = v->s;
  if (!cute_op_row_of(op))
    return survey_regions(v, op);
  if (!mlirOperationGetNumRegions(op))
    return survey_application(v, cute_op_expression(&s->g, op), operands_of(v, op));
  if (!uses_unknown(v, op)) {
    Mark mark = cute_specializer_mark(s);
    Terms results = cute_specialize_op(s, op);
    if (succeeded(s, mark))
      return results;
  }
  return survey_regions(v, op);
}

static Terms survey_block(Survey *v, MlirBlock block) {
  Terms yielded = {0};
  bool within_limits = descend(v->s);
  for (MlirOperation op = mlirBlockGetFirstOperation(block); op.ptr && within_limits;
       op = mlirOperationGetNextInBlock(op)) {
    v->s->steps++;
    const OpRow *row = cute_op_row_of(op);
    if (row && row->syntax == SYNTAX_TERMINATOR) {
      yielded = survey_items(v, op);
      break;
    }
    Terms results = survey_op(v, op);
    intptr_t count = mlirOperationGetNumResults(op);
    for (int i = 0; i < count; i++)
      bind(v, mlirOperationGetResult(op, i),
           results.count == count ? results.items[i] : unknown(v));
  }
  v->s->e.nesting--;
  return yielded;
}

// ---- The module

static void collect_names(Specializer *s, const Expr *e, Map *named) {
  for (int i = 0; i < e->count; i++)
    collect_names(s, &e->items[i], named);
  if (e->kind != EXPR_CONSTANT || e->value->kind != KIND_FUNCTION)
    return;
  MlirOperation function = cute_symbol_find(s, e->value->text);
  if (function.ptr)
    cute_map_set(s->g.arena, named, KEY(function.ptr), function.ptr);
}

// The functions that the definitions name.
static Map named_functions(Specializer *s, Ops definitions) {
  Map named = {0};
  for (int i = 0; i < definitions.count; i++) {
    Ops ops = cute_ops_inside(s->g.arena, definitions.items[i]);
    for (int j = 0; j < ops.count; j++)
      if (cute_op_row_of(ops.items[j]))
        collect_names(s, cute_op_expression(&s->g, ops.items[j]), &named);
  }
  return named;
}

// All functions share one limit of steps. The one that passes it has missed instances, so it is
// forgotten.
static void survey_alone(Survey *v, MlirOperation function) {
  Specializer *s = v->s;
  Mark mark = cute_specializer_mark(s);
  if (cute_op_row_of(function)) {
    intptr_t count = mlirBlockGetNumArguments(cute_op_body(function, 0));
    survey_function(v, function, CUTE_NEW(s->g.arena, Term, count));
  } else {
    s->e.names = cute_op_attribute(function, "cute_names");
    survey_regions(v, function);
  }
  if (s->steps > LIMIT_STEPS)
    cute_specializer_rewind(s, mark);
}

static void survey(Specializer *s, void *data) {
  Survey *v = data;
  v->s = s;
  s->e.target = v->target;
  cute_observations_start(s);
  v->scratch = cute_op_body(cute_specializer_enter_scratch(s, s->module), 0);
  // A function takes its types from its callers, so those that nothing names go first.
  Map named = named_functions(s, v->definitions);
  for (int round = 0; round < 2; round++)
    for (int i = 0; i < v->definitions.count; i++) {
      MlirOperation op = v->definitions.items[i];
      bool is_generic = cute_op_is(op, "cute.func") || cute_op_is(op, "cute.kernel");
      bool is_first = !is_generic || !cute_map_get(&named, KEY(op.ptr));
      if (round == 0 ? is_first && (is_generic || cute_op_is(op, "func.func"))
                     : !is_first && !cute_observations_include(s, op))
        survey_alone(v, op);
    }
  cute_observations_apply(s, v->definitions);
}

void cute_survey_types(MlirOperation module, Ops definitions, const Target *target) {
  cute_specializer_run(module, survey, &(Survey){.definitions = definitions, .target = target});
}
