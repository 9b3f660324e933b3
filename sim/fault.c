// Turns a fault of simulated code into an error of its launch.
//
// The handlers are installed only while some launch runs. A fault on any other thread, or outside
// the simulator's fibers, goes to the handler that was there before.
#include "layout/sanitizers.h"
#include "sim/report.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum { SIGNAL_COUNT = 5, HANDLER_STACK_BYTES = 96 * 1024 };

static const int signals[SIGNAL_COUNT] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
static struct sigaction previous[SIGNAL_COUNT];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int guards;

static void pass_on(int number, siginfo_t *info, void *context) {
  const struct sigaction *action = previous;
  while (signals[action - previous] != number)
    action++;
  if (action->sa_flags & SA_SIGINFO) {
    action->sa_sigaction(number, info, context);
  } else if (action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
    action->sa_handler(number);
  } else {
    sigaction(number, action, NULL);
    raise(number);
  }
}

static Phrase describe(const Machine *machine, int number, const void *address) {
  if (number == SIGFPE)
    return cute_phrase("divides an integer by zero, or overflows in a division");
  if (number == SIGILL || number == SIGTRAP)
    return cute_phrase("reaches a trap");
  if (cute_fiber_overflowed(machine->fiber, address))
    return cute_phrase("needs more local memory than a GPU thread has");
  return cute_phrase("makes an out-of-bounds or misaligned access at address %p%s", address,
                     machine->checker ? "" : "; --check says where");
}

// The fault is synchronous and in simulated code or a copy, so no lock of libc is held. The signal
// is not blocked, so the handler can be left by a switch.
static void on_fault(int number, siginfo_t *info, void *context) {
  Machine *machine = cute_sim_machine;
  if (!machine || machine->fiber == &machine->host || info->si_code <= 0) {
    pass_on(number, info, context);
    return;
  }
  Phrase who = machine->thread ? cute_name_thread(machine->thread) : cute_phrase("a copy");
  cute_report_error(machine, NO_SITE, "%s %s", who.text,
                    describe(machine, number, info->si_addr).text);
  if (machine->thread && machine->thread->site != NO_SITE)
    cute_report_note(machine, machine->thread->site, "it was last seen here");
  cute_machine_switch(machine, &machine->host);
}

// TSan cannot follow a handler that does not return.
void cute_fault_guard(FaultGuard *guard) {
  guard->stack = NULL;
  if (CUTE_TSAN)
    return;
  stack_t stack;
  if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE) {
    guard->stack = malloc(HANDLER_STACK_BYTES);
    if (guard->stack)
      sigaltstack(&(stack_t){.ss_sp = guard->stack, .ss_size = HANDLER_STACK_BYTES}, NULL);
  }
  struct sigaction action = {.sa_sigaction = on_fault,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
  pthread_mutex_lock(&lock);
  for (int i = 0; i < SIGNAL_COUNT && guards == 0; i++)
    sigaction(signals[i], &action, &previous[i]);
  guards++;
  pthread_mutex_unlock(&lock);
}

void cute_fault_unguard(FaultGuard *guard) {
  if (CUTE_TSAN)
    return;
  pthread_mutex_lock(&lock);
  guards--;
  for (int i = 0; i < SIGNAL_COUNT && guards == 0; i++) {
    struct sigaction current;
    if (sigaction(signals[i], NULL, &current) == 0 && current.sa_sigaction == on_fault)
      sigaction(signals[i], &previous[i], NULL);
  }
  pthread_mutex_unlock(&lock);
  if (guard->stack)
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  free(guard->stack);
}
