// One recursion serves both divisions: where one number divides the other, they agree.
#include "layout/tuple_divide.h"

#include "layout/value.h"

typedef struct Division {
  Algebra *g;
  bool exact;
  int path[LIMIT_DEPTH], depth; // the mode of the dividend, for messages
} Division;

// "mode 1.0: ", or nothing at the top.
static const char *place(const Division *d) {
  const char *text = "";
  for (int i = 0; i < d->depth; i++)
    text = cute_arena_format(d->g->arena, "%s%s%d%s", text, i ? "." : "mode ", d->path[i],
                             i + 1 == d->depth ? ": " : "");
  return text;
}

static void require(const Division *d, Int ok, const char *message, Int a, Int b) {
  if (!cute_int_is(ok, true))
    cute_require(d->g, ok, cute_arena_format(d->g->arena, "%s%s", place(d), message), a, b);
}

static Int divide_leaf(const Division *d, Int a, Int b) {
  Algebra *g = d->g;
  if (cute_int_is_static(b))
    require(d, cute_int(b.value > 0), "cannot divide {} by {}: the divisor must be positive", a, b);
  if (d->exact) {
    Int divides = cute_int_is_multiple(g, a, b);
    if (!cute_int_is(divides, true))
      divides = cute_bool_or(g, divides, cute_int_is_multiple(g, b, a));
    require(d, divides, "neither of {} and {} divides the other", a, b);
    if (cute_int_is_static(a) || (g->emitter && g->emitter->check))
      require(d, cute_int_compare(g, INT_LE, cute_int(0), a),
              "cannot divide the negative extent {} by {}", a, b);
  }
  return cute_int_ceil_div(g, a, b);
}

static const Tuple *divide(Division *d, const Tuple *a, const Tuple *b) {
  Algebra *g = d->g;
  if (a->kind != TUPLE_LIST)
    return cute_tuple_leaf(g, divide_leaf(d, a->leaf, cute_tuple_product(g, b)));
  bool by_mode = b->kind == TUPLE_LIST;
  if (by_mode && (d->exact ? b->count != a->count : b->count > a->count))
    cute_fail(g, "%scannot divide %s, of rank %d, by %s, of rank %d", place(d),
              cute_tuple_text(g, a), a->count, cute_tuple_text(g, b), b->count);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, a->count);
  for (int i = 0; i < a->count; i++) {
    modes[i] = a->modes[i];
    if (g->error || (by_mode && i >= b->count))
      continue;
    d->path[d->depth++] = i;
    modes[i] = divide(d, a->modes[i], by_mode ? b->modes[i] : b);
    d->depth--;
    if (!by_mode && i + 1 < a->count) {
      // An empty mode uses up nothing.
      Int used = cute_int_max(g, cute_tuple_product(g, a->modes[i]), cute_int(1));
      b = cute_tuple_leaf(g, cute_int_ceil_div(g, b->leaf, used));
    }
  }
  return cute_tuple_list(g, a->count, modes);
}

const Tuple *cute_tuple_ceil_div(Algebra *g, const Tuple *a, const Tuple *b) {
  return divide(&(Division){.g = g}, a, b);
}

const Tuple *cute_shape_div(Algebra *g, const Tuple *a, const Tuple *b) {
  return divide(&(Division){.g = g, .exact = true}, a, b);
}

const Tuple *cute_shape_tile_count(Algebra *g, const Tuple *shape, Tile tile) {
  if (tile.kind == TILE_UNDERSCORE || g->error)
    return shape;
  if (tile.kind == TILE_LAYOUT)
    return cute_layout_complement(g, tile.layout, shape).shape;
  int rank = cute_tuple_rank(shape);
  if (tile.count > rank)
    cute_fail(g, "cannot divide %s, of rank %d, by %s, of rank %d", cute_tuple_text(g, shape), rank,
              cute_tile_text(g, tile), tile.count);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, rank);
  for (int i = 0; i < rank; i++) {
    modes[i] = cute_tuple_mode(g, shape, i);
    if (i < tile.count)
      modes[i] = cute_shape_tile_count(g, modes[i], tile.modes[i]);
  }
  return cute_tuple_list(g, rank, modes);
}
