// The steps of a compile that the builder takes before it has a source.
#ifndef CUTE_CAPI_COMPILE_H
#define CUTE_CAPI_COMPILE_H

#include "runtime/artifact.h"
#include "runtime/describe.h"

#include <cute/compiler.h>

// NULL on failure. The caller guards the arena.
const Description *cute_describe_arguments(Arena *arena, const CuteArgument *arguments, int count);
// As cute_compiler_set_device says.
DLDevice cute_choose_device(const CuteCompiler *compiler, const Description *arguments, int count);
// cute_compile, for arguments that are described. Of `names` it reads only the names.
CuteProgram *cute_compile_described(const CuteCompiler *compiler, Bytes source,
                                    const CuteArgument *names, const Description *arguments,
                                    int count);

#endif
