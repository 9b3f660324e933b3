// setmaxnreg: a block's warps hand registers to each other through a pool, which starts empty. A
// warp that exits adds nothing to it.
#include "sim/ptx/operand.h"
#include "sim/ptx/sync.h"

// An SM has four quarters, and a warp takes its registers from one of them.
enum { FEWEST = 24, MOST = 256, GRAIN = 8, QUARTERS = 4, QUARTER_LANE_REGISTERS = 512 };

// As ptxas does for a kernel with setmaxnreg.
void cute_register_pool_limit(Machine *machine, uint32_t most, uint32_t least_blocks) {
  uint64_t warps = (uint64_t)machine->block_warps * (least_blocks ? least_blocks : 1);
  uint32_t fit = QUARTER_LANE_REGISTERS / ((warps + QUARTERS - 1) / QUARTERS) / GRAIN * GRAIN;
  most = most && most < MOST ? (most + GRAIN - 1) / GRAIN * GRAIN : MOST;
  machine->first_registers = fit < most ? fit : most;
}

static uint32_t registers_of(const Warp *warp) {
  return warp->registers ? warp->registers : warp->lanes->machine->first_registers;
}

static void assign(const Thread *thread, uint32_t count) {
  Block *block = thread->block;
  block->spare_registers += registers_of(thread->warp) - count;
  thread->warp->registers = count;
  thread->warp->registers_site = thread->site;
  thread->machine->progressed = true;
  for (Thread *waiter; (waiter = pop_thread(&block->needing_registers));)
    cute_thread_wake(waiter);
}

// The first increase may be to less than the limit: ptxas then starts the kernel with less.
static void check_direction(Thread *thread, uint32_t count, bool increases) {
  uint32_t before = registers_of(thread->warp);
  if (increases ? count < thread->warp->registers : count > before)
    cute_thread_fail(thread, "'%s' cannot %s a thread's %u registers to %u",
                     thread->instruction->name, increases ? "increase" : "decrease", before, count);
}

static void meet(Thread *lanes, uint32_t mask, const PtxInstruction *instruction) {
  (void)instruction;
  if (lanes->order)
    cute_warp_check_present(lanes, mask, UINT32_MAX);
}

// The variant says whether it is an increase.
static void run(Thread *thread, const PtxInstruction *instruction) {
  uint32_t count = get32(thread, 0);
  if (count < FEWEST || count > MOST || count % GRAIN)
    cute_thread_fail(thread, "'%s' needs a multiple of 8 from 24 to 256, not %u", instruction->name,
                     count);
  if (!thread->machine->first_registers)
    return;
  cute_warp_gather(thread, UINT32_MAX, meet);
  check_direction(thread, count, instruction->opcode->variant);
  while (count > registers_of(thread->warp) + thread->block->spare_registers) {
    push_thread(&thread->block->needing_registers, thread);
    cute_thread_suspend(thread, WAIT_REGISTERS, count);
  }
  if (thread->warp->registers != count)
    assign(thread, count);
}

Phrase cute_register_pool_describe(const Thread *thread) {
  const Machine *machine = thread->machine;
  uint32_t wanted = 0;
  for (const Warp *warp = thread->block->warps; warp < thread->block->warps + machine->block_warps;
       warp++) {
    const Thread *lane = &warp->lanes[~warp->exited ? __builtin_ctz(~warp->exited) : 0];
    wanted += lane->wait == WAIT_REGISTERS ? lane->awaited : registers_of(warp);
  }
  return cute_phrase("at setmaxnreg for %u registers each, which is over budget: the warps then "
                     "need %u registers, and the block has %u (%u for each of %u threads)",
                     thread->awaited, wanted * WARP_SIZE,
                     machine->first_registers * machine->block_warps * WARP_SIZE,
                     machine->first_registers, machine->block_warps * WARP_SIZE);
}

static void check_alike(Machine *machine, const Warp *first, const Warp *other) {
  const Warp *changed = first->registers ? first : other;
  if (first->registers != other->registers &&
      cute_report_is_new(machine, "missing-lanes", changed->registers_site, NO_SITE))
    cute_report_error(machine, changed->registers_site,
                      "missing-lanes: all warps of a warpgroup must execute the same setmaxnreg, "
                      "but %s ends with %u registers, and %s with %u",
                      cute_name_thread(first->lanes).text, registers_of(first),
                      cute_name_thread(other->lanes).text, registers_of(other));
}

void cute_register_pool_end(Block *block) {
  enum { GROUP = WARPGROUP_SIZE / WARP_SIZE };
  for (uint32_t warp = block->machine->block_warps; warp-- > 0;) {
    if (block->machine->checker)
      check_alike(block->machine, &block->warps[warp - warp % GROUP], &block->warps[warp]);
    block->warps[warp].registers = 0;
  }
  block->spare_registers = 0;
}

const Opcode cute_ptx_register_pool[] = {
    {"setmaxnreg.inc", "sync aligned", "i", "s", run, true},
    {"setmaxnreg.dec", "sync aligned", "i", "s", run, false},
    {0},
};
