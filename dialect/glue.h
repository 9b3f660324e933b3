// What MLIR's C API lacks for a compiler and its tools. Implemented in dialect/glue/.
#ifndef CUTE_DIALECT_GLUE_H
#define CUTE_DIALECT_GLUE_H

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

// Adds cute and the upstream dialects that may stand beside it, with their conversions to LLVM,
// their inliner interfaces and their translations to LLVM IR.
void cute_register_dialects(MlirDialectRegistry registry);

// Parses and verifies text or bytecode, as a file called `name`. Several top-level ops get a module
// around them. The source need not end with a NUL, and may start with a byte-order mark. Null on
// failure, after a diagnostic.
MlirModule cute_module_parse(MlirContext context, MlirStringRef source, MlirStringRef name);

typedef struct PassOption {
  const char *name, *description;
} PassOption;

// A pass over a builtin.module, or a pipeline. `values` has one string for each option: NULL if it
// was not given, and "" if it was given with no value.
typedef struct PassRow PassRow;
struct PassRow {
  const char *name, *description;
  int option_count;
  const PassOption *options;
  // A pass: reports through diagnostics, and returns whether it succeeded. Every dialect of
  // cute_register_dialects is loaded.
  bool (*run)(const PassRow *row, MlirOperation module, const char *const *values);
  // Or a pipeline: adds passes to `manager`. Returns NULL, or a static message.
  const char *(*build)(const PassRow *row, MlirOpPassManager manager, const char *const *values);
  const void *data;
};

// Makes the row known by name to cute-opt and to mlirParsePassPipeline. The row must outlive every
// use. Not thread-safe.
void cute_pass_register(const PassRow *row);
bool cute_pass_is_registered(const char *name);

// Writes the file of -o. Returns NULL, or why it could not.
typedef const char *OptSaver(const char *input, const char *path, const char *contents,
                             size_t size);

// mlir-opt's main, over the passes registered so far and the common ones of upstream. Returns the
// exit status.
int cute_opt_main(int argc, char **argv, MlirDialectRegistry more_dialects /* may be null */,
                  OptSaver *save);
// Each -I DIR of cute_opt_main's command line, in order; none in any other program.
const char *const *cute_opt_directories(int *count);
// The file of -o; "-" without one, and in any other program.
const char *cute_opt_output(void);

#endif
