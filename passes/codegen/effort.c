// Measures a module, and chooses the passes that it can afford.
#include "passes/codegen/effort.h"

#include "dialect/map.h"

// A function is very large if it passes one of these. Beside each stand the passes that it bounds.
enum {
  MOST_INSTRUCTIONS = 32768, // GVN, instruction selection
  MOST_BLOCKS = 3072,        // live intervals, machine sinking
  MOST_LOOPS = 64,           // loop rotation and strength reduction
  MOST_MULTIPLES = 320,      // of one value: straight-line strength reduction
  // InstCombine and CodeGenPrepare ask about each condition that dominates a use, and a check
  // dominates all that follows. That costs the more if many compare the same value.
  MOST_CHECKS = 1024,
  MOST_LIKE_CHECKS = 160,
};

static bool is_access(LLVMValueRef instruction) {
  return LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction);
}

// ---- Calls

// The instructions of `function` once its calls are inlined, up to INT32_MAX.
// `sizes` keeps the answers, and `*written` counts each function's own instructions once.
static int64_t inlined_size(Arena *arena, Map *sizes, LLVMValueRef function, int depth,
                            int64_t *written) {
  enum { DEEPEST_CALL = 1000 };
  int64_t *size = (int64_t *)cute_map_get(sizes, KEY(function));
  if (size || depth > DEEPEST_CALL)
    return size ? *size : 0;
  size = CUTE_NEW(arena, int64_t, 1); // 0 for a recursive call, which stays a call
  cute_map_set(arena, sizes, KEY(function), size);
  int64_t sum = 0;
  EACH_BASIC_BLOCK (block, function)
    EACH_INSTRUCTION (i, block) {
      LLVMValueRef callee = LLVMIsACallInst(i) ? LLVMIsAFunction(LLVMGetCalledValue(i)) : NULL;
      sum += 1 + (callee ? inlined_size(arena, sizes, callee, depth + 1, written) : 0);
      ++*written;
    }
  return *size = sum > INT32_MAX ? INT32_MAX : sum;
}

void cute_unit_check_inlining(Unit *unit) {
  enum { LIMIT_INLINED = 2000000 };
  if (unit->g->error)
    return;
  Map sizes = {0};
  int64_t written = 0, largest = 0;
  EACH_FUNCTION (f, unit->module) {
    int64_t size = inlined_size(unit->g->arena, &sizes, f, 0, &written);
    largest = size > largest ? size : largest;
  }
  if (largest - written > LIMIT_INLINED)
    cute_fail(unit->g, "inlining the calls of a kernel adds more instructions than the limit, %d",
              LIMIT_INLINED);
}

// ---- Fragments

// Whether all stores through `pointer` lie in one block, which `*block` names once it is known.
// A memset counts as elsewhere, since SROA takes as long over it.
static bool is_stored_in_one_block(LLVMValueRef pointer, LLVMBasicBlockRef *block, int depth) {
  enum { DEEPEST_VIEW = 8 };
  for (LLVMUseRef use = LLVMGetFirstUse(pointer); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (LLVMIsAGetElementPtrInst(user) &&
        (depth == DEEPEST_VIEW || !is_stored_in_one_block(user, block, depth + 1)))
      return false;
    if (LLVMIsAMemSetInst(user))
      return false;
    if (!LLVMIsAStoreInst(user))
      continue;
    if (*block && *block != LLVMGetInstructionParent(user))
      return false;
    *block = LLVMGetInstructionParent(user);
  }
  return true;
}

// SROA leaves alone what has its address taken.
static void keep_in_memory(Unit *unit, LLVMValueRef fragment, LLVMValueRef *sink) {
  LLVMBuilderRef b = LLVMCreateBuilderInContext(unit->context);
  LLVMPositionBuilderBefore(b, LLVMGetNextInstruction(fragment));
  if (!*sink)
    *sink = LLVMBuildAlloca(b, LLVMTypeOf(fragment), "");
  LLVMSetVolatile(LLVMBuildStore(b, fragment, *sink), true);
  LLVMDisposeBuilder(b);
}

// For each element that several blocks write, SROA visits all later blocks to place its phis. The
// first fragments get those visits, and the rest stay in memory, as far as a thread has room.
static void bound_promotion(Unit *unit, LLVMValueRef function) {
  enum { MOST_VISITS = 1000000, MOST_BYTES_IN_MEMORY = 256 << 10 };
  uint64_t blocks = LLVMCountBasicBlocks(function), visits = 0, in_memory = 0;
  if (blocks <= MOST_BLOCKS)
    return;
  LLVMValueRef sink = NULL;
  EACH_INSTRUCTION (i, LLVMGetEntryBasicBlock(function)) {
    LLVMTypeRef type = LLVMIsAAllocaInst(i) ? LLVMGetAllocatedType(i) : NULL;
    if (!type || LLVMGetTypeKind(type) != LLVMArrayTypeKind ||
        is_stored_in_one_block(i, &(LLVMBasicBlockRef){NULL}, 0))
      continue;
    uint64_t cost = LLVMGetArrayLength2(type) * blocks;
    uint64_t bytes = LLVMABISizeOfType(unit->layout, type);
    if (visits + cost <= MOST_VISITS || in_memory + bytes > MOST_BYTES_IN_MEMORY) {
      visits += cost;
    } else {
      in_memory += bytes;
      keep_in_memory(unit, i, &sink);
    }
  }
}

// ---- Size

// How many instructions of one kind use each value.
typedef struct Tally {
  Map counts;
  int greatest;
} Tally;

static void tally_operands(Arena *arena, Tally *tally, LLVMValueRef instruction) {
  for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
    LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
    if (LLVMIsConstant(operand))
      continue;
    int *count = (int *)cute_map_get(&tally->counts, KEY(operand));
    if (!count) {
      count = CUTE_NEW(arena, int, 1);
      cute_map_set(arena, &tally->counts, KEY(operand), count);
    }
    if (++*count > tally->greatest)
      tally->greatest = *count;
  }
}

static bool is_very_large(Arena *arena, LLVMValueRef function, int longest_block) {
  if (LLVMCountBasicBlocks(function) > MOST_BLOCKS)
    return true;
  int instructions = 0, loops = 0, checks = 0;
  Map earlier_blocks = {0};
  Tally products = {0}, comparisons = {0};
  EACH_BASIC_BLOCK (block, function) {
    int length = 0;
    EACH_INSTRUCTION (i, block) {
      if (++instructions > MOST_INSTRUCTIONS || ++length > longest_block)
        return true;
      LLVMOpcode opcode = LLVMGetInstructionOpcode(i);
      if (opcode == LLVMMul || opcode == LLVMICmp)
        tally_operands(arena, opcode == LLVMMul ? &products : &comparisons, i);
    }
    cute_map_set(arena, &earlier_blocks, KEY(block), block);
    LLVMValueRef last = LLVMGetBasicBlockTerminator(block);
    checks += LLVMIsAUnreachableInst(last) != NULL;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(last); i++)
      loops += cute_map_get(&earlier_blocks, KEY(LLVMGetSuccessor(last, i))) != NULL;
  }
  return loops > MOST_LOOPS || products.greatest > MOST_MULTIPLES || checks > MOST_CHECKS ||
         (checks > MOST_LIKE_CHECKS && comparisons.greatest > MOST_LIKE_CHECKS);
}

static bool has_very_large_function(Unit *unit, const Pipelines *pipelines) {
  EACH_FUNCTION (f, unit->module)
    if (!pipelines->spares_no_effort && is_very_large(unit->g->arena, f, pipelines->longest_block))
      return true;
  return false;
}

// ---- Machine code

static void stop_optimizing_machine_code(Unit *unit) {
  LLVMTargetMachineRef old = unit->machine;
  char *triple = LLVMGetTargetMachineTriple(old), *cpu = LLVMGetTargetMachineCPU(old);
  char *features = LLVMGetTargetMachineFeatureString(old);
  unit->machine = LLVMCreateTargetMachine(LLVMGetTargetMachineTarget(old), triple, cpu, features,
                                          LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMDisposeMessage(triple);
  LLVMDisposeMessage(cpu);
  LLVMDisposeMessage(features);
  LLVMDisposeTargetMachine(old);
}

// Moves what precedes `cut` into a block of its own, which takes over the predecessors.
static void cut_block(Unit *unit, LLVMValueRef cut) {
  LLVMBasicBlockRef tail = LLVMGetInstructionParent(cut);
  LLVMBasicBlockRef head = LLVMInsertBasicBlockInContext(unit->context, tail, "");
  for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(tail)));) {
    LLVMValueRef branch = LLVMGetUser(use);
    for (int i = 0; i < LLVMGetNumOperands(branch); i++)
      if (LLVMGetOperand(branch, (unsigned)i) == LLVMBasicBlockAsValue(tail))
        LLVMSetOperand(branch, (unsigned)i, LLVMBasicBlockAsValue(head));
  }
  LLVMBuilderRef b = LLVMCreateBuilderInContext(unit->context);
  LLVMPositionBuilderAtEnd(b, head);
  for (LLVMValueRef i; (i = LLVMGetFirstInstruction(tail)) != cut;) {
    LLVMInstructionRemoveFromParent(i);
    LLVMInsertIntoBuilder(b, i);
  }
  LLVMBuildBr(b, tail);
  LLVMDisposeBuilder(b);
}

// The vectorizer of loads and stores is cubic in those of one block, and the scheduler quadratic in
// all its instructions. A code generator that optimises joins the parts again between the two.
static void cut_long_blocks(Unit *unit, LLVMValueRef function, bool counts_all) {
  enum { PART = 256 };
  EACH_BASIC_BLOCK (block, function) {
    int count = 0;
    EACH_INSTRUCTION (i, block) {
      bool counts = counts_all ? !LLVMIsAPHINode(i) && !LLVMIsAAllocaInst(i) : is_access(i);
      if (counts && ++count % PART == 0)
        cut_block(unit, i);
    }
  }
}

// The plain register allocator gives a slot of its own to each value that outlives its block.
static uint64_t plain_frame_bytes(Unit *unit, LLVMValueRef function) {
  uint64_t bytes = 0;
  EACH_BASIC_BLOCK (block, function)
    EACH_INSTRUCTION (i, block) {
      LLVMUseRef use = LLVMGetFirstUse(i);
      while (use && LLVMGetInstructionParent(LLVMGetUser(use)) == block)
        use = LLVMGetNextUse(use);
      if (use)
        bytes += LLVMABISizeOfType(unit->layout,
                                   LLVMIsAAllocaInst(i) ? LLVMGetAllocatedType(i) : LLVMTypeOf(i));
    }
  return bytes;
}

// ---- The whole

// Returns whether the module is still sound.
static bool run(Unit *unit, const char *passes) {
  if (passes)
    cute_unit_optimize(unit, passes);
  return !unit->g->error;
}

// Even EarlyCSE climbs all dominators, for each freeze and each condition that is used again. This
// looks at code that is not yet clean, and so allows more blocks.
static bool is_too_deep_to_clean(Unit *unit) {
  EACH_FUNCTION (f, unit->module)
    if (LLVMCountBasicBlocks(f) > 3 * MOST_BLOCKS / 2)
      return true;
  return false;
}

// Returns whether the code is very large.
static bool run_affordable_passes(Unit *unit, const Pipelines *pipelines) {
  if (!pipelines->spares_no_effort) {
    EACH_FUNCTION (f, unit->module)
      bound_promotion(unit, f);
    if (is_too_deep_to_clean(unit))
      return run(unit, "globaldce,function(sroa,simplifycfg,adce)");
  }
  if (!run(unit, pipelines->cleaning))
    return false;
  bool very_large = has_very_large_function(unit, pipelines);
  if (!run(unit, very_large ? NULL : pipelines->thorough) || !run(unit, pipelines->unrolling))
    return false;
  // Unrolling may have made it so.
  return (very_large || has_very_large_function(unit, pipelines)) && run(unit, pipelines->brief);
}

void cute_unit_optimize_within_bounds(Unit *unit, const Pipelines *pipelines) {
  bool is_plain = run(unit, pipelines->inlining) && run_affordable_passes(unit, pipelines);
  if (unit->g->error)
    return;
  bool fits = true;
  EACH_FUNCTION (f, unit->module) {
    cut_long_blocks(unit, f, is_plain);
    if (is_plain && pipelines->stack_bytes)
      fits &= plain_frame_bytes(unit, f) <= pipelines->stack_bytes;
  }
  if (is_plain && fits)
    stop_optimizing_machine_code(unit);
}
