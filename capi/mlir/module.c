// cute-c/Compile.h. A module goes to the compiler as bytecode, which keeps its locations and gives
// the disk cache its key.
#include "dialect/glue.h"
#include "passes/rewrite.h"
#include "runtime/error.h"

#include <cute-c/Compile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Inspection {
  Arena arena;
  MlirOperation module;
  MlirContext compiler; // knows just the dialects that the compiler does
} Inspection;

// The reader of the bytecode would refuse such an op too, but could not say where it stands.
static bool check_dialects(void *data) {
  Inspection *inspection = data;
  Ops ops = cute_ops_inside(&inspection->arena, inspection->module);
  for (int i = 0; i < ops.count; i++) {
    MlirStringRef name = cute_op_name(ops.items[i]);
    const char *dot = memchr(name.data, '.', name.length);
    MlirStringRef dialect = mlirStringRefCreate(name.data, dot ? (size_t)(dot - name.data) : 0);
    if (!mlirDialectIsNull(mlirContextGetOrLoadDialect(inspection->compiler, dialect)))
      continue;
    const char *place =
        cute_location_text(&inspection->arena, mlirOperationGetLocation(ops.items[i]));
    return CUTE_FAIL(
        CUTE_ERROR_COMPILE,
        "%.*s: error: the compiler does not know the dialect of '%.*s'; lower it first",
        (int)strcspn(place, "\n"), place, (int)name.length, name.data);
  }
  return true;
}

static bool holds_known_dialects(MlirOperation module) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  cute_register_dialects(registry);
  Inspection inspection = {.module = module,
                           .compiler = mlirContextCreateWithRegistry(registry, false)};
  mlirDialectRegistryDestroy(registry);
  bool known = cute_guard(&inspection.arena, check_dialects, &inspection);
  cute_arena_release(&inspection.arena);
  mlirContextDestroy(inspection.compiler);
  return known;
}

static void write_part(MlirStringRef part, void *file) { fwrite(part.data, 1, part.length, file); }

CuteProgram *cuteModuleCompile(CuteCompiler *compiler, MlirModule module, const char *entry,
                               const CuteArgument *arguments, int count) {
  if (mlirModuleIsNull(module)) {
    cute_error_set(CUTE_ERROR_ARGUMENT, "the module is null");
    return NULL;
  }
  MlirOperation op = mlirModuleGetOperation(module);
  if (!holds_known_dialects(op))
    return NULL;
  char *bytecode = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&bytecode, &size);
  if (file)
    mlirOperationWriteBytecode(op, write_part, file);
  CuteProgram *program = NULL;
  if (file && fclose(file) == 0)
    program = cute_compile(compiler, NULL, bytecode, size, entry, arguments, count);
  else
    cute_error_set(CUTE_ERROR_MEMORY, "out of memory");
  free(bytecode);
  return program;
}
