// Arenas: alignment, growth, and running out of memory.
#include "layout/arena.h"
#include "test/unit/check.h"

#include <stdalign.h>
#include <stdint.h>

static Arena arena;

static void exhaust(void *reached) {
  (void)cute_arena_alloc(&arena, SIZE_MAX / 2, 4);
  *(bool *)reached = true;
}

static void use(void *unused) {
  (void)unused;
  for (size_t size = 0; size < 600000; size = 3 * size + 1) {
    char *bytes = cute_arena_alloc(&arena, size, 1);
    CHECK(bytes && (uintptr_t)bytes % alignof(max_align_t) == 0);
    CHECK(size == 0 || (bytes[0] == 0 && bytes[size - 1] == 0));
    memset(bytes, 1, size);
  }

  bool reached = false;
  CHECK(!cute_arena_guard(&arena, exhaust, &reached) && !reached);

  int *squares = NULL, *negatives = NULL, count = 0, negative_count = 0;
  for (int i = 0; i < 1000; i++) {
    CUTE_PUSH(&arena, squares, count, i * i);
    CUTE_PUSH(&arena, negatives, negative_count, -i);
  }
  for (int i = 0; i < 1000; i++)
    CHECK(squares[i] == i * i && negatives[i] == -i);
  CHECK_TEXT(cute_arena_format(&arena, "%s-%d", cute_arena_string(&arena, "tiles", 4), 7),
             "tile-7");

  // The inner guard is gone, so this returns to the outer one.
  exhaust(&reached);
  CHECK(!reached);
}

int main(void) {
  CHECK(!cute_arena_guard(&arena, use, NULL));
  cute_arena_release(&arena);
  CHECK(!arena.blocks && !arena.escape);
  return check_status();
}
