// The values that leave a run-time branch or go round a loop.
//
// Each gets the join of its types. Static ones need no SSA value. A fragment travels by value,
// through registers of its own: its address must stay known at compile time.
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "passes/specialize/specializer.h"

static bool travels(Term variable) {
  return !cute_term_is_static(variable) && !cute_tensor_is_fragment(variable.type);
}

// "'sum'", or "value 2".
static const char *subject(Specializer *s, Carried carried, int index) {
  return carried.names && carried.names[index]
             ? cute_arena_format(s->g.arena, "'%s'", carried.names[index])
             : cute_arena_format(s->g.arena, "value %d", index);
}

Carried cute_carried_like(Specializer *s, Terms terms, const char *const *names) {
  Carried carried = {terms.count, CUTE_NEW(s->g.arena, Term, terms.count), names};
  for (int i = 0; i < terms.count; i++) {
    const Value *type = terms.items[i].type;
    carried.variables[i] = terms.items[i];
    if (!cute_tensor_is_fragment(type) && cute_value_holds_registers(&s->g, type))
      cute_fail(&s->g, "%s is %s, but registers can be carried only as a whole fragment",
                subject(s, carried, i), cute_type_text(&s->g, type));
  }
  return carried;
}

static bool fragments_match(Algebra *g, const Value *a, const Value *b) {
  if (!cute_tensor_is_fragment(a) || !cute_tensor_is_fragment(b))
    return false;
  Algebra trial = {.arena = g->arena};
  cute_require_same_extents(&trial, a->layout.shape, "", b->layout.shape, "");
  return !trial.error && a->inner->element == b->inner->element;
}

bool cute_carried_join(Specializer *s, Carried carried, Terms next) {
  Algebra *g = &s->g;
  if (next.count != carried.count)
    cute_fail(g, "yields %d value%s on one path and %d on another", carried.count,
              carried.count == 1 ? "" : "s", next.count);
  bool changed = false;
  for (int i = 0; i < carried.count && !g->error; i++) {
    const Value *old = carried.variables[i].type;
    const Value *type = next.items[i].type;
    if (fragments_match(g, old, type))
      continue;
    const Value *joined = cute_tensor_is_fragment(old) ? NULL : cute_join(g, old, type);
    if (!joined || g->error)
      g->error = cute_arena_format(g->arena, "%s is %s on one path and %s on another",
                                   subject(s, carried, i), cute_type_text(g, old),
                                   cute_type_text(g, type));
    else if (!cute_type_equal(joined, old)) {
      carried.variables[i] = (Term){.type = joined};
      changed = true;
    }
  }
  return changed && !g->error;
}

bool cute_carried_forget_numbers(Specializer *s, Carried carried) {
  bool any = false;
  for (int i = 0; i < carried.count; i++) {
    int64_t number;
    const Value *type = NULL;
    if (cute_term_as_int(carried.variables[i], &number))
      type = cute_value_of_int(&s->g, (Int){1, cute_int_width(cute_int(number)), NULL});
    else if (carried.variables[i].type->kind == KIND_BOOL)
      type = cute_value_of_scalar(&s->g, ELEMENT_BOOL, NULL);
    if (type)
      carried.variables[i] = (Term){.type = type};
    any |= type != NULL;
  }
  return any;
}

static const Tuple *widest_tuple(Algebra *g, const Tuple *tuple) {
  if (tuple->kind == TUPLE_UNDERSCORE)
    return tuple;
  if (tuple->kind == TUPLE_INT)
    return cute_tuple_leaf(g, (Int){1, 64, NULL});
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, tuple->count);
  for (int i = 0; i < tuple->count; i++)
    modes[i] = widest_tuple(g, tuple->modes[i]);
  return cute_tuple_list(g, tuple->count, modes);
}

void cute_carried_widen(Specializer *s, Carried carried) {
  for (int i = 0; i < carried.count; i++) {
    Value type = *cute_type_at_run_time(&s->g, carried.variables[i].type);
    if (type.kind == KIND_POINTER)
      type.alignment = cute_element_alignment(type.element);
    else if (cute_kind_is_tuple(type.kind) && !type.tuple->has_basis)
      type.tuple = widest_tuple(&s->g, type.tuple);
    else if (type.kind != KIND_SCALAR)
      continue;
    carried.variables[i] = cute_term_static(&s->e, type);
  }
}

// From the type alone: the first value may be defined inside a branch.
void cute_carried_allocate(Specializer *s, Carried carried) {
  for (int i = 0; i < carried.count; i++) {
    const Value *type = carried.variables[i].type;
    if (!cute_tensor_is_fragment(type))
      continue;
    Term shape = cute_term_static(&s->e, (Value){.kind = KIND_SHAPE, .tuple = type->layout.shape});
    Term element =
        cute_term_static(&s->e, (Value){.kind = KIND_TYPE, .element = type->inner->element});
    if (!cute_term_is_static(shape))
      cute_fail(&s->g, "%s is %s, but a carried fragment needs a static shape",
                subject(s, carried, i), cute_type_text(&s->g, type));
    carried.variables[i] = APPLY(&s->e, "make_fragment", shape, element);
  }
}

int cute_carried_depart(Specializer *s, Carried carried, Terms terms, MlirValue *values) {
  if (s->g.error)
    return 0;
  // A term may be a view of any variable, so read all before writing one.
  Term *saved = CUTE_NEW(s->g.arena, Term, carried.count);
  int count = 0;
  for (int i = 0; i < carried.count; i++) {
    Term variable = carried.variables[i];
    if (travels(variable)) {
      values[count++] = cute_term_ssa(&s->e, cute_term_cast(&s->e, terms.items[i], variable.type));
    } else if (!cute_term_is_static(variable) && variable.ssa.ptr != terms.items[i].ssa.ptr) {
      saved[i] = APPLY(&s->e, "make_fragment_like", variable);
      APPLY(&s->e, "copy", terms.items[i], saved[i]);
    }
  }
  for (int i = 0; i < carried.count; i++)
    if (saved[i].type)
      APPLY(&s->e, "copy", saved[i], carried.variables[i]);
  return count;
}

void cute_carried_yield(Specializer *s, Carried carried, Terms terms) {
  MlirValue *values = CUTE_NEW(s->g.arena, MlirValue, carried.count);
  int count = cute_carried_depart(s, carried, terms, values);
  cute_build_op(&s->builder, (OpSpec){"scf.yield", .operands = values, .operand_count = count});
}

Terms cute_carried_arrive(Specializer *s, Carried carried, MlirOperation op, MlirBlock block,
                          int first) {
  Term *terms = CUTE_NEW(s->g.arena, Term, carried.count);
  for (int i = 0; i < carried.count && !s->g.error; i++) {
    terms[i] = carried.variables[i];
    if (travels(terms[i]))
      terms[i].ssa =
          op.ptr ? mlirOperationGetResult(op, first++) : mlirBlockGetArgument(block, first++);
    else if (cute_term_is_static(terms[i]))
      terms[i].ssa = (MlirValue){0};
  }
  return s->g.error ? (Terms){0} : (Terms){carried.count, terms};
}
