// Parses a source file for the parameters of one function.
#include "compiler/declaration.h"

#include "dialect/dialect.h"
#include "dialect/glue.h"
#include "dialect/glue/hooks.h"
#include "passes/walk.h"
#include "runtime/file.h"

#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/Diagnostics.h>

#include <stdlib.h>

static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *data) {
  (void)diagnostic, (void)data;
  return mlirLogicalResultSuccess();
}

static bool spells(MlirStringRef text, const char *name) {
  return mlirStringRefEqual(text, mlirStringRefCreateFromCString(name));
}

static bool has_parameter(MlirModule module, const char *function, const char *name) {
  EACH_OP (op, mlirModuleGetBody(module)) {
    if (!cute_op_is(op, "cute.func") ||
        !spells(mlirStringAttrGetValue(cute_op_attribute(op, "sym_name")), function))
      continue;
    for (int i = 0; i < mlirBlockGetNumArguments(cute_op_body(op, 0)); i++)
      if (spells(cute_function_parameter_name(op, i), name))
        return true;
  }
  return false;
}

bool cute_declaration_find_parameters(const char *path, const char *function, int count,
                                      const char *const *names, bool *found) {
  Bytes source;
  if (!cute_file_read(path, &source))
    return false;
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  cute_register_dialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirContextAttachDiagnosticHandler(context, ignore, NULL, NULL);
  MlirModule module = cute_module_parse(context, mlirStringRefCreate(source.data, source.size),
                                        mlirStringRefCreateFromCString(path));
  for (int i = 0; i < count; i++)
    found[i] = module.ptr && has_parameter(module, function, names[i]);
  if (module.ptr)
    mlirModuleDestroy(module);
  mlirContextDestroy(context);
  free((void *)source.data);
  return true;
}
