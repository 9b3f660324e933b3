// Compiles host code, and simulated kernels with it, to an object file for the CPU.
#include "passes/codegen/codegen.h"
#include "passes/codegen/cpu_floats.h"
#include "passes/codegen/effort.h"
#include "passes/lower.h"

#include <string.h>

// Host code runs once a call and is mostly straight, so it gets the least that is worth its time.
static const Pipelines HOST_PIPELINES = {.cleaning =
                                             "globaldce,function(sroa,early-cse,simplifycfg)"};
static const Pipelines SIMULATOR_PIPELINES = {
    .inlining = "always-inline,globaldce",
    .cleaning = "function(sroa,early-cse,simplifycfg)",
    .thorough = "function(instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)",
    .longest_block = 2048,
    .stack_bytes = 512 << 10};

static const char KERNEL_TABLE[] = "cute.kernels";

// Defines `void name(ptr)`, which calls `callee` with the arguments that its own points to: 64-bit
// slots, as for a HostEntry, or if `indirect` their addresses, as for a SimulatedKernel.
static LLVMValueRef wrap(Unit *unit, LLVMValueRef callee, const char *name, bool indirect) {
  unsigned count = LLVMCountParams(callee);
  LLVMValueRef *arguments = CUTE_NEW(unit->g->arena, LLVMValueRef, count);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  LLVMTypeRef slot = LLVMInt64TypeInContext(unit->context);
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit->context), &pointer, 1, false);
  LLVMValueRef wrapper = LLVMAddFunction(LLVMGetGlobalParent(callee), name, type);
  LLVMBuilderRef b = LLVMCreateBuilderInContext(unit->context);
  LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(unit->context, wrapper, ""));
  for (unsigned i = 0; i < count; i++) {
    LLVMValueRef index = LLVMConstInt(slot, i, false);
    LLVMValueRef place = LLVMBuildGEP2(b, slot, LLVMGetParam(wrapper, 0), &index, 1, "");
    if (indirect)
      place = LLVMBuildLoad2(b, pointer, place, "");
    // As on a GPU, all threads share the one copy of a parameter that is passed by value.
    if (cute_parameter_pointee(callee, i)) {
      LLVMRemoveEnumAttributeAtIndex(callee, i + 1, cute_llvm_attribute_kind("byval"));
      arguments[i] = indirect ? place : LLVMBuildLoad2(b, pointer, place, "");
    } else {
      arguments[i] = LLVMBuildLoad2(b, LLVMTypeOf(LLVMGetParam(callee, i)), place, "");
    }
  }
  LLVMBuildCall2(b, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
  LLVMBuildRetVoid(b);
  LLVMDisposeBuilder(b);
  // A frame larger than a page must not step over the guard of a fiber's stack.
  LLVMAddTargetDependentFunctionAttr(wrapper, "probe-stack", "inline-asm");
  return wrapper;
}

static LLVMValueRef add_constant(LLVMModuleRef module, const char *name, LLVMValueRef value) {
  LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(value), name);
  LLVMSetInitializer(global, value);
  LLVMSetGlobalConstant(global, true);
  return global;
}

// A function of the program may have the name of one that code takes from libc or libm.
static void rename_definitions(Unit *unit, LLVMModuleRef module, const char *side) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMIsDeclaration(f))
      continue;
    size_t length = 0;
    const char *name =
        cute_arena_format(unit->g->arena, "%s.%s", side, LLVMGetValueName2(f, &length));
    LLVMSetValueName2(f, name, strlen(name));
  }
}

static void restore_libm_names(LLVMModuleRef module) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    size_t length = 0, prefix = strlen(CUTE_LIBM_PREFIX);
    const char *name = LLVMGetValueName2(f, &length);
    if (strncmp(name, CUTE_LIBM_PREFIX, prefix) == 0)
      LLVMSetValueName2(f, strdupa(name + prefix), length - prefix);
  }
}

// Links the kernels into the unit, and returns their table.
static LLVMValueRef add_kernels(Unit *unit, const KernelList *list) {
  LLVMModuleRef module = cute_unit_translate(unit, list->module);
  if (!module)
    return NULL;
  cute_unit_answer_is_simulated(unit, module, true);
  LLVMValueRef *threads = CUTE_NEW(unit->g->arena, LLVMValueRef, list->count);
  for (int i = 0; i < list->count; i++) {
    ArtifactKernel *kernel = &list->kernels[i];
    LLVMValueRef function = LLVMGetNamedFunction(module, kernel->symbol);
    cute_unit_describe_kernel(unit, function, kernel);
    const char *name = cute_arena_format(unit->g->arena, "%s.thread", kernel->symbol);
    threads[i] = wrap(unit, function, name, true);
  }
  cute_unit_internalize(unit, module, true);
  rename_definitions(unit, module, "kernel");
  restore_libm_names(module);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  add_constant(module, KERNEL_TABLE, LLVMConstArray2(pointer, threads, (uint64_t)list->count));
  cute_unit_link(unit, module);
  if (unit->g->error)
    return NULL;
  LLVMValueRef table = LLVMGetNamedGlobal(unit->module, KERNEL_TABLE);
  LLVMSetLinkage(table, LLVMInternalLinkage);
  cute_unit_check_inlining(unit);
  return table;
}

static const char *keep(Algebra *g, char *message) {
  const char *text = strdupa(message); // so that nothing is held if the arena runs out
  LLVMDisposeMessage(message);
  return cute_arena_string(g->arena, text, strlen(text));
}

Bytes cute_codegen_native(Algebra *g, Unit *unit, const NativeCode *code) {
  bool has_kernels = code->simulated && code->simulated->count > 0;
  // With no optional feature, results and cached code are the same on every CPU.
  cute_unit_open(unit, g, keep(g, LLVMGetDefaultTargetTriple()), "", "",
                 has_kernels ? LLVMCodeGenLevelLess : LLVMCodeGenLevelNone);
  unit->module = cute_unit_translate(unit, code->module);
  if (g->error)
    return (Bytes){0};
  cute_unit_answer_is_simulated(unit, unit->module, code->simulated != NULL);
  LLVMValueRef entry = LLVMGetNamedFunction(unit->module, code->entry);
  LLVMValueRef fields[] = {wrap(unit, entry, "cute.entry", false),
                           LLVMConstNull(LLVMPointerTypeInContext(unit->context, 0))};
  cute_unit_internalize(unit, unit->module, false);
  rename_definitions(unit, unit->module, "host");
  // The linker keeps what is in the unit, so `fields` outlive it.
  if (has_kernels)
    fields[1] = add_kernels(unit, code->simulated);
  if (g->error)
    return (Bytes){0};
  add_constant(unit->module, code->symbol,
               LLVMConstStructInContext(unit->context, fields, 2, false));
  cute_unit_call_nearest_functions(unit);
  cute_unit_optimize_within_bounds(unit, has_kernels ? &SIMULATOR_PIPELINES : &HOST_PIPELINES);
  cute_unit_compute_as_gpu(unit);
  return cute_unit_emit(unit, LLVMObjectFile);
}
