/* The module itself, and the handles that wrap clients and readers. */
#include "native.h"

#define WORKER_ADVICE                                                                              \
    "use num_workers=0, as the daemon does the workers' job, or connect in each worker"
#define INHERITED_MESSAGE                                                                          \
    "a forked process, such as a DataLoader worker, cannot use its parent's connection or "        \
    "readers: " WORKER_ADVICE

const native_types *types_of(PyObject *instance)
{
    return PyType_GetModuleState(Py_TYPE(instance));
}

/* ---- Handles ---- */

PyObject *handle_new(PyObject *type, const handle_kind *kind, void *pointer)
{
    handle *self = (handle *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!self) {
        kind->free(pointer);
        return NULL;
    }
    self->pointer = pointer;
    self->kind = kind;
    self->owner = getpid();
    return (PyObject *)self;
}

PyObject *handle_refuse_pickle(PyObject *object, PyObject *unused)
{
    PyErr_SetString(PyExc_TypeError,
                    "cannot pickle a slotfeed connection or reader for another process, such as a "
                    "spawned DataLoader worker: " WORKER_ADVICE);
    return NULL;
}

void *handle_enter(PyObject *object, PyThreadState **thread, sf_error *error)
{
    handle *self = (handle *)object;
    void *pointer = self->closed ? NULL : self->pointer;
    if (!pointer) {
        const char *why = getpid() == self->owner ? self->kind->closed_message : INHERITED_MESSAGE;
        error->result = SF_DISCONNECTED;
        snprintf(error->message, sizeof error->message, "%s", why);
    }
    self->users++;
    *thread = PyEval_SaveThread();
    return pointer;
}

void handle_leave(PyObject *object, PyThreadState *thread)
{
    handle *self = (handle *)object;
    PyEval_RestoreThread(thread);
    void *pointer = self->pointer;
    if (--self->users || !self->closed || !pointer)
        return;
    self->pointer = NULL;
    thread = PyEval_SaveThread(); /* a private daemon takes a moment to exit */
    self->kind->free(pointer);
    PyEval_RestoreThread(thread);
}

static void close_once(PyObject *object)
{
    handle *self = (handle *)object;
    if (self->closed)
        return;
    self->closed = true;
    self->users++;
    PyThreadState *thread = PyEval_SaveThread();
    self->kind->abort(self->pointer);
    handle_leave(object, thread);
}

PyObject *handle_close(PyObject *object, PyObject *unused)
{
    close_once(object);
    Py_RETURN_NONE;
}

void handle_dealloc(PyObject *object)
{
    close_once(object);
    free_object(object);
}

/* ---- The module ---- */

static bool add_type(PyObject *module, PyType_Spec *spec, PyObject **type)
{
    *type = PyType_FromModuleAndSpec(module, spec, NULL);
    return *type && PyModule_AddType(module, (PyTypeObject *)*type) == 0;
}

static PyMethodDef functions[] = {
    {"connect", native_connect, METH_VARARGS, NULL},
    {"vmsplice", native_vmsplice, METH_VARARGS, NULL},
    {"adopt", native_adopt, METH_O, NULL},
    {"start", native_start, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "slotfeed._native",
                                 .m_size = sizeof(native_types), .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    PyObject *module = PyModule_Create(&definition);
    native_types *types = module ? PyModule_GetState(module) : NULL;
    if (types && add_type(module, &client_spec, &types->client) &&
        add_type(module, &ring_spec, &types->ring) && add_type(module, &loan_spec, &types->loan) &&
        PyModule_AddStringMacro(module, INHERITED_MESSAGE) == 0 &&
        PyModule_AddStringConstant(module, "VERSION", SF_VERSION) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
