/* Loading a table from this process's memory; see slotfeed/_frame.py. */
#include "native.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "client/client.h"

#define PARTS_AT_ONCE 256

PyObject *frames_load(PyObject *client, PyObject *arguments)
{
    const char *dataset;
    if (!PyArg_ParseTuple(arguments, "s", &dataset))
        return NULL;
    Sfp__Request request = SF_REQUEST(LOAD_FRAME, .load_frame = (char *)dataset);
    sf_answer answer = SF_NO_ANSWER;
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, sf_ask(it, &request, &answer, &error));
    PyObject *made = result == SF_OK ? Py_BuildValue("Kzi", (unsigned long long)answer.reply->id,
                                                     answer.reply->json, answer.fd)
                                     : raise_error(&error);
    if (made)
        answer.fd = -1;
    sf_answer_free(&answer);
    return made;
}

/* Lends a pipe the (address, bytes) in a list, past the first `skipped` bytes. Returns how many
 * more it took. */
PyObject *native_vmsplice(PyObject *module, PyObject *arguments)
{
    int pipe;
    PyObject *list;
    Py_ssize_t skipped;
    if (!PyArg_ParseTuple(arguments, "iO!n", &pipe, &PyList_Type, &list, &skipped))
        return NULL;
    struct iovec parts[PARTS_AT_ONCE];
    size_t count = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(list) && count < PARTS_AT_ONCE; i++) {
        unsigned long long address;
        Py_ssize_t bytes;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "Kn", &address, &bytes))
            return NULL;
        char *start = (char *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
        if (skipped < bytes)
            parts[count++] = (struct iovec){start + skipped, (size_t)(bytes - skipped)};
        skipped -= skipped < bytes ? skipped : bytes;
    }
    ssize_t taken = vmsplice(pipe, parts, count, SPLICE_F_NONBLOCK);
    if (taken < 0 && errno != EAGAIN)
        return PyErr_SetFromErrno(PyExc_OSError);
    return PyLong_FromSsize_t(taken < 0 ? 0 : taken);
}
