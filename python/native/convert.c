// Python objects as arguments. What a fast call meets is converted here; for any other type,
// cute_mlir.adapters names a route: a framework's exchange API, or a function to something simpler.
#include "python/native/native.h"

enum { MAX_DEPTH = 64 };

static PyObject *helpers, *routes;

bool cute_python_set_helpers(PyObject *module) {
  helpers = Py_NewRef(module);
  routes = PyObject_GetAttrString(module, "routes");
  return routes;
}

PyObject *cute_python_help(const char *name, PyObject *argument) {
  return PyObject_CallMethod(helpers, name, argument ? "(O)" : NULL, argument);
}

// An initializer would clear the room too.
void cute_converter_init(Converter *c, PyObject *stream) {
  c->stream = stream;
  c->has_host_tensor = c->has_pointer = c->has_gpu_memory = false;
  c->gpu = CUTE_DEVICE_AUTO;
  c->api = NULL;
  c->depth = 0;
  c->kept = NULL;
  c->used = 0;
}

void cute_converter_release(Converter *c) { Py_CLEAR(c->kept); }

// Takes over a new reference, or passes on the failure to make one.
static bool keep(Converter *c, PyObject *object) {
  if (object && !c->kept)
    c->kept = PyList_New(0);
  bool ok = object && c->kept && PyList_Append(c->kept, object) == 0;
  Py_XDECREF(object);
  return ok;
}

static void *allocate(Converter *c, size_t size) {
  if (size <= CONVERTER_BYTES - c->used) {
    c->used += size;
    return c->room + c->used - size;
  }
  PyObject *more = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);
  return keep(c, more) ? PyByteArray_AsString(more) : NULL;
}

static bool note_memory(Converter *c, const CuteArgument *argument, const DLPackExchangeAPI *api) {
  if (argument->kind == CUTE_ARGUMENT_POINTER) {
    c->has_pointer = true;
    c->has_gpu_memory |= argument->as.pointer.space == CUTE_SPACE_GMEM;
  }
  if (argument->kind != CUTE_ARGUMENT_TENSOR || !argument->as.tensor.data)
    return true;
  DLDevice device = argument->as.tensor.data->device;
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged) {
    c->has_host_tensor = true;
    return true;
  }
  c->has_gpu_memory = true;
  c->gpu = c->gpu == CUTE_DEVICE_AUTO ? device.device_id : c->gpu;
  c->api = c->api ? c->api : api;
  return true;
}

static bool convert_integer(PyObject *object, CuteArgument *result) {
  int overflow = 0;
  *result = cute_argument_int(PyLong_AsLongLongAndOverflow(object, &overflow));
  if (!overflow)
    return true;
  result->dtype = (DLDataType){kDLUInt, 64, 1};
  result->as.integer = (int64_t)PyLong_AsUnsignedLongLong(object);
  if (!PyErr_Occurred())
    return true;
  PyErr_Clear();
  return PyErr_Format(PyExc_ValueError, "%R does not fit 64 bits", object);
}

// NULL if the string holds a NUL, which would cut it short.
static const char *text_of(PyObject *string) {
  const char *text = NULL;
  return PyArg_Parse(string, "s", &text) ? text : NULL;
}

// `route` is the API's address, and None or a test for the tensors that it cannot describe.
static bool convert_exchanged(Converter *c, PyObject *object, PyObject *route,
                              CuteArgument *result) {
  const DLPackExchangeAPI *api = PyLong_AsVoidPtr(PyTuple_GetItem(route, 0));
  PyObject *test = PyTuple_GetItem(route, 1);
  DLTensor *tensor = allocate(c, sizeof *tensor);
  if (!tensor)
    return false;
  PyObject *is_unfit =
      test == Py_None ? Py_NewRef(Py_False) : PyObject_CallFunctionObjArgs(test, object, NULL);
  bool ok = is_unfit == Py_False && api->dltensor_from_py_object_no_sync(object, tensor) == 0;
  Py_XDECREF(is_unfit);
  // The slow way says better what is wrong.
  if (!ok) {
    PyErr_Clear();
    PyObject *capsule = cute_python_help("export", object);
    return keep(c, capsule) && cute_convert(c, capsule, result);
  }
  *result = cute_argument_dltensor(tensor);
  return note_memory(c, result, api);
}

static bool convert_routed(Converter *c, PyObject *object, CuteArgument *result) {
  PyObject *type = (PyObject *)Py_TYPE(object);
  PyObject *route = PyDict_GetItem(routes, type);
  route = route ? Py_NewRef(route) : cute_python_help("find_route", type);
  if (!route)
    return false;
  bool ok = false;
  if (PyTuple_CheckExact(route)) {
    ok = convert_exchanged(c, object, route, result);
  } else {
    PyObject *simpler = PyObject_CallFunctionObjArgs(route, object, c->stream, NULL);
    ok = keep(c, simpler) && cute_convert(c, simpler, result);
  }
  Py_DECREF(route);
  return ok;
}

static bool convert_compound(Converter *c, PyObject *object, CuteArgument *result) {
  bool is_tuple = PyTuple_CheckExact(object);
  if (!is_tuple && !PyDict_CheckExact(object))
    return convert_routed(c, object, result);
  int count = 0;
  const CuteArgument *items =
      cute_convert_list(c, is_tuple ? object : NULL, is_tuple ? NULL : object, &count);
  *result = is_tuple ? cute_argument_tuple(items, count) : cute_argument_struct(items, count);
  return items;
}

bool cute_convert(Converter *c, PyObject *object, CuteArgument *result) {
  Managed managed;
  if (PyLong_CheckExact(object))
    return convert_integer(object, result);
  if (PyCapsule_CheckExact(object))
    return cute_capsule_peek(object, &managed) && cute_managed_argument(managed, result) &&
           note_memory(c, result, NULL);
  if (object == Py_None) {
    *result = (CuteArgument){.kind = CUTE_ARGUMENT_NONE};
  } else if (PyBool_Check(object)) {
    *result = cute_argument_bool(object == Py_True);
  } else if (PyFloat_CheckExact(object)) {
    *result = cute_argument_float(PyFloat_AsDouble(object));
  } else if (PyUnicode_CheckExact(object)) {
    *result = cute_argument_text(text_of(object));
    return result->as.text;
  } else if (PyObject_TypeCheck(object, cute_value_type)) {
    *result = cute_value_argument((ValueObject *)object);
    return note_memory(c, result, ((ValueObject *)object)->api);
  } else if (c->depth == MAX_DEPTH) {
    return PyErr_Format(PyExc_ValueError, "arguments and adapters nest at most %d deep", MAX_DEPTH);
  } else {
    c->depth++;
    bool ok = convert_compound(c, object, result);
    c->depth--;
    return ok;
  }
  return true;
}

CuteArgument *cute_convert_list(Converter *c, PyObject *tuple, PyObject *dict, int *count) {
  // A copy, since an adapter or another thread could change the dict.
  PyObject *pairs = dict ? PyDict_Items(dict) : NULL;
  if (dict && !keep(c, pairs))
    return NULL;
  Py_ssize_t unnamed = tuple ? PyTuple_Size(tuple) : 0, named = pairs ? PyList_Size(pairs) : 0;
  *count = (int)(unnamed + named);
  CuteArgument *items = allocate(c, (size_t)(unnamed + named) * sizeof *items);
  for (Py_ssize_t i = 0; items && i < unnamed; i++)
    if (!cute_convert(c, PyTuple_GetItem(tuple, i), &items[i]))
      return NULL;
  for (Py_ssize_t i = 0; items && i < named; i++) {
    PyObject *pair = PyList_GetItem(pairs, i);
    const char *name = text_of(PyTuple_GetItem(pair, 0));
    if (!name || !cute_convert(c, PyTuple_GetItem(pair, 1), &items[unnamed + i]))
      return NULL;
    items[unnamed + i].name = name;
  }
  return items;
}
