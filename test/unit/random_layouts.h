// Seeded random layouts, and an evaluator for them that shares no code with layout/.
#ifndef CUTE_TEST_UNIT_RANDOM_LAYOUTS_H
#define CUTE_TEST_UNIT_RANDOM_LAYOUTS_H

#include "test/unit/interpreter.h"

typedef struct Random {
  uint64_t state;
} Random;

// From 0 to bound - 1, by SplitMix64.
static inline int random_below(Random *random, int bound) {
  uint64_t z = random->state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return (int)((z ^ z >> 31) % (uint64_t)bound);
}

static inline bool one_in(Random *random, int n) { return random_below(random, n) == 0; }

typedef enum Strides {
  STRIDES_BITS,        // extents and strides are powers of two, and no two modes overlap
  STRIDES_INJECTIVE,   // compact in some order, with gaps
  STRIDES_ANY,         // mostly that; but also zero, negative, overlapping and uneven
  STRIDES_COORDINATES, // injective along up to three axes
} Strides;

enum { MOST_LEAVES = 4, AXES = 3 };

static inline int64_t random_extent(Random *random, Strides strides) {
  static const int extents[] = {1, 2, 2, 2, 4, 4, 4, 8, 3, 3, 6, 5};
  return extents[random_below(random, strides == STRIDES_BITS ? 8 : 12)];
}

// The leaves as a leaf, a flat list, or a list whose first or last two are nested.
static inline Layout random_nesting(Random *random, Algebra *g, int count, Layout *leaves) {
  if (count == 1 && !one_in(random, 4))
    return leaves[0];
  Layout flat = cute_layout_list(g, count, leaves);
  if (count < 3 || one_in(random, 2))
    return flat;
  int begin = one_in(random, 2) ? 0 : count - 2;
  return cute_layout_group(g, flat, begin, begin + 2);
}

static inline Layout random_layout(Random *random, Algebra *g, int most_leaves, Strides strides) {
  int count = 1 + random_below(random, most_leaves), order[MOST_LEAVES] = {0};
  for (int i = 0; i < count; i++) {
    int other = one_in(random, 2) ? i : random_below(random, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  Layout leaves[MOST_LEAVES];
  int64_t spans[AXES] = {1, 1, 1};
  for (int i = 0; i < count; i++) {
    int axis = strides == STRIDES_COORDINATES ? random_below(random, AXES) : 0;
    int64_t extent = random_extent(random, strides), stride = spans[axis];
    if (one_in(random, 4))
      stride *= random_extent(random, strides);
    spans[axis] = extent * stride;
    if (strides == STRIDES_ANY && one_in(random, 5))
      stride = one_in(random, 3) ? 0 : one_in(random, 3) ? -stride : random_below(random, 13);
    const Tuple *step =
        cute_tuple_basis(g, cute_int(stride), strides == STRIDES_COORDINATES, &axis);
    leaves[order[i]] = (Layout){cute_tuple_leaf(g, cute_int(extent)), step};
  }
  return random_nesting(random, g, count, leaves);
}

// `t` with about a third of its leaves dynamic, of either width and with some true divisor.
static inline const Tuple *random_dynamic(Random *random, Interpreter *run, Algebra *g,
                                          const Tuple *t) {
  if (t->kind == TUPLE_LIST) {
    const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, t->count);
    for (int i = 0; i < t->count; i++)
      modes[i] = random_dynamic(random, run, g, t->modes[i]);
    return cute_tuple_list(g, t->count, modes);
  }
  if (t->kind != TUPLE_INT || !one_in(random, 3))
    return t;
  int64_t divisor = one_in(random, 2) ? 1 : cute_gcd(t->leaf.value, 1 + random_below(random, 8));
  Int leaf = interpreter_leaf(run, t->leaf.value, one_in(random, 4) ? 64 : 32, divisor);
  return cute_tuple_basis(g, leaf, t->basis_depth, t->basis);
}

// ---- The reference

// A coordinate packed into one number, so that sums and equality work as for offsets.
static inline int64_t reference_stride(const Tuple *leaf) {
  return leaf->leaf.value * (leaf->basis_depth ? INT64_C(1) << 20 * leaf->basis[0] : 1);
}

static inline int64_t reference_size(const Tuple *shape) {
  int64_t size = shape->kind == TUPLE_LIST ? 1 : shape->leaf.value;
  for (int i = 0; i < shape->count; i++)
    size *= reference_size(shape->modes[i]);
  return size;
}

// The value of a static layout at an index. The last mode does not wrap.
static inline int64_t reference_at(Layout a, int64_t index) {
  if (a.shape->kind != TUPLE_LIST)
    return index * reference_stride(a.stride);
  int64_t sum = 0;
  for (int i = 0; i < a.shape->count && index != 0; i++) {
    Layout mode = {a.shape->modes[i], a.stride->modes[i]};
    int64_t size = reference_size(mode.shape);
    sum += reference_at(mode, i + 1 < a.shape->count ? index % size : index);
    index /= size;
  }
  return sum;
}

static inline int64_t reference_swizzle(Swizzle s, int64_t offset) {
  int from = s.shift > 0 ? s.base + s.shift : s.base, to = from - s.shift;
  for (int i = 0; i < s.bits; i++)
    offset ^= (offset >> (from + i) & 1) << (to + i);
  return offset;
}

#endif
