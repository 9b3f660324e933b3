// Descriptions of arrays, tensors, structs and unions, and their sizes, alignments and offsets.
#include "dialect/rules/storage.h"

#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/record.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <string.h>

// Far beyond any shared memory, and small enough that sums of sizes cannot overflow.
static const int64_t most_elements = INT64_C(1) << 36;

static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

// ---- Laying out

static Storage array_storage(Algebra *g, Element element, int64_t count) {
  if (count < 0 || count > most_elements)
    cute_fail(g, "storage holds from 0 to %" PRId64 " elements, but this has %" PRId64,
              most_elements, count);
  return (Storage){.bytes = g->error ? 0 : (count * cute_elements[element].bits + 7) / 8,
                   .alignment = cute_element_alignment(element),
                   .element = element};
}

static Storage tensor_storage(Algebra *g, Element element, const Value *layout) {
  bool swizzled = layout->kind == KIND_COMPOSED_LAYOUT;
  const Tuple *strides = cute_tuple_leaves(g, layout->layout.stride);
  bool fits = !cute_value_slot_count(layout) && !layout->layout.stride->has_basis;
  for (int i = 0; i < strides->count; i++)
    fits &= strides->modes[i]->leaf.value >= 0;
  if (swizzled)
    fits &= layout->inner->kind == KIND_SWIZZLE && layout->tuple->kind == TUPLE_INT &&
            layout->tuple->leaf.value >= 0;
  if (!fits) {
    cute_fail(g, "needs a static layout, perhaps swizzled, with no negative stride, but got %s",
              cute_literal_text(g, layout));
    return array_storage(g, element, 0);
  }

  Int count = cute_layout_cosize(g, layout->layout);
  int64_t period = 1;
  if (swizzled)
    count = cute_int_add(g, count, layout->tuple->leaf);
  // A swizzle moves elements within groups, so the last group must be whole.
  if (swizzled && layout->inner->swizzle.bits) {
    Swizzle swizzle = layout->inner->swizzle;
    period = cute_swizzle_period(swizzle);
    Int group = cute_int(swizzle.shift > 0 ? period >> swizzle.shift : period);
    count = cute_int_mul(g, cute_int_ceil_div(g, count, group), group);
  }
  Storage storage = array_storage(g, element, count.value);
  storage.alignment = larger(WIDEST_ACCESS, array_storage(g, element, period).bytes);
  storage.layout = layout;
  return storage;
}

static Storage members_storage(Algebra *g, const Value *fields, bool overlap) {
  Storage *members = CUTE_NEW(g->arena, Storage, fields->field_count);
  Storage whole = {
      .alignment = 1, .has_members = true, .member_count = fields->field_count, .members = members};
  for (int i = 0; i < fields->field_count; i++) {
    Storage *member = &members[i];
    *member = cute_storage_read(g, fields->fields[i].value);
    member->name = fields->fields[i].name;
    member->offset = overlap ? 0 : cute_round_up(whole.bytes, member->alignment);
    whole.bytes = larger(whole.bytes, member->offset + member->bytes);
    whole.alignment = larger(whole.alignment, member->alignment);
  }
  whole.bytes = cute_round_up(whole.bytes, whole.alignment);
  return whole;
}

static const Value *field_of_kind(const Value *record, const char *name, Kinds kinds) {
  const Value *field = record->kind == KIND_STRUCT ? cute_value_field(record, name) : NULL;
  return field && (KINDS(field->kind) & kinds) ? field : NULL;
}

Storage cute_storage_read(Algebra *g, const Value *description) {
  if (description->kind == KIND_TYPE)
    return array_storage(g, description->element, 1);
  const Value *sort = field_of_kind(description, "storage", KINDS(KIND_STRING));
  const Value *type = field_of_kind(description, "type", KINDS(KIND_TYPE));
  const Value *count = field_of_kind(description, "count", KINDS(KIND_INT_TUPLE));
  const Value *members = field_of_kind(description, "members", KINDS(KIND_STRUCT));
  const Value *layout =
      field_of_kind(description, "layout", KINDS(KIND_LAYOUT) | KINDS(KIND_COMPOSED_LAYOUT));
  const Value *alignment = field_of_kind(description, "align", KINDS(KIND_INT_TUPLE));

  Storage storage = {.alignment = 1, .element = ELEMENT_I8};
  if (sort && members)
    storage = members_storage(g, members, strcmp(sort->text, "union") == 0);
  else if (sort && type && layout)
    storage = tensor_storage(g, type->element, layout);
  else if (sort && type && count)
    storage = array_storage(g, type->element, cute_value_static_int(g, count, "the count"));
  else
    cute_fail(g,
              "storage is a type or comes from array_of, tensor_of, struct_of or union_of, but "
              "got %s",
              cute_type_text(g, description));
  if (alignment)
    storage.alignment = larger(storage.alignment, cute_value_alignment(g, alignment));
  return storage;
}

// ---- Describing

// The description's last field is `align`, which becomes at least what its contents need.
static const Value *describe(Algebra *g, int count, Field *fields, const Value *alignment) {
  fields[count - 1] = (Field){"align", alignment ? alignment : cute_value_of_int(g, cute_int(1))};
  Storage storage = cute_storage_read(g, cute_record_make(g, KIND_STRUCT, count, fields));
  fields[count - 1].value = cute_value_of_int(g, cute_int(storage.alignment));
  return cute_record_make(g, KIND_STRUCT, count, fields);
}

const Value *cute_storage_array(Algebra *g, Element element, const Value *count,
                                const Value *alignment) {
  Field fields[4] = {{"storage", cute_value_of_string(g, "array")},
                     {"type", cute_value_of_type(g, element)},
                     {"count", count}};
  return describe(g, 4, fields, alignment);
}

const Value *cute_storage_tensor(Algebra *g, Element element, const Value *layout,
                                 const Value *alignment, const Value *swizzle) {
  if (layout->kind == KIND_SHAPE)
    layout = cute_value_of_layout(g, cute_layout_compact(g, layout->tuple));
  if (swizzle && layout->kind == KIND_COMPOSED_LAYOUT)
    cute_fail(g, "got a swizzle for %s, which has one", cute_literal_text(g, layout));
  else if (swizzle)
    layout = cute_value(g, (Value){.kind = KIND_COMPOSED_LAYOUT,
                                   .inner = swizzle,
                                   .tuple = cute_tuple_leaf(g, cute_int(0)),
                                   .layout = layout->layout});
  Field fields[4] = {{"storage", cute_value_of_string(g, "tensor")},
                     {"type", cute_value_of_type(g, element)},
                     {"layout", layout}};
  return describe(g, 4, fields, alignment);
}

const Value *cute_storage_aligned(Algebra *g, const Value *description, const Value *alignment) {
  if (description->kind == KIND_TYPE)
    return cute_storage_array(g, description->element, cute_value_of_int(g, cute_int(1)),
                              alignment);
  int64_t bytes = cute_storage_read(g, description).alignment;
  if (alignment)
    bytes = larger(bytes, cute_value_alignment(g, alignment));
  Field *fields = CUTE_NEW(g->arena, Field, description->field_count + 1);
  int count = 0;
  for (int i = 0; i < description->field_count; i++)
    if (strcmp(description->fields[i].name, "align") != 0)
      fields[count++] = description->fields[i];
  return describe(g, count + 1, fields, cute_value_of_int(g, cute_int(bytes)));
}

void cute_rule_array_of(Call *call) {
  cute_call_return(call, cute_storage_array(call->g, call->operands[0]->element, call->operands[1],
                                            cute_call_optional(call, 2)));
}

void cute_rule_tensor_of(Call *call) {
  cute_call_return(call,
                   cute_storage_tensor(call->g, call->operands[0]->element, call->operands[1],
                                       cute_call_optional(call, 2), cute_call_optional(call, 3)));
}

static void describe_members(Call *call, const char *sort) {
  Call members = *call;
  cute_rule_make_struct(&members);
  if (call->g->error)
    return;
  Field fields[3] = {{"storage", cute_value_of_string(call->g, sort)},
                     {"members", members.results[0]}};
  cute_call_return(call, describe(call->g, 3, fields, NULL));
}

void cute_rule_struct_of(Call *call) { describe_members(call, "struct"); }
void cute_rule_union_of(Call *call) { describe_members(call, "union"); }

void cute_rule_aligned_to(Call *call) {
  cute_call_return(call, cute_storage_aligned(call->g, call->operands[0], call->operands[1]));
}

// ---- Asking

static void return_number(Call *call, int64_t number) {
  cute_call_return(call, cute_value_of_int(call->g, cute_int(number)));
}

void cute_rule_size_of(Call *call) {
  return_number(call, cute_storage_read(call->g, call->operands[0]).bytes);
}

void cute_rule_align_of(Call *call) {
  return_number(call, cute_storage_read(call->g, call->operands[0]).alignment);
}

static Storage member_named(Algebra *g, Storage whole, const char *name) {
  const char *names = "";
  for (int i = 0; i < whole.member_count; i++) {
    if (strcmp(whole.members[i].name, name) == 0)
      return whole.members[i];
    names = cute_arena_format(g->arena, "%s%s%s", names, i ? ", " : "", whole.members[i].name);
  }
  cute_fail(g, "there is no member %s; the storage has: %s", name, *names ? names : "none");
  return whole;
}

void cute_rule_offset_of(Call *call) {
  Storage storage = cute_storage_read(call->g, call->operands[0]);
  int64_t offset = 0;
  for (int i = 1; i < call->count; i++) {
    storage = member_named(call->g, storage, call->operands[i]->text);
    offset += storage.offset;
  }
  return_number(call, offset);
}
