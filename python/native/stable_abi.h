// Python.h, such that a module built with the headers of any later Python also runs under 3.11.
// Py_LIMITED_API alone does not ensure that.
#ifndef CUTE_PYTHON_NATIVE_STABLE_ABI_H
#define CUTE_PYTHON_NATIVE_STABLE_ABI_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

// Before 3.13, only these names take the '#' formats. Later headers no longer choose them, but the
// stable ABI keeps them.
#if PY_VERSION_HEX >= 0x030D0000
PyAPI_FUNC(__typeof__(PyArg_Parse)) _PyArg_Parse_SizeT;
PyAPI_FUNC(__typeof__(PyArg_ParseTuple)) _PyArg_ParseTuple_SizeT;
PyAPI_FUNC(__typeof__(PyArg_ParseTupleAndKeywords)) _PyArg_ParseTupleAndKeywords_SizeT;
PyAPI_FUNC(__typeof__(PyObject_CallFunction)) _PyObject_CallFunction_SizeT;
PyAPI_FUNC(__typeof__(PyObject_CallMethod)) _PyObject_CallMethod_SizeT;
PyAPI_FUNC(__typeof__(Py_BuildValue)) _Py_BuildValue_SizeT;
#define PyArg_Parse _PyArg_Parse_SizeT
#define PyArg_ParseTuple _PyArg_ParseTuple_SizeT
#define PyArg_ParseTupleAndKeywords _PyArg_ParseTupleAndKeywords_SizeT
#define PyObject_CallFunction _PyObject_CallFunction_SizeT
#define PyObject_CallMethod _PyObject_CallMethod_SizeT
#define Py_BuildValue _Py_BuildValue_SizeT
#endif

// Headers since 3.12 may count no reference to these, which are immortal only since then.
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

#endif
