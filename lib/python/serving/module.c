/* slotfeed._serving: libslotfeed-transform for Python. It is apart from slotfeed._native, so that a
 * trainer loads none of the parsers' libraries. Transformers and batches cross in capsules. */
#include "python/serving/objects.h"

#include "daemon/serving/transformer.h"

#define TRANSFORMER_CAPSULE "slotfeed.transformer"

typedef sf_result transform_call(sf_transformer *, const char *, size_t, const sf_batch **,
                                 sf_error *);

static void close_transformer(PyObject *capsule)
{
    sf_transformer_close(PyCapsule_GetPointer(capsule, TRANSFORMER_CAPSULE));
}

static void release_batch(PyObject *capsule)
{
    sf_batch_release(PyCapsule_GetPointer(capsule, BATCH_CAPSULE));
}

static int to_transformer(PyObject *capsule, void *out)
{
    return (*(void **)out = PyCapsule_GetPointer(capsule, TRANSFORMER_CAPSULE)) != NULL;
}

/* From a path, or from another transformer. */
static PyObject *open_transformer(PyObject *module, PyObject *arguments)
{
    sf_transformer_options options = {.struct_size = sizeof options};
    PyObject *from, *slots;
    if (!PyArg_ParseTuple(arguments, "OO!zzzz", &from, &PyTuple_Type, &slots, &options.header,
                          &options.pad, &options.pad_side, &options.stack))
        return NULL;
    const char *path = NULL;
    sf_transformer *model = NULL, *made = NULL;
    if (!(PyBytes_Check(from) ? PyArg_Parse(from, "y", &path) : to_transformer(from, &model)) ||
        !(options.slots = strings_of(slots, &options.slot_count)))
        return NULL;
    sf_error error;
    PyThreadState *thread = PyEval_SaveThread();
    sf_result result = model ? sf_transformer_derive(model, &options, &made, &error)
                             : sf_transformer_open(path, &options, &made, &error);
    PyEval_RestoreThread(thread);
    PyMem_Free((void *)options.slots);
    PyObject *capsule = result == SF_OK
                            ? PyCapsule_New(made, TRANSFORMER_CAPSULE, close_transformer)
                            : raise_error(&error);
    if (!capsule)
        sf_transformer_close(made);
    return capsule;
}

static PyObject *capsule_of(sf_result result, const sf_batch *batch, sf_error *error)
{
    if (result != SF_OK)
        return raise_error(error);
    PyObject *capsule = PyCapsule_New((void *)batch, BATCH_CAPSULE, release_batch);
    if (!capsule)
        sf_batch_release(batch);
    return capsule;
}

static PyObject *run_on_bytes(transform_call *call, PyObject *arguments)
{
    sf_transformer *transformer;
    const char *input;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(arguments, "O&y#", to_transformer, &transformer, &input, &bytes))
        return NULL;
    const sf_batch *batch = NULL;
    sf_error error;
    PyThreadState *thread = PyEval_SaveThread();
    sf_result result = call(transformer, input, (size_t)bytes, &batch, &error);
    PyEval_RestoreThread(thread);
    return capsule_of(result, batch, &error);
}

static PyObject *text(PyObject *module, PyObject *arguments)
{
    return run_on_bytes(sf_transform_text, arguments);
}

static PyObject *json(PyObject *module, PyObject *arguments)
{
    return run_on_bytes(sf_transform_json, arguments);
}

static PyObject *frames(PyObject *module, PyObject *arguments)
{
    return run_on_bytes(transform_frames, arguments);
}

static PyObject *records(PyObject *module, PyObject *arguments)
{
    sf_transformer *transformer;
    PyObject *list, *convert, *kept;
    if (!PyArg_ParseTuple(arguments, "O&O!O", to_transformer, &transformer, &PyList_Type, &list,
                          &convert) ||
        !(kept = PyList_New(0)))
        return NULL;
    const serving_plan *plan = transformer_plan(transformer);
    object_source objects = object_source_of(convert, kept);
    record_node all = {.kind = NODE_LIST, .size = (size_t)PyList_Size(list), .handle = list};
    serving_request request = {0};
    const sf_batch *batch = NULL;
    sf_error error;
    sf_result result = serving_request_write(&request, &objects.source, all, plan, &error);
    Py_DecRef(kept);
    bool is_written = result == SF_OK && !PyErr_Occurred();
    if (is_written) {
        PyThreadState *thread = PyEval_SaveThread();
        result = transform_request(transformer, &request, &batch, &error);
        PyEval_RestoreThread(thread);
    }
    serving_request_free(&request);
    return is_written ? capsule_of(result, batch, &error) : raise_error(&error);
}

/* The columns of a frame, in the words that _decoder/columns.py reads. */
static PyObject *columns(PyObject *module, PyObject *capsule)
{
    sf_transformer *transformer;
    if (!to_transformer(capsule, &transformer))
        return NULL;
    const serving_plan *plan = transformer_plan(transformer);
    const sf_strings *names = &plan->frame_columns.names;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < plan->frame_columns.mapping.input_columns.count; i++) {
        sf_input_column column = plan->frame_columns.mapping.input_columns.at[i];
        if (!column.name && column.number < names->count)
            column.name = names->at[column.number];
        PyObject *word = column.name
                             ? PyUnicode_FromFormat("=%s", column.name)
                             : PyUnicode_FromFormat(column.is_run ? "~%u" : "#%u", column.number);
        if (!word || PyList_Append(list, word) != 0)
            Py_CLEAR(list);
        Py_XDECREF(word);
    }
    return list;
}

static PyMethodDef functions[] = {
    {"open", open_transformer, METH_VARARGS, NULL},
    {"text", text, METH_VARARGS, NULL},
    {"json", json, METH_VARARGS, NULL},
    {"frames", frames, METH_VARARGS, NULL},
    {"records", records, METH_VARARGS, NULL},
    {"columns", columns, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "slotfeed._serving",
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__serving(void);
PyMODINIT_FUNC PyInit__serving(void)
{
    return PyModule_Create(&definition);
}
