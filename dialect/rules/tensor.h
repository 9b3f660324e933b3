// Views of tensors, and pointer arithmetic that keeps alignment true.
#ifndef CUTE_DIALECT_RULES_TENSOR_H
#define CUTE_DIALECT_RULES_TENSOR_H

#include "dialect/op.h"

// Whether the tensor's iterator is a pointer, and not a coordinate.
bool cute_tensor_has_memory(const Value *tensor);
bool cute_tensor_is_fragment(const Value *value);

// The tensor's layout, with strides as wide as its addresses, so that products cannot wrap.
Layout cute_tensor_layout(Call *call, const Value *tensor);
// The offset of `coord` in `layout`, a part of the tensor's, computed as wide as its addresses.
const Tuple *cute_tensor_offset(Call *call, const Value *tensor, Layout layout, const Tuple *coord);
// A tensor of `layout` whose iterator is that of `tensor`, moved by `offset` unless that is NULL.
const Value *cute_tensor_view(Call *call, const Value *tensor, Layout layout, const Tuple *offset);
// The modes where `coord` has an underscore, starting at `coord`.
const Value *cute_tensor_slice(Call *call, const Value *tensor, const Tuple *coord);

// The pointer, moved by `offset` elements.
const Value *cute_pointer_add(Call *call, const Value *pointer, Int offset);
// The alignment in bytes that is left of `pointer`'s after a move by a multiple of `divisor`.
int64_t cute_pointer_alignment_after(const Value *pointer, int64_t divisor);

// A new register tensor with a static layout. Its elements are undefined.
const Value *cute_fragment_create(Call *call, Element element, Layout layout);

#endif
