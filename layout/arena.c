// Bump allocation from a chain of zeroed blocks.
#include "layout/arena.h"

#include "layout/floats.h"
#include "layout/sanitizers.h"

#include <assert.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Under ASan only what was asked for may be touched, and a gap follows it.
#if CUTE_ASAN
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)0
enum { GAP = 0 };
#endif

// Blocks start small, since most arenas serve one op, and double up to a size that malloc
// still serves from its heap: mapping and clearing fresh pages for every pass would cost more.
#ifndef CUTE_ARENA_UNPOOLED
enum { FIRST_BLOCK = 2048, LARGEST_BLOCK = 64 * 1024 };
#else // each allocation gets a block, so that a test can fail any of them
enum { FIRST_BLOCK = 16, LARGEST_BLOCK = 16 };
#endif
enum { FIRST_CAPACITY = 4 };

typedef struct ArenaBlock {
  struct ArenaBlock *previous;
  size_t size;
  alignas(max_align_t) char bytes[];
} ArenaBlock;

bool cute_arena_guard(Arena *arena, void (*work)(void *data), void *data) {
  jmp_buf escape;
  void *outer = arena->escape;
  arena->escape = &escape;
  FloatModes modes = cute_float_modes_reset();
  if (setjmp(escape)) {
    cute_float_modes_restore(modes);
    arena->escape = outer;
    return false;
  }
  work(data);
  cute_float_modes_restore(modes);
  arena->escape = outer;
  return true;
}

static _Noreturn void out_of_memory(Arena *arena) {
  assert(arena->escape && "all allocation happens under cute_arena_guard");
  longjmp(*(jmp_buf *)arena->escape, 1);
}

static void add_block(Arena *arena, size_t needed) {
  size_t size = FIRST_BLOCK;
  if (arena->blocks)
    size = arena->blocks->size < LARGEST_BLOCK / 2 ? 2 * arena->blocks->size : LARGEST_BLOCK;
  if (size < needed)
    size = needed;
  ArenaBlock *block = calloc(1, sizeof(ArenaBlock) + size);
  if (!block)
    out_of_memory(arena);
  block->previous = arena->blocks;
  block->size = size;
  arena->size += size;
  arena->blocks = block;
  arena->next = block->bytes;
  arena->end = block->bytes + size;
  ASAN_POISON_MEMORY_REGION(block->bytes, size);
}

void *cute_arena_alloc(Arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
    out_of_memory(arena);
  bytes = (bytes + GAP + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  if (!arena->blocks || (size_t)(arena->end - arena->next) < bytes)
    add_block(arena, bytes);
  void *memory = arena->next;
  arena->next += bytes;
  ASAN_UNPOISON_MEMORY_REGION(memory, count * size);
  return memory;
}

// The capacity is not stored: an array is full when its count is a power of two.
void *cute_arena_grow(Arena *arena, void *items, size_t count, size_t size) {
  if (!items)
    return cute_arena_alloc(arena, FIRST_CAPACITY, size);
  if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
    return items;
  return memcpy(cute_arena_alloc(arena, 2 * count, size), items, count * size);
}

char *cute_arena_string(Arena *arena, const char *text, size_t length) {
  char *copy = cute_arena_alloc(arena, length + 1, 1);
  return length ? memcpy(copy, text, length) : copy;
}

char *cute_arena_format(Arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = cute_arena_vformat(arena, format, arguments);
  va_end(arguments);
  return text;
}

char *cute_arena_vformat(Arena *arena, const char *format, va_list arguments) {
  char short_text[128];
  va_list measured;
  va_copy(measured, arguments);
  int length = vsnprintf(short_text, sizeof(short_text), format, measured);
  va_end(measured);
  if (length < 0)
    out_of_memory(arena);
  if ((size_t)length < sizeof(short_text))
    return cute_arena_string(arena, short_text, length);
  char *text = cute_arena_alloc(arena, (size_t)length + 1, 1);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  return text;
}

void cute_arena_release(Arena *arena) {
  while (arena->blocks) {
    ArenaBlock *block = arena->blocks;
    arena->blocks = block->previous;
    free(block);
  }
  arena->next = arena->end = NULL;
  arena->size = 0;
}
