// Tuples and structs in generic code: building them from values, and indexing.
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <string.h>

static const Value *value_of_modes(Algebra *g, const Tuple *tuple) {
  Kind kind = tuple->has_underscore ? KIND_COORD : KIND_INT_TUPLE;
  return cute_value_of_tuple(g, tuple->has_basis ? KIND_STRIDE : kind, tuple);
}

static const Tuple *tuple_operand(Algebra *g, const Value *value) {
  const Tuple *tuple = cute_value_as_tuple(g, value);
  if (!tuple)
    cute_fail(g, "a tuple holds tuples, i32 and i64, but got %s%s", cute_type_text(g, value),
              value->kind == KIND_SCALAR ? "; convert it first" : "; a struct holds anything");
  return tuple ? tuple : cute_tuple_underscore();
}

void cute_rule_tuple(Call *call) {
  Algebra *g = call->g;
  bool is_tile = false;
  for (int i = 0; i < call->count; i++)
    is_tile |= call->operands[i]->kind == KIND_LAYOUT || call->operands[i]->kind == KIND_TILE;
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, call->count);
  Tile *tiles = CUTE_NEW(g->arena, Tile, call->count);
  for (int i = 0; i < call->count; i++) {
    const Value *operand = call->operands[i];
    if (!is_tile)
      modes[i] = tuple_operand(g, operand);
    else if (operand->kind == KIND_LAYOUT || operand->kind == KIND_TILE)
      tiles[i] = operand->kind == KIND_TILE ? operand->tile : cute_tile_of_layout(operand->layout);
    else
      tiles[i] = cute_tile_of_shape(g, tuple_operand(g, operand));
  }
  Tile tile = {.kind = TILE_LIST, .count = call->count, .modes = tiles};
  cute_call_return(call, is_tile ? cute_value(g, (Value){.kind = KIND_TILE, .tile = tile})
                                 : value_of_modes(g, cute_tuple_list(g, call->count, modes)));
}

// ---- Modes

static bool has_layout(const Value *value) {
  return value->kind == KIND_LAYOUT || value->kind == KIND_TENSOR;
}

static const Value *with_layout(Algebra *g, const Value *value, Layout layout) {
  Value changed = *value;
  changed.layout = layout;
  return cute_value(g, changed);
}

static const Tuple *concatenate(Algebra *g, const Tuple *front, const Tuple *last) {
  int rank = cute_tuple_rank(front);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, rank + 1);
  for (int i = 0; i < rank; i++)
    modes[i] = cute_tuple_mode(g, front, i);
  modes[rank] = last;
  return cute_tuple_list(g, rank + 1, modes);
}

void cute_rule_append(Call *call) {
  Algebra *g = call->g;
  const Value *front = call->operands[0];
  const Value *last = call->operands[1];
  if (has_layout(front) != (last->kind == KIND_LAYOUT)) {
    cute_fail(g, "cannot append %s to %s", cute_type_text(g, last), cute_type_text(g, front));
  } else if (has_layout(front)) {
    const Tuple *shape = concatenate(g, front->layout.shape, last->layout.shape);
    const Tuple *stride = concatenate(g, front->layout.stride, last->layout.stride);
    cute_call_return(call, with_layout(g, front, (Layout){shape, stride}));
  } else {
    cute_call_return(call, value_of_modes(g, concatenate(g, front->tuple, last->tuple)));
  }
}

// A negative mode counts from the end.
static const Tuple *pick(Algebra *g, const Tuple *tuple, const Tuple *order) {
  if (order->kind == TUPLE_LIST) {
    const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, order->count);
    for (int i = 0; i < order->count; i++)
      modes[i] = pick(g, tuple, order->modes[i]);
    return cute_tuple_list(g, order->count, modes);
  }
  int rank = cute_tuple_rank(tuple);
  int64_t mode = order->leaf.value;
  if (order->kind != TUPLE_INT || !cute_int_is_static(order->leaf))
    cute_fail(g, "a mode must be a number known at compile time, but is %s",
              cute_tuple_text(g, order));
  else if (mode < -rank || mode >= rank)
    cute_fail(g, "%s has no mode %" PRId64, cute_tuple_text(g, tuple), mode);
  return g->error ? tuple : cute_tuple_mode(g, tuple, (int)(mode < 0 ? mode + rank : mode));
}

static const Value *pick_modes(Algebra *g, const Value *value, const Tuple *order) {
  if (!has_layout(value))
    return value_of_modes(g, pick(g, value->tuple, order));
  const Tuple *shape = pick(g, value->layout.shape, order);
  return with_layout(g, value, (Layout){shape, pick(g, value->layout.stride, order)});
}

void cute_rule_permute(Call *call) {
  cute_call_return(call, pick_modes(call->g, call->operands[0], call->operands[1]->tuple));
}

// Smaller for a mode that should run faster. Dynamic strides come after static ones, and last come
// the modes that go nowhere.
static uint64_t pace(Algebra *g, Layout mode) {
  const Tuple *strides = cute_tuple_leaves(g, mode.stride);
  if (!strides->count || cute_int_is(cute_layout_size(g, mode), 1) ||
      cute_int_is(strides->modes[0]->leaf, 0))
    return UINT64_MAX;
  Int stride = strides->modes[0]->leaf;
  return cute_int_is_static(stride) ? (uint64_t)cute_int_divisor(stride) : UINT64_MAX - 1;
}

void cute_rule_stride_order(Call *call) {
  Algebra *g = call->g;
  Algebra types = {.arena = g->arena};
  Layout layout = call->operands[0]->layout;
  int rank = cute_layout_rank(layout);
  uint64_t *paces = CUTE_NEW(g->arena, uint64_t, rank);
  for (int i = 0; i < rank; i++)
    paces[i] = pace(&types, cute_layout_mode(g, layout, i));
  // Among equals the last mode is first, as in a row-major array, unless mode 0 is contiguous.
  bool forwards = rank && paces[0] == 1;
  const Tuple **order = CUTE_NEW(g->arena, const Tuple *, rank);
  for (int i = 0; i < rank; i++) {
    int place = 0;
    for (int j = 0; j < rank; j++)
      place += paces[j] < paces[i] || (paces[j] == paces[i] && (forwards ? j < i : j > i));
    order[place] = cute_tuple_leaf(g, cute_int(i));
  }
  cute_call_return(call, value_of_modes(g, cute_tuple_list(g, rank, order)));
}

// ---- Structs

void cute_rule_make_struct(Call *call) {
  Algebra *g = call->g;
  Field *fields = CUTE_NEW(g->arena, Field, call->count);
  int count = 0;
  for (int i = 0; i < call->count; i += 2) {
    if (i + 1 == call->count || call->operands[i]->kind != KIND_STRING) {
      cute_fail(g, "each field needs a name, as in make_struct(rows = %%m)");
      return;
    }
    fields[count++] = (Field){call->operands[i]->text, call->operands[i + 1]};
  }
  cute_call_return(
      call, cute_value(g, (Value){.kind = KIND_STRUCT, .field_count = count, .fields = fields}));
}

static int field_index(Algebra *g, const Value *record, const Value *name) {
  const char *names = "";
  for (int i = 0; i < record->field_count; i++) {
    if (name->kind == KIND_STRING && strcmp(record->fields[i].name, name->text) == 0)
      return i;
    names = cute_arena_format(g->arena, "%s%s%s", names, i ? ", " : "", record->fields[i].name);
  }
  cute_fail(g, "there is no field %s; the %s has: %s",
            name->kind == KIND_STRING ? name->text : cute_type_text(g, name),
            cute_kind_name(record->kind), names);
  return -1;
}

void cute_rule_update_struct(Call *call) {
  Algebra *g = call->g;
  Value record = *call->operands[0];
  Field *fields = CUTE_NEW(g->arena, Field, record.field_count);
  for (int i = 0; i < record.field_count; i++)
    fields[i] = record.fields[i];
  if (call->count % 2 == 0)
    cute_fail(g, "each field needs a name, as in update_struct(%%s, rows = %%m)");
  for (int i = 1; i + 1 < call->count; i += 2) {
    int index = field_index(g, &record, call->operands[i]);
    if (index >= 0)
      fields[index].value = call->operands[i + 1];
  }
  record.fields = fields;
  cute_call_return(call, cute_value(g, record));
}

// ---- x[i]

static const Value *index_into(Call *call, const Value *whole, const Value *index) {
  Algebra *g = call->g;
  if (cute_kind_is_record(whole->kind)) {
    int field = field_index(g, whole, index);
    return field < 0 ? whole : whole->fields[field].value;
  }
  const Tuple *coord = tuple_operand(g, index);
  if (coord->has_basis)
    cute_fail(g, "the stride %s is no index", cute_tuple_text(g, coord));
  if (whole->kind == KIND_TENSOR && coord->has_underscore)
    return cute_tensor_slice(call, whole, coord);
  if (whole->kind == KIND_TENSOR || whole->kind == KIND_POINTER)
    return cute_tensor_load(call, whole, coord);
  for (int i = 0; i < cute_tuple_rank(coord); i++)
    whole = pick_modes(g, whole, cute_tuple_mode(g, coord, i));
  return whole;
}

void cute_rule_at(Call *call) {
  cute_call_return(call, index_into(call, call->operands[0], call->operands[1]));
}

void cute_rule_let(Call *call) { cute_call_return(call, call->operands[0]); }

void cute_rule_make_swizzle(Call *call) {
  enum { LARGEST = 63 };
  Algebra *g = call->g;
  int64_t numbers[3];
  for (int i = 0; i < 3; i++) {
    numbers[i] = cute_value_static_int(g, call->operands[i], call->row->operands[i].name);
    if (numbers[i] < -LARGEST || numbers[i] > LARGEST)
      cute_fail(g, "%s counts bits, but is %" PRId64, call->row->operands[i].name, numbers[i]);
  }
  Swizzle swizzle = {(int)numbers[0], (int)numbers[1], (int)numbers[2]};
  cute_call_return(call, cute_value(g, (Value){.kind = KIND_SWIZZLE, .swizzle = swizzle}));
}
