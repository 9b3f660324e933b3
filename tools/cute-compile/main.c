// cute-compile: compiles an entry to PTX, a cubin or a shared library, with no GPU and no data.
#include "runtime/file.h"
#include "tools/arguments.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  OPTION_EMIT = SHARED_OPTION_COUNT,
  OPTION_OUTPUT,
  OPTION_NAME,
  OPTION_TVM_FFI,
  OPTION_REPORT,
  OPTION_COUNT,
};

static Option table[OPTION_COUNT] = {
    [OPTION_EMIT] = {"--emit", OPTION_ONCE, "KIND", .help = "ptx (the default), cubin or lib"},
    [OPTION_OUTPUT] = {"-o", OPTION_ONCE, "FILE",
                       .help = "where to write; by default the standard output"},
    [OPTION_NAME] = {"--name", OPTION_ONCE, "NAME",
                     .help = "a library's function; by default the entry's name"},
    [OPTION_TVM_FFI] = {"--enable-tvm-ffi", .help = "make a library export __tvm_ffi_NAME too"},
    [OPTION_REPORT] = {"--report",
                       .help = "print each kernel's registers, spills and shared memory"},
};

enum { MAX_TARGETS = 32, TARGET_SIZE = 32 };

typedef struct CompileJob {
  const Option *options;
  DLDevice device;
  CuteProduct product;
  const char *output;
  int target_count; // 0 for the default one
  char targets[MAX_TARGETS][TARGET_SIZE];
  int program_count;
  CuteProgram *programs[MAX_TARGETS];
} CompileJob;

static bool read_product(CompileJob *job) {
  const char *kind = cute_option_value(&job->options[OPTION_EMIT]);
  if (!kind || strcmp(kind, "ptx") == 0)
    job->product = CUTE_PRODUCT_PTX;
  else if (strcmp(kind, "cubin") == 0)
    job->product = CUTE_PRODUCT_CUBIN;
  else if (strcmp(kind, "lib") == 0)
    job->product = CUTE_PRODUCT_LIBRARY;
  else
    return cute_tool_bad_usage("--emit takes ptx, cubin or lib, not '%s'", kind);
  return true;
}

// Each --target may list several, with commas between.
static bool read_targets(CompileJob *job) {
  const Option *option = &job->options[OPTION_TARGET];
  for (int i = 0; i < option->count; i++) {
    for (const char *at = option->values[i];; at++) {
      size_t length = strcspn(at, ",");
      if (job->target_count == MAX_TARGETS)
        return cute_tool_bad_usage("there are more than %d targets", MAX_TARGETS);
      snprintf(job->targets[job->target_count++], TARGET_SIZE, "%.*s", (int)length, at);
      at += length;
      if (!*at)
        break;
    }
  }
  return true;
}

static bool read_options(CompileJob *job) {
  const Option *options = job->options;
  if (!cute_option_device(options, &job->device) || !read_product(job) || !read_targets(job))
    return false;
  if (!job->device.device_type)
    job->device.device_type = kDLCUDA;
  job->output = options[OPTION_OUTPUT].count ? cute_option_value(&options[OPTION_OUTPUT]) : "-";
  bool to_stdout = strcmp(job->output, "-") == 0;
  if (job->product == CUTE_PRODUCT_LIBRARY)
    return !to_stdout || cute_tool_bad_usage("--emit lib needs -o FILE");
  if (job->target_count > 1)
    return cute_tool_bad_usage("only --emit lib takes several targets");
  if (options[OPTION_NAME].count || options[OPTION_TVM_FFI].count)
    return cute_tool_bad_usage("--name and --enable-tvm-ffi are for --emit lib");
  if (job->device.device_type == kDLCPU)
    return cute_tool_bad_usage("--device cpu is for --emit lib");
  if (job->product == CUTE_PRODUCT_CUBIN && to_stdout && isatty(STDOUT_FILENO))
    return cute_tool_bad_usage("a cubin is not for a terminal; give -o FILE");
  return true;
}

static bool compile_targets(CompileJob *job, const char *file, const Arguments *arguments) {
  CuteCompiler *compiler = cute_tool_compiler(job->options, job->device);
  if (!compiler)
    return cute_tool_report();
  // Only ptxas knows what a kernel uses.
  bool assemble = job->product == CUTE_PRODUCT_PTX && job->options[OPTION_REPORT].count;
  cute_compiler_set_product(compiler, assemble ? CUTE_PRODUCT_CUBIN : job->product);
  CuteProgram *program;
  do {
    const char *target = job->target_count ? job->targets[job->program_count] : NULL;
    program =
        cute_compiler_set_target(compiler, target) != CUTE_OK
            ? NULL
            : cute_compile_file(compiler, file, cute_option_value(&job->options[OPTION_ENTRY]),
                                arguments->list, arguments->count);
    job->programs[job->program_count++] = program;
  } while (program && job->program_count < job->target_count);
  cute_compiler_destroy(compiler);
  return program || cute_tool_report();
}

static void report(const CuteProgram *program) {
  for (int i = 0; i < cute_program_kernel_count(program); i++) {
    const CuteKernel *kernel = cute_program_kernel(program, i);
    fprintf(stderr, "%s for %s: ", kernel->symbol, cute_program_target(program));
    if (kernel->registers)
      fprintf(stderr,
              "%d registers, %d bytes of stack, %d of spill stores, %d of spill loads, %d of "
              "static shared memory, ",
              kernel->registers, kernel->stack_bytes, kernel->spill_store_bytes,
              kernel->spill_load_bytes, kernel->static_shared_bytes);
    if (kernel->shared_bytes < 0)
      fprintf(stderr, "dynamic shared memory sized at the launch\n");
    else
      fprintf(stderr, "%" PRId64 " bytes of dynamic shared memory\n", kernel->shared_bytes);
  }
}

static bool emit(const CompileJob *job) {
  const Option *options = job->options;
  if (job->product == CUTE_PRODUCT_LIBRARY)
    return cute_library_write(job->output, job->programs, job->program_count,
                              cute_option_value(&options[OPTION_NAME]),
                              options[OPTION_TVM_FFI].count ? CUTE_LIBRARY_TVM_FFI : 0) ==
               CUTE_OK ||
           cute_tool_report();
  const CuteProgram *program = job->programs[0];
  if (cute_program_kernel_count(program) == 0)
    return cute_tool_fail("'%s' launches no kernel, so it has no code for a GPU",
                          cute_program_entry(program));
  Bytes code = {cute_program_ptx(program), strlen(cute_program_ptx(program))};
  if (job->product == CUTE_PRODUCT_CUBIN)
    code.data = cute_program_cubin(program, &code.size);
  return cute_file_write(job->output, code, DEFFILEMODE) || cute_tool_report();
}

static int compile_file(const char *file, const Option *options) {
  CompileJob job = {.options = options};
  if (!read_options(&job))
    return EXIT_USAGE;
  Arguments arguments;
  CuteSpace space = job.device.device_type == kDLCPU ? CUTE_SPACE_GENERIC : CUTE_SPACE_GMEM;
  bool ok = cute_arguments_parse(&arguments, &options[OPTION_ARG], space) &&
            compile_targets(&job, file, &arguments) &&
            cute_tool_check_output(job.output, file, job.programs[0], &arguments, NULL) &&
            emit(&job);
  for (int i = 0; i < job.program_count; i++) {
    if (ok && options[OPTION_REPORT].count)
      report(job.programs[i]);
    cute_program_destroy(job.programs[i]);
  }
  cute_arguments_destroy(&arguments);
  return ok ? EXIT_OK : EXIT_FAILED;
}

int main(int argc, char **argv) {
  const Tool tool = {"cute-compile",
                     "Compiles an entry of FILE. It needs no GPU, and reads no tensor's data.\n"
                     "A library takes several targets, or --device cpu for the simulator.",
                     OPTION_COUNT, table, compile_file};
  return cute_tool_main(&tool, argc, argv);
}
