/* slotfeed._native: libslotfeed for Python, on the stable ABI. It holds only what needs C: waits
 * without the GIL, and loans that end when their last view dies. The rest is in Python. */
#pragma once

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "slotfeed.h"

/* Wraps an sf_client or an sf_reader. A thread or a signal handler may close a handle during a wait
 * on it: the wait ends, and the last user frees the pointer. The GIL guards all members. */
typedef struct {
    PyObject_HEAD
    void *pointer;
    const struct handle_kind *kind;
    unsigned users;
    bool closed;
    pid_t owner; /* any other process is a forked child, which closes the handle */
} handle;

typedef struct handle_kind {
    const char *closed_message;
    void (*abort)(void *pointer);
    void (*free)(void *pointer);
} handle_kind;

/* Takes over `pointer`. */
PyObject *handle_new(PyObject *type, const handle_kind *kind, void *pointer);
PyObject *handle_close(PyObject *object, PyObject *unused);
void handle_dealloc(PyObject *object);

/* A handle's __reduce__: raises a TypeError that says what to do instead. */
PyObject *handle_refuse_pickle(PyObject *object, PyObject *unused);

/* Between these two the GIL is released, and the pointer stays valid. It is NULL once closed. */
void *handle_enter(PyObject *object, PyThreadState **thread, sf_error *error);
void handle_leave(PyObject *object, PyThreadState *thread);

/* Sets `result` to what `call` gives; `call` names the handle's pointer as `it`. */
#define HANDLE_CALL(object, result, error, call)                                                   \
    do {                                                                                           \
        PyThreadState *thread;                                                                     \
        void *it = handle_enter(object, &thread, error);                                           \
        (result) = it ? (call) : SF_DISCONNECTED;                                                  \
        handle_leave(object, thread);                                                              \
    } while (0)

/* Raises the error as its class in slotfeed.errors, unless a signal handler has raised already. */
PyObject *raise_error(const sf_error *error);
PyObject *none_or_raise(sf_result result, const sf_error *error);
void free_object(PyObject *object);

typedef struct {
    PyObject *client, *ring, *loan;
} native_types;
const native_types *types_of(PyObject *instance);

extern PyType_Spec client_spec, ring_spec, loan_spec;
PyObject *frames_load(PyObject *client, PyObject *arguments);
PyObject *native_vmsplice(PyObject *module, PyObject *arguments);
PyObject *native_connect(PyObject *module, PyObject *arguments);
PyObject *native_start(PyObject *module, PyObject *arguments);

/* Methods of a client whose keywords are a reader's options. */
PyObject *client_open(PyObject *client, PyObject *arguments, PyObject *keywords);
PyObject *client_chunk(PyObject *client, PyObject *arguments, PyObject *keywords);

/* Methods of a client, for slotfeed_rows.h. */
PyObject *rows_keys(PyObject *client, PyObject *arguments);
PyObject *rows_begin(PyObject *client, PyObject *arguments);
PyObject *rows_end(PyObject *client, PyObject *arguments);
PyObject *rows_on_keys(PyObject *client, PyObject *arguments);
PyObject *rows_on_table(PyObject *client, PyObject *arguments);

/* Takes over the batch. */
PyObject *loan_new(PyObject *type, const sf_batch *batch);
const sf_batch *loan_batch(PyObject *self);

/* A loan of the batch that slotfeed._serving has put in a capsule. */
#define BATCH_CAPSULE "slotfeed.batch"
PyObject *native_adopt(PyObject *module, PyObject *capsule);

/* Borrows the strings of a tuple of bytes. The caller frees the list with PyMem_Free. */
const char **strings_of(PyObject *tuple, size_t *count);

#define NATIVE_TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)
