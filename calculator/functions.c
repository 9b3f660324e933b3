// The table of the calculator's functions.
#include "calculator/functions.h"

#include "layout/composed.h"

#include <string.h>

static const Value *layout(Algebra *g, Layout a) {
  return cute_value(g, (Value){.kind = KIND_LAYOUT, .layout = a});
}

static const Value *integers(Algebra *g, const Tuple *t) {
  return cute_value(g, (Value){.kind = KIND_INT_TUPLE, .tuple = t});
}

static const Value *integer(Algebra *g, Int a) { return integers(g, cute_tuple_leaf(g, a)); }

static Layout first(FunctionCall x) { return x.values[0]->layout; }
static const Tuple *tuple(FunctionCall x, int i) { return i < x.count ? x.values[i]->tuple : NULL; }
static int number(FunctionCall x, int i) { return (int)x.values[i]->tuple->leaf.value; }

// The first argument, with another layout in place of its B.
static const Value *with(Algebra *g, FunctionCall x, Layout b) {
  return cute_composed_with(g, x.values[0], b);
}

static Tile tiler(Algebra *g, const Value *value) {
  if (value->kind == KIND_LAYOUT)
    return cute_tile_of_layout(value->layout);
  if (value->kind == KIND_TILE)
    return value->tile;
  return cute_value(g, (Value){.kind = KIND_TILE, .tile = cute_tile_of_shape(g, value->tuple)})
      ->tile;
}

static const Value *make_layout(Algebra *g, FunctionCall x) {
  if (!cute_kind_is_tuple(x.values[0]->kind) ||
      (x.count == 2 && !cute_kind_is_tuple(x.values[1]->kind)))
    cute_fail(g, "make_layout takes a shape and a stride; concatenate joins layouts");
  if (g->error)
    return NULL;
  return layout(g, x.count == 2 ? (Layout){tuple(x, 0), tuple(x, 1)}
                                : cute_layout_compact(g, tuple(x, 0)));
}

static const Value *concatenate(Algebra *g, FunctionCall x) {
  Layout *modes = CUTE_NEW(g->arena, Layout, x.count);
  for (int i = 0; i < x.count; i++)
    modes[i] = x.values[i]->layout;
  return layout(g, cute_layout_list(g, x.count, modes));
}

static const Value *identity(Algebra *g, FunctionCall x) {
  return layout(g, cute_layout_identity(g, tuple(x, 0)));
}

static const Value *ordered(Algebra *g, FunctionCall x) {
  return layout(g, cute_layout_ordered(g, tuple(x, 0), tuple(x, 1)));
}

static const Value *get(Algebra *g, FunctionCall x) {
  Layout part = first(x);
  for (int i = 1; i < x.count; i++)
    part = cute_layout_mode(g, part, number(x, i));
  return with(g, x, part);
}

static const Value *shape(Algebra *g, FunctionCall x) { return integers(g, first(x).shape); }
static const Value *size(Algebra *g, FunctionCall x) {
  bool is_shape = x.values[0]->kind == KIND_INT_TUPLE;
  return integer(g, cute_tuple_product(g, is_shape ? tuple(x, 0) : first(x).shape));
}

static const Value *cosize(Algebra *g, FunctionCall x) {
  if (x.values[0]->inner && x.values[0]->inner->kind != KIND_SWIZZLE)
    cute_fail(g, "the first part of %s must be a swizzle", cute_literal_text(g, x.values[0]));
  return integer(g, cute_layout_cosize(g, first(x)));
}

static const Value *eval(Algebra *g, FunctionCall x) {
  return integers(g, cute_composed_eval(g, x.values[1], tuple(x, 0)));
}

static const Value *idx2crd(Algebra *g, FunctionCall x) {
  return integers(g, cute_idx2crd(g, tuple(x, 0), tuple(x, 1)));
}

static const Value *crd2idx(Algebra *g, FunctionCall x) {
  return integers(g, cute_layout_eval(g, cute_layout_compact(g, tuple(x, 1)), tuple(x, 0)));
}

static const Value *flatten(Algebra *g, FunctionCall x) {
  return with(g, x, cute_layout_flatten(g, first(x)));
}

static const Value *group_modes(Algebra *g, FunctionCall x) {
  return with(g, x, cute_layout_group(g, first(x), number(x, 1), number(x, 2)));
}

static const Value *slice(Algebra *g, FunctionCall x) {
  return cute_composed_slice(g, x.values[0], tuple(x, 1));
}

static const Value *dice(Algebra *g, FunctionCall x) {
  return with(g, x, cute_layout_dice(g, first(x), tuple(x, 1)));
}

static const Value *coalesce(Algebra *g, FunctionCall x) {
  return with(g, x,
              x.count == 2 ? cute_layout_coalesce_modes(g, first(x), tuple(x, 1))
                           : cute_layout_coalesce(g, first(x)));
}

static const Value *composition(Algebra *g, FunctionCall x) {
  Kind kind = x.values[0]->kind;
  Tile b = tiler(g, x.values[1]);
  if (kind == KIND_LAYOUT || kind == KIND_COMPOSED_LAYOUT)
    return with(g, x, cute_layout_composition(g, first(x), b));
  if (kind == KIND_SWIZZLE && b.kind == TILE_LAYOUT)
    return with(g, x, b.layout);
  cute_fail(g, "composition takes a layout and a tiler, or a swizzle and a layout");
  return NULL;
}

static const Value *complement(Algebra *g, FunctionCall x) {
  return layout(g, cute_layout_complement(g, first(x), tuple(x, 1)));
}

static const Value *like(Algebra *g, FunctionCall x) {
  return layout(g, cute_layout_like(g, first(x)));
}

static const Value *left_inverse(Algebra *g, FunctionCall x) {
  return layout(g, cute_layout_left_inverse(g, first(x)));
}

static const Value *right_inverse(Algebra *g, FunctionCall x) {
  return layout(g, cute_layout_right_inverse(g, first(x)));
}

static const Value *recast(Algebra *g, FunctionCall x) {
  return cute_composed_recast(g, x.values[0], number(x, 1), number(x, 2));
}

static const Value *divide(Algebra *g, FunctionCall x) {
  Grouping grouping = (Grouping)x.function->variant;
  return with(g, x, cute_layout_divide(g, first(x), tiler(g, x.values[1]), grouping));
}

static const Value *product(Algebra *g, FunctionCall x) {
  Grouping grouping = (Grouping)x.function->variant;
  return with(g, x, cute_layout_product(g, first(x), tiler(g, x.values[1]), grouping));
}

static const Value *blocked_product(Algebra *g, FunctionCall x) {
  return with(g, x, cute_layout_blocked_product(g, first(x), x.values[1]->layout));
}

static const Value *raked_product(Algebra *g, FunctionCall x) {
  return with(g, x, cute_layout_raked_product(g, first(x), x.values[1]->layout));
}

static const Value *tile_to_shape(Algebra *g, FunctionCall x) {
  return with(g, x, cute_layout_tile_to_shape(g, first(x), tuple(x, 1), tuple(x, 2)));
}

const Function cute_functions[] = {
    {"make_layout", "shape[, stride]", "X|X", make_layout, 0},
    {"make_identity_layout", "shape", "S", identity, 0},
    {"make_ordered_layout", "shape, order", "SS", ordered, 0},
    {"make_layout_like", "layout", "L", like, 0},
    {"concatenate", "layout, ...", "L+", concatenate, 0},
    {"get", "layout, mode, ...", "AI+", get, 0},
    {"get_shape", "layout", "A", shape, 0},
    {"size", "layout or shape", "E", size, 0},
    {"cosize", "layout", "A", cosize, 0},
    {"layout_eval", "coord, layout", "CA", eval, 0},
    {"idx2crd", "index, shape", "SS", idx2crd, 0},
    {"crd2idx", "coord, shape", "CS", crd2idx, 0},
    {"flatten", "layout", "A", flatten, 0},
    {"group_modes", "layout, begin, end", "AII", group_modes, 0},
    {"slice", "layout, coord", "AC", slice, 0},
    {"dice", "layout, coord", "AC", dice, 0},
    {"coalesce", "layout[, profile]", "A|C", coalesce, 0},
    {"composition", "layout, tiler", "XT", composition, 0},
    {"complement", "layout[, shape]", "L|S", complement, 0},
    {"left_inverse", "layout", "L", left_inverse, 0},
    {"right_inverse", "layout", "L", right_inverse, 0},
    {"recast_layout", "layout, new_bits, old_bits", "AII", recast, 0},
    {"logical_divide", "layout, tiler", "AT", divide, GROUP_LOGICAL},
    {"zipped_divide", "layout, tiler", "AT", divide, GROUP_ZIPPED},
    {"tiled_divide", "layout, tiler", "AT", divide, GROUP_TILED},
    {"flat_divide", "layout, tiler", "AT", divide, GROUP_FLAT},
    {"logical_product", "layout, layout", "AL", product, GROUP_LOGICAL},
    {"zipped_product", "layout, layout", "AL", product, GROUP_ZIPPED},
    {"tiled_product", "layout, layout", "AL", product, GROUP_TILED},
    {"flat_product", "layout, layout", "AL", product, GROUP_FLAT},
    {"blocked_product", "layout, layout", "AL", blocked_product, 0},
    {"raked_product", "layout, layout", "AL", raked_product, 0},
    {"tile_to_shape", "layout, shape[, order]", "AS|S", tile_to_shape, 0},
};
const int cute_function_count = sizeof(cute_functions) / sizeof(*cute_functions);

// What an argument should have been, or NULL if it is that.
static const char *mismatch(char letter, const Value *value) {
  Kind kind = value->kind;
  bool is_coord = kind == KIND_INT_TUPLE || kind == KIND_COORD;
  switch (letter) {
  case 'A': return kind == KIND_LAYOUT || kind == KIND_COMPOSED_LAYOUT ? NULL : "a layout";
  case 'E': return mismatch('A', value) && mismatch('S', value) ? "a layout or a shape" : NULL;
  case 'L': return kind == KIND_LAYOUT ? NULL : "a plain layout";
  case 'T': return kind == KIND_LAYOUT || kind == KIND_TILE || is_coord ? NULL : "a tiler";
  case 'S': return kind == KIND_INT_TUPLE ? NULL : "a tuple of integers";
  case 'C': return is_coord ? NULL : "a coordinate";
  case 'I':
    return kind == KIND_INT_TUPLE && value->tuple->kind == TUPLE_INT &&
                   cute_int_is_static(value->tuple->leaf) &&
                   cute_int_width(value->tuple->leaf) == 32
               ? NULL
               : "a static integer of 32 bits";
  default: return NULL;
  }
}

const Value *cute_function_apply(Algebra *g, FunctionCall arguments) {
  const Function *function = arguments.function;
  const char *letter = function->signature;
  int taken = 0;
  for (; taken < arguments.count && *letter && !g->error; taken++) {
    letter += *letter == '|';
    const char *wanted = mismatch(*letter, arguments.values[taken]);
    if (wanted)
      cute_fail(g, "argument %d of %s must be %s, but is %s", taken + 1, function->name, wanted,
                cute_literal_text(g, arguments.values[taken]));
    letter += letter[1] != '+';
  }
  if (taken < arguments.count || taken < (int)strcspn(function->signature, "|+"))
    cute_fail(g, "%s takes (%s), but got %d argument%s", function->name, function->parameters,
              arguments.count, arguments.count == 1 ? "" : "s");
  const Value *result = g->error ? NULL : function->apply(g, arguments);
  return g->error ? NULL : result;
}
