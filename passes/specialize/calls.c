// Finds callees, inlines calls, and writes generic functions as typed ones.
#include "dialect/dialect.h"
#include "passes/specialize/walker.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>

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
  MlirType type = mlirTypeAttrGetValue(cute_op_attribute(function, "function_type"));
  Terms arguments = cute_evaluate_arguments(s, call, operands);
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

static Terms call_hook(Specializer *s, const ClientFunction *hook, const Expr *call,
                       const Term *operands) {
  if (!hook->call)
    cute_fail(&s->g, "@%s is a kernel, which needs cute.launch", hook->name);
  Terms arguments = cute_evaluate_arguments(s, call, operands);
  const char **names = CUTE_NEW(s->g.arena, const char *, arguments.count);
  for (int i = 0; i < arguments.count; i++)
    names[i] = call->items[1 + i].name;
  return s->g.error || !hook->call ? (Terms){0} : hook->call(s, hook, arguments, names);
}

Terms cute_specialize_call(Evaluator *e, const Expr *call, const Term *operands) {
  Specializer *s = (Specializer *)e;
  Term callee = cute_evaluate(e, &call->items[0], operands);
  const ClientFunction *hook = cute_client_function_find(s, callee);
  if (hook)
    return call_hook(s, hook, call, operands);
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

MlirOperation cute_specialize_generic(Specializer *s, MlirOperation function, const Term *terms,
                                      const char *name) {
  if (s->g.error)
    return (MlirOperation){0};
  bool is_kernel = cute_op_is(function, "cute.kernel");
  MlirLocation caller = s->builder.location;
  s->builder.location = mlirOperationGetLocation(function);
  OpenFunction typed = cute_specializer_begin_function(s, name, is_kernel);
  const Parameter *parameters = cute_function_parameters(&s->g, function);
  int count = (int)mlirBlockGetNumArguments(cute_op_body(function, 0));
  Term *inner = CUTE_NEW(s->g.arena, Term, count);
  for (int i = 0; i < count; i++)
    inner[i] = cute_specializer_add_parameter(s, &typed, terms[i], parameters[i].unaliased);
  for (int i = 0; i < count; i++)
    inner[i] = cute_parameter_accept(s, function, i, inner[i]);
  Terms results = inline_body(s, function, inner, is_kernel ? caller : (MlirLocation){0});
  cute_specializer_end_function(s, &typed, results);
  s->builder.location = caller;
  return typed.op;
}
