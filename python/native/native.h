// What the parts of the extension cute_mlir._native share. _native.pyi describes its Python side.
#ifndef CUTE_PYTHON_NATIVE_NATIVE_H
#define CUTE_PYTHON_NATIVE_NATIVE_H

#include "python/native/stable_abi.h"

#include <cute/cute.h>
#include <cute/operators.h>

#include <stdio.h>
#include <stdlib.h>

// ---- module.c

// Raises the calling thread's last failure in the C API. Returns NULL.
PyObject *cute_python_raise(void);
// Takes over a string of the C API, or raises its failure if it is NULL.
PyObject *cute_python_string(char *text);

// ---- capsule.c

// A tensor that its producer keeps alive until it is released. At most one member is set.
typedef struct Managed {
  DLManagedTensor *legacy;
  DLManagedTensorVersioned *versioned;
} Managed;

// Looks into a DLPack capsule, which stays its owner.
bool cute_capsule_peek(PyObject *capsule, Managed *managed);
// Makes the caller the owner of what the capsule holds.
void cute_capsule_consume(PyObject *capsule, Managed managed);
void cute_managed_release(Managed managed);
bool cute_managed_argument(Managed managed, CuteArgument *argument);
// A new capsule of a tensor argument, which keeps `owner` alive.
PyObject *cute_capsule_create(PyObject *owner, const CuteArgument *argument, bool versioned);

// ---- value.c

// An argument that is already in the C API's form: a tensor, a pointer, a symbol or a number.
typedef struct ValueObject {
  PyObject base;
  CuteArgument argument; // unless it is a tensor
  CuteTensor *tensor;
  Managed managed;
  const DLPackExchangeAPI *api; // of the tensor's framework, if it has one
} ValueObject;

extern PyType_Spec cute_value_spec;
extern PyTypeObject *cute_value_type;

CuteArgument cute_value_argument(const ValueObject *value);

// ---- convert.c

enum { CONVERTER_BYTES = 2048 };

// Turns Python objects into arguments, which live until it is released.
typedef struct Converter {
  PyObject *stream; // what the caller asked for, or None; borrowed
  // What the arguments hold.
  bool has_host_tensor, has_pointer, has_gpu_memory;
  int gpu;                      // of the first CUDA tensor, or CUTE_DEVICE_AUTO
  const DLPackExchangeAPI *api; // of the first CUDA tensor whose framework has one
  int depth;
  PyObject *kept; // a list of the objects that the arguments point into, or NULL
  size_t used;
  _Alignas(max_align_t) char room[CONVERTER_BYTES];
} Converter;

// Sets the module whose functions do what is not worth doing in C: cute_mlir.adapters.
bool cute_python_set_helpers(PyObject *helpers);
// Calls one of that module's functions with one object, or none for NULL.
PyObject *cute_python_help(const char *name, PyObject *argument);

// `_native.forbid_calls(hook)`: until it is given None, a call of a compiled function on this
// thread raises what the hook returns.
PyObject *cute_python_forbid_calls(PyObject *module, PyObject *hook);

void cute_converter_init(Converter *c, PyObject *stream);
void cute_converter_release(Converter *c);
// The items of a tuple, then the named ones of a dict, which may be NULL. NULL on failure.
CuteArgument *cute_convert_list(Converter *c, PyObject *tuple, PyObject *dict, int *count);
bool cute_convert(Converter *c, PyObject *object, CuteArgument *result);

// ---- function.c

extern PyType_Spec cute_function_spec;

// Reads the tuple cute_mlir.options.Settings.
bool cute_python_configure(CuteCompiler *compiler, PyObject *settings);
// The stream that the caller asked for, or else the current one of the arguments' framework.
bool cute_converter_stream(const Converter *c, int device, void **stream);

// ---- builder.c

extern PyType_Spec cute_builder_spec;

// ---- ptx.c

extern PyType_Spec cute_ptx_spec;

// ---- reuse.c

extern PyMethodDef cute_reuse_functions[];

// ---- operators.c

extern PyType_Spec cute_catalogue_spec;
extern PyMethodDef cute_operator_functions[];

// `reorder_tvm_ffi`, as _native.pyi describes it.
PyObject *cute_python_reorder_tvm_ffi(PyObject *module, PyObject *arguments);

#endif
