// Two elements meet where a linear equation has a solution within bounds. A search over the
// greatest step first finds it, and visits only the counts that the other steps' divisor allows.
#include "layout/overlap.h"

#include "layout/int.h"

#include <stdlib.h>

// Terms with a step and a count double the number of elements, so no real tensor has more than 64.
enum { MOST_TERMS = 2 * 64, MOST_TRIES = 1 << 20 };
// No memory is this large, and sums of a few such numbers fit 64 bits.
static const int64_t MOST_BITS = INT64_C(1) << 60;

// The multiples of `step` from 0 to `last` times it.
typedef struct Progression {
  int64_t step, last;
  int64_t rest_reach, rest_divisor; // of the sum of those that follow
} Progression;

// A sum of one number from each progression, the greatest step first.
typedef struct Equation {
  Progression terms[MOST_TERMS];
  int count, tries_left;
} Equation;

static void add_term(Equation *sum, int64_t step, int64_t last) {
  if (!step || !last)
    return;
  if (sum->count == MOST_TERMS) {
    sum->tries_left = 0;
    return;
  }
  int i = sum->count++;
  for (; i > 0 && sum->terms[i - 1].step < step; i--)
    sum->terms[i] = sum->terms[i - 1];
  sum->terms[i] = (Progression){.step = step, .last = last};
}

// Merges each term into the next where their sums leave no gaps, and notes what the rest reaches.
static void prepare(Equation *sum) {
  int first = sum->count;
  for (int i = sum->count - 1; i >= 0; i--) {
    Progression term = sum->terms[i];
    if (first < sum->count) {
      Progression *next = &sum->terms[first];
      int64_t ratio = term.step / next->step;
      if (term.step % next->step == 0 && ratio <= next->last + 1) {
        next->last += ratio * term.last;
        continue;
      }
      term.rest_reach = next->rest_reach + next->step * next->last;
      term.rest_divisor = cute_gcd(next->rest_divisor, next->step);
    }
    sum->terms[--first] = term;
  }
  sum->count -= first;
  for (int i = 0; i < sum->count; i++)
    sum->terms[i] = sum->terms[first + i];
}

// The x from 0 below `modulus` with a * x = b, modulo that. `a` and `modulus` are coprime.
static int64_t divide_modulo(int64_t b, int64_t a, int64_t modulus) {
  int64_t inverse = 0, next_inverse = 1;
  for (int64_t r = modulus, next_r = a % modulus; next_r;) {
    int64_t quotient = r / next_r, old_r = r, old_inverse = inverse;
    r = next_r;
    next_r = old_r - quotient * next_r;
    inverse = next_inverse;
    next_inverse = old_inverse - quotient * next_inverse;
  }
  return (int64_t)((__int128)(inverse + modulus) * b % modulus);
}

// Whether the terms from `first` on may add up to `total`.
static bool adds_up(Equation *sum, int first, int64_t total) {
  if (--sum->tries_left < 0)
    return true;
  if (first == sum->count || total < 0)
    return total == 0;
  Progression term = sum->terms[first];
  int64_t common = cute_gcd(term.step, term.rest_divisor);
  if (total % common)
    return false;
  int64_t period = term.rest_divisor ? term.rest_divisor / common : 1;
  int64_t needed = total - term.rest_reach;
  int64_t least = needed > 0 ? (needed + term.step - 1) / term.step : 0;
  int64_t most = total / term.step < term.last ? total / term.step : term.last;
  int64_t residue = divide_modulo(total / common, term.step / common, period);
  for (int64_t i = least + (residue + period - least % period) % period; i <= most; i += period)
    if (adds_up(sum, first + 1, total - i * term.step))
      return true;
  return false;
}

// Where a tensor's first and last element start, in bits from coordinate 0.
typedef struct BitRange {
  int64_t low, high;
  bool is_empty, is_absurd;
} BitRange;

static BitRange range_of(const Footprint *x) {
  BitRange range = {0};
  for (int i = 0; i < x->rank; i++) {
    __int128 reach = (__int128)(x->extents[i] - 1) * x->strides[i];
    int64_t room = (MOST_BITS - (range.high - range.low)) >> 7; // elements have at most 128 bits
    if (x->extents[i] <= 0)
      range.is_empty = true;
    else if (reach > room || reach < -room)
      range.is_absurd = true;
    else
      *(reach < 0 ? &range.low : &range.high) += (int64_t)reach * x->element_bits;
  }
  return range;
}

// The usual case: each stride goes past all that the smaller ones reach.
static bool is_nested(const Footprint *x) {
  for (int i = 0; i < x->rank; i++) {
    int64_t below = 0;
    for (int j = 0; j < x->rank; j++)
      if (j != i && x->extents[j] > 1 && llabs(x->strides[j]) <= llabs(x->strides[i]))
        below += llabs(x->strides[j]) * (x->extents[j] - 1);
    if (x->extents[i] > 1 && llabs(x->strides[i]) <= below)
      return false;
  }
  return true;
}

int cute_footprint_repeating_mode(const Footprint *x) {
  BitRange range = range_of(x);
  if (range.is_empty || (!range.is_absurd && is_nested(x)))
    return -1;
  for (int mode = 0; mode < x->rank; mode++)
    if (x->extents[mode] > 1 && (!x->strides[mode] || range.is_absurd))
      return mode;
  // The coordinates differ by 1 or more in `mode`, and either way in each later one.
  for (int mode = 0; mode < x->rank; mode++) {
    if (x->extents[mode] == 1)
      continue;
    Equation sum = {.tries_left = MOST_TRIES};
    add_term(&sum, llabs(x->strides[mode]), x->extents[mode] - 2);
    int64_t total = -llabs(x->strides[mode]);
    for (int later = mode + 1; later < x->rank; later++) {
      add_term(&sum, llabs(x->strides[later]), 2 * (x->extents[later] - 1));
      total += llabs(x->strides[later]) * (x->extents[later] - 1);
    }
    prepare(&sum);
    if (adds_up(&sum, 0, total))
      return mode;
  }
  return -1;
}

static void add_modes(Equation *sum, const Footprint *x) {
  for (int i = 0; i < x->rank; i++)
    if (x->extents[i] > 1)
      add_term(sum, llabs(x->strides[i]) * x->element_bits, x->extents[i] - 1);
}

// Counts x's elements up from its lowest and y's down from its highest: they meet if the two
// counts add up to the distance between those, give or take an element.
bool cute_footprints_overlap(const Footprint *x, const Footprint *y) {
  BitRange a = range_of(x), b = range_of(y);
  if (a.is_empty || b.is_empty)
    return false;
  if (a.is_absurd || b.is_absurd)
    return true;
  __int128 gap = 8 * ((__int128)y->address - x->address);
  if (gap + b.low >= a.high + x->element_bits || gap + b.high + y->element_bits <= a.low)
    return false;
  Equation sum = {.tries_left = MOST_TRIES};
  add_modes(&sum, x);
  add_modes(&sum, y);
  prepare(&sum);
  int64_t distance = (int64_t)gap + b.high - a.low;
  int64_t unit = cute_gcd(8, cute_gcd(x->element_bits, y->element_bits));
  for (int64_t shift = unit - x->element_bits; shift < y->element_bits; shift += unit)
    if (adds_up(&sum, 0, distance + shift))
      return true;
  return false;
}

bool cute_footprints_equal(const Footprint *x, const Footprint *y) {
  if (x->address != y->address || x->element_bits != y->element_bits || x->rank != y->rank)
    return false;
  for (int i = 0; i < x->rank; i++)
    if (x->extents[i] != y->extents[i] || (x->extents[i] > 1 && x->strides[i] != y->strides[i]))
      return false;
  return true;
}
