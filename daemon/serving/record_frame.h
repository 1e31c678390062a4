/* Lays out records that are trees, such as JSON objects or Python's dicts, as a frame. A column's
 * name is a path in them, and means what it does in _decoder/columns.py. */
#pragma once

#include "transform/mapping.h"

typedef enum {
    NODE_NULL,
    NODE_SIGNED, /* a negative one */
    NODE_UNSIGNED,
    NODE_REAL,
    NODE_STRING,
    NODE_BINARY,
    NODE_LIST,
    NODE_OBJECT,
    NODE_FAILED, /* no slot can hold it */
} node_kind;

typedef struct {
    node_kind kind;
    sf_cell number;
    const char *text; /* also the type's name, after a failure */
    size_t size;      /* of text or a list */
    void *handle;     /* of a list or an object */
} record_node;

typedef struct record_source {
    record_node (*item)(struct record_source *self, void *list, size_t nth);
    /* These give false if there is none. `*cursor` starts at 0. */
    bool (*member)(struct record_source *self, void *object, const char *name, size_t bytes,
                   record_node *value);
    bool (*next_key)(void *object, intptr_t *cursor, const char **name, size_t *bytes);
} record_source;

typedef struct {
    sf_mapping mapping;
    sf_strings names;  /* of the columns that go by number, if they have any */
    bool ignores_case; /* where no name matches exactly, as in a table's header */
} record_columns;

/* `records` is a list of objects. */
sf_result record_frame_write(record_source *source, record_node records,
                             const record_columns *wanted, sf_bytes *frame, sf_error *error);
