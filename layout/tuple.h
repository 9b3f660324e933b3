// Nested tuples of leaves: shapes, strides and coordinates. Immutable, and free to share parts.
#ifndef CUTE_LAYOUT_TUPLE_H
#define CUTE_LAYOUT_TUPLE_H

#include "layout/int.h"
#include "layout/limits.h"

typedef enum TupleKind { TUPLE_INT, TUPLE_UNDERSCORE, TUPLE_LIST } TupleKind;

typedef struct Tuple Tuple;
struct Tuple {
  TupleKind kind;
  // TUPLE_INT. A coordinate stride such as 4@1@0 has a basis, outermost mode first: {0, 1}.
  Int leaf;
  int basis_depth;
  const int *basis;
  // TUPLE_LIST
  int count;
  const Tuple *const *modes;
  // Summaries of the whole tree, which the functions below keep. Build tuples only through them.
  int depth;
  int weight; // the leaves and the empty lists, which LIMIT_LEAVES bounds
  int dynamic_count;
  bool has_underscore, has_basis;
};

const Tuple *cute_tuple_leaf(Algebra *g, Int leaf);
const Tuple *cute_tuple_basis(Algebra *g, Int scale, int depth, const int *basis);
const Tuple *cute_tuple_underscore(void);
// Copies the array. A list past the limits is an error, and its modes become 1.
const Tuple *cute_tuple_list(Algebra *g, int count, const Tuple *const *modes);
const Tuple *cute_tuple_pair(Algebra *g, const Tuple *first, const Tuple *second);

// A leaf has rank 1, and is its own mode 0. A mode out of range is an error.
int cute_tuple_rank(const Tuple *t);
const Tuple *cute_tuple_mode(Algebra *g, const Tuple *t, int mode);
int cute_tuple_depth(const Tuple *t);
bool cute_tuple_is_static(const Tuple *t);
bool cute_tuple_has_underscore(const Tuple *t);
bool cute_tuple_congruent(const Tuple *a, const Tuple *b);
// Whether `a` is congruent to `b`, but for leaves of `a` that stand for lists of `b`.
bool cute_tuple_weakly_congruent(const Tuple *a, const Tuple *b);
// Whether two leaves have the same basis, or both none.
bool cute_tuple_same_basis(const Tuple *a, const Tuple *b);

// The leaves as one list, also when `t` is a leaf.
const Tuple *cute_tuple_leaves(Algebra *g, const Tuple *t);
// The list `leaves`, nested like `profile`. Its items may be lists themselves.
const Tuple *cute_tuple_unflatten(Algebra *g, const Tuple *leaves, const Tuple *profile);

Int cute_tuple_product(Algebra *g, const Tuple *t);
// Leaf by leaf. Missing modes count as 0, and so does a static 0 in place of a list.
const Tuple *cute_tuple_add(Algebra *g, const Tuple *a, const Tuple *b);
// Leaf by leaf; `b` may have a static 0 in place of a list. As in NVIDIA's dialect, a mode that
// only one has is kept as it is, and so not negated.
const Tuple *cute_tuple_sub(Algebra *g, const Tuple *a, const Tuple *b);
// Whether each leaf of `a` is less than its leaf of `b`.
Int cute_tuple_elem_less(Algebra *g, const Tuple *a, const Tuple *b);

// The sum of coordinate times stride: an integer, or a tuple if the strides have bases. An
// integer stands for a nested coordinate, first mode fastest, and the last mode does not wrap.
// An underscore counts as 0.
const Tuple *cute_crd2idx(Algebra *g, const Tuple *coord, const Tuple *shape, const Tuple *stride);
// The same, with every product and sum in at least `width` bits, as an address needs. Integers are
// still taken apart in their own width.
const Tuple *cute_crd2idx_wide(Algebra *g, const Tuple *coord, const Tuple *shape,
                               const Tuple *stride, int width);
const Tuple *cute_idx2crd(Algebra *g, const Tuple *index, const Tuple *shape);
// The next coordinate, first mode fastest. The last mode does not wrap.
const Tuple *cute_increment_coord(Algebra *g, const Tuple *coord, const Tuple *shape);
// The strides of a compact layout whose first mode is fastest. A static extent 1 gets stride 0.
const Tuple *cute_compact_strides(Algebra *g, const Tuple *shape);

#endif
