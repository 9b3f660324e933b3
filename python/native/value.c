// The class Value, from which tensors, pointers, symbols and typed numbers derive.
#include "python/native/native.h"

PyTypeObject *cute_value_type;

CuteArgument cute_value_argument(const ValueObject *value) {
  return value->tensor ? cute_argument_tensor(value->tensor) : value->argument;
}

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  cute_tensor_destroy(((ValueObject *)self)->tensor);
  cute_managed_release(((ValueObject *)self)->managed);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *create(PyObject *class, CuteArgument argument) {
  PyObject *self = PyType_GenericAlloc((PyTypeObject *)class, 0);
  if (self)
    ((ValueObject *)self)->argument = argument;
  return self;
}

// Takes over the tensor, or raises the failure to make it.
static ValueObject *create_tensor(PyObject *class, CuteTensor *tensor) {
  PyObject *self = tensor ? create(class, (CuteArgument){0}) : cute_python_raise();
  if (self)
    ((ValueObject *)self)->tensor = tensor;
  else
    cute_tensor_destroy(tensor);
  return (ValueObject *)self;
}

// ---- Readers for PyArg_ParseTuple's O&

static int read_dtype(PyObject *name, void *dtype) {
  const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
  return text && (cute_dtype_parse(text, dtype) == CUTE_OK || cute_python_raise());
}

typedef struct PythonModes {
  int count; // -1 for None
  CuteInt items[CUTE_MAX_RANK];
  int numbers[CUTE_MAX_RANK];
} PythonModes;

static bool read_mode(PyObject *item, CuteInt *mode) {
  const CuteArgument *argument = &((ValueObject *)item)->argument;
  if (PyObject_TypeCheck(item, cute_value_type) && argument->kind == CUTE_ARGUMENT_SYMBOL) {
    *mode = argument->as.symbol;
    return true;
  }
  *mode = cute_static_int(PyLong_AsLongLong(item));
  if (!PyErr_Occurred())
    return true;
  PyErr_Clear();
  return PyErr_Format(PyExc_ValueError, "expected a 64-bit integer or a symbol, but got %R", item);
}

static int read_modes(PyObject *tuple, void *result) {
  PythonModes *modes = result;
  Py_ssize_t count = tuple == Py_None ? -1 : PyTuple_Size(tuple);
  if (count > CUTE_MAX_RANK)
    PyErr_Format(PyExc_ValueError, "a tensor has rank 0 to %d, not %zd", CUTE_MAX_RANK, count);
  modes->count = (int)count;
  for (int i = 0; !PyErr_Occurred() && i < count; i++) {
    CuteInt *mode = &modes->items[i];
    bool is_small = read_mode(PyTuple_GetItem(tuple, i), mode) && !mode->width &&
                    mode->value == (int)mode->value;
    modes->numbers[i] = is_small ? (int)mode->value : CUTE_NO_MODE;
  }
  return !PyErr_Occurred();
}

static bool has_rank(const PythonModes *modes, int rank, const char *what) {
  return modes->count < 0 || modes->count == rank ||
         PyErr_Format(PyExc_ValueError, "the %s has %d entries, but the tensor has rank %d", what,
                      modes->count, rank);
}

// ---- Constructors

static PyObject *from_capsule(PyObject *class, PyObject *arguments) {
  PyObject *capsule = NULL;
  long long alignment = 0;
  unsigned long long api = 0;
  Managed managed;
  if (!PyArg_ParseTuple(arguments, "OLK", &capsule, &alignment, &api) ||
      !cute_capsule_peek(capsule, &managed))
    return NULL;
  ValueObject *self = create_tensor(
      class, managed.legacy ? cute_tensor_from_dlpack(&managed.legacy->dl_tensor, alignment)
                            : cute_tensor_from_dlpack_versioned(managed.versioned, alignment));
  if (self) {
    cute_capsule_consume(capsule, managed);
    self->managed = managed;
    self->api = (const DLPackExchangeAPI *)(uintptr_t)api;
  }
  return (PyObject *)self;
}

static PyObject *fake(PyObject *class, PyObject *arguments) {
  DLDataType dtype;
  PythonModes shape, stride, order;
  int space = 0;
  long long alignment = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&iL", read_dtype, &dtype, read_modes, &shape, read_modes,
                        &stride, read_modes, &order, &space, &alignment) ||
      !has_rank(&stride, shape.count, "stride") || !has_rank(&order, shape.count, "stride order"))
    return NULL;
  const int *ranks = order.count < 0 ? NULL : order.numbers;
  return (PyObject *)create_tensor(
      class, stride.count < 0 ? cute_make_fake_compact_tensor(dtype, shape.count, shape.items,
                                                              ranks, (CuteSpace)space, alignment)
                              : cute_make_fake_tensor(dtype, shape.count, shape.items, stride.items,
                                                      (CuteSpace)space, alignment));
}

static PyObject *pointer(PyObject *class, PyObject *arguments) {
  DLDataType dtype;
  unsigned long long address = 0;
  int space = 0, read_only = 0;
  long long alignment = 0;
  CuteArgument argument;
  if (!PyArg_ParseTuple(arguments, "O&KiLp", read_dtype, &dtype, &address, &space, &alignment,
                        &read_only))
    return NULL;
  if (cute_make_ptr(dtype, (void *)(uintptr_t)address, (CuteSpace)space, alignment, &argument))
    return cute_python_raise();
  argument.flags = read_only ? CUTE_ARGUMENT_READ_ONLY : 0;
  return create(class, argument);
}

static PyObject *symbol(PyObject *class, PyObject *arguments) {
  int width = 0;
  long long divisor = 0;
  if (!PyArg_ParseTuple(arguments, "iL", &width, &divisor))
    return NULL;
  return create(
      class, cute_argument_symbol(width == 32 ? cute_sym_int32(divisor) : cute_sym_int64(divisor)));
}

static PyObject *number(PyObject *class, PyObject *arguments) {
  PyObject *value = NULL, *type = NULL;
  if (!PyArg_ParseTuple(arguments, "OO", &value, &type))
    return NULL;
  if (!PyLong_CheckExact(value) && !PyFloat_CheckExact(value) && !PyBool_Check(value))
    return PyErr_Format(PyExc_ValueError, "expected an int, a float or a bool, but got %R", value);
  Converter converter;
  CuteArgument argument;
  cute_converter_init(&converter, Py_None);
  if (!cute_convert(&converter, value, &argument) ||
      (type != Py_None && !read_dtype(type, &argument.dtype)))
    return NULL;
  argument.flags = type == Py_None ? CUTE_ARGUMENT_CONSTANT : 0;
  return create(class, argument);
}

// ---- Tensors and pointers

static CuteTensor *tensor_of(PyObject *self) {
  CuteTensor *tensor = ((ValueObject *)self)->tensor;
  if (!tensor)
    PyErr_SetString(PyExc_ValueError, "this is no tensor; cute_mlir.from_dlpack makes one");
  return tensor;
}

static PyObject *self_unless(PyObject *self, CuteStatus status) {
  return status == CUTE_OK ? Py_NewRef(self) : cute_python_raise();
}

static PyObject *mark_layout(PyObject *self, PyObject *arguments) {
  int mode = 0;
  if (!tensor_of(self) || !PyArg_ParseTuple(arguments, "i", &mode))
    return NULL;
  return self_unless(self, cute_tensor_mark_layout_dynamic(tensor_of(self), mode));
}

static PyObject *mark_compact(PyObject *self, PyObject *arguments) {
  CuteTensor *tensor = tensor_of(self);
  int mode = 0;
  PythonModes order;
  long long divisor = 0;
  if (!tensor || !PyArg_ParseTuple(arguments, "iO&L", &mode, read_modes, &order, &divisor) ||
      !has_rank(&order, cute_tensor_rank(tensor), "stride order"))
    return NULL;
  return self_unless(self, cute_tensor_mark_compact_shape_dynamic(
                               tensor, mode, order.count < 0 ? NULL : order.numbers, divisor));
}

static PyObject *set_element_type(PyObject *self, PyObject *name) {
  DLDataType dtype;
  if (!tensor_of(self) || !read_dtype(name, &dtype))
    return NULL;
  return self_unless(self, cute_tensor_set_element_type(tensor_of(self), dtype));
}

// The real numbers, where there are any; else integers and symbols.
static PyObject *modes_tuple(PyObject *symbol_class, int rank, const int64_t *real,
                             const CuteInt *modes) {
  PyObject *tuple = PyTuple_New(rank);
  for (int i = 0; tuple && i < rank; i++) {
    PyObject *item = real || !modes[i].width ? PyLong_FromLongLong(real ? real[i] : modes[i].value)
                                             : create(symbol_class, cute_argument_symbol(modes[i]));
    if (!item || PyTuple_SetItem(tuple, i, item) < 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *tensor_facts(PyObject *self, PyObject *symbol_class) {
  const CuteTensor *tensor = tensor_of(self);
  if (!tensor)
    return NULL;
  const DLTensor *data = cute_tensor_dltensor(tensor);
  int rank = cute_tensor_rank(tensor);
  PyObject *shape =
      modes_tuple(symbol_class, rank, data ? data->shape : NULL, cute_tensor_shape(tensor));
  PyObject *stride =
      modes_tuple(symbol_class, rank, data ? data->strides : NULL, cute_tensor_stride(tensor));
  DLDevice device = data ? data->device : (DLDevice){0};
  return Py_BuildValue("NNNLi(ii)", shape, stride, cute_python_string(cute_tensor_layout(tensor)),
                       (long long)cute_tensor_size_in_bytes(tensor),
                       cute_tensor_leading_dim(tensor), device.device_type, device.device_id);
}

static PyObject *pointer_facts(PyObject *self, PyObject *unused) {
  (void)unused;
  const ValueObject *value = (ValueObject *)self;
  CuteArgument start = value->tensor ? cute_tensor_iterator(value->tensor) : value->argument;
  return Py_BuildValue("sKiLN", cute_dtype_name(start.dtype),
                       (unsigned long long)(uintptr_t)start.as.pointer.address,
                       start.as.pointer.space, (long long)start.as.pointer.alignment,
                       PyBool_FromLong(start.flags & CUTE_ARGUMENT_READ_ONLY));
}

static PyObject *symbol_facts(PyObject *self, PyObject *unused) {
  (void)unused;
  CuteInt integer = ((ValueObject *)self)->argument.as.symbol;
  return Py_BuildValue("iLL", integer.width, (long long)integer.value, (long long)integer.symbol);
}

static PyObject *to_capsule(PyObject *self, PyObject *versioned) {
  if (!tensor_of(self))
    return NULL;
  CuteArgument argument = cute_argument_tensor(tensor_of(self));
  return cute_capsule_create(self, &argument, versioned == Py_True);
}

static PyMethodDef methods[] = {
    {"_from_capsule", from_capsule, METH_VARARGS | METH_CLASS, NULL},
    {"_fake", fake, METH_VARARGS | METH_CLASS, NULL},
    {"_of_address", pointer, METH_VARARGS | METH_CLASS, NULL},
    {"_symbol", symbol, METH_VARARGS | METH_CLASS, NULL},
    {"_number", number, METH_VARARGS | METH_CLASS, NULL},
    {"_mark_layout", mark_layout, METH_VARARGS, NULL},
    {"_mark_compact", mark_compact, METH_VARARGS, NULL},
    {"_set_element_type", set_element_type, METH_O, NULL},
    {"_tensor_facts", tensor_facts, METH_O, NULL},
    {"_pointer_facts", pointer_facts, METH_NOARGS, NULL},
    {"_symbol_facts", symbol_facts, METH_NOARGS, NULL},
    {"_to_capsule", to_capsule, METH_O, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec cute_value_spec = {
    "cute_mlir._native.Value", sizeof(ValueObject), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
