// Stands in for libFuzzer: runs a target on each input of a corpus, and on all that start one.
//
// A corpus has an input on each line. \xNN is a byte, and \n the end of a line.
#include "test/fuzz/fuzz.h"

static size_t unescape(char *line) {
  char *to = line;
  for (const char *at = line; *at && *at != '\n'; at++) {
    if (at[0] == '\\' && at[1] == 'n') {
      *to++ = '\n';
      at++;
    } else if (at[0] == '\\' && at[1] == 'x' && at[2] && at[3]) {
      *to++ = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
      at += 3;
    } else {
      *to++ = *at;
    }
  }
  return (size_t)(to - line);
}

// A copy of the exact size lets ASan see a read past the end.
static void run(const char *input, size_t size) {
  uint8_t *copy = malloc(size ? size : 1);
  REQUIRE(copy, "out of memory");
  LLVMFuzzerTestOneInput(memcpy(copy, input, size), size);
  free(copy);
}

int main(int count, char **arguments) {
  FILE *corpus = count == 2 ? fopen(arguments[1], "re") : NULL;
  REQUIRE(corpus, "usage: %s CORPUS", arguments[0]);
  char *line = NULL;
  size_t capacity = 0;
  int inputs = 0;
  while (getline(&line, &capacity, corpus) > 0) {
    fprintf(stderr, "line %d\n", ++inputs);
    size_t size = unescape(line);
    for (size_t length = 0; length <= size; length++)
      run(line, length);
  }
  free(line);
  fclose(corpus);
  return inputs == 0;
}
