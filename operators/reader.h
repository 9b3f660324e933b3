// Reads a problem of any family from a flat list of arguments. A failure sticks.
#ifndef CUTE_OPERATORS_READER_H
#define CUTE_OPERATORS_READER_H

#include <cute/argument.h>

typedef struct ArgumentReader {
  const CuteArgument *next, *end;
  bool failed;
} ArgumentReader;

// Each gives NULL, or `otherwise`, for none, past the end, and after a failure.
const CuteArgument *cute_take(ArgumentReader *r, const char *name, CuteArgumentKind kind,
                              const char *what);
const DLTensor *cute_take_tensor(ArgumentReader *r, const char *name, bool is_written);
double cute_take_number(ArgumentReader *r, const char *name, double otherwise);
const char *cute_take_text(ArgumentReader *r, const char *name);
bool cute_take_truth(ArgumentReader *r, const char *name);
// False after any failure, or if arguments are left.
bool cute_reader_finish(const ArgumentReader *r);
// Takes the last argument, a compact tensor on the device of `output`. False after any failure.
bool cute_take_workspace(ArgumentReader *r, const DLTensor *output, const char *output_name,
                         void **workspace, size_t *size);

#endif
