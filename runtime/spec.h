// Arguments written as text, "[NAME=]VALUE", for the tools and for the passes' args= option.
#ifndef CUTE_RUNTIME_SPEC_H
#define CUTE_RUNTIME_SPEC_H

#include "layout/arena.h"
#include "runtime/npy.h"
#include "runtime/tensor.h"

typedef enum Fill { FILL_ZEROS, FILL_IOTA, FILL_RANDOM, FILL_POISON, FILL_FILE } Fill;

// It points into itself, so it must not be moved.
typedef struct Spec {
  CuteArgument argument;
  // The rest is for a tensor, which is fake.
  CuteTensor tensor;
  Fill fill;
  Npy file;
  int64_t offset_bytes; // of the first element, from a well aligned address
} Spec;

// Reads no more of a .npy file than its header. The caller guards the arena. A failure is in
// cute_error_message().
bool cute_spec_parse(Arena *arena, const char *text, Space space, Spec *spec);

// The type that a compile for a GPU is given for the value, or NULL, as above. `*name` is NULL if
// the text has none.
const char *cute_spec_type(Arena *arena, const char *text, const char **name);

#endif
