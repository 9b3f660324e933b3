// The frame around a use of the specializer, and the way back from an attempt.
#include "passes/specialize/specializer.h"

#include "dialect/dialect.h"

typedef struct SpecializerRun {
  Specializer s;
  void (*work)(Specializer *s, void *data);
  void *data;
} SpecializerRun;

static void guarded(void *data) {
  SpecializerRun *run = data;
  Specializer *s = &run->s;
  EACH_OP (op, cute_op_body(s->module, 0)) {
    MlirAttribute name = cute_op_attribute(op, "sym_name");
    if (name.ptr)
      cute_map_set(s->g.arena, &s->symbols, KEY(name.ptr), op.ptr);
  }
  run->work(s, run->data);
}

bool cute_specializer_run(MlirOperation module, void (*work)(Specializer *s, void *data),
                          void *data) {
  Arena arena = {0};
  Frame outermost = {0};
  SpecializerRun run = {
      {.g = {.arena = &arena}, .frame = &outermost, .module = module}, work, data};
  Specializer *s = &run.s;
  s->e = (Evaluator){.g = &s->g, .ir = &s->builder, .call = cute_specialize_call};
  cute_builder_init(&s->builder, &s->g, mlirOperationGetContext(module));
  s->builder.location = mlirOperationGetLocation(module);
  const char *error = cute_arena_guard(&arena, guarded, &run) ? s->g.error : "out of memory";
  if (error)
    cute_diagnose(s->error_location.ptr ? s->error_location : s->builder.location, SEVERITY_ERROR,
                  error, NULL);
  cute_arena_release(&arena);
  return !error;
}

MlirOperation cute_specializer_enter_scratch(Specializer *s) {
  Builder *b = &s->builder;
  cute_builder_move_to_end(b, cute_op_body(s->module, 0));
  MlirOperation scratch = cute_build_op(b, (OpSpec){"func.func", .region_count = 1});
  cute_builder_enter(b, scratch);
  cute_builder_move_to_end(b, cute_build_block(b, scratch, 0, 0, NULL));
  return scratch;
}

Mark cute_specializer_mark(const Specializer *s) {
  return (Mark){s->instance_count, s->sightings ? s->sightings->count : 0};
}

void cute_specializer_rewind(Specializer *s, Mark mark) {
  cute_instances_truncate(s, mark.instances);
  if (s->sightings)
    s->sightings->count = mark.sightings;
}
