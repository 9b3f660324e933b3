// Moves, branches, exits, and the instructions that only tune a GPU.
#include "sim/check/check.h"
#include "sim/module/run.h"

static void run_mov_wide(Thread *thread, const PtxInstruction *instruction) {
  uint64_t halves[2] = {0};
  const PtxOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
  int parts = from->count > to->count ? from->count : to->count, bits = 128 / parts;
  if (parts > 4 || parts == 3)
    cute_thread_fail(thread, "'%s' cannot have %d parts", instruction->name, parts);
  if (from->count == 1)
    memcpy(halves, cute_operand_wide(thread, 1), sizeof halves);
  else
    for (int i = 0; i < from->count; i++)
      halves[i * bits / 64] |= low_bits(get_item(thread, 1, i), bits) << i * bits % 64;
  if (to->count == 1)
    memcpy(cute_operand_wide(thread, 0), halves, sizeof halves);
  else
    for (int i = 0; i < to->count; i++)
      set_item(thread, 0, i, low_bits(halves[i * bits / 64] >> i * bits % 64, bits));
}

// With .v2 or .v4 each register is moved by itself.
static void run_mov_vector(Thread *thread, const PtxInstruction *instruction) {
  int count = instruction->operands[1].count;
  cute_operand_need(thread, 0, instruction->opcode->variant);
  cute_operand_need(thread, 1, instruction->opcode->variant);
  uint64_t values[4];
  for (int i = 0; i < count; i++)
    values[i] = low_bits(get_item(thread, 1, i), instruction->types[0]->bits);
  for (int i = 0; i < count; i++)
    set_item(thread, 0, i, values[i]);
}

// A vector on either side packs or unpacks, lowest part first.
static void run_mov(Thread *thread, const PtxInstruction *instruction) {
  int bits = instruction->types[0]->bits * instruction->types[0]->lanes;
  int to = instruction->operands[0].count, from = instruction->operands[1].count;
  if (bits == 128) {
    run_mov_wide(thread, instruction);
  } else if (to == 1 && from == 1) {
    set(thread, 0, low_bits(get(thread, 1), bits));
  } else {
    uint64_t value = 0;
    for (int i = 0; i < from; i++)
      value |= low_bits(get_item(thread, 1, i), bits / from) << i * (bits / from);
    for (int i = 0; i < to; i++)
      set_item(thread, 0, i, low_bits(value >> i * (bits / to), bits / to));
  }
}

static void run_bra(Thread *thread, const PtxInstruction *instruction) {
  const PtxOperand *targets = &instruction->operands[instruction->operand_count - 1];
  uint32_t index = instruction->operand_count == 2 ? get32(thread, 0) : 0;
  if (instruction->operand_count == 2 && index >= (uint32_t)targets->count)
    cute_thread_fail(thread, "out-of-bounds: '%s' has %d targets, and its index is %u",
                     instruction->name, targets->count, index);
  int from = thread->next_instruction;
  thread->next_instruction = (int)targets->terms[index].value;
  if (thread->next_instruction < from)
    cute_spin_branch(thread);
}

static void run_exit(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_ptx_module_unwind(thread);
  cute_thread_exit(thread);
}

static void run_trap(Thread *thread, const PtxInstruction *instruction) {
  cute_thread_fail(thread, "the kernel reached '%s'", instruction->name);
}

static void run_nanosleep(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  thread->machine->ticks += get32(thread, 0);
  cute_thread_poll(thread);
}

// One launch ends before the next starts, so only the checker knows that they could overlap.
static void run_grid_wait(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  if (thread->order)
    cute_overlap_wait(thread);
}

static void run_grid_release(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  if (thread->order)
    cute_overlap_release(thread);
}

// Caches do not show in results.
static void run_hint(Thread *thread, const PtxInstruction *instruction) {
  (void)thread, (void)instruction;
}

static void run_createpolicy(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  set(thread, 0, 0);
}

const Opcode cute_ptx_control[] = {
    {"mov", "", "*", "DS", run_mov, 0},
    {"mov.v2", "", "*", "DS", run_mov_vector, 2},
    {"mov.v4", "", "*", "DS", run_mov_vector, 4},
    {"bra", "uni", "", "l", run_bra, 0},
    {"brx.idx", "uni", "", "sL", run_bra, 0},
    {"exit", "", "", "", run_exit, 0},
    {"trap", "", "", "", run_trap, 0},
    {"brkpt", "", "", "", run_trap, 0},
    {"nanosleep", "", "i", "s", run_nanosleep, 0},
    {"griddepcontrol.wait", "", "", "", run_grid_wait, 0},
    {"griddepcontrol.launch_dependents", "", "", "", run_grid_release, 0},
    {"prefetch", "SPACE CACHE L1 L2 tensormap", "", "a", run_hint, 0},
    {"prefetchu", "L1", "", "a", run_hint, 0},
    {"cp.async.bulk.prefetch", "tensor RANK L2 global tile tile::gather4 CACHE", "", "a?ss",
     run_hint, 0},
    {"applypriority", "global CACHE", "", "as", run_hint, 0},
    {"discard", "global L2", "", "as", run_hint, 0},
    {"pmevent", "mask", "", "s", run_hint, 0},
    {"createpolicy.range", "global CACHE", "i", "dass", run_createpolicy, 0},
    {"createpolicy.cvt", "L2", "i", "ds", run_createpolicy, 0},
    {"createpolicy.fractional", "CACHE", "i", "d?s", run_createpolicy, 0},
    {0},
};
