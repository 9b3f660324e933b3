// Tells the checker when an unwritten register reaches a store, an address or a branch.
//
// Computing with one is fine: a predicated copy leaves some, and its store skips them. So each
// tainted value gets a shadow, an integer of its shape whose set bits are the unwritten ones, and
// each tainted variable a twin that holds the shadows. A null shadow is all zeros.
#include "passes/to_sim/taint.h"
#include "sim/abi.h"

#include <string.h>

static const char CHECK_WRITTEN[] =
    "llvm.func @cute_check_written(%site: i32, %read: i32, %use: i32, %unwritten: i1) {\n"
    "  llvm.cond_br %unwritten, ^report, ^done\n"
    "^report:\n"
    "  llvm.call @cute_sim_unwritten(%site, %read, %use) : (i32, i32, i32) -> ()\n"
    "  llvm.br ^done\n"
    "^done:\n"
    "  llvm.return\n"
    "}\n"
    "llvm.func @cute_sim_unwritten(i32, i32, i32)\n";

// Ops that only move bits: the same op moves the shadows of its first `data` operands.
static const struct Mover {
  const char *op;
  int data;
  const char *attribute;
} MOVERS[] = {
    {"llvm.bitcast", 1, NULL},       {"llvm.trunc", 1, NULL},
    {"llvm.zext", 1, NULL},          {"llvm.sext", 1, NULL},
    {"llvm.shl", 1, NULL},           {"llvm.lshr", 1, NULL},
    {"llvm.ashr", 1, NULL},          {"llvm.extractelement", 1, NULL},
    {"llvm.insertelement", 2, NULL}, {"llvm.shufflevector", 2, "mask"},
};

typedef struct Shadows {
  Simulation *s;
  Builder *b;
  const Body *body;
  bool has_stray_shuffles; // whose results must not get lost
  Map tainted;
  Map values; // the shadow of a value
  Map twins; // for a pointer to a variable, the one to its twin; for a block's argument, a variable
} Shadows;

static int64_t lanes_of(MlirType type) {
  return mlirTypeIsAVector(type) ? mlirShapedTypeGetDimSize(type, 0) : 0;
}

static int lane_bits(MlirType type) {
  MlirType lane = lanes_of(type) ? mlirShapedTypeGetElementType(type) : type;
  return mlirTypeIsAFloat(lane)     ? (int)mlirFloatTypeGetWidth(lane)
         : mlirTypeIsAInteger(lane) ? (int)mlirIntegerTypeGetWidth(lane)
                                    : 64;
}

static MlirType shaped(Builder *b, int64_t lanes, int bits) {
  return lanes ? mlirVectorTypeGet(1, &lanes, cute_int_type(b, bits)) : cute_int_type(b, bits);
}

static MlirType shadow_type(Builder *b, MlirValue value) {
  return shaped(b, lanes_of(mlirValueGetType(value)), lane_bits(mlirValueGetType(value)));
}

static MlirValue zero(Builder *b, MlirType type) {
  return cute_build_value(b, (OpSpec){"llvm.mlir.zero", RESULTS(type)});
}

static MlirValue shadow_of(const Shadows *h, MlirValue value) {
  return (MlirValue){value.ptr ? cute_map_get(&h->values, KEY(value.ptr)) : NULL};
}

static MlirValue full_shadow_of(const Shadows *h, MlirValue value) {
  return shadow_of(h, value).ptr ? shadow_of(h, value) : zero(h->b, shadow_type(h->b, value));
}

static MlirValue cast(Builder *b, const char *name, MlirValue value, MlirType type) {
  return mlirTypeEqual(cute_build_type_of(b, value), type) ? value
                                                           : cute_build_unary(b, name, value, type);
}

static MlirValue flatten(Builder *b, MlirValue shadow) {
  MlirType type = cute_build_type_of(b, shadow);
  return lanes_of(type)
             ? cast(b, "llvm.bitcast", shadow, shaped(b, 0, (int)lanes_of(type) * lane_bits(type)))
             : shadow;
}

// A shadow of `type` in which any unwritten bit spoils its lane, or everything if the lanes differ.
static MlirValue smear(Builder *b, MlirValue shadow, MlirType type) {
  enum { NOT_EQUAL = 1 };
  bool by_lane = lanes_of(cute_build_type_of(b, shadow)) == lanes_of(type);
  shadow = by_lane ? shadow : flatten(b, shadow);
  MlirValue nothing = zero(b, cute_build_type_of(b, shadow));
  MlirValue any =
      cute_build_value(b, (OpSpec){"llvm.icmp", OPERANDS(shadow, nothing),
                                   RESULTS(shaped(b, by_lane ? lanes_of(type) : 0, 1)),
                                   ATTRIBUTES(cute_named_int(b, "predicate", NOT_EQUAL, 64))});
  if (by_lane || !lanes_of(type))
    return cast(b, "llvm.sext", any, type);
  any = cast(b, "llvm.sext", any, shaped(b, 0, (int)lanes_of(type) * lane_bits(type)));
  return cast(b, "llvm.bitcast", any, type);
}

static MlirValue combine(Builder *b, const char *name, MlirValue x, MlirValue y) {
  return !x.ptr ? y : !y.ptr ? x : cute_build_binary(b, name, x, y);
}

static MlirValue move_shadows(const Shadows *h, MlirOperation op, const struct Mover *mover,
                              MlirType type) {
  MlirValue operands[3];
  int count = (int)mlirOperationGetNumOperands(op);
  for (int i = 0; i < count; i++) {
    operands[i] = mlirOperationGetOperand(op, i);
    operands[i] = i < mover->data ? full_shadow_of(h, operands[i]) : operands[i];
  }
  MlirNamedAttribute attribute = {0};
  if (mover->attribute)
    attribute = cute_named(h->b, mover->attribute, cute_op_attribute(op, mover->attribute));
  return cute_build_value(h->b, (OpSpec){mover->op, .operands = operands, .operand_count = count,
                                         RESULTS(type), .attributes = &attribute,
                                         .attribute_count = mover->attribute != NULL});
}

// A written 0 decides an `and`, and a written 1 an `or`.
static MlirValue mask_shadows(const Shadows *h, MlirOperation op) {
  Builder *b = h->b;
  MlirValue shadows[2], result = {0};
  for (int i = 0; i < 2; i++)
    shadows[i] = full_shadow_of(h, mlirOperationGetOperand(op, i));
  for (int i = 0; i < 2; i++) {
    MlirValue open = cute_build_binary(b, "llvm.and", shadows[i], mlirOperationGetOperand(op, !i));
    if (cute_op_is(op, "llvm.or"))
      open = cute_build_binary(b, "llvm.xor", open, shadows[i]);
    result = combine(b, "llvm.or", result, open);
  }
  return combine(b, "llvm.or", result, cute_build_binary(b, "llvm.and", shadows[0], shadows[1]));
}

enum { UNSIGNED_LESS = 6 };

static bool is_range_check(const Shadows *h, MlirOperation op) {
  return cute_op_is(op, "llvm.icmp") && !shadow_of(h, mlirOperationGetOperand(op, 1)).ptr &&
         mlirIntegerAttrGetValueInt(cute_op_attribute(op, "predicate")) == UNSIGNED_LESS &&
         mlirTypeIsAInteger(mlirValueGetType(mlirOperationGetOperand(op, 0)));
}

// It is decided if the least and the greatest value that the written bits allow agree.
static MlirValue range_shadow(const Shadows *h, MlirOperation op) {
  Builder *b = h->b;
  MlirValue x = mlirOperationGetOperand(op, 0), bound = mlirOperationGetOperand(op, 1);
  MlirValue shadow = full_shadow_of(h, x);
  MlirValue greatest = cute_build_binary(b, "llvm.or", x, shadow);
  MlirValue least = cute_build_binary(b, "llvm.xor", greatest, shadow);
  return cute_build_binary(b, "llvm.xor",
                           cute_build_compare(b, "llvm.icmp", UNSIGNED_LESS, least, bound),
                           cute_build_compare(b, "llvm.icmp", UNSIGNED_LESS, greatest, bound));
}

static MlirValue select_shadows(const Shadows *h, MlirOperation op, MlirType type) {
  MlirValue condition = mlirOperationGetOperand(op, 0);
  MlirValue x = full_shadow_of(h, mlirOperationGetOperand(op, 1));
  MlirValue y = full_shadow_of(h, mlirOperationGetOperand(op, 2));
  MlirValue chosen =
      cute_build_value(h->b, (OpSpec){"llvm.select", OPERANDS(condition, x, y), RESULTS(type)});
  MlirValue doubt = shadow_of(h, condition);
  return doubt.ptr ? combine(h->b, "llvm.or", chosen, smear(h->b, doubt, type)) : chosen;
}

// A packed instruction works on two elements, of which one may be written. Its result counts as
// unwritten only if all of every operand is.
static MlirValue pack_shadows(const Shadows *h, MlirOperation op, MlirType type) {
  enum { EQUAL = 0 };
  Builder *b = h->b;
  MlirValue all = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue shadow = flatten(b, full_shadow_of(h, mlirOperationGetOperand(op, i)));
    MlirValue ones = cute_build_int(b, -1, cute_build_type_of(b, shadow));
    all = combine(b, "llvm.and", all, cute_build_compare(b, "llvm.icmp", EQUAL, shadow, ones));
  }
  return smear(b, all, type);
}

static MlirValue shuffle_shadow(const Shadows *h, MlirOperation op, MlirType type) {
  Rewrite *r = h->s->r;
  MlirType i32 = cute_int_type(h->b, 32);
  MlirValue shadow = full_shadow_of(h, mlirOperationGetOperand(op, 0));
  shadow = cast(h->b, "llvm.bitcast", shadow, i32);
  cute_rewrite_call(r, (OpSpec){"cute_sim_shuffle_begin", OPERANDS(shadow)});
  h->b->position.before = mlirOperationGetNextInBlock(op);
  MlirOperation end = cute_rewrite_call(r, (OpSpec){"cute_sim_shuffle_end", RESULTS(i32)});
  return cast(h->b, "llvm.bitcast", cute_build_result(end, 0), type);
}

static MlirValue derive(const Shadows *h, MlirOperation op, MlirType type) {
  Arena *arena = h->s->r->arena;
  MlirValue result = cute_passed_through(arena, op);
  if (result.ptr)
    return shadow_of(h, result);
  if (cute_is_shuffle(arena, op, ""))
    return shuffle_shadow(h, op, type);
  for (const struct Mover *mover = MOVERS; mover < MOVERS + COUNT_OF(MOVERS); mover++)
    if (cute_op_is(op, mover->op))
      return move_shadows(h, op, mover, type);
  if (cute_op_is(op, "llvm.and") || cute_op_is(op, "llvm.or"))
    return mask_shadows(h, op);
  if (is_range_check(h, op))
    return range_shadow(h, op);
  if (cute_op_is(op, "llvm.select"))
    return select_shadows(h, op, type);
  const char *text = cute_op_string(arena, op, "asm_string");
  if (text && (strstr(text, "x2") || strchr(text, '{') || strstr(text, "prmt")))
    return pack_shadows(h, op, type);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue shadow = shadow_of(h, mlirOperationGetOperand(op, i));
    if (shadow.ptr)
      result = combine(h->b, "llvm.or", result, smear(h->b, shadow, type));
  }
  return result;
}

static void check(const Shadows *h, MlirValue value, int use) {
  Rewrite *r = h->s->r;
  if (!shadow_of(h, value).ptr)
    return;
  if (!cute_rewrite_lookup(r, "cute_check_written").ptr)
    cute_rewrite_include(r, CHECK_WRITTEN);
  MlirLocation location = h->b->location;
  MlirOperation load = {(void *)cute_map_get(&h->tainted, KEY(value.ptr))};
  h->b->location = mlirOperationGetLocation(load);
  MlirValue read = cute_simulation_site(h->s, "");
  h->b->location = location;
  MlirValue site = cute_simulation_site(h->s, "");
  MlirValue how = cute_rewrite_int(r, use, 32);
  MlirValue unwritten = smear(h->b, shadow_of(h, value), cute_int_type(h->b, 1));
  cute_rewrite_call(r, (OpSpec){"cute_check_written", OPERANDS(site, read, how, unwritten)});
}

static void check_uses(const Shadows *h, MlirOperation op) {
  Arena *arena = h->s->r->arena;
  int count = (int)mlirOperationGetNumOperands(op);
  if (cute_is_instruction(arena, op)) {
    const char *text = cute_op_string(arena, op, "asm_string");
    const int *slots = cute_instruction_slots(arena, op);
    for (int i = 0; i < count && (!text || strchr(text, '[') || strstr(text, "mma")); i++)
      check(h, mlirOperationGetOperand(op, i), slots[i]);
    for (int i = cute_is_shuffle(arena, op, "");
         i < count && h->has_stray_shuffles && !cute_computes_value(arena, op); i++)
      check(h, mlirOperationGetOperand(op, i), USE_UNFOLLOWED);
  } else if (mlirOperationGetNumSuccessors(op) > 1) {
    check(h, mlirOperationGetOperand(op, 0), USE_BRANCH);
  } else if (cute_follows_operand(op, 0) || cute_follows_operand(op, 1)) {
    MlirValue address = mlirOperationGetOperand(op, cute_follows_operand(op, 1));
    bool is_local = cute_op_is(cute_defining_op(cute_address_root(address)), "llvm.alloca");
    for (int i = 0; i < count; i++)
      if (cute_follows_operand(op, i) || !is_local)
        check(h, mlirOperationGetOperand(op, i),
              cute_follows_operand(op, i) ? USE_ADDRESS : USE_STORE);
      else if (h->has_stray_shuffles && !cute_map_get(&h->body->spots, KEY(address.ptr)))
        check(h, mlirOperationGetOperand(op, i), USE_UNFOLLOWED);
  }
}

static void set_bytes(Rewrite *r, MlirValue pointer, int64_t bytes, int value) {
  MlirValue byte = cute_rewrite_int(r, value, 8);
  MlirValue count = cute_rewrite_int(r, bytes, 64);
  cute_build_op(r->b, (OpSpec){"llvm.intr.memset", OPERANDS(pointer, byte, count),
                               ATTRIBUTES(cute_named_int(r->b, "isVolatile", 0, 1))});
}

// The variable itself is filled too: LLVM may make anything of a value that is undefined.
static void mirror_pointer(Shadows *h, MlirOperation op, const Variable *variable) {
  Rewrite *r = h->s->r;
  MlirValue pointer = mlirOperationGetResult(op, 0);
  MlirOperation twin = mlirOperationClone(op);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, twin);
  cute_map_set(r->arena, &h->twins, KEY(pointer.ptr), mlirOperationGetResult(twin, 0).ptr);
  if (op.ptr != variable->alloca.ptr) {
    MlirValue base = {cute_map_get(&h->twins, KEY(mlirOperationGetOperand(op, 0).ptr))};
    mlirOperationSetOperand(twin, 0, base);
    return;
  }
  h->b->position.before = mlirOperationGetNextInBlock(op);
  set_bytes(r, pointer, variable->bytes, -1);
  set_bytes(r, mlirOperationGetResult(twin, 0), variable->bytes, -1);
}

static void mirror_store(const Shadows *h, MlirOperation op, MlirValue twin) {
  MlirValue data = mlirOperationGetOperand(op, 0);
  MlirType type = mlirValueGetType(data);
  if (cute_forgets_contents(op)) {
    h->b->position.before = mlirOperationGetNextInBlock(op);
    set_bytes(h->s->r, mlirOperationGetOperand(op, 1), cute_simulation_bytes(h->s, type), -1);
    set_bytes(h->s->r, twin, cute_simulation_bytes(h->s, type), -1);
  } else if (!cute_can_shadow(data)) {
    set_bytes(h->s->r, twin, cute_simulation_bytes(h->s, type), 0);
  } else {
    cute_build_store(h->b, twin, full_shadow_of(h, data), 1);
  }
}

static MlirValue twin_of(const Shadows *h, MlirValue value) {
  return (MlirValue){cute_map_get(&h->twins, KEY(value.ptr))};
}

static void keep(Shadows *h, MlirValue value, MlirValue shadow) {
  if (shadow.ptr)
    cute_map_set(h->s->r->arena, &h->values, KEY(value.ptr), shadow.ptr);
}

// The shadow of a block's argument travels in a variable, which spares changing the branches.
static MlirValue carrier_of(Shadows *h, MlirValue argument) {
  if (!twin_of(h, argument).ptr) {
    MlirValue carrier = cute_build_alloca(h->b, shadow_type(h->b, argument), 1, 1);
    if (carrier.ptr)
      cute_map_set(h->s->r->arena, &h->twins, KEY(argument.ptr), carrier.ptr);
  }
  return twin_of(h, argument);
}

static void receive_arguments(Shadows *h, MlirBlock block) {
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++) {
    MlirValue argument = mlirBlockGetArgument(block, i);
    if (cute_map_get(&h->tainted, KEY(argument.ptr)))
      keep(h, argument,
           cute_build_load(h->b, carrier_of(h, argument), shadow_type(h->b, argument), 1));
  }
}

static void send_arguments(Shadows *h, MlirOperation branch, MlirBlock block) {
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(block); i++) {
    MlirValue argument = mlirBlockGetArgument(block, i);
    for (const Incoming *in = cute_body_incoming(h->body, argument); in; in = in->next)
      if (in->branch.ptr == branch.ptr && cute_map_get(&h->tainted, KEY(argument.ptr))) {
        MlirValue shadow = full_shadow_of(h, in->value);
        cute_build_store(h->b, carrier_of(h, argument), shadow, 1);
      }
  }
}

static void visit(Shadows *h, MlirOperation op) {
  check_uses(h, op);
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); i++)
    send_arguments(h, op, mlirOperationGetSuccessor(op, i));
  int64_t bytes = 0;
  const VariableOffset *access = cute_body_access(h->s, h->body, op, &bytes);
  if (access && cute_op_is(op, "llvm.store") && twin_of(h, mlirOperationGetOperand(op, 1)).ptr)
    mirror_store(h, op, twin_of(h, mlirOperationGetOperand(op, 1)));
  if (mlirOperationGetNumResults(op) != 1)
    return;
  MlirValue result = mlirOperationGetResult(op, 0);
  if (cute_map_get(&h->tainted, KEY(result.ptr))) {
    MlirType type = shadow_type(h->b, result);
    keep(h, result,
         access ? cute_build_load(h->b, twin_of(h, mlirOperationGetOperand(op, 0)), type, 1)
                : derive(h, op, type));
  }
  const VariableOffset *spot = cute_map_get(&h->body->spots, KEY(result.ptr));
  if (spot && cute_map_get(&h->tainted, KEY(spot->variable)))
    mirror_pointer(h, op, spot->variable);
}

void cute_show_unwritten(Simulation *s, const Body *body) {
  Shadows h = {.s = s, .b = s->r->b, .body = body, .tainted = cute_find_tainted(s, body)};
  for (int i = 0; h.tainted.count && i < body->ops.count; i++)
    h.has_stray_shuffles |= cute_may_read_missing_lane(s->r->arena, body->ops.items[i]);
  MlirBlock block = {0};
  for (int i = 0; h.tainted.count && i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    if (!cute_rewrite_at(s->r, op))
      return;
    if (mlirOperationGetBlock(op).ptr != block.ptr) {
      block = mlirOperationGetBlock(op);
      receive_arguments(&h, block);
    }
    visit(&h, op);
  }
}
