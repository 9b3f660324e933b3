// The class Ptx, an entry of a PTX module, and the making of tensor maps.
#include "python/native/native.h"

typedef struct PtxObject {
  PyObject base;
  CutePtx *kernel;
} PtxObject;

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  cute_ptx_destroy(((PtxObject *)self)->kernel);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *load(PyObject *class, PyObject *arguments) {
  const char *path = NULL, *text = NULL, *entry = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "yz#z", &path, &text, &size, &entry))
    return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  CutePtx *kernel =
      text ? cute_ptx_load(NULL, text, (size_t)size, entry) : cute_ptx_load_file(path, entry);
  PyEval_RestoreThread(thread);
  PyObject *self = kernel ? PyType_GenericAlloc((PyTypeObject *)class, 0) : cute_python_raise();
  if (self)
    ((PtxObject *)self)->kernel = kernel;
  else
    cute_ptx_destroy(kernel);
  return self;
}

static PyObject *facts(PyObject *self, PyObject *unused) {
  (void)unused;
  const CutePtx *kernel = ((PtxObject *)self)->kernel;
  PyObject *list = PyList_New(0);
  for (int i = 0; list && cute_ptx_parameter(kernel, i); i++) {
    const CutePtxParameter *parameter = cute_ptx_parameter(kernel, i);
    PyObject *item = Py_BuildValue("ssI", parameter->name, parameter->type, parameter->size);
    if (!item || PyList_Append(list, item) < 0)
      Py_CLEAR(list);
    Py_XDECREF(item);
  }
  return Py_BuildValue("ssN", cute_ptx_entry(kernel), cute_ptx_target(kernel), list);
}

// `extra` is an argument's name or None, and its bytes or None. The value is then the array that
// those point into, or None.
static bool add_extra(PyObject *extra, CuteArgument *argument) {
  const char *name = NULL, *bytes = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(extra, "zz#", &name, &bytes, &size))
    return false;
  uint32_t flags = argument->flags;
  if (bytes)
    *argument = cute_argument_bytes(
        bytes, (size_t)size,
        argument->kind == CUTE_ARGUMENT_TENSOR ? argument->as.tensor.data : NULL);
  argument->flags = flags;
  argument->name = name;
  return true;
}

// Gives whether it went to a GPU.
static PyObject *launch_with(PyObject *self, Converter *c, PyObject *values, PyObject *extras,
                             CutePtxLaunch *launch) {
  int count = 0;
  CuteArgument *arguments = cute_convert_list(c, values, NULL, &count);
  for (int i = 0; arguments && i < count; i++) {
    PyObject *extra = PyTuple_GetItem(extras, i);
    if (!extra || !add_extra(extra, &arguments[i]))
      return NULL;
  }
  DLDevice device = launch->device;
  bool is_on_gpu = device.device_type ? device.device_type == kDLCUDA : c->has_gpu_memory;
  if (!arguments || (is_on_gpu && !cute_converter_stream(c, device.device_id, &launch->stream)))
    return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  CuteStatus status = cute_ptx_launch(((PtxObject *)self)->kernel, launch, arguments, count);
  (void)fflush(stdout);
  PyEval_RestoreThread(thread);
  return status == CUTE_OK ? PyBool_FromLong(is_on_gpu) : cute_python_raise();
}

static PyObject *launch(PyObject *self, PyObject *arguments) {
  PyObject *values = NULL, *extras = NULL, *stream = NULL;
  CutePtxLaunch l = {0};
  int kind = 0, check = 0;
  if (!PyArg_ParseTuple(arguments, "O!O!(LLL)(LLL)(LLL)L(ii)OpiK", &PyTuple_Type, &values,
                        &PyTuple_Type, &extras, &l.grid[0], &l.grid[1], &l.grid[2], &l.block[0],
                        &l.block[1], &l.block[2], &l.cluster[0], &l.cluster[1], &l.cluster[2],
                        &l.shared_bytes, &kind, &l.device.device_id, &stream, &check, &l.schedules,
                        &l.seed))
    return NULL;
  l.device.device_type = (DLDeviceType)kind;
  l.check = check;
  Converter converter;
  cute_converter_init(&converter, stream);
  PyObject *result = launch_with(self, &converter, values, extras, &l);
  cute_converter_release(&converter);
  return result;
}

static PyObject *encode_with(Converter *c, PyObject *array, PyObject *extents, int swizzle) {
  int64_t box[CUTE_MAX_RANK] = {0};
  int rank = (int)PyTuple_Size(extents);
  for (int i = 0; i < rank && i < CUTE_MAX_RANK && !PyErr_Occurred(); i++)
    box[i] = PyLong_AsLongLong(PyTuple_GetItem(extents, i));
  CuteArgument tensor;
  if (PyErr_Occurred() || !cute_convert(c, array, &tensor))
    return NULL;
  CuteTensorMap map;
  if (cute_tensor_map_encode(tensor.kind == CUTE_ARGUMENT_TENSOR ? tensor.as.tensor.data : NULL,
                             box, rank, swizzle, &map) != CUTE_OK)
    return cute_python_raise();
  return Py_BuildValue("y#", map.bytes, (Py_ssize_t)sizeof map.bytes);
}

static PyObject *encode_tensor_map(PyObject *unused, PyObject *arguments) {
  (void)unused;
  PyObject *array = NULL, *box = NULL;
  int swizzle = 0;
  if (!PyArg_ParseTuple(arguments, "OO!i", &array, &PyTuple_Type, &box, &swizzle))
    return NULL;
  Converter converter;
  cute_converter_init(&converter, Py_None);
  PyObject *result = encode_with(&converter, array, box, swizzle);
  cute_converter_release(&converter);
  return result;
}

static PyMethodDef methods[] = {
    {"_load", load, METH_VARARGS | METH_CLASS, NULL},
    {"_facts", facts, METH_NOARGS, NULL},
    {"_launch", launch, METH_VARARGS, NULL},
    {"_encode_tensor_map", encode_tensor_map, METH_VARARGS | METH_STATIC, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec cute_ptx_spec = {
    "cute_mlir._native.Ptx", sizeof(PtxObject), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
