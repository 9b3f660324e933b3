// The table of ops, and the checks that come before every rule.
#include "dialect/rules.h"

#include <string.h>

const OpRow cute_op_rows[] = {
#include "dialect/rows.inc"
};
const int cute_op_row_count = sizeof cute_op_rows / sizeof *cute_op_rows;

const OpRow *cute_op_row(const char *name, size_t length) {
  int low = 0, high = cute_op_row_count;
  while (low < high) {
    int middle = (low + high) / 2;
    const char *candidate = cute_op_rows[middle].name;
    size_t candidate_length = strlen(candidate);
    int order = memcmp(candidate, name, length < candidate_length ? length : candidate_length);
    if (order == 0 && candidate_length == length)
      return &cute_op_rows[middle];
    if (order < 0 || (order == 0 && candidate_length < length))
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

const OperandRow *cute_op_operand_row(const OpRow *row, int index) {
  for (int i = 0; i < row->operand_count; i++)
    if (i == index || row->operands[i].arity == ARITY_VARIADIC)
      return &row->operands[i];
  return NULL;
}

void cute_call_return(Call *call, const Value *result) {
  CUTE_PUSH(call->g->arena, call->results, call->result_count, result);
}

const Value *cute_call_optional(const Call *call, int index) {
  if (index >= call->count || call->operands[index]->kind == KIND_NONE)
    return NULL;
  return call->operands[index];
}

// "shape, tile or layout"
static const char *kinds_text(Algebra *g, Kinds kinds) {
  const char *text = "";
  for (Kind kind = 0; kind < KIND_COUNT; kind++) {
    if (!(kinds & KINDS(kind)))
      continue;
    kinds &= ~KINDS(kind);
    const char *separator = kinds ? ", " : " or ";
    text =
        cute_arena_format(g->arena, "%s%s%s", text, *text ? separator : "", cute_kind_name(kind));
  }
  return text;
}

void cute_call_check_operand_count(Call *call) {
  const OpRow *row = call->row;
  if (call->count > 0 && !cute_op_operand_row(row, call->count - 1))
    cute_fail(call->g, "takes at most %d operand%s, but got %d", row->operand_count,
              row->operand_count == 1 ? "" : "s", call->count);
  for (int i = call->count; i < row->operand_count; i++)
    if (row->operands[i].arity == ARITY_ONE)
      cute_fail(call->g, "operand '%s' is missing", row->operands[i].name);
}

static void check_operand(Call *call, int index) {
  const OperandRow *operand = cute_op_operand_row(call->row, index);
  Kinds kinds = operand->kinds | KINDS(KIND_ANY);
  if (operand->arity == ARITY_OPTIONAL && !call->row->nvidia)
    kinds |= KINDS(KIND_NONE);
  const Value *value = call->operands[index];
  if (!(kinds & KINDS(value->kind)))
    cute_fail(call->g, "operand '%s' must be of kind %s, but is %s", operand->name,
              kinds_text(call->g, operand->kinds), cute_type_text(call->g, value));
}

void cute_call_check_parameters(Call *call) {
  const OpRow *row = call->row;
  if (row->parameters == PARAMETERS_NONE && call->has_parameters)
    cute_fail(call->g, "takes no parameters in '<>'");
  if (row->parameters == PARAMETERS_MODES && !call->has_parameters)
    cute_fail(call->g, "needs a list of modes, as in %s<[1, 0]>", row->name);
  if (row->parameters == PARAMETERS_INTEGERS && call->parameter_count != row->parameter_name_count)
    cute_fail(call->g, "needs %d integer%s in '<>', but got %d", row->parameter_name_count,
              row->parameter_name_count == 1 ? "" : "s", call->parameter_count);
}

bool cute_call_check(Call *call) {
  cute_call_check_operand_count(call);
  for (int i = 0; i < call->count && !call->g->error; i++)
    check_operand(call, i);
  cute_call_check_parameters(call);
  return !call->g->error;
}

bool cute_call_apply(Call *call) {
  if (!cute_call_check(call))
    return false;
  if (call->row->rule)
    call->row->rule(call);
  else
    cute_fail(call->g, "cute.%s has no rule: it is legal only in cute.func and cute.kernel",
              call->row->name);
  return !call->g->error;
}
