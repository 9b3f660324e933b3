// Links an artifact's host object into this process, with LLVM's ORC.
#include "compiler/request.h"
#include "layout/floats.h"
#include "layout/nearest.h"
#include "passes/codegen/unit.h"
#include "runtime/halves.h"
#include "sim/sim.h"

#include <llvm-c/LLJIT.h>
#include <stdio.h>
#include <stdlib.h>

struct LinkedCode {
  LLVMOrcLLJITRef jit;
  char problem[512]; // the first: later ones only say that it happened
};

#define HOST_SYMBOL(name) {#name, (void (*)(void))(name)}

static const SimSymbol HOST_SYMBOLS[] = {
    HOST_SYMBOL(cute_host_launch),
    HOST_SYMBOL(cute_host_fail),
    HOST_SYMBOL(cute_host_access),
    HOST_SYMBOL(cute_host_print),
    HOST_SYMBOL(cute_host_sm_count),
    HOST_SYMBOL(cute_host_occupancy),
    HOST_SYMBOL(cute_host_overlaps),
    HOST_SYMBOL(cute_host_repeating_mode),
    HOST_SYMBOL(cute_host_encode_tensor_map),
    {NULL, NULL},
};

#define NEAREST(name) HOST_SYMBOL(cute_nearest_##name), HOST_SYMBOL(cute_nearest_##name##f),
#define HELPER(Result, name, Argument) {"__" #name, (void (*)(void))cute_helper_##name},

// clang-format off
static const SimSymbol FLOAT_SYMBOLS[] = {
    CUTE_NEAREST_FUNCTIONS(NEAREST, NEAREST)
    CUTE_HALF_HELPERS(HELPER)
    HOST_SYMBOL(cute_float_fma_to_odd),
    {NULL, NULL},
};
// clang-format on

static void on_error(void *data, LLVMErrorRef error) {
  LinkedCode *linked = data;
  char *message = LLVMGetErrorMessage(error);
  if (!linked->problem[0])
    snprintf(linked->problem, sizeof linked->problem, "%s", message);
  LLVMDisposeErrorMessage(message);
}

static bool succeeded(LinkedCode *linked, LLVMErrorRef error) {
  if (error)
    on_error(linked, error);
  return !error;
}

static bool define_symbols(LinkedCode *linked, const SimSymbol *symbols) {
  size_t count = 0;
  while (symbols[count].name)
    count++;
  LLVMOrcCSymbolMapPair *pairs = calloc(count + 1, sizeof *pairs);
  if (!pairs)
    return false;
  for (size_t i = 0; i < count; i++) {
    pairs[i].Name = LLVMOrcLLJITMangleAndIntern(linked->jit, symbols[i].name);
    pairs[i].Sym.Address = (uintptr_t)symbols[i].address;
    pairs[i].Sym.Flags.GenericFlags =
        LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable;
  }
  LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(pairs, count);
  free(pairs);
  if (succeeded(linked, LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(linked->jit), unit)))
    return true;
  LLVMOrcDisposeMaterializationUnit(unit);
  return false;
}

// ORC searches the process by itself, but that misses a library that only a plug-in has loaded.
static bool search_library(LinkedCode *linked, const char *name) {
  LLVMOrcDefinitionGeneratorRef generator = NULL;
  if (!succeeded(linked, LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&generator, name, 0,
                                                                           NULL, NULL)))
    return false;
  LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(linked->jit), generator);
  return true;
}

static bool add_object(LinkedCode *linked, Bytes object) {
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data, object.size, "host code");
  LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(linked->jit);
  return succeeded(linked, LLVMOrcLLJITAddObjectFile(linked->jit, library, buffer));
}

static bool link_object(LinkedCode *linked, Bytes object, LLVMOrcExecutorAddress *address) {
  if (!succeeded(linked, LLVMOrcCreateLLJIT(&linked->jit, NULL)))
    return false;
  LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(linked->jit), on_error,
                                          linked);
  return define_symbols(linked, HOST_SYMBOLS) && define_symbols(linked, FLOAT_SYMBOLS) &&
         define_symbols(linked, cute_sim_symbols) && search_library(linked, "libm.so.6") &&
         add_object(linked, object) &&
         succeeded(linked, LLVMOrcLLJITLookup(linked->jit, address, "cute_code"));
}

LinkedCode *cute_code_link(const Artifact *artifact, const Code **code, char *error, size_t size) {
  cute_llvm_initialize();
  LinkedCode *linked = calloc(1, sizeof *linked);
  LLVMOrcExecutorAddress address = 0;
  if (linked && link_object(linked, artifact->host_object, &address)) {
    *code = (const Code *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    return linked;
  }
  snprintf(error, size, "cannot link the host code of '%s': %s", artifact->entry,
           linked && linked->problem[0] ? linked->problem : "out of memory");
  cute_code_unlink(linked);
  return NULL;
}

void cute_code_unlink(LinkedCode *linked) {
  if (linked && linked->jit)
    LLVMConsumeError(LLVMOrcDisposeLLJIT(linked->jit));
  free(linked);
}
