// Watches the loops of simulated threads, for those that wait and those that run long.
//
// Each turn of a loop has a trace: a hash of the values that it started with and of all that it
// read. If the same row of traces comes twice, the loop has also stored the same twice, so only
// another thread can end it. Brent's method finds such rows of any length.
#include "sim/module/run.h"
#include "sim/report.h"

// In ops of compiled code. A thread that has run for a slice lets the others run.
enum { TIME_SLICE = 1 << 26, TURN_WORK = 64, BRANCHES_PER_TRACE = 16 };
// A module has many more registers to look at.
enum { MODULE_BRANCHES_PER_TRACE = 64 };
// A loop waits once this many laps were like the one before.
enum { WAITING_LAPS = 3 };

// Whether this turn ends a lap that is like the one before it.
static bool repeats(SimLoop *loop, uint64_t trace) {
  loop->lap = mix_trace(loop->lap, trace);
  if (loop->turns++ && trace == loop->mark) {
    loop->like_laps = loop->lap == loop->last_lap ? loop->like_laps + 1 : 0;
    loop->last_lap = loop->lap;
    loop->lap = 0;
    return loop->like_laps;
  }
  if (!(loop->turns & (loop->turns - 1)))
    *loop = (SimLoop){.turns = loop->turns, .mark = trace};
  return false;
}

// That a thread has begun to wait is news, since it came from somewhere. A loop that only has
// barriers would keep other clusters from running.
static void wait_in(Thread *thread, SimLoop *loop) {
  Machine *machine = thread->machine;
  machine->progressed |= loop->like_laps == WAITING_LAPS;
  thread->last_repeat = machine->round;
  if (loop->round == machine->round)
    cute_thread_poll_memory(thread);
  loop->round = machine->round;
}

// The checker goes on, to find the store that the loop races with.
static void report_plain_spin(Thread *thread) {
  Machine *machine = thread->machine;
  if (cute_report_is_new(machine, "deadlock", thread->site, NO_SITE)) {
    cute_report_error(machine, thread->site,
                      "deadlock: %s spins in a loop that can never end: its turns repeat, and it "
                      "has no atomic or barrier",
                      cute_name_thread(thread).text);
    cute_report_note(machine, thread->site,
                     "a plain load need never see another thread's store; poll with an atomic "
                     "or volatile load");
  }
  if (!machine->checker)
    cute_machine_stop(machine);
}

void cute_spin_work(Thread *thread, uint32_t work) {
  Machine *machine = thread->machine;
  machine->work += work;
  if (machine->work < TIME_SLICE)
    return;
  machine->work = 0;
  cute_thread_poll_memory(thread);
}

void cute_spin_turn(Thread *thread, SimLoop *loop, uint64_t trace) {
  Machine *machine = thread->machine;
  cute_spin_work(thread, TURN_WORK);
  if (!repeats(loop, trace))
    return;
  if (loop->like_laps == 1)
    loop->instructions = machine->instructions;
  if (loop->like_laps == WAITING_LAPS && loop->instructions == machine->instructions)
    report_plain_spin(thread);
  if (loop->like_laps >= WAITING_LAPS)
    wait_in(thread, loop);
}

static uint64_t trace_of_site(const Thread *thread) {
  const DecodedSite *site = &thread->machine->launch->program->sites[thread->site];
  uint64_t trace = (uint64_t)thread->next_instruction;
  for (int i = 0; i < site->local_count; i++)
    trace = mix_trace(trace, thread->locals[i]);
  for (const PtxInstruction *instruction = site->instructions;
       instruction < site->instructions + site->instruction_count; instruction++)
    for (int i = 0; i < instruction->operands[0].count; i++)
      if (instruction->operands[0].terms[i].kind == VALUE_OPERAND)
        trace = mix_trace(trace, thread->operands[instruction->operands[0].terms[i].value]);
  return trace;
}

// The registers stand for the trace. What PTX stores counts as progress, if it changes memory.
void cute_spin_branch(Thread *thread) {
  uint32_t period = thread->activation ? MODULE_BRANCHES_PER_TRACE : BRANCHES_PER_TRACE;
  count_step(thread->machine);
  if (++thread->branches & (period - 1))
    return;
  uint64_t trace = thread->activation ? cute_ptx_module_trace(thread) : trace_of_site(thread);
  if (thread->branches == period)
    thread->loop.turns = 0;
  cute_spin_work(thread, period * TURN_WORK);
  if (repeats(&thread->loop, trace) && thread->loop.like_laps >= WAITING_LAPS)
    wait_in(thread, &thread->loop);
}
