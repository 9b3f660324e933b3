// Takes a source through the stages. What parses must print as text that parses, each stage must
// leave valid IR, and whatever fails must say why.
#ifndef CUTE_TEST_FUZZ_STAGES_H
#define CUTE_TEST_FUZZ_STAGES_H

#include "dialect/glue.h"
#include "passes/pipeline.h"
#include "test/fuzz/fuzz.h"

#include <mlir-c/Diagnostics.h>

static int errors;

static inline MlirLogicalResult count_error(MlirDiagnostic diagnostic, void *unused) {
  (void)unused;
  errors += mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError;
  return mlirLogicalResultSuccess();
}

// A context takes milliseconds to make, and only grows, so each serves a batch of inputs.
static inline MlirContext current_context(void) {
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

static inline MlirModule parse(MlirContext context, const char *text, size_t size) {
  return cute_module_parse(context, mlirStringRefCreate(text, size),
                           mlirStringRefCreateFromCString("fuzz.mlir"));
}

static inline void write_part(MlirStringRef part, void *text) {
  fwrite(part.data, 1, part.length, text);
}

static inline void round_trip(MlirOperation module) {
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

static inline void run_stages(const char *text, size_t size, const char *target,
                              PipelineStep last) {
  errors = 0;
  MlirModule module = parse(current_context(), text, size);
  bool ok = module.ptr;
  if (ok) {
    MlirOperation op = mlirModuleGetOperation(module);
    round_trip(op);
    PipelineOptions options = {
        .specialize.target = target, .kernel_checks = true, .check_accesses = true};
    for (PipelineStep step = cute_pipeline_resume(op); ok && step <= last; step++) {
      ok = cute_pipeline_run(step, op, &options);
      REQUIRE(!ok || mlirOperationVerify(op), "%s left invalid IR of:\n%.*s",
              cute_pipeline[step].name, (int)size, text);
    }
    mlirModuleDestroy(module);
  }
  REQUIRE(ok || errors, "a failure gave no message");
}

#endif
