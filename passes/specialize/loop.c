// Writes a run-time loop as an scf.for or an scf.while.
#include "dialect/rules/cast.h"
#include "passes/passes.h"
#include "passes/specialize/specializer.h"

#include <mlir-c/BuiltinAttributes.h>

// ---- Bounds

const char *const cute_loop_bound_names[3] = {"a loop's start", "a loop's end", "a loop's step"};

void cute_specializer_require_step(Specializer *s, Term step) {
  Value message = {.kind = KIND_STRING, .text = "a loop's step must be positive, but is {}"};
  Term positive = APPLY(&s->e, "gt", step, cute_term_int(&s->e, 0));
  APPLY(&s->e, "assert", positive, cute_term_static(&s->e, message), step);
}

// The counter is stepped before it is compared, so it must have room for a step beyond the end.
static void require_room(Specializer *s, Term end, Term step, int width) {
  int64_t number;
  if (cute_term_as_int(step, &number) && number == 1)
    return;
  Value message = {.kind = KIND_STRING,
                   .text = "overflow: a loop to {} in steps of {} needs more than {} bits"};
  Term most = cute_term_int(&s->e, width == 64 ? INT64_MAX : INT32_MAX);
  Term beyond = APPLY(&s->e, "sub", step, cute_term_int(&s->e, 1));
  Term fits = APPLY(&s->e, "le", end, APPLY(&s->e, "sub", most, beyond));
  APPLY(&s->e, "assert", fits, cute_term_static(&s->e, message), end, step,
        cute_term_int(&s->e, width));
}

static void prepare_bounds(Specializer *s, OpenLoop *loop, const Term *terms) {
  Int bounds[3];
  int width = 32;
  for (int i = 0; i < 3; i++) {
    bounds[i] = cute_value_int(&s->g, terms[i].type, cute_loop_bound_names[i]);
    width = cute_int_width(bounds[i]) == 64 ? 64 : width;
  }
  cute_specializer_require_step(s, terms[2]);
  if (width == 32 && cute_int_is_static(bounds[1]) && cute_int_is_static(bounds[2]) &&
      bounds[1].value + bounds[2].value - 1 > INT32_MAX)
    width = 64;
  Term leaves[3];
  for (int i = 0; i < 3; i++)
    leaves[i] = APPLY(&s->e, "make_int_tuple", terms[i]);
  require_room(s, leaves[1], leaves[2], width);
  Int counter = {cute_gcd(cute_int_divisor(bounds[0]), cute_int_divisor(bounds[2])), width, NULL};
  loop->bound_count = 3;
  loop->counter_type = cute_value_of_int(&s->g, counter);
  const Value *scalar = cute_value_of_scalar(&s->g, width == 64 ? ELEMENT_I64 : ELEMENT_I32, NULL);
  for (int i = 0; i < 3; i++)
    loop->bounds[i] = cute_term_cast(&s->e, leaves[i], scalar).ssa;
}

void cute_specializer_prepare_loop(Specializer *s, OpenLoop *loop, const Term *bounds,
                                   Terms initial) {
  if (bounds)
    prepare_bounds(s, loop, bounds);
  loop->initial = initial;
  loop->carried = cute_carried_like(s, initial, loop->names);
  cute_carried_allocate(s, loop->carried);
  loop->location = s->builder.location;
  loop->after = s->builder.position;
  loop->mark = cute_specializer_mark(s);
}

// ---- Regions

static void annotate(Specializer *s, const OpenLoop *loop) {
  const char *unroll = loop->unroll == 1
                           ? "disable = true"
                           : cute_arena_format(s->g.arena, "count = %d : i32", loop->unroll);
  const char *text = cute_arena_format(s->g.arena, "#llvm.loop_annotation<unroll = <%s>>", unroll);
  mlirOperationSetAttributeByName(loop->op, cute_ref("loop_annotation"),
                                  mlirAttributeParseGet(s->builder.context, cute_ref(text)));
  if (loop->unroll > 1 && s->in_kernel && s->gpu_module.ptr)
    mlirOperationSetAttributeByName(s->gpu_module, cute_ref(ATTRIBUTE_UNROLLS),
                                    mlirUnitAttrGet(s->builder.context));
}

static Terms enter_region(Specializer *s, OpenLoop *loop, int region) {
  MlirBlock block = cute_build_block(&s->builder, loop->op, region, 0, NULL);
  if (loop->bound_count)
    mlirBlockAddArgument(block, mlirValueGetType(loop->bounds[0]), loop->location);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(loop->op); i++)
    mlirBlockAddArgument(block, mlirValueGetType(mlirOperationGetResult(loop->op, i)),
                         loop->location);
  cute_build_move_to_end(&s->builder, block);
  if (loop->bound_count)
    loop->counter = cute_term_cast(&s->e, cute_term_of(&s->e, mlirBlockGetArgument(block, 0)),
                                   loop->counter_type);
  return cute_carried_arrive(s, loop->carried, (MlirOperation){0}, block,
                             loop->bound_count ? 1 : 0);
}

Terms cute_specializer_begin_loop(Specializer *s, OpenLoop *loop) {
  Builder *b = &s->builder;
  MlirValue *operands = CUTE_NEW(s->g.arena, MlirValue, loop->bound_count + loop->initial.count);
  MlirType *types = CUTE_NEW(s->g.arena, MlirType, loop->initial.count);
  for (int i = 0; i < loop->bound_count; i++)
    operands[i] = loop->bounds[i];
  int count = cute_carried_depart(s, loop->carried, loop->initial, operands + loop->bound_count);
  for (int i = 0; i < count; i++)
    types[i] = cute_build_type_of(b, operands[loop->bound_count + i]);
  loop->op =
      cute_build_op(b, (OpSpec){loop->bound_count ? "scf.for" : "scf.while", .operands = operands,
                                .operand_count = loop->bound_count + count, .results = types,
                                .result_count = count, .region_count = loop->bound_count ? 1 : 2});
  if (!loop->op.ptr)
    return (Terms){0};
  mlirOperationSetLocation(loop->op, loop->location);
  if (loop->unroll)
    annotate(s, loop);
  return enter_region(s, loop, 0);
}

Terms cute_specializer_begin_do(Specializer *s, OpenLoop *loop, Term condition) {
  MlirBlock test = cute_op_body(loop->op, 0);
  int count = 1 + (int)mlirBlockGetNumArguments(test);
  MlirValue *values = CUTE_NEW(s->g.arena, MlirValue, count);
  values[0] = cute_specializer_truth(s, condition);
  for (int i = 1; i < count; i++)
    values[i] = mlirBlockGetArgument(test, i - 1);
  cute_build_op(&s->builder, (OpSpec){"scf.condition", .operands = values, .operand_count = count});
  return enter_region(s, loop, 1);
}

bool cute_specializer_end_loop(Specializer *s, OpenLoop *loop, Terms next, Terms *results) {
  bool widened = cute_carried_join(s, loop->carried, next);
  if (!widened)
    cute_carried_yield(s, loop->carried, next);
  s->builder.position = loop->after;
  if (!widened && !s->g.error) {
    *results = cute_carried_arrive(s, loop->carried, loop->op, (MlirBlock){0}, 0);
    return true;
  }
  if (loop->op.ptr)
    mlirOperationDestroy(loop->op);
  loop->op = (MlirOperation){0};
  cute_specializer_rewind(s, loop->mark);
  return false;
}
