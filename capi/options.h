// What is behind a CuteCompiler: options, and nothing that one compile leaves for the next.
#ifndef CUTE_CAPI_OPTIONS_H
#define CUTE_CAPI_OPTIONS_H

#include <cute/compiler.h>

enum { FLAG_COUNT = CUTE_FLAG_CACHE + 1 };

struct CuteCompiler {
  bool has_device;
  DLDevice device;
  char *target, *cache_directory;
  int directory_count;
  char **directories;
  bool flags[FLAG_COUNT];
  CuteProduct product;
  CuteDiagnosticHandler *on_diagnostic;
  CuteStageHandler *on_stage;
  void *diagnostic_data, *stage_data;
};

#endif
