// DLPack's capsules, legacy and versioned: reading them, taking them over and making them.
#include "python/native/native.h"

static const char LEGACY[] = "dltensor", VERSIONED[] = "dltensor_versioned";

bool cute_capsule_peek(PyObject *capsule, Managed *managed) {
  *managed = (Managed){0};
  if (PyCapsule_IsValid(capsule, VERSIONED))
    managed->versioned = PyCapsule_GetPointer(capsule, VERSIONED);
  else if (PyCapsule_IsValid(capsule, LEGACY))
    managed->legacy = PyCapsule_GetPointer(capsule, LEGACY);
  else
    PyErr_Format(PyExc_ValueError, "expected a DLPack capsule that is not yet used, but got %R",
                 capsule);
  return managed->legacy || managed->versioned;
}

void cute_capsule_consume(PyObject *capsule, Managed managed) {
  PyCapsule_SetName(capsule, managed.legacy ? "used_dltensor" : "used_dltensor_versioned");
}

// A deleter may run Python code, which must not meet an exception that is on its way.
void cute_managed_release(Managed managed) {
  PyObject *type = NULL, *value = NULL, *traceback = NULL;
  PyErr_Fetch(&type, &value, &traceback);
  if (managed.legacy && managed.legacy->deleter)
    managed.legacy->deleter(managed.legacy);
  if (managed.versioned && managed.versioned->deleter)
    managed.versioned->deleter(managed.versioned);
  PyErr_Restore(type, value, traceback);
}

bool cute_managed_argument(Managed managed, CuteArgument *argument) {
  if (managed.legacy)
    *argument = cute_argument_dltensor(&managed.legacy->dl_tensor);
  else if (cute_argument_versioned(managed.versioned, argument) != CUTE_OK)
    return cute_python_raise();
  return true;
}

// ---- Making one

// Any thread may be the last to use the tensor, even after Python has ended.
static void drop(void *managed, PyObject *owner) {
  if (Py_IsInitialized()) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(owner);
    PyGILState_Release(state);
  }
  free(managed);
}

static void delete_legacy(DLManagedTensor *managed) { drop(managed, managed->manager_ctx); }

static void delete_versioned(DLManagedTensorVersioned *managed) {
  drop(managed, managed->manager_ctx);
}

static void destroy_capsule(PyObject *capsule) {
  Managed managed;
  bool is_unused = PyCapsule_IsValid(capsule, LEGACY) || PyCapsule_IsValid(capsule, VERSIONED);
  if (is_unused && cute_capsule_peek(capsule, &managed))
    cute_managed_release(managed);
}

PyObject *cute_capsule_create(PyObject *owner, const CuteArgument *argument, bool versioned) {
  const DLTensor *tensor = argument->as.tensor.data;
  bool read_only = argument->flags & CUTE_ARGUMENT_READ_ONLY;
  if (!tensor || (read_only && !versioned))
    return PyErr_Format(PyExc_BufferError, tensor ? "a read-only tensor needs DLPack 1.0 or later"
                                                  : "a fake tensor has no data");
  uint64_t flags = (read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                   (argument->flags & CUTE_ARGUMENT_COPIED ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
  union {
    DLManagedTensor legacy;
    DLManagedTensorVersioned versioned;
  } *managed = malloc(sizeof *managed);
  if (!managed)
    return PyErr_NoMemory();
  if (versioned)
    managed->versioned = (DLManagedTensorVersioned){
        {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, owner, delete_versioned, flags, *tensor};
  else
    managed->legacy = (DLManagedTensor){*tensor, owner, delete_legacy};
  PyObject *capsule = PyCapsule_New(managed, versioned ? VERSIONED : LEGACY, destroy_capsule);
  if (capsule)
    Py_INCREF(owner);
  else
    free(managed);
  return capsule;
}
