// Evaluating, slicing and recasting composed layouts.
#include "layout/composed.h"

#include "layout/modes.h"

static const Value *plain(Algebra *g, Layout a) {
  return cute_value(g, (Value){.kind = KIND_LAYOUT, .layout = a});
}

static const Value *composed(Algebra *g, const Value *inner, const Tuple *offset, Layout b) {
  return cute_value(
      g, (Value){.kind = KIND_COMPOSED_LAYOUT, .inner = inner, .tuple = offset, .layout = b});
}

const Value *cute_composed_with(Algebra *g, const Value *a, Layout b) {
  if (a->kind == KIND_SWIZZLE)
    return composed(g, a, cute_tuple_leaf(g, cute_int(0)), b);
  return a->kind == KIND_LAYOUT ? plain(g, b) : composed(g, a->inner, a->tuple, b);
}

const Tuple *cute_composed_eval(Algebra *g, const Value *a, const Tuple *coord) {
  const Tuple *index = cute_layout_eval(g, a->layout, coord);
  if (a->kind == KIND_LAYOUT)
    return index;
  index = cute_tuple_add(g, a->tuple, index);
  if (a->inner->kind == KIND_LAYOUT)
    return cute_layout_eval(g, a->inner->layout, index);
  return cute_tuple_leaf(g, cute_swizzle_apply(g, a->inner->swizzle, index->leaf));
}

// ---- Slices of swizzled layouts
//
// The offset, the fixed modes and the kept modes often set different bits. Their sum is then an OR,
// and the bits that the swizzle neither reads nor writes can be left out of the offset. If the kept
// modes never set both bits of a pair that the swizzle joins, each of their bits moves the result
// by a fixed amount, and the slice is a plain layout.

static const uint64_t any_bits = UINT64_MAX;

// The bits from the lowest one of `low` to the highest one of `high`; neither is 0.
static uint64_t bit_range(uint64_t low, uint64_t high) {
  return (any_bits >> __builtin_clzll(high)) & (any_bits << __builtin_ctzll(low));
}

// The bits that some value of a static layout may set.
static uint64_t possible_bits(Algebra *g, Layout a) {
  Modes modes = cute_modes_sorted(g, cute_modes_of(g, a));
  uint64_t bits = 0;
  int64_t greatest = 0;
  for (int i = 0; i < modes.count; i++) {
    int64_t stride = modes.items[i].stride.value, reach;
    if (stride < 0 || __builtin_mul_overflow(modes.items[i].extent.value - 1, stride, &reach) ||
        __builtin_add_overflow(greatest, reach, &greatest))
      return any_bits;
    uint64_t own = reach == stride ? (uint64_t)stride : bit_range(stride, reach);
    bits = bits & own ? bit_range(bits | own, greatest) : bits | own;
  }
  return bits;
}

static uint64_t low_field(Swizzle s) { return ((UINT64_C(1) << s.bits) - 1) << s.base; }
static int distance(Swizzle s) { return s.shift < 0 ? -s.shift : s.shift; }
static uint64_t both_fields(Swizzle s) { return low_field(s) | low_field(s) << distance(s); }

static Int masked(Algebra *g, Int a, uint64_t mask) {
  return cute_int_bitwise(g, INT_AND, a, cute_int((int64_t)mask));
}

// How far setting `bit` moves the swizzled `offset`.
static Int bit_stride(Algebra *g, Swizzle swizzle, Int offset, uint64_t bit) {
  Int clear = masked(g, offset, ~bit);
  Int set = cute_int_bitwise(g, INT_OR, clear, cute_int((int64_t)bit));
  Int from = cute_swizzle_apply(g, swizzle, clear);
  return cute_int_sub(g, cute_swizzle_apply(g, swizzle, set), from);
}

// x -> swizzle(offset | x) - swizzle(offset), for any x that sets no pair of joined bits.
static Layout linear_swizzle(Algebra *g, Swizzle swizzle, Int offset) {
  Modes modes = {0};
  uint64_t fields = both_fields(swizzle), bit = 1;
  for (; bit <= fields; bit <<= 1) {
    Int stride = bit & fields ? bit_stride(g, swizzle, offset, bit) : cute_int((int64_t)bit);
    cute_modes_push(g, &modes, (Mode){.extent = cute_int(2), .stride = stride});
  }
  cute_modes_push(g, &modes, (Mode){.extent = cute_int(1), .stride = cute_int((int64_t)bit)});
  return cute_modes_layout(g, modes);
}

static Layout unswizzle(Algebra *g, Swizzle swizzle, Int offset, Layout kept) {
  Task task = {.verb = "swizzle", .a = kept};
  return cute_task_compose(g, &task, linear_swizzle(g, swizzle, offset), kept, DOMAIN_UNBOUNDED);
}

// Whether the swizzle, at a static offset, changes what any of `bits` adds.
static bool alters(Algebra *g, Swizzle swizzle, Int offset, uint64_t bits) {
  for (bits &= both_fields(swizzle); bits; bits &= bits - 1) {
    uint64_t bit = bits & -bits;
    if (!cute_int_is(bit_stride(g, swizzle, offset, bit), (int64_t)bit))
      return true;
  }
  return false;
}

// NULL if the slice has no simpler form than the one that keeps the whole offset.
static const Value *simple_slice(Algebra *g, const Value *a, const Tuple *coord, Layout kept,
                                 Int fixed) {
  Swizzle swizzle = a->inner->swizzle;
  Int own = a->tuple->leaf;
  uint64_t kept_bits = possible_bits(g, kept);
  uint64_t own_bits = cute_int_is_static(own) ? (uint64_t)own.value : any_bits;
  uint64_t fixed_bits = cute_int_is_static(fixed)
                            ? (uint64_t)fixed.value
                            : possible_bits(g, cute_layout_dice(g, a->layout, coord));
  if ((kept_bits & fixed_bits) || (own_bits & (kept_bits | fixed_bits)) ||
      (kept_bits | fixed_bits | own_bits) > INT64_MAX)
    return NULL;

  Int offset = own;
  if (fixed_bits & both_fields(swizzle))
    offset = cute_int_add(g, own, masked(g, fixed, both_fields(swizzle)));
  bool joins = kept_bits & low_field(swizzle) & kept_bits >> distance(swizzle);
  if (!cute_int_is_static(offset)) {
    Algebra trial = {.arena = g->arena};
    unswizzle(&trial, swizzle, offset, kept);
    if (joins || trial.error)
      return NULL;
  }
  Task task = {.verb = "slice a swizzle of", .a = a->layout};
  Int in_range = cute_int_compare(g, INT_EQ, masked(g, fixed, ~fixed_bits), cute_int(0));
  TASK_REQUIRE(g, &task, in_range, "the coordinate, at offset {}, is out of range", fixed);
  if (!cute_int_is_static(offset))
    return plain(g, unswizzle(g, swizzle, offset, kept));
  if (joins || alters(g, swizzle, offset, kept_bits))
    return composed(g, a->inner, cute_tuple_leaf(g, offset), kept);
  return plain(g, kept);
}

const Value *cute_composed_slice(Algebra *g, const Value *a, const Tuple *coord) {
  Layout kept = cute_layout_slice(g, a->layout, coord);
  if (a->kind == KIND_LAYOUT || g->error)
    return plain(g, kept);
  bool is_swizzled = a->inner->kind == KIND_SWIZZLE;
  if (is_swizzled && a->inner->swizzle.bits == 0 && cute_int_is(a->tuple->leaf, 0))
    return plain(g, kept);
  if (is_swizzled && !cute_layout_is_static(a->layout))
    cute_fail(g, "cannot slice %s: a swizzled layout must be static", cute_literal_text(g, a));
  if (is_swizzled && !cute_tuple_has_underscore(coord))
    cute_fail(g, "cannot slice %s at %s, which keeps no mode: layout_eval gives that one value",
              cute_literal_text(g, a), cute_tuple_text(g, coord));
  const Tuple *fixed = cute_layout_eval(g, a->layout, coord);
  if (is_swizzled && !g->error && kept.shape->weight < a->layout.shape->weight) {
    const Value *simple = simple_slice(g, a, coord, kept, fixed->leaf);
    if (simple)
      return simple;
  }
  return composed(g, a->inner, cute_tuple_add(g, a->tuple, fixed), kept);
}

// ---- Recasting

static bool is_power_of_two(int64_t a) { return (a & (a - 1)) == 0; }

static const Value *recast_swizzle(Algebra *g, const Value *a, int64_t join, int64_t split) {
  Swizzle swizzle = a->inner->swizzle;
  int base = swizzle.base + __builtin_ctzll(split) - __builtin_ctzll(join);
  if (swizzle.bits > 0 && (!is_power_of_two(join) || !is_power_of_two(split) || base < 0))
    cute_fail(g,
              "cannot recast %s: its swizzle moves runs of %lld items, which would be %lld * "
              "%lld / %lld new ones, and that is no whole power of two",
              cute_literal_text(g, a), 1LL << swizzle.base, 1LL << swizzle.base, (long long)split,
              (long long)join);
  swizzle.base = base < 0 ? 0 : base;
  return cute_value(g, (Value){.kind = KIND_SWIZZLE, .swizzle = swizzle});
}

// B's values are A's indices, so adjacent items must be adjacent in both.
static const Value *recast_inner(Algebra *g, const Value *a, int64_t join, int64_t split) {
  Layout inner = a->inner->layout;
  Task task = {.verb = "recast a composition with", .a = inner};
  Modes modes = cute_modes_merge(g, cute_modes_of(g, inner));
  Mode first = modes.count ? modes.items[0] : (Mode){0};
  TASK_REQUIRE(g, &task, cute_int(cute_int_is(first.stride, 1)),
               "its first stride is {}, and not a static 1", first.stride);
  Int parts = cute_int_mul(g, first.extent, cute_int(split));
  TASK_REQUIRE(g, &task, cute_int_is_multiple(g, parts, cute_int(join)),
               "its first {} adjacent items are no whole number of new ones", first.extent);
  return plain(g, cute_layout_recast(g, inner, join, split));
}

const Value *cute_composed_recast(Algebra *g, const Value *a, int64_t new_bits, int64_t old_bits) {
  Layout b = cute_layout_recast(g, a->layout, new_bits, old_bits);
  if (a->kind == KIND_LAYOUT || new_bits == old_bits || g->error)
    return cute_composed_with(g, a, b);
  int64_t common = cute_gcd(new_bits, old_bits), join = new_bits / common;
  int64_t split = old_bits / common;
  Task task = {.verb = "recast a composition with", .a = a->layout};
  if (a->tuple->kind == TUPLE_LIST)
    cute_task_fail(g, &task, "its offset is a tuple");
  Int offset = cute_int_mul(g, a->tuple->leaf, cute_int(split));
  TASK_REQUIRE(g, &task, cute_int_is_multiple(g, offset, cute_int(join)),
               "the offset {} is no whole number of new items", a->tuple->leaf);
  offset = cute_int_div(g, offset, cute_int(join));
  const Value *inner = a->inner->kind == KIND_SWIZZLE ? recast_swizzle(g, a, join, split)
                                                      : recast_inner(g, a, join, split);
  return composed(g, inner, cute_tuple_leaf(g, offset), b);
}
