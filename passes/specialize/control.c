// cute.if, cute.for, cute.static_for and cute.while.
#include "dialect/dialect.h"
#include "dialect/rules/cast.h"
#include "passes/specialize/specializer.h"

static void bind_arguments(Specializer *s, MlirBlock block, int first, Terms terms) {
  for (int i = 0; i < terms.count; i++)
    cute_frame_bind(s, mlirBlockGetArgument(block, first + i), terms.items[i]);
}

static Term condition_of(Specializer *s, Term term) {
  cute_value_truth(&s->g, term.type, "a condition");
  if (cute_value_is_leaf(term.type))
    return APPLY(&s->e, "ne", term, cute_term_int(&s->e, 0));
  return term;
}

// ---- Branches

Terms cute_specialize_if(Specializer *s, MlirOperation op, const Expr *expression) {
  Builder *b = &s->builder;
  Term condition =
      condition_of(s, cute_evaluate(&s->e, &expression->items[0], cute_frame_operands(s, op)));
  if (s->g.error)
    return (Terms){0};
  if (condition.type->kind == KIND_BOOL) {
    MlirBlock taken = cute_op_body(op, !condition.type->truth);
    return taken.ptr ? cute_specialize_block(s, taken) : (Terms){0};
  }

  // The result types follow from the branches, so these start in a draft.
  MlirOperation draft =
      cute_build_op(b, (OpSpec){"scf.if", OPERANDS(condition.ssa), .region_count = 2});
  Position after = b->position;
  Terms results[2] = {{0}};
  for (int i = 0; i < 2; i++) {
    cute_builder_move_to_end(b, cute_build_block(b, draft, i, 0, NULL));
    if (cute_op_body(op, i).ptr)
      results[i] = cute_specialize_block(s, cute_op_body(op, i));
  }
  Carried carried = cute_carried_like(s, results[0]);
  cute_carried_join(s, carried, results[1]);
  b->position = (Position){after.block, draft};
  cute_carried_allocate(s, carried);
  for (int i = 0; i < 2; i++) {
    cute_builder_move_to_end(b, cute_op_body(draft, i));
    cute_carried_yield(s, carried, results[i]);
  }
  b->position = after;
  if (s->g.error)
    return (Terms){0};

  MlirOperation last = mlirBlockGetTerminator(cute_op_body(draft, 0));
  int count = (int)mlirOperationGetNumOperands(last);
  MlirType *types = CUTE_NEW(s->g.arena, MlirType, count);
  for (int i = 0; i < count; i++)
    types[i] = mlirValueGetType(mlirOperationGetOperand(last, i));
  MlirOperation branch =
      cute_build_op(b, (OpSpec){"scf.if", OPERANDS(condition.ssa), .results = types,
                                .result_count = count, .region_count = 2});
  for (int i = 0; i < 2; i++)
    mlirRegionTakeBody(mlirOperationGetRegion(branch, i), mlirOperationGetRegion(draft, i));
  mlirOperationDestroy(draft);
  return cute_carried_arrive(s, carried, branch, (MlirBlock){0}, 0);
}

// ---- Loops

typedef struct Loop {
  MlirOperation source, op;
  Carried carried;
  int bound_count; // three for scf.for, none for scf.while
  MlirValue bounds[3];
  const Value *counter; // its type
} Loop;

static MlirBlock enter_region(Specializer *s, Loop *loop, int region) {
  MlirBlock block = cute_build_block(&s->builder, loop->op, region, 0, NULL);
  if (loop->bound_count)
    mlirBlockAddArgument(block, mlirValueGetType(loop->bounds[0]), s->builder.location);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(loop->op); i++)
    mlirBlockAddArgument(block, mlirValueGetType(mlirOperationGetResult(loop->op, i)),
                         s->builder.location);
  cute_builder_move_to_end(&s->builder, block);
  int first = loop->bound_count ? 1 : 0;
  bind_arguments(s, cute_op_body(loop->source, region), first,
                 cute_carried_arrive(s, loop->carried, (MlirOperation){0}, block, first));
  return block;
}

static Terms for_body(Specializer *s, Loop *loop) {
  MlirBlock source = cute_op_body(loop->source, 0);
  Term counter = cute_term_of(&s->e, mlirBlockGetArgument(enter_region(s, loop, 0), 0));
  cute_frame_bind(s, mlirBlockGetArgument(source, 0),
                  cute_term_cast(&s->e, counter, loop->counter));
  return cute_specialize_block(s, source);
}

static Terms while_body(Specializer *s, Loop *loop) {
  MlirBlock test = enter_region(s, loop, 0);
  Terms verdict = cute_specialize_block(s, cute_op_body(loop->source, 0));
  if (verdict.count != 1) {
    cute_fail(&s->g, "the first region of a cute.while must yield one condition");
    return (Terms){0};
  }
  int count = 1 + (int)mlirBlockGetNumArguments(test);
  MlirValue *values = CUTE_NEW(s->g.arena, MlirValue, count);
  Term condition = cute_term_cast(&s->e, condition_of(s, verdict.items[0]),
                                  cute_value_of_scalar(&s->g, ELEMENT_BOOL, NULL));
  values[0] = condition.ssa;
  for (int i = 1; i < count; i++)
    values[i] = mlirBlockGetArgument(test, i - 1);
  cute_build_op(&s->builder, (OpSpec){"scf.condition", .operands = values, .operand_count = count});
  enter_region(s, loop, 1);
  return cute_specialize_block(s, cute_op_body(loop->source, 1));
}

// Writes the loop for the present types. Returns false if they turned out too narrow.
static bool try_loop(Specializer *s, Loop *loop, Terms initial) {
  Builder *b = &s->builder;
  MlirValue *operands = CUTE_NEW(s->g.arena, MlirValue, loop->bound_count + initial.count);
  MlirType *types = CUTE_NEW(s->g.arena, MlirType, initial.count);
  for (int i = 0; i < loop->bound_count; i++)
    operands[i] = loop->bounds[i];
  int count = cute_carried_depart(s, loop->carried, initial, operands + loop->bound_count);
  for (int i = 0; i < count; i++)
    types[i] = cute_build_type_of(b, operands[loop->bound_count + i]);
  loop->op =
      cute_build_op(b, (OpSpec){loop->bound_count ? "scf.for" : "scf.while", .operands = operands,
                                .operand_count = loop->bound_count + count, .results = types,
                                .result_count = count, .region_count = loop->bound_count ? 1 : 2});
  if (!loop->op.ptr)
    return true;
  if (loop->bound_count && cute_op_attribute(loop->source, "no_unroll").ptr) {
    const char *rolled = "#llvm.loop_annotation<unroll = <disable = true>>";
    mlirOperationSetAttributeByName(loop->op, cute_ref("loop_annotation"),
                                    mlirAttributeParseGet(b->context, cute_ref(rolled)));
  }
  Position after = b->position;
  Terms next = loop->bound_count ? for_body(s, loop) : while_body(s, loop);
  bool widened = cute_carried_join(s, loop->carried, next);
  if (!widened)
    cute_carried_yield(s, loop->carried, next);
  b->position = after;
  return !widened;
}

// Makes the static numbers among the carried values dynamic. Returns whether there were any.
static bool forget_numbers(Specializer *s, Carried carried) {
  bool any = false;
  for (int i = 0; i < carried.count; i++) {
    int64_t number;
    const Value *type = NULL;
    if (cute_term_as_int(carried.homes[i], &number))
      type = cute_value_of_int(&s->g, (Int){1, cute_int_width(cute_int(number)), NULL});
    else if (carried.homes[i].type->kind == KIND_BOOL)
      type = cute_value_of_scalar(&s->g, ELEMENT_BOOL, NULL);
    if (type)
      carried.homes[i] = (Term){.type = type};
    any |= type != NULL;
  }
  return any;
}

typedef struct Failure {
  const char *message;
  MlirLocation location;
  int progress; // the ops that were evaluated before it
} Failure;

// The body may fail only because a counter still looks like its first value: dividing by a count
// that starts at 0, say. Then it gets another try, with such numbers dynamic. If that fails too,
// the try that came further has the real error.
static Terms write_loop(Specializer *s, Loop *loop, Terms initial) {
  loop->carried = cute_carried_like(s, initial);
  cute_carried_allocate(s, loop->carried);
  Mark mark = cute_specializer_mark(s);
  Failure earlier = {0};
  while (!s->g.error) {
    int start = s->steps;
    if (try_loop(s, loop, initial) && !s->g.error)
      return cute_carried_arrive(s, loop->carried, loop->op, (MlirBlock){0}, 0);
    Failure failure = {s->g.error, s->error_location, s->steps - start};
    if (failure.message && !earlier.message && forget_numbers(s, loop->carried)) {
      earlier = failure;
      failure = (Failure){0};
    } else if (failure.message && earlier.message && earlier.progress >= failure.progress) {
      failure = earlier;
    }
    s->g.error = failure.message;
    s->error_location = failure.location;
    if (loop->op.ptr)
      mlirOperationDestroy(loop->op);
    cute_specializer_rewind(s, mark);
  }
  return (Terms){0};
}

static const char *const bound_names[] = {"a loop's start", "a loop's end", "a loop's step"};

static void require_positive_step(Specializer *s, Term step) {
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

Terms cute_specialize_for(Specializer *s, MlirOperation op, const Expr *expression) {
  Terms header = cute_frame_evaluate_items(s, op, expression);
  Int bounds[3];
  int width = 32;
  for (int i = 0; i < 3; i++) {
    bounds[i] = cute_value_int(&s->g, header.items[i].type, bound_names[i]);
    width = cute_int_width(bounds[i]) == 64 ? 64 : width;
  }
  require_positive_step(s, header.items[2]);
  if (width == 32 && cute_int_is_static(bounds[1]) && cute_int_is_static(bounds[2]) &&
      bounds[1].value + bounds[2].value - 1 > INT32_MAX)
    width = 64;
  Term leaves[3];
  for (int i = 0; i < 3; i++)
    leaves[i] = APPLY(&s->e, "make_int_tuple", header.items[i]);
  require_room(s, leaves[1], leaves[2], width);
  Int counter = {cute_gcd(cute_int_divisor(bounds[0]), cute_int_divisor(bounds[2])), width, NULL};
  Loop loop = {.source = op, .bound_count = 3, .counter = cute_value_of_int(&s->g, counter)};
  const Value *scalar = cute_value_of_scalar(&s->g, width == 64 ? ELEMENT_I64 : ELEMENT_I32, NULL);
  for (int i = 0; i < 3; i++)
    loop.bounds[i] = cute_term_cast(&s->e, leaves[i], scalar).ssa;
  return write_loop(s, &loop, (Terms){header.count - 3, header.items + 3});
}

Terms cute_specialize_while(Specializer *s, MlirOperation op, const Expr *expression) {
  Loop loop = {.source = op};
  return write_loop(s, &loop, cute_frame_evaluate_items(s, op, expression));
}

Terms cute_specialize_static_for(Specializer *s, MlirOperation op, const Expr *expression) {
  Terms header = cute_frame_evaluate_items(s, op, expression);
  int64_t bounds[3];
  for (int i = 0; i < 3; i++)
    bounds[i] = cute_value_static_int(&s->g, header.items[i].type, bound_names[i]);
  require_positive_step(s, header.items[2]);
  MlirBlock body = cute_op_body(op, 0);
  Terms carried = {header.count - 3, header.items + 3};
  for (int64_t i = bounds[0]; i < bounds[1] && !s->g.error;) {
    cute_frame_bind(s, mlirBlockGetArgument(body, 0), cute_term_int(&s->e, i));
    bind_arguments(s, body, 1, carried);
    carried = cute_specialize_block(s, body);
    if (carried.count != header.count - 3)
      cute_fail(&s->g, "the loop carries %d values, but yields %d", header.count - 3,
                carried.count);
    if (__builtin_add_overflow(i, bounds[2], &i))
      break;
  }
  return carried;
}
