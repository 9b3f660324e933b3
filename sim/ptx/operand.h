// How an instruction reads and writes the operands of its thread, and finds memory.
#ifndef CUTE_SIM_PTX_OPERAND_H
#define CUTE_SIM_PTX_OPERAND_H

#include "sim/report.h"

static inline uint64_t read_term(const Thread *thread, const PtxValue *term) {
  uint64_t value = term->value;
  if (term->kind == VALUE_OPERAND)
    value = thread->operands[value];
  else if (term->kind == VALUE_LOCAL)
    value = thread->locals[value];
  else if (term->kind == VALUE_FRAME)
    value += thread->frame;
  else if (term->kind == VALUE_SHARED)
    value += (uint64_t)thread->block->rank * WINDOW_STRIDE;
  else if (term->kind == VALUE_SPECIAL)
    value = cute_ptx_specials[value / 3].read(thread, (int)(value % 3));
  return term->negated ? ~value & 1 : value;
}

static inline void write_term(Thread *thread, const PtxValue *term, uint64_t value) {
  if (term->kind == VALUE_OPERAND)
    thread->operands[term->value] = value;
  else if (term->kind == VALUE_LOCAL)
    thread->locals[term->value] = value;
}

// Value `item` of operand `index` of the instruction that the thread stands at. An absent operand
// reads as 0, and takes what is written to it.
static inline uint64_t get_item(const Thread *thread, int index, int item) {
  return read_term(thread, &thread->instruction->operands[index].terms[item]);
}

static inline void set_item(Thread *thread, int index, int item, uint64_t value) {
  write_term(thread, &thread->instruction->operands[index].terms[item], value);
}

static inline uint64_t get(const Thread *thread, int index) { return get_item(thread, index, 0); }
static inline uint32_t get32(const Thread *thread, int index) {
  return (uint32_t)get(thread, index);
}
static inline void set(Thread *thread, int index, uint64_t value) {
  set_item(thread, index, 0, value);
}

// Fails the launch unless the operand has this many terms.
void cute_operand_need(Thread *thread, int index, int count);
// The two halves of a 128-bit operand, which must be a register that the site declares.
uint64_t *cute_operand_wide(Thread *thread, int index);
uint64_t cute_operand_address(const Thread *thread, int index);

// A byte of memory.
typedef struct HostByte {
  char *host;
  Block *block; // the owner of shared memory; NULL for global memory
} HostByte;

static inline uint32_t shared_address(HostByte place) {
  return (uint32_t)(place.host - place.block->window);
}

static inline HostByte place_after(HostByte place, size_t bytes) {
  return (HostByte){place.host + bytes, place.block};
}

static inline bool is_private(Window window) {
  return window >= WINDOW_LOCAL && window <= WINDOW_CONST;
}

// Where an address points, with no check but that its block exists.
HostByte cute_place_of(Thread *thread, Window window, uint64_t address);
// The address by which the thread reaches that shared memory from any block of its cluster.
uint32_t cute_place_cluster_address(const Thread *thread, HostByte place);
// The same as cute_place_of for an access, which fails the launch where a GPU would.
HostByte cute_place_find(Thread *thread, Window window, uint64_t address, uint32_t bytes,
                         uint32_t alignment);
HostByte cute_operand_place(Thread *thread, int index, Window window, uint32_t bytes,
                            uint32_t alignment);
// The same where the instruction needs shared memory.
HostByte cute_operand_shared(Thread *thread, int index, Window window, uint32_t bytes,
                             uint32_t alignment);
// Comes before a store. Fails the launch if a module was not given that byte to write.
void cute_place_will_write(Thread *thread, HostByte place);
// The same address in another block of the cluster.
HostByte cute_place_in_block(Thread *thread, HostByte place, uint32_t rank);

// One lane of a float; `flush` takes a subnormal number for zero.
double cute_ptx_read_float(const PtxType *type, uint64_t bits, bool flush);
// The bits of one lane of a result, after the rounding, .ftz, .sat and .relu of the instruction.
uint64_t cute_ptx_write_float(const PtxInstruction *instruction, const PtxType *type, double value);
// What atomics and reductions give, from the old value and their operand. With `in_global` it is
// the adder of `atom` and `red` on global memory.
uint64_t cute_ptx_combine(Combine combine, const PtxType *type, uint64_t old, uint64_t operand,
                          bool in_global);

// A swizzle over rows of `span` bytes, as it acts on shared addresses; a span of 16 is none.
static inline uint32_t swizzle_address(uint32_t address, uint32_t span) {
  return address ^ (address >> 3 & (span - 16));
}

// The swizzle of 128 bytes that moves 32 at a time.
static inline uint32_t swizzle_wide_atoms(uint32_t address) {
  return address ^ (address >> 2 & 0x60);
}

#endif
