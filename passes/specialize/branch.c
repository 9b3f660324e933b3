// Writes a run-time branch as an scf.if.
#include "dialect/rules/cast.h"
#include "passes/specialize/specializer.h"

Term cute_specializer_condition(Specializer *s, Term term) {
  cute_value_truth(&s->g, term.type, "a condition");
  if (cute_value_is_leaf(term.type))
    return APPLY(&s->e, "ne", term, cute_term_int(&s->e, 0));
  return term;
}

MlirValue cute_specializer_truth(Specializer *s, Term condition) {
  condition = cute_specializer_condition(s, condition);
  return cute_term_cast(&s->e, condition, cute_value_of_scalar(&s->g, ELEMENT_BOOL, NULL)).ssa;
}

OpenIf cute_specializer_begin_if(Specializer *s, Term condition) {
  Builder *b = &s->builder;
  MlirValue truth = cute_specializer_truth(s, condition);
  MlirOperation draft = cute_build_op(b, (OpSpec){"scf.if", OPERANDS(truth), .region_count = 2});
  OpenIf branch = {draft, b->position};
  for (int i = 0; i < 2; i++)
    cute_build_block(b, draft, i, 0, NULL);
  if (draft.ptr)
    cute_specializer_enter_branch(s, branch, true);
  return branch;
}

void cute_specializer_enter_branch(Specializer *s, OpenIf branch, bool truth) {
  cute_build_move_to_end(&s->builder, cute_op_body(branch.draft, !truth));
}

// Replaces the draft, whose branches have yielded, by an op with their result types.
static MlirOperation complete(Specializer *s, MlirOperation draft) {
  MlirOperation last = mlirBlockGetTerminator(cute_op_body(draft, 0));
  int count = (int)mlirOperationGetNumOperands(last);
  MlirType *types = CUTE_NEW(s->g.arena, MlirType, count);
  for (int i = 0; i < count; i++)
    types[i] = mlirValueGetType(mlirOperationGetOperand(last, i));
  MlirOperation op = cute_build_op(
      &s->builder, (OpSpec){"scf.if", OPERANDS(mlirOperationGetOperand(draft, 0)), .results = types,
                            .result_count = count, .region_count = 2});
  mlirOperationSetLocation(op, mlirOperationGetLocation(draft));
  for (int i = 0; i < 2; i++)
    mlirRegionTakeBody(mlirOperationGetRegion(op, i), mlirOperationGetRegion(draft, i));
  mlirOperationDestroy(draft);
  return op;
}

Terms cute_specializer_end_if(Specializer *s, OpenIf branch, Terms if_true, Terms if_false,
                              const char *const *names) {
  Builder *b = &s->builder;
  Carried carried = cute_carried_like(s, if_true, names);
  cute_carried_join(s, carried, if_false);
  b->position = (Position){branch.after.block, branch.draft};
  cute_carried_allocate(s, carried);
  cute_specializer_enter_branch(s, branch, true);
  cute_carried_yield(s, carried, if_true);
  cute_specializer_enter_branch(s, branch, false);
  cute_carried_yield(s, carried, if_false);
  b->position = branch.after;
  if (s->g.error)
    return (Terms){0};
  return cute_carried_arrive(s, carried, complete(s, branch.draft), (MlirBlock){0}, 0);
}
