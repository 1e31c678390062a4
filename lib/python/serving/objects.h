/* Python's dicts, lists and values as a source of records. It needs the GIL. */
#pragma once

#include "python/native/native.h"

#include "daemon/serving/record_frame.h"

typedef struct {
    record_source source;
    PyObject *convert; /* gives any other value as one of the built-in types, or else unchanged */
    PyObject *kept;    /* a list of what nodes point to, since `convert` lets other threads run */
    char refused[128];
} object_source;

/* Both are borrowed. After a NODE_FAILED, a Python exception may be set. */
object_source object_source_of(PyObject *convert, PyObject *kept);
