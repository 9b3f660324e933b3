// The cute-specialize pass: chooses the entry, binds its arguments, and removes generic code.
#include "passes/passes.h"
#include "passes/specialize/walker.h"

#include <string.h>

static const char *name_of(Specializer *s, MlirOperation function) {
  return cute_op_string(s->g.arena, function, "sym_name");
}

static bool is_host_function(MlirOperation op) {
  return (cute_op_is(op, "cute.func") || cute_op_is(op, "func.func")) && cute_op_body(op, 0).ptr;
}

static Ops public_functions(Specializer *s) {
  Ops found = {0};
  EACH_OP (op, cute_op_body(s->module, 0)) {
    const char *visibility = cute_op_string(s->g.arena, op, "sym_visibility");
    if (is_host_function(op) && (!visibility || strcmp(visibility, "public") == 0))
      CUTE_PUSH(s->g.arena, found.items, found.count, op);
  }
  return found;
}

// Null if the choice is open and the options allow that.
static MlirOperation choose_entry(Specializer *s, const SpecializeOptions *options) {
  Ops candidates = public_functions(s);
  const char *wanted = options->entry ? options->entry : "main";
  const char *names = "";
  for (int i = 0; i < candidates.count; i++) {
    const char *name = name_of(s, candidates.items[i]);
    if (strcmp(name, wanted) == 0)
      return candidates.items[i];
    if (i < 16)
      names = cute_arena_format(s->g.arena, "%s%s%s", names, i ? ", " : "", name);
  }
  if (!options->entry && candidates.count == 1)
    return candidates.items[0];
  if (options->entry)
    cute_fail(&s->g, "there is no public host function '%s'; the file has: %s", wanted,
              *names ? names : "none");
  else if (options->entry_optional && !options->binding_count)
    return (MlirOperation){0};
  else if (candidates.count)
    cute_fail(&s->g, "there is no main, so name an entry: one of %s", names);
  else
    cute_fail(&s->g, "there is no public host function to run");
  return (MlirOperation){0};
}

// ---- The entry's parameters

// A func.func has names only where its arguments' locations give them.
static const Parameter *parameters_of(Specializer *s, MlirOperation function, int count) {
  if (cute_op_is(function, "cute.func"))
    return cute_function_parameters(&s->g, function);
  Parameter *parameters = CUTE_NEW(s->g.arena, Parameter, count);
  for (int i = 0; i < count; i++) {
    MlirLocation place = mlirValueGetLocation(mlirBlockGetArgument(cute_op_body(function, 0), i));
    parameters[i].name = cute_arena_format(s->g.arena, "arg%d", i);
    if (mlirLocationIsAName(place)) {
      MlirStringRef name = mlirIdentifierStr(mlirLocationNameGetName(place));
      parameters[i].name = cute_arena_string(s->g.arena, name.data, name.length);
    }
  }
  return parameters;
}

// A default may call functions that write ops, so it is evaluated in a function that is dropped.
static Term constant_default(Specializer *s, MlirOperation entry, const Parameter *parameter) {
  Builder outer = s->builder;
  MlirOperation scratch = cute_specializer_enter_scratch(s, s->module);
  Term term = cute_parameter_default(s, entry, parameter);
  if (!cute_term_is_static(term))
    cute_fail(&s->g, "the default of '%s' is not known at compile time", parameter->name);
  mlirOperationDestroy(scratch);
  s->builder = outer;
  return (Term){.type = term.type};
}

static Term entry_parameter(Specializer *s, MlirOperation entry, int index,
                            const Parameter *parameter, const Argument *argument) {
  MlirValue value = mlirBlockGetArgument(cute_op_body(entry, 0), index);
  Term declared = cute_term_of(&s->e, value);
  if (declared.type->kind != KIND_ANY && !parameter->fallback)
    return declared;
  if (!argument)
    return constant_default(s, entry, parameter);
  if (parameter->fallback)
    return argument->term;
  return (Term){.type = cute_type_at_run_time(&s->g, argument->term.type)};
}

// Checks the bindings against a public function, and writes a generic one as a func.func.
static void specialize_host(Specializer *s, MlirOperation entry, int binding_count,
                            const Binding *bindings, bool is_entry) {
  Arena *arena = s->g.arena;
  s->builder.location = mlirOperationGetLocation(entry);
  Argument *arguments = CUTE_NEW(arena, Argument, binding_count);
  for (int i = 0; i < binding_count; i++) {
    const Value *type = cute_type_parse(&s->g, bindings[i].type, strlen(bindings[i].type));
    arguments[i] = (Argument){bindings[i].name, {.type = type}};
  }
  int count = (int)mlirBlockGetNumArguments(cute_op_body(entry, 0));
  const Parameter *parameters = parameters_of(s, entry, count);
  const int *matches =
      cute_match_arguments(s, name_of(s, entry), count, parameters, binding_count, arguments);
  Term *terms = CUTE_NEW(arena, Term, count);
  MlirAttribute *signature = CUTE_NEW(arena, MlirAttribute, count);
  for (int i = 0; i < count && !s->g.error; i++) {
    const Argument *argument = matches[i] < 0 ? NULL : &arguments[matches[i]];
    terms[i] = entry_parameter(s, entry, i, &parameters[i], argument);
    signature[i] = cute_entry_describe(s, parameters[i].name, terms[i], parameters[i].fallback);
  }
  MlirOperation typed = entry;
  if (cute_op_is(entry, "cute.func"))
    typed = cute_specialize_generic(s, entry, terms, name_of(s, entry));
  if (is_entry && !s->g.error)
    cute_entry_mark(s, typed, count, signature);
}

// ---- The module

static void specialize(Specializer *s, void *data) {
  const SpecializeOptions *options = data;
  EACH_OP (op, cute_op_body(s->module, 0)) {
    if (cute_op_attribute(op, "cute_entry").ptr)
      return;
    if (cute_op_is(op, "cute.import") && !s->g.error) {
      s->error_location = mlirOperationGetLocation(op);
      cute_fail(&s->g, "imports must be resolved first, by cute-import");
    }
  }
  const char *target = options->target ? options->target : CUTE_DEFAULT_TARGET;
  s->e.target = cute_target_find(target);
  if (!s->e.target)
    cute_fail(&s->g, "unknown target '%s'; the targets run from sm_80 to sm_121f", target);
  MlirOperation entry = choose_entry(s, options);
  if (s->g.error)
    return;

  Ops roots = entry.ptr ? (Ops){1, &entry} : public_functions(s);
  cute_specialize_typed_functions(s);
  for (int i = 0; i < roots.count && !s->g.error; i++)
    specialize_host(s, roots.items[i], options->binding_count, options->bindings, entry.ptr);
  if (!s->g.error)
    cute_specializer_finish_module(s);
}

bool cute_pass_specialize(MlirOperation module, const SpecializeOptions *options) {
  return cute_specializer_run(module, specialize, (void *)options);
}
