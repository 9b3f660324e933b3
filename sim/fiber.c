// The stacks of fibers, and the switch between them, which saves only what a call must keep.
#include "sim/fiber.h"

#include "layout/sanitizers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if CUTE_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if CUTE_TSAN
#include <sanitizer/tsan_interface.h>
#endif

enum {
  GUARD_BYTES = 64 * 1024,
  STACK_BYTES = 640 * 1024, // a GPU thread has up to 512 KiB of local memory
  SPAN_BYTES = GUARD_BYTES + STACK_BYTES,
  SLAB_FIBERS = 32,
  STAGGER_BYTES = 1088,       // spreads the tops of the stacks over the sets of the cache
  ADVICE_GUARD_INSTALL = 102, // Linux 6.13: a guard that does not count as a mapping
};

typedef struct FiberSlab {
  struct FiberSlab *next;
  char *memory;
  int used;
  Fiber fibers[SLAB_FIBERS];
} FiberSlab;

// Saves the callee's registers on this stack, and restores them from another. `to` is handed on as
// the first argument, for a fiber that starts.
__attribute__((visibility("hidden"))) void cute_fiber_jump(Fiber *to, void **save, void *load);

#define JUMP(body)                                                                                 \
  __asm__(".pushsection .text\n"                                                                   \
          ".globl cute_fiber_jump\n"                                                               \
          ".hidden cute_fiber_jump\n"                                                              \
          ".type cute_fiber_jump, %function\n"                                                     \
          ".p2align 4\n"                                                                           \
          "cute_fiber_jump:\n" body ".size cute_fiber_jump, . - cute_fiber_jump\n"                 \
          ".popsection\n")

#if defined(__x86_64__)
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
JUMP("pushq %rbp; pushq %rbx; pushq %r12; pushq %r13; pushq %r14; pushq %r15\n"
     "movq %rsp, (%rsi)\n"
     "movq %rdx, %rsp\n"
     "popq %r15; popq %r14; popq %r13; popq %r12; popq %rbx; popq %rbp\n"
     "ret\n");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 1 };
JUMP("stp x29, x30, [sp, -160]!\n"
     "stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]\n"
     "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]\n"
     "stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]\n"
     "stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"
     "mov x3, sp; str x3, [x1]\n"
     "mov sp, x2\n"
     "ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]\n"
     "ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]\n"
     "ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]\n"
     "ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]\n"
     "ldp x29, x30, [sp], 160\n"
     "ret\n");
#else
#error "The simulator switches stacks on x86-64 and AArch64 only."
#endif

static void arrive(Fiber *fiber, void *fake_stack) {
#if CUTE_ASAN
  // This also learns the bounds of the host's stack.
  __sanitizer_finish_switch_fiber(fake_stack, &fiber->waker->bottom, &fiber->waker->size);
#else
  (void)fiber, (void)fake_stack;
#endif
}

static void begin(Fiber *fiber) {
  arrive(fiber, NULL);
  fiber->main();
}

static void prepare(Fiber *fiber) {
  uintptr_t *frame = (uintptr_t *)((char *)fiber->bottom + fiber->size) - FRAME_WORDS;
  memset(frame, 0, FRAME_WORDS * sizeof *frame);
  frame[RETURN_WORD] = (uintptr_t)begin;
  fiber->stack_pointer = frame;
  fiber->started = true;
#if CUTE_TSAN
  fiber->sanitizer_self = __tsan_create_fiber(0);
#endif
}

void cute_fiber_switch(Fiber *from, Fiber *to) {
  if (!to->started)
    prepare(to);
  from->started = true;
  to->waker = from;
  void *fake_stack = NULL;
  void *load = to->stack_pointer;
  void **save = &from->stack_pointer;
#if CUTE_ASAN
  __sanitizer_start_switch_fiber(&fake_stack, to->bottom, to->size);
#endif
#if CUTE_TSAN
  from->sanitizer_self = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(to->sanitizer_self, 0);
#endif
  cute_fiber_jump(to, save, load);
  arrive(from, fake_stack);
}

#if CUTE_ASAN
// A fiber that faulted was left from the stack of the signal handler.
static const char *lowest_frame(const Fiber *fiber) {
  uintptr_t offset = (uintptr_t)fiber->stack_pointer - (uintptr_t)fiber->bottom;
  return offset < fiber->size ? fiber->stack_pointer : fiber->bottom;
}
#endif

void cute_fiber_rewind(Fiber *fiber) {
  if (!fiber->started)
    return;
  fiber->started = fiber->abandoned = false;
#if CUTE_ASAN
  const char *low = lowest_frame(fiber);
  __asan_unpoison_memory_region(low, (size_t)((const char *)fiber->bottom + fiber->size - low));
#endif
#if CUTE_TSAN
  __tsan_destroy_fiber(fiber->sanitizer_self);
#endif
}

bool cute_fiber_overflowed(const Fiber *fiber, const void *address) {
  return (uintptr_t)fiber->bottom - (uintptr_t)address <= GUARD_BYTES;
}

static bool add_slab(FiberPool *pool) {
  FiberSlab *slab = calloc(1, sizeof *slab);
  if (!slab)
    return false;
  slab->memory = mmap(NULL, (size_t)SLAB_FIBERS * SPAN_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (slab->memory == MAP_FAILED) {
    free(slab);
    return false;
  }
  slab->next = pool->slabs;
  pool->slabs = slab;
  return true;
}

Fiber *cute_fiber_create(FiberPool *pool, void (*main)(void)) {
  if ((!pool->slabs || pool->slabs->used == SLAB_FIBERS) && !add_slab(pool))
    return NULL;
  FiberSlab *slab = pool->slabs;
  char *guard = slab->memory + (size_t)slab->used * SPAN_BYTES;
  if (madvise(guard, GUARD_BYTES, ADVICE_GUARD_INSTALL) != 0 &&
      mprotect(guard, GUARD_BYTES, PROT_NONE) != 0)
    return NULL;
  Fiber *fiber = &slab->fibers[slab->used];
  fiber->bottom = guard + GUARD_BYTES;
  fiber->size = STACK_BYTES - (uintptr_t)slab->used * STAGGER_BYTES;
  fiber->main = main;
  slab->used++;
  return fiber;
}

void cute_fiber_release(FiberPool *pool) {
  while (pool->slabs) {
    FiberSlab *slab = pool->slabs;
    pool->slabs = slab->next;
    for (int i = 0; i < slab->used; i++)
      cute_fiber_rewind(&slab->fibers[i]);
    munmap(slab->memory, (size_t)SLAB_FIBERS * SPAN_BYTES);
    free(slab);
  }
}
