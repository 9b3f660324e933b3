// The parts of cute-to-sim.
#ifndef CUTE_PASSES_LOWER_SIM_STEPS_H
#define CUTE_PASSES_LOWER_SIM_STEPS_H

#include "passes/lower/rewrite.h"

#include <mlir-c/Target/LLVMIR.h>

typedef struct Simulation {
  Rewrite *r;
  bool check_accesses;
  int site_count;
  MlirAttribute *sites;
  Map site_numbers;
  Map shared_addresses; // by the name of the variable
  // Of the current function, once something needs them.
  MlirValue operand_row, shared_base;
  int row_length;
  // To measure types.
  LLVMContextRef llvm;
  MlirTypeToLLVMIRTranslator types;
} Simulation;

// The number of a site at the builder's location, as a constant.
MlirValue cute_simulation_site(Simulation *s, const char *ptx);
// Replaces `op` with a call that runs `ptx`, whose operands are the op's results and operands.
void cute_simulation_execute(Simulation *s, MlirOperation op, const char *ptx);

// Replaces an op that stands for a GPU instruction. False if it is none.
bool cute_simulate_instruction(Simulation *s, MlirOperation op);

// Gives each variable in shared memory its address, and erases it.
void cute_simulation_place_shared(Simulation *s, MlirOperation gpu_module);
// Adapts an op that makes, converts or follows an address. False if it is none.
bool cute_simulate_memory(Simulation *s, MlirOperation op);

// Replaces a call of a function that only a GPU has. False if it is none.
bool cute_simulate_call(Simulation *s, MlirOperation op);

#endif
