// Where a thread is in its launch.
#include "dialect/rules/threads.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>

Int cute_special_register(Call *call, const char *name, int width) {
  Builder *b = call->ir;
  if (!b)
    return (Int){1, width, NULL};
  const char *op = cute_arena_format(call->g->arena, "nvvm.read.ptx.sreg.%s", name);
  MlirValue value = cute_build_value(b, (OpSpec){op, RESULTS(cute_int_type(b, 32))});
  if (width == 64)
    value = cute_build_unary(b, "arith.extui", value, cute_int_type(b, 64));
  return (Int){1, width, value.ptr};
}

int cute_axis(Call *call, int index) {
  const Value *operand = cute_call_optional(call, index);
  int64_t axis = operand ? cute_value_static_int(call->g, operand, "the axis") : 0;
  if (axis < 0 || axis > 2)
    cute_fail(call->g, "the axis must be 0, 1 or 2, but is %" PRId64, axis);
  return call->g->error ? 0 : (int)axis;
}

void cute_return_register(Call *call, const char *name, int width) {
  Algebra *g = call->g;
  int axis = cute_axis(call, 0);
  if (g->error)
    return;
  const char *full = cute_arena_format(g->arena, "%s.%c", name, "xyz"[axis]);
  cute_call_return(call, cute_value_of_int(g, cute_special_register(call, full, width)));
}

int64_t cute_block_threads(const Call *call) {
  MlirAttribute sizes = {0};
  if (call->ir)
    sizes = mlirOperationGetAttributeByName(call->ir->function, cute_ref("known_block_size"));
  int64_t threads = sizes.ptr != NULL;
  for (int i = 0; threads && i < 3; i++)
    threads *= mlirDenseI32ArrayGetElement(sizes, i);
  return threads;
}

void cute_require_threads(Call *call, const char *user, int64_t needed, bool whole_warps) {
  Algebra *g = call->g;
  Int block = cute_int(cute_block_threads(call));
  if (!call->ir || !call->ir->in_kernel || needed == 1)
    return;
  if (cute_int_is(block, 0)) {
    if (!g->emitter->check)
      return;
    block = cute_special_register(call, "ntid.x", 32);
    block = cute_int_mul(g, block, cute_special_register(call, "ntid.y", 32));
    block = cute_int_mul(g, block, cute_special_register(call, "ntid.z", 32));
  }
  cute_require(g,
               cute_bool_and(g, cute_int_compare(g, INT_LE, cute_int(needed), block),
                             cute_int_is_multiple(g, block, cute_int(whole_warps ? 32 : 1))),
               cute_arena_format(g->arena, "%s needs {} threads%s, but the block has {}", user,
                                 whole_warps ? " in whole warps" : ""),
               cute_int(needed), block);
}

// Block numbers have 64 bits, so that the offsets made from them cannot wrap.
void cute_rule_thread_idx(Call *call) { cute_return_register(call, "tid", 32); }
void cute_rule_block_dim(Call *call) { cute_return_register(call, "ntid", 32); }
void cute_rule_block_idx(Call *call) { cute_return_register(call, "ctaid", 64); }
void cute_rule_grid_dim(Call *call) { cute_return_register(call, "nctaid", 64); }

void cute_rule_sync_threads(Call *call) { cute_instruction_plain(call, "sync_threads"); }
