// One LLVM module on its way to machine code: what the GPU's and the CPU's code generators share.
//
// Failure sticks in `g`: after the first error these functions do nothing.
#ifndef CUTE_PASSES_CODEGEN_UNIT_H
#define CUTE_PASSES_CODEGEN_UNIT_H

#include "layout/int.h"
#include "runtime/artifact.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <mlir-c/IR.h>

#define EACH_FUNCTION(f, module)                                                                   \
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; (f) = LLVMGetNextFunction(f))
#define EACH_BASIC_BLOCK(b, function)                                                              \
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; (b) = LLVMGetNextBasicBlock(b))
#define EACH_INSTRUCTION(i, block)                                                                 \
  for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; (i) = LLVMGetNextInstruction(i))

typedef struct Unit {
  Algebra *g;
  const char *name; // of the processor
  LLVMContextRef context;
  LLVMTargetMachineRef machine;
  LLVMTargetDataRef layout;
  LLVMModuleRef module;
  LLVMMemoryBufferRef emitted; // kept here, since copying it can exhaust the arena
  bool abandoned;              // LLVM gave up halfway, so its objects may not even be freed
  char complaint[512];
} Unit;

// Readies LLVM's targets. Any thread may call it, any number of times.
void cute_llvm_initialize(void);

// Starts a zeroed unit, which must stay where it is until it is closed.
void cute_unit_open(Unit *unit, Algebra *g, const char *triple, const char *cpu,
                    const char *features, LLVMCodeGenOptLevel level);
void cute_unit_close(Unit *unit);

// Translates a builtin.module or a gpu.module in the LLVM dialect. NULL on failure.
LLVMModuleRef cute_unit_translate(Unit *unit, MlirOperation module);
// Moves `other` into the unit's module.
void cute_unit_link(Unit *unit, LLVMModuleRef other);
// Runs a pipeline, written as for `opt -passes=`.
void cute_unit_optimize(Unit *unit, const char *passes);
// The assembly or the object file, in the arena and followed by a NUL.
Bytes cute_unit_emit(Unit *unit, LLVMCodeGenFileType type);

// Gives cute_is_simulated its body, if the module asks the question.
void cute_unit_answer_is_simulated(Unit *unit, LLVMModuleRef module, bool simulated);
// Makes every definition internal. With `flatten`, every call is then inlined.
void cute_unit_internalize(Unit *unit, LLVMModuleRef module, bool flatten);
// The type that a kernel's parameter points to if it is passed by value; else NULL.
LLVMTypeRef cute_parameter_pointee(LLVMValueRef function, unsigned index);
// Fills in where the kernel's parameters lie.
void cute_unit_describe_kernel(Unit *unit, LLVMValueRef function, ArtifactKernel *kernel);

// An attribute without a value, such as "convergent".
LLVMAttributeRef cute_unit_attribute(Unit *unit, const char *name);
unsigned cute_llvm_attribute_kind(const char *name);

#endif
