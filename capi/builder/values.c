// The numbers by which a client knows terms, and the checks of where each may be used.
#include "capi/builder/handle.h"

#include "dialect/rules/tensor.h"

#include <string.h>

CuteValue cute_handle_add(CuteBuilder *b, Term term) {
  if (b->s.g.error)
    return 0;
  BuiltValue value = {.term.type = term.type};
  if (!cute_term_is_static(term))
    value = (BuiltValue){.term = term, .scope = b->region->scope};
  CUTE_PUSH(&b->arena, b->values, b->value_count, value);
  return (uint64_t)b->serial << 32 | (uint32_t)b->value_count;
}

void cute_handle_add_all(CuteBuilder *b, Terms terms, CuteValue *values) {
  for (int i = 0; values && i < terms.count; i++)
    values[i] = cute_handle_add(b, terms.items[i]);
}

void cute_values_clear(CuteValue *values, int count) {
  for (int i = 0; values && i < count; i++)
    values[i] = 0;
}

// ---- Uses

// Which value a message is about. It is spelled only for a failure.
typedef struct Subject {
  const char *what, *name;
  int index; // negative if there is only one
} Subject;

static const char *spell(CuteBuilder *b, Subject subject) {
  if (subject.name)
    return cute_arena_format(&b->arena, "%s '%s'", subject.what, subject.name);
  return subject.index < 0 ? subject.what
                           : cute_arena_format(&b->arena, "%s %d", subject.what, subject.index);
}

static BuiltValue *find(CuteBuilder *b, CuteValue value, Subject subject) {
  uint32_t index = (uint32_t)value - 1;
  if (value >> 32 == b->serial && index < (uint32_t)b->value_count)
    return &b->values[index];
  cute_handle_refuse(b,
                     value ? "%s is no value of this builder" : "%s comes from a call that failed",
                     spell(b, subject));
  return NULL;
}

BuiltValue *cute_handle_find(CuteBuilder *b, CuteValue value, const char *what) {
  return find(b, value, (Subject){what, NULL, -1});
}

// The parameter of the open kernel that stands for a value of host code.
static Term capture(CuteBuilder *b, Term outer, Subject subject) {
  ClientRegion *region = b->kernel;
  const Term *known = cute_map_get(&region->function.parameters, KEY(outer.ssa.ptr));
  if (known)
    return *known;
  if (cute_value_holds_registers(&b->s.g, outer.type)) {
    cute_fail(&b->s.g, "%s: a kernel cannot reach the host's fragment %s", spell(b, subject),
              cute_type_text(&b->s.g, outer.type));
    return outer;
  }
  Term *inner = CUTE_NEW(&b->arena, Term, 1);
  *inner = cute_specializer_add_parameter(&b->s, &region->function.open, outer, false);
  cute_map_set(&b->arena, &region->function.parameters, KEY(outer.ssa.ptr), inner);
  Terms *captures = &region->function.kernel->captures;
  CUTE_PUSH(&b->arena, region->function.captures, captures->count, outer);
  captures->items = region->function.captures;
  return *inner;
}

static bool can_capture(const CuteBuilder *b, const Scope *scope) {
  const OpenFunction *kernel = b->kernel ? &b->kernel->function.open : NULL;
  return kernel && kernel->op.ptr == b->s.builder.function.ptr &&
         kernel->outer.function.ptr == scope->function.ptr;
}

static Term use(CuteBuilder *b, CuteValue number, Subject subject) {
  const BuiltValue *value = b->s.g.error ? NULL : find(b, number, subject);
  if (!value)
    return cute_term_int(&b->s.e, 1);
  const Scope *scope = value->scope;
  if (!scope || (scope->open && scope->function.ptr == b->s.builder.function.ptr))
    return value->term;
  if (!scope->open)
    cute_handle_refuse(b, "%s was made in %s that has ended", spell(b, subject), scope->what);
  else if (can_capture(b, scope))
    return capture(b, value->term, subject);
  else
    cute_handle_refuse(b,
                       "%s was made outside the kernel or func.func that called this hook; pass "
                       "it as an argument",
                       spell(b, subject));
  return cute_term_int(&b->s.e, 1);
}

Term cute_handle_use(CuteBuilder *b, CuteValue value, const char *what) {
  return use(b, value, (Subject){what, NULL, -1});
}

Terms cute_handle_use_all(CuteBuilder *b, CuteValues values, const char *what) {
  if (values.count < 0 || (values.count && !values.items)) {
    cute_handle_refuse(b, "a list has a count of %d%s", values.count,
                       values.count < 0 ? "" : ", but no items");
    return (Terms){0};
  }
  Term *terms = CUTE_NEW(&b->arena, Term, values.count);
  for (int i = 0; i < values.count; i++)
    terms[i] = use(b, values.items[i], (Subject){what, values.names ? values.names[i] : NULL, i});
  return (Terms){values.count, terms};
}

const char *const *cute_handle_names(CuteBuilder *b, CuteValues values) {
  if (!values.names || b->s.g.error)
    return NULL;
  const char **names = CUTE_NEW(&b->arena, const char *, values.count);
  for (int i = 0; i < values.count; i++)
    if (values.names[i] && *values.names[i])
      names[i] = cute_arena_string(&b->arena, values.names[i], strlen(values.names[i]));
  return names;
}

// ---- Constants

void cute_handle_require_concrete(CuteBuilder *b, const Value *type) {
  if (type->kind == KIND_ANY)
    cute_handle_refuse(b, "the type 'any' is only for generic source");
  for (int i = 0; i < type->field_count; i++)
    cute_handle_require_concrete(b, type->fields[i].value);
}

typedef struct ConstantCall {
  CuteArgument constant;
  CuteValue result;
} ConstantCall;

static void make_constant(CuteBuilder *b, void *data) {
  ConstantCall *call = data;
  Description description;
  if (!cute_argument_describe(&b->arena, &call->constant, &description)) {
    cute_handle_refuse(b, "%s", cute_error_message());
    return;
  }
  Term term = {.type = description.type};
  cute_handle_require_concrete(b, term.type);
  if (!cute_term_is_static(term))
    cute_handle_refuse(b, "a constant must be static, but %s is known only at run time%s",
                       description.text,
                       term.type->kind == KIND_SCALAR ? "; the op convert makes a scalar" : "");
  call->result = cute_handle_add(b, term);
}

CuteValue cute_builder_constant(CuteBuilder *builder, CuteArgument constant) {
  ConstantCall call = {constant, 0};
  cute_handle_run(builder, make_constant, &call);
  return call.result;
}
