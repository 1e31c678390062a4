/* An sf_reader. A Python Reader has one for each of its live iterators. */
#include "native.h"

static void abort_reader(void *reader)
{
    sf_reader_abort(reader);
}

static void free_reader(void *reader)
{
    sf_reader_close(reader);
}

/* Python has checked the ranges, which these formats would not. */
PyObject *ring_open(PyObject *client, PyObject *arguments, PyObject *keywords)
{
    static const handle_kind kind = {"the reader is closed", abort_reader, free_reader};
    const char *names[] = {"dataset", "pass_id", "job",   "batch_size",    "rank",
                           "world",   "shuffle", "seed",  "tail",          "start",
                           "stop",    "slots",   "index", "int32_ids",     "device",
                           "packer",  "entries", "phase", "shuffle_slots", "candidates",
                           "keys",    NULL};
    sf_reader_options o = {.struct_size = sizeof o};
    int shuffle, index, int32_ids;
    PyObject *tuple, *shuffled_tuple;
    const char **slots, **shuffled;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "zkzIIIpkskkO!ppssIsO!kz", (char **)names, &o.dataset, &o.pass,
            &o.job, &o.batch_size, &o.rank, &o.world, &shuffle, &o.seed, &o.tail, &o.start, &o.stop,
            &PyTuple_Type, &tuple, &index, &int32_ids, &o.device, &o.packer, &o.entries, &o.phase,
            &PyTuple_Type, &shuffled_tuple, &o.candidates, &o.keys) ||
        !(o.slots = slots = strings_of(tuple, &o.slot_count)))
        return NULL;
    if (!(o.shuffle_slots = shuffled = strings_of(shuffled_tuple, &o.shuffle_slot_count))) {
        PyMem_Free(slots);
        return NULL;
    }
    o.shuffle = shuffle;
    o.index = index;
    o.int32_ids = int32_ids;

    sf_reader *reader = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, sf_reader_open(it, &o, &reader, &error));
    PyMem_Free(slots);
    PyMem_Free(shuffled);
    return result == SF_OK ? handle_new(types_of(client)->ring, &kind, reader)
                           : raise_error(&error);
}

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

static PyObject *seek(PyObject *self, PyObject *arguments)
{
    unsigned long long epoch, position;
    if (!PyArg_ParseTuple(arguments, "KK", &epoch, &position))
        return NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, sf_reader_seek(it, epoch, position, &error));
    return none_or_raise(result, &error);
}

static PyObject *info(PyObject *self, PyObject *unused)
{
    sf_reader_info facts = {0};
    sf_result result;
    sf_error error;
    HANDLE_CALL(self, result, &error, (facts = *sf_reader_get_info(it), SF_OK));
    if (result != SF_OK)
        return raise_error(&error);
    return Py_BuildValue("{sI sk sk sk sk sI sk sk}", "hosts", facts.hosts, "pass", facts.pass,
                         "fingerprint", facts.fingerprint, "records", facts.records, "steps",
                         facts.steps, "batch_size", facts.batch_size, "wakeups", facts.wakeups,
                         "copies", facts.copies);
}

static PyMethodDef methods[] = {
    {"next", next, METH_NOARGS, NULL},
    {"seek", seek, METH_VARARGS, NULL},
    {"info", info, METH_NOARGS, NULL},
    {"close", handle_close, METH_NOARGS, NULL},
    {"__reduce__", handle_refuse_pickle, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, handle_dealloc}, {0}};
PyType_Spec ring_spec = {"slotfeed._native.Ring", sizeof(handle), 0, NATIVE_TYPE_FLAGS, slots};
