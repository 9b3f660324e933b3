// The version of stored IR: of the dialect's bytecode, and of what the stages write.
//
// Raise it when this release would misread what the last one stored, or the reverse, and migrate
// the older form where it is read. What states no version is version 1.
#ifndef CUTE_DIALECT_VERSION_H
#define CUTE_DIALECT_VERSION_H

#include <mlir-c/IR.h>

// Gives the module the attribute cute.version. It is a plain integer, so that upstream's tools
// still read IR that has left the dialect.
void cute_module_stamp_version(MlirOperation module);
// Whether this release reads the version that the module states. False after a diagnostic.
bool cute_module_check_version(MlirOperation module);

#endif
