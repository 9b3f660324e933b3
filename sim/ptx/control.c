// Moves, branches, exits, and the instructions that only tune a GPU.
#include "sim/check/check.h"

static void run_mov_wide(Thread *thread, const PtxInstruction *instruction) {
  uint64_t halves[2] = {0};
  const PtxOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
  int bits = 128 / (from->count > to->count ? from->count : to->count);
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

static void run_selp(Thread *thread, const PtxInstruction *instruction) {
  set(thread, 0, low_bits(get(thread, get(thread, 3) & 1 ? 1 : 2), instruction->types[0]->bits));
}

static int compare(const PtxInstruction *instruction, uint64_t a, uint64_t b) {
  const PtxType *type = instruction->types[0];
  if (is_float(type)) {
    bool flush = instruction->modifiers[MODIFIER_FTZ];
    double x = cute_ptx_read_float(type, a, flush), y = cute_ptx_read_float(type, b, flush);
    return x < y ? IF_LESS : x > y ? IF_GREATER : x == y ? IF_EQUAL : IF_UNORDERED;
  }
  uint64_t bias = type->is_signed ? UINT64_C(1) << 63 : 0;
  uint64_t x = extend(type, a) + bias, y = extend(type, b) + bias;
  return x < y ? IF_LESS : x > y ? IF_GREATER : IF_EQUAL;
}

// p|q gets the comparison and its opposite, or those of the two lanes of a packed type.
static void run_setp(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  int wanted = instruction->modifiers[MODIFIER_COMPARE];
  Combine combine = instruction->modifiers[MODIFIER_COMBINE];
  uint64_t a = get(thread, 1), b = get(thread, 2), c = get(thread, 3);
  bool holds[2] = {compare(instruction, a, b) & wanted};
  holds[1] = type->lanes == 2 && type->bits < 64
                 ? (compare(instruction, a >> type->bits, b >> type->bits) & wanted) != 0
                 : !holds[0];
  for (int i = 0; i < 2; i++)
    set_item(thread, 0, i,
             cute_ptx_combine(combine, &cute_ptx_types[PTX_PRED], holds[i], c, false));
}

static void run_bra(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  int from = thread->next_instruction;
  thread->next_instruction = (int)get(thread, 0);
  if (thread->next_instruction < from)
    cute_spin_branch(thread);
}

static void run_exit(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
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
    {"selp", "", "*", "dsss", run_selp, 0},
    {"setp", "COMPARE and or xor ftz", "*", "dss?s", run_setp, 0},
    {"bra", "uni", "", "s", run_bra, 0},
    {"exit", "", "", "", run_exit, 0},
    {"trap", "", "", "", run_trap, 0},
    {"brkpt", "", "", "", run_trap, 0},
    {"nanosleep", "", "i", "s", run_nanosleep, 0},
    {"griddepcontrol.wait", "", "", "", run_grid_wait, 0},
    {"griddepcontrol.launch_dependents", "", "", "", run_grid_release, 0},
    {"prefetch", "SPACE CACHE L1 L2 tensormap", "", "a", run_hint, 0},
    {"prefetchu", "L1", "", "a", run_hint, 0},
    {"cp.async.bulk.prefetch", "tensor RANK L2 global tile CACHE", "", "a?ss", run_hint, 0},
    {"createpolicy.fractional", "CACHE", "i", "d?s", run_createpolicy, 0},
    {0},
};
