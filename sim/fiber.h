// Fibers: contexts with their own stacks, switched by hand on one thread of the host.
#ifndef CUTE_SIM_FIBER_H
#define CUTE_SIM_FIBER_H

#include <stdbool.h>
#include <stdint.h>

// A zeroed Fiber can stand for the host's own stack.
typedef struct Fiber {
  void *stack_pointer; // while it is suspended
  const void *bottom;
  uintptr_t size;
  void (*main)(void); // does not return
  bool started;
  bool abandoned;       // for the owner: it must be rewound before it is used again
  struct Fiber *next;   // in a list of the owner's
  struct Fiber *waker;  // the fiber that last switched to this one
  void *sanitizer_self; // TSan's handle
} Fiber;

// A zeroed pool is empty and ready.
typedef struct FiberPool {
  struct FiberSlab *slabs;
} FiberPool;

// A fiber whose stack has a guard below it; NULL if the system has no memory for one.
Fiber *cute_fiber_create(FiberPool *pool, void (*main)(void));
// Forgets the frames of a suspended fiber: the next switch to it calls `main` anew.
void cute_fiber_rewind(Fiber *fiber);
void cute_fiber_switch(Fiber *from, Fiber *to);
// Whether the address lies in the guard of the fiber's stack.
bool cute_fiber_overflowed(const Fiber *fiber, const void *address);
// Destroys all fibers of the pool, wherever they stand.
void cute_fiber_release(FiberPool *pool);

#endif
