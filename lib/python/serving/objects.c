#include "python/serving/objects.h"

static record_node refuse(object_source *self, PyObject *value)
{
    PyObject *shown = value && !PyErr_Occurred() ? PyObject_Repr(value) : NULL;
    const char *text = shown ? PyUnicode_AsUTF8AndSize(shown, NULL) : NULL;
    snprintf(self->refused, sizeof self->refused, "%s", text ? text : "it");
    Py_XDECREF(shown);
    return (record_node){.kind = NODE_FAILED, .text = self->refused};
}

/* False if it does not fit in 64 bits. */
static bool read_integer(PyObject *value, record_node *node)
{
    int overflow;
    long long whole = PyLong_AsLongLongAndOverflow(value, &overflow);
    node->kind = whole < 0 && !overflow ? NODE_SIGNED : NODE_UNSIGNED;
    node->number.whole = overflow ? PyLong_AsUnsignedLongLong(value) : (uint64_t)whole;
    return !overflow || !PyErr_Occurred();
}

static bool read_builtin(object_source *self, PyObject *value, record_node *node)
{
    Py_ssize_t size = 0;
    *node = (record_node){.kind = NODE_NULL};
    if (PyLong_Check(value))
        return read_integer(value, node);
    if (PyUnicode_Check(value)) {
        node->text = PyUnicode_AsUTF8AndSize(value, &size);
        node->kind = NODE_STRING;
        node->size = (size_t)size;
        return node->text;
    }
    if (PyFloat_Check(value))
        *node = (record_node){.kind = NODE_REAL, .number.real = PyFloat_AsDouble(value)};
    else if (PyBytes_Check(value))
        *node = (record_node){.kind = NODE_BINARY,
                              .text = PyBytes_AsString(value),
                              .size = (size_t)PyBytes_Size(value)};
    else if (PyList_Check(value))
        *node =
            (record_node){.kind = NODE_LIST, .size = (size_t)PyList_Size(value), .handle = value};
    else if (PyDict_Check(value))
        *node = (record_node){.kind = NODE_OBJECT, .handle = value};
    else
        return value == Py_None;
    return !node->handle || PyList_Append(self->kept, value) == 0;
}

static record_node node_of(object_source *self, PyObject *value)
{
    record_node node;
    if (!value)
        return refuse(self, NULL);
    if (read_builtin(self, value, &node))
        return node;
    PyErr_Clear();
    Py_IncRef(value);
    PyObject *plain = PyObject_CallFunctionObjArgs(self->convert, value, NULL);
    if (!plain || PyList_Append(self->kept, plain) != 0 || !read_builtin(self, plain, &node))
        node = refuse(self, value);
    Py_XDECREF(plain);
    Py_DecRef(value);
    return node;
}

static record_node item(record_source *source, void *list, size_t nth)
{
    return node_of(SF_CONTAINER_OF(source, object_source, source),
                   PyList_GetItem(list, (Py_ssize_t)nth));
}

static bool member(record_source *source, void *object, const char *name, size_t bytes,
                   record_node *value)
{
    PyObject *key = PyUnicode_FromStringAndSize(name, (Py_ssize_t)bytes);
    PyObject *found = key ? PyDict_GetItemWithError(object, key) : NULL;
    Py_XDECREF(key);
    if (!found && !PyErr_Occurred())
        return false;
    *value = node_of(SF_CONTAINER_OF(source, object_source, source), found);
    return true;
}

/* Only text can be a column's name. */
static bool next_key(void *object, intptr_t *cursor, const char **name, size_t *bytes)
{
    Py_ssize_t place = *cursor, size;
    for (PyObject *key; PyDict_Next(object, &place, &key, NULL); PyErr_Clear()) {
        if (PyUnicode_Check(key) && (*name = PyUnicode_AsUTF8AndSize(key, &size))) {
            *cursor = place;
            *bytes = (size_t)size;
            return true;
        }
    }
    return false;
}

object_source object_source_of(PyObject *convert, PyObject *kept)
{
    return (object_source){.source = {item, member, next_key}, .convert = convert, .kept = kept};
}
