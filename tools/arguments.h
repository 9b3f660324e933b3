// The --arg options as the arguments of an entry.
#ifndef CUTE_TOOLS_ARGUMENTS_H
#define CUTE_TOOLS_ARGUMENTS_H

#include "tools/options.h"

// One --arg.
typedef struct ArgumentItem {
  char *path;  // "a", "job.source"; NULL if it has no name
  char *parts; // the same, with a NUL for each dot
  CuteInput *input;
  bool is_alias;      // the input belongs to another item
  int argument;       // the entry's argument that it is, or is a field of
  CuteArgument *slot; // where its value lies
} ArgumentItem;

typedef struct Arguments {
  int item_count;
  ArgumentItem *items;
  int count;
  CuteArgument *list; // the entry's arguments, and after them room for the fields of structs
} Arguments;

// Prints its failure. The caller destroys the result in any case.
bool cute_arguments_parse(Arguments *arguments, const Option *option, CuteSpace space);
void cute_arguments_destroy(Arguments *arguments);

// Copies each input's value into the list again, once it has been allocated.
void cute_arguments_refresh(const Arguments *arguments);

// Fails, and prints why, if `output` is the source, one of its imports or an argument's file.
// PTX has no program. The
// file of `saved`, the tensor that is to be written, does not count: that is an update in place.
bool cute_tool_check_output(const char *output, const char *source, const CuteProgram *program,
                            const Arguments *arguments, const CuteInput *saved);

#endif
