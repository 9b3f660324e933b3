// Keeps the folders of the machine that compiles out of code that is made for other machines.
#ifndef CUTE_COMPILER_SHORT_PATHS_H
#define CUTE_COMPILER_SHORT_PATHS_H

#include <mlir-c/IR.h>

// In the location of each op, an absolute path becomes the file's name alone. False after a
// diagnostic.
bool cute_shorten_paths(MlirOperation module);

#endif
