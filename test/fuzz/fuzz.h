// What the fuzz targets share. Each defines libFuzzer's entry, and aborts if a property fails.
#ifndef CUTE_TEST_FUZZ_FUZZ_H
#define CUTE_TEST_FUZZ_FUZZ_H

#include "layout/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition, ...)                                                                    \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__),    \
                  fputc('\n', stderr), abort()))

typedef struct Input {
  Arena arena;
  const char *bytes; // with nothing readable behind them
  size_t size;
} Input;

// Runs `work` on an Input, under the guard of its arena.
static inline int fuzz_run(void (*work)(void *input), const uint8_t *data, size_t size) {
  Input input = {.bytes = (const char *)data, .size = size};
  REQUIRE(cute_arena_guard(&input.arena, work, &input), "out of memory");
  cute_arena_release(&input.arena);
  return 0;
}

static inline const char *fuzz_text(Input *input) {
  return cute_arena_string(&input->arena, input->bytes, input->size);
}

static char fuzz_path[64];
static inline void fuzz_remove_file(void) { unlink(fuzz_path); }

// Fills this process's scratch file, and gives its path.
static inline const char *fuzz_file(const void *data, size_t size) {
  if (!*fuzz_path) {
    snprintf(fuzz_path, sizeof fuzz_path, "/tmp/cute-fuzz-XXXXXX");
    close(mkstemp(fuzz_path));
    atexit(fuzz_remove_file);
  }
  FILE *file = fopen(fuzz_path, "r+be");
  REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0 &&
              truncate(fuzz_path, (off_t)size) == 0,
          "cannot write %s", fuzz_path);
  return fuzz_path;
}

#endif
