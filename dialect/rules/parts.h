// The parts of tuples, tiles and layouts, for the rules that take values apart or build them.
#ifndef CUTE_DIALECT_RULES_PARTS_H
#define CUTE_DIALECT_RULES_PARTS_H

#include "dialect/op.h"

typedef struct Leaves {
  int count;
  const Tuple **items;
} Leaves;

// The integer leaves of one of the eight literal kinds, in the order of its text. A swizzle has
// three.
Leaves cute_value_leaves(Algebra *g, const Value *value);

// The top-level modes of a tuple, a tile, a layout, or the layout of a composed layout or a tensor,
// each as a value of the same kind. A leaf has rank 1, and is its own mode 0.
int cute_value_rank(const Value *value);
// The mode at the path that the call's parameters give.
const Value *cute_value_at_path(Call *call, const Value *value);
// A value like `model` whose modes are `modes`: tuples, tiles or layouts, as the model has.
const Value *cute_value_of_modes(Algebra *g, const Value *model, int count, const Value *modes);
// Mode `index`, which is in range. It is not checked or copied, and fit only for the function
// above.
Value cute_value_mode(Algebra *g, const Value *value, int index);

#endif
