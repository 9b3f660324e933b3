// An object file that holds bytes, and no code but a function that passes them on.
#ifndef CUTE_PASSES_CODEGEN_DATA_OBJECT_H
#define CUTE_PASSES_CODEGEN_DATA_OBJECT_H

#include "passes/codegen/unit.h"

typedef struct DataObject {
  const char *symbol; // of the data, which is writable and aligned to 16
  Bytes data;
  // NULL, or a function of TVM-FFI's convention that calls `callee` with the data as its handle.
  const char *function, *callee;
} DataObject;

// A position-independent object file for this machine. The caller closes the unit.
Bytes cute_codegen_data_object(Algebra *g, Unit *unit, const DataObject *object);

#endif
