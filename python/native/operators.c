// The catalogue and its operators, under cute_mlir.operators. A run never enters Python code.
#include "python/native/native.h"

#include <cute/attention.h>

// A problem that was read from Python's objects, and lives until its converter is released.
typedef struct OperatorCall {
  Converter converter;
  bool is_attention;
  union {
    CuteGemm gemm;
    CuteAttention attention;
  };
  void *workspace;
  size_t workspace_size;
} OperatorCall;

// Calls the function for the problem's family.
#define FOR_FAMILY(call, on_gemm, on_attention, first, ...)                                        \
  ((call)->is_attention ? on_attention(first, &(call)->attention, __VA_ARGS__)                     \
                        : on_gemm(first, &(call)->gemm, __VA_ARGS__))

// After the values could not be converted: finds the one at fault, and names it in the ValueError.
static void name_culprit(OperatorCall *call, PyObject *values) {
  static const char *const attention_names[] = {"",
                                                "q",
                                                "k",
                                                "v",
                                                "o",
                                                "lse",
                                                "do",
                                                "dq",
                                                "dk",
                                                "dv",
                                                "q_starts",
                                                "k_starts",
                                                "page_table",
                                                "lengths",
                                                "bias",
                                                "aux",
                                                "scale",
                                                "softcap",
                                                "window",
                                                "window",
                                                "causal",
                                                "align",
                                                "deterministic",
                                                "score",
                                                "source",
                                                "workspace",
                                                NULL};
  static const char *const gemm_names[] = {
      "a",         "b",       "d",    "alpha",      "beta",    "c",           "bias",
      "scale_a",   "scale_b", "aux",  "activation", "source",  "accumulator", "fast_accumulation",
      "workspace", "tf32",    "ends", "group",      "version", "scale_block", NULL};
  const char *const *names = call->is_attention ? attention_names : gemm_names;
  if (PyErr_Occurred() != PyExc_ValueError)
    return;
  PyObject *type = NULL, *error = NULL, *traceback = NULL;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  Py_ssize_t count = PyTuple_Size(values), i = 0;
  CuteArgument unused;
  while (i < count && names[i] &&
         cute_convert(&call->converter, PyTuple_GetItem(values, i), &unused))
    i++;
  PyErr_Clear();
  if (i == count || !names[i]) {
    PyErr_Restore(type, error, traceback);
    return;
  }
  PyErr_Format(type, "'%s': %S", names[i], error);
  Py_DECREF(type);
  Py_DECREF(error);
  Py_XDECREF(traceback);
}

static bool open_call(OperatorCall *call, PyObject *values, PyObject *stream) {
  int count = 0;
  cute_converter_init(&call->converter, stream);
  PyObject *first = PyTuple_Size(values) ? PyTuple_GetItem(values, 0) : Py_None;
  call->is_attention = Py_TYPE(first) == &PyUnicode_Type &&
                       PyUnicode_CompareWithASCIIString(first, "attention") == 0;
  const CuteArgument *items = cute_convert_list(&call->converter, values, NULL, &count);
  if (!items) {
    name_culprit(call, values);
    return false;
  }
  CuteStatus status = call->is_attention
                          ? cute_attention_from_arguments(items + 1, count - 1, &call->attention,
                                                          &call->workspace, &call->workspace_size)
                          : cute_gemm_from_arguments(items, count, &call->gemm, &call->workspace,
                                                     &call->workspace_size);
  return status == CUTE_OK || cute_python_raise();
}

static CuteStatus measure_workspace(const OperatorCall *call, const CuteOperator *op,
                                    size_t *size) {
  return FOR_FAMILY(call, cute_operator_workspace_size, cute_attention_workspace_size, op, size);
}

static PyObject *close_call(OperatorCall *call, PyObject *result) {
  cute_converter_release(&call->converter);
  if (PyErr_Occurred())
    Py_CLEAR(result);
  return result;
}

static PyObject *none_if(CuteStatus status) {
  return status == CUTE_OK ? Py_NewRef(Py_None) : cute_python_raise();
}

static PyObject *address_of(CuteOperator *op) {
  return op ? PyLong_FromVoidPtr(op) : cute_python_raise();
}

// For the format O&.
static int read_operator(PyObject *address, void *op) {
  *(CuteOperator **)op = PyLong_AsVoidPtr(address);
  return !PyErr_Occurred();
}

// ---- Operators

static void ignore_error(void *context, const char *kind, const char *message) {
  (void)context, (void)kind, (void)message;
}

// A framework's allocator is faster than CUDA's, and knows about its graphs. It orders memory on
// its current stream only. Without it, the run allocates for itself.
static Managed borrow_workspace(OperatorCall *call, const CuteOperator *op) {
  const DLPackExchangeAPI *api = call->converter.api;
  Managed managed = {0};
  size_t size = 0;
  if (call->workspace || !api || !api->managed_tensor_allocator ||
      call->converter.stream != Py_None || measure_workspace(call, op, &size) != CUTE_OK || !size)
    return managed;
  const DLTensor *output = call->is_attention ? call->attention.o : call->gemm.d;
  DLTensor bytes = {NULL, output->device, 1, {kDLUInt, 8, 1}, &(int64_t){(int64_t)size}, NULL, 0};
  if (api->managed_tensor_allocator(&bytes, &managed.versioned, NULL, ignore_error) != 0)
    return (Managed){0};
  call->workspace =
      (char *)managed.versioned->dl_tensor.data + managed.versioned->dl_tensor.byte_offset;
  call->workspace_size = size;
  return managed;
}

static PyObject *run(PyObject *module, PyObject *arguments) {
  (void)module;
  CuteOperator *op = NULL;
  PyObject *values = NULL, *given = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O!O", read_operator, &op, &PyTuple_Type, &values, &given))
    return NULL;
  OperatorCall call;
  void *stream = NULL;
  if (!open_call(&call, values, given) ||
      (call.converter.has_gpu_memory &&
       !cute_converter_stream(&call.converter, CUTE_DEVICE_AUTO, &stream)))
    return close_call(&call, NULL);
  Managed borrowed = borrow_workspace(&call, op);
  PyThreadState *thread = PyEval_SaveThread();
  CuteStatus status = FOR_FAMILY(&call, cute_operator_run, cute_attention_run, op, call.workspace,
                                 call.workspace_size, stream);
  PyEval_RestoreThread(thread);
  cute_managed_release(borrowed);
  return close_call(&call, none_if(status));
}

static PyObject *workspace_size(PyObject *module, PyObject *arguments) {
  (void)module;
  CuteOperator *op = NULL;
  PyObject *values = NULL;
  if (!PyArg_ParseTuple(arguments, "O&O!", read_operator, &op, &PyTuple_Type, &values))
    return NULL;
  OperatorCall call;
  size_t size = 0;
  bool ok = open_call(&call, values, Py_None) &&
            (measure_workspace(&call, op, &size) == CUTE_OK || cute_python_raise());
  return close_call(&call, ok ? PyLong_FromSize_t(size) : NULL);
}

// Fake tensors count too.
static DLDeviceType device_or_default(const OperatorCall *call, int device) {
  const DLTensor *first = call->is_attention ? call->attention.q : call->gemm.a;
  bool on_gpu = call->converter.has_gpu_memory || (first && first->device.device_type == kDLCUDA);
  return device ? (DLDeviceType)device : (on_gpu ? kDLCUDA : kDLCPU);
}

static PyObject *compile(PyObject *module, PyObject *arguments) {
  (void)module;
  CuteOperator *op = NULL;
  PyObject *values = NULL;
  int device = 0;
  if (!PyArg_ParseTuple(arguments, "O&O!i", read_operator, &op, &PyTuple_Type, &values, &device))
    return NULL;
  OperatorCall call;
  if (!open_call(&call, values, Py_None))
    return close_call(&call, NULL);
  PyThreadState *thread = PyEval_SaveThread();
  const CuteProgram *program = FOR_FAMILY(&call, cute_operator_compile, cute_attention_compile, op,
                                          device_or_default(&call, device));
  PyEval_RestoreThread(thread);
  if (!program)
    return close_call(&call, cute_python_raise());
  size_t size = 0;
  const void *cubin = cute_program_cubin(program, &size);
  return close_call(&call,
                    Py_BuildValue("sy#", cute_program_ptx(program), cubin, (Py_ssize_t)size));
}

static PyObject *describe_operand(const CuteOperand *operand) {
  return Py_BuildValue("zz#iN", cute_dtype_name(operand->dtype),
                       operand->major ? &operand->major : NULL, (Py_ssize_t)1, operand->alignment,
                       PyBool_FromLong(operand->packed));
}

static PyObject *describe_design(const CuteVariant *v) {
  return Py_BuildValue("(iii)(ii)isNN", v->tile[0], v->tile[1], v->tile[2], v->cluster[0],
                       v->cluster[1], v->stages, v->tile_scheduler, PyBool_FromLong(v->split_k),
                       PyBool_FromLong(v->fast_accumulation));
}

static PyObject *metadata(PyObject *module, PyObject *address) {
  (void)module;
  CuteOperator *op = NULL;
  if (!read_operator(address, (void *)&op))
    return NULL;
  const CuteMetadata *m = cute_operator_metadata(op);
  return Py_BuildValue("sssss(NNN)N", m->name, m->variant->name, m->variant->path, m->target,
                       cute_dtype_name(m->accumulator), describe_operand(&m->a),
                       describe_operand(&m->b), describe_operand(&m->d),
                       describe_design(m->variant));
}

static PyObject *check_problem(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *values = NULL;
  if (!PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &values))
    return NULL;
  OperatorCall call;
  if (!open_call(&call, values, Py_None))
    return close_call(&call, NULL);
  return close_call(&call, none_if(call.is_attention ? cute_attention_check(&call.attention)
                                                     : cute_gemm_check(&call.gemm)));
}

static PyObject *default_target(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  const char *target = cute_device_or_env_target();
  return target ? PyUnicode_FromString(target) : cute_python_raise();
}

static PyObject *default_target_supports(PyObject *module, PyObject *arguments) {
  (void)module;
  const char *target = NULL;
  bool supported = false;
  if (!PyArg_ParseTuple(arguments, "s", &target))
    return NULL;
  return cute_device_or_env_supports(target, &supported) == CUTE_OK ? PyBool_FromLong(supported)
                                                                    : cute_python_raise();
}

static PyObject *tvm_ffi_call(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return PyLong_FromVoidPtr((void *)cute_operator_call_tvm_ffi);
}

static PyObject *int4_shape(PyObject *module, PyObject *arguments) {
  (void)module;
  long long k = 0, n = 0, group = 0;
  int64_t shape[3];
  if (!PyArg_ParseTuple(arguments, "LLL", &k, &n, &group))
    return NULL;
  if (cute_int4_shape(k, n, group, shape) != CUTE_OK)
    return cute_python_raise();
  return Py_BuildValue("LLL", (long long)shape[0], (long long)shape[1], (long long)shape[2]);
}

static PyObject *int4_pack(PyObject *module, PyObject *arguments) {
  (void)module;
  enum { TENSORS = 4 };
  PyObject *values = NULL;
  long long group = 0;
  if (!PyArg_ParseTuple(arguments, "O!L", &PyTuple_Type, &values, &group))
    return NULL;
  OperatorCall call;
  int count = 0;
  cute_converter_init(&call.converter, Py_None);
  const CuteArgument *items = cute_convert_list(&call.converter, values, NULL, &count);
  if (!items)
    return close_call(&call, NULL);
  const DLTensor *tensors[TENSORS] = {0};
  for (int i = 0; i < count && i < TENSORS; i++)
    tensors[i] = items[i].kind == CUTE_ARGUMENT_TENSOR ? items[i].as.tensor.data : NULL;
  PyThreadState *thread = PyEval_SaveThread();
  CuteStatus status = cute_int4_pack(tensors[0], tensors[1], tensors[2], group, tensors[3]);
  PyEval_RestoreThread(thread);
  return close_call(&call, none_if(status));
}

PyMethodDef cute_operator_functions[] = {
    {"int4_shape", int4_shape, METH_VARARGS, NULL},
    {"int4_pack", int4_pack, METH_VARARGS, NULL},
    {"check_problem", check_problem, METH_VARARGS, NULL},
    {"default_target", default_target, METH_NOARGS, NULL},
    {"default_target_supports", default_target_supports, METH_VARARGS, NULL},
    {"operator_metadata", metadata, METH_O, NULL},
    {"operator_workspace_size", workspace_size, METH_VARARGS, NULL},
    {"operator_compile", compile, METH_VARARGS, NULL},
    {"operator_run", run, METH_VARARGS, NULL},
    {"operator_tvm_ffi_call", tvm_ffi_call, METH_NOARGS, NULL},
    {0},
};

// ---- The class Catalogue

typedef struct CatalogueObject {
  PyObject base;
  CuteCatalogue *catalogue;
} CatalogueObject;

static CuteCatalogue *catalogue_of(PyObject *self) { return ((CatalogueObject *)self)->catalogue; }

// A filter may turn the warning into an exception, which the call that compiled then raises.
static void warn(void *self, bool is_error, const char *text) {
  if (is_error)
    return;
  PyGILState_STATE state = PyGILState_Ensure();
  if (!PyErr_Occurred())
    Py_XDECREF(PyObject_CallMethod(self, "_warn", "s", text));
  PyGILState_Release(state);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  (void)arguments, (void)keywords;
  CuteCatalogue *catalogue = cute_catalogue_create();
  PyObject *self = catalogue ? PyType_GenericAlloc(type, 0) : cute_python_raise();
  if (!self) {
    cute_catalogue_destroy(catalogue);
    return NULL;
  }
  ((CatalogueObject *)self)->catalogue = catalogue;
  cute_catalogue_on_diagnostic(catalogue, warn, self);
  return self;
}

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  cute_catalogue_destroy(catalogue_of(self));
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyObject *set_flag(PyObject *self, PyObject *arguments) {
  int flag = 0, on = 0;
  if (!PyArg_ParseTuple(arguments, "ip", &flag, &on))
    return NULL;
  return none_if(cute_catalogue_set_flag(catalogue_of(self), (CuteFlag)flag, on));
}

static PyObject *add(PyObject *self, PyObject *arguments) {
  CuteVariant v = {.size = sizeof v};
  int aligned = 0, fuses = 0, split_k = 0, fast = 0;
  if (!PyArg_ParseTuple(arguments, "sysszzpp((iii)(ii)ispp)", &v.name, &v.path, &v.parameters,
                        &v.target, &v.input_types, &v.output_types, &aligned, &fuses, &v.tile[0],
                        &v.tile[1], &v.tile[2], &v.cluster[0], &v.cluster[1], &v.stages,
                        &v.tile_scheduler, &split_k, &fast))
    return NULL;
  v.aligned = aligned;
  v.fuses = fuses;
  v.split_k = split_k;
  v.fast_accumulation = fast;
  return none_if(cute_catalogue_add(catalogue_of(self), &v));
}

static PyObject *variant(PyObject *self, PyObject *arguments) {
  int index = 0;
  if (!PyArg_ParseTuple(arguments, "i", &index))
    return NULL;
  const CuteVariant *v = cute_catalogue_variant(catalogue_of(self), index);
  if (!v)
    return Py_NewRef(Py_None);
  return Py_BuildValue("ssszzN", v->name, v->path, v->target, v->input_types, v->output_types,
                       describe_design(v));
}

static PyObject *list_candidates(CuteSelection *selection) {
  PyObject *list = selection ? PyList_New(0) : cute_python_raise();
  const CuteCandidate *c = NULL;
  for (int i = 0; list && (c = cute_selection_candidate(selection, i)); i++) {
    PyObject *item = Py_BuildValue("sNdzN", c->variant->name, PyLong_FromVoidPtr(c->op), c->seconds,
                                   c->rejection, PyBool_FromLong(c->is_untried));
    if (!item || PyList_Append(list, item) < 0)
      Py_CLEAR(list);
    Py_XDECREF(item);
  }
  cute_selection_destroy(selection);
  return list;
}

static PyObject *choose(PyObject *self, PyObject *arguments, bool only_best) {
  PyObject *values = NULL;
  const char *target = NULL;
  if (!PyArg_ParseTuple(arguments, "O!z", &PyTuple_Type, &values, &target))
    return NULL;
  OperatorCall call;
  if (!open_call(&call, values, Py_None))
    return close_call(&call, NULL);
  CuteCatalogue *catalogue = catalogue_of(self);
  return close_call(
      &call, only_best ? address_of(FOR_FAMILY(&call, cute_catalogue_best, cute_attention_best,
                                               catalogue, target))
                       : list_candidates(FOR_FAMILY(&call, cute_catalogue_select,
                                                    cute_attention_select, catalogue, target)));
}

static PyObject *select_all(PyObject *self, PyObject *values) {
  return choose(self, values, false);
}
static PyObject *select_best(PyObject *self, PyObject *values) {
  return choose(self, values, true);
}

static PyObject *precompile(PyObject *self, PyObject *arguments) {
  PyObject *values = NULL;
  const char *target = NULL;
  int device = 0, count = 0;
  if (!PyArg_ParseTuple(arguments, "O!zi", &PyTuple_Type, &values, &target, &device))
    return NULL;
  OperatorCall call;
  if (!open_call(&call, values, Py_None))
    return close_call(&call, NULL);
  PyThreadState *thread = PyEval_SaveThread();
  CuteStatus status = cute_catalogue_precompile(catalogue_of(self), &call.gemm, target,
                                                device_or_default(&call, device), &count);
  PyEval_RestoreThread(thread);
  return close_call(&call, status == CUTE_OK ? PyLong_FromLong(count) : cute_python_raise());
}

static bool report(void *function, int done, int count, const CuteOperator *op, double seconds) {
  (void)count, (void)op;
  PyGILState_STATE state = PyGILState_Ensure();
  // A filter may have made an exception of the warning about this operator.
  PyObject *result = PyErr_Occurred() ? NULL : PyObject_CallFunction(function, "id", done, seconds);
  bool ok = result;
  Py_XDECREF(result);
  PyGILState_Release(state);
  return ok;
}

static PyObject *tune(PyObject *self, PyObject *arguments) {
  PyObject *values = NULL, *addresses = NULL, *function = NULL;
  if (!PyArg_ParseTuple(arguments, "O!O!O", &PyTuple_Type, &values, &PyTuple_Type, &addresses,
                        &function))
    return NULL;
  int count = (int)PyTuple_Size(addresses);
  CuteOperator **operators = (CuteOperator **)PyMem_Calloc((size_t)count, sizeof *operators);
  if (!operators)
    return PyErr_NoMemory();
  OperatorCall call;
  bool ok = open_call(&call, values, Py_None);
  for (int i = 0; ok && i < count; i++)
    ok = read_operator(PyTuple_GetItem(addresses, i), (void *)&operators[i]);
  CuteOperator *best = NULL;
  if (ok) {
    PyThreadState *thread = PyEval_SaveThread();
    best = FOR_FAMILY(&call, cute_catalogue_tune, cute_attention_tune, catalogue_of(self),
                      operators, count, report, function);
    PyEval_RestoreThread(thread);
  }
  PyMem_Free((void *)operators);
  return close_call(&call, PyErr_Occurred() ? NULL : address_of(best));
}

static PyMethodDef methods[] = {
    {"_variant", variant, METH_VARARGS, NULL},  {"_set_flag", set_flag, METH_VARARGS, NULL},
    {"_add", add, METH_VARARGS, NULL},          {"_select", select_all, METH_VARARGS, NULL},
    {"_best", select_best, METH_VARARGS, NULL}, {"_precompile", precompile, METH_VARARGS, NULL},
    {"_tune", tune, METH_VARARGS, NULL},        {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec cute_catalogue_spec = {"cute_mlir._native.Catalogue", sizeof(CatalogueObject), 0,
                                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
