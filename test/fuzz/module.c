// The loader of whole PTX modules, and a checked launch of whatever loads.
#include "sim/module/module.h"
#include "test/fuzz/fuzz.h"

#include <cute/interrupt.h>
#include <cute/status.h>

enum { WORDS = 256, SHARED_BYTES = 2048 };

static bool give_up(void) { return true; }

// Each 64-bit parameter is the one array, and the others are zero.
static void launch(Arena *arena, const PtxModule *module) {
  const PtxFunction *entry = module->entry->function;
  uint32_t *words = CUTE_NEW(arena, uint32_t, WORDS);
  void **parameters = CUTE_NEW(arena, void *, (size_t)entry->parameter_count + 1);
  for (int i = 0; i < entry->parameter_count; i++)
    parameters[i] = entry->parameters[i].size == sizeof words
                        ? (void *)&words
                        : CUTE_NEW(arena, char, entry->parameters[i].size + 1);
  SimTensor tensor = {"x", words, 32, 1, &(int64_t){WORDS}, &(int64_t){1}, false, 0};
  SimLaunch launch = {.program = &module->program,
                      .kernel = cute_ptx_module_kernel,
                      .module = module,
                      .confined = true,
                      .location = module->location,
                      .device = {1, 227 << 10},
                      .size = {{1, 1, 1},
                               {module->code.instruction_count % 2 ? 32 : 128, 1, 1},
                               {1, 1, 1},
                               SHARED_BYTES},
                      .parameters = parameters,
                      .tensor_count = 1,
                      .tensors = &tensor};
  for (int check = 0; check < 2; check++) {
    char *error = NULL;
    launch.check = check;
    SimOutcome outcome = cute_sim_launch(&launch, &error);
    REQUIRE(outcome != SIM_FAILED || (error && strstr(error, ": error: ")),
            "a launch has no error");
    free(error);
  }
}

// The driver's functions follow pointers that only the handler of faults guards, and ASan comes
// before that.
static bool calls_the_driver(const PtxModule *module) {
  bool calls = false;
  for (int i = 0; i < module->symbol_count; i++)
    calls |= module->symbols[i].function && module->symbols[i].function->builtin;
  return calls;
}

static void load(void *data) {
  Input *input = data;
  PtxModule *module = cute_ptx_module_load("k.ptx", fuzz_text(input), NULL);
  const char *error = module ? module->unsimulated : cute_error_message();
  REQUIRE(!error || (strncmp(error, "k.ptx:", 6) == 0 && strstr(error, ": error: ")),
          "this has no location: %s", error);
  cute_set_interrupt_check(give_up);
  if (!error && !calls_the_driver(module))
    launch(&input->arena, module);
  cute_ptx_module_destroy(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return fuzz_run(load, data, size); }
