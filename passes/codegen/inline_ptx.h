// Questions about the inline PTX in kernels.
#ifndef CUTE_PASSES_CODEGEN_INLINE_PTX_H
#define CUTE_PASSES_CODEGEN_INLINE_PTX_H

#include "passes/walk.h"

#include <llvm-c/Types.h>

// Whether an optimised kernel waits for those ahead of it in the stream: see cute.grid_wait.
bool cute_kernel_waits_for_grids(LLVMValueRef kernel);
bool cute_module_has_wgmma(LLVMModuleRef module);

// The registers that setmaxnreg gives the kernel's roles, as "24 and 240". NULL if it has none.
const char *cute_kernel_role_registers(Arena *arena, MlirOperation kernel);

// Opens each piece of inline PTX in the module with a comment that numbers it. Gives their ops.
Ops cute_inline_ptx_number(Arena *arena, MlirOperation module);
// In the PTX of such a module, the number of the piece to blame for an error in a line, or -1.
int cute_inline_ptx_blame(const char *ptx, int line);

#endif
