// The specializer's handle: its start, its symbols, and the way back from an attempt.
#include "passes/specialize/specializer.h"

#include "dialect/dialect.h"

#include <mlir-c/BuiltinAttributes.h>

void cute_specializer_init(Specializer *s, Arena *arena, MlirOperation module) {
  *s = (Specializer){.e = {.g = &s->g, .ir = &s->builder, .call = cute_specialize_call},
                     .g = {.arena = arena},
                     .frame = &s->outermost,
                     .module = module};
  cute_build_init(&s->builder, &s->g, mlirOperationGetContext(module));
  s->builder.location = mlirOperationGetLocation(module);
}

void cute_specializer_report(const Specializer *s, const char *error) {
  cute_diagnose(s->error_location.ptr ? s->error_location : s->builder.location, SEVERITY_ERROR,
                error, NULL);
}

typedef struct SpecializerRun {
  Specializer s;
  void (*work)(Specializer *s, void *data);
  void *data;
} SpecializerRun;

static void guarded(void *data) {
  SpecializerRun *run = data;
  cute_specializer_read_symbols(&run->s,
                                mlirBlockGetFirstOperation(cute_op_body(run->s.module, 0)));
  run->work(&run->s, run->data);
}

bool cute_specializer_run(MlirOperation module, void (*work)(Specializer *s, void *data),
                          void *data) {
  Arena arena = {0};
  SpecializerRun run = {.work = work, .data = data};
  cute_specializer_init(&run.s, &arena, module);
  const char *error = cute_arena_guard(&arena, guarded, &run) ? run.s.g.error : "out of memory";
  if (error)
    cute_specializer_report(&run.s, error);
  cute_arena_release(&arena);
  return !error;
}

MlirOperation cute_specializer_enter_scratch(Specializer *s, MlirOperation module) {
  Builder *b = &s->builder;
  cute_build_move_to_end(b, cute_op_body(module, 0));
  MlirOperation scratch = cute_build_op(b, (OpSpec){"func.func", .region_count = 1});
  cute_build_enter(b, scratch);
  cute_build_move_to_end(b, cute_build_block(b, scratch, 0, 0, NULL));
  return scratch;
}

// ---- Symbols

Key cute_text_key(const Specializer *s, const char *text) {
  return KEY(mlirStringAttrGet(s->builder.context, cute_ref(text)).ptr);
}

void cute_specializer_read_symbols(Specializer *s, MlirOperation first) {
  for (MlirOperation op = first; op.ptr; op = mlirOperationGetNextInBlock(op)) {
    MlirAttribute name = cute_op_attribute(op, "sym_name");
    if (name.ptr)
      cute_map_set(s->g.arena, &s->symbols, KEY(name.ptr), op.ptr);
  }
}

MlirOperation cute_symbol_find(Specializer *s, const char *name) {
  return (MlirOperation){(void *)cute_map_get(&s->symbols, cute_text_key(s, name))};
}

// Sources leave names with a `$` to the compiler, and imports put only a number after it.
Term cute_client_function_add(Specializer *s, const ClientFunction *function) {
  const char *symbol =
      cute_arena_format(s->g.arena, "%s$client%zu", function->name, s->client_functions.count);
  cute_map_set(s->g.arena, &s->client_functions, cute_text_key(s, symbol), function);
  return cute_term_static(&s->e, (Value){.kind = KIND_FUNCTION, .text = symbol});
}

const ClientFunction *cute_client_function_find(Specializer *s, Term callee) {
  if (!s->client_functions.count || callee.type->kind != KIND_FUNCTION)
    return NULL;
  return cute_map_get(&s->client_functions, cute_text_key(s, callee.type->text));
}

// ---- Attempts

Mark cute_specializer_mark(const Specializer *s) {
  return (Mark){s->instance_count, s->observer ? s->observer->count : 0, s->e.elements};
}

void cute_specializer_rewind(Specializer *s, Mark mark) {
  cute_instances_truncate(s, mark.instances);
  s->e.elements = mark.elements;
  if (s->observer)
    s->observer->count = mark.observations;
}
