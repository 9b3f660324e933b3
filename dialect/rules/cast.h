// The meeting points of tuples, scalars and constants: reading one as another, casts and joins.
#ifndef CUTE_DIALECT_RULES_CAST_H
#define CUTE_DIALECT_RULES_CAST_H

#include "dialect/op.h"

const Value *cute_value_of_int(Algebra *g, Int leaf);
// A constant if the truth value is static, else an i1.
const Value *cute_value_of_truth(Algebra *g, Int truth);
const Value *cute_value_of_scalar(Algebra *g, Element element, Handle handle);
// `kind` is one of the four tuple kinds, or a tile, whose modes are the tuple's extents.
const Value *cute_value_of_tuple(Algebra *g, Kind kind, const Tuple *tuple);

// Whether the value is one integer of a tuple kind.
bool cute_value_is_leaf(const Value *value);
// The tuple of a tuple kind, or the leaf of an i32 or i64; NULL for anything else.
const Tuple *cute_value_as_tuple(Algebra *g, const Value *value);

// These fail with a message about `what`, such as "the condition", if the value is something else.
Int cute_value_int(Algebra *g, const Value *value, const char *what);
int64_t cute_value_static_int(Algebra *g, const Value *value, const char *what);
Int cute_value_truth(Algebra *g, const Value *value, const char *what);

// A scalar, constant or leaf as a scalar of `element`, which must hold it. A scalar must have
// that type already.
Handle cute_value_scalar(Call *call, const Value *value, Element element);

// cute_value_conform, extended to constants, scalars and upstream's types.
const Value *cute_cast(Call *call, const Value *value, const Value *type);
// cute_type_join, extended likewise: both can be cast to the result.
const Value *cute_join(Algebra *g, const Value *a, const Value *b);

#endif
