// Building tuples, asking about their structure, and arithmetic leaf by leaf.
#include "layout/tuple.h"

#include "layout/value.h"

#include <string.h>

static const Tuple zero = {.kind = TUPLE_INT, .weight = 1};
static const Tuple one = {.kind = TUPLE_INT, .leaf = {.value = 1}, .weight = 1};
// The commonest dynamic leaves of types: ? and ?{i64}.
static const Tuple any_narrow = {
    .kind = TUPLE_INT, .leaf = {1, 32, NULL}, .weight = 1, .dynamic_count = 1};
static const Tuple any_wide = {
    .kind = TUPLE_INT, .leaf = {1, 64, NULL}, .weight = 1, .dynamic_count = 1};
static const Tuple underscore = {.kind = TUPLE_UNDERSCORE, .weight = 1, .has_underscore = true};

const Tuple *cute_tuple_leaf(Algebra *g, Int leaf) { return cute_tuple_basis(g, leaf, 0, NULL); }

static bool basis_is_in_limits(Algebra *g, int depth, const int *basis) {
  if (depth > LIMIT_DEPTH) {
    cute_fail(g, "a basis is nested %d deep, and the limit is %d", depth, LIMIT_DEPTH);
    return false;
  }
  for (int i = 0; i < depth; i++) {
    if (basis[i] < 0 || basis[i] > LIMIT_BASIS_MODE) {
      cute_fail(g, "a basis names mode %d, and the limit is %d", basis[i], LIMIT_BASIS_MODE);
      return false;
    }
  }
  return true;
}

const Tuple *cute_tuple_basis(Algebra *g, Int scale, int depth, const int *basis) {
  if (!basis_is_in_limits(g, depth, basis))
    return &one;
  if (depth == 0 && (cute_int_is(scale, 0) || cute_int_is(scale, 1)))
    return scale.value ? &one : &zero;
  if (depth == 0 && scale.value == 1 && scale.width >= 32 && !scale.handle)
    return scale.width == 64 ? &any_wide : &any_narrow;
  Tuple *t = CUTE_NEW(g->arena, Tuple, 1);
  t->leaf = scale.width == 1 ? cute_int_dynamic(g, scale, 32) : scale;
  t->weight = 1;
  t->dynamic_count = !cute_int_is_static(scale);
  if (depth > 0) {
    t->has_basis = true;
    t->basis_depth = depth;
    t->basis = memcpy(CUTE_NEW(g->arena, int, depth), basis, depth * sizeof(int));
  }
  return t;
}

const Tuple *cute_tuple_underscore(void) { return &underscore; }

const Tuple *cute_tuple_list(Algebra *g, int count, const Tuple *const *modes) {
  int64_t weight = 0;
  int depth = 0;
  for (int i = 0; i < count; i++) {
    weight += modes[i]->weight;
    depth = modes[i]->depth > depth ? modes[i]->depth : depth;
  }
  if (weight > LIMIT_LEAVES)
    cute_fail(g, "a tuple has %lld leaves, and the limit is %d", (long long)weight, LIMIT_LEAVES);
  if (depth >= LIMIT_DEPTH)
    cute_fail(g, "a tuple is nested %d deep, and the limit is %d", depth + 1, LIMIT_DEPTH);
  bool in_limits = weight <= LIMIT_LEAVES && depth < LIMIT_DEPTH;

  const Tuple **copy = CUTE_NEW(g->arena, const Tuple *, count);
  Tuple *t = CUTE_NEW(g->arena, Tuple, 1);
  *t = (Tuple){.kind = TUPLE_LIST, .count = count, .modes = copy, .weight = count == 0};
  t->depth = in_limits ? depth + 1 : 1;
  for (int i = 0; i < count; i++) {
    copy[i] = in_limits ? modes[i] : &one;
    t->weight += copy[i]->weight;
    t->dynamic_count += copy[i]->dynamic_count;
    t->has_underscore |= copy[i]->has_underscore;
    t->has_basis |= copy[i]->has_basis;
  }
  return t;
}

const Tuple *cute_tuple_pair(Algebra *g, const Tuple *first, const Tuple *second) {
  return cute_tuple_list(g, 2, (const Tuple *[]){first, second});
}

// ---- Structure

int cute_tuple_rank(const Tuple *t) { return t->kind == TUPLE_LIST ? t->count : 1; }
int cute_tuple_depth(const Tuple *t) { return t->depth; }
bool cute_tuple_is_static(const Tuple *t) { return t->dynamic_count == 0; }
bool cute_tuple_has_underscore(const Tuple *t) { return t->has_underscore; }

const Tuple *cute_tuple_mode(Algebra *g, const Tuple *t, int mode) {
  if (mode < 0 || mode >= cute_tuple_rank(t)) {
    cute_fail(g, "%s has rank %d, so it has no mode %d", cute_tuple_text(g, t), cute_tuple_rank(t),
              mode);
    return &one;
  }
  return t->kind == TUPLE_LIST ? t->modes[mode] : t;
}

bool cute_tuple_weakly_congruent(const Tuple *a, const Tuple *b) {
  if (a->kind != TUPLE_LIST)
    return true;
  if (b->kind != TUPLE_LIST || a->count != b->count)
    return false;
  for (int i = 0; i < a->count; i++)
    if (!cute_tuple_weakly_congruent(a->modes[i], b->modes[i]))
      return false;
  return true;
}

bool cute_tuple_congruent(const Tuple *a, const Tuple *b) {
  return cute_tuple_weakly_congruent(a, b) && cute_tuple_weakly_congruent(b, a);
}

bool cute_tuple_same_basis(const Tuple *a, const Tuple *b) {
  return a->basis_depth == b->basis_depth &&
         (!a->basis_depth || memcmp(a->basis, b->basis, a->basis_depth * sizeof(int)) == 0);
}

static int collect_leaves(const Tuple *t, const Tuple **leaves, int count) {
  if (t->kind != TUPLE_LIST)
    leaves[count++] = t;
  for (int i = 0; i < t->count; i++)
    count = collect_leaves(t->modes[i], leaves, count);
  return count;
}

const Tuple *cute_tuple_leaves(Algebra *g, const Tuple *t) {
  if (t->depth == 1)
    return t;
  const Tuple **leaves = CUTE_NEW(g->arena, const Tuple *, t->weight);
  return cute_tuple_list(g, collect_leaves(t, leaves, 0), leaves);
}

static const Tuple *nest(Algebra *g, const Tuple *leaves, int *next, const Tuple *profile) {
  if (profile->kind != TUPLE_LIST)
    return cute_tuple_mode(g, leaves, (*next)++);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, profile->count);
  for (int i = 0; i < profile->count; i++)
    modes[i] = nest(g, leaves, next, profile->modes[i]);
  return cute_tuple_list(g, profile->count, modes);
}

const Tuple *cute_tuple_unflatten(Algebra *g, const Tuple *leaves, const Tuple *profile) {
  int next = 0;
  return nest(g, leaves, &next, profile);
}

// ---- Arithmetic

static bool is_integer(const Tuple *t) { return t->kind == TUPLE_INT && !t->has_basis; }
static bool is_zero(const Tuple *t) { return is_integer(t) && cute_int_is(t->leaf, 0); }

static bool holds_integers(Algebra *g, const Tuple *t) {
  if (t->has_underscore || t->has_basis)
    cute_fail(g, "expected integers, but %s has %s", cute_tuple_text(g, t),
              t->has_basis ? "a basis" : "an underscore");
  return !t->has_underscore && !t->has_basis;
}

// The static factors come first: they cost one multiplication, and decide its width.
Int cute_tuple_product(Algebra *g, const Tuple *t) {
  Int product = cute_int(1);
  if (!holds_integers(g, t))
    return product;
  const Tuple *leaves = cute_tuple_leaves(g, t);
  int width = 32;
  for (int i = 0; i < leaves->count; i++) {
    Int leaf = leaves->modes[i]->leaf;
    if (cute_int_is_static(leaf))
      product = cute_int_mul(g, product, leaf);
    width = leaf.width == 64 ? 64 : width;
  }
  for (int i = 0; i < leaves->count; i++) {
    Int leaf = leaves->modes[i]->leaf;
    if (!cute_int_is_static(leaf))
      product = cute_int_mul(g, cute_int_dynamic(g, leaf, width), product);
  }
  return product;
}

typedef Int Operation(Algebra *g, Int a, Int b);

static const Tuple *combine(Algebra *g, Operation *operation, const Tuple *a, const Tuple *b) {
  if (is_zero(b))
    return a;
  if (is_zero(a) && operation == cute_int_add)
    return b;
  if (a->kind == TUPLE_INT && b->kind == TUPLE_INT && cute_tuple_same_basis(a, b))
    return cute_tuple_basis(g, operation(g, a->leaf, b->leaf), a->basis_depth, a->basis);
  if (a->kind != TUPLE_LIST || b->kind != TUPLE_LIST) {
    cute_fail(g, "cannot %s %s and %s: their structures differ",
              operation == cute_int_add ? "add" : "subtract", cute_tuple_text(g, a),
              cute_tuple_text(g, b));
    return a;
  }
  const Tuple *longer = a->count > b->count ? a : b;
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, longer->count);
  for (int i = 0; i < longer->count; i++)
    modes[i] = i < a->count && i < b->count ? combine(g, operation, a->modes[i], b->modes[i])
                                            : longer->modes[i];
  return cute_tuple_list(g, longer->count, modes);
}

const Tuple *cute_tuple_add(Algebra *g, const Tuple *a, const Tuple *b) {
  return combine(g, cute_int_add, a, b);
}

const Tuple *cute_tuple_sub(Algebra *g, const Tuple *a, const Tuple *b) {
  return combine(g, cute_int_sub, a, b);
}

Int cute_tuple_elem_less(Algebra *g, const Tuple *a, const Tuple *b) {
  Int all = cute_int(true);
  if (!cute_tuple_congruent(a, b))
    cute_fail(g, "cannot compare %s and %s leaf by leaf: their structures differ",
              cute_tuple_text(g, a), cute_tuple_text(g, b));
  if (g->error || !holds_integers(g, a) || !holds_integers(g, b))
    return all;
  a = cute_tuple_leaves(g, a);
  b = cute_tuple_leaves(g, b);
  for (int i = 0; i < a->count; i++)
    all = cute_bool_and(g, all, cute_int_compare(g, INT_LT, a->modes[i]->leaf, b->modes[i]->leaf));
  return all;
}
