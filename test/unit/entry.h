// Entries written in C, which test the runtime without the compiler.
#ifndef CUTE_TEST_UNIT_ENTRY_H
#define CUTE_TEST_UNIT_ENTRY_H

#include "runtime/callable.h"
#include "test/unit/check.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define NUMBERS(...) ((int64_t[]){__VA_ARGS__})

// Checks that a call of the API fails, with this in its message.
#define CHECK_FAILS(call, part) CHECK_CONTAINS((call) == CUTE_OK ? "" : cute_error_message(), part)
#define CHECK_OK(call) check_ok(__FILE__, __LINE__, call)

static inline bool check_ok(const char *file, int line, CuteStatus status) {
  return check_that(file, line, status == CUTE_OK, "%s", cute_error_message());
}

static const DLDataType F32 = {kDLFloat, 32, 1};
static const DLDevice CPU = {kDLCPU, 0};

static inline DLTensor tensor_of(void *data, int rank, int64_t *shape, int64_t *strides) {
  return (DLTensor){data, CPU, rank, F32, shape, strides, 0};
}

#endif
