// Finds which of the entry's tensors each pointer of host code comes from. Its loads and stores are
// then checked against those, and the checker holds a kernel's parameter to its tensor even where
// a slice starts outside it.
#include "dialect/rules/allocation.h"
#include "passes/lower.h"
#include "passes/to_nvvm/steps.h"

#include <string.h>

typedef struct Provenance {
  int count;
  Map *reached; // from each of the entry's tensors and pointers
  Map foreign;  // from all other sources of an address
} Provenance;

static bool is_reached(const Map *reached, MlirValue value) {
  return cute_map_get(reached, KEY(value.ptr)) != NULL;
}

// As cute_host_access takes them.
static uint64_t memories_of(const Provenance *p, MlirValue pointer) {
  uint64_t memories = 0;
  for (int i = 0; i < p->count; i++)
    memories |= (uint64_t)is_reached(&p->reached[i], pointer) << i % 64;
  return is_reached(&p->foreign, pointer) ? 0 : memories;
}

static Provenance trace(Rewrite *r, MlirOperation entry, Ops host) {
  Provenance p = {0};
  MlirBlock body = cute_op_body(entry, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++) {
    MlirValue parameter = mlirBlockGetArgument(body, i);
    if (cute_address_space(parameter) >= 0)
      CUTE_PUSH(r->arena, p.reached, p.count, cute_follow_on_host(r, (Values){1, &parameter}));
  }
  Values others = {0};
  for (int i = 0; i < host.count; i++) {
    if (mlirOperationGetNumResults(host.items[i]) != 1)
      continue;
    MlirValue result = mlirOperationGetResult(host.items[i], 0);
    if (cute_address_space(result) >= 0 && !memories_of(&p, result))
      CUTE_PUSH(r->arena, others.items, others.count, result);
  }
  p.foreign = cute_follow_on_host(r, others);
  return p;
}

static void check_access(Rewrite *r, const Provenance *p, MlirOperation op) {
  bool is_store = cute_op_is(op, "llvm.store");
  if (!is_store && !cute_op_is(op, "llvm.load"))
    return;
  MlirValue address = mlirOperationGetOperand(op, is_store);
  uint64_t memories = cute_address_space(address) == GENERIC_SPACE ? memories_of(p, address) : 0;
  if (!memories || !cute_rewrite_at(r, op))
    return;
  MlirValue data = is_store ? mlirOperationGetOperand(op, 0) : mlirOperationGetResult(op, 0);
  const char *location = cute_location_text(r->arena, r->b->location);
  MlirValue where = cute_rewrite_string(r, location, strlen(location));
  MlirValue among = cute_rewrite_int(r, (int64_t)memories, 64);
  MlirValue bytes = cute_rewrite_int(r, cute_type_bytes(mlirValueGetType(data)), 64);
  cute_rewrite_call(r, (OpSpec){"cute_host_access", OPERANDS(where, among, address, bytes)});
}

static void mark_kernel(Rewrite *r, const Provenance *p, MlirOperation kernel) {
  MlirBlock body = cute_op_body(kernel, 0);
  intptr_t count = mlirBlockGetNumArguments(body);
  int32_t *sources = CUTE_NEW(r->arena, int32_t, count);
  bool any = false;
  for (intptr_t i = 0; i < count; i++) {
    MlirValue parameter = mlirBlockGetArgument(body, i);
    uint64_t memories = cute_address_space(parameter) >= 0 ? memories_of(p, parameter) : 0;
    bool is_one = __builtin_popcountll(memories) == 1 && p->count <= 64;
    sources[i] = is_one ? __builtin_ctzll(memories) : -1;
    any |= is_one;
  }
  if (any)
    cute_op_set(kernel, CUTE_MEMORIES_ATTRIBUTE,
                mlirDenseI32ArrayGet(r->b->context, count, sources));
}

void cute_trace_provenance(Rewrite *r, MlirOperation entry) {
  Ops host = {0};
  Ops functions = cute_ops_named(r->arena, r->module, "llvm.func");
  for (int i = 0; i < functions.count; i++) {
    Ops ops = cute_ops_inside(r->arena, functions.items[i]);
    for (int k = 0; k < ops.count; k++)
      CUTE_PUSH(r->arena, host.items, host.count, ops.items[k]);
  }
  Provenance p = trace(r, entry, host);
  for (int i = 0; i < host.count; i++)
    check_access(r, &p, host.items[i]);
  Ops modules = cute_ops_named(r->arena, r->module, "gpu.module");
  for (int i = 0; i < modules.count; i++)
    EACH_OP (op, cute_op_body(modules.items[i], 0))
      if (cute_op_is_kernel(op) && cute_op_body(op, 0).ptr)
        mark_kernel(r, &p, op);
}
