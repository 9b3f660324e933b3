// Source text: the short and typed forms, and then every op's rule, as far as cute-to-base. What
// parses must print as text that parses, and whatever fails must say why.
#include "dialect/glue.h"
#include "passes/pipeline.h"
#include "test/fuzz/fuzz.h"

#include <mlir-c/Diagnostics.h>

static int errors;

static MlirLogicalResult count_error(MlirDiagnostic diagnostic, void *unused) {
  (void)unused;
  errors += mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError;
  return mlirLogicalResultSuccess();
}

// A context takes milliseconds to make, and only grows, so each serves a batch of inputs.
static MlirContext current_context(void) {
  static MlirContext context;
  static unsigned uses;
  if (uses++ % 4096)
    return context;
  if (context.ptr)
    mlirContextDestroy(context);
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  cute_register_dialects(registry);
  context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  mlirContextLoadAllAvailableDialects(context);
  mlirContextAttachDiagnosticHandler(context, count_error, NULL, NULL);
  return context;
}

static MlirModule parse(MlirContext context, const char *text, size_t size) {
  return cute_module_parse(context, mlirStringRefCreate(text, size),
                           mlirStringRefCreateFromCString("fuzz.mlir"));
}

static void write_part(MlirStringRef part, void *text) { fwrite(part.data, 1, part.length, text); }

static void round_trip(MlirOperation module) {
  char *text = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  mlirOperationPrint(module, write_part, stream);
  fclose(stream);
  MlirModule again = parse(mlirOperationGetContext(module), text, size);
  REQUIRE(again.ptr, "cannot read back:\n%s", text);
  mlirModuleDestroy(again);
  free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // Bytecode is MLIR's to read, and an import could name any file.
  if (memmem(data, size, "ML\xEFR", 4) || memmem(data, size, "import", 6))
    return -1;
  errors = 0;
  MlirModule module = parse(current_context(), (const char *)data, size);
  bool ok = module.ptr;
  if (ok) {
    MlirOperation op = mlirModuleGetOperation(module);
    round_trip(op);
    PipelineOptions options = {.specialize.target = "sm_90a", .kernel_checks = true};
    for (PipelineStep step = cute_pipeline_resume(op); ok && step <= STEP_TO_BASE; step++)
      ok = cute_pipeline_run(step, op, &options);
    mlirModuleDestroy(module);
  }
  REQUIRE(ok || errors, "a failure gave no message");
  return 0;
}
