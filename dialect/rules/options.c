// Reads the options of ops.
#include "dialect/rules/options.h"

#include <string.h>

int cute_option_choice(Call *call, int index, const char *const *words, int fallback) {
  const Value *option = cute_call_optional(call, index);
  if (!option)
    return fallback;
  const char *all = "";
  for (int i = 0; words[i]; i++) {
    if (strcmp(words[i], option->text) == 0)
      return i;
    const char *separator = words[i + 1] ? ", " : " or ";
    all = cute_arena_format(call->g->arena, "%s%s%s", all, i ? separator : "", words[i]);
  }
  cute_fail(call->g, "'%s' must be %s, but is %s", cute_op_operand_row(call->row, index)->name, all,
            option->text);
  return fallback;
}

bool cute_option_flag(const Call *call, int index) {
  const Value *option = cute_call_optional(call, index);
  return option && option->truth;
}

IntOp cute_option_combiner(Call *call, int index) {
  static const char *const words[] = {"add", "mul", "min", "max", "and", "or", "xor", NULL};
  static const IntOp ops[] = {INT_ADD, INT_MUL, INT_MIN, INT_MAX, INT_AND, INT_OR, INT_XOR};
  return ops[cute_option_choice(call, index, words, 0)];
}
