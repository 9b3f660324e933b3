// Finds the errors in generic code that show without arguments, for the language server.
#ifndef CUTE_CAPI_EDITOR_H
#define CUTE_CAPI_EDITOR_H

#include <mlir-c/IR.h>

// Takes each cute.func and cute.kernel of a document as the verifier passes it. At the last one, it
// resolves the imports of a copy, and specializes each public function whose parameters all have a
// type or a default. It reports through diagnostics.
void cute_editor_check(MlirOperation function, int directory_count, const char *const *directories);

#endif
