// Matches arguments to parameters, inlines calls, and writes generic functions as typed ones.
#include "dialect/dialect.h"
#include "dialect/rules/tensor.h"
#include "passes/specialize/specializer.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

MlirOperation cute_symbol_find(Specializer *s, const char *name) {
  MlirAttribute key = mlirStringAttrGet(s->builder.context, cute_ref(name));
  return (MlirOperation){(void *)cute_map_get(&s->symbols, KEY(key.ptr))};
}

MlirOperation cute_symbol_resolve(Specializer *s, Term callee) {
  if (callee.type->kind != KIND_FUNCTION) {
    cute_fail(&s->g, "only a function can be called, but this is %s",
              cute_type_text(&s->g, callee.type));
    return (MlirOperation){0};
  }
  MlirOperation function = cute_symbol_find(s, callee.type->text);
  if (!function.ptr)
    cute_fail(&s->g, "there is no function @%s; is a cute.import missing?", callee.type->text);
  return function;
}

MlirOperation cute_callee_resolve(Specializer *s, Term callee, bool is_launch) {
  MlirOperation function = cute_symbol_resolve(s, callee);
  if (s->g.error)
    return function;
  if (is_launch && !cute_op_is(function, "cute.kernel"))
    cute_fail(&s->g, "@%s is not a cute.kernel", callee.type->text);
  if (!is_launch && !cute_op_is(function, "cute.func") && !cute_op_is(function, "func.func"))
    cute_fail(&s->g, "@%s is not a cute.func or func.func; a kernel needs cute.launch",
              callee.type->text);
  return function;
}

// ---- Arguments

static const char *signature_text(Specializer *s, const char *function, int count,
                                  const Parameter *parameters) {
  const char *text = "";
  for (int i = 0; i < count; i++)
    text = cute_arena_format(s->g.arena, "%s%s%s", text, i ? ", " : "", parameters[i].name);
  return cute_arena_format(s->g.arena, "@%s(%s)", function, text);
}

const int *cute_match_arguments(Specializer *s, const char *function, int parameter_count,
                                const Parameter *parameters, int count, const Argument *arguments) {
  int *matches = CUTE_NEW(s->g.arena, int, parameter_count);
  for (int p = 0; p < parameter_count; p++)
    matches[p] = -1;
  for (int a = 0; a < count; a++) {
    if (!arguments[a].name)
      continue;
    int p = 0;
    while (p < parameter_count && strcmp(parameters[p].name, arguments[a].name) != 0)
      p++;
    if (p == parameter_count)
      cute_fail(&s->g, "%s has no parameter '%s'",
                signature_text(s, function, parameter_count, parameters), arguments[a].name);
    else if (matches[p] >= 0)
      cute_fail(&s->g, "parameter '%s' of @%s is given twice", arguments[a].name, function);
    else
      matches[p] = a;
  }
  for (int a = 0, p = 0; a < count; a++) {
    if (arguments[a].name)
      continue;
    while (p < parameter_count && matches[p] >= 0)
      p++;
    if (p == parameter_count)
      cute_fail(&s->g, "%s takes %d argument%s, but got %d",
                signature_text(s, function, parameter_count, parameters), parameter_count,
                parameter_count == 1 ? "" : "s", count);
    else
      matches[p] = a;
  }
  return matches;
}

static void require_default(Specializer *s, MlirOperation function, const Parameter *parameter) {
  if (!parameter->fallback)
    cute_fail(&s->g, "parameter '%s' of @%s has no argument", parameter->name,
              cute_op_string(s->g.arena, function, "sym_name"));
}

static MlirType type_of_typed(MlirOperation function) {
  return mlirTypeAttrGetValue(cute_op_attribute(function, "function_type"));
}

static void match_typed(Specializer *s, MlirOperation function, int count,
                        const Argument *arguments) {
  const char *name = cute_op_string(s->g.arena, function, "sym_name");
  int wanted = (int)mlirFunctionTypeGetNumInputs(type_of_typed(function));
  if (count != wanted)
    cute_fail(&s->g, "@%s takes %d argument%s, but got %d", name, wanted, wanted == 1 ? "" : "s",
              count);
  for (int i = 0; i < count; i++)
    if (arguments[i].name)
      cute_fail(&s->g, "@%s is a func.func, whose parameters have no names", name);
}

const int *cute_match_call(Specializer *s, MlirOperation function, const Expr *call) {
  Argument *arguments = CUTE_NEW(s->g.arena, Argument, call->count);
  int count = 0;
  for (const Expr *item = call->items + 1; item < call->items + call->count; item++)
    if (item->kind != EXPR_CLAUSE)
      arguments[count++].name = item->name;
  if (cute_op_is(function, "func.func")) {
    match_typed(s, function, count, arguments);
    return NULL;
  }
  const char *name = cute_op_string(s->g.arena, function, "sym_name");
  const Parameter *parameters = cute_function_parameters(&s->g, function);
  int parameter_count = (int)mlirBlockGetNumArguments(cute_op_body(function, 0));
  const int *matches = cute_match_arguments(s, name, parameter_count, parameters, count, arguments);
  for (int i = 0; i < parameter_count; i++)
    if (matches[i] < 0)
      require_default(s, function, &parameters[i]);
  return matches;
}

Term cute_parameter_default(Specializer *s, MlirOperation function, const Parameter *parameter) {
  require_default(s, function, parameter);
  if (!parameter->fallback)
    return cute_term_int(&s->e, 1);
  MlirAttribute names = s->e.names;
  s->e.names = cute_op_attribute(function, "cute_names");
  Term term = cute_evaluate(&s->e, parameter->fallback, NULL);
  s->e.names = names;
  return term;
}

Term cute_parameter_accept(Specializer *s, MlirOperation function, int index, Term term) {
  MlirValue parameter = mlirBlockGetArgument(cute_op_body(function, 0), index);
  const Value *type = cute_type_value(&s->g, mlirValueGetType(parameter));
  if (type->kind == KIND_ANY || s->g.error)
    return term;
  term = cute_term_cast(&s->e, term, type);
  if (s->g.error)
    s->g.error = cute_arena_format(s->g.arena, "parameter '%s' of @%s: %s",
                                   cute_function_parameters(&s->g, function)[index].name,
                                   cute_op_string(s->g.arena, function, "sym_name"), s->g.error);
  return term;
}

static Terms evaluate_arguments(Specializer *s, const Expr *call, const Term *operands) {
  Term *terms = CUTE_NEW(s->g.arena, Term, call->count);
  int count = 0;
  for (const Expr *item = call->items + 1; item < call->items + call->count; item++)
    if (item->kind != EXPR_CLAUSE)
      terms[count++] = cute_evaluate(&s->e, item, operands);
  return (Terms){count, terms};
}

const Term *cute_bind_call(Specializer *s, MlirOperation function, const Expr *call,
                           const Term *operands) {
  Terms arguments = evaluate_arguments(s, call, operands);
  const int *matches = cute_match_call(s, function, call);
  const Parameter *parameters = cute_function_parameters(&s->g, function);
  int parameter_count = (int)mlirBlockGetNumArguments(cute_op_body(function, 0));
  Term *terms = CUTE_NEW(s->g.arena, Term, parameter_count);
  for (int i = 0; i < parameter_count; i++) {
    Term term = matches[i] < 0 ? cute_parameter_default(s, function, &parameters[i])
                               : arguments.items[matches[i]];
    terms[i] = cute_parameter_accept(s, function, i, term);
  }
  return terms;
}

// ---- Calls

static Terms inline_body(Specializer *s, MlirOperation function, const Term *terms,
                         MlirLocation caller) {
  if (s->g.error)
    return (Terms){0};
  Frame *outer = s->frame;
  Frame frame = {.caller = caller, .depth = outer->depth + 1};
  MlirBlock body = cute_op_body(function, 0);
  MlirAttribute names = s->e.names;
  s->frame = &frame;
  s->e.names = cute_op_attribute(function, "cute_names");
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
    cute_frame_bind(s, mlirBlockGetArgument(body, i), terms[i]);
  Terms results = cute_specialize_block(s, body);
  s->frame = outer;
  s->e.names = names;
  return results;
}

static Terms call_typed(Specializer *s, MlirOperation function, const Expr *call,
                        const Term *operands) {
  Arena *arena = s->g.arena;
  const char *name = cute_op_string(arena, function, "sym_name");
  MlirType type = type_of_typed(function);
  Terms arguments = evaluate_arguments(s, call, operands);
  int count = arguments.count;
  cute_match_call(s, function, call);
  MlirValue *values = CUTE_NEW(arena, MlirValue, count);
  for (int i = 0; i < count && !s->g.error; i++) {
    const Value *input = cute_type_value(&s->g, mlirFunctionTypeGetInput(type, i));
    values[i] = cute_term_ssa(&s->e, cute_term_cast(&s->e, arguments.items[i], input));
  }
  if (s->in_kernel)
    cute_kernel_needs(s, name);
  int result_count = (int)mlirFunctionTypeGetNumResults(type);
  MlirType *types = CUTE_NEW(arena, MlirType, result_count);
  for (int i = 0; i < result_count; i++)
    types[i] = mlirFunctionTypeGetResult(type, i);
  MlirAttribute callee = mlirFlatSymbolRefAttrGet(s->builder.context, cute_ref(name));
  MlirOperation op =
      cute_build_op(&s->builder, (OpSpec){"func.call", .operands = values, .operand_count = count,
                                          .results = types, .result_count = result_count,
                                          ATTRIBUTES(cute_named(&s->builder, "callee", callee))});
  Term *results = CUTE_NEW(arena, Term, result_count);
  for (int i = 0; i < result_count; i++)
    results[i] = cute_term_of(&s->e, cute_build_result(op, i));
  return (Terms){result_count, results};
}

Terms cute_specialize_call(Evaluator *e, const Expr *call, const Term *operands) {
  Specializer *s = (Specializer *)e;
  Term callee = cute_evaluate(e, &call->items[0], operands);
  MlirOperation function = cute_callee_resolve(s, callee, false);
  if (s->g.error)
    return (Terms){0};
  if (cute_op_is(function, "func.func"))
    return call_typed(s, function, call, operands);
  if (s->frame->depth >= LIMIT_CALL_DEPTH) {
    cute_fail(&s->g,
              "calls nest more than %d deep at @%s: a recursion must end on a condition that is "
              "known at compile time",
              LIMIT_CALL_DEPTH, callee.type->text);
    MlirLocation here = s->builder.location;
    s->error_location = mlirLocationIsACallSite(here) ? mlirLocationCallSiteGetCallee(here) : here;
    return (Terms){0};
  }
  s->frame->depth++; // a default may call too
  const Term *terms = cute_bind_call(s, function, call, operands);
  s->frame->depth--;
  return inline_body(s, function, terms, s->builder.location);
}

// ---- Whole functions

static MlirAttribute argument_attributes(Specializer *s, const Parameter *parameter) {
  MlirNamedAttribute noalias = cute_named_unit(&s->builder, "llvm.noalias");
  return mlirDictionaryAttrGet(s->builder.context, parameter->unaliased, &noalias);
}

static MlirType return_from(Specializer *s, bool is_kernel, Terms results, int count,
                            const MlirType *inputs) {
  if (is_kernel && results.count)
    cute_fail(&s->g, "a kernel cannot return values");
  MlirValue *values = CUTE_NEW(s->g.arena, MlirValue, results.count);
  MlirType *types = CUTE_NEW(s->g.arena, MlirType, results.count);
  for (int i = 0; i < results.count; i++) {
    if (cute_value_holds_registers(&s->g, results.items[i].type))
      cute_fail(&s->g, "an entry cannot return a fragment, which ends with it");
    values[i] = cute_term_ssa(&s->e, results.items[i]);
    types[i] = cute_build_type_of(&s->builder, values[i]);
  }
  cute_build_op(&s->builder, (OpSpec){is_kernel ? "gpu.return" : "func.return", .operands = values,
                                      .operand_count = results.count});
  return mlirFunctionTypeGet(s->builder.context, count, inputs, results.count, types);
}

MlirOperation cute_specialize_generic(Specializer *s, MlirOperation function, const Term *terms,
                                      const char *kind, const char *name, MlirBlock destination) {
  if (s->g.error)
    return (MlirOperation){0};
  Builder *b = &s->builder;
  Builder outer = *b;
  bool is_kernel = strcmp(kind, "gpu.func") == 0;
  b->location = mlirOperationGetLocation(function);
  cute_builder_move_to_end(b, destination);
  MlirOperation typed = cute_build_op(
      b, (OpSpec){kind, ATTRIBUTES(cute_named_string(b, "sym_name", name)), .region_count = 1});
  MlirBlock body = cute_build_block(b, typed, 0, 0, NULL);

  const Parameter *parameters = cute_function_parameters(&s->g, function);
  int parameter_count = (int)mlirBlockGetNumArguments(cute_op_body(function, 0));
  Term *inner = CUTE_NEW(s->g.arena, Term, parameter_count);
  MlirType *inputs = CUTE_NEW(s->g.arena, MlirType, parameter_count);
  MlirAttribute *attributes = CUTE_NEW(s->g.arena, MlirAttribute, parameter_count);
  bool any_unaliased = false;
  int count = 0;
  for (int i = 0; i < parameter_count; i++) {
    inner[i].type = terms[i].type;
    if (cute_term_is_static(terms[i]))
      continue;
    if (terms[i].type->kind != KIND_FOREIGN)
      inputs[count] = cute_type_get(&s->g, b->context, terms[i].type);
    else
      inputs[count] = mlirValueGetType(terms[i].ssa);
    attributes[count] = argument_attributes(s, &parameters[i]);
    any_unaliased |= parameters[i].unaliased;
    inner[i].ssa = mlirBlockAddArgument(body, inputs[count++], b->location);
  }
  if (any_unaliased)
    mlirOperationSetAttributeByName(typed, cute_ref("arg_attrs"),
                                    mlirArrayAttrGet(b->context, count, attributes));

  cute_builder_enter(b, typed);
  cute_builder_move_to_end(b, body);
  for (int i = 0; i < parameter_count; i++)
    inner[i] = cute_parameter_accept(s, function, i, inner[i]);
  Terms results = inline_body(s, function, inner, is_kernel ? outer.location : (MlirLocation){0});
  MlirType type = return_from(s, is_kernel, results, count, inputs);
  mlirOperationSetAttributeByName(typed, cute_ref("function_type"), mlirTypeAttrGet(type));
  *b = outer;
  return typed;
}
