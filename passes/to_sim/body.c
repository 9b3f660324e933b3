// Reads the shape of a function for the checker's steps: its variables, branches and dominators.
#include "passes/to_sim/steps.h"

enum { LARGEST_VARIABLE = 1 << 16 };

typedef struct BlockNode {
  int index;
  const struct BlockNode *dominator;
} BlockNode;

static bool only_loads_and_stores(MlirValue pointer) {
  for (MlirOpOperand use = mlirValueGetFirstUse(pointer); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool fine = cute_op_is(user, "llvm.getelementptr")
                    ? only_loads_and_stores(mlirOperationGetResult(user, 0))
                    : cute_op_is(user, "llvm.load") ||
                          (cute_op_is(user, "llvm.store") && mlirOpOperandGetOperandNumber(use));
    if (!fine)
      return false;
  }
  return true;
}

static int64_t element_bytes(Simulation *s, MlirOperation op) {
  return cute_simulation_bytes(s, mlirTypeAttrGetValue(cute_op_attribute(op, "elem_type")));
}

static void add_spot(Simulation *s, Body *body, MlirOperation op, VariableOffset spot) {
  VariableOffset *kept = CUTE_NEW(s->r->arena, VariableOffset, 1);
  *kept = spot;
  cute_map_set(s->r->arena, &body->spots, KEY(mlirOperationGetResult(op, 0).ptr), kept);
}

static void read_alloca(Simulation *s, Body *body, MlirOperation op) {
  int64_t count = 0, bytes = element_bytes(s, op);
  if (!cute_value_is_constant(mlirOperationGetOperand(op, 0), &count) || count <= 0 || !bytes ||
      count > LARGEST_VARIABLE / bytes || !only_loads_and_stores(mlirOperationGetResult(op, 0)))
    return;
  Variable *variable = CUTE_NEW(s->r->arena, Variable, 1);
  *variable = (Variable){op, count * bytes};
  add_spot(s, body, op, (VariableOffset){variable, 0});
}

static void read_offset(Simulation *s, Body *body, MlirOperation op) {
  const VariableOffset *base = cute_map_get(&body->spots, KEY(mlirOperationGetOperand(op, 0).ptr));
  if (!base)
    return;
  MlirAttribute indices = cute_op_attribute(op, "rawConstantIndices");
  int64_t index = mlirDenseI32ArrayGetElement(indices, 0);
  bool known =
      base->offset >= 0 && mlirDenseArrayGetNumElements(indices) == 1 &&
      (index != INT32_MIN || cute_value_is_constant(mlirOperationGetOperand(op, 1), &index)) &&
      index > -LARGEST_VARIABLE && index < LARGEST_VARIABLE;
  add_spot(
      s, body, op,
      (VariableOffset){base->variable, known ? base->offset + index * element_bytes(s, op) : -1});
}

static BlockNode *node_of(const Body *body, MlirBlock block) {
  return (BlockNode *)cute_map_get(&body->blocks, KEY(block.ptr));
}

static const BlockNode *common_dominator(const BlockNode *a, const BlockNode *b) {
  while (a && b && a != b)
    if (a->index > b->index)
      a = a->dominator;
    else
      b = b->dominator;
  return a == b ? a : NULL;
}

// Structured control flow leaves its blocks in an order where only loops branch backwards.
static void read_branch(Arena *arena, Body *body, MlirOperation op) {
  const BlockNode *from = node_of(body, mlirOperationGetBlock(op));
  intptr_t operand = mlirOperationGetNumOperands(op);
  for (intptr_t i = mlirOperationGetNumSuccessors(op) - 1; i >= 0; i--) {
    MlirBlock successor = mlirOperationGetSuccessor(op, i);
    BlockNode *to = node_of(body, successor);
    if (to->index > from->index)
      to->dominator = to->dominator ? common_dominator(to->dominator, from) : from;
    for (intptr_t k = mlirBlockGetNumArguments(successor) - 1; k >= 0; k--) {
      MlirValue argument = mlirBlockGetArgument(successor, k);
      Incoming *incoming = CUTE_NEW(arena, Incoming, 1);
      *incoming = (Incoming){op, mlirOperationGetOperand(op, --operand),
                             cute_body_incoming(body, argument)};
      cute_map_set(arena, &body->incoming, KEY(argument.ptr), incoming);
    }
  }
}

Body cute_body_read(Simulation *s, MlirOperation function) {
  Arena *arena = s->r->arena;
  Body body = {.function = function, .ops = cute_ops_inside(arena, function)};
  int count = 0;
  EACH_BLOCK (block, mlirOperationGetRegion(function, 0)) {
    BlockNode *node = CUTE_NEW(arena, BlockNode, 1);
    node->index = count++;
    cute_map_set(arena, &body.blocks, KEY(block.ptr), node);
  }
  for (int i = 0; i < body.ops.count; i++) {
    MlirOperation op = body.ops.items[i];
    if (cute_op_is(op, "llvm.alloca"))
      read_alloca(s, &body, op);
    else if (cute_op_is(op, "llvm.getelementptr"))
      read_offset(s, &body, op);
    else if (mlirOperationGetNumSuccessors(op))
      read_branch(arena, &body, op);
  }
  return body;
}

const VariableOffset *cute_body_access(Simulation *s, const Body *body, MlirOperation op,
                                       int64_t *bytes) {
  bool is_store = cute_op_is(op, "llvm.store");
  if (!is_store && !cute_op_is(op, "llvm.load"))
    return NULL;
  const VariableOffset *spot =
      cute_map_get(&body->spots, KEY(mlirOperationGetOperand(op, is_store).ptr));
  if (!spot)
    return NULL;
  MlirValue data = is_store ? mlirOperationGetOperand(op, 0) : mlirOperationGetResult(op, 0);
  *bytes = cute_simulation_bytes(s, mlirValueGetType(data));
  return spot->offset + *bytes <= spot->variable->bytes ? spot : NULL;
}

const Incoming *cute_body_incoming(const Body *body, MlirValue argument) {
  return cute_map_get(&body->incoming, KEY(argument.ptr));
}

bool cute_body_dominates(const Body *body, MlirBlock above, MlirBlock block) {
  const BlockNode *top = node_of(body, above), *node = node_of(body, block);
  while (node && node->index > top->index)
    node = node->dominator;
  return node == top;
}
