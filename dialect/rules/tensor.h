// Views of tensors, and pointer arithmetic that keeps alignment true.
#ifndef CUTE_DIALECT_RULES_TENSOR_H
#define CUTE_DIALECT_RULES_TENSOR_H

#include "dialect/op.h"

// The most elements that one op handles without a loop, and so the size of the largest fragment.
enum { LIMIT_UNROLLED = 4096 };

// ---- pointer.c

// A pointer itself, or a tensor's. Fails for a tensor of coordinates.
const Value *cute_value_pointer(Algebra *g, const Value *value);
// A static power of two; fails for anything else.
int64_t cute_value_alignment(Algebra *g, const Value *value);
// The pointer, moved by `offset` elements.
const Value *cute_pointer_add(Call *call, const Value *pointer, Int offset);
// The same for a pointer or a coordinate.
const Value *cute_iterator_add(Call *call, const Value *iterator, const Tuple *offset);
// The alignment in bytes that is left of `pointer`'s after a move by a multiple of `divisor`.
int64_t cute_pointer_alignment_after(const Value *pointer, int64_t divisor);
// The address before any swizzle.
Int cute_pointer_address(Call *call, const Value *pointer);
// The plain pointer to that address.
const Value *cute_pointer_unswizzled(Call *call, const Value *pointer);
// The plain pointer from which a pointer with an offset counts it.
const Value *cute_pointer_origin(Call *call, const Value *pointer);
// The plain pointer to where a swizzled one really points.
const Value *cute_pointer_resolve(Call *call, const Value *pointer);
// The same for the element at `offset`.
const Value *cute_pointer_locate(Call *call, const Value *pointer, Int offset);

// ---- tensor.c

// Whether the tensor's iterator is a pointer, and not a coordinate.
bool cute_tensor_has_memory(const Value *tensor);
bool cute_tensor_is_fragment(const Value *value);
// Whether any part of the value points to registers.
bool cute_value_holds_registers(Algebra *g, const Value *value);

const Value *cute_tensor_make(Algebra *g, const Value *iterator, Layout layout);
// As cute.make_tensor: `layout` is a shape, a layout, or a swizzled one.
const Value *cute_tensor_over(Call *call, const Value *iterator, const Value *layout);

// The tensor's layout, with strides as wide as its addresses, so that products cannot wrap.
Layout cute_tensor_wide_layout(Call *call, const Value *tensor);
// The offset of `coord` in `layout`, a part of the tensor's, computed as wide as its addresses.
const Tuple *cute_tensor_offset(Call *call, const Value *tensor, Layout layout, const Tuple *coord);
// A tensor of `layout` whose iterator is that of `tensor`, moved by `offset` unless that is NULL.
const Value *cute_tensor_view(Call *call, const Value *tensor, Layout layout, const Tuple *offset);
// The modes where `coord` has an underscore, starting at `coord`.
const Value *cute_tensor_slice(Call *call, const Value *tensor, const Tuple *coord);

void cute_require_inside(Algebra *g, const Tuple *coord, const Tuple *shape);
// After how many offsets the swizzle repeats.
int64_t cute_swizzle_period(Swizzle swizzle);

// ---- fragment.c

// A new register tensor with a static layout. Its elements are undefined.
const Value *cute_fragment_create(Call *call, Element element, Layout layout);
// The same, for one that may not be written whole.
const Value *cute_fragment_fresh(Call *call, Element element, Layout layout);

// ---- tensor_tiles.c

// Of a tile, a layout or a shape.
Tile cute_tile_of_value(Algebra *g, const Value *tiler);
// The tensor's layout as (position in a tile, which tile).
Layout cute_tensor_tiles(Call *call, const Value *tensor, Tile tile);
// cute_tensor_offset for the index of one of `threads`, which is a precondition.
const Tuple *cute_thread_offset(Call *call, const Value *tensor, Layout threads,
                                const Value *thread);
// Whether two static layouts give the same offset for every index.
bool cute_layouts_agree(Algebra *g, Layout a, Layout b);
// The size of each mode.
const Tuple *cute_tuple_mode_sizes(Algebra *g, const Tuple *shape);
// `first`, then each mode of `rest`.
Layout cute_layout_prepend(Algebra *g, Layout first, Layout rest);
// A shape or layout that numbers threads or values (`what`): static, and giving each number once.
Layout cute_layout_numbering(Algebra *g, const Value *value, const char *what);

#endif
