// The class Builder: <cute/builder.h> call for call, with values as Python integers.
#include "python/native/native.h"

#include <cute/builder.h>

typedef struct BuilderObject {
  PyObject base;
  CuteCompiler *compiler;
  CuteBuilder *builder;
} BuilderObject;

static CuteBuilder *builder_of(PyObject *self) { return ((BuilderObject *)self)->builder; }

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  cute_builder_destroy(builder_of(self));
  cute_compiler_destroy(((BuilderObject *)self)->compiler);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *create(PyTypeObject *class, PyObject *arguments, PyObject *keywords) {
  (void)keywords;
  PyObject *settings = NULL;
  if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &settings))
    return NULL;
  BuilderObject *self = (BuilderObject *)PyType_GenericAlloc(class, 0);
  if (!self)
    return NULL;
  self->compiler = cute_compiler_create();
  if (self->compiler && cute_python_configure(self->compiler, settings))
    self->builder = cute_builder_create(self->compiler);
  if (self->builder)
    return (PyObject *)self;
  if (!PyErr_Occurred())
    cute_python_raise();
  Py_DECREF(self);
  return NULL;
}

// ---- Results

static PyObject *fail(PyObject *self) {
  cute_python_raise();
  cute_builder_recover(builder_of(self));
  return NULL;
}

static PyObject *none_unless(PyObject *self, CuteStatus status) {
  return status == CUTE_OK ? Py_NewRef(Py_None) : fail(self);
}

static PyObject *number_of(PyObject *self, uint64_t number) {
  return number ? PyLong_FromUnsignedLongLong(number) : fail(self);
}

static PyObject *tuple_of(int count, const void *items, PyObject *(*item_at)(const void *, int)) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *item = item_at(items, i);
    if (!item || PyTuple_SetItem(tuple, i, item) < 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *value_at(const void *values, int i) {
  return PyLong_FromUnsignedLongLong(((const CuteValue *)values)[i]);
}

static PyObject *name_at(const void *names, int i) {
  return Py_BuildValue("z", ((const char *const *)names)[i]);
}

static PyObject *mode_at(const void *modes, int i) {
  return PyLong_FromLong(((const int *)modes)[i]);
}

static PyObject *names_of(int count, const char *const *names) {
  return names ? tuple_of(count, (const void *)names, name_at) : Py_NewRef(Py_None);
}

static PyObject *results_of(PyObject *self, CuteStatus status, const CuteResults *results) {
  if (status != CUTE_OK)
    return fail(self);
  CuteValues values = results->values;
  return Py_BuildValue("NNK", tuple_of(values.count, values.items, value_at),
                       names_of(values.count, values.names), (unsigned long long)results->hook);
}

// ---- Readers for PyArg_ParseTuple's O&

// A list of values or of parameters. It frees itself at the end of its block.
typedef struct PythonValues {
  int count;
  CuteValue *items;
  const char **names;
} PythonValues;

static void release(PythonValues *values) {
  PyMem_Free(values->items);
  PyMem_Free((void *)values->names);
}

#define SCOPED __attribute__((cleanup(release)))

static int read_values(PyObject *tuple, void *result) {
  PythonValues *values = result;
  values->count = (int)PyTuple_Size(tuple);
  if (values->count <= 0)
    return values->count == 0;
  values->items = PyMem_Calloc((size_t)values->count, sizeof *values->items);
  if (!values->items)
    PyErr_NoMemory();
  for (int i = 0; values->items && i < values->count; i++)
    values->items[i] = PyLong_AsUnsignedLongLongMask(PyTuple_GetItem(tuple, i));
  return !PyErr_Occurred();
}

// Follows read_values.
static int read_names(PyObject *tuple, void *result) {
  PythonValues *values = result;
  if (tuple == Py_None || !values->count)
    return true;
  values->names = (const char **)PyMem_Calloc((size_t)values->count, sizeof *values->names);
  if (!values->names)
    return PyErr_NoMemory() != NULL;
  for (int i = 0; i < values->count; i++) {
    PyObject *name = PyTuple_GetItem(tuple, i);
    if (!name || !PyArg_Parse(name, "z", &values->names[i]))
      return false;
  }
  return true;
}

static CuteValues listed(PythonValues values) {
  return (CuteValues){values.count, values.items, values.names};
}

// ---- Values

static PyObject *locate(PyObject *self, PyObject *arguments) {
  const char *file = NULL;
  int line = 0, column = 0;
  unsigned long long caller = 0;
  if (!PyArg_ParseTuple(arguments, "yiiK", &file, &line, &column, &caller))
    return NULL;
  return number_of(self, cute_builder_locate(builder_of(self), file, line, column, caller));
}

static PyObject *constant(PyObject *self, PyObject *object) {
  Converter converter;
  CuteArgument argument;
  cute_converter_init(&converter, Py_None);
  PyObject *result = cute_convert(&converter, object, &argument)
                         ? number_of(self, cute_builder_constant(builder_of(self), argument))
                         : NULL;
  cute_converter_release(&converter);
  return result;
}

static PyObject *type_text(PyObject *self, PyObject *value) {
  const CuteType *type = cute_builder_type(builder_of(self), PyLong_AsUnsignedLongLongMask(value));
  return type ? PyUnicode_FromString(type->text) : fail(self);
}

static PyObject *type_at(const void *types, int i) {
  const CuteType *type = ((const CuteType *const *)types)[i];
  return Py_BuildValue("ssNNNNNLiNdzziL", type->kind, type->text, PyBool_FromLong(type->is_static),
                       PyBool_FromLong(type->is_leaf), PyBool_FromLong(type->is_underscore),
                       tuple_of(type->part_count, (const void *)type->parts, type_at),
                       names_of(type->part_count, type->part_names), (long long)type->integer.value,
                       type->integer.width, tuple_of(type->basis_count, type->basis, mode_at),
                       type->number, type->string, cute_dtype_name(type->element), type->space,
                       (long long)type->alignment);
}

static PyObject *describe(PyObject *self, PyObject *value) {
  const CuteType *type = cute_builder_type(builder_of(self), PyLong_AsUnsignedLongLongMask(value));
  return type ? type_at((const void *)&type, 0) : fail(self);
}

// ---- Ops

static PyObject *apply(PyObject *self, PyObject *arguments) {
  SCOPED PythonValues operands = {0}, parameters = {0}, clauses = {0};
  CuteOp op = {0};
  unsigned long long callee = 0;
  if (!PyArg_ParseTuple(arguments, "sO&O&O&z|KO&O&", &op.name, read_values, &operands, read_names,
                        &operands, read_values, &parameters, &op.type, &callee, read_values,
                        &clauses, read_names, &clauses))
    return NULL;
  op.operands = listed(operands);
  op.parameter_count = parameters.count;
  op.parameters = (const int64_t *)parameters.items;
  op.callee = callee;
  op.clauses = listed(clauses);
  CuteResults results;
  return results_of(self, cute_builder_apply(builder_of(self), &op, &results), &results);
}

static PyObject *find(PyObject *self, PyObject *arguments) {
  const char *path = NULL, *name = NULL;
  if (!PyArg_ParseTuple(arguments, "ys", &path, &name))
    return NULL;
  return number_of(self, cute_builder_import(builder_of(self), path, name));
}

static PyObject *hook(PyObject *self, PyObject *arguments) {
  const char *name = NULL;
  if (!PyArg_ParseTuple(arguments, "s", &name))
    return NULL;
  return number_of(self, cute_builder_hook(builder_of(self), name));
}

static PyObject *end_hook(PyObject *self, PyObject *tuple) {
  SCOPED PythonValues values = {0};
  CuteResults results;
  if (!read_values(tuple, &values))
    return NULL;
  return results_of(self, cute_builder_end_hook(builder_of(self), listed(values), &results),
                    &results);
}

// ---- Regions

static PyObject *abandon(PyObject *self, PyObject *unused) {
  (void)unused;
  return none_unless(self, cute_builder_abandon(builder_of(self)));
}

static PyObject *begin_function(PyObject *self, PyObject *arguments) {
  const char *name = NULL;
  PyObject *named = NULL, *result = NULL;
  int for_kernels = 0;
  if (!PyArg_ParseTuple(arguments, "sO!|p", &name, &PyDict_Type, &named, &for_kernels))
    return NULL;
  Converter converter;
  cute_converter_init(&converter, Py_None);
  SCOPED PythonValues parameters = {0};
  const CuteArgument *items = cute_convert_list(&converter, NULL, named, &parameters.count);
  parameters.items = PyMem_Calloc((size_t)parameters.count, sizeof *parameters.items);
  if (items && !parameters.items)
    PyErr_NoMemory();
  else if (items)
    result = (for_kernels ? cute_builder_begin_device_function : cute_builder_begin_function)(
                 builder_of(self), name, items, parameters.count, NULL, parameters.items) == CUTE_OK
                 ? tuple_of(parameters.count, parameters.items, value_at)
                 : fail(self);
  cute_converter_release(&converter);
  return result;
}

static PyObject *end_function(PyObject *self, PyObject *tuple) {
  SCOPED PythonValues results = {0};
  if (!read_values(tuple, &results))
    return NULL;
  return none_unless(self, cute_builder_end_function(builder_of(self), listed(results)));
}

static PyObject *begin_kernel(PyObject *self, PyObject *arguments) {
  const char *name = NULL;
  if (!PyArg_ParseTuple(arguments, "s", &name))
    return NULL;
  return none_unless(
      self, cute_builder_begin_kernel(builder_of(self), name, (CuteValues){0}, NULL, NULL));
}

static PyObject *end_kernel(PyObject *self, PyObject *unused) {
  (void)unused;
  return number_of(self, cute_builder_end_kernel(builder_of(self)));
}

static PyObject *begin_if(PyObject *self, PyObject *condition) {
  return none_unless(
      self, cute_builder_begin_if(builder_of(self), PyLong_AsUnsignedLongLongMask(condition)));
}

static PyObject *enter_branch(PyObject *self, PyObject *truth) {
  return none_unless(self, cute_builder_enter_branch(builder_of(self), truth == Py_True));
}

static PyObject *end_if(PyObject *self, PyObject *arguments) {
  SCOPED PythonValues if_true = {0}, if_false = {0}, results = {0};
  if (!PyArg_ParseTuple(arguments, "O&O&O&", read_values, &if_true, read_values, &if_false,
                        read_names, &if_true) ||
      !read_values(PyTuple_GetItem(arguments, 0), &results))
    return NULL;
  if (cute_builder_end_if(builder_of(self), listed(if_true), listed(if_false), results.items))
    return fail(self);
  return tuple_of(results.count, results.items, value_at);
}

static CuteLoop loop_with(PythonValues variables) {
  return (CuteLoop){
      .count = variables.count, .variables = variables.items, .names = variables.names};
}

static PyObject *loop_of(PyObject *self, CuteStatus status, const CuteLoop *loop) {
  if (status != CUTE_OK)
    return fail(self);
  return Py_BuildValue("NKN", tuple_of(loop->count, loop->variables, value_at),
                       (unsigned long long)loop->counter, PyBool_FromLong(loop->again));
}

static PyObject *begin_loop(PyObject *self, PyObject *arguments) {
  SCOPED PythonValues variables = {0};
  int unroll = 0;
  unsigned long long start = 0, end = 0, step = 0;
  if (!PyArg_ParseTuple(arguments, "O&O&i|KKK", read_values, &variables, read_names, &variables,
                        &unroll, &start, &end, &step))
    return NULL;
  CuteLoop loop = loop_with(variables);
  loop.unroll = unroll;
  CuteStatus status = start ? cute_builder_begin_for(builder_of(self), &loop, start, end, step)
                            : cute_builder_begin_while(builder_of(self), &loop);
  return loop_of(self, status, &loop);
}

static PyObject *begin_do(PyObject *self, PyObject *arguments) {
  SCOPED PythonValues variables = {0};
  unsigned long long condition = 0;
  if (!PyArg_ParseTuple(arguments, "O&K", read_values, &variables, &condition))
    return NULL;
  CuteLoop loop = loop_with(variables);
  return loop_of(self, cute_builder_begin_do(builder_of(self), &loop, condition), &loop);
}

static PyObject *end_loop(PyObject *self, PyObject *tuple) {
  SCOPED PythonValues variables = {0};
  if (!read_values(tuple, &variables))
    return NULL;
  CuteLoop loop = loop_with(variables);
  return loop_of(self, cute_builder_end_loop(builder_of(self), &loop), &loop);
}

static PyObject *print(PyObject *self, PyObject *unused) {
  (void)unused;
  return cute_python_string(cute_builder_print(builder_of(self), true));
}

static PyMethodDef methods[] = {
    {"locate", locate, METH_VARARGS, NULL},
    {"constant", constant, METH_O, NULL},
    {"type_text", type_text, METH_O, NULL},
    {"describe", describe, METH_O, NULL},
    {"apply", apply, METH_VARARGS, NULL},
    {"find", find, METH_VARARGS, NULL},
    {"hook", hook, METH_VARARGS, NULL},
    {"end_hook", end_hook, METH_O, NULL},
    {"abandon", abandon, METH_NOARGS, NULL},
    {"begin_function", begin_function, METH_VARARGS, NULL},
    {"end_function", end_function, METH_O, NULL},
    {"begin_kernel", begin_kernel, METH_VARARGS, NULL},
    {"end_kernel", end_kernel, METH_NOARGS, NULL},
    {"begin_if", begin_if, METH_O, NULL},
    {"enter_branch", enter_branch, METH_O, NULL},
    {"end_if", end_if, METH_VARARGS, NULL},
    {"begin_loop", begin_loop, METH_VARARGS, NULL},
    {"begin_do", begin_do, METH_VARARGS, NULL},
    {"end_loop", end_loop, METH_O, NULL},
    {"print", print, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec cute_builder_spec = {"cute_mlir._native.Builder", sizeof(BuilderObject), 0,
                                 Py_TPFLAGS_DEFAULT, slots};
