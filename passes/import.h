// Imports for a client that has no source of its own, and asks for one function at a time.
#ifndef CUTE_PASSES_IMPORT_H
#define CUTE_PASSES_IMPORT_H

#include "dialect/builder.h"
#include "passes/passes.h"

typedef struct Importer Importer;

// It lives in the builder's arena, and keeps the pointers.
Importer *cute_importer_create(Builder *b, MlirOperation module, const ImportOptions *options);
// Appends what the file defines to the module, as cute-import does, unless it has before. Returns
// the symbol there of the file's function `name`; NULL on failure.
const char *cute_importer_find(Importer *im, const char *path, const char *name);

#endif
