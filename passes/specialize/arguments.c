// Matches the arguments of a call or a launch to parameters.
#include "dialect/dialect.h"
#include "passes/specialize/walker.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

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

static void match_typed(Specializer *s, MlirOperation function, int count,
                        const Argument *arguments) {
  const char *name = cute_op_string(s->g.arena, function, "sym_name");
  int wanted = (int)mlirFunctionTypeGetNumInputs(
      mlirTypeAttrGetValue(cute_op_attribute(function, "function_type")));
  if (count != wanted)
    cute_fail(&s->g, "@%s takes %d argument%s, but got %d", name, wanted, wanted == 1 ? "" : "s",
              count);
  for (int i = 0; i < count; i++)
    if (arguments[i].name)
      cute_fail(&s->g, "@%s is a func.func, whose parameters have no names", name);
}

// They have only their names.
static const Argument *arguments_of(Specializer *s, const Expr *call, int *count) {
  Argument *arguments = CUTE_NEW(s->g.arena, Argument, call->count);
  *count = 0;
  for (const Expr *item = call->items + 1; item < call->items + call->count; item++)
    if (item->kind != EXPR_CLAUSE)
      arguments[(*count)++].name = item->name;
  return arguments;
}

const int *cute_match_call(Specializer *s, MlirOperation function, const Expr *call) {
  int count;
  const Argument *arguments = arguments_of(s, call, &count);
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

Terms cute_evaluate_arguments(Specializer *s, const Expr *call, const Term *operands) {
  Term *terms = CUTE_NEW(s->g.arena, Term, call->count);
  int count = 0;
  for (const Expr *item = call->items + 1; item < call->items + call->count; item++)
    if (item->kind != EXPR_CLAUSE)
      terms[count++] = cute_evaluate(&s->e, item, operands);
  return (Terms){count, terms};
}

const Term *cute_bind_call(Specializer *s, MlirOperation function, const Expr *call,
                           const Term *operands) {
  Terms arguments = cute_evaluate_arguments(s, call, operands);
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

Terms cute_bind_client_kernel(Specializer *s, const ClientFunction *kernel, const Expr *launch,
                              const Term *operands) {
  Terms given = cute_evaluate_arguments(s, launch, operands);
  int count;
  const Argument *arguments = arguments_of(s, launch, &count);
  const int *matches = cute_match_arguments(s, kernel->name, kernel->parameter_count,
                                            kernel->parameters, count, arguments);
  Term *terms = CUTE_NEW(s->g.arena, Term, kernel->parameter_count + kernel->captures.count);
  for (int i = 0; i < kernel->parameter_count && !s->g.error; i++) {
    if (matches[i] < 0)
      cute_fail(&s->g, "it has no argument");
    else
      terms[i] = cute_term_cast(&s->e, given.items[matches[i]], kernel->types[i].type);
    if (s->g.error)
      s->g.error = cute_arena_format(s->g.arena, "parameter '%s' of @%s: %s",
                                     kernel->parameters[i].name, kernel->name, s->g.error);
  }
  for (int i = 0; i < kernel->captures.count; i++)
    terms[kernel->parameter_count + i] = kernel->captures.items[i];
  return (Terms){s->g.error ? 0 : kernel->parameter_count + kernel->captures.count, terms};
}
