// The formats that compiled code prints, and the messages of its checks. cute.printf's own reading
// of a format is reached through source.c.
#include "runtime/format.h"
#include "test/fuzz/fuzz.h"

static void format(void *data) {
  Input *input = data;
  const char *text = fuzz_text(input);
  size_t length = strlen(text), room = 1 + input->size % 61;
  char *message = CUTE_NEW(&input->arena, char, room);
  cute_format_check(message, room, text, (int64_t[]){INT64_MIN, 0, -1, INT64_MAX});
  REQUIRE(strlen(message) < room, "the message overflows");

  // A field of a billion spaces is legal, but takes seconds.
  for (const char *at = text; *at; at++)
    if (strspn(at, "0123456789") > 4)
      return;
  // Zeroes are good arguments for every conversion, and none takes more than 8 bytes a character.
  const char *arguments = CUTE_NEW(&input->arena, char, 8 * length);
  char *printed = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&printed, &size);
  int taken = cute_format_print(stream, text, arguments);
  fclose(stream);
  REQUIRE(strchr(text, '%') || (!taken && strcmp(printed, text) == 0), "plain text was changed");
  free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return fuzz_run(format, data, size);
}
