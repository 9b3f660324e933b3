// The extension's entry, its errors and its free functions.
#include "python/native/native.h"

#include <unistd.h>

// Python runs signal handlers only on its main thread. What one raises stays set.
static bool run_signal_handlers(void) {
  if (gettid() != getpid() || !Py_IsInitialized())
    return false;
  PyGILState_STATE state = PyGILState_Ensure();
  bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
  PyGILState_Release(state);
  return raised;
}

PyObject *cute_python_raise(void) {
  if (cute_error_status() == CUTE_ERROR_INTERRUPTED && PyErr_Occurred())
    return NULL;
  PyObject *kind = PyExc_RuntimeError;
  if (cute_error_status() == CUTE_ERROR_ARGUMENT)
    kind = PyExc_ValueError;
  else if (cute_error_status() == CUTE_ERROR_MEMORY)
    kind = PyExc_MemoryError;
  PyErr_Clear();
  PyObject *plain = PyUnicode_FromFormat("%s", cute_error_message());
  PyObject *message = plain ? cute_python_help("with_excerpts", plain) : NULL;
  PyObject *error = !message ? NULL
                    : kind == PyExc_RuntimeError
                        ? cute_python_help("run_error", message)
                        : PyObject_CallFunctionObjArgs(kind, message, NULL);
  if (error)
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  Py_XDECREF(plain);
  Py_XDECREF(message);
  return NULL;
}

PyObject *cute_python_string(char *text) {
  PyObject *string = text ? PyUnicode_FromString(text) : cute_python_raise();
  cute_string_destroy(text);
  return string;
}

static PyObject *set_helpers(PyObject *module, PyObject *helpers) {
  (void)module;
  return cute_python_set_helpers(helpers) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *device_count(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return PyLong_FromLong(cute_device_count());
}

static PyObject *cuda_is_initialized(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return PyBool_FromLong(cute_device_is_initialized());
}

static PyObject *synchronize(PyObject *module, PyObject *arguments) {
  (void)module;
  DLDevice device = {kDLCUDA, 0};
  unsigned long long stream = 0;
  if (!PyArg_ParseTuple(arguments, "iK", &device.device_id, &stream))
    return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  CuteStatus status = cute_device_synchronize(device, (void *)(uintptr_t)stream);
  (void)fflush(stdout);
  PyEval_RestoreThread(thread);
  return status == CUTE_OK ? Py_NewRef(Py_None) : cute_python_raise();
}

static PyObject *retype(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule = NULL;
  const char *name = NULL;
  Managed managed;
  if (!PyArg_ParseTuple(arguments, "Os", &capsule, &name) || !cute_capsule_peek(capsule, &managed))
    return NULL;
  DLTensor *tensor = managed.legacy ? &managed.legacy->dl_tensor : &managed.versioned->dl_tensor;
  return cute_dtype_parse(name, &tensor->dtype) == CUTE_OK ? Py_NewRef(capsule)
                                                           : cute_python_raise();
}

static PyObject *type_of(PyObject *module, PyObject *object) {
  (void)module;
  Converter converter;
  CuteArgument argument;
  cute_converter_init(&converter, Py_None);
  PyObject *text = cute_convert(&converter, object, &argument)
                       ? cute_python_string(cute_argument_type(&argument))
                       : NULL;
  cute_converter_release(&converter);
  return text;
}

static PyObject *cache_directory(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  char path[PATH_MAX];
  return cute_default_cache_directory(path, sizeof path) == CUTE_OK
             ? PyUnicode_DecodeFSDefault(path)
             : cute_python_raise();
}

static PyMethodDef functions[] = {
    {"set_helpers", set_helpers, METH_O, NULL},
    {"forbid_calls", cute_python_forbid_calls, METH_O, NULL},
    {"device_count", device_count, METH_NOARGS, "How many GPUs there are."},
    {"cuda_is_initialized", cuda_is_initialized, METH_NOARGS, NULL},
    {"cache_directory", cache_directory, METH_NOARGS, "Empty if there is no disk cache."},
    {"synchronize", synchronize, METH_VARARGS, NULL},
    {"reorder_tvm_ffi", cute_python_reorder_tvm_ffi, METH_VARARGS, NULL},
    {"retype", retype, METH_VARARGS, NULL},
    {"type_of", type_of, METH_O, "The MLIR type that an argument is compiled as."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cute_mlir._native", .m_size = -1,
                                 .m_methods = functions};

// The module keeps the type alive. NULL on failure.
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
  PyObject *type = PyType_FromSpec(spec);
  bool ok = type && PyModule_AddType(module, (PyTypeObject *)type) == 0;
  Py_XDECREF(type);
  return ok ? (PyTypeObject *)type : NULL;
}

PyMODINIT_FUNC PyInit__native(void) {
  cute_set_interrupt_check(run_signal_handlers);
  // Daemon threads run on while the process exits. This fails only once 32 functions are listed.
  (void)Py_AtExit(cute_compiler_shut_down);
  PyObject *module = PyModule_Create(&definition);
  cute_value_type = module ? add_type(module, &cute_value_spec) : NULL;
  Py_XINCREF((PyObject *)cute_value_type);
  if (!cute_value_type || !add_type(module, &cute_function_spec) ||
      !add_type(module, &cute_builder_spec) || !add_type(module, &cute_catalogue_spec) ||
      !add_type(module, &cute_ptx_spec) ||
      PyModule_AddStringConstant(module, "version", cute_version()) < 0 ||
      PyModule_AddFunctions(module, cute_reuse_functions) < 0 ||
      PyModule_AddFunctions(module, cute_operator_functions) < 0)
    Py_CLEAR(module);
  return module;
}
