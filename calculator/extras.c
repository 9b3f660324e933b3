// What the calculator takes that the dialect's ops do not: see docs/layouts.md.
#include "calculator/extras.h"

#include "layout/composed.h"

#include <string.h>

// A call whose operands are evaluated.
typedef struct ExtraCall {
  Algebra *g;
  Expr op; // over `terms`
  Term *terms;
  int variant;
} ExtraCall;

// Gives the result, or NULL to leave the call, which it may have changed, to the op.
typedef const Value *ExtraRule(ExtraCall *call);

static bool is_layout(const Value *value) {
  return value->kind == KIND_LAYOUT || value->kind == KIND_COMPOSED_LAYOUT;
}

static const Value *concatenate(ExtraCall *call) {
  Algebra *g = call->g;
  int count = call->op.count;
  Layout *modes = CUTE_NEW(g->arena, Layout, count);
  if (count == 0)
    cute_fail(g, "concatenate takes at least one layout");
  for (int i = 0; i < count; i++) {
    const Value *mode = call->terms[i].type;
    if (mode->kind != KIND_LAYOUT)
      cute_fail(g, "argument %d of concatenate must be a plain layout, but is %s", i + 1,
                cute_type_text(g, mode));
    modes[i] = mode->layout;
  }
  if (g->error)
    return NULL;
  return cute_value(g, (Value){.kind = KIND_LAYOUT, .layout = cute_layout_list(g, count, modes)});
}

// group_modes(a, 0, 2) for group_modes<0, 2>(a).
static const Value *parameters_last(ExtraCall *call) {
  Expr *op = &call->op;
  if (op->count < 2)
    return NULL;
  int64_t *parameters = CUTE_NEW(call->g->arena, int64_t, op->count);
  for (int i = 1; i < op->count; i++)
    if (!cute_term_as_int(call->terms[i], &parameters[op->parameter_count++]))
      cute_fail(call->g, "argument %d of %s must be a static integer, but is %s", i + 1,
                op->row->name, cute_type_text(call->g, call->terms[i].type));
  op->has_parameters = true;
  op->parameters = parameters;
  op->count = 1;
  return NULL;
}

// In this form a leaf is its own mode 0, however long the path.
static const Value *get_by_steps(ExtraCall *call) {
  parameters_last(call);
  const Value *whole = call->terms[0].type;
  if (!call->op.parameter_count || !is_layout(whole))
    return NULL;
  Layout part = whole->layout;
  for (int i = 0; i < call->op.parameter_count; i++) {
    int64_t mode = call->op.parameters[i];
    if (mode != (int)mode)
      return NULL;
    part = cute_layout_mode(call->g, part, (int)mode);
  }
  return cute_composed_with(call->g, whole, part);
}

static bool is_positional_pair(const ExtraCall *call) {
  return call->op.count == 2 && !call->op.items[0].name && !call->op.items[1].name;
}

// Where the shape has an integer, the coordinate may have a tuple of one element.
static const Tuple *unwrapped(Algebra *g, const Tuple *coord, const Tuple *shape) {
  if (coord->kind != TUPLE_LIST)
    return coord;
  if (shape->kind != TUPLE_LIST)
    return coord->count == 1 ? unwrapped(g, coord->modes[0], shape) : coord;
  if (coord->count != shape->count)
    return coord;
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, coord->count);
  for (int i = 0; i < coord->count; i++)
    modes[i] = unwrapped(g, coord->modes[i], shape->modes[i]);
  return cute_tuple_list(g, coord->count, modes);
}

static const Value *unwrap_coordinate(ExtraCall *call) {
  if (!is_positional_pair(call))
    return NULL;
  const Value *coord = call->terms[0].type, *shape = call->terms[1].type;
  if (cute_kind_is_tuple(coord->kind) && cute_kind_is_tuple(shape->kind)) {
    const Tuple *tuple = unwrapped(call->g, coord->tuple, shape->tuple);
    call->terms[0].type = cute_value(call->g, (Value){.kind = coord->kind, .tuple = tuple});
  }
  return NULL;
}

// Only the places of the underscores matter.
static const Value *dynamic_dice(ExtraCall *call) {
  if (!is_positional_pair(call))
    return NULL;
  const Value *whole = call->terms[0].type, *coord = call->terms[1].type;
  if (!is_layout(whole) || !cute_kind_is_tuple(coord->kind) || cute_tuple_is_static(coord->tuple))
    return NULL;
  return cute_composed_with(call->g, whole, cute_layout_dice(call->g, whole->layout, coord->tuple));
}

// The index at which a slice starts.
static const Value *slice_index(ExtraCall *call) {
  Algebra *g = call->g;
  if (!is_positional_pair(call))
    return NULL;
  unwrap_coordinate(call);
  const Value *coord = call->terms[0].type, *shape = call->terms[1].type;
  if (coord->kind != KIND_COORD || !coord->tuple->has_underscore ||
      (shape->kind != KIND_INT_TUPLE && shape->kind != KIND_SHAPE))
    return NULL;
  const Tuple *index = cute_layout_eval(g, cute_layout_compact(g, shape->tuple), coord->tuple);
  return cute_value(g, (Value){.kind = KIND_INT_TUPLE, .tuple = index});
}

enum { BLOCKED = GROUP_FLAT + 1, RAKED };

static const Value *dynamic_product(ExtraCall *call) {
  Algebra *g = call->g;
  if (!is_positional_pair(call))
    return NULL;
  const Value *block = call->terms[0].type, *tiler = call->terms[1].type;
  if (!is_layout(block) || tiler->kind != KIND_LAYOUT || cute_layout_is_static(block->layout))
    return NULL;
  Layout a = block->layout, b = tiler->layout;
  if (call->variant == BLOCKED)
    return cute_composed_with(g, block, cute_layout_blocked_product(g, a, b));
  if (call->variant == RAKED)
    return cute_composed_with(g, block, cute_layout_raked_product(g, a, b));
  Grouping grouping = (Grouping)call->variant;
  return cute_composed_with(g, block, cute_layout_product(g, a, cute_tile_of_layout(b), grouping));
}

typedef struct ExtraRow {
  const char *name;
  ExtraRule *rule;
  int variant;
} ExtraRow;

static const ExtraRow extras[] = {
    {"concatenate", concatenate, 0},
    {"get", get_by_steps, 0},
    {"group_modes", parameters_last, 0},
    {"recast_layout", parameters_last, 0},
    {"crd2idx", slice_index, 0},
    {"idx2crd", unwrap_coordinate, 0},
    {"dice", dynamic_dice, 0},
    {"logical_product", dynamic_product, GROUP_LOGICAL},
    {"zipped_product", dynamic_product, GROUP_ZIPPED},
    {"tiled_product", dynamic_product, GROUP_TILED},
    {"flat_product", dynamic_product, GROUP_FLAT},
    {"blocked_product", dynamic_product, BLOCKED},
    {"raked_product", dynamic_product, RAKED},
};

static const ExtraRow *find_extra(const char *name) {
  for (size_t i = 0; i < sizeof extras / sizeof *extras; i++)
    if (strcmp(name, extras[i].name) == 0)
      return &extras[i];
  return NULL;
}

bool cute_extra_takes(const char *name) { return find_extra(name) != NULL; }

bool cute_row_is_calculable(const OpRow *row) {
  return row->rule && row->effect <= EFFECT_FRAGMENTS && row->place != PLACE_KERNEL;
}

Terms cute_extra_apply(Evaluator *e, const Expr *call, const Term *literals) {
  const char *name = call->items[0].value->text;
  int count = call->count - 1;
  Term *terms = CUTE_NEW(e->g->arena, Term, count + 1);
  Expr *items = CUTE_NEW(e->g->arena, Expr, count);
  for (int i = 0; i < count; i++) {
    terms[i] = cute_evaluate(e, &call->items[i + 1], literals);
    items[i] = (Expr){.kind = EXPR_OPERAND, .name = call->items[i + 1].name, .operand = i};
  }
  const ExtraRow *extra = find_extra(name);
  Expr op = {
      .kind = EXPR_OP, .row = cute_op_row(name, strlen(name)), .count = count, .items = items};
  ExtraCall evaluated = {e->g, op, terms, extra->variant};
  const Value *result = extra->rule(&evaluated);
  if (e->g->error)
    return (Terms){0};
  if (!result)
    return cute_evaluate_op(e, &evaluated.op, terms, NULL);
  terms[0] = (Term){.type = result};
  return (Terms){1, terms};
}
