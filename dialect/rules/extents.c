// What a tensor's type allows an access: its size, its widest vector, and the predicates that fit.
#include "dialect/builder.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>

int cute_tensor_static_size(Algebra *g, const Value *tensor, const char *what) {
  const Tuple *shape = tensor->layout.shape;
  if (!cute_tuple_is_static(shape))
    cute_fail(g, "%s must have a static shape, but has %s", what, cute_tuple_text(g, shape));
  int64_t size = g->error ? 1 : cute_tuple_product(g, shape).value;
  if (size > LIMIT_UNROLLED)
    cute_fail(g, "%s has %" PRId64 " elements, but one op takes at most %d", what, size,
              LIMIT_UNROLLED);
  cute_note_unrolled(g, size);
  return g->error ? 1 : (int)size;
}

void cute_require_same_extents(Algebra *g, const Tuple *a, const char *a_name, const Tuple *b,
                               const char *b_name) {
  int rank = cute_tuple_rank(a) == cute_tuple_rank(b) ? cute_tuple_rank(a) : 1;
  for (int i = 0; i < rank && !g->error; i++) {
    Int left = cute_tuple_product(g, rank == 1 ? a : a->modes[i]);
    Int right = cute_tuple_product(g, rank == 1 ? b : b->modes[i]);
    Int equal = cute_int_compare(g, INT_EQ, left, right);
    if (cute_int_is(equal, 1))
      continue;
    const char *where = rank == 1 ? "" : cute_arena_format(g->arena, " in mode %d", i);
    const char *message =
        cute_arena_format(g->arena, "%s %s has {} elements%s, but %s %s has {}", a_name,
                          cute_tuple_text(g, a), where, b_name, cute_tuple_text(g, b));
    cute_require(g, equal, message, left, right);
  }
}

void cute_require_reachable(Call *call, const Value *pointer) {
  if (pointer->space == SPACE_TMEM)
    cute_fail(call->g, "only MMAs and the atoms of cute.make_tmem_atom can reach tensor memory");
  bool on_device = pointer->space == SPACE_GMEM || pointer->space == SPACE_SMEM;
  if (call->ir && !call->ir->in_kernel && on_device)
    cute_fail(call->g, "host code cannot read or write %s; do that in a kernel",
              cute_space_names[pointer->space]);
}

typedef struct Width {
  int64_t elements;
  const char *obstacle;
} Width;

static void narrow(Width *width, int64_t divisor, const char *obstacle) {
  int64_t left = cute_gcd(width->elements, divisor);
  if (left < width->elements)
    *width = (Width){left, obstacle};
}

int64_t cute_tensor_vector_width(Algebra *g, const Value *tensor, bool whole,
                                 const char **obstacle) {
  const Value *pointer = cute_value_pointer(g, tensor);
  int bits = cute_elements[pointer->element].bits;
  Width width = {WIDEST_ACCESS * 8 / bits, "no access is wider than 128 bits"};
  narrow(&width, pointer->alignment * 8 / bits,
         cute_arena_format(g->arena, "its pointer is aligned to %" PRId64 " bytes",
                           pointer->alignment));
  if (pointer->swizzle.bits && pointer->swizzle.base < 4)
    narrow(&width, ((INT64_C(8) << pointer->swizzle.base) + bits - 1) / bits,
           "its swizzle parts them");

  const Tuple *extents = cute_tuple_leaves(g, tensor->layout.shape);
  const Tuple *strides = cute_tuple_leaves(g, tensor->layout.stride);
  int64_t contiguous = 1; // a divisor of the length of the leading run
  bool in_run = true;
  for (int i = 0; i < extents->count && !g->error; i++) {
    Int extent = extents->modes[i]->leaf;
    Int stride = strides->modes[i]->leaf;
    if (cute_int_is(extent, 1))
      continue;
    if (in_run && cute_int_is(stride, contiguous)) {
      contiguous = cute_int_mul(g, cute_int(contiguous), cute_int(extent.value)).value;
      in_run = whole && cute_int_is_static(extent);
      contiguous = whole ? contiguous : width.elements;
      continue;
    }
    in_run = false;
    int64_t bytes = cute_int_divisor(stride) < INT32_MAX ? cute_int_divisor(stride) * bits / 8 : 0;
    narrow(&width, cute_int_divisor(stride),
           cute_arena_format(g->arena, "its vectors start every %s%" PRId64 " bytes",
                             cute_int_is_static(stride) ? "" : "multiple of ", bytes));
  }
  if (contiguous < width.elements || contiguous % width.elements)
    narrow(&width, contiguous,
           cute_arena_format(g->arena, "its first mode has runs of %" PRId64 " adjacent element%s",
                             contiguous, contiguous == 1 ? "" : "s"));
  *obstacle = width.obstacle;
  return width.elements;
}

const Int *cute_predicate_mask(Call *call, const Value *predicate, const Value *tensor, int unit) {
  Algebra *g = call->g;
  if (!predicate)
    return NULL;
  const Tuple *shape = tensor->layout.shape;
  int size = cute_tensor_static_size(g, tensor, "a tensor under a predicate");
  Int *mask = CUTE_NEW(g->arena, Int, size);
  if (predicate->kind != KIND_TENSOR) {
    for (int i = 0; i < size; i++)
      mask[i] = i ? mask[0] : cute_value_truth(g, predicate, "the predicate");
    return call->ir ? mask : NULL;
  }
  if (cute_value_pointer(g, predicate)->element != ELEMENT_BOOL)
    cute_fail(g, "the predicate must hold i1, but is %s", cute_type_text(g, predicate));
  int count = cute_tensor_static_size(g, predicate, "the predicate");
  int64_t vector = cute_tuple_rank(shape) > 1 ? cute_tuple_product(g, shape->modes[0]).value : 1;
  if (count == size || (count * vector != size && (int64_t)count * unit != size))
    cute_require_same_extents(g, predicate->layout.shape, "the predicate", shape, "the tensor");
  if (!call->ir || g->error)
    return NULL;
  const Handle *entries = cute_tensor_read(call, (Access){.tensor = predicate}, NULL);
  for (int i = 0; i < size; i++)
    mask[i] = (Int){1, 1, entries[i / (size / count)]};
  return mask;
}
