// Most fragments are plainly written before they are read. This finds the rest, and what flows from
// them, so that only those need a shadow.
#include "passes/to_sim/taint.h"

#include <string.h>

MlirValue cute_passed_through(Arena *arena, MlirOperation op) {
  int64_t result = 0;
  if (cute_op_is(op, "llvm.extractvalue")) {
    result = mlirDenseI64ArrayGetElement(cute_op_attribute(op, "position"), 0);
    op = cute_defining_op(mlirOperationGetOperand(op, 0));
  }
  if (!cute_op_is(op, "llvm.inline_asm") || strchr(cute_op_string(arena, op, "asm_string"), '$'))
    return (MlirValue){0};
  const int *slots = cute_instruction_slots(arena, op);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (slots[i] == result)
      return mlirOperationGetOperand(op, i);
  return (MlirValue){0};
}

// A .sync instruction mixes the lanes of a warp, and one with an address reads memory.
bool cute_computes_value(Arena *arena, MlirOperation op) {
  if (cute_op_is(op, "llvm.inline_asm")) {
    const char *text = cute_op_string(arena, op, "asm_string");
    return !strstr(text, ".sync") && !strchr(text, '[');
  }
  return !cute_is_instruction(arena, op) && !cute_follows_operand(op, 0);
}

// Only in the form that the dialect writes, where operand 0 is the value.
bool cute_is_shuffle(Arena *arena, MlirOperation op, const char *mode) {
  const char *text =
      cute_op_is(op, "llvm.inline_asm") ? cute_op_string(arena, op, "asm_string") : "";
  static const char START[] = "shfl.sync.";
  return strncmp(text, START, strlen(START)) == 0 && strstr(text, mode) &&
         strstr(text, ".b32 $0, $1,") && strchr(text, ';') == text + strlen(text) - 1 &&
         cute_op_scalar_results(op) == 1;
}

// A shuffle by a distance reads past the last lane of a partial warp as a matter of course.
bool cute_may_read_missing_lane(Arena *arena, MlirOperation op) {
  return cute_is_shuffle(arena, op, ".up") || cute_is_shuffle(arena, op, ".down");
}

bool cute_can_shadow(MlirValue value) {
  MlirType type = mlirValueGetType(value);
  return mlirTypeIsAInteger(type) || mlirTypeIsAFloat(type) || mlirTypeIsAVector(type) ||
         mlirTypeIsALLVMPointerType(type);
}

bool cute_forgets_contents(MlirOperation op) {
  if (!cute_op_is(op, "llvm.store"))
    return false;
  MlirValue data = mlirOperationGetOperand(op, 0);
  return !cute_can_shadow(data) && cute_op_is(cute_defining_op(data), "llvm.mlir.undef");
}

typedef struct Search {
  Simulation *s;
  const Body *body;
  Map tainted;
  Map spoiled; // variables that a tainted value is stored to
  bool changed;
} Search;

static const void *cause_of(const Search *search, MlirValue value) {
  return value.ptr ? cute_map_get(&search->tainted, KEY(value.ptr)) : NULL;
}

static void mark(Search *search, Map *map, const void *key, const void *cause) {
  if (!cause || cute_map_get(map, KEY(key)))
    return;
  cute_map_set(search->s->r->arena, map, KEY(key), cause);
  search->changed = true;
}

static void mark_load(Search *search, MlirOperation load, const VariableOffset *spot,
                      const void *cause) {
  MlirValue value = mlirOperationGetResult(load, 0);
  if (!cute_can_shadow(value))
    return;
  mark(search, &search->tainted, value.ptr, cause);
  mark(search, &search->tainted, spot->variable, cause);
}

// Remembers for each byte a block that writes it. A load is safe below such blocks.
static void find_unproven_loads(Search *search) {
  Arena *arena = search->s->r->arena;
  const Body *body = search->body;
  Map writers = {0};
  for (int i = 0; i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    int64_t bytes = 0;
    const VariableOffset *spot = cute_body_access(search->s, body, op, &bytes);
    bool is_load = cute_op_is(op, "llvm.load");
    if (!spot || (!is_load && spot->offset < 0) || cute_forgets_contents(op))
      continue;
    MlirBlock *blocks = (MlirBlock *)cute_map_get(&writers, KEY(spot->variable));
    if (!blocks) {
      blocks = CUTE_NEW(arena, MlirBlock, spot->variable->bytes);
      cute_map_set(arena, &writers, KEY(spot->variable), blocks);
    }
    MlirBlock here = mlirOperationGetBlock(op), above = here;
    int64_t end = spot->offset < 0 ? spot->variable->bytes : spot->offset + bytes;
    for (int64_t at = spot->offset < 0 ? 0 : spot->offset; at < end; at++)
      if (blocks[at].ptr == above.ptr ||
          (blocks[at].ptr && cute_body_dominates(body, blocks[at], here)))
        above = blocks[at];
      else if (is_load)
        mark_load(search, op, spot, op.ptr);
      else
        blocks[at] = here;
  }
}

static void spread_through(Search *search, MlirOperation op) {
  Arena *arena = search->s->r->arena;
  int64_t bytes = 0;
  const VariableOffset *spot = cute_body_access(search->s, search->body, op, &bytes);
  if (spot && cute_op_is(op, "llvm.load")) {
    mark_load(search, op, spot, cute_map_get(&search->spoiled, KEY(spot->variable)));
    return;
  }
  if (spot)
    mark(search, &search->spoiled, spot->variable,
         cause_of(search, mlirOperationGetOperand(op, 0)));
  if (mlirOperationGetNumResults(op) != 1)
    return;
  MlirValue result = mlirOperationGetResult(op, 0);
  if (!cute_can_shadow(result) || cause_of(search, result))
    return;
  if (cute_is_shuffle(arena, op, "")) {
    const void *cause = cause_of(search, mlirOperationGetOperand(op, 0));
    mark(search, &search->tainted, result.ptr,
         cause || !cute_may_read_missing_lane(arena, op) ? cause : op.ptr);
    return;
  }
  const void *cause = cause_of(search, cute_passed_through(arena, op));
  for (intptr_t i = 0; !cause && i < mlirOperationGetNumOperands(op); i++) {
    cause = cause_of(search, mlirOperationGetOperand(op, i));
    if (cause && !cute_computes_value(arena, op))
      return;
  }
  mark(search, &search->tainted, result.ptr, cause);
}

Map cute_find_tainted(Simulation *s, const Body *body) {
  Search search = {.s = s, .body = body};
  find_unproven_loads(&search);
  for (int i = 0; i < body->ops.count; i++)
    if (cute_may_read_missing_lane(s->r->arena, body->ops.items[i]))
      spread_through(&search, body->ops.items[i]);
  while (search.changed) {
    search.changed = false;
    for (int i = 0; i < body->ops.count; i++)
      spread_through(&search, body->ops.items[i]);
    EACH_BLOCK (block, mlirOperationGetRegion(body->function, 0))
      for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++) {
        MlirValue argument = mlirBlockGetArgument(block, i);
        for (const Incoming *in = cute_body_incoming(body, argument); in; in = in->next)
          mark(&search, &search.tainted, argument.ptr, cause_of(&search, in->value));
      }
  }
  return search.tainted;
}
