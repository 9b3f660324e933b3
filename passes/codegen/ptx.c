// Compiles kernels to PTX.
#include "passes/codegen/codegen.h"
#include "passes/codegen/effort.h"
#include "passes/codegen/failures.h"
#include "passes/codegen/inline_ptx.h"
#include "passes/codegen/nibbles.h"
#include "passes/codegen/ptx_version.h"
#include "passes/codegen/toolkit.h"
#include "passes/passes.h"
#include "runtime/abi.h"

#include <llvm-c/BitReader.h>
#include <stdlib.h>
#include <string.h>

// Kernels arrive unrolled and vectorised, so most of default<O3> would only cost time. What is
// left is to inline, to put fragments in registers, and to simplify and hoist address arithmetic.
static const Pipelines PIPELINES = {
    .inlining = "nvvm-reflect,always-inline,globaldce",
    .cleaning = "function(nvvm-intr-range,sroa,early-cse<memssa>,simplifycfg)",
    .thorough = "function(instcombine<no-verify-fixpoint>,reassociate,"
                "loop-mssa(loop-rotate,loop-deletion,licm),"
                "loop(indvars,loop-deletion,loop-unroll-full),sroa,gvn,"
                "instcombine<no-verify-fixpoint>,adce,simplifycfg)",
    .brief = "function(infer-address-spaces,separate-const-offset-from-gep,early-cse,adce)",
    .longest_block = 16384};

// Unrolls the loops that ask for it, and no others.
static const char UNROLLING[] =
    "function(loop-unroll<no-partial;no-runtime;no-peeling;no-upperbound;no-profile-peeling;"
    "full-unroll-max=0>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The first function that is called but that neither the module nor the driver defines.
static const char *find_missing_function(LLVMModuleRef module) {
  static const char *const FROM_DRIVER[] = {"vprintf", "malloc", "free", "__assertfail"};
  EACH_FUNCTION (f, module) {
    size_t length = 0;
    const char *name = LLVMGetValueName2(f, &length);
    bool missing = LLVMIsDeclaration(f) && LLVMGetFirstUse(f) && !LLVMGetIntrinsicID(f);
    for (size_t i = 0; i < sizeof FROM_DRIVER / sizeof *FROM_DRIVER; i++)
      missing = missing && strcmp(name, FROM_DRIVER[i]) != 0;
    if (missing)
      return name;
  }
  return NULL;
}

static void link_libdevice(Unit *unit, const char *needed) {
  const char *path = cute_toolkit_find_libdevice(unit->g->arena);
  if (!path) {
    cute_fail(unit->g,
              "a kernel needs %s from CUDA's libdevice, which was not found; install the CUDA "
              "toolkit or the nvidia-nvvm wheel, and set CUDA_HOME to its folder or "
              "CUTE_LIBDEVICE to its libdevice.10.bc",
              needed);
    return;
  }
  LLVMMemoryBufferRef bitcode = NULL;
  LLVMModuleRef library = NULL;
  char *message = NULL;
  if (LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &message)) {
    cute_fail(unit->g, "cannot read libdevice at '%s': %s", path, message);
    LLVMDisposeMessage(message);
    return;
  }
  if (LLVMGetBitcodeModuleInContext2(unit->context, bitcode, &library)) {
    LLVMDisposeMemoryBuffer(bitcode);
    cute_fail(unit->g, "'%s' is not libdevice: %s", path, unit->complaint);
    return;
  }
  LLVMSetTarget(library, LLVMGetTarget(unit->module));
  LLVMSetModuleDataLayout(library, unit->layout);
  // With this linkage only the functions that are called get read.
  EACH_FUNCTION (f, library)
    if (!LLVMIsDeclaration(f))
      LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
  cute_unit_link(unit, library);
}

// Tells LLVM what a piece of inline PTX may do, which MLIR leaves open.
static void annotate_assembly(Unit *unit, LLVMValueRef call, LLVMValueRef assembly) {
  size_t length = 0;
  const char *text = LLVMGetInlineAsmAsmString(assembly, &length);
  const char *constraints = LLVMGetInlineAsmConstraintString(assembly, &length);
  bool has_effects = LLVMGetInlineAsmHasSideEffects(assembly);
  LLVMAttributeIndex index = LLVMAttributeFunctionIndex;
  // Threads must reach a barrier or a warp-wide instruction together: it may not be duplicated
  // into branches, or moved into one.
  if (has_effects || strstr(text, ".sync") || strstr(text, "activemask"))
    LLVMAddCallSiteAttribute(call, index, cute_unit_attribute(unit, "convergent"));
  if (!has_effects && !strchr(text, '[') && !strstr(constraints, "{memory}")) {
    LLVMAddCallSiteAttribute(call, index, cute_unit_attribute(unit, "memory")); // memory(none)
    LLVMAddCallSiteAttribute(call, index, cute_unit_attribute(unit, "willreturn"));
  }
  LLVMAddCallSiteAttribute(call, index, cute_unit_attribute(unit, "nounwind"));
}

static void annotate_function(Unit *unit, LLVMValueRef function) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          cute_unit_attribute(unit, "convergent"));
  EACH_BASIC_BLOCK (b, function)
    EACH_INSTRUCTION (i, b)
      if (LLVMIsACallInst(i) && LLVMIsAInlineAsm(LLVMGetCalledValue(i)))
        annotate_assembly(unit, i, LLVMGetCalledValue(i));
}

// Leaves visible only what the runtime asks the driver for.
static void export_kernels(Unit *unit, const KernelList *list) {
  cute_unit_internalize(unit, unit->module, true);
  for (int i = 0; i < list->count; i++)
    LLVMSetLinkage(LLVMGetNamedFunction(unit->module, list->kernels[i].symbol),
                   LLVMExternalLinkage);
  LLVMValueRef failure = LLVMGetNamedGlobal(unit->module, "cute_failure");
  if (failure)
    LLVMSetLinkage(failure, LLVMExternalLinkage);
}

static void add_nowhere(Unit *unit, const KernelList *list) {
  enum { MAP_BYTES = 128, BYTES = 256, GLOBAL_SPACE = 1 };
  bool takes_map = false;
  for (int i = 0; i < list->count; i++)
    for (int k = 0; k < list->kernels[i].parameter_count; k++)
      takes_map |= list->kernels[i].parameters[k].size >= MAP_BYTES;
  if (!takes_map)
    return;
  LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(unit->context), BYTES);
  LLVMValueRef global = LLVMAddGlobalInAddressSpace(unit->module, type, CUTE_NOWHERE, GLOBAL_SPACE);
  LLVMSetInitializer(global, LLVMConstNull(type));
  LLVMSetAlignment(global, BYTES);
}

static void resolve_calls(Unit *unit, const KernelList *list) {
  if (!find_missing_function(unit->module))
    return;
  // The call may lie in a body that is meant for the simulator alone.
  cute_unit_optimize(unit, "always-inline,function(simplifycfg),globaldce");
  const char *missing = unit->g->error ? NULL : find_missing_function(unit->module);
  if (missing && starts_with(missing, "__nv_")) {
    link_libdevice(unit, missing);
    if (unit->g->error)
      return;
    export_kernels(unit, list);
    cute_unit_optimize(unit, "nvvm-reflect");
    missing = unit->g->error ? NULL : find_missing_function(unit->module);
  }
  if (missing)
    cute_fail(unit->g, "a kernel calls '%s', which has no body for the GPU", missing);
}

// ptxas knows no escapes, and would end a file's name at its first quote. So that becomes %22.
static Bytes mend_file_names(Arena *arena, Bytes ptx) {
  static const char directive[] = "\n\t.file\t";
  if (!ptx.data || !strstr(ptx.data, directive))
    return ptx;
  char *mended = CUTE_NEW(arena, char, ptx.size + ptx.size / 2 + 1), *to = mended;
  bool in_directive = false;
  for (const char *at = ptx.data; *at; at++) {
    if (*at == '\n')
      in_directive = starts_with(at, directive);
    if (in_directive && at[0] == '\\' && at[1] == '"') {
      to = stpcpy(to, "%22");
      at++;
      continue;
    }
    if (in_directive && *at == '\\')
      *to++ = *at++;
    *to++ = *at;
  }
  return (Bytes){mended, (size_t)(to - mended)};
}

static void optimize(Unit *unit, const KernelList *list) {
  if (unit->g->error)
    return;
  const char *chosen = getenv("CUTE_LLVM_PASSES");
  Pipelines pipelines =
      chosen && *chosen ? (Pipelines){.thorough = chosen, .spares_no_effort = true} : PIPELINES;
  if (cute_op_attribute(list->module, ATTRIBUTE_UNROLLS).ptr)
    pipelines.unrolling = UNROLLING;
  // The plain code generator would leave copies of accumulators, for which ptxas serialises wgmma.
  pipelines.spares_no_effort |= cute_module_has_wgmma(unit->module);
  cute_unit_optimize_within_bounds(unit, &pipelines);
}

Bytes cute_codegen_ptx(Algebra *g, Unit *unit, const Target *target, const KernelList *list) {
  const char *features = cute_arena_format(g->arena, "+ptx%d", cute_ptx_version_allowed(target));
  cute_unit_open(unit, g, "nvptx64-nvidia-cuda", target->name, features, LLVMCodeGenLevelDefault);
  unit->module = cute_unit_translate(unit, list->module);
  if (g->error)
    return (Bytes){0};
  cute_unit_answer_is_simulated(unit, unit->module, false);
  EACH_FUNCTION (f, unit->module)
    if (!LLVMIsDeclaration(f))
      annotate_function(unit, f);
  for (int i = 0; i < list->count; i++) {
    ArtifactKernel *kernel = &list->kernels[i];
    cute_unit_describe_kernel(unit, LLVMGetNamedFunction(unit->module, kernel->symbol), kernel);
  }
  export_kernels(unit, list);
  cute_unit_check_inlining(unit);
  resolve_calls(unit, list);
  if (!g->error)
    add_nowhere(unit, list);
  optimize(unit, list);
  cute_unit_pack_nibbles(unit);
  cute_unit_watch_failures(unit);
  for (ArtifactKernel *k = list->kernels; !g->error && k < list->kernels + list->count; k++)
    if (!k->start_is_stated)
      k->starts_early = cute_kernel_waits_for_grids(LLVMGetNamedFunction(unit->module, k->symbol));
  Bytes ptx = mend_file_names(g->arena, cute_unit_emit(unit, LLVMAssemblyFile));
  return cute_ptx_state_version(g->arena, ptx, target, list->kernels, list->count);
}
