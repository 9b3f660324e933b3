// Walks cute.if, cute.for, cute.static_for and cute.while.
#include "dialect/rules/cast.h"
#include "passes/specialize/walker.h"

#include <mlir-c/BuiltinAttributes.h>

static void bind_arguments(Specializer *s, MlirBlock block, int first, Terms terms) {
  for (int i = 0; i < terms.count; i++)
    cute_frame_bind(s, mlirBlockGetArgument(block, first + i), terms.items[i]);
}

static Terms walk_branch(Specializer *s, MlirOperation op, bool truth) {
  MlirBlock block = cute_op_body(op, !truth);
  return block.ptr ? cute_specialize_block(s, block) : (Terms){0};
}

Terms cute_specialize_if(Specializer *s, MlirOperation op, const Expr *expression) {
  Term condition = cute_specializer_condition(
      s, cute_evaluate(&s->e, &expression->items[0], cute_frame_operands(s, op)));
  if (s->g.error)
    return (Terms){0};
  if (condition.type->kind == KIND_BOOL)
    return walk_branch(s, op, condition.type->truth);
  OpenIf branch = cute_specializer_begin_if(s, condition);
  Terms if_true = walk_branch(s, op, true);
  cute_specializer_enter_branch(s, branch, false);
  Terms if_false = walk_branch(s, op, false);
  return cute_specializer_end_if(s, branch, if_true, if_false, NULL);
}

// ---- Loops

// Gives the values for the next round.
static Terms walk_round(Specializer *s, MlirOperation op, OpenLoop *loop) {
  Terms variables = cute_specializer_begin_loop(s, loop);
  if (s->g.error)
    return (Terms){0};
  MlirBlock first = cute_op_body(op, 0);
  bind_arguments(s, first, loop->bound_count ? 1 : 0, variables);
  if (loop->bound_count) {
    cute_frame_bind(s, mlirBlockGetArgument(first, 0), loop->counter);
    return cute_specialize_block(s, first);
  }
  Terms verdict = cute_specialize_block(s, first);
  if (verdict.count != 1) {
    cute_fail(&s->g, "the first region of a cute.while must yield one condition");
    return (Terms){0};
  }
  bind_arguments(s, cute_op_body(op, 1), 0, cute_specializer_begin_do(s, loop, verdict.items[0]));
  return cute_specialize_block(s, cute_op_body(op, 1));
}

typedef struct Failure {
  const char *message;
  MlirLocation location;
  int progress; // the ops that were evaluated before it
} Failure;

static int unroll_of(Specializer *s, MlirOperation op) {
  MlirAttribute count = cute_op_attribute(op, "unroll");
  if (!count.ptr)
    return cute_op_attribute(op, "no_unroll").ptr ? 1 : 0;
  bool is_integer = mlirAttributeIsAInteger(count) &&
                    mlirTypeEqual(mlirAttributeGetType(count), cute_int_type(&s->builder, 64));
  int64_t number = is_integer ? mlirIntegerAttrGetValueInt(count) : 0;
  if (number < 1 || number > LIMIT_UNROLL)
    cute_fail(&s->g, "a loop's unroll must be a number from 1 to %d, as in {unroll = 4}",
              LIMIT_UNROLL);
  return (int)number;
}

// The body may fail only because a counter still looks like its first value: dividing by a count
// that starts at 0, say. Then it gets another try, with such numbers dynamic. If that fails too,
// the try that came further has the real error.
static Terms walk_loop(Specializer *s, MlirOperation op, const Term *bounds, Terms initial) {
  OpenLoop loop = {.unroll = unroll_of(s, op)};
  cute_specializer_prepare_loop(s, &loop, bounds, initial);
  Failure earlier = {0};
  while (!s->g.error) {
    int start = s->steps;
    Terms results;
    if (cute_specializer_end_loop(s, &loop, walk_round(s, op, &loop), &results))
      return results;
    Failure failure = {s->g.error, s->error_location, s->steps - start};
    if (failure.message && !earlier.message && !s->cancelled &&
        cute_carried_forget_numbers(s, loop.carried)) {
      earlier = failure;
      failure = (Failure){0};
    } else if (failure.message && earlier.message && earlier.progress >= failure.progress) {
      failure = earlier;
    }
    s->g.error = failure.message;
    s->error_location = failure.location;
  }
  return (Terms){0};
}

Terms cute_specialize_for(Specializer *s, MlirOperation op, const Expr *expression) {
  Terms header = cute_frame_evaluate_items(s, op, expression);
  return walk_loop(s, op, header.items, (Terms){header.count - 3, header.items + 3});
}

Terms cute_specialize_while(Specializer *s, MlirOperation op, const Expr *expression) {
  return walk_loop(s, op, NULL, cute_frame_evaluate_items(s, op, expression));
}

Terms cute_specialize_static_for(Specializer *s, MlirOperation op, const Expr *expression) {
  Terms header = cute_frame_evaluate_items(s, op, expression);
  int64_t bounds[3];
  for (int i = 0; i < 3; i++)
    bounds[i] = cute_value_static_int(&s->g, header.items[i].type, cute_loop_bound_names[i]);
  cute_specializer_require_step(s, header.items[2]);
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
