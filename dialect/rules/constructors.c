// The rules of dialect/ops/constructors.td, but for printing.
#include "dialect/rules.h"

#include "dialect/rules/cast.h"
#include "dialect/rules/parts.h"

void cute_rule_static(Call *call) {
  const Value *type = call->written;
  if (!type)
    cute_fail(call->g, "needs its type, as in cute.static : !cute.shape<\"(4,8)\">");
  else if (cute_value_slot_count(type) || type->kind == KIND_ANY)
    cute_fail(call->g, "needs a static type, but %s is known only at run time",
              cute_type_text(call->g, type));
  else
    cute_call_return(call, type);
}

// ---- Tuples and tiles

static const Tuple *operand_tuple(Algebra *g, const Call *call, int index) {
  const Tuple *t = cute_value_as_tuple(g, call->operands[index]);
  if (t)
    return t;
  cute_fail(g, "operand %d must be an i32, an i64 or a tuple, but is %s", index,
            cute_type_text(g, call->operands[index]));
  return cute_tuple_leaf(g, cute_int(1));
}

static Tile operand_tile(Algebra *g, const Call *call, int index) {
  const Value *operand = call->operands[index];
  if (operand->kind == KIND_TILE)
    return operand->tile;
  if (operand->kind == KIND_LAYOUT)
    return cute_tile_of_layout(operand->layout);
  return cute_value_of_tuple(g, KIND_TILE, operand_tuple(g, call, index))->tile;
}

// The value whose modes are the operands. One tuple is not nested again.
static const Value *from_modes(Algebra *g, const Call *call, Kind kind) {
  if (kind != KIND_TILE && call->count == 1)
    return cute_value_of_tuple(g, kind, operand_tuple(g, call, 0));
  Value *modes = CUTE_NEW(g->arena, Value, call->count);
  for (int i = 0; i < call->count; i++) {
    if (kind == KIND_TILE)
      modes[i].tile = operand_tile(g, call, i);
    else
      modes[i].tuple = operand_tuple(g, call, i);
  }
  return cute_value_of_modes(g, &(Value){.kind = kind}, call->count, modes);
}

// The operand that fills a dynamic leaf of the type `wanted`.
static Handle leaf_handle(Call *call, int index, Int wanted) {
  Algebra *g = call->g;
  const Value *operand = call->operands[index];
  const Tuple *t = cute_value_as_tuple(g, operand);
  if (!t || t->kind != TUPLE_INT ||
      (operand->kind != KIND_SCALAR && operand->kind != KIND_INT_TUPLE)) {
    cute_fail(
        g,
        "operand %d fills one leaf, so it must be an i32, an i64 or an int_tuple leaf, but is %s",
        index, cute_type_text(g, operand));
    return NULL;
  }
  if (!cute_int_is_static(t->leaf) && t->leaf.width != wanted.width)
    cute_fail(g, "operand %d has %d bits, but the leaf of %s that it fills has %d", index,
              t->leaf.width, cute_literal_text(g, call->written), wanted.width);
  return cute_int_dynamic(g, cute_int_assume_multiple(g, t->leaf, wanted.value), wanted.width)
      .handle;
}

// The value of the written type whose dynamic leaves are the operands.
static const Value *from_leaves(Call *call) {
  Algebra *g = call->g;
  const Value *type = call->written;
  int count = cute_value_slot_count(type);
  if (count != call->count) {
    cute_fail(g, "%s has %d dynamic %s, so it needs as many operands, but got %d",
              cute_type_text(g, type), count, count == 1 ? "leaf" : "leaves", call->count);
    return type;
  }
  Leaves leaves = cute_value_leaves(g, type);
  Handle *handles = CUTE_NEW(g->arena, Handle, count);
  for (int i = 0, next = 0; i < leaves.count; i++) {
    if (cute_int_is_static(leaves.items[i]->leaf))
      continue;
    handles[next] = leaf_handle(call, next, leaves.items[i]->leaf);
    next++;
  }
  return cute_value_bind(g, type, handles);
}

// Whether a written type is the one that the short form infers. Where the operands can be read
// both as modes and as leaves, the two readings agree.
static bool operands_are_modes(const Call *call, Kind kind) {
  // NVIDIA's dialect refuses this, and it would do nothing.
  if (call->count == 1 && call->operands[0]->kind == kind && kind != KIND_TILE &&
      call->operands[0]->tuple->kind == TUPLE_LIST)
    return false;
  Algebra types = {.arena = call->g->arena};
  const Value *inferred = from_modes(&types, call, kind);
  return !types.error && cute_type_admits(call->written, inferred);
}

static void make(Call *call, Kind kind) {
  if (call->written && call->written->kind != kind)
    cute_fail(call->g, "gives a value of kind %s, not %s", cute_kind_name(kind),
              cute_type_text(call->g, call->written));
  else if (!call->written || operands_are_modes(call, kind))
    cute_call_return(call, from_modes(call->g, call, kind));
  else
    cute_call_return(call, from_leaves(call));
}

void cute_rule_make_int_tuple(Call *call) { make(call, KIND_INT_TUPLE); }
void cute_rule_make_shape(Call *call) { make(call, KIND_SHAPE); }
void cute_rule_make_stride(Call *call) { make(call, KIND_STRIDE); }
void cute_rule_make_coord(Call *call) { make(call, KIND_COORD); }
void cute_rule_make_tile(Call *call) { make(call, KIND_TILE); }

// ---- Layouts

// Like an overflow check, this matters only if the layout is used, so it is no reason to keep the
// op.
static void check_extents(Algebra *g, const Tuple *shape) {
  if (!g->emitter || !g->emitter->check)
    return;
  const Tuple *extents = cute_tuple_leaves(g, shape);
  for (int i = 0; i < extents->count; i++) {
    Int extent = extents->modes[i]->leaf;
    if (!cute_int_is_static(extent))
      cute_require(g, cute_int_compare(g, INT_LE, cute_int(0), extent),
                   "a layout's extent must not be negative, but leaf {} of its shape is {}",
                   cute_int(i), extent);
  }
}

void cute_rule_make_layout(Call *call) {
  Algebra *g = call->g;
  const Tuple *shape = call->operands[0]->tuple;
  const Value *stride = cute_call_optional(call, 1);
  check_extents(g, shape);
  Layout layout = {shape, stride ? stride->tuple : cute_compact_strides(g, shape)};
  cute_call_return(call, cute_value(g, (Value){.kind = KIND_LAYOUT, .layout = layout}));
}

void cute_rule_make_composed_layout(Call *call) {
  cute_call_return(call, cute_value(call->g, (Value){.kind = KIND_COMPOSED_LAYOUT,
                                                     .inner = call->operands[0],
                                                     .tuple = call->operands[1]->tuple,
                                                     .layout = call->operands[2]->layout}));
}

// ---- Divisibility

static const Tuple *assume_multiples(Algebra *g, const Tuple *t, const Tuple *divisor) {
  if (t->kind == TUPLE_UNDERSCORE)
    return t;
  if (t->kind == TUPLE_INT)
    return cute_tuple_basis(g, cute_int_assume_multiple(g, t->leaf, divisor->leaf.value),
                            t->basis_depth, t->basis);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, t->count);
  for (int i = 0; i < t->count; i++)
    modes[i] =
        assume_multiples(g, t->modes[i], divisor->kind == TUPLE_LIST ? divisor->modes[i] : divisor);
  return cute_tuple_list(g, t->count, modes);
}

void cute_rule_assume_divisible(Call *call) {
  Algebra *g = call->g;
  const Tuple *t = operand_tuple(g, call, 0), *divisor = call->operands[1]->tuple;
  Leaves divisors = cute_value_leaves(g, call->operands[1]);
  for (int i = 0; i < divisors.count; i++)
    if (!cute_int_is_static(divisors.items[i]->leaf) || divisors.items[i]->leaf.value < 1)
      cute_fail(g, "the divisor must be static and positive, but is %s",
                cute_tuple_text(g, divisor));
  if (!cute_tuple_weakly_congruent(divisor, t))
    cute_fail(g, "the divisor %s does not fit the structure of %s", cute_tuple_text(g, divisor),
              cute_tuple_text(g, t));
  if (g->error)
    return;
  Kind kind = call->operands[0]->kind == KIND_SCALAR ? KIND_INT_TUPLE : call->operands[0]->kind;
  cute_call_return(call, cute_value_of_tuple(g, kind, assume_multiples(g, t, divisor)));
}
