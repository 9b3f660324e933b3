// The two tests by which a direct call of a traced function finds its code, and knows that it is
// not stale. cute_mlir/tracing/reuse.py prepares them.
#include "python/native/native.h"

// ---- Keys of types

typedef struct TypeKey {
  int count;
  int64_t words[3 + 3 * CUTE_MAX_RANK];
} TypeKey;

static void add(TypeKey *key, int64_t word) { key->words[key->count++] = word; }

static void add_dtype(TypeKey *key, DLDataType dtype) {
  add(key, dtype.code | dtype.bits << 8 | (int64_t)dtype.lanes << 16);
}

static void add_marked(TypeKey *key, const CuteTensor *tensor) {
  add_dtype(key, cute_tensor_element_type(tensor));
  add(key, cute_tensor_memspace(tensor));
  add(key, cute_tensor_alignment(tensor));
  const CuteInt *shape = cute_tensor_shape(tensor), *stride = cute_tensor_stride(tensor);
  for (int i = 0, rank = cute_tensor_rank(tensor); i < rank; i++) {
    add(key, shape[i].value);
    add(key, stride[i].value);
    add(key, shape[i].width << 8 | stride[i].width);
  }
}

// A bare tensor's type depends only on which of its extents and strides are 0 or 1.
static void add_bare(TypeKey *key, const DLTensor *tensor) {
  add_dtype(key, tensor->dtype);
  add(key, -(int64_t)tensor->device.device_type);
  for (int i = 0; i < tensor->ndim; i++) {
    add(key, (uint64_t)tensor->shape[i] > 1 ? 2 : tensor->shape[i]);
    add(key, (uint64_t)tensor->strides[i] > 1 ? 2 : tensor->strides[i]);
  }
}

static PyObject *key_of(const CuteArgument *argument) {
  TypeKey key;
  key.count = 0;
  bool is_tensor = argument->kind == CUTE_ARGUMENT_TENSOR;
  const DLTensor *data = is_tensor ? argument->as.tensor.data : NULL;
  if (is_tensor && argument->as.tensor.marked)
    add_marked(&key, argument->as.tensor.marked);
  else if (data && data->strides && data->ndim <= CUTE_MAX_RANK)
    add_bare(&key, data);
  else
    return cute_python_string(cute_argument_type(argument));
  return PyBytes_FromStringAndSize((const char *)key.words,
                                   (Py_ssize_t)(key.count * sizeof *key.words));
}

static PyObject *type_key(PyObject *module, PyObject *object) {
  (void)module;
  Converter converter;
  CuteArgument argument;
  cute_converter_init(&converter, Py_None);
  PyObject *key = cute_convert(&converter, object, &argument) ? key_of(&argument) : NULL;
  cute_converter_release(&converter);
  return key;
}

// ---- Guards

// What `owner` holds for `key`, or NULL.
static PyObject *item_of(PyObject *owner, PyObject *key) {
  return PyDict_CheckExact(owner) ? Py_XNewRef(PyDict_GetItem(owner, key))
                                  : PyObject_GetItem(owner, key);
}

// Each row is an owner, a key and what it held, which is `missing` for nothing.
static bool all_hold(PyObject *rows, PyObject *(*get)(PyObject *, PyObject *), PyObject *missing) {
  for (Py_ssize_t i = 0, count = PyList_Size(rows); i < count; i++) {
    PyObject *row = PyList_GetItem(rows, i);
    PyObject *found = get(PyTuple_GetItem(row, 0), PyTuple_GetItem(row, 1));
    if (!found)
      PyErr_Clear();
    bool holds = (found ? found : missing) == PyTuple_GetItem(row, 2);
    Py_XDECREF(found);
    if (!holds)
      return false;
  }
  return true;
}

static PyObject *is_unchanged(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *items = NULL, *attributes = NULL, *lengths = NULL, *missing = NULL;
  if (!PyArg_ParseTuple(arguments, "O!O!O!O", &PyList_Type, &items, &PyList_Type, &attributes,
                        &PyList_Type, &lengths, &missing))
    return NULL;
  for (Py_ssize_t i = 0, count = PyList_Size(lengths); i < count; i++) {
    PyObject *row = PyList_GetItem(lengths, i);
    if (PyObject_Size(PyTuple_GetItem(row, 0)) != PyLong_AsSsize_t(PyTuple_GetItem(row, 1)))
      return PyErr_Occurred() ? NULL : Py_NewRef(Py_False);
  }
  return PyBool_FromLong(all_hold(items, item_of, missing) &&
                         all_hold(attributes, PyObject_GetAttr, missing));
}

PyMethodDef cute_reuse_functions[] = {
    {"type_key", type_key, METH_O, NULL},
    {"is_unchanged", is_unchanged, METH_VARARGS, NULL},
    {0},
};
