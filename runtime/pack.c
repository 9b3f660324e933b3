// Checks a call's arguments against their patterns, and packs the dynamic leaves into slots.
#include "runtime/signature.h"

#include "runtime/describe.h"
#include "runtime/error.h"
#include "runtime/number.h"
#include "runtime/tensor.h"

#include <cute/device.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

// A Packing whose arrays advance as they are filled.
typedef Packing Cursor;

// ---- Integers

static bool fits_leaf(const Leaf *leaf, int64_t value) {
  if (leaf->width == 0)
    return value == leaf->value;
  return (leaf->width == 64 || value == (int32_t)value) &&
         (leaf->value == 1 || value % leaf->value == 0);
}

static bool refuse_leaf(const Leaf *leaf, int64_t value) {
  if (leaf->width == 0)
    return CUTE_REFUSE("%s is %" PRId64 ", not %" PRId64, leaf->path, value, leaf->value);
  if (value % leaf->value)
    return CUTE_REFUSE("%s is %" PRId64 ", not a multiple of %" PRId64, leaf->path, value,
                       leaf->value);
  return CUTE_REFUSE("%s is %" PRId64 ", which does not fit 32 bits", leaf->path, value);
}

static bool bind_symbol(Cursor *cursor, const Leaf *leaf, int64_t value) {
  SymbolValue *symbol = &cursor->symbols[leaf->symbol];
  if (!symbol->first)
    *symbol = (SymbolValue){leaf, value};
  return symbol->value == value ||
         CUTE_REFUSE("%s is %" PRId64 " and %s is %" PRId64 ", but they are one symbol", leaf->path,
                     value, symbol->first->path, symbol->value);
}

static inline bool pack_leaf(Cursor *cursor, const Leaf *leaf, int64_t value) {
  if (!fits_leaf(leaf, value))
    return refuse_leaf(leaf, value);
  if (leaf->width)
    *cursor->slots++ = (uint64_t)value;
  return leaf->symbol == NO_SYMBOL || bind_symbol(cursor, leaf, value);
}

// For a stride that no element's address depends on: any value will do.
static void pack_unused_leaf(Cursor *cursor, const Leaf *leaf, int64_t value) {
  if (leaf->width)
    *cursor->slots++ = (uint64_t)(fits_leaf(leaf, value) ? value : leaf->value);
}

static bool refuse_kind(const CuteArgument *argument) {
  static const char *const names[] = {"none",   "a tensor", "a pointer", "an integer", "a float",
                                      "a bool", "a symbol", "text",      "a tuple",    "a struct"};
  if ((size_t)argument->kind >= sizeof names / sizeof *names)
    return CUTE_REFUSE("%d is no kind of argument", argument->kind);
  if (argument->kind == CUTE_ARGUMENT_TEXT && argument->as.text)
    return CUTE_REFUSE("it is %s", argument->as.text);
  return CUTE_REFUSE("it is %s", names[argument->kind]);
}

// ---- Tensors and pointers

static bool refuse_dtype(const Pattern *pattern, DLDataType dtype) {
  Element element;
  return cute_dtype_element(dtype, &element) &&
         CUTE_REFUSE("its elements are %s, not %s", cute_elements[element].name,
                     cute_elements[pattern->pointer->element].name);
}

static bool check_device(Cursor *cursor, const Pattern *pattern, DLDevice device) {
  Space space;
  if (!cute_device_space(device, &space))
    return false;
  if (cursor->simulated || pattern->pointer->space == SPACE_GENERIC)
    return space == SPACE_GENERIC ||
           CUTE_REFUSE("it is on cuda:%d, and %s needs the CPU's memory", device.device_id,
                       cursor->simulated ? "the simulator" : "the space generic");
  if (space != SPACE_GMEM)
    return CUTE_REFUSE("it is on the CPU, and the function runs on a GPU");
  if (cursor->device == CUTE_DEVICE_AUTO)
    cursor->device = device.device_id;
  return cursor->device == device.device_id ||
         CUTE_REFUSE("it is on cuda:%d, and the call is on cuda:%d", device.device_id,
                     cursor->device);
}

static bool pack_address(Cursor *cursor, const CuteArgument *argument, Memory memory) {
  const Pattern *pattern = memory.pattern;
  uintptr_t address = (uintptr_t)memory.address;
  if (address & (uintptr_t)(pattern->pointer->alignment - 1))
    return CUTE_REFUSE("its data is aligned to %" PRIuPTR " bytes, not %" PRId64,
                       address & -address, pattern->pointer->alignment);
  if (pattern->written && (argument->flags & CUTE_ARGUMENT_READ_ONLY))
    return CUTE_REFUSE("it is %s, and the function writes to it", cute_read_only_reason(argument));
  *cursor->slots++ = address;
  *cursor->memories++ = memory;
  return true;
}

// A tensor may stand for a pointer, whose pattern has no leaves.
static bool pack_tensor(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  const DLTensor *tensor = argument->as.tensor.data;
  if (!tensor)
    return CUTE_REFUSE("it is NULL, or a fake tensor");
  int rank = pattern->leaf_count / 2;
  if (pattern->type->kind == KIND_TENSOR ? tensor->ndim != rank
                                         : tensor->ndim < 0 || tensor->ndim > CUTE_MAX_RANK)
    return CUTE_REFUSE("its rank is %d, not %d", tensor->ndim, rank);
  if (!cute_dtype_equal(cute_dltensor_dtype(tensor), pattern->dtype))
    return refuse_dtype(pattern, cute_dltensor_dtype(tensor));

  int64_t *extents = cursor->numbers, *strides = extents + tensor->ndim;
  cursor->numbers = strides + tensor->ndim;
  if (!check_device(cursor, pattern, tensor->device) ||
      !cute_dltensor_read(tensor, extents, strides))
    return false;
  bool empty = false;
  for (int i = 0; i < tensor->ndim; i++)
    empty |= extents[i] == 0;
  if (!empty && !tensor->data && !tensor->byte_offset)
    return CUTE_REFUSE("its data is NULL");
  const void *address = empty ? NULL : (const void *)cute_dltensor_address(tensor);
  if (!pack_address(cursor, argument, (Memory){pattern, address, tensor->ndim, extents, strides}))
    return false;

  for (int i = 0; i < rank; i++)
    if (!pack_leaf(cursor, &pattern->leaves[i], extents[i]))
      return false;
  for (int i = 0; i < rank; i++) {
    if (empty || extents[i] == 1)
      pack_unused_leaf(cursor, &pattern->leaves[rank + i], strides[i]);
    else if (!pack_leaf(cursor, &pattern->leaves[rank + i], strides[i]))
      return false;
  }
  return true;
}

static bool check_pointer(const Cursor *cursor, const Pattern *pattern,
                          const CuteArgument *argument) {
  if (!cute_dtype_equal(argument->dtype, pattern->dtype))
    return refuse_dtype(pattern, argument->dtype);
  Space space = (Space)argument->as.pointer.space;
  return cute_space_check(argument->as.pointer.space) &&
         (space == pattern->pointer->space || (cursor->simulated && space == SPACE_GENERIC) ||
          CUTE_REFUSE("its space is %s, not %s", cute_space_names[space],
                      cute_space_names[pattern->pointer->space]));
}

static bool pack_pointer(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  Memory memory = {pattern, argument->as.pointer.address, -1, NULL, NULL};
  return (!argument->dtype.bits || check_pointer(cursor, pattern, argument)) &&
         pack_address(cursor, argument, memory);
}

// ---- Numbers, tuples and literals

static bool is_integer(const CuteArgument *argument) {
  return argument->kind == CUTE_ARGUMENT_INT || argument->kind == CUTE_ARGUMENT_BOOL;
}

static uint64_t float_bits(Element element, const CuteArgument *argument) {
  if (argument->kind == CUTE_ARGUMENT_FLOAT)
    return cute_float_bits(element, argument->as.number);
  return cute_float_bits_of_integer(element, (uint64_t)argument->as.integer,
                                    !is_above_i64(argument));
}

static bool pack_scalar(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  Element element = pattern->type->element;
  bool is_float = cute_elements[element].number == NUMBER_FLOAT;
  if (!is_integer(argument) && !(is_float && argument->kind == CUTE_ARGUMENT_FLOAT))
    return refuse_kind(argument);
  if (is_float) {
    *cursor->slots++ = float_bits(element, argument);
    return true;
  }
  int64_t value = argument->as.integer;
  if (is_above_i64(argument) && element != ELEMENT_U64)
    return CUTE_REFUSE("%" PRIu64 " does not fit that type", (uint64_t)value);
  if (!is_above_i64(argument) && !cute_integer_fits(element, value))
    return CUTE_REFUSE("%" PRId64 " does not fit that type", value);
  return pack_leaf(cursor, pattern->leaves, value);
}

static bool pack_tuple(Cursor *cursor, const Leaf **leaf, const Tuple *type,
                       const CuteArgument *argument) {
  if (type->kind == TUPLE_INT && is_integer(argument)) {
    if (is_above_i64(argument))
      return CUTE_REFUSE("%" PRIu64 " does not fit that type", (uint64_t)argument->as.integer);
    return pack_leaf(cursor, (*leaf)++, argument->as.integer);
  }
  if (type->kind != TUPLE_LIST || argument->kind != CUTE_ARGUMENT_TUPLE)
    return refuse_kind(argument);
  if (argument->as.list.count != type->count)
    return CUTE_REFUSE("a tuple has %d modes, not %d", argument->as.list.count, type->count);
  for (int i = 0; i < type->count; i++)
    if (!pack_tuple(cursor, leaf, type->modes[i], &argument->as.list.items[i]))
      return false;
  return true;
}

static bool pack_layout(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  if (argument->kind != CUTE_ARGUMENT_TUPLE || argument->as.list.count != 2)
    return refuse_kind(argument);
  const Leaf *leaf = pattern->leaves;
  return pack_tuple(cursor, &leaf, pattern->type->layout.shape, &argument->as.list.items[0]) &&
         pack_tuple(cursor, &leaf, pattern->type->layout.stride, &argument->as.list.items[1]);
}

static bool same_basis(const Tuple *a, const Tuple *b) {
  return a->basis_depth == b->basis_depth &&
         (!a->basis_depth || memcmp(a->basis, b->basis, (size_t)a->basis_depth * sizeof(int)) == 0);
}

static bool pack_parsed_tuple(Cursor *cursor, const Leaf **leaf, const Tuple *type,
                              const Tuple *given) {
  if (type->kind != given->kind || (type->kind == TUPLE_LIST && type->count != given->count) ||
      (type->kind == TUPLE_INT && !same_basis(type, given)))
    return CUTE_REFUSE("its structure differs");
  if (type->kind != TUPLE_LIST)
    return given->leaf.width ? CUTE_REFUSE("a call needs a number in place of each ?")
                             : pack_leaf(cursor, (*leaf)++, given->leaf.value);
  for (int i = 0; i < type->count; i++)
    if (!pack_parsed_tuple(cursor, leaf, type->modes[i], given->modes[i]))
      return false;
  return true;
}

typedef struct Literal {
  Arena arena;
  Cursor *cursor;
  const Pattern *pattern;
  const CuteArgument *argument;
} Literal;

static bool pack_parsed(void *data) {
  Literal *literal = data;
  Description description;
  if (!cute_argument_describe(&literal->arena, literal->argument, &description))
    return false;
  const Value *type = literal->pattern->type, *given = description.type;
  const Leaf *leaf = literal->pattern->leaves;
  if (cute_kind_is_tuple(type->kind) && cute_kind_is_tuple(given->kind))
    return pack_parsed_tuple(literal->cursor, &leaf, type->tuple, given->tuple);
  if (type->kind == KIND_LAYOUT && given->kind == KIND_LAYOUT)
    return pack_parsed_tuple(literal->cursor, &leaf, type->layout.shape, given->layout.shape) &&
           pack_parsed_tuple(literal->cursor, &leaf, type->layout.stride, given->layout.stride);
  return (cute_value_slot_count(type) == 0 && cute_type_equal(type, given)) ||
         refuse_kind(literal->argument);
}

static bool pack_text(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  if (pattern->spelling && argument->as.text && strcmp(pattern->spelling, argument->as.text) == 0)
    return true;
  if (!pattern->spelling && !cute_kind_is_literal(pattern->type->kind))
    return refuse_kind(argument);
  Literal literal = {.cursor = cursor, .pattern = pattern, .argument = argument};
  bool ok = cute_guard(&literal.arena, pack_parsed, &literal);
  cute_arena_release(&literal.arena);
  return ok;
}

static bool check_constant(const Value *type, const CuteArgument *argument) {
  if (type->kind == KIND_BOOL && is_integer(argument))
    return argument->as.integer == type->truth ||
           CUTE_REFUSE("it is %" PRId64, argument->as.integer);
  if (type->kind == KIND_FLOAT && (is_integer(argument) || argument->kind == CUTE_ARGUMENT_FLOAT)) {
    double value = cute_bits_number(ELEMENT_F64, float_bits(ELEMENT_F64, argument));
    return value == type->number || (isnan(value) && isnan(type->number)) ||
           CUTE_REFUSE("it is %.17g", value);
  }
  return (type->kind == KIND_NONE && argument->kind == CUTE_ARGUMENT_NONE) || refuse_kind(argument);
}

// ---- Arguments

static bool pack_value(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  if (argument->kind == CUTE_ARGUMENT_TENSOR && pattern->pointer)
    return pack_tensor(cursor, pattern, argument);
  if (argument->kind == CUTE_ARGUMENT_TEXT)
    return pack_text(cursor, pattern, argument);
  const Leaf *leaf = pattern->leaves;
  switch (pattern->type->kind) {
  case KIND_POINTER:
    return argument->kind == CUTE_ARGUMENT_POINTER ? pack_pointer(cursor, pattern, argument)
                                                   : refuse_kind(argument);
  case KIND_SCALAR: return pack_scalar(cursor, pattern, argument);
  case KIND_INT_TUPLE:
  case KIND_SHAPE:
  case KIND_STRIDE:
  case KIND_COORD: return pack_tuple(cursor, &leaf, pattern->type->tuple, argument);
  case KIND_LAYOUT: return pack_layout(cursor, pattern, argument);
  default: return check_constant(pattern->type, argument);
  }
}

static bool blame(const Pattern *pattern) {
  cute_error_set(cute_error_status(), "argument '%s' was compiled as %s, but %s", pattern->name,
                 pattern->text, cute_error_message());
  return false;
}

static bool check_name(const char *given, const char *expected) {
  return !given || strcmp(given, expected) == 0 ||
         CUTE_REFUSE("'%s' stands where '%s' belongs; a call takes its arguments in order", given,
                     expected);
}

static bool pack_argument(Cursor *cursor, const Pattern *pattern, const CuteArgument *argument) {
  const Value *type = pattern->type;
  if (type->kind != KIND_STRUCT)
    return pack_value(cursor, pattern, argument) || blame(pattern);
  if (argument->kind != CUTE_ARGUMENT_STRUCT && argument->kind != CUTE_ARGUMENT_TUPLE)
    return refuse_kind(argument) || blame(pattern);
  if (argument->as.list.count != type->field_count)
    return CUTE_REFUSE("it has %d fields, not %d", argument->as.list.count, type->field_count) ||
           blame(pattern);
  for (int i = 0; i < type->field_count; i++) {
    const CuteArgument *field = &argument->as.list.items[i];
    if (!check_name(field->name, type->fields[i].name))
      return blame(pattern);
    if (!pack_argument(cursor, &pattern->fields[i], field))
      return false;
  }
  return true;
}

bool cute_signature_pack(const Signature *signature, const CuteArgument *arguments, int count,
                         Packing *packing) {
  if (count != signature->parameter_count)
    return CUTE_REFUSE("'%s' takes %d argument%s at run time, not %d", signature->entry,
                       signature->parameter_count, signature->parameter_count == 1 ? "" : "s",
                       count);
  Cursor cursor = *packing;
  for (int i = 0; i < count; i++)
    if (!check_name(arguments[i].name, signature->parameters[i].name) ||
        !pack_argument(&cursor, &signature->parameters[i], &arguments[i]))
      return false;
  packing->device = cursor.device;
  return true;
}

// ---- The C function of a library

static CuteArgument flat_argument(const Value *type, FlatValue value) {
  if (type->kind == KIND_TENSOR)
    return cute_argument_dltensor(value.pointer);
  if (type->kind == KIND_POINTER)
    return (CuteArgument){.kind = CUTE_ARGUMENT_POINTER,
                          .as.pointer.address = (void *)value.pointer};
  if (cute_elements[type->element].number == NUMBER_FLOAT)
    return cute_argument_float(type->element == ELEMENT_F64 ? value.number : value.single);
  return (CuteArgument){.kind = CUTE_ARGUMENT_INT,
                        .dtype = cute_element_dtype(type->element),
                        .as.integer = value.integer};
}

static bool pack_flat(Cursor *cursor, const Pattern *pattern, const FlatValue **next) {
  const Value *type = pattern->type;
  if (pattern->pointer || type->kind == KIND_SCALAR) {
    CuteArgument argument = flat_argument(type, *(*next)++);
    return pack_argument(cursor, pattern, &argument);
  }
  for (int i = 0; type->kind == KIND_STRUCT && i < type->field_count; i++)
    if (!pack_flat(cursor, &pattern->fields[i], next))
      return false;
  for (int i = 0; i < pattern->leaf_count; i++)
    if (pattern->leaves[i].width && !pack_leaf(cursor, &pattern->leaves[i], (*next)++->integer))
      return blame(pattern);
  return true;
}

bool cute_signature_pack_flat(const Signature *signature, const FlatValue *values,
                              Packing *packing) {
  Cursor cursor = *packing;
  for (int i = 0; i < signature->parameter_count; i++)
    if (!pack_flat(&cursor, &signature->parameters[i], &values))
      return false;
  packing->device = cursor.device;
  return true;
}
