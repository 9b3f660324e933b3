// Shows a kernel's loops to the simulator, so that it can tell a spin from work, and stop either.
//
// A loop that counts to a bound only reports its work. Any other gives a trace of each turn: see
// cute_sim_loop. Structured control flow leaves a loop's blocks in a row, from its header to the
// last block that branches back to that.
#include "passes/to_sim/steps.h"
#include "sim/abi.h"

// A loop that reads more values than this in a turn is no spin worth its trace.
enum { MOST_READS = 256 };

static const char HELPERS[] =
    "llvm.func @cute_count_work(%left: !llvm.ptr, %work: i32, %all: i32) {\n"
    "  %before = llvm.load %left : !llvm.ptr -> i32\n"
    "  %after = llvm.sub %before, %work : i32\n"
    "  llvm.store %after, %left : i32, !llvm.ptr\n"
    "  %spent = llvm.icmp \"slt\" %before, %work : i32\n"
    "  llvm.cond_br %spent weights([1, 2000]), ^report, ^done\n"
    "^report:\n"
    "  llvm.call @cute_sim_work() : () -> ()\n"
    "  llvm.store %all, %left : i32, !llvm.ptr\n"
    "  llvm.br ^done\n"
    "^done:\n"
    "  llvm.return\n"
    "}\n"
    "llvm.func @cute_sim_work()\n"
    "llvm.func @cute_add_to_trace(%trace: !llvm.ptr, %bits: i64) {\n"
    "  %factor = llvm.mlir.constant(-7046029254386353131 : i64) : i64\n"
    "  %half = llvm.mlir.constant(32 : i64) : i64\n"
    "  %0 = llvm.load %trace : !llvm.ptr -> i64\n"
    "  %1 = llvm.add %0, %bits : i64\n"
    "  %2 = llvm.mul %1, %factor : i64\n"
    "  %3 = llvm.lshr %2, %half : i64\n"
    "  %4 = llvm.xor %2, %3 : i64\n"
    "  llvm.store %4, %trace : i64, !llvm.ptr\n"
    "  llvm.return\n"
    "}\n";

typedef struct FlowBlock {
  MlirBlock block;
  int first_op; // in the body
  int first_source,
      last_source; // of the branches to it; it heads a loop if the last is not before it
  // Of the header of a traced loop.
  MlirValue notes, trace;
  Map deciding;
  const struct FlowBlock *outer; // the header of the innermost traced loop that holds it, or is it
} FlowBlock;

typedef struct Flow {
  Simulation *s;
  const Body *body;
  int count;
  FlowBlock *blocks; // and one more, where the ops end
  Map numbers;
  MlirValue work_left;
} Flow;

static FlowBlock *find_block(const Flow *flow, MlirBlock block) {
  return (FlowBlock *)cute_map_get(&flow->numbers, KEY(block.ptr));
}

static const FlowBlock *last_of(const Flow *flow, const FlowBlock *header) {
  return flow->blocks + header->last_source;
}

static bool is_inside(const Flow *flow, const FlowBlock *header, MlirBlock block) {
  const FlowBlock *found = find_block(flow, block);
  return found >= header && found <= last_of(flow, header);
}

// The innermost traced loop that holds `block`, other than one that it heads.
static const FlowBlock *enclosing(const Flow *flow, const FlowBlock *block) {
  const FlowBlock *loop = block[-1].outer;
  while (loop && last_of(flow, loop) < block)
    loop = loop[-1].outer;
  return loop;
}

static bool varies_in(const Flow *flow, const FlowBlock *header, MlirValue value) {
  MlirOperation op = cute_defining_op(value);
  return is_inside(flow, header,
                   op.ptr ? mlirOperationGetBlock(op) : mlirBlockArgumentGetOwner(value));
}

static Flow read_flow(Simulation *s, const Body *body) {
  Arena *arena = s->r->arena;
  Flow flow = {.s = s, .body = body};
  EACH_BLOCK (block, mlirOperationGetRegion(body->function, 0))
    CUTE_PUSH(arena, flow.blocks, flow.count,
              ((FlowBlock){block, .first_source = INT32_MAX, .last_source = -1}));
  CUTE_PUSH(arena, flow.blocks, flow.count, ((FlowBlock){.first_op = body->ops.count}));
  flow.count--;
  for (int i = 0; i < flow.count; i++)
    cute_map_set(arena, &flow.numbers, KEY(flow.blocks[i].block.ptr), &flow.blocks[i]);
  for (int i = 0, number = 0; i < body->ops.count; i++) {
    MlirOperation op = body->ops.items[i];
    for (intptr_t k = 0; k < mlirOperationGetNumSuccessors(op); k++) {
      FlowBlock *to = find_block(&flow, mlirOperationGetSuccessor(op, k));
      to->first_source = to->first_source < number ? to->first_source : number;
      to->last_source = number;
    }
    if (op.ptr == mlirBlockGetTerminator(flow.blocks[number].block).ptr)
      flow.blocks[++number].first_op = i + 1;
  }
  return flow;
}

// As a `for` loop is lowered, whose step is positive.
static bool is_counted(const Flow *flow, const FlowBlock *header) {
  enum { SIGNED_LESS = 2 };
  MlirOperation branch = mlirBlockGetTerminator(header->block);
  if (!cute_op_is(branch, "llvm.cond_br") ||
      is_inside(flow, header, mlirOperationGetSuccessor(branch, 1)))
    return false;
  MlirOperation test = cute_defining_op(mlirOperationGetOperand(branch, 0));
  if (!cute_op_is(test, "llvm.icmp") || varies_in(flow, header, mlirOperationGetOperand(test, 1)) ||
      mlirIntegerAttrGetValueInt(cute_op_attribute(test, "predicate")) != SIGNED_LESS)
    return false;
  MlirValue counter = mlirOperationGetOperand(test, 0);
  int steps = 0;
  for (const Incoming *in = cute_body_incoming(flow->body, counter); in; in = in->next) {
    MlirOperation step = cute_defining_op(in->value);
    if (!is_inside(flow, header, mlirOperationGetBlock(in->branch)))
      continue;
    if (!cute_op_is(step, "llvm.add") || mlirOperationGetOperand(step, 0).ptr != counter.ptr ||
        varies_in(flow, header, mlirOperationGetOperand(step, 1)))
      return false;
    steps++;
  }
  return steps;
}

// Whether the op's result may come from outside the thread's registers.
static bool reads(Arena *arena, MlirOperation op) {
  return mlirOperationGetNumResults(op) &&
         (cute_follows_operand(op, 0) || cute_is_instruction(arena, op) ||
          cute_op_is(op, "llvm.call") || cute_op_has_prefix(op, "llvm.intr.masked."));
}

// Whether the op reads memory in a way that no trace shows.
static bool hides_reads(Flow *flow, MlirOperation op) {
  Rewrite *r = flow->s->r;
  if (!cute_op_is(op, "llvm.call"))
    return cute_op_has_prefix(op, "llvm.intr.memcpy") || cute_op_is(op, "llvm.intr.memmove");
  const char *name = cute_op_string(r->arena, op, "callee");
  MlirOperation callee = name ? cute_rewrite_lookup(r, name) : (MlirOperation){0};
  return !name || (callee.ptr && cute_op_body(callee, 0).ptr);
}

static bool can_trace(Flow *flow, const FlowBlock *header) {
  const FlowBlock *last = last_of(flow, header);
  for (const FlowBlock *block = header + 1; block <= last; block++)
    if (block->first_source < header - flow->blocks || block->last_source > header->last_source)
      return false;
  int count = 0;
  for (int i = header->first_op; i < last[1].first_op; i++) {
    MlirOperation op = flow->body->ops.items[i];
    count += reads(flow->s->r->arena, op) ? cute_op_scalar_results(op) : 0;
    if (count > MOST_READS || hides_reads(flow, op))
      return false;
  }
  return true;
}

static bool fails(const Flow *flow, MlirBlock block) {
  const FlowBlock *found = find_block(flow, block);
  return found[1].first_op - found->first_op >= 2 &&
         cute_op_calls(flow->body->ops.items[found[1].first_op - 2], "cute_kernel_fail");
}

// How many of its first operands decide what the op does. A check, such as that of a counter's
// overflow, is no way out of a spin.
static intptr_t deciding_operands(const Flow *flow, MlirOperation op) {
  if (mlirOperationGetNumSuccessors(op))
    return mlirOperationGetNumSuccessors(op) > 1 &&
           !fails(flow, mlirOperationGetSuccessor(op, 0)) &&
           !fails(flow, mlirOperationGetSuccessor(op, 1));
  bool acts = !mlirOperationGetNumResults(op) || reads(flow->s->r->arena, op);
  return acts && !cute_op_calls(op, "cute_kernel_fail") ? mlirOperationGetNumOperands(op) : 0;
}

// The values that reach a branch, an access or an instruction of the loop. A count of polls is
// none.
static void find_deciding(const Flow *flow, FlowBlock *header) {
  Arena *arena = flow->s->r->arena;
  Values pending = {0};
  for (int i = header->first_op; i < last_of(flow, header)[1].first_op; i++)
    for (intptr_t k = deciding_operands(flow, flow->body->ops.items[i]); k-- > 0;)
      CUTE_PUSH(arena, pending.items, pending.count,
                mlirOperationGetOperand(flow->body->ops.items[i], k));
  for (int i = 0; i < pending.count; i++) {
    MlirValue value = pending.items[i];
    if (!varies_in(flow, header, value) || cute_map_get(&header->deciding, KEY(value.ptr)))
      continue;
    cute_map_set(arena, &header->deciding, KEY(value.ptr), header);
    MlirOperation op = cute_defining_op(value);
    for (intptr_t k = 0; op.ptr && k < mlirOperationGetNumOperands(op); k++)
      CUTE_PUSH(arena, pending.items, pending.count, mlirOperationGetOperand(op, k));
    for (const Incoming *in = cute_body_incoming(flow->body, value); in; in = in->next)
      CUTE_PUSH(arena, pending.items, pending.count, in->value);
  }
}

// An undefined value must not spoil the rest of the trace, so each is frozen.
static void add_to_trace(Simulation *s, MlirValue trace, MlirValue value) {
  Builder *b = s->r->b;
  MlirType type = cute_build_type_of(b, value), i64 = cute_int_type(b, 64);
  if (mlirTypeIsALLVMStructType(type)) {
    for (int i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++)
      add_to_trace(s, trace,
                   cute_build_member(b, value, i, mlirLLVMStructTypeGetElementType(type, i)));
    return;
  }
  int64_t words = (cute_simulation_bytes(s, type) + 7) / 8;
  MlirValue room = cute_build_alloca(b, i64, words, 8);
  MlirValue last = cute_rewrite_offset(s->r, room, 8 * (words - 1));
  cute_build_store(b, last, cute_build_int(b, 0, i64), 8);
  cute_build_store(b, room, cute_build_unary(b, "llvm.freeze", value, type), 8);
  for (int64_t i = 0; i < words; i++) {
    MlirValue bits = cute_build_load(b, cute_rewrite_offset(s->r, room, 8 * i), i64, 8);
    cute_rewrite_call(s->r, (OpSpec){"cute_add_to_trace", OPERANDS(trace, bits)});
  }
}

static void start_turn(Flow *flow, const FlowBlock *header) {
  Rewrite *r = flow->s->r;
  MlirValue site = cute_simulation_site(flow->s, "");
  MlirValue trace = cute_build_load(r->b, header->trace, cute_int_type(r->b, 64), 8);
  cute_rewrite_call(r, (OpSpec){"cute_sim_loop", OPERANDS(site, header->notes, trace)});
  cute_build_store(r->b, header->trace, cute_rewrite_int(r, 1, 64), 8);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(header->block); i++)
    if (cute_map_get(&header->deciding, KEY(mlirBlockGetArgument(header->block, i).ptr)))
      add_to_trace(flow->s, header->trace, mlirBlockGetArgument(header->block, i));
}

static void count_work(Flow *flow, const FlowBlock *header) {
  Rewrite *r = flow->s->r;
  MlirValue work = cute_rewrite_int(r, last_of(flow, header)[1].first_op - header->first_op, 32);
  MlirValue all = cute_rewrite_int(r, SIM_WORK, 32);
  cute_rewrite_call(r, (OpSpec){"cute_count_work", OPERANDS(flow->work_left, work, all)});
}

static bool is_header(const Flow *flow, const FlowBlock *block) {
  return block->last_source >= block - flow->blocks;
}

// A branch from outside starts a traced loop anew.
static void enter_loops(Flow *flow, MlirOperation branch) {
  Rewrite *r = flow->s->r;
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(branch); i++) {
    const FlowBlock *to = find_block(flow, mlirOperationGetSuccessor(branch, i));
    if (to->notes.ptr && !is_inside(flow, to, mlirOperationGetBlock(branch)) &&
        cute_rewrite_at(r, branch)) {
      MlirValue zero = cute_rewrite_int(r, 0, 64);
      cute_build_store(r->b, to->notes, zero, 8);
      cute_build_store(r->b, to->trace, zero, 8);
    }
  }
}

static void show_block(Flow *flow, const FlowBlock *block) {
  Rewrite *r = flow->s->r;
  if (is_header(flow, block) && cute_rewrite_at(r, mlirBlockGetFirstOperation(block->block))) {
    r->b->location = mlirOperationGetLocation(mlirBlockGetTerminator(block->block));
    (block->notes.ptr ? start_turn : count_work)(flow, block);
  }
  for (int i = block->first_op; block->outer && i < block[1].first_op; i++) {
    MlirOperation op = flow->body->ops.items[i];
    if (reads(r->arena, op) && cute_rewrite_at(r, mlirOperationGetNextInBlock(op)))
      for (const FlowBlock *loop = block->outer; loop; loop = enclosing(flow, loop))
        add_to_trace(flow->s, loop->trace, mlirOperationGetResult(op, 0));
  }
  enter_loops(flow, mlirBlockGetTerminator(block->block));
}

void cute_show_loops(Simulation *s, const Body *body) {
  Rewrite *r = s->r;
  Flow flow = read_flow(s, body);
  if (!cute_rewrite_at(r, mlirBlockGetFirstOperation(flow.blocks->block)))
    return;
  for (FlowBlock *block = flow.blocks + 1; block < flow.blocks + flow.count; block++) {
    block->outer = enclosing(&flow, block);
    if (!is_header(&flow, block))
      continue;
    if (!flow.work_left.ptr)
      flow.work_left = cute_build_alloca(r->b, cute_int_type(r->b, 32), 1, 4);
    if (is_counted(&flow, block) || !can_trace(&flow, block))
      continue;
    find_deciding(&flow, block);
    block->notes = cute_build_alloca(r->b, cute_int_type(r->b, 8), sizeof(SimLoop), 8);
    block->trace = cute_build_alloca(r->b, cute_int_type(r->b, 64), 1, 8);
    block->outer = block;
  }
  if (!flow.work_left.ptr || !cute_rewrite_at(r, mlirBlockGetTerminator(flow.blocks->block)))
    return;
  if (!cute_rewrite_lookup(r, "cute_count_work").ptr)
    cute_rewrite_include(r, HELPERS);
  cute_build_store(r->b, flow.work_left, cute_rewrite_int(r, SIM_WORK, 32), 4);
  for (int i = 0; i < flow.count; i++)
    show_block(&flow, &flow.blocks[i]);
}
