// Tells the checker where a thread uses what tcgen05.ld has loaded, which shows that load to be
// complete. Any read of a variable that such a result is stored to counts.
#include "passes/to_sim/steps.h"

#include <string.h>

static void show_use(Simulation *s, MlirOperation op) {
  if (cute_rewrite_at(s->r, op))
    cute_rewrite_call(s->r, (OpSpec){.name = "cute_sim_use_tensor_loads"});
}

// Adds the variables that the value goes to. False if it also goes where it cannot be followed.
static bool follow(Simulation *s, const Body *body, MlirValue value, Map *variables) {
  bool is_followed = true;
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int64_t bytes = 0;
    const VariableOffset *spot = cute_body_access(s, body, user, &bytes);
    if (spot)
      cute_map_set(s->r->arena, variables, KEY(spot->variable), spot->variable);
    else
      is_followed &=
          cute_only_moves(user) && follow(s, body, mlirOperationGetResult(user, 0), variables);
  }
  return is_followed;
}

void cute_show_tensor_loads(Simulation *s, const Body *body) {
  Map variables = {0};
  bool *loads = CUTE_NEW(s->r->arena, bool, body->ops.count);
  for (int i = 0; i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    loads[i] = cute_op_is(op, "llvm.inline_asm") && mlirOperationGetNumResults(op) &&
               strstr(cute_op_string(s->r->arena, op, "asm_string"), "tcgen05.ld");
    if (loads[i] && !follow(s, body, mlirOperationGetResult(op, 0), &variables))
      show_use(s, body->ops.items[i + 1]);
  }
  bool is_shown = false; // since the last load or branch
  for (int i = 0; i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    int64_t bytes = 0;
    const VariableOffset *spot = cute_body_access(s, body, op, &bytes);
    is_shown &= !loads[i] && !mlirOperationGetNumSuccessors(op);
    if (!is_shown && spot && cute_op_is(op, "llvm.load") &&
        cute_map_get(&variables, KEY(spot->variable))) {
      show_use(s, op);
      is_shown = true;
    }
  }
}
