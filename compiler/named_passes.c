// Registers the stages by name, and reads their options.
#include "compiler/named_passes.h"

#include "compiler/module.h"
#include "compiler/source_lines.h"
#include "dialect/dialect.h"
#include "dialect/glue.h"
#include "dialect/version.h"
#include "passes/pipeline.h"
#include "runtime/file.h"
#include "runtime/spec.h"

#include <cute/status.h>
#include <cute/tools.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

// A pass takes a run of these.
typedef enum StageOption { ENTRY, ARGS, TARGET, CHECK, UNTIL, OPTION_COUNT } StageOption;

static const PassOption OPTIONS[OPTION_COUNT] = {
    [ENTRY] = {"entry", "The function to compile; by default main, or the only public one"},
    [ARGS] = {"args", "Its arguments, as [NAME=]VALUE with ; between them"},
    [TARGET] = {"target", "The GPU architecture; by default " CUTE_DEFAULT_TARGET},
    [CHECK] = {"check", "Whether kernels keep their run-time checks; by default true"},
    [UNTIL] = {"until", "The last stage to run; by default cute-to-nvvm"},
};

static const PassOption ACCESS_OPTION = {
    "check", "Whether the simulator checks each load and store; by default false"};

// What a named pass runs.
typedef struct PassPlan {
  PipelineStep first, last;
  StageOption first_option;
} PassPlan;

typedef struct NamedPassRun {
  Algebra g;
  MlirOperation module;
  PassPlan plan;
  const char *values[OPTION_COUNT];
  PipelineOptions options;
} NamedPassRun;

static void read_arguments(NamedPassRun *run) {
  Binding *bindings = NULL;
  int count = 0;
  for (const char *rest = run->values[ARGS]; rest && *rest && !run->g.error;) {
    // A tile has semicolons of its own, in brackets.
    size_t length = 0;
    for (int depth = 0; rest[length] && (rest[length] != ';' || depth > 0); length++)
      depth += (rest[length] == '[') - (rest[length] == ']');
    Binding binding = {0};
    binding.type =
        cute_spec_type(run->g.arena, cute_arena_string(run->g.arena, rest, length), &binding.name);
    if (!binding.type)
      cute_fail(&run->g, "%s", cute_error_message());
    CUTE_PUSH(run->g.arena, bindings, count, binding);
    rest += length + (rest[length] == ';');
  }
  run->options.specialize.binding_count = count;
  run->options.specialize.bindings = bindings;
}

static bool read_check(NamedPassRun *run, bool otherwise) {
  const char *value = run->values[CHECK];
  if (!value)
    return otherwise;
  if (strcmp(value, "false") == 0 || strcmp(value, "0") == 0)
    return false;
  if (strcmp(value, "true") != 0 && strcmp(value, "1") != 0)
    cute_fail(&run->g, "check must be true or false, not '%s'", value);
  return true;
}

static void read_last_stage(NamedPassRun *run) {
  run->plan.last = cute_pipeline_find(run->values[UNTIL]);
  if (run->plan.last < STEP_COUNT)
    return;
  const char *known = cute_pipeline[0].name;
  for (int i = 1; i < STEP_COUNT; i++)
    known = cute_arena_format(run->g.arena, "%s, %s", known, cute_pipeline[i].name);
  cute_fail(&run->g, "unknown stage '%s'; the stages are %s", run->values[UNTIL], known);
}

// An import that is also cute-opt's output, and so must not be written.
static char imported_output[PATH_MAX];

static void note_import(void *data, const char *path) {
  (void)data;
  if (!cute_file_check_spares(cute_opt_output(), path))
    snprintf(imported_output, sizeof imported_output, "%s", path);
}

static void read_options(void *data) {
  NamedPassRun *run = data;
  PipelineOptions *options = &run->options;
  const char *const *directories = cute_opt_directories(&options->import.directory_count);
  options->import.directories =
      cute_import_path(run->g.arena, &options->import.directory_count, directories);
  options->import.on_import = note_import;
  const Target *target = cute_choose_target(&run->g, run->module, run->values[TARGET], NULL);
  options->specialize.target = target ? target->name : NULL;
  options->specialize.entry = run->values[ENTRY];
  options->specialize.entry_optional = true;
  if (run->plan.first == STEP_IMPORT)
    cute_source_name_arguments(run->g.arena, &(CompileRequest){0}, run->module);
  read_arguments(run);
  options->kernel_checks = read_check(run, true);
  options->check_accesses = read_check(run, false);
  if (run->values[UNTIL])
    read_last_stage(run);
}

static bool run_pass(const PassRow *row, MlirOperation module, const char *const *values) {
  if (!cute_module_check_version(module))
    return false;
  Arena arena = {0};
  NamedPassRun run = {
      .g = {.arena = &arena}, .module = module, .plan = *(const PassPlan *)row->data};
  for (int i = 0; i < row->option_count; i++)
    run.values[(int)run.plan.first_option + i] = values[i];
  if (!cute_arena_guard(&arena, read_options, &run))
    run.g.error = "out of memory";
  bool succeeded = !run.g.error;
  if (!succeeded)
    cute_diagnose(mlirOperationGetLocation(module), SEVERITY_ERROR, run.g.error, NULL);
  for (PipelineStep step = run.plan.first; succeeded && step <= run.plan.last; step++)
    if (step >= cute_pipeline_resume(module))
      succeeded = cute_pipeline_run(step, module, &run.options);
  cute_arena_release(&arena);
  return succeeded;
}

static void register_all(void) {
  static PassPlan plans[STEP_COUNT + 1];
  static PassRow rows[STEP_COUNT + 1];
  for (PipelineStep step = 0; step < STEP_COUNT; step++) {
    bool takes_check = step == STEP_EXPAND_COPIES || step == STEP_EXPAND_OPS ||
                       step == STEP_LOWER_CHECKS || step == STEP_TO_SIM;
    plans[step] = (PassPlan){step, step, CHECK};
    rows[step] = (PassRow){cute_pipeline[step].name, cute_pipeline[step].description,
                           .option_count = takes_check, .options = &OPTIONS[CHECK]};
  }
  rows[STEP_TO_SIM].options = &ACCESS_OPTION;
  plans[STEP_SPECIALIZE] = (PassPlan){STEP_IMPORT, STEP_SPECIALIZE, ENTRY};
  rows[STEP_SPECIALIZE].options = OPTIONS;
  rows[STEP_SPECIALIZE].option_count = CHECK;
  plans[STEP_COUNT] = (PassPlan){STEP_IMPORT, STEP_TO_NVVM, ENTRY};
  rows[STEP_COUNT] = (PassRow){"cute-pipeline", "Run the stages in their order",
                               .option_count = OPTION_COUNT, .options = OPTIONS};
  for (int i = 0; i <= STEP_COUNT; i++) {
    rows[i].run = run_pass;
    rows[i].data = &plans[i];
    cute_pass_register(&rows[i]);
  }
}

void cute_register_passes(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_all);
}

static const char *save(const char *input, const char *path, const char *contents, size_t size) {
  bool ok = cute_file_check_spares(path, input) && cute_file_check_spares(path, imported_output) &&
            cute_file_write(path, (Bytes){contents, size}, DEFFILEMODE);
  return ok ? NULL : cute_error_message();
}

int cute_opt_run(int argc, char **argv, MlirDialectRegistry more_dialects) {
  cute_register_passes();
  return cute_opt_main(argc, argv, more_dialects, save);
}

int cute_main_opt(int argc, char **argv) {
  return cute_opt_run(argc, argv, (MlirDialectRegistry){0});
}
