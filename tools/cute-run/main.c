// cute-run: compiles or loads an entry, calls it, and checks, saves and times the result.
#include "runtime/file.h"
#include "tools/cute-run/ptx.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
  OPTION_OUT = SHARED_OPTION_COUNT,
  OPTION_EXPECT,
  OPTION_RTOL,
  OPTION_ATOL,
  OPTION_BENCH,
  OPTION_MEMORY_REPORT,
  OPTION_SCHEDULES,
  OPTION_SEED,
  OPTION_PTX,
  OPTION_COUNT = OPTION_PTX + PTX_OPTION_COUNT,
};

static Option table[OPTION_COUNT] = {
    [OPTION_OUT] = {"--out", OPTION_REPEATED, "NAME=F.npy", .help = "save a tensor after the run"},
    [OPTION_EXPECT] = {"--expect", OPTION_REPEATED, "NAME=F.npy",
                       .help = "fail unless a tensor is close to the file after the run"},
    [OPTION_RTOL] = {"--rtol", OPTION_ONCE, "X", .help = "the relative tolerance of --expect"},
    [OPTION_ATOL] = {"--atol", OPTION_ONCE, "X", .help = "its absolute tolerance"},
    [OPTION_BENCH] = {"--bench", .help = "print the median time of a call"},
    [OPTION_MEMORY_REPORT] = {"--memory-report",
                              .help = "print bank conflicts and sectors; needs --check and cpu"},
    [OPTION_SCHEDULES] = {"--schedules", OPTION_ONCE, "N",
                          .help = "simulate N more orders, and compare the results"},
    [OPTION_SEED] = {"--seed", OPTION_ONCE, "S", .help = "simulate the order with this seed"},
    [OPTION_PTX + PTX_GRID] = {"--grid", OPTION_ONCE, "X[,Y[,Z]]",
                               .help = "for PTX: the blocks of the launch"},
    [OPTION_PTX + PTX_BLOCK] = {"--block", OPTION_ONCE, "X[,Y[,Z]]",
                                .help = "the threads of a block"},
    [OPTION_PTX + PTX_CLUSTER] = {"--cluster", OPTION_ONCE, "X[,Y[,Z]]",
                                  .help = "the blocks of a cluster"},
    [OPTION_PTX + PTX_SMEM] = {"--smem", OPTION_ONCE, "BYTES", .help = "its dynamic shared memory"},
    [OPTION_PTX + PTX_TENSOR_MAP] = {"--tensor-map", OPTION_REPEATED, "NAME=BOX",
                                     .help = "pass a tensor as a map; 64x64:128 adds a swizzle"},
};

typedef struct ToolRun {
  const Option *options;
  DLDevice device;
  double rtol, atol;
  int schedules, seed;
  Arguments arguments;
  CuteFunction *function;
  const CuteProgram *program;
  PtxRun ptx;      // in place of those two
  int *parameters; // of each argument
  int count;
  CuteArgument *ordered; // as the call takes them
  StagedFile *outputs;
} ToolRun;

// ---- Options

static bool read_tolerance(const Option *option, double *tolerance) {
  const char *text = cute_option_value(option);
  char *end = NULL;
  *tolerance = text ? strtod(text, &end) : -1;
  return !text || (*text && !*end && isfinite(*tolerance) && *tolerance >= 0) ||
         cute_tool_bad_usage("%s takes a number that is not negative, not '%s'", option->name,
                             text);
}

// Only the simulator has schedules, so it becomes the default.
static bool read_schedule(ToolRun *run, const Option *option, int *number) {
  const char *text = cute_option_value(option);
  if (!text)
    return true;
  char *end = NULL;
  long long value = strtoll(text, &end, 10);
  if (!*text || *end || value < 0 || value > INT_MAX)
    return cute_tool_bad_usage("%s takes a number from 0 to %d, not '%s'", option->name, INT_MAX,
                               text);
  if (run->device.device_type == kDLCUDA)
    return cute_tool_bad_usage("%s needs --device cpu", option->name);
  run->device.device_type = kDLCPU;
  *number = (int)value;
  return true;
}

static bool check_pairs(const Option *option) {
  for (int i = 0; i < option->count; i++) {
    const char *text = option->values[i], *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1])
      return cute_tool_bad_usage("%s takes NAME=F.npy, not '%s'", option->name, text);
  }
  return true;
}

static bool read_options(ToolRun *run) {
  const Option *options = run->options;
  return cute_option_device(options, &run->device) &&
         read_schedule(run, &options[OPTION_SCHEDULES], &run->schedules) &&
         read_schedule(run, &options[OPTION_SEED], &run->seed) &&
         read_tolerance(&options[OPTION_RTOL], &run->rtol) &&
         read_tolerance(&options[OPTION_ATOL], &run->atol) && check_pairs(&options[OPTION_OUT]) &&
         check_pairs(&options[OPTION_EXPECT]);
}

// ---- The function

static bool parse_arguments(ToolRun *run) {
  CuteSpace space = run->device.device_type == kDLCPU ? CUTE_SPACE_GENERIC : CUTE_SPACE_GMEM;
  return cute_arguments_parse(&run->arguments, &run->options[OPTION_ARG], space);
}

static bool compile_source(ToolRun *run, const char *file) {
  if (!run->device.device_type)
    run->device.device_type = cute_device_target(CUTE_DEVICE_AUTO) ? kDLCUDA : kDLCPU;
  if (!parse_arguments(run))
    return false;
  CuteCompiler *compiler = cute_tool_compiler(run->options, run->device);
  CuteProgram *program = NULL;
  if (compiler && cute_compiler_set_target(
                      compiler, cute_option_value(&run->options[OPTION_TARGET])) == CUTE_OK)
    program = cute_compile_file(compiler, file, cute_option_value(&run->options[OPTION_ENTRY]),
                                run->arguments.list, run->arguments.count);
  run->function = program ? cute_function_load(program) : NULL;
  cute_program_destroy(program);
  cute_compiler_destroy(compiler);
  return run->function || cute_tool_report();
}

static bool load_library(ToolRun *run, const char *file) {
  run->function = cute_library_load(file);
  if (!run->function)
    return cute_tool_report();
  const CuteProgram *program = cute_function_program(run->function);
  const char *entry = cute_option_value(&run->options[OPTION_ENTRY]);
  if (entry && strcmp(entry, cute_program_entry(program)) != 0)
    return cute_tool_fail("'%s' holds '%s', not '%s'", file, cute_program_entry(program), entry);
  if (run->options[OPTION_CHECK].count && !cute_program_is_checked(program))
    return cute_tool_fail("'%s' has no checks; give --check to cute-compile", file);
  DLDeviceType type = cute_program_device_type(program);
  if (run->device.device_type && run->device.device_type != type)
    return cute_tool_fail("'%s' was compiled for --device %s", file,
                          type == kDLCPU ? "cpu" : "cuda");
  run->device.device_type = type;
  return parse_arguments(run);
}

static void print_report(void *data, const char *text, size_t size) {
  (void)data;
  fwrite(text, 1, size, stderr);
}

// Only the simulator can check PTX.
static bool load_ptx(ToolRun *run, const char *file) {
  const Option *options = run->options;
  bool checks = options[OPTION_CHECK].count, reports = options[OPTION_MEMORY_REPORT].count;
  if (!run->device.device_type)
    run->device.device_type =
        !checks && !reports && cute_device_target(CUTE_DEVICE_AUTO) ? kDLCUDA : kDLCPU;
  if (run->device.device_type == kDLCUDA && (checks || reports))
    return cute_tool_fail("PTX is checked only with --device cpu");
  CutePtxLaunch *launch = &run->ptx.launch;
  launch->device = run->device;
  launch->check = checks;
  launch->schedules = run->schedules;
  launch->seed = (uint64_t)run->seed;
  launch->on_memory_report = reports ? print_report : NULL;
  run->ptx.kernel = cute_ptx_load_file(file, cute_option_value(&options[OPTION_ENTRY]));
  return run->ptx.kernel ? parse_arguments(run) : cute_tool_report();
}

static const char *entry_of(const ToolRun *run) {
  return run->ptx.kernel ? cute_ptx_entry(run->ptx.kernel) : cute_program_entry(run->program);
}

static bool obtain_function(ToolRun *run, const char *file, bool is_ptx) {
  if (run->device.device_type == kDLCUDA && !cute_device_target(run->device.device_id))
    return cute_tool_report();
  if (is_ptx)
    return load_ptx(run, file);
  if (!(cute_library_detect(file) ? load_library(run, file) : compile_source(run, file)))
    return false;
  run->program = cute_function_program(run->function);
  if ((run->schedules || run->seed) &&
      cute_function_set_schedules(run->function, run->schedules, (uint64_t)run->seed) != CUTE_OK)
    return cute_tool_report();
  return !run->options[OPTION_MEMORY_REPORT].count ||
         cute_function_on_memory_report(run->function, print_report, NULL) == CUTE_OK ||
         cute_tool_report();
}

// ---- Arguments

// A library, or a source that has been specialized, has its constants already. The compiler may
// convert one to another kind, so only those of one kind can be compared.
static bool check_constant(const CuteParameter *parameter, const CuteArgument *argument) {
  char *full = cute_argument_type(argument);
  if (!full)
    return cute_tool_report();
  const char *given = full[0] == '!' ? strchr(full, '.') + 1 : full;
  bool ok = strncmp(given, parameter->type, strcspn(given, "<") + 1) != 0 ||
            strcmp(given, parameter->type) == 0 ||
            cute_tool_fail("'%s' was compiled as %s, and cannot be %s", parameter->name,
                           parameter->type, given);
  cute_string_destroy(full);
  return ok;
}

static bool match_arguments(ToolRun *run) {
  size_t count = (size_t)run->arguments.count + 1;
  run->parameters = calloc(count, sizeof *run->parameters);
  run->ordered = calloc(count, sizeof *run->ordered);
  run->outputs = calloc((size_t)run->options[OPTION_OUT].count + 1, sizeof *run->outputs);
  if (!run->parameters || !run->ordered || !run->outputs)
    return cute_tool_fail("out of memory");
  return run->ptx.kernel ||
         cute_program_match(run->program, run->arguments.list, run->arguments.count,
                            run->parameters) == CUTE_OK ||
         cute_tool_report();
}

static const CuteParameter *parameter_of(const ToolRun *run, const ArgumentItem *item) {
  return cute_program_parameter(run->program, run->parameters[item->argument]);
}

// A tensor lives where its parameter says; a field of a struct, where it says itself.
static bool allocate_tensors(const ToolRun *run) {
  for (int i = 0; i < run->arguments.item_count; i++) {
    const ArgumentItem *item = &run->arguments.items[i];
    if (item->is_alias || item->slot->kind != CUTE_ARGUMENT_TENSOR)
      continue;
    CuteSpace space = item->path && strchr(item->path, '.')
                          ? cute_tensor_memspace(item->slot->as.tensor.marked)
                          : parameter_of(run, item)->space;
    DLDevice device = space == CUTE_SPACE_GMEM ? run->device : (DLDevice){kDLCPU, 0};
    if (cute_input_allocate(item->input, device, (uint64_t)i) != CUTE_OK)
      return cute_tool_report();
  }
  cute_arguments_refresh(&run->arguments);
  return true;
}

static bool order_arguments(ToolRun *run) {
  for (int p = 0; p < cute_program_parameter_count(run->program); p++) {
    const CuteParameter *parameter = cute_program_parameter(run->program, p);
    const CuteArgument *argument = NULL;
    for (int i = 0; i < run->arguments.count; i++)
      if (run->parameters[i] == p)
        argument = &run->arguments.list[i];
    if (parameter->constant) {
      if (argument && !check_constant(parameter, argument))
        return false;
    } else if (argument) {
      run->ordered[run->count++] = *argument;
    } else {
      return cute_tool_fail("'%s' needs an --arg for '%s', which is %s",
                            cute_program_entry(run->program), parameter->name, parameter->type);
    }
  }
  return true;
}

static bool prepare_arguments(ToolRun *run) {
  if (!run->ptx.kernel)
    return allocate_tensors(run) && order_arguments(run);
  run->count = run->arguments.count;
  return cute_run_prepare_ptx(&run->ptx, &run->arguments, run->ordered);
}

static bool is_named(const ToolRun *run, const ArgumentItem *item, const char *pair,
                     size_t length) {
  if (run->ptx.kernel)
    return cute_run_names_argument(&run->ptx, item, pair, length);
  const char *name = item->path ? item->path : parameter_of(run, item)->name;
  return strlen(name) == length && strncmp(name, pair, length) == 0;
}

// The tensor that "NAME=F.npy" names.
static CuteInput *find_tensor(const ToolRun *run, const char *pair) {
  size_t length = strcspn(pair, "=");
  for (int i = 0; i < run->arguments.item_count; i++) {
    const ArgumentItem *item = &run->arguments.items[i];
    if (is_named(run, item, pair, length) && item->slot->kind == CUTE_ARGUMENT_TENSOR)
      return item->input;
  }
  cute_tool_fail("'%s' has no tensor argument '%.*s'", entry_of(run), (int)length, pair);
  return NULL;
}

static bool find_tensors(const ToolRun *run, const Option *pairs) {
  for (int i = 0; i < pairs->count; i++)
    if (!find_tensor(run, pairs->values[i]))
      return false;
  return true;
}

static const char *path_of(const char *pair) { return strchr(pair, '=') + 1; }

static bool check_outputs(const ToolRun *run, const char *file) {
  const Option *outputs = &run->options[OPTION_OUT], *expected = &run->options[OPTION_EXPECT];
  for (int i = 0; i < outputs->count; i++) {
    const char *path = path_of(outputs->values[i]);
    const CuteInput *saved = find_tensor(run, outputs->values[i]);
    if (!saved || !cute_tool_check_output(path, file, run->program, &run->arguments, saved))
      return false;
    for (int j = 0; j < expected->count; j++)
      if (!cute_file_check_spares(path, path_of(expected->values[j])))
        return cute_tool_report();
  }
  return true;
}

// ---- The call and its results

static CuteStatus call(void *data, void *stream) {
  ToolRun *run = data;
  run->ptx.launch.stream = stream;
  if (run->ptx.kernel)
    return cute_ptx_launch(run->ptx.kernel, &run->ptx.launch, run->ordered, run->count);
  return cute_function_call(run->function, run->ordered, run->count, run->device.device_id, stream);
}

// Without kernels nothing is queued, and there need be no GPU.
static DLDevice working_device(const ToolRun *run) {
  return run->ptx.kernel || cute_program_kernel_count(run->program) ? run->device
                                                                    : (DLDevice){kDLCPU, 0};
}

static bool call_and_wait(ToolRun *run) {
  return (call(run, NULL) == CUTE_OK &&
          cute_device_synchronize(working_device(run), NULL) == CUTE_OK) ||
         cute_tool_report();
}

static bool fail_for(const char *pair) {
  return cute_tool_fail("'%.*s': %s", (int)strcspn(pair, "="), pair, cute_error_message());
}

static bool check_results(const ToolRun *run) {
  const Option *pairs = &run->options[OPTION_EXPECT];
  bool ok = true;
  for (int i = 0; i < pairs->count; i++) {
    const char *pair = pairs->values[i], *path = path_of(pair);
    if (cute_input_expect(find_tensor(run, pair), path, run->rtol, run->atol) == CUTE_OK)
      fprintf(stderr, "%.*s matches %s\n", (int)(path - 1 - pair), pair, path);
    else
      ok = fail_for(pair);
  }
  return ok;
}

static bool stage_outputs(const ToolRun *run) {
  const Option *pairs = &run->options[OPTION_OUT];
  for (int i = 0; i < pairs->count; i++) {
    const char *pair = pairs->values[i];
    Bytes npy;
    npy.data = cute_input_to_npy(find_tensor(run, pair), &npy.size);
    if (!npy.data || !cute_file_stage(&run->outputs[i], path_of(pair), npy, DEFFILEMODE))
      return fail_for(pair);
  }
  return true;
}

static bool bench(ToolRun *run) {
  double seconds;
  run->ptx.launch.on_memory_report = NULL;
  run->ptx.launch.schedules = 0;
  if (run->function && run->options[OPTION_MEMORY_REPORT].count)
    cute_function_on_memory_report(run->function, NULL, NULL);
  if (run->function && run->schedules)
    cute_function_set_schedules(run->function, 0, (uint64_t)run->seed);
  if (cute_device_time(working_device(run), call, run, &seconds) != CUTE_OK)
    return cute_tool_report();
  fflush(stdout);
  fprintf(stderr, "%s: %.3f us\n", entry_of(run), 1e6 * seconds);
  return true;
}

// Results are taken before --bench repeats the call, and saved only when all has gone well.
static bool execute(ToolRun *run) {
  const Option *options = run->options;
  bool ok = find_tensors(run, &options[OPTION_OUT]) && find_tensors(run, &options[OPTION_EXPECT]) &&
            prepare_arguments(run) && call_and_wait(run) && check_results(run) &&
            stage_outputs(run) && (!options[OPTION_BENCH].count || bench(run));
  return cute_file_finish(run->outputs, options[OPTION_OUT].count, ok) ||
         (ok && cute_tool_report());
}

static int run_file(const char *file, const Option *options) {
  ToolRun run = {.options = options};
  bool is_ptx = cute_run_is_ptx(file, &options[OPTION_PTX]);
  if (!read_options(&run) || (is_ptx && !cute_run_read_launch(&run.ptx, &options[OPTION_PTX])))
    return EXIT_USAGE;
  bool ok = obtain_function(&run, file, is_ptx) && match_arguments(&run) &&
            check_outputs(&run, file) && execute(&run);
  cute_function_destroy(run.function);
  cute_run_destroy_ptx(&run.ptx);
  cute_arguments_destroy(&run.arguments);
  free(run.parameters);
  free(run.ordered);
  free(run.outputs);
  return ok ? EXIT_OK : EXIT_FAILED;
}

int main(int argc, char **argv) {
  const Tool tool = {
      "cute-run",
      "Runs an entry of FILE, which is source, the output of cute-opt, a compiled "
      "library or PTX.\nThe default device is a GPU if there is one, and else the simulator.",
      OPTION_COUNT, table, run_file};
  return cute_tool_main(&tool, argc, argv);
}
