// A trap would end a failed kernel at once, but the process could not use its GPU again. So threads
// leave one by one where they can, and the trap is the host's last resort: see runtime/failures.c.
#include "passes/codegen/failures.h"

#include "runtime/abi.h"

#include <string.h>

static const char DECLARATIONS[] = ".visible .global .align 8 .b8 " CUTE_WATCH "[16];\n"
                                   ".visible .entry " CUTE_STOP "() { trap; }\n";

// One thread copies the failure to the host. None exits before that is done, since a block that
// has gone makes those fault that still reach for its shared memory.
static const char POST[] =
    "{ .reg .pred p; .reg .b32 word, bytes; .reg .b64 box, to, text, x, y;\n"
    "ld.volatile.global.u32 word, [cute_failure]; ld.global.u64 box, [" CUTE_WATCH "];\n"
    "setp.eq.u32 p, word, 0; setp.eq.or.u64 p, box, 0, p; @p bra over;\n"
    "atom.global.exch.b32 word, [" CUTE_WATCH "+8], 1; setp.ne.u32 p, word, 0; @p bra wait;\n"
    "recorded: ld.acquire.gpu.global.u32 bytes, [cute_failure+4];\n"
    "setp.eq.u32 p, bytes, 0; @p bra recorded;\n"
    "ld.global.u64 x, [cute_failure+16]; ld.global.u64 y, [cute_failure+24];\n"
    "st.v2.u64 [box+16], {x, y};\n"
    "ld.global.u64 x, [cute_failure+32]; ld.global.u64 y, [cute_failure+40];\n"
    "st.v2.u64 [box+32], {x, y};\n"
    "ld.global.u64 text, [cute_failure+8]; add.u64 to, box, 48; min.u32 bytes, bytes, 4094;\n"
    "copy: ld.u8 word, [text]; st.u8 [to], word; add.u64 text, text, 1; add.u64 to, to, 1;\n"
    "sub.u32 bytes, bytes, 1; setp.ne.u32 p, bytes, 0; @p bra copy;\n"
    "st.release.sys.u32 [box], 1; fence.sc.sys; st.volatile.global.u32 [" CUTE_WATCH "+12], 1;\n"
    "wait: ld.volatile.global.u32 word, [" CUTE_WATCH "+12]; setp.eq.u32 p, word, 0; @p bra wait;\n"
    "over: }";
_Static_assert(sizeof(FailureWatch) == 16 && sizeof(FailureReport) == 48 + 4096, "POST knows them");

// The loop of "mbarrier.wait" in dialect/instructions.def, and one that gives up some milliseconds
// after a failure. A wait that can still end gets the time to, since others may rely on its thread.
static const char LOOP_START[] = "{ .reg .pred done; again: ", LOOP_END[] = "@!done bra again; }";
#define BOUNDED_LOOP                                                                               \
  "{ .reg .pred done; .reg .b32 failed, rounds; mov.u32 rounds, 0; again: %.*s@done bra over;\n"   \
  "ld.volatile.global.u32 failed, [" CUTE_WATCH "+12]; add.u32 rounds, rounds, failed;\n"          \
  "setp.lt.u32 done, rounds, 2048; @done bra again; exit; over: }"

// For inline PTX that has no operands but those of `like`, if any.
static LLVMValueRef assembly_of(Unit *unit, const char *text, LLVMValueRef like) {
  size_t length = 0;
  const char *constraints = like ? LLVMGetInlineAsmConstraintString(like, &length) : "";
  LLVMTypeRef type = like ? LLVMGetInlineAsmFunctionType(like)
                          : LLVMFunctionType(LLVMVoidTypeInContext(unit->context), NULL, 0, false);
  return LLVMGetInlineAsm(type, text, strlen(text), constraints, length, true, false,
                          LLVMInlineAsmDialectATT, false);
}

static void bound_wait(Unit *unit, LLVMValueRef call) {
  LLVMValueRef callee = LLVMGetCalledValue(call);
  size_t length = 0;
  const char *text = LLVMIsAInlineAsm(callee) ? LLVMGetInlineAsmAsmString(callee, &length) : "";
  const char *end = strstr(text, LOOP_END);
  if (!end || end[strlen(LOOP_END)] || strncmp(text, LOOP_START, strlen(LOOP_START)) != 0)
    return;
  text += strlen(LOOP_START);
  const char *bounded = cute_arena_format(unit->g->arena, BOUNDED_LOOP, (int)(end - text), text);
  LLVMSetOperand(call, (unsigned)LLVMGetNumOperands(call) - 1, assembly_of(unit, bounded, callee));
}

// All the exits of a function share one copy of POST.
static void post_before_exits(Unit *unit, LLVMBuilderRef builder, LLVMValueRef function) {
  LLVMValueRef exit = LLVMGetNamedFunction(unit->module, "llvm.nvvm.exit");
  LLVMBasicBlockRef post = NULL;
  EACH_BASIC_BLOCK (b, function) {
    LLVMValueRef last = LLVMGetLastInstruction(b);
    LLVMValueRef call = LLVMIsAUnreachableInst(last) ? LLVMGetPreviousInstruction(last) : NULL;
    if (!LLVMIsACallInst(call) || LLVMGetCalledValue(call) != exit)
      continue;
    LLVMInstructionEraseFromParent(call);
    LLVMInstructionEraseFromParent(last);
    post = post ? post : LLVMAppendBasicBlockInContext(unit->context, function, "");
    LLVMPositionBuilderAtEnd(builder, b);
    LLVMBuildBr(builder, post);
  }
  if (!post)
    return;
  LLVMPositionBuilderAtEnd(builder, post);
  LLVMTypeRef type = LLVMGlobalGetValueType(exit);
  LLVMBuildCall2(builder, type, assembly_of(unit, POST, NULL), NULL, 0, "");
  LLVMBuildCall2(builder, type, exit, NULL, 0, "");
  LLVMBuildUnreachable(builder);
}

void cute_unit_watch_failures(Unit *unit) {
  LLVMValueRef failure = unit->g->error ? NULL : LLVMGetNamedGlobal(unit->module, "cute_failure");
  if (!failure || !LLVMGetFirstUse(failure))
    return;
  LLVMAppendModuleInlineAsm(unit->module, DECLARATIONS, strlen(DECLARATIONS));
  EACH_FUNCTION (f, unit->module)
    EACH_BASIC_BLOCK (b, f)
      EACH_INSTRUCTION (i, b)
        if (LLVMIsACallInst(i))
          bound_wait(unit, i);
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(unit->context);
  EACH_FUNCTION (f, unit->module)
    post_before_exits(unit, builder, f);
  LLVMDisposeBuilder(builder);
}
