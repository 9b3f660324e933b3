// Records the calling thread's last failure.
#include "runtime/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local CuteStatus last_status;
static _Thread_local char last_message[ERROR_MESSAGE_SIZE];

CuteStatus cute_error_status(void) { return last_status; }
const char *cute_error_message(void) { return last_message; }
const char *cute_version(void) { return CUTE_VERSION; }

void cute_error_set(CuteStatus status, const char *format, ...) {
  char message[ERROR_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  if (vsnprintf(message, sizeof message, format, arguments) >= (int)sizeof message)
    memcpy(message + sizeof message - sizeof "...", "...", sizeof "...");
  va_end(arguments);
  memcpy(last_message, message, strlen(message) + 1);
  last_status = status;
}

void cute_error_prefix(const char *format, ...) {
  char context[ERROR_MESSAGE_SIZE / 4];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(context, sizeof context, format, arguments);
  va_end(arguments);
  cute_error_set(last_status, "%s: %s", context, last_message);
}

void cute_error_at(const char *location, const char *format, ...) {
  char text[ERROR_MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  int length = (int)strcspn(location, "\n");
  cute_error_set(CUTE_ERROR_RUN, "%.*s: error: %s", length, location, text);
  while (location[length] && location[length + 1]) {
    location += length + 1;
    length = (int)strcspn(location, "\n");
    cute_error_set(CUTE_ERROR_RUN, "%s\n%.*s: note: called from here", last_message, length,
                   location);
  }
}

void *cute_allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory)
    (void)CUTE_OUT_OF_MEMORY();
  return memory;
}

char *cute_duplicate(const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = cute_allocate(size, 1);
  return copy ? memcpy(copy, text, size) : NULL;
}

typedef struct Guarded {
  bool (*work)(void *data);
  void *data;
  bool ok;
} Guarded;

static void run_guarded(void *data) {
  Guarded *guarded = data;
  guarded->ok = guarded->work(guarded->data);
}

bool cute_guard(Arena *arena, bool (*work)(void *data), void *data) {
  Guarded guarded = {work, data, false};
  return cute_arena_guard(arena, run_guarded, &guarded) ? guarded.ok : CUTE_OUT_OF_MEMORY();
}
