// The command line that cute-run and cute-compile share.
#ifndef CUTE_TOOLS_OPTIONS_H
#define CUTE_TOOLS_OPTIONS_H

#include <cute/cute.h>

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef enum OptionKind { OPTION_FLAG, OPTION_ONCE, OPTION_REPEATED } OptionKind;

// A row of a tool's table. Parsing fills in `count` and `values`.
typedef struct Option {
  const char *name; // "--entry", "-I"
  OptionKind kind;
  const char *placeholder, *help;
  int count;
  const char **values;
} Option;

// Every tool's table starts with these.
enum {
  OPTION_ENTRY,
  OPTION_ARG,
  OPTION_DEVICE,
  OPTION_TARGET,
  OPTION_INCLUDE,
  OPTION_CHECK,
  OPTION_LINE_INFO,
  OPTION_NO_CACHE,
  SHARED_OPTION_COUNT,
};

typedef struct Tool {
  const char *name, *summary;
  int option_count;
  Option *options;
  // Returns the exit status.
  int (*run)(const char *file, const Option *options);
} Tool;

// Fills in the shared options, reads the command line, answers --help and --version, and runs.
int cute_tool_main(const Tool *tool, int argc, char **argv);

// The value of an option that is given at most once, or NULL.
const char *cute_option_value(const Option *option);
// Reads --device. For auto the type is 0.
bool cute_option_device(const Option *options, DLDevice *device);
// A compiler with the shared options, but for the target. It prints its diagnostics.
CuteCompiler *cute_tool_compiler(const Option *options, DLDevice device);

// Each prints one message on stderr, and gives false. The last takes it from the library.
__attribute__((format(printf, 1, 2))) bool cute_tool_bad_usage(const char *format, ...);
__attribute__((format(printf, 1, 2))) bool cute_tool_fail(const char *format, ...);
bool cute_tool_report(void);

#endif
