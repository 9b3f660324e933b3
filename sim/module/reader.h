// What the files that parse a module share.
#ifndef CUTE_SIM_MODULE_READER_H
#define CUTE_SIM_MODULE_READER_H

#include "sim/module/module.h"
#include "sim/ptx/parser.h"

typedef struct ModuleReader {
  PtxParser parser; // first, so that its hooks can find the rest
  PtxModule *module;
  PtxFunction *function;                   // the one that is being read
  PtxSourceLine *source;                   // of the last .loc
  const char *text, *counted, *line_start; // lines have been counted up to `counted`
  int line;
} ModuleReader;

// variables.c
// What follows the space of a variable, up to its semicolon.
void cute_read_variables(ModuleReader *r, Window window, bool is_external);
// One parameter or result of the function, with its .param or .reg.
PtxParameter cute_read_parameter(ModuleReader *r);
// The symbol with this name in the current scope, which is added if it is new. It may move when
// the next one is.
PtxSymbol *cute_read_symbol(ModuleReader *r, const char *text, Window window);

// locations.c
// `at` never goes back. After an error this is the position of that.
PtxPosition cute_read_position(ModuleReader *r, const char *at);
// What follows .loc, and .file.
void cute_read_source_line(ModuleReader *r);
void cute_read_source_file(ModuleReader *r);

#endif
