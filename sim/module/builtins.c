// The functions that a GPU's driver gives every module: printf, assert and the heap.
#include "sim/module/run.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { HEAP_BYTES = 1 << 30, HEAP_ALIGNMENT = 16 };

typedef struct HeapBlock {
  struct HeapBlock *next;
  _Alignas(HEAP_ALIGNMENT) char bytes[];
} HeapBlock;

// Memory is never used twice, so the checker cannot take two owners for a race.
typedef struct PtxHeap {
  HeapBlock *_Atomic blocks;
  _Atomic uint64_t used;
} PtxHeap;

static const char *text_at(Thread *thread, uint64_t address) {
  return cute_place_find(thread, WINDOW_GENERIC, address, 1, 1).host;
}

static uint64_t run_vprintf(Thread *thread, const uint64_t *arguments) {
  return (uint32_t)cute_sim_print(text_at(thread, arguments[0]),
                                  arguments[1] ? text_at(thread, arguments[1]) : NULL);
}

static uint64_t run_assert(Thread *thread, const uint64_t *arguments) {
  cute_thread_fail(thread, "the assertion '%s' failed, at %s:%u", text_at(thread, arguments[0]),
                   text_at(thread, arguments[1]), (uint32_t)arguments[2]);
}

static uint64_t run_malloc(Thread *thread, const uint64_t *arguments) {
  PtxHeap *heap = thread->machine->launch->module->heap;
  uint64_t size = arguments[0];
  bool fits = size <= HEAP_BYTES && heap->used + size <= HEAP_BYTES;
  HeapBlock *block = fits ? calloc(1, sizeof *block + size) : NULL;
  if (!block)
    return 0;
  heap->used += sizeof *block + size;
  block->next = heap->blocks;
  while (!atomic_compare_exchange_weak(&heap->blocks, &block->next, block))
    continue;
  return (uintptr_t)block->bytes;
}

static uint64_t run_free(Thread *thread, const uint64_t *arguments) {
  (void)thread, (void)arguments;
  return 0;
}

PtxBuiltin *cute_ptx_module_builtin(PtxModule *module, const PtxSymbol *symbol) {
  static const struct {
    const char *name;
    PtxBuiltin *run;
  } builtins[] = {{"vprintf", run_vprintf},
                  {"__assertfail", run_assert},
                  {"malloc", run_malloc},
                  {"free", run_free}};
  for (size_t i = 0; !symbol->function->has_body && i < sizeof builtins / sizeof *builtins; i++) {
    if (strcmp(builtins[i].name, symbol->name) != 0)
      continue;
    if (builtins[i].run == run_malloc)
      module->heap = CUTE_NEW(&module->program.arena, PtxHeap, 1);
    return builtins[i].run;
  }
  return NULL;
}

void cute_ptx_module_release_heap(PtxModule *module) {
  for (HeapBlock *block = module->heap ? module->heap->blocks : NULL, *next; block; block = next) {
    next = block->next;
    free(block);
  }
}
