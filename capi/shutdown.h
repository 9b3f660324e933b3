// Keeps threads out of LLVM while the process exits, which destroys LLVM's globals.
#ifndef CUTE_CAPI_SHUTDOWN_H
#define CUTE_CAPI_SHUTDOWN_H

// These enclose each use of LLVM or MLIR, and do not nest. After cute_compiler_shut_down, the
// first never returns in another thread.
void cute_llvm_enter(void);
void cute_llvm_leave(void);

#endif
