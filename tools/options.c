// The command line that cute-run and cute-compile share, and their messages.
#include "tools/options.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *tool_name;
static bool printed_compile_error;

static const Option shared_options[SHARED_OPTION_COUNT] = {
    [OPTION_ENTRY] = {"--entry", OPTION_ONCE, "NAME",
                      .help = "the function; by default main, or the only public one"},
    [OPTION_ARG] = {"--arg", OPTION_REPEATED, "[NAME=]VALUE",
                    .help = "an argument, or a compile-time parameter"},
    [OPTION_DEVICE] = {"--device", OPTION_ONCE, "DEVICE",
                       .help = "auto, cpu (the simulator), cuda or cuda:N"},
    [OPTION_TARGET] = {"--target", OPTION_REPEATED, "sm_XX", .help = "the GPU to compile for"},
    [OPTION_INCLUDE] = {"-I", OPTION_REPEATED, "DIR", .help = "a folder to search for imports"},
    [OPTION_CHECK] = {"--check", .help = "make kernels check themselves"},
    [OPTION_LINE_INFO] = {"--line-info", .help = "record source lines for profilers"},
    [OPTION_NO_CACHE] = {"--no-cache", .help = "neither read nor write the disk cache"},
};

static const char value_help[] =
    "VALUE is one of:\n"
    "  @x.npy                   a tensor from a file\n"
    "  128x64xf16, ?x?xf16      a tensor of that shape; add :zeros, :iota, :random or :poison\n"
    "  %NAME                    the same tensor as an earlier argument\n"
    "  3, 1.5, true, none, f16, @function, (4,8):(1,4)\n"
    "A tensor may add :strides=(..), :offset=N, :align=N, :type=T, :space=S and :dynamic.\n"
    "The fields of a struct are given as NAME.FIELD=VALUE.\n\n"
    "Exit status: 0 success; 1 bad input, a failed run or a failed check; 2 bad usage.\n";

// ---- Messages

static void print_error(const char *format, va_list arguments) {
  fflush(stdout);
  fprintf(stderr, "%s: error: ", tool_name);
  vfprintf(stderr, format, arguments);
}

bool cute_tool_bad_usage(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_error(format, arguments);
  va_end(arguments);
  fprintf(stderr, "; see %s --help\n", tool_name);
  return false;
}

bool cute_tool_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  print_error(format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  return false;
}

static void print_diagnostic(void *data, bool is_error, const char *text) {
  (void)data;
  size_t length = strlen(text);
  fflush(stdout);
  fprintf(stderr, "%s%s", text, length && text[length - 1] == '\n' ? "" : "\n");
  printed_compile_error |= is_error;
}

bool cute_tool_report(void) {
  const char *message = cute_error_message();
  if (cute_error_status() == CUTE_ERROR_COMPILE && printed_compile_error)
    return false;
  if (!strstr(message, ": error: "))
    return cute_tool_fail("%s", message);
  print_diagnostic(NULL, false, message);
  return false;
}

static void print_help(const Tool *tool) {
  printf("usage: %s FILE [options]\n\n%s\n\n", tool->name, tool->summary);
  for (const Option *option = tool->options; option < tool->options + tool->option_count;
       option++) {
    int width = printf("  %s %s", option->name, option->placeholder ? option->placeholder : "");
    printf("%*s%s\n", width < 27 ? 27 - width : 1, "", option->help);
  }
  printf("  --help, --version\n\n%s", value_help);
}

// ---- Parsing

// Takes "--name=value" and "-Ivalue" too; `*attached` is that value, or NULL.
static Option *find_option(const Tool *tool, const char *word, const char **attached) {
  for (Option *option = tool->options; option < tool->options + tool->option_count; option++) {
    size_t length = strlen(option->name);
    if (strncmp(word, option->name, length) != 0 ||
        (word[length] && word[length] != '=' && length != 2))
      continue;
    *attached = word[length] ? word + length + (word[length] == '=') : NULL;
    return option;
  }
  return NULL;
}

// Reads the option at `*at`, and leaves `*at` on its last word.
static bool parse_option(const Tool *tool, char ***at) {
  const char *value = NULL;
  Option *option = find_option(tool, **at, &value);
  if (!option)
    return cute_tool_bad_usage("unknown option '%s'", **at);
  if (option->kind == OPTION_FLAG && value)
    return cute_tool_bad_usage("%s takes no value", option->name);
  if (option->kind != OPTION_FLAG && !value) {
    value = *++*at;
    if (!value)
      return cute_tool_bad_usage("%s needs %s", option->name, option->placeholder);
  }
  if (option->kind == OPTION_ONCE)
    option->count = 0; // the last one holds, so that a script's default can be overridden
  option->values[option->count++] = value;
  return true;
}

static int parse_and_run(const Tool *tool, char **argv) {
  const char *file = NULL;
  bool options_ended = false;
  for (char **at = argv + 1; *at; at++) {
    const char *word = *at;
    if (options_ended || word[0] != '-' || !word[1]) {
      if (file) {
        cute_tool_bad_usage("there are two files, '%s' and '%s'", file, word);
        return EXIT_USAGE;
      }
      file = word;
    } else if (strcmp(word, "--") == 0) {
      options_ended = true;
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
      print_help(tool);
      return EXIT_OK;
    } else if (strcmp(word, "--version") == 0) {
      printf("%s %s\n", tool->name, cute_version());
      return EXIT_OK;
    } else if (!parse_option(tool, &at)) {
      return EXIT_USAGE;
    }
  }
  if (file)
    return tool->run(file, tool->options);
  cute_tool_bad_usage("FILE is missing");
  return EXIT_USAGE;
}

int cute_tool_main(const Tool *tool, int argc, char **argv) {
  tool_name = tool->name;
  memcpy(tool->options, shared_options, sizeof shared_options);
  const char **values = (const char **)calloc((size_t)tool->option_count * argc, sizeof *values);
  if (!values) {
    cute_tool_fail("out of memory");
    return EXIT_FAILED;
  }
  for (int i = 0; i < tool->option_count; i++)
    tool->options[i].values = values + (size_t)i * argc;
  int status = parse_and_run(tool, argv);
  free((void *)values);
  if (status == EXIT_OK && (fflush(stdout) != 0 || ferror(stdout))) {
    cute_tool_fail("cannot write to the standard output");
    return EXIT_FAILED;
  }
  return status;
}

// ---- The shared options

const char *cute_option_value(const Option *option) {
  return option->count ? option->values[option->count - 1] : NULL;
}

bool cute_option_device(const Option *options, DLDevice *device) {
  const char *text = cute_option_value(&options[OPTION_DEVICE]);
  *device = (DLDevice){0};
  if (!text || strcmp(text, "auto") == 0)
    return true;
  device->device_type = strcmp(text, "cpu") == 0 ? kDLCPU : kDLCUDA;
  if (device->device_type == kDLCPU || strcmp(text, "cuda") == 0)
    return true;
  if (strncmp(text, "cuda:", 5) == 0 && text[5] >= '0' && text[5] <= '9') {
    char *end;
    long number = strtol(text + 5, &end, 10);
    device->device_id = (int32_t)number;
    if (!*end && number <= INT_MAX)
      return true;
  }
  return cute_tool_bad_usage("--device takes auto, cpu, cuda or cuda:N, not '%s'", text);
}

CuteCompiler *cute_tool_compiler(const Option *options, DLDevice device) {
  CuteCompiler *compiler = cute_compiler_create();
  if (!compiler)
    return NULL;
  cute_compiler_on_diagnostic(compiler, print_diagnostic, NULL);
  cute_compiler_set_device(compiler, device);
  cute_compiler_set_flag(compiler, CUTE_FLAG_CHECK, options[OPTION_CHECK].count);
  cute_compiler_set_flag(compiler, CUTE_FLAG_LINE_INFO, options[OPTION_LINE_INFO].count);
  cute_compiler_set_flag(compiler, CUTE_FLAG_CACHE, !options[OPTION_NO_CACHE].count);
  const Option *folders = &options[OPTION_INCLUDE];
  for (int i = 0; i < folders->count; i++) {
    if (cute_compiler_add_import_directory(compiler, folders->values[i]) != CUTE_OK) {
      cute_compiler_destroy(compiler);
      return NULL;
    }
  }
  return compiler;
}
