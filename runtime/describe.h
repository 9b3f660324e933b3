// What a compile is told about an argument: its type, and where it uses symbols.
#ifndef CUTE_RUNTIME_DESCRIBE_H
#define CUTE_RUNTIME_DESCRIBE_H

#include "layout/value.h"

#include <cute/argument.h>

enum { MAX_ARGUMENT_DEPTH = 32 }; // of tuples and structs

typedef struct SymbolLeaf {
  const char *path; // follows the parameter's name: "", ".shape[0]", ".source.stride[1]"
  int64_t symbol;
} SymbolLeaf;

typedef struct Description {
  const Value *type;
  const char *text; // of the type
  int symbol_count;
  SymbolLeaf *symbols;
  bool uses_space[SPACE_COUNT];
  int gpu; // of a real CUDA tensor in it, or CUTE_DEVICE_AUTO
} Description;

// The caller guards the arena.
bool cute_argument_describe(Arena *arena, const CuteArgument *argument, Description *description);

// The names of leaves, as in a SymbolUse. `part` is "shape" or "stride", or NULL in a tuple.
const char *cute_leaf_path(Arena *arena, const char *path, const char *part, int index);

#endif
