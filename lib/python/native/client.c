/* An sf_client, and the calls of slotfeed.h on it. */
#include "native.h"

static bool run_signal_handlers(void *context)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return raised;
}

/* A log line and not a warning, which a filter could turn into a failure or show only once. */
static bool log_silence(void *context, const char *message, uint32_t seconds)
{
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *logging = PyImport_ImportModule("logging");
    PyObject *logger = logging ? PyObject_CallMethod(logging, "getLogger", "s", "slotfeed") : NULL;
    PyObject *logged =
        logger ? PyObject_CallMethod(logger, "warning", "ss", "%s; still waiting", message) : NULL;
    bool raised = !logged;
    Py_XDECREF(logged);
    Py_XDECREF(logger);
    Py_XDECREF(logging);
    PyGILState_Release(gil);
    return raised;
}

static void abort_client(void *client)
{
    sf_client_abort(client);
}

static void free_client(void *client)
{
    sf_disconnect(client);
}

/* Starts a private daemon or, if `start` is NULL, connects to `socket`. */
static PyObject *new_client(PyObject *module, const sf_start_options *start, const char *socket,
                            int64_t wait_ms)
{
    static const handle_kind kind = {
        .closed_message = "the connection is closed", .abort = abort_client, .free = free_client};
    sf_client_options options = {
        .struct_size = sizeof options,
        .wait_ms = wait_ms,
        .interrupted = run_signal_handlers,
        .silent = log_silence,
    };
    sf_client *client;
    sf_error error;
    PyThreadState *thread = PyEval_SaveThread();
    sf_result result = start ? sf_start(start, &options, &client, &error)
                             : sf_connect(socket, &options, &client, &error);
    PyEval_RestoreThread(thread);
    const native_types *types = PyModule_GetState(module);
    return result == SF_OK ? handle_new(types->client, &kind, client) : raise_error(&error);
}

PyObject *native_connect(PyObject *module, PyObject *arguments)
{
    const char *socket;
    long long wait_ms;
    if (!PyArg_ParseTuple(arguments, "yL", &socket, &wait_ms))
        return NULL;
    return new_client(module, NULL, socket, wait_ms);
}

PyObject *native_start(PyObject *module, PyObject *arguments)
{
    sf_start_options start = {.struct_size = sizeof start};
    const char *config;
    int is_json;
    if (!PyArg_ParseTuple(arguments, "yypy", &start.program, &config, &is_json, &start.socket))
        return NULL;
    start.config_json = is_json ? config : NULL;
    start.config_path = is_json ? NULL : config;
    return new_client(module, &start, NULL, 0);
}

static PyObject *text_or_raise(sf_result result, char *json, const sf_error *error)
{
    PyObject *text = result == SF_OK ? PyUnicode_FromString(json) : raise_error(error);
    free(json);
    return text;
}

static PyObject *status(PyObject *self, PyObject *unused)
{
    char *json = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_status(it, &json, &error));
    return text_or_raise(result, json, &error);
}

static PyObject *reload(PyObject *self, PyObject *unused)
{
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_reload(it, &error));
    return none_or_raise(result, &error);
}

static PyObject *load(PyObject *self, PyObject *arguments)
{
    sf_load_options options = {.struct_size = sizeof options};
    PyObject *tuple;
    int fits = false, extends = false;
    if (!PyArg_ParseTuple(arguments, "sO!|pp", &options.dataset, &PyTuple_Type, &tuple, &fits,
                          &extends))
        return NULL;
    const char **files = strings_of(tuple, &options.file_count);
    if (!files)
        return NULL;
    options.files = files;
    uint64_t pass = 0;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error,
                fits ? sf_load_and_fit(it, &options, extends, &pass, &error)
                     : sf_load(it, &options, &pass, &error));
    PyMem_Free(files);
    return result == SF_OK ? PyLong_FromUnsignedLongLong(pass) : raise_error(&error);
}

static PyObject *find(PyObject *self, PyObject *arguments)
{
    const char *dataset;
    if (!PyArg_ParseTuple(arguments, "s", &dataset))
        return NULL;
    uint64_t pass = 0;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_pass_find(it, dataset, &pass, &error));
    return result == SF_OK ? PyLong_FromUnsignedLongLong(pass) : raise_error(&error);
}

static PyObject *open_fit(PyObject *self, PyObject *arguments)
{
    unsigned long long pass;
    if (!PyArg_ParseTuple(arguments, "K", &pass))
        return NULL;
    int fd = -1;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_pass_open_fit(it, pass, &fd, &error));
    return result == SF_OK ? PyLong_FromLong(fd) : raise_error(&error);
}

static PyObject *export_pass(PyObject *self, PyObject *arguments)
{
    unsigned long long pass;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "Ky", &pass, &path))
        return NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_pass_export(it, pass, path, &error));
    return none_or_raise(result, &error);
}

static PyObject *wait_for_pass(PyObject *self, PyObject *arguments)
{
    unsigned long long pass;
    long long timeout_ms;
    if (!PyArg_ParseTuple(arguments, "KL", &pass, &timeout_ms))
        return NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_pass_wait(it, pass, timeout_ms, NULL, &error));
    return none_or_raise(result, &error);
}

static PyObject *describe(PyObject *self, PyObject *arguments)
{
    unsigned long long pass;
    int with_files;
    if (!PyArg_ParseTuple(arguments, "Kp", &pass, &with_files))
        return NULL;
    char *json = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error,
                with_files ? sf_pass_describe(it, pass, &json, &error)
                           : sf_pass_summarize(it, pass, &json, &error));
    return text_or_raise(result, json, &error);
}

static PyObject *apply_to_pass(PyObject *self, PyObject *arguments,
                               sf_result (*action)(sf_client *, uint64_t, sf_error *))
{
    unsigned long long pass;
    if (!PyArg_ParseTuple(arguments, "K", &pass))
        return NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, action(it, pass, &error));
    return none_or_raise(result, &error);
}

static PyObject *cancel(PyObject *self, PyObject *arguments)
{
    return apply_to_pass(self, arguments, sf_pass_cancel);
}

static PyObject *drop(PyObject *self, PyObject *arguments)
{
    return apply_to_pass(self, arguments, sf_pass_drop);
}

static PyObject *release(PyObject *self, PyObject *arguments)
{
    const char *dataset;
    unsigned long long pass;
    int wait;
    if (!PyArg_ParseTuple(arguments, "zKp", &dataset, &pass, &wait))
        return NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error,
                dataset ? sf_release(it, dataset, wait, &error)
                        : sf_pass_release(it, pass, wait, &error));
    return none_or_raise(result, &error);
}

static PyMethodDef methods[] = {
    {"status", status, METH_NOARGS, NULL},
    {"reload", reload, METH_NOARGS, NULL},
    {"load", load, METH_VARARGS, NULL},
    {"load_frame", frames_load, METH_VARARGS, NULL},
    {"open_fit", open_fit, METH_VARARGS, NULL},
    {"export", export_pass, METH_VARARGS, NULL},
    {"wait", wait_for_pass, METH_VARARGS, NULL},
    {"describe", describe, METH_VARARGS, NULL},
    {"cancel", cancel, METH_VARARGS, NULL},
    {"drop", drop, METH_VARARGS, NULL},
    {"release", release, METH_VARARGS, NULL},
    {"open", (PyCFunction)(void (*)(void))client_open, METH_VARARGS | METH_KEYWORDS, NULL},
    {"find", find, METH_VARARGS, NULL},
    {"chunk", (PyCFunction)(void (*)(void))client_chunk, METH_VARARGS | METH_KEYWORDS, NULL},
    {"keys", rows_keys, METH_VARARGS, NULL},
    {"begin", rows_begin, METH_VARARGS, NULL},
    {"end", rows_end, METH_VARARGS, NULL},
    {"on_keys", rows_on_keys, METH_VARARGS, NULL},
    {"on_table", rows_on_table, METH_VARARGS, NULL},
    {"close", handle_close, METH_NOARGS, NULL},
    {"__reduce__", handle_refuse_pickle, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, handle_dealloc}, {0}};
PyType_Spec client_spec = {.name = "slotfeed._native.Client",
                           .basicsize = sizeof(handle),
                           .flags = NATIVE_TYPE_FLAGS,
                           .slots = slots};
