// Reductions and broadcasts over the modes of a fragment.
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"

// A static shape, seen as the modes that a profile keeps and those that it drops.
typedef struct Split {
  const Tuple *kept; // their shape; NULL if there are none
  int size, kept_size;
  int *places; // for each element, its index among the kept modes
} Split;

// Appends the modes of `shape` to the elements that are numbered so far.
static void split_modes(Algebra *g, Split *split, const Tuple *shape, const Tuple *profile) {
  if (profile->kind == TUPLE_LIST) {
    for (int i = 0; i < profile->count; i++)
      split_modes(g, split, shape->modes[i], profile->modes[i]);
    return;
  }
  int extent = (int)cute_tuple_product(g, shape).value;
  int step = profile->kind == TUPLE_UNDERSCORE ? split->kept_size : 0;
  for (int i = split->size; i < split->size * extent; i++)
    split->places[i] = split->places[i - split->size] + step;
  split->size *= extent;
  split->kept_size *= step ? extent : 1;
}

static Split split_shape(Algebra *g, const Tuple *shape, int size, const Value *profile) {
  const Tuple *marks = profile ? profile->tuple : cute_tuple_leaf(g, cute_int(0));
  Split split = {.size = 1, .kept_size = 1, .places = CUTE_NEW(g->arena, int, size)};
  if (!cute_tuple_weakly_congruent(marks, shape))
    cute_fail(g, "the profile %s does not fit the shape %s", cute_tuple_text(g, marks),
              cute_tuple_text(g, shape));
  if (g->error)
    return split;
  split_modes(g, &split, shape, marks);
  if (marks->has_underscore)
    split.kept = cute_layout_slice(g, cute_layout_compact(g, shape), marks).shape;
  return split;
}

static const Value *fragment_of(Call *call, Element element, const Tuple *shape,
                                const Handle *elements) {
  const Value *fragment = cute_fragment_create(call, element, cute_layout_compact(call->g, shape));
  if (call->ir && !call->g->error)
    cute_tensor_write(call, (Access){.tensor = fragment}, elements);
  return fragment;
}

// Pairwise, which is more exact than a chain and has no long path. Overwrites `items`.
static Handle combine(Call *call, IntOp op, Element element, Handle *items, int count) {
  for (int step = 1; step < count; step *= 2)
    for (int i = 0; i + step < count; i += 2 * step) {
      const Value *a = cute_value_of_scalar(call->g, element, items[i]);
      const Value *b = cute_value_of_scalar(call->g, element, items[i + step]);
      items[i] = cute_number_binary(call, op, a, b)->handle;
    }
  return items[0];
}

void cute_rule_reduce(Call *call) {
  Algebra *g = call->g;
  const Value *tensor = call->operands[0];
  Element element = cute_value_pointer(g, tensor)->element;
  IntOp op = cute_option_combiner(call, 1);
  int size = cute_tensor_static_size(g, tensor, "the tensor");
  Split split = split_shape(g, tensor->layout.shape, size, cute_call_optional(call, 2));
  Handle *results = CUTE_NEW(g->arena, Handle, split.kept_size + 1);
  if (!call->ir) {
    combine(call, op, element, results, 2); // to check the type
  } else if (!g->error) {
    const Handle *elements = cute_tensor_read(call, (Access){.tensor = tensor}, NULL);
    int each = size / split.kept_size;
    Handle *sorted = CUTE_NEW(g->arena, Handle, size);
    int *filled = CUTE_NEW(g->arena, int, split.kept_size);
    for (int i = 0; i < size; i++)
      sorted[split.places[i] * each + filled[split.places[i]]++] = elements[i];
    for (int i = 0; i < split.kept_size; i++, sorted += each)
      results[i] = combine(call, op, element, sorted, each);
  }
  cute_call_return(call, split.kept ? fragment_of(call, element, split.kept, results)
                                    : cute_value_of_scalar(g, element, results[0]));
}

static const Handle *kept_elements(Call *call, const Value *value, Element element, Split split) {
  Algebra *g = call->g;
  if (value->kind != KIND_TENSOR) {
    Handle *repeated = CUTE_NEW(g->arena, Handle, split.kept_size);
    Handle scalar = cute_value_scalar(call, value, element);
    for (int i = 0; i < split.kept_size; i++)
      repeated[i] = scalar;
    return repeated;
  }
  cute_tensor_static_size(g, value, "the value");
  if (split.kept)
    cute_require_same_extents(g, value->layout.shape, "the value", split.kept,
                              "what the profile keeps");
  else
    cute_fail(g, "a fragment needs a profile, with a _ for each mode that it runs along");
  return call->ir && !g->error ? cute_tensor_read(call, (Access){.tensor = value}, NULL) : NULL;
}

void cute_rule_broadcast(Call *call) {
  Algebra *g = call->g;
  const Value *value = call->operands[0], *like = call->operands[1];
  const Tuple *shape = like->kind == KIND_TENSOR ? like->layout.shape : like->tuple;
  const Value *typed[] = {value, like};
  bool adapts = value->kind != KIND_TENSOR && value->kind != KIND_SCALAR &&
                like->kind == KIND_TENSOR && cute_tensor_has_memory(like);
  Element element = cute_common_element(g, 1 + adapts, typed);
  const Value *result = cute_fragment_create(call, element, cute_layout_compact(g, shape));
  if (g->error)
    return;
  int size = cute_tensor_static_size(g, result, "the result");
  Split split = split_shape(g, shape, size, cute_call_optional(call, 2));
  const Handle *kept = kept_elements(call, value, element, split);
  if (call->ir && !g->error) {
    Handle *elements = CUTE_NEW(g->arena, Handle, size);
    for (int i = 0; i < size; i++)
      elements[i] = kept[split.places[i]];
    cute_tensor_write(call, (Access){.tensor = result}, elements);
  }
  cute_call_return(call, result);
}
