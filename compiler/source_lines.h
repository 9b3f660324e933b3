// The text behind a location.
#ifndef CUTE_COMPILER_SOURCE_LINES_H
#define CUTE_COMPILER_SOURCE_LINES_H

#include "compiler/request.h"

#include <mlir-c/IR.h>

// What messages call the request's source.
const char *cute_source_name(const CompileRequest *request);

// A line of the request's source or of another file, counted from 1, without its end. NULL if it
// cannot be read, or is no short line of text.
const char *cute_source_line(Arena *arena, const CompileRequest *request, const char *path,
                             long number);

// MLIR's parser forgets the names of values. This gives each argument of a func.func its name from
// the source, as a named location, so that a caller can refer to it.
void cute_source_name_arguments(Arena *arena, const CompileRequest *request, MlirOperation module);

#endif
