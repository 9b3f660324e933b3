// Keeps threads out of LLVM while the process exits.
#include "capi/shutdown.h"

#include <cute/compiler.h>

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

// No lock, since a fork could leave it held.
static _Atomic int users;
static _Atomic bool is_shut;
static _Thread_local bool has_shut;

static void forget_other_threads(void) { users = 0; }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_other_threads);
}

void cute_llvm_enter(void) {
  users++;
  if (!is_shut || has_shut)
    return;
  users--;
  for (;;)
    pause();
}

void cute_llvm_leave(void) { users--; }

void cute_compiler_shut_down(void) {
  has_shut = true;
  is_shut = true;
  while (users > 0)
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}
