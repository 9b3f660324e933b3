// Takes a source through the stages.
#include "compiler/diagnostics.h"
#include "compiler/kernel_library.h"
#include "compiler/module.h"
#include "compiler/short_paths.h"
#include "compiler/source_lines.h"
#include "dialect/dialect.h"
#include "dialect/glue.h"
#include "layout/floats.h"
#include "passes/codegen/toolkit.h"
#include "passes/pipeline.h"
#include "passes/walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Compile {
  const CompileRequest *request;
  MlirOperation module;
  Artifact *artifact;
  Algebra g;
  const Target *target;
  PipelineOptions options;
  const char **imports;
  const char *import; // on its way into `imports`
} Compile;

static const Target *find_target(Algebra *g, const char *name) {
  const Target *target = cute_target_find(name);
  if (target)
    return target;
  const char *known = cute_targets[0].name;
  for (int i = 1; i < cute_target_count; i++)
    known = cute_arena_format(g->arena, "%s, %s", known, cute_targets[i].name);
  cute_fail(g, "unknown target '%s'; the targets are %s", name, known);
  return NULL;
}

const Target *cute_choose_target(Algebra *g, MlirOperation module, const char *asked,
                                 const char *default_name) {
  const char *own = NULL;
  EACH_OP (op, cute_op_body(module, 0))
    own = own ? own : cute_op_string(g->arena, op, "cute_target");
  const char *name = asked ? asked : own;
  if (!name)
    name = default_name ? default_name : CUTE_DEFAULT_TARGET;
  const Target *target = find_target(g, name), *needed = own ? find_target(g, own) : target;
  if (!g->error && !cute_target_includes(target, needed))
    cute_fail(g, "this code is already specialized for %s, and cannot be compiled for %s",
              needed->name, target->name);
  return g->error ? NULL : target;
}

const char *const *cute_import_path(Arena *arena, int *count, const char *const *directories) {
  const char **path = CUTE_NEW(arena, const char *, *count + 1);
  for (int i = 0; i < *count; i++)
    path[i] = directories[i];
  if (cute_library_directory())
    path[(*count)++] = cute_library_directory();
  return path;
}

static void keep_import(void *data) {
  Compile *c = data;
  const char *path = cute_arena_string(c->g.arena, c->import, strlen(c->import));
  CUTE_PUSH(c->g.arena, c->imports, c->artifact->import_count, path);
  c->artifact->imports = c->imports;
}

static void on_import(void *data, const char *path) {
  Compile *c = data;
  c->import = path;
  if (!cute_arena_guard(c->g.arena, keep_import, c))
    c->g.error = "out of memory";
}

static void prepare(void *data) {
  Compile *c = data;
  const CompileRequest *request = c->request;
  c->target = cute_choose_target(&c->g, c->module, request->target, request->default_target);
  if (!c->target)
    return;
  if (!request->simulate && cute_pipeline_resume(c->module) > STEP_TO_SIM)
    cute_fail(&c->g, "this code has passed cute-to-sim, and runs only on the simulator");
  cute_source_name_arguments(c->g.arena, request, c->module);
  Binding *bindings = CUTE_NEW(c->g.arena, Binding, request->argument_count);
  for (int i = 0; i < request->argument_count; i++)
    bindings[i] = (Binding){request->arguments[i].name, request->arguments[i].type};
  int count = request->directory_count;
  const char *const *path = cute_import_path(c->g.arena, &count, request->directories);
  c->options = (PipelineOptions){
      .import = {count, path, on_import, c},
      .specialize = {request->entry, c->target->name, request->argument_count, bindings, false},
      .kernel_checks = request->simulate || request->check,
      .check_accesses = request->check};
}

static void write_part(MlirStringRef part, void *text) { fwrite(part.data, 1, part.length, text); }

static void show_stage(Compile *c, const char *stage) {
  char *text = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  if (stream)
    mlirOperationPrint(c->module, write_part, stream);
  if (stream && fclose(stream) == 0)
    c->request->on_stage(c->request->data, stage, (Bytes){text, size});
  else
    c->g.error = "out of memory";
  free(text);
}

static bool compile_module(const CompileRequest *request, MlirOperation module, PtxasRun *ptxas,
                           Artifact *artifact) {
  Compile c = {request, module, artifact, .g = {.arena = &artifact->arena}};
  if (!cute_arena_guard(c.g.arena, prepare, &c))
    c.g.error = "out of memory";
  PipelineStep last = request->simulate ? STEP_TO_SIM : STEP_TO_NVVM;
  for (PipelineStep step = cute_pipeline_resume(module); step <= last && !c.g.error; step++) {
    // From here on, locations become text in a library's code. A profiler needs whole paths.
    if (step == STEP_LOWER_CHECKS && request->code_symbol && !request->line_info &&
        !cute_shorten_paths(module))
      return false;
    if (!cute_pipeline_run(step, module, &c.options))
      return false;
    if (request->on_stage)
      show_stage(&c, cute_pipeline[step].name);
  }
  if (c.g.error)
    cute_diagnose(mlirLocationUnknownGet(mlirOperationGetContext(module)), SEVERITY_ERROR,
                  c.g.error, NULL);
  return !c.g.error && cute_generate_artifact(request, module, c.target, ptxas, artifact);
}

MlirContext cute_context_create(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  cute_register_dialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);
  return context;
}

typedef struct EarlyStart {
  const CompileRequest *request;
  Arena *arena;
  PtxasRun ptxas;
} EarlyStart;

static void start_ptxas(void *data) {
  EarlyStart *early = data;
  const CompileRequest *request = early->request;
  if (request->simulate || request->product == PRODUCT_PTX || request->line_info)
    return;
  const char *name = request->target ? request->target : request->default_target;
  const Target *target = cute_target_find(name ? name : CUTE_DEFAULT_TARGET);
  const char *program = target ? cute_toolkit_find_ptxas(early->arena) : NULL;
  if (program)
    cute_ptxas_start_early(&early->ptxas, program, target->name);
}

bool cute_compile_artifact(const CompileRequest *request, Artifact *artifact) {
  EarlyStart early = {.request = request, .arena = &artifact->arena};
  cute_arena_guard(early.arena, start_ptxas, &early);
  // A context never frees a type or an attribute, so one that served many compiles would grow.
  MlirContext context = cute_context_create();
  cute_diagnostics_attach(context, request);

  MlirStringRef source = mlirStringRefCreate(request->source.data, request->source.size);
  MlirStringRef name = mlirStringRefCreateFromCString(cute_source_name(request));
  FloatModes modes = cute_float_modes_reset();
  MlirModule module = cute_module_parse(context, source, name);
  bool compiled = false;
  if (!mlirModuleIsNull(module)) {
    mlirContextLoadAllAvailableDialects(context);
    compiled = compile_module(request, mlirModuleGetOperation(module), &early.ptxas, artifact);
    mlirModuleDestroy(module);
  }
  cute_ptxas_close(&early.ptxas);
  cute_float_modes_restore(modes);
  mlirContextDestroy(context);
  return compiled;
}
