// A function for TVM-FFI that hands its arguments to another in a new order. XLA calls it on
// threads of its own, even while Python exits, so it cannot be written in Python.
#include "python/native/native.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 256, ANY_BYTES = 16 }; // the second is the size of a TVMFFIAny

typedef struct Reordered {
  void *handle;
  int (*call)(void *handle, const void *arguments, int32_t count, void *result);
  void (*destroy)(void *handle);
  int32_t count;
  uint8_t sources[MOST_ARGUMENTS];
} Reordered;

static int call(void *handle, const void *arguments, int32_t count, void *result) {
  const Reordered *to = handle;
  if (count != to->count) // which the other function reports
    return to->call(to->handle, arguments, count, result);
  _Alignas(ANY_BYTES) char moved[MOST_ARGUMENTS][ANY_BYTES];
  for (int32_t i = 0; i < count; i++)
    memcpy(moved[i], (const char *)arguments + (size_t)to->sources[i] * ANY_BYTES, ANY_BYTES);
  return to->call(to->handle, moved, count, result);
}

static void destroy(void *handle) {
  const Reordered *to = handle;
  to->destroy(to->handle);
  free(handle);
}

PyObject *cute_python_reorder_tvm_ffi(PyObject *module, PyObject *arguments) {
  (void)module;
  unsigned long long parts[3] = {0};
  const char *sources = NULL;
  Py_ssize_t count = 0;
  if (!PyArg_ParseTuple(arguments, "(KKK)y#", &parts[0], &parts[1], &parts[2], &sources, &count))
    return NULL;
  if (count > MOST_ARGUMENTS)
    return PyErr_Format(PyExc_ValueError, "at most %d arguments can be reordered", MOST_ARGUMENTS);
  Reordered *to = malloc(sizeof *to);
  if (!to)
    return PyErr_NoMemory();
  to->handle = (void *)(uintptr_t)parts[0];
  to->call = (int (*)(void *, const void *, int32_t, void *))(uintptr_t)parts[1];
  to->destroy = (void (*)(void *))(uintptr_t)parts[2];
  to->count = (int32_t)count;
  memcpy(to->sources, sources, (size_t)count);
  return Py_BuildValue("NNN", PyLong_FromVoidPtr(to), PyLong_FromVoidPtr((void *)call),
                       PyLong_FromVoidPtr((void *)destroy));
}
