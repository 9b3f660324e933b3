// Composed layouts, "A o offset o B": the function c -> A(offset + B(c)), where A is a layout or
// a swizzle. Most of the algebra acts on B alone; here is the rest. Each function also takes a
// plain layout.
#ifndef CUTE_LAYOUT_COMPOSED_H
#define CUTE_LAYOUT_COMPOSED_H

#include "layout/value.h"

// `a` with another B; for a swizzle, "a o 0 o b".
const Value *cute_composed_with(Algebra *g, const Value *a, Layout b);
const Tuple *cute_composed_eval(Algebra *g, const Value *a, const Tuple *coord);
// The modes where `coord` has an underscore. As in a plain slice, the result may leave out a
// constant: R(i) - R(0) = a(coord with i) - a(coord). Where A is a layout, it leaves out nothing.
const Value *cute_composed_slice(Algebra *g, const Value *a, const Tuple *coord);
const Value *cute_composed_recast(Algebra *g, const Value *a, int64_t new_bits, int64_t old_bits);

#endif
