// Findings about registers, which compiled code tracks and reports: values that nothing has
// written, or that a shuffle took from a missing lane, and accumulators that a wgmma still has.
#include "sim/check/check.h"

// False if it was reported before.
static bool report_stray(const Thread *lanes, const StrayShuffle *stray) {
  if (!cute_report_is_new(lanes->machine, "missing-lanes", stray->site, NO_SITE))
    return false;
  cute_report_error(lanes->machine, stray->site,
                    "missing-lanes: in a shuffle, %s reads lane %u, which %s",
                    cute_name_thread(&lanes[stray->reader]).text, stray->source,
                    lanes[stray->source].index >= lanes->machine->block_threads
                        ? "lies beyond the block's last thread"
                    : stray->source_exited ? "has exited"
                                           : "is not in the mask");
  return true;
}

// Reading past the last lane is how a partial warp reduces, so a followed value may be dropped.
void cute_registers_shuffle(Thread *lanes, uint32_t mask, const uint32_t *sources) {
  uint32_t unwritten[WARP_SIZE];
  StrayShuffle strays[WARP_SIZE];
  FOR_EACH_BIT (lane, mask) {
    const ThreadOrder *order = lanes[lane].order;
    unwritten[lane] = order->shuffle.followed ? order->shuffle.unwritten : 0;
    strays[lane] = order->stray;
  }
  FOR_EACH_BIT (lane, mask) {
    ThreadOrder *order = lanes[lane].order;
    uint32_t source = sources[lane];
    bool missing = !(mask >> source & 1);
    StrayShuffle stray = {true, lanes[lane].awaited >> source & 1, (uint8_t)lane, (uint8_t)source,
                          lanes[lane].site};
    order->shuffle.unwritten = missing ? UINT32_MAX : unwritten[source];
    if (missing && !order->shuffle.followed)
      report_stray(lanes, &stray);
    else if (order->shuffle.unwritten && !order->stray.happened)
      order->stray = missing ? stray : strays[source];
  }
}

static void report_unwritten(Thread *thread, int read_site, const char *what) {
  Machine *machine = thread->machine;
  if (thread->order->stray.happened) {
    if (report_stray(thread->warp->lanes, &thread->order->stray))
      cute_report_note(machine, thread->site, "in %s, %s depends on that",
                       cute_name_thread(thread).text, what);
    return;
  }
  if (!cute_report_is_new(machine, "uninitialized", thread->site, read_site))
    return;
  cute_report_error(machine, thread->site,
                    "uninitialized: in %s, %s depends on a register that nothing has written",
                    cute_name_thread(thread).text, what);
  cute_report_note(machine, read_site, "such a register can be read here");
}

void cute_registers_unwritten(Thread *thread, int read_site, int use) {
  ThreadOrder *order = thread->order;
  if (use == USE_UNFOLLOWED) {
    if (order->stray.happened)
      report_unwritten(thread, read_site, "an operand");
  } else if (use < 0) {
    report_unwritten(thread, read_site,
                     use == USE_STORE     ? "a stored value"
                     : use == USE_ADDRESS ? "an address"
                                          : "a branch");
  } else if (use < MAX_SLOTS) {
    order->has_unwritten = true;
    order->unwritten_read_site = read_site;
    order->unwritten[use / 64] |= UINT64_C(1) << use % 64;
  }
}

static bool is_unwritten(const ThreadOrder *order, const PtxOperand *operand) {
  for (const PtxValue *term = operand->terms; term < operand->terms + operand->count; term++)
    if (term->kind == VALUE_OPERAND && term->value < MAX_SLOTS &&
        order->unwritten[term->value / 64] >> term->value % 64 & 1)
      return true;
  return false;
}

static bool is_wgmma(const PtxInstruction *instruction) {
  return strcmp(instruction->opcode->pattern, "wgmma.mma_async") == 0;
}

// The operand that a product is added to; -1 if there is none.
static int addend_of(const Thread *thread) {
  const char *pattern = thread->instruction->opcode->pattern;
  if (is_wgmma(thread->instruction))
    return get(thread, 3) & 1 ? 0 : -1;
  return strncmp(pattern, "mma.", 4) == 0 ? 3 : -1;
}

// What follows an address in an instruction goes to memory.
void cute_registers_check_operands(Thread *thread) {
  const PtxInstruction *instruction = thread->instruction;
  ThreadOrder *order = thread->order;
  int addend = addend_of(thread);
  bool reaches_memory = false;
  for (int i = 0; i < instruction->operand_count; i++) {
    const PtxOperand *operand = &instruction->operands[i];
    reaches_memory |= operand->is_address;
    if ((reaches_memory || i == addend) && is_unwritten(order, operand))
      report_unwritten(thread, order->unwritten_read_site,
                       operand->is_address ? "an address"
                       : i == addend       ? "an accumulator"
                                           : "a stored value");
  }
  // A later wgmma of the same site adds to what this one writes.
  const PtxOperand *result = instruction->operands;
  for (const PtxValue *term = result->terms;
       is_wgmma(instruction) && term < result->terms + result->count; term++)
    if (term->kind == VALUE_OPERAND && term->value < MAX_SLOTS)
      order->unwritten[term->value / 64] &= ~(UINT64_C(1) << term->value % 64);
}

void cute_registers_accumulator(Thread *thread, int number, AccessKind kind) {
  Machine *machine = thread->machine;
  if (kind == ACCESS_ATOMIC) {
    AsyncState *state = cute_thread_async(thread);
    if (!state->loans)
      state->loans = TAKE(machine, Loan, SIM_ACCUMULATORS);
    state->loans[number] = (Loan){state->wgmma_groups + 1, thread->site};
    return;
  }
  const Loan *loan = thread->async && thread->async->loans ? &thread->async->loans[number] : NULL;
  if (!loan || loan->group <= thread->async->wgmma_groups_done ||
      !cute_report_is_new(machine, "async-hazard", thread->site, loan->site))
    return;
  cute_report_error(machine, thread->site,
                    "async-hazard: %s %s an accumulator in flight: no wait covers its wgmma%s",
                    cute_name_thread(thread).text, kind == ACCESS_LOAD ? "reads" : "writes",
                    loan->group > thread->async->wgmma_groups ? ", which was not committed" : "");
  cute_report_note(machine, loan->site, "the wgmma");
}
