// The simulator's reader of PTX, which meets whatever cute.ptx was given.
#include "sim/sim.h"
#include "test/fuzz/fuzz.h"

static void load(void *input) {
  Site site = {"k.mlir:1:1", fuzz_text(input)};
  SimProgram *program = cute_sim_program_create(&site, 1);
  REQUIRE(program, "out of memory");
  cute_sim_program_destroy(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return fuzz_run(load, data, size); }
