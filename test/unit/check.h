// Checks for unit tests. A failed check is reported, and the test goes on; main ends with
// `return check_status();`.
#ifndef CUTE_TEST_UNIT_CHECK_H
#define CUTE_TEST_UNIT_CHECK_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each gives whether it held.
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_THAT(condition, ...) check_that(__FILE__, __LINE__, condition, __VA_ARGS__)
#define CHECK_INT(actual, expected) check_int(__FILE__, __LINE__, #actual, actual, expected)
#define CHECK_TEXT(actual, expected) check_text(__FILE__, __LINE__, actual, expected, true)
#define CHECK_CONTAINS(actual, part) check_text(__FILE__, __LINE__, actual, part, false)

static long checks_made, checks_failed;

__attribute__((format(printf, 4, 5))) static inline bool
check_that(const char *file, int line, bool held, const char *format, ...) {
  checks_made++;
  if (held)
    return true;
  checks_failed++;
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s:%d: check failed: ", file, line);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  return false;
}

static inline bool check_int(const char *file, int line, const char *what, long long actual,
                             long long expected) {
  return check_that(file, line, actual == expected, "%s is %lld, not %lld", what, actual, expected);
}

static inline bool check_text(const char *file, int line, const char *actual, const char *expected,
                              bool whole) {
  bool held = actual && (whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL);
  return check_that(file, line, held, "'%s' %s '%s'", actual ? actual : "(null)",
                    whole ? "is not" : "does not contain", expected);
}

// Whether the long tests are wanted: scripts/test --long.
static inline bool check_long(void) {
  const char *value = getenv("CUTE_LONG");
  return value && strcmp(value, "1") == 0;
}

// A test that checked nothing fails too.
static inline int check_status(void) {
  fprintf(stderr, "%ld checks, %ld failed\n", checks_made, checks_failed);
  return checks_failed || !checks_made;
}

#endif
