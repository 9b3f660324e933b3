// What a source file declares, found without compiling it.
#ifndef CUTE_COMPILER_DECLARATION_H
#define CUTE_COMPILER_DECLARATION_H

#include <stdbool.h>

// Sets found[i] to whether the file's cute.func `function` has a parameter names[i]. Text that
// cannot be parsed has none, and is left for a compile to explain. Records a failure, and returns
// false, only if the file cannot be read.
bool cute_declaration_find_parameters(const char *path, const char *function, int count,
                                      const char *const *names, bool *found);

#endif
