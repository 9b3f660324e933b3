// The language server's hover shows the type that a value has in the open document. So inferred
// types are put in the place of !cute.any there, although that IR no longer verifies.
#ifndef CUTE_LSP_HOVER_H
#define CUTE_LSP_HOVER_H

#include "layout/arena.h"

#include <mlir-c/IR.h>

// Gives the values inside `op` the types that they have in `surveyed`, which is a copy of it.
void cute_editor_show_types(Arena *arena, MlirOperation op, MlirOperation surveyed);
// Undoes that, for `op` and whatever it holds, also in a copy.
void cute_editor_hide_types(MlirOperation op);

#endif
