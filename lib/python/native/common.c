/* What the package's two extension modules both need. */
#include "native.h"

PyObject *raise_error(const sf_error *error)
{
    if (PyErr_Occurred())
        return NULL;
    PyObject *errors = PyImport_ImportModule("slotfeed.errors");
    PyObject *type = errors ? PyObject_CallMethod(errors, "class_of", "i", error->result) : NULL;
    if (type)
        PyErr_SetString(type, error->message);
    Py_XDECREF(type);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *none_or_raise(sf_result result, const sf_error *error)
{
    return result == SF_OK ? Py_NewRef(Py_None) : raise_error(error);
}

void free_object(PyObject *object)
{
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

const char **strings_of(PyObject *tuple, size_t *count)
{
    Py_ssize_t size = PyTuple_Size(tuple);
    if (size < 0)
        return NULL;
    *count = (size_t)size;
    const char **strings = PyMem_Malloc((*count + 1) * sizeof *strings);
    if (!strings)
        PyErr_NoMemory();
    for (size_t i = 0; strings && i < *count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "y", &strings[i])) {
            PyMem_Free(strings);
            strings = NULL;
        }
    }
    return strings;
}
