// Drives LLVM for one module, and turns each way in which it can fail into an error.
#include "passes/codegen/unit.h"

#include "passes/codegen/defined.h"

#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/Target/LLVMIR.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

// LLVM ends the process when it meets an instruction that the target lacks. A kernel may hold any
// of upstream's ops, so that is bad input, and the handler leaves for this place instead.
typedef struct Rescue {
  Unit *unit;
  jmp_buf place;
} Rescue;

static _Thread_local Rescue *rescue;

static void complain(Unit *unit, const char *text) {
  if (!unit->complaint[0])
    snprintf(unit->complaint, sizeof unit->complaint, "%.*s", (int)strcspn(text, "\n"), text);
}

static void on_fatal_error(const char *reason) {
  if (!rescue) {
    // Another user of this LLVM failed: do as LLVM would have done without us.
    fprintf(stderr, "LLVM ERROR: %s\n", reason);
    return;
  }
  complain(rescue->unit, reason);
  rescue->unit->abandoned = true;
  longjmp(rescue->place, 1);
}

static void on_diagnostic(LLVMDiagnosticInfoRef info, void *unit) {
  if (LLVMGetDiagInfoSeverity(info) != LLVMDSError)
    return;
  char *text = LLVMGetDiagInfoDescription(info);
  complain(unit, text);
  LLVMDisposeMessage(text);
}

static void initialize(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  LLVMInitializeNativeAsmParser();
  // Nothing but this option gives 32-bit pointers to shared memory.
  const char *const arguments[] = {"cute", "-nvptx-short-ptr"};
  LLVMParseCommandLineOptions(2, arguments, "");
  LLVMInstallFatalErrorHandler(on_fatal_error);
}

void cute_llvm_initialize(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialize);
}

static void take_message(Unit *unit, char *message) {
  complain(unit, message);
  LLVMDisposeMessage(message);
}

static void report_complaint(Unit *unit) {
  if (unit->complaint[0])
    cute_fail(unit->g, "LLVM cannot compile this code for %s: %s", unit->name, unit->complaint);
}

static void run_rescued(Unit *unit, void (*work)(Unit *unit, void *data), void *data) {
  if (unit->g->error)
    return;
  Rescue here = {.unit = unit};
  rescue = &here;
  if (!setjmp(here.place))
    work(unit, data);
  rescue = NULL;
  report_complaint(unit);
}

void cute_unit_open(Unit *unit, Algebra *g, const char *triple, const char *cpu,
                    const char *features, LLVMCodeGenOptLevel level) {
  cute_llvm_initialize();
  unit->g = g;
  unit->name = *cpu ? cpu : triple;
  LLVMTargetRef target = NULL;
  char *message = NULL;
  if (LLVMGetTargetFromTriple(triple, &target, &message)) {
    take_message(unit, message);
    report_complaint(unit);
    return;
  }
  unit->context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(unit->context, on_diagnostic, unit);
  unit->machine = LLVMCreateTargetMachine(target, triple, cpu, features, level, LLVMRelocPIC,
                                          LLVMCodeModelSmall);
  unit->layout = LLVMCreateTargetDataLayout(unit->machine);
}

void cute_unit_close(Unit *unit) {
  LLVMDisposeMemoryBuffer(unit->emitted);
  if (unit->context && !unit->abandoned) {
    LLVMDisposeTargetData(unit->layout);
    LLVMDisposeTargetMachine(unit->machine);
    LLVMContextDispose(unit->context); // and its modules with it
  }
  *unit = (Unit){0};
}

static void set_text(MlirOperation op, const char *name, char *message) {
  MlirAttribute text =
      mlirStringAttrGet(mlirOperationGetContext(op), mlirStringRefCreateFromCString(message));
  mlirOperationSetDiscardableAttributeByName(op, mlirStringRefCreateFromCString(name), text);
  LLVMDisposeMessage(message);
}

LLVMModuleRef cute_unit_translate(Unit *unit, MlirOperation module) {
  if (unit->g->error)
    return NULL;
  // An access that states no alignment takes it from the layout, so the translation must know it.
  set_text(module, "llvm.data_layout", LLVMCopyStringRepOfTargetData(unit->layout));
  set_text(module, "llvm.target_triple", LLVMGetTargetMachineTriple(unit->machine));
  LLVMModuleRef translated = mlirTranslateModuleToLLVMIR(module, unit->context);
  if (!translated)
    cute_fail(unit->g, "the code has no translation to LLVM IR");
  else
    cute_define_behaviour(unit, translated);
  return translated;
}

void cute_unit_link(Unit *unit, LLVMModuleRef other) {
  if (unit->g->error)
    return;
  if (LLVMLinkModules2(unit->module, other))
    complain(unit, "two modules do not link");
  report_complaint(unit);
}

static void optimize(Unit *unit, void *passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetSLPVectorization(options, true);
  LLVMErrorRef error = LLVMRunPasses(unit->module, *(const char **)passes, unit->machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (error) {
    char *message = LLVMGetErrorMessage(error);
    complain(unit, message);
    LLVMDisposeErrorMessage(message);
  }
}

void cute_unit_optimize(Unit *unit, const char *passes) {
  run_rescued(unit, optimize, (void *)&passes);
}

static void emit(Unit *unit, void *type) {
  char *message = NULL;
  LLVMDisposeMemoryBuffer(unit->emitted);
  unit->emitted = NULL;
  if (LLVMTargetMachineEmitToMemoryBuffer(unit->machine, unit->module, *(LLVMCodeGenFileType *)type,
                                          &message, &unit->emitted))
    take_message(unit, message);
}

Bytes cute_unit_emit(Unit *unit, LLVMCodeGenFileType type) {
  run_rescued(unit, emit, &type);
  if (!unit->emitted)
    return (Bytes){0};
  size_t size = LLVMGetBufferSize(unit->emitted);
  return (Bytes){cute_arena_string(unit->g->arena, LLVMGetBufferStart(unit->emitted), size), size};
}

unsigned cute_llvm_attribute_kind(const char *name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

LLVMAttributeRef cute_unit_attribute(Unit *unit, const char *name) {
  return LLVMCreateEnumAttribute(unit->context, cute_llvm_attribute_kind(name), 0);
}

void cute_unit_answer_is_simulated(Unit *unit, LLVMModuleRef module, bool simulated) {
  LLVMValueRef question = LLVMGetNamedFunction(module, "cute_is_simulated");
  if (!question || !LLVMIsDeclaration(question))
    return;
  LLVMTypeRef truth = LLVMInt1TypeInContext(unit->context);
  if (LLVMGetReturnType(LLVMGlobalGetValueType(question)) != truth) {
    cute_fail(unit->g, "cute_is_simulated must be declared as () -> i1");
    return;
  }
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(unit->context);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(unit->context, question, ""));
  LLVMBuildRet(builder, LLVMConstInt(truth, simulated, false));
  LLVMDisposeBuilder(builder);
}

void cute_unit_internalize(Unit *unit, LLVMModuleRef module, bool flatten) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMIsDeclaration(f))
      continue;
    LLVMSetLinkage(f, LLVMInternalLinkage);
    LLVMAddAttributeAtIndex(f, LLVMAttributeFunctionIndex, cute_unit_attribute(unit, "nounwind"));
    if (!flatten)
      continue;
    LLVMRemoveEnumAttributeAtIndex(f, LLVMAttributeFunctionIndex,
                                   cute_llvm_attribute_kind("noinline"));
    LLVMAddAttributeAtIndex(f, LLVMAttributeFunctionIndex,
                            cute_unit_attribute(unit, "alwaysinline"));
  }
  for (LLVMValueRef v = LLVMGetFirstGlobal(module); v; v = LLVMGetNextGlobal(v))
    if (!LLVMIsDeclaration(v) && LLVMGetLinkage(v) == LLVMExternalLinkage)
      LLVMSetLinkage(v, LLVMInternalLinkage);
}

LLVMTypeRef cute_parameter_pointee(LLVMValueRef function, unsigned index) {
  LLVMAttributeRef by_value =
      LLVMGetEnumAttributeAtIndex(function, index + 1, cute_llvm_attribute_kind("byval"));
  return by_value ? LLVMGetTypeAttributeValue(by_value) : NULL;
}

void cute_unit_describe_kernel(Unit *unit, LLVMValueRef function, ArtifactKernel *kernel) {
  unsigned count = LLVMCountParams(function);
  KernelParameter *parameters = CUTE_NEW(unit->g->arena, KernelParameter, count);
  uint32_t end = 0;
  for (unsigned i = 0; i < count; i++) {
    LLVMTypeRef pointee = cute_parameter_pointee(function, i);
    LLVMTypeRef type = pointee ? pointee : LLVMTypeOf(LLVMGetParam(function, i));
    LLVMAttributeRef stated =
        LLVMGetEnumAttributeAtIndex(function, i + 1, cute_llvm_attribute_kind("align"));
    uint32_t alignment = pointee && stated ? (uint32_t)LLVMGetEnumAttributeValue(stated)
                                           : LLVMABIAlignmentOfType(unit->layout, type);
    parameters[i].offset = (end + alignment - 1) / alignment * alignment;
    parameters[i].size = (uint32_t)LLVMABISizeOfType(unit->layout, type);
    end = parameters[i].offset + parameters[i].size;
  }
  kernel->parameter_count = (int)count;
  kernel->parameters = parameters;
}
