// The parts of cute-to-sim.
#ifndef CUTE_PASSES_TO_SIM_STEPS_H
#define CUTE_PASSES_TO_SIM_STEPS_H

#include "passes/rewrite.h"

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
  Map extents;
} Simulation;

// The number of a site at the builder's location, as a constant.
MlirValue cute_simulation_site(Simulation *s, const char *ptx);
// Replaces `op` with a call that runs `ptx`, whose operands are the op's results and operands.
void cute_simulation_execute(Simulation *s, MlirOperation op, const char *ptx);
// The address of a copy of the value, which lasts until the next site.
MlirValue cute_simulation_spill(Simulation *s, MlirValue value);

// Whether the op stands for a GPU instruction.
bool cute_is_instruction(Arena *arena, MlirOperation op);
// The slot that each operand of such an op takes in its site. A tied one has its result's.
const int *cute_instruction_slots(Arena *arena, MlirOperation op);
// Leaves one read of each special register that never changes, at the top of the function.
void cute_simulation_merge_reads(Simulation *s, MlirOperation function);
// Keeps what a GPU's launch takes from the kernel: its limit of registers, and whether it starts
// early.
void cute_simulation_describe_launch(Simulation *s, MlirOperation function);
// Replaces an op that stands for a GPU instruction. False if it is none.
bool cute_simulate_instruction(Simulation *s, MlirOperation op);

// How many bytes a value of the type takes in memory.
int64_t cute_simulation_bytes(Simulation *s, MlirType type);
// Whether the op follows this operand as an address.
bool cute_follows_operand(MlirOperation op, int operand);
// Gives each variable in shared memory its address, and erases it.
void cute_simulation_place_shared(Simulation *s, MlirOperation gpu_module);
// Adapts an op that makes, converts or follows an address. False if it is none.
bool cute_simulate_memory(Simulation *s, MlirOperation op);

// Replaces a call of a function that only a GPU has. False if it is none.
bool cute_simulate_call(Simulation *s, MlirOperation op);

// ---- What the checker cannot see at run time. These only add ops, and come before all the above.

// A local variable, such as a fragment, that is only ever loaded and stored.
typedef struct Variable {
  MlirOperation alloca;
  int64_t bytes;
} Variable;

typedef struct VariableOffset {
  const Variable *variable;
  int64_t offset; // in bytes; -1 if only the run knows it
} VariableOffset;

// A function's ops, and where its pointers to variables point.
typedef struct Body {
  MlirOperation function;
  Ops ops;
  Map spots, blocks, incoming;
} Body;

typedef struct Incoming {
  MlirOperation branch;
  MlirValue value;
  const struct Incoming *next;
} Incoming;

Body cute_body_read(Simulation *s, MlirOperation function);
// Where a load or store reaches a variable, and how many bytes; NULL for any other op.
const VariableOffset *cute_body_access(Simulation *s, const Body *body, MlirOperation op,
                                       int64_t *bytes);
// What the branches to a block give for one of its arguments.
const Incoming *cute_body_incoming(const Body *body, MlirValue argument);
bool cute_body_dominates(const Body *body, MlirBlock above, MlirBlock block);

// Whether the op only takes values apart, puts them together or renames them.
bool cute_only_moves(MlirOperation op);

// These call cute_sim_origin, cute_sim_accumulator, cute_sim_use_tensor_loads and
// cute_sim_unwritten.
void cute_show_origins(Simulation *s, const Body *body);
void cute_show_accumulators(Simulation *s, const Body *body);
void cute_show_tensor_loads(Simulation *s, const Body *body);
void cute_show_unwritten(Simulation *s, const Body *body);
// Calls cute_sim_loop and cute_sim_work, also without checks. It adds uses, so it comes last.
void cute_show_loops(Simulation *s, const Body *body);

#endif
