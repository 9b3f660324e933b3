// Gives code one meaning, whichever passes and processor it then meets.
#ifndef CUTE_PASSES_CODEGEN_DEFINED_H
#define CUTE_PASSES_CODEGEN_DEFINED_H

#include "passes/codegen/unit.h"

// Rewrites what LLVM would take for undefined behaviour, before any of its passes has run.
void cute_define_behaviour(Unit *unit, LLVMModuleRef module);

#endif
