// Tells the checker which kernel parameter or shared allocation each pointer comes from, so that
// running off the end of one is found even where the next one begins.
//
// An origin flows through offsets, casts and integer arithmetic, so it survives a swizzle and the
// making of a matrix descriptor. A value that could have two origins has none.
#include "passes/lower.h"
#include "passes/to_sim/steps.h"
#include "sim/abi.h"

// An origin is the value that starts it, or one of these.
static const char NO_ORIGIN, SEVERAL;

// With these, a result has the origin of its first operand, or of either.
static const char *const FROM_FIRST[] = {
    "llvm.getelementptr", "llvm.addrspacecast", "llvm.ptrtoint", "llvm.inttoptr", "llvm.bitcast",
    "llvm.zext",          "llvm.sext",          "llvm.trunc",    "llvm.lshr",     "llvm.freeze"};
static const char *const FROM_EITHER[] = {"llvm.add", "llvm.or", "llvm.xor", "llvm.and"};

// A smaller mask takes an offset out of an address.
enum { SMALLEST_ADDRESS_MASK = 0x3ff0 };

static bool is_among(MlirOperation op, const char *const *names, int count) {
  for (int i = 0; i < count; i++)
    if (cute_op_is(op, names[i]))
      return true;
  return false;
}

// NULL while it is not known yet.
static const void *origin_of(const Map *origins, MlirOperation op, int operand) {
  return cute_map_get(origins, KEY(mlirOperationGetOperand(op, operand).ptr));
}

static const void *either(const void *a, const void *b) {
  return !a ? b : !b || a == b ? a : &SEVERAL;
}

static const void *derive(const Map *origins, MlirOperation op) {
  int64_t mask = 0;
  if (cute_op_attribute(op, "cute_allocation").ptr)
    return mlirOperationGetResult(op, 0).ptr;
  if (is_among(op, FROM_FIRST, COUNT_OF(FROM_FIRST)))
    return origin_of(origins, op, 0);
  if (cute_op_is(op, "llvm.select"))
    return either(origin_of(origins, op, 1), origin_of(origins, op, 2));
  if (cute_op_is(op, "llvm.sub"))
    return origin_of(origins, op, 1) == &NO_ORIGIN ? origin_of(origins, op, 0) : &SEVERAL;
  if (cute_op_is(op, "llvm.and") && cute_value_is_constant(mlirOperationGetOperand(op, 1), &mask) &&
      mask >= 0 && mask < SMALLEST_ADDRESS_MASK)
    return &NO_ORIGIN;
  if (!is_among(op, FROM_EITHER, COUNT_OF(FROM_EITHER)))
    return &NO_ORIGIN;
  const void *a = origin_of(origins, op, 0), *b = origin_of(origins, op, 1);
  return a == &NO_ORIGIN ? b : b == &NO_ORIGIN ? a : either(a, b);
}

static bool update(Arena *arena, Map *origins, MlirValue value, const void *origin) {
  const void *old = cute_map_get(origins, KEY(value.ptr));
  origin = either(old, origin);
  if (origin != old)
    cute_map_set(arena, origins, KEY(value.ptr), origin);
  return origin != old;
}

static Map trace(Arena *arena, const Body *body) {
  Map origins = {0};
  MlirBlock entry = cute_op_body(body->function, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(entry); i++) {
    MlirValue parameter = mlirBlockGetArgument(entry, i);
    bool starts = cute_op_is_kernel(body->function) && cute_address_space(parameter) >= 0;
    update(arena, &origins, parameter, starts ? parameter.ptr : (const void *)&NO_ORIGIN);
  }
  for (bool changed = true; changed;) {
    changed = false;
    EACH_BLOCK (block, mlirOperationGetRegion(body->function, 0)) {
      for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++) {
        MlirValue argument = mlirBlockGetArgument(block, i);
        for (const Incoming *in = cute_body_incoming(body, argument); in; in = in->next)
          changed |= update(arena, &origins, argument, cute_map_get(&origins, KEY(in->value.ptr)));
      }
      EACH_OP (op, block)
        if (mlirOperationGetNumResults(op) == 1)
          changed |= update(arena, &origins, mlirOperationGetResult(op, 0), derive(&origins, op));
    }
  }
  return origins;
}

// As cute_sim_origin takes it.
static int32_t memory_of(MlirOperation kernel, MlirValue parameter) {
  MlirAttribute memories = cute_op_attribute(kernel, CUTE_MEMORIES_ATTRIBUTE);
  intptr_t index = mlirBlockArgumentGetArgNumber(parameter);
  bool is_known = memories.ptr && mlirAttributeIsADenseI32Array(memories) &&
                  index < mlirDenseArrayGetNumElements(memories);
  return is_known ? mlirDenseI32ArrayGetElement(memories, index) + 1 : 0;
}

static void show(Simulation *s, MlirValue origin, int slot) {
  Rewrite *r = s->r;
  MlirOperation allocation = cute_defining_op(origin);
  MlirAttribute size = {0};
  MlirLocation location = r->b->location;
  if (allocation.ptr) {
    size = cute_op_attribute(allocation, "cute_allocation");
    r->b->location = mlirOperationGetLocation(allocation);
  }
  MlirValue site = cute_simulation_site(s, "");
  r->b->location = location;
  MlirValue number = cute_rewrite_int(r, slot, 32);
  MlirValue base = cute_build_unary(r->b, "llvm.ptrtoint", origin, cute_int_type(r->b, 64));
  MlirValue bytes = cute_rewrite_int(r, size.ptr ? mlirDenseI32ArrayGetElement(size, 0) : 0, 32);
  MlirValue bits = cute_rewrite_int(
      r, size.ptr ? mlirDenseI32ArrayGetElement(size, 1) : memory_of(r->b->function, origin), 32);
  cute_rewrite_call(r, (OpSpec){"cute_sim_origin", OPERANDS(site, number, base, bytes, bits)});
}

static bool is_restricted(MlirOperation kernel, intptr_t parameter) {
  MlirAttribute all = cute_op_attribute(kernel, "arg_attrs");
  return all.ptr && mlirDictionaryAttrGetElementByName(mlirArrayAttrGetElement(all, parameter),
                                                       cute_ref("llvm.noalias"))
                        .ptr;
}

static void show_parameter(Simulation *s, MlirOperation op, MlirValue parameter) {
  Rewrite *r = s->r;
  bool is_store = cute_op_is(op, "llvm.store");
  MlirValue address = mlirOperationGetOperand(op, is_store);
  if ((!is_store && !cute_op_is(op, "llvm.load")) || !mlirValueIsABlockArgument(parameter) ||
      cute_address_space(address) == SHARED_SPACE)
    return;
  MlirValue data = is_store ? mlirOperationGetOperand(op, 0) : mlirOperationGetResult(op, 0);
  intptr_t index = mlirBlockArgumentGetArgNumber(parameter);
  MlirValue site = cute_simulation_site(s, "");
  MlirValue number = cute_build_unary(r->b, "llvm.ptrtoint", address, cute_int_type(r->b, 64));
  MlirValue bytes = cute_rewrite_int(r, cute_simulation_bytes(s, mlirValueGetType(data)), 32);
  MlirValue which = cute_rewrite_int(r, index, 32);
  MlirValue promise = cute_rewrite_int(r, is_restricted(r->b->function, index), 32);
  MlirValue kind = cute_rewrite_int(r, is_store ? ACCESS_STORE : ACCESS_LOAD, 32);
  cute_rewrite_call(
      r, (OpSpec){"cute_sim_parameter", OPERANDS(site, number, bytes, which, promise, kind)});
}

void cute_show_origins(Simulation *s, const Body *body) {
  Arena *arena = s->r->arena;
  Map origins = trace(arena, body);
  bool has_restricted = false;
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(cute_op_body(body->function, 0)); i++)
    has_restricted |= is_restricted(body->function, i);
  for (int i = 0; i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    bool is_instruction = cute_is_instruction(arena, op);
    for (int k = 0; k < mlirOperationGetNumOperands(op); k++) {
      const void *origin = origin_of(&origins, op, k);
      if (!origin || origin == &NO_ORIGIN || origin == &SEVERAL)
        continue;
      // An access to another block's memory becomes a site of its own making.
      bool is_access = cute_follows_operand(op, k) &&
                       cute_address_space(mlirOperationGetOperand(op, k)) != CLUSTER_SPACE;
      if ((!is_instruction && !is_access) || !cute_rewrite_at(s->r, op))
        continue;
      show(s, (MlirValue){origin}, is_instruction ? cute_instruction_slots(arena, op)[k] : 0);
      if (is_access && has_restricted)
        show_parameter(s, op, (MlirValue){origin});
    }
  }
}
