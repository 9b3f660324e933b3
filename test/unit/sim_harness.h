// Runs C functions as simulated kernels. Each use of PTX() or SITE() is a site at its own line.
#ifndef CUTE_TEST_UNIT_SIM_HARNESS_H
#define CUTE_TEST_UNIT_SIM_HARNESS_H

#include "sim/abi.h"
#include "sim/sim.h"
#include "test/unit/check.h"

extern const Site first_site[] __asm__("__start_sim_sites"), last_site[] __asm__(
                                                                 "__stop_sim_sites");

#define QUOTE(text) #text
#define LOCATION(line) "kernel:" QUOTE(line) ":1"
#define SITE(text)                                                                                 \
  ({                                                                                               \
    __attribute__((section("sim_sites"), used)) static const Site site = {LOCATION(__LINE__),      \
                                                                          text};                   \
    (int32_t)(((uintptr_t)&site - (uintptr_t)first_site) / sizeof site);                           \
  })

// Gives operand $0 afterwards.
#define PTX(text, ...)                                                                             \
  ({                                                                                               \
    uint64_t ptx_operands[] = {__VA_ARGS__};                                                       \
    cute_sim_execute(SITE(text), ptx_operands);                                                    \
    ptx_operands[0];                                                                               \
  })

#define SPECIAL(name) ((uint32_t)PTX("mov.u32 $0, %" name ";", 0))
#define SYNC_THREADS() PTX("bar.sync 0;", 0)
#define SYNC_CLUSTER() PTX("barrier.cluster.arrive; barrier.cluster.wait;", 0)
#define MBARRIER_WAIT(address, parity)                                                             \
  PTX("{ .reg .pred p; again${:uid}: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1;"        \
      "@!p bra again${:uid}; }",                                                                   \
      address, parity)

enum { SHARED = SIM_DYNAMIC_SHARED };

static inline void *shared(uint32_t address) { return cute_sim_shared_base() + address; }

typedef struct Run {
  SimulatedKernel *kernel;
  int blocks, threads, cluster, sms;
  bool check, report;
  int tensor_count;
  const SimTensor *tensors;
} Run;

static char run_output[4096];

static inline void keep_output(void *data, const char *text, size_t size) {
  (void)data;
  size_t used = strlen(run_output);
  snprintf(run_output + used, sizeof run_output - used, "%.*s", (int)size, text);
}

// The errors of the launch; "" if it succeeded.
static inline const char *run_launch(Run run) {
  static char errors[8192];
  SimProgram *program = cute_sim_program_create(first_site, (int)(last_site - first_site));
  SimLaunch launch = {.program = program,
                      .kernel = run.kernel,
                      .location = "launch:1:1",
                      .device = {run.sms ? run.sms : 4, 232448},
                      .size = {{run.blocks ? run.blocks : 1, 1, 1},
                               {run.threads ? run.threads : 1, 1, 1},
                               {run.cluster ? run.cluster : 1, 1, 1},
                               128 * INT64_C(1024)},
                      .check = run.check,
                      .tensor_count = run.tensor_count,
                      .tensors = run.tensors,
                      .on_print = keep_output,
                      .on_memory_report = run.report ? keep_output : NULL};
  char *error = NULL;
  run_output[0] = '\0';
  bool succeeded = cute_sim_launch(&launch, &error) == SIM_SUCCEEDED;
  snprintf(errors, sizeof errors, "%s", succeeded ? "" : error ? error : "out of memory");
  free(error);
  cute_sim_program_destroy(program);
  return errors;
}

#define RUN(...) run_launch((Run){.kernel = __VA_ARGS__})
#define KERNEL(name) static void name(__attribute__((unused)) void *const *parameters)

static inline uint32_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(state >> 33);
}

#endif
