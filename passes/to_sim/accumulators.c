// Tells the checker which registers each wgmma updates, and where ordinary code touches them.
//
// Passing them to another wgmma, a fence or a wait is no touch. Nor is moving them from variable to
// variable, which costs no instruction on a GPU.
#include "passes/to_sim/steps.h"
#include "sim/abi.h"

#include <string.h>

typedef struct Accumulators {
  Simulation *s;
  const Body *body;
  Map numbers; // by variable: for each byte, 1 + the number of its set of registers, or 0
  int count;
} Accumulators;

static bool is_assembly_with(Arena *arena, MlirOperation op, const char *word) {
  return cute_op_is(op, "llvm.inline_asm") && strstr(cute_op_string(arena, op, "asm_string"), word);
}

static bool leaves_alone(Arena *arena, MlirOperation op) {
  return is_assembly_with(arena, op, "wgmma.") ||
         (cute_op_is(op, "llvm.inline_asm") &&
          !strchr(cute_op_string(arena, op, "asm_string"), '$'));
}

bool cute_only_moves(MlirOperation op) {
  return cute_op_is(op, "llvm.extractvalue") || cute_op_is(op, "llvm.insertvalue") ||
         cute_op_is(op, "llvm.extractelement") || cute_op_is(op, "llvm.insertelement") ||
         cute_op_is(op, "llvm.shufflevector") || cute_op_is(op, "llvm.bitcast");
}

static uint64_t sets_at(const Accumulators *a, const VariableOffset *spot, int64_t bytes) {
  const uint8_t *numbers = cute_map_get(&a->numbers, KEY(spot->variable));
  int64_t end = spot->offset < 0 ? spot->variable->bytes : spot->offset + bytes;
  uint64_t sets = 0;
  for (int64_t at = spot->offset < 0 ? 0 : spot->offset; numbers && at < end; at++)
    sets |= numbers[at] ? UINT64_C(1) << (numbers[at] - 1) : 0;
  return sets;
}

// The sets that a wgmma's result is stored to. Bytes that are in none yet join set `fresh`.
static uint64_t claim(Accumulators *a, MlirValue result, int fresh) {
  Arena *arena = a->s->r->arena;
  uint64_t sets = 0;
  for (MlirOpOperand use = mlirValueGetFirstUse(result); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int64_t bytes = 0;
    const VariableOffset *spot = cute_body_access(a->s, a->body, user, &bytes);
    if (cute_only_moves(user))
      sets |= claim(a, mlirOperationGetResult(user, 0), fresh);
    if (!spot || spot->offset < 0)
      continue;
    uint8_t *numbers = (uint8_t *)cute_map_get(&a->numbers, KEY(spot->variable));
    if (!numbers) {
      numbers = CUTE_NEW(arena, uint8_t, spot->variable->bytes);
      cute_map_set(arena, &a->numbers, KEY(spot->variable), numbers);
    }
    for (int64_t at = spot->offset; at < spot->offset + bytes && fresh < SIM_ACCUMULATORS; at++)
      numbers[at] = numbers[at] ? numbers[at] : (uint8_t)(fresh + 1);
    sets |= sets_at(a, spot, bytes);
  }
  return sets;
}

static bool is_only_passed_on(const Accumulators *a, MlirValue loaded) {
  for (MlirOpOperand use = mlirValueGetFirstUse(loaded); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int64_t bytes = 0;
    if (cute_only_moves(user) ? !is_only_passed_on(a, mlirOperationGetResult(user, 0))
                              : !leaves_alone(a->s->r->arena, user) &&
                                    !cute_body_access(a->s, a->body, user, &bytes) &&
                                    !mlirOperationGetNumSuccessors(user))
      return false;
  }
  return true;
}

static bool is_only_passed_in(const Accumulators *a, MlirValue stored) {
  MlirOperation op = cute_defining_op(stored);
  while (cute_only_moves(op)) {
    bool inserts = cute_op_is(op, "llvm.insertvalue") || cute_op_is(op, "llvm.insertelement");
    op = cute_defining_op(mlirOperationGetOperand(op, inserts));
  }
  int64_t bytes = 0;
  return !op.ptr || leaves_alone(a->s->r->arena, op) || cute_body_access(a->s, a->body, op, &bytes);
}

static void show(Simulation *s, MlirOperation op, uint64_t sets, AccessKind kind) {
  for (; sets && cute_rewrite_at(s->r, op); sets &= sets - 1) {
    MlirValue site = cute_simulation_site(s, "");
    MlirValue number = cute_rewrite_int(s->r, __builtin_ctzll(sets), 32);
    MlirValue how = cute_rewrite_int(s->r, kind, 32);
    cute_rewrite_call(s->r, (OpSpec){"cute_sim_accumulator", OPERANDS(site, number, how)});
  }
}

void cute_show_accumulators(Simulation *s, const Body *body) {
  Arena *arena = s->r->arena;
  Accumulators a = {.s = s, .body = body};
  uint64_t *updated = CUTE_NEW(arena, uint64_t, body->ops.count);
  for (int i = 0; i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    if (is_assembly_with(arena, op, "wgmma.mma_async") && mlirOperationGetNumResults(op)) {
      updated[i] = claim(&a, mlirOperationGetResult(op, 0), a.count);
      a.count += a.count < SIM_ACCUMULATORS && updated[i] >> a.count;
    }
  }
  uint64_t shown = 0; // since the last wgmma or branch; a second touch would say nothing new
  for (int i = 0; i < body->ops.count && a.count; i++) {
    MlirOperation op = body->ops.items[i];
    show(s, op, updated[i], ACCESS_ATOMIC);
    if (updated[i] || mlirOperationGetNumSuccessors(op))
      shown = 0;
    int64_t bytes = 0;
    const VariableOffset *spot = cute_body_access(s, body, op, &bytes);
    uint64_t sets = spot ? sets_at(&a, spot, bytes) & ~shown : 0;
    bool is_load = cute_op_is(op, "llvm.load");
    if (!sets || (is_load ? is_only_passed_on(&a, mlirOperationGetResult(op, 0))
                          : is_only_passed_in(&a, mlirOperationGetOperand(op, 0))))
      continue;
    show(s, op, sets, is_load ? ACCESS_LOAD : ACCESS_STORE);
    shown |= sets;
  }
}
