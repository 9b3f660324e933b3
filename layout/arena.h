// An arena: memory that is freed all at once, so that an early return cannot leak.
#ifndef CUTE_LAYOUT_ARENA_H
#define CUTE_LAYOUT_ARENA_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define CUTE_PRINTF(format, first) __attribute__((__format__(__printf__, format, first)))

// A zeroed Arena is empty and ready. It belongs to one thread at a time.
typedef struct Arena {
  struct ArenaBlock *blocks;
  char *next, *end;
  size_t size;  // of all blocks
  void *escape; // the innermost guard
} Arena;

// Runs work(data). If the arena runs out of memory, the work is abandoned where it stands and
// this returns false. All allocation happens under a guard, so it never returns NULL; the work
// must hold nothing but arena memory across an allocation. Guards nest.
//
// The work has the default floating-point modes, so what it folds is the same for every caller.
bool cute_arena_guard(Arena *arena, void (*work)(void *data), void *data);

// Zeroed memory for `count` items, aligned for any type.
void *cute_arena_alloc(Arena *arena, size_t count, size_t size);
#define CUTE_NEW(arena, Type, count) ((Type *)cute_arena_alloc(arena, count, sizeof(Type)))

// Makes room for item `count` of an array that only this function has grown, starting from NULL.
void *cute_arena_grow(Arena *arena, void *items, size_t count, size_t size);
#define CUTE_PUSH(arena, items, count, item)                                                       \
  ((items) = cute_arena_grow(arena, (void *)(items), count, sizeof(*(items))),                     \
   (items)[count] = (item), (void)(count)++)

char *cute_arena_string(Arena *arena, const char *text, size_t length);
char *cute_arena_format(Arena *arena, const char *format, ...) CUTE_PRINTF(2, 3);
char *cute_arena_vformat(Arena *arena, const char *format, va_list arguments) CUTE_PRINTF(2, 0);

// Frees everything, leaving the arena empty and ready.
void cute_arena_release(Arena *arena);

#endif
