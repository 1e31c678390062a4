/* The bindings for tables and working sets. Arrays come as addresses: slotfeed.rows has checked
 * their types and sizes, and keeps them alive. */
#include "native.h"

#include "slotfeed_rows.h"

static PyObject *loan_or_raise(PyObject *client, sf_result result, const sf_batch *batch,
                               const sf_error *error)
{
    return result == SF_OK && batch ? loan_new(types_of(client)->loan, batch)
                                    : none_or_raise(result, error);
}

PyObject *rows_keys(PyObject *client, PyObject *arguments)
{
    uint64_t pass;
    uint32_t devices, device;
    if (!PyArg_ParseTuple(arguments, "kII", &pass, &devices, &device))
        return NULL;
    const sf_batch *keys = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, sf_pass_keys(it, pass, devices, device, &keys, &error));
    return loan_or_raise(client, result, keys, &error);
}

/* (loan, whether this rank commits, state_width) */
PyObject *rows_begin(PyObject *client, PyObject *arguments)
{
    sf_begin_options o = {.struct_size = sizeof o};
    int split, frozen;
    if (!PyArg_ParseTuple(arguments, "kzIIpps", &o.pass, &o.table, &o.rank, &o.world, &split,
                          &frozen, &o.device))
        return NULL;
    o.split = split;
    o.frozen = frozen;
    const sf_batch *set = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, sf_begin_pass(it, &o, &set, &error));
    if (result != SF_OK)
        return raise_error(&error);
    uint32_t state_width = sf_set_state_width(set);
    PyObject *commits = sf_set_commits(set) ? Py_True : Py_False;
    return Py_BuildValue("NOI", loan_new(types_of(client)->loan, set), commits, state_width);
}

/* `write` is None to abandon the set. */
static sf_result end_set(sf_client *client, const sf_batch *set, PyObject *write, sf_error *error)
{
    if (write != Py_None)
        return sf_end_pass(client, set, write == Py_True, error);
    sf_abandon_pass(client, set);
    return SF_OK;
}

PyObject *rows_end(PyObject *client, PyObject *arguments)
{
    PyObject *loan, *write;
    if (!PyArg_ParseTuple(arguments, "O!O", types_of(client)->loan, &loan, &write))
        return NULL;
    const sf_batch *set = loan_batch(loan);
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, end_set(it, set, write, &error));
    return none_or_raise(result, &error);
}

static int address(PyObject *number, void *out)
{
    void *pointer = PyLong_AsVoidPtr(number);
    memcpy(out, &pointer, sizeof pointer);
    return !PyErr_Occurred();
}

static sf_result on_keys(sf_client *client, const char *verb, const sf_rows *which, void *array,
                         sf_error *error)
{
    if (strcmp(verb, "index") == 0)
        return sf_table_index(client, which, array, error);
    if (strcmp(verb, "get") == 0)
        return sf_table_get(client, which, array, error);
    if (strcmp(verb, "set") == 0)
        return sf_table_set(client, which, array, error);
    if (strcmp(verb, "add") == 0)
        return sf_table_add(client, which, array, error);
    if (strcmp(verb, "push") == 0)
        return sf_table_push(client, which, array, error);
    return sf_table_add_to_dense(client, which->table, array, which->count, which->width, error);
}

PyObject *rows_on_keys(PyObject *client, PyObject *arguments)
{
    sf_rows which = {.struct_size = sizeof which};
    const char *verb;
    void *array;
    int frozen;
    if (!PyArg_ParseTuple(arguments, "ssO&kO&IpO&kO&f", &verb, &which.table, address, &which.keys,
                          &which.count, address, &array, &which.width, &frozen, address,
                          &which.offsets, &which.bags, address, &which.weights,
                          &which.learning_rate))
        return NULL;
    which.frozen = frozen;
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, on_keys(it, verb, &which, array, &error));
    return none_or_raise(result, &error);
}

typedef struct {
    const char *verb, *table;
    const char *text, *format; /* a path, or another table */
    float amount;
    uint64_t pass;
} table_call;

static sf_result on_table(sf_client *client, table_call call, const sf_batch **all, sf_error *error)
{
    if (strcmp(call.verb, "catch_up") == 0)
        return sf_table_catch_up(client, call.table, call.amount, error);
    if (strcmp(call.verb, "shrink") == 0)
        return sf_table_shrink(client, call.table, call.amount, error);
    if (strcmp(call.verb, "clear") == 0)
        return sf_table_clear(client, call.table, error);
    if (strcmp(call.verb, "admit") == 0)
        return sf_table_admit_pass(client, call.table, call.pass, error);
    if (strcmp(call.verb, "add_table") == 0)
        return sf_table_add_table(client, call.table, call.text, error);
    if (strcmp(call.verb, "save") == 0)
        return sf_table_save(client, call.table, call.text, call.format, error);
    if (strcmp(call.verb, "load") == 0)
        return sf_table_load(client, call.table, call.text, call.format, error);
    return sf_table_list(client, call.table, all, error);
}

PyObject *rows_on_table(PyObject *client, PyObject *arguments)
{
    table_call call;
    if (!PyArg_ParseTuple(arguments, "ssyzfk", &call.verb, &call.table, &call.text, &call.format,
                          &call.amount, &call.pass))
        return NULL;
    if (!call.text[0])
        call.text = NULL;
    const sf_batch *all = NULL;
    sf_result result;
    sf_error error;
    HANDLE_CALL(client, result, &error, on_table(it, call, &all, &error));
    return loan_or_raise(client, result, all, &error);
}
