// cute-trial: runs the GEMM kernels of a GPU's architecture on it, and prints a report.
//
// A kernel that has never met the hardware may hang or fault, so each runs in a child process.
#include "tools/cute-trial/exercise.h"

#include <cute/cute.h>

#include <fnmatch.h>
#include <getopt.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const char help[] =
    "usage: cute-trial [options] [PATTERN...]\n\n"
    "Runs each GEMM kernel of this GPU's architecture in a child process, compares every element\n"
    "with the CPU's, times it, and prints a report. If all pass, operators that no GPU had run "
    "may\n"
    "come first on this model of GPU. A PATTERN, such as 'sm100_*_clc', picks variants instead,\n"
    "and then a pass is not stored.\n\n"
    "  --device DEVICE          cuda (the default), cuda:N, or cpu for the simulator\n"
    "  --target sm_XX           by default the GPU's; with it, nothing is stored\n"
    "  --limit SECONDS          for each kernel; 120 by default\n"
    "  --help, --version\n\n"
    "Exit status: 0 all passed; 1 one did not, or there is no GPU; 2 bad usage.\n";

typedef struct Session {
  Bench bench;
  const char *device, *child; // `child` is the variant that this process is to run, if it is one
  unsigned limit;
  bool has_own_target;
  char **patterns;
  char own[2][32]; // the name of the architecture's plain kernel, and a pattern of its operators
} Session;

static int refuse(const char *what, const char *word) {
  fprintf(stderr, "cute-trial: error: %s, not '%s'; see cute-trial --help\n", what, word);
  return EXIT_USAGE;
}

static int report_failure(void) {
  fflush(stdout);
  fprintf(stderr, "cute-trial: error: %s\n", cute_error_message());
  return EXIT_FAILURE;
}

// -1 if `text` is not a number from 0 up.
static int natural(const char *text) {
  size_t digits = strspn(text, "0123456789");
  return digits && digits < 8 && !text[digits] ? (int)strtol(text, NULL, 10) : -1;
}

// The exit status, or -1 to go on.
static int read_options(Session *s, int argc, char **argv) {
  static const struct option options[] = {{"device", 1, NULL, 'd'},
                                          {"target", 1, NULL, 't'},
                                          {"limit", 1, NULL, 'l'},
                                          {"child", 1, NULL, 'c'},
                                          {"version", 0, NULL, 'v'},
                                          {"help", 0, NULL, 'h'},
                                          {0}};
  for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;)
    switch (letter) {
    case 'd': s->device = optarg; break;
    case 't': s->bench.target = optarg; break;
    case 'c': s->child = optarg; break;
    case 'l':
      if (natural(optarg) < 1)
        return refuse("--limit takes a positive number of seconds", optarg);
      s->limit = (unsigned)natural(optarg);
      break;
    case 'v': printf("cute-trial %s\n", cute_version()); return EXIT_SUCCESS;
    case 'h': fputs(help, stdout); return EXIT_SUCCESS;
    default: return EXIT_USAGE;
    }
  s->patterns = argv + optind;
  s->has_own_target = !s->bench.target;
  if (strcmp(s->device, "cpu") == 0)
    s->bench.device = (DLDevice){kDLCPU, 0};
  else if (strncmp(s->device, "cuda:", 5) == 0 && natural(s->device + 5) >= 0)
    s->bench.device.device_id = natural(s->device + 5);
  else if (strcmp(s->device, "cuda") != 0)
    return refuse("--device takes cpu, cuda or cuda:N", s->device);
  return -1;
}

static void print_warning(void *unused, bool is_error, const char *text) {
  (void)unused;
  if (!is_error && !strstr(text, "cute-trial"))
    printf(" [%s]", text);
}

// Adds the architecture's plain kernel, gemm_smXX.mlir, which lies beside the operators.
static bool open_catalogue(Session *s) {
  Bench *bench = &s->bench;
  if (!bench->target)
    bench->target = bench->device.device_type == kDLCPU
                        ? cute_device_or_env_target()
                        : cute_device_target(bench->device.device_id);
  bool unused = false;
  if (!bench->target || cute_device_or_env_supports(bench->target, &unused) != CUTE_OK ||
      !(bench->catalogue = cute_catalogue_create()))
    return false;
  char *suffix = NULL, path[4096];
  long sm = strtol(bench->target + strcspn(bench->target, "0123456789"), &suffix, 10);
  int architecture = !*suffix || sm >= 120 ? 80 : sm >= 100 ? 100 : 90;
  snprintf(s->own[0], sizeof *s->own, "gemm_sm%d", architecture);
  snprintf(s->own[1], sizeof *s->own, "sm%d_*", architecture);
  const char *other = cute_catalogue_variant(bench->catalogue, 0)->path;
  snprintf(path, sizeof path, "%.*s/%s.mlir", (int)(strrchr(other, '/') - other), other, s->own[0]);
  CuteVariant plain = {sizeof plain,
                       s->own[0],
                       path,
                       NULL,
                       bench->target,
                       "f16 bf16",
                       .aligned = true,
                       .tile = {128, 128, 64},
                       .cluster = {1, 1},
                       .stages = 4,
                       .tile_scheduler = "static"};
  cute_catalogue_on_diagnostic(bench->catalogue, print_warning, NULL);
  return cute_catalogue_add(bench->catalogue, &plain) == CUTE_OK;
}

// One operator of mma.sync goes along, to compare with, and to show if the fault is elsewhere.
static bool is_picked(const Session *s, const char *name) {
  const char *const usual[] = {s->own[0], s->own[1], "sm80_128x128x32_1x1_static", NULL};
  for (const char *const *p = *s->patterns ? (const char *const *)s->patterns : usual; *p; p++)
    if (fnmatch(*p, name, 0) == 0)
      return cute_trial_applies(&s->bench, name);
  return false;
}

static bool run_child(const Session *s, const char *name) {
  char limit[16];
  snprintf(limit, sizeof limit, "%u", s->limit);
  const char *words[] = {"cute-trial", "--device", s->device, "--target", s->bench.target,
                         "--limit",    limit,      "--child", name,       NULL};
  printf("%-40s", name);
  fflush(stdout);
  pid_t child = 0;
  int status = posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *const *)words, environ);
  if (status) {
    printf(" FAILED: it cannot start: %s\n", strerror(status));
    return false;
  }
  // The child's alarm ends it even if it waits in the driver, or if this process is gone.
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    printf(" FAILED: not done after %u s\n", s->limit);
  else if (WIFSIGNALED(status))
    printf(" FAILED: %s\n", strsignal(WTERMSIG(status)));
  else
    puts(status ? " FAILED" : " exact");
  return status == 0;
}

static int run_all(const Session *s) {
  const Bench *bench = &s->bench;
  bool on_gpu = bench->device.device_type == kDLCUDA;
  char device[256] = "the simulator";
  if (on_gpu && cute_device_describe(bench->device.device_id, device, sizeof device) != CUTE_OK)
    return report_failure();
  printf("cute-mlir %s for %s on %s\n", cute_version(), bench->target, device);
  int count = 0, passed = 0;
  const CuteVariant *v;
  for (int i = 0; (v = cute_catalogue_variant(bench->catalogue, i)); i++)
    if (is_picked(s, v->name)) {
      count++;
      passed += run_child(s, v->name);
    }
  if (!count) {
    cute_error_set(CUTE_ERROR_ARGUMENT, "no dense GEMM for %s has such a name", bench->target);
    return report_failure();
  }
  printf("%d of %d kernels passed.\n", passed, count);
  if (on_gpu && s->has_own_target && (!*s->patterns || passed < count)) {
    if (cute_catalogue_record_trial(bench->catalogue, bench->device.device_id, passed == count))
      return report_failure();
    puts("That is stored for this model of GPU. Please send us this report.");
  }
  return passed == count ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
  Session s = {.bench.device = {kDLCUDA, 0}, .device = "cuda", .limit = 120};
  int status = read_options(&s, argc, argv);
  if (status >= 0)
    return status;
  if (s.child)
    alarm(s.limit);
  if (!open_catalogue(&s))
    status = report_failure();
  else if (s.child)
    status = cute_trial_exercise(&s.bench, s.child) ? EXIT_SUCCESS : EXIT_FAILURE;
  else
    status = run_all(&s);
  cute_catalogue_destroy(s.bench.catalogue);
  return status;
}
