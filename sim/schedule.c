// Decides which thread runs. Threads of a cluster switch to each other directly, and a thread gets
// a fiber only when it starts, so threads that never wait all run on one.
#include "runtime/interrupt.h"
#include "sim/check/check.h"
#include "sim/ptx/async.h"
#include "sim/ptx/sync.h"
#include "sim/report.h"

void cute_machine_switch(Machine *machine, Fiber *to) {
  Fiber *from = machine->fiber;
  machine->fiber = to;
  if (from != to)
    cute_fiber_switch(from, to);
}

void cute_machine_stop(Machine *machine) {
  cute_machine_switch(machine, &machine->host);
  __builtin_unreachable();
}

void cute_machine_pause(Machine *machine) {
  machine->paused = machine->fiber;
  cute_machine_switch(machine, &machine->host);
}

void cute_machine_attend(Machine *machine) {
  if (cute_interrupt_is_due())
    cute_machine_pause(machine);
}

static void thread_main(void);

static Fiber *take_fiber(Machine *machine) {
  Fiber *fiber = machine->unused_fibers;
  if (fiber) {
    machine->unused_fibers = fiber->next;
    if (fiber->abandoned)
      cute_fiber_rewind(fiber);
    return fiber;
  }
  fiber = cute_fiber_create(&machine->fibers, thread_main);
  if (!fiber) {
    cute_report_error(machine, NO_SITE,
                      "the system has no memory for the stacks of all resident threads of %d "
                      "simulated SMs; CUTE_SIM_SMS sets fewer",
                      machine->launch->device.sm_count);
    cute_machine_stop(machine);
  }
  return fiber;
}

// Makes the cluster's next ready thread the running one, and returns where to go for it. A thread
// that has yet to start takes `spare`, if there is one.
static Fiber *choose(Machine *machine, Cluster *cluster, Fiber *spare) {
  count_step(machine);
  Thread *next = pop_thread(&cluster->ready);
  machine->thread = next;
  if (!next)
    return machine->scheduler;
  next->last_run = machine->round;
  if (!next->fiber)
    next->fiber = spare ? spare : take_fiber(machine);
  return next->fiber;
}

void cute_thread_suspend(Thread *thread, Wait wait, uint32_t awaited) {
  thread->wait = wait;
  thread->awaited = awaited;
  cute_machine_switch(thread->machine, choose(thread->machine, thread->block->cluster, NULL));
  thread->wait = WAIT_NONE;
}

void cute_thread_wake(Thread *thread) {
  thread->wait = WAIT_NONE;
  ThreadQueue *ready = &thread->block->cluster->ready;
  if (thread->machine->launch->seed && ready->first && cute_chance_below(thread->machine, 2)) {
    thread->next = ready->first;
    ready->first = thread;
  } else {
    push_thread(ready, thread);
  }
}

void cute_thread_poll(Thread *thread) {
  push_thread(&thread->block->cluster->polling, thread);
  cute_thread_suspend(thread, WAIT_POLL, 0);
}

void cute_thread_poll_memory(Thread *thread) {
  thread->machine->polled_memory = true;
  cute_thread_poll(thread);
}

// Leaves the thread's fiber to the next thread, or to the unused ones.
static void leave(Thread *thread, Fiber *spare) {
  Machine *machine = thread->machine;
  Fiber *own = thread->fiber;
  thread->fiber = NULL;
  thread->wait = WAIT_EXITED;
  thread->warp->exited |= 1U << lane_of(thread);
  thread->block->live_warps -= thread->warp->exited == UINT32_MAX;
  thread->block->cluster->live_threads--;
  machine->progressed = true;
  if (thread->warp->gathering)
    cute_warp_after_exit(thread->warp);
  cute_barrier_after_exit(thread);

  Fiber *next = choose(machine, thread->block->cluster, spare);
  if (next == own)
    return;
  own->abandoned = !spare;
  own->next = machine->unused_fibers;
  machine->unused_fibers = own;
  cute_machine_switch(machine, next);
}

void cute_thread_exit(Thread *thread) {
  leave(thread, NULL);
  __builtin_unreachable();
}

static void thread_main(void) {
  Machine *machine = cute_sim_machine;
  for (;;) {
    machine->launch->kernel(machine->launch->parameters);
    leave(machine->thread, machine->fiber);
  }
}

static void take_turn(Machine *machine, Cluster *cluster) {
  machine->work = 0;
  ThreadQueue polling = cluster->polling;
  cluster->polling = (ThreadQueue){0};
  for (Thread *thread; (thread = pop_thread(&polling));) {
    machine->polls++;
    if (machine->launch->seed && cute_chance_holds_thread(thread))
      push_thread(&cluster->polling, thread);
    else
      cute_thread_wake(thread);
  }
  do
    cute_machine_switch(machine, choose(machine, cluster, NULL));
  while (cluster->live_threads &&
         (cute_warp_resolve_activemask(cluster) || cute_mbarrier_deliver(cluster)));
}

static void fill(Machine *machine, ClusterSeat *slot) {
  *slot = (ClusterSeat){.taken = machine->next_cluster < machine->cluster_count};
  if (slot->taken)
    slot->serial = cute_cluster_draw(machine);
}

// Gives each resident cluster a turn. False when none is left.
static bool run_round(Machine *machine) {
  bool busy = false;
  machine->round++;
  for (ClusterSeat *slot = machine->slots; slot < machine->slots + machine->slot_count; slot++) {
    if (!slot->taken)
      continue;
    if (machine->launch->seed && cute_chance_holds_cluster(machine, slot->serial)) {
      busy = true;
      continue;
    }
    if (!slot->cluster)
      slot->cluster = cute_cluster_start(machine, slot->serial);
    take_turn(machine, slot->cluster);
    if (!slot->cluster->live_threads) {
      cute_cluster_retire(machine, slot->cluster);
      fill(machine, slot);
    }
    busy |= slot->taken;
  }
  return busy;
}

void cute_machine_schedule(void) {
  Machine *machine = cute_sim_machine;
  if (machine->launch->check)
    cute_check_start(machine);
  machine->serial_step = 1;
  if (machine->launch->seed)
    cute_chance_order_clusters(machine);
  machine->slots = TAKE(machine, ClusterSeat, machine->slot_count);
  for (uint32_t i = 0; i < machine->slot_count; i++)
    fill(machine, &machine->slots[i]);
  cute_machine_attend(machine);
  Stall stall = {0};
  while (run_round(machine))
    cute_deadlock_watch(machine, &stall);
  if (machine->checker)
    cute_overlap_end(machine);
  machine->ended = true;
  cute_machine_stop(machine);
}
