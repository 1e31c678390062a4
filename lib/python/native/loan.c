/* An sf_batch. NumPy views keep this object alive, and DLPack tensors keep the batch itself. */
#include "native.h"

#include <dlpack/dlpack.h>
#include <structmember.h>

#define CAPSULE_NAME "dltensor"
#define VERSIONED_CAPSULE_NAME "dltensor_versioned"

typedef struct {
    PyObject_HEAD
    const sf_batch *batch;
    sf_batch fields; /* a copy of *batch, since PyMemberDef takes only offsets */
} loan;

/* DLManagedTensorVersioned, which headers before DLPack 1.0 lack. */
typedef struct versioned_tensor {
    uint32_t major, minor;
    void *manager_ctx;
    void (*deleter)(struct versioned_tensor *self);
    uint64_t flags;
    DLTensor dl_tensor;
} versioned_tensor;

typedef struct {
    union {
        DLManagedTensor legacy;
        versioned_tensor versioned;
    };
    int64_t shape[SF_MAX_RANK], strides[SF_MAX_RANK];
} exported_tensor;

const sf_batch *loan_batch(PyObject *self)
{
    return ((loan *)self)->batch;
}

PyObject *loan_new(PyObject *type, const sf_batch *batch)
{
    loan *self = (loan *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!self) {
        sf_batch_release(batch);
        return NULL;
    }
    self->batch = batch;
    self->fields = *batch;
    return (PyObject *)self;
}

PyObject *native_adopt(PyObject *module, PyObject *capsule)
{
    const sf_batch *batch = PyCapsule_GetPointer(capsule, BATCH_CAPSULE);
    if (!batch)
        return NULL;
    sf_batch_retain(batch);
    return loan_new(((native_types *)PyModule_GetState(module))->loan, batch);
}

/* On a GPU, a release may wait for a stream. */
static void dealloc(PyObject *self)
{
    PyThreadState *thread = loan_batch(self)->memory == SF_HOST ? NULL : PyEval_SaveThread();
    sf_batch_release(loan_batch(self));
    if (thread)
        PyEval_RestoreThread(thread);
    free_object(self);
}

static const sf_column *find_column(PyObject *self, PyObject *number)
{
    size_t index = PyLong_AsSize_t(number);
    if (index < loan_batch(self)->column_count)
        return &loan_batch(self)->columns[index];
    PyErr_Format(PyExc_IndexError, "the batch has no column %R", number);
    return NULL;
}

/* (name, type, shape, values_at, offsets_at, lengths_at, part_of, parts); an absent array is -1. */
static PyObject *column(PyObject *self, PyObject *number)
{
    const sf_column *c = find_column(self, number);
    if (!c)
        return NULL;
    PyObject *shape = PyTuple_New(c->rank);
    for (uint32_t i = 0; shape && i < c->rank; i++)
        PyTuple_SetItem(shape, i, PyLong_FromLongLong(c->shape[i]));
    return Py_BuildValue("sINlllIiI", c->name, c->type, shape, (int64_t)c->values_at,
                         (int64_t)c->offsets_at, (int64_t)c->lengths_at,
                         sf_list_count(loan_batch(self), c), c->part_of, c->parts);
}

/* The buffer protocol joined the stable ABI only in 3.11; NumPy takes this as well. */
static PyObject *array_interface(PyObject *self, void *closure)
{
    const sf_batch *batch = loan_batch(self);
    if (batch->memory == SF_CUDA)
        return PyErr_Format(PyExc_TypeError, "the batch is on a GPU");
    return Py_BuildValue("{s(k) ss s(NO) si}", "shape", batch->data_bytes, "typestr", "|u1", "data",
                         PyLong_FromVoidPtr(batch->data), Py_False, "version", 3);
}

/* May run on any thread, without the GIL. */
static void delete_tensor(DLManagedTensor *tensor)
{
    sf_batch_release(tensor->manager_ctx);
    free(tensor);
}

static void delete_versioned(versioned_tensor *tensor)
{
    sf_batch_release(tensor->manager_ctx);
    free(tensor);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void delete_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, CAPSULE_NAME))
        delete_tensor(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
    if (PyCapsule_IsValid(capsule, VERSIONED_CAPSULE_NAME))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE_NAME));
}

#define DL_BOOL 6 /* kDLBool, since DLPack 0.8 */

/* The offset is added to the pointer, since some consumers ignore byte_offset. */
static PyObject *export_array(const sf_batch *batch, uint64_t at, unsigned type, size_t rank,
                              const int64_t *shape, bool is_versioned)
{
    static const DLDataType types[] = {[SF_INT64] = {kDLInt, 64, 1},
                                       [SF_INT32] = {kDLInt, 32, 1},
                                       [SF_FLOAT32] = {kDLFloat, 32, 1},
                                       [SF_BYTE] = {kDLUInt, 8, 1},
                                       [SF_BOOL] = {DL_BOOL, 8, 1}};
    if (type > SF_BOOL || rank > SF_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "no column has that type or rank");
    exported_tensor *tensor = malloc(sizeof *tensor);
    if (!tensor)
        return PyErr_NoMemory();
    memcpy(tensor->shape, shape, rank * sizeof *shape);
    DLDevice device =
        batch->memory == SF_CUDA ? (DLDevice){kDLCUDA, batch->device} : (DLDevice){kDLCPU, 0};
    for (int64_t axis = (int64_t)rank - 1, stride = 1; axis >= 0; stride *= shape[axis--])
        tensor->strides[axis] = stride;
    DLTensor array = {.data = (char *)batch->data + at,
                      .device = device,
                      .ndim = (int)rank,
                      .dtype = types[type],
                      .shape = tensor->shape,
                      .strides = tensor->strides};
    if (is_versioned)
        tensor->versioned = (versioned_tensor){1, 0, (void *)batch, delete_versioned, 0, array};
    else
        tensor->legacy = (DLManagedTensor){array, (void *)batch, delete_tensor};
    PyObject *capsule =
        PyCapsule_New(tensor, is_versioned ? VERSIONED_CAPSULE_NAME : CAPSULE_NAME, delete_capsule);
    if (capsule)
        sf_batch_retain(batch);
    else
        free(tensor);
    return capsule;
}

static PyObject *dlpack(PyObject *self, PyObject *arguments)
{
    unsigned long long at;
    unsigned type;
    PyObject *extents;
    int is_versioned = false;
    if (!PyArg_ParseTuple(arguments, "KIO!|p", &at, &type, &PyTuple_Type, &extents, &is_versioned))
        return NULL;
    int64_t shape[SF_MAX_RANK];
    size_t rank = (size_t)PyTuple_Size(extents);
    for (size_t i = 0; i < rank && i < SF_MAX_RANK; i++)
        shape[i] = PyLong_AsLongLong(PyTuple_GetItem(extents, (Py_ssize_t)i));
    return export_array(loan_batch(self), at, type, rank, shape, is_versioned);
}

/* Takes over the capsule, which may be NULL. */
static PyObject *import_array(PyObject *from_dlpack, PyObject *capsule)
{
    PyObject *tensor = capsule ? PyObject_CallFunctionObjArgs(from_dlpack, capsule, NULL) : NULL;
    Py_XDECREF(capsule);
    return tensor;
}

static PyObject *import_column(const sf_batch *batch, const sf_column *c, PyObject *from_dlpack,
                               PyTypeObject *pair)
{
    PyObject *values = import_array(
        from_dlpack, export_array(batch, c->values_at, c->type, c->rank, c->shape, false));
    if (!values || c->offsets_at == SF_ABSENT)
        return values;
    int64_t count = (int64_t)sf_list_count(batch, c) + 1;
    PyObject *offsets =
        import_array(from_dlpack, export_array(batch, c->offsets_at, SF_INT64, 1, &count, false));
    PyObject *both = offsets ? PyType_GenericAlloc(pair, 2) : NULL; /* as tuple.__new__ does */
    if (both) {
        PyTuple_SetItem(both, 0, values);
        PyTuple_SetItem(both, 1, offsets);
    } else {
        Py_DECREF(values);
        Py_XDECREF(offsets);
    }
    return both;
}

/* (numbers, from_dlpack, pair): for each name and column's number in that dict, a tensor; or for a
 * list, its values and offsets in `pair`, a named tuple. */
static PyObject *tensors(PyObject *self, PyObject *arguments)
{
    const sf_batch *batch = loan_batch(self);
    PyObject *numbers, *from_dlpack, *name, *number;
    PyTypeObject *pair;
    if (!PyArg_ParseTuple(arguments, "O!OO!", &PyDict_Type, &numbers, &from_dlpack, &PyType_Type,
                          &pair))
        return NULL;
    PyObject *all = PyDict_Copy(numbers);
    for (Py_ssize_t place = 0; all && PyDict_Next(numbers, &place, &name, &number);) {
        const sf_column *c = find_column(self, number);
        PyObject *tensor = c ? import_column(batch, c, from_dlpack, pair) : NULL;
        if (!tensor || PyDict_SetItem(all, name, tensor) != 0)
            Py_CLEAR(all);
        Py_XDECREF(tensor);
    }
    return all;
}

static PyObject *use_on(PyObject *self, PyObject *arguments)
{
    sf_error error;
    PyObject *number;
    int gpu = -1;
    void *stream =
        PyArg_ParseTuple(arguments, "O|i", &number, &gpu) ? PyLong_AsVoidPtr(number) : NULL;
    if (PyErr_Occurred())
        return NULL;
    return none_or_raise(sf_batch_use_on_gpu(loan_batch(self), gpu, stream, &error), &error);
}

/* A batch with the same columns, and that many bytes of host memory for the caller to fill. */
static PyObject *blank(PyObject *self, PyObject *number)
{
    const sf_batch *model = loan_batch(self), *made;
    sf_error error;
    uint64_t bytes = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred())
        return NULL;
    if (sf_batch_new(model->size, model->columns, model->column_count, bytes, &made, &error) !=
        SF_OK)
        return raise_error(&error);
    ((sf_batch *)made)->real = model->real;
    return loan_new((PyObject *)Py_TYPE(self), made);
}

static PyObject *to_host(PyObject *self, PyObject *unused)
{
    const sf_batch *copy;
    sf_error error;
    PyThreadState *thread = PyEval_SaveThread();
    sf_result result = sf_batch_to_host(loan_batch(self), &copy, &error);
    PyEval_RestoreThread(thread);
    return result == SF_OK ? loan_new((PyObject *)Py_TYPE(self), copy) : raise_error(&error);
}

static PyObject *refuse_pickle(PyObject *self, PyObject *unused)
{
    PyErr_SetString(PyExc_TypeError,
                    "cannot pickle a slotfeed batch, whose memory is on loan to this process: in a "
                    "DataLoader worker, yield its tensors, such as batch.torch()");
    return NULL;
}

static PyMethodDef methods[] = {
    {"column", column, METH_O, NULL},
    {"dlpack", dlpack, METH_VARARGS, NULL},
    {"tensors", tensors, METH_VARARGS, NULL},
    {"use_on", use_on, METH_VARARGS, NULL},
    {"blank", blank, METH_O, NULL},
    {"to_host", to_host, METH_NOARGS, NULL},
    {"__reduce__", refuse_pickle, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"size", T_UINT, offsetof(loan, fields.size), READONLY, NULL},
    {"real", T_UINT, offsetof(loan, fields.real), READONLY, NULL},
    {"position", T_ULONG, offsetof(loan, fields.position), READONLY, NULL},
    {"files_done", T_ULONG, offsetof(loan, fields.bookmark.files), READONLY, NULL},
    {"records_done", T_ULONG, offsetof(loan, fields.bookmark.records), READONLY, NULL},
    {"column_count", T_UINT, offsetof(loan, fields.column_count), READONLY, NULL},
    {"memory", T_INT, offsetof(loan, fields.memory), READONLY, NULL},
    {"device", T_INT, offsetof(loan, fields.device), READONLY, NULL},
    {"data_bytes", T_ULONG, offsetof(loan, fields.data_bytes), READONLY, NULL},
    {0},
};

static PyGetSetDef properties[] = {{"__array_interface__", array_interface, NULL, NULL, NULL}, {0}};

static PyType_Slot slots[] = {{Py_tp_methods, methods},
                              {Py_tp_members, members},
                              {Py_tp_getset, properties},
                              {Py_tp_dealloc, dealloc},
                              {0}};
PyType_Spec loan_spec = {.name = "slotfeed._native.Loan",
                         .basicsize = sizeof(loan),
                         .flags = NATIVE_TYPE_FLAGS,
                         .slots = slots};
