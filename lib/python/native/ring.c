/* An sf_reader. A Python Reader has one for each of its live iterators. */
#include "native.h"

#include "proto/reader_options.h"

static void abort_reader(void *reader)
{
    sf_reader_abort(reader);
}

static void free_reader(void *reader)
{
    sf_reader_close(reader);
}

/* ---- Options: a keyword for each line of reader_options.def ---- */

/* Numbers wrap here: slotfeed.daemon has checked their ranges. Strings are borrowed. */
static bool parse_option(const sf_option *option, PyObject *value, sf_reader_options *options)
{
    void *member = (char *)options + option->offset;
    switch (option->type) {
    case SF_OPTION_BOOL: {
        int truth = PyObject_IsTrue(value);
        *(bool *)member = truth > 0;
        return truth >= 0;
    }
    case SF_OPTION_U32:
    case SF_OPTION_COUNT: return PyArg_Parse(value, "I", member);
    case SF_OPTION_U64: return PyArg_Parse(value, "k", member);
    case SF_OPTION_TEXT:
        if (PyUnicode_Check(value) || (value == Py_None && !option->has_default))
            return PyArg_Parse(value, "z", member);
        PyErr_Format(PyExc_TypeError, "%s must be str, not %R", option->name, value);
        return false;
    case SF_OPTION_LIST: {
        size_t *count = (size_t *)((char *)options + option->count_offset);
        return (*(const char ***)member = strings_of(value, count)) != NULL;
    }
    }
    return false;
}

/* Call free_lists afterwards, even after a failure. */
static bool parse_options(PyObject *keywords, sf_reader_options *options)
{
    *options = (sf_reader_options){.struct_size = sizeof *options};
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);) {
        const sf_option *option = sf_reader_option_table;
        while (option->name && PyUnicode_CompareWithASCIIString(name, option->name) != 0)
            option++;
        if (!option->name)
            PyErr_Format(PyExc_TypeError, "a reader has no option %R", name);
        if (!option->name || !parse_option(option, value, options))
            return false;
    }
    return true;
}

static void free_lists(sf_reader_options *options)
{
    for (const sf_option *option = sf_reader_option_table; option->name; option++)
        if (option->type == SF_OPTION_LIST)
            PyMem_Free(*(const char ***)((char *)options + option->offset));
}

/* ---- Methods of a client ---- */

PyObject *client_open(PyObject *client, PyObject *arguments, PyObject *keywords)
{
    static const handle_kind kind = {
        .closed_message = "the reader is closed", .abort = abort_reader, .free = free_reader};
    sf_reader_options options;
    sf_reader *reader = NULL;
    sf_result result = SF_INVALID;
    sf_error error;
    bool parsed = parse_options(keywords, &options);
    if (parsed)
        HANDLE_CALL(client, result, &error, sf_reader_open(it, &options, &reader, &error));
    free_lists(&options);
    if (result == SF_OK)
        return handle_new(types_of(client)->ring, &kind, reader);
    return parsed ? raise_error(&error) : NULL;
}

/* The id of a graph's chunk, or None past the last. */
PyObject *client_chunk(PyObject *client, PyObject *arguments, PyObject *keywords)
{
    sf_reader_options options;
    uint64_t number, pass = 0;
    sf_result result = SF_INVALID;
    sf_error error;
    bool parsed = parse_options(keywords, &options) && PyArg_ParseTuple(arguments, "k", &number);
    if (parsed)
        HANDLE_CALL(client, result, &error, sf_pass_chunk(it, &options, number, &pass, &error));
    free_lists(&options);
    if (result == SF_END)
        Py_RETURN_NONE;
    if (result == SF_OK)
        return PyLong_FromUnsignedLongLong(pass);
    return parsed ? raise_error(&error) : NULL;
}

/* ---- Methods of a ring ---- */

static PyObject *next(PyObject *self, PyObject *unused)
{
    const sf_batch *batch = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_reader_next(it, SF_FOREVER, &batch, &error));
    if (result == SF_END)
        Py_RETURN_NONE;
    return result == SF_OK ? loan_new(types_of(self)->loan, batch) : raise_error(&error);
}

static PyObject *peek(PyObject *self, PyObject *unused)
{
    uint64_t bytes = 0;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_reader_peek(it, SF_FOREVER, &bytes, &error));
    if (result == SF_END)
        Py_RETURN_NONE;
    return result == SF_OK ? PyLong_FromUnsignedLongLong(bytes) : raise_error(&error);
}

static int to_pointer(PyObject *number, void *pointer)
{
    *(void **)pointer = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

static PyObject *next_into(PyObject *self, PyObject *arguments)
{
    void *data, *stream;
    unsigned long long bytes;
    if (!PyArg_ParseTuple(arguments, "O&KO&", to_pointer, &data, &bytes, to_pointer, &stream))
        return NULL;
    const sf_batch *batch = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_reader_next_into(it, data, bytes, stream, &batch, &error));
    return result == SF_OK ? loan_new(types_of(self)->loan, batch) : raise_error(&error);
}

static PyObject *seek(PyObject *self, PyObject *arguments)
{
    unsigned long long epoch, position, files, records;
    if (!PyArg_ParseTuple(arguments, "KK(KK)", &epoch, &position, &files, &records))
        return NULL;
    sf_result result;
    sf_error error;
    sf_bookmark bookmark = {files, records};
    HANDLE_CALL(self, result, &error, sf_reader_resume(it, epoch, position, bookmark, &error));
    return none_or_raise(result, &error);
}

static sf_result copy_info(const sf_reader *reader, sf_reader_info *copy)
{
    *copy = *sf_reader_get_info(reader);
    return SF_OK;
}

static PyObject *info(PyObject *self, PyObject *unused)
{
    sf_reader_info copy = {0};
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, copy_info(it, &copy));
    if (result != SF_OK)
        return raise_error(&error);
    return Py_BuildValue("{sk sz sI sk sk sk sk sI sk sk}", "id", copy.id, "gathered",
                         copy.gathered, "hosts", copy.hosts, "pass", copy.pass, "fingerprint",
                         copy.fingerprint, "records", copy.records, "steps", copy.steps,
                         "batch_size", copy.batch_size, "wakeups", copy.wakeups, "copies",
                         copy.copies);
}

static PyMethodDef methods[] = {
    {"next", next, METH_NOARGS, NULL},
    {"peek", peek, METH_NOARGS, NULL},
    {"next_into", next_into, METH_VARARGS, NULL},
    {"seek", seek, METH_VARARGS, NULL},
    {"info", info, METH_NOARGS, NULL},
    {"close", handle_close, METH_NOARGS, NULL},
    {"__reduce__", handle_refuse_pickle, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, handle_dealloc}, {0}};
PyType_Spec ring_spec = {.name = "slotfeed._native.Ring",
                         .basicsize = sizeof(handle),
                         .flags = NATIVE_TYPE_FLAGS,
                         .slots = slots};
