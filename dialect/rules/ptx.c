// The way out of the dialect: inline PTX, and the question whether it is simulated.
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

static void require_register(Algebra *g, Element element) {
  if (element != ELEMENT_BOOL && cute_elements[element].bits < 16)
    cute_fail(g, "a register holds at least 16 bits, so %s must be converted or packed",
              cute_elements[element].name);
}

// What the text gets in place of a compile-time operand; NULL for one that needs a register.
static const char *spelling_of(Algebra *g, const Value *value) {
  if (value->kind == KIND_STRING)
    return value->text;
  if (cute_value_is_leaf(value) && cute_int_is_static(value->tuple->leaf))
    return cute_arena_format(g->arena, "%" PRId64, value->tuple->leaf.value);
  return NULL;
}

static Handle register_of(Call *call, const Value *value) {
  Algebra *g = call->g;
  switch (value->kind) {
  case KIND_POINTER:
    if (value->space == SPACE_RMEM)
      cute_fail(g, "registers have no address; pass the elements of a fragment");
    return cute_pointer_resolve(call, value)->handle;
  case KIND_TENSOR_MAP: return value->handle;
  case KIND_BOOL: return cute_value_scalar(call, value, ELEMENT_BOOL);
  case KIND_SCALAR: require_register(g, value->element); return value->handle;
  default: return cute_value_int(g, value, "an operand").handle;
  }
}

typedef struct PtxText {
  char *characters;
  int count;
} PtxText;

// To LLVM, a $ that names no operand is written twice.
static void append(Arena *arena, PtxText *text, const char *more, bool is_literal) {
  for (; *more; more++)
    for (int copies = 1 + (is_literal && *more == '$'); copies > 0; copies--)
      CUTE_PUSH(arena, text->characters, text->count, *more);
}

// Operand i is register `numbers[i]`, unless it has a spelling.
static const char *fill_in(Algebra *g, const char *source, int count, const int *numbers,
                           const char *const *spellings) {
  PtxText text = {0};
  while (*source && !g->error) {
    if (*source != '$' || !isdigit((unsigned char)source[1])) {
      append(g->arena, &text, (char[]){*source++, '\0'}, true);
      continue;
    }
    char *end = NULL;
    long operand = strtol(source + 1, &end, 10);
    source = end;
    if (operand >= count)
      cute_fail(g, "the text mentions $%ld, but has %d results and operands", operand, count);
    else if (spellings[operand])
      append(g->arena, &text, spellings[operand], true);
    else
      append(g->arena, &text, cute_arena_format(g->arena, "${%d}", numbers[operand]), false);
  }
  CUTE_PUSH(g->arena, text.characters, text.count, '\0');
  return text.characters;
}

void cute_rule_ptx(Call *call) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  int count = call->count - 1;
  const Value *const *items = call->operands + 1;
  MlirType *results = CUTE_NEW(g->arena, MlirType, count);
  MlirValue *operands = CUTE_NEW(g->arena, MlirValue, count);
  int *numbers = CUTE_NEW(g->arena, int, count);
  const char **spellings = CUTE_NEW(g->arena, const char *, count);
  Ptx ptx = {.results = results, .operands = operands, .pure = call->parameter_count > 0};
  for (int i = 0; i < count; i++) {
    numbers[i] = ptx.result_count + ptx.operand_count;
    spellings[i] = spelling_of(g, items[i]);
    if (items[i]->kind == KIND_TYPE) {
      if (i != ptx.result_count)
        cute_fail(g, "the types of the results come before the operands");
      require_register(g, items[i]->element);
      results[ptx.result_count++] = b ? cute_register_type(b, items[i]->element) : (MlirType){0};
    } else if (!spellings[i]) {
      operands[ptx.operand_count++] = cute_ssa(register_of(call, items[i]));
    }
  }
  const char *text = fill_in(g, call->operands[0]->text, count, numbers, spellings);
  const MlirValue *values = b && !g->error ? cute_build_ptx(b, text, ptx) : NULL;
  for (int i = 0; i < ptx.result_count; i++)
    cute_call_return(call,
                     cute_value_of_scalar(g, items[i]->element, values ? values[i].ptr : NULL));
}

void cute_rule_is_simulated(Call *call) {
  Builder *b = call->ir;
  MlirOperation question = {0};
  if (b)
    question =
        cute_build_runtime_call(b, (OpSpec){"cute_is_simulated", RESULTS(cute_int_type(b, 1))});
  cute_call_return(call,
                   cute_value_of_scalar(call->g, ELEMENT_BOOL, cute_build_result(question, 0).ptr));
}
