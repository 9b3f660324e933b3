// Records the calling thread's last failure: see cute/status.h.
#ifndef CUTE_RUNTIME_ERROR_H
#define CUTE_RUNTIME_ERROR_H

#include "layout/arena.h"

#include <cute/status.h>

enum { ERROR_MESSAGE_SIZE = 8192 };

// Records a failure and gives false: `return CUTE_FAIL(...)`.
#define CUTE_FAIL(...) (cute_error_set(__VA_ARGS__), false)
#define CUTE_REFUSE(...) CUTE_FAIL(CUTE_ERROR_ARGUMENT, __VA_ARGS__)
#define CUTE_OUT_OF_MEMORY() CUTE_FAIL(CUTE_ERROR_MEMORY, "out of memory")

// A failed run, at a location as abi.h gives it: each call that led there becomes a note.
void cute_error_at(const char *location, const char *format, ...) CUTE_PRINTF(2, 3);
#define CUTE_FAIL_AT(...) (cute_error_at(__VA_ARGS__), false)

// Puts "context: " before the present message.
void cute_error_prefix(const char *format, ...) CUTE_PRINTF(1, 2);

static inline CuteStatus cute_status(bool ok) { return ok ? CUTE_OK : cute_error_status(); }

// Zeroed memory, or NULL with the failure recorded.
void *cute_allocate(size_t count, size_t size);
char *cute_duplicate(const char *text);

// Runs `work`, which records its own failures, under the arena's guard.
bool cute_guard(Arena *arena, bool (*work)(void *data), void *data);

#endif
