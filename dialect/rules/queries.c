// What generic code can ask at compile time, and assertions.
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/elementwise.h"
#include "dialect/rules/tensor.h"
#include "dialect/target.h"

#include <string.h>

static void return_int(Call *call, int64_t number) {
  cute_call_return(call, cute_value_of_int(call->g, cute_int(number)));
}

static void return_truth(Call *call, bool truth) {
  cute_call_return(call, cute_value_of_truth(call->g, cute_int(truth)));
}

static void return_string(Call *call, const char *text) {
  cute_call_return(call, cute_value(call->g, (Value){.kind = KIND_STRING, .text = text}));
}

static const Tuple *profile_of(const Value *value) {
  return cute_kind_is_tuple(value->kind) ? value->tuple : value->layout.shape;
}

void cute_rule_rank(Call *call) {
  return_int(call, cute_tuple_rank(profile_of(call->operands[0])));
}

void cute_rule_depth(Call *call) {
  return_int(call, cute_tuple_depth(profile_of(call->operands[0])));
}

static Element element_of(Call *call) {
  const Value *value = call->operands[0];
  if (value->kind == KIND_TYPE || value->kind == KIND_POINTER)
    return value->element;
  return cute_common_element(call->g, 1, &value);
}

void cute_rule_element_type(Call *call) {
  cute_call_return(call,
                   cute_value(call->g, (Value){.kind = KIND_TYPE, .element = element_of(call)}));
}

void cute_rule_bit_width(Call *call) { return_int(call, cute_elements[element_of(call)].bits); }

void cute_rule_number_kind(Call *call) {
  static const char *const names[] = {[NUMBER_BOOL] = "bool",
                                      [NUMBER_SIGNED] = "signed",
                                      [NUMBER_UNSIGNED] = "unsigned",
                                      [NUMBER_FLOAT] = "float"};
  return_string(call, names[cute_elements[element_of(call)].number]);
}

void cute_rule_alignment(Call *call) {
  return_int(call, cute_value_pointer(call->g, call->operands[0])->alignment);
}

void cute_rule_space(Call *call) {
  return_string(call, cute_space_names[cute_value_pointer(call->g, call->operands[0])->space]);
}

void cute_rule_kind(Call *call) { return_string(call, cute_kind_name(call->operands[0]->kind)); }

void cute_rule_is_static(Call *call) {
  return_truth(call, cute_value_slot_count(call->operands[0]) == 0);
}

void cute_rule_is_none(Call *call) { return_truth(call, call->operands[0]->kind == KIND_NONE); }

void cute_rule_known_divisor(Call *call) {
  return_int(call, cute_int_divisor(cute_value_int(call->g, call->operands[0], "the operand")));
}

// ---- The target

static const Target *known_target(Call *call) {
  if (!call->target)
    cute_fail(call->g, "can ask about the target only in cute.func and cute.kernel");
  return call->target ? call->target : cute_targets;
}

void cute_rule_target_sm(Call *call) { return_int(call, known_target(call)->sm); }

void cute_rule_target_smem(Call *call) { return_int(call, known_target(call)->shared_bytes); }

void cute_rule_target_supports(Call *call) {
  const Target *needed = cute_target_find(call->operands[0]->text);
  if (!needed)
    cute_fail(call->g, "there is no target '%s'", call->operands[0]->text);
  return_truth(call, needed && cute_target_includes(known_target(call), needed));
}

// ---- Assertions

typedef struct Message {
  const char *text;
  int count;
  Int numbers[CHECK_NUMBERS];
} Message;

static const char *constant_text(Algebra *g, const Value *value) {
  switch (value->kind) {
  case KIND_STRING: return value->text;
  case KIND_TYPE: return cute_elements[value->element].name;
  case KIND_FLOAT: return cute_float_text(g, value->number);
  case KIND_BOOL: return value->truth ? "true" : "false";
  default: return cute_type_text(g, value);
  }
}

// A value's text, with {} for as many of its dynamic leaves as a check can hold.
static const char *shown(Call *call, const Value *value, Message *message) {
  Algebra *g = call->g;
  if (value->kind == KIND_SCALAR) {
    if (cute_elements[value->element].number == NUMBER_FLOAT || value->element == ELEMENT_U64)
      return cute_arena_format(g->arena, "<%s>", cute_elements[value->element].name);
    Int wide = {1, 64, NULL};
    if (call->ir)
      wide.handle =
          cute_convert_element(call, cute_ssa(value->handle), value->element, ELEMENT_I64).ptr;
    value = cute_value_of_int(g, wide);
  }
  if (!cute_kind_is_literal(value->kind))
    return constant_text(g, value);
  const Slot *slot = cute_value_slots(g, value);
  const char *format = cute_literal_format(g, value);
  const char *text = "";
  for (const char *hole; (hole = strchr(format, '%')); format = strchr(hole, 'd') + 1, slot++) {
    bool fits = message->count < CHECK_NUMBERS;
    if (fits)
      message->numbers[message->count++] =
          (Int){1, cute_elements[slot->element].bits, slot->handle};
    text = cute_arena_format(g->arena, "%s%.*s%s", text, (int)(hole - format), format,
                             fits ? "{}" : "?");
  }
  return cute_arena_format(g->arena, "%s%s", text, format);
}

void cute_rule_assert(Call *call) {
  Algebra *g = call->g;
  Int ok = cute_value_truth(g, call->operands[0], "the condition");
  const Value *written = cute_call_optional(call, 1);
  const char *format = written ? written->text : "assertion failed";
  Message message = {.text = ""};
  int next = 2;
  for (const char *hole; (hole = strstr(format, "{}")); format = hole + 2, next++) {
    bool needed = next < call->count && !cute_int_is(ok, 1);
    const char *value = needed ? shown(call, call->operands[next], &message) : "";
    message.text =
        cute_arena_format(g->arena, "%s%.*s%s", message.text, (int)(hole - format), format, value);
  }
  if (next - 2 != (call->count > 2 ? call->count - 2 : 0))
    cute_fail(g, "the message of this cute.assert has %d '{}', but %d values follow it", next - 2,
              call->count > 2 ? call->count - 2 : 0);
  message.text = cute_arena_format(g->arena, "%s%s", message.text, format);
  // A string among the values may hold "{}" too.
  int holes = 0;
  for (char *hole = strstr(message.text, "{}"); hole; hole = strstr(hole + 2, "{}"))
    if (++holes > message.count) {
      hole[0] = '(';
      hole[1] = ')';
    }
  const Int *n = message.numbers;
  cute_require(g, ok, message.text, n[0], n[1], n[2], n[3]);
}
