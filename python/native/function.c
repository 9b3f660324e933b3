// The class Function: compiling, and the call, whose plain form never enters Python code.
#include "python/native/native.h"

typedef struct FunctionObject {
  PyObject base;
  CuteProgram *program; // NULL for a library
  CuteFunction *function;
  bool simulated, launches_on_gpu;
  int run_time_count; // of its parameters
  int schedules, seed;
  PyObject *roles; // NULL, or what _set_roles was given
} FunctionObject;

static void destroy(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  PyThreadState *thread = PyEval_SaveThread();
  cute_function_destroy(((FunctionObject *)self)->function);
  cute_program_destroy(((FunctionObject *)self)->program);
  PyEval_RestoreThread(thread);
  Py_XDECREF(((FunctionObject *)self)->roles);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

// Takes over both, or raises the failure to load the function.
static PyObject *create(PyObject *class, CuteProgram *program, CuteFunction *function) {
  FunctionObject *self = (FunctionObject *)(function ? PyType_GenericAlloc((PyTypeObject *)class, 0)
                                                     : cute_python_raise());
  if (!self) {
    cute_function_destroy(function);
    cute_program_destroy(program);
    return NULL;
  }
  const CuteProgram *loaded = cute_function_program(function);
  self->program = program;
  self->function = function;
  self->simulated = cute_program_device_type(loaded) == kDLCPU;
  self->launches_on_gpu = !self->simulated && cute_program_kernel_count(loaded) > 0;
  for (int i = 0; i < cute_program_parameter_count(loaded); i++)
    self->run_time_count += !cute_program_parameter(loaded, i)->constant;
  return (PyObject *)self;
}

// ---- Compiling

static void collect_warning(void *list, bool is_error, const char *text) {
  if (is_error)
    return;
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *string = PyUnicode_FromFormat("%s", text);
  if (!string || PyList_Append(list, string) < 0)
    PyErr_WriteUnraisable(NULL);
  Py_XDECREF(string);
  PyGILState_Release(state);
}

bool cute_python_configure(CuteCompiler *compiler, PyObject *settings) {
  DLDevice device;
  int kind = 0, flags[CUTE_FLAG_CACHE + 1];
  const char *target = NULL;
  PyObject *folders = NULL;
  if (!PyArg_ParseTuple(settings, "(ii)zpppO!", &kind, &device.device_id, &target,
                        &flags[CUTE_FLAG_CHECK], &flags[CUTE_FLAG_LINE_INFO],
                        &flags[CUTE_FLAG_CACHE], &PyTuple_Type, &folders))
    return false;
  device.device_type = (DLDeviceType)kind;
  bool ok = (!kind || cute_compiler_set_device(compiler, device) == CUTE_OK) &&
            cute_compiler_set_target(compiler, target) == CUTE_OK;
  for (int flag = 0; ok && flag <= CUTE_FLAG_CACHE; flag++)
    ok = cute_compiler_set_flag(compiler, (CuteFlag)flag, flags[flag]) == CUTE_OK;
  for (Py_ssize_t i = 0; ok && i < PyTuple_Size(folders); i++) {
    const char *folder = PyBytes_AsString(PyTuple_GetItem(folders, i));
    if (!folder)
      return false;
    ok = cute_compiler_add_import_directory(compiler, folder) == CUTE_OK;
  }
  return ok || cute_python_raise();
}

static PyObject *compile(PyObject *class, PyObject *arguments) {
  const char *path = NULL, *source = NULL, *entry = NULL;
  Py_ssize_t size = 0;
  PyObject *unnamed = NULL, *named = NULL, *settings = NULL, *warnings = NULL;
  if (!PyArg_ParseTuple(arguments, "yz#zO!O!O!O!", &path, &source, &size, &entry, &PyTuple_Type,
                        &unnamed, &PyDict_Type, &named, &PyTuple_Type, &settings, &PyList_Type,
                        &warnings))
    return NULL;
  CuteCompiler *compiler = cute_compiler_create();
  if (!compiler)
    return cute_python_raise();
  cute_compiler_on_diagnostic(compiler, collect_warning, warnings);
  Converter converter;
  cute_converter_init(&converter, Py_None);
  int count = 0;
  const CuteArgument *items = cute_convert_list(&converter, unnamed, named, &count);
  PyObject *result = NULL;
  if (items && cute_python_configure(compiler, settings)) {
    PyThreadState *thread = PyEval_SaveThread();
    CuteProgram *program =
        source ? cute_compile(compiler, NULL, source, (size_t)size, entry, items, count)
               : cute_compile_file(compiler, path, entry, items, count);
    CuteFunction *function = program ? cute_function_load(program) : NULL;
    PyEval_RestoreThread(thread);
    bool saw_data = converter.has_host_tensor || converter.has_pointer || converter.has_gpu_memory;
    result = Py_BuildValue("NO", create(class, program, function), saw_data ? Py_True : Py_False);
  }
  cute_converter_release(&converter);
  cute_compiler_destroy(compiler);
  return result;
}

static PyObject *load(PyObject *class, PyObject *path) {
  const char *text = PyBytes_AsString(path);
  return text ? create(class, NULL, cute_library_load(text)) : NULL;
}

// ---- Object files

typedef struct ExportList {
  PyObject *class, *items;
} ExportList;

static void add_export(void *data, CuteProgram *program, const CuteExport *export) {
  const ExportList *list = data;
  if (PyErr_Occurred()) {
    cute_program_destroy(program);
    return;
  }
  PyObject *item = Py_BuildValue("Nss", create(list->class, program, cute_function_load(program)),
                                 export->name, export->notes);
  if (item)
    PyList_Append(list->items, item);
  Py_XDECREF(item);
}

static PyObject *read_object(PyObject *class, PyObject *path) {
  const char *text = PyBytes_AsString(path);
  ExportList list = {class, text ? PyList_New(0) : NULL};
  if (list.items && cute_object_read(text, add_export, &list) != CUTE_OK)
    cute_python_raise();
  if (PyErr_Occurred())
    Py_CLEAR(list.items);
  return list.items;
}

static PyObject *write_object(PyObject *self, PyObject *arguments) {
  const char *path = NULL, *header = NULL;
  CuteExport export;
  if (!PyArg_ParseTuple(arguments, "yysys", &path, &header, &export.name, &export.roles,
                        &export.notes))
    return NULL;
  // One with a header is not for TVM-FFI.
  export.roles = *header ? NULL : export.roles;
  return cute_object_write(path, *header ? header : NULL, ((FunctionObject *)self)->program,
                           &export) == CUTE_OK
             ? Py_NewRef(Py_None)
             : cute_python_raise();
}

// ---- Calling

// Takes over a new reference, or passes on the failure to make one.
static bool discard(PyObject *result) {
  Py_XDECREF(result);
  return result;
}

bool cute_converter_stream(const Converter *c, int device, void **stream) {
  device = device == CUTE_DEVICE_AUTO ? c->gpu : device;
  if (c->stream == Py_None && c->api)
    return c->api->current_work_stream(kDLCUDA, device, stream) == 0;
  PyObject *handle = Py_NewRef(c->stream);
  if (handle == Py_None) {
    PyObject *number = PyLong_FromLong(device);
    Py_DECREF(handle);
    handle = number ? cute_python_help("current_stream", number) : NULL;
    Py_XDECREF(number);
  }
  *stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
  return discard(handle) && !PyErr_Occurred();
}

// Unless the call or a framework's tensor names the stream, the function chooses.
static bool find_stream(PyObject *function, const Converter *c, int device, void **stream) {
  if (c->stream != Py_None || c->api)
    return cute_converter_stream(c, device, stream);
  PyObject *handle = PyObject_CallMethod(function, "_current_stream", "i",
                                         device == CUTE_DEVICE_AUTO ? c->gpu : device);
  *stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
  return discard(handle) && !PyErr_Occurred();
}

static _Thread_local PyObject *forbidding;

PyObject *cute_python_forbid_calls(PyObject *module, PyObject *hook) {
  (void)module;
  Py_XDECREF(forbidding);
  forbidding = hook == Py_None ? NULL : Py_NewRef(hook);
  return Py_NewRef(Py_None);
}

static PyObject *refuse_call(void) {
  PyObject *error = PyObject_CallNoArgs(forbidding);
  if (error)
    PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

static PyObject *run(FunctionObject *self, Converter *c, PyObject *values, int device) {
  if (forbidding)
    return refuse_call();
  int count = 0;
  const CuteArgument *arguments = cute_convert_list(c, values, NULL, &count);
  if (!arguments)
    return NULL;
  // Python has its own buffer for what it printed, and its own choices to make.
  bool is_plain = self->launches_on_gpu && c->has_gpu_memory;
  if (!is_plain && !discard(cute_python_help("flush_output", NULL)))
    return NULL;
  if (self->simulated ? c->gpu != CUTE_DEVICE_AUTO : c->has_host_tensor && !c->has_gpu_memory) {
    PyObject *other = PyObject_CallMethod((PyObject *)self, "_for_other_device", NULL);
    if (other != Py_None) {
      PyObject *result =
          other ? PyObject_CallMethod(other, "_run", "OiO", values, device, c->stream) : NULL;
      Py_XDECREF(other);
      return result;
    }
    Py_DECREF(other);
  }
  void *stream = NULL;
  if (self->launches_on_gpu && !find_stream((PyObject *)self, c, device, &stream))
    return NULL;

  PyThreadState *thread = PyEval_SaveThread();
  CuteStatus status = cute_function_call(self->function, arguments, count, device, stream);
  if (!is_plain)
    (void)fflush(stdout);
  PyEval_RestoreThread(thread);
  if (status != CUTE_OK)
    return cute_python_raise();
  if (self->launches_on_gpu && !c->has_gpu_memory && c->stream == Py_None)
    return PyObject_CallMethod((PyObject *)self, "_finish_alone", "i", device);
  return Py_NewRef(Py_None);
}

static PyObject *run_with(PyObject *self, PyObject *values, int device, PyObject *stream) {
  Converter converter;
  cute_converter_init(&converter, stream);
  PyObject *result = run((FunctionObject *)self, &converter, values, device);
  cute_converter_release(&converter);
  return result;
}

static PyObject *run_method(PyObject *self, PyObject *arguments) {
  PyObject *values = NULL, *stream = NULL;
  int device = 0;
  if (!PyArg_ParseTuple(arguments, "O!iO", &PyTuple_Type, &values, &device, &stream))
    return NULL;
  return run_with(self, values, device, stream);
}

static bool fits_roles(PyObject *roles, PyObject *values) {
  if (roles == Py_None || PyBytes_Size(roles) != PyTuple_Size(values))
    return false;
  const char *letters = PyBytes_AsString(roles);
  for (int i = 0; letters[i]; i++)
    if (letters[i] == 'n' && PyTuple_GetItem(values, i) != Py_None)
      return false;
  return true;
}

static PyObject *run_by_roles(PyObject *self, PyObject *arguments) {
  const FunctionObject *function = (FunctionObject *)self;
  const char *letters = PyBytes_AsString(function->roles);
  PyObject *values = PyTuple_New(function->run_time_count), *stream = Py_None;
  for (int i = 0, count = 0; values && letters[i]; i++) {
    PyObject *item = PyTuple_GetItem(arguments, i);
    if (letters[i] == 's')
      stream = item;
    else if (letters[i] == 'v' && PyTuple_SetItem(values, count++, Py_NewRef(item)) < 0)
      Py_CLEAR(values);
  }
  if (!values)
    return NULL;
  stream = stream == Py_None ? Py_NewRef(stream) : cute_python_help("stream_handle", stream);
  PyObject *result = stream ? run_with(self, values, CUTE_DEVICE_AUTO, stream) : NULL;
  Py_XDECREF(stream);
  Py_DECREF(values);
  return result;
}

static PyObject *set_roles(PyObject *self, PyObject *roles) {
  if (roles != Py_None && !PyBytes_AsString(roles))
    return NULL;
  Py_XDECREF(((FunctionObject *)self)->roles);
  ((FunctionObject *)self)->roles = Py_NewRef(roles);
  return Py_NewRef(Py_None);
}

static PyObject *call(PyObject *self, PyObject *values, PyObject *keywords) {
  const FunctionObject *function = (FunctionObject *)self;
  bool is_plain = !keywords || PyDict_Size(keywords) == 0;
  if (is_plain && function->roles && fits_roles(function->roles, values))
    return run_by_roles(self, values);
  if (is_plain && !function->roles && PyTuple_Size(values) == function->run_time_count)
    return run_with(self, values, CUTE_DEVICE_AUTO, Py_None);
  PyObject *method = PyObject_GetAttrString(self, "_call");
  PyObject *result = method ? PyObject_Call(method, values, keywords) : NULL;
  Py_XDECREF(method);
  return result;
}

static PyObject *set_schedules(PyObject *object, PyObject *arguments) {
  FunctionObject *self = (FunctionObject *)object;
  if (!PyArg_ParseTuple(arguments, "ii", &self->schedules, &self->seed))
    return NULL;
  return cute_function_set_schedules(self->function, self->schedules, (uint64_t)self->seed) ==
                 CUTE_OK
             ? Py_NewRef(Py_None)
             : cute_python_raise();
}

static PyObject *excuse_unwritten(PyObject *self, PyObject *unused) {
  (void)unused;
  cute_function_excuse_unwritten(((FunctionObject *)self)->function);
  return Py_NewRef(Py_None);
}

// ---- What was compiled

static PyObject *parameter_at(const CuteProgram *program, int index) {
  const CuteParameter *parameter = cute_program_parameter(program, index);
  return Py_BuildValue("ssNN", parameter->name, parameter->type,
                       PyBool_FromLong(parameter->constant), PyBool_FromLong(parameter->written));
}

static PyObject *axes(const int64_t sizes[3]) {
  return Py_BuildValue("LLL", (long long)sizes[0], (long long)sizes[1], (long long)sizes[2]);
}

static PyObject *kernel_at(const CuteProgram *program, int index) {
  const CuteKernel *kernel = cute_program_kernel(program, index);
  return Py_BuildValue("sNNNLiii", kernel->symbol, axes(kernel->grid), axes(kernel->block),
                       axes(kernel->cluster), (long long)kernel->shared_bytes, kernel->registers,
                       kernel->stack_bytes, kernel->spill_store_bytes);
}

static PyObject *list_of(const CuteProgram *program, int count,
                         PyObject *(*item_at)(const CuteProgram *program, int index)) {
  PyObject *list = PyList_New(count);
  for (int i = 0; list && i < count; i++) {
    PyObject *item = item_at(program, i);
    if (!item || PyList_SetItem(list, i, item) < 0)
      Py_CLEAR(list);
  }
  return list;
}

static PyObject *facts(PyObject *self, PyObject *unused) {
  (void)unused;
  const CuteProgram *program = cute_function_program(((FunctionObject *)self)->function);
  return Py_BuildValue("ssNNNN", cute_program_entry(program), cute_program_target(program),
                       PyBool_FromLong(((FunctionObject *)self)->simulated),
                       PyBool_FromLong(cute_program_was_cached(program)),
                       list_of(program, cute_program_parameter_count(program), parameter_at),
                       list_of(program, cute_program_kernel_count(program), kernel_at));
}

static PyObject *code(PyObject *self, PyObject *unused) {
  (void)unused;
  const CuteProgram *program = cute_function_program(((FunctionObject *)self)->function);
  size_t size = 0;
  const void *cubin = cute_program_cubin(program, &size);
  return Py_BuildValue("sy#", cute_program_ptx(program), cubin, (Py_ssize_t)size);
}

static PyObject *tvm_ffi_parts(PyObject *self, PyObject *unused) {
  (void)unused;
  CuteProgram *program = ((FunctionObject *)self)->program;
  if (!program)
    return PyErr_Format(PyExc_ValueError, "TVM-FFI loads a library itself: tvm_ffi.load_module");
  CuteFunction *own = cute_function_load(program);
  if (!own)
    return cute_python_raise();
  const FunctionObject *object = (FunctionObject *)self;
  if (object->simulated)
    cute_function_set_schedules(own, object->schedules, (uint64_t)object->seed);
  return Py_BuildValue("NNN", PyLong_FromVoidPtr(own),
                       PyLong_FromVoidPtr((void *)cute_function_call_tvm_ffi),
                       PyLong_FromVoidPtr((void *)cute_function_destroy));
}

static PyMethodDef methods[] = {
    {"_compile", compile, METH_VARARGS | METH_CLASS, NULL},
    {"_load", load, METH_O | METH_CLASS, NULL},
    {"_read_object", read_object, METH_O | METH_CLASS, NULL},
    {"_write_object", write_object, METH_VARARGS, NULL},
    {"_run", run_method, METH_VARARGS, NULL},
    {"_set_schedules", set_schedules, METH_VARARGS, NULL},
    {"_excuse_unwritten", excuse_unwritten, METH_NOARGS, NULL},
    {"_set_roles", set_roles, METH_O, NULL},
    {"_facts", facts, METH_NOARGS, NULL},
    {"_code", code, METH_NOARGS, NULL},
    {"_tvm_ffi_parts", tvm_ffi_parts, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_dealloc, destroy}, {Py_tp_call, call}, {Py_tp_methods, methods}, {0}};

PyType_Spec cute_function_spec = {
    "cute_mlir._native.Function", sizeof(FunctionObject), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
