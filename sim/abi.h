// What a kernel compiled for the simulator calls. Each function acts for the running thread.
//
// The kernel is the very code that would go to the GPU, compiled for the CPU, with each GPU
// instruction replaced by a call. The simulator reads the instruction's PTX text and knows
// nothing of the compiler's layouts, so a wrong layout cannot cancel itself out.
//
// A global or generic address is a host address. A shared address is a 32-bit offset into the
// block's window, as on a GPU.
#ifndef CUTE_SIM_ABI_H
#define CUTE_SIM_ABI_H

#include <stdint.h>

// Dynamic shared memory starts at SIM_DYNAMIC_SHARED, and static shared variables are placed
// downwards from SIM_SHARED_END, the reach of a matrix descriptor. Nothing lies at address 0.
enum { SIM_DYNAMIC_SHARED = 1024, SIM_SHARED_END = 256 * 1024 };

// Runs the PTX of a site. Operand $i is operands[i], zero-extended from its bits; a predicate is
// 0 or 1. Results come first, and one that is also an input ("+r") holds its value on entry.
// An instruction that the simulator does not know fails the launch, with the site's location.
void cute_sim_execute(int32_t site, uint64_t *operands);

// The host address of shared address 0 for this thread's block.
char *cute_sim_shared_base(void);

typedef enum AccessKind { ACCESS_LOAD, ACCESS_STORE, ACCESS_ATOMIC } AccessKind;

typedef enum AccessOrder {
  ORDER_UNSTATED,
  ORDER_WEAK,
  ORDER_RELAXED = 4,
  ORDER_ACQUIRE = ORDER_RELAXED | 1,
  ORDER_RELEASE = ORDER_RELAXED | 2,
  ORDER_ACQUIRE_RELEASE = ORDER_ACQUIRE | ORDER_RELEASE,
} AccessOrder;

// The system's scope counts as the device's.
typedef enum AccessScope { SCOPE_UNSTATED, SCOPE_BLOCK, SCOPE_CLUSTER, SCOPE_DEVICE } AccessScope;

// Comes before each load and store outside registers, in code compiled with --check. `kind` is
// AccessKind | AccessOrder << 8 | AccessScope << 16.
void cute_sim_access(int32_t site, const void *address, int32_t bytes, int32_t alignment,
                     int32_t kind);

// Takes the place of that call before a store, and tells the bytes that it is about to write.
void cute_sim_store(int32_t site, const void *address, int32_t bytes, int32_t alignment,
                    int32_t kind, const void *value);

// With --check, says where the pointer in operand `slot` of the next site, or of the next access
// (slot 0), came from: from the shared allocation of `bytes` at `base` that `site` made, or, if
// `bytes` is 0, from the entry's tensor number `element_bits` - 1, or if there is none of that
// number, from the tensor that holds the address `base`. An allocation of INT32_MAX bytes ends with
// the launch's shared memory.
void cute_sim_origin(int32_t site, int32_t slot, uint64_t base, int32_t bytes,
                     int32_t element_bits);

// With --check, in a kernel with a restrict parameter: says through which parameter the next load
// or store goes.
void cute_sim_parameter(int32_t site, uint64_t address, int32_t bytes, int32_t parameter,
                        int32_t is_restricted, int32_t kind);

typedef enum RegisterUse {
  USE_STORE = -1,
  USE_ADDRESS = -2,
  USE_BRANCH = -3,
  USE_UNFOLLOWED = -4, // anything else that loses track of the value
} RegisterUse;

// With --check, says that a value depends on an unwritten register, such as the one that
// `read_site` reads. `use` is a RegisterUse, or the slot that the value takes in the next site.
void cute_sim_unwritten(int32_t site, int32_t read_site, int32_t use);

// With --check, these enclose a shuffle. They take the unwritten bits of its operand, and give
// those of its result: all, if it read a lane that took no part. Without them such a read is a
// finding.
void cute_sim_shuffle_begin(uint32_t unwritten);
uint32_t cute_sim_shuffle_end(void);

enum { SIM_ACCUMULATORS = 64 };

// With --check, says that the next wgmma updates a numbered set of registers (ACCESS_ATOMIC), or
// that ordinary code loads or stores one of them.
void cute_sim_accumulator(int32_t site, int32_t number, int32_t kind);

// With --check, comes before a use of registers that a tcgen05.ld may have written.
void cute_sim_use_tensor_loads(void);

// Comes before each atomic or volatile access, so that a polling loop lets other threads run.
void cute_sim_yield(int32_t site);

// The simulator's notes on a loop, in the thread's frame.
typedef struct SimLoop {
  uint64_t turns; // the kernel sets this to 0 as it enters the loop
  uint64_t mark, lap, last_lap, like_laps, instructions, round;
} SimLoop;

// Starts each turn of a loop that may never end. `trace` is a hash of the last turn: of the values
// that it started with, but for those that decide nothing, and of all that it read.
void cute_sim_loop(int32_t site, SimLoop *loop, uint64_t trace);

// Other loops call this after about SIM_WORK ops, so that a long launch can be interrupted.
enum { SIM_WORK = 1 << 16 };
void cute_sim_work(void);

// Starts a kernel that has .maxnreg or .minnctapersm; the other one may be 0.
void cute_sim_limit_registers(int32_t most, int32_t least_blocks);

// A failed check, as cute_host_fail. Ends the launch, and does not return.
void cute_sim_fail(int32_t site, const char *message, int64_t a, int64_t b, int64_t c, int64_t d);

// CUDA's vprintf.
int32_t cute_sim_print(const char *format, const void *arguments);

#endif
